//! A calibration as a stored run: its directory, its record, and the returns that it awaits.
//!
//! ```text
//! calibrations/NAME/                        is locked
//! calibrations/NAME/answers/                the run's directory: ledger, briefs and returns
//! calibrations/NAME/answers/awaiting.json   there while work is with the host
//! calibrations/NAME/finished                there once the score has been shown
//! checkouts/NAME/                           the cases' repositories
//! ```
//!
//! NAME is a hash of what is asked and of whom, so the same command finds its own unfinished work,
//! and a changed corpus or model starts afresh. Agents can read these directories, so no case's
//! label or name is kept in them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::setup::CalibrationSetup;
use crate::agents::{self, HandedBack};
use crate::base::{Error, Result, Stage};
use crate::config::Pace;
use crate::run::store::{self, Home, Lock, RunDir};
use crate::run::{
    Awaiting, LockedRun, Patience, Reporter, RunHeader, RunRecord, Spent, Status, Stop,
};

const AWAITING_FILE: &str = "awaiting.json";
/// Marks answers that have been scored, and so are never used again: the model behind a route, or
/// the script behind a command, may have changed since.
const FINISHED_MARK: &str = "finished";
const RECEIPT_HINT: &str =
    "repeat the calibration's command, which lists the answers that it waits for";

/// What a calibration waits for, as it is shown and stored. Its paths are absolute.
#[derive(Serialize, Deserialize)]
pub struct Waiting {
    /// The piece of work that was handed out last.
    pub handed: Option<Awaiting>,
    pub awaiting: Vec<Awaiting>,
    pub pace: Pace,
}

/// A calibration's record. Only what a receipt needs is stored, and only while the calibration
/// waits. All the rest follows from the command and the ledger.
pub struct CalibrationRecord {
    pub status: Status,
    stop: Option<Stop>,
    awaiting: Vec<Awaiting>,
    pub handed: Option<Awaiting>,
    pub spent: Spent,
    pub pace: Pace,
}

impl CalibrationRecord {
    fn new(status: Status, pace: Pace) -> Self {
        Self {
            status,
            stop: None,
            awaiting: Vec::new(),
            handed: None,
            spent: Spent::default(),
            pace,
        }
    }

    pub fn waiting(&self, dir: &RunDir) -> Waiting {
        Waiting {
            handed: self.handed.as_ref().map(|entry| with_absolute_paths(entry, dir)),
            awaiting: self.awaiting.iter().map(|entry| with_absolute_paths(entry, dir)).collect(),
            pace: self.pace.clone(),
        }
    }
}

fn with_absolute_paths(entry: &Awaiting, dir: &RunDir) -> Awaiting {
    Awaiting {
        brief: dir.path.join(&entry.brief),
        return_path: dir.path.join(&entry.return_path),
        ..entry.clone()
    }
}

fn with_relative_paths(mut entry: Awaiting, dir: &RunDir) -> Awaiting {
    for path in [&mut entry.brief, &mut entry.return_path] {
        if let Ok(inside) = path.strip_prefix(&dir.path) {
            *path = inside.to_owned();
        }
    }
    entry
}

impl RunRecord for CalibrationRecord {
    const BETWEEN_MOVES: Status = Status::Awaiting;
    /// Its events name the cases.
    const LOGS_EVENTS: bool = false;

    /// The lock is on the directory above the answers, since starting afresh removes those.
    fn lock(dir: &RunDir, patience: Patience) -> Result<Lock> {
        Lock::take(top_dir(dir), "this calibration", patience.duration())
    }

    fn load(dir: &RunDir) -> Result<Self> {
        let file = dir.path.join(AWAITING_FILE);
        let waiting: Waiting = fs::read(&file)
            .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
            .map_err(|cause| Error::io(Stage::State, "read", &file, &cause))?;
        let mut record = Self::new(Status::Awaiting, waiting.pace);
        record.handed = waiting.handed.map(|entry| with_relative_paths(entry, dir));
        for entry in waiting.awaiting {
            record.awaiting.push(with_relative_paths(entry, dir));
        }
        Ok(record)
    }

    fn save(&mut self, dir: &RunDir, _: &Lock) -> Result<()> {
        let file = dir.path.join(AWAITING_FILE);
        if self.status == Status::Awaiting {
            store::write_json(&file, &self.waiting(dir))
        } else {
            store::remove(&file)
        }
    }

