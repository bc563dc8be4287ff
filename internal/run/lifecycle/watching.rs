//! A run that another process drives: following it, and stopping it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustix::process::{Signal, kill_process};

use super::Listed;
use crate::base::{Error, Result, RunId};
use crate::run::store::{Lock, RunDir, Store};
use crate::run::{Logged, Ui, events_after, events_size};

const POLL: Duration = Duration::from_millis(50);
/// Agents get a second to end, and a landing is never cut short.
const STOPPING: Duration = Duration::from_secs(30);

pub fn is_driven(dir: &RunDir) -> bool {
    Lock::holder(&dir.path).is_some()
}

/// A place in a run's events.
pub struct Tail {
    dir: RunDir,
    seen: u64,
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
        let (goes_on, size) = (is_driven(&self.dir), events_size(&self.dir));
        let has_grown = std::mem::replace(&mut self.size, size) != size;
        let events = if has_grown { events_after(&self.dir, self.seen)? } else { Vec::new() };
        self.seen = events.last().map_or(self.seen, |(number, _)| *number);
        Ok((events, goes_on))
    }
}

/// The events of all of a repository's runs from some moment on, whichever process drives them.
pub struct Feed {
    store: Store,
    since: Timestamp,
    /// How much of the index has been read: its size, and its lines.
    read: Option<(u64, usize)>,
    /// The runs that may yet have events, the latest last.
    live: Vec<RunId>,
    tails: HashMap<RunId, Tail>,
}

impl Feed {
    /// Runs that began before the feed are looked for among this many.
    const LOOK_BACK: usize = 200;

    pub fn new(store: Store, since: Timestamp) -> Self {
        Self { store, since, read: None, live: Vec::new(), tails: HashMap::new() }
    }

    /// The new events, oldest first.
    pub fn advance(&mut self) -> Result<Vec<(RunId, Logged)>> {
        let (index, mut events, mut live) = (self.store.index(), Vec::new(), Vec::new());
        let size = index.size();
        if self.read.is_none_or(|(known, _)| known != size) {
            let all: Vec<RunId> = index.read(|lines| lines.map(|it: Listed| it.run).collect())?;
            let from =
                self.read.map_or(all.len().saturating_sub(Self::LOOK_BACK), |(_, lines)| lines);
            self.read = Some((size, all.len()));
            self.live.extend(all.into_iter().skip(from));
        }
        for id in &self.live {
            let tail =
                self.tails.entry(id.clone()).or_insert_with(|| Tail::after(self.store.dir(id), 0));
            let (new, goes_on) = tail.advance()?;
            events.extend(
                new.into_iter()
                    .filter(|(_, it)| it.at > self.since)
                    .map(|(_, it)| (id.clone(), it)),
            );
            // The latest run is resumed without a new line in the index.
            live.extend((goes_on || self.live.last() == Some(id)).then(|| id.clone()));
        }
        self.live = live;
        events.sort_by_key(|(_, it)| it.at);
        Ok(events)
    }
}

/// Hands `ui` the run's events, from the first, until nobody drives it or `limit` has passed.
pub fn follow(dir: &RunDir, ui: &dyn Ui, limit: Option<Duration>) -> Result<()> {
    let (started, mut tail) = (Instant::now(), Tail::after(dir.clone(), 0));
    loop {
        let (events, goes_on) = tail.advance()?;
        events.iter().for_each(|(_, logged)| ui.event(&logged.event));
        if !goes_on || limit.is_some_and(|limit| started.elapsed() >= limit) {
            return Ok(());
        }
        std::thread::sleep(POLL);
    }
}

/// Interrupts the process that drives the run, and waits until it has let go. Says whether there
/// was one.
pub fn cancel(dir: &RunDir) -> Result<bool> {
    dir.ensure_outsider()?;
    let Some(driver) = Lock::holder(&dir.path) else {
        return Ok(false);
    };
    // One that is suspended would not see the first signal without the second.
    for signal in [Signal::TERM, Signal::CONT] {
        let _ = kill_process(driver, signal);
    }
    let started = Instant::now();
    while Lock::holder(&dir.path) == Some(driver) {
        if started.elapsed() > STOPPING {
            let message = format!("process {driver} drives run {} and has not stopped", dir.id);
            let hint = format!("end it with `kill -KILL {driver}`; the run can still be resumed");
            return Err(Error::busy(message, hint));
        }
        std::thread::sleep(POLL);
    }
    Ok(true)
}
