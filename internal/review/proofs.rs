//! Running reviewers' proofs, and the fixer's `tested:` command, in the sandbox. We never take a
//! model's word for what a script does.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use super::decide;
use super::inputs::BriefInputs;
use super::session::{ReviewSession, current_round, current_round_mut};
use crate::agents::StopReason;
use crate::agents::runners::Workbench;
use crate::base::{CommitId, FindingId, Result, text};
use crate::config::SandboxMode;
use crate::process::Input;
use crate::run::store::Store;
use crate::run::{
    self, AfterFix, Check, Event, Finding, FindingKey, FindingView, LockedRun, Proof, ProofResult,
    Resolution, Round, Run, Sameness,
};
use crate::sandbox::{Ending, Job, Outcome};

/// A proof is a short script, and one that hangs must not hold a run up for long.
const LONGEST_PROOF: Duration = Duration::from_mins(5);
/// How much of a proof's output the record keeps.
const PROOF_OUTPUT_BYTES: usize = 2_000;
const CHECK_OUTPUT_BYTES: usize = 24_000;

/// A proof of the last round that has not been run.
pub fn untried(run: &Run) -> Option<&Finding> {
    let round = run.rounds.last().filter(|round| round.passed.is_some())?;
    round
        .all_findings()
        .find(|finding| finding.proof.as_ref().is_some_and(|proof| proof.result.is_none()))
}

/// Runs one untried proof, on the round's commit and then on the base. The loop saves its result.
pub async fn reproduce(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
) -> Result<(), StopReason> {
    let run = &locked.run;
    let Some(Finding { id: Some(id), proof: Some(given), .. }) = untried(run).cloned() else {
        return Ok(());
    };
    let mut proof = Proof { result: Some(ProofResult::NotRun), ..given.clone() };
    if let Some(runner) = ScriptRunner::new(session, run)? {
        proof = runner.reproduce(proof, &current_round(run)?.head).await?;
    }
    if let Some(result) = proof.result {
        locked.reporter.emit(Event::ProofRan { finding: id, result: result.to_string() });
    }
    for finding in current_round_mut(&mut locked.run)?.all_findings_mut() {
        if finding.proof.as_ref() == Some(&given) {
            finding.proof = Some(proof.clone());
        }
    }
    Ok(())
}

/// Whether the open round has something to run before its reviewers are paid.
pub fn is_retest_due(run: &Run) -> bool {
    let is_fresh =
        run.rounds.last().is_some_and(|round| !round.retested && round.reviewers.is_empty());
    is_fresh
        && (run.tested.is_some() || run.snapshot_proofs_due || !proofs_to_repeat(run).is_empty())
}

/// Runs the `tested:` command, and the proofs of what is open or has been fixed. If that command or
/// the proof of a blocking finding fails, so does the round.
pub async fn retest(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
) -> Result<(), StopReason> {
    // A failure that is carried has these findings, and runs their proofs itself.
    let carries_a_failure = super::reuse::round_to_carry(session, &locked.run)
        .is_some_and(|(_, paid)| paid.passed == Some(false));
    if !carries_a_failure && let Some(runner) = ScriptRunner::new(session, &locked.run)? {
        let check = run_tested_command(session, &runner, locked).await?;
        if locked.run.snapshot_proofs_due && !locked.run.afresh {
            inherit_failing(session.plan.snapshot_proofs.clone(), &runner, locked).await?;
        }
        locked.run.snapshot_proofs_due = false;
        repeat_proofs(&runner, locked).await?;
        current_round_mut(&mut locked.run)?.checks.extend(check);
    }
    let round = current_round_mut(&mut locked.run)?;
    round.retested = true;
    if round.has_failed_a_test() {
        decide::close_on_failed_check(locked)?;
    }
    Ok(())
}

