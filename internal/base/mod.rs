//! What every other folder shares: errors, names, limits, and text that is safe to show.

mod change;
mod error;
mod file_filter;
mod ids;
pub mod limits;
mod model;
pub mod net;
pub mod secrets;
pub mod text;

pub use change::{Carry, ChangeId, Content, DiffGap, FileChange, Fingerprint, TreeId, Weight};
pub use error::{Error, ErrorKind, Result, Stage, did_you_mean};
pub use file_filter::{FileFilter, Patterns, is_named_like_a_secret};
pub use ids::{
    Class, CommitId, DismissalId, FindingId, Location, Role, RunId, Severity, variant_named,
};
pub use model::{Lineage, Route, RunnerKind, Tokens};
pub use secrets::SecretKey;
