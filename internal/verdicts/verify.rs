//! Where a commit stands now: whether passes cover it from its base on, and meet the policy.
//!
//! `implement verify`, the pre-push hook, a pull request's status and every view of a run get their
//! answer here.

use std::collections::{BTreeSet, HashSet};
use std::slice;

use super::history::History;
use super::passes::{
    Chain, ChainLink, NotVerified, OrNotVerified, PassChain, PassFinder, Remedy, VerifyStatus,
};
use super::policy::Policy;
use super::verdict::{ChangeVerdict, VerdictKind};
use super::verification::{Verification, add_reviewer_notes, explain_shared};
use crate::base::{Carry, CommitId, FileChange, Fingerprint, Result, TreeId, secrets, text};
use crate::config::Applied;
use crate::git::{self, DiffContext, Repo, SecretSearch, committed_secrets};
use crate::run;

/// What to verify, and how.
#[derive(Default)]
pub struct VerifyRequest {
    pub revision: String,
    /// The target, if it is not the default branch.
    pub base: Option<String>,
    pub config_ref: Option<String>,
    pub options: VerifyOptions,
    /// Whether the verdicts that a remote has count too.
    pub shared: bool,
    pub remote: Option<String>,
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

/// `implement verify`.
pub fn verify(repo: &Repo, request: &VerifyRequest) -> Result<Verification> {
    let commit = repo.resolve(&request.revision, "the revision")?;
    let (base, policy) = base_and_policy(repo, &commit, request)?;
    let mut history = History::load(repo)?;
    let mut options = request.options;
    if request.shared {
        history.add_shared(repo, repo.remote(request.remote.as_deref())?, &policy, &commit)?;
        options.carry = true;
    }
    verify_range(repo, &history, &commit, &base, &policy, options)
}

/// [`verify`] with no flags, for a caller that has loaded the history.
pub(super) fn verify_commit(
    repo: &Repo,
    history: &History,
    commit: &CommitId,
) -> Result<Verification> {
    let request = VerifyRequest::default();
    let (base, policy) = base_and_policy(repo, commit, &request)?;
    verify_range(repo, history, commit, &base, &policy, request.options)
}

fn base_and_policy(
    repo: &Repo,
    commit: &CommitId,
    request: &VerifyRequest,
) -> Result<(CommitId, Policy)> {
    let target = git::destination(repo, request.base.as_deref(), commit)?;
    target.branch.ensure_certain("name the target with --base REV")?;
    let policy = Policy::of(repo, &target.branch, request.config_ref.as_deref())?;
    Ok((target.base, policy))
}

/// Verifies `commit`, whose merge base with the policy's target is `merge_base`.
pub fn verify_range(
    repo: &Repo,
    history: &History,
    commit: &CommitId,
    merge_base: &CommitId,
    policy: &Policy,
    options: VerifyOptions,
) -> Result<Verification> {
    let Some(start) = verification_start(history, repo, commit, merge_base)? else {
        return Verification::without_base(
            repo,
            commit,
            "is in the target already, and no run here began before it, so there is no base to verify it from",
            "`implement` reviews it, and `implement verify --base REV` verifies it from an earlier commit",
        );
    };
    let mut verification =
        Verifier::new(repo, history, policy, options, &start, commit)?.verify()?;
    if let VerificationStart::EarliestRun(base) = &start {
        verification.notes.insert(0, format!(
            "the target has this commit already, so it is verified from {}, the base of the earliest run; nothing before that is verified",
            base.short()
        ));
    }
    if let Some(fetched) = &history.fetched {
        explain_shared(fetched, &mut verification)?;
    }
    Ok(verification)
}

/// The commit from which passes must cover all work.
pub enum VerificationStart {
    MergeBase(CommitId),
    /// The target has the commit already, so the merge base is the commit itself and says nothing.
    EarliestRun(CommitId),
}

impl VerificationStart {
    pub fn commit(&self) -> &CommitId {
        let (Self::MergeBase(commit) | Self::EarliestRun(commit)) = self;
        commit
    }
}

/// Where `head` is verified from. `None` if the target has it, and no run began before it.
///
/// A run of any branch counts, because that may have been merged, squashed or picked from since.
pub fn verification_start(
    history: &History,
    repo: &Repo,
    head: &CommitId,
    merge_base: &CommitId,
) -> Result<Option<VerificationStart>> {
    if merge_base != head {
        return Ok(Some(VerificationStart::MergeBase(merge_base.clone())));
    }
    earliest_run(repo, head, history.own())
}

/// The oldest place before `head` at which one of `verdicts` began. For a base that has been rewritten
/// since, that is where it leaves the history of `head`.
pub(super) fn earliest_run<'a>(
    repo: &Repo,
    head: &CommitId,
    verdicts: impl Iterator<Item = &'a ChangeVerdict>,
) -> Result<Option<VerificationStart>> {
    let objects = repo.objects()?;
    let mut bases: HashSet<&CommitId> = verdicts.map(|verdict| &verdict.base).collect();
    bases.retain(|base| objects.has_commit(base));
    Ok(repo.oldest_fork(head, &bases)?.map(VerificationStart::EarliestRun))
}

