//! Work in our checkout that no commit of the user's repository has. Putting the checkout back
//! would destroy it, so it is gathered first.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::changes::{Differences, bytes};
use super::checkout::filters::{self, Attributes, Conversion};
use super::checkout::{Checkout, make_dirs, remove, unwritable, write};
use super::program::fields;
use crate::base::{CommitId, Result, is_named_like_a_secret, secrets};

pub struct Leftovers {
    /// The edited and new files, for `git apply`.
    pub patch: Vec<u8>,
    /// What only the checkout's own repository has: stashes, staged files, and commits that its
    /// HEAD does not reach.
    pub commits: Vec<u8>,
    /// What no patch can hold: new ignored files, other repositories, and what a filter keeps out of git.
    pub paths: Vec<PathBuf>,
}

/// Starts each entry in the list of the ignored files that may stay.
const MARK: &[u8] = b"!! ";

/// `bytes` with their secrets masked, and otherwise exactly as they were.
fn masked(bytes: &[u8]) -> Vec<u8> {
    let chunks = bytes.utf8_chunks();
    chunks.flat_map(|it| [secrets::mask(it.valid()).as_bytes(), it.invalid()].concat()).collect()
}

impl Checkout {
    /// `known` is a commit that may already have the files, as when they are a fix that we committed.
    pub fn leftovers(&self, found: &Differences, known: Option<&CommitId>) -> Result<Leftovers> {
        let mut paths = self.filled_submodules()?;
        paths.extend(found.nested_repositories().cloned());
        for path in self.new_ignored(found) {
            if self.is_installed(path) {
                remove(&self.path().join(path))?;
            } else {
                paths.push(path.clone());
            }
        }
        paths.extend(found.strays.foreign.iter().cloned());
        let unfit = self.unfit_for_filters(found)?;
        let mut found = found.clone();
        found.leave_out(|path| unfit.contains_key(path));
        paths.extend(unfit.into_keys());
        let mut patch = self.patch(&found, known)?;
        // A patch is stored with the run, so a file with secrets in it is moved out instead.
        let is_private = |path: &&PathBuf| {
            is_named_like_a_secret(&path.to_string_lossy())
                || !secrets::found_in(&self.text_of(path)).is_empty()
        };
        let private: Vec<PathBuf> = found.written().filter(is_private).cloned().collect();
        if !patch.is_empty() && !private.is_empty() {
            found.leave_out(|path| private.contains(path));
            paths.extend(private);
            patch = self.patch(&found, known)?;
        }
        let commits = masked(&[self.stray_commits()?, self.staged()?].concat());
        if !patch.is_empty() {
            paths.extend(self.lost_in_a_patch(&found)?);
        }
        let large_files = Path::new(".git/lfs/objects");
        if !commits.is_empty() && self.path().join(large_files).exists() {
            paths.push(large_files.into());
        }
        Ok(Leftovers { patch, commits, paths })
    }

    /// The written files that a patch would not give back, because their filter keeps something out of git.
    fn lost_in_a_patch(&self, found: &Differences) -> Result<Vec<PathBuf>> {
        let mut lost = Vec::new();
        for file in filters::filtered(self.git(), Attributes::OnDisk, found.written())? {
            let conversion = Conversion { git: &|| self.git_with_filters(), path: &file.path };
            // LFS would give it back today, but prunes what no commit has.
            if file.is_lfs() || !conversion.is_lossless(&self.bytes_of(&file.path))? {
                lost.push(file.path);
            }
        }
        Ok(lost)
    }

    fn staged(&self) -> Result<Vec<u8>> {
        let objects = self.own_git_dir().join("objects").read_dir();
        if objects.into_iter().flatten().count() <= 1 {
            return Ok(Vec::new());
        }
        let diff = |form: [&str; 2]| {
            self.own_git().args(["diff-index", "--cached"]).args(form).args(["HEAD", "--"])
        };
        let (listing, objects) = (diff(["--raw", "--diff-filter=d"]).text()?, self.repo.objects()?);
        let mut blobs = listing.lines().filter_map(|line| line.split(' ').nth(3));
        if blobs.all(|id| objects.has_id(id)) {
            return Ok(Vec::new());
        }
        diff(["--patch", "--binary"]).bytes()
    }

