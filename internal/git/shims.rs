//! Old forms of calls, until their callers have moved.
#![allow(dead_code)]

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;

use super::*;
use crate::base::{CommitId, FileChange, FileFilter, Location, Result};

#[deprecated(note = "do one thing after the other")]
pub fn side_by_side<A, B>(aside: impl FnOnce() -> A, here: impl FnOnce() -> B) -> (A, B) {
    let here = here();
    (aside(), here)
}

impl Repo {
    #[deprecated(note = "delete the call")]
    pub fn list_refs_early(&self) -> Result<()> {
        Ok(())
    }
    #[deprecated(note = "delete the call")]
    pub fn forget_refs(&self) {}
    #[deprecated(note = "use uncommitted_paths()")]
    pub fn look_for_uncommitted_paths(&self) -> Result<impl FnOnce() -> Result<Vec<String>>> {
        Ok(|| self.uncommitted_paths())
    }
}

impl Repo {
    #[deprecated(note = "use git::destination(..)")]
    pub fn destination(&self, named: Option<&str>, head: &CommitId) -> Result<Destination> {
        super::destination(self, named, head)
    }
    #[deprecated(note = "use git::default_branch_of(..)")]
    pub fn default_branch_of(&self, remote: &str, head: &CommitId) -> Result<Option<Branch>> {
        super::default_branch_of(self, remote, head)
    }
    #[deprecated(note = "use git::is_default_name(..)")]
    pub fn is_default_name(&self, name: &str) -> Result<bool> {
        super::is_default_name(self, name)
    }
    #[deprecated(note = "use git::nearest_fork_point(..)")]
    pub fn nearest_fork_point(&self, base: &CommitId, head: &CommitId) -> Result<CommitId> {
        super::nearest_fork_point(self, base, head)
    }
    #[deprecated(note = "use git::create_branch(..)")]
    pub fn create_branch(&self, branch: &str, commit: &CommitId, lock: &File) -> Result<bool> {
        super::create_branch(self, branch, commit, lock)
    }
    #[deprecated(note = "use git::delete_branch(..)")]
    pub fn delete_branch(&self, branch: &str) -> Result<bool> {
        super::delete_branch(self, branch)
    }
    #[deprecated(note = "use git::is_on_a_users_branch(..)")]
    pub fn is_on_a_users_branch(&self, commit: &CommitId) -> Result<bool> {
        super::is_on_a_users_branch(self, commit)
    }
    #[deprecated(note = "use git::fast_forward(..)")]
    pub fn fast_forward(
        &self,
        from: &Head,
        to: &CommitId,
        lock: &File,
    ) -> Result<Result<(), String>> {
        super::fast_forward(self, from, to, lock)
    }
    #[deprecated(note = "use git::fetch_refs(..)")]
    pub fn fetch_refs(
        &self,
        remote: &str,
        refspecs: &[String],
        header: Option<&str>,
    ) -> Result<()> {
        super::fetch_refs(self, remote, refspecs, header)
    }
    #[deprecated(note = "use git::remote_refs_at(..)")]
    pub fn remote_refs_at(
        &self,
        remote: &str,
        pattern: &str,
        commit: &CommitId,
    ) -> Result<Vec<String>> {
        super::remote_refs_at(self, remote, pattern, commit)
    }
    #[deprecated(note = "use git::snapshot_staged(..)")]
    pub fn snapshot_staged(&self) -> Result<Snapshot> {
        super::snapshot_staged(self)
    }
    #[deprecated(note = "use git::snapshot_uncommitted(..)")]
    pub fn snapshot_uncommitted(&self) -> Result<Snapshot> {
        super::snapshot_uncommitted(self)
    }
    #[deprecated(note = "use git::replay(..)")]
    pub fn replay(
        &self,
        from: &CommitId,
        to: &CommitId,
        onto: &CommitId,
    ) -> Result<Option<String>> {
        super::replay(self, from, to, onto)
    }
    #[deprecated(note = "use git::partial_commit(..)")]
    pub fn with_only(
        &self,
        from: &CommitId,
        to: &CommitId,
        kept: impl Fn(&str) -> bool,
    ) -> Result<CommitId> {
        super::partial_commit(self, from, to, kept)
    }
    #[deprecated(note = "use git::sign(..)")]
    pub fn sign(&self, data: &[u8]) -> Result<Vec<u8>> {
        super::sign(self, data)
    }
    #[deprecated(note = "use git::send_parcel(..)")]
    pub fn send_parcel(&self, remote: &str, data: &[u8], signature: &[u8]) -> Result<String> {
        super::send_parcel(self, remote, data, signature)
    }
    #[deprecated(note = "use git::fetch_parcels(..)")]
    pub fn fetch_parcels(&self, remote: &str) -> Result<Vec<Option<SignedVerdicts>>> {
        super::fetch_parcels(self, remote)
    }
    #[deprecated(note = "use git::writable_path(..)")]
    pub fn writable(&self, path: &str) -> Result<PathBuf> {
        super::writable_path(self, path)
    }
}

impl Objects {
    #[deprecated(note = "use git::changes(..)")]
    pub fn changes(
        &self,
        base: &CommitId,
        head: &CommitId,
        filter: &FileFilter,
        context: Context,
    ) -> Result<Vec<FileChange>> {
        super::changes(self, base, head, filter, context)
    }
    #[deprecated(note = "use git::changes_since(..)")]
    pub fn changes_since(
        &self,
        earlier: &Earlier,
        base: &CommitId,
        head: &CommitId,
        filter: &FileFilter,
        context: Context,
    ) -> Result<Vec<FileChange>> {
        super::changes_since(self, earlier, base, head, filter, context)
    }
    #[deprecated(note = "use git::follow_lines(..)")]
    pub fn follow_lines(
        &self,
        from: &CommitId,
        to: &CommitId,
        places: &[Location],
    ) -> Result<Vec<Option<Location>>> {
        super::follow_lines(self, from, to, places)
    }
    #[deprecated(note = "use git::hidden_change(..)")]
    pub fn hidden_change(
        &self,
        from: &CommitId,
        base: &CommitId,
        head: &CommitId,
        exactly: bool,
    ) -> Result<Option<String>> {
        super::hidden_change(self, from, base, head, exactly)
    }
    #[deprecated(note = "use git::on_the_diff(..)")]
    pub fn on_the_diff(
        &self,
        base: &CommitId,
        head: &CommitId,
        places: &[&Location],
    ) -> Result<HashMap<Location, Before>> {
        super::on_the_diff(self, base, head, places)
    }
    #[deprecated(note = "use git::patch_text(..)")]
    pub fn patch_text(
        &self,
        from: &CommitId,
        to: &CommitId,
        filter: &FileFilter,
    ) -> Result<String> {
        super::patch_text(self, from, to, filter)
    }
    #[deprecated(note = "use git::learn_secrets(..)")]
    pub fn learn_secrets(&self, commit: &CommitId, filter: &FileFilter) {
        super::learn_secrets(self, commit, filter)
    }
    #[deprecated(note = "use git::redacted_file(..)")]
    pub fn shown(&self, commit: &CommitId, path: &str, filter: &FileFilter) -> Option<String> {
        super::redacted_file(self, commit, path, filter)
    }
}
