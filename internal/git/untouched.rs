//! Seeing that nobody has touched a small checkout, which takes less time than starting `git`.
//!
//! This can only say that nothing has changed. Whatever else it meets is left to `git status`.

use std::fs::{DirEntry, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use git2::{Index, IndexEntry, IndexTime, ObjectType, Oid};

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
        self.count_untouched(Path::new(""), &index, written) == Some(index.len())
    }

    /// How many files are below `dir`, if each is as `index` has it and no directory is a stranger.
    fn count_untouched(&self, dir: &Path, index: &Index, written: Time) -> Option<usize> {
        let count = |found: io::Result<DirEntry>| {
            let found = found.ok()?;
            let (path, file) = (dir.join(found.file_name()), found.metadata().ok()?);
            if path == Path::new(".git") {
                return Some(0);
            }
            if file.is_dir() {
                index.find_prefix([bytes(&path), b"/"].concat()).ok()?;
                return self.count_untouched(&path, index, written);
            }
            let listed = index
                .get_path(&path, 0)
                .filter(|it| it.path == bytes(&path))?;
            // An edit in the same tick of the clock as the index would leave the times as they were.
            let is_older = (file.ctime(), file.ctime_nsec()) < written;
            let is_same = is_older && is_as_listed(&file, &listed)
                || mode(&file) == listed.mode && self.blob_of(&path, &file) == Some(listed.id);
            is_same.then_some(1)
        };
        self.path().join(dir).read_dir().ok()?.map(count).sum()
    }

    /// Our index and when it was written, unless it is large or cannot be read.
    fn small_index(&self) -> Option<(Index, Time)> {
        let file = self.index().metadata().ok();
        let file = file.filter(|it| it.len() <= MOST_INDEX_BYTES)?;
        let index = Index::open_ext(&self.index(), self.repo.object_format()).ok()?;
        Some((index, (file.mtime(), file.mtime_nsec())))
    }

    /// The id of a blob with exactly the bytes of the `file` at `path`, if that is a plain file.
    pub(super) fn blob_of(&self, path: &Path, file: &Metadata) -> Option<Oid> {
        let path = file.is_file().then(|| self.path().join(path))?;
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
