//! The environment that every child of ours starts with.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use crate::base::{secrets, text};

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

/// The variables that no child of this process gets from now on.
static WITHHELD: OnceLock<Vec<OsString>> = OnceLock::new();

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

/// A command whose process outlives us and our terminal.
pub fn detached(program: impl AsRef<OsStr>) -> Command {
    let mut command = command(program);
    command.stderr(Stdio::null());
    give_own_session(&mut command);
    command
}

pub(super) fn give_own_session(command: &mut Command) {
    // SAFETY: `setsid` is one system call, which is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            Ok(())
        });
    }
}

/// Keeps the values of `variables` from every later child, under whatever name they also stand.
pub fn withhold(variables: &[&str]) {
    WITHHELD.get_or_init(|| variables_holding(variables));
    // A child could otherwise read our own environment under /proc.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

/// Those of `variables` that are set, and every other variable that contains the value of one.
fn variables_holding(variables: &[&str]) -> Vec<OsString> {
    let mut secret_values = Vec::new();
    for name in variables {
        if let Ok(value) = env::var(name)
            && value.trim().len() >= secrets::SHORTEST
        {
            secret_values.push(value.trim().to_owned());
        }
    }
    let mut holders = Vec::new();
    for (name, value) in env::vars_os() {
        let value = value.to_string_lossy();
        if variables.iter().any(|variable| name == *variable)
            || secret_values.iter().any(|secret| value.contains(secret))
        {
            holders.push(name);
        }
    }
    holders
}

/// A command's words as a trace shows them: without secrets, and quoted as for a shell.
pub fn words<'a>(words: impl Iterator<Item = &'a OsStr>) -> String {
    let mut shown = Vec::new();
    for word in words {
        let masked = secrets::mask(&word.to_string_lossy());
        shown.push(text::shell_word(&text::one_line(&masked, 200)));
    }
    shown.join(" ")
}
