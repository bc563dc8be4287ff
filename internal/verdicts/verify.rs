//! Whether a commit may be merged: passes cover it from its base on, and they meet the policy.

use schemars::JsonSchema;
use serde::Serialize;

use super::backing::{Backer, Gap};
use super::cover::{Cover, Link};
use super::history::History;
use super::policy::Policy;
use super::verdict::{Outcome, Verdict};
use crate::config::Applied;
use crate::git::{Context, Repo, committed_secrets};
use crate::record;
use crate::shared::{ChangeId, CommitId, FileChange, Result, RunId, TreeId, secrets, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Passed,
    /// Accepted, but somewhere in the range by a person and not by the reviewers.
    Overridden,
    /// An earlier commit passed; this one has no verdict.
    Stale,
    /// It passed, but not as the policy demands or not from the base.
    Partial,
    Failed,
    Missing,
}

/// How much a verification takes for a pass.
#[derive(Clone, Copy, Default)]
pub struct Rigour {
    /// A verdict on other commits with the same change serves too.
    pub carry: bool,
    /// A check need not have run. One that has failed still counts.
    pub no_checks: bool,
    /// Only what reviewers that we called have passed at the first asking.
    pub strict: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Verification {
    pub verified: bool,
    pub status: Standing,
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
    /// What to do if it is not verified.
    pub next: Option<String>,
}

struct Verifier<'a> {
    repo: &'a Repo,
    history: &'a History,
    policy: &'a Policy,
    rigour: Rigour,
    /// The policy's path rules that the change matches.
    rules: Applied,
    base: &'a CommitId,
    commit: &'a CommitId,
}

impl History {
    /// Verifies `commit` from `base`, its merge base with the target.
    pub fn verify(
        &self,
        repo: &Repo,
        commit: &CommitId,
        base: &CommitId,
        policy: &Policy,
        rigour: Rigour,
    ) -> Result<Verification> {
        let earlier = (base == commit).then(|| self.base_on_default_branch(repo, commit));
        let earlier = earlier.transpose()?.flatten();
        let base = earlier.as_ref().unwrap_or(base);
        let mut verification = Verifier {
            repo,
            history: self,
            rules: policy.rules_for(&repo.objects()?, base, commit)?,
            policy,
            rigour,
            base,
            commit,
        }
        .verify()?;
        if let Some(fetched) = &self.fetched {
            fetched.explain(&mut verification)?;
        }
        Ok(verification)
    }
}