/// Whether passes lead from `start` to `base`, so that one from there to `head` would be enough.
pub fn passes_lead_to(
    history: &History,
    repo: &Repo,
    policy: &Policy,
    start: &VerificationStart,
    base: &CommitId,
    head: &CommitId,
) -> Result<bool> {
    let verifier = Verifier::new(repo, history, policy, VerifyOptions::default(), start, head)?;
    verifier.search(|_, chain| Ok(chain.first_reached(slice::from_ref(base))?.is_some()))
}

/// Whether `target` names a remote's branch that has `commit`. A push of ours can then publish
/// nothing that is in it.
pub fn is_published(repo: &Repo, target: &str, commit: &CommitId) -> Result<bool> {
    match repo.find(&format!("refs/remotes/{target}"))? {
        Some(tip) => repo.is_ancestor(commit, &tip),
        None => Ok(false),
    }
}

/// The verification of one range by one policy.
pub(super) struct Verifier<'a> {
    repo: &'a Repo,
    history: &'a History,
    policy: &'a Policy,
    options: VerifyOptions,
    base: &'a CommitId,
    commit: &'a CommitId,
    /// Whether the range is the target's own history, and not work that it lacks.
    is_in_target: bool,
    /// The policy's path rules that the change matches.
    rules: Applied,
    /// The changed files that the policy has reviewers read, although they are named like secrets.
    not_secret: BTreeSet<String>,
}

/// The files that have made a pass stale.
enum ChangedBy {
    Target(Vec<String>),
    Branch(Vec<String>),
}

impl<'a> Verifier<'a> {
    pub fn new(
        repo: &'a Repo,
        history: &'a History,
        policy: &'a Policy,
        options: VerifyOptions,
        start: &'a VerificationStart,
        commit: &'a CommitId,
    ) -> Result<Self> {
        let objects = repo.objects()?;
        let base = start.commit();
        Ok(Self {
            repo,
            history,
            policy,
            options,
            base,
            commit,
            is_in_target: matches!(start, VerificationStart::EarliestRun(_)),
            rules: policy.rules_for(&objects, base, commit)?,
            not_secret: policy.not_secret(&objects, base, commit)?,
        })
    }

    fn carry(&self) -> Carry {
        self.policy.review.carry.value
    }

