//! A scratch repository, a private home, and a scriptable agent behind the `command` runner.

pub mod chat;
pub mod forge;
mod gate;
mod ran;
pub mod served;
mod server;
mod template;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use ran::Ran;
use serde_json::Value;
use tempfile::TempDir;

/// The stub agent. Its body runs after this, with the brief in `$BRIEF` and `$T` the test's directory.
const PRELUDE: &str = include_str!("agent.sh");

/// Without the last two settings, each commit, fetch and push would also start `git maintenance`.
const GIT_CONFIG: &str = "[user]\nname = Tester\nemail = tester@example.com\n\
    [maintenance]\nauto = false\n[receive]\nautogc = false\n";

const STUB_CLASSES: &str = "[models.classes]\ntop = 'stub/top-1'\nmiddle = 'stub/middle-1'\n\
    below = 'stub/below-1'\nsmallest = 'stub/smallest-1'\n";

/// Fails while `app.txt` has a line with BUG in it, which the fixer mends.
pub const HONEST: &str = "honest";

/// How long to wait for what must happen. It only ends a test that hangs, so it is far more than a busy machine needs.
pub const PATIENCE: Duration = Duration::from_mins(5);

pub struct Project {
    _dir: TempDir,
    /// Holds the repository, the home and whatever the agent logs.
    pub top: PathBuf,
    /// Where commands run. Tests may point it at another worktree or clone.
    pub repo: PathBuf,
}

impl Project {
    /// A repository whose `feature` branch adds a line with BUG at `app.txt:3`, and honest agents.
    pub fn new() -> Self {
        let project = Self::empty();
        template::copy_into(&project);
        project
    }

    /// [`Self::new`], with further arguments to `git init`.
    pub fn made_with(init: &[&str]) -> Self {
        let project = Self::empty();
        project.git(&[&["init", "-q", "-b", "main"], init].concat());
        project.commit("app.txt", "one\ntwo\nfour\n");
        project.git(&["checkout", "-q", "-b", "feature"]);
        project.commit("app.txt", "one\ntwo\nthree BUG\nfour\n");
        project
    }

