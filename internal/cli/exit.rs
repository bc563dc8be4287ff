//! Exit codes. Scripts depend on them.

use std::process::ExitCode;

use crate::base::ErrorKind;
use crate::run::Status;
use crate::verdicts::RunView;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done,
    Failed,
    Refused,
    Busy,
    Unfinished,
    Interrupted,
    /// That of a command which we ran for the user.
    Code(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::Failed => 1,
            Self::Refused => 2,
            Self::Busy => 3,
            Self::Unfinished => 4,
            Self::Interrupted => 130,
            Self::Code(code) => code,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit.code())
    }
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Refused | ErrorKind::OverLimit => Self::Refused,
            ErrorKind::Busy => Self::Busy,
            ErrorKind::Unfinished => Self::Unfinished,
            ErrorKind::Interrupted => Self::Interrupted,
        }
    }
}

impl From<&RunView> for Exit {
    fn from(view: &RunView) -> Self {
        match view.record.status() {
            Status::Passed if view.state.review_passed() => Self::Done,
            // An override is never a pass; `verify` is the command that accepts one.
            Status::Failed | Status::Overridden | Status::Abandoned => Self::Failed,
            Status::Passed | Status::Running | Status::Awaiting | Status::Unfinished => {
                Self::Unfinished
            }
        }
    }
}
