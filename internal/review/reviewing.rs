//! A review round: asking every seat that has no verdict, and watching the checkout meanwhile.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::LockedRun;
use super::closing;
use super::crew::Member;
use super::evidence::{BriefInputs, secrets_in};
use super::session::{Review, Session, current, round_dir};
use crate::agents::answers::{Return, Words};
use crate::agents::prompts::Patch;
use crate::agents::runners::Access;
use crate::agents::{Call, CallResult, Mode, RawAnswer, State, StopReason, keep_brief};
use crate::base::{Result, secrets, text};
use crate::process;
use crate::run::store::{self, RunDir};
use crate::run::{Agent, Cause, Event, Reviewer, Run, Stop};

/// The calls for the seats that have no verdict. A seat that reads the change in parts has several.
#[derive(Default)]
struct Batch {
    calls: Vec<Call>,
    /// A seat's position in the round, and its calls.
    seats: Vec<(usize, Range<usize>)>,
    patches: Vec<Patch>,
    dropped: BTreeSet<String>,
}

fn seat_dir(round: u32, member: &Member) -> PathBuf {
    round_dir(round).join(member.role.as_str()).join(member.index.to_string())
}

impl Review {
    /// Whether the first thing that a new `run` does is to put reviewers in the checkout.
    pub(super) fn begins_with_readers(&self, run: &Run) -> bool {
        let mut reviewers = self.crew.reviewers.iter();
        reviewers.any(|member| member.agent.runner().has_tools())
            && self.plan.carried.is_none()
            && run.task.is_none()
            && run.checks().is_empty()
    }

    /// Does ahead of time what they would have to wait for. Whatever fails is tried again when it is needed.
    pub(super) fn expect_readers(&self, dir: &RunDir) {
        process::expect_children();
        let seats = self.crew.reviewers.iter();
        for place in seats.flat_map(|member| dir.place(seat_dir(1, member))) {
            let _ = std::fs::create_dir_all(place);
        }
    }
}

