//! The review of a branch: checks, reviewers, the judge, the fixer, and round again.
//!
//! ```text
//! [implementer] -> checks -> [retest] -> reviewers -> decide -> [proofs] -- passed --> land
//!                    ^                                             | failed
//!                    +-- [named tests] <- [format] <- fixer <- [judge]
//! ```
//!
//! [`next`] says from the run's record alone what to do, and [`make_moves`] does it and saves the
//! record. Resuming a run is therefore just entering the loop again. `implement`, `step` and
//! `receipt` differ only in how many calls they let the dispatcher start.
//!
//! To follow a round, read `session`, `checks`, `reviewers`, `decide` and `fix`. To see how a command
//! gets into the loop, read `start`.

mod check_safety;
mod checks;
mod context;
pub mod decide;
pub mod dismissals;
pub mod draft;
mod fix;
mod fix_work;
mod format;
pub mod inputs;
mod judge;
pub mod land;
pub mod locks;
mod memory;
mod named_tests;
pub mod plan;
mod preflight;
mod proofs;
mod repeats;
mod request;
pub mod resume;
mod reuse;
mod reviewers;
pub mod sandboxing;
mod schema1;
mod search_replace;
mod session;
pub mod start;

pub use context::ContextFile;
pub use draft::range;
pub use plan::options_of;
pub use preflight::{Preview, PreviewSeat, preview};
pub use request::{Options, Request, Scope, ensure_person};
pub use reuse::has_missed_a_finding;
pub use schema1::recall_findings;

/// How the reason for a stop begins when it is the reviewers' findings that fail a run.
pub const REVIEW_FAILED: &str = "the review failed";

use std::path::Path;

use crate::agents::{self, Dispatcher, Flow, HandedBack, Mode, StopReason};
use crate::base::{Error, Result, text};
use crate::git::{self, Repo};
use crate::process;
use crate::run::store::RunDir;
use crate::run::{self, Cause, LockedRun, Reporter, Resolution, Round, Run, RunResult, Stop, Turn};
use crate::verdicts;
use session::ReviewSession;

/// The loop, in the form in which the lifecycle of runs drives it.
struct Review(ReviewSession);

impl Flow for Review {
    type Record = Run;

    async fn advance(
        &mut self,
        locked: &mut LockedRun<Run>,
        dispatcher: &mut Dispatcher,
    ) -> Result<(), StopReason> {
        let Self(session) = self;
        let outcome = make_moves(session, locked, dispatcher).await;
        for warning in verdicts::outdated_shares(&session.repo) {
            locked.reporter.warn(warning);
        }
        outcome
    }
}

/// `implement receipt`: takes back the return that the run in `dir` awaits at `path`, and records what
/// follows from it without calling anyone.
pub async fn receive(
    repo: &Repo,
    dir: &RunDir,
    path: &Path,
    read: impl FnOnce() -> Result<HandedBack>,
    reporter: &Reporter,
) -> Result<RunResult> {
    agents::receive_and_drive(dir, path, read, reporter, |locked| open_for_receipt(repo, locked))
        .await
}

fn open_for_receipt(repo: &Repo, locked: &LockedRun<Run>) -> Result<Review> {
    let run = &locked.run;
    // A return is about to be stored, and it may quote a secret.
    git::learn_secrets(&repo.objects()?, run.tip(), &run.review.file_filter()?);
    let repo = locks::repo_of_run(repo, run);
    Ok(Review(ReviewSession::new(&repo, run, locked.dir.read_plan()?)?))
}

