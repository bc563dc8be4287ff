//! What to post: a function of the record and of what the pull request has already. It writes nothing, and
//! gives nothing to do for a pull request that is up to date, so a publish that was cut off can be repeated.

use std::collections::HashMap;

use serde::Serialize;

use super::marker::{self, Posted};
use super::{Inline, Note, State, replies};
use crate::agents::answers::is_same_complaint;
use crate::base::{Location, text};
use crate::git::Before;
use crate::report;
use crate::review::{Code, Holding};
use crate::run::{Complaint, Coverage, Defect, FindingStatus, Round, Run, Status};
use crate::verdicts::Verification;

/// More defects than this are only in the summary.
const MOST_INLINE: usize = 300;
/// GitHub takes 140 characters, the others more.
const DESCRIPTION: usize = 135;

#[derive(Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Comment(Inline),
    /// Rewrites one of our comments on a line, and resolves or reopens its thread.
    Update {
        id: u64,
        resolved: Option<bool>,
        body: String,
    },
    Status {
        state: State,
        description: String,
    },
    /// Adds the summary, or replaces the one with this id.
    Summary {
        id: Option<u64>,
        body: String,
    },
}

/// A run of the pull request's head, and what is known of that commit.
pub(super) struct Subject<'a> {
    pub run: &'a Run,
    pub markdown: String,
    /// Of the whole pull request, by its target's policy.
    pub verification: &'a Verification,
    /// Why a pass is not enough to merge.
    pub shortfall: Option<&'a str>,
    /// Whether the commit's status is in the right state already. A job or another account may have replaced ours.
    pub has_status: bool,
    pub code: Code<'a>,
    pub diff: HashMap<Location, Before>,
}

/// The status of `run`, in a word and in a sentence. `shortfall` says why a pass is not enough to merge.
pub(super) fn state(run: &Run, shortfall: Option<&str>) -> (State, String) {
    let state = match (run.status, shortfall) {
        (Status::Passed, Some(why)) => {
            return (State::Failure, format!("Not enough to merge: {why}."));
        }
        (Status::Passed, None) => State::Success,
        (Status::Failed | Status::Overridden, _) => State::Failure,
        (Status::Running | Status::Awaiting, _) => State::Pending,
        (Status::Unfinished | Status::Abandoned, _) => State::Error,
    };
    (state, report::outcome(run))
}

/// Any status but a success comes first, so that no failure on the way leaves an older success standing.
pub(super) fn plan(mut subject: Subject, summary: Option<&Note>, posted: &[Posted]) -> Vec<Action> {
    let run = subject.run;
    let closed =
        run.rounds.last().filter(|round| round.passed.is_some() && !round.reviewers.is_empty());
    let mut actions = closed.map(|round| subject.inline(round, posted)).unwrap_or_default();
    let (state, words) = state(run, subject.shortfall);
    let shortfall = (run.status == Status::Passed && state != State::Success)
        .then(|| format!("**{}**\n\n", report::markdown_words(&words)));
    let body = format!(
        "{}\n{}{}",
        marker::SUMMARY,
        shortfall.unwrap_or_default(),
        subject.markdown.trim_end()
    );
    let is_new = summary.is_none_or(|old| old.body.trim_end() != body);
    if is_new || !subject.has_status {
        let description =
            text::one_line(&words, DESCRIPTION).replace(|c: char| c.len_utf8() > 3, "?");
        actions.insert(
            if state == State::Success { actions.len() } else { 0 },
            Action::Status { state, description },
        );
    }
    if is_new {
        actions.push(Action::Summary { id: summary.map(|it| it.id), body });
    }
    actions
}

