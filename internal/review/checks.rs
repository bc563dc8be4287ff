//! Running `review.setup` and `review.checks` in our checkout, before any reviewer is paid.
//!
//! A check that passes speaks for the commit, so nothing else may reach it: no edit by an earlier
//! check, and no ignored file that an agent wrote. `check_safety` says what a check may see.

use std::ffi::OsString;
use std::path::Path;
use std::time::Instant;

use super::check_safety::{env_for_checks, pass_env_hint, withheld_variables};
use super::decide;
use super::inputs::BriefInputs;
use super::session::{ReviewSession, current_round_mut};
use crate::agents::StopReason;
use crate::base::{CommitId, Error, Result, Stage, secrets, text};
use crate::checkout;
use crate::process::{self, Child, End, Input, Output};
use crate::run::{Cause, Check, Event, LockedRun, Run, SavedEdits};

/// How much of a check's output is kept. It is the end, where tools put their summary.
const OUTPUT_BYTES: usize = 32 * 1024;

/// A shell command from the repository's settings.
pub struct Script<'a> {
    pub command: &'a str,
    /// What progress lines call it.
    pub title: String,
    /// The test that it is to run. A model chose that name, so it is passed only as a variable.
    pub test: Option<&'a str>,
    /// Whether it is a formatter, whose job is to change files.
    pub may_rewrite: bool,
}

pub struct ScriptResult {
    pub check: Check,
    pub timed_out: bool,
    /// Whether the shell could not find or start a program.
    pub could_not_start: bool,
    /// Whether it changed files that the commit has.
    pub rewrote_files: bool,
}

/// Runs the checks on the round's commit. If one fails, so does the round.
pub async fn run_checks(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
) -> Result<(), StopReason> {
    let run = &locked.run;
    // Reading the change also learns the secrets that a check may print.
    BriefInputs::of_newest_commit(session, run)?;
    let results = run_scripts(session, locked, &run.head, scripts(run.checks()), false).await?;

    let timeout = &run.pace.timeout.value;
    let obstacle = match results.iter().find(|result| result.timed_out) {
        Some(late) => Some(format!("the check `{}` timed out after {timeout}", late.check.command)),
        None => failure_at_base(session, locked, &results).await?,
    };

    // A setup command is put on record only if it failed.
    let setup = results.iter().take(run.setup().len());
    let passed_setup = setup.take_while(|result| result.check.passed).count();
    let round = current_round_mut(&mut locked.run)?;
    round.checks = results.into_iter().skip(passed_setup).map(|result| result.check).collect();
    round.checked = Some(jiff::Timestamp::now());

    if let Some(obstacle) = obstacle {
        return Err(StopReason::unfinished(Cause::Checks, obstacle));
    }
    if round.checks.iter().any(|check| !check.passed) {
        decide::close_on_failed_check(locked)?;
    }
    Ok(())
}

/// Describes a failed check that fails without the change too. No fixer is paid for such a check.
async fn failure_at_base(
    session: &ReviewSession,
    locked: &LockedRun<Run>,
    at_head: &[ScriptResult],
) -> Result<Option<String>> {
    let run = &locked.run;
    // Once a round has closed, every check has passed either there or at the base.
    if run.rounds.iter().any(|round| round.passed.is_some() && !round.checks.is_empty()) {
        return Ok(None);
    }
    let setup_count = run.setup().len();
    if at_head.iter().all(|result| result.check.passed) {
        return Ok(None);
    }
    let mut again: Vec<&ScriptResult> = at_head.iter().take(setup_count).collect();
    again.extend(at_head.iter().skip(setup_count).filter(|result| !result.check.passed));
    let failed: Vec<String> =
        again.iter().skip(setup_count).map(|result| result.check.command.clone()).collect();
    let at_base = run_scripts(session, locked, &run.base, scripts(&failed), true).await?;

    for (base, head) in at_base.iter().zip(again) {
        let why = if base.timed_out {
            "times out at the base, so your change may not be the cause"
        } else if base.check.passed || head.check.passed {
            continue;
        } else if base.rewrote_files {
            "rewrites committed files, at the base too; use a form that only checks, such as `cargo fmt --check`, and list this one under review.format"
        } else {
            "fails at the base too, so your change may not be the cause; if a fresh clone needs a step first, put that in review.setup"
        };
        let hint = pass_env_hint(run, &session.plan);
        return Ok(Some(format!("the check `{}` {why}{hint}", base.check.command)));
    }
    Ok(None)
}

pub fn scripts(commands: &[String]) -> Vec<Script<'_>> {
    commands
        .iter()
        .map(|command| Script { command, title: command.clone(), test: None, may_rewrite: false })
        .collect()
}

/// Runs `review.setup` and then `after_setup` on `commit`, and returns a result for each that ran.
/// `at_base` is only for the progress lines.
pub async fn run_scripts(
    session: &ReviewSession,
    locked: &LockedRun<Run>,
    commit: &CommitId,
    after_setup: Vec<Script<'_>>,
    at_base: bool,
) -> Result<Vec<ScriptResult>> {
    let results = run_leaving_edits(session, locked, commit, after_setup, at_base).await?;
    clear_up(session, commit)?;
    results
}

