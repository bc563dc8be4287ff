//! The ignored files that checks leave in our checkout, such as build caches. They stay for the next
//! checks, but only for as long as nobody else has written among them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::changes::{Differences, bytes};
use super::checkout::{Checkout, remove, write};
use super::program::{fields, os_string};
use crate::base::{CommitId, Result};

/// More written files than this in a package manager's directory are an installation, not edits.
const MOST_EDITS: usize = 100;

/// Each file, with what any write to it changes.
type Stamps = BTreeMap<PathBuf, String>;

/// Ignored files that no check left as they are now.
#[derive(Default)]
pub struct Tampered {
    /// Files that somebody wrote, and may want back.
    pub edits: Vec<PathBuf>,
    /// What must go before a check runs.
    spoilt: Vec<PathBuf>,
}

impl Checkout {
    fn stamps_file(&self) -> PathBuf {
        self.home.join("left-by-checks")
    }

    fn stamp(&self, path: &Path, stamps: &mut Stamps) {
        let whole = self.path().join(path);
        match whole.symlink_metadata() {
            Ok(found) if found.is_dir() => {
                let entries = whole.read_dir().into_iter().flatten().flatten();
                entries.for_each(|entry| self.stamp(&path.join(entry.file_name()), stamps));
            }
            Ok(it) => {
                let stamp =
                    format!("{}.{}:{}:{}", it.ctime(), it.ctime_nsec(), it.ino(), it.size());
                stamps.insert(path.to_owned(), stamp);
            }
            Err(_) => {}
        }
    }

    fn stamps(&self, found: &Differences) -> Stamps {
        let mut stamps = Stamps::new();
        for path in &found.ignored {
            self.stamp(&path.components().collect::<PathBuf>(), &mut stamps);
        }
        stamps
    }

    /// Notes the ignored files that were `found` as the checks' own.
    pub fn vouch_for_caches(&self, found: &Differences) -> Result<()> {
        let entry = |(path, stamp): (PathBuf, String)| {
            [stamp.as_bytes(), b" ", bytes(&path), b"\0"].concat()
        };
        write(
            &self.stamps_file(),
            self.stamps(found).into_iter().flat_map(entry).collect::<Vec<u8>>(),
        )
    }

    fn vouched(&self) -> Stamps {
        let entry = |entry: &[u8]| {
            let (stamp, path) = entry.split_at(entry.iter().position(|byte| *byte == b' ')?);
            Some((os_string(&path[1..]).into(), String::from_utf8_lossy(stamp).into_owned()))
        };
        fields(&fs::read(self.stamps_file()).unwrap_or_default()).filter_map(entry).collect()
    }

    /// A file that was only added goes alone. One that was changed or removed spoils its whole
    /// cache, since a tool would take the rest for complete.
    pub fn tampered(&self, found: &Differences) -> Tampered {
        let (before, now, mut all) = (self.vouched(), self.stamps(found), Tampered::default());
        let marks =
            |dir: &Path, name| dir != Path::new("") && self.path().join(dir).join(name).exists();
        // An environment that ignores itself is listed piece by piece.
        let whole = |path: &'_ PathBuf| -> PathBuf {
            let top = path
                .ancestors()
                .filter(|dir| marks(dir, "pyvenv.cfg") || marks(dir, "CACHEDIR.TAG"))
                .last();
            top.unwrap_or(path).components().collect()
        };
        for cache in found.ignored.iter().map(whole).collect::<BTreeSet<_>>() {
            let under = |stamps: &'_ Stamps| -> Stamps {
                let inside =
                    stamps.range(cache.clone()..).take_while(|(path, _)| path.starts_with(&cache));
                inside.map(|(path, stamp)| (path.clone(), stamp.clone())).collect()
            };
            let (before, now) = (under(&before), under(&now));
            let written: Vec<&PathBuf> =
                now.keys().filter(|path| before.get(*path) != now.get(*path)).collect();
            let is_generated = match self.is_installed(&cache) {
                true => before.is_empty() || written.len() > MOST_EDITS,
                false => marks(&cache, "CACHEDIR.TAG"),
            };
            if !is_generated {
                let edits =
                    written.iter().filter(|path| !path.iter().any(|part| part == "__pycache__"));
                all.edits.extend(edits.copied().cloned());
            }
            if before.is_empty() || before.iter().any(|(path, stamp)| now.get(path) != Some(stamp))
            {
                let pieces = found.ignored.iter().filter(|path| path.starts_with(&cache));
                all.spoilt.extend(pieces.cloned());
            } else {
                all.spoilt.extend(written.into_iter().cloned());
            }
        }
        all
    }

    /// Removes what a fresh clone of `commit` would not have, and a check could take for its own:
    /// empty directories and, once a file has been deleted, output that may have been built from it.
    /// Installed packages and tagged caches, whose tools keep track themselves, stay.
    pub fn remove_stale_output(&self, commit: &CommitId, found: &Differences) -> Result<()> {
        let (objects, note) = (self.repo.objects()?, self.home.join("last-checked"));
        let last = fs::read_to_string(&note).ok().and_then(|it| it.parse().ok());
        let has_lost_a_file = last.is_some_and(|last| {
            let files = objects.differing(&last, commit).ok();
            files.is_none_or(|files| files.values().any(|[_, new]| new.is_none()))
        });
        let is_tracked_by_a_tool = |path: &Path| {
            let mut dirs = path.ancestors().filter(|dir| *dir != Path::new(""));
            dirs.any(|dir| {
                self.is_installed(dir) || self.path().join(dir).join("CACHEDIR.TAG").exists()
            })
        };
        let mut stale = found
            .ignored
            .iter()
            // Python tells a changed file by its size and its second, which two commits can share.
            .filter(|path| {
                (has_lost_a_file || path.iter().any(|it| it == "__pycache__"))
                    && !is_tracked_by_a_tool(path)
            });
        stale.try_for_each(|path| remove(&self.path().join(path)))?;
        self.git().args(["clean", "-fdq"]).run()?;
        write(&note, commit.as_str())
    }

    /// Removes what was tampered with. The caller has moved its edits out.
    pub fn remove_spoilt(&self, tampered: &Tampered) -> Result<()> {
        tampered.spoilt.iter().try_for_each(|path| remove(&self.path().join(path)))
    }
}
