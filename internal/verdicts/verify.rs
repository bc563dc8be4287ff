//! Whether passes cover a commit, from a base on.

use serde::Serialize;

use super::history::{History, Judged, Verdict};
use crate::git::Repo;
use crate::record;
use crate::shared::{CommitId, Result, Role, RunId, RunnerKind, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Passed,
    /// Accepted, but somewhere in the range by a person and not by the reviewers.
    Overridden,
    /// An earlier commit passed; this one has no verdict.
    Stale,
    /// It passed, but not for every role or not from the base.
    Partial,
    Failed,
    Missing,
}

#[derive(Serialize)]
pub struct Verification {
    pub verified: bool,
    pub status: Standing,
    pub commit: CommitId,
    pub base: CommitId,
    pub message: String,
    /// The runs that cover the range, newest first.
    pub runs: Vec<RunId>,
    /// What makes a pass worth less than it looks.
    pub notes: Vec<String>,
    /// The run with the newest verdict on the commit.
    #[serde(skip)]
    pub newest: Option<RunId>,
}

struct Verifier<'a> {
    repo: &'a Repo,
    base: &'a CommitId,
    roles: &'a [Role],
    /// Newest first.
    verdicts: Vec<Verdict<'a>>,
}

/// The verdicts that cover a range, newest first, or why there are none.
type Chain<'v> = std::result::Result<Vec<&'v Verdict<'v>>, (Standing, String)>;

impl History {
    /// Verifies `commit` against `base` for `roles`.
    pub fn verify(
        &self,
        repo: &Repo,
        commit: &CommitId,
        base: &CommitId,
        roles: &[Role],
    ) -> Result<Verification> {
        let verdicts = self.verdicts();
        let base = if base == commit {
            reviewed_from(&verdicts, commit)
        } else {
            base
        };
        let verifier = Verifier {
            repo,
            base,
            roles,
            verdicts,
        };
        let mut chain = verifier.cover(commit)?;
        if let Some(hidden) = verifier.hidden_change(&chain, commit)? {
            chain = Err((Standing::Partial, hidden));
        }
        if let Some(((id, error), newest)) = self
            .unreadable
            .as_ref()
            .zip(chain.as_ref().ok().and_then(|chain| chain.first()))
            && *id > newest.run.run
        {
            chain = Err((
                Standing::Missing,
                format!("a newer run may have failed it, and cannot be read: {error}"),
            ));
        }
        let (status, message) = match &chain {
            Ok(chain)
                if chain
                    .iter()
                    .any(|verdict| matches!(verdict.kind, Judged::Override(_))) =>
            {
                (
                    Standing::Overridden,
                    format!("{} is accepted by an override", commit.short()),
                )
            }
            Ok(_) => (
                Standing::Passed,
                format!(
                    "{} passed, from the base {} on",
                    commit.short(),
                    base.short()
                ),
            ),
            Err(failure) => failure.clone(),
        };
        let chain = chain.unwrap_or_default();
        Ok(Verification {
            verified: !chain.is_empty(),
            status,
            commit: commit.clone(),
            base: base.clone(),
            message,
            runs: chain
                .iter()
                .map(|verdict| verdict.run.run.clone())
                .collect(),
            notes: chain
                .iter()
                .flat_map(|verdict| verifier.caveats(verdict))
                .collect(),
            newest: verifier
                .on(commit)
                .next()
                .map(|verdict| verdict.run.run.clone()),
        })
    }
}

/// The base for a commit that is its own, as on the default branch: that of its newest review, or
/// an earlier one for as long as the base itself has failed.
fn reviewed_from<'a>(verdicts: &[Verdict<'a>], commit: &'a CommitId) -> &'a CommitId {
    let newest = |commit: &CommitId| verdicts.iter().find(|verdict| verdict.commit == commit);
    let failed = |later: &&Verdict| newest(&later.run.base).filter(|it| it.is_failure());
    let reviews = std::iter::successors(newest(commit), failed).take(verdicts.len());
    reviews.last().map_or(commit, |verdict| &verdict.run.base)
}

