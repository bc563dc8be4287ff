//! `implement dismiss` and `implement answer`: a person rules on a finding. The ruling is stored for
//! the whole repository, and the run's last round is then decided again without calling a model.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::context::Context;
use super::runs::{read_view, select_own};
use crate::base::{
    CommitId, DismissalId, Error, FindingId, Location, Result, RunId, Severity, Stage, secrets,
};
use crate::git::{self, Repo};
use crate::review::decide::{Redecided, decide_again};
use crate::review::dismissals::{DismissalMatcher, apply_dismissal, apply_dismissals};
use crate::review::land::land_if_still_passing;
use crate::review::locks::lock_run_and_worktree;
use crate::review::plan::ReviewPlan;
use crate::review::{Move, REVIEW_FAILED, ensure_person, next};
use crate::run::store::{RunDir, Store};
use crate::run::{
    self, Answered, Cause, Choice, Dismissed, LockedRun, Ruling, Rulings, Run, Sameness, Status,
    Stop, Stored,
};
use crate::verdicts::{self, RunView};

/// With `no_land`, a run that then passes leaves its fixes on their own branch.
pub fn dismiss(
    context: &Context,
    run: Option<&RunId>,
    ids: &[FindingId],
    reason: &str,
    no_land: bool,
) -> Result<RunView> {
    ensure_person("dismiss a finding")?;
    let repo = context.repo()?;
    let reason = required(reason, "the reason", "say why with --reason TEXT")?;
    let dir = select_own(&repo, run, Choice::Review)?;
    {
        let (repo, _worktree_lock, mut locked) =
            lock_run_and_worktree(&repo, &dir, &context.reporter)?;
        let plan = plan_for_ruling(&mut locked)?;
        let ids = current_findings(&locked.run, ids)?;
        store_dismissals(&repo, &mut locked.run, &ids, reason)?;
        locked.run.no_land |= no_land;
        update_outcome(&repo, &mut locked, &plan)?;
    }
    read_view(&repo, &dir)
}

/// The findings that a ruling on `ids` is about: the newest that are certainly the same defects.
fn current_findings(run: &Run, ids: &[FindingId]) -> Result<BTreeSet<FindingId>> {
    let mut unmatched: BTreeSet<FindingId> = ids.iter().copied().collect();
    let mut current = BTreeSet::new();
    for defect in run::defects(run, Sameness::Certain) {
        if defect.ids().filter(|id| unmatched.remove(id)).count() > 0 {
            current.extend(defect.current().filter_map(|view| view.finding.id));
        }
    }
    // An objection to a secret is part of no defect.
    for id in unmatched {
        run.finding(id)?;
        current.insert(id);
    }
    Ok(current)
}

/// Adds a dismissal for each finding that has none, and marks what those lift in `run`.
fn store_dismissals(
    repo: &Repo,
    run: &mut Run,
    ids: &BTreeSet<FindingId>,
    reason: &str,
) -> Result<()> {
    let objects = repo.objects()?;
    let head = run.head.clone();
    let change = objects.fingerprint(&run.base, &head)?.change;
    let new_rulings = rulings_on(repo, run, ids, reason)?;
    let changed_paths = objects.changed_paths(&run.base, &head)?;
    let mut matcher = DismissalMatcher::new(&objects, &head, &change, changed_paths);

    Rulings::edit(&Store::new(&repo.common_dir), |rulings| {
        // An attempt that was killed may have stored its dismissals, but not the run.
        apply_dismissals(run, rulings, &objects, &change);
        for (id, ruling) in ids.iter().zip(new_rulings) {
            let Some(finding) = run.finding_mut(*id) else {
                continue;
            };
            if finding.dismissed.is_some() {
                continue;
            }
            let complaint = ruling.on.clone();
            let dismissal = rulings.dismiss(ruling);
            finding.dismissed = Some(dismissal.clone());
            // Where several reviewers raised it in the same words, one dismissal serves for all.
            if let Some(matched) = matcher.find(&complaint) {
                apply_dismissal(run, &dismissal, &matched);
            }
        }
        Ok(())
    })
}

/// What `dismiss --undo` is given.
#[derive(Clone, Copy)]
pub enum Undo {
    Of(FindingId),
    Dismissal(DismissalId),
}

/// Takes dismissals back, and returns the branch's run if it has one.
pub fn undo(context: &Context, run: Option<&RunId>, what: &[Undo]) -> Result<Option<RunView>> {
    ensure_person("take a dismissal back")?;
    let repo = context.repo()?;
    let dir = own_review(&repo, run)?;
    if let Some(dir) = &dir {
        let (repo, _worktree_lock, mut locked) =
            lock_run_and_worktree(&repo, dir, &context.reporter)?;
        let plan = plan_for_ruling(&mut locked)?;
        take_back(&repo, Some(&locked.run), what)?;
        update_outcome(&repo, &mut locked, &plan)?;
    } else {
        take_back(&repo, None, what)?;
    }
    context.warn_all(&verdicts::outdated_shares(&repo));
    match dir {
        Some(dir) => read_view(&repo, &dir).map(Some),
        None => Ok(None),
    }
}

