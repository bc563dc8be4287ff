//! What a new review can take from earlier ones: their verdicts, a pass to build on, or its base.

use std::collections::{HashMap, HashSet};

use super::history::History;
use super::passes::{ChainLink, NotVerified, OrNotVerified, PassChain, PassFinder};
use super::policy::Policy;
use super::verdict::{ChangeVerdict, VerdictKind};
use super::verify::{Verifier, VerifyOptions, earliest_run};
use crate::base::{Carry, ChangeId, CommitId, Fingerprint, Result, RunId};
use crate::git::{self, Branch, Repo};
use crate::run::store::Store;
use crate::run::{self, RoundOf, Run};

/// How far back a review on the default branch looks for earlier runs.
const RECENT_COMMITS: usize = 2000;

/// How many of a branch's changes are replayed. Each replay reads three whole trees.
const MOST_REPLAYS: usize = 20;

/// The review that a new run is about to ask for.
pub struct ReuseQuery<'a> {
    pub repo: &'a Repo,
    pub run: &'a Run,
    /// Whether `--base` was given.
    pub names_a_base: bool,
    /// The earlier runs of its branch.
    pub branch_runs: &'a [RunId],
    /// The first setting in which a stored run differs, with both values.
    pub difference: &'a dyn Fn(&RunId) -> Option<String>,
    /// The run's settings as a policy, unless the user typed a particular review.
    pub or_stronger: Option<&'a Policy>,
}

impl ReuseQuery<'_> {
    fn check_same_settings(&self, pass: &ChangeVerdict) -> OrNotVerified<()> {
        if pass.is_override() {
            return Err(NotVerified::partial("was accepted by an override, and not by reviewers"));
        }
        match (self.difference)(&pass.run) {
            Some(difference) => {
                Err(NotVerified::partial(format!("was reviewed when {difference}")))
            }
            None => Ok(()),
        }
    }

    fn is_alike(&self, run: &RunId) -> bool {
        (self.difference)(run).is_none()
    }
}

/// An answer that has been paid for already.
pub struct ReusableVerdict {
    pub round: RoundOf,
    /// The changes that make up the range, if that round judged only the last of them.
    pub rests_on: Vec<Fingerprint>,
    /// The change that it is of, if a clean rebase has made the run's change of that.
    pub replayed: Option<ChangeId>,
    /// The newest run on the change, which knows what a fixer has tried.
    pub latest: RunId,
    pub is_failure: bool,
    pub is_overridden: bool,
}

/// The newest verdict on the run's change, if the same settings gave it.
pub fn reusable_verdict(history: &History, query: &ReuseQuery) -> Result<Option<ReusableVerdict>> {
    let run = query.run;
    let carry = run.review.carry.value;
    let same_settings = |pass: &ChangeVerdict| query.check_same_settings(pass);
    let finder = PassFinder::new(history, carry, &same_settings);
    let chain = PassChain::new(query.repo, &finder, &run.base, &run.head, true)?;
    let whole = &chain.whole;

    if let Some(before) = change_before_rebase(history, query, whole)?
        && let Some(paid) = verdict_on_whole(history, query, &finder, before)
    {
        return Ok(Some(ReusableVerdict {
            // A pass lapses with the one that it repeats, and an override holds for its own change only.
            rests_on: if paid.accepts() { vec![before.clone()] } else { Vec::new() },
            replayed: Some(before.change.clone()),
            is_overridden: false,
            ..reuse(history, carry, before, paid, &[])
        }));
    }
    if let Some(paid) = verdict_on_whole(history, query, &finder, whole) {
        return Ok(Some(reuse(history, carry, whole, paid, &[])));
    }

    // Uncommitted work was reviewed on top of what had passed, and has now been committed.
    if history.own().any(|verdict| verdict.terms.is_snapshot && verdict.accepts()) {
        let links = chain.find()?.into_links();
        if let Some(last) = links.last()
            && last.pass.terms.is_snapshot
        {
            return Ok(Some(reuse(history, carry, whole, last.pass, &links)));
        }
    }

    // Passes that are at least as strong as this run's will do, if only a verdict on these very
    // commits or the checks are lacking.
    let Some(policy) = query.or_stronger else {
        return Ok(None);
    };
    let at_least_as_strong = |pass: &ChangeVerdict| {
        if pass.is_override() || !policy.shortfalls(&pass.terms, &run.path_rules).is_empty() {
            return Err(NotVerified::partial("had a weaker review"));
        }
        Ok(())
    };
    let finder = PassFinder::new(history, carry, &at_least_as_strong);
    let chain = PassChain::new(query.repo, &finder, &run.base, &run.head, true)?;
    let links = chain.find()?.into_links();
    let have_checks_run = run
        .checks()
        .iter()
        .all(|check| history.last_check_result(&whole.tree, check, Some(run.setup())).is_some());
    if have_checks_run && links.iter().all(|link| link.own_round.is_some()) {
        return Ok(None);
    }
    Ok(links.last().map(|last| reuse(history, carry, whole, last.pass, &links)))
}

