//! The files that differ between two commits, as a brief shows them.

use std::collections::BTreeSet;

use git2::Oid;

use super::fingerprint::{Differing, State};
use super::hunks::{Context, as_utf8, hunks_within, is_binary};
use super::objects::{Objects, SYMLINK};
use super::program::fields;
use crate::base::limits::{DIFF_BYTES, MIB, RENAMES};
use crate::base::{
    CommitId, Content, Error, ErrorKind, FileChange, FileFilter, Lack, Result, secrets, text,
};

const EXECUTABLE: i32 = 0o100_755;
const SUBMODULE: i32 = 0o160_000;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// A change that has been read before.
pub struct Earlier<'a> {
    pub base: &'a CommitId,
    pub head: &'a CommitId,
    /// The files that do not count as read.
    pub unread: &'a BTreeSet<String>,
}

pub(super) struct Side {
    pub path: String,
    mode: i32,
    pub oid: Oid,
}

impl Side {
    pub fn exists(&self) -> bool {
        self.mode != 0
    }
}

pub(super) struct Delta {
    pub old: Side,
    pub new: Side,
}

impl Delta {
    fn summary(&self) -> String {
        let (old, new) = (&self.old, &self.new);
        let what = match (old.exists(), new.exists()) {
            (false, _) => "added".to_owned(),
            (_, false) => "deleted".to_owned(),
            _ if old.path != new.path => format!("renamed from {}", text::spelt_out(&old.path)),
            _ => "modified".to_owned(),
        };
        let kind = match (old.mode, new.mode) {
            (_, SUBMODULE) | (SUBMODULE, 0) => ", a submodule",
            (_, SYMLINK) | (SYMLINK, 0) => ", a symbolic link",
            (old, new) if old == new || new == 0 => "",
            (_, EXECUTABLE) => ", made executable",
            (EXECUTABLE, _) => ", no longer executable",
            (0, _) => "",
            _ => ", now a plain file",
        };
        what + kind
    }
}

impl Objects {
    /// Only git finds renames, and it is asked only if there can be one.
    pub(super) fn deltas(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Delta>> {
        let files = self.differing(from, to)?;
        if [0, 1].iter().any(|side| files.values().all(|states| states[*side].is_some())) {
            return self.without_renames(files, to);
        }
        let git = self.repo.git().args([
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "--no-abbrev",
            "-M",
            &format!("-l{RENAMES}"),
        ]);
        self.read_deltas(
            &git.args(["--ignore-submodules=none", from.as_str(), to.as_str(), "--"]).bytes()?,
        )
    }

    fn without_renames(&self, files: Differing, head: &CommitId) -> Result<Vec<Delta>> {
        let absent = (0, self.oid(&"0".repeat(head.as_str().len()))?);
        let delta = |(path, states): (Vec<u8>, [State; 2])| {
            let [old, new] = states.map(|state| {
                let (mode, oid) = state.unwrap_or(absent);
                let path = String::from_utf8_lossy(&path).into_owned();
                Side { path, mode, oid }
            });
            Delta { old, new }
        };
        Ok(files.into_iter().map(delta).collect())
    }

    fn read_deltas(&self, output: &[u8]) -> Result<Vec<Delta>> {
        let mut fields = fields(output).map(String::from_utf8_lossy);
        let mut deltas = Vec::new();
        while let Some((header, old_path)) = fields.next().zip(fields.next()) {
            let words: Vec<&str> = header.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old_oid, new_oid, status] = words[..] else {
                continue;
            };
            let renamed = status.starts_with('R').then(|| fields.next()).flatten();
            let side = |path: &str, mode, oid| -> Result<Side> {
                let mode = i32::from_str_radix(mode, 8).unwrap_or_default();
                Ok(Side { path: path.to_owned(), mode, oid: self.oid(oid)? })
            };
            let new = side(renamed.as_ref().unwrap_or(&old_path), new_mode, new_oid)?;
            deltas.push(Delta { old: side(&old_path, old_mode, old_oid)?, new });
        }
        Ok(deltas)
    }

    /// Every path that differs between two commits. A renamed file is there under both names.
    pub fn changed_paths(&self, from: &CommitId, to: &CommitId) -> Result<BTreeSet<String>> {
        let paths = self.differing(from, to)?.into_keys();
        Ok(paths.map(|path| String::from_utf8_lossy(&path).into_owned()).collect())
    }