    fn header(&mut self) -> RunHeader<'_> {
        let Self { status, stop, awaiting, spent, pace, .. } = self;
        RunHeader { status, stop, awaiting, spent, pace }
    }

    fn title(&self) -> String {
        "implement calibrate".into()
    }

    fn receipt_hint(&self, _: &RunDir) -> String {
        RECEIPT_HINT.into()
    }
}

/// The run's directory of the calibration `name`, if that can be a name.
fn run_dir(home: &Home, name: &str) -> Result<RunDir, String> {
    Ok(RunDir { id: name.parse()?, path: home.dir("calibrations").join(name).join("answers") })
}

fn top_dir(dir: &RunDir) -> &Path {
    dir.path.parent().unwrap_or(&dir.path)
}

/// A calibration under its lock. Dropping it removes the cases' repositories.
pub struct CalibrationRun {
    pub(super) held: LockedRun<CalibrationRecord>,
    /// Where the cases' repositories go.
    pub(super) checkouts: PathBuf,
}

impl CalibrationRun {
    /// Locks the calibration `name`, to resume it if it is unfinished and else to start it afresh.
    pub(super) fn open(setup: &CalibrationSetup, name: &str) -> Result<Self> {
        let dir = run_dir(setup.home, name)
            .map_err(|cause| Error::refused(Stage::State, cause, "please report this as a bug"))?;
        setup.home.make_private()?;
        create_dir(top_dir(&dir))?;
        let patience = if setup.is_step { Patience::Brief } else { Patience::None };
        let lock = CalibrationRecord::lock(&dir, patience)
            .map_err(|error| Error { hint: "wait for it to end".into(), ..error })?;
        let record = CalibrationRecord::new(Status::Running, setup.resolved.settings.pace.clone());
        let mut held = LockedRun::new(dir, lock, record, setup.reporter);
        held.take_over()?;

        let finished_mark = top_dir(&held.dir).join(FINISHED_MARK);
        if setup.again || finished_mark.exists() {
            // The mark goes last, so that a crash here cannot leave old answers looking unfinished.
            remove_dir(&held.dir.path)?;
            remove_dir(&finished_mark)?;
        }
        if let Ok(stored) = CalibrationRecord::load(&held.dir) {
            held.run.awaiting = stored.awaiting;
            held.run.handed = stored.handed;
        }
        let run = Self { held, checkouts: setup.home.dir("checkouts").join(name) };
        run.remove_unused_checkouts()?;
        create_dir(&run.checkouts)?;
        create_dir(&run.held.dir.path)?;
        Ok(run)
    }

    /// Call it once the score has been shown. Until then, running again only shows it again.
    pub fn close(self) -> Result<()> {
        create_dir(&top_dir(&self.held.dir).join(FINISHED_MARK))
    }

    /// While the calibration waits, the host's agents may be at work in them.
    fn remove_unused_checkouts(&self) -> Result<()> {
        if self.held.dir.path.join(AWAITING_FILE).exists() {
            return Ok(());
        }
        remove_dir(&self.checkouts)
    }
}

impl Drop for CalibrationRun {
    fn drop(&mut self) {
        let _ = self.remove_unused_checkouts();
    }
}

fn create_dir(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).map_err(|cause| Error::io(Stage::State, "write", dir, &cause))
}

fn remove_dir(dir: &Path) -> Result<()> {
    match fs::remove_dir_all(dir) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Error::io(Stage::State, "remove", dir, &cause))
        }
        _ => Ok(()),
    }
}

/// Takes back the return that is awaited at `path`, and says whether that is a calibration's at
/// all. A receipt has no corpus to parse the return against, so the next step does that, and hands
/// the work out once more if it cannot.
pub fn receive(
    home: &Home,
    path: &Path,
    read: impl FnOnce(&Path) -> Result<HandedBack>,
    reporter: &Reporter,
) -> Result<bool> {
    let inside = path.strip_prefix(home.dir("calibrations"));
    let Some(name) = inside.ok().and_then(|inside| inside.iter().next()) else {
        return Ok(false);
    };
    let returned = read(path)?;
    if let Ok(dir) = run_dir(home, &name.to_string_lossy())
        && let Ok(return_path) = path.strip_prefix(&dir.path)
        && CalibrationRecord::load(&dir).is_ok()
    {
        let (mut held, ()): (LockedRun<CalibrationRecord>, ()) =
            agents::receive_return(&dir, return_path, || Ok(returned), reporter, |_| Ok(()))?;
        held.run.awaiting.retain(|entry| entry.return_path != return_path);
        held.save()?;
        return Ok(true);
    }
    let message = format!("no answer is expected at {}", path.display());
    Err(Error::refused(Stage::Receipt, message, RECEIPT_HINT))
}
