//! What one round, or one override, says of one change. It holds no text of a finding or a brief.

use std::collections::HashMap;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::checks::Checked;
use super::signers::SignatureCheck;
use super::terms::{RoleTexts, Terms};
use crate::base::{ChangeId, CommitId, DismissalId, Fingerprint, Result, RunId, SecretKey, TreeId};
use crate::git::Objects;
use crate::run::{Round, Run};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Verdict {
    pub run: RunId,
    /// An override comes after its run's last round.
    pub round: u32,
    pub at: Option<Timestamp>,
    pub outcome: Outcome,
    pub branch: Option<String>,
    pub base: CommitId,
    pub commit: CommitId,
    pub fingerprint: Fingerprint,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rests_on: Vec<Fingerprint>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_of: Option<ChangeId>,
    /// For a failure, the trees of the commits inside its range. Any of them may be at fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub through: Vec<TreeId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checked: Option<Box<Checked>>,
    /// Without these, the pass would be a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lifted: Option<Box<Lifted>>,
    /// The secrets in its commits. If it accepts the change, a person has let them through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretKey>,
    /// A [`VerdictFile`] stores these apart.
    #[serde(skip, default = "no_terms")]
    pub terms: Rc<Terms>,
    /// Who is said to have shared it; `None` for one of this repository's own runs.
    #[serde(skip)]
    pub voucher: Option<Rc<SignatureCheck>>,
    /// Its place in the history. A newer verdict has a higher one.
    #[serde(skip)]
    pub rank: usize,
}

/// Shared, since thousands of verdicts are read at once.
fn no_terms() -> Rc<Terms> {
    thread_local!(static NONE: Rc<Terms> = Rc::default());
    NONE.with(Rc::clone)
}

/// What a pass owes to dismissals.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Lifted {
    /// The id, the time and the author of the dismissal of each finding.
    pub dismissals: Vec<(DismissalId, Timestamp, String)>,
    /// When the round's first approval was given, and when it closed.
    pub open: [Option<Timestamp>; 2],
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Passed,
    Failed,
    /// The round is open, and an objection counts against an older pass even so.
    Objected,
    Overridden {
        by: String,
        reason: String,
    },
    /// It repeats another round's verdict, and has no force of its own.
    Carried {
        passed: bool,
    },
    ChecksFailed,
    /// No reviewer objected, but a commit holds a secret. That is the fault of the commits and not of
    /// the change, so the answers serve again once the history is rewritten.
    HasSecret,
    Open,
}

impl Verdict {
    /// Oldest first. Of two at the same moment, a failure is the newer.
    pub fn by_age(&self, other: &Self) -> std::cmp::Ordering {
        (self.at, &self.run, self.round, self.is_failure()).cmp(&(
            other.at,
            &other.run,
            other.round,
            other.is_failure(),
        ))
    }

