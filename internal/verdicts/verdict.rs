//! What one round, or one override, says of one change, and how that is read from a run.
//!
//! Verdicts are cached and shared, so they hold no text of a finding, a brief or a command, and a
//! field may be added but never renamed.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::policy::{RoleTexts, Terms};
use super::signers::SignatureCheck;
use crate::agents::answers::passes_alone;
use crate::agents::recorded_answers;
use crate::base::{
    ChangeId, CommitId, DismissalId, FindingId, Fingerprint, Result, RunId, SecretKey, TreeId, text,
};
use crate::git::Objects;
use crate::run::store::RunDir;
use crate::run::{self, Round, RoundOf, Run, Sameness, Status};

/// The round number of an override, which comes after its run's last round.
const OVERRIDE_ROUND: u32 = u32::MAX;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ChangeVerdict {
    pub run: RunId,
    pub round: u32,
    pub at: Option<Timestamp>,
    pub outcome: VerdictKind,
    pub branch: Option<String>,
    pub base: CommitId,
    pub commit: CommitId,
    pub fingerprint: Fingerprint,
    /// The changes whose passes this one takes for granted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rests_on: Vec<Fingerprint>,
    /// The whole change of the branch, if only the end of it was reviewed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_of: Option<ChangeId>,
    /// For a failure, the trees of the commits inside its range. Any of them may be at fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub through: Vec<TreeId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checked: Option<Box<CheckResults>>,
    #[serde(default, rename = "lifted", skip_serializing_if = "Option::is_none")]
    pub by_dismissal: Option<Box<PassByDismissal>>,
    /// The secrets in its commits. If it accepts the change, a person has let them through.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretKey>,
    /// For a pass, the defects that it no longer raised although their code was unchanged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<FindingId>,
    /// A [`VerdictFile`] stores these apart.
    #[serde(skip)]
    pub terms: Rc<Terms>,
    /// The signature that it was shared under; `None` for one of this repository's own runs.
    #[serde(skip)]
    pub signature: Option<Rc<SignatureCheck>>,
    /// Its place in the history. A newer verdict has a higher one.
    #[serde(skip)]
    pub rank: usize,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum VerdictKind {
    Passed,
    Failed,
    /// The round is open, but a reviewer has objected, which counts against an older pass even so.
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

/// The dismissals without which a pass would be a failure.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PassByDismissal {
    /// The id, the time and the author of the dismissal of each finding.
    pub dismissals: Vec<(DismissalId, Timestamp, String)>,
    /// When the round's first approval was given, and when it closed.
    pub open: [Option<Timestamp>; 2],
}

/// One run of the checks. A command may name a place on this machine, so only its digest is kept.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CheckResults {
    pub at: Option<Timestamp>,
    pub setup: Vec<String>,
    pub passed: Vec<String>,
    pub failed: Vec<String>,
}

pub(super) fn command_digest(command: &str) -> String {
    format!("{:.32}", text::digest(command))
}

pub(super) fn command_digests(commands: &[String]) -> Vec<String> {
    commands.iter().map(|command| command_digest(command)).collect()
}

impl ChangeVerdict {
    /// A verdict that says nothing yet.
    pub fn open(run: RunId, base: CommitId, commit: CommitId, fingerprint: Fingerprint) -> Self {
        Self {
            run,
            round: 1,
            at: None,
            outcome: VerdictKind::Open,
            branch: None,
            base,
            commit,
            fingerprint,
            rests_on: Vec::new(),
            part_of: None,
            through: Vec::new(),
            checked: None,
            by_dismissal: None,
            secrets: Vec::new(),
            withdrawn: Vec::new(),
            terms: Rc::default(),
            signature: None,
            rank: 0,
        }
    }

    /// Oldest first. Of two at the same moment, a failure is the newer.
    pub fn by_age(&self, other: &Self) -> Ordering {
        self.age().cmp(&other.age())
    }

    fn age(&self) -> (Option<Timestamp>, &RunId, u32, bool) {
        (self.at, &self.run, self.round, self.is_failure())
    }

    /// Whether reviewers found fault with the change.
    pub fn is_failure(&self) -> bool {
        matches!(self.outcome, VerdictKind::Failed | VerdictKind::Objected)
    }

