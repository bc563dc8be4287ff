//! The repository's branches, remote branches and tags.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::program::Started;
use super::repo::Repo;
use crate::base::Result;

#[derive(Debug)]
pub(super) struct Ref {
    /// In full: `refs/heads/main`.
    pub name: String,
    /// The object that it points to.
    pub id: String,
    /// The ref that it stands for, as `refs/remotes/origin/HEAD` does.
    pub target: Option<String>,
}

/// The refs that a listing must have. Tags can be very many.
#[derive(Clone, Copy)]
pub(super) enum Wanted {
    Branches,
    BranchesAndTags,
}

/// Branches and tags that git lists while a review starts. The start needs them twice: for its
/// base, and for the agents' repository.
#[derive(Clone, Debug, Default)]
pub(super) struct EarlyListing(Arc<Mutex<Option<Listing>>>);

#[derive(Debug)]
enum Listing {
    Started(Started),
    Done(Arc<[Ref]>),
}

impl EarlyListing {
    fn lock(&self) -> MutexGuard<'_, Option<Listing>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if there is no listing, or git failed.
    fn refs(&self) -> Option<Arc<[Ref]>> {
        let mut listing = self.lock();
        let refs = match listing.take()? {
            Listing::Started(git) => read(git).ok()?,
            Listing::Done(refs) => refs,
        };
        *listing = Some(Listing::Done(Arc::clone(&refs)));
        Some(refs)
    }
}

impl Repo {
    /// Starts to list the refs. They are then not listed again until [`Self::forget_refs`].
    pub fn list_refs_early(&self) -> Result<()> {
        let git = self.list(Wanted::BranchesAndTags)?;
        *self.early_listing.lock() = Some(Listing::Started(git));
        Ok(())
    }

    /// Has this repository, and every copy of the value, ask git for the refs from now on.
    pub fn forget_refs(&self) {
        *self.early_listing.lock() = None;
    }

    /// At least the `wanted` refs, in order of name.
    pub(super) fn refs(&self, wanted: Wanted) -> Result<Arc<[Ref]>> {
        let early = self.early_listing.refs();
        early.map_or_else(|| read(self.list(wanted)?), Ok)
    }

    fn list(&self, wanted: Wanted) -> Result<Started> {
        let format = "--format=%(objectname) %(refname) %(symref)";
        let tags = matches!(wanted, Wanted::BranchesAndTags).then_some("refs/tags/");
        let git = self.git().args(["for-each-ref", format]);
        git.args(["refs/heads/", "refs/remotes/"]).args(tags).start()
    }
}

fn read(listing: Started) -> Result<Arc<[Ref]>> {
    let parse = |line: &str| {
        let mut words = line.split_ascii_whitespace().map(str::to_owned);
        Some(Ref { id: words.next()?, name: words.next()?, target: words.next() })
    };
    let output = listing.bytes()?;
    let lines = String::from_utf8_lossy(&output);
    Ok(lines.lines().filter_map(parse).collect())
}
