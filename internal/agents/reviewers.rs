//! Asking a set of reviewers, for a branch, a pipeline's vote or a calibration alike.
//!
//! A reviewer's seat is one call, or several if the change is too large for one brief. This file
//! turns briefs into those calls, and joins their answers into one review for each seat.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::answers::{Return, Tree, Words};
use super::call::{BatchOutcome, Call, CallResult, CallState, ParseFailure, RawAnswer};
use super::dispatch::Dispatcher;
use super::files::write_brief;
use super::prompts::{Briefs, Patch};
use super::runners::{Access, Admitted, Workbench};
use crate::base::{Result, Role, Severity, secrets, text};
use crate::run::store::{self, RunDir};
use crate::run::{Agent, Finding, Reviewer, Spent, Verdict};

/// Who sits in a seat, and where its files go.
pub struct SeatSpec<'a> {
    /// Relative to the run's directory.
    pub dir: PathBuf,
    pub keys: PartKeys,
    pub agent: &'a Admitted,
    pub role: &'a Role,
    pub index: u32,
    pub round: u32,
    /// What progress lines call the seat.
    pub title: String,
    /// Whether a failure in an earlier process is tried again, or stands.
    pub retry: bool,
    /// The checkout that the agent may read, if it has tools.
    pub checkout: Option<PathBuf>,
    pub words: Words,
}

/// How a seat's calls are named in the ledger. Stored runs are resumed by these names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PartKeys {
    /// The seat's directory itself, or `part-2-of-3` inside it.
    Numbered,
    /// `INDEX-DIGEST` inside the directory, so that a changed brief is asked afresh.
    ByDigest,
}

/// The calls of one seat.
pub struct SeatCalls {
    pub calls: Vec<Call>,
    /// A review that the run's record already has. It is used instead of parsing the answer again,
    /// since a newer parser might disagree, and later work was built on it.
    pub recorded: Option<Return>,
    words: Words,
    patch: Option<Patch>,
    /// Where the parts' prompts and answers are also kept as one file each, for people to read.
    joined_dir: Option<PathBuf>,
}

impl SeatCalls {
    pub fn new(spec: SeatSpec, briefs: Briefs) -> Self {
        let access = match spec.checkout {
            Some(checkout) if spec.agent.runner().has_tools() => Access::Read(checkout),
            _ => Access::Text,
        };
        let patch = briefs.patch;
        let count = briefs.parts.len();
        let is_in_numbered_parts = spec.keys == PartKeys::Numbered && count > 1;

        let mut calls = Vec::new();
        for (part, brief) in (1..).zip(briefs.parts) {
            let mut key = spec.dir.clone();
            let mut title = spec.title.clone();
            if spec.keys == PartKeys::ByDigest {
                key.push(format!("{}-{:.8}", spec.index, text::digest(&brief)));
            } else if is_in_numbered_parts {
                key.push(format!("part-{part}-of-{count}"));
                title += &format!(" {part}/{count}");
            }
            let mut call = Call {
                is_review: true,
                access: access.clone(),
                index: spec.index,
                round: spec.round,
                retry: spec.retry,
                title,
                ..Call::new(key, spec.agent, spec.role, brief)
            };
            if let Some(patch) = &patch {
                call.patch_code = Some(patch.code.clone());
                call.attachments = patch.path.parent().map(Path::to_owned);
            }
            calls.push(call);
        }
        let joined_dir = if is_in_numbered_parts { Some(spec.dir) } else { None };
        Self { calls, recorded: None, words: spec.words, patch, joined_dir }
    }

    /// Lets the reviewer run commands.
    pub fn give_workbench(&mut self, workbench: Option<Workbench>) {
        for call in &mut self.calls {
            call.workbench.clone_from(&workbench);
        }
    }
}

/// Reviewers who are asked together.
pub struct ReviewerSet<'a> {
    block_on: Severity,
    seats: Vec<AddedSeat<'a>>,
    /// The calls of all the seats, in order.
    calls: Vec<Call>,
}

struct AddedSeat<'a> {
    seat: &'a SeatCalls,
    tree: &'a dyn Tree,
    /// Its calls' positions in the set's.
    positions: Range<usize>,
}

