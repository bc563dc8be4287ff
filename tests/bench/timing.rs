//! Timing commands side by side, and printing how they compare.

use std::process::{Command, Stdio};
use std::time::Instant;

/// One run of a command, or the median of several.
#[derive(Clone, Copy)]
pub struct Cost {
    pub millis: f64,
    /// The peak of the largest single process; over several runs, the highest.
    pub mib: f64,
}

/// Runs a command, which must succeed.
pub fn time(command: &mut Command) -> Cost {
    time_ending(command, 0)
}

/// Runs a command, which must exit with `code`.
#[expect(clippy::zombie_processes, reason = "`wait4` reaps it")]
pub fn time_ending(command: &mut Command, code: i32) -> Cost {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let started = Instant::now();
    let child = command.spawn().unwrap();
    let mut status = 0;
    // SAFETY: all zeroes is a valid `rusage`, and both pointers outlive the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id().cast_signed(), &mut status, 0, &mut usage);
        usage
    };
    let millis = started.elapsed().as_secs_f64() * 1000.0;
    assert_eq!(status, code << 8, "{command:?} failed");
    let per_mib = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
    Cost { millis, mib: usage.ru_maxrss as f64 / f64::from(per_mib) }
}

/// The median of each of the costs that `sample` takes in turn, after two samples to warm up.
pub fn medians<const N: usize>(
    samples: usize,
    sample: impl FnMut(usize) -> [Cost; N],
) -> [Cost; N] {
    let taken: Vec<[Cost; N]> = (0..samples + 2).map(sample).collect();
    std::array::from_fn(|position| {
        let mut costs: Vec<Cost> = taken[2..].iter().map(|costs| costs[position]).collect();
        costs.sort_by(|a, b| a.millis.total_cmp(&b.millis));
        Cost {
            millis: costs[samples / 2].millis,
            mib: costs.iter().map(|cost| cost.mib).fold(0.0, f64::max),
        }
    })
}

fn judged(holds: bool) -> &'static str {
    if holds { "holds" } else { "FALLS SHORT" }
}

pub fn ratio(work: &str, millis: f64, floor: f64, most: f64) {
    let ratio = millis / floor;
    let verdict = judged(ratio <= most);
    println!(
        "{work:44}{millis:8.1} ms / {floor:7.1} ms = {ratio:5.2}x  at most {most}x: {verdict}"
    );
}

pub fn memory(cost: Cost, most: f64) {
    let (mib, verdict) = (cost.mib, judged(cost.mib <= most));
    println!("{:44}{mib:8.1} MiB{:22}at most {most} MiB: {verdict}", "  peak memory", "");
}

pub fn fact(work: &str, claim: &str, holds: bool) {
    println!("{work:78}{claim}: {}", judged(holds));
}
