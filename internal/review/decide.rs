//! Closing a round. Nothing else sets `Round::passed`, so a false pass could come only from here.
//!
//! A round closes on a failed check, on its reviewers' verdicts, or on verdicts that are carried from
//! another run. After a dismissal it is decided again. A pass always comes from [`apply_gate`], or is
//! the unchanged outcome of the round that was carried.

use jiff::Timestamp;

use super::dismissals::apply_dismissals;
use super::inputs::BriefInputs;
use super::plan::ReviewPlan;
use super::repeats::{link_repeats, unraised};
use super::session::{ReviewAgents, ReviewSession, current_round, current_round_mut};
use crate::agents::{Decision, SeatVote, StopReason};
use crate::base::{Result, Role, text};
use crate::git::{Objects, Repo};
use crate::run::store::Store;
use crate::run::{Cause, Event, LockedRun, Round, Rulings, Run, Status};
use crate::verdicts::{self, History};

/// What the gate makes of the last round: every role must pass. `None` while that depends on a seat
/// with no verdict, which is never an approval.
fn apply_gate(run: &Run, agents: &ReviewAgents) -> Option<Decision> {
    let round = run.rounds.last()?;
    if round.reviewers.is_empty() {
        return None;
    }
    // No number of approvals answers a question, or takes a secret out of the history.
    let mut passed = !round.has_open_question() && round.blocking_secret().is_none();
    let mut notes = Vec::new();
    let mut is_undecided = false;
    // A role that needs a number of approvals and cannot get it fails the round, whoever is still silent.
    let mut has_lost_a_quorum = false;
    for role in roles(round) {
        let gate = agents.gate(run, role);
        let Some(decision) = gate.decide(&votes(round, role)) else {
            is_undecided = true;
            continue;
        };
        passed &= decision.passed;
        has_lost_a_quorum |= !decision.passed && gate.require.is_some();
        notes.extend(decision.notes.iter().map(|note| format!("{role}: {note}")));
    }
    if is_undecided && !has_lost_a_quorum {
        return None;
    }
    Some(Decision { passed, notes })
}

/// The roles of a round, in the order of its seats.
fn roles(round: &Round) -> Vec<&Role> {
    let mut roles = Vec::new();
    for seat in &round.reviewers {
        if !roles.contains(&&seat.role) {
            roles.push(&seat.role);
        }
    }
    roles
}

fn votes(round: &Round, role: &Role) -> Vec<SeatVote> {
    let seats = round.reviewers.iter().filter(|seat| seat.role == *role);
    seats
        .map(|seat| SeatVote {
            who: seat.agent.label(),
            passed: seat.vote(),
            lineage: seat.agent.lineage.clone(),
        })
        .collect()
}

/// Applies the user's dismissals to the round's findings, and then the gate. It closes nothing.
pub fn decision_so_far(
    session: &ReviewSession,
    run: &mut Run,
    inputs: &BriefInputs,
) -> Option<Decision> {
    apply_dismissals(run, &inputs.rulings, &inputs.objects, &inputs.change);
    apply_gate(run, &session.agents)
}

pub fn close_on_failed_check(locked: &mut LockedRun<Run>) -> Result<()> {
    let round = current_round_mut(&mut locked.run)?;
    round.passed = Some(false);
    round.closed = Some(Timestamp::now());
    announce_closed(locked)
}

/// Closes the round on its reviewers' verdicts, or stops the run if a missing one could change that.
pub fn close_on_reviews(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    inputs: &BriefInputs,
) -> Result<(), StopReason> {
    let run = &mut locked.run;
    let Some(decision) = decision_so_far(session, run, inputs) else {
        let silent = current_round(run)?.reviewers.iter().filter(|seat| seat.passed.is_none());
        let message = format!("no verdict from {}", text::count(silent.count(), "reviewer"));
        return Err(StopReason::unfinished(Cause::NoVerdict, message));
    };
    let round = current_round_mut(run)?;
    round.disagreements = roles_that_disagree(round);
    round.notes.extend(decision.notes);
    round.passed = Some(decision.passed);
    round.closed = Some(Timestamp::now());
    relate_to_earlier_rounds(run, &inputs.objects)?;

    announce_closed(locked)?;
    for note in &current_round(&locked.run)?.notes {
        locked.reporter.note(note);
    }
    Ok(())
}