/// `run` is the one that the ids of findings refer to. Either all are taken back, or none.
fn take_back(repo: &Repo, run: Option<&Run>, what: &[Undo]) -> Result<()> {
    let mut ids = BTreeSet::new();
    for undo in what {
        ids.extend(dismissal_ids(*undo, run)?);
    }
    let store = Store::new(&repo.common_dir);
    let in_force: BTreeSet<DismissalId> =
        Rulings::load(&store)?.dismissals().map(|(id, _)| id).collect();
    if let Some(id) = ids.difference(&in_force).next() {
        return Err(not_dismissed(format!(
            "there is no dismissal {id}, or it has been taken back"
        )));
    }
    Rulings::edit(&store, |rulings| {
        for id in ids {
            rulings.undo(id);
        }
        Ok(())
    })
}

fn dismissal_ids(undo: Undo, run: Option<&Run>) -> Result<Vec<DismissalId>> {
    let id = match undo {
        Undo::Dismissal(id) => return Ok(vec![id]),
        Undo::Of(id) => id,
    };
    let Some(run) = run else {
        return Err(not_dismissed(format!("this branch has no run, and so no {id}")));
    };
    let mut dismissals = Vec::new();
    for id in current_findings(run, &[id])?.into_iter().chain([id]) {
        let (_, finding) = run.finding(id)?;
        dismissals.extend(finding.dismissed.as_ref().map(|dismissal| dismissal.id));
    }
    if dismissals.is_empty() {
        return Err(not_dismissed(format!("{id} is not dismissed")));
    }
    Ok(dismissals)
}

fn not_dismissed(message: String) -> Error {
    Error::refused(Stage::Usage, message, "`implement dismiss --list` shows the dismissals")
}

pub fn answer(
    context: &Context,
    run: Option<&RunId>,
    id: FindingId,
    text: &str,
) -> Result<RunView> {
    ensure_person("answer a question")?;
    let repo = context.repo()?;
    let text = required(text, "the answer", "give it after the id, in quotes")?;
    let dir = select_own(&repo, run, Choice::Review)?;
    {
        let (repo, _worktree_lock, mut locked) =
            lock_run_and_worktree(&repo, &dir, &context.reporter)?;
        plan_for_ruling(&mut locked)?;
        store_answer(&repo, &mut locked.run, id, text)?;
        if locked.run.is_stopped_on_a_failure() {
            let why = "a question has been answered, so the reviewers must be asked again";
            reopen_for_review(&mut locked, why)?;
        } else {
            locked.save()?;
        }
    }
    read_view(&repo, &dir)
}

fn store_answer(repo: &Repo, run: &mut Run, id: FindingId, text: &str) -> Result<()> {
    let (round, finding) = run.finding(id)?;
    if !round.is_question(finding) {
        let message = format!("{id} is a finding, and not a question");
        let hint = format!("if it is wrong, `implement dismiss {id} --reason TEXT` says so");
        return Err(Error::refused(Stage::Usage, message, hint));
    }
    let mut ids = current_findings(run, &[id])?;
    ids.retain(|id| run.finding(*id).is_ok_and(|(round, finding)| round.is_question(finding)));
    ids.insert(id);
    let ruling = rulings_on(repo, run, &ids.last().copied().into_iter().collect(), text)?.remove(0);
    let answered = Answered { by: ruling.by.clone(), text: ruling.words.clone(), at: ruling.at };
    Rulings::edit(&Store::new(&repo.common_dir), |rulings| {
        rulings.answer(ruling);
        Ok(())
    })?;
    for id in ids {
        if let Some(finding) = run.finding_mut(id) {
            finding.answer = Some(answered.clone());
        }
    }
    Ok(())
}

/// The run's plan, unless its findings cannot be ruled on now.
fn plan_for_ruling(locked: &mut LockedRun<Run>) -> Result<ReviewPlan> {
    // A host's agents cannot be told from a person, so nobody rules while they are at work.
    if locked.run.holds_checkout() {
        let worker = match locked.run.awaiting.first() {
            Some(work) => format!("the {}", work.role),
            None => "an agent".to_owned(),
        };
        let message = format!("{worker} is still working on run {}", locked.run.run);
        let hint = format!(
            "dismiss or answer after this round; `{}` goes on with it",
            locked.run.resume_command()
        );
        return Err(Error::refused(Stage::State, message, hint));
    }
    match ReviewPlan::load(&locked.dir, &locked.run)? {
        Some(plan) => Ok(plan),
        None => Err(locked
            .wrong_status("is in an older format, whose findings cannot be dismissed or answered")),
    }
}