impl Session<'_> {
    pub(super) async fn review(&mut self) -> Result<(), StopReason> {
        let evidence = self.evidence()?;
        if let Some(why) = evidence.unreadable() {
            let message = format!("nothing is left to review: {why}");
            return Err(StopReason::Failed(Stop::new(Cause::NothingToRead, message)));
        }
        self.seat_everyone()?;
        let found = secrets_in(self.repo, &self.held.run, self.plan, &evidence.head)?;
        current(&mut self.held.run)?.secrets = found;
        // A reviewer of a process that died may have changed the checkout.
        if self.held.run.awaiting.is_empty() && self.desk.begun() > 0 {
            self.void_if_changed(&evidence)?;
        }
        match self.ask_reviewers(&evidence).await {
            Err(StopReason::Awaiting(entries)) if !entries.is_empty() => {
                return Err(StopReason::Awaiting(entries));
            }
            Err(StopReason::Error(error)) => {
                // Resuming looks at the checkout again, so the first error is the one to report.
                let _ = self.void_if_changed(&evidence);
                return Err(error.into());
            }
            // A receipt leaves it to the next step to set approvals aside, and to say so.
            _ if self.desk.mode() == Mode::Collect && !self.changes(&evidence)?.is_empty() => {
                return Ok(());
            }
            asked => match self.void_if_changed(&evidence)? {
                Some(changed) => {
                    return Err(StopReason::unfinished(Cause::CheckoutChanged, changed));
                }
                None => asked?,
            },
        }
        evidence.lift(&mut self.held.run);
        if closing::decide(&self.held.run, self.crew).is_none() {
            let seats = current(&mut self.held.run)?.reviewers.iter();
            let silent =
                text::count(seats.filter(|seat| seat.passed.is_none()).count(), "reviewer");
            return Err(StopReason::unfinished(
                Cause::NoVerdict,
                format!("no verdict from {silent}"),
            ));
        }
        closing::close(&mut self.held.run, self.crew, &evidence.objects)?;
        self.announce_closing()?;
        let round = current(&mut self.held.run)?;
        round.notes.iter().for_each(|note| self.held.reporter.note(note));
        // A pass is written a moment later, together with its landing.
        if round.passed == Some(false) || self.held.run.has_unlanded_commits() {
            self.save()?;
        }
        Ok(())
    }

    /// Gives every member of the crew a seat in the round, keeping the verdicts that are there.
    fn seat_everyone(&mut self) -> Result<()> {
        let round = current(&mut self.held.run)?;
        if round.reviewers.is_empty() {
            self.held.reporter.emit(Event::ReviewersSeated {
                round: round.round,
                head: round.head.clone(),
                reviewers: self.crew.reviewers.len(),
            });
        }
        for member in &self.crew.reviewers {
            let path = seat_dir(round.round, member).join("return.md");
            let fresh = Reviewer::unheard(
                member.role.clone(),
                member.index,
                Call::unanswered(&member.agent),
                path,
            );
            match round
                .reviewers
                .iter_mut()
                .find(|seat| seat.role == member.role && seat.index == member.index)
            {
                Some(seat) if seat.passed.is_some() => {}
                Some(seat) => *seat = fresh,
                None => round.reviewers.push(fresh),
            }
        }
        Ok(())
    }

    fn batch(&mut self, evidence: &BriefInputs) -> Result<Batch> {
        let mut batch = Batch::default();
        let (run, patch_file) = (&self.held.run, self.workspace.patch_file());
        let Some(round) = run.rounds.last() else {
            return Ok(batch);
        };
        for member in &self.crew.reviewers {
            let is_open = |seat: &Reviewer| {
                seat.role == member.role && seat.index == member.index && seat.passed.is_none()
            };
            let Some(position) = round.reviewers.iter().position(is_open) else {
                continue;
            };
            let briefs = evidence.briefs(run, self.plan, member, &patch_file)?;
            let (first, count, dir) =
                (batch.calls.len(), briefs.parts.len(), seat_dir(round.round, member));
            if count > 1 {
                let all = secrets::mask(&briefs.parts.join("\n\n"));
                keep_brief(&self.held.dir, &dir.join("brief.md"), &all, &all)?;
            }
            for (part, brief) in (1..).zip(briefs.parts) {
                let (key, title) = match count {
                    1 => (dir.clone(), member.role.to_string()),
                    _ => (
                        dir.join(format!("part-{part}-of-{count}")),
                        format!("{} {part}/{count}", member.role),
                    ),
                };
                let has_tools = member.agent.runner().has_tools();
                batch.calls.push(Call {
                    access: if has_tools {
                        Access::Read(self.workspace.path())
                    } else {
                        Access::Text
                    },
                    attachments: briefs.patch.as_ref().and(patch_file.parent()).map(Path::to_owned),
                    is_review: true,
                    patch_code: briefs.patch.as_ref().map(|patch| patch.code.clone()),
                    index: member.index,
                    round: round.round,
                    retry: self.retry,
                    title,
                    ..Call::new(key, &member.agent, &member.role, brief)
                });
            }
            batch.seats.push((position, first..batch.calls.len()));
            batch.dropped.extend(briefs.dropped);
            batch.patches.extend(briefs.patch);
        }
        Ok(batch)
    }

    /// Asks the seats with no verdict. It halts if they could not all be heard out.
    async fn ask_reviewers(&mut self, evidence: &BriefInputs) -> Result<(), StopReason> {
        let batch = self.batch(evidence)?;
        let round = current(&mut self.held.run)?;
        let work = round_dir(round.round);
        if round.files.is_empty() {
            round.files = evidence.coverage(&batch.dropped, !batch.patches.is_empty());
        }
        for (position, _) in &batch.seats {
            let seat = &mut round.reviewers[*position];
            seat.brief = Some(seat.return_path.with_file_name("brief.md"));
        }
        if batch.calls.iter().any(|call| call.access != Access::Text) {
            self.open_to_readers(&work, &evidence.head)?;
        }
        for patch in &batch.patches {
            // Replaced whole, since a host's reviewer may be reading it.
            store::write_atomic(&patch.path, &patch.text)?;
        }

        let (tree, block_on) = (evidence.tree(), self.held.run.review.block_on.value);
        let read = |said: RawAnswer| said.as_return(&tree, block_on, Words::of(&said.call.role));
        let held = &mut *self.held;
        let seat_answers = |held: &mut LockedRun, slots: &[CallResult<Return>]| -> Result<()> {
            for (position, calls) in &batch.seats {
                let seat = &mut current(&mut held.run)?.reviewers[*position];
                if let Some(joined) = hear(seat, &slots[calls.clone()]) {
                    held.dir.write(&seat.return_path, joined)?;
                }
                evidence.mark_missing_lines(&mut seat.findings);
            }
            Ok(())
        };
        let mut on_answers = |slots: &[CallResult<Return>], spent| {
            seat_answers(held, slots)?;
            held.run.spent = spent;
            held.save()
        };
        let outcome = self.desk.ask_without_settling(&batch.calls, &read, &mut on_answers).await?;
        seat_answers(self.held, &outcome.slots)?;
        self.held.run.spent = self.desk.spent();
        StopReason::unless_settled(&outcome)
    }

    fn changes(&mut self, evidence: &BriefInputs) -> Result<Vec<String>> {
        let work = round_dir(current(&mut self.held.run)?.round);
        self.workspace.changes(&self.label(&work), &evidence.head)
    }

    /// If a reviewer changed the checkout, the others may have approved something that is not the
    /// commit. Failing verdicts stand; approvals are set aside unless the round fails regardless.
    fn void_if_changed(&mut self, evidence: &BriefInputs) -> Result<Option<String>> {
        let changes = self.changes(evidence)?;
        if changes.is_empty() {
            return Ok(None);
        }
        let message = format!(
            "a reviewer changed the checkout ({})",
            text::one_line(&changes.join(", "), 200)
        );
        evidence.lift(&mut self.held.run);
        let fails_regardless =
            closing::decide(&self.held.run, self.crew).is_some_and(|decision| !decision.passed);
        let round = current(&mut self.held.run)?;
        let approvals = if fails_regardless { "" } else { ", and the approvals were set aside" };
        let note = format!("{message}; the change was taken out{approvals}");
        if !round.notes.contains(&note) {
            round.notes.push(note);
        }
        let work = round_dir(round.round);
        round.tainted |= fails_regardless;
        if !fails_regardless {
            for seat in round.reviewers.iter_mut().filter(|seat| seat.passed != Some(false)) {
                self.desk.void(seat.return_path.parent().unwrap_or(&work))?;
                let agent =
                    Agent { error: Some(format!("set aside: {message}")), ..seat.agent.clone() };
                *seat = Reviewer {
                    brief: seat.brief.take(),
                    ..Reviewer::unheard(
                        seat.role.clone(),
                        seat.index,
                        agent,
                        seat.return_path.clone(),
                    )
                };
            }
        }
        // The evidence is only cleared away once what follows from it is on disk.
        self.save()?;
        self.set_up(&work, &evidence.head)?;
        Ok((!fails_regardless).then_some(message))
    }
}

