//! What an agent or a check has done to the files of our checkout.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use git2::{ObjectType, Oid};

use super::checkout::filters::{self, Attributes, Conversion, Drivers};
use super::checkout::strays::{self, Strays};
use super::checkout::{Checkout, remove, unwritable};
use super::program::{fields, os_string};
use super::snapshot::copy_with_time;
use crate::base::{CommitId, FileFilter, Result, secrets, text};

/// How the working tree differs from what we last left there.
#[derive(Clone, Default)]
pub struct Differences {
    /// False if nobody has looked, as when there was no working tree.
    is_known: bool,
    pub(super) modified: Vec<PathBuf>,
    pub(super) deleted: Vec<PathBuf>,
    /// A nested repository is one entry, which ends with a slash.
    pub(super) untracked: Vec<PathBuf>,
    /// An ignored directory is one entry: looking inside would take as long as a build.
    pub(super) ignored: Vec<PathBuf>,
    pub(super) strays: Strays,
}

pub(super) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

fn is_plain_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_file())
}

fn names<'p>(paths: impl IntoIterator<Item = &'p PathBuf>) -> Vec<String> {
    let name = |path: &PathBuf| match bytes(path) {
        b"" => ".".to_owned(),
        _ => path.to_string_lossy().into_owned(),
    };
    paths.into_iter().map(name).collect()
}

impl Differences {
    pub(super) fn is_clean(&self) -> bool {
        self.is_known
            && self.modified.is_empty()
            && self.deleted.is_empty()
            && self.strays.all().next().is_none()
    }

    /// Forgets the changes at the paths that are `unwanted`.
    pub(super) fn leave_out(&mut self, unwanted: impl Fn(&PathBuf) -> bool) {
        for list in [&mut self.modified, &mut self.untracked, &mut self.deleted] {
            list.retain(|path| !unwanted(path));
        }
    }

    /// The commit's own files that were changed or deleted.
    pub fn tracked(&self) -> Vec<String> {
        names(self.modified.iter().chain(&self.deleted))
    }

    /// The files that were changed or added.
    pub(super) fn written(&self) -> impl Iterator<Item = &PathBuf> {
        let new = self.untracked.iter();
        (self.modified.iter()).chain(new.filter(|path| !bytes(path).ends_with(b"/")))
    }

    pub(super) fn nested_repositories(&self) -> impl Iterator<Item = &PathBuf> {
        let new = self.untracked.iter();
        new.filter(|path| bytes(path).ends_with(b"/"))
    }
}

/// What an agent left behind, as a tree.
pub struct Edited {
    pub tree: String,
    /// What it did besides editing files.
    pub notes: Vec<String>,
}

impl Checkout {
    pub fn differences(&self) -> Result<Differences> {
        if strays::is_locked(self.path()) {
            let mut found = Differences::default();
            found.strays.locked.push(PathBuf::new());
            return Ok(found);
        }
        // Git overlooks a file that has appeared where a sparse checkout left one out.
        self.stop_skipping(|path| self.path().join(path).symlink_metadata().is_ok())?;
        let mut found = self.status()?;
        let submodules = self.filled_submodules()?;
        let known = found.ignored.iter().chain(&submodules);
        let known = known.chain(found.nested_repositories());
        let known: HashSet<&Path> = known.map(PathBuf::as_path).collect();
        let strays = Strays::find(self.path(), &known)?;
        found.leave_out(|path| strays.foreign.contains(path));
        found.strays = strays;
        Ok(found)
    }

    /// [`Self::differences`], once every directory can be looked into again.
    pub fn unlocked_differences(&self) -> Result<Differences> {
        loop {
            let found = self.differences()?;
            if found.strays.locked.is_empty() {
                return Ok(found);
            }
            for dir in &found.strays.locked {
                strays::unlock(&self.path().join(dir))?;
            }
        }
    }

