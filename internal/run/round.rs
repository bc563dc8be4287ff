//! One round of the review of a branch: its checks, its reviewers, the judge and the fix.
//!
//! These types are the public JSON: add to them, never rename. Only `review/decide.rs` closes a round.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::{CommittedSecret, Dismissed, Finding};
use super::finding_json;
use super::header::Agent;
use super::verdict::Verdict;
use crate::base::{ChangeId, CommitId, FindingId, Fingerprint, Location, Role, RunId};
use crate::config::Applied;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    pub round: u32,
    pub head: CommitId,
    /// The change from the run's base to `head`.
    pub fingerprint: Option<Fingerprint>,
    /// The change from the default branch to `head`, where the run reviews only the end of that.
    pub part_of: Option<ChangeId>,
    /// For a round in `inherited`, the run that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited_from: Option<RunId>,
    /// The round that was paid for, if this one has its verdicts.
    pub carried_from: Option<RoundOf>,
    /// True if this round reused another run's answers but also depends on dismissals, secrets or
    /// earlier passes. `verify` then counts it as a separate verdict.
    #[serde(default)]
    pub stands_alone: bool,
    /// Changes whose passes this round takes for granted. Its own pass lapses with theirs.
    #[serde(default)]
    pub rests_on: Vec<Fingerprint>,
    /// The changes that its reviewers read, if a clean rebase has made this round's change of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replayed: Vec<ChangeId>,
    /// Null while the round is open.
    pub passed: Option<bool>,
    #[schemars(with = "Option<String>")]
    pub closed: Option<Timestamp>,
    /// Roles with one passing and one failing verdict.
    pub disagreements: Vec<Role>,
    pub checks: Vec<Check>,
    /// When the checks ended.
    #[schemars(with = "Option<String>")]
    pub checked: Option<Timestamp>,
    /// Whether the `tested:` command and the proofs of open findings have been run on its commit.
    #[serde(default)]
    pub retested: bool,
    /// The earlier findings whose proofs still fail on its commit.
    #[serde(default)]
    pub failed_proofs: Vec<FindingId>,
    /// Empty if a check or such a proof failed.
    pub reviewers: Vec<Reviewer>,
    /// Our own objections, one for each secret in the commits under review.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "finding_json::secrets")]
    #[schemars(with = "Vec<finding_json::secrets::Json>")]
    pub secrets: Vec<Finding>,
    /// The earlier findings that it did not raise again, although their code is unchanged. If it
    /// passed, those that block are withdrawn.
    #[serde(default)]
    pub unraised: Vec<FindingId>,
    /// Every changed file, and how much of it the reviewers were given.
    pub files: Vec<ChangedFile>,
    /// What else a reader should know, such as an approval that the gate dropped.
    pub notes: Vec<String>,
    /// The rules of `review.paths` that applied, by their positions.
    #[serde(default)]
    pub path_rules: Applied,
    /// How often the gate has been applied again since, because of dismissals.
    #[serde(default)]
    pub regated: u32,
    /// Whether a reviewer changed the checkout, so that the approvals cannot make a pass.
    #[serde(default)]
    pub tainted: bool,
    /// Whether the same commit is to be reviewed again, as after an answer.
    #[serde(default)]
    pub review_again: bool,
    /// What a person asked of the fix that follows.
    pub steering: Option<Steering>,
    pub judge: Option<Judgement>,
    pub fix: Option<Turn>,
}

impl Round {
    pub fn open(round: u32, head: CommitId) -> Self {
        Self {
            round,
            head,
            fingerprint: None,
            part_of: None,
            stands_alone: false,
            carried_from: None,
            inherited_from: None,
            rests_on: Vec::new(),
            replayed: Vec::new(),
            unraised: Vec::new(),
            passed: None,
            checked: None,
            closed: None,
            disagreements: Vec::new(),
            checks: Vec::new(),
            retested: false,
            failed_proofs: Vec::new(),
            reviewers: Vec::new(),
            secrets: Vec::new(),
            files: Vec::new(),
            notes: Vec::new(),
            path_rules: Default::default(),
            regated: 0,
            tainted: false,
            review_again: false,
            steering: None,
            judge: None,
            fix: None,
        }
    }

    /// Whether reviewers have decided it, and not a failed check.
    pub fn is_reviewed(&self) -> bool {
        self.passed.is_some() && !self.reviewers.is_empty()
    }

    /// Whether its fix has changed something.
    pub fn has_fix_commit(&self) -> bool {
        self.fix.as_ref().is_some_and(|fix| fix.commit.is_some())
    }

