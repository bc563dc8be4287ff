//! What is to be run in the sandbox, how that is handed to the process which stages it, and what comes back.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::base::limits::MIB;
use crate::base::{CommitId, Error, Result, Stage, text};

const GIB: u64 = 1 << 30;
/// For the files, `/tmp` and the home directory together. They are held in memory.
pub(super) const DISK_BYTES: u64 = 4 * GIB;
pub(super) const FILE_BYTES: u64 = GIB;
/// For each process.
pub(super) const MEMORY_BYTES: u64 = 4 * GIB;
/// Threads count too.
pub(super) const PROCESSES: u32 = 512;

const LONGEST_SCRIPT: usize = 100_000;

/// The limits, for whoever has to work within them.
pub fn limits_in_words(timeout: Duration) -> String {
    format!(
        "{}, {PROCESSES} processes of {} GiB each, and {} GiB of disk",
        text::duration(timeout.as_secs_f64()),
        MEMORY_BYTES / GIB,
        DISK_BYTES / GIB
    )
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// The program and its arguments.
    pub words: Vec<String>,
    /// Where it starts, from the root of the files.
    pub directory: PathBuf,
    pub files: Files,
    pub timeout: Duration,
}

impl Job {
    /// A script for `sh` that starts at the root, and prints everything to stdout.
    pub fn shell(script: &str, files: Files, timeout: Duration) -> Self {
        // The kernel takes no such argument, and that is the script's fault and not the sandbox's.
        let script = if script.len() > LONGEST_SCRIPT || script.contains('\0') {
            "echo 'The script is too long, or is not text.'; exit 126"
        } else {
            script
        };
        let words = vec!["/bin/sh".into(), "-c".into(), format!("exec 2>&1\n{script}")];
        Self { words, directory: PathBuf::new(), files, timeout }
    }
}

/// The files that a command finds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Files {
    /// The user's worktree. Only its repository is read.
    pub worktree: PathBuf,
    pub commit: CommitId,
    /// `review.not_secret`.
    pub not_secret: Vec<String>,
    /// The working trees whose installed dependencies may be borrowed. The first that has any is used.
    pub lenders: Vec<PathBuf>,
    /// The home of a checkout in which an agent is editing `commit`. The command sees those edits,
    /// and what it changes is added to them.
    pub edits: Option<PathBuf>,
}

impl Files {
    /// The same surroundings, with another commit and nobody's edits.
    pub fn at(&self, commit: &CommitId) -> Self {
        Self { commit: commit.clone(), edits: None, ..self.clone() }
    }
}

pub struct Outcome {
    pub ending: Ending,
    /// Secrets are masked in both.
    pub stdout: String,
    pub stderr: String,
    /// What else its author should know, a sentence each.
    pub notes: Vec<String>,
}

#[derive(PartialEq)]
pub enum Ending {
    /// As a shell gives it, so 128 and more for a signal.
    Exited(u8),
    TimedOut(Duration),
    /// It printed more than this many bytes.
    Flooded(usize),
    NotStarted(String),
}

impl Outcome {
    pub fn has_passed(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn ensure_started(&self) -> Result<()> {
        let Ending::NotStarted(cause) = &self.ending else {
            return Ok(());
        };
        let message = format!("the sandbox could not start the command: {cause}");
        Err(Error::refused(
            Stage::Review,
            message,
            "see `implement doctor`, or go without: --sandbox off",
        ))
    }

    /// Why it did not end by itself, and its notes.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = match &self.ending {
            Ending::Exited(_) => Vec::new(),
            Ending::TimedOut(limit) => {
                vec![format!(
                    "it was stopped at the time limit of {}",
                    text::duration(limit.as_secs_f64())
                )]
            }
            Ending::Flooded(bytes) => {
                vec![format!("it was stopped at the output limit of {} MiB", bytes / MIB)]
            }
            Ending::NotStarted(cause) => vec![format!("the sandbox could not start it: {cause}")],
        };
        remarks.extend_from_slice(&self.notes);
        remarks
    }

    /// Its output without colours, and then how it ended. If that is over `most` bytes, the middle is left out.
    pub fn transcript(&self, most: usize) -> String {
        let whole = anstream::adapter::strip_str(&(self.stdout.clone() + &self.stderr)).to_string();
        let mut transcript = whole.trim_end().to_owned();
        if transcript.len() > most {
            let head = &whole[..whole.floor_char_boundary(most / 4)];
            let tail =
                &transcript[transcript.ceil_char_boundary(transcript.len() - most * 3 / 4)..];
            let left_out = transcript.len() - head.len() - tail.len();
            transcript = format!("{head}\n[{left_out} bytes left out]\n{tail}");
        }
        for remark in self.remarks() {
            transcript += &format!("\n[{remark}]");
        }
        if let Ending::Exited(code) = self.ending {
            transcript += &format!("\n[exit code {code}]");
        }
        transcript.trim_start_matches('\n').to_owned()
    }
}

pub(super) fn exit_code(status: ExitStatus) -> u8 {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Confinement {
    /// Bubblewrap, where dependencies can be written to because an overlay takes the writes.
    Overlays,
    /// An older bubblewrap, where they cannot.
    ReadOnly,
    None,
}

/// What the machine's settings add to the usual walls, and take away.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Surroundings {
    pub readable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
}

/// All that the staging process is told. It finds this in a scratch directory, which no command sees.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub confinement: Confinement,
    pub surroundings: Surroundings,
    pub job: Option<Job>,
}

impl Order {
    /// Returns the empty directory that is to be the command's disk.
    pub fn write(&self, scratch: &Path) -> io::Result<PathBuf> {
        fs::write(scratch.join("order.json"), serde_json::to_vec(self)?)?;
        fs::create_dir(Self::disk(scratch))?;
        Ok(Self::disk(scratch))
    }

    pub fn read(scratch: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(scratch.join("order.json"))?)?)
    }

    pub fn disk(scratch: &Path) -> PathBuf {
        scratch.join("disk")
    }
}

/// What the staging process leaves beside the order.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Report {
    /// False if the exit code is the sandbox's own, and not the command's.
    pub has_started: bool,
    pub notes: Vec<String>,
}

impl Report {
    pub fn write(&self, scratch: &Path) -> io::Result<()> {
        fs::write(scratch.join("report.json"), serde_json::to_vec(self)?)
    }

    pub fn read(scratch: &Path) -> Self {
        let bytes = fs::read(scratch.join("report.json")).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }
}