/// Makes one move after another. `Ok` means that the run has passed.
async fn make_moves(
    session: &mut ReviewSession,
    locked: &mut LockedRun<Run>,
    dispatcher: &mut Dispatcher,
) -> Result<(), StopReason> {
    loop {
        if process::is_interrupted() {
            return Err(Error::interrupted().into());
        }
        let next = next(&locked.run);
        tracing::debug!(?next);
        let outcome = match next {
            Move::Implement => fix::implement_task(session, locked, dispatcher).await,
            Move::OpenRound => Ok(session.open_round(locked)?),
            Move::Check => checks::run_checks(session, locked).await,
            Move::Review => match reuse::round_to_carry(session, &locked.run) {
                Some((carried, paid)) => reuse::carry(session, locked, carried, &paid),
                None => reviewers::review(session, locked, dispatcher).await,
            },
            Move::Judge => judge::judge_disputes(session, locked, dispatcher).await,
            Move::Fix => fix::fix_round(session, locked, dispatcher).await,
            Move::Format => format::format(session, locked).await,
            Move::RunNamedTests => named_tests::run_named_tests(session, locked).await,
            Move::Reproduce => proofs::reproduce(session, locked).await,
            Move::Retest => proofs::retest(session, locked).await,
            Move::Land => match land::land_if_still_passing(&session.repo, locked)? {
                None => return Ok(()),
                Some(overturned) => Err(StopReason::Failed(overturned)),
            },
            Move::Fail(stop) => Err(StopReason::Failed(stop)),
        };
        if let Some(why) = session.sandbox.why_missing() {
            locked.run.no_sandbox = Some(why);
        }
        // `receipt` records what it was given, and leaves the next move to the next `step`.
        if dispatcher.mode() == Mode::Collect
            && matches!(outcome, Ok(()) | Err(StopReason::Unfinished(_)))
        {
            return Err(StopReason::Awaiting(Vec::new()));
        }
        outcome?;
        locked.run.awaiting.clear();
        locked.run.spent = dispatcher.spent();
        locked.save()?;
    }
}

#[derive(Debug, PartialEq)]
pub enum Move {
    /// Have the implementer write the change that `--task` asks for.
    Implement,
    OpenRound,
    Check,
    /// Run the `tested:` command, and the proofs of earlier findings, on the round's commit.
    Retest,
    Review,
    /// Run a proof that a reviewer has given.
    Reproduce,
    Judge,
    Fix,
    /// Run `review.format` on the newest commit.
    Format,
    /// Run the tests that the fixer has named, with and without its fix.
    RunNamedTests,
    Land,
    Fail(Stop),
}

/// What a run does next.
pub fn next(run: &Run) -> Move {
    if format::is_due(run) {
        return Move::Format;
    }
    let Some(round) = run.rounds.last() else {
        return before_first_round(run);
    };
    if !named_tests::untried_tests(run).is_empty() {
        return Move::RunNamedTests;
    }
    if proofs::untried(run).is_some() {
        return Move::Reproduce;
    }
    let passed_checks = round.checks.iter().filter(|check| check.passed).count();
    match (round.passed, &round.fix) {
        (None, _) if passed_checks < run.checks().len() => Move::Check,
        (None, _) if proofs::is_retest_due(run) => Move::Retest,
        (None, _) => Move::Review,
        (Some(true), _) => after_pass(run, round),
        (Some(false), _) if round.review_again => Move::OpenRound,
        (Some(false), None) => after_failure(run, round),
        (Some(false), Some(fix)) => after_fix(run, round, fix),
    }
}

/// Whether the fixer or the implementer is at work in the run's checkout.
pub fn is_editing(run: &Run) -> bool {
    run.holds_checkout() && matches!(next(run), Move::Fix | Move::Implement)
}

fn before_first_round(run: &Run) -> Move {
    match &run.implementer {
        None if run.task.is_some() => Move::Implement,
        Some(turn) if turn.commit.is_none() => {
            fail(Cause::NothingToRead, "the implementer changed nothing")
        }
        _ => Move::OpenRound,
    }
}

/// A pass lands, unless `implement fix F1` has asked to fix a finding that did not block.
fn after_pass(run: &Run, round: &Round) -> Move {
    match &round.fix {
        None if round.steering.is_some() => Move::Fix,
        Some(fix) if fix.commit.is_some() => Move::OpenRound,
        Some(_) if user_granted_more_rounds(run, round) => Move::Fix,
        _ => Move::Land,
    }
}