impl Verifier<'_> {
    fn on<'v>(&'v self, commit: &'v CommitId) -> impl Iterator<Item = &'v Verdict<'v>> {
        self.verdicts
            .iter()
            .filter(move |verdict| verdict.commit == commit)
    }

    /// Each link's base is a proper ancestor of its commit, so the recursion ends.
    fn cover<'v>(&'v self, commit: &'v CommitId) -> Result<Chain<'v>> {
        let name = commit.short();
        let mut failure = match self.on(commit).next() {
            None => return Ok(Err(self.unjudged(commit)?)),
            Some(Verdict {
                kind: Judged::Fail,
                run,
                ..
            }) => {
                return Ok(Err((
                    Standing::Failed,
                    format!("{name} failed its newest review, in run {}", run.run),
                )));
            }
            Some(_) => None,
        };
        for (age, verdict) in self
            .on(commit)
            .take_while(|verdict| !verdict.is_failure())
            .enumerate()
        {
            if let Some(role) = self.missing_role(verdict) {
                failure.get_or_insert(format!("{name} passed without the role {role}"));
                if age == 0 { break } else { continue }
            }
            let from = &verdict.run.base;
            if self.repo.is_ancestor(from, self.base)? {
                return Ok(Ok(vec![verdict]));
            }
            let is_earlier = from != commit && self.repo.is_ancestor(from, commit)?;
            if is_earlier && let Ok(rest) = self.cover(from)? {
                return Ok(Ok([verdict].into_iter().chain(rest).collect()));
            }
            let (base, from) = (self.base.short(), from.short());
            failure.get_or_insert(format!(
                "{name} was reviewed only from {from}, and no pass covers {base}..{from}"
            ));
        }
        Ok(Err((Standing::Partial, failure.unwrap_or_default())))
    }

    /// A diff from before the base does not show where the commit undoes the base's own work.
    fn hidden_change(&self, chain: &Chain, commit: &CommitId) -> Result<Option<String>> {
        let oldest = chain.iter().flatten().last();
        let Some(oldest) = oldest.filter(|verdict| verdict.run.base != *self.base) else {
            return Ok(None);
        };
        // A base that was merged in later may have lost lines to a conflict, which no diff shows.
        let is_merged_in = !self.repo.is_ancestor(self.base, oldest.commit)?;
        let from = &oldest.run.base;
        let file = self
            .repo
            .objects()?
            .hidden_change(from, self.base, commit, is_merged_in)?;
        let (name, from, base) = (commit.short(), from.short(), self.base.short());
        Ok(file.map(|file| format!("{name} was reviewed from {from}, which does not show how {file} differs from {base}")))
    }

    fn missing_role(&self, verdict: &Verdict) -> Option<&Role> {
        let Judged::Pass(round) = verdict.kind else {
            return None;
        };
        let has_passed = |role: &Role| {
            round
                .reviewers
                .iter()
                .any(|seat| seat.role == *role && seat.passed == Some(true))
        };
        self.roles.iter().find(|role| !has_passed(role))
    }

    /// Whether an unjudged commit follows or replaces one that passed.
    fn unjudged(&self, commit: &CommitId) -> Result<(Standing, String)> {
        let history = self.repo.commits_between(self.base, commit)?;
        let branches = self.repo.branches_at(commit)?;
        let is_related = |verdict: &&Verdict| {
            let is_on_branch = verdict.run.subject == record::Subject::Branch
                && verdict
                    .run
                    .branch
                    .as_ref()
                    .is_some_and(|branch| branches.contains(branch));
            !verdict.is_failure() && (history.contains(verdict.commit) || is_on_branch)
        };
        let name = commit.short();
        Ok(match self.verdicts.iter().find(is_related) {
            Some(old) => (
                Standing::Stale,
                format!(
                    "the verdict of run {} is on {}, not on {name}",
                    old.run.run,
                    old.commit.short()
                ),
            ),
            None => (
                Standing::Missing,
                format!("no review has given a verdict on {name}"),
            ),
        })
    }

    fn caveats(&self, verdict: &Verdict) -> Vec<String> {
        let name = verdict.commit.short();
        let round = match verdict.kind {
            Judged::Pass(round) => round,
            Judged::Override(by) => {
                return vec![format!(
                    "{name} failed, and has an override by {}: {}",
                    by.by, by.reason
                )];
            }
            Judged::Fail => return Vec::new(),
        };
        let unread = round
            .files
            .iter()
            .filter(|file| !file.coverage.is_read())
            .count();
        let is_hosts = round
            .reviewers
            .iter()
            .any(|seat| seat.agent.runner == Some(RunnerKind::Host));
        let has_failed = self.on(verdict.commit).any(|other| other.is_failure());
        let caveats = [
            (
                is_hosts,
                "was host-reported: nothing confirms which models gave it".to_owned(),
            ),
            (verdict.run.checks_skipped, "skipped its checks".to_owned()),
            (
                has_failed,
                "followed a failure on the same commit".to_owned(),
            ),
            (
                unread > 0,
                format!("left {} unread", text::count(unread, "changed file")),
            ),
        ];
        caveats
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, caveat)| format!("the pass on {name} {caveat}"))
            .collect()
    }
}
