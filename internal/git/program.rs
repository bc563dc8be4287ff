//! Running the `git` program, and reading what it prints.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::str::FromStr;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::base::{CommitId, Error, Result, Stage, secrets, text};
use crate::process;

/// Hooks are repository code, which we never run, and nothing may linger in the background.
const ALWAYS: [&str; 4] =
    ["core.hooksPath=/dev/null", "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false"];

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| match which::which_global("git") {
    Ok(path) if path.is_absolute() => path,
    _ => "git".into(),
});

static NAMED_HOOKS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// The hooks that git's settings define, as `hook.NAME`. From git 2.54 these run whatever
/// `core.hooksPath` says, so each must be switched off by name.
pub fn named_hooks() -> BTreeSet<String> {
    NAMED_HOOKS.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

/// Switches `hook.NAME` off for every later command.
pub(super) fn disable_named_hook(hook: &str) {
    NAMED_HOOKS.lock().unwrap_or_else(PoisonError::into_inner).insert(hook.to_owned());
}

/// One `git` command being put together.
pub struct Git {
    command: Command,
    subcommand: String,
    input: Option<Vec<u8>>,
}

impl Git {
    /// A command that runs in `dir`, with every hook switched off.
    pub fn at(dir: &Path) -> Self {
        let mut git = Self::with_hooks_visible(dir).settings(&ALWAYS);
        for hook in named_hooks() {
            git = git.hidden_setting(&format!("{hook}.enabled"), "IMPLEMENT_NO_HOOK", "false");
        }
        git
    }

    /// Only for asking where the user's hooks are.
    pub(super) fn with_hooks_visible(dir: &Path) -> Self {
        let mut command = process::command(&*PROGRAM);
        command.current_dir(dir).args(["--no-replace-objects", "--no-optional-locks"]);
        command.env("GIT_TERMINAL_PROMPT", "0");
        Self { command, subcommand: String::new(), input: None }
    }

    /// Adds `-c KEY=VALUE`. Settings must come before the subcommand.
    pub fn setting(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub fn settings(mut self, settings: &[&str]) -> Self {
        for setting in settings {
            self = self.setting(setting);
        }
        self
    }

    /// Passes a setting through the environment `variable`. Its value then shows in no command
    /// line, and its key may contain a `=`.
    pub(super) fn hidden_setting(mut self, key: &str, variable: &str, value: &str) -> Self {
        self.command.arg(format!("--config-env={key}={variable}")).env(variable, value);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Adds an argument. The first one is the subcommand.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        if self.subcommand.is_empty() {
            self.subcommand = arg.as_ref().to_string_lossy().into_owned();
        }
        self.command.arg(arg);
        self
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        for arg in args {
            self = self.arg(arg);
        }
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// Adds `-z --stdin`, and passes `paths` that way.
    pub fn paths_on_stdin<P: AsRef<Path>>(self, paths: impl IntoIterator<Item = P>) -> Self {
        let mut input = Vec::new();
        for path in paths {
            input.extend(bytes_of_path(path.as_ref()));
            input.push(0);
        }
        self.args(["-z", "--stdin"]).input(input)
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

    /// Runs the command, and returns what it printed whatever its exit status.
    pub fn output(mut self) -> Result<Output> {
        let shown = self.command.get_args().skip_while(|arg| **arg != *self.subcommand);
        tracing::debug!("git {}", process::words(shown));
        let output = self.spawn_and_wait().map_err(|cause| {
            let hint = "install git 2.31 or newer and put it on PATH";
            Error::refused(Stage::Repository, format!("cannot run git: {cause}"), hint)
        })?;
        if !output.status.success() && process::is_interrupted() {
            return Err(Error::interrupted());
        }
        Ok(output)
    }

    fn spawn_and_wait(&mut self) -> io::Result<Output> {
        // A file, unlike a pipe, cannot deadlock against output that nobody is reading yet.
        if let Some(bytes) = &self.input {
            let mut file = tempfile::tempfile()?;
            file.write_all(bytes)?;
            file.rewind()?;
            self.command.stdin(file);
        }
        self.command.output()
    }

    /// The standard output of a command that must succeed.
    pub fn bytes(self) -> Result<Vec<u8>> {
        let subcommand = self.subcommand.clone();
        let output = self.output()?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let message = format!("git {subcommand} failed: {}", error_line(&output));
        let hint = "fix what git reports, then run the same command again";
        Err(Error::refused(Stage::Repository, message, hint))
    }

    pub fn run(self) -> Result<()> {
        self.bytes()?;
        Ok(())
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }

    pub fn commit(self) -> Result<CommitId> {
        object_id(&self.text()?)
    }

    /// The paths that a command with `-z` lists.
    pub fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(nul_fields(&self.bytes()?).map(path_of_bytes).collect())
    }

    /// The answer to a question, or `None` where git says no by failing.
    pub fn answer(self) -> Result<Option<String>> {
        let output = self.output()?;
        if !output.status.success() {
            return Ok(None);
        }
        Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end().to_owned()))
    }

    pub fn succeeds(self) -> Result<bool> {
        Ok(self.output()?.status.success())
    }

    /// Puts the files at `paths` in the index as they are on disk.
    pub fn stage<P: AsRef<Path>>(self, paths: impl IntoIterator<Item = P>) -> Result<()> {
        self.args(["update-index", "--add", "--replace"]).paths_on_stdin(paths).run()
    }

    /// Takes `paths` out of the index, whether or not they are on disk.
    pub fn unstage(self, paths: &[PathBuf]) -> Result<()> {
        self.args(["update-index", "--force-remove", "-q"]).paths_on_stdin(paths).run()
    }
}

/// What a program printed to stderr, as one line without secrets.
pub(super) fn error_line(output: &Output) -> String {
    text::one_line(&secrets::mask(&text::decode(&output.stderr)), 600)
}

pub(super) fn object_id<T: FromStr<Err = String>>(text: &str) -> Result<T> {
    text.parse().map_err(|cause| Error::refused(Stage::Repository, cause, "check `git fsck`"))
}

/// The fields of `-z` output, without the empty ones.
pub fn nul_fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// A path as git prints it, which need not be UTF-8.
pub fn path_of_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub fn bytes_of_path(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// `bytes` as text, with what is not UTF-8 replaced.
pub(super) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
