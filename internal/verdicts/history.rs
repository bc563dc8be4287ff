//! Every verdict that is known here, in the order that they were given, and ways to look them up.
//!
//! Stored runs are read through a cache, so that `verify` stays quick among thousands. The runs remain
//! the only truth: an entry counts only while every file that it was read from is unchanged.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::policy::{Policy, RoleTexts};
use super::signers::{SignatureCheck, Signers};
use super::verdict::{
    ChangeVerdict, SharedSummary, VerdictFile, VerdictKind, command_digest, command_digests,
    stored_verdicts, verdicts_of,
};
use crate::agents::ledger_file;
use crate::base::{Carry, CommitId, Error, Fingerprint, Result, RunId, SecretKey, TreeId, Weight};
use crate::git::{self, Objects, Repo};
use crate::run::store::{self, RunDir, Store};
use crate::run::{self, Rulings, Run, Stored};

/// Every list that this gives is newest first.
#[derive(Default)]
pub struct History {
    /// Oldest first, so that a verdict's rank is its position.
    verdicts: Vec<ChangeVerdict>,
    by_change: RankIndex,
    by_tree: RankIndex,
    /// Failures, under each tree inside their range.
    by_inner_tree: RankIndex,
    /// Failures, under the whole change whose end they judged.
    by_whole_change: RankIndex,
    /// The runs that cannot be read, newest first. They may have failed anything.
    pub unreadable: Vec<(RunId, Error)>,
    /// What a remote had, if it was asked.
    pub(super) fetched: Option<FetchedSummaries>,
}

/// The ranks of verdicts, each after a number that narrows the search for it. It is sorted.
type RankIndex = Vec<(Weight, usize)>;

pub(super) struct FetchedSummaries {
    pub remote: String,
    /// One for each summary that could be read.
    pub signatures: Vec<Rc<SignatureCheck>>,
    pub malformed: usize,
}

impl History {
    pub fn load(repo: &Repo) -> Result<Self> {
        Self::read(repo, None)
    }

    /// The history with `run` as it is in memory, which may be ahead of its file.
    pub fn including(repo: &Repo, run: &Run) -> Result<Self> {
        Self::read(repo, Some(run))
    }

    fn read(repo: &Repo, held: Option<&Run>) -> Result<Self> {
        let store = Store::new(&repo.common_dir);
        let objects = repo.objects()?;
        let StoredRuns { mut verdicts, unreadable } =
            read_runs(&store, &objects, held.map(|run| &run.run))?;
        if let Some(run) = held {
            verdicts.extend(verdicts_of(run, &RoleTexts::default(), &objects)?);
        }
        fail_undone_dismissals(&store, &mut verdicts)?;
        Ok(Self { unreadable, ..Self::of(verdicts) })
    }

    pub(super) fn of(verdicts: Vec<ChangeVerdict>) -> Self {
        let mut history = Self { verdicts, ..Self::default() };
        history.sort_and_index();
        history
    }

    /// Adds the verdicts that `remote` has. They count only if the policy's revision lists their signer.
    pub(super) fn add_shared(
        &mut self,
        repo: &Repo,
        remote: &str,
        policy: &Policy,
        head: &CommitId,
    ) -> Result<()> {
        let signers = Rc::new(Signers::read(repo, &policy.commit, &policy.revision, head)?);
        let summaries = git::fetch_parcels(repo, remote)?;
        let total = summaries.len();
        let mut signatures = Vec::new();
        for summary in summaries.into_iter().flatten() {
            let Some(verdicts) = SharedSummary::parse(&summary.data) else {
                continue;
            };
            let signature = Rc::new(SignatureCheck::new(summary, Rc::clone(&signers)));
            for mut verdict in verdicts {
                verdict.signature = Some(Rc::clone(&signature));
                self.verdicts.push(verdict);
            }
            signatures.push(signature);
        }
        self.sort_and_index();
        let malformed = total - signatures.len();
        self.fetched = Some(FetchedSummaries { remote: remote.to_owned(), signatures, malformed });
        Ok(())
    }