/// Takes over those findings of `rounds` whose proofs fail on the run's commit.
async fn inherit_failing(
    mut rounds: Vec<Round>,
    runner: &ScriptRunner,
    locked: &mut LockedRun<Run>,
) -> Result<()> {
    // A failure that was carried from a snapshot has brought its findings along.
    let known = FindingKey::all_in(&locked.run);
    let mut failing = HashSet::new();
    let seats = rounds.iter().flat_map(|round| &round.reviewers);
    for (seat, finding) in seats.flat_map(|seat| seat.findings.iter().map(move |one| (seat, one))) {
        let (Some(id), Some(proof)) = (finding.id, &finding.proof) else {
            continue;
        };
        if known.contains(&FindingKey::new(seat, finding)) {
            continue;
        }
        let (result, _) = runner.try_proof(proof, &locked.run.head).await?;
        if result == AfterFix::Fails {
            failing.insert(finding.id);
        } else {
            locked.reporter.emit(Event::ProofRan { finding: id, result: result.to_string() });
        }
    }
    for round in &mut rounds {
        for seat in &mut round.reviewers {
            seat.findings.retain(|finding| failing.contains(&finding.id));
        }
        round.reviewers.retain(|seat| !seat.findings.is_empty());
    }
    rounds.retain(|round| !round.reviewers.is_empty());
    run::inherit_also(&mut locked.run, rounds);
    Ok(())
}

/// `None` if there is no such command, or if it fails on the commit that the run began with too.
/// It then shows nothing, and the next fixer may name another.
async fn run_tested_command(
    session: &ReviewSession,
    runner: &ScriptRunner,
    locked: &mut LockedRun<Run>,
) -> Result<Option<Check>> {
    let Some(command) = locked.run.tested.clone() else {
        return Ok(None);
    };
    let timeout = locked.run.pace.timeout.value.0;
    locked.reporter.emit(Event::CheckStarted { command: command.clone(), at_base: false });
    // In plain `sh`, `pytest | tail` would pass whatever the tests say.
    let quoted = shlex::try_quote(&command).unwrap_or(Cow::Borrowed("false"));
    let script = format!("exec bash -e -o pipefail -c {quoted}");
    let started = Instant::now();
    let outcome = runner.run(&script, &locked.run.head, timeout).await?;
    let passed = outcome.has_passed();
    let seconds = started.elapsed().as_millis() as f64 / 1000.0;
    locked.reporter.emit(Event::CheckEnded {
        command: command.clone(),
        at_base: false,
        passed,
        seconds,
    });
    if passed {
        return Ok(Some(Check { command, passed, seconds, output: None }));
    }

    let has_passed_before = locked
        .run
        .rounds
        .iter()
        .flat_map(|round| &round.checks)
        .any(|check| check.command == command);
    if has_passed_before
        || names_a_new_file(session, &locked.run, &command)?
        || runner.run(&script, &locked.run.start_head, timeout).await?.has_passed()
    {
        let output = Some(outcome.transcript(CHECK_OUTPUT_BYTES));
        return Ok(Some(Check { command, passed, seconds, output }));
    }
    locked.run.tested = None;
    current_round_mut(&mut locked.run)?.notes.push(format!(
        "the fixer's tests, `{}`, fail with the fix and without it, so they show nothing",
        text::one_line(&command, 200)
    ));
    Ok(None)
}

/// A test that a fix has added fails without the fix only because it is not there, which is no excuse.
fn names_a_new_file(session: &ReviewSession, run: &Run, command: &str) -> Result<bool> {
    let objects = session.repo.objects()?;
    let changed = objects.changed_paths(&run.start_head, &run.head)?;
    Ok(changed
        .iter()
        .any(|path| command.contains(path) && !objects.has_path(&run.start_head, path)))
}

/// The findings whose proofs say whether the newest commit still has their defect.
fn proofs_to_repeat(run: &Run) -> BTreeSet<FindingId> {
    let review = run.last_review();
    // Where the fixer or the judge has given a reason against a finding, the reviewers decide.
    let is_contested = |view: &FindingView| {
        view.finding.is_ruled_on() || (view.finding.is_disputed() && view.finding.reason.is_some())
    };
    let mut ids = BTreeSet::new();
    for defect in run::defects(run, Sameness::Stated) {
        if defect.current().all(is_contested) {
            continue;
        }
        for view in
            defect.findings.iter().filter(|view| view.finding.is_proved() && !is_contested(view))
        {
            let is_applied = view.finding.resolution == Some(Resolution::Applied);
            let is_open = view.finding.blocking && view.is_open_after(review);
            if (is_applied || is_open) && !(view.is_inherited() && run.afresh) {
                ids.extend(view.finding.id);
            }
        }
    }
    ids
}