/// A failed round goes to the fixer, unless there is a reason why that would not help.
fn after_failure(run: &Run, round: &Round) -> Move {
    let is_granted = user_granted_more_rounds(run, round);
    if round.has_open_question() && !is_granted {
        return fail(Cause::NeedsInput, "a reviewer has a question for a person");
    }
    // The history has to be rewritten, which would throw a fixer's work away.
    if let Some(secret) = round.blocking_secret()
        && (!is_granted || round.to_fix().is_empty())
    {
        return fail(Cause::Secret, format!("commit {} holds a secret", secret.commit.short()));
    }
    let failure = match round.checks.iter().find(|check| !check.passed) {
        Some(check) => format!("the check `{}` failed", text::one_line(&check.command, 80)),
        None if !round.failed_proofs.is_empty() => "a proof still fails".to_owned(),
        None if round.failing().next().is_some() => REVIEW_FAILED.to_owned(),
        None => return fail(Cause::Quorum, "nobody objected, but too few of the approvals count"),
    };
    let has_judge = run.review.judge.value.is_some();
    if has_judge && round.judge.is_none() && !judge::disputed_roles(round).is_empty() {
        return Move::Judge;
    }
    if run.no_fix {
        return fail(Cause::NoFix, failure);
    }
    if !is_granted && is_deadlocked(run) {
        return fail(Cause::Deadlock, "the fixer rejects what the reviewers keep raising");
    }
    let used = run.fix_rounds_used();
    if used >= run.pace.fix_rounds.value {
        let rounds = text::count(used as usize, "fix round");
        return fail(Cause::FixRounds, format!("{failure} after {rounds}"));
    }
    Move::Fix
}

/// The fixer's work is reviewed, unless that could only give the same failure again.
fn after_fix(run: &Run, round: &Round, fix: &Turn) -> Move {
    let is_granted = user_granted_more_rounds(run, round);
    if let Some(earlier) = fix.restores
        && !is_granted
    {
        let message = format!("the last fix restored the files that failed round {earlier}");
        return fail(Cause::Cycle, message);
    }
    // A minor finding was optional, so its rejection gives the reviewers nothing to weigh.
    let required = round.to_fix();
    let has_disputed_a_finding =
        round.all_findings().any(|finding| finding.blocking && finding.is_disputed())
            || required
                .iter()
                .any(|id| run.finding(*id).is_ok_and(|(_, finding)| finding.is_disputed()));
    if fix.commit.is_some() || has_disputed_a_finding {
        Move::OpenRound
    } else if is_granted {
        Move::Fix
    } else {
        fail(
            Cause::Idle,
            "the fixer changed nothing and rejected nothing, so there is nothing new to review",
        )
    }
}

/// Whoever typed `implement fix` at this round has seen why it stopped, so that does not stop it again.
fn user_granted_more_rounds(run: &Run, round: &Round) -> bool {
    run.extended_at == Some(round.round)
}

/// Whether the fixer changed nothing, and every failing reviewer only repeats what it rejected.
fn is_deadlocked(run: &Run) -> bool {
    let [.., before, round] = &run.rounds[..] else {
        return false;
    };
    let changed_nothing = before.fix.as_ref().is_some_and(|fix| fix.commit.is_none());
    let all_cite_a_place =
        round.failing().all(|seat| seat.placed_findings().any(|finding| finding.blocking));
    if !changed_nothing || !all_cite_a_place {
        return false;
    }
    let mut standing = run::findings(run);
    standing.retain(|view| {
        view.is_in(round)
            && view.finding.is_placed()
            && view.by.passed == Some(false)
            && view.status.stands()
    });
    let all_were_rejected = standing
        .iter()
        .all(|view| view.earlier.is_some_and(|old| old.resolution == Some(Resolution::Rejected)));
    !standing.is_empty() && all_were_rejected
}

