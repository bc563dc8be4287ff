//! A child and all that descends from it, held so that none outlives its call.
//!
//! Most descendants stay in the child's process group and die by one signal. For those that leave
//! it, Linux lets us adopt orphans, so that our own list of children shows them without a search
//! of the whole system. Elsewhere they are searched for by a marker, which they inherit in an
//! environment variable.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitOptions, getpgid, getpgrp, getpid, kill_process, kill_process_group, waitpid,
};

use super::environment::give_own_session;

/// Holds one marker for each `implement` above the process, joined by commas. A marker is
/// `<owner>:<our process id>:<call number>`.
const MARKER_VARIABLE: &str = "IMPLEMENT_STARTED_BY";

/// How long we wait for killed processes. One that is stuck in the kernel ignores even SIGKILL, and
/// must not hold us with it.
const PATIENCE: Duration = Duration::from_millis(500);

/// A shell script that outlives us by a moment if we are killed. It remembers the last line of
/// process groups that we sent, and kills them when the pipe closes.
const GUARD: &str = r#"while read -r line; do live=$line; done; kill -s KILL -- $live"#;

static REGISTRY: Mutex<ChildRegistry> =
    Mutex::new(ChildRegistry { leaders: Vec::new(), bystanders: Vec::new(), guard: None });

struct ChildRegistry {
    /// The children now running, each the leader of its own process group.
    leaders: Vec<Pid>,
    /// Children we had before the first of those started, which are no call's.
    bystanders: Vec<Pid>,
    guard: Option<std::process::Child>,
}

fn registry() -> MutexGuard<'static, ChildRegistry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ChildRegistry {
    /// Call it before the first of the `leaders` starts.
    fn prepare(&mut self) {
        if self.guard.is_none() {
            match start_guard() {
                Ok(guard) => self.guard = Some(guard),
                Err(cause) => tracing::warn!("agents could outlive a crash: {cause}"),
            }
        }
        self.bystanders = children().unwrap_or_default();
        adopt_orphans(true);
    }

    /// Tells the guard which groups are running. Call it after each change to `leaders`.
    fn publish(&mut self) {
        // Between calls, a daemon that `git` starts (a signing agent, say) is not ours to adopt.
        if self.leaders.is_empty() {
            adopt_orphans(false);
        }
        let mut line = String::new();
        for leader in &self.leaders {
            line += &format!("-{leader} ");
        }
        line.push('\n');
        if let Some(pipe) = self.guard.as_mut().and_then(|guard| guard.stdin.as_mut()) {
            pipe.write_all(line.as_bytes()).ok();
        }
    }
}

fn start_guard() -> io::Result<std::process::Child> {
    Command::new("/bin/sh")
        .args(["-c", GUARD])
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
}

/// Dropping it kills every member and waits until they are gone.
pub(super) struct ProcessFamily {
    leader: Pid,
    marker: String,
}

impl ProcessFamily {
    pub fn start(mut command: Command, owner: &str) -> io::Result<(Self, tokio::process::Child)> {
        let marker = add_marker(&mut command, owner);
        set_apart(&mut command);
        let mut registry = registry();
        if registry.leaders.is_empty() {
            registry.prepare();
        }
        let started = tokio::process::Command::from(command).spawn().and_then(|process| {
            let leader = process.id().and_then(|id| Pid::from_raw(id.cast_signed()));
            let leader = leader.ok_or_else(|| io::Error::other("it has no process id"))?;
            registry.leaders.push(leader);
            Ok((Self { leader, marker }, process))
        });
        registry.publish();
        started
    }

    pub fn signal(&self, signal: Signal) {
        kill_process_group(self.leader, signal).ok();
    }

    /// Whether one of our own children is a member.
    fn includes(&self, child: Pid, registry: &ChildRegistry) -> bool {
        let group = getpgid(Some(child)).ok();
        let is_anothers = registry.leaders.contains(&child)
            || registry.bystanders.contains(&child)
            || group == Some(getpgrp());
        // One that left its group and shows no environment (it emptied it, or is in the middle of
        // an `exec`) could be any call's, so it falls to the last call to end.
        let is_last = registry.leaders.is_empty();
        !is_anothers && (is_last || group == Some(self.leader) || self.has_marked(child))
    }

    fn has_marked(&self, pid: Pid) -> bool {
        markers_of(pid).is_some_and(|markers| markers.contains(&self.marker))
    }

    /// Searches every process on the system for our marker.
    fn marked_processes(&self) -> Vec<Pid> {
        let processes = all_processes().into_iter();
        let marked = processes.filter(|process| process.markers.contains(&self.marker));
        marked.map(|process| process.pid).collect()
    }
}

