//! The user's repository, and all use of git2.
//!
//! git2 only reads objects. The `git` program handles refs, settings, working trees and commits,
//! because git2 cannot open reftable or sparse-index repositories, ignores filters and signing, and
//! checks files out several times slower.
//!
//! [`Repo`] and [`Objects`] answer the basic questions. Everything else is a function that takes one
//! of them, in the file for its subject.

mod blame;
mod committed_secrets;
mod config;
mod destination;
mod diff;
pub mod filters;
mod lines;
mod log;
mod objects;
mod own_files;
mod program;
mod redacted_files;
mod reflog;
mod refs;
mod repo;
mod signing;
mod snapshot;

pub use blame::{LineOrigin, blame};
pub use committed_secrets::{SecretSearch, committed_secrets, secret_warnings};
pub use config::config_entry;
pub use destination::{
    Branch, Destination, default_branch_of, destination, is_default_name, nearest_fork_point,
};
pub use diff::{DiffContext, Earlier, changes, changes_since};
pub use lines::{Before, follow_lines, hidden_change, on_the_diff};
pub use log::{LoggedCommit, ensure_whole_history, log};
pub use objects::{Files, Objects, path_from};
pub use own_files::{OwnFiles, writable_path};
pub use program::{Git, bytes_of_path, named_hooks, nul_fields, path_of_bytes};
pub use redacted_files::{learn_secrets, patch_text, redacted_file};
pub use reflog::{Reflog, reachable};
pub use refs::{
    branches_and_tags, create_branch, delete_branch, fast_forward, fetch_refs,
    is_on_a_users_branch, remote_refs_at, replace_tip, worktree_on,
};
pub use repo::{Head, Repo};
pub use signing::{
    NAMESPACE, PARCEL_BYTES, Signed, SignedVerdicts, fetch_parcels, send_parcel, sign,
};
pub use snapshot::{
    LeftOut, Snapshot, copy_index, partial_commit, replay, snapshot_staged, snapshot_uncommitted,
};
