//! Making commits without touching the user's index or files: of staged or uncommitted work, and of
//! a part of a change.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::filters::{self, Attributes, Drivers};
use super::program::{Git, lossy, nul_fields, path_of_bytes};
use super::repo::Repo;
use crate::base::{CommitId, Error, Result, Stage, is_named_like_a_secret, text};

pub struct Snapshot {
    /// The same files always give the same commit, so asking twice is recognised.
    pub commit: CommitId,
    pub left_out: LeftOut,
}

/// What is untracked, and not in a snapshot.
#[derive(Default)]
pub struct LeftOut {
    /// Files that are named like secrets.
    pub withheld: Vec<String>,
    /// Repositories inside this one, which are not its work.
    pub nested: Vec<String>,
}

pub fn snapshot_staged(repo: &Repo) -> Result<Snapshot> {
    let parent = &repo.head()?.commit;
    let commit = ScratchIndex::copy_of_users(repo)?.commit("Staged changes", parent)?;
    Ok(Snapshot { commit, left_out: LeftOut::default() })
}

pub fn snapshot_uncommitted(repo: &Repo) -> Result<Snapshot> {
    let parent = &repo.head()?.commit;
    let index = ScratchIndex::copy_of_users(repo)?;

    let untracked =
        index.git().args(["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
    let mut nested = BTreeSet::new();
    let mut withheld = Vec::new();
    let mut new_files = Vec::new();
    for path in nul_fields(&untracked) {
        if let Some(top) = nested_repository_of(repo, path) {
            nested.insert(top);
        } else if is_named_like_a_secret(&lossy(path)) {
            withheld.push(lossy(path));
        } else {
            new_files.push(path_of_bytes(path));
        }
    }

    let mut written = index.git().args(["ls-files", "-z", "--modified"]).paths()?;
    written.extend_from_slice(&new_files);
    written.retain(|path| filters::applies_to(&repo.root, path));
    ensure_filters_can_run(repo, &written)?;
    index.git().args(["add", "--update"]).run()?;
    // `git add` passes over an edited file that lies outside the patterns of a sparse checkout.
    index.git().stage(written.iter().chain(&new_files))?;

    Ok(Snapshot {
        commit: index.commit("Uncommitted changes", parent)?,
        left_out: LeftOut { withheld, nested: nested.into_iter().map(lossy).collect() },
    })
}

/// The top of the repository or Jujutsu workspace inside this one that an untracked `path` belongs to.
fn nested_repository_of<'p>(repo: &Repo, path: &'p [u8]) -> Option<&'p [u8]> {
    // Git lists a repository of its own kind as a directory.
    if path.ends_with(b"/") {
        return Some(path);
    }
    for (position, byte) in path.iter().enumerate() {
        let dir = &path[..=position];
        if *byte == b'/' && repo.root.join(path_of_bytes(dir)).join(".jj").is_dir() {
            return Some(dir);
        }
    }
    None
}

/// Without a driver, git would store the clear text of a file that is meant to be encrypted.
fn ensure_filters_can_run(repo: &Repo, paths: &[PathBuf]) -> Result<()> {
    let files = filters::filtered(repo.git(), Attributes::OnDisk, paths)?;
    let drivers = Drivers::read(repo)?;
    let Some(file) = files.iter().find(|file| !drivers.has(&file.filter)) else {
        return Ok(());
    };
    let message = format!(
        "{} has the filter `{}`, which is locked or not installed, \
         so reviewers might be sent what it is meant to hide",
        text::one_line(&file.path.to_string_lossy(), 200),
        text::one_line(&file.filter, 100)
    );
    let hint = "unlock or install the filter, as with `git-crypt unlock`, \
                or `git add` what may be read and use --staged";
    Err(Error::refused(Stage::Repository, message, hint))
}

