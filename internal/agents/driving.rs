//! Taking a run as far as it goes, and taking back the returns that it waits for. Reviews,
//! pipelines and calibrations all go through these functions.

use std::path::Path;

use crate::agents::{BatchOutcome, Dispatcher, HandedBack, Mode};
use crate::base::{Error, ErrorKind, Result, Stage};
use crate::run::store::RunDir;
use crate::run::{
    Awaiting, Cause, LockedRun, Patience, Reporter, RepositoryRun, RunRecord, RunResult, Status,
    Stop,
};

/// How one kind of run advances.
pub trait Flow {
    type Record: RunRecord;

    /// Asks what has not been answered, and fills the record in. `Ok` means that the run passed.
    async fn advance(
        &mut self,
        held: &mut LockedRun<Self::Record>,
        dispatcher: &mut Dispatcher,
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

    /// Stops the run unless every call of a batch has been answered or has failed.
    pub fn unless_settled<T>(outcome: &BatchOutcome<T>) -> Result<(), Self> {
        if outcome.is_settled() {
            return Ok(());
        }
        let awaiting = outcome.awaiting();
        match outcome.ceiling {
            Some(ceiling) if awaiting.is_empty() => Err(Self::Unfinished(ceiling.into())),
            _ => Err(Self::Awaiting(awaiting)),
        }
    }
}

fn open_dispatcher<R: RunRecord>(held: &mut LockedRun<R>, mode: Mode) -> Result<Dispatcher> {
    let pace = held.run.header().pace;
    Dispatcher::open(&held.dir, pace, mode, &held.reporter).map_err(Error::mid_run)
}

/// Advances the run until it ends or has to wait, and records where it stopped.
pub async fn drive<F: Flow>(
    held: &mut LockedRun<F::Record>,
    flow: &mut F,
    mode: Mode,
) -> Result<()> {
    let mut dispatcher = open_dispatcher(held, mode)?;
    let advanced = flow.advance(held, &mut dispatcher).await;
    held.handed = dispatcher.handed().cloned();
    let header = held.run.header();
    *header.spent = dispatcher.spent();
    let (status, stop) = match advanced {
        // A pass that could not land has put the reason in the record.
        Ok(()) => (Status::Passed, header.stop.take()),
        Err(StopReason::Awaiting(entries)) if entries.is_empty() => {
            (F::Record::BETWEEN_MOVES, None)
        }
        Err(StopReason::Awaiting(entries)) => {
            *header.awaiting = entries;
            (Status::Awaiting, None)
        }
        Err(StopReason::Unfinished(stop)) => (Status::Unfinished, Some(stop)),
        Err(StopReason::Failed(stop)) => (Status::Failed, Some(stop)),
        Err(StopReason::Error(error)) => {
            // If this cannot be written either, the last good state resumes just as well.
            let _ = stop_on_error(held, &error);
            return Err(error.mid_run());
        }
    };
    held.stop(status, stop).map_err(Error::mid_run)
}

fn stop_on_error<R: RunRecord>(held: &mut LockedRun<R>, error: &Error) -> Result<()> {
    // Work that is with the host stays with it.
    if !held.run.header().awaiting.is_empty() {
        return held.stop(Status::Awaiting, None);
    }
    let cause = match error.kind {
        ErrorKind::Interrupted => Cause::Interrupted,
        _ => Cause::Error,
    };
    held.stop(Status::Unfinished, Some(Stop::new(cause, &error.message)))
}

/// Puts the return that `entry` awaits in the ledger. The flow reads it when it next advances.
pub fn record_return<R: RunRecord>(
    held: &mut LockedRun<R>,
    entry: &Awaiting,
    returned: HandedBack,
) -> Result<()> {
    open_dispatcher(held, Mode::Collect)?.receive(entry, returned)
}

/// Locks the run in `dir`, and puts the return that it awaits at `path` in its ledger. `read` gets
/// the return, and is called only if one is awaited. `open` runs under the lock before anything is
/// stored, which is the time to learn the secrets that the return may quote.
pub fn receive_return<R: RunRecord, T>(
    dir: &RunDir,
    path: &Path,
    read: impl FnOnce() -> Result<HandedBack>,
    reporter: &Reporter,
    open: impl FnOnce(&LockedRun<R>) -> Result<T>,
) -> Result<(LockedRun<R>, T)> {
    awaited_entry(&mut R::load(dir)?, dir, path)?;
    // Read before locking: it may come from a slow pipe.
    let returned = read()?;
    let mut held = LockedRun::lock(dir, Patience::Brief, reporter)?;
    let entry = awaited_entry(&mut held.run, dir, path)?;
    let opened = open(&held)?;
    record_return(&mut held, &entry, returned)?;
    Ok((held, opened))
}

/// [`receive_return`], and then records what follows from the return without calling anyone.
pub async fn receive_and_drive<F: Flow<Record: RepositoryRun>>(
    dir: &RunDir,
    path: &Path,
    read: impl FnOnce() -> Result<HandedBack>,
    reporter: &Reporter,
    open: impl FnOnce(&LockedRun<F::Record>) -> Result<F>,
) -> Result<RunResult> {
    let (mut held, mut flow) = receive_return(dir, path, read, reporter, open)?;
    drive(&mut held, &mut flow, Mode::Collect).await?;
    Ok(held.end())
}

fn awaited_entry(record: &mut impl RunRecord, dir: &RunDir, path: &Path) -> Result<Awaiting> {
    if let Some(entry) = record.header().awaiting.iter().find(|entry| entry.return_path == path) {
        return Ok(entry.clone());
    }
    let message = format!("no answer is expected at {}", dir.path.join(path).display());
    Err(Error::refused(Stage::Receipt, message, record.receipt_hint(dir)))
}
