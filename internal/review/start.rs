//! `implement` and `implement step`: whether to resume the branch's run, repeat its outcome, or start
//! a new one. [`run`] gathers the facts, [`choose`] decides from them alone, and `run` then acts.

use super::draft::{DraftRun, ReviewTarget};
use super::inputs::secrets_in;
use super::locks::{ensure_checkout_free, lock_run, lock_run_and_worktree, lock_worktree};
use super::plan::ReviewPlan;
use super::request::{Options, Request, Scope};
use super::resume::{self, has_branch_moved, resume};
use super::{Review, land, preflight, reuse};
use crate::agents::drive;
use crate::base::{CommitId, Error, Result, RunId, Stage, text};
use crate::config::Flags;
use crate::git::Repo;
use crate::run::store::{Lock, Store};
use crate::run::{
    self, Cause, Event, LockedRun, Reporter, Rulings, Run, RunResult, Status, Subject,
};
use crate::verdicts::{self, History};

pub async fn run(repo: &Repo, request: &Request, reporter: &Reporter) -> Result<RunResult> {
    if let Some(id) = &request.run {
        return run_named(repo, id, request, reporter).await;
    }
    let worktree_lock = lock_worktree(repo)?;
    let request = &with_hosts_options(repo, request)?;
    let options = &request.options;
    let target = ReviewTarget::find(repo, options)?;
    let mut previous = lock_previous_run(repo, &target, request, reporter)?;

    // A new run is drafted only where it is needed. An open run keeps its own settings, so it must
    // resume even if today's are broken.
    let new_draft = || DraftRun::new(repo, options, &target, request.step);
    let mut draft = None;
    let facts = match &mut previous {
        Some(locked) if !request.again && locked.run.status.is_open() => {
            resume::rebase_task_if_checks_stopped_it(repo, locked, &target, options)?;
            let has_commits = repo.objects()?.has_commit(locked.run.tip());
            PreviousRun::Open { run: &locked.run, has_commits }
        }
        Some(locked) if !request.again => {
            let new = draft.insert(new_draft()?);
            let facts = FinishedFacts::gather(repo, locked, new)?;
            PreviousRun::Finished { old: &locked.run, new: &new.run, facts }
        }
        _ => PreviousRun::None,
    };

    match (choose(request, &target.head, &facts), previous) {
        (StartAction::Refuse, Some(locked)) => {
            Err(resume::settings_differ(&locked.run, "what is to be reviewed"))
        }
        (StartAction::Resume | StartAction::ResumeWithFixes, _) if request.reuse_only => {
            Err(nothing_to_reuse())
        }
        (StartAction::Resume, Some(locked)) => {
            resume(repo, &worktree_lock, locked, request, reporter).await
        }
        (StartAction::ResumeWithFixes, Some(mut locked)) => {
            allow_fixes(&mut locked.run, draft.map_or_else(new_draft, Ok)?.run);
            land::ensure_fix_branch_is_ours(repo, &locked.run)?;
            resume(repo, &worktree_lock, locked, request, reporter).await
        }
        (StartAction::Repeat, Some(locked)) => {
            for gap in draft.iter().flat_map(|draft| &draft.run.not_recalled) {
                reporter.warn(gap);
            }
            repeat(repo, locked, options, reporter)
        }
        (action, previous) => {
            let mut draft = draft.map_or_else(new_draft, Ok)?;
            draft.run.afresh = action == StartAction::ReviewAfresh;
            ensure_checkout_free(repo, previous.as_ref().map(|locked| &locked.dir))?;
            if action == StartAction::CarryOrReview {
                reuse::plan_reuse(repo, &mut draft, reporter)?;
                if let Some(locked) = &previous {
                    reuse::plan_unfinished(repo, &mut draft, locked)?;
                }
            }
            if request.reuse_only {
                forbid_calls(&mut draft)?;
            }
            begin(repo, &worktree_lock, draft, previous, request, reporter).await
        }
    }
}

/// Refuses a draft that needs a model.
fn forbid_calls(draft: &mut DraftRun) -> Result<()> {
    if draft.plan.carried.as_ref().is_none_or(|carried| carried.calls_the_fixer) {
        return Err(nothing_to_reuse());
    }
    // A dismissal may turn out to need a further verdict, and a stranger can start a pull request's job.
    if draft.run.pull.is_some() {
        draft.run.pace.max_calls.value = 0;
    }
    Ok(())
}

