//! Running a command that a model wrote, on a throwaway copy of a commit.
//!
//! ```text
//! implement -> bwrap (a disk of a fixed size) -> implement sandbox-stage -> bwrap (the walls) -> the command
//! ```
//!
//! The outer bubblewrap only gives us a private disk in memory, which ends with its last process. On
//! that, `stage` lays the files out, starts the inner one, and afterwards takes a fixer's changes
//! back. So nothing is left to clean up, however we are killed. `walls` says what the command sees.

mod dependencies;
mod edits;
mod export;
mod job;
mod mirror;
mod stage;
mod toolchains;
mod walls;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub use job::{Ending, Files, Job, Outcome, limits_in_words};
pub use stage::stage;

use crate::base::limits::MIB;
use crate::base::{Error, Result, Stage, secrets, text};
use crate::config::{SandboxMode, SandboxSettings};
use crate::process::{self, Child, End, Finished, Input, Output, Scratch};
use job::{Confinement, DISK_BYTES, Order, Report, Surroundings};

/// A command that prints more than this is stopped.
const OUTPUT_BYTES: usize = 8 * MIB;

/// A sandbox that has been seen to work on this machine.
#[derive(Clone)]
pub struct Sandbox {
    confinement: Confinement,
    surroundings: Surroundings,
}

impl Sandbox {
    /// Tries the sandbox that `settings` ask for. An error says why there is none, and how to get one.
    /// `private` are directories of ours that no command may see.
    pub fn open(settings: &SandboxSettings, private: Vec<PathBuf>, is_pull: bool) -> Result<Self> {
        let surroundings = Surroundings {
            readable: settings.allow_read.iter().map(|path| path.expanded()).collect(),
            hidden: private,
        };
        let confinement = match (settings.mode, is_pull) {
            (SandboxMode::Off, _) => {
                return Err(refused("sandbox.mode is `off`", "set it to `auto`"));
            }
            (SandboxMode::Auto, true) => {
                let hint = "allow that with --sandbox required";
                return Err(refused("a pull request's code is not run", hint));
            }
            (SandboxMode::Unconfined, true) => {
                let hint = "give --sandbox required, or --sandbox off";
                return Err(refused("a pull request's code never runs unconfined", hint));
            }
            (SandboxMode::Unconfined, false) => Confinement::None,
            (SandboxMode::Auto | SandboxMode::Required, _) => probe(&surroundings)?,
        };
        Ok(Self { confinement, surroundings })
    }

    /// What kind it is, and where it falls short, for `doctor`.
    pub fn describe(&self) -> String {
        let mut words = match self.confinement {
            Confinement::None => return "unconfined: commands can reach all that you can".to_owned(),
            Confinement::Overlays => "bubblewrap works".to_owned(),
            Confinement::ReadOnly => {
                "bubblewrap works, but has no overlays, so dependencies are read-only and `target` is not borrowed".to_owned()
            }
        };
        if rustix::process::geteuid().is_root() {
            words += "; as root, its limit on processes does not hold";
        }
        words
    }

    /// Runs a job to its end. `owner` is the name by which its processes are found if we die first.
    pub async fn run(&self, job: Job, input: Input, owner: &str) -> Result<Outcome> {
        let timeout = job.timeout;
        let has_edits = job.files.edits.is_some();
        let scratch = Scratch::new(owner).map_err(cannot_prepare)?;
        let command =
            staging_command(self.confinement, &self.surroundings, Some(job), scratch.path())?;
        let output = Output::Whole(OUTPUT_BYTES);
        let child = Child { command, input, timeout, owner, output, watch: None };
        let finished = process::run(child).await.map_err(cannot_prepare)?;
        let mut report = Report::read(scratch.path());
        if has_edits && !matches!(finished.end, End::Exited(_)) {
            report.notes.push("none of its changes is kept".into());
        }
        outcome(&finished, report, timeout)
    }
}

fn refused(message: impl Into<String>, hint: &str) -> Error {
    Error::refused(Stage::Review, message, hint)
}

fn cannot_prepare(cause: std::io::Error) -> Error {
    refused(format!("cannot prepare the sandbox: {cause}"), "see `implement doctor`")
}

/// The command that runs [`stage`]. With no job, that only tries the walls.
fn staging_command(
    confinement: Confinement,
    surroundings: &Surroundings,
    job: Option<Job>,
    scratch: &Path,
) -> Result<Command> {
    let order = Order { confinement, surroundings: surroundings.clone(), job };
    let disk = order.write(scratch).map_err(cannot_prepare)?;
    let ourselves = std::env::current_exe().map_err(cannot_prepare)?;
    let mut words: Vec<OsString> = Vec::new();
    if confinement != Confinement::None {
        words.push(walls::bubblewrap()?.into());
        words.extend(
            ["--unshare-user", "--die-with-parent", "--dev-bind", "/", "/"].map(Into::into),
        );
        words.extend([
            "--size".into(),
            DISK_BYTES.to_string().into(),
            "--tmpfs".into(),
            disk.into(),
        ]);
    }
    words.extend([ourselves.into(), "sandbox-stage".into(), scratch.into()]);
    let mut command = process::command(&words[0]);
    command.args(&words[1..]).current_dir(scratch);
    Ok(command)
}

/// Starts the whole command line with nothing to do, first with an overlay and then without.
fn probe(surroundings: &Surroundings) -> Result<Confinement> {
    let mut complaint = String::new();
    for confinement in [Confinement::Overlays, Confinement::ReadOnly] {
        let scratch = Scratch::new("probe").map_err(cannot_prepare)?;
        let mut command = staging_command(confinement, surroundings, None, scratch.path())?;
        let output = command.output().map_err(cannot_prepare)?;
        if output.status.success() && Report::read(scratch.path()).has_started {
            return Ok(confinement);
        }
        complaint = text::one_line(&text::decode(&[output.stdout, output.stderr].concat()), 300);
    }
    Err(refused(
        format!("bubblewrap cannot start: {complaint}"),
        "it needs version 0.8 and user namespaces. On Ubuntu 24.04 and GitHub's runners, allow them with \
         `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. On a machine that is itself \
         disposable, set sandbox.mode to `unconfined`",
    ))
}

fn outcome(finished: &Finished, report: Report, timeout: Duration) -> Result<Outcome> {
    let shown = |bytes: &[u8]| secrets::mask(&String::from_utf8_lossy(bytes));
    let stdout = shown(&finished.stdout);
    let stderr = shown(&finished.stderr);
    let ending = match &finished.end {
        End::Interrupted => return Err(Error::interrupted()),
        End::TimedOut => Ending::TimedOut(timeout),
        End::Flooded | End::Stopped(_) => Ending::Flooded(OUTPUT_BYTES),
        End::Exited(status) if report.has_started => Ending::Exited(job::exit_code(*status)),
        End::Exited(_) => Ending::NotStarted(text::one_line(&format!("{stdout} {stderr}"), 500)),
    };
    Ok(Outcome { ending, stdout, stderr, notes: report.notes })
}