impl Subject<'_> {
    fn inline(&mut self, round: &Round, posted: &[Posted]) -> Vec<Action> {
        let (run, mut actions) = (self.run, Vec::new());
        let mut left: Vec<_> = posted
            .iter()
            .map(|it| {
                (it, Vec::from_iter(it.complaints.iter().filter_map(|on| self.code.holding(on))))
            })
            .collect();
        let defects = run.defects().into_iter().filter(|it| it.first.round.round == round.round);
        let defects: Vec<Defect> = defects.take(MOST_INLINE).collect();
        // First those that a comment already has word for word, or nearly, on unchanged lines.
        let mut take = |test: &dyn Fn(&Posted, &[Holding]) -> bool| {
            left.iter().position(|(it, held)| test(it, held)).map(|at| left.remove(at).0)
        };
        let exact = |defect: &Defect| {
            take(&|_, held| {
                defect.all().any(|it| held.iter().any(|held| held.lifts(it.finding, false)))
            })
        };
        let found: Vec<_> = defects.iter().map(exact).collect();
        for (defect, exact) in defects.iter().zip(found) {
            // A comment that has been dismissed by a reply must go on meaning what it meant then.
            let is_free = |it: &Posted| {
                it.thread.replies.iter().all(|reply| replies::command(reply).is_none())
            };
            let is_live = matches!(
                defect.first.status,
                FindingStatus::Stands
                    | FindingStatus::NeedsHuman
                    | FindingStatus::Question
                    | FindingStatus::Noted
            );
            let old = exact.or_else(|| {
                take(&|it, held| (is_free(it) || !is_live) && resembles(defect, it, held))
            });
            match old {
                Some(old) if !is_live => {
                    actions.extend(settle(old, &format!("This is {}.", defect.first.status.name())))
                }
                Some(old) if old.is_settled || exact.is_none() => actions.push(Action::Update {
                    id: old.thread.first.id,
                    resolved: old.is_settled.then_some(false),
                    body: if is_free(old) { self.body(defect) } else { old.reopened() },
                }),
                None if is_live
                    && let Some(at) = &defect.first.finding.at
                    && let Some(before) = self.diff.get(at).cloned() =>
                {
                    actions.push(Action::Comment(Inline {
                        at: at.clone(),
                        before,
                        body: self.body(defect),
                    }));
                }
                _ => {}
            }
        }
        // A finding is gone only if its file was read again, and by a review of the whole.
        let was_skipped = |at: &Location| {
            round.files.iter().any(|it| it.path == at.file && it.coverage == Coverage::Earlier)
        };
        let gone = left.into_iter().filter(|(it, _)| {
            !it.complaints.iter().filter_map(|on| on.place.as_ref()).any(was_skipped)
        });
        let gone = gone.filter(|_| run.base == self.verification.base);
        actions.extend(gone.filter_map(|(it, _)| {
            settle(it, &format!("Resolved: no longer raised as of {}.", run.head.short()))
        }));
        actions
    }

    fn body(&mut self, defect: &Defect) -> String {
        let complaints: Vec<Complaint> =
            defect.all().map(|it| self.code.complaint(&self.run.run, it.finding)).collect();
        format!(
            "{}\n{}",
            marker::finding(&complaints),
            report::inline_comment(defect, &marker::key(&complaints))
        )
    }
}

fn settle(old: &Posted, why: &str) -> Option<Action> {
    (!old.is_settled).then(|| Action::Update {
        id: old.thread.first.id,
        resolved: Some(true),
        body: old.settled(why),
    })
}

/// Whether a comment is of the same defect although its words or its lines have changed.
fn resembles(defect: &Defect, old: &Posted, held: &[Holding]) -> bool {
    let finding = defect.first.finding;
    let Some(place) = &finding.at else {
        return false;
    };
    let is_near = held.iter().filter_map(Holding::location).any(|at| at.is_near(place));
    old.complaints.iter().any(|on| {
        let (was, is) =
            on.title.as_ref().zip(finding.title.as_ref()).unwrap_or((&on.text, &finding.text));
        let was_edited =
            held.is_empty() && on.place.as_ref().is_some_and(|at| at.file == place.file);
        (is_near || was_edited) && is_same_complaint(was, is)
    })
}