    /// What each seat raised, and then our own objections to secrets.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        let of_seats = self.reviewers.iter().flat_map(|seat| &seat.findings);
        of_seats.chain(&self.secrets)
    }

    pub fn all_findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        let of_seats = self.reviewers.iter_mut().flat_map(|seat| &mut seat.findings);
        of_seats.chain(&mut self.secrets)
    }

    pub fn seat_findings(&self) -> impl Iterator<Item = (&Reviewer, &Finding)> {
        self.reviewers
            .iter()
            .flat_map(|seat| seat.findings.iter().map(move |finding| (seat, finding)))
    }

    /// The findings that cite a file and line, each with its seat.
    pub fn placed_findings(&self) -> impl Iterator<Item = (&Reviewer, &Finding)> {
        self.seat_findings().filter(|(_, finding)| finding.is_placed())
    }

    pub fn placed_findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.all_findings_mut().filter(|finding| finding.is_placed())
    }

    /// The place of each of [`Self::placed_findings`], in the same order.
    pub fn places(&self) -> impl Iterator<Item = &Location> {
        self.all_findings().filter_map(|finding| finding.at.as_ref())
    }

    /// The seat that holds `finding`; `None` for an objection of our own.
    pub fn raiser(&self, finding: &Finding) -> Option<&Reviewer> {
        let (seat, _) = self.seat_findings().find(|(_, own)| std::ptr::eq(*own, finding))?;
        Some(seat)
    }

    /// Whether one of its findings is a reviewer's question.
    pub fn is_question(&self, finding: &Finding) -> bool {
        self.raiser(finding).is_some_and(Reviewer::asks)
    }

    /// The questions that nobody has answered or dismissed.
    pub fn open_questions(&self) -> impl Iterator<Item = &Finding> {
        self.seat_findings()
            .filter(|(seat, finding)| seat.asks() && finding.stands() && finding.answer.is_none())
            .map(|(_, finding)| finding)
    }

    pub fn has_open_question(&self) -> bool {
        self.open_questions().next().is_some()
    }

    /// The seats that count against the round.
    pub fn failing(&self) -> impl Iterator<Item = &Reviewer> {
        self.reviewers.iter().filter(|seat| seat.vote() == Some(false))
    }

    /// The first committed secret that nobody has dismissed.
    pub fn blocking_secret(&self) -> Option<&CommittedSecret> {
        let objection = self.secrets.iter().find(|objection| objection.stands())?;
        objection.secret.as_ref()
    }

    /// The dismissals that lift something which would block, one for each such thing.
    pub fn dismissals(&self) -> impl Iterator<Item = &Dismissed> {
        self.all_findings()
            .filter(|finding| finding.blocking)
            .filter_map(|finding| finding.dismissed.as_ref())
    }

    /// What stands and could be put to a fixer. A question or a secret needs a person.
    pub fn fixable(&self) -> impl Iterator<Item = (&Reviewer, &Finding)> {
        self.seat_findings().filter(|(seat, finding)| finding.stands() && !seat.asks())
    }

    /// The ids of what a fixer must answer: what a person chose, or else all that is fixable and not struck.
    pub fn to_fix(&self) -> Vec<FindingId> {
        if let Some(chosen) = self.chosen() {
            return chosen.to_vec();
        }
        self.fixable()
            .filter(|(seat, finding)| !finding.is_struck() && !seat.sums_up_a_strike(finding))
            .filter_map(|(_, finding)| finding.id)
            .chain(self.failed_proofs.iter().copied())
            .collect()
    }

    /// Whether a check or a proof has failed, so that no reviewer was asked.
    pub fn has_failed_a_test(&self) -> bool {
        !self.failed_proofs.is_empty() || self.checks.iter().any(|check| !check.passed)
    }

    /// Those of [`Self::to_fix`] that are its own.
    pub fn findings_to_fix(&self) -> impl Iterator<Item = &Finding> {
        let ids: BTreeSet<FindingId> = self.to_fix().into_iter().collect();
        self.all_findings().filter(move |finding| finding.id.is_some_and(|id| ids.contains(&id)))
    }

    /// The findings that a person has chosen for the fixer, if they have.
    pub fn chosen(&self) -> Option<&[FindingId]> {
        let only = &self.steering.as_ref()?.only;
        if only.is_empty() { None } else { Some(only) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reviewer {
    pub role: Role,
    pub index: u32,
    #[serde(flatten)]
    pub agent: Agent,
    /// The verdict word in capitals; null with no verdict.
    pub verdict: Option<String>,
    pub passed: Option<bool>,
    /// When the verdict was given.
    #[schemars(with = "Option<String>")]
    pub answered: Option<Timestamp>,
    pub brief: Option<PathBuf>,
    #[serde(rename = "return")]
    pub return_path: PathBuf,
    // Those with a place come first, and then its objections.
    #[serde(flatten, with = "finding_json::reviewer")]
    #[schemars(with = "finding_json::reviewer::Json")]
    pub findings: Vec<Finding>,
    /// What it wrote beside a failing verdict. That is among the objections too.
    pub reason: Option<String>,
    /// Remarks that the reviewer did not count as findings.
    pub notes: Option<String>,
}

impl Reviewer {
    /// A seat with no verdict yet.
    pub fn unheard(role: Role, index: u32, agent: Agent, return_path: PathBuf) -> Self {
        Self {
            role,
            index,
            agent,
            verdict: None,
            passed: None,
            answered: None,
            brief: None,
            return_path,
            findings: Vec::new(),
            reason: None,
            notes: None,
        }
    }

    /// The seat as another run holds it. Its files stay with the run `owner`.
    pub fn borrowed_from(&self, owner: &RunId) -> Self {
        let their_dir = Path::new("..").join(owner.as_str());
        // A seat that `owner` itself has borrowed leads to the right place already.
        let from_here = |path: &PathBuf| {
            if path.starts_with("..") { path.clone() } else { their_dir.join(path) }
        };
        Self {
            brief: self.brief.as_ref().map(from_here),
            return_path: from_here(&self.return_path),
            ..self.clone()
        }
    }

    pub fn is_same_seat(&self, other: &Self) -> bool {
        self.role == other.role && self.index == other.index
    }

    /// Whether its findings are questions.
    pub fn asks(&self) -> bool {
        self.verdict.as_deref() == Some(Verdict::NeedsInput.word())
    }

    pub fn placed_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_placed())
    }

    pub fn objections(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_objection())
    }

    /// How the gate counts it: as approving also if a person has dismissed all that it failed on.
    pub fn vote(&self) -> Option<bool> {
        if self.passed? {
            return Some(true);
        }
        let has_blocked = self.findings.iter().any(|finding| finding.blocking);
        Some(has_blocked && !self.findings.iter().any(Finding::stands))
    }

    /// The reason beside a verdict sums its findings up, so it would bring a struck one back.
    fn sums_up_a_strike(&self, finding: &Finding) -> bool {
        let Some(reason) = &self.reason else {
            return false;
        };
        finding.is_objection()
            && reason.contains(&finding.wording())
            && self.findings.iter().any(Finding::is_struck)
    }
}

