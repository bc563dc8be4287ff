//! The words every module shares: errors, names, limits and text that is safe to show.

mod change;
mod error;
mod fingerprint;
mod ids;
pub mod limits;
mod model;
pub mod net;
mod patterns;
mod screen;
pub mod secrets;
mod severity;
pub mod text;

pub use change::{Content, FileChange, Lack};
pub use error::{Error, ErrorKind, Result, Stage, did_you_mean};
pub use fingerprint::{Carry, ChangeId, Fingerprint, TreeId, Weight};
pub use ids::{Class, CommitId, DismissalId, FindingId, Location, Role, RunId};
pub use model::{Lineage, Route, RunnerKind, Tokens};
pub use patterns::Patterns;
pub use screen::{FileFilter, is_named_like_a_secret};
pub use secrets::SecretKey;
pub use severity::Severity;
