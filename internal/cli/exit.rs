//! Exit codes. Scripts depend on them.

use std::process::ExitCode;

use crate::base::ErrorKind;
use crate::run::Status;
use crate::verdicts::RunView;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Refused = 2,
    Busy = 3,
    Unfinished = 4,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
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