/// Closes a round whose seats have been copied from `paid`, another run's round on the same change.
pub fn close_carried(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    inputs: &BriefInputs,
    paid: &Round,
) -> Result<()> {
    let run = &mut locked.run;
    let passes_now = decision_so_far(session, run, inputs).is_some_and(|decision| decision.passed);
    let round = current_round_mut(run)?;
    round.passed = paid.passed;
    round.closed = paid.closed;
    // The old outcome may not hold: dismissals come and go, and secrets depend on the commits.
    if has_dismissals_or_secrets(paid) || has_dismissals_or_secrets(round) {
        round.passed = Some(passes_now && !round.tainted);
        round.review_again = passes_now && round.tainted;
        round.regated = paid.regated.saturating_add(1);
        round.stands_alone = true;
    }
    relate_to_earlier_rounds(run, &inputs.objects)?;
    announce_closed(locked)
}

/// Gives the findings of the round that has just closed their ids, and notes what it has made of earlier ones.
fn relate_to_earlier_rounds(run: &mut Run, objects: &Objects) -> Result<()> {
    run.number_findings();
    link_repeats(run, objects)?;
    current_round_mut(run)?.unraised = unraised(run, objects);
    Ok(())
}

fn has_dismissals_or_secrets(round: &Round) -> bool {
    round.dismissals().next().is_some() || !round.secrets.is_empty()
}

fn announce_closed(locked: &LockedRun<Run>) -> Result<()> {
    let round = current_round(&locked.run)?;
    let passed = round.passed == Some(true);
    locked.reporter.emit(Event::RoundClosed { phase: None, round: round.round, passed });
    Ok(())
}

/// What a dismissal, or taking one back, has made of a run's last round.
pub enum Redecided {
    Unchanged,
    Passed,
    Failed,
    /// Only a new review can say, for this reason.
    AskAgain(&'static str),
}

/// Decides the last round again, with the dismissals as they are now. No model is called.
pub fn decide_again(repo: &Repo, run: &mut Run, plan: &ReviewPlan) -> Result<Redecided> {
    let objects = repo.objects()?;
    let rulings = Rulings::load(&Store::new(&repo.common_dir))?;
    let change = objects.fingerprint(&run.base, &run.head)?.change;
    apply_dismissals(run, &rulings, &objects, &change);

    let has_stopped = matches!(run.status, Status::Failed | Status::Passed | Status::Unfinished);
    let is_closed = run.rounds.last().is_some_and(|round| round.passed.is_some());
    let has_unreviewed_fix = *run.tip() != run.head;
    if !has_stopped || !is_closed || has_unreviewed_fix {
        return Ok(Redecided::Unchanged);
    }

    let Some(Decision { passed, .. }) = apply_gate(run, &ReviewAgents::admit(run, plan)?) else {
        if run.status == Status::Passed {
            current_round_mut(run)?.passed = Some(false);
            run.leave_landing();
        }
        return Ok(Redecided::AskAgain(
            "the outcome now depends on a verdict that has not been given, so the reviewers must be asked again",
        ));
    };
    // In these two cases the run's status has to be renewed even if the round's outcome is the same.
    let waited_for_a_person = matches!(run.cause(), Some(Cause::NeedsInput | Cause::Secret));
    let is_overturned = run.status == Status::Passed
        && verdicts::overturned_reason(&History::including(repo, run)?, run).is_some();

    let round = current_round_mut(run)?;
    if passed && round.tainted {
        return Ok(Redecided::AskAgain(
            "nothing blocks, but a reviewer changed the checkout, so the reviewers must be asked again",
        ));
    }
    if round.passed == Some(passed) && !waited_for_a_person && !is_overturned {
        return Ok(Redecided::Unchanged);
    }
    round.passed = Some(passed);
    round.regated = round.regated.saturating_add(1);
    round.stands_alone |= passed && round.carried_from.is_some();
    round.review_again = false;
    round.steering = None;
    if passed {
        return Ok(Redecided::Passed);
    }
    run.leave_landing();
    Ok(Redecided::Failed)
}

/// The roles with both a passing and a failing verdict.
fn roles_that_disagree(round: &Round) -> Vec<Role> {
    let mut disagreeing = Vec::new();
    for role in roles(round) {
        let seats = round.reviewers.iter().filter(|seat| seat.role == *role);
        let verdicts: Vec<bool> = seats.filter_map(|seat| seat.passed).collect();
        if verdicts.contains(&true) && verdicts.contains(&false) {
            disagreeing.push(role.clone());
        }
    }
    disagreeing
}
