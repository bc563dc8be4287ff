//! `implement` and `implement step`: resume the open run, repeat a finished one, or start anew.

use super::locks::{Locked, ensure_checkout_free, lock_run, lock_run_and_worktree, lock_worktree};
use super::plan::Plan;
use super::preflight::{Draft, ensure_ready};
use super::repeating::{answers, repeat};
use super::resuming::{differs, follow_branch, resume};
use super::session::{Review, round_dir};
use super::target::Target;
use super::{LockedRun, Options, Request, manage};
use crate::base::{Error, Result, Role, RunId, Stage, text};
use crate::config::Flags;
use crate::git::{Repo, side_by_side};
use crate::run::store::{Lock, Store};
use crate::run::{
    self, Cause, CheckoutOwner, Ended, Event, Listed, Reporter, Run, SavedEdits, Status, Subject,
};

pub async fn run(repo: &Repo, request: &Request, reporter: &Reporter) -> Result<Ended> {
    if let Some(id) = &request.run {
        return run_named(repo, id, request, reporter).await;
    }
    let worktree = lock_worktree(repo)?;
    let mut request = request.clone();
    if request.step
        && !request.again
        && let Some(kept) = hosts_options(repo, &request.options)?
    {
        request.options = kept;
    }
    let (options, request) = (&request.options, &request);
    let locked = |worktree, held| Locked { repo: repo.clone(), worktree, held };
    let target = Target::find(repo, options)?;
    let mut previous = previous(repo, &target, request, reporter)?;
    let is_open = |held: &&mut LockedRun| !request.again && held.run.status.is_open();
    if let Some(held) = previous.as_mut().filter(is_open) {
        if held.run.subject != options.scope.subject() {
            return Err(differs(&held.run, "what is to be reviewed"));
        }
        if has_moved(&held.run, &target) {
            follow_branch(repo, held, &target, options)?;
        }
        let goes_on = !has_moved(&held.run, &target) && repo.objects()?.has_commit(held.run.tip());
        if let Some(held) = previous.take_if(|_| goes_on) {
            return resume(locked(worktree, held), request, reporter).await;
        }
    }

    let draft = Draft::new(repo, options, target, request.step)?;
    match previous {
        Some(mut held) if !request.again && answers(repo, &held, &draft)? => {
            if allow_more_fixes(&mut held.run, draft.run) {
                manage::ensure_fix_branch_is_ours(repo, &held.run)?;
                return resume(locked(worktree, held), request, reporter).await;
            }
            repeat(repo, &mut held, options, reporter).map(|()| held.end())
        }
        previous => begin(repo, &worktree, draft, previous, request, reporter).await,
    }
}

async fn run_named(
    repo: &Repo,
    id: &RunId,
    request: &Request,
    reporter: &Reporter,
) -> Result<Ended> {
    if request.again {
        let message = "--again starts a new run, so it cannot go with --run";
        return Err(Error::refused(Stage::Usage, message, "leave one of them away"));
    }
    let dir = Store::new(&repo.common_dir).named(id)?;
    let mut locked = lock_run_and_worktree(repo, &dir, reporter)?;
    if locked.held.run.status.is_open() {
        return resume(locked, request, reporter).await;
    }
    manage::ensure_it_stands(&locked.repo, &locked.held.run)?;
    repeat(&locked.repo, &mut locked.held, &request.options, reporter).map(|()| locked.held.end())
}

/// The run that this command may resume, repeat or replace: the branch's latest if that is open, and
/// otherwise its latest of the same subject. A snapshot that has stopped never hides another run.
fn previous(
    repo: &Repo,
    target: &Target,
    request: &Request,
    reporter: &Reporter,
) -> Result<Option<LockedRun>> {
    let subject = request.options.scope.subject();
    let is_on_branch = |entry: &Listed| entry.is_on(target.branch.as_deref());
    let is_in_the_way = |entry: &Listed| {
        run::load_validate(&entry.dir(repo)).is_ok_and(|run| {
            run.holds_checkout() || (run.status.is_open() && !run.subject.is_snapshot())
        })
    };
    let found = match run::latest(repo, is_on_branch)? {
        Some(entry) if entry.subject(repo) != subject && !is_in_the_way(&entry) => {
            run::latest(repo, |entry| is_on_branch(entry) && entry.subject(repo) == subject)?
        }
        found => found,
    };
    let Some(dir) = found.map(|entry| entry.dir(repo)) else {
        return Ok(None);
    };
    match lock_run(repo, &dir, reporter) {
        // A damaged run, or a newer version's, is left as it is.
        Err(_) if request.again && run::load(&dir).is_err() => Ok(None),
        locked => locked.map(Some),
    }
}

/// Lets a failed run go on if the new command allows fixes that it was not allowed.
fn allow_more_fixes(old: &mut Run, new: Run) -> bool {
    let is_allowed = match old.cause() {
        _ if old.status != Status::Failed || new.no_fix => false,
        Some(Cause::FixRounds) => new.pace.fix_rounds.value > old.pace.fix_rounds.value,
        Some(Cause::NoFix) => true,
        _ => false,
    };
    if is_allowed {
        (old.pace.fix_rounds, old.no_fix) = (new.pace.fix_rounds, false);
        (old.review.setup, old.review.test) = (new.review.setup, new.review.test);
        old.review.pass_env = new.review.pass_env;
        (old.review.checks, old.checks_skipped) = (new.review.checks, new.checks_skipped);
    }
    is_allowed
}