    /// Runs `ask` on a search for passes that meet the policy.
    fn search<T>(
        &self,
        ask: impl for<'s> FnOnce(&'s PassFinder<'s>, &PassChain<'s>) -> Result<T>,
    ) -> Result<T> {
        let requirement = |pass: &ChangeVerdict| self.check_pass(pass);
        let finder = PassFinder::new(self.history, self.carry(), &requirement);
        let chain = PassChain::new(self.repo, &finder, self.base, self.commit, self.options.carry)?;
        ask(&finder, &chain)
    }

    fn verify(&self) -> Result<Verification> {
        self.search(|finder, chain| {
            let whole = &chain.whole;
            if let Some(secret) = self.committed_secret(whole)? {
                return self.refused(whole, secret);
            }
            if whole.is_empty() {
                let base = self.base.short();
                let words =
                    format!("changes no file from the base {base}, so there is nothing to review");
                return Ok(self.answer(VerifyStatus::Passed, whole, &words));
            }
            if let Some(failure) = self.history.failed_checks(&whole.tree) {
                return self.refused(whole, NotVerified::failed(failure));
            }
            match chain.find()? {
                Chain::Absent => self.refused(whole, self.why_no_verdict(chain)?),
                Chain::Broken(fault) => self.refused(whole, fault),
                Chain::Complete(links) => match self.lacking_check(&links, &whole.tree) {
                    Some(fault) => self.refused(whole, fault),
                    None => self.accepted(whole, finder, &links),
                },
            }
        })
    }

    /// The nearest base from which one pass would complete the chain, or has done so.
    pub fn base_to_review(&self) -> Result<CommitId> {
        self.search(|_, chain| {
            let links = chain.find()?.into_links();
            if let Some(last) = links.last().and_then(|link| link.own_round) {
                return Ok(last.base.clone());
            }
            let objects = self.repo.objects()?;
            let mut candidates = Vec::new();
            for commit in self.repo.first_parents(self.commit, chain.range()?.len())? {
                if commit == *self.base {
                    break;
                }
                // From a commit with the same files, there would be nothing to review.
                if objects.tree_id(&commit)? != chain.whole.tree {
                    candidates.push(commit);
                }
            }
            Ok(chain.first_reached(&candidates)?.unwrap_or(self.base).clone())
        })
    }

    /// The first secret in the range that nobody has let through. No pass can answer this, because
    /// a pass is of a change, and other commits may make the same change.
    fn committed_secret(&self, whole: &Fingerprint) -> Result<Option<NotVerified>> {
        let target = self.policy.target.revision();
        if self.is_in_target && is_published(self.repo, &target, self.commit)? {
            return Ok(None);
        }
        // Shared verdicts are checked in CI, whose variables their author could not have known.
        let variables = match self.history.fetched {
            Some(_) => Vec::new(),
            None => secrets::variables(&[]),
        };
        let search = SecretSearch {
            file_filter: &self.policy.review.file_filter()?,
            variables: &variables,
            on_record: &self.history.secrets_on_record(),
        };
        let found = committed_secrets(&self.repo.objects()?, self.base, self.commit, &search)?;
        let Some(secret) = found.iter().find(|secret| !self.history.allows_secret(&secret.key))
        else {
            return Ok(None);
        };
        let base = self.base.short();
        let next = if whole.is_empty() {
            format!(
                "these commits change nothing in the end, so drop them with `git reset --keep {base}`"
            )
        } else {
            format!(
                "rewrite that commit; if it is no secret, run `implement --base {base}` and dismiss the objection"
            )
        };
        let reason = format!("would publish a secret: {} {}", secret.commit.short(), secret.kind);
        let reason = secrets::mask(&reason);
        Ok(Some(NotVerified::new(VerifyStatus::Failed, reason, Remedy::Other(next))))
    }

    /// Whether `pass` meets `--strict` and the policy.
    fn check_pass(&self, pass: &ChangeVerdict) -> OrNotVerified<()> {
        if self.options.strict
            && let Some(violation) = self.strict_violations(pass).first()
        {
            return Err(NotVerified::new(
                VerifyStatus::Partial,
                format!(
                    "is refused by --strict, because the verdict of run {} {violation}",
                    pass.run
                ),
                Remedy::Other(
                    "fix what was found, and have `implement` review the new change".into(),
                ),
            ));
        }
        let mut shortfalls = self.policy.shortfalls(&pass.terms, &self.rules);
        shortfalls.extend(pass.terms.withheld(&self.not_secret));
        if shortfalls.is_empty()
            || pass.is_override()
            || self.met_policy_of_its_time(pass).unwrap_or(false)
        {
            return Ok(());
        }
        let list: Vec<String> = shortfalls.iter().map(ToString::to_string).collect();
        let reason = format!(
            "passed a weaker review than {} asks for, which is: {}",
            self.policy.name(),
            list.join("; ")
        );
        let next = self.policy.next_step(&shortfalls);
        Err(NotVerified::new(VerifyStatus::Partial, reason, Remedy::Other(next)))
    }

    /// What `--strict` refuses in `pass`. Each follows the words "the verdict".
    fn strict_violations(&self, pass: &ChangeVerdict) -> Vec<String> {
        let mut violations = Vec::new();
        if pass.is_override() {
            violations.push("is an override".to_owned());
        }
        if let Some(by_dismissal) = &pass.by_dismissal
            && let Some(dismissed) =
                run::dismissed_by(by_dismissal.dismissals.iter().map(|(id, _, by)| (*id, by)))
        {
            violations.push(format!("has {dismissed}"));
        }
        // Asking once more does not take a withdrawal off the record.
        let mut on_same_change = self.history.on_change(&pass.fingerprint, self.carry());
        if let Some(withdrawing) = on_same_change.find(|other| !other.withdrawn.is_empty()) {
            let ids: Vec<String> = withdrawing.withdrawn.iter().map(ToString::to_string).collect();
            violations.push(format!(
                "leaves {} withdrawn in run {}: no longer raised, but neither fixed nor dismissed",
                text::one_line(&ids.join(", "), 200),
                withdrawing.run
            ));
        }
        if pass.terms.is_host_reported {
            violations.push(
                "was reported by a coding agent, and nothing confirms which models gave it"
                    .to_owned(),
            );
        }
        if self.history.failures_of(&pass.fingerprint, self.carry()).next().is_some() {
            violations.push("followed a failure of the same change".to_owned());
        }
        violations
    }

    /// Whether `pass` is of an earlier commit of the target, and met the policy that held then.
    /// A stricter policy does not call for a new review of all that is behind it.
    fn met_policy_of_its_time(&self, pass: &ChangeVerdict) -> Result<bool> {
        if !self.is_in_target
            || pass.commit == *self.commit
            || !self.repo.is_ancestor(&pass.commit, self.commit)?
        {
            return Ok(false);
        }
        let Some(policy) = self.policy.as_of(self.repo, &pass.commit)? else {
            return Ok(false);
        };
        let objects = self.repo.objects()?;
        let rules = policy.rules_for(&objects, &pass.base, &pass.commit)?;
        let not_secret = policy.not_secret(&objects, &pass.base, &pass.commit)?;
        Ok(policy.shortfalls(&pass.terms, &rules).is_empty()
            && pass.terms.withheld(&not_secret).is_none())
    }

    /// Why the checks do not hold for `tree`. An override of that very tree waives them.
    fn lacking_check(&self, links: &[ChainLink], tree: &TreeId) -> Option<NotVerified> {
        let last_override = links.last().map(|link| link.pass).filter(|pass| pass.is_override());
        if last_override.is_some_and(|pass| pass.fingerprint.tree == *tree) {
            return None;
        }
        let reason = format!("passed its review, but {}", self.problem_with_checks(tree)?);
        let next = if last_override.is_some() {
            "an override covers the checks only for the exact files that it accepted: run `implement`, then override again".to_owned()
        } else {
            format!("`{}` runs the checks", self.policy.command())
        };
        Some(NotVerified::new(VerifyStatus::Partial, reason, Remedy::Other(next)))
    }

    fn problem_with_checks(&self, tree: &TreeId) -> Option<String> {
        for check in self.policy.checks() {
            let problem = match self.history.last_check_result(tree, check, self.policy.setup()) {
                Some(false) => "has failed on it",
                None if !self.options.no_checks => "has not been run on it",
                _ => continue,
            };
            let check = text::one_line(check, 200);
            return Some(format!(
                "the check `{check}`, which {} asks for, {problem}",
                self.policy.name()
            ));
        }
        let failure = self.history.failed_then_skipped_checks(tree)?;
        Some(format!("a check failed on it in run {}, and has been skipped since", failure.run))
    }

    /// Why a commit that no pass ends at is not verified.
    fn why_no_verdict(&self, chain: &PassChain) -> Result<NotVerified> {
        let mut on_same_files = self.history.on_tree(&chain.whole.tree);
        if let Some(failure) =
            on_same_files.find(|verdict| verdict.is_failure() && verdict.commit == *self.commit)
        {
            return Ok(NotVerified::failed(failure));
        }

        let mut on_same_change = self.history.on_change(&chain.whole, self.carry());
        if let Some(pass) = on_same_change.find(|verdict| verdict.accepts()) {
            let reason =
                format!("has no verdict of its own, but run {} accepted the same change", pass.run);
            let mut next = "`implement verify --carry` counts that".to_owned();
            if !pass.is_override() {
                next += ", and `implement` records it for this commit";
            }
            return Ok(NotVerified::new(VerifyStatus::Stale, reason, Remedy::Other(next)));
        }

        if let Some(names) = self.only_unreadable_files()? {
            let reason = format!(
                "changes only excluded or binary files, which no reviewer can read: {names}"
            );
            let next = format!(
                "look at them yourself, then `implement override{} --reason TEXT`",
                self.policy.base_flag()
            );
            return Ok(NotVerified::new(VerifyStatus::Missing, reason, Remedy::Other(next)));
        }

        // After a plain review, a clone that goes by shared verdicts would still lack this one.
        let remedy = Remedy::Other(match self.history.fetched {
            Some(_) => "`implement`, then `implement share`".to_owned(),
            None => "implement".to_owned(),
        });
        let range = chain.range()?;
        let branches = self.repo.branches_at(self.commit)?;
        for old in self.history.own().filter(|verdict| verdict.claims_a_pass()) {
            let is_of_this_branch = !old.terms.is_snapshot
                && old.branch.as_ref().is_some_and(|branch| branches.contains(branch));
            if is_of_this_branch || range.contains(&old.commit) {
                let reason = format!("has not been reviewed: {}", self.changes_since(old));
                return Ok(NotVerified::new(VerifyStatus::Stale, reason, remedy));
            }
        }
        Ok(NotVerified::new(VerifyStatus::Missing, "has not been reviewed", remedy))
    }

    /// `main changed cli.py since your pass on 27db81a6 (run ID)`.
    fn changes_since(&self, pass: &ChangeVerdict) -> String {
        let named = format!("your pass on {} (run {})", pass.commit.short(), pass.run);
        let listed = |paths: Vec<String>| text::one_line(&paths.join(", "), 200);
        match self.who_changed_what(pass) {
            Ok(ChangedBy::Target(paths)) => {
                format!("{} changed {} since {named}", self.policy.target.name, listed(paths))
            }
            Ok(ChangedBy::Branch(paths)) if !paths.is_empty() => {
                format!("it differs in {} from {named}", listed(paths))
            }
            // Git may have pruned the commits that passed.
            _ => format!("the branch has changed since {named}"),
        }
    }

    /// The target, if it has changed files that `pass` was about, and otherwise the branch itself.
    fn who_changed_what(&self, pass: &ChangeVerdict) -> Result<ChangedBy> {
        let objects = self.repo.objects()?;
        let by_target = objects.changed_paths(&pass.base, self.base)?;
        let reviewed = objects.changed_paths(&pass.base, &pass.commit)?;
        let by_branch = objects.changed_paths(&pass.commit, self.commit)?;
        let by_both: Vec<String> = by_target.intersection(&reviewed).cloned().collect();
        if !by_both.is_empty()
            && !self.repo.is_ancestor(&pass.commit, self.base)?
            && self.repo.is_ancestor(&pass.base, self.base)?
        {
            return Ok(ChangedBy::Target(by_both));
        }
        Ok(ChangedBy::Branch(by_branch.difference(&by_target).cloned().collect()))
    }

    /// The names of the changed files, if no reviewer could read any of them.
    fn only_unreadable_files(&self) -> Result<Option<String>> {
        let filter = self.policy.review.file_filter()?;
        let files = git::changes(
            &self.repo.objects()?,
            self.base,
            self.commit,
            &filter,
            DiffContext::Narrow,
        );
        let files = files.unwrap_or_default();
        if files.is_empty() || files.iter().any(FileChange::is_reviewable) {
            return Ok(None);
        }
        let paths: Vec<String> = files.into_iter().map(|file| file.path).collect();
        Ok(Some(text::one_line(&paths.join(", "), 300)))
    }

    fn answer(&self, status: VerifyStatus, whole: &Fingerprint, words: &str) -> Verification {
        Verification::new(status, self.base, self.commit, whole.change.clone(), words)
    }

    fn refused(&self, whole: &Fingerprint, fault: NotVerified) -> Result<Verification> {
        let next = match fault.remedy {
            Remedy::Other(next) => next,
            Remedy::ReviewFromBase if self.is_in_target => {
                format!("implement --base {}", self.base_to_review()?.short())
            }
            Remedy::ReviewFromBase => format!("implement --base {}", self.base.short()),
        };
        Ok(Verification { next: Some(next), ..self.answer(fault.status, whole, &fault.reason) })
    }

    fn accepted<'s>(
        &self,
        whole: &Fingerprint,
        finder: &PassFinder<'s>,
        links: &[ChainLink<'s>],
    ) -> Result<Verification> {
        let passes = finder.with_foundations(links.iter().rev().map(|link| link.pass).collect());
        let mut result = if passes.iter().any(|pass| pass.is_override()) {
            self.answer(VerifyStatus::Overridden, whole, "is accepted by an override")
        } else {
            let words = format!("passed, from the base {} on", self.base.short());
            self.answer(VerifyStatus::Passed, whole, &words)
        };

        for link in links.iter().rev() {
            let verdict = match link.own_round {
                Some(own) if matches!(own.outcome, VerdictKind::Carried { .. }) => own,
                _ => link.pass,
            };
            result.runs.push(verdict.run.clone());
        }
        for foundation in &passes[links.len()..] {
            result.runs.push(foundation.run.clone());
        }

        if let Some(newest) = passes.first() {
            result.signer = newest.signer().map(str::to_owned);
            if newest.commit != *self.commit {
                result.notes.push(format!(
                    "the verdict is carried from run {}, which judged the same change on {}",
                    newest.run,
                    newest.commit.short()
                ));
            }
        }
        let checks = &self.policy.review.checks.value;
        if checks
            .iter()
            .any(|check| self.history.last_check_result(&whole.tree, check, None).is_none())
        {
            result.notes.push(format!("the review of {} skipped its checks", self.commit.short()));
        }
        for pass in &passes {
            result.notes.extend(self.caveats(pass));
        }
        add_reviewer_notes(self.repo, &passes, &mut result)?;
        Ok(result)
    }

    /// What makes `pass` worth less than it looks.
    fn caveats(&self, pass: &ChangeVerdict) -> Vec<String> {
        let commit = pass.commit.short();
        let mut caveats = Vec::new();
        if let VerdictKind::Overridden { by, reason } = &pass.outcome {
            caveats.push(format!("{commit} has an override by {by}: {reason}"));
        } else {
            for violation in self.strict_violations(pass) {
                caveats.push(format!("the pass on {commit} {violation}"));
            }
        }
        if let Some(failure) = self.history.failure_through(&pass.fingerprint.tree)
            && failure.rank > pass.rank
        {
            caveats.push(format!(
                "{commit} is among commits that failed a later review, in run {}",
                failure.run
            ));
        }
        if pass.terms.unread_files > 0 {
            let subject = if pass.is_override() { "the override of" } else { "the pass on" };
            let files = text::count(pass.terms.unread_files, "changed file");
            caveats.push(format!("{subject} {commit} left {files} unread"));
        }
        caveats
    }
}