    /// The differences that git sees.
    fn status(&self) -> Result<Differences> {
        let mut found = Differences { is_known: true, ..Differences::default() };
        let git = self.git().args(["status", "--porcelain=v2", "-z", "--no-renames"]);
        let git = git.args(["--untracked-files=all", "--ignored=matching"]);
        let output = git.arg("--ignore-submodules=all").bytes()?;
        for entry in fields(&output) {
            let words: Vec<&[u8]> = entry.splitn(9, |byte| *byte == b' ').collect();
            // The first letter of a state compares our index with the user's HEAD, which is no
            // concern here. The second compares it with the files.
            let (list, path) = match (entry, &words[..]) {
                ([b'?', b' ', path @ ..], _) => (&mut found.untracked, path),
                ([b'!', b' ', path @ ..], _) => (&mut found.ignored, path),
                (_, [b"1", [_, b'.'], ..]) => continue,
                (_, [b"1", [_, b'D'], .., path]) => (&mut found.deleted, *path),
                (_, [b"1", _, _, _, was, is, _, blob, path]) => {
                    if was == is && self.holds(path, blob) {
                        continue;
                    }
                    (&mut found.modified, *path)
                }
                _ => continue,
            };
            list.push(os_string(path).into());
        }
        Ok(found)
    }

    /// Whether a file has exactly a blob's bytes. Git calls an untouched file modified when it was
    /// committed against its own attributes, such as with CRLF under `text`.
    fn holds(&self, path: &[u8], blob: &[u8]) -> bool {
        let path = self.path().join(os_string(path));
        if !is_plain_file(&path) {
            return false;
        }
        let id = Oid::hash_file_ext(ObjectType::Blob, path, self.repo.object_format());
        id.is_ok_and(|id| id.to_string().as_bytes() == blob)
    }

    /// What has been changed since [`Self::move_to`] `commit`, in words; empty if nothing has.
    pub fn changes_since(&self, commit: &CommitId) -> Result<Vec<String>> {
        let found = self.differences()?;
        let mut changes = [found.tracked(), names(&found.untracked)].concat();
        changes.extend(names(found.strays.all()));
        if strays::is_locked(self.path()) {
            return Ok(changes);
        }
        if self.own_head()?.as_ref() != Some(commit) {
            changes.push("HEAD".into());
        }
        changes.extend(names(&self.filled_submodules()?));
        Ok(changes)
    }

    /// Stores the files as they were `found` among the user's objects, and returns their tree.
    pub(super) fn store_files(&self, found: &Differences) -> Result<String> {
        let index = self.home.join("scratch-index");
        remove(&index.with_extension("lock"))?;
        copy_with_time(&self.index(), &index).map_err(|cause| unwritable(&index, &cause))?;
        let git = || self.git_with_filters().env("GIT_INDEX_FILE", &index);
        git().unstage(&Vec::from_iter(found.deleted.iter().map(|it| bytes(it))))?;
        git().stage(&Vec::from_iter(found.written().map(|it| bytes(it))))?;
        git().arg("write-tree").text()
    }

    /// The files as an agent left them after starting from `parent`. Whatever it did with commits
    /// is set aside, so history stays ours. Safe to call again after a crash.
    ///
    /// `objection` says why a changed path must stay out of the commit. It is also told whether the
    /// file still exists.
    pub fn edited(
        &self,
        parent: &CommitId,
        objection: impl Fn(&str, bool) -> Option<String>,
    ) -> Result<Edited> {
        let mut found = self.unlocked_differences()?;
        let hidden = self.hidden_by_sparse_checkout()?;
        found.deleted.retain(|path| !hidden.0.contains(path));
        let mut refused = self.unfit_for_filters(&found)?;
        for path in found.modified.iter().chain(&found.untracked) {
            if let Some(why) = objection(&path.to_string_lossy(), true) {
                refused.insert(path.clone(), why);
            } else if let Some(mask) = self.new_secret(parent, path) {
                let why = format!("it has the value of the secret {mask}");
                refused.insert(path.clone(), why);
            } else if hidden.is_displaced_by(path) {
                let why = "it would replace what the sparse checkout had left out";
                refused.insert(path.clone(), why.into());
            }
        }
        for path in &found.deleted {
            if let Some(why) = objection(&path.to_string_lossy(), false) {
                refused.insert(path.clone(), why);
            }
        }
        for path in &found.strays.foreign {
            refused.insert(path.clone(), "git cannot store it".into());
        }
        found.leave_out(|path| refused.contains_key(path));
        let mut notes = Vec::new();
        for (path, why) in refused {
            let name = text::one_line(&path.to_string_lossy(), 200);
            notes.push(format!("its change to {name} was not committed: {why}"));
        }
        // A mishap with git looks the same as deleting these on purpose, and would cost them all.
        let gone = names(self.skipped()?.0.difference(&hidden.0));
        if !gone.is_empty() {
            notes.push(format!(
                "files outside the sparse checkout are never deleted, so these remain: {}",
                text::one_line(&gone.join(", "), 200)
            ));
        }
        if let Some(head) = self.own_head()?.filter(|head| head != parent) {
            let git = self.own_git().args(["merge-base", "--is-ancestor"]);
            let did = match git.args([parent.as_str(), head.as_str()]).answer()? {
                Some(_) => "committed by itself",
                None => "rewrote history",
            };
            notes.push(format!(
                "it {did}; the files it left were committed on {} instead",
                parent.short()
            ));
        }
        let submodules = self.filled_submodules()?;
        for path in names(submodules.iter().chain(found.nested_repositories())) {
            notes.push(format!(
                "its edits in {path} were not committed: that is a submodule, another repository"
            ));
        }
        let ignored = text::one_line(&names(self.new_ignored(&found)).join(", "), 200);
        if !ignored.is_empty() {
            notes.push(format!(
                "it made files that git ignores, which were not committed: {ignored}"
            ));
        }
        let tree = self.store_files(&found)?;
        Ok(Edited { tree, notes })
    }

