//! Ctrl-C, SIGTERM and a closed terminal, as a flag to test and an event to wait for.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGTERM};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

/// Set by the signal handler itself, so it is right even while the runtime is not being polled.
static DELIVERED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static WAITING: Notify = Notify::const_new();

/// Whether we are in the middle of a write to stdout or stderr.
static PRINTING: AtomicBool = AtomicBool::new(false);

/// From now on these signals ask us to stop instead of killing us. Call it once, in the runtime.
pub fn listen_for_interrupts() {
    // SAFETY: the handler uses only an atomic, `alarm` and `_exit`, which are safe in one.
    let _ = unsafe { signal_hook::low_level::register(SIGALRM, exit_if_stuck) };
    let mut numbers = vec![SIGINT, SIGTERM];
    if !is_under_nohup() {
        numbers.push(SIGHUP);
    }
    for number in numbers {
        if let Err(cause) = listen_for(number) {
            tracing::warn!("cannot listen for signal {number}: {cause}");
        }
    }
}

fn listen_for(number: i32) -> io::Result<()> {
    // Handlers run in the order they were added, so the flag is set before anyone is woken.
    signal_hook::flag::register(number, Arc::clone(&DELIVERED))?;
    // SAFETY: the handler only calls `alarm`, which is safe in one.
    unsafe { signal_hook::low_level::register(number, set_alarm) }?;
    let mut deliveries = signal(SignalKind::from_raw(number))?;
    tokio::spawn(async move {
        deliveries.recv().await;
        WAITING.notify_waiters();
    });
    Ok(())
}

/// Has [`exit_if_stuck`] run in a second.
fn set_alarm() {
    // SAFETY: `alarm` has no preconditions.
    unsafe { libc::alarm(1) };
}

/// Runs each second after an interrupt. A write to a pipe that nobody reads never returns, so the
/// orderly stop would never come. Every run survives being ended like this.
fn exit_if_stuck() {
    if PRINTING.load(Ordering::SeqCst) {
        signal_hook::low_level::exit(130);
    }
    set_alarm();
}

/// Runs a write to stdout or stderr, which an interrupt may end the process in.
pub fn while_printing<T>(print: impl FnOnce() -> T) -> T {
    PRINTING.store(true, Ordering::SeqCst);
    let result = print();
    PRINTING.store(false, Ordering::SeqCst);
    result
}

pub fn is_interrupted() -> bool {
    DELIVERED.load(Ordering::SeqCst)
}

/// Ends when an interrupt comes, or at once if one already has.
pub async fn interrupted() {
    let woken = WAITING.notified();
    if !is_interrupted() {
        woken.await;
    }
}

/// Whoever started us with SIGHUP ignored wants the run to outlive the terminal.
fn is_under_nohup() -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and a null new action only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