    fn sort_and_index(&mut self) {
        self.verdicts.sort_by(ChangeVerdict::by_age);
        for (rank, verdict) in self.verdicts.iter_mut().enumerate() {
            verdict.rank = rank;
        }
        let verdicts = &self.verdicts;
        self.by_change = index(verdicts, |verdict| [verdict.fingerprint.change.weight()]);
        self.by_tree = index(verdicts, |verdict| [verdict.fingerprint.tree.number()]);
        self.by_inner_tree = index(verdicts, |verdict| verdict.through.iter().map(TreeId::number));
        self.by_whole_change = index(verdicts, |verdict| match &verdict.part_of {
            Some(whole) if verdict.is_failure() => Some(whole.weight()),
            _ => None,
        });
    }

    /// It is lazy, because finding out whether a shared verdict is trusted starts a process.
    fn look_up<'a>(
        &'a self,
        index: &'a RankIndex,
        key: Weight,
    ) -> impl Iterator<Item = &'a ChangeVerdict> {
        let start = index.partition_point(|(other, _)| *other < key);
        let end = index.partition_point(|(other, _)| *other <= key);
        index[start..end]
            .iter()
            .rev()
            .map(|(_, rank)| &self.verdicts[*rank])
            .filter(|verdict| verdict.is_trusted())
    }

    /// The verdicts of this repository's own runs.
    pub(super) fn own(&self) -> impl Iterator<Item = &ChangeVerdict> {
        self.verdicts.iter().rev().filter(|verdict| verdict.signature.is_none())
    }

    /// The verdicts on changes of this weight, which are nearly always one change.
    pub(super) fn with_weight(&self, weight: Weight) -> impl Iterator<Item = &ChangeVerdict> {
        self.look_up(&self.by_change, weight)
    }

    pub(super) fn on_change(
        &self,
        change: &Fingerprint,
        carry: Carry,
    ) -> impl Iterator<Item = &ChangeVerdict> {
        self.with_weight(change.change.weight())
            .filter(move |verdict| carry.equates(&verdict.fingerprint, change))
    }

    /// The verdicts on ranges that end in `tree`, wherever they begin.
    pub(super) fn on_tree(&self, tree: &TreeId) -> impl Iterator<Item = &ChangeVerdict> {
        self.look_up(&self.by_tree, tree.number())
            .filter(move |verdict| verdict.fingerprint.tree == *tree)
    }

    /// The newest failure of a range that has `tree` inside it.
    pub(super) fn failure_through(&self, tree: &TreeId) -> Option<&ChangeVerdict> {
        self.look_up(&self.by_inner_tree, tree.number()).next()
    }

    /// The failures of the change, then of any range that ends in the same files, then of its last part.
    pub(super) fn failures_of(
        &self,
        change: &Fingerprint,
        carry: Carry,
    ) -> impl Iterator<Item = &ChangeVerdict> {
        let of_last_part = match carry {
            Carry::Rebase | Carry::Change => {
                Some(self.look_up(&self.by_whole_change, change.change.weight()))
            }
            Carry::Tree => None,
        };
        self.on_change(change, carry)
            .chain(self.on_tree(&change.tree))
            .chain(of_last_part.into_iter().flatten())
            .filter(|verdict| verdict.is_failure())
    }

    /// Why a run that is newer than `verdict` cannot be read.
    pub(super) fn unreadable_after(&self, verdict: &ChangeVerdict) -> Option<&Error> {
        match self.unreadable.first() {
            Some((run, error)) if *run > verdict.run => Some(error),
            _ => None,
        }
    }

    fn with_secrets(&self) -> impl Iterator<Item = &ChangeVerdict> {
        self.verdicts.iter().filter(|verdict| !verdict.secrets.is_empty() && verdict.is_trusted())
    }

    /// Every committed secret that a review has objected to.
    pub fn secrets_on_record(&self) -> HashSet<SecretKey> {
        self.with_secrets().flat_map(|verdict| verdict.secrets.clone()).collect()
    }

    /// Whether a person has dismissed or overridden the objection to a committed secret.
    pub(super) fn allows_secret(&self, key: &SecretKey) -> bool {
        self.with_secrets().any(|verdict| verdict.accepts() && verdict.secrets.contains(key))
    }

    /// Whether `command` passed when it last ran on `tree`; unlike a review, a check says nothing of
    /// any other tree. If `setup` is given, a pass counts only after that setup.
    pub(super) fn last_check_result(
        &self,
        tree: &TreeId,
        command: &str,
        setup: Option<&[String]>,
    ) -> Option<bool> {
        let command = command_digest(command);
        let setup = setup.map(command_digests);
        let mut results = Vec::new();
        for checked in self.on_tree(tree).filter_map(|verdict| verdict.checked.as_deref()) {
            let has_failed = checked.failed.contains(&command);
            let has_passed = checked.passed.contains(&command)
                && setup.as_ref().is_none_or(|setup| *setup == checked.setup);
            if has_failed || has_passed {
                results.push((checked.at, has_failed));
            }
        }
        let (_, has_failed) = results.into_iter().max()?;
        Some(!has_failed)
    }

    fn last_check_failure(&self, tree: &TreeId) -> Option<&ChangeVerdict> {
        self.on_tree(tree).find(|verdict| verdict.outcome == VerdictKind::ChecksFailed)
    }

    /// The round that failed on its checks, if no run has accepted `tree` since.
    pub(super) fn failed_checks(&self, tree: &TreeId) -> Option<&ChangeVerdict> {
        let failure = self.last_check_failure(tree)?;
        let is_accepted_since = self
            .on_tree(tree)
            .any(|verdict| verdict.claims_a_pass() && verdict.rank > failure.rank);
        if is_accepted_since { None } else { Some(failure) }
    }

    /// The round that failed on its checks, if every run that has passed `tree` since has skipped them.
    pub(super) fn failed_then_skipped_checks(&self, tree: &TreeId) -> Option<&ChangeVerdict> {
        let failure = self.last_check_failure(tree)?;
        for verdict in self.on_tree(tree) {
            let is_later = verdict.rank > failure.rank || verdict.run > failure.run;
            let has_passed_checks = verdict.claims_a_pass() && !verdict.terms.skipped_checks;
            if is_later && (has_passed_checks || verdict.is_override()) {
                return None;
            }
        }
        Some(failure)
    }
}

