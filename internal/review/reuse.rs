//! Using what earlier runs have paid for. A change that has been judged before, as after a rebase,
//! carries those verdicts. Under `review.incremental`, only what is new since a pass is reviewed.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::REVIEW_FAILED;
use super::decide;
use super::draft::DraftRun;
use super::inputs::{BriefInputs, secrets_in};
use super::memory::BranchMemory;
use super::plan::{CarriedVerdicts, IncrementalBase, ReviewPlan, UnfinishedRound};
use super::repeats::CodeComparer;
use super::session::{ReviewSession, current_round_mut};
use crate::agents::StopReason;
use crate::agents::prompts::PreviousPass;
use crate::base::{Carry, FileChange, FindingId, Location, Result, RunId, text};
use crate::git::{self, Repo};
use crate::run::store::Store;
use crate::run::{
    self, Cause, ChangedFile, Coverage, Finding, FindingKey, FindingStatus, FindingView, Judgement,
    LockedRun, Proof, Reporter, Reviewer, Round, RoundOf, Run, Status, Stop,
};
use crate::verdicts::{self, BranchTip, EarlierPass, History, Policy, ReusableVerdict, ReuseQuery};

/// Notes in the draft's plan which verdicts it carries, or else which pass it builds on.
pub fn plan_reuse(repo: &Repo, draft: &mut DraftRun, reporter: &Reporter) -> Result<()> {
    let history = History::load(repo)?;
    let run = &draft.run;
    // Unless the user has asked for a particular review, a stronger one serves as well.
    let mut own_policy = None;
    if !draft.plan.options.names_a_review() {
        own_policy = Some(Policy::of_run(run, &draft.plan.role_texts));
    }
    let query = ReuseQuery {
        repo,
        run,
        names_a_base: draft.plan.options.base.is_some(),
        branch_runs: &draft.branch_runs,
        difference: &|id| difference(repo, id, draft),
        or_stronger: own_policy.as_ref(),
    };

    if run.task.is_none()
        && let Some(verdict) = verdicts::reusable_verdict(&history, &query)?
    {
        draft.plan.carried = plan_carry(repo, run, verdict)?;
    } else if run.review.incremental.value
        && let Some(last_pass) = verdicts::last_pass(&history, &query)?
    {
        let why_not = match last_pass {
            Ok(pass) => plan_increment(repo, draft, pass)?,
            Err(why) => Some(why),
        };
        if let Some(why) = why_not {
            reporter.warn(format!("the whole change is reviewed, and not only what is new: {why}"));
        }
    }
    Ok(())
}

fn load_run(repo: &Repo, id: &RunId) -> Result<Run> {
    run::load_validate(&Store::new(&repo.common_dir).dir(id))
}

/// A stored round, unless its run has been deleted.
fn load_round(repo: &Repo, wanted: &RoundOf) -> Option<Round> {
    let run = load_run(repo, &wanted.run).ok()?;
    run.rounds.into_iter().find(|round| round.round == wanted.round)
}

/// Why the answers of the run `old` do not serve for `new`, if they do not.
fn difference(repo: &Repo, old: &RunId, new: &DraftRun) -> Option<String> {
    if let Ok(run) = load_run(repo, old)
        && let Ok(Some(plan)) = ReviewPlan::load(&Store::new(&repo.common_dir).dir(old), &run)
    {
        return plan.difference(&run, &new.plan, &new.run);
    }
    Some("the settings were ones that can no longer be read".to_owned())
}

/// Notes in the draft's plan that it takes the answers which `previous` has got so far, if that was
/// left in the middle of a round on the same change.
pub fn plan_unfinished(repo: &Repo, draft: &mut DraftRun, previous: &LockedRun<Run>) -> Result<()> {
    let old = &previous.run;
    let new = &draft.run;
    let Some(round @ Round { passed: None, fingerprint: Some(before), .. }) = old.rounds.last()
    else {
        return Ok(());
    };
    let is_same_question = draft.plan.carried.is_none()
        && new.task.is_none()
        && old.since == new.since
        && old.path_rules == new.path_rules
        && difference(repo, &old.run, draft).is_none();
    if !old.status.is_open() || !is_same_question {
        return Ok(());
    }
    let objects = repo.objects()?;
    let carry = new.review.carry.value;
    let replayed = if carry.equates(before, &objects.fingerprint(&new.base, &new.head)?) {
        None
    } else if carry == Carry::Rebase
        && objects.replays_to([&old.base, &round.head], [&new.base, &new.head])
        && reads_the_same(repo, round, new)?
    {
        Some(before.change.clone())
    } else {
        return Ok(());
    };
    let from = RoundOf { run: old.run.clone(), round: round.round };
    draft.plan.unfinished = Some(UnfinishedRound { from, replayed });
    Ok(())
}

