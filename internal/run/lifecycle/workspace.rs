//! Our checkout as runs use it. It is made when first needed, and a file beside it names the work
//! that it is set up for, so that a resumed run can tell whether the files there are still its own.
//!
//! [`Workspace::save_uncommitted`] must come before the checkout is reset or removed: it saves whatever a
//! person or an agent has written there.

use std::path::{Path, PathBuf};

use crate::base::{CommitId, ErrorKind, Result, RunId};
use crate::checkout::{self, Checkout, Differences};
use crate::git::Repo;
use crate::run::store::{self, Home, RunDir, Store};
use crate::run::{self, Event, Reporter, Run};

/// The file in a workspace's home that names its [`CheckoutOwner`].
const OWNER_FILE: &str = "work";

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

impl CheckoutOwner {
    pub fn new(run: &Run, work: impl Into<PathBuf>) -> Self {
        Self { run: run.run.clone(), work: work.into() }
    }
}

/// Where uncommitted work was saved.
#[derive(Default)]
pub struct SavedEdits(pub Vec<PathBuf>);

impl SavedEdits {
    pub fn announce(self, reporter: &Reporter) {
        for path in self.0 {
            reporter.emit(Event::WorkKept { path });
        }
    }

    /// The end of a sentence, such as `; its edits are in PATH`. Empty if nothing was saved.
    pub fn clause(&self, what: &str) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let paths: Vec<String> = self.0.iter().map(|path| path.display().to_string()).collect();
        format!("; {what} are in {}", paths.join(" and "))
    }
}

impl Workspace {
    pub fn at(repo: &Repo, home: PathBuf) -> Self {
        Self { repo: repo.clone(), checkout: Checkout::at(repo, &home), home }
    }

    /// The checkout that `run` has been using, or else this worktree's. A copy of a repository has
    /// the original's runs, but must not use its checkout.
    pub fn of(repo: &Repo, run: &Run, planned: Option<&Path>) -> Result<Self> {
        let handed_out = run.awaiting.iter().find_map(|entry| entry.worktree.as_ref()?.parent());
        let is_a_copy =
            run.worktree.as_ref().is_some_and(|root| *root != repo.root && root.exists());
        let home = match planned.or(handed_out) {
            Some(home) if !is_a_copy && home.is_dir() => home.to_owned(),
            _ => Home::locate()?.checkout(&repo.root),
        };
        let checkout = Checkout::at(repo, &home)
            .for_change_from(&run.base)
            .with_file_filter(run.review.file_filter()?);
        Ok(Self { repo: repo.clone(), home, checkout })
    }

    pub fn path(&self) -> PathBuf {
        self.checkout.path().to_owned()
    }

    /// Where a diff too large for a brief goes: outside the checkout, which must not change, and
    /// outside `.git`, which agents may not read.
    pub fn patch_file(&self) -> PathBuf {
        self.home.join("attachments/change.patch")
    }

    /// The work that the checkout was last set up for.
    pub fn owner(&self) -> Option<CheckoutOwner> {
        let text = std::fs::read_to_string(self.home.join(OWNER_FILE)).ok()?;
        let (run, work) = text.split_once(' ')?;
        Some(CheckoutOwner { run: run.parse().ok()?, work: work.into() })
    }

    /// The run that used the checkout last, if it is one of this repository's.
    pub fn last_user(&self) -> Option<RunDir> {
        let dir = Store::new(&self.repo.common_dir).dir(&self.owner()?.run);
        if dir.has_state() { Some(dir) } else { None }
    }

    /// Whether nothing else has used the checkout since it was set up for `owner`.
    pub fn is_set_up_for(&self, owner: &CheckoutOwner) -> Result<bool> {
        if self.owner().as_ref() != Some(owner) || !self.checkout.exists() {
            return Ok(false);
        }
        self.ensure_index()?;
        Ok(true)
    }

    /// Gives a checkout that has no index of ours one, at the commit that it was last used for.
    fn ensure_index(&self) -> Result<()> {
        if self.checkout.has_index() {
            return Ok(());
        }
        match self.last_user().and_then(|dir| run::load_validate(&dir).ok()) {
            Some(run) => checkout::take_over(&self.checkout, run.tip()),
            None => checkout::take_over(&self.checkout, &self.repo.head()?.commit),
        }
    }

    /// What has changed since the checkout was set up for `owner` at `commit`, if it was.
    pub fn changes(&self, owner: &CheckoutOwner, commit: &CommitId) -> Result<Vec<String>> {
        if self.is_set_up_for(owner)? {
            return checkout::changes_since(&self.checkout, commit);
        }
        if self.owner().as_ref() == Some(owner) {
            return Ok(vec!["the checkout is gone".into()]);
        }
        Ok(Vec::new())
    }

