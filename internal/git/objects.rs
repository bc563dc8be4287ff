//! Reading objects in process. Only the object directory is opened, so no setting, attribute or
//! file on disk can change what is read.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use git2::{Blob, Config, ErrorCode, Index, ObjectFormat, ObjectType, Odb, Oid, Repository, Tree};

use super::program::{fields, object_id};
use super::repo::Repo;
use crate::base::limits::{FILE_BYTES, MIB};
use crate::base::{CommitId, Error, Result, Stage, TreeId};

pub struct Objects {
    pub(super) repo: Repo,
    store: Repository,
    format: ObjectFormat,
    /// The trees that have been searched for secrets.
    pub(super) searched: RefCell<HashSet<Oid>>,
}

/// libgit2 would read a large directory or commit again for each file in it, and hash all that it reads, as git does not.
static TUNED: LazyLock<()> = LazyLock::new(|| {
    git2::opts::strict_hash_verification(false);
    for kind in [ObjectType::Commit, ObjectType::Tree] {
        // SAFETY: no repository is open yet, since opening one waits for this.
        let _ = unsafe { git2::opts::set_cache_object_limit(kind, FILE_BYTES) };
    }
});

pub(super) const SYMLINK: i32 = 0o120_000;
const NEAR_COMMITS: usize = 32;
const MOST_LINKS: usize = 8;

pub(super) fn unreadable(cause: git2::Error) -> Error {
    let message = format!("cannot read the repository's objects: {}", cause.message());
    Error::refused(Stage::Repository, message, "run `git fetch`, then `git fsck`")
}

impl Objects {
    pub(super) fn open(repo: &Repo) -> Result<Self> {
        let format = repo.object_format();
        let open = || {
            LazyLock::force(&TUNED);
            let odb = Odb::new_ext(format)?;
            odb.add_disk_alternate(&repo.common_dir.join("objects").to_string_lossy())?;
            let store = Repository::from_odb(odb)?;
            store.set_config(&Config::new()?)?;
            store.set_index(&mut Index::new_ext(format)?)?;
            Ok(store)
        };
        Ok(Self {
            repo: repo.clone(),
            store: open().map_err(unreadable)?,
            format,
            searched: RefCell::default(),
        })
    }

    pub(super) fn oid(&self, hex: &str) -> Result<Oid> {
        Oid::from_str_ext(hex, self.format).map_err(unreadable)
    }

    /// Reads an object, letting `git` fetch it first if a partial clone lacks it.
    fn fetching<T>(&self, oid: Oid, read: impl Fn() -> Result<T, git2::Error>) -> Result<T> {
        match read() {
            Err(error) if error.code() == ErrorCode::NotFound => {
                self.repo.git().args(["cat-file", "-e", &oid.to_string()]).answer()?;
                read().map_err(unreadable)
            }
            result => result.map_err(unreadable),
        }
    }

    pub(super) fn has(&self, oid: Oid) -> bool {
        self.store.odb().is_ok_and(|odb| odb.exists(oid))
    }

