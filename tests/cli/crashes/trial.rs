//! Killing one command again and again, and holding each resumed result to an undisturbed one.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use crate::harness::{Project, Ran};

/// Every agent's code starts with this, which tells the resumed process's calls from the dead one's.
pub const COUNTED: &str = "echo >> $T/$LIFE.calls";
const RANDOM_KILLS: usize = 30;
/// What differs between any two runs.
const INCIDENTAL: [&str; 8] =
    ["answered", "checked", "run", "started", "updated", "closed", "at", "seconds"];

pub struct Trial<'a> {
    project: &'a Project,
    args: &'a [&'a str],
    undisturbed: Ending,
    calls: usize,
    took: std::time::Duration,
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
        let mut trial = Self {
            project,
            args,
            undisturbed: Ending::default(),
            calls: 0,
            took: Default::default(),
        };
        let started = Instant::now();
        let ran = Ran::of(&mut trial.command("second")).code(exit);
        trial.took = started.elapsed();
        (trial.undisturbed, trial.calls) = (trial.ending(&ran), trial.calls_on_resuming());
        trial
    }

    pub fn result(&self) -> &Value {
        &self.undisturbed.result
    }

    /// Kills the command at its first point of `die.c`, then at its second, and so on until it gets
    /// through. Returns the number of kills.
    pub fn at_every_write(&self) -> usize {
        let is_killed = |point: &usize| {
            rewind(self.project);
            let mut command = self.command("first");
            command.env("LD_PRELOAD", self.project.top.join("die.so"));
            let first = Ran::of(command.env("DIE_AT", point.to_string()));
            self.resumes(&first, &format!("point {point}"));
            first.exit.is_none()
        };
        (1..).take_while(is_killed).count()
    }

    /// Kills the command at seeded moments; every other time its `git` dies with it.
    pub fn at_random_moments(&self) {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
        let mut kills = 0;
        while kills < RANDOM_KILLS {
            rewind(self.project);
            let mut command = self.command("first");
            let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
            let child = piped.process_group(0).spawn().unwrap();
            let moment = self.took * (random.next_u32() % 1000) / 1000;
            std::thread::sleep(moment);
            let kill = [kill_process, kill_process_group][kills % 2];
            kill(Pid::from_child(&child), Signal::KILL).unwrap();
            let first = Ran::from(child.wait_with_output().unwrap());
            self.resumes(&first, &format!("{moment:?}"));
            kills += usize::from(first.exit.is_none());
        }
    }

    fn resumes(&self, first: &Ran, when: &str) {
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
        let ended = |dir: &str| {
            let script = format!(
                "cd {dir}; find repo home -name calls.jsonl -exec awk 1 {{}} + 2> /dev/null || true"
            );
            let ledgers = shell(self.project, &script);
            let lines = ledgers.lines().flat_map(serde_json::from_str::<Value>);
            lines.filter(|line| line["event"] == "ended").count()
        };
        ended(".") - ended("start")
    }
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

/// For work whose result is not a run's record. `work` is killed at each point of the process whose first argument
/// is `victim`, and done again. What `look` then sees must be as after undisturbed work. Returns the number of kills.
pub fn converges(
    project: &Project,
    victim: &str,
    reset: impl Fn(),
    work: impl Fn(&[(&str, String)]),
    look: impl Fn() -> Value,
) -> usize {
    remember(project);
    let path = |name| project.top.join(name).display().to_string();
    let result_of = |lives: &[&[(&str, String)]]| {
        rewind(project);
        reset();
        lives.iter().for_each(|variables| work(variables));
        let mut seen = look();
        forget_incidentals(&mut seen);
        seen
    };
    let undisturbed = result_of(&[&[]]);
    let is_killed = |point: &usize| {
        let doomed = [
            ("LD_PRELOAD", path("die.so")),
            ("DIED", path("died")),
            ("DIE_IN", victim.into()),
            ("DIE_AT", point.to_string()),
        ];
        assert_eq!(result_of(&[&doomed, &[]]), undisturbed, "killed at point {point}");
        project.top.join("died").exists()
    };
    (1..).take_while(is_killed).count()
}

fn shell(project: &Project, script: &str) -> String {
    let mut command = project.program("sh");
    let command = command.current_dir(&project.top).args(["-c", script]);
    Ran::of(command).code(0).stdout
}

fn forget_incidentals(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(forget_incidentals),
        Value::Object(fields) => {
            fields
                .retain(|key, _| !INCIDENTAL.contains(&key.as_str()) && !key.ends_with("seconds"));
            fields.values_mut().for_each(forget_incidentals);
        }
        _ => {}
    }
}