/// The newest change of the branch that replays to `whole`, unless `whole` has a newer verdict itself.
fn change_before_rebase<'a>(
    history: &'a History,
    query: &ReuseQuery,
    whole: &Fingerprint,
) -> Result<Option<&'a Fingerprint>> {
    let run = query.run;
    if run.review.carry.value != Carry::Rebase {
        return Ok(None);
    }
    let objects = query.repo.objects()?;
    let target = git::destination(query.repo, None, &run.head);
    let is_narrowed = query.names_a_base && target.is_ok_and(|target| target.base != run.base);
    let mut tried = HashSet::new();
    for verdict in history.own() {
        let change = &verdict.fingerprint;
        let is_same = change.change == whole.change;
        let is_review = !matches!(verdict.outcome, VerdictKind::Open | VerdictKind::ChecksFailed);
        if !is_review || !(is_same || query.branch_runs.contains(&verdict.run)) {
            continue;
        }
        if is_same || tried.len() == MOST_REPLAYS {
            break;
        }
        // A whole branch replays to its own last commits, but to review those alone is no rebase.
        let was_part = verdict.part_of.as_ref().is_some_and(|all| *all != change.change);
        if change.base_tree != whole.base_tree
            && (was_part || !is_narrowed)
            && tried.insert(change)
            && objects.replays_to([&verdict.base, &verdict.commit], [&run.base, &run.head])
        {
            return Ok(Some(change));
        }
    }
    Ok(None)
}

/// One round that judged all of the change with the same settings, and that nothing has reversed.
fn verdict_on_whole<'a>(
    history: &'a History,
    query: &ReuseQuery,
    finder: &PassFinder<'a>,
    whole: &Fingerprint,
) -> Option<&'a ChangeVerdict> {
    let carry = query.run.review.carry.value;
    let failure = history
        .on_change(whole, carry)
        .take_while(|verdict| verdict.outcome != VerdictKind::Passed)
        .find(|verdict| verdict.outcome == VerdictKind::Failed && query.is_alike(&verdict.run));
    if failure.is_some() {
        return failure;
    }
    if let Ok(pass) = finder.find(whole) {
        return Some(pass);
    }
    history
        .on_change(whole, carry)
        .take_while(|verdict| !verdict.is_failure())
        .find(|verdict| verdict.outcome == VerdictKind::HasSecret && query.is_alike(&verdict.run))
}

/// `links` are the chain that ends in `paid`, if that judged only a part of `whole`.
fn reuse(
    history: &History,
    carry: Carry,
    whole: &Fingerprint,
    paid: &ChangeVerdict,
    links: &[ChainLink],
) -> ReusableVerdict {
    let parts = links.iter().map(|link| &link.fingerprint).filter(|part| *part != whole);
    let latest = history.on_change(whole, carry).map(|verdict| &verdict.run).max();
    let accepted_by = PassFinder::lenient(history, carry).find(whole);
    ReusableVerdict {
        round: paid.round_of(),
        rests_on: parts.cloned().collect(),
        replayed: None,
        latest: latest.unwrap_or(&paid.run).clone(),
        is_failure: paid.is_failure(),
        is_overridden: accepted_by.is_ok_and(ChangeVerdict::is_override),
    }
}

/// A run that had a context, and failed the change that `run` is about to review.
pub fn failure_with_context(repo: &Repo, run: &Run) -> Result<Option<RunId>> {
    let change = repo.objects()?.fingerprint(&run.base, &run.head)?;
    let history = History::load(repo)?;
    let mut failures = history.failures_of(&change, run.review.carry.value);
    Ok(failures.find(|failure| failure.terms.has_context).map(|failure| failure.run.clone()))
}

/// A pass that an incremental review can build on.
pub struct EarlierPass {
    pub round: RoundOf,
    pub base: CommitId,
    pub head: CommitId,
    pub fingerprint: Fingerprint,
}