    /// Whether reviewers found fault with the change.
    pub fn is_failure(&self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::Objected)
    }

    pub fn is_override(&self) -> bool {
        matches!(self.outcome, Outcome::Overridden { .. })
    }

    /// Whether reviewers or a person accepted the change.
    pub fn accepts(&self) -> bool {
        self.outcome == Outcome::Passed || self.is_override()
    }

    /// Whether its run took the change for accepted, on its own verdict or on a carried one.
    pub fn claims_a_pass(&self) -> bool {
        self.accepts() || self.outcome == Outcome::Carried { passed: true }
    }

    /// A pass by dismissal takes the place of its own round's failure, and so is dated as that is.
    fn lift(&mut self, round: &Round) {
        let dismissals = round.dismissals().map(|it| (it.id, it.at, it.by.clone())).collect();
        self.lifted = Some(Box::new(Lifted { dismissals, open: [self.at, round.closed] }));
        self.at = gated(round);
    }

    /// Whether `failure` was given after the first approval of this pass.
    pub fn is_overtaken_by(&self, failure: &Self) -> bool {
        let was_open = |lifted: &Lifted| lifted.open[0] < failure.at && failure.at < lifted.open[1];
        failure.rank > self.rank || self.lifted.as_deref().is_some_and(was_open)
    }

    /// The verdicts of `run`. One with no fingerprint on record is left out once git has pruned its commits.
    pub fn all_of(run: &Run, texts: &RoleTexts, objects: &Objects) -> Result<Vec<Self>> {
        let is_kept = |commit| objects.has_commit(commit) && objects.has_commit(&run.base);
        let blank = |commit, stored: &Option<Fingerprint>| -> Result<Option<Self>> {
            let fingerprint = match stored {
                Some(stored) => stored.clone(),
                None if is_kept(commit) => objects.fingerprint(&run.base, commit)?,
                None => return Ok(None),
            };
            Ok(Some(Self {
                run: run.run.clone(),
                round: u32::MAX,
                at: None,
                outcome: Outcome::Open,
                branch: run.branch.clone(),
                base: run.base.clone(),
                commit: commit.clone(),
                fingerprint,
                rests_on: Vec::new(),
                through: Vec::new(),
                part_of: None,
                checked: None,
                lifted: None,
                secrets: Vec::new(),
                terms: Rc::default(),
                voucher: None,
                rank: 0,
            }))
        };
        let mut verdicts = Vec::new();
        for round in &run.rounds {
            let Some(blank) = blank(&round.head, &round.fingerprint)? else {
                continue;
            };
            let (outcome, at) = outcome_of(run, round);
            let verdict = verdicts.push_mut(Self {
                round: round.round,
                at,
                outcome,
                rests_on: round.rests_on.clone(),
                part_of: round.part_of.clone(),
                secrets: secret_keys(round),
                checked: Checked::of(run, round).map(Box::new),
                terms: Terms::of(run, round, texts).into(),
                ..blank
            });
            if verdict.outcome == Outcome::Passed && round.dismissals().next().is_some() {
                verdict.lift(round);
            }
            if verdict.is_failure() && is_kept(&round.head) {
                verdict.through = objects.trees_between(&run.base, &round.head).unwrap_or_default();
            }
        }
        if let Some(it) = &run.overruled {
            let (by, reason) = (it.by.clone(), it.reason.clone());
            let terms = verdicts.last().map(|last| Rc::clone(&last.terms)).unwrap_or_default();
            verdicts.extend(blank(&it.commit, &it.fingerprint)?.map(|blank| Self {
                at: Some(it.at),
                outcome: Outcome::Overridden { by, reason },
                secrets: run.rounds.iter().flat_map(secret_keys).collect(),
                terms,
                ..blank
            }));
        }
        Ok(verdicts)
    }
}

fn secret_keys(round: &Round) -> Vec<SecretKey> {
    round.secrets.iter().filter_map(|objection| objection.secret_key().cloned()).collect()
}

/// When a round closed. Each time that the gate is applied again counts as an instant later: the result
/// replaces the one before it, which may have been shared or carried, but no other run's.
fn gated(round: &Round) -> Option<Timestamp> {
    round.closed?.checked_add(SignedDuration::from_nanos(round.regated.into())).ok()
}

/// A round may stay open for days, so a pass is dated by its oldest approval and a failure by its end.
fn outcome_of(run: &Run, round: &Round) -> (Outcome, Option<Timestamp>) {
    let ended = gated(round).or(run.updated);
    match round.passed {
        Some(passed) if round.carried_from.is_some() && !round.stands_alone => {
            (Outcome::Carried { passed }, run.started)
        }
        Some(true) => {
            let approvals = round.reviewers.iter().filter_map(|seat| seat.answered);
            (Outcome::Passed, approvals.min().or(ended))
        }
        Some(false) if round.checks.iter().any(|check| !check.passed) => {
            (Outcome::ChecksFailed, ended)
        }
        Some(false) if round.blocking_secret().is_some() && round.failing().next().is_none() => {
            (Outcome::HasSecret, ended)
        }
        Some(false) => (Outcome::Failed, ended),
        None => match round.failing().map(|seat| seat.answered.or(ended)).max() {
            Some(at) => (Outcome::Objected, at),
            None => (Outcome::Open, ended),
        },
    }
}

/// Verdicts as they are stored and sent. Most have the same terms, which stand once.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct VerdictFile {
    terms: Vec<Terms>,
    /// Each after the position of its terms.
    verdicts: Vec<(usize, Verdict)>,
}

impl VerdictFile {
    pub fn of(verdicts: impl IntoIterator<Item = Verdict>) -> Self {
        let (mut book, mut known) = (Self::default(), HashMap::new());
        for verdict in verdicts {
            let position = *known.entry(Rc::clone(&verdict.terms)).or_insert_with(|| {
                book.terms.push(Terms::clone(&verdict.terms));
                book.terms.len() - 1
            });
            book.verdicts.push((position, verdict));
        }
        book
    }

    /// `None` if it names terms that it does not have.
    pub fn open(self) -> Option<Vec<Verdict>> {
        let all: Vec<Rc<Terms>> = self.terms.into_iter().map(Rc::new).collect();
        let whole = |(position, verdict)| {
            let terms = Rc::clone(all.get::<usize>(position)?);
            Some(Verdict { terms, ..verdict })
        };
        self.verdicts.into_iter().map(whole).collect()
    }
}
