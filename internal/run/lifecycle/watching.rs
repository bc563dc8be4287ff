//! A run that another process drives: following it, and stopping it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustix::process::{Signal, kill_process};

use super::index;
use crate::base::{Error, Result, RunId};
use crate::run::store::{Lock, RunDir, Store};
use crate::run::{Logged, Ui, events_after, events_size};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long `cancel` waits. Agents get a second to end, and a landing is never cut short.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

pub fn is_driven(dir: &RunDir) -> bool {
    Lock::holder(&dir.path).is_some()
}

/// A place in a run's events.
pub struct Tail {
    dir: RunDir,
    seen: u64,
    /// The size of the log when it was last read. It is parsed again only once that changes.
    size: u64,
}

impl Tail {
    /// Just after the first `seen` events.
    pub fn after(dir: RunDir, seen: u64) -> Self {
        Self { dir, seen, size: 0 }
    }

    /// The new events, each with its number, and whether more may follow.
    pub fn advance(&mut self) -> Result<(Vec<(u64, Logged)>, bool)> {
        // Asked first, so that the last events are read after the run has stopped.
        let is_running = is_driven(&self.dir);
        let size = events_size(&self.dir);
        if size == self.size {
            return Ok((Vec::new(), is_running));
        }
        self.size = size;
        let events = events_after(&self.dir, self.seen)?;
        if let Some((number, _)) = events.last() {
            self.seen = *number;
        }
        Ok((events, is_running))
    }
}

/// The events of all of a repository's runs from some moment on, whichever process drives them.
pub struct EventFeed {
    store: Store,
    since: Timestamp,
    /// `None` until the index has been read once.
    position: Option<IndexPosition>,
    /// The runs that may yet have events, the latest last.
    live: Vec<RunId>,
    tails: HashMap<RunId, Tail>,
}

/// How much of the index a feed has read.
#[derive(Clone, Copy)]
struct IndexPosition {
    bytes: u64,
    lines: usize,
}

impl EventFeed {
    /// Runs that began before the feed are looked for among this many.
    const LOOK_BACK: usize = 200;

    pub fn new(store: Store, since: Timestamp) -> Self {
        Self { store, since, position: None, live: Vec::new(), tails: HashMap::new() }
    }

    /// The new events, oldest first.
    pub fn advance(&mut self) -> Result<Vec<(RunId, Logged)>> {
        self.add_newly_listed_runs()?;
        let mut events = Vec::new();
        let mut still_live = Vec::new();
        for id in &self.live {
            let tail =
                self.tails.entry(id.clone()).or_insert_with(|| Tail::after(self.store.dir(id), 0));
            let (new_events, is_running) = tail.advance()?;
            for (_, logged) in new_events {
                if logged.at > self.since {
                    events.push((id.clone(), logged));
                }
            }
            // The latest run is resumed without a new line in the index.
            if is_running || self.live.last() == Some(id) {
                still_live.push(id.clone());
            }
        }
        self.live = still_live;
        events.sort_by_key(|(_, logged)| logged.at);
        Ok(events)
    }

    fn add_newly_listed_runs(&mut self) -> Result<()> {
        let bytes = self.store.index().size();
        if self.position.is_some_and(|position| position.bytes == bytes) {
            return Ok(());
        }
        let ids = index::listed_ids(&self.store)?;
        let first_new = match self.position {
            Some(position) => position.lines,
            None => ids.len().saturating_sub(Self::LOOK_BACK),
        };
        self.position = Some(IndexPosition { bytes, lines: ids.len() });
        self.live.extend(ids.into_iter().skip(first_new));
        Ok(())
    }
}

/// Hands `ui` the run's events, from the first, until nobody drives it or `limit` has passed.
pub fn follow(dir: &RunDir, ui: &dyn Ui, limit: Option<Duration>) -> Result<()> {
    let started = Instant::now();
    let mut tail = Tail::after(dir.clone(), 0);
    loop {
        let (events, is_running) = tail.advance()?;
        for (_, logged) in &events {
            ui.event(&logged.event);
        }
        if !is_running || limit.is_some_and(|limit| started.elapsed() >= limit) {
            return Ok(());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Interrupts the process that drives the run, and waits until it has let go. Says whether there
/// was one.
pub fn cancel(dir: &RunDir) -> Result<bool> {
    dir.ensure_outsider()?;
    let Some(driver) = Lock::holder(&dir.path) else {
        return Ok(false);
    };
    // A suspended process does not act on TERM until it gets CONT.
    for signal in [Signal::TERM, Signal::CONT] {
        let _ = kill_process(driver, signal);
    }
    let started = Instant::now();
    while Lock::holder(&dir.path) == Some(driver) {
        if started.elapsed() > STOP_TIMEOUT {
            let message = format!("process {driver} drives run {} and has not stopped", dir.id);
            let hint = format!("end it with `kill -KILL {driver}`; the run can still be resumed");
            return Err(Error::busy(message, hint));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(true)
}
