//! The one place that says what has passed. A doubt is never a pass.
//!
//! The bare command, `verify`, the hook and the choice of base all ask here, so they agree. From the
//! bottom up: `verdict` and `terms` are what a round said, and `history` has all of them. `backing`
//! finds the pass that holds for one change, and `cover` a chain of such changes over a range.

mod backing;
mod base;
mod cache;
mod checks;
mod cover;
mod history;
mod notes;
mod policy;
mod reuse;
mod sent;
mod sharing;
mod signers;
mod terms;
mod verdict;
mod verify;

pub use history::History;
pub use policy::{Policy, Shortfall};
pub use reuse::{LastWord, Passed, Precedent, Question};
pub use sent::outdated_shares;
pub use sharing::Shared;
pub use terms::Terms;
pub use verify::{Verification, VerifyOptions, VerifyStatus};