/// The target may have renamed a file, and so brought it under other rules than those of `paid`.
fn reads_the_same(repo: &Repo, paid: &Round, new: &Run) -> Result<bool> {
    let changed = repo.objects()?.changed_paths(&new.base, &new.head)?;
    let mut unread = paid.files.iter().filter(|file| !file.coverage.is_read());
    Ok(paid.path_rules == new.path_rules && unread.all(|file| changed.contains(&file.path)))
}

/// The open findings of `run` that the reviewers of `passed` were never shown.
fn unseen_findings<'a>(repo: &Repo, run: &'a Run, passed: &RunId) -> Result<Vec<FindingView<'a>>> {
    let shown = FindingKey::all_in(&load_run(repo, passed)?);
    let mut unseen = run::findings(run);
    unseen.retain(|view| {
        view.status == FindingStatus::Open && !shown.contains(&FindingKey::of(view))
    });
    Ok(unseen)
}

/// Whether `run` inherits a blocking finding that the reviewers of `passed` were never shown, and
/// whose code is unchanged. Only reviewers who are shown it may close it.
pub(super) fn would_skip_a_finding(repo: &Repo, run: &Run, passed: &RunId) -> Result<bool> {
    let objects = repo.objects()?;
    let mut code = CodeComparer::new(&objects, &run.base, &run.head);
    Ok(unseen_findings(repo, run, passed)?.iter().any(|view| code.is_untouched(view)))
}

/// Whether `run` inherits a blocking finding whose proof was not run for `passed`, as when its dismissal
/// has been taken back since.
pub(super) fn would_skip_a_proof(repo: &Repo, run: &Run, passed: &RunId) -> Result<bool> {
    Ok(unseen_findings(repo, run, passed)?.iter().any(|view| view.finding.is_proved()))
}

/// Whether `branch`, at the head of `run`, has a finding that `run` would skip.
pub fn has_missed_a_finding(repo: &Repo, run: &Run, branch: &str) -> Result<bool> {
    let tip = BranchTip { name: Some(branch), head: &run.head, base: &run.base };
    let inherited = BranchMemory::recall(repo, &tip)?.inherited;
    would_skip_a_finding(repo, &Run { inherited, rounds: Vec::new(), ..run.clone() }, &run.run)
}

/// `None` if the verdict's round is gone or does not answer all that is open, or if the user has since
/// asked for a new review.
fn plan_carry(repo: &Repo, run: &Run, verdict: ReusableVerdict) -> Result<Option<CarriedVerdicts>> {
    let latest = load_run(repo, &verdict.latest)?;
    let Some(paid) = load_round(repo, &verdict.round) else {
        return Ok(None);
    };
    let wants_new_review =
        paid.review_again || latest.rounds.last().is_some_and(|round| round.review_again);
    if verdict.is_failure && wants_new_review {
        return Ok(None);
    }
    if (!verdict.is_failure && would_skip_a_finding(repo, run, &verdict.round.run)?)
        || (verdict.replayed.is_some() && !reads_the_same(repo, &paid, run)?)
    {
        return Ok(None);
    }

    let has_had_its_fixes = matches!(latest.status, Status::Failed | Status::Passed)
        && !latest.no_fix
        && latest.cause() != Some(Cause::Secret)
        && latest.pace.fix_rounds.value >= run.pace.fix_rounds.value;
    let why_not_fixed = if verdict.is_overridden {
        Some("an override of this change holds, which `verify --carry` accepts".to_owned())
    } else if has_had_its_fixes {
        Some(format!("run {} has used up its fix rounds for this change", latest.run))
    } else {
        None
    };
    let calls_the_fixer =
        verdict.is_failure && !run.no_fix && why_not_fixed.is_none() && !paid.has_open_question();
    Ok(Some(CarriedVerdicts {
        from: verdict.round,
        rests_on: verdict.rests_on,
        replayed: verdict.replayed,
        why_not_fixed,
        calls_the_fixer,
    }))
}

