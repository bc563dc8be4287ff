//! `implement dismiss` and `implement answer`: a person rules on a finding, and the gate is applied again.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::crew::Crew;
use super::lifting::{Code, apply, lift};
use super::locks::{Locked, lock_run_and_worktree};
use super::next::{Move, next};
use super::plan::Plan;
use super::session::current;
use super::{LockedRun, closing, manage};
use crate::base::{DismissalId, Error, FindingId, Location, Result, Severity, Stage, secrets};
use crate::git::Repo;
use crate::run::store::{RunDir, Store};
use crate::run::{Answered, Cause, Dismissed, Ended, Reporter, Ruling, Rulings, Run, Status, Stop};
use crate::verdicts::History;

/// What `dismiss --undo` is given.
#[derive(Clone, Copy)]
pub enum Undo {
    Of(FindingId),
    Dismissal(DismissalId),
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

/// Refuses an agent or a check of any run. `act` is what would be done in the user's name.
pub fn ensure_person(act: &str) -> Result<()> {
    if std::env::var_os("IMPLEMENT_RUN").is_none() {
        return Ok(());
    }
    Err(Error::busy(
        format!("this process is an agent or a check of a run, and only a person can {act}"),
        "say in your report what you would have the user do",
    ))
}

fn lock(repo: &Repo, dir: &RunDir, reporter: &Reporter) -> Result<(Locked, Plan)> {
    let mut locked = lock_run_and_worktree(repo, dir, reporter)?;
    // A host's agents cannot be told from a person, so nobody rules while they are at work.
    if locked.held.run.holds_checkout() {
        return Err(locked.held.wrong_status("findings can be ruled on only once it has stopped"));
    }
    match Plan::load(dir, &locked.held.run)? {
        Some(plan) => Ok((locked, plan)),
        None => Err(locked
            .held
            .wrong_status("is of an older format, whose findings cannot be ruled on")),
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
    for of_one_round in findings.chunk_by(|(one, _), (next, _)| one.round == next.round) {
        let head = &of_one_round[0].0.head;
        let change = objects.fingerprint(&run.base, head)?.change;
        let mut code = Code::new(&objects, head, &change, BTreeSet::new());
        for (_, finding) in of_one_round {
            rulings.push(Ruling {
                by: by.clone(),
                at: Timestamp::now(),
                words: words.clone(),
                on: code.complaint(&run.run, finding),
                source: None,
                undone: None,
            });
        }
    }
    Ok(rulings)
}

pub fn dismiss(
    repo: &Repo,
    dir: &RunDir,
    ids: &[FindingId],
    reason: &str,
    reporter: &Reporter,
) -> Result<Ended> {
    let (mut locked, plan) = lock(repo, dir, reporter)?;
    let (repo, run) = (&locked.repo, &mut locked.held.run);
    let (ids, objects) = (BTreeSet::from_iter(ids.iter().copied()), repo.objects()?);
    let change = objects.fingerprint(&run.base, &run.head)?.change;
    let made = rulings_on(repo, run, &ids, reason)?;
    let head = run.head.clone();
    let mut code = Code::new(&objects, &head, &change, objects.changed_paths(&run.base, &head)?);
    Rulings::edit(&Store::new(&repo.common_dir), |rulings| {
        // An attempt that was killed may have stored its dismissals, and not the run.
        lift(&mut run.rounds, rulings, &objects, &change);
        for (id, ruling) in ids.into_iter().zip(made) {
            let Some(finding) = run.finding_mut(id) else {
                continue;
            };
            if finding.dismissed.is_some() {
                continue;
            }
            let complaint = ruling.on.clone();
            let dismissal = rulings.dismiss(ruling);
            finding.dismissed = Some(dismissal.clone());
            // Where several reviewers raised it in the same words, one dismissal serves for all.
            if let Some(held) = code.holding(&complaint) {
                apply(&mut run.rounds, &dismissal, &held);
            }
        }
        Ok(())
    })?;
    gate_again(repo, &mut locked.held, &plan).map(|()| locked.held.end())
}

/// Takes dismissals back. `dir` is the run that ids of findings are of, if the branch has one.
pub fn undo(
    repo: &Repo,
    dir: Option<&RunDir>,
    what: &[Undo],
    reporter: &Reporter,
) -> Result<Option<Ended>> {
    let locked = dir.map(|dir| lock(repo, dir, reporter)).transpose()?;
    let not_dismissed = |what: String| {
        Error::refused(Stage::Usage, what, "`implement dismiss --list` shows the dismissals")
    };
    let id_of = |it: &Undo| match (*it, &locked) {
        (Undo::Dismissal(id), _) => Ok(id),
        (Undo::Of(id), Some((locked, _))) => {
            let dismissed = locked.held.run.finding(id)?.1.dismissed.as_ref();
            dismissed.map(|it| it.id).ok_or_else(|| not_dismissed(format!("{id} is not dismissed")))
        }
        (Undo::Of(id), None) => {
            Err(not_dismissed(format!("this branch has no run, and so no {id}")))
        }
    };
    let ids = what.iter().map(id_of).collect::<Result<BTreeSet<_>>>()?;
    let store = Store::new(&repo.common_dir);
    let known = Rulings::load(&store)?;
    if let Some(id) = ids.iter().find(|id| known.dismissals().all(|(it, _)| it != **id)) {
        return Err(not_dismissed(format!(
            "there is no dismissal {id}, or it has been taken back"
        )));
    }
    Rulings::edit(&store, |rulings| {
        ids.iter().for_each(|id| rulings.undo(*id));
        Ok(())
    })?;
    let again = |(mut locked, plan): (Locked, Plan)| {
        gate_again(&locked.repo, &mut locked.held, &plan).map(|()| locked.held.end())
    };
    locked.map(again).transpose()
}

pub fn answer(
    repo: &Repo,
    dir: &RunDir,
    id: FindingId,
    text: &str,
    reporter: &Reporter,
) -> Result<Ended> {
    let (mut locked, _) = lock(repo, dir, reporter)?;
    let (repo, held) = (&locked.repo, &mut locked.held);
    let (round, finding) = held.run.finding(id)?;
    if !round.is_question(finding) {
        let hint = format!("if it is wrong, `implement dismiss {id} --reason TEXT` says so");
        return Err(Error::refused(
            Stage::Usage,
            format!("{id} is a finding, and not a question"),
            hint,
        ));
    }
    let ruling = rulings_on(repo, &held.run, &BTreeSet::from([id]), text)?.remove(0);
    let (by, text, at) = (ruling.by.clone(), ruling.words.clone(), ruling.at);
    Rulings::edit(&Store::new(&repo.common_dir), |rulings| {
        rulings.answer(ruling);
        Ok(())
    })?;
    if let Some(finding) = held.run.finding_mut(id) {
        finding.answer = Some(Answered { by, text, at });
    }
    match held.run.is_stopped_on_a_failure() {
        true => review_again(
            held,
            "a question has been answered, so the reviewers are to be asked again",
        )?,
        false => held.save()?,
    }
    Ok(locked.held.end())
}

fn review_again(held: &mut LockedRun, why: &str) -> Result<()> {
    held.run.rounds.last_mut().into_iter().for_each(|round| round.review_again = true);
    held.stop(Status::Unfinished, Some(Stop::new(Cause::ReviewAgain, why)))
}

/// Applies the gate to the last round again, with the dismissals as they now are. No model is called.
fn gate_again(repo: &Repo, held: &mut LockedRun, plan: &Plan) -> Result<()> {
    let (run, objects) = (&mut held.run, repo.objects()?);
    let rulings = Rulings::load(&Store::new(&repo.common_dir))?;
    lift(&mut run.rounds, &rulings, &objects, &objects.fingerprint(&run.base, &run.head)?.change);
    let is_settled = matches!(run.status, Status::Failed | Status::Passed | Status::Unfinished)
        && *run.tip() == run.head
        && run.rounds.last().is_some_and(|it| it.passed.is_some());
    if !is_settled {
        return held.save();
    }
    let Some(decision) = closing::decide(run, &Crew::admit(run, plan)?) else {
        if run.status == Status::Passed {
            current(run)?.passed = Some(false);
            run.leave_landing();
        }
        return review_again(
            held,
            "the outcome now depends on a reviewer that gave no verdict, so the reviewers are to be asked again",
        );
    };
    let waited_for_a_person = matches!(run.cause(), Some(Cause::NeedsInput | Cause::Secret));
    let is_lapsed =
        run.status == Status::Passed && History::including(repo, run)?.doubt(run).is_some();
    let round = current(run)?;
    if decision.passed && round.tainted {
        return review_again(
            held,
            "nothing stands, but a reviewer changed the checkout, so the reviewers are to be asked again",
        );
    }
    if round.passed == Some(decision.passed) && !waited_for_a_person && !is_lapsed {
        return held.save();
    }
    round.regated = round.regated.saturating_add(1);
    round.stands_alone |= round.carried_from.is_some() && decision.passed;
    (round.passed, round.review_again, round.steering) = (Some(decision.passed), false, None);
    if decision.passed {
        let failure = manage::conclude(repo, held)?;
        let status = failure.as_ref().map_or(Status::Passed, |_| Status::Failed);
        let stop = failure.or(held.run.stop.take());
        return held.stop(status, stop);
    }
    run.leave_landing();
    let stop = match next(run) {
        Move::Fail(stop) => stop,
        _ => Stop::new(Cause::NoFix, "the review failed"),
    };
    held.stop(Status::Failed, Some(stop))
}

/// The dismissals that hold for the commit that is checked out, or for the last one of `run`.
pub fn in_force(repo: &Repo, run: Option<&Run>) -> Result<Vec<InForce>> {
    let (rulings, objects) = (Rulings::load(&Store::new(&repo.common_dir))?, repo.objects()?);
    let head = run.map_or(repo.head().map(|it| &it.commit), |run| Ok(&run.head))?;
    let base = &match run {
        Some(run) => run.base.clone(),
        None => match repo.destination(None, head) {
            Ok(destination) => repo.nearest_fork_point(&destination.base, head)?,
            Err(_) => head.clone(),
        },
    };
    let change = objects.fingerprint(base, head)?.change;
    let dismissals =
        Code::new(&objects, head, &change, objects.changed_paths(base, head)?).dismissals(&rulings);
    let entries = dismissals.into_iter().map(|(dismissed, held)| InForce {
        dismissed,
        place: held.location(),
        severity: held.complaint().severity,
        text: held.complaint().text.clone(),
    });
    Ok(entries.collect())
}