    /// Saves all work in the checkout that no commit has, and returns what was found there.
    /// `known` is a commit that may have the files already.
    ///
    /// Patches go beside the brief of the last piece of work. Whole files and directories are moved
    /// to a directory of the machine's, which is on the same disk as the checkout.
    pub fn save_uncommitted(
        &self,
        known: Option<&CommitId>,
        saved: &mut SavedEdits,
    ) -> Result<Differences> {
        if !self.checkout.exists() {
            return Ok(Differences::default());
        }
        let inspected = self.differences_without_clear_text().and_then(|differences| {
            let leftovers = checkout::leftovers(&self.checkout, &differences, known)?;
            Ok((differences, leftovers))
        });
        let (differences, leftovers) = match inspected {
            Ok(inspected) => inspected,
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                tracing::debug!(%error, "cannot tell what has changed in the checkout");
                let dir = self.new_dir_for_edits()?;
                saved.0.push(dir.clone());
                self.checkout.move_all_out(&dir)?;
                return Ok(Differences::default());
            }
        };
        self.save_patch("unfinished.patch", &leftovers.patch, saved)?;
        self.save_patch("commits.patch", &leftovers.commits, saved)?;
        if !leftovers.paths.is_empty() {
            // Listed before the move, so that the user hears of it even if the move fails halfway.
            let dir = self.new_dir_for_edits()?;
            saved.0.push(dir.clone());
            checkout::move_out(&self.checkout, &leftovers.paths, &dir)?;
        }
        Ok(differences)
    }

    fn differences_without_clear_text(&self) -> Result<Differences> {
        self.ensure_index()?;
        checkout::remove_clear_text(&self.checkout)?;
        checkout::unlocked_differences(&self.checkout)
    }

    fn save_patch(&self, name: &str, patch: &[u8], saved: &mut SavedEdits) -> Result<()> {
        if patch.is_empty() {
            return Ok(());
        }
        let dir = match (self.last_user(), self.owner()) {
            (Some(run_dir), Some(owner)) => run_dir.place(&owner.work)?,
            _ => self.new_dir_for_edits()?,
        };
        saved.0.push(store::keep(&dir.join(name), patch)?);
        Ok(())
    }

    fn new_dir_for_edits(&self) -> Result<PathBuf> {
        let home = Home::of_checkout(&self.home);
        match self.owner() {
            Some(owner) => home.make_keep(owner.run.as_str()),
            None => home.make_keep("checkout"),
        }
    }

    /// Gives the checkout exactly the files of `commit`.
    pub fn set_up(
        &self,
        owner: &CheckoutOwner,
        commit: &CommitId,
        saved: &mut SavedEdits,
    ) -> Result<()> {
        Home::of_checkout(&self.home).make_private()?;
        let mut differences = self.save_uncommitted(Some(commit), saved)?;
        let owner_file = self.home.join(OWNER_FILE);
        store::remove(&owner_file)?;
        // The caches go too, since checks may have built them from clear text.
        if checkout::has_outdated_filters(&self.checkout)? {
            self.clear_caches(&owner.run, saved)?;
            self.checkout.empty()?;
            differences = Differences::default();
        }
        checkout::move_to(&self.checkout, commit, &differences)?;
        store::write(&owner_file, format!("{} {}", owner.run, owner.work.display()))
    }

    /// Takes out every ignored file that is not as the last checks left it.
    pub fn clear_caches(&self, run: &RunId, saved: &mut SavedEdits) -> Result<()> {
        let tampered = checkout::tampered(&self.checkout, &checkout::differences(&self.checkout)?);
        if !tampered.edits.is_empty() {
            let dir = Home::of_checkout(&self.home).make_keep(run.as_str())?;
            saved.0.push(dir.clone());
            checkout::move_out(&self.checkout, &tampered.edits, &dir)?;
        }
        checkout::remove_tampered(&self.checkout, &tampered)
    }

    /// Saves the edits of `run`'s turn at `work`, which will not be committed, and resets the
    /// checkout.
    pub fn give_up_turn(&self, run: &Run, work: &Path) -> Result<SavedEdits> {
        let mut saved = SavedEdits::default();
        if self.is_set_up_for(&CheckoutOwner::new(run, work))? {
            self.set_up(&CheckoutOwner::new(run, ""), run.tip(), &mut saved)?;
        }
        Ok(saved)
    }
}
