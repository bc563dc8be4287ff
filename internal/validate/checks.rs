//! Running `review.checks`, the only repository code that we ever run.

use std::path::Path;
use std::time::Instant;

use super::session::{Session, current};
use crate::calls::Event;
use crate::process::{self, Child, End, Output};
use crate::record::{Cause, Check};
use crate::runner::key_variables;
use crate::runs::Halt;
use crate::shared::{CommitId, Error, Result, Stage, text};

/// The end of the output is kept: that is where tools put their summary.
const OUTPUT_BYTES: usize = 32 * 1024;
/// What our checkout is set up for meanwhile.
const WORK: &str = "checks";

struct Ran {
    check: Check,
    timed_out: bool,
}

impl Session<'_> {
    pub(super) async fn check(&mut self) -> Result<(), Halt> {
        let run = &self.held.run;
        let (ran, changed) = self.run_checks(&run.head, run.checks(), false).await?;
        let obstacle = match ran.iter().find(|ran| ran.timed_out) {
            Some(late) => Some(format!(
                "the check `{}` timed out after {}",
                late.check.command, run.pace.timeout.value
            )),
            None => self.failure_at_base(&ran).await?,
        };
        let round = current(&mut self.held.run)?;
        round.checks = ran.into_iter().map(|ran| ran.check).collect();
        if !changed.is_empty() && obstacle.is_none() {
            let files = text::one_line(&changed.join(", "), 200);
            let note = format!(
                "the checks changed {files}, so they may have run on other code than the commit's"
            );
            self.held.reporter.warn(&note);
            round.notes.push(note);
        }
        if let Some(obstacle) = obstacle {
            return Err(Halt::unfinished(Cause::Checks, obstacle));
        }
        if round.checks.iter().any(|check| !check.passed) {
            (round.passed, round.closed) = (Some(false), Some(jiff::Timestamp::now()));
            self.announce_closing()?;
        }
        Ok(self.save()?)
    }

    /// A check that fails without the change is not the change's fault, and no fixer is paid for it.
    async fn failure_at_base(&self, ran: &[Ran]) -> Result<Option<String>> {
        let run = &self.held.run;
        // Once a round has closed, every check has passed either there or at the base.
        let is_settled = run
            .rounds
            .iter()
            .any(|round| round.passed.is_some() && !round.checks.is_empty());
        let Some(last_failed) = ran
            .iter()
            .rposition(|ran| !ran.check.passed)
            .filter(|_| !is_settled)
        else {
            return Ok(None);
        };
        // The checks before it run too, since one may install what it needs.
        let (at_base, _) = self
            .run_checks(&run.base, &run.checks()[..=last_failed], true)
            .await?;
        let both = at_base
            .iter()
            .zip(ran)
            .find(|(base, head)| base.timed_out || !(base.check.passed || head.check.passed));
        Ok(both.map(|(base, _)| {
            let how = if base.timed_out {
                "times out at the base"
            } else {
                "fails at the base too"
            };
            format!(
                "the check `{}` {how}, so the change is not shown to be the cause",
                base.check.command
            )
        }))
    }

    /// Runs `commands` on `commit`, and returns the tracked files that they changed as well.
    async fn run_checks(
        &self,
        commit: &CommitId,
        commands: &[String],
        at_base: bool,
    ) -> Result<(Vec<Ran>, Vec<String>)> {
        let checkout = &self.workspace.checkout;
        self.set_up(Path::new(WORK), commit)?;
        checkout.fill_submodules()?;
        // Putting files back between checks would defeat a check that looks for just such changes.
        let ran = self.run_in_turn(commands, at_base).await;
        // What checks leave behind is nobody's work, and their ignored files are caches.
        let found = checkout.differences()?;
        checkout.move_to(commit, &found)?;
        Ok((ran?, found.tracked()))
    }

    async fn run_in_turn(&self, commands: &[String], at_base: bool) -> Result<Vec<Ran>> {
        let (reporter, mut all) = (&self.held.reporter, Vec::new());
        for script in commands {
            let command = script.clone();
            reporter.emit(Event::CheckStarted { command, at_base });
            let Ran { check, timed_out } = all.push_mut(self.run_check(script).await?);
            reporter.emit(Event::CheckEnded {
                command: script.clone(),
                at_base,
                passed: check.passed,
                seconds: check.seconds,
            });
            if *timed_out {
                break;
            }
        }
        Ok(all)
    }

    async fn run_check(&self, script: &str) -> Result<Ran> {
        let run = &self.held.run;
        let mut command = process::command("sh");
        command
            .arg("-c")
            .arg(format!("exec 2>&1\n{script}"))
            .current_dir(self.workspace.path())
            .env("IMPLEMENT_RUN", run.run.as_str());
        for key in key_variables(&self.plan.machine) {
            command.env_remove(key);
        }
        let started = Instant::now();
        let child = Child {
            command,
            input: Vec::new(),
            timeout: run.pace.timeout.value.0,
            owner: run.run.as_str(),
            output: Output::Tail(OUTPUT_BYTES),
            watch: None,
        };
        let finished = process::run(child)
            .await
            .map_err(|cause| Error::io(Stage::Checks, "run", Path::new("sh"), &cause))?;
        if finished.end == End::Interrupted {
            return Err(Error::interrupted());
        }
        let passed = matches!(finished.end, End::Exited(status) if status.success());
        let output = (!passed).then(|| {
            String::from_utf8_lossy(&[finished.stdout, finished.stderr].concat()).into_owned()
        });
        let seconds = started.elapsed().as_millis() as f64 / 1000.0;
        let check = Check {
            command: script.to_owned(),
            passed,
            seconds,
            output,
        };
        Ok(Ran {
            check,
            timed_out: finished.end == End::TimedOut,
        })
    }
}