impl Verifier<'_> {
    fn verify(&self) -> Result<Verification> {
        let demand = |pass: &Verdict| self.demand(pass);
        let backer = Backer::new(self.history, self.policy.review.carry.value, &demand);
        let cover = Cover::new(
            self.repo,
            &backer,
            self.base,
            self.commit,
            self.rigour.carry,
        )?;
        let (name, base, tree) = (self.commit.short(), self.base.short(), &cover.whole.tree);
        let mut result = Verification {
            verified: true,
            status: Standing::Passed,
            commit: self.commit.clone(),
            base: self.base.clone(),
            change: cover.whole.change.clone(),
            message: format!("{name} passed, from the base {base} on"),
            runs: Vec::new(),
            signer: None,
            notes: Vec::new(),
            next: None,
        };
        let secret = self.committed_secret()?;
        if secret.is_none() && cover.whole.is_empty() && self.base != self.commit {
            result.message = format!(
                "{name} changes no file from the base {base}, so there is nothing to review"
            );
            return Ok(result);
        }
        let gap = match (
            cover.find()?,
            secret.or_else(|| self.history.failed_checks(tree).map(Gap::failed)),
        ) {
            (_, Some(gap)) => gap,
            (Err(Some(gap)), _) => gap,
            (Err(None), _) => self.unjudged(&cover)?,
            (Ok(chain), _) => match self.unchecked(&chain, tree) {
                Some(gap) => gap,
                None => return Ok(self.accepted(result, &backer, &chain, tree)),
            },
        };
        Ok(Verification {
            verified: false,
            status: gap.standing,
            message: format!("{name} {}", gap.why),
            next: gap
                .cure
                .or_else(|| Some(format!("implement --base {base}"))),
            ..result
        })
    }

    /// The first secret in the range that nobody has let through. No pass can answer this, because
    /// a pass is of a change, and other commits may make the same change.
    fn committed_secret(&self) -> Result<Option<Gap>> {
        // Shared verdicts are checked in CI, whose variables their author could not have known.
        let variables = match self.history.fetched {
            Some(_) => Vec::new(),
            None => secrets::variables(&[]),
        };
        let objects = self.repo.objects()?;
        let screen = self.policy.review.screen()?;
        let found = committed_secrets(&objects, self.base, self.commit, &screen, &variables)?;
        let Some(secret) = found
            .iter()
            .find(|secret| !self.history.allows_secret(&secret.key))
        else {
            return Ok(None);
        };
        Ok(Some(Gap {
            standing: Standing::Failed,
            why: secrets::mask(&format!(
                "would publish a secret: {} {}",
                secret.commit.short(),
                secret.kind
            )),
            cure: Some(format!(
                "rewrite that commit; if it is no secret, run `implement --base {}` and dismiss the objection",
                self.base.short()
            )),
        }))
    }

    /// What `--strict` refuses in `pass`.
    fn blemishes(&self, pass: &Verdict) -> impl Iterator<Item = String> {
        let lenient = Backer::lenient(self.history, self.policy.review.carry.value);
        let dismissed = pass
            .lifted
            .as_ref()
            .map(|it| record::dismissed_by(it.dismissals.iter().map(|(.., by)| by)));
        let has_failed = lenient
            .failures_of(pass, &pass.fingerprint)
            .next()
            .is_some();
        let blemishes = [
            pass.is_override().then(|| "is an override".into()),
            dismissed.flatten().map(|it| format!("has {it}")),
            pass.terms
                .is_host_reported
                .then(|| "was host-reported: nothing confirms which models gave it".into()),
            has_failed.then(|| "followed a failure of the same change".into()),
        ];
        blemishes.into_iter().flatten()
    }

    fn demand(&self, pass: &Verdict) -> Option<Gap> {
        if let Some(blemish) = self
            .rigour
            .strict
            .then(|| self.blemishes(pass).next())
            .flatten()
        {
            return Some(Gap {
                cure: Some(
                    "mend what was found, and have `implement` review the new change".into(),
                ),
                ..Gap::partial(format!(
                    "is refused by --strict, because the verdict of run {} {blemish}",
                    pass.run
                ))
            });
        }
        let shortfalls = self.policy.shortfalls(&pass.terms, &self.rules);
        let list = Vec::from_iter(shortfalls.iter().map(ToString::to_string)).join("; ");
        (!shortfalls.is_empty() && !pass.is_override()).then(|| Gap {
            cure: Some(self.policy.cure(&shortfalls)),
            ..Gap::partial(format!(
                "passed a weaker review than {} asks for, which is: {list}",
                self.policy.name()
            ))
        })
    }

    /// The first demanded check that does not hold for `tree`. An override of that very tree waives them.
    fn unchecked(&self, chain: &[Link], tree: &TreeId) -> Option<Gap> {
        if chain
            .last()
            .is_some_and(|it| it.pass.is_override() && it.pass.fingerprint.tree == *tree)
        {
            return None;
        }
        let lacking = self.policy.checks().iter().find_map(|check| {
            let what = match self.history.last_result(tree, check, self.policy.setup()) {
                Some(false) => "is on record as failing on it",
                None if !self.rigour.no_checks => "has not been run on it",
                _ => return None,
            };
            let (check, whose) = (text::one_line(check, 200), self.policy.name());
            Some(format!(
                "the check `{check}`, which {whose} asks for, {what}"
            ))
        });
        let evaded = || {
            Some(format!(
                "a check failed on it in run {}, and has been skipped since",
                self.history.evaded_checks(tree)?.run
            ))
        };
        let why = lacking.or_else(evaded)?;
        let cure = match chain.last().is_some_and(|it| it.pass.is_override()) {
            true => "an override waives the checks only for the files that it was given on: run `implement`, then override again".into(),
            false => format!("`{}` runs the checks", self.policy.command()),
        };
        Some(Gap {
            cure: Some(cure),
            ..Gap::partial(format!("passed its review, but {why}"))
        })
    }

    /// Why a commit that no pass ends at is not verified.
    fn unjudged(&self, cover: &Cover) -> Result<Gap> {
        let gap = |standing, why: String, cure: &str| {
            Ok(Gap {
                standing,
                why,
                cure: Some(cure.into()),
            })
        };
        if let Some(failure) = self
            .history
            .on_tree(&cover.whole.tree)
            .find(|it| it.is_failure() && it.commit == *self.commit)
        {
            return Ok(Gap::failed(failure));
        }
        if let Some(same) = self
            .history
            .on_change(&cover.whole, self.policy.review.carry.value)
            .find(|it| it.accepts())
        {
            let why = format!(
                "has no verdict of its own, but run {} accepted the same change",
                same.run
            );
            let or = if same.is_override() {
                ""
            } else {
                ", and `implement` records it for this commit"
            };
            return gap(
                Standing::Stale,
                why,
                &format!("`implement verify --carry` counts that{or}"),
            );
        }
        let files = self.repo.objects()?.changes(
            self.base,
            self.commit,
            &self.policy.review.screen()?,
            Context::Narrow,
        );
        if let Some(files) = files
            .ok()
            .filter(|it| !it.is_empty() && !it.iter().any(FileChange::is_reviewable))
        {
            let names = text::one_line(
                &Vec::from_iter(files.into_iter().map(|it| it.path)).join(", "),
                300,
            );
            let why = format!(
                "changes only excluded or binary files, which no reviewer can read: {names}"
            );
            return gap(
                Standing::Missing,
                why,
                &format!(
                    "look at them yourself, then `implement override{} --reason TEXT`",
                    self.policy.base_flag()
                ),
            );
        }
        let (range, branches) = (cover.range()?, self.repo.branches_at(self.commit)?);
        let is_related = |it: &&Verdict| {
            let is_on_branch =
                !it.terms.is_snapshot && it.branch.as_ref().is_some_and(|it| branches.contains(it));
            it.claims_a_pass() && (is_on_branch || range.contains(&it.commit))
        };
        match self.history.own().find(is_related) {
            Some(old) => {
                let why = format!(
                    "has no verdict: that of run {} is on {}",
                    old.run,
                    old.commit.short()
                );
                gap(Standing::Stale, why, "implement")
            }
            None => gap(
                Standing::Missing,
                "has had no verdict from any review".into(),
                "implement",
            ),
        }
    }

    fn accepted<'a>(
        &self,
        mut result: Verification,
        backer: &Backer<'a>,
        chain: &[Link<'a>],
        tree: &TreeId,
    ) -> Verification {
        let passes = backer.with_foundations(chain.iter().rev().map(|it| it.pass).collect());
        if passes.iter().any(|it| it.is_override()) {
            result.status = Standing::Overridden;
            result.message = format!("{} is accepted by an override", self.commit.short());
        }
        let is_carried = |held: &&Verdict| matches!(held.outcome, Outcome::Carried { .. });
        let own = chain
            .iter()
            .rev()
            .map(|it| it.held.filter(is_carried).unwrap_or(it.pass));
        result.runs = own
            .chain(passes[chain.len()..].iter().copied())
            .map(|it| it.run.clone())
            .collect();
        result.signer = passes
            .first()
            .and_then(|it| it.voucher.as_ref()?.signer())
            .map(str::to_owned);
        if let Some(pass) = passes.first().filter(|it| it.commit != *self.commit) {
            result.notes.push(format!(
                "the verdict is carried from run {}, which judged the same change on {}",
                pass.run,
                pass.commit.short()
            ));
        }
        let has_not_run = |check| self.history.last_result(tree, check, None).is_none();
        if self.policy.review.checks.value.iter().any(has_not_run) {
            result.notes.push(format!(
                "the review of {} skipped its checks",
                self.commit.short()
            ));
        }
        result
            .notes
            .extend(passes.iter().flat_map(|it| self.caveats(it)));
        result
    }

    fn caveats(&self, pass: &Verdict) -> Vec<String> {
        let name = pass.commit.short();
        let unread = (pass.terms.unread_files > 0).then(|| {
            format!(
                "left {} unread",
                text::count(pass.terms.unread_files, "changed file")
            )
        });
        if let Outcome::Overridden { by, reason } = &pass.outcome {
            let unread = unread.map(|it| format!("the override of {name} {it}"));
            return [format!("{name} has an override by {by}: {reason}")]
                .into_iter()
                .chain(unread)
                .collect();
        }
        let caveats = self.blemishes(pass).chain(unread);
        caveats
            .map(|it| format!("the pass on {name} {it}"))
            .collect()
    }
}
