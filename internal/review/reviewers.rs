//! Asking every reviewer of the round that has no verdict yet, and making sure that none of them
//! has changed the checkout that they share.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::inputs::{BriefInputs, secrets_in};
use super::session::{ReviewSession, ReviewerSeat, current_round, current_round_mut, round_dir};
use super::{decide, reuse};
use crate::agents::answers::Words;
use crate::agents::{
    Call, Dispatcher, Mode, PartKeys, ReviewerSet, SeatCalls, SeatReview, SeatSpec, StopReason,
};
use crate::base::{Result, text};
use crate::run::{
    Agent, Cause, CheckoutOwner, Event, LockedRun, Reviewer, Round, Run, Spent, Stop,
};

/// Gets the round's verdicts, and closes it.
pub async fn review(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    dispatcher: &mut Dispatcher,
) -> Result<(), StopReason> {
    let inputs = BriefInputs::of_newest_commit(session, &locked.run)?;
    if let Some(why) = inputs.why_unreadable() {
        let message = format!("nothing is left to review: {why}");
        return Err(StopReason::Failed(Stop::new(Cause::NothingToRead, message)));
    }
    reuse::take_unfinished(session, locked, &inputs)?;
    add_pending_seats(session, locked)?;
    let secrets = secrets_in(&session.repo, &locked.run, &session.plan, &inputs.head)?;
    current_round_mut(&mut locked.run)?.secrets = secrets;

    // A reviewer whose process was killed may have changed the checkout.
    if locked.run.awaiting.is_empty() && dispatcher.calls_started() > 0 {
        undo_tampering(session, locked, dispatcher, &inputs)?;
    }

    let asked = ask_pending_seats(session, locked, dispatcher, &inputs).await;
    match &asked {
        // The host's reviewers are still at work in the checkout.
        Err(StopReason::Awaiting(entries)) if !entries.is_empty() => return asked,
        Err(StopReason::Error(_)) => {
            // Resuming looks at the checkout again, so the first error is the one to report.
            let _ = undo_tampering(session, locked, dispatcher, &inputs);
            return asked;
        }
        _ => {}
    }
    // `receipt` leaves it to the next `step` to set approvals aside, and to say so.
    if dispatcher.mode() == Mode::Collect && !tampered_files(session, &locked.run)?.is_empty() {
        return Ok(());
    }
    if let Some(message) = undo_tampering(session, locked, dispatcher, &inputs)? {
        return Err(StopReason::unfinished(Cause::CheckoutChanged, message));
    }
    asked?;
    decide::close_on_reviews(session, locked, &inputs)
}

fn seat_dir(round: &Round, seat: &ReviewerSeat) -> PathBuf {
    round_dir(round.round).join(seat.role.as_str()).join(seat.index.to_string())
}

fn position_in(round: &Round, seat: &ReviewerSeat) -> Option<usize> {
    round.reviewers.iter().position(|other| other.role == seat.role && other.index == seat.index)
}

