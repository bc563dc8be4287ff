//! A variable that a child's descendants inherit, by which they can be found wherever they go.

use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpid, kill_process};

/// Holds one marker for each `implement` above the process, joined by commas.
const VARIABLE: &str = "IMPLEMENT_STARTED_BY";
/// A process stuck in the kernel ignores even SIGKILL, and must not hold us with it.
const PATIENCE: Duration = Duration::from_millis(500);

/// `<owner>:<our process id>:<call number>`.
pub(super) struct Marker(String);

impl Marker {
    pub fn put_on(command: &mut Command, owner: &str) -> Self {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        let call = CALLS.fetch_add(1, Ordering::Relaxed);
        let marker = format!("{owner}:{}:{call}", std::process::id());
        match std::env::var(VARIABLE) {
            Ok(outer) => command.env(VARIABLE, format!("{outer},{marker}")),
            Err(_) => command.env(VARIABLE, &marker),
        };
        Self(marker)
    }

    pub fn is_on(&self, pid: Pid) -> bool {
        markers_of(pid).is_some_and(|markers| markers.contains(&self.0))
    }

    /// Searches every process on the system.
    pub fn carriers(&self) -> Vec<Pid> {
        let carriers = living().into_iter().filter(|(_, markers)| markers.contains(&self.0));
        carriers.map(|(pid, _)| pid).collect()
    }
}

/// Kills whatever a dead process started for `owner`, and waits until it is gone.
pub(super) fn kill_abandoned(owner: &str) {
    kill_until_gone(|| {
        let mut others = living();
        others.retain(|(pid, _)| *pid != getpid());
        // A copy of a repository has the same run ids, and may be in use at this moment.
        let is_abandoned = |marker: &String| {
            let mut parts = marker.split(':');
            let (its_owner, starter) = (parts.next(), parts.next().and_then(parse_pid));
            its_owner == Some(owner) && !others.iter().any(|(pid, _)| Some(*pid) == starter)
        };
        let strays = others.iter().filter(|(_, markers)| markers.iter().any(is_abandoned));
        strays.map(|(pid, _)| *pid).collect()
    });
}

/// Kills what `find` lists until it lists nothing. Never sleeps if it lists nothing at first.
pub(super) fn kill_until_gone(mut find: impl FnMut() -> Vec<Pid>) {
    let start = Instant::now();
    loop {
        let mut found = find();
        found.retain(|&pid| kill_process(pid, Signal::KILL).is_ok());
        if found.is_empty() || start.elapsed() > PATIENCE {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub(super) fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&number| number > 0)?)
}

fn markers_in<'a>(mut environment: impl Iterator<Item = &'a str>) -> Vec<String> {
    let value = environment.find_map(|entry| entry.strip_prefix(VARIABLE)?.strip_prefix('='));
    value.map_or_else(Vec::new, |value| value.split(',').map(Into::into).collect())
}

/// `None` for a process that is dead or someone else's.
fn markers_of(pid: Pid) -> Option<Vec<String>> {
    let environment = std::fs::read(format!("/proc/{pid}/environ")).ok()?;
    let environment = String::from_utf8_lossy(&environment);
    (!environment.is_empty()).then(|| markers_in(environment.split('\0')))
}

/// Every live process that we may look into, with its markers.
#[cfg(target_os = "linux")]
fn living() -> Vec<(Pid, Vec<String>)> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| parse_pid(entry.file_name().to_str()?))
        .filter_map(|pid| Some((pid, markers_of(pid)?)))
        .collect()
}

#[cfg(not(target_os = "linux"))]
fn living() -> Vec<(Pid, Vec<String>)> {
    let listing = super::command("/bin/ps").args(["-xEww", "-o", "pid=,command="]).output();
    let listing = listing.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(|line| {
            let mut words = line.split_whitespace();
            Some((parse_pid(words.next()?)?, markers_in(words)))
        })
        .collect()
}
