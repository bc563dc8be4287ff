//! Taking a run as far as it goes, and taking back the returns that it waits for.

use std::path::Path;

use crate::agents::{Dispatcher, HandedBack, Mode, Outcome};
use crate::base::{Error, ErrorKind, Result, Stage};
use crate::git::Repo;
use crate::run::RunRecord;
use crate::run::store::RunDir;
use crate::run::{Awaiting, Cause, Status, Stop, Stored};
use crate::run::{Ended, LockedRun, Patience};

/// How one kind of run advances.
pub trait Flow: Sized {
    type Record: RunRecord;

    /// Reads what a stored run froze when it started.
    fn open(repo: &Repo, held: &LockedRun<Self::Record>) -> Result<Self>;

    /// Asks what has not been answered, and fills the record in. `Ok` means that the run passed.
    async fn advance(
        &mut self,
        held: &mut LockedRun<Self::Record>,
        desk: &mut Dispatcher,
    ) -> Result<(), StopReason>;
}

/// Why a run stopped short of a pass.
pub enum StopReason {
    /// Work is with the host. With no entries, there is work that this process was not to start.
    Awaiting(Vec<Awaiting>),
    Unfinished(Stop),
    Failed(Stop),
    Error(Error),
}

impl From<Error> for StopReason {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl StopReason {
    pub fn unfinished(cause: Cause, message: impl Into<String>) -> Self {
        Self::Unfinished(Stop::new(cause, message))
    }

    /// Halts unless every call of a batch has been answered or has failed.
    pub fn unless_settled<T>(outcome: &Outcome<T>) -> Result<(), Self> {
        let awaiting = outcome.awaiting();
        match outcome.ceiling {
            _ if outcome.is_settled() => Ok(()),
            Some(ceiling) if awaiting.is_empty() => Err(Self::Unfinished(ceiling.into())),
            _ => Err(Self::Awaiting(awaiting)),
        }
    }
}

impl<R: RunRecord> LockedRun<R> {
    fn desk(&mut self, mode: Mode) -> Result<Dispatcher> {
        Dispatcher::open(&self.dir, self.run.life().pace, mode, &self.reporter)
            .map_err(Error::mid_run)
    }

    /// Advances the run until it ends or has to wait, and records where it stopped.
    pub async fn drive(&mut self, flow: &mut impl Flow<Record = R>, mode: Mode) -> Result<()> {
        let mut desk = self.desk(mode)?;
        let advanced = flow.advance(self, &mut desk).await;
        let halt = desk.settle().map_err(StopReason::from).and(advanced).err();
        self.handed = desk.handed().cloned();
        let life = self.run.life();
        *life.spent = desk.spent();
        let (status, stop) = match halt {
            // A pass that could not land has said why.
            None => (Status::Passed, life.stop.take()),
            Some(StopReason::Awaiting(entries)) if entries.is_empty() => (R::BETWEEN_MOVES, None),
            Some(StopReason::Awaiting(entries)) => {
                *life.awaiting = entries;
                (Status::Awaiting, None)
            }
            Some(StopReason::Unfinished(stop)) => (Status::Unfinished, Some(stop)),
            Some(StopReason::Failed(stop)) => (Status::Failed, Some(stop)),
            Some(StopReason::Error(error)) => return Err(self.stop_on(error)),
        };
        self.stop(status, stop).map_err(Error::mid_run)
    }

    fn stop_on(&mut self, error: Error) -> Error {
        let cause = match error.kind {
            ErrorKind::Interrupted => Cause::Interrupted,
            _ => Cause::Error,
        };
        // If this cannot be written either, the last good state stands and resumes just as well.
        let _ = match self.run.life().awaiting[..] {
            [] => self.stop(Status::Unfinished, Some(Stop::new(cause, &error.message))),
            // Work that is with the host stays with it.
            _ => self.stop(Status::Awaiting, None),
        };
        error.mid_run()
    }

    /// Takes back the return that `entry` awaits, and records what follows without calling anyone.
    pub async fn take_back(
        &mut self,
        flow: &mut impl Flow<Record = R>,
        entry: &Awaiting,
        back: HandedBack,
    ) -> Result<()> {
        self.desk(Mode::Collect)?.receive(entry, back)?;
        self.drive(flow, Mode::Collect).await
    }
}

/// Takes back the return that is awaited at `path` in `dir`. `text` is read only if one is.
pub async fn receive<F: Flow>(
    repo: &Repo,
    dir: &RunDir,
    path: &Path,
    text: impl FnOnce() -> Result<HandedBack>,
    reporter: &crate::run::Reporter,
) -> Result<Ended> {
    let awaited = || awaited(&F::Record::load(dir)?.into(), dir, path);
    awaited()?;
    // Read before locking: it may come from a slow pipe.
    let text = text()?;
    let mut held = LockedRun::lock(dir, Patience::Brief, reporter)?;
    let (entry, mut flow) = (awaited()?, F::open(repo, &held)?);
    held.take_back(&mut flow, &entry, text).await?;
    Ok(held.end())
}

fn awaited(record: &Stored, dir: &RunDir, path: &Path) -> Result<Awaiting> {
    let entries = record.awaiting();
    if let Some(entry) = entries.iter().find(|entry| entry.return_path == path) {
        return Ok(entry.clone());
    }
    let whole = |path: &Path| dir.path.join(path).display().to_string();
    let paths: Vec<String> = entries.iter().map(|it| whole(&it.return_path)).collect();
    let hint = match (&paths[..], record.resume_command()) {
        ([], next) => format!("no return is awaited; `{next}` hands out the next piece of work"),
        _ => format!("use an awaited path: {}", paths.join(", ")),
    };
    let message = format!("nobody awaits a return at {}", whole(path));
    Err(Error::refused(Stage::Receipt, message, hint))
}