    fn patch(&self, found: &Differences, known: Option<&CommitId>) -> Result<Vec<u8>> {
        if found.written().next().is_none() {
            return Ok(Vec::new());
        }
        let (before, after) =
            (self.store_files(&Differences::default())?, self.store_files(found)?);
        let objects = self.repo.objects()?;
        let (head, is_same) = (self.own_head()?, |commit| {
            objects.has_commit(commit)
                && objects.tree_id(commit).is_ok_and(|tree| tree.as_str() == after)
        });
        if known.into_iter().chain(&head).any(is_same) {
            return Ok(Vec::new());
        }
        let git = self.git().args(["diff-tree", "-r", "--patch", "--binary"]);
        git.args([&before, &after, "--"]).bytes()
    }

    fn stray_commits(&self) -> Result<Vec<u8>> {
        if !self.own_git_dir().join("logs").exists() {
            return Ok(Vec::new());
        }
        let git = self.own_git().args(["rev-list", "--reverse", "--all", "--reflog"]);
        let listing = git.args(["--not", "--alternate-refs", "HEAD", "--"]).text()?;
        let objects = self.repo.objects()?;
        let strays = listing.lines().filter(|id| !objects.has_id(id));
        let input: String = strays.flat_map(|id| [id, "\n"]).collect();
        let git = self.own_git().args(["diff-tree", "--stdin", "--root", "--pretty"]);
        let git = git.args(["-r", "--patch", "--binary", "--diff-merges=first-parent"]);
        git.input(input).bytes()
    }

    /// Moves `paths` out of the checkout, to the same places under `dir`.
    pub fn move_out(&self, paths: &[PathBuf], dir: &Path) -> Result<()> {
        for path in paths {
            let path: PathBuf = path.components().collect();
            let to = dir.join(&path);
            make_dirs(to.parent().unwrap_or(dir))?;
            let has_secret = !secrets::found_in(&self.text_of(&path)).is_empty();
            fs::rename(self.path().join(path), &to).map_err(|cause| unwritable(&to, &cause))?;
            if has_secret && let Ok(bytes) = fs::read(&to) {
                write(&to, masked(&bytes))?;
            }
        }
        Ok(())
    }

    /// Moves the whole working tree into `dir`, for when git cannot tell what has changed in it.
    pub fn move_all_out(&self, dir: &Path) -> Result<()> {
        self.unregister()?;
        fs::rename(self.path(), dir).map_err(|cause| unwritable(dir, &cause))?;
        remove(&self.index())
    }

    /// Notes the ignored files that were `found` and are still there as ones that may stay.
    pub(super) fn note_ignored(&self, found: &Differences) -> Result<()> {
        let exists = |path: &&PathBuf| self.path().join(path).symlink_metadata().is_ok();
        let entries = found.ignored.iter().filter(exists);
        let entries = entries.flat_map(|path| [MARK, bytes(path), b"\0"].concat());
        write(&self.home.join("ignored"), entries.collect::<Vec<u8>>())
    }

    /// The ignored files that no check made, less the caches of build tools. No commit has them, so
    /// they must be gone before a check or a reviewer could pass on the strength of them.
    pub(super) fn new_ignored<'f>(&self, found: &'f Differences) -> Vec<&'f PathBuf> {
        let noted = fs::read(self.home.join("ignored")).unwrap_or_default();
        let noted: HashSet<&[u8]> = fields(&noted).filter_map(|it| it.strip_prefix(MARK)).collect();
        let is_tagged = |dir: &Path| {
            dir != Path::new("") && self.path().join(dir).join("CACHEDIR.TAG").exists()
        };
        let is_cache =
            |path: &Path| path.ends_with("__pycache__") || path.ancestors().any(is_tagged);
        let new = found.ignored.iter().filter(|path| !noted.contains(bytes(path)));
        new.filter(|path| !is_cache(path)).collect()
    }

    /// Whether a package manager filled this directory. It is large, and is nobody's work.
    pub(super) fn is_installed(&self, path: &Path) -> bool {
        path.ends_with("node_modules") || self.path().join(path).join("pyvenv.cfg").exists()
    }
}
