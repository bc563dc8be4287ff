//! Storing a run that has ended on another machine, so that everything here can build on it.

use std::time::Duration;

use serde::Serialize;

use super::index::IndexEntry;
use crate::base::Result;
use crate::git::Repo;
use crate::run::store::Store;
use crate::run::{Run, load_validate, save};

/// A run that was made here stays as it is, and so does a copy that is no older than `run`.
pub fn adopt(repo: &Repo, run: &Run, plan: &impl Serialize) -> Result<()> {
    let store = Store::new(&repo.common_dir);
    let is_known = store.dir(&run.run).has_state();
    if is_known {
        let known = load_validate(&store.dir(&run.run));
        if !known.is_ok_and(|known| known.recalled_from.is_some() && known.updated < run.updated) {
            return Ok(());
        }
    }
    let dir = store.create_as(&run.run)?;
    let lock = dir.lock(Duration::from_secs(5))?;
    if !is_known {
        IndexEntry::for_review(repo, &run.run, run.branch.clone(), run.subject).append(repo)?;
    }
    dir.write_plan(plan)?;
    save(&dir, &lock, run)
}
