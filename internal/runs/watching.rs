//! A run that another process drives: following it, and stopping it.

use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process};

use crate::calls::{Ui, events_after};
use crate::shared::{Error, Result};
use crate::store::{Lock, RunDir};

const POLL: Duration = Duration::from_millis(50);
/// Agents get a second to end, and a landing is never cut short.
const STOPPING: Duration = Duration::from_secs(30);

pub fn is_driven(dir: &RunDir) -> bool {
    Lock::holder(&dir.path).is_some()
}

/// Hands `ui` the run's events, from the first, until nobody drives it or `limit` has passed.
pub fn follow(dir: &RunDir, ui: &dyn Ui, limit: Option<Duration>) -> Result<()> {
    let (started, mut seen) = (Instant::now(), 0);
    loop {
        // Asked first, so that the last events are read after the run has stopped.
        let goes_on = is_driven(dir) && limit.is_none_or(|limit| started.elapsed() < limit);
        for (number, logged) in events_after(dir, seen)? {
            ui.event(&logged.event);
            seen = number;
        }
        if !goes_on {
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