fn nothing_to_reuse() -> Error {
    let message =
        "this change has no verdict under these settings, and no model may be called here";
    Error::refused(
        Stage::Usage,
        message,
        "have it reviewed first; on a fork, a maintainer adds the label",
    )
}

/// `implement --run ID` resumes that run or repeats its outcome, wherever the branch is now.
async fn run_named(
    repo: &Repo,
    id: &RunId,
    request: &Request,
    reporter: &Reporter,
) -> Result<RunResult> {
    if request.again {
        let message = "--again starts a new run, so it cannot go with --run";
        return Err(Error::refused(Stage::Usage, message, "leave out one of them"));
    }
    let dir = Store::new(&repo.common_dir).named(id)?;
    let (repo, worktree_lock, locked) = lock_run_and_worktree(repo, &dir, reporter)?;
    if locked.run.status.is_open() {
        return resume(&repo, &worktree_lock, locked, request, reporter).await;
    }
    land::ensure_pass_holds(&repo, &locked.run)?;
    repeat(&repo, locked, &request.options, reporter)
}

// The decision.

#[derive(Clone, Copy, Debug, PartialEq)]
enum StartAction {
    /// A new run. It carries any run's verdicts on the same change, and asks reviewers otherwise.
    CarryOrReview,
    /// A new run that takes nothing from earlier ones.
    ReviewAfresh,
    Resume,
    /// Go on with a failed run, which this command allows fixes that it was not allowed before.
    ResumeWithFixes,
    /// Give a finished run's outcome again, at no cost.
    Repeat,
    /// The open run is of something else, as of the branch where `--staged` was typed.
    Refuse,
}

/// The branch's last run.
enum PreviousRun<'a> {
    None,
    /// `has_commits` is false once git has pruned its newest commit.
    Open {
        run: &'a Run,
        has_commits: bool,
    },
    /// `new` is the run that this command would start.
    Finished {
        old: &'a Run,
        new: &'a Run,
        facts: FinishedFacts,
    },
}

/// What the record of a finished run cannot tell.
#[derive(Default)]
struct FinishedFacts {
    /// Whether its plan can be read, and asks the same of the same models as the new run's.
    has_same_settings: bool,
    /// Whether it was started with fixes allowed. `implement fix` changes only the record.
    started_with_fixes: bool,
    /// Whether git still has the commit that it reviewed last.
    has_commits: bool,
    /// Whether it failed, and a finding has been dismissed since, perhaps in another run.
    has_newer_dismissal: bool,
    /// Whether it passed with a secret that we now see, as when a variable was not set at the time.
    missed_a_secret: bool,
    /// Whether a later review has said the opposite, or it passed without seeing a finding that is open.
    is_superseded: bool,
}

/// `head` is the commit that the command asks to have reviewed.
fn choose(request: &Request, head: &CommitId, previous: &PreviousRun) -> StartAction {
    if request.again {
        return StartAction::ReviewAfresh;
    }
    match previous {
        PreviousRun::Open { run, .. } if run.subject != request.options.scope.subject() => {
            StartAction::Refuse
        }
        PreviousRun::Open { run, has_commits: true } if !has_branch_moved(run, head) => {
            StartAction::Resume
        }
        PreviousRun::Finished { old, new, facts } if finished_run_applies(old, new, facts) => {
            if allows_more_fixes(old, new) {
                StartAction::ResumeWithFixes
            } else {
                StartAction::Repeat
            }
        }
        _ => StartAction::CarryOrReview,
    }
}

