//! Our checkout as runs use it: made when first needed, and labelled with the work that it is set up
//! for, so that a resumed run can tell whether the files there are still that work's.
//!
//! Only [`Workspace::rescue`] comes before the checkout is put back or removed, and it saves whatever
//! a person or an agent has written there.

use std::path::{Path, PathBuf};

use crate::base::{CommitId, ErrorKind, Result, RunId};
use crate::checkout::{Checkout, Differences};
use crate::git::Repo;
use crate::run::store::{self, Home, RunDir, Store};
use crate::run::{self, Event, Reporter, Run};

pub struct Workspace {
    repo: Repo,
    /// Holds the checkout and our notes about it.
    pub home: PathBuf,
    pub checkout: Checkout,
}

/// A piece of work of one run, named by its directory inside the run's.
#[derive(PartialEq)]
pub struct CheckoutOwner {
    pub run: RunId,
    pub work: PathBuf,
}

/// Where rescued work was put.
#[derive(Default)]
pub struct SavedEdits(pub Vec<PathBuf>);

impl SavedEdits {
    pub fn announce(self, reporter: &Reporter) {
        for path in self.0 {
            reporter.emit(Event::WorkKept { path });
        }
    }

    /// The end of a sentence, such as `; its edits are in PATH`. Empty if nothing was kept.
    pub fn clause(&self, what: &str) -> String {
        let paths = self.0.iter().map(|path| path.display().to_string());
        let list = paths.reduce(|all, path| format!("{all} and {path}"));
        list.map_or_else(String::new, |list| format!("; {what} are in {list}"))
    }
}

impl CheckoutOwner {
    pub fn new(run: &Run, work: impl Into<PathBuf>) -> Self {
        Self { run: run.run.clone(), work: work.into() }
    }
}

impl Workspace {
    pub fn at(repo: &Repo, home: PathBuf) -> Self {
        Self { repo: repo.clone(), checkout: Checkout::at(repo, &home), home }
    }

    /// The checkout that `run` has been using, or else this worktree's. A copy of a repository has
    /// the original's runs, but must not have its checkout.
    pub fn of(repo: &Repo, run: &Run, planned: Option<&Path>) -> Result<Self> {
        let handed_out = run.awaiting.iter().find_map(|entry| entry.worktree.as_ref()?.parent());
        let recorded = planned.or(handed_out);
        let is_here =
            (run.worktree.as_ref()).is_none_or(|root| *root == repo.root || !root.exists());
        let home = match recorded.filter(|home| is_here && home.is_dir()) {
            Some(home) => home.to_owned(),
            None => Home::locate()?.checkout(&repo.root),
        };
        Ok(Self {
            repo: repo.clone(),
            checkout: Checkout::at(repo, &home)
                .for_change_from(&run.base)
                .screened_by(run.review.screen()?),
            home,
        })
    }

    pub fn path(&self) -> PathBuf {
        self.checkout.path().to_owned()
    }

    /// Where a diff too large for a brief goes: outside the checkout, which must not change, and
    /// outside `.git`, which agents may not read.
    pub fn patch_file(&self) -> PathBuf {
        self.home.join("attachments/change.patch")
    }

    pub fn label(&self) -> Option<CheckoutOwner> {
        let label = std::fs::read_to_string(self.home.join("work")).ok()?;
        let (run, work) = label.split_once(' ')?;
        Some(CheckoutOwner { run: run.parse().ok()?, work: work.into() })
    }

    /// The run that used the checkout last, if it is one of this repository's.
    pub fn last_user(&self) -> Option<RunDir> {
        let dir = Store::new(&self.repo.common_dir).dir(&self.label()?.run);
        dir.has_state().then_some(dir)
    }

    /// Whether nothing has used the checkout since it was set up for `label`.
    pub fn is_set_up_for(&self, label: &CheckoutOwner) -> Result<bool> {
        let is_kept = self.label().as_ref() == Some(label) && self.checkout.exists();
        if is_kept {
            self.ensure_index()?;
        }
        Ok(is_kept)
    }