/// Plans a review of only what is new since `pass`, or returns why the whole change is reviewed.
fn plan_increment(repo: &Repo, draft: &mut DraftRun, pass: EarlierPass) -> Result<Option<String>> {
    let id = pass.round.run.clone();
    let Some(round) = load_round(repo, &pass.round) else {
        return Ok(Some(format!("run {id} cannot be read")));
    };
    let dropped = round.files.iter().filter(|file| file.coverage == Coverage::Dropped);
    let mut plan = draft.plan.clone();
    plan.since = Some(IncrementalBase {
        base: pass.base,
        head: pass.head,
        fingerprint: pass.fingerprint,
        unread: dropped.map(|file| file.path.clone()).collect(),
        summary: PreviousPass::new(round.files.iter().map(|file| file.path.as_str())),
    });

    let inputs = BriefInputs::gather(repo, &draft.run, &plan, &draft.run.head)?;
    // Under `--task`, what is new has not been written yet.
    if draft.run.task.is_none() {
        let Some(new_bytes) = size_in_brief(inputs.files_to_read()) else {
            return Ok(Some(format!(
                "nothing that a reviewer can read has changed since run {id}"
            )));
        };
        if new_bytes >= size_in_brief(&inputs.files).unwrap_or(0) {
            return Ok(Some(format!("it is no larger than what has changed since run {id}")));
        }
    }
    draft.plan = plan;
    draft.run.since = Some(id);
    Ok(None)
}

/// `None` if there is nothing in `files` to review.
fn size_in_brief(files: &[FileChange]) -> Option<usize> {
    if !files.iter().any(FileChange::is_reviewable) {
        return None;
    }
    Some(files.iter().map(|file| file.path.len() + file.hunks().map_or(0, str::len)).sum())
}

/// The round whose verdicts the run is to take now, instead of asking its reviewers.
pub fn round_to_carry<'a>(
    session: &'a ReviewSession,
    run: &Run,
) -> Option<(&'a CarriedVerdicts, Round)> {
    let carried = session.plan.carried.as_ref()?;
    match &run.rounds[..] {
        [first] if first.reviewers.is_empty() => {
            Some((carried, load_round(&session.repo, &carried.from)?))
        }
        _ => None,
    }
}

/// Fills the run's first round with the verdicts of `paid`, and closes it.
pub fn carry(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    carried: &CarriedVerdicts,
    paid: &Round,
) -> Result<(), StopReason> {
    let run = &mut locked.run;
    let inputs = BriefInputs::of_newest_commit(session, run)?;
    // The same change may have come by other commits, so secrets are looked for again.
    let secrets = secrets_in(&session.repo, run, &session.plan, &inputs.head)?;
    let origin = paid.carried_from.clone().unwrap_or_else(|| carried.from.clone());
    run.carried_from = Some(origin.run.clone());
    let keeps_ids = run.pull.is_some();
    let inherited_ids: HashSet<Option<FindingId>> =
        run.inherited.iter().flat_map(Round::all_findings).map(|finding| finding.id).collect();

    let round = current_round_mut(run)?;
    round.carried_from = Some(origin);
    round.replayed = paid.replayed.iter().chain(&carried.replayed).cloned().collect();
    round.stands_alone = !carried.rests_on.is_empty() || carried.replayed.is_some();
    round.rests_on = paid.rests_on.iter().chain(&carried.rests_on).cloned().collect();
    round.reviewers = carried_seats(paid, &carried.from.run, &inputs)?;
    if keeps_ids {
        keep_ids(round, paid, &inherited_ids);
    }
    round.disagreements = paid.disagreements.clone();
    round.notes = paid.notes.clone();
    round.tainted = paid.tainted;
    round.files = carried_coverage(&inputs, &paid.files);
    round.secrets = secrets;
    decide::close_carried(session, locked, &inputs, paid)?;

    let may_fix = !locked.run.no_fix;
    let round = current_round_mut(&mut locked.run)?;
    if paid.judge.is_some() {
        let struck = round.placed_findings().filter(|(_, finding)| finding.is_struck());
        let struck = struck.filter_map(|(_, finding)| finding.id).collect();
        round.judge = Some(Judgement { struck, hearings: Vec::new() });
    }
    let would_go_to_fixer = round.passed == Some(false)
        && may_fix
        && !round.review_again
        && !round.has_open_question()
        && round.blocking_secret().is_none();
    if would_go_to_fixer && let Some(why) = &carried.why_not_fixed {
        let message = format!("{REVIEW_FAILED}, and {why}");
        return Err(StopReason::Failed(Stop::new(Cause::FixRounds, message)));
    }
    Ok(())
}