/// Whether a finished run has already answered what `new` would ask.
fn finished_run_applies(old: &Run, new: &Run, facts: &FinishedFacts) -> bool {
    let is_what_passed = old.status == Status::Passed && new.head == old.head;
    let is_same_question = facts.has_same_settings
        && old.subject == new.subject
        && old.base == new.base
        && (new.head == old.start_head || is_what_passed)
        && (old.task == new.task || (new.task.is_none() && is_what_passed))
        && old.review.carry.value >= new.review.carry.value;
    let is_outdated = facts.is_superseded
        || facts.missed_a_secret
        || (facts.has_newer_dismissal && old.head == new.head);
    if !is_same_question || is_outdated {
        return false;
    }

    let has_same_checks = old.checks() == new.checks()
        && old.setup() == new.setup()
        && old.review.pass_env.value == new.review.pass_env.value;
    let head_passed_a_round =
        old.rounds.iter().any(|round| round.head == new.head && round.passed == Some(true));
    match old.status {
        Status::Passed if is_what_passed => has_same_checks || new.checks().is_empty(),
        // The branch lacks the fixes that passed, and they can be landed again.
        Status::Passed => has_same_checks && !new.no_fix && facts.has_commits,
        // What failed is only a fix that the user chose after the pass.
        Status::Failed if head_passed_a_round => false,
        // The review is paid for already, and the fixer can start from its findings.
        Status::Failed if old.cause() == Some(Cause::NoFix) && !new.no_fix => true,
        Status::Failed | Status::Overridden if new.no_fix => {
            old.no_fix || !facts.started_with_fixes
        }
        Status::Failed | Status::Overridden => has_same_checks && !old.no_fix,
        Status::Running | Status::Awaiting | Status::Unfinished | Status::Abandoned => false,
    }
}

fn allows_more_fixes(old: &Run, new: &Run) -> bool {
    if old.status != Status::Failed || new.no_fix {
        return false;
    }
    match old.cause() {
        Some(Cause::NoFix) => true,
        Some(Cause::FixRounds) => new.pace.fix_rounds.value > old.pace.fix_rounds.value,
        _ => false,
    }
}

// Gathering the facts.

/// A bare `step` goes on with the flags that started the host's run, and so also learns how it ended.
fn with_hosts_options(repo: &Repo, request: &Request) -> Result<Request> {
    let mut request = request.clone();
    let typed = &request.options;
    if !request.step || request.again || typed.shapes_the_run() {
        return Ok(request);
    }
    if let Some((run, mut options)) = current_host_run(repo)? {
        options.flags = Flags {
            reviewers: options.flags.reviewers,
            judge: options.flags.judge,
            fixer: options.flags.fixer,
            block_on: options.flags.block_on,
            incremental: options.flags.incremental,
            ..typed.flags.clone()
        };
        // `implement fix` or resuming can have changed these since the run started.
        options.no_fix &= run.no_fix;
        options.no_checks = run.checks_skipped && !run.no_fix;
        options.no_land = run.no_land || typed.no_land;
        options.sandbox = typed.sandbox.or(options.sandbox);
        // The branch remembers it, and a new run reads it afresh.
        if options.scope == Scope::Branch {
            options.context.clear();
        }
        request.options = options;
    }
    Ok(request)
}

/// The worktree's latest review and its options, if `step` started it and it is of the present work.
fn current_host_run(repo: &Repo) -> Result<Option<(Run, Options)>> {
    let Some(latest) = run::latest(repo, |entry| !entry.is_pipeline)? else {
        return Ok(None);
    };
    let dir = latest.dir(repo);
    let Ok(mut run) = run::load_validate(&dir) else {
        return Ok(None);
    };
    run::follow_rename(repo, &mut run)?;
    let Some(plan) = ReviewPlan::load(&dir, &run)? else {
        return Ok(None);
    };
    if !run.host_run || run.status == Status::Abandoned {
        return Ok(None);
    }
    let target = ReviewTarget::find(repo, &plan.options)?;
    if target.branch == run.branch && (run.status.is_open() || target.head == *run.users_commit()) {
        return Ok(Some((run, plan.options)));
    }
    Ok(None)
}

/// The run that this command may resume, repeat or replace: the branch's latest if that is open, and
/// otherwise its latest of the same subject. A snapshot that has stopped never hides another run.
fn lock_previous_run(
    repo: &Repo,
    target: &ReviewTarget,
    request: &Request,
    reporter: &Reporter,
) -> Result<Option<LockedRun<Run>>> {
    let branch = target.branch.as_deref();
    let subject = request.options.scope.subject();
    let mut latest = run::latest_on(repo, branch, |_| true)?;
    if let Some(entry) = &latest
        && entry.subject(repo) != subject
        && !run::load_validate(&entry.dir(repo)).is_ok_and(|run| is_in_the_way(&run))
    {
        latest = run::latest_on(repo, branch, |entry| entry.subject(repo) == subject)?;
    }
    let Some(entry) = latest else {
        return Ok(None);
    };
    let dir = entry.dir(repo);
    match lock_run(repo, &dir, reporter) {
        Ok(locked) => Ok(Some(locked)),
        // `--again` leaves a damaged run, or a newer version's, as it is.
        Err(_) if request.again && run::load(&dir).is_err() => Ok(None),
        Err(error) => Err(error),
    }
}