async fn repeat_proofs(runner: &ScriptRunner, locked: &mut LockedRun<Run>) -> Result<()> {
    let ids = proofs_to_repeat(&locked.run);
    let head = locked.run.head.clone();
    let mut known: HashMap<(String, String), (AfterFix, String)> = HashMap::new();
    let mut failed = Vec::new();
    for finding in locked.run.all_findings_mut() {
        let (Some(id), Some(proof)) =
            (finding.id.filter(|id| ids.contains(id)), &mut finding.proof)
        else {
            continue;
        };
        let key = (proof.script.clone(), proof.expect.clone());
        if !known.contains_key(&key) {
            let (result, output) = runner.try_proof(proof, &head).await?;
            locked.reporter.emit(Event::ProofRan { finding: id, result: result.to_string() });
            known.insert(key.clone(), (result, output));
        }
        (proof.after_fix, proof.after_fix_output) = known.get(&key).cloned().unzip();
        if finding.blocking && proof.after_fix == Some(AfterFix::Fails) {
            failed.push(id);
        }
    }
    current_round_mut(&mut locked.run)?.failed_proofs = failed;
    Ok(())
}

/// Whether it has findings from the review of a pull request, whose proofs never run unconfined.
fn builds_on_a_pull(session: &ReviewSession, run: &Run) -> bool {
    let store = Store::new(&session.repo.common_dir);
    let inherited = run.inherited.iter().filter_map(|round| round.inherited_from.as_ref());
    let mut sources = inherited.chain(&run.carried_from);
    sources.any(|id| run::load_validate(&store.dir(id)).is_ok_and(|source| source.pull.is_some()))
}

struct ScriptRunner {
    bench: Workbench,
    owner: String,
    proof_timeout: Duration,
}

impl ScriptRunner {
    /// `None` if there is no sandbox.
    fn new(session: &ReviewSession, run: &Run) -> Result<Option<Self>> {
        let Some(bench) = session.workbench(run) else {
            return Ok(None);
        };
        if session.plan.machine.sandbox.mode == SandboxMode::Unconfined
            && builds_on_a_pull(session, run)
        {
            return Ok(None);
        }
        // Reading the change also learns the secrets that a script may print.
        BriefInputs::of_newest_commit(session, run)?;
        let proof_timeout = LONGEST_PROOF.min(run.pace.timeout.value.0);
        Ok(Some(Self { bench, owner: run.run.to_string(), proof_timeout }))
    }

    /// A sandbox that worked and now cannot start stops the run, since every script would seem to fail.
    async fn run(&self, script: &str, commit: &CommitId, timeout: Duration) -> Result<Outcome> {
        let job = Job::shell(script, self.bench.change.at(commit), timeout);
        let outcome = self.bench.sandbox.run(job, Input::NONE, &self.owner).await?;
        outcome.ensure_started()?;
        Ok(outcome)
    }

    /// What a proof does on `commit`, and the end of its output.
    async fn try_proof(&self, proof: &Proof, commit: &CommitId) -> Result<(AfterFix, String)> {
        let outcome = self.run(&proof.script, commit, self.proof_timeout).await?;
        let printed = anstream::adapter::strip_str(&outcome.stdout).to_string();
        let result = match outcome.ending {
            Ending::Exited(0) => AfterFix::Passes,
            Ending::Exited(_) if !proof.expect.is_empty() && printed.contains(&proof.expect) => {
                AfterFix::Fails
            }
            _ => AfterFix::Broken,
        };
        Ok((
            result,
            text::tail(&outcome.transcript(CHECK_OUTPUT_BYTES), PROOF_OUTPUT_BYTES).to_owned(),
        ))
    }

    async fn reproduce(&self, mut proof: Proof, head: &CommitId) -> Result<Proof> {
        proof.result = Some(ProofResult::NotReproduced);
        // It must fail twice running, or it could be chance.
        for _ in 0..2 {
            let (on_head, output) = self.try_proof(&proof, head).await?;
            proof.head_output = Some(output);
            if on_head != AfterFix::Fails {
                return Ok(proof);
            }
        }
        let (on_base, output) = self.try_proof(&proof, &self.bench.base).await?;
        proof.base_output = Some(output);
        proof.result = Some(match on_base {
            AfterFix::Passes => ProofResult::Regression,
            AfterFix::Broken => ProofResult::Reproduced,
            AfterFix::Fails => ProofResult::AlsoOnBase,
        });
        Ok(proof)
    }
}
