//! The one error type: what went wrong, at which stage, and what cures it.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How a command ended, which decides its exit code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// Nothing was written and nothing was started.
    #[default]
    Refused,
    /// A refusal of something that is too large.
    OverLimit,
    /// Another process or run holds what this one needs.
    Busy,
    /// A run met trouble on its way; its last good state is on disk.
    Unfinished,
    Interrupted,
}

/// The part of the work that refused. Scripts read it from `--json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Usage,
    Config,
    Review,
    Repository,
    Checks,
    State,
    Receipt,
    Pipeline,
    Corpus,
    Forge,
}

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    #[serde(skip)]
    pub kind: ErrorKind,
    pub stage: Stage,
    /// The cause: lower case first, no full stop.
    pub message: String,
    /// The cure, as something to type or change.
    pub hint: String,
}

impl Error {
    pub fn refused(stage: Stage, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Refused, stage, message: message.into(), hint: hint.into() }
    }

    pub fn over_limit(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind: ErrorKind::OverLimit, ..Self::refused(Stage::Repository, message, hint) }
    }

    pub fn busy(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Busy, ..Self::refused(Stage::State, message, hint) }
    }

    pub fn interrupted() -> Self {
        let hint = "run the same command again to resume";
        Self { kind: ErrorKind::Interrupted, ..Self::refused(Stage::State, "interrupted", hint) }
    }

    /// A file that could not be read, written or removed; `verb` says which.
    pub fn io(stage: Stage, verb: &str, path: &Path, cause: &io::Error) -> Self {
        let hint = match cause.kind() {
            io::ErrorKind::NotFound => "check the path",
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "free some disk space, then run the same command again"
            }
            io::ErrorKind::InvalidData => "save the file as UTF-8",
            io::ErrorKind::FileTooLarge if cause.raw_os_error().is_some() => {
                "raise `ulimit -f`, then run the same command again"
            }
            io::ErrorKind::FileTooLarge => "use a smaller file",
            _ => "check the path and its permissions, then run the same command again",
        };
        Self::refused(stage, format!("cannot {verb} {}: {cause}", path.display()), hint)
    }

    /// The same error met after a run has begun, when "nothing was written" no longer holds.
    pub fn mid_run(mut self) -> Self {
        if matches!(self.kind, ErrorKind::Refused | ErrorKind::OverLimit) {
            self.kind = ErrorKind::Unfinished;
        }
        self
    }
}

/// A hint that names the candidate nearest to a misspelt word, or else all of them.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<&str> = candidates.into_iter().collect();
    let nearest = candidates
        .iter()
        .map(|name| (strsim::jaro(&typed.to_lowercase(), &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.7)
        .max_by(|(one, _), (other, _)| one.total_cmp(other));
    match nearest {
        Some((_, name)) => format!("did you mean `{name}`?"),
        None => format!("use one of: {}", candidates.join(", ")),
    }
}