fn is_in_the_way(run: &Run) -> bool {
    run.holds_checkout() || (run.status.is_open() && !run.subject.is_snapshot())
}

impl FinishedFacts {
    fn gather(repo: &Repo, locked: &LockedRun<Run>, new: &DraftRun) -> Result<Self> {
        let old = &locked.run;
        let Ok(Some(plan)) = ReviewPlan::load(&locked.dir, old) else {
            return Ok(Self::default());
        };
        Ok(Self {
            has_same_settings: plan.difference(old, &new.plan, &new.run).is_none(),
            started_with_fixes: plan.options.may_fix(),
            has_commits: repo.objects()?.has_commit(&old.head),
            has_newer_dismissal: has_newer_dismissal(repo, old)?,
            missed_a_secret: missed_a_secret(repo, old, new)?,
            is_superseded: verdicts::is_superseded(&History::load(repo)?, old)
                || (old.status == Status::Passed
                    && (reuse::would_skip_a_finding(repo, &new.run, &old.run)?
                        || reuse::would_skip_a_proof(repo, &new.run, &old.run)?)),
        })
    }
}

fn has_newer_dismissal(repo: &Repo, old: &Run) -> Result<bool> {
    let has_findings = old.rounds.last().is_some_and(|round| round.all_findings().next().is_some());
    if old.status != Status::Failed || !has_findings {
        return Ok(false);
    }
    let rulings = Rulings::load(&Store::new(&repo.common_dir))?;
    Ok(rulings.dismissals().any(|(_, dismissal)| Some(dismissal.at) > old.updated))
}

fn missed_a_secret(repo: &Repo, old: &Run, new: &DraftRun) -> Result<bool> {
    let Some(round) = old.rounds.last() else {
        return Ok(false);
    };
    // The search reads every commit, so it is skipped where the pass is not of this work anyway.
    if old.status != Status::Passed || ![&old.start_head, &old.head].contains(&&new.run.head) {
        return Ok(false);
    }
    let known: Vec<_> = round.secrets.iter().map(|secret| secret.secret_key()).collect();
    let found = secrets_in(repo, &new.run, &new.plan, &new.run.head)?;
    Ok(found.iter().any(|secret| !known.contains(&secret.secret_key())))
}

// Acting on the decision.

/// Gives a failed run the fix rounds of `new`, and the checks that go with fixing.
fn allow_fixes(old: &mut Run, new: Run) {
    old.no_fix = false;
    old.pace.fix_rounds = new.pace.fix_rounds;
    old.checks_skipped = new.checks_skipped;
    old.review.setup = new.review.setup;
    old.review.checks = new.review.checks;
    old.review.format = new.review.format;
    old.review.test = new.review.test;
    old.review.pass_env = new.review.pass_env;
}

/// Gives a finished run's outcome again. A pass counts only while the user's branch holds it, so it is
/// landed again if need be. Under `--no-land`, the record then says that it has not landed.
fn repeat(
    repo: &Repo,
    mut locked: LockedRun<Run>,
    options: &Options,
    reporter: &Reporter,
) -> Result<RunResult> {
    let run = &locked.run;
    reporter
        .note(format!("run {} has already ended; no call was made (--again asks afresh)", run.run));
    let is_on_branch =
        run.landed && (run.subject != Subject::Branch || repo.head()?.commit == run.head);
    if run.status != Status::Passed || is_on_branch || run.is_in_schema_1() {
        return Ok(locked.end());
    }
    if !options.no_land && !run.has_blind_fix() {
        land::land_again(repo, &mut locked)?;
    } else if run.landed
        && run.head != run.start_head
        && land::users_tip(repo, run)?.as_ref() == Some(&run.start_head)
    {
        land::record_as_unlanded(repo, &mut locked)?;
    }
    Ok(locked.end())
}

