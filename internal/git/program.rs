//! Running the `git` program.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::str::FromStr;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::base::{CommitId, Error, Result, Stage, secrets, text};
use crate::process;

/// Hooks are repository code, which we never run, and nothing may linger in the background.
const ALWAYS: [&str; 4] =
    ["core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"];

/// The hooks that git's settings define, as `hook.NAME`. From git 2.54 these run whatever
/// `core.hooksPath` says, so each is switched off by name.
static NAMED_HOOKS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Adds `found` to the hooks that are never run, and returns them all.
pub(super) fn named_hooks(found: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    let mut hooks = NAMED_HOOKS.lock().unwrap_or_else(PoisonError::into_inner);
    hooks.extend(found);
    hooks.clone()
}

/// One `git` command being put together.
pub struct Git {
    command: Command,
    verb: String,
    input: Option<Vec<u8>>,
}

impl Git {
    pub fn at(dir: &Path) -> Self {
        let git = ALWAYS.into_iter().fold(Self::with_hooks_visible(dir), Self::setting);
        let switch_off = |git: Self, hook| {
            git.hidden_setting(&format!("{hook}.enabled"), "IMPLEMENT_NO_HOOK", "false")
        };
        named_hooks([]).into_iter().fold(git, switch_off)
    }

    /// A setting that goes through `variable`: its value shows in no command line, and its key may have a `=`.
    pub(super) fn hidden_setting(mut self, key: &str, variable: &str, value: &str) -> Self {
        self.command.arg(format!("--config-env={key}={variable}")).env(variable, value);
        self
    }

    /// For asking where the user's hooks are.
    pub(super) fn with_hooks_visible(dir: &Path) -> Self {
        static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
            which::which_global("git").ok().filter(|it| it.is_absolute()).unwrap_or("git".into())
        });
        let mut command = process::command(&*PROGRAM);
        command.current_dir(dir).args(["--no-replace-objects", "--no-optional-locks"]);
        command.env("GIT_TERMINAL_PROMPT", "0");
        Self { command, verb: String::new(), input: None }
    }

    pub fn setting(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Adds arguments; the first one ever added is the subcommand.
    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        for arg in args {
            if self.verb.is_empty() {
                self.verb = arg.as_ref().to_string_lossy().into_owned();
            }
            self.command.arg(arg);
        }
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Lets the command finish even if we are killed: half of it would leave the user's files or
    /// refs in disorder. It keeps `lock` open, so whoever resumes waits for it.
    pub(super) fn uninterruptible(mut self, lock: &File) -> Self {
        if let Ok(lock) = lock.try_clone() {
            self.command.stdin(lock);
        }
        self.command.process_group(0);
        self
    }

    /// Starts the command, for a caller who has other work to do meanwhile.
    pub(super) fn start(mut self) -> Result<Started> {
        tracing::debug!(
            "git {}",
            process::words(self.command.get_args().skip_while(|it| **it != *self.verb))
        );
        Ok(Started { child: Some(self.spawn().map_err(cannot_run)?), verb: self.verb })
    }

    fn spawn(&mut self) -> io::Result<Child> {
        // A file, unlike a pipe, cannot deadlock against output that nobody is reading yet.
        if let Some(bytes) = &self.input {
            let mut file = tempfile::tempfile()?;
            file.write_all(bytes)?;
            file.rewind()?;
            self.command.stdin(file);
        }
        let piped = self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        piped.spawn()
    }

    /// What the command printed, whatever its exit status.
    pub(super) fn output(self) -> Result<Output> {
        self.start()?.output()
    }

    /// Standard output of a command that must succeed.
    pub fn bytes(self) -> Result<Vec<u8>> {
        self.start()?.bytes()
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// Puts the files at `paths` in the index as they are on disk.
    pub(super) fn stage(self, paths: &[&[u8]]) -> Result<()> {
        let git = self.args(["update-index", "--add", "--replace", "-z", "--stdin"]);
        git.input(paths.join(&0)).run()
    }

    /// Takes `paths` out of the index, whether or not they are on disk.
    pub(super) fn unstage(self, paths: &[&[u8]]) -> Result<()> {
        let git = self.args(["update-index", "--force-remove", "-q", "-z", "--stdin"]);
        git.input(paths.join(&0)).run()
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }

    pub fn commit(self) -> Result<CommitId> {
        object_id(&self.text()?)
    }

    /// The answer to a question, or `None` where git says no by failing.
    pub fn answer(self) -> Result<Option<String>> {
        let output = self.output()?;
        let text = String::from_utf8_lossy(&output.stdout).trim_end().to_owned();
        Ok(output.status.success().then_some(text))
    }
}

/// A command that is under way. Dropping it waits for it, since a kill would orphan its filters.
#[derive(Debug)]
pub(super) struct Started {
    /// `None` once it is being waited for.
    child: Option<Child>,
    verb: String,
}

impl Started {
    /// Waits for [`Git::output`].
    pub fn output(mut self) -> Result<Output> {
        let child = self.child.take().expect("waiting consumes the command");
        let output = child.wait_with_output().map_err(cannot_run)?;
        if !output.status.success() && process::is_interrupted() {
            return Err(Error::interrupted());
        }
        Ok(output)
    }

    /// Waits for [`Git::bytes`].
    pub fn bytes(self) -> Result<Vec<u8>> {
        let verb = self.verb.clone();
        let output = self.output()?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let message = format!("git {verb} failed: {}", complaint(&output));
        let hint = "mend what git reports, then run the same command again";
        Err(Error::refused(Stage::Repository, message, hint))
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.child.take().map(Child::wait_with_output);
    }
}

fn cannot_run(cause: io::Error) -> Error {
    let hint = "install git 2.31 or newer and put it on PATH";
    Error::refused(Stage::Repository, format!("cannot run git: {cause}"), hint)
}

/// Does two independent things at once.
pub fn side_by_side<A: Send, B>(
    aside: impl FnOnce() -> A + Send,
    here: impl FnOnce() -> B,
) -> (A, B) {
    std::thread::scope(|scope| {
        let aside = scope.spawn(aside);
        let here = here();
        (aside.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), here)
    })
}

pub(super) fn complaint(output: &Output) -> String {
    text::one_line(&secrets::mask(&text::decode(&output.stderr)), 600)
}

pub(super) fn object_id<T: FromStr<Err = String>>(text: &str) -> Result<T> {
    text.parse().map_err(|cause| Error::refused(Stage::Repository, cause, "check `git fsck`"))
}

/// The fields of `-z` output.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

pub(super) fn os_string(bytes: &[u8]) -> OsString {
    std::os::unix::ffi::OsStringExt::from_vec(bytes.to_vec())
}
