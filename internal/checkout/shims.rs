//! Old forms of calls, until their callers have moved.
#![allow(dead_code)]

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::caches::Tampered;
use super::edits::Leftovers;
use super::{Checkout, Differences, Edited};
use crate::base::{CommitId, FileFilter, Result};

impl Checkout {
    #[deprecated(note = "use checkout::differences(..)")]
    pub fn differences(&self) -> Result<Differences> {
        super::differences(self)
    }
    #[deprecated(note = "use checkout::unlocked_differences(..)")]
    pub fn unlocked_differences(&self) -> Result<Differences> {
        super::unlocked_differences(self)
    }
    #[deprecated(note = "use checkout::changes_since(..)")]
    pub fn changes_since(&self, commit: &CommitId) -> Result<Vec<String>> {
        super::changes_since(self, commit)
    }
    #[deprecated(note = "use checkout::diff_of(..)")]
    pub fn diff_of(&self, found: &Differences, filter: &FileFilter) -> Result<String> {
        super::diff_of(self, found, filter)
    }
    #[deprecated(note = "use checkout::edited(..)")]
    pub fn edited(
        &self,
        parent: &CommitId,
        objection: impl Fn(&str, bool) -> Option<String>,
    ) -> Result<Edited> {
        super::edited(self, parent, objection)
    }
    #[deprecated(note = "use checkout::leftovers(..)")]
    pub fn leftovers(&self, found: &Differences, known: Option<&CommitId>) -> Result<Leftovers> {
        super::leftovers(self, found, known)
    }
    #[deprecated(note = "use checkout::move_out(..)")]
    pub fn move_out(&self, paths: &[PathBuf], dir: &Path) -> Result<()> {
        super::move_out(self, paths, dir)
    }
    #[deprecated(note = "use checkout::move_to(..)")]
    pub fn move_to(&self, commit: &CommitId, found: &Differences) -> Result<()> {
        super::move_to(self, commit, found)
    }
    #[deprecated(note = "use checkout::add_files(..)")]
    pub fn add_files(&self, commit: &CommitId, files: &BTreeSet<PathBuf>) -> Result<()> {
        super::add_files(self, commit, files)
    }
    #[deprecated(note = "use checkout::open_to_checks(..)")]
    pub fn open_to_checks(&self, commit: &CommitId) -> Result<()> {
        super::open_to_checks(self, commit)
    }
    #[deprecated(note = "use checkout::take_over(..)")]
    pub fn take_over(&self, commit: &CommitId) -> Result<()> {
        super::take_over(self, commit)
    }
    #[deprecated(note = "use checkout::remove_clear_text(..)")]
    pub fn remove_clear_text(&self) -> Result<()> {
        super::remove_clear_text(self)
    }
    #[deprecated(note = "use checkout::has_outdated_filters(..)")]
    pub fn has_outdated_filters(&self) -> Result<bool> {
        super::has_outdated_filters(self)
    }
    #[deprecated(note = "use checkout::agent_env(..)")]
    pub fn agent_env(&self) -> Result<Vec<(String, String)>> {
        super::agent_env(self)
    }
    #[deprecated(note = "use checkout::tampered(..)")]
    pub fn tampered(&self, found: &Differences) -> Tampered {
        super::tampered(self, found)
    }
    #[deprecated(note = "use checkout::remove_stale_output(..)")]
    pub fn remove_stale_output(&self, commit: &CommitId, found: &Differences) -> Result<()> {
        super::remove_stale_output(self, commit, found)
    }
    #[deprecated(note = "use checkout::record_cache_state(..)")]
    pub fn vouch_for_caches(&self, found: &Differences) -> Result<()> {
        super::record_cache_state(self, found)
    }
    #[deprecated(note = "use checkout::remove_tampered(..)")]
    pub fn remove_spoilt(&self, tampered: &Tampered) -> Result<()> {
        super::remove_tampered(self, tampered)
    }
}