/// Gives every reviewer a blank seat in the round's record, except those that have a verdict there.
fn add_pending_seats(session: &ReviewSession, locked: &mut LockedRun<Run>) -> Result<()> {
    let round = current_round_mut(&mut locked.run)?;
    if round.reviewers.is_empty() {
        locked.reporter.emit(Event::ReviewersSeated {
            round: round.round,
            head: round.head.clone(),
            reviewers: session.agents.reviewers.len(),
        });
    }
    for seat in &session.agents.reviewers {
        let agent = Call::unanswered(&seat.agent);
        let return_path = seat_dir(round, seat).join("return.md");
        let pending = Reviewer::unheard(seat.role.clone(), seat.index, agent, return_path);
        match position_in(round, seat) {
            None => round.reviewers.push(pending),
            Some(position) if round.reviewers[position].passed.is_none() => {
                round.reviewers[position] = pending;
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// A seat with no verdict, and the calls that would get one.
struct PendingSeat {
    /// In the round's `reviewers`.
    position: usize,
    calls: SeatCalls,
}

/// Records each answer as it arrives. It is an error if some call has neither answered nor failed.
async fn ask_pending_seats(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    dispatcher: &mut Dispatcher,
    inputs: &BriefInputs,
) -> Result<(), StopReason> {
    let retry = session.retries_failed_calls(dispatcher);
    let pending = prepare_calls(session, &mut locked.run, inputs, retry)?;
    let tree = inputs.tree();
    let mut reviewers = ReviewerSet::new(locked.run.review.block_on.value);
    for seat in &pending {
        reviewers.add(&seat.calls, &tree);
    }
    if reviewers.uses_checkout() {
        let work = round_dir(current_round(&locked.run)?.round);
        session.check_out_for_reading(locked, dispatcher, &work, &inputs.head)?;
    }

    let mut save_progress = |reviews: &[SeatReview], spent: Spent| {
        record_answers(&mut locked.run, inputs, &pending, reviews, spent)?;
        locked.save()
    };
    let outcome = reviewers.ask(dispatcher, &mut save_progress).await?;
    record_answers(&mut locked.run, inputs, &pending, &outcome.seats, dispatcher.spent())?;
    StopReason::unless_settled(&outcome.calls)
}

/// Writes a brief for each seat with no verdict, and notes in the round what those briefs show.
fn prepare_calls(
    session: &ReviewSession,
    run: &mut Run,
    inputs: &BriefInputs,
    retry: bool,
) -> Result<Vec<PendingSeat>> {
    let round = current_round(run)?;
    let mut pending = Vec::new();
    let mut dropped_files = BTreeSet::new();
    let mut uses_patch_file = false;
    for seat in &session.agents.reviewers {
        let Some(position) = position_in(round, seat) else {
            continue;
        };
        if round.reviewers[position].passed.is_some() {
            continue;
        }
        let briefs = inputs.reviewer_briefs(session, run, seat)?;
        dropped_files.extend(briefs.dropped.iter().cloned());
        uses_patch_file |= briefs.patch.is_some();
        let spec = SeatSpec {
            dir: seat_dir(round, seat),
            keys: PartKeys::Numbered,
            agent: &seat.agent,
            role: &seat.role,
            index: seat.index,
            round: round.round,
            title: seat.role.to_string(),
            retry,
            checkout: Some(session.workspace.path()),
            words: Words::of(&seat.role),
        };
        let mut calls = SeatCalls::new(spec, briefs);
        calls.give_workbench(session.workbench_for(&seat.agent, run));
        pending.push(PendingSeat { position, calls });
    }

    let round = current_round_mut(run)?;
    if round.files.is_empty() {
        round.files = inputs.coverage(&dropped_files, uses_patch_file);
    }
    for seat in &pending {
        let record = &mut round.reviewers[seat.position];
        record.brief = Some(record.return_path.with_file_name("brief.md"));
    }
    Ok(pending)
}

fn record_answers(
    run: &mut Run,
    inputs: &BriefInputs,
    pending: &[PendingSeat],
    reviews: &[SeatReview],
    spent: Spent,
) -> Result<()> {
    run.spent = spent;
    let round = current_round_mut(run)?;
    for (seat, review) in pending.iter().zip(reviews) {
        let record = &mut round.reviewers[seat.position];
        review.record_in(record);
        inputs.mark_missing_lines(&mut record.findings);
    }
    Ok(())
}

/// What has changed in the checkout since it was set up for the round's reviewers.
fn tampered_files(session: &ReviewSession, run: &Run) -> Result<Vec<String>> {
    let owner = CheckoutOwner::new(run, round_dir(current_round(run)?.round));
    session.workspace.changes(&owner, run.tip())
}

/// Restores the checkout if a reviewer has changed it. The others may then have approved something
/// that is not the commit, so approvals are set aside, unless the round fails with them too.
/// Returns what to tell the user if they were.
fn undo_tampering(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
    dispatcher: &mut Dispatcher,
    inputs: &BriefInputs,
) -> Result<Option<String>> {
    let files = tampered_files(session, &locked.run)?;
    if files.is_empty() {
        return Ok(None);
    }
    let files = text::one_line(&files.join(", "), 200);
    let message = format!("a reviewer changed the checkout ({files})");
    let decision = decide::decision_so_far(session, &mut locked.run, inputs);
    let fails_anyway = decision.is_some_and(|decision| !decision.passed);

    let round = current_round_mut(&mut locked.run)?;
    let work = round_dir(round.round);
    let mut note = format!("{message}; that change was undone");
    if fails_anyway {
        round.tainted = true;
    } else {
        note += ", and the approvals were set aside";
        set_approvals_aside(round, dispatcher, &message)?;
    }
    if !round.notes.contains(&note) {
        round.notes.push(note);
    }

    // Save first. If we were killed after restoring the checkout, the approvals would count again.
    locked.run.spent = dispatcher.spent();
    locked.save()?;
    session.check_out(locked, &work, &inputs.head)?;
    Ok(if fails_anyway { None } else { Some(message) })
}

/// Blanks every seat that has not failed the round, so that it is asked afresh.
fn set_approvals_aside(round: &mut Round, dispatcher: &mut Dispatcher, why: &str) -> Result<()> {
    let whole_round = round_dir(round.round);
    for seat in &mut round.reviewers {
        if seat.passed == Some(false) {
            continue;
        }
        dispatcher.discard_answers(seat.return_path.parent().unwrap_or(&whole_round))?;
        let agent = Agent { error: Some(format!("set aside: {why}")), ..seat.agent.clone() };
        let blank =
            Reviewer::unheard(seat.role.clone(), seat.index, agent, seat.return_path.clone());
        *seat = Reviewer { brief: seat.brief.take(), ..blank };
    }
    Ok(())
}
