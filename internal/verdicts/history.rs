//! Every verdict that is known here, in the order that they were given.

use std::collections::HashSet;

use super::cache::{Gathered, gather};
use super::sharing::Fetched;
use super::terms::RoleTexts;
use super::verdict::{Outcome, Verdict};
use crate::base::{Carry, Error, Fingerprint, Result, RunId, SecretKey, TreeId, Weight};
use crate::git::Repo;
use crate::run::store::Store;
use crate::run::{Rulings, Run};

/// The ranks of verdicts, each after a number that narrows the search for it. It is sorted.
type Index = Vec<(Weight, usize)>;

#[derive(Default)]
pub struct History {
    /// Oldest first.
    verdicts: Vec<Verdict>,
    by_change: Index,
    by_tree: Index,
    /// Failures, under each tree inside their range.
    by_inner_tree: Index,
    /// Failures, under the whole change whose end they judged.
    by_whole: Index,
    /// The newest run that cannot be read. It may have failed anything.
    unreadable: Option<(RunId, Error)>,
    /// What a remote had, if it was asked.
    pub(super) fetched: Option<Fetched>,
}

/// A pass is a failure again once a dismissal that it needs has been taken back.
fn without_undone(repo: &Repo, mut verdicts: Vec<Verdict>) -> Result<Vec<Verdict>> {
    if verdicts.iter().all(|it| it.lifted.is_none()) {
        return Ok(verdicts);
    }
    let rulings = Rulings::load(&Store::new(&repo.common_dir))?;
    for verdict in &mut verdicts {
        let mut needed = verdict.lifted.iter().flat_map(|it| &it.dismissals);
        if needed.any(|(id, at, _)| !rulings.upholds(*id, *at)) {
            verdict.outcome = Outcome::Failed;
        }
    }
    Ok(verdicts)
}

impl History {
    pub fn load(repo: &Repo) -> Result<Self> {
        Self::of(repo, gather(repo, &repo.objects()?, None)?)
    }

    /// The history with `run` as it is now, which may be ahead of its file.
    pub fn including(repo: &Repo, run: &Run) -> Result<Self> {
        let objects = repo.objects()?;
        let mut gathered = gather(repo, &objects, Some(&run.run))?;
        let own = Verdict::all_of(run, &RoleTexts::default(), &objects)?;
        gathered.verdicts.extend(own);
        Self::of(repo, gathered)
    }

    fn of(repo: &Repo, gathered: Gathered) -> Result<Self> {
        let mut history = Self {
            verdicts: without_undone(repo, gathered.verdicts)?,
            unreadable: gathered.unreadable,
            ..Self::default()
        };
        history.add(Vec::new());
        Ok(history)
    }

    pub(super) fn add(&mut self, more: Vec<Verdict>) {
        self.verdicts.extend(more);
        self.verdicts.sort_by(Verdict::by_age);
        (self.by_change, self.by_tree, self.by_inner_tree, self.by_whole) = Default::default();
        for (rank, verdict) in self.verdicts.iter_mut().enumerate() {
            verdict.rank = rank;
            let list = |index: &mut Index, key| index.push((key, rank));
            list(&mut self.by_change, verdict.fingerprint.change.weight());
            list(&mut self.by_tree, verdict.fingerprint.tree.number());
            for inner in &verdict.through {
                list(&mut self.by_inner_tree, inner.number());
            }
            if let Some(whole) = verdict.part_of.as_ref().filter(|_| verdict.is_failure()) {
                list(&mut self.by_whole, whole.weight());
            }
        }
        for index in
            [&mut self.by_change, &mut self.by_tree, &mut self.by_inner_tree, &mut self.by_whole]
        {
            index.sort_unstable();
        }
    }

    /// Newest first, as are all the lists here. A shared verdict is among them only if its signer
    /// counts. That takes a process to find out, so it is asked of as few as can be.
    fn listed<'a>(&'a self, index: &'a Index, key: Weight) -> impl Iterator<Item = &'a Verdict> {
        let ranks =
            &index[index.partition_point(|it| it.0 < key)..index.partition_point(|it| it.0 <= key)];
        let verdicts = ranks.iter().rev().map(|(_, rank)| &self.verdicts[*rank]);
        verdicts.filter(|it| it.voucher.as_ref().is_none_or(|by| by.signer().is_some()))
    }

    /// The verdicts of this repository's own runs.
    pub(super) fn own(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.iter().rev().filter(|it| it.voucher.is_none())
    }

    /// The verdicts on changes of this weight, which are nearly always one change.
    pub(super) fn weighing(&self, weight: Weight) -> impl Iterator<Item = &Verdict> {
        self.listed(&self.by_change, weight)
    }

    pub(super) fn on_change(
        &self,
        print: &Fingerprint,
        carry: Carry,
    ) -> impl Iterator<Item = &Verdict> {
        self.weighing(print.change.weight()).filter(move |it| carry.equates(&it.fingerprint, print))
    }

    /// The verdicts on ranges that end in `tree`, wherever they begin.
    pub(super) fn on_tree(&self, tree: &TreeId) -> impl Iterator<Item = &Verdict> {
        self.listed(&self.by_tree, tree.number()).filter(move |it| it.fingerprint.tree == *tree)
    }

    /// The newest failure of a range that has `tree` inside it.
    pub(super) fn failure_through(&self, tree: &TreeId) -> Option<&Verdict> {
        self.listed(&self.by_inner_tree, tree.number()).next()
    }

    /// The failures of the change, of its last part, and of any range that ends in the same files.
    pub(super) fn failures_of(
        &self,
        print: &Fingerprint,
        carry: Carry,
    ) -> impl Iterator<Item = &Verdict> {
        let parts = self
            .listed(&self.by_whole, print.change.weight())
            .filter(move |_| carry == Carry::Change);
        let all = self.on_change(print, carry).chain(self.on_tree(&print.tree)).chain(parts);
        all.filter(|it| it.is_failure())
    }

    /// The verdicts that found a secret. A shared one is among them only if its signer counts.
    fn with_secrets(&self) -> impl Iterator<Item = &Verdict> {
        self.verdicts.iter().filter(|verdict| {
            !verdict.secrets.is_empty()
                && verdict.voucher.as_ref().is_none_or(|by| by.signer().is_some())
        })
    }

    /// Every committed secret that a review has objected to.
    pub fn secrets_on_record(&self) -> HashSet<SecretKey> {
        self.with_secrets().flat_map(|verdict| verdict.secrets.clone()).collect()
    }

    /// Whether a person has dismissed or overridden the objection to a committed secret.
    pub(super) fn allows_secret(&self, key: &SecretKey) -> bool {
        self.with_secrets().any(|verdict| verdict.accepts() && verdict.secrets.contains(key))
    }

    /// Why a run that is newer than `verdict` cannot be read.
    pub(super) fn unreadable_after(&self, verdict: &Verdict) -> Option<&Error> {
        let newer = self.unreadable.as_ref().filter(|(run, _)| *run > verdict.run);
        newer.map(|(_, error)| error)
    }
}