    pub fn is_override(&self) -> bool {
        matches!(self.outcome, VerdictKind::Overridden { .. })
    }

    /// Whether reviewers or a person accepted the change.
    pub fn accepts(&self) -> bool {
        self.outcome == VerdictKind::Passed || self.is_override()
    }

    /// Whether its run took the change for accepted, on its own verdict or on a carried one.
    pub fn claims_a_pass(&self) -> bool {
        self.accepts() || self.outcome == VerdictKind::Carried { passed: true }
    }

    /// Who shared it, if their signature is accepted.
    pub fn signer(&self) -> Option<&str> {
        self.signature.as_ref()?.signer()
    }

    /// Whether it is this repository's own, or shared by an accepted signer.
    pub fn is_trusted(&self) -> bool {
        self.signature.is_none() || self.signer().is_some()
    }

    pub fn round_of(&self) -> RoundOf {
        RoundOf { run: self.run.clone(), round: self.round }
    }

    /// Whether the reviewers of this pass had no context, where those of `failure` had one.
    pub fn lacks_context_of(&self, failure: &Self) -> bool {
        failure.terms.has_context && !self.terms.has_context && !self.is_override()
    }

    /// Whether `failure` was given after the first approval of this pass, or on more knowledge.
    pub fn is_overtaken_by(&self, failure: &Self) -> bool {
        if failure.rank > self.rank || self.lacks_context_of(failure) {
            return true;
        }
        // A pass by dismissal is ranked by the end of its round, and its approvals are older.
        let Some(by_dismissal) = &self.by_dismissal else {
            return false;
        };
        let [first_approval, closed] = by_dismissal.open;
        first_approval < failure.at && failure.at < closed
    }
}

/// The verdicts of a run that is held in memory.
pub(super) fn verdicts_of(
    run: &Run,
    texts: &RoleTexts,
    objects: &Objects,
) -> Result<Vec<ChangeVerdict>> {
    let mut verdicts = Vec::new();
    for round in &run.rounds {
        verdicts.extend(verdict_of_round(run, round, texts, objects)?);
    }
    let Some(overruled) = &run.overruled else {
        return Ok(verdicts);
    };
    if let Some(open) = open_verdict(run, &overruled.commit, &overruled.fingerprint, objects)? {
        let terms = verdicts.last().map(|last| Rc::clone(&last.terms)).unwrap_or_default();
        verdicts.push(ChangeVerdict {
            round: OVERRIDE_ROUND,
            at: Some(overruled.at),
            outcome: VerdictKind::Overridden {
                by: overruled.by.clone(),
                reason: overruled.reason.clone(),
            },
            secrets: run.rounds.iter().flat_map(secret_keys).collect(),
            terms,
            ..open
        });
    }
    Ok(verdicts)
}

/// `None` if no fingerprint was stored, and git has since pruned the commits.
fn open_verdict(
    run: &Run,
    commit: &CommitId,
    stored: &Option<Fingerprint>,
    objects: &Objects,
) -> Result<Option<ChangeVerdict>> {
    let fingerprint = match stored {
        Some(stored) => stored.clone(),
        None if objects.has_commit(commit) && objects.has_commit(&run.base) => {
            objects.fingerprint(&run.base, commit)?
        }
        None => return Ok(None),
    };
    let open = ChangeVerdict::open(run.run.clone(), run.base.clone(), commit.clone(), fingerprint);
    Ok(Some(ChangeVerdict { branch: run.branch.clone(), ..open }))
}

