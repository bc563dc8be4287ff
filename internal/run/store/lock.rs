//! Locks between processes. The kernel frees one when its holder dies, so none is ever stale.
//!
//! The lock is taken on a directory itself, which needs no file: a refusal writes nothing.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::process::Pid;

use crate::base::{Error, Result, Stage};

/// How long to wait for a holder who has not signed: one that is just starting, a queue of
/// receipts, or the last `git` command of a process that was killed.
const UNSIGNED_WAIT: Duration = Duration::from_secs(10);

pub struct Lock {
    file: File,
    signature: PathBuf,
}

fn signature_in(dir: &Path) -> PathBuf {
    dir.join("implement.pid")
}

/// The live process that signed for `dir`, and what it said it is doing.
fn signer(dir: &Path) -> Option<(Pid, String)> {
    let signature = fs::read_to_string(signature_in(dir)).ok()?;
    let (pid, doing) = signature.split_once(' ')?;
    let pid = Pid::from_raw(pid.parse().ok().filter(|pid| *pid > 0)?)?;
    let is_alive = rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH);
    if !is_alive {
        return None;
    }
    Some((pid, doing.to_owned()))
}

impl Lock {
    /// Locks `dir`, which messages call `what`, waiting `patience` for a known holder.
    pub fn take(dir: &Path, what: &str, patience: Duration) -> Result<Self> {
        let failed = |cause| Error::io(Stage::State, "lock", dir, &cause);
        let file = File::open(dir).map_err(failed)?;
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => {
                    // A killed holder's process id may by now be somebody else's.
                    let signature = signature_in(dir);
                    let _ = fs::remove_file(&signature);
                    return Ok(Self { file, signature });
                }
                Err(TryLockError::Error(cause)) => return Err(failed(cause)),
                Err(TryLockError::WouldBlock) => {}
            }
            let holder = signer(dir).map(|(pid, doing)| format!("process {pid} ({doing})"));
            let limit = if holder.is_some() { patience } else { patience.max(UNSIGNED_WAIT) };
            if started.elapsed() >= limit {
                let holder = holder.unwrap_or_else(|| "another process".into());
                let hint = "wait for it to end; `implement status` shows where it stands";
                return Err(Error::busy(format!("{holder} holds {what}"), hint));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// The process that has signed for `dir` and really holds it. Process ids are used again, so
    /// the signature alone does not show that.
    pub fn holder(dir: &Path) -> Option<Pid> {
        let (pid, _) = signer(dir)?;
        match File::open(dir).ok()?.try_lock_shared() {
            Err(TryLockError::WouldBlock) => Some(pid),
            _ => None,
        }
    }

    /// Says who holds the lock, for the message that others get.
    pub fn sign(&self, doing: &str) -> Result<()> {
        fs::write(&self.signature, format!("{} {doing}", std::process::id()))
            .map_err(|cause| Error::io(Stage::State, "write", &self.signature, &cause))
    }

    /// The open lock. It stays held for as long as a child has a copy of it.
    pub fn file(&self) -> &File {
        &self.file
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A signature that stays behind names a dead process, which readers allow for.
        let _ = fs::remove_file(&self.signature);
    }
}