    pub(super) fn blob(&self, oid: Oid, path: &str) -> Result<Blob<'_>> {
        let (size, _) = self.fetching(oid, || self.store.odb()?.read_header(oid))?;
        if size > FILE_BYTES {
            let message = format!("{path} is larger than the limit of {} MiB", FILE_BYTES / MIB);
            let hint = "list it under review.exclude in .abcd/config.toml";
            return Err(Error::over_limit(message, hint));
        }
        self.store.find_blob(oid).map_err(unreadable)
    }

    pub(super) fn tree(&self, oid: Oid) -> Result<Tree<'_>> {
        self.fetching(oid, || self.store.find_tree(oid))
    }

    pub(super) fn root(&self, commit: &CommitId) -> Result<Oid> {
        let oid = self.oid(commit.as_str())?;
        Ok(self.fetching(oid, || self.store.find_commit(oid))?.tree_id())
    }

    pub fn tree_id(&self, commit: &CommitId) -> Result<TreeId> {
        object_id(&self.root(commit)?.to_string())
    }

    /// The trees of the commits that lie between `base` and `head`, as far as they can be read.
    pub fn trees_between(&self, base: &CommitId, head: &CommitId) -> Result<Vec<TreeId>> {
        let mut walk = self.store.revwalk().map_err(unreadable)?;
        let (base, head) = (self.oid(base.as_str())?, self.oid(head.as_str())?);
        walk.push(head).and(walk.hide(base)).map_err(unreadable)?;
        let inner = walk.map_while(Result::ok).filter(|oid| *oid != head);
        let commits = inner.filter_map(|oid| self.store.find_commit(oid).ok());
        commits.map(|it| object_id(&it.tree_id().to_string())).collect()
    }

    /// Whether the repository still has a commit. Git prunes those that no ref reaches.
    pub fn has_commit(&self, commit: &CommitId) -> bool {
        self.has_id(commit.as_str())
    }

    pub(super) fn has_id(&self, id: &str) -> bool {
        self.oid(id).is_ok_and(|oid| self.has(oid))
    }

    /// Whether a few first parents lead from `head` to `base`. That is the usual branch, whose merge
    /// base is then known without starting git.
    pub(super) fn is_just_behind(&self, base: &CommitId, head: &CommitId) -> bool {
        let parent = |oid: &Oid| self.store.find_commit(*oid).ok()?.parent_id(0).ok();
        let (base, head) = (self.oid(base.as_str()).ok(), self.oid(head.as_str()).ok());
        std::iter::successors(head, parent).take(NEAR_COMMITS).any(|oid| Some(oid) == base)
    }

    /// The messages after `base`, oldest first, if a few plain commits lead from it to `head`.
    pub(super) fn messages_just_after(
        &self,
        base: &CommitId,
        head: &CommitId,
    ) -> Option<Vec<String>> {
        let (base, mut next) = (self.oid(base.as_str()).ok()?, self.oid(head.as_str()).ok()?);
        let mut messages = Vec::new();
        while next != base {
            let commit = self.store.find_commit(next).ok()?;
            let is_plain =
                commit.parent_count() == 1 && commit.header_field_bytes("encoding").is_err();
            if !is_plain || messages.len() == NEAR_COMMITS {
                return None;
            }
            messages.insert(0, String::from_utf8_lossy(commit.message_bytes()).trim().to_owned());
            next = commit.parent_id(0).ok()?;
        }
        Some(messages)
    }

    /// The object, kind and mode at `path`.
    fn entry(&self, commit: &CommitId, path: &str) -> Result<Option<(Oid, ObjectType, i32)>> {
        let mut found = (self.root(commit)?, ObjectType::Tree, 0);
        for name in path.split('/') {
            if found.1 != ObjectType::Tree {
                return Ok(None);
            }
            let tree = self.tree(found.0)?;
            let Some(entry) = tree.get_name_bytes(name.as_bytes()) else {
                return Ok(None);
            };
            found = (entry.id(), entry.kind().unwrap_or(ObjectType::Any), entry.filemode());
        }
        Ok(Some(found))
    }

    /// Whether `commit` has a file or a directory at `path`.
    pub fn has_path(&self, commit: &CommitId, path: &str) -> bool {
        matches!(self.entry(commit, path), Ok(Some(_)))
    }

    /// The bytes of a file; for a symlink, the path that it holds.
    pub fn file(&self, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
        match self.entry(commit, path)? {
            Some((oid, ObjectType::Blob, _)) => Ok(Some(self.blob(oid, path)?.content().to_vec())),
            _ => Ok(None),
        }
    }

    /// A file that is there, can be read, and has at most `most` bytes.
    pub(super) fn small_file(&self, commit: &CommitId, path: &str, most: usize) -> Option<Vec<u8>> {
        let (oid, ..) = self.entry(commit, path).ok()??;
        let (size, _) = self.store.odb().ok()?.read_header(oid).ok()?;
        (size <= most).then(|| self.file(commit, path).ok()?)?
    }

    /// Where the symlinks from `path` lead, as long as they stay inside the commit.
    pub fn real_path(&self, commit: &CommitId, path: &str) -> Result<Option<String>> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            if !matches!(self.entry(commit, &path)?, Some((_, _, SYMLINK))) {
                return Ok(Some(path));
            }
            match path_from(
                &path,
                &String::from_utf8_lossy(&self.file(commit, &path)?.unwrap_or_default()),
            ) {
                Some(target) => path = target,
                None => break,
            }
        }
        Ok(None)
    }

    /// Like [`Self::file`], but through symlinks.
    pub fn linked_file(&self, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
        self.real_path(commit, path)?.map_or(Ok(None), |path| self.file(commit, &path))
    }

    /// The names in a directory of a commit.
    pub fn names_in(&self, commit: &CommitId, dir: &str) -> Result<Vec<String>> {
        let Some((oid, ObjectType::Tree, _)) = self.entry(commit, dir)? else {
            return Ok(Vec::new());
        };
        let name =
            |entry: git2::TreeEntry| String::from_utf8_lossy(entry.name_bytes()).into_owned();
        Ok(self.tree(oid)?.iter().map(name).collect())
    }

    /// The files below a directory of a commit, sorted.
    pub fn paths_under(&self, commit: &CommitId, dir: &str) -> Result<BTreeSet<String>> {
        let (mut paths, mut open) = (BTreeSet::new(), vec![dir.to_owned()]);
        while let Some(path) = open.pop() {
            let names = self.names_in(commit, &path)?;
            open.extend(names.iter().map(|name| format!("{path}/{name}")));
            paths.extend((names.is_empty() && path != dir).then_some(path));
        }
        Ok(paths)
    }

    pub fn files<'a>(&'a self, commit: &CommitId) -> Files<'a> {
        Files { objects: self, commit: commit.clone(), by_name: OnceCell::new() }
    }
}