/// A round of some run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct RoundOf {
    pub run: RunId,
    pub round: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub command: String,
    pub passed: bool,
    pub seconds: f64,
    /// The end of what a failed check printed.
    pub output: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    pub coverage: Coverage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Coverage {
    Shown,
    /// Given to some reviewer as a patch file, being too large for its brief.
    Offered,
    /// Not shown again: it is as the pass that an incremental review builds on read it.
    Earlier,
    /// Matched by `review.exclude`.
    Excluded,
    Binary,
    /// A lock file left out of some reviewer's brief for size.
    Dropped,
    /// It is named like a secret, so reviewers were given only its name.
    Withheld,
    /// Only the pointer to a submodule's commit, or to a file in LFS, was shown.
    Pointer,
    /// It was shown with some bytes replaced, which are no UTF-8.
    Undecoded,
}

impl Coverage {
    pub fn is_read(self) -> bool {
        matches!(self, Self::Shown | Self::Offered | Self::Earlier)
    }
}

/// What a person asked of one fix round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Steering {
    /// Empty for all that blocks.
    pub only: Vec<FindingId>,
    pub note: Option<String>,
}

/// The judge's work in one round: one hearing for each role that disagreed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub struck: Vec<FindingId>,
    pub hearings: Vec<Hearing>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Hearing {
    pub role: Role,
    #[serde(flatten)]
    pub agent: Agent,
    pub brief: PathBuf,
    #[serde(rename = "return")]
    pub return_path: PathBuf,
    /// The findings that it was asked about.
    pub heard: Vec<FindingId>,
}

/// A finished turn of the fixer, the implementer or the formatters.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    #[serde(flatten)]
    pub agent: Agent,
    pub brief: PathBuf,
    pub report: PathBuf,
    /// True if `review.format` made the commit. No agent was called, so there is no brief or report.
    #[serde(default)]
    pub by_formatter: bool,
    /// The findings that it answered, which may be of earlier rounds.
    #[serde(default)]
    pub answered: Vec<FindingId>,
    /// Null if nothing changed.
    pub commit: Option<CommitId>,
    /// The earlier, failed round whose files it brought back exactly.
    pub restores: Option<u32>,
    /// The files that it changed.
    #[serde(default)]
    pub files: Vec<String>,
    /// Those among them that it put back as they are at the base.
    #[serde(default)]
    pub undone: Vec<String>,
    /// What it did besides editing files, such as committing by itself.
    pub notes: Vec<String>,
}