pub struct ReviewOutcome {
    /// In the order in which the seats were added.
    pub seats: Vec<SeatReview>,
    /// Where each call stands, for learning why a seat has no verdict yet.
    pub calls: BatchOutcome<Return>,
}

impl<'a> ReviewerSet<'a> {
    pub fn new(block_on: Severity) -> Self {
        Self { block_on, seats: Vec::new(), calls: Vec::new() }
    }

    /// `tree` has the files that the seat's findings may cite.
    pub fn add(&mut self, seat: &'a SeatCalls, tree: &'a dyn Tree) {
        let first = self.calls.len();
        self.calls.extend_from_slice(&seat.calls);
        self.seats.push(AddedSeat { seat, tree, positions: first..self.calls.len() });
    }

    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// Whether any reviewer is given a checkout.
    pub fn uses_checkout(&self) -> bool {
        self.calls.iter().any(|call| call.access != Access::Text)
    }

    /// Whether asking would start a reviewer who is given a checkout.
    pub fn needs_checkout(&self, dispatcher: &Dispatcher) -> bool {
        self.calls.iter().any(|call| {
            call.access != Access::Text && dispatcher.is_due(call, &|answer| self.parse(answer))
        })
    }

    /// Asks every call that has no answer yet. `on_progress` sees the seats while calls still run.
    pub async fn ask(
        &self,
        dispatcher: &mut Dispatcher,
        on_progress: &mut dyn FnMut(&[SeatReview], Spent) -> Result<()>,
    ) -> Result<ReviewOutcome> {
        let dir = dispatcher.dir().clone();
        self.write_inputs(&dir)?;
        let parse = |answer: RawAnswer| self.parse(answer);
        let mut on_answers = |results: &[CallResult<Return>], spent: Spent| {
            on_progress(&self.join_seats(results, &dir)?, spent)
        };
        let calls = dispatcher.ask(&self.calls, &parse, &mut on_answers).await?;
        Ok(ReviewOutcome { seats: self.join_seats(&calls.slots, &dir)?, calls })
    }

    /// Writes the patch files that the briefs point to, and the joined briefs.
    fn write_inputs(&self, dir: &RunDir) -> Result<()> {
        for AddedSeat { seat, .. } in &self.seats {
            if let Some(patch) = &seat.patch {
                // Replaced whole, since a host's reviewer may be reading it.
                store::write_atomic(&patch.path, &patch.text)?;
            }
            if let Some(joined_dir) = &seat.joined_dir {
                let briefs: Vec<&str> = seat.calls.iter().map(|call| &*call.brief).collect();
                let joined = secrets::mask(&briefs.join("\n\n"));
                write_brief(dir, &joined_dir.join("brief.md"), &joined)?;
            }
        }
        Ok(())
    }

    fn parse(&self, answer: RawAnswer) -> Result<Return, ParseFailure> {
        for AddedSeat { seat, tree, .. } in &self.seats {
            if !seat.calls.iter().any(|call| call.key == answer.call.key) {
                continue;
            }
            return match &seat.recorded {
                Some(recorded) => Ok(recorded.clone()),
                None => answer.as_return(*tree, self.block_on, seat.words),
            };
        }
        Err(ParseFailure::Final("it answers no seat".to_owned()))
    }

    /// Joins each seat's results, and writes the joined return of a seat that has its verdict.
    fn join_seats(&self, results: &[CallResult<Return>], dir: &RunDir) -> Result<Vec<SeatReview>> {
        let mut reviews = Vec::new();
        for AddedSeat { seat, positions, .. } in &self.seats {
            let parts = &results[positions.clone()];
            let review = SeatReview::join(parts);
            if let Some(joined_dir) = &seat.joined_dir
                && review.verdict.is_some()
            {
                write_joined_return(dir, joined_dir, parts)?;
            }
            reviews.push(review);
        }
        Ok(reviews)
    }
}

fn write_joined_return(dir: &RunDir, seat_dir: &Path, parts: &[CallResult<Return>]) -> Result<()> {
    let mut texts = Vec::new();
    for part in parts {
        if let CallState::Answered { text, .. } = &part.state {
            texts.push(text.as_str());
        }
    }
    if texts.len() > 1 {
        dir.write(seat_dir.join("return.md"), texts.join("\n\n---\n\n"))?;
    }
    Ok(())
}