    /// The written files that must not go through their filter, each with the reason.
    pub(super) fn unfit_for_filters(
        &self,
        found: &Differences,
    ) -> Result<BTreeMap<PathBuf, String>> {
        let mut unfit = BTreeMap::new();
        let written = found.written();
        let written = written.filter(|path| filters::applies_to(self.path(), path));
        let files = filters::filtered(self.git(), Attributes::OnDisk, written)?;
        if files.is_empty() {
            return Ok(unfit);
        }
        let drivers = Drivers::read(&self.repo)?;
        for file in files {
            let filter = text::one_line(&file.filter, 100);
            let conversion = Conversion { git: &|| self.git_with_filters(), path: &file.path };
            if !drivers.has(&file.filter) {
                let why = format!("its filter `{filter}` is locked or not installed");
                unfit.insert(file.path, why);
            } else if !file.is_lfs() && !conversion.may_replace(&self.bytes_of(&file.path))? {
                let why = format!("agents see it only as its filter `{filter}` has encoded it");
                unfit.insert(file.path, why);
            }
        }
        Ok(unfit)
    }

    /// The bytes of a plain file in the checkout; none for anything else.
    pub(super) fn bytes_of(&self, path: &Path) -> Vec<u8> {
        let path = self.path().join(path);
        if !is_plain_file(&path) {
            return Vec::new();
        }
        fs::read(path).unwrap_or_default()
    }

    pub(super) fn text_of(&self, path: &Path) -> String {
        text::decode(&self.bytes_of(path))
    }

    /// A secret that the file at `path` has more often than it had in `parent`.
    fn new_secret(&self, parent: &CommitId, path: &Path) -> Option<String> {
        let mut found = secrets::found_in(&self.text_of(path));
        found.first()?;
        let old = self.repo.objects().and_then(|it| it.file(parent, &path.to_string_lossy()));
        let old = secrets::found_in(&text::decode(&old.ok().flatten().unwrap_or_default()));
        (found.len() > old.len()).then(|| found.remove(0))
    }

    /// What has been changed in the commit's own files, as a patch.
    pub fn diff_of(&self, found: &Differences, screen: &FileFilter) -> Result<String> {
        let shown = found.tracked().into_iter().filter(|path| !screen.withholds(path)).take(100);
        let shown: Vec<String> = shown.collect();
        if shown.is_empty() {
            return Ok(String::new());
        }
        let git = self.git().env("GIT_LITERAL_PATHSPECS", "1");
        git.args(["diff-files", "--patch", "--"]).args(shown).text()
    }

    /// The first of `paths` that git would leave out of a commit.
    pub fn first_ignored<'p>(&self, paths: impl Iterator<Item = &'p str>) -> Option<String> {
        let git = self.git().args(["check-ignore", "-z", "--stdin"]);
        let git = git.input(paths.collect::<Vec<_>>().join("\0"));
        let ignored = git.answer().ok()??;
        ignored.split('\0').next().map(str::to_owned)
    }
}
