//! Reading commits, trees and files in process. Only the object directory is opened, so no setting,
//! attribute or file on disk can change what is read.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Once;

use git2::{
    Blob, Config, ConfigLevel, ErrorCode, Index, ObjectFormat, ObjectType, Odb, Oid, Repository,
    Tree,
};

use super::diff::LFS_POINTER;
use super::program::{Git, lossy, nul_fields, object_id, path_of_bytes};
use crate::base::limits::{FILE_BYTES, MIB};
use crate::base::{ChangeId, CommitId, Error, Fingerprint, Result, Stage, TreeId};

// The modes that git gives to the entries of a tree.
pub(super) const DIRECTORY: i32 = 0o040_000;
pub(super) const PLAIN_FILE: i32 = 0o100_644;
pub(super) const EXECUTABLE: i32 = 0o100_755;
pub(super) const SYMLINK: i32 = 0o120_000;
pub(super) const SUBMODULE: i32 = 0o160_000;

/// How many symlinks in a row are followed.
const MOST_LINKS: usize = 8;

/// What a tree has under one name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TreeItem {
    pub mode: i32,
    pub oid: Oid,
}

/// What two trees have at one path. `None` means nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct ItemPair {
    pub old: Option<TreeItem>,
    pub new: Option<TreeItem>,
}

/// The files that differ between two commits, by path, with no guessing at renames.
pub(super) type TreeDiff = BTreeMap<Vec<u8>, ItemPair>;

pub struct Objects {
    store: Repository,
    format: ObjectFormat,
    /// The top of the user's worktree.
    pub(super) worktree: PathBuf,
    ignores_case: bool,
    /// The trees whose secrets have been learnt.
    pub(super) searched: RefCell<HashSet<Oid>>,
}

pub(super) fn unreadable(cause: git2::Error) -> Error {
    let message = format!("cannot read the repository's objects: {}", cause.message());
    Error::refused(Stage::Repository, message, "run `git fetch`, then `git fsck`")
}

fn open_store(dir: &Path, format: ObjectFormat) -> Result<Repository, git2::Error> {
    // By default libgit2 reads a large directory or commit again for each file in it, and hashes
    // all that it reads, which git does not.
    static CONFIGURE: Once = Once::new();
    CONFIGURE.call_once(|| {
        git2::opts::strict_hash_verification(false);
        for kind in [ObjectType::Commit, ObjectType::Tree] {
            // SAFETY: no repository is open yet, since opening one waits for this.
            let _ = unsafe { git2::opts::set_cache_object_limit(kind, FILE_BYTES) };
        }
        // An attributes file in one of these places could name a merge driver.
        for level in [ConfigLevel::System, ConfigLevel::XDG, ConfigLevel::Global] {
            // SAFETY: as above.
            let _ = unsafe { git2::opts::set_search_path(level, "") };
        }
    });
    let odb = Odb::new_ext(format)?;
    odb.add_disk_alternate(&dir.to_string_lossy())?;
    // What a merge writes stays in memory.
    odb.add_new_mempack_backend(0)?;
    let store = Repository::from_odb(odb)?;
    store.set_config(&Config::new()?)?;
    store.set_index(&mut Index::new_ext(format)?)?;
    Ok(store)
}

/// What an exported commit only refers to.
#[derive(Default)]
pub struct Placeholders {
    /// Each is an empty directory.
    pub submodules: Vec<(PathBuf, CommitId)>,
    /// Each is a pointer of Git LFS.
    pub large_files: Vec<PathBuf>,
}

impl Objects {
    pub(super) fn open(
        worktree: &Path,
        common_dir: &Path,
        format: ObjectFormat,
        ignores_case: bool,
    ) -> Result<Self> {
        Ok(Self {
            store: open_store(&common_dir.join("objects"), format).map_err(unreadable)?,
            format,
            worktree: worktree.to_owned(),
            ignores_case,
            searched: RefCell::default(),
        })
    }

