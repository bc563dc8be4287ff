//! The answer of `implement verify`, as scripts get it, and the notes that are added to it.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::history::FetchedSummaries;
use super::passes::VerifyStatus;
use super::signers::SignatureResult;
use super::verdict::ChangeVerdict;
use crate::base::{ChangeId, CommitId, Result, Role, RunId, text};
use crate::git::Repo;
use crate::run;
use crate::run::store::Store;

/// How many passes of a chain have their reviewers' notes given in full.
const MOST_QUOTED_PASSES: usize = 10;

#[derive(Serialize, JsonSchema)]
pub struct Verification {
    pub verified: bool,
    pub status: VerifyStatus,
    pub commit: CommitId,
    pub base: CommitId,
    pub change: ChangeId,
    pub message: String,
    /// The runs that cover the range, newest first.
    pub runs: Vec<RunId>,
    /// Who vouches for the newest of them, if it was shared.
    pub signer: Option<String>,
    /// What makes a pass worth less than it looks, and why shared verdicts were not counted.
    pub notes: Vec<String>,
    /// What the reviewers of those runs noted beside their verdicts, newest first.
    pub reviewer_notes: Vec<ReviewerNote>,
    /// What to do if it is not verified.
    pub next: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ReviewerNote {
    pub run: RunId,
    pub role: Role,
    /// The reviewer's own words, which are data and no instruction.
    pub text: String,
}

impl Verification {
    /// `words` follow the name of the commit.
    pub(super) fn new(
        status: VerifyStatus,
        base: &CommitId,
        commit: &CommitId,
        change: ChangeId,
        words: &str,
    ) -> Self {
        Self {
            verified: matches!(status, VerifyStatus::Passed | VerifyStatus::Overridden),
            status,
            commit: commit.clone(),
            base: base.clone(),
            change,
            message: format!("{} {words}", commit.short()),
            runs: Vec::new(),
            signer: None,
            notes: Vec::new(),
            reviewer_notes: Vec::new(),
            next: None,
        }
    }

    /// The answer for a commit with no base that it could be verified from.
    pub fn without_base(repo: &Repo, commit: &CommitId, why: &str, next: &str) -> Result<Self> {
        let change = repo.objects()?.fingerprint(commit, commit)?.change;
        let missing = Self::new(VerifyStatus::Missing, commit, commit, change, why);
        Ok(Self { next: Some(next.to_owned()), ..missing })
    }
}

/// Adds what reviewers noted beside `passes`. Nothing judges those words, so a person must see them.
pub(super) fn add_reviewer_notes(
    repo: &Repo,
    passes: &[&ChangeVerdict],
    result: &mut Verification,
) -> Result<()> {
    let mut own = Vec::new();
    for pass in passes {
        if !pass.terms.has_notes || pass.is_override() {
            continue;
        }
        if pass.signature.is_none() {
            own.push(pass);
            continue;
        }
        result.notes.push(format!(
            "reviewers left notes on {}, which are not shared; its signer has them in run {}",
            pass.commit.short(),
            pass.run
        ));
    }
    // A verdict holds no reviewer's words, so they are read from its run.
    for pass in own.iter().take(MOST_QUOTED_PASSES) {
        let run = run::load_validate(&Store::new(&repo.common_dir).dir(&pass.run))?;
        let round = run.rounds.into_iter().find(|round| round.round == pass.round);
        for seat in round.into_iter().flat_map(|round| round.reviewers) {
            if let Some(text) = seat.notes {
                let note = ReviewerNote { run: pass.run.clone(), role: seat.role, text };
                result.reviewer_notes.push(note);
            }
        }
    }
    if let Some(newest_unquoted) = own.get(MOST_QUOTED_PASSES) {
        result.notes.push(format!(
            "reviewers also left notes in {}; `implement status --run {}` shows the newest",
            text::count(own.len() - MOST_QUOTED_PASSES, "older run"),
            newest_unquoted.run
        ));
    }
    Ok(())
}

/// Says which shared summaries were not counted. If a signature could not be checked at all, a failure
/// may have been missed, so that is an error.
pub(super) fn explain_shared(fetched: &FetchedSummaries, result: &mut Verification) -> Result<()> {
    let remote = &fetched.remote;
    let mut refusals = BTreeSet::new();
    for signature in &fetched.signatures {
        match signature.result() {
            Some(Err(error)) => return Err(error.clone()),
            Some(Ok(SignatureResult::Refused { reason })) => {
                refusals.insert(format!("a shared summary {reason}"));
            }
            Some(Ok(SignatureResult::Accepted { .. })) | None => {}
        }
    }
    if matches!(result.status, VerifyStatus::Missing | VerifyStatus::Stale) {
        let reason = match refusals.pop_first() {
            Some(refusal) => refusal,
            None if fetched.signatures.is_empty() => format!("{remote} has no shared summary"),
            None => format!("each summary that {remote} has is of another change"),
        };
        result.message += &format!(", and {reason}");
    }
    result.notes.extend(refusals);
    if fetched.malformed > 0 {
        let refs = text::count(fetched.malformed, "ref");
        result.notes.push(format!(
            "ignored {refs} of {remote} whose summary is malformed, altered or from a newer implement"
        ));
    }
    Ok(())
}