impl Drop for ProcessFamily {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let mut registry = registry();
        registry.leaders.retain(|&pid| pid != self.leader);
        // Remembered from pass to pass, because a dying process loses its marker before its end.
        let mut members: Vec<Pid> = Vec::new();
        kill_until_gone(|| {
            members.retain(|&pid| matches!(waitpid(Some(pid), WaitOptions::NOHANG), Ok(None)));
            let Some(mut children) = children() else {
                return self.marked_processes();
            };
            children.retain(|&pid| members.contains(&pid) || self.includes(pid, &registry));
            members.clone_from(&children);
            children
        });
        registry.publish();
    }
}

/// Gives the child its own process group and, if we have a terminal, its own session, where it
/// can neither prompt nor draw. A session costs a full `fork`, so it is made only when it matters.
fn set_apart(command: &mut Command) {
    static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_ok());
    if *HAS_TERMINAL {
        give_own_session(command);
    } else {
        command.process_group(0);
    }
}

#[cfg(target_os = "linux")]
fn adopt_orphans(adopt: bool) {
    let reaper = if adopt { Some(getpid()) } else { None };
    rustix::process::set_child_subreaper(reaper).ok();
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans(_: bool) {}

/// The children of our main thread, which is the one that adopts; `None` where the system does
/// not list them.
fn children() -> Option<Vec<Pid>> {
    let path = format!("/proc/self/task/{}/children", std::process::id());
    let list = fs::read_to_string(path).ok()?;
    Some(list.split(' ').filter_map(parse_pid).collect())
}

/// Gives `command` a new marker, beside those that we have inherited, and returns it.
fn add_marker(command: &mut Command, owner: &str) -> String {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let call = CALLS.fetch_add(1, Ordering::Relaxed);
    let marker = format!("{owner}:{}:{call}", std::process::id());
    match std::env::var(MARKER_VARIABLE) {
        Ok(inherited) => command.env(MARKER_VARIABLE, format!("{inherited},{marker}")),
        Err(_) => command.env(MARKER_VARIABLE, &marker),
    };
    marker
}

/// Kills whatever a dead process started for `owner`, and waits until it is gone.
pub(super) fn kill_abandoned(owner: &str) {
    kill_until_gone(|| {
        let mut others = all_processes();
        others.retain(|process| process.pid != getpid());
        let mut abandoned = Vec::new();
        for process in &others {
            if process.markers.iter().any(|marker| is_abandoned(marker, owner, &others)) {
                abandoned.push(process.pid);
            }
        }
        abandoned
    });
}

/// Whether `marker` is one of `owner`, from a process that is not `running`. The owner alone does not
/// tell: a copy of a repository has the same run ids, and may be in use at this moment.
fn is_abandoned(marker: &str, owner: &str, running: &[LiveProcess]) -> bool {
    let mut parts = marker.split(':');
    if parts.next() != Some(owner) {
        return false;
    }
    let starter = parts.next().and_then(parse_pid);
    !running.iter().any(|process| Some(process.pid) == starter)
}

/// Kills what `find` lists until it lists nothing. Never sleeps if it lists nothing at first.
fn kill_until_gone(mut find: impl FnMut() -> Vec<Pid>) {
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

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&number| number > 0)?)
}

/// A process whose environment we may read.
struct LiveProcess {
    pid: Pid,
    markers: Vec<String>,
}

/// The markers among entries of the form `NAME=VALUE`.
fn markers_in<'a>(environment: impl Iterator<Item = &'a str>) -> Vec<String> {
    for entry in environment {
        if let Some((MARKER_VARIABLE, markers)) = entry.split_once('=') {
            return markers.split(',').map(str::to_owned).collect();
        }
    }
    Vec::new()
}

/// `None` for a process that is dead or someone else's.
fn markers_of(pid: Pid) -> Option<Vec<String>> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    if environment.is_empty() {
        return None;
    }
    Some(markers_in(String::from_utf8_lossy(&environment).split('\0')))
}

#[cfg(target_os = "linux")]
fn all_processes() -> Vec<LiveProcess> {
    let mut processes = Vec::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        if let Some(pid) = parse_pid(&entry.file_name().to_string_lossy())
            && let Some(markers) = markers_of(pid)
        {
            processes.push(LiveProcess { pid, markers });
        }
    }
    processes
}

#[cfg(not(target_os = "linux"))]
fn all_processes() -> Vec<LiveProcess> {
    let mut ps = super::environment::command("/bin/ps");
    let output = ps.args(["-xEww", "-o", "pid=,command="]).output();
    let listing = output.map(|output| output.stdout).unwrap_or_default();
    let mut processes = Vec::new();
    for line in String::from_utf8_lossy(&listing).lines() {
        let mut words = line.split_whitespace();
        if let Some(pid) = words.next().and_then(parse_pid) {
            processes.push(LiveProcess { pid, markers: markers_in(words) });
        }
    }
    processes
}
