//! Our checkout: a working tree outside the repository, where agents and checks work.
//!
//! Two repositories look at it. Agents find one of their own in its `.git` (see
//! `agent_repository.rs`). We never trust that one: our commands name the user's repository, with an
//! index that is kept beside the tree, and use only those that touch no ref.
//!
//! [`Checkout`] knows where everything is. `setup.rs` puts a commit there, `differences.rs` says
//! what has changed since, and `edits.rs` turns that into a commit or saves it.

mod agent_repository;
mod caches;
mod differences;
mod edits;
mod filters;
mod python;
mod setup;
mod tree;

pub use agent_repository::agent_env;
pub use caches::{record_cache_state, remove_stale_output, remove_tampered, tampered};
pub use differences::{Differences, changes_since, diff_of, differences, unlocked_differences};
pub use edits::{EditedTree, edited, edited_paths, ignored_among, leftovers, move_out};
pub use filters::{has_outdated_filters, remove_clear_text};
pub use python::write_python_hook;
pub use setup::{add_files, move_to, open_to_checks, take_over};
pub use tree::Checkout;