fn verdict_of_round(
    run: &Run,
    round: &Round,
    texts: &RoleTexts,
    objects: &Objects,
) -> Result<Option<ChangeVerdict>> {
    let Some(open) = open_verdict(run, &round.head, &round.fingerprint, objects)? else {
        return Ok(None);
    };
    let (outcome, at) = dated_outcome(run, round);
    let mut verdict = ChangeVerdict {
        round: round.round,
        at,
        outcome,
        rests_on: round.rests_on.clone(),
        part_of: round.part_of.clone(),
        secrets: secret_keys(round),
        checked: check_results(run, round).map(Box::new),
        terms: Rc::new(Terms::of(run, round, texts)),
        ..open
    };
    if verdict.outcome == VerdictKind::Passed && round.dismissals().next().is_some() {
        let dismissals = round
            .dismissals()
            .map(|dismissal| (dismissal.id, dismissal.at, dismissal.by.clone()))
            .collect();
        verdict.by_dismissal =
            Some(Box::new(PassByDismissal { dismissals, open: [at, round.closed] }));
        // It takes the place of its own round's failure, so it is dated as that is.
        verdict.at = decided_at(round);
    }
    if verdict.outcome == VerdictKind::Passed && !round.unraised.is_empty() {
        verdict.withdrawn = withdrawn_by(run, round);
    }
    if verdict.is_failure() {
        verdict.through = trees_inside(&verdict, objects);
    }
    Ok(Some(verdict))
}

/// The first id of each blocking defect that `round` has left unraised.
fn withdrawn_by(run: &Run, round: &Round) -> Vec<FindingId> {
    let mut defects = run::defects(run, Sameness::Likely);
    defects.retain(|defect| {
        let blocking = defect.findings.iter().filter(|view| view.finding.blocking);
        blocking.filter_map(|view| view.finding.id).any(|id| round.unraised.contains(&id))
    });
    defects.iter().filter_map(|defect| defect.id).collect()
}

fn trees_inside(failure: &ChangeVerdict, objects: &Objects) -> Vec<TreeId> {
    if !objects.has_commit(&failure.base) || !objects.has_commit(&failure.commit) {
        return Vec::new();
    }
    objects.trees_between(&failure.base, &failure.commit).unwrap_or_default()
}

fn secret_keys(round: &Round) -> Vec<SecretKey> {
    round.secrets.iter().filter_map(|objection| objection.secret_key().cloned()).collect()
}

fn check_results(run: &Run, round: &Round) -> Option<CheckResults> {
    if round.checks.is_empty() {
        return None;
    }
    let mut results = CheckResults {
        at: round.checked.or(round.closed).or(run.updated),
        setup: command_digests(&run.review.setup.value),
        passed: Vec::new(),
        failed: Vec::new(),
    };
    for check in &round.checks {
        let list = if check.passed { &mut results.passed } else { &mut results.failed };
        list.push(command_digest(&check.command));
    }
    Some(results)
}

/// The newest verdict wins. Each time that a dismissal has a round decided again, we add 1 ns to its
/// time, so that the new result beats its own old copy, which may have been shared or carried, but
/// not another run's later failure.
fn decided_at(round: &Round) -> Option<Timestamp> {
    round.closed?.checked_add(SignedDuration::from_nanos(round.regated.into())).ok()
}

/// A round may stay open for days, so a pass is dated by its oldest approval and a failure by its end.
fn dated_outcome(run: &Run, round: &Round) -> (VerdictKind, Option<Timestamp>) {
    let ended = decided_at(round).or(run.updated);
    match round.passed {
        Some(passed) if round.carried_from.is_some() && !round.stands_alone => {
            (VerdictKind::Carried { passed }, run.started)
        }
        Some(true) => {
            let approvals = round.reviewers.iter().filter_map(|seat| seat.answered);
            (VerdictKind::Passed, approvals.min().or(ended))
        }
        Some(false) if round.has_failed_a_test() => (VerdictKind::ChecksFailed, ended),
        Some(false) if round.blocking_secret().is_some() && round.failing().next().is_none() => {
            (VerdictKind::HasSecret, ended)
        }
        Some(false) => (VerdictKind::Failed, ended),
        None => match round.failing().map(|seat| seat.answered.or(ended)).max() {
            Some(at) => (VerdictKind::Objected, at),
            None => (VerdictKind::Open, ended),
        },
    }
}