    fn ensure_index(&self) -> Result<()> {
        if self.checkout.has_index() {
            return Ok(());
        }
        let run = self.last_user().and_then(|dir| run::load_validate(&dir).ok());
        let commit = run
            .as_ref()
            .map_or_else(|| self.repo.head().map(|head| &head.commit), |run| Ok(run.tip()));
        self.checkout.take_over(commit?)
    }

    /// What has changed since the checkout was set up for `label` at `commit`, if it was.
    pub fn changes(&self, label: &CheckoutOwner, commit: &CommitId) -> Result<Vec<String>> {
        if self.is_set_up_for(label)? {
            return self.checkout.changes_since(commit);
        }
        let is_gone = self.label().as_ref() == Some(label);
        Ok(Vec::from_iter(is_gone.then(|| "the checkout is gone".into())))
    }

    /// Saves all work in the checkout that no commit has, and returns what was found there.
    /// `known` is a commit that may have the files already.
    ///
    /// Patches go beside the brief of the last piece of work. Whole files and directories are moved
    /// to a directory of the machine's, which is on the same disk as the checkout.
    pub fn rescue(&self, known: Option<&CommitId>, kept: &mut SavedEdits) -> Result<Differences> {
        if !self.checkout.exists() {
            return Ok(Differences::default());
        }
        let label = self.label();
        let name = label.as_ref().map_or("checkout", |label| label.run.as_str());
        let make_keep = || Home::of_checkout(&self.home).make_keep(name);
        let gather = || -> Result<_> {
            self.ensure_index()?;
            self.checkout.remove_clear_text()?;
            let found = self.checkout.unlocked_differences()?;
            Ok((self.checkout.leftovers(&found, known)?, found))
        };
        let (left, found) = match gather() {
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                tracing::debug!(%error, "cannot tell what has changed in the checkout");
                self.checkout.move_all_out(kept.0.push_mut(make_keep()?))?;
                return Ok(Differences::default());
            }
            Ok(gathered) => gathered,
        };
        for (file, patch) in [("unfinished.patch", left.patch), ("commits.patch", left.commits)] {
            if !patch.is_empty() {
                let dir = match self.last_user().zip(label.as_ref()) {
                    Some((dir, label)) => dir.place(&label.work)?,
                    None => make_keep()?,
                };
                kept.0.push(store::keep(&dir.join(file), &patch)?);
            }
        }
        if !left.paths.is_empty() {
            self.checkout.move_out(&left.paths, kept.0.push_mut(make_keep()?))?;
        }
        Ok(found)
    }

    /// Gives the checkout exactly the files of `commit`.
    pub fn set_up(
        &self,
        label: &CheckoutOwner,
        commit: &CommitId,
        kept: &mut SavedEdits,
    ) -> Result<()> {
        Home::of_checkout(&self.home).make_private()?;
        let mut found = self.rescue(Some(commit), kept)?;
        let file = self.home.join("work");
        store::remove(&file)?;
        // The caches go too, since checks may have built them from clear text.
        if self.checkout.has_outdated_filters()? {
            self.clear_caches(&label.run, kept)?;
            self.checkout.empty()?;
            found = Differences::default();
        }
        self.checkout.move_to(commit, &found)?;
        store::write(&file, format!("{} {}", label.run, label.work.display()))
    }

    /// Takes out every ignored file that is not as the last checks left it.
    pub fn clear_caches(&self, run: &RunId, kept: &mut SavedEdits) -> Result<()> {
        let tampered = self.checkout.tampered(&self.checkout.differences()?);
        if !tampered.edits.is_empty() {
            let keep = Home::of_checkout(&self.home).make_keep(run.as_str())?;
            self.checkout.move_out(&tampered.edits, kept.0.push_mut(keep))?;
        }
        self.checkout.remove_spoilt(&tampered)
    }

    /// Saves the edits of `run`'s turn at `work`, which will not be committed, and puts the checkout
    /// back.
    pub fn give_up_turn(&self, run: &Run, work: &Path) -> Result<SavedEdits> {
        let (label, mut kept) = (CheckoutOwner::new(run, work), SavedEdits::default());
        if self.is_set_up_for(&label)? {
            self.set_up(&CheckoutOwner::new(run, ""), run.tip(), &mut kept)?;
        }
        Ok(kept)
    }
}