fn index<'a, Keys: IntoIterator<Item = Weight>>(
    verdicts: &'a [ChangeVerdict],
    keys_of: impl Fn(&'a ChangeVerdict) -> Keys,
) -> RankIndex {
    let mut index = RankIndex::new();
    for verdict in verdicts {
        for key in keys_of(verdict) {
            index.push((key, verdict.rank));
        }
    }
    index.sort_unstable();
    index
}

/// A pass is a failure again once a dismissal that it needs has been undone.
fn fail_undone_dismissals(store: &Store, verdicts: &mut [ChangeVerdict]) -> Result<()> {
    if verdicts.iter().all(|verdict| verdict.by_dismissal.is_none()) {
        return Ok(());
    }
    let rulings = Rulings::load(store)?;
    for verdict in verdicts {
        if let Some(by_dismissal) = &verdict.by_dismissal
            && by_dismissal.dismissals.iter().any(|(id, at, _)| !rulings.upholds(*id, *at))
        {
            verdict.outcome = VerdictKind::Failed;
        }
    }
    Ok(())
}

/// `verdicts.json`.
#[derive(Serialize, Deserialize)]
struct VerdictCache {
    version: u32,
    stamps: HashMap<RunId, u64>,
    book: VerdictFile,
}

/// Raise this whenever a run would give other verdicts, or they are stored in another form.
const CACHE_VERSION: u32 = 7;
/// The cache is written only once more runs than this had to be read beside it.
const MOST_UNCACHED_RUNS: usize = 16;