    /// The machine's set-up, and an empty directory where the repository would be.
    pub fn empty() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        let project = Self { _dir: dir, repo: top.join("repo"), top };
        fs::create_dir_all(&project.repo).unwrap();
        fs::create_dir(project.top.join("tmp")).unwrap();
        put(&project.top.join("home/.gitconfig"), GIT_CONFIG);
        project.agent(HONEST);
        project.machine("");
        project
    }

    /// Sets the stub agent's shell code; `agent.sh` has the functions that it can use.
    pub fn agent(&self, body: &str) -> &Self {
        self.script(&self.top.join("agent"), &format!("{PRELUDE}\n{body}\n"));
        self
    }

    /// Writes a file that can be run.
    pub fn script(&self, path: &Path, text: &str) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = File::create(path).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        file.set_permissions(fs::Permissions::from_mode(0o755)).unwrap();
        // If another test forked meanwhile, its child has the file open for writing until it calls `exec`, and running
        // the file would fail with "text file busy". That child has our lock too, so the second lock waits for it.
        file.lock().unwrap();
        drop(file);
        File::open(path).unwrap().lock_shared().unwrap();
    }

    /// The machine's settings: `toml`, then the provider `stub` and the four classes on it, such as
    /// `stub/middle-1`. `toml` may set `[models.classes]` itself.
    pub fn machine(&self, toml: &str) -> &Self {
        let classes = if toml.contains("[models.classes]") { "" } else { STUB_CLASSES };
        put(&self.machine_file(), format!("{toml}\n{classes}\n{}", self.stub_provider("stub")));
        self
    }

    /// A `[providers.NAME]` table for the stub agent; further keys may follow it.
    pub fn stub_provider(&self, name: &str) -> String {
        format!(
            "[providers.{name}]\nrunner = 'command'\ncommand = ['{}']\n",
            self.top.join("agent").display()
        )
    }

    pub fn machine_file(&self) -> PathBuf {
        self.top.join("home/.config/abcd/config.toml")
    }

    /// The repository's settings, kept out of git's sight.
    pub fn settings(&self, toml: &str) -> &Self {
        put(&self.top.join("home/.config/git/ignore"), ".abcd/\n");
        self.write(".abcd/config.toml", toml)
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) -> &Self {
        put(&self.repo.join(path), bytes);
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    /// Commits one file, and returns the commit.
    pub fn commit(&self, path: &str, bytes: impl AsRef<[u8]>) -> String {
        self.write(path, bytes).git(&["--literal-pathspecs", "add", "-f", "--", path]);
        self.git(&["commit", "-q", "--no-verify", "-m", &format!("Change {path}")]);
        self.head()
    }

    /// The commit that is checked out. It is read from git's files where it can be, which saves a process.
    fn head(&self) -> String {
        let git_dir = self.repo.join(".git");
        if let Ok(head) = fs::read_to_string(git_dir.join("HEAD"))
            && let Some(branch) = head.trim_end().strip_prefix("ref: ")
            && let Ok(commit) = fs::read_to_string(git_dir.join(branch))
        {
            return commit.trim_end().to_owned();
        }
        self.rev("HEAD")
    }

    pub fn rev(&self, revision: &str) -> String {
        self.git(&["rev-parse", revision])
    }

    /// Runs git, which must succeed, and returns what it printed.
    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.program("git").args(args)).code(0).stdout.trim_end().to_owned()
    }

    /// A program in the repository, with nothing of the real environment but `PATH`.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.repo).stdin(Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
            .env("HOME", self.top.join("home"))
            .env("T", &self.top)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        // What a killed process leaves there then goes with the test's directory.
        command.env("TMPDIR", self.top.join("tmp"));
        // With fixed dates, the same work is the same commit.
        for date in ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"] {
            command.env(date, "2026-01-01T00:00Z");
        }
        command
    }

    /// A directory for `PATH` that has git, and whatever a test puts beside it.
    pub fn path_with_only_git(&self) -> PathBuf {
        let bin = self.top.join("bin");
        if fs::create_dir(&bin).is_ok() {
            std::os::unix::fs::symlink(which::which("git").unwrap(), bin.join("git")).unwrap();
        }
        bin
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(assert_cmd::cargo::cargo_bin!("implement"));
        command.args(args);
        command
    }

    /// Bash running `script`, with `implement` on its `PATH`, after anything in `$T/bin`.
    pub fn shell(&self, script: &str) -> Command {
        let ours = assert_cmd::cargo::cargo_bin!("implement").with_file_name("");
        let top = self.top.display();
        let path = std::env::var("PATH").unwrap();
        let mut shell = self.program("bash");
        shell.args(["-e", "-c", script]);
        shell.env("PATH", format!("{top}/bin:{}:{path}", ours.display()));
        shell
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Runs a command with `--json`, checks its exit code, and returns the document.
    #[track_caller]
    pub fn json(&self, args: &[&str], code: i32) -> Value {
        self.run(&[args, &["--json"]].concat()).code(code).json()
    }

    pub fn record(&self) -> Value {
        self.json(&["status"], 0)
    }

    /// The stub agent's calls so far, each `ROLE INDEX ROUND MODEL`, sorted.
    pub fn calls(&self) -> Vec<String> {
        let log = fs::read_to_string(self.top.join("calls")).unwrap_or_default();
        let mut calls: Vec<String> = log.lines().map(str::to_owned).collect();
        calls.sort();
        calls
    }

    /// The last brief that the stub agent got in a seat.
    pub fn brief(&self, role: &str, index: u32, round: u32) -> String {
        fs::read_to_string(self.top.join(format!("brief.{role}.{index}.{round}"))).unwrap()
    }

    /// Checks that a command is refused at `stage`, with nothing called or written. Returns the
    /// message and the hint.
    #[track_caller]
    pub fn refused(&self, args: &[&str], stage: &str) -> String {
        let before = (self.calls(), self.stored());
        let error = &self.json(args, 2)["error"];
        assert_eq!(error["stage"], stage, "{error}");
        assert_eq!(before, (self.calls(), self.stored()), "a refusal writes and starts nothing");
        format!("{}\n{}", error["message"].as_str().unwrap(), error["hint"].as_str().unwrap())
    }

    /// Every file that implement keeps for the repository or the machine, with its bytes.
    pub fn stored(&self) -> Vec<(PathBuf, Vec<u8>)> {
        let mut dirs = vec![self.repo.join(".git/abcd"), self.top.join("home/.local/state")];
        let mut files = Vec::new();
        while let Some(dir) = dirs.pop() {
            for path in dir.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()) {
                files.push((path.clone(), fs::read(&path).unwrap_or_default()));
                if path.is_dir() {
                    dirs.push(path);
                }
            }
        }
        files.sort();
        files
    }

    /// Waits until the agent has made the file `$T/name`.
    pub fn wait_for(&self, name: &str) {
        wait_until(&format!("{name} appears"), PATIENCE, || self.top.join(name).exists());
    }

    /// Makes the file `$T/name`, for an agent that waits for it.
    pub fn signal(&self, name: &str) {
        put(&self.top.join(name), "");
    }
}

/// Whether to run every case of the slow, exhaustive tests. `.ci/run` asks for that, and otherwise they take a sample.
pub fn is_thorough() -> bool {
    std::env::var_os("IMPLEMENT_THOROUGH").is_some_and(|value| value == "1")
}

/// All the `cases` in a thorough run, and otherwise every `step`th, from the first on.
pub fn sample<T>(cases: impl IntoIterator<Item = T>, step: usize) -> impl Iterator<Item = T> {
    cases.into_iter().step_by(if is_thorough() { 1 } else { step })
}

/// For the inner loop of a table that is run in two ways. A thorough run has both ways for each row. Otherwise the rows
/// take turns, so that every row and each way is still tested.
pub fn both_or_alternate<T>(ways: [T; 2], row: usize) -> Vec<T> {
    let mut ways = Vec::from(ways);
    if !is_thorough() {
        ways.remove(1 - row % 2);
    }
    ways
}

pub fn put(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// The text of the file at a path that a record names.
pub fn file_at(path: &Value) -> String {
    fs::read_to_string(path.as_str().unwrap()).unwrap()
}

/// Waits until `holds`, and fails the test if that takes longer than `limit`.
#[track_caller]
pub fn wait_until(what: &str, limit: Duration, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < limit, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// For a test in which one `--timeout` must end some work and spare the rest. How long the rest takes depends on
/// the machine, so `attempt` is given ever more seconds, until it says that they were enough.
#[track_caller]
pub fn with_enough_time(attempt: impl Fn(u64) -> bool) {
    let was_enough = [1, 4, 16, 64].into_iter().any(attempt);
    assert!(was_enough, "no time limit was long enough");
}
