//! Running `review.setup` and `review.checks`. A check that passes speaks for the commit, so nothing
//! else may reach it: no edit by an earlier check, and no ignored file that an agent wrote.

use std::ffi::OsString;
use std::path::Path;
use std::time::Instant;

use super::environment::led_to_checkout;
use super::session::{Session, current};
use crate::agents::StopReason;
use crate::agents::runners::key_variables;
use crate::base::{CommitId, Error, Result, Stage, secrets, text};
use crate::process::{self, Child, End, Output};
use crate::run::{Cause, Check, Event, SavedEdits};

/// The end of the output is kept: that is where tools put their summary.
const OUTPUT_BYTES: usize = 32 * 1024;
/// What our checkout is set up for meanwhile.
const WORK: &str = "checks";

/// A command of the repository's.
#[derive(Clone)]
pub(super) struct Script<'a> {
    pub text: &'a str,
    /// What progress lines call it.
    pub title: String,
    /// The test that it is to run. That name is a model's text, so it is only ever a variable.
    pub test: Option<&'a str>,
}

impl<'a> Script<'a> {
    fn of(text: &'a String) -> Self {
        Self { text, title: text.clone(), test: None }
    }
}

pub(super) struct Ran {
    pub check: Check,
    pub timed_out: bool,
    /// Whether it changed files that the commit has.
    pub rewrote: bool,
}