/// A ruling with these words on each of `ids`, in their order.
fn rulings_on(
    repo: &Repo,
    run: &Run,
    ids: &BTreeSet<FindingId>,
    words: &str,
) -> Result<Vec<Ruling>> {
    let objects = repo.objects()?;
    let by = repo.identity()?;
    let words = secrets::mask(words);
    let findings: Vec<_> = ids.iter().map(|id| run.finding(*id)).collect::<Result<_>>()?;
    let mut rulings = Vec::new();
    // The findings of one round share a matcher, so that each file is read only once.
    for group in findings.chunk_by(|(one, _), (other, _)| std::ptr::eq(*one, *other)) {
        let (round, _) = group[0];
        let change = match &round.fingerprint {
            Some(stored) => stored.change.clone(),
            None => objects.fingerprint(&run.base, &round.head)?.change,
        };
        let mut matcher = DismissalMatcher::new(&objects, &round.head, &change, BTreeSet::new());
        for (_, finding) in group {
            rulings.push(Ruling {
                by: by.clone(),
                at: Timestamp::now(),
                words: words.clone(),
                on: matcher.complaint(&run.run, finding),
                source: None,
                undone: None,
            });
        }
    }
    Ok(rulings)
}

/// Has the last round decided again, and gives the run the status that follows.
fn update_outcome(repo: &Repo, locked: &mut LockedRun<Run>, plan: &ReviewPlan) -> Result<()> {
    match decide_again(repo, &mut locked.run, plan)? {
        Redecided::Unchanged => locked.save(),
        Redecided::AskAgain(why) => reopen_for_review(locked, why),
        Redecided::Passed => match land_if_still_passing(repo, locked)? {
            Some(overturned) => locked.stop(Status::Failed, Some(overturned)),
            None => {
                let landing_obstacle = locked.run.stop.take();
                locked.stop(Status::Passed, landing_obstacle)
            }
        },
        Redecided::Failed => {
            let stop = match next(&locked.run) {
                Move::Fail(stop) => stop,
                _ => Stop::new(Cause::NoFix, REVIEW_FAILED),
            };
            locked.stop(Status::Failed, Some(stop))
        }
    }
}

/// Leaves the run so that the next `implement` reviews the same commit once more.
fn reopen_for_review(locked: &mut LockedRun<Run>, why: &str) -> Result<()> {
    if let Some(round) = locked.run.rounds.last_mut() {
        round.review_again = true;
    }
    locked.stop(Status::Unfinished, Some(Stop::new(Cause::ReviewAgain, why)))
}

/// A dismissal that holds for the branch.
#[derive(Serialize)]
pub struct InForce {
    #[serde(flatten)]
    pub dismissed: Dismissed,
    /// Where its lines are now.
    #[serde(flatten)]
    pub place: Option<Location>,
    pub severity: Option<Severity>,
    pub text: String,
}

/// The dismissals that hold for the branch: for its run's last commit, unless the branch has moved on.
pub fn dismissals(context: &Context, run: Option<&RunId>) -> Result<Vec<InForce>> {
    let repo = context.repo()?;
    if let Some(dir) = own_review(&repo, run)? {
        let view = read_view(&repo, &dir)?;
        if let Stored::Validate(run) = &view.record
            && view.moved_to.is_none()
        {
            return in_force(&repo, &run.base, &run.head);
        }
    }
    let head = &repo.head()?.commit;
    let base = match git::destination(&repo, None, head) {
        Ok(destination) => git::nearest_fork_point(&repo, &destination.base, head)?,
        Err(_) => head.clone(),
    };
    in_force(&repo, &base, head)
}

fn in_force(repo: &Repo, base: &CommitId, head: &CommitId) -> Result<Vec<InForce>> {
    let rulings = Rulings::load(&Store::new(&repo.common_dir))?;
    let objects = repo.objects()?;
    let change = objects.fingerprint(base, head)?.change;
    let mut matcher =
        DismissalMatcher::new(&objects, head, &change, objects.changed_paths(base, head)?);
    let mut entries = Vec::new();
    for (dismissed, matched) in matcher.dismissals(&rulings) {
        entries.push(InForce {
            dismissed,
            place: matched.location(),
            severity: matched.complaint.severity,
            text: matched.complaint.text.clone(),
        });
    }
    Ok(entries)
}

/// The review that was named, or else this branch's, if it has one.
fn own_review(repo: &Repo, run: Option<&RunId>) -> Result<Option<RunDir>> {
    Ok(run::select(repo, run, Choice::Review)?.and_then(|selected| selected.own().ok()))
}

fn required<'a>(words: &'a str, what: &str, hint: &str) -> Result<&'a str> {
    let words = words.trim();
    if words.is_empty() {
        return Err(Error::refused(Stage::Usage, format!("{what} is empty"), hint));
    }
    Ok(words)
}