    pub(super) fn git(&self) -> Git {
        Git::at(&self.worktree)
    }

    pub(super) fn oid(&self, hex: &str) -> Result<Oid> {
        Oid::from_str_ext(hex, self.format).map_err(unreadable)
    }

    /// Reads an object, letting `git` fetch it first if a partial clone lacks it.
    fn read_or_fetch<T>(&self, oid: Oid, read: impl Fn() -> Result<T, git2::Error>) -> Result<T> {
        match read() {
            Err(error) if error.code() == ErrorCode::NotFound => {
                self.git().args(["cat-file", "-e", &oid.to_string()]).output()?;
                read().map_err(unreadable)
            }
            result => result.map_err(unreadable),
        }
    }

    pub(super) fn has(&self, oid: Oid) -> bool {
        self.store.odb().is_ok_and(|odb| odb.exists(oid))
    }

    /// Whether the object with this id is here, without fetching it.
    pub fn has_id(&self, id: &str) -> bool {
        self.oid(id).is_ok_and(|oid| self.has(oid))
    }

    /// Whether the repository still has a commit. Git prunes those that no ref reaches.
    pub fn has_commit(&self, commit: &CommitId) -> bool {
        self.has_id(commit.as_str())
    }

    /// `path` names the file in the error if it is too large.
    pub(super) fn blob(&self, oid: Oid, path: &str) -> Result<Blob<'_>> {
        let (size, _) = self.read_or_fetch(oid, || self.store.odb()?.read_header(oid))?;
        if size > FILE_BYTES {
            let message = format!("{path} is larger than the limit of {} MiB", FILE_BYTES / MIB);
            let hint = "list it under review.exclude in .abcd/config.toml";
            return Err(Error::over_limit(message, hint));
        }
        self.store.find_blob(oid).map_err(unreadable)
    }

    /// The bytes of the blob with this id, if it is here and within the size limit. Nothing is fetched.
    pub fn local_blob(&self, id: &str) -> Option<Vec<u8>> {
        self.blob_within(self.oid(id).ok()?, FILE_BYTES)
    }

    fn blob_within(&self, oid: Oid, most_bytes: usize) -> Option<Vec<u8>> {
        let (size, _) = self.store.odb().ok()?.read_header(oid).ok()?;
        if size > most_bytes {
            return None;
        }
        Some(self.store.find_blob(oid).ok()?.content().to_vec())
    }

    pub(super) fn tree(&self, oid: Oid) -> Result<Tree<'_>> {
        self.read_or_fetch(oid, || self.store.find_tree(oid))
    }

    pub(super) fn root_tree(&self, commit: &CommitId) -> Result<Oid> {
        let oid = self.oid(commit.as_str())?;
        Ok(self.read_or_fetch(oid, || self.store.find_commit(oid))?.tree_id())
    }

    pub fn tree_id(&self, commit: &CommitId) -> Result<TreeId> {
        object_id(&self.root_tree(commit)?.to_string())
    }

    /// `None` for a root commit, and for one that git has pruned.
    pub fn first_parent(&self, commit: &CommitId) -> Option<CommitId> {
        let found = self.store.find_commit(self.oid(commit.as_str()).ok()?).ok()?;
        found.parent_id(0).ok()?.to_string().parse().ok()
    }

    /// The commits that `head` has and `base` lacks, as far as they can be read.
    pub fn commits_since(&self, base: &CommitId, head: &CommitId) -> Result<Vec<CommitId>> {
        let mut walk = self.store.revwalk().map_err(unreadable)?;
        walk.push(self.oid(head.as_str())?).map_err(unreadable)?;
        walk.hide(self.oid(base.as_str())?).map_err(unreadable)?;
        walk.map_while(Result::ok).map(|oid| object_id(&oid.to_string())).collect()
    }

    /// The trees of the commits that lie between `base` and `head`, as far as they can be read.
    pub fn trees_between(&self, base: &CommitId, head: &CommitId) -> Result<Vec<TreeId>> {
        let commits = self.commits_since(base, head)?;
        let between = commits.iter().filter(|commit| *commit != head);
        Ok(between.filter_map(|commit| self.tree_id(commit).ok()).collect())
    }

    fn item_at(&self, commit: &CommitId, path: &str) -> Result<Option<TreeItem>> {
        let mut item = TreeItem { mode: DIRECTORY, oid: self.root_tree(commit)? };
        for name in path.split('/') {
            if item.mode != DIRECTORY {
                return Ok(None);
            }
            let tree = self.tree(item.oid)?;
            let Some(entry) = tree.get_name_bytes(name.as_bytes()) else {
                return Ok(None);
            };
            item = TreeItem { mode: entry.filemode(), oid: entry.id() };
        }
        Ok(Some(item))
    }

    /// Whether `commit` has a file or a directory at `path`.
    pub fn has_path(&self, commit: &CommitId, path: &str) -> bool {
        matches!(self.item_at(commit, path), Ok(Some(_)))
    }

    /// Whether `commit` has a file at `path` that is no link.
    pub fn has_plain_file(&self, commit: &CommitId, path: &str) -> bool {
        let item = self.item_at(commit, path).ok().flatten();
        item.is_some_and(|item| !matches!(item.mode, DIRECTORY | SUBMODULE | SYMLINK))
    }

    /// Whether two commits have the same at `path`. `None` if one of them cannot be read.
    pub fn is_same_file(&self, one: &CommitId, other: &CommitId, path: &str) -> Option<bool> {
        if !self.has_commit(one) || !self.has_commit(other) {
            return None;
        }
        Some(self.item_at(one, path).ok()? == self.item_at(other, path).ok()?)
    }

    /// The bytes of a file. For a symlink, that is the path that it holds.
    pub fn file(&self, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
        match self.item_at(commit, path)? {
            None | Some(TreeItem { mode: DIRECTORY | SUBMODULE, .. }) => Ok(None),
            Some(item) => Ok(Some(self.blob(item.oid, path)?.content().to_vec())),
        }
    }

    /// A file that is there, can be read, and has at most `most` bytes.
    pub(super) fn small_file(&self, commit: &CommitId, path: &str, most: usize) -> Option<Vec<u8>> {
        let item = self.item_at(commit, path).ok()??;
        self.blob_within(item.oid, most)
    }

    /// Where the symlinks from `path` lead, as long as they stay inside the commit.
    pub fn real_path(&self, commit: &CommitId, path: &str) -> Result<Option<String>> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let Some(TreeItem { mode: SYMLINK, oid }) = self.item_at(commit, &path)? else {
                return Ok(Some(path));
            };
            let target = lossy(self.blob(oid, &path)?.content());
            match path_from(&path, &target) {
                Some(next) => path = next,
                None => break,
            }
        }
        Ok(None)
    }

    /// Like [`Self::file`], but follows symlinks.
    pub fn linked_file(&self, commit: &CommitId, path: &str) -> Result<Option<Vec<u8>>> {
        match self.real_path(commit, path)? {
            Some(path) => self.file(commit, &path),
            None => Ok(None),
        }
    }

    /// The names in a directory of a commit.
    pub fn names_in(&self, commit: &CommitId, dir: &str) -> Result<Vec<String>> {
        let Some(TreeItem { mode: DIRECTORY, oid }) = self.item_at(commit, dir)? else {
            return Ok(Vec::new());
        };
        Ok(self.tree(oid)?.iter().map(|entry| lossy(entry.name_bytes())).collect())
    }

    /// The files below a directory of a commit.
    pub fn paths_under(&self, commit: &CommitId, dir: &str) -> Result<BTreeSet<String>> {
        let mut files = BTreeSet::new();
        let mut pending = vec![dir.to_owned()];
        while let Some(path) = pending.pop() {
            let names = self.names_in(commit, &path)?;
            pending.extend(names.iter().map(|name| format!("{path}/{name}")));
            if names.is_empty() && path != dir {
                files.insert(path);
            }
        }
        Ok(files)
    }

    /// Writes the files of `commit` that are `wanted` into `dir`, as they are stored. No filter or
    /// attribute is applied, a submodule is an empty directory, and nothing is written through a link.
    pub fn export(
        &self,
        commit: &CommitId,
        dir: &Path,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Placeholders> {
        let mut placeholders = Placeholders::default();
        let root = TreeItem { mode: DIRECTORY, oid: self.root_tree(commit)? };
        let mut pending = vec![(PathBuf::new(), root)];
        while let Some((path, item)) = pending.pop() {
            let place = dir.join(&path);
            let unwritable = |cause| Error::io(Stage::State, "write", &place, &cause);
            if item.mode != DIRECTORY && item.mode != SUBMODULE {
                if wanted(&path.to_string_lossy()) {
                    let blob = self.read_or_fetch(item.oid, || self.store.find_blob(item.oid))?;
                    write_item(&place, item.mode, blob.content()).map_err(unwritable)?;
                    if item.mode != SYMLINK && blob.content().starts_with(LFS_POINTER) {
                        placeholders.large_files.push(path);
                    }
                }
                continue;
            }
            if path != Path::new("") {
                fs::create_dir(&place).map_err(unwritable)?;
            }
            if item.mode == SUBMODULE {
                placeholders.submodules.push((path, object_id(&item.oid.to_string())?));
                continue;
            }
            for entry in &self.tree(item.oid)? {
                // Git never checks such a name out, but a commit can be made to hold one.
                let name = entry.name_bytes();
                if !name.contains(&b'/') && !matches!(name, b"" | b"." | b".." | b".git") {
                    let item = TreeItem { mode: entry.filemode(), oid: entry.id() };
                    pending.push((path.join(path_of_bytes(name)), item));
                }
            }
        }
        Ok(placeholders)
    }

    pub fn files<'a>(&'a self, commit: &CommitId) -> Files<'a> {
        Files { objects: self, commit: commit.clone(), by_name: OnceCell::new() }
    }

    /// Directories that are equal are not opened, so the time taken depends on the size of the
    /// change and not on that of the repository.
    pub(super) fn tree_diff(&self, from: &CommitId, to: &CommitId) -> Result<TreeDiff> {
        let roots = ItemPair {
            old: Some(TreeItem { mode: DIRECTORY, oid: self.root_tree(from)? }),
            new: Some(TreeItem { mode: DIRECTORY, oid: self.root_tree(to)? }),
        };
        let mut files = TreeDiff::new();
        let mut pending = vec![(Vec::new(), roots)];
        while let Some((dir, trees)) = pending.pop() {
            let mut pairs = TreeDiff::new();
            for (name, item) in self.items_in(trees.old)? {
                pairs.entry(name).or_default().old = Some(item);
            }
            for (name, item) in self.items_in(trees.new)? {
                pairs.entry(name).or_default().new = Some(item);
            }
            for (name, pair) in pairs {
                if pair.old == pair.new {
                    continue;
                }
                let path = [dir.as_slice(), name.as_slice()].concat();
                if path.ends_with(b"/") {
                    pending.push((path, pair));
                } else {
                    files.insert(path, pair);
                }
            }
        }
        Ok(files)
    }

    /// The entries of a directory by name. A subdirectory's name gets a slash, so that it is never
    /// compared with a file of the same name.
    fn items_in(&self, dir: Option<TreeItem>) -> Result<Vec<(Vec<u8>, TreeItem)>> {
        let mut items = Vec::new();
        let Some(dir) = dir else {
            return Ok(items);
        };
        for entry in &self.tree(dir.oid)? {
            let item = TreeItem { mode: entry.filemode(), oid: entry.id() };
            let mut name = entry.name_bytes().to_vec();
            if item.mode == DIRECTORY {
                name.push(b'/');
            }
            items.push((name, item));
        }
        Ok(items)
    }

    /// Every path that differs between two commits. A renamed file is there under both names.
    pub fn changed_paths(&self, from: &CommitId, to: &CommitId) -> Result<BTreeSet<String>> {
        Ok(self.tree_diff(from, to)?.keys().map(|path| lossy(path)).collect())
    }

    /// Like [`Self::changed_paths`], but exact for names that are not UTF-8.
    pub fn changed_files(&self, from: &CommitId, to: &CommitId) -> Result<BTreeSet<PathBuf>> {
        Ok(self.tree_diff(from, to)?.keys().map(|path| path_of_bytes(path)).collect())
    }

    /// Whether `from` has a file that `to` lacks.
    pub fn deletes_a_file(&self, from: &CommitId, to: &CommitId) -> Result<bool> {
        Ok(self.tree_diff(from, to)?.values().any(|pair| pair.new.is_none()))
    }

    /// Whether the change `old`, made on the base of `new`, has no conflict and gives exactly the
    /// files of the head of `new`. Each is a base and a head. No merge driver is used, and a change
    /// whose commits are gone replays to nothing.
    pub fn replays_to(&self, old: [&CommitId; 2], new: [&CommitId; 2]) -> bool {
        old.iter().all(|commit| self.has_commit(commit))
            && self.try_replay(old, new).unwrap_or(false)
    }

    fn try_replay(&self, old: [&CommitId; 2], new: [&CommitId; 2]) -> Result<bool> {
        let [old_base, old_head] = old.map(|commit| self.tree(self.root_tree(commit)?));
        let [new_base, new_head] = new.map(|commit| self.tree(self.root_tree(commit)?));
        let mut merged =
            self.store.merge_trees(&old_base?, &new_base?, &old_head?, None).map_err(unreadable)?;
        if merged.has_conflicts() {
            return Ok(false);
        }
        Ok(merged.write_tree_to(&self.store).map_err(unreadable)? == new_head?.id())
    }

    /// The paths at which the head of `new` is not what replaying an older change on its base would
    /// give, conflicts included. So it leaves out what only a rebase has changed.
    pub fn changed_since_replay(
        &self,
        old_base: &TreeId,
        old_head: &CommitId,
        new: [&CommitId; 2],
    ) -> Result<BTreeSet<String>> {
        let old_base = self.tree(old_base.as_str().parse().map_err(unreadable)?)?;
        let old_head = self.tree(self.root_tree(old_head)?)?;
        let [new_base, new_head] = new.map(|commit| self.tree(self.root_tree(commit)?));
        let merged =
            self.store.merge_trees(&old_base, &new_base?, &old_head, None).map_err(unreadable)?;
        let diff = self
            .store
            .diff_tree_to_index(Some(&new_head?), Some(&merged), None)
            .map_err(unreadable)?;
        Ok(diff.deltas().filter_map(|delta| delta.new_file().path_bytes().map(lossy)).collect())
    }

    /// Whether `path` has gone between two commits, and another file has appeared with just its content.
    pub fn is_only_renamed(&self, from: &CommitId, to: &CommitId, path: &str) -> Result<bool> {
        let (Some(old), None) = (self.item_at(from, path)?, self.item_at(to, path)?) else {
            return Ok(false);
        };
        for changed in self.changed_paths(from, to)? {
            if self.item_at(to, &changed)?.is_some_and(|new| new == old) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn fingerprint(&self, base: &CommitId, head: &CommitId) -> Result<Fingerprint> {
        let mut files = Vec::new();
        for (path, pair) in self.tree_diff(base, head)? {
            files.push([hashed_form(&path, pair.old), hashed_form(&path, pair.new)]);
        }
        Ok(Fingerprint {
            change: ChangeId::of(&files),
            base_tree: self.tree_id(base)?,
            tree: self.tree_id(head)?,
        })
    }
}

fn write_item(place: &Path, mode: i32, content: &[u8]) -> io::Result<()> {
    if mode == SYMLINK {
        return symlink(path_of_bytes(content), place);
    }
    let permissions = if mode == EXECUTABLE { 0o755 } else { 0o644 };
    File::options().write(true).create_new(true).mode(permissions).open(place)?.write_all(content)
}

/// How one version of a file goes into a [`ChangeId`]. Stored verdicts depend on these bytes.
fn hashed_form(path: &[u8], item: Option<TreeItem>) -> Vec<u8> {
    match item {
        Some(TreeItem { mode, oid }) => [format!("{mode:o} {oid} ").as_bytes(), path].concat(),
        None => Vec::new(),
    }
}

/// Where the relative `target` leads from the file at `path`, unless that is outside the repository.
pub fn path_from(path: &str, target: &str) -> Option<String> {
    if target.starts_with('/') {
        return None;
    }
    let mut parts: Vec<&str> = path.split('/').collect();
    parts.pop();
    for part in target.split('/') {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// The files of one commit. They are listed only if somebody asks by a partial path.
pub struct Files<'a> {
    objects: &'a Objects,
    commit: CommitId,
    /// The paths, by their last part.
    by_name: OnceCell<HashMap<String, Vec<String>>>,
}

impl Files<'_> {
    pub fn contains(&self, path: &str) -> bool {
        matches!(self.objects.item_at(&self.commit, path), Ok(Some(item)) if item.mode != DIRECTORY)
    }

    /// Every path, or none if the commit cannot be read.
    pub fn all(&self) -> Vec<String> {
        let git = self.objects.git().args(["ls-tree", "-r", "-z", "--name-only"]);
        let listing = git.arg(self.commit.as_str()).bytes().unwrap_or_default();
        nul_fields(&listing).map(lossy).collect()
    }

    /// Refuses files that would be one on this machine's disk, as on macOS. A checkout would hold
    /// only one of them.
    pub fn ensure_no_case_collision(&self) -> Result<()> {
        if !self.objects.ignores_case {
            return Ok(());
        }
        let paths = self.all();
        let Some((one, other)) = case_collision(&paths) else {
            return Ok(());
        };
        Err(Error::refused(
            Stage::Repository,
            format!("`{one}` and `{other}` differ only in case, so on this disk they are one file"),
            "rename one with `git mv`, or review on a disk that tells them apart",
        ))
    }

    /// The files whose path ends with `/suffix`.
    pub fn ending_with(&self, suffix: &str) -> Vec<String> {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name: HashMap<String, Vec<String>> = HashMap::new();
            for path in self.all() {
                by_name.entry(file_name(&path).to_owned()).or_default().push(path);
            }
            by_name
        });
        let ending = format!("/{suffix}");
        let candidates = by_name.get(file_name(suffix)).into_iter().flatten();
        candidates.filter(|path| path.ends_with(&ending)).cloned().collect()
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// A file whose path differs only in case from that of another file or of a directory. Two such
/// directories do no harm, since they merely merge.
fn case_collision(files: &[String]) -> Option<(&str, &str)> {
    let mut seen = HashMap::new();
    for file in files {
        for (end, _) in file.match_indices('/') {
            let dir = &file[..end];
            seen.insert(dir.to_lowercase(), dir);
        }
    }
    for file in files {
        if let Some(other) = seen.insert(file.to_lowercase(), file) {
            return Some((other, file));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::{case_collision, path_from};

    #[test]
    fn a_relative_path_never_leaves_the_repository() {
        for (path, target, expected) in [
            ("a/b", "c", Some("a/c")),
            ("a/b", "./../c//d", Some("c/d")),
            ("a/b", "../../c", None),
            ("a/b", "/c", None),
        ] {
            assert_eq!(path_from(path, target).as_deref(), expected, "{target}");
        }
    }

    #[test]
    fn files_collide_by_case_and_directories_do_not() {
        for (files, expected) in [
            (["A", "a"], Some(("A", "a"))),
            (["A", "a/b"], Some(("a", "A"))),
            (["A/b", "a/c"], None),
        ] {
            assert_eq!(case_collision(&files.map(String::from)), expected);
        }
    }
}
