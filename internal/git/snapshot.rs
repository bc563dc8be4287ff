//! Freezing staged or uncommitted work as a commit, through a copy of the user's index.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::changes::bytes;
use super::checkout::filters::{self, Attributes, Drivers};
use super::fingerprint::State;
use super::program::{Git, fields, os_string};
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

impl Repo {
    pub fn snapshot_staged(&self) -> Result<Snapshot> {
        self.snapshot("Staged changes", |_| Ok(LeftOut::default()))
    }

    pub fn snapshot_uncommitted(&self) -> Result<Snapshot> {
        self.snapshot("Uncommitted changes", |git| {
            let untracked =
                git().args(["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
            let mut nested = BTreeSet::new();
            let mut new = Vec::new();
            for path in fields(&untracked) {
                if let Some(top) = self.nested_repository_of(path) {
                    nested.insert(top);
                } else {
                    new.push(path);
                }
            }
            let (secret, plain): (Vec<&[u8]>, Vec<&[u8]>) = new
                .into_iter()
                .partition(|path| is_named_like_a_secret(&String::from_utf8_lossy(path)));
            let modified = git().args(["ls-files", "-z", "--modified"]).bytes()?;
            let paths = fields(&modified).chain(plain.iter().copied());
            let mut written: Vec<PathBuf> = paths.map(|path| os_string(path).into()).collect();
            written.retain(|path| filters::applies_to(&self.root, path));
            self.ensure_filters_can_run(&written)?;
            git().args(["add", "--update"]).run()?;
            // `add` passes over an edited file that lies outside the patterns of a sparse checkout.
            let edited = written.iter().map(|path| bytes(path));
            git().stage(&edited.chain(plain).collect::<Vec<_>>())?;
            let names = |paths: Vec<&[u8]>| {
                paths.into_iter().map(|path| String::from_utf8_lossy(path).into_owned()).collect()
            };
            Ok(LeftOut { withheld: names(secret), nested: names(nested.into_iter().collect()) })
        })
    }

    /// The top of the repository or Jujutsu workspace inside this one that an untracked `path` belongs to.
    fn nested_repository_of<'p>(&self, path: &'p [u8]) -> Option<&'p [u8]> {
        // Git lists a repository of its own kind as a directory.
        if path.ends_with(b"/") {
            return Some(path);
        }
        let ends = (0..path.len()).filter(|end| path[*end] == b'/');
        let mut dirs = ends.map(|end| &path[..=end]);
        dirs.find(|dir| self.root.join(os_string(dir)).join(".jj").is_dir())
    }

    /// Without a driver, git would store the clear text of a file that is meant to be encrypted.
    fn ensure_filters_can_run(&self, paths: &[PathBuf]) -> Result<()> {
        let files = filters::filtered(self.git(), Attributes::OnDisk, paths)?;
        if files.is_empty() {
            return Ok(());
        }
        let drivers = Drivers::read(self)?;
        let Some(file) = files.iter().find(|file| !drivers.has(&file.filter)) else {
            return Ok(());
        };
        let message = format!(
            "{} has the filter `{}`, which is locked or not installed, so reviewers might be sent what it is meant to hide",
            text::one_line(&file.path.to_string_lossy(), 200),
            text::one_line(&file.filter, 100)
        );
        let hint = "unlock or install the filter, as with `git-crypt unlock`, or `git add` what may be read and use --staged";
        Err(Error::refused(Stage::Repository, message, hint))
    }

    fn snapshot(
        &self,
        title: &str,
        fill: impl Fn(&dyn Fn() -> Git) -> Result<LeftOut>,
    ) -> Result<Snapshot> {
        let parent = &self.head()?.commit;
        let original = self.index_file();
        let failed = |cause| Error::io(Stage::Repository, "copy", &original, &cause);
        let scratch = tempfile::tempdir().map_err(failed)?;
        let index = scratch.path().join("index");
        copy_with_time(&original, &index).map_err(failed)?;
        let git = || self.git().setting("core.splitIndex=false").env("GIT_INDEX_FILE", &index);
        let left_out = fill(&git)?;
        let tree = git().arg("write-tree").text()?;
        Ok(Snapshot { commit: self.timeless_commit(title, &tree, Some(parent))?, left_out })
    }