    /// Every file that differs between two commits, lock files last.
    pub fn changes(
        &self,
        base: &CommitId,
        head: &CommitId,
        screen: &FileFilter,
        context: Context,
    ) -> Result<Vec<FileChange>> {
        self.learn_secrets(head, screen);
        let deltas = self.deltas(base, head)?;
        let is_missing =
            |side: &Side| side.exists() && side.mode != SUBMODULE && !self.has(side.oid);
        if deltas.iter().any(|delta| is_missing(&delta.old) || is_missing(&delta.new)) {
            // A partial clone fetches everything that a diff needs in one request.
            let git = self.repo.git().args(["diff-tree", "-r", "--shortstat", "--no-textconv"]);
            git.args([base.as_str(), head.as_str(), "--"]).run()?;
        }
        let count = |is: fn(&Delta) -> bool| deltas.iter().filter(|it| is(it)).count();
        let pairs = count(|it| !it.old.exists()) * count(|it| !it.new.exists());
        self.describe(&deltas, screen, context).map_err(|error| match error.kind {
            ErrorKind::OverLimit if pairs > RENAMES * RENAMES => Error {
                hint: format!("more than {RENAMES} files were added and deleted, so none counts as renamed; move files in a change that does not edit them"),
                ..error
            },
            _ => error,
        })
    }

    /// What a reader of the `earlier` change has not seen of the one from `base` to `head`. A file that
    /// the base itself has changed in between is given from `base` again.
    pub fn changes_since(
        &self,
        earlier: &Earlier,
        base: &CommitId,
        head: &CommitId,
        screen: &FileFilter,
        context: Context,
    ) -> Result<Vec<FileChange>> {
        let moved = self.differing(earlier.base, base)?;
        let is_whole = |path: &Vec<u8>| {
            moved.contains_key(path) || earlier.unread.contains(&*String::from_utf8_lossy(path))
        };
        let mut files = self.differing(earlier.head, head)?;
        files.retain(|path, _| !is_whole(path));
        files.extend(self.differing(base, head)?.into_iter().filter(|(path, _)| is_whole(path)));
        self.describe(&self.without_renames(files, head)?, screen, context)
    }

    fn describe(
        &self,
        deltas: &[Delta],
        screen: &FileFilter,
        context: Context,
    ) -> Result<Vec<FileChange>> {
        for old in deltas.iter().map(|it| &it.old).filter(|it| screen.withholds(&it.path)) {
            secrets::learn_file(&text::decode(&self.bytes(old).unwrap_or_default()));
        }
        let mut room = DIFF_BYTES;
        let change = |delta| self.change(delta, screen, context, &mut room);
        let mut changes = deltas.iter().map(change).collect::<Result<Vec<_>>>()?;
        changes.sort_by_key(FileChange::is_lock_file);
        Ok(changes)
    }

    pub(super) fn bytes(&self, side: &Side) -> Result<Vec<u8>> {
        Ok(match side.mode {
            0 => Vec::new(),
            SUBMODULE => format!("Subproject commit {}\n", side.oid).into_bytes(),
            _ => self.blob(side.oid, &side.path)?.content().to_vec(),
        })
    }

    fn change(
        &self,
        delta: &Delta,
        screen: &FileFilter,
        context: Context,
        room: &mut usize,
    ) -> Result<FileChange> {
        let (was, is) = (&delta.old.path, &delta.new.path);
        let mut change = FileChange {
            path: is.clone(),
            summary: delta.summary(),
            content: Content::Text(String::new()),
            lack: None,
        };
        let with = |content, change| Ok(FileChange { content, ..change });
        // Nobody has read a file that was kept from reviewers under its old name.
        let was_unread = screen.withholds(was) || screen.excluded.is_match(was);
        if screen.withholds(is) {
            return with(Content::Withheld, change);
        } else if screen.excluded.is_match(was) && screen.excluded.is_match(is) {
            return with(Content::Excluded, change);
        } else if delta.old.oid == delta.new.oid && !was_unread {
            return Ok(change);
        }
        let (old, new) = (as_utf8(self.bytes(&delta.old)?), as_utf8(self.bytes(&delta.new)?));
        let (side, shown) =
            if delta.new.exists() { (&delta.new, &new) } else { (&delta.old, &old) };
        if is_binary(shown) {
            return with(Content::Binary, change);
        }
        let old: &[u8] = if is_binary(&old) || was_unread { &[] } else { &old };
        let hunks = hunks_within(old, &new, context, room)?.ok_or_else(|| {
            let message =
                format!("the diff is over the limit of {} MiB, at {is}", DIFF_BYTES / MIB);
            Error::over_limit(
                message,
                "list generated files under review.exclude, or review less with --base REV",
            )
        })?;
        if side.mode == SUBMODULE || shown.starts_with(LFS_POINTER) {
            change.lack = Some(Lack::Pointer);
            change.summary += ", of which only the pointer is shown";
        } else if hunks.contains(char::REPLACEMENT_CHARACTER)
            && [old, &new].iter().any(|it| str::from_utf8(it).is_err())
        {
            change.lack = Some(Lack::Undecoded);
            change.summary += ", not valid UTF-8: bytes that could not be decoded are replaced";
        }
        for mask in BTreeSet::from_iter(secrets::found_in(&hunks)) {
            change.summary += &format!(", with the value of a real secret where {mask} is shown");
        }
        with(Content::Text(secrets::mask(&hunks)), change)
    }
}
