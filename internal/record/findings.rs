//! A run's findings and what became of each. Every report asks here, so their counts agree.

use std::collections::BTreeSet;

use super::{Cause, Finding, Resolution, Reviewer, Round, Run, Settled, Status};
use crate::review::Point;
use crate::shared::FindingId;
use crate::shared::Severity;

/// What became of a finding, as a reader should take it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fate {
    /// The fixer rejected it, a reviewer raised it again, and the run failed.
    NeedsHuman,
    /// Raised against the latest reviewed commit, and not yet answered.
    Stands,
    /// A reviewer's question, which waits for a person.
    Question,
    /// The fixer's report was silent or unclear.
    Unknown,
    Applied,
    Rejected,
    Struck,
    Dismissed,
    Answered,
    /// It blocked, but a person sent the fixer other findings, or had the commit reviewed again.
    Unsent,
    /// It does not block, so it is never put to the fixer.
    Noted,
}

impl Fate {
    pub fn stands(self) -> bool {
        matches!(self, Self::NeedsHuman | Self::Stands | Self::Question)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::NeedsHuman => "NEEDS HUMAN REVIEW",
            Self::Stands => "stands",
            Self::Unknown => "unknown",
            Self::Applied => "applied",
            Self::Rejected => "rejected",
            Self::Struck => "struck",
            Self::Noted => "noted",
            Self::Question => "question",
            Self::Dismissed => "dismissed",
            Self::Answered => "answered",
            Self::Unsent => "not sent to the fixer",
        }
    }
}

/// A finding with where it came from and what became of it.
#[derive(Clone, Copy)]
pub struct Raised<'a> {
    pub round: &'a Round,
    pub by: &'a Reviewer,
    pub finding: &'a Finding,
    pub fate: Fate,
    /// The finding that this one repeats.
    pub earlier: Option<&'a Finding>,
}

impl Run {
    /// Every finding, in the order of their ids.
    pub fn findings(&self) -> Vec<Raised<'_>> {
        let mut raised: Vec<Raised> = Vec::new();
        let restored = self
            .rounds
            .last()
            .and_then(|round| round.fix.as_ref()?.restores);
        for (position, round) in self.rounds.iter().enumerate() {
            let is_last = position + 1 == self.rounds.len();
            for (by, finding) in round.findings() {
                let earlier = finding.repeat_of.and_then(|id| {
                    let found = raised.get((id.0 as usize).checked_sub(1)?)?.finding;
                    (found.id == Some(id)).then_some(found)
                });
                let was_rejected =
                    earlier.is_some_and(|old| old.resolution == Some(Resolution::Rejected));
                let failed = matches!(self.status, Status::Failed | Status::Overridden);
                let fate = match finding.resolution {
                    // A later fix undid this one.
                    Some(Resolution::Applied) if restored == Some(round.round) => Fate::Stands,
                    Some(Resolution::Applied) => Fate::Applied,
                    _ if finding.settled.dismissed.is_some() => Fate::Dismissed,
                    _ if finding.settled.answer.is_some() => Fate::Answered,
                    Some(Resolution::Rejected) => Fate::Rejected,
                    Some(Resolution::Struck) => Fate::Struck,
                    Some(Resolution::Unknown) if is_last && self.cause() == Some(Cause::Idle) => {
                        Fate::Stands
                    }
                    Some(Resolution::Unknown) => Fate::Unknown,
                    None if !finding.blocking => Fate::Noted,
                    None if !is_last && self.migrated_from.is_some() => Fate::Unknown,
                    None if !is_last => Fate::Unsent,
                    None if by.asks() => Fate::Question,
                    None if was_rejected && failed => Fate::NeedsHuman,
                    None => Fate::Stands,
                };
                raised.push(Raised {
                    round,
                    by,
                    finding,
                    fate,
                    earlier,
                });
            }
        }
        raised
    }

    pub fn finding_mut(&mut self, id: FindingId) -> Option<&mut Finding> {
        self.rounds
            .iter_mut()
            .flat_map(Round::findings_mut)
            .find(|finding| finding.id == Some(id))
    }
}

impl Round {
    pub fn findings(&self) -> impl Iterator<Item = (&Reviewer, &Finding)> {
        self.reviewers
            .iter()
            .flat_map(|by| by.findings.iter().map(move |finding| (by, finding)))
    }

    pub fn findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.reviewers.iter_mut().flat_map(|by| &mut by.findings)
    }

    /// The seats that count against the round.
    pub fn failing(&self) -> impl Iterator<Item = &Reviewer> {
        self.reviewers
            .iter()
            .filter(|reviewer| reviewer.vote() == Some(false))
    }
}

impl Finding {
    /// A finding of a round that is still open; `None` for a point with no place.
    pub fn of(point: &Point) -> Option<Self> {
        Some(Self {
            id: None,
            at: point.at.clone()?,
            end_line: point.end_line,
            in_tree: point.in_tree,
            past_end: false,
            severity: point.severity,
            blocking: point.blocking,
            title: point.title.clone(),
            text: point.text.clone(),
            cited_by: Vec::new(),
            resolution: None,
            reason: None,
            repeat_of: point.repeat_of,
            repeats_dismissal: point.repeats_dismissal,
            duplicate_of: None,
            own_resolution: None,
            test: None,
            reproduced: None,
            mark: None,
            settled: Settled::default(),
        })
    }

    /// What its test has shown, as a sentence.
    pub fn proof(&self) -> Option<&'static str> {
        Some(match self.reproduced? {
            true => "Reproduced: its test fails without the fix and passes with it",
            false => "Not reproduced: its test does not both fail without the fix and pass with it",
        })
    }

    /// Whether two findings make the same complaint, by their titles or by all their words.
    pub fn is_worded_like(&self, other: &Self) -> bool {
        let titles = self.title.as_ref().zip(other.title.as_ref());
        titles.is_some_and(|(a, b)| is_alike(a, b)) || is_alike(&self.text, &other.text)
    }

    /// Sorts the gravest first. A finding from prose comes between high and medium ones.
    pub fn gravity(&self) -> impl Ord + use<> {
        (
            !self.blocking,
            self.severity != Some(Severity::High),
            self.severity.map(std::cmp::Reverse),
        )
    }
}

/// Whether two texts share at least half of their words, citations aside.
fn is_alike(a: &str, b: &str) -> bool {
    let words = |text: &str| -> BTreeSet<String> {
        let prose = text
            .split_whitespace()
            .filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        prose
            .map(|word| {
                word.trim_matches(|c: char| !c.is_alphabetic())
                    .to_lowercase()
            })
            .filter(|word| word.len() > 2)
            .collect()
    };
    let (ours, theirs) = (words(a), words(b));
    let (shared, all) = (
        ours.intersection(&theirs).count(),
        ours.union(&theirs).count(),
    );
    a == b || (all > 0 && 2 * shared >= all)
}