/// The branch's newest verdict if that is a pass to build on, or else why it is not. `None` if the
/// branch has had no review.
pub fn last_pass(
    history: &History,
    query: &ReuseQuery,
) -> Result<Option<std::result::Result<EarlierPass, String>>> {
    let run = query.run;
    let range = query.repo.commits_between(&run.base, &run.head)?;
    let is_review_of_branch = |verdict: &&ChangeVerdict| {
        let is_review = !matches!(verdict.outcome, VerdictKind::Open | VerdictKind::ChecksFailed);
        let is_of_branch = query.branch_runs.contains(&verdict.run)
            || (verdict.branch.is_some() && verdict.branch == run.branch);
        is_review && (is_of_branch || range.contains(&verdict.commit))
    };
    let reviews = || history.own().filter(is_review_of_branch);
    let Some(mut last) = reviews().next() else {
        return Ok(None);
    };
    // A pass that was replayed onto a new base keeps its old date, and is the better one to build on.
    if last.claims_a_pass() {
        let passes = reviews().filter(|verdict| verdict.claims_a_pass());
        last = passes.max_by_key(|pass| (&pass.run, pass.round)).unwrap_or(last);
    }
    if let Some(reason) = why_not_build_on(history, query, last)? {
        return Ok(Some(Err(format!("the last one, run {}, {reason}", last.run))));
    }
    Ok(Some(Ok(EarlierPass {
        round: last.round_of(),
        base: last.base.clone(),
        head: last.commit.clone(),
        fingerprint: last.fingerprint.clone(),
    })))
}

fn why_not_build_on(
    history: &History,
    query: &ReuseQuery,
    last: &ChangeVerdict,
) -> Result<Option<String>> {
    if !last.claims_a_pass() || last.is_override() {
        return Ok(Some("did not pass".into()));
    }
    let carry = query.run.review.carry.value;
    let same_settings = |pass: &ChangeVerdict| query.check_same_settings(pass);
    let finder = PassFinder::new(history, carry, &same_settings);
    if let Err(fault) = finder.find_foundation(&last.fingerprint) {
        return Ok(Some(fault.reason));
    }
    let objects = query.repo.objects()?;
    if !objects.has_commit(&last.commit) || !objects.has_commit(&last.base) {
        return Ok(Some("is of commits that git no longer has".into()));
    }
    if carry == Carry::Tree && last.fingerprint.base_tree != objects.tree_id(&query.run.base)? {
        return Ok(Some("had another base, and review.carry is `tree`".into()));
    }
    Ok(None)
}

/// The base from which `task` was written, if `head` is its result and has passed.
pub fn base_of_task(
    history: &History,
    repo: &Repo,
    head: &CommitId,
    task: &str,
) -> Option<CommitId> {
    let newest = history
        .own()
        .find(|verdict| verdict.commit == *head && verdict.outcome != VerdictKind::Open)?;
    let run = run::load_validate(&Store::new(&repo.common_dir).dir(&newest.run)).ok()?;
    if newest.accepts() && run.task.as_deref() == Some(task) { Some(run.base) } else { None }
}

/// The base for a review of `head`, which the default `branch` has: the newest commit that passes
/// lead up to without a gap. With no run to go by it is the parent, and `None` for a first commit.
pub fn base_on_default_branch(
    history: &History,
    repo: &Repo,
    head: &CommitId,
    branch: &Branch,
) -> Result<Option<CommitId>> {
    let recent = repo.first_parents(head, RECENT_COMMITS)?;
    let is_shared = branch.remote.is_some();
    if is_shared && let Some(base) = base_on_shared_branch(history, repo, head, &recent)? {
        return Ok(Some(base));
    }
    let is_recent: HashSet<&CommitId> = recent.iter().collect();
    // A run of another branch is no reason to pay for all that a team has published since.
    let verdicts = history.own().filter(|verdict| {
        !is_shared
            || verdict.branch.as_ref() == Some(&branch.name)
            || is_recent.contains(&verdict.commit)
    });
    let Some(start) = earliest_run(repo, head, verdicts)? else {
        return Ok(recent.get(1).cloned());
    };
    // No pass meets a policy that cannot be read, and that is for `verify` to report.
    let Ok(policy) = Policy::of(repo, branch, None) else {
        return Ok(Some(start.commit().clone()));
    };
    let verifier = Verifier::new(repo, history, &policy, VerifyOptions::default(), &start, head)?;
    verifier.base_to_review().map(Some)
}

/// On a remote's branch, the gaps between our passes are what teammates have pushed, so a review does
/// not reach back over them. Files that were reviewed keep the base of that review, and newer ones are
/// reviewed from our last pass. `recent` is `head` and its first parents.
fn base_on_shared_branch(
    history: &History,
    repo: &Repo,
    head: &CommitId,
    recent: &[CommitId],
) -> Result<Option<CommitId>> {
    let mut newest_on_commit = HashMap::new();
    for verdict in history.own() {
        newest_on_commit.entry(&verdict.commit).or_insert(verdict);
    }
    let head_tree = repo.objects()?.tree_id(head)?;
    let finder = PassFinder::lenient(history, Carry::Change);
    for commit in recent {
        let Some(verdict) = newest_on_commit.get(commit) else {
            continue;
        };
        if verdict.fingerprint.tree == head_tree {
            return Ok(Some(verdict.base.clone()));
        }
        if finder.find_foundation(&verdict.fingerprint).is_ok() {
            return Ok(Some(commit.clone()));
        }
    }
    Ok(None)
}