/// What scripts leave behind is nobody's work, and their ignored files are caches.
pub fn clear_up(session: &ReviewSession, commit: &CommitId) -> Result<()> {
    let checkout = &session.workspace.checkout;
    let left_behind = checkout::differences(checkout)?;
    checkout::move_to(checkout, commit, &left_behind)?;
    checkout::record_cache_state(checkout, &left_behind)
}

/// [`run_scripts`] without [`clear_up`], which is due unless the outer result is an error.
pub async fn run_leaving_edits(
    session: &ReviewSession,
    locked: &LockedRun<Run>,
    commit: &CommitId,
    after_setup: Vec<Script<'_>>,
    at_base: bool,
) -> Result<Result<Vec<ScriptResult>>> {
    let mut all = scripts(&locked.run.review.setup.value);
    all.extend(after_setup);

    let checkout = &session.workspace.checkout;
    session.check_out(locked, Path::new("checks"), commit)?;
    let mut saved = SavedEdits::default();
    let cleared = session.workspace.clear_caches(&locked.run.run, &mut saved);
    saved.announce(&locked.reporter);
    cleared?;
    checkout::remove_stale_output(checkout, commit, &checkout::differences(checkout)?)?;
    checkout::open_to_checks(checkout, commit)?;
    // Git fetches a submodule only into an empty directory.
    if !all.iter().any(|script| script.command.contains("submodule update")) {
        checkout.fill_submodules()?;
    }

    Ok(run_in_order(session, locked, commit, &all, at_base).await)
}

/// Stops at the first script that leaves the checkout unfit for the rest.
async fn run_in_order(
    session: &ReviewSession,
    locked: &LockedRun<Run>,
    commit: &CommitId,
    scripts: &[Script<'_>],
    at_base: bool,
) -> Result<Vec<ScriptResult>> {
    let run = &locked.run;
    let env = env_for_checks(&session.repo, &session.workspace, commit)?;
    let mut results = Vec::new();
    for (position, script) in scripts.iter().enumerate() {
        locked.reporter.emit(Event::CheckStarted { command: script.title.clone(), at_base });
        let mut result = run_script(session, run, script, &env).await?;
        if !script.may_rewrite {
            fail_if_files_changed(session, run, &mut result)?;
        }
        let Check { passed, seconds, .. } = result.check;
        let command = script.title.clone();
        locked.reporter.emit(Event::CheckEnded { command, at_base, passed, seconds });

        let is_setup = position < run.review.setup.value.len();
        let must_stop = result.timed_out || result.rewrote_files || (is_setup && !passed);
        results.push(result);
        if must_stop {
            break;
        }
    }
    Ok(results)
}

async fn run_script(
    session: &ReviewSession,
    run: &Run,
    script: &Script<'_>,
    env: &[(OsString, OsString)],
) -> Result<ScriptResult> {
    let checkout = session.workspace.path();
    let mut command = process::command("sh");
    command.arg("-c").arg(format!("exec 2>&1\n{}", script.command)).current_dir(&checkout);
    command.envs(env.iter().cloned()).env("IMPLEMENT_RUN", run.run.as_str());
    command.env("IMPLEMENT_BASE", run.base.as_str());
    if let Some(test) = script.test {
        command.env("IMPLEMENT_TEST", test);
    }
    for name in withheld_variables(run, &session.plan) {
        command.env_remove(name);
    }

    let started = Instant::now();
    let child = Child {
        command,
        input: Input::NONE,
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

    let mut check = Check {
        command: script.command.to_owned(),
        passed: matches!(finished.end, End::Exited(status) if status.success()),
        seconds: started.elapsed().as_millis() as f64 / 1000.0,
        output: None,
    };
    if !check.passed {
        check.output = Some(clean_output(&[finished.stdout, finished.stderr].concat(), &checkout));
    }
    let could_not_start =
        matches!(finished.end, End::Exited(status) if matches!(status.code(), Some(126 | 127)));
    Ok(ScriptResult {
        check,
        could_not_start,
        timed_out: finished.end == End::TimedOut,
        rewrote_files: false,
    })
}

/// Fails a check that edits committed files: whatever ran after it would not test the commit.
fn fail_if_files_changed(
    session: &ReviewSession,
    run: &Run,
    result: &mut ScriptResult,
) -> Result<()> {
    let checkout = &session.workspace.checkout;
    let differences = checkout::differences(checkout)?;
    let files = text::one_line(&differences.tracked().join(", "), 200);
    if files.is_empty() {
        return Ok(());
    }
    let diff = checkout::diff_of(checkout, &differences, &run.review.file_filter()?)?;
    let diff = text::clip(&secrets::mask(&diff), OUTPUT_BYTES);
    *result.check.output.get_or_insert_default() += &format!(
        "{diff}\nIt changed {files}, which a check must not do. Commit that change, or list the command under review.format.\n"
    );
    result.check.passed = false;
    result.rewrote_files = true;
    Ok(())
}

/// A check's output without colours or secrets.
fn clean_output(output: &[u8], checkout: &Path) -> String {
    let decoded = text::decode(output);
    let mut kept: &str = &decoded;
    // The output was cut, perhaps through a secret, whose rest we could not recognise.
    if output.len() >= OUTPUT_BYTES {
        kept = kept.trim_start_matches(|c: char| !c.is_whitespace());
    }
    secrets::filter_check_output(&anstream::adapter::strip_str(kept).to_string(), checkout)
}
