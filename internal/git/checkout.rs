//! Our checkout: a working tree outside the repository, where agents and checks work.
//!
//! Two repositories look at it. Agents find one of their own in its `.git` (see
//! `own_repository.rs`). We never trust that one: our commands name the user's repository, with an
//! index that is kept beside the tree, and use only those that touch no ref.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::changes::Differences;
use super::program::{Git, Started, os_string};
use super::repo::Repo;
use crate::shared::{CommitId, Error, Result, Stage};

/// Overrides for the user's settings that would change which files are there, their bytes, or
/// whether a change to them is noticed.
pub(super) const PLAIN: [&str; 11] = [
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
    "core.trustctime=true",
    "core.autocrlf=false",
    "core.safecrlf=false",
    "core.eol=lf",
    "submodule.recurse=false",
];

pub struct Checkout {
    pub(super) repo: Repo,
    /// Holds the working tree and our notes about it.
    pub(super) home: PathBuf,
    path: PathBuf,
}

pub(super) fn plain(git: Git) -> Git {
    PLAIN.iter().fold(git, |git, setting| git.setting(setting))
}

pub(super) fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.map_err(|cause| Error::io(Stage::State, "remove", path, &cause))
}

/// Gives the file at `path` these bytes, unless it has them: writing costs far more than reading.
pub(super) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    match fs::read(path) {
        Ok(old) if old == bytes.as_ref() => Ok(()),
        _ => fs::write(path, bytes).map_err(|cause| unwritable(path, &cause)),
    }
}

pub(super) fn make_dirs(path: &Path) -> Result<()> {
    fs::create_dir_all(path).map_err(|cause| unwritable(path, &cause))
}

pub(super) fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::io(Stage::State, "write", path, cause)
}

impl Checkout {
    /// The checkout that is kept in `home`, or would be.
    pub fn at(repo: &Repo, home: &Path) -> Self {
        Self {
            repo: repo.clone(),
            home: home.to_owned(),
            path: home.join("tree"),
        }
    }

    /// The user's worktree that the checkout at `tree` last served.
    pub fn worktree_of(tree: &Path) -> Option<PathBuf> {
        Some(os_string(&fs::read(tree.with_file_name("worktree")).ok()?).into())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir()
    }

    /// Lists the files as we last left them.
    pub(super) fn index(&self) -> PathBuf {
        self.home.join("index")
    }

    pub fn has_index(&self) -> bool {
        self.index().exists()
    }

    /// The user's setting is about their disk. Where it is untrue of ours, git overlooks a file that differs from another in case.
    pub(super) fn case_setting(&self) -> &'static str {
        match self.home.join("TREE").exists() {
            true => "core.ignoreCase=true",
            false => "core.ignoreCase=false",
        }
    }

    pub(super) fn git(&self) -> Git {
        plain(Git::at(&self.path))
            .setting(self.case_setting())
            .env("GIT_DIR", &self.repo.git_dir)
            .env("GIT_WORK_TREE", &self.path)
            .env("GIT_INDEX_FILE", self.index())
    }

    fn start_read_tree(&self, flags: &[&str], commit: &CommitId) -> Result<Started> {
        // Only a process that was killed leaves this behind.
        remove(&self.index().with_extension("lock"))?;
        let git = self.git().arg("read-tree").args(flags);
        git.arg(commit.as_str()).start()
    }

    fn read_tree(&self, flags: &[&str], commit: &CommitId) -> Result<()> {
        self.start_read_tree(flags, commit)?.bytes().map(drop)
    }

    /// Makes the working tree exactly `commit`, discarding what was `found` there. Ignored files
    /// stay, since they are the checks' caches.
    pub fn move_to(&self, commit: &CommitId, found: &Differences) -> Result<()> {
        make_dirs(&self.path)?;
        // A merge looks only at the files that differ between the commits, but refuses to overwrite.
        let merge = (found.is_clean()).then(|| self.start_read_tree(&["-m", "-u"], commit));
        let made = self.make_own_repository(commit);
        if merge.is_none_or(|merge| merge.and_then(Started::bytes).is_err()) {
            self.read_tree(&["--reset", "-u"], commit)?;
        }
        made?;
        self.lend_index()?;
        // A file that the last commit ignored may not be ignored by this one.
        if !(found.untracked.is_empty() && found.ignored.is_empty()) {
            self.git().args(["clean", "--quiet", "-ffd"]).run()?;
        }
        self.note_ignored(found)?;
        let worktree = self.repo.root.as_os_str().as_encoded_bytes();
        write(&self.home.join("worktree"), worktree)?;
        self.empty_submodules()
    }

    /// Notes that `commit` has the files as they are now, so that only later edits count as changes.
    pub fn note_committed(&self, commit: &CommitId) -> Result<()> {
        self.read_tree(&["--reset"], commit)
    }

    /// Takes over files that came from `commit` and have no index, leaving every edit in place. The
    /// first release kept its checkout as a linked worktree, and left it so.
    pub fn take_over(&self, commit: &CommitId) -> Result<()> {
        self.unregister()?;
        self.make_own_repository(commit)?;
        self.read_tree(&["--reset"], commit)?;
        let refresh = ["update-index", "-q", "--ignore-submodules", "--refresh"];
        self.git().args(refresh).answer()?;
        self.lend_index()
    }

    /// Removes the repository's entry for the checkout as a linked worktree, if it has one.
    pub(super) fn unregister(&self) -> Result<()> {
        let entries = self.repo.common_dir.join("worktrees").read_dir();
        let link = self.path.canonicalize().map(|path| path.join(".git"));
        for entry in entries.into_iter().flatten().flatten() {
            let named = fs::read(entry.path().join("gitdir")).unwrap_or_default();
            let named = entry.path().join(os_string(named.trim_ascii_end()));
            if matches!((named.canonicalize(), &link), (Ok(named), Ok(link)) if named == *link) {
                remove(&entry.path())?;
            }
        }
        Ok(())
    }

    /// Removes the checkout and our notes about it.
    pub fn discard(&self) -> Result<()> {
        self.unregister()?;
        remove(&self.home)
    }
}