/// What one seat has said so far, over all its parts.
pub struct SeatReview {
    /// Who answered, and what all the parts took. It has no error once there is a verdict.
    pub agent: Agent,
    pub verdict: Option<Verdict>,
    /// Those of every part that has answered, even if the seat has no verdict.
    pub findings: Vec<Finding>,
    /// What stood beside a failing word.
    pub reason: Option<String>,
    pub notes: Option<String>,
}

impl SeatReview {
    fn join(results: &[CallResult<Return>]) -> Self {
        let verdict = joined_verdict(results);
        let agents = results.iter().map(|result| result.agent.clone());
        let mut agent = agents.reduce(Agent::and).unwrap_or_default();
        if verdict.is_some() {
            agent.error = None;
        }
        let mut findings = Vec::new();
        let mut reasons = Vec::new();
        let mut notes = Vec::new();
        for result in results {
            if let CallState::Answered { value, .. } = &result.state {
                findings.extend_from_slice(&value.findings);
                reasons.extend(value.reason.clone());
                notes.extend(value.notes.clone());
            }
        }
        let reason = joined_lines(&reasons);
        Self { agent, verdict, findings, reason, notes: joined_lines(&notes) }
    }

    /// Fills in a seat of a branch's round. A finding that several parts raise is kept once. One
    /// with no place becomes an objection if it blocks, and otherwise a note.
    pub fn record_in(&self, seat: &mut Reviewer) {
        seat.agent = self.agent.clone();
        let Some(verdict) = self.verdict else {
            return;
        };
        seat.answered.get_or_insert_with(jiff::Timestamp::now);
        seat.verdict = Some(verdict.word().to_owned());
        seat.passed = Some(verdict.passed());

        let mut seen = BTreeSet::new();
        let mut placed = Vec::new();
        let mut objections = Vec::new();
        let mut notes = Vec::new();
        for finding in &self.findings {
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
        notes.extend(self.notes.clone());
        seat.findings = placed;
        seat.findings.extend(objections);
        seat.reason = self.reason.clone();
        seat.notes = joined_lines(&notes);
    }
}

/// A seat passes only if every part does. A part that fails decides once the others have ended,
/// even if some of them gave no verdict.
fn joined_verdict(results: &[CallResult<Return>]) -> Option<Verdict> {
    let mut verdicts = Vec::new();
    for result in results {
        match &result.state {
            CallState::Answered { value, .. } => verdicts.push(value.verdict),
            CallState::Failed => {}
            CallState::Open | CallState::Awaited(_) => return None,
        }
    }
    if let Some(failure) = verdicts.iter().find(|verdict| !verdict.passed()) {
        return Some(*failure);
    }
    if verdicts.len() < results.len() {
        return None;
    }
    verdicts.first().copied()
}

fn joined_lines(texts: &[String]) -> Option<String> {
    if texts.is_empty() {
        return None;
    }
    Some(texts.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(part: &str) -> CallResult<Return> {
        let state = match Verdict::from_word(part) {
            Some(verdict) => CallState::Answered {
                value: Return { verdict, findings: Vec::new(), reason: None, notes: None },
                text: part.to_owned(),
            },
            None if part == "failed" => CallState::Failed,
            None => CallState::Open,
        };
        CallResult { state, agent: Agent::default() }
    }

    #[test]
    fn a_seat_passes_only_if_every_part_does() {
        let cases = [
            ("ship ship", Some(Verdict::Ship)),
            ("ship block", Some(Verdict::Block)),
            ("needs-input block", Some(Verdict::NeedsInput)),
            ("failed block", Some(Verdict::Block)),
            ("ship failed", None),
            ("ship open", None),
            ("block open", None),
            ("failed", None),
            ("", None),
        ];
        for (parts, expected) in cases {
            let results: Vec<_> = parts.split_whitespace().map(result).collect();
            assert_eq!(joined_verdict(&results), expected, "{parts}");
        }
    }
}
