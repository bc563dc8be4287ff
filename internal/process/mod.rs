//! Running other programs: a clean environment, a deadline, and nothing left behind.

mod capture;
mod deadline;
mod family;
mod interrupt;
mod marker;
mod scratch;
mod supervise;

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::base::{secrets, text};
pub use capture::{Output, Watch};
pub use deadline::deadline;
pub use family::expect_children;
pub use interrupt::{interrupted, is_interrupted, listen_for_interrupts, while_printing};
pub use scratch::Scratch;
pub use supervise::{Child, End, Finished, run};

/// What git sets for a hook or an alias to tie it to one repository. A child that kept them would
/// work on the user's index from inside our checkout.
const REPOSITORY_VARIABLES: [&str; 15] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// A command that inherits neither our stdin nor git's repository variables.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    for variable in REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
    for variable in WITHHELD.get().into_iter().flatten() {
        command.env_remove(variable);
    }
    command
}

/// Ends the processes, and removes the directories, that a dead process made for `owner`.
pub fn sweep(owner: &str) {
    marker::kill_abandoned(owner);
    scratch::remove_abandoned(owner);
}

/// The variables that no child of this process gets from now on.
static WITHHELD: OnceLock<Vec<OsString>> = OnceLock::new();

/// Keeps the values of `variables` from every later child, under whatever name they also stand.
pub fn withhold(variables: &[&str]) {
    let values = variables.iter().filter_map(|name| std::env::var(name).ok());
    let values: Vec<String> =
        values.map(|it| it.trim().to_owned()).filter(|it| it.len() > 6).collect();
    let holds_one = |(name, value): &(OsString, OsString)| {
        variables.iter().any(|it| name == it)
            || values.iter().any(|it| value.to_string_lossy().contains(it))
    };
    WITHHELD.get_or_init(|| std::env::vars_os().filter(holds_one).map(|(name, _)| name).collect());
    // A child could otherwise read our own environment under /proc.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

/// A command whose process outlives us and our terminal, in a session of its own.
pub fn detached(program: impl AsRef<OsStr>) -> Command {
    let mut command = command(program);
    command.stderr(Stdio::null());
    // SAFETY: `setsid` is one system call, which is safe between `fork` and `exec`.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    command
}

/// A command's words, fit for a trace.
pub fn words<'a>(all: impl Iterator<Item = &'a OsStr>) -> String {
    let word =
        |it: &OsStr| text::shell_word(&text::one_line(&secrets::mask(&it.to_string_lossy()), 200));
    Vec::from_iter(all.map(word)).join(" ")
}