/// Where `target` leads from the file at `path`, unless that is outside the repository.
pub fn path_from(path: &str, target: &str) -> Option<String> {
    let mut parts: Vec<&str> = path.split('/').collect();
    parts.pop();
    for part in target.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    (!target.starts_with('/')).then(|| parts.join("/"))
}

/// The files of one commit. They are listed only if somebody asks by a partial path.
pub struct Files<'a> {
    objects: &'a Objects,
    commit: CommitId,
    by_name: OnceCell<HashMap<String, Vec<String>>>,
}

impl Files<'_> {
    pub fn contains(&self, path: &str) -> bool {
        matches!(self.objects.entry(&self.commit, path), Ok(Some((_, kind, _))) if kind != ObjectType::Tree)
    }

    /// Every path; none if the commit cannot be read.
    pub fn all(&self) -> Vec<String> {
        let git = self.objects.repo.git().args(["ls-tree", "-r", "-z", "--name-only"]);
        let listing = git.arg(self.commit.as_str()).bytes().unwrap_or_default();
        fields(&listing).map(|path| String::from_utf8_lossy(path).into_owned()).collect()
    }

    /// Refuses files that would be one on this machine's disk, as on macOS. A checkout would hold only one of them.
    pub fn ensure_apart(&self) -> Result<()> {
        let paths = if self.objects.repo.wiring.ignores_case() { self.all() } else { Vec::new() };
        let mut seen = HashMap::new();
        // Two directories merely merge, but a file can be neither another file nor a directory.
        let directories =
            paths.iter().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at]));
        seen.extend(directories.map(|path| (path.to_lowercase(), path)));
        let Some((one, other)) =
            paths.iter().find_map(|path| Some((seen.insert(path.to_lowercase(), path)?, path)))
        else {
            return Ok(());
        };
        let message =
            format!("`{one}` and `{other}` differ only in case, so on this disk they are one file");
        Err(Error::refused(
            Stage::Repository,
            message,
            "rename one with `git mv`, or review on a disk that tells them apart",
        ))
    }

    /// The files whose path ends with `/suffix`.
    pub fn ending_with(&self, suffix: &str) -> Vec<String> {
        let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name: HashMap<String, Vec<String>> = HashMap::new();
            for path in self.all() {
                by_name.entry(name(&path)).or_default().push(path);
            }
            by_name
        });
        let ending = format!("/{suffix}");
        let candidates = by_name.get(&name(suffix)).into_iter().flatten();
        candidates.filter(|path| path.ends_with(&ending)).cloned().collect()
    }
}
