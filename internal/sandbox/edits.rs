//! A fixer's edits, on their way from our checkout to a command, and what the command changed, on its
//! way back. Only plain files and deletions come back, and nothing is written through a link.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::{Error, FileFilter, Result, Stage, text};
use crate::checkout::{self, Checkout};
use crate::git::filters::has_link;

/// Files changed within this time of each other may have the same time of change.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// The inode of a file or a link, and the time of its last change, by its path from the root.
type Stamps = BTreeMap<PathBuf, (u64, i64, i64)>;

pub(super) struct SharedEdits<'a> {
    checkout: Checkout,
    tree: &'a Path,
    before: Stamps,
    /// One command at a time, or the second would undo what the first has changed.
    _lock: File,
}

impl<'a> SharedEdits<'a> {
    /// Makes the checkout's edits in `tree`, which has the commit that they are edits of.
    pub fn copy_in(checkout: Checkout, tree: &'a Path, filter: &FileFilter) -> Result<Self> {
        let from = checkout.path().to_owned();
        let failed = |cause| Error::io(Stage::State, "copy from", &from, &cause);
        let lock = File::open(&from).map_err(failed)?;
        lock.lock().map_err(failed)?;
        for path in checkout::edited_paths(&checkout)? {
            if !filter.withholds(&path.to_string_lossy()) {
                copy_edit(&from, tree, &path).map_err(failed)?;
            }
        }
        let before = stamps(tree);
        std::thread::sleep(CLOCK_TICK);
        Ok(Self { checkout, tree, before, _lock: lock })
    }

    /// Takes what the command has changed into the checkout. Returns a note on what stayed behind,
    /// which includes everything at or below `frozen`.
    pub fn copy_back(self, frozen: &[PathBuf]) -> Result<Option<String>> {
        let to = self.checkout.path();
        let failed = |cause| Error::io(Stage::State, "copy to", to, &cause);
        let after = stamps(self.tree);
        let is_writable = |path: &Path| {
            !has_link(to, path.parent().unwrap_or(path))
                && !frozen.iter().any(|top| path.starts_with(top))
        };
        for path in
            self.before.keys().filter(|path| !after.contains_key(*path) && is_writable(path))
        {
            // It may only have been left out of `after`, or be out of our reach.
            let is_gone = match self.tree.join(path).symlink_metadata() {
                Ok(metadata) => metadata.is_dir(),
                Err(cause) => cause.kind() != io::ErrorKind::PermissionDenied,
            };
            if is_gone && to.join(path).symlink_metadata().is_ok_and(|old| !old.is_dir()) {
                remove_with_empty_parents(to, path).map_err(failed)?;
            }
        }

        let mut changed: Vec<PathBuf> = after.keys().cloned().collect();
        changed.retain(|path| self.before.get(path) != after.get(path));
        let (mut changed, mut refused): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|path| is_writable(path) && !has_link(self.tree, path));
        let ignored = checkout::ignored_among(&self.checkout, &changed)?;
        changed.retain(|path| !ignored.contains(path));
        for path in changed {
            if replace_file(&self.tree.join(&path), &to.join(&path)).is_err() {
                refused.push(path);
            }
        }
        if refused.is_empty() {
            return Ok(None);
        }
        let names: Vec<String> = refused.iter().map(|path| path.display().to_string()).collect();
        Ok(Some(format!(
            "its changes to {} were not kept: a command can change only ordinary files of the commit",
            text::one_line(&names.join(", "), 200)
        )))
    }
}

/// Makes `path` in `to` what it is in `from`: a file, a link or nothing.
fn copy_edit(from: &Path, to: &Path, path: &Path) -> io::Result<()> {
    let parent = path.parent().unwrap_or(Path::new(""));
    if has_link(to, parent) {
        return Ok(());
    }
    let source = from.join(path);
    let place = to.join(path);
    match place.symlink_metadata() {
        Ok(old) if old.is_dir() => fs::remove_dir_all(&place)?,
        Ok(_) => fs::remove_file(&place)?,
        Err(_) => {}
    }
    let (false, Ok(metadata)) = (has_link(from, parent), source.symlink_metadata()) else {
        return Ok(());
    };
    fs::create_dir_all(to.join(parent))?;
    if metadata.is_symlink() {
        symlink(source.read_link()?, place)?;
    } else if metadata.is_file() {
        fs::copy(source, place)?;
    }
    Ok(())
}

/// The files and links below `tree`, without those in a `.git` or in a tool's cache.
fn stamps(tree: &Path) -> Stamps {
    let mut stamps = Stamps::new();
    let walk = ignore::WalkBuilder::new(tree)
        .standard_filters(false)
        .filter_entry(|entry| {
            !entry.file_name().eq_ignore_ascii_case(".git")
                && !entry.path().join("CACHEDIR.TAG").exists()
        })
        .build();
    for entry in walk.flatten() {
        if let (Ok(metadata), Ok(path)) = (entry.metadata(), entry.path().strip_prefix(tree))
            && (metadata.is_file() || metadata.is_symlink())
        {
            stamps
                .insert(path.to_owned(), (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()));
        }
    }
    stamps
}

/// The old file stays whole until the new one is, so that being killed loses no edit.
fn replace_file(source: &Path, place: &Path) -> io::Result<()> {
    let directory = place.parent().unwrap_or(place);
    fs::create_dir_all(directory)?;
    let mut copy = tempfile::NamedTempFile::new_in(directory)?;
    io::copy(&mut File::open(source)?, &mut copy)?;
    let is_executable = source.metadata()?.mode() & 0o100 != 0;
    copy.as_file().set_permissions(Permissions::from_mode(if is_executable {
        0o755
    } else {
        0o644
    }))?;
    copy.persist(place)?;
    Ok(())
}

/// A file may be about to take the place of a directory that this leaves empty.
fn remove_with_empty_parents(top: &Path, path: &Path) -> io::Result<()> {
    fs::remove_file(top.join(path))?;
    for parent in path.ancestors().skip(1) {
        if parent == Path::new("") || fs::remove_dir(top.join(parent)).is_err() {
            break;
        }
    }
    Ok(())
}