impl Session<'_> {
    pub(super) async fn check(&mut self) -> Result<(), StopReason> {
        // Reading the change also learns the secrets that a check may print.
        self.evidence()?;
        let run = &self.held.run;
        let mut ran = self.run_checks(&run.head, run.checks().len(), false).await?;
        let obstacle = match ran.iter().find(|ran| ran.timed_out) {
            Some(late) => Some(format!(
                "the check `{}` timed out after {}",
                late.check.command, run.pace.timeout.value
            )),
            None => self.failure_at_base(&ran).await?,
        };
        // Setting up is on record only where it failed.
        let setup = ran.iter().take(run.setup().len());
        ran.drain(..setup.take_while(|it| it.check.passed).count());
        let round = current(&mut self.held.run)?;
        round.checks = ran.into_iter().map(|ran| ran.check).collect();
        round.checked = Some(jiff::Timestamp::now());
        if let Some(obstacle) = obstacle {
            return Err(StopReason::unfinished(Cause::Checks, obstacle));
        }
        if round.checks.iter().any(|check| !check.passed) {
            (round.passed, round.closed) = (Some(false), Some(jiff::Timestamp::now()));
            self.announce_closing()?;
        }
        Ok(self.save()?)
    }

    /// A check runs what a fixer wrote before anybody has read it, so it gets no secret unless asked.
    fn withheld_variables(&self) -> Vec<OsString> {
        let passed = &self.held.run.review.pass_env.value;
        let mut names = secrets::holders(&key_variables(&self.plan.machine));
        names.retain(|name| !passed.iter().any(|passed| name == passed.as_str()));
        names
    }

    /// The cure for a check that may have failed for want of a secret variable.
    fn pass_env_hint(&self) -> String {
        let keys = key_variables(&self.plan.machine);
        let withheld = self.withheld_variables();
        let mut names: Vec<String> =
            withheld.iter().map(|name| name.display().to_string()).collect();
        names.retain(|name| !keys.contains(name));
        if names.is_empty() {
            return String::new();
        }
        names.sort();
        let names = text::one_line(&names.join(", "), 300);
        format!("; if it needs a secret variable ({names}), name that in review.pass_env")
    }

    /// A check that fails without the change is not the change's fault, and no fixer is paid for it.
    async fn failure_at_base(&self, ran: &[Ran]) -> Result<Option<String>> {
        let run = &self.held.run;
        // Once a round has closed, every check has passed either there or at the base.
        let is_settled =
            run.rounds.iter().any(|round| round.passed.is_some() && !round.checks.is_empty());
        let Some(last_failed) =
            ran.iter().rposition(|ran| !ran.check.passed).filter(|_| !is_settled)
        else {
            return Ok(None);
        };
        // The checks before it run too, since one may install what it needs.
        let checks = (last_failed + 1).saturating_sub(run.setup().len());
        let at_base = self.run_checks(&run.base, checks, true).await?;
        let both = at_base
            .iter()
            .zip(ran)
            .find(|(base, head)| base.timed_out || !(base.check.passed || head.check.passed));
        Ok(both.map(|(base, _)| {
            let why = match base {
                Ran { timed_out: true, .. } => "times out at the base, so the change is not shown to be the cause",
                Ran { rewrote: true, .. } => "rewrites committed files, at the base too; use a form that only checks, such as `cargo fmt --check`",
                _ => "fails at the base too, so the change is not shown to be the cause; what a fresh clone needs first belongs in review.setup",
            };
            format!("the check `{}` {why}{}", base.check.command, self.pass_env_hint())
        }))
    }

    /// Runs the setup and then the first `checks` checks on `commit`.
    async fn run_checks(
        &self,
        commit: &CommitId,
        checks: usize,
        at_base: bool,
    ) -> Result<Vec<Ran>> {
        let checks = self.held.run.checks()[..checks].iter().map(Script::of);
        self.run_scripts(commit, checks.collect(), at_base).await
    }

    /// Runs the setup and then `scripts` on `commit`, until one of them spoils the checkout for the rest.
    pub(super) async fn run_scripts(
        &self,
        commit: &CommitId,
        scripts: Vec<Script<'_>>,
        at_base: bool,
    ) -> Result<Vec<Ran>> {
        let (run, checkout) = (&self.held.run, &self.workspace.checkout);
        self.set_up(Path::new(WORK), commit)?;
        let mut kept = SavedEdits::default();
        let cleared = self.workspace.clear_caches(&run.run, &mut kept);
        kept.announce(&self.held.reporter);
        cleared?;
        checkout.remove_stale_output(commit, &checkout.differences()?)?;
        checkout.open_to_checks(commit)?;
        let commands = Vec::from_iter(run.review.setup.value.iter().map(Script::of).chain(scripts));
        // Git fetches a submodule only into an empty directory.
        if !commands.iter().any(|it| it.text.contains("submodule update")) {
            checkout.fill_submodules()?;
        }
        let ran = self.run_in_turn(commit, &commands, at_base).await;
        // What checks leave behind is nobody's work, and their ignored files are caches.
        let found = checkout.differences()?;
        checkout.move_to(commit, &found)?;
        checkout.vouch_for_caches(&found)?;
        ran
    }

    async fn run_in_turn(
        &self,
        commit: &CommitId,
        commands: &[Script<'_>],
        at_base: bool,
    ) -> Result<Vec<Ran>> {
        let (reporter, mut all) = (&self.held.reporter, Vec::new());
        let env = led_to_checkout(self.repo, self.workspace, commit)?;
        for (position, script) in commands.iter().enumerate() {
            let command = script.title.clone();
            reporter.emit(Event::CheckStarted { command, at_base });
            let ran = all.push_mut(self.run_check(script, &env).await?);
            self.fail_if_it_rewrote(ran)?;
            let Check { passed, seconds, .. } = ran.check;
            reporter.emit(Event::CheckEnded {
                command: script.title.clone(),
                at_base,
                passed,
                seconds,
            });
            if ran.timed_out
                || ran.rewrote
                || !passed && position < self.held.run.review.setup.value.len()
            {
                break;
            }
        }
        Ok(all)
    }

    /// Whatever came after such a check would test other code than the commit's.
    fn fail_if_it_rewrote(&self, ran: &mut Ran) -> Result<()> {
        let (checkout, screen) = (&self.workspace.checkout, self.held.run.review.screen()?);
        let found = checkout.differences()?;
        let files = text::one_line(&found.tracked().join(", "), 200);
        if !files.is_empty() {
            let diff =
                text::clip(&secrets::mask(&checkout.diff_of(&found, &screen)?), OUTPUT_BYTES);
            let output = ran.check.output.get_or_insert_default();
            *output += &format!(
                "{diff}\nIt changed {files}, which a check must not do. Commit that change, or use a form that only checks.\n"
            );
            (ran.check.passed, ran.rewrote) = (false, true);
        }
        Ok(())
    }

    async fn run_check(&self, script: &Script<'_>, env: &[(OsString, OsString)]) -> Result<Ran> {
        let (run, checkout) = (&self.held.run, self.workspace.path());
        let mut command = process::command("sh");
        command.arg("-c").arg(format!("exec 2>&1\n{}", script.text)).current_dir(&checkout);
        command.envs(env.iter().cloned()).env("IMPLEMENT_RUN", run.run.as_str());
        command.envs(script.test.map(|name| ("IMPLEMENT_TEST", name)));
        for name in self.withheld_variables() {
            command.env_remove(name);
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
        let check = Check {
            command: script.text.to_owned(),
            passed,
            seconds: started.elapsed().as_millis() as f64 / 1000.0,
            output: (!passed)
                .then(|| fit_to_keep(&[finished.stdout, finished.stderr].concat(), &checkout)),
        };
        Ok(Ran { check, timed_out: finished.end == End::TimedOut, rewrote: false })
    }
}

/// A check's output without colours or secrets.
fn fit_to_keep(output: &[u8], checkout: &Path) -> String {
    let text = text::decode(output);
    // The cut may have gone through a secret, whose rest could not be recognised.
    let is_cut = output.len() >= OUTPUT_BYTES;
    let text = text.trim_start_matches(|c: char| is_cut && !c.is_whitespace());
    secrets::filter(&anstream::adapter::strip_str(text).to_string(), Some(checkout))
}