/// Writes the draft as a run, unless something refuses it, and takes it as far as it goes.
async fn begin(
    repo: &Repo,
    worktree_lock: &Lock,
    draft: DraftRun,
    previous: Option<LockedRun<Run>>,
    request: &Request,
    reporter: &Reporter,
) -> Result<RunResult> {
    let (session, preview) = preflight::examine(repo, &draft, reporter)?;
    preflight::ensure_ready(&session, &draft.run, request, reporter)?;

    // Nothing refuses the command from here on.
    if let Some(previous) = previous {
        supersede(repo, previous, &draft.run, reporter)?;
    }
    let mut locked = LockedRun::create(repo, reporter, |id| Run { run: id, ..draft.run })?;
    worktree_lock.sign(&format!("run {}", locked.dir.id))?;
    locked.begin(repo, &session.plan)?;
    locked.reporter.emit(Event::RunStarted { run: locked.dir.id.clone(), work: preview.work() });

    if locked.run.subject == Subject::Branch {
        let uncommitted = repo.uncommitted_paths().map_err(Error::mid_run)?;
        if !uncommitted.is_empty() {
            let paths = text::one_line(&uncommitted.join(", "), 300);
            locked
                .reporter
                .warn(format!("uncommitted edits are not reviewed (--uncommitted does): {paths}"));
        }
    }
    drive(&mut locked, &mut Review(session), request.mode()).await?;
    Ok(locked.end())
}