/// A bare `step` goes on with the flags that started the host's run, and so also learns how it ended.
fn hosts_options(repo: &Repo, options: &Options) -> Result<Option<Options>> {
    let latest = run::latest(repo, |entry| !entry.is_pipeline)?;
    let Some(dir) = latest.filter(|_| !options.shapes_the_run()).map(|it| it.dir(repo)) else {
        return Ok(None);
    };
    let Ok(run) = run::load_validate(&dir) else {
        return Ok(None);
    };
    let Some(plan) =
        Plan::load(&dir, &run)?.filter(|_| run.host_run && run.status != Status::Abandoned)
    else {
        return Ok(None);
    };
    let target = Target::find(repo, &plan.options)?;
    let is_current =
        target.branch == run.branch && (run.status.is_open() || target.head == *run.users_commit());
    let (mut kept, typed) = (plan.options, options.flags.clone());
    kept.flags = Flags {
        reviewers: kept.flags.reviewers,
        judge: kept.flags.judge,
        fixer: kept.flags.fixer,
        block_on: kept.flags.block_on,
        incremental: kept.flags.incremental,
        ..typed
    };
    // `fix` and a resume can have changed these since.
    (kept.no_fix, kept.no_checks) = (kept.no_fix && run.no_fix, run.checks_skipped && !run.no_fix);
    kept.no_land = run.no_land || options.no_land;
    Ok(is_current.then_some(kept))
}

fn has_moved(run: &Run, target: &Target) -> bool {
    let awaits_edits = run
        .awaiting
        .iter()
        .any(|entry| entry.role == Role::fixer() || entry.role == Role::implementer());
    let is_known = [&run.start_head, &run.head, run.tip()].contains(&&target.head);
    !awaits_edits && !is_known
}

async fn begin(
    repo: &Repo,
    worktree: &Lock,
    draft: Draft,
    previous: Option<LockedRun>,
    request: &Request,
    reporter: &Reporter,
) -> Result<Ended> {
    let is_branch = draft.run.subject == Subject::Branch;
    let looking = is_branch.then(|| repo.look_for_uncommitted_paths());
    let looking = looking.transpose()?;
    let (mut held, mut review) = write_run(repo, worktree, draft, previous, request, reporter)?;
    let uncommitted = looking.map_or(Ok(Vec::new()), |wait| wait());
    let uncommitted = uncommitted.map_err(Error::mid_run)?;
    if !uncommitted.is_empty() {
        held.reporter.warn(format!(
            "uncommitted edits are not reviewed (--uncommitted does): {}",
            text::one_line(&uncommitted.join(", "), 300)
        ));
    }
    held.drive(&mut review, request.mode()).await?;
    Ok(held.end())
}

/// Makes a stored run of `draft`, unless something refuses it.
fn write_run(
    repo: &Repo,
    worktree: &Lock,
    mut draft: Draft,
    previous: Option<LockedRun>,
    request: &Request,
    reporter: &Reporter,
) -> Result<(LockedRun, Review)> {
    ensure_checkout_free(repo, previous.as_ref().map(|held| &held.dir))?;
    if !request.again {
        draft.reuse(repo, reporter)?;
    }
    let (review, preview) = draft.examine(repo, reporter)?;
    let draft = draft.run;
    ensure_ready(repo, &draft, &review, request, reporter)?;

    if let Some(previous) = previous {
        supersede(repo, previous, &draft, reporter)?;
    }
    let mut held = LockedRun::create(repo, reporter, |run| Run { run, ..draft })?;
    worktree.sign(&format!("run {}", held.dir.id))?;
    let (workspace, reads_first) = (&review.workspace, review.begins_with_readers(&held.run));
    let (label, head) = (CheckoutOwner::new(&held.run, round_dir(1)), held.run.head.clone());
    let mut kept = SavedEdits::default();
    // The checkout is set up while the state is synced. If that fails, the round tries again and says why.
    let (_, written) = side_by_side(
        || reads_first.then(|| workspace.set_up(&label, &head, &mut kept)),
        || {
            held.begin(repo, &review.plan)?;
            let (run, work) = (held.dir.id.clone(), preview.work());
            held.reporter.emit(Event::RunStarted { run, work });
            if reads_first {
                review.expect_readers(&held.dir);
            }
            Ok(())
        },
    );
    kept.announce(&held.reporter);
    written.map(|()| (held, review))
}

/// Abandons the branch's earlier run if it is open, and says where its fixes are.
fn supersede(repo: &Repo, mut previous: LockedRun, new: &Run, reporter: &Reporter) -> Result<()> {
    let old = &previous.run;
    let recovery = match old.recovery_command() {
        Some(command)
            if repo.objects()?.has_commit(old.tip())
                && !repo.is_ancestor(old.tip(), &new.head)? =>
        {
            Some(command)
        }
        _ => None,
    };
    if old.status.is_open() {
        let why =
            if old.start_head == new.head { "it was asked afresh" } else { "the branch has moved" };
        manage::abandon(repo, &mut previous, why)?;
        let why = previous.run.stop.as_ref().map_or(why, |stop| &stop.message);
        reporter.warn(format!("run {} is abandoned: {why}", previous.dir.id));
    }
    if let Some(command) = recovery {
        reporter.warn(format!(
            "run {} made fixes that this branch lacks; recover them with: {command}",
            previous.run.run
        ));
    }
    Ok(())
}
