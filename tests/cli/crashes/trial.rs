//! Killing one command again and again, and holding each resumed result to an undisturbed one.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use crate::harness::{Project, Ran, is_thorough};

/// Every agent's code starts with this, which tells the resumed process's calls from the dead one's.
pub const COUNTED: &str = "echo >> $T/$LIFE.calls";

/// What differs between any two runs.
const INCIDENTAL: [&str; 8] =
    ["answered", "checked", "run", "started", "updated", "closed", "at", "seconds"];

pub struct Trial<'a> {
    project: &'a Project,
    args: &'a [&'a str],
    undisturbed: Ending,
    calls: usize,
    took: Duration,
}

#[derive(Debug, Default, PartialEq)]
struct Ending {
    exit: Option<i32>,
    result: Value,
    /// The user's commit, and whatever is uncommitted.
    repository: [String; 2],
}

impl<'a> Trial<'a> {
    /// Remembers the project as it is, and runs `args` undisturbed, which must end with `exit`.
    pub fn new(project: &'a Project, args: &'a [&'a str], exit: i32) -> Self {
        remember(project);
        let mut trial =
            Self { project, args, undisturbed: Ending::default(), calls: 0, took: Duration::ZERO };
        let started = Instant::now();
        let ran = Ran::of(&mut trial.command("second")).code(exit);
        trial.took = started.elapsed();
        trial.undisturbed = trial.ending(&ran);
        trial.calls = trial.calls_on_resuming();
        trial
    }

    pub fn result(&self) -> &Value {
        &self.undisturbed.result
    }

    /// Checks that the command resumes to the undisturbed result, wherever it is killed.
    pub fn assert_survives_kills(&self) {
        for_each_crash_point(|point| self.kill_at_point(point));
        self.kill_at_random_moments();
    }

    /// Returns false if the command ended before it reached that point of `die.c`.
    fn kill_at_point(&self, point: usize) -> bool {
        rewind(self.project);
        let mut command = self.command("first");
        command.env("LD_PRELOAD", self.project.top.join("die.so"));
        let first = Ran::of(command.env("DIE_AT", point.to_string()));
        self.assert_resumes(&first, &format!("point {point}"));
        first.exit.is_none()
    }

    /// Kills the command at seeded moments; every other time its `git` dies with it.
    fn kill_at_random_moments(&self) {
        let wanted = if is_thorough() { 30 } else { 2 };
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
        let mut kills = 0;
        while kills < wanted {
            rewind(self.project);
            let mut command = self.command("first");
            let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
            let child = piped.process_group(0).spawn().unwrap();
            let moment = self.took * (random.next_u32() % 1000) / 1000;
            std::thread::sleep(moment);
            let kill = if kills % 2 == 0 { kill_process } else { kill_process_group };
            kill(Pid::from_child(&child), Signal::KILL).unwrap();
            let first = Ran::from(child.wait_with_output().unwrap());
            self.assert_resumes(&first, &format!("{moment:?}"));
            if first.exit.is_none() {
                kills += 1;
            }
        }
    }

    fn assert_resumes(&self, first: &Ran, when: &str) {
        // A process that had printed its result has nothing to resume.
        if serde_json::from_str::<Value>(&first.stdout).is_ok() {
            assert_eq!(self.ending(first).result, self.undisturbed.result, "{when}");
            return;
        }
        let kept = self.answers_kept();
        let second = Ran::of(&mut self.command("second"));
        let story = format!("killed at {when}\n{}---\n{}", first.stderr, second.stderr);
        assert_eq!(self.ending(&second), self.undisturbed, "{story}");
        assert_eq!(self.calls_on_resuming(), self.calls - kept, "{story}");
    }

    fn command(&self, life: &str) -> Command {
        let mut command = self.project.command(&[self.args, &["--json"]].concat());
        command.env("LIFE", life);
        command
    }

    fn ending(&self, ran: &Ran) -> Ending {
        let mut result = ran.json();
        if let Some(id) = result["run"].as_str() {
            result = serde_json::from_str(&ran.stdout.replace(id, "RUN")).unwrap();
        }
        forget_incidentals(&mut result);
        Ending {
            exit: ran.exit,
            result,
            repository: [self.project.rev("HEAD"), self.project.git(&["status", "--porcelain"])],
        }
    }

    fn calls_on_resuming(&self) -> usize {
        fs::read(self.project.top.join("second.calls")).map_or(0, |lines| lines.len())
    }

    /// The calls that the dead process had seen end.
    fn answers_kept(&self) -> usize {
        let top = &self.project.top;
        let now = ended_calls(&top.join("repo")) + ended_calls(&top.join("home"));
        now - ended_calls(&top.join("start"))
    }
}

/// How many calls have ended, by all the ledgers under `path`.
fn ended_calls(path: &Path) -> usize {
    if path.ends_with("calls.jsonl") {
        let ledger = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        let entries = ledger.lines().flat_map(serde_json::from_str::<Value>);
        return entries.filter(|entry| entry["event"] == "ended").count();
    }
    let entries = path.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| ended_calls(&entry.path())).sum()
}

/// Calls `kill_at` with ever later points of `die.c`, until it says that the process got through alive. A thorough run
/// tries every point. A sample takes longer and longer steps, so it suits a short command as well as a long one.
fn for_each_crash_point(kill_at: impl Fn(usize) -> bool) {
    let mut point = 1;
    let mut kills = 0;
    while kill_at(point) {
        kills += 1;
        point += if is_thorough() { 1 } else { 8 * kills + 1 };
    }
    assert!(kills > 0, "die.c killed nothing");
    eprintln!("killed at {kills} points");
}

/// Builds `die.c`, and keeps a copy of the project as it is.
fn remember(project: &Project) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/crashes/die.c");
    let script = format!(
        "cc -shared -fPIC -o die.so '{}' -ldl && mkdir -p origin start && cp -a repo home origin start",
        source.display()
    );
    shell(project, &script);
}

fn rewind(project: &Project) {
    // A `git` of the last process may still be ending.
    shell(project, "until rm -rf repo home origin died ./*.calls; do :; done; cp -a start/. .");
}

/// For work whose result is not a run's record. `work` is killed inside the process whose first argument is `victim`,
/// and done again. What `observe` then sees must be as after undisturbed work. `reset` rewinds what is not on disk.
pub fn assert_converges(
    project: &Project,
    victim: &str,
    reset: impl Fn(),
    work: impl Fn() -> Command,
    observe: impl Fn() -> Value,
) {
    let finish_work = || {
        Ran::of(work().env("LIFE", "second"));
        let mut seen = observe();
        forget_incidentals(&mut seen);
        seen
    };
    remember(project);
    let undisturbed = finish_work();
    let died = project.top.join("died");
    for_each_crash_point(|point| {
        rewind(project);
        reset();
        let mut doomed = work();
        doomed.env("LIFE", "first").env("LD_PRELOAD", project.top.join("die.so"));
        doomed.env("DIED", &died).env("DIE_IN", victim).env("DIE_AT", point.to_string());
        Ran::of(&mut doomed);
        assert_eq!(finish_work(), undisturbed, "killed at point {point}");
        died.exists()
    });
}

fn shell(project: &Project, script: &str) {
    Ran::of(project.program("sh").current_dir(&project.top).args(["-c", script])).code(0);
}

fn forget_incidentals(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                forget_incidentals(item);
            }
        }
        Value::Object(fields) => {
            fields
                .retain(|key, _| !INCIDENTAL.contains(&key.as_str()) && !key.ends_with("seconds"));
            for field in fields.values_mut() {
                forget_incidentals(field);
            }
        }
        _ => {}
    }
}