/// Abandons the branch's earlier run if it is open, and says where its fixes are.
fn supersede(
    repo: &Repo,
    mut previous: LockedRun<Run>,
    new: &Run,
    reporter: &Reporter,
) -> Result<()> {
    if previous.run.status.is_open() {
        let is_same_commit = previous.run.start_head == new.head;
        let why = if is_same_commit { "it was asked afresh" } else { "the branch has moved" };
        resume::abandon(repo, &mut previous, why)?;
        let why = previous.run.stop.as_ref().map_or(why, |stop| &stop.message);
        reporter.warn(format!("run {} is abandoned: {why}", previous.dir.id));
    }
    let old = &previous.run;
    if let Some(command) = old.recovery_command()
        && repo.objects()?.has_commit(old.tip())
        && !repo.is_ancestor(old.tip(), &new.head)?
    {
        reporter.warn(format!(
            "run {} made fixes that this branch lacks; recover them with: {command}",
            old.run
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::StartAction::{
        CarryOrReview, Refuse, Repeat, Resume, ResumeWithFixes, ReviewAfresh,
    };
    use super::*;
    use crate::base::Role;
    use crate::review::tests::passed_run;
    use crate::run::{Awaiting, Stop};

    /// At first, `old` has passed after one fix, the branch is at that fix, and nothing else has changed.
    struct Situation {
        request: Request,
        old: Run,
        new: Run,
        facts: FinishedFacts,
    }

    /// Each case is what happens to the [`Situation`], in order, and what `implement` must then do.
    type Case = (&'static [fn(&mut Situation)], StartAction);

    #[track_caller]
    fn assert_actions(cases: &[Case]) {
        for (row, (events, expected)) in cases.iter().enumerate() {
            let facts = FinishedFacts {
                has_same_settings: true,
                started_with_fixes: true,
                has_commits: true,
                ..FinishedFacts::default()
            };
            let mut now = Situation {
                request: Request::default(),
                old: passed_run(),
                new: passed_run(),
                facts,
            };
            for event in *events {
                event(&mut now);
            }
            let previous = if now.old.status.is_open() {
                PreviousRun::Open { run: &now.old, has_commits: now.facts.has_commits }
            } else {
                PreviousRun::Finished { old: &now.old, new: &now.new, facts: now.facts }
            };
            assert_eq!(choose(&now.request, &now.new.head, &previous), *expected, "row {row}");
        }
    }

    fn again(now: &mut Situation) {
        now.request.again = true;
    }

    fn commit_more(now: &mut Situation) {
        now.new.head = "1".repeat(40).parse().unwrap();
    }

    fn reset_to_before_the_fix(now: &mut Situation) {
        now.new.head = now.old.start_head.clone();
    }

    fn prune_its_commits(now: &mut Situation) {
        now.facts.has_commits = false;
    }

    fn add_a_check(now: &mut Situation) {
        now.new.review.checks.value.push("make".into());
    }

    fn type_no_fix(now: &mut Situation) {
        now.new.no_fix = true;
    }

    fn unfinished(now: &mut Situation) {
        now.old.status = Status::Unfinished;
    }

    fn host_is_fixing(now: &mut Situation) {
        now.old.status = Status::Awaiting;
        now.old.awaiting.push(Awaiting {
            role: Role::fixer(),
            index: 0,
            class: None,
            model: None,
            brief: "brief.md".into(),
            return_path: "report.md".into(),
            worktree: None,
        });
    }

    fn failed_for(now: &mut Situation, cause: Cause) {
        now.old.status = Status::Failed;
        now.old.stop = Some(Stop::new(cause, "the review failed"));
        now.old.rounds.truncate(1);
        now.old.rounds[0].fix = None;
        now.old.head = now.old.start_head.clone();
        now.new.head = now.old.start_head.clone();
    }

    fn out_of_fix_rounds(now: &mut Situation) {
        failed_for(now, Cause::FixRounds);
    }

    fn failed_under_no_fix(now: &mut Situation) {
        failed_for(now, Cause::NoFix);
        now.old.no_fix = true;
        now.facts.started_with_fixes = false;
    }

    #[test]
    fn with_no_earlier_run_a_new_one_starts() {
        let head = passed_run().head;
        assert_eq!(choose(&Request::default(), &head, &PreviousRun::None), CarryOrReview);
    }

    #[test]
    fn an_open_run_resumes_while_it_is_of_the_same_work() {
        assert_actions(&[
            (&[unfinished], Resume),
            (&[unfinished, reset_to_before_the_fix], Resume),
            (&[unfinished, again], ReviewAfresh),
            (&[unfinished, commit_more], CarryOrReview),
            (&[unfinished, prune_its_commits], CarryOrReview),
            (&[unfinished, |now| now.request.options.scope = Scope::Staged], Refuse),
            (&[host_is_fixing, commit_more], Resume),
        ]);
    }

    #[test]
    fn a_pass_is_repeated_only_for_the_same_question() {
        assert_actions(&[
            (&[], Repeat),
            (&[again], ReviewAfresh),
            (&[commit_more], CarryOrReview),
            (&[type_no_fix], Repeat),
            (&[add_a_check], CarryOrReview),
            (&[|now| now.old.review.checks.value.push("make".into())], Repeat),
            (&[|now| now.old.task = Some("Add a flag".into())], Repeat),
            (&[|now| now.new.task = Some("Add a flag".into())], CarryOrReview),
            (&[|now| now.new.base = now.old.start_head.clone()], CarryOrReview),
            (&[|now| now.facts.has_same_settings = false], CarryOrReview),
            (&[|now| now.facts.is_superseded = true], CarryOrReview),
            (&[|now| now.facts.missed_a_secret = true], CarryOrReview),
            (&[reset_to_before_the_fix], Repeat),
            (&[reset_to_before_the_fix, type_no_fix], CarryOrReview),
            (&[reset_to_before_the_fix, prune_its_commits], CarryOrReview),
        ]);
    }

    #[test]
    fn a_failure_is_repeated_unless_more_can_be_done() {
        assert_actions(&[
            (&[out_of_fix_rounds], Repeat),
            (&[out_of_fix_rounds, |now| now.new.pace.fix_rounds.value += 1], ResumeWithFixes),
            (&[out_of_fix_rounds, add_a_check], CarryOrReview),
            (&[out_of_fix_rounds, type_no_fix], CarryOrReview),
            (&[out_of_fix_rounds, |now| now.facts.has_newer_dismissal = true], CarryOrReview),
            (&[out_of_fix_rounds, |now| now.old.rounds[0].passed = Some(true)], CarryOrReview),
            (&[out_of_fix_rounds, |now| now.old.status = Status::Overridden], Repeat),
            (&[out_of_fix_rounds, |now| now.old.status = Status::Abandoned], CarryOrReview),
            (&[failed_under_no_fix, type_no_fix], Repeat),
            (&[failed_under_no_fix], ResumeWithFixes),
            (&[failed_under_no_fix, add_a_check], ResumeWithFixes),
        ]);
    }
}