    /// A commit by nobody and at no time, so that the same files always give the same one.
    pub(super) fn timeless_commit(
        &self,
        title: &str,
        tree: &str,
        parent: Option<&CommitId>,
    ) -> Result<CommitId> {
        let mut git = self.git();
        for who in ["AUTHOR", "COMMITTER"] {
            for (field, value) in
                [("NAME", "implement"), ("EMAIL", "implement@localhost"), ("DATE", "@0 +0000")]
            {
                git = git.env(&format!("GIT_{who}_{field}"), value);
            }
        }
        let parent = parent.into_iter().flat_map(|it| ["-p", it.as_str()]);
        git.args(["commit-tree", "--no-gpg-sign", "-m", title, tree]).args(parent).commit()
    }

    /// A commit that has, of the change from `from` to `to`, only that of the files which are `kept`.
    pub fn with_only(
        &self,
        from: &CommitId,
        to: &CommitId,
        kept: impl Fn(&str) -> bool,
    ) -> Result<CommitId> {
        let files = self.objects()?.differing(from, to)?.into_iter();
        let entry = |(path, [old, new]): (Vec<u8>, [State; 2])| {
            // Mode 0 removes the file.
            let (mode, oid) = new.or(old.map(|(_, oid)| (0, oid)))?;
            Some([format!("{mode:o} {oid}\t").as_bytes(), &path, b"\0"].concat())
        };
        let entries =
            files.filter(|(path, _)| kept(&String::from_utf8_lossy(path))).filter_map(entry);
        let index = ScratchIndex::of(self, from)?;
        index
            .git()
            .args(["update-index", "-z", "--replace", "--index-info"])
            .input(Vec::from_iter(entries.flatten()))
            .run()?;
        self.timeless_commit("Part of a change", &index.git().arg("write-tree").text()?, Some(from))
    }

    /// The tree of `onto` with the change from `from` to `to` made in it; `None` if that conflicts.
    pub fn replay(
        &self,
        from: &CommitId,
        to: &CommitId,
        onto: &CommitId,
    ) -> Result<Option<String>> {
        let index = ScratchIndex::of(self, onto)?;
        let git = || index.git();
        let diff = git().args(["diff-tree", "-r", "--patch", "--binary"]);
        let patch = diff.args([from.as_str(), to.as_str(), "--"]).bytes()?;
        let apply = git().args(["apply", "--cached", "--whitespace=nowarn"]);
        let applied = apply.input(patch).answer()?;
        applied.map(|_| git().arg("write-tree").text()).transpose()
    }

    /// In a pre-commit hook, `git commit -a` stages into an index of its own and names it to us.
    fn index_file(&self) -> PathBuf {
        let named = std::env::var_os("GIT_INDEX_FILE").map(|path| self.root.join(path));
        let ours = named
            .and_then(|path| path.canonicalize().ok())
            .filter(|path| path.starts_with(&self.git_dir));
        ours.unwrap_or_else(|| self.git_dir.join("index"))
    }
}

/// An index in which to build a tree.
struct ScratchIndex<'r> {
    repo: &'r Repo,
    dir: tempfile::TempDir,
}

impl<'r> ScratchIndex<'r> {
    fn of(repo: &'r Repo, commit: &CommitId) -> Result<Self> {
        let dir = tempfile::tempdir()
            .map_err(|cause| Error::io(Stage::State, "write", &std::env::temp_dir(), &cause))?;
        let index = Self { repo, dir };
        index.git().args(["read-tree", commit.as_str()]).run().map(|()| index)
    }

    fn git(&self) -> Git {
        let git = self.repo.git().setting("core.splitIndex=false");
        git.env("GIT_INDEX_FILE", self.dir.path().join("index"))
    }
}

/// Git compares the index's own time with its files' to notice edits made in the same instant.
pub(super) fn copy_with_time(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    File::options().write(true).open(to)?.set_modified(from.metadata()?.modified()?)
}