/// The verdicts of a stored run. An answer reaches the ledger before `state.json`, and a full disk or
/// a kill can come between the two, so a failure that only the ledger has counts as well.
pub(super) fn stored_verdicts(
    dir: &RunDir,
    run: &Run,
    texts: &RoleTexts,
    objects: &Objects,
) -> Result<Vec<ChangeVerdict>> {
    let mut verdicts = verdicts_of(run, texts, objects)?;
    if !run.status.is_open() && run.status != Status::Abandoned {
        return Ok(verdicts);
    }
    let round = open_round(run);
    let Some(failed_at) = unrecorded_failure(dir, run, &round)? else {
        return Ok(verdicts);
    };
    let Some(mut objection) = verdict_of_round(run, &round, texts, objects)? else {
        return Ok(verdicts);
    };
    objection.outcome = VerdictKind::Objected;
    objection.at = objection.at.max(Some(failed_at));
    objection.through = trees_inside(&objection, objects);
    verdicts.retain(|verdict| verdict.round != round.round);
    verdicts.push(objection);
    Ok(verdicts)
}

/// Whether a failure of `run` is only in its ledger, which must then keep its texts.
pub fn has_unrecorded_failure(dir: &RunDir, run: &Run) -> Result<bool> {
    Ok(unrecorded_failure(dir, run, &open_round(run))?.is_some())
}

/// A round is first saved together with its first answer, so the record may lack it altogether.
fn open_round(run: &Run) -> Round {
    match run.rounds.last() {
        Some(last) if last.passed.is_none() => last.clone(),
        Some(last) => Round::open(last.round.saturating_add(1), run.tip().clone()),
        None => Round::open(1, run.tip().clone()),
    }
}

/// When the open `round` last had a failing answer from a seat that has no verdict in the record.
fn unrecorded_failure(dir: &RunDir, run: &Run, round: &Round) -> Result<Option<Timestamp>> {
    let round_dir = format!("round-{}", round.round);
    let recorded_seats: Vec<&Path> = round
        .reviewers
        .iter()
        .filter(|seat| seat.passed.is_some())
        .filter_map(|seat| seat.return_path.parent())
        .collect();
    let failure = recorded_answers(dir)?.into_iter().rfind(|answer| {
        answer.key.starts_with(&round_dir)
            && !recorded_seats.iter().any(|seat| answer.key.starts_with(seat))
            && passes_alone(&answer.text, run.review.block_on.value) == Some(false)
    });
    Ok(failure.map(|answer| answer.at.unwrap_or_default()))
}

/// Verdicts as they are cached and sent. Most have the same terms, which are stored once.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct VerdictFile {
    terms: Vec<Terms>,
    /// Each verdict, after the position of its terms.
    verdicts: Vec<(usize, ChangeVerdict)>,
}

impl VerdictFile {
    pub fn of(verdicts: Vec<ChangeVerdict>) -> Self {
        let mut file = Self::default();
        let mut positions = HashMap::new();
        for verdict in verdicts {
            let position = *positions.entry(Rc::clone(&verdict.terms)).or_insert(file.terms.len());
            if position == file.terms.len() {
                file.terms.push(Terms::clone(&verdict.terms));
            }
            file.verdicts.push((position, verdict));
        }
        file
    }

    /// `None` if it names terms that it does not have.
    pub fn into_verdicts(self) -> Option<Vec<ChangeVerdict>> {
        let terms: Vec<Rc<Terms>> = self.terms.into_iter().map(Rc::new).collect();
        self.verdicts
            .into_iter()
            .map(|(position, verdict)| {
                Some(ChangeVerdict { terms: Rc::clone(terms.get(position)?), ..verdict })
            })
            .collect()
    }
}

/// What `share` signs and pushes.
#[derive(Serialize, Deserialize)]
pub(super) struct SharedSummary {
    version: u32,
    #[serde(flatten)]
    pub file: VerdictFile,
}

impl SharedSummary {
    /// A later version must go on reading this one, because remotes keep what was shared.
    const VERSION: u32 = 1;

    pub fn of(verdicts: Vec<ChangeVerdict>) -> Self {
        Self { version: Self::VERSION, file: VerdictFile::of(verdicts) }
    }

    /// `None` if `data` is malformed, or from a newer version.
    pub fn parse(data: &[u8]) -> Option<Vec<ChangeVerdict>> {
        let summary: Self = serde_json::from_slice(data).ok()?;
        if summary.version != Self::VERSION {
            return None;
        }
        summary.file.into_verdicts()
    }
}