struct StoredRuns {
    verdicts: Vec<ChangeVerdict>,
    /// Newest first.
    unreadable: Vec<(RunId, Error)>,
}

/// `held` is the run that this command is writing. It is left out, since its file may be behind.
fn read_runs(store: &Store, objects: &Objects, held: Option<&RunId>) -> Result<StoredRuns> {
    let (cached_stamps, mut verdicts) = read_cache(store).unwrap_or_default();
    let mut stamps = HashMap::new();
    let mut uncached = Vec::new();
    for dir in store.all()? {
        if Some(&dir.id) == held {
            continue;
        }
        let Some(stamp) = stamp_of(&dir) else {
            continue;
        };
        if cached_stamps.get(&dir.id) == Some(&stamp) {
            stamps.insert(dir.id, stamp);
        } else {
            uncached.push((dir, stamp));
        }
    }
    verdicts.retain(|verdict| stamps.contains_key(&verdict.run));
    let cached_runs = stamps.len();

    let mut unreadable = Vec::new();
    for (dir, stamp) in uncached {
        match read_run(&dir, objects) {
            Ok(found) => {
                verdicts.extend(found);
                stamps.insert(dir.id, stamp);
            }
            Err(error) => unreadable.push((dir.id, error)),
        }
    }

    // A command that writes a run renews the cache sooner. Reading one run costs about as much as
    // writing a hundred to the cache.
    let runs_read = stamps.len() - cached_runs;
    if runs_read > MOST_UNCACHED_RUNS || held.is_some() && runs_read > 3 + cached_runs / 100 {
        verdicts.sort_by(ChangeVerdict::by_age);
        write_cache(store, stamps, verdicts.clone());
    }
    Ok(StoredRuns { verdicts, unreadable })
}

/// A number that changes with any file that the run's verdicts are read from. `None` for a
/// directory that a crash left without a state.
fn stamp_of(dir: &RunDir) -> Option<u64> {
    let state = dir.state_file().metadata().ok()?;
    let plan = dir.path.join("plan.json").metadata().ok();
    let ledger = ledger_file(dir).metadata().ok();
    let mut hasher = DefaultHasher::new();
    for file in [Some(state), plan, ledger] {
        let identity = file.map(|file| (file.ino(), file.size(), file.ctime(), file.ctime_nsec()));
        identity.hash(&mut hasher);
    }
    Some(hasher.finish())
}

fn read_cache(store: &Store) -> Option<(HashMap<RunId, u64>, Vec<ChangeVerdict>)> {
    let json = std::fs::read_to_string(store.verdict_cache()).ok()?;
    let cache: VerdictCache = serde_json::from_str(&json).ok()?;
    if cache.version != CACHE_VERSION {
        return None;
    }
    Some((cache.stamps, cache.book.into_verdicts()?))
}

/// A failure is ignored: without the cache, as in a read-only repository, every answer is the same.
fn write_cache(store: &Store, stamps: HashMap<RunId, u64>, verdicts: Vec<ChangeVerdict>) {
    let cache = VerdictCache { version: CACHE_VERSION, stamps, book: VerdictFile::of(verdicts) };
    if let Ok(json) = serde_json::to_vec(&cache) {
        let _ = store::replace(&store.verdict_cache(), json);
    }
}

/// As much of a run's plan as its verdicts need.
#[derive(Default, Deserialize)]
struct PlannedTexts {
    role_texts: RoleTexts,
}

fn read_run(dir: &RunDir, objects: &Objects) -> Result<Vec<ChangeVerdict>> {
    let Stored::Validate(run) = run::load(dir)? else {
        return Ok(Vec::new());
    };
    let plan = if run.is_in_schema_1() { PlannedTexts::default() } else { dir.read_plan()? };
    stored_verdicts(dir, &run, &plan.role_texts, objects)
}