fn fail(cause: Cause, message: impl Into<String>) -> Move {
    Move::Fail(Stop::new(cause, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::{FindingId, SecretKey};
    use crate::run::{self, Check, Finding, Judgement, Steering, Stored, Verdict};

    /// A run that has passed and landed. Four reviewers failed round 1 on one finding each, the
    /// fixer mended those, and round 2 passed.
    pub fn passed_run() -> Run {
        let state = include_bytes!("../../tests/fixtures/state/v2-runs/passed/state.json");
        match run::parse(state, Path::new("state.json")).unwrap() {
            Stored::Validate(run) => *run,
            Stored::Pipeline(_) => panic!("the fixture is of a review"),
        }
    }

    /// That run, just after round 1 has failed.
    fn failed_run() -> Run {
        let mut run = passed_run();
        run.rounds.truncate(1);
        run.rounds[0].fix = None;
        resolve_all(&mut run, None);
        run
    }

    fn resolve_all(run: &mut Run, resolution: Option<Resolution>) {
        for finding in run.rounds[0].placed_findings_mut() {
            finding.resolution = resolution;
        }
    }

    fn committed_turn() -> Turn {
        passed_run().rounds[0].fix.clone().unwrap()
    }

    fn idle_turn() -> Turn {
        Turn { commit: None, ..committed_turn() }
    }

    fn add_check(run: &mut Run, passed: bool) {
        run.review.checks.value.push("make".into());
        let check = Check { command: "make".into(), passed, seconds: 0.0, output: None };
        run.rounds[0].checks.push(check);
    }

    fn reopen(run: &mut Run) {
        run.rounds[0] = Round::open(1, run.head.clone());
    }

    fn ask_a_question(run: &mut Run) {
        run.rounds[0].reviewers[0].verdict = Some(Verdict::NeedsInput.word().into());
    }

    fn commit_a_secret(run: &mut Run) {
        let key = SecretKey::of(&[".env"]);
        run.rounds[0].secrets.push(Finding::about_secret(key, run.head.clone(), ".env".into()));
    }

    fn approve_everywhere(run: &mut Run) {
        for seat in &mut run.rounds[0].reviewers {
            seat.passed = Some(true);
        }
    }

    fn disagree_before_a_judge(run: &mut Run) {
        run.review.judge.value = Some("top".parse().unwrap());
        let round = &mut run.rounds[0];
        round.reviewers[1].passed = Some(true);
        round.disagreements.push(round.reviewers[1].role.clone());
    }

    fn finish_judging(run: &mut Run) {
        run.rounds[0].judge = Some(Judgement { struck: Vec::new(), hearings: Vec::new() });
    }

    fn commit_a_fix(run: &mut Run) {
        run.rounds[0].fix = Some(committed_turn());
    }

    fn restore_a_failed_tree(run: &mut Run) {
        run.rounds[0].fix = Some(Turn { restores: Some(1), ..committed_turn() });
    }

    fn change_nothing(run: &mut Run) {
        run.rounds[0].fix = Some(idle_turn());
    }

    fn reject_everything(run: &mut Run) {
        change_nothing(run);
        resolve_all(run, Some(Resolution::Rejected));
    }

    fn raise_the_same_again(run: &mut Run) {
        let mut round = Round { round: 2, ..failed_run().rounds.remove(0) };
        for (number, finding) in (5..).zip(round.placed_findings_mut()) {
            finding.repeat_of = finding.id;
            finding.id = Some(FindingId::F(number));
        }
        run.rounds.push(round);
    }

    fn name_a_test(run: &mut Run) {
        run.rounds[0].reviewers[0].findings[0].test = Some("test_empty".into());
    }

    fn grant_more_rounds(run: &mut Run) {
        run.extended_at = Some(run.rounds.len() as u32);
    }

    fn pass(run: &mut Run) {
        run.rounds[0].passed = Some(true);
    }

    fn choose_a_finding(run: &mut Run) {
        run.rounds[0].steering = Some(Steering { only: vec![FindingId::F(1)], note: None });
    }

    fn only_a_task(run: &mut Run) {
        run.rounds.clear();
        run.task = Some("Add a flag".into());
    }

    /// Each case is what happens to [`failed_run`], in order, and the move that must follow.
    type Case = (&'static [fn(&mut Run)], Result<Move, Cause>);

    #[track_caller]
    fn assert_moves(cases: &[Case]) {
        for (row, (events, expected)) in cases.iter().enumerate() {
            let mut run = failed_run();
            for event in *events {
                event(&mut run);
            }
            let actual = match next(&run) {
                Move::Fail(stop) => Err(stop.cause),
                other => Ok(other),
            };
            assert_eq!(actual, *expected, "row {row}");
        }
    }

    #[test]
    fn a_run_goes_from_its_task_through_its_checks_to_its_reviewers() {
        assert_moves(&[
            (&[|run| run.rounds.clear()], Ok(Move::OpenRound)),
            (&[only_a_task], Ok(Move::Implement)),
            (&[only_a_task, |run| run.implementer = Some(committed_turn())], Ok(Move::OpenRound)),
            (&[only_a_task, |run| run.implementer = Some(idle_turn())], Err(Cause::NothingToRead)),
            (&[reopen], Ok(Move::Review)),
            (&[|run| add_check(run, true), reopen], Ok(Move::Check)),
            (&[reopen, |run| add_check(run, false)], Ok(Move::Check)),
            (&[reopen, |run| add_check(run, true)], Ok(Move::Review)),
        ]);
    }

    #[test]
    fn a_pass_lands_unless_a_finding_was_chosen_for_the_fixer() {
        assert_moves(&[
            (&[pass], Ok(Move::Land)),
            (&[pass, choose_a_finding], Ok(Move::Fix)),
            (&[pass, choose_a_finding, commit_a_fix], Ok(Move::OpenRound)),
            (&[pass, choose_a_finding, change_nothing], Ok(Move::Land)),
            (&[pass, choose_a_finding, change_nothing, grant_more_rounds], Ok(Move::Fix)),
        ]);
    }

    #[test]
    fn a_failure_goes_to_the_fixer_unless_that_cannot_help() {
        assert_moves(&[
            (&[], Ok(Move::Fix)),
            (&[|run| run.no_fix = true], Err(Cause::NoFix)),
            (&[|run| run.pace.fix_rounds.value = 0], Err(Cause::FixRounds)),
            (&[|run| run.rounds[0].review_again = true], Ok(Move::OpenRound)),
            (&[ask_a_question], Err(Cause::NeedsInput)),
            (&[ask_a_question, grant_more_rounds], Ok(Move::Fix)),
            (&[commit_a_secret], Err(Cause::Secret)),
            (&[commit_a_secret, grant_more_rounds], Ok(Move::Fix)),
            (&[approve_everywhere], Err(Cause::Quorum)),
            (&[approve_everywhere, |run| add_check(run, false)], Ok(Move::Fix)),
            (&[disagree_before_a_judge], Ok(Move::Judge)),
            (&[disagree_before_a_judge, |run| run.no_fix = true], Ok(Move::Judge)),
            (&[disagree_before_a_judge, finish_judging], Ok(Move::Fix)),
            (&[reject_everything, raise_the_same_again], Err(Cause::Deadlock)),
            (&[reject_everything, raise_the_same_again, grant_more_rounds], Ok(Move::Fix)),
            (&[commit_a_fix, raise_the_same_again], Ok(Move::Fix)),
        ]);
    }

    #[test]
    fn a_fix_is_reviewed_only_if_there_is_something_new() {
        assert_moves(&[
            (&[commit_a_fix], Ok(Move::OpenRound)),
            (&[commit_a_fix, name_a_test], Ok(Move::RunNamedTests)),
            (&[reject_everything], Ok(Move::OpenRound)),
            (&[change_nothing], Err(Cause::Idle)),
            (&[change_nothing, grant_more_rounds], Ok(Move::Fix)),
            (&[restore_a_failed_tree], Err(Cause::Cycle)),
            (&[restore_a_failed_tree, grant_more_rounds], Ok(Move::OpenRound)),
        ]);
    }
}