/// A commit on `from` that has, of the change from `from` to `to`, only the files that are `wanted`.
pub fn partial_commit(
    repo: &Repo,
    from: &CommitId,
    to: &CommitId,
    wanted: impl Fn(&str) -> bool,
) -> Result<CommitId> {
    let mut entries = Vec::new();
    for (path, pair) in repo.objects()?.tree_diff(from, to)? {
        if !wanted(&lossy(&path)) {
            continue;
        }
        let entry = match (pair.old, pair.new) {
            (_, Some(new)) => format!("{:o} {}\t", new.mode, new.oid),
            // Mode 0 removes the file.
            (Some(old), None) => format!("0 {}\t", old.oid),
            (None, None) => continue,
        };
        entries.extend(entry.into_bytes());
        entries.extend(path);
        entries.push(0);
    }
    let index = ScratchIndex::of_commit(repo, from)?;
    index.git().args(["update-index", "-z", "--replace", "--index-info"]).input(entries).run()?;
    index.commit("Part of a change", from)
}

/// The tree of `onto` with the change from `from` to `to` made in it, or `None` if that conflicts.
pub fn replay(
    repo: &Repo,
    from: &CommitId,
    to: &CommitId,
    onto: &CommitId,
) -> Result<Option<String>> {
    let index = ScratchIndex::of_commit(repo, onto)?;
    let diff = index.git().args(["diff-tree", "-r", "--patch", "--binary"]);
    let patch = diff.args([from.as_str(), to.as_str(), "--"]).bytes()?;
    let apply = index.git().args(["apply", "--cached", "--whitespace=nowarn"]);
    if !apply.input(patch).succeeds()? {
        return Ok(None);
    }
    Ok(Some(index.write_tree()?))
}

/// A commit with a fixed author and date, so that the same files always give the same id.
pub fn reproducible_commit(
    repo: &Repo,
    title: &str,
    tree: &str,
    parent: Option<&CommitId>,
) -> Result<CommitId> {
    let mut git = repo.git().args(["commit-tree", "--no-gpg-sign", "-m", title, tree]);
    if let Some(parent) = parent {
        git = git.args(["-p", parent.as_str()]);
    }
    for who in ["AUTHOR", "COMMITTER"] {
        git = git
            .env(&format!("GIT_{who}_NAME"), "implement")
            .env(&format!("GIT_{who}_EMAIL"), "implement@localhost")
            .env(&format!("GIT_{who}_DATE"), "@0 +0000");
    }
    git.commit()
}

/// Copies an index with its modification time. Git compares that time with the files' to notice
/// edits that were made in the same instant.
pub fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    File::options().write(true).open(to)?.set_modified(from.metadata()?.modified()?)
}

/// In a pre-commit hook, `git commit -a` stages into an index of its own and names it to us.
fn users_index(repo: &Repo) -> PathBuf {
    if let Some(named) = std::env::var_os("GIT_INDEX_FILE")
        && let Ok(path) = repo.root.join(named).canonicalize()
        && path.starts_with(&repo.git_dir)
    {
        return path;
    }
    repo.git_dir.join("index")
}

/// A temporary index in which to build a tree.
struct ScratchIndex<'r> {
    repo: &'r Repo,
    dir: TempDir,
}

impl<'r> ScratchIndex<'r> {
    fn copy_of_users(repo: &'r Repo) -> Result<Self> {
        let original = users_index(repo);
        let copied = tempfile::tempdir().and_then(|dir| {
            copy_index(&original, &dir.path().join("index"))?;
            Ok(Self { repo, dir })
        });
        copied.map_err(|cause| Error::io(Stage::Repository, "copy", &original, &cause))
    }

    fn of_commit(repo: &'r Repo, commit: &CommitId) -> Result<Self> {
        let dir = tempfile::tempdir()
            .map_err(|cause| Error::io(Stage::State, "write", &std::env::temp_dir(), &cause))?;
        let index = Self { repo, dir };
        index.git().args(["read-tree", commit.as_str()]).run()?;
        Ok(index)
    }

    fn git(&self) -> Git {
        let git = self.repo.git().setting("core.splitIndex=false");
        git.env("GIT_INDEX_FILE", self.dir.path().join("index"))
    }

    fn write_tree(&self) -> Result<String> {
        self.git().arg("write-tree").text()
    }

    fn commit(&self, title: &str, parent: &CommitId) -> Result<CommitId> {
        reproducible_commit(self.repo, title, &self.write_tree()?, Some(parent))
    }
}