/// Fills a seat from its calls. It passes only if every part does, and a part that fails decides
/// once the others have ended. For a seat of several parts, returns their texts joined.
fn hear<'s>(seat: &mut Reviewer, slots: &'s [CallResult<Return>]) -> Option<String> {
    seat.agent = slots.iter().map(|slot| slot.agent.clone()).reduce(Agent::and)?;
    let answer = |slot: &'s CallResult<Return>| match &slot.state {
        State::Answered { value, text } => Some((value, text.as_str())),
        _ => None,
    };
    let (parts, texts): (Vec<&Return>, Vec<&str>) = slots.iter().filter_map(answer).unzip();
    let verdicts = parts.iter().map(|part| part.verdict);
    let verdict = verdicts.min_by_key(|verdict| verdict.passed())?;
    let is_needed = |slot: &CallResult<Return>| match slot.state {
        State::Answered { .. } => false,
        State::Failed => verdict.passed(),
        State::Open | State::Awaited(_) => true,
    };
    if slots.iter().any(is_needed) {
        return None;
    }
    seat.agent.error = None;
    seat.answered.get_or_insert_with(jiff::Timestamp::now);
    (seat.verdict, seat.passed) = (Some(verdict.word().to_owned()), Some(verdict.passed()));
    let mut seen = BTreeSet::new();
    let mut placed = Vec::new();
    let mut objections = Vec::new();
    let mut notes = Vec::new();
    for finding in parts.iter().flat_map(|part| &part.findings) {
        if !seen.insert((&finding.at, finding.severity, &finding.text)) {
            continue;
        }
        if finding.is_placed() {
            placed.push(finding.clone());
        } else if finding.blocking {
            objections.push(finding.to_objection());
        } else {
            notes.push(finding.wording());
        }
    }
    seat.findings = placed;
    seat.findings.extend(objections);
    let mut reasons = Vec::new();
    for part in &parts {
        reasons.extend(part.reason.clone());
        notes.extend(part.notes.clone());
    }
    seat.reason = joined_lines(&reasons);
    seat.notes = joined_lines(&notes);
    (parts.len() > 1).then(|| texts.join("\n\n---\n\n"))
}

fn joined_lines(texts: &[String]) -> Option<String> {
    if texts.is_empty() {
        return None;
    }
    Some(texts.join("\n"))
}
