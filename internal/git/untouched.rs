//! Seeing that nobody has touched a small checkout, which takes less time than starting `git`.
//!
//! This can only say that nothing has changed. Whatever else it meets is left to `git status`.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use git2::{Index, IndexEntry, IndexTime, ObjectType, Oid};
use walkdir::{DirEntry, WalkDir};

use super::changes::bytes;
use super::checkout::Checkout;

/// An index of this size lists about a thousand files. Git looks at more of them faster than we do.
const MOST_INDEX_BYTES: u64 = 100 * 1024;
const PLAIN_FILE: u32 = 0o100_644;
const PROGRAM: u32 = 0o100_755;

/// Seconds and nanoseconds.
type Time = (i64, i64);

impl Checkout {
    /// Whether the working tree is sure to hold the files of our index as they were written, and nothing else.
    pub(super) fn is_untouched(&self) -> bool {
        let Some((index, written)) = self.small_index() else {
            return false;
        };
        let (own, mut files) = (self.own_git_dir(), 0);
        let mut is_expected = |found: DirEntry| {
            let path = found.path().strip_prefix(self.path()).ok()?;
            if found.file_type().is_dir() {
                return Some(index.find_prefix([bytes(path), b"/"].concat()).is_ok());
            }
            files += 1;
            let (listed, file) = (index.get_path(path, 0)?, found.metadata().ok()?);
            let is_same = || {
                // An edit in the same tick of the clock as the index would leave the times as they were.
                is_as_listed(&file, &listed) && (file.ctime(), file.ctime_nsec()) < written
                    || mode(&file) == listed.mode && self.blob_of(path) == Some(listed.id)
            };
            Some(listed.path == bytes(path) && is_same())
        };
        let walk = WalkDir::new(self.path()).into_iter();
        let mut below = walk.filter_entry(|it| it.path() != own).skip(1);
        below.all(|found| found.ok().and_then(&mut is_expected) == Some(true))
            && files == index.len()
    }

    /// Our index and when it was written, unless it is large or cannot be read.
    fn small_index(&self) -> Option<(Index, Time)> {
        let file = self.index().metadata().ok();
        let file = file.filter(|it| it.len() <= MOST_INDEX_BYTES)?;
        let index = Index::open_ext(&self.index(), self.repo.object_format()).ok()?;
        Some((index, (file.mtime(), file.mtime_nsec())))
    }

    /// The id of a blob with exactly the bytes of the plain file at `path`.
    pub(super) fn blob_of(&self, path: &Path) -> Option<Oid> {
        let path = self.path().join(path);
        path.symlink_metadata().ok().filter(Metadata::is_file)?;
        Oid::hash_file_ext(ObjectType::Blob, path, self.repo.object_format()).ok()
    }
}

fn is_as_listed(file: &Metadata, listed: &IndexEntry) -> bool {
    let time = |it: IndexTime| (it.seconds().into(), it.nanoseconds().into());
    // The index keeps the low half of an inode number.
    file.ino() as u32 == listed.ino
        && file.size() == u64::from(listed.file_size)
        && (file.ctime(), file.ctime_nsec()) == time(listed.ctime)
        && (file.mtime(), file.mtime_nsec()) == time(listed.mtime)
}

/// The mode that git would record for a plain file.
fn mode(file: &Metadata) -> u32 {
    match file.mode() & 0o100 {
        0 => PLAIN_FILE,
        _ => PROGRAM,
    }
}
