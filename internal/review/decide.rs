//! Closing a round. Nothing else sets `Round::passed`, so a false pass could come only from here.
//!
//! A round closes on a failed check, on its reviewers' verdicts, or on verdicts that are carried from
//! another run. After a dismissal it is decided again. A pass always comes from [`apply_gate`], or is
//! the unchanged outcome of the round that was carried.

use std::collections::HashMap;

use jiff::Timestamp;

use super::dismissals::apply_dismissals;
use super::inputs::BriefInputs;
use super::plan::ReviewPlan;
use super::session::{ReviewAgents, ReviewSession, current_round, current_round_mut};
use crate::agents::{Decision, SeatVote, StopReason};
use crate::base::{FindingId, Location, Result, Role, text};
use crate::git::{self, Objects, Repo};
use crate::run::store::Store;
use crate::run::{Cause, Event, Finding, LockedRun, Resolution, Round, Rulings, Run, Seat, Status};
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
    apply_dismissals(&mut run.rounds, &inputs.rulings, &inputs.objects, &inputs.change);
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
    if let Some((round, earlier)) = run.rounds.split_last_mut() {
        round.disagreements = roles_that_disagree(round);
        number_findings(round, earlier);
        link_repeats(round, earlier, &inputs.objects)?;
        round.notes.extend(decision.notes);
        round.passed = Some(decision.passed);
        round.closed = Some(Timestamp::now());
    }
    run.number_objections();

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
    run.number_objections();
    announce_closed(locked)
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
    apply_dismissals(&mut run.rounds, &rulings, &objects, &change);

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
            "the outcome now depends on a reviewer that gave no verdict, so the reviewers are to be asked again",
        ));
    };
    // In these two cases the run's status has to be renewed even if the round's outcome is the same.
    let waited_for_a_person = matches!(run.cause(), Some(Cause::NeedsInput | Cause::Secret));
    let is_overturned = run.status == Status::Passed
        && verdicts::overturned_reason(&History::including(repo, run)?, run).is_some();

    let round = current_round_mut(run)?;
    if passed && round.tainted {
        return Ok(Redecided::AskAgain(
            "nothing stands, but a reviewer changed the checkout, so the reviewers are to be asked again",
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

/// Gives a round's findings their ids, and notes on each which seats cited its line.
pub fn number_findings(round: &mut Round, earlier: &[Round]) {
    let mut seats_by_place: HashMap<Location, Vec<Seat>> = HashMap::new();
    for (reviewer, finding) in round.placed_findings() {
        let Some(place) = &finding.at else { continue };
        let seat = Seat { role: reviewer.role.clone(), index: reviewer.index };
        let seats = seats_by_place.entry(place.clone()).or_default();
        if seats.last() != Some(&seat) {
            seats.push(seat);
        }
    }
    for (number, finding) in (count_findings(earlier) + 1..).zip(round.placed_findings_mut()) {
        finding.id = Some(FindingId::F(number));
        if let Some(place) = &finding.at {
            finding.cited_by = seats_by_place.get(place).cloned().unwrap_or_default();
        }
    }
}

fn count_findings(rounds: &[Round]) -> u32 {
    rounds.iter().flat_map(Round::placed_findings).count() as u32
}

/// The findings of earlier rounds, oldest first, by the place that their lines have moved to.
type EarlierFindings<'a> = HashMap<Location, Vec<(Seat, &'a Finding)>>;

/// Sets `repeat_of` on each finding that an earlier round has raised.
fn link_repeats(round: &mut Round, earlier: &[Round], objects: &Objects) -> Result<()> {
    if round.placed_findings().next().is_none() {
        return Ok(());
    }
    let mut by_place = EarlierFindings::new();
    for old_round in earlier {
        let places: Vec<Location> = old_round.places().cloned().collect();
        let places_now = git::follow_lines(objects, &old_round.head, &round.head, &places)?;
        for ((reviewer, finding), place) in old_round.placed_findings().zip(places_now) {
            if let Some(place) = place {
                let seat = Seat { role: reviewer.role.clone(), index: reviewer.index };
                by_place.entry(place).or_default().push((seat, finding));
            }
        }
    }

    let known_numbers = 1..=count_findings(earlier);
    for reviewer in &mut round.reviewers {
        let seat = Seat { role: reviewer.role.clone(), index: reviewer.index };
        for finding in reviewer.findings.iter_mut().filter(|finding| finding.is_placed()) {
            // The reviewer's own word counts, if it names a finding that exists.
            if !finding.repeat_of.is_some_and(|id| known_numbers.contains(&id.number())) {
                finding.repeat_of = closest_match(finding, &seat, &by_place);
            }
        }
    }
    Ok(())
}

/// The earlier finding that makes the same complaint within three lines. The same line is preferred,
/// then the same role, then the same seat, and then the newest.
fn closest_match(finding: &Finding, seat: &Seat, earlier: &EarlierFindings) -> Option<FindingId> {
    /// One line may have had thousands of findings, and comparing all pairs would be too slow.
    const MOST_COMPARED: usize = 64;

    let place = finding.at.as_ref()?;
    let mut matches = Vec::new();
    for line in place.line.saturating_sub(3)..=place.line.saturating_add(3) {
        let is_same_line = line == place.line;
        let Some(candidates) = earlier.get(&Location { line, ..place.clone() }) else {
            continue;
        };
        for (old_seat, old) in candidates.iter().rev().take(MOST_COMPARED) {
            // Once a defect is mended, the same complaint about a neighbouring line is a new one.
            let is_mended_elsewhere = !is_same_line && old.resolution == Some(Resolution::Applied);
            if !is_mended_elsewhere && old.is_worded_like(finding) {
                matches.push((is_same_line, old_seat.role == seat.role, old_seat == seat, old.id));
            }
        }
    }
    let (.., id) = matches.into_iter().max()?;
    id
}
