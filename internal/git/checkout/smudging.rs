//! Running the user's filters over our checkout for as long as checks need them, and undoing that.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::filters::{self, Attributes, Drivers, Filtered};
use super::{Checkout, remove, write};
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{CommitId, Result, secrets, text};
use crate::git::changes::bytes;

pub struct Smudging<'a> {
    checkout: &'a Checkout,
}

impl<'a> Smudging<'a> {
    pub fn of(checkout: &'a Checkout) -> Self {
        Self { checkout }
    }

    /// Switches the filters on, and gives the files of `commit` the form that the user sees.
    pub fn smudge(&self, commit: &CommitId) -> Result<()> {
        let drivers = Drivers::read(&self.checkout.repo)?;
        if !drivers.has_any_but_lfs() {
            return Ok(());
        }
        let mut files = self.files()?;
        files.retain(|file| drivers.has(&file.filter));
        self.rewrite(&files, &drivers.switched_on(&self.checkout.repo.git_dir))?;
        if self.reveals_anything(commit, &files)? {
            write(&self.exposure_note(), "")?;
        }
        self.learn_secrets(commit, &files)
    }

    /// Exists from when checks get clear text until all that they made is gone.
    fn exposure_note(&self) -> PathBuf {
        self.checkout.home.join("exposed")
    }

    /// Whether any of `files` now differs from what `commit` stores.
    fn reveals_anything(&self, commit: &CommitId, files: &[Filtered]) -> Result<bool> {
        let objects = self.checkout.repo.objects()?;
        for Filtered { path, .. } in files {
            let stored = objects.file(commit, &path.to_string_lossy());
            let smudged = fs::read(self.checkout.path().join(path));
            match (stored, smudged) {
                (Ok(Some(stored)), Ok(smudged)) if stored == smudged => {}
                _ => return Ok(true),
            }
        }
        Ok(false)
    }

    /// Switches the filters off, puts the files that are `wanted` back as they are stored, and removes
    /// what checks may have made from them.
    pub fn undo(&self, wanted: impl Fn(&Path) -> bool) -> Result<()> {
        let checkout = self.checkout;
        if !checkout.has_index() {
            return remove(&self.exposure_note());
        }
        if filters::may_be_smudged(&checkout.filter_settings()) {
            let mut files = self.files()?;
            files.retain(|file| wanted(&checkout.path().join(&file.path)));
            self.rewrite(&files, &Drivers::read(&checkout.repo)?.switched_off())?;
        }
        if self.exposure_note().exists() {
            self.remove_output()?;
        }
        remove(&self.exposure_note())
    }

    /// Removes every file that the commit does not have. No cache is spared, since a compiler or a
    /// bundler can put clear text in its own, in a form that no search would find.
    fn remove_output(&self) -> Result<()> {
        let found = self.checkout.unlocked_differences()?;
        let made = found.ignored.iter().chain(&found.untracked);
        for path in made.chain(&found.strays.foreign) {
            remove(&self.checkout.path().join(path))?;
        }
        Ok(())
    }

    /// The files in the checkout whose filter runs only for checks.
    fn files(&self) -> Result<Vec<Filtered>> {
        let paths = self.checkout.listed(&[])?;
        let mut files = filters::filtered(self.checkout.git(), Attributes::InIndex, &paths)?;
        let top = self.checkout.path();
        files.retain(|file| !file.is_lfs() && filters::applies_to(top, &file.path));
        Ok(files)
    }

    /// Writes `files` again under other `settings`. In this order, wherever we are killed, the settings
    /// never deny that there is clear text.
    fn rewrite(&self, files: &[Filtered], settings: &[u8]) -> Result<()> {
        for file in files {
            remove(&self.checkout.path().join(&file.path))?;
        }
        write(&self.checkout.filter_settings(), settings)?;
        let paths: Vec<&[u8]> = files.iter().map(|file| bytes(&file.path)).collect();
        let check_out = ["checkout-index", "--index", "--force", "-z", "--stdin"];
        let git = self.checkout.git_for_index()?.args(check_out);
        git.input(paths.join(&0)).run()
    }

    /// Learns the secrets that filters have brought to light in `files`, since a check may print them.
    fn learn_secrets(&self, commit: &CommitId, files: &[Filtered]) -> Result<()> {
        let objects = self.checkout.repo.objects()?;
        for Filtered { path, .. } in files {
            let file = self.checkout.path().join(path);
            let Ok(smudged) = text::read_file(&file, SETTINGS_BYTES) else {
                continue;
            };
            let stored = objects.file(commit, &path.to_string_lossy())?;
            let stored = text::decode(&stored.unwrap_or_default());
            let public: BTreeSet<&str> = stored.lines().collect();
            let hidden = smudged.lines().filter(|line| !public.contains(line));
            secrets::learn_file(&hidden.collect::<Vec<_>>().join("\n"));
        }
        Ok(())
    }
}
