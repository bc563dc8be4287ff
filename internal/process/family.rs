//! A child and all that descends from it, held so that none outlives its call.
//!
//! Most descendants stay in the child's process group and die by one signal. For those that leave
//! it, Linux lets us adopt orphans, so that our own list of children shows them without a search
//! of the whole system. Elsewhere they are searched for by their marker.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, WaitOptions, getpgid, getpgrp, kill_process_group, waitpid};

use super::marker::{self, Marker};

/// Outlives us by a moment if we are killed: it remembers the last line of process groups that we
/// sent, and kills them when the pipe closes.
const GUARD: &str = r#"while read -r line; do live=$line; done; kill -s KILL -- $live"#;

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { leaders: Vec::new(), bystanders: Vec::new(), guard: None });

struct Registry {
    /// The children now running, each the leader of its own process group.
    leaders: Vec<Pid>,
    /// Children we had before the first of those started, which are no call's.
    bystanders: Vec<Pid>,
    guard: Option<std::process::Child>,
}

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Registry {
    fn post_guard(&mut self) {
        if self.guard.is_none() {
            self.guard = start_guard()
                .inspect_err(|cause| tracing::warn!("agents could outlive a crash: {cause}"))
                .ok();
        }
    }

    fn open(&mut self) {
        self.post_guard();
        self.bystanders = children().unwrap_or_default();
        adopt_orphans(true);
    }

    /// Call it after each change to `leaders`.
    fn publish(&mut self) {
        // Between calls, a daemon that `git` starts (a signing agent, say) is not ours to adopt.
        if self.leaders.is_empty() {
            adopt_orphans(false);
        }
        let groups = self.leaders.iter().map(|pid| format!("-{pid} "));
        let line: String = groups.chain(["\n".into()]).collect();
        if let Some(pipe) = self.guard.as_mut().and_then(|guard| guard.stdin.as_mut()) {
            pipe.write_all(line.as_bytes()).ok();
        }
    }
}

/// Does now what the first child would otherwise have to wait for.
pub fn expect_children() {
    registry().post_guard();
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
pub(super) struct Family {
    leader: Pid,
    marker: Marker,
}

impl Family {
    pub fn start(mut command: Command, owner: &str) -> io::Result<(Self, tokio::process::Child)> {
        let marker = Marker::put_on(&mut command, owner);
        set_apart(&mut command);
        let mut registry = registry();
        if registry.leaders.is_empty() {
            registry.open();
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
    fn includes(&self, child: Pid, registry: &Registry) -> bool {
        let group = getpgid(Some(child)).ok();
        let is_anothers = registry.leaders.contains(&child)
            || registry.bystanders.contains(&child)
            || group == Some(getpgrp());
        // One that left its group and shows no environment (it emptied it, or is in the middle of
        // an `exec`) could be any call's, so it falls to the last call to end.
        let is_last = registry.leaders.is_empty();
        !is_anothers && (is_last || group == Some(self.leader) || self.marker.is_on(child))
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let mut registry = registry();
        registry.leaders.retain(|&pid| pid != self.leader);
        // Remembered from pass to pass, because a dying process loses its marker before its end.
        let mut members: Vec<Pid> = Vec::new();
        marker::kill_until_gone(|| {
            members.retain(|&pid| matches!(waitpid(Some(pid), WaitOptions::NOHANG), Ok(None)));
            let Some(mut children) = children() else {
                return self.marker.carriers();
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
        // SAFETY: `setsid` is one system call, which is safe between `fork` and `exec`.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    } else {
        command.process_group(0);
    }
}

#[cfg(target_os = "linux")]
fn adopt_orphans(adopt: bool) {
    rustix::process::set_child_subreaper(adopt.then(rustix::process::getpid)).ok();
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans(_: bool) {}

/// The children of our main thread, which is the one that adopts; `None` where the system does
/// not list them.
fn children() -> Option<Vec<Pid>> {
    let path = format!("/proc/self/task/{}/children", std::process::id());
    let list = std::fs::read_to_string(path).ok()?;
    Some(list.split(' ').filter_map(marker::parse_pid).collect())
}