/// Comments on a pull request name a finding by its id, so its copy keeps that, unless it is `taken`.
fn keep_ids(round: &mut Round, paid: &Round, taken: &HashSet<Option<FindingId>>) {
    for (seat, paid_seat) in round.reviewers.iter_mut().zip(&paid.reviewers) {
        for (finding, original) in seat.findings.iter_mut().zip(&paid_seat.findings) {
            if !taken.contains(&original.id) {
                finding.id = original.id;
            }
        }
    }
}

/// Gives the run's first round the answers of the unfinished round that its plan names, if it does.
pub fn take_unfinished(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    inputs: &BriefInputs,
) -> Result<()> {
    let (Some(unfinished), [round]) = (&session.plan.unfinished, &mut locked.run.rounds[..]) else {
        return Ok(());
    };
    let paid = load_round(&session.repo, &unfinished.from);
    let Some(paid) = paid.filter(|paid| !paid.tainted && round.reviewers.is_empty()) else {
        return Ok(());
    };
    let answers = paid.reviewers.iter().filter(|seat| seat.passed.is_some()).count();
    if answers == 0 {
        return Ok(());
    }
    round.reviewers = carried_seats(&paid, &unfinished.from.run, inputs)?;
    round.replayed = paid.replayed.iter().chain(&unfinished.replayed).cloned().collect();
    round.files = carried_coverage(inputs, &paid.files);
    round.notes.push(format!(
        "it has {} from run {}, which was left unfinished on the same change",
        text::count(answers, "answer"),
        unfinished.from.run
    ));
    Ok(())
}

/// The seats of `paid`, a round of the run `from`, without what belongs to that run alone.
fn carried_seats(paid: &Round, from: &RunId, inputs: &BriefInputs) -> Result<Vec<Reviewer>> {
    let mut seats: Vec<Reviewer> =
        paid.reviewers.iter().map(|seat| seat.borrowed_from(from)).collect();
    let mut findings: Vec<&mut Finding> =
        seats.iter_mut().flat_map(|seat| &mut seat.findings).collect();
    for finding in &mut findings {
        finding.id = None;
        finding.proof = finding.proof.take().map(Proof::untried);
        // A dismissal may have been taken back. One that still holds is applied again.
        finding.repeats_dismissal =
            finding.dismissed.take().map(|old| old.id).or(finding.repeats_dismissal);
        // What a fixer made of a finding belongs to the commits of that run.
        finding.repeat_of = None;
        finding.duplicate_of = None;
        finding.own_resolution = None;
        finding.test = None;
        finding.reproduced = None;
        if !finding.is_struck() {
            finding.resolution = None;
            finding.reason = None;
        }
    }
    // A rebase may have moved the cited lines.
    if inputs.objects.has_commit(&paid.head) {
        let places: Vec<Location> = paid.places().cloned().collect();
        let moved = git::follow_lines(&inputs.objects, &paid.head, &inputs.head, &places)?;
        findings.retain(|finding| finding.is_placed());
        for (finding, place) in findings.into_iter().zip(moved) {
            if let Some(place) = place {
                finding.move_to(place);
            }
        }
    }
    Ok(seats)
}

/// Each changed file as the round that was paid for had it. That round may have had fewer files.
fn carried_coverage(inputs: &BriefInputs, paid: &[ChangedFile]) -> Vec<ChangedFile> {
    let paid: HashMap<&str, Coverage> =
        paid.iter().map(|file| (file.path.as_str(), file.coverage)).collect();
    let mut files = inputs.coverage(&BTreeSet::new(), false);
    for file in files.iter_mut().filter(|file| file.coverage.is_read()) {
        file.coverage = paid.get(file.path.as_str()).copied().unwrap_or(Coverage::Earlier);
    }
    files
}
