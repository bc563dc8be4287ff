//! The verdicts of all stored runs, read through a cache so that thousands of runs stay quick.
//!
//! The runs remain the only truth: an entry counts while its `state.json` is the very file that was read.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

use super::terms::RoleTexts;
use super::verdict::{Verdict, VerdictFile};
use crate::base::{Error, Result, RunId};
use crate::git::{Objects, Repo, side_by_side};
use crate::run::store::{self, RunDir, Store};
use crate::run::{self, Stored};

/// Raised whenever a run would give other verdicts, or they are stored in another form.
const VERSION: u32 = 5;
/// The cache is written only once more runs than this had to be read beside it.
const MOST_UNCACHED: usize = 16;
/// A cache of more bytes than this is read while another thread looks at the runs.
const WORTH_A_THREAD: u64 = 256 * 1024;

/// A file's inode, size, and time of last change.
type Stamp = (u64, u64, i64, i64);

#[derive(Default, Serialize, Deserialize)]
struct Cache {
    version: u32,
    stamps: Vec<(RunId, Stamp)>,
    book: VerdictFile,
}

pub(super) struct Gathered {
    pub verdicts: Vec<Verdict>,
    /// The newest run that cannot be read.
    pub unreadable: Option<(RunId, Error)>,
}

fn stamp(dir: RunDir) -> Option<(RunDir, Stamp)> {
    let file = dir.state_file().metadata().ok()?;
    Some((dir, (file.ino(), file.size(), file.ctime(), file.ctime_nsec())))
}

fn cached(store: &Store) -> Option<(HashMap<RunId, Stamp>, Vec<Verdict>)> {
    let cache: Cache =
        serde_json::from_str(&std::fs::read_to_string(store.verdict_cache()).ok()?).ok()?;
    Some((cache.stamps.into_iter().collect(), cache.book.open()?))
        .filter(|_| cache.version == VERSION)
}

/// As much of a run's plan as its verdicts need.
#[derive(Default, Deserialize)]
struct Plan {
    role_texts: RoleTexts,
}

fn read(dir: &RunDir, objects: &Objects) -> Result<Vec<Verdict>> {
    let Stored::Validate(run) = run::load(dir)? else {
        return Ok(Vec::new());
    };
    let plan = if run.is_in_schema_1() { Plan::default() } else { dir.read_plan()? };
    Verdict::all_of(&run, &plan.role_texts, objects)
}

/// `held` is the run that this command is writing. It is left out, since its file may be behind.
pub(super) fn gather(repo: &Repo, objects: &Objects, held: Option<&RunId>) -> Result<Gathered> {
    let store = Store::new(&repo.common_dir);
    let stamped = || -> Result<Vec<_>> {
        let others = store.all()?.into_iter().filter(|it| Some(&it.id) != held);
        Ok(others.filter_map(stamp).collect())
    };
    let (dirs, known) = match store.verdict_cache().metadata() {
        Ok(file) if file.len() > WORTH_A_THREAD => side_by_side(stamped, || cached(&store)),
        _ => (stamped(), cached(&store)),
    };
    let (known, mut verdicts) = known.unwrap_or_default();
    let (fresh, stale): (Vec<_>, Vec<_>) =
        dirs?.into_iter().partition(|(dir, stamp)| known.get(&dir.id) == Some(stamp));
    if fresh.len() < known.len() {
        let fresh: HashSet<&RunId> = fresh.iter().map(|(dir, _)| &dir.id).collect();
        verdicts.retain(|it| fresh.contains(&it.run));
    }
    let (mut read_now, mut unreadable) = (Vec::new(), None);
    for (dir, stamp) in stale {
        match read(&dir, objects) {
            Ok(found) => {
                verdicts.extend(found);
                read_now.push((dir, stamp));
            }
            Err(error) => _ = unreadable.get_or_insert((dir.id, error)),
        }
    }
    // Reading one run costs about as much as writing this many to the cache.
    let is_worth_it = held.is_some() && read_now.len() > 3 + fresh.len() / 100;
    if read_now.len() > MOST_UNCACHED || is_worth_it {
        verdicts.sort_by(Verdict::by_age);
        let stamps = fresh.into_iter().chain(read_now).map(|(dir, stamp)| (dir.id, stamp));
        let cache =
            Cache { version: VERSION, stamps: stamps.collect(), book: VerdictFile::of(verdicts) };
        // Without the cache, as in a repository that is read-only, the answer is the same.
        let _ = serde_json::to_vec(&cache).map(|json| store::replace(&store.verdict_cache(), json));
        verdicts = cache.book.open().unwrap_or_default();
    }
    Ok(Gathered { verdicts, unreadable })
}
