//! The one place that says what has passed. Whatever is in doubt has not.
//!
//! From the bottom up:
//!
//! - `signers`: whose shared verdicts count.
//! - `policy`: the terms that a review had, and the terms that a repository demands.
//! - `verdict`: what one round or override said of one change.
//! - `history`: every verdict that is known here, read through a cache.
//! - `branch`: which runs belong to a branch.
//! - `passes`: the pass that holds for a change today, and chains of such passes over a range.
//! - `verification`: the answer that `implement verify` gives.
//! - `verify`: where a commit stands now. This is `implement verify`.
//! - `view`: a run together with where its commit stands, which is what every front end shows.
//! - `reuse`: what a new review can take from earlier ones.
//! - `sharing`: sending verdicts to a remote.

mod branch;
mod history;
mod passes;
mod policy;
mod reuse;
mod sharing;
mod signers;
#[cfg(test)]
mod tests;
mod verdict;
mod verification;
mod verify;
mod view;

pub use branch::{BranchRuns, BranchTip, reviewed_commits, runs_of_branch};
pub use history::History;
pub use passes::VerifyStatus;
pub use policy::{Policy, Shortfall, Terms};
pub use reuse::{
    EarlierPass, ReusableVerdict, ReuseQuery, base_of_task, base_on_default_branch,
    failure_with_context, last_pass, reusable_verdict,
};
pub use sharing::{Shared, outdated_shares, share};
pub use verdict::has_unrecorded_failure;
pub use verification::Verification;
pub use verify::{
    VerifyOptions, VerifyRequest, is_published, passes_lead_to, verification_start, verify,
    verify_range,
};
pub use view::{
    ChangeStatus, RunState, RunView, RunViewer, change_status, is_superseded, overturned_reason,
};
