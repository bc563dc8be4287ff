//! Whether a commit may be merged: passes cover it from its base on, and they meet the policy.

use std::collections::BTreeSet;
use std::slice;

use schemars::JsonSchema;
use serde::Serialize;

use super::backing::{NotVerified, PassFinder};
use super::base::Start;
use super::cover::{Link, PassChain};
use super::history::History;
use super::notes::{self, ReviewerNote};
use super::policy::{self, Policy};
use super::verdict::{Outcome, Verdict};
use crate::base::{ChangeId, CommitId, FileChange, Result, RunId, TreeId, secrets, text};
use crate::config::Applied;
use crate::git::{Context, Repo, SecretSearch, committed_secrets};
use crate::run;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum VerifyStatus {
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
pub struct VerifyOptions {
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

/// How many passes of a chain have their reviewers' notes given in full.
const MOST_QUOTED_PASSES: usize = 10;

impl Verification {
    /// The answer for a commit with no base that it could be verified from.
    pub fn without_base(repo: &Repo, commit: &CommitId, why: &str, next: &str) -> Result<Self> {
        Ok(Self {
            verified: false,
            status: VerifyStatus::Missing,
            commit: commit.clone(),
            base: commit.clone(),
            change: repo.objects()?.fingerprint(commit, commit)?.change,
            message: format!("{} {why}", commit.short()),
            runs: Vec::new(),
            signer: None,
            notes: Vec::new(),
            reviewer_notes: Vec::new(),
            next: Some(next.to_owned()),
        })
    }
}

pub(super) struct Verifier<'a> {
    repo: &'a Repo,
    history: &'a History,
    policy: &'a Policy,
    rigour: VerifyOptions,
    /// The policy's path rules that the change matches.
    rules: Applied,
    /// The changed files that the policy has reviewers read, although they are named like secrets.
    not_secret: BTreeSet<String>,
    base: &'a CommitId,
    commit: &'a CommitId,
    /// Whether the range is the destination's own history, and not work that it lacks.
    is_own_history: bool,
}

impl History {
    /// Verifies `commit`, whose merge base with the target is `base`.
    pub fn verify(
        &self,
        repo: &Repo,
        commit: &CommitId,
        base: &CommitId,
        policy: &Policy,
        rigour: VerifyOptions,
    ) -> Result<Verification> {
        let Some(start) = self.start(repo, commit, base)? else {
            return Verification::without_base(
                repo,
                commit,
                "is in the target already, and no run here began before it, so there is no base to verify it from",
                "`implement` reviews it, and `implement verify --base REV` verifies it from an earlier commit",
            );
        };
        let mut verification =
            Verifier::new(repo, self, policy, rigour, &start, commit)?.verify()?;
        if let Start::EarliestRun(base) = &start {
            verification.notes.insert(0, format!(
                "the target has this commit already, so it is verified from {}, the base of the earliest run; nothing before that is vouched for",
                base.short()
            ));
        }
        if let Some(fetched) = &self.fetched {
            fetched.explain(&mut verification)?;
        }
        Ok(verification)
    }
}

impl<'v> Verifier<'v> {
    pub fn new(
        repo: &'v Repo,
        history: &'v History,
        policy: &'v Policy,
        rigour: VerifyOptions,
        start: &'v Start,
        commit: &'v CommitId,
    ) -> Result<Self> {
        let objects = repo.objects()?;
        let base = start.commit();
        Ok(Self {
            repo,
            history,
            policy,
            rigour,
            rules: policy.rules_for(&objects, base, commit)?,
            not_secret: policy.not_secret(&objects, base, commit)?,
            base,
            commit,
            is_own_history: matches!(start, Start::EarliestRun(_)),
        })
    }

    fn with_cover<T>(&self, ask: impl FnOnce(&PassChain) -> Result<T>) -> Result<T> {
        let demand = |pass: &Verdict| self.demand(pass);
        let backer = PassFinder::new(self.history, self.policy.review.carry.value, &demand);
        ask(&PassChain::new(self.repo, &backer, self.base, self.commit, self.rigour.carry)?)
    }

    /// Whether a chain of passes leads from the base to `commit`.
    pub fn reaches(&self, commit: &CommitId) -> Result<bool> {
        self.with_cover(|cover| Ok(cover.first_reached(slice::from_ref(commit))?.is_some()))
    }

    /// The nearest base from which one pass would complete the chain, or has done so.
    pub fn base_to_review(&self) -> Result<CommitId> {
        self.with_cover(|cover| {
            let chain = cover.find()?.unwrap_or_default();
            if let Some(last) = chain.last().and_then(|link| link.held) {
                return Ok(last.base.clone());
            }
            let objects = self.repo.objects()?;
            let mut candidates = Vec::new();
            for commit in self.repo.first_parents(self.commit, cover.range()?.len())? {
                if commit == *self.base {
                    break;
                }
                // From a commit with the same files, there would be nothing to review.
                if objects.tree_id(&commit)? != cover.whole.tree {
                    candidates.push(commit);
                }
            }
            Ok(cover.first_reached(&candidates)?.unwrap_or(self.base).clone())
        })
    }

    fn verify(&self) -> Result<Verification> {
        let demand = |pass: &Verdict| self.demand(pass);
        let backer = PassFinder::new(self.history, self.policy.review.carry.value, &demand);
        let cover = PassChain::new(self.repo, &backer, self.base, self.commit, self.rigour.carry)?;
        let (name, base, tree) = (self.commit.short(), self.base.short(), &cover.whole.tree);
        let mut result = Verification {
            verified: true,
            status: VerifyStatus::Passed,
            commit: self.commit.clone(),
            base: self.base.clone(),
            change: cover.whole.change.clone(),
            message: format!("{name} passed, from the base {base} on"),
            runs: Vec::new(),
            signer: None,
            notes: Vec::new(),
            reviewer_notes: Vec::new(),
            next: None,
        };
        let secret = self.committed_secret()?;
        if secret.is_none() && cover.whole.is_empty() {
            result.message = format!(
                "{name} changes no file from the base {base}, so there is nothing to review"
            );
            return Ok(result);
        }
        let gap = match (
            cover.find()?,
            secret.or_else(|| self.history.failed_checks(tree).map(NotVerified::failed)),
        ) {
            (_, Some(gap)) => gap,
            (Err(Some(gap)), _) => gap,
            (Err(None), _) => self.unjudged(&cover)?,
            (Ok(chain), _) => match self.unchecked(&chain, tree) {
                Some(gap) => gap,
                None => return self.accepted(result, &backer, &chain, tree),
            },
        };
        let next = match gap.cure {
            Some(cure) => cure,
            None if self.is_own_history => {
                format!("implement --base {}", self.base_to_review()?.short())
            }
            None => format!("implement --base {base}"),
        };
        Ok(Verification {
            verified: false,
            status: gap.standing,
            message: format!("{name} {}", gap.why),
            next: Some(next),
            ..result
        })
    }

    /// The first secret in the range that nobody has let through. No pass can answer this, because
    /// a pass is of a change, and other commits may make the same change.
    fn committed_secret(&self) -> Result<Option<NotVerified>> {
        // Shared verdicts are checked in CI, whose variables their author could not have known.
        let variables = match self.history.fetched {
            Some(_) => Vec::new(),
            None => secrets::variables(&[]),
        };
        let objects = self.repo.objects()?;
        let search = SecretSearch {
            screen: &self.policy.review.screen()?,
            variables: &variables,
            on_record: &self.history.secrets_on_record(),
        };
        let found = committed_secrets(&objects, self.base, self.commit, &search)?;
        let Some(secret) = found.iter().find(|secret| !self.history.allows_secret(&secret.key))
        else {
            return Ok(None);
        };
        let base = self.base.short();
        let cure = if objects.fingerprint(self.base, self.commit)?.is_empty() {
            format!(
                "these commits change nothing in the end, so drop them with `git reset --keep {base}`"
            )
        } else {
            format!(
                "rewrite that commit; if it is no secret, run `implement --base {base}` and dismiss the objection"
            )
        };
        Ok(Some(NotVerified {
            standing: VerifyStatus::Failed,
            why: secrets::mask(&format!(
                "would publish a secret: {} {}",
                secret.commit.short(),
                secret.kind
            )),
            cure: Some(cure),
        }))
    }

    /// What `--strict` refuses in `pass`.
    fn blemishes(&self, pass: &Verdict) -> impl Iterator<Item = String> {
        let lenient = PassFinder::lenient(self.history, self.policy.review.carry.value);
        let dismissed = pass
            .lifted
            .as_ref()
            .map(|it| run::dismissed_by(it.dismissals.iter().map(|(.., by)| by)));
        let has_failed = lenient.failures_of(pass, &pass.fingerprint).next().is_some();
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

    fn demand(&self, pass: &Verdict) -> Option<NotVerified> {
        if let Some(blemish) = self.rigour.strict.then(|| self.blemishes(pass).next()).flatten() {
            return Some(NotVerified {
                cure: Some(
                    "mend what was found, and have `implement` review the new change".into(),
                ),
                ..NotVerified::partial(format!(
                    "is refused by --strict, because the verdict of run {} {blemish}",
                    pass.run
                ))
            });
        }
        let mut shortfalls = self.policy.shortfalls(&pass.terms, &self.rules);
        shortfalls.extend(policy::withheld(&pass.terms, &self.not_secret));
        if shortfalls.is_empty()
            || pass.is_override()
            || self.met_its_own_policy(pass).unwrap_or(false)
        {
            return None;
        }
        let list: Vec<String> = shortfalls.iter().map(ToString::to_string).collect();
        let list = list.join("; ");
        Some(NotVerified {
            cure: Some(self.policy.cure(&shortfalls)),
            ..NotVerified::partial(format!(
                "passed a weaker review than {} asks for, which is: {list}",
                self.policy.name()
            ))
        })
    }

    /// Whether `pass` is of an earlier commit of the destination, and met the policy that held then.
    /// A stricter policy does not call for a new review of all that is behind it.
    fn met_its_own_policy(&self, pass: &Verdict) -> Result<bool> {
        if !self.is_own_history
            || pass.commit == *self.commit
            || !self.repo.is_ancestor(&pass.commit, self.commit)?
        {
            return Ok(false);
        }
        let Some(then) = self.policy.as_of(self.repo, &pass.commit)? else {
            return Ok(false);
        };
        let objects = self.repo.objects()?;
        let rules = then.rules_for(&objects, &pass.base, &pass.commit)?;
        let not_secret = then.not_secret(&objects, &pass.base, &pass.commit)?;
        Ok(then.shortfalls(&pass.terms, &rules).is_empty()
            && policy::withheld(&pass.terms, &not_secret).is_none())
    }

    /// The first demanded check that does not hold for `tree`. An override of that very tree waives them.
    fn unchecked(&self, chain: &[Link], tree: &TreeId) -> Option<NotVerified> {
        if chain.last().is_some_and(|it| it.pass.is_override() && it.pass.fingerprint.tree == *tree)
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
            Some(format!("the check `{check}`, which {whose} asks for, {what}"))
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
        Some(NotVerified {
            cure: Some(cure),
            ..NotVerified::partial(format!("passed its review, but {why}"))
        })
    }

    /// Why a commit that no pass ends at is not verified.
    fn unjudged(&self, cover: &PassChain) -> Result<NotVerified> {
        let gap = |standing, why: String, cure: &str| {
            Ok(NotVerified { standing, why, cure: Some(cure.into()) })
        };
        if let Some(failure) = self
            .history
            .on_tree(&cover.whole.tree)
            .find(|it| it.is_failure() && it.commit == *self.commit)
        {
            return Ok(NotVerified::failed(failure));
        }
        if let Some(same) = self
            .history
            .on_change(&cover.whole, self.policy.review.carry.value)
            .find(|it| it.accepts())
        {
            let why =
                format!("has no verdict of its own, but run {} accepted the same change", same.run);
            let or = if same.is_override() {
                ""
            } else {
                ", and `implement` records it for this commit"
            };
            return gap(
                VerifyStatus::Stale,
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
        if let Some(files) =
            files.ok().filter(|it| !it.is_empty() && !it.iter().any(FileChange::is_reviewable))
        {
            let names = text::one_line(
                &Vec::from_iter(files.into_iter().map(|it| it.path)).join(", "),
                300,
            );
            let why = format!(
                "changes only excluded or binary files, which no reviewer can read: {names}"
            );
            return gap(
                VerifyStatus::Missing,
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
                let why =
                    format!("has no verdict: that of run {} is on {}", old.run, old.commit.short());
                gap(VerifyStatus::Stale, why, "implement")
            }
            None => {
                gap(VerifyStatus::Missing, "has had no verdict from any review".into(), "implement")
            }
        }
    }

    fn accepted<'a>(
        &self,
        mut result: Verification,
        backer: &PassFinder<'a>,
        chain: &[Link<'a>],
        tree: &TreeId,
    ) -> Result<Verification> {
        let passes = backer.with_foundations(chain.iter().rev().map(|it| it.pass).collect());
        if passes.iter().any(|it| it.is_override()) {
            result.status = VerifyStatus::Overridden;
            result.message = format!("{} is accepted by an override", self.commit.short());
        }
        let is_carried = |held: &&Verdict| matches!(held.outcome, Outcome::Carried { .. });
        let own = chain.iter().rev().map(|it| it.held.filter(is_carried).unwrap_or(it.pass));
        result.runs =
            own.chain(passes[chain.len()..].iter().copied()).map(|it| it.run.clone()).collect();
        result.signer =
            passes.first().and_then(|it| it.voucher.as_ref()?.signer()).map(str::to_owned);
        if let Some(pass) = passes.first().filter(|it| it.commit != *self.commit) {
            result.notes.push(format!(
                "the verdict is carried from run {}, which judged the same change on {}",
                pass.run,
                pass.commit.short()
            ));
        }
        let has_not_run = |check| self.history.last_result(tree, check, None).is_none();
        if self.policy.review.checks.value.iter().any(has_not_run) {
            result.notes.push(format!("the review of {} skipped its checks", self.commit.short()));
        }
        result.notes.extend(passes.iter().flat_map(|it| self.caveats(it)));
        self.add_reviewer_notes(&mut result, &passes)?;
        Ok(result)
    }

    fn add_reviewer_notes(&self, result: &mut Verification, passes: &[&Verdict]) -> Result<()> {
        let mut own = Vec::new();
        for pass in passes {
            if !pass.terms.has_notes || pass.is_override() {
                continue;
            }
            if pass.voucher.is_none() {
                own.push(pass);
                continue;
            }
            result.notes.push(format!(
                "reviewers left notes on {}, which are not shared; its signer has them in run {}",
                pass.commit.short(),
                pass.run
            ));
        }
        for pass in own.iter().take(MOST_QUOTED_PASSES) {
            result.reviewer_notes.extend(notes::of(self.repo, pass)?);
        }
        if let Some(newest) = own.get(MOST_QUOTED_PASSES) {
            result.notes.push(format!(
                "reviewers also left notes in {}; `implement status --run {}` shows the newest",
                text::count(own.len() - MOST_QUOTED_PASSES, "older run"),
                newest.run
            ));
        }
        Ok(())
    }

    fn caveats(&self, pass: &Verdict) -> Vec<String> {
        let name = pass.commit.short();
        let unread = (pass.terms.unread_files > 0).then(|| {
            format!("left {} unread", text::count(pass.terms.unread_files, "changed file"))
        });
        if let Outcome::Overridden { by, reason } = &pass.outcome {
            let unread = unread.map(|it| format!("the override of {name} {it}"));
            return [format!("{name} has an override by {by}: {reason}")]
                .into_iter()
                .chain(unread)
                .collect();
        }
        let caveats = self.blemishes(pass).chain(unread);
        caveats.map(|it| format!("the pass on {name} {it}")).collect()
    }
}
