//! The repository's branches, remote branches and tags.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::program::Git;
use super::repo::Repo;
use crate::shared::Result;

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

/// Branches and tags that another thread lists while a review starts. The start needs them twice:
/// for its base, and for the agents' repository.
#[derive(Debug, Default)]
pub(super) struct EarlyListing {
    /// `None` if git failed.
    refs: OnceLock<Option<Arc<[Ref]>>>,
    is_forgotten: AtomicBool,
}

impl Repo {
    /// [`Self::discover`] for a review. The refs stay as they are now until [`Self::forget_refs`].
    pub fn discover_with_refs(dir: &Path) -> Result<Self> {
        let listing = Arc::<EarlyListing>::default();
        let (slot, place) = (Arc::clone(&listing), dir.to_owned());
        std::thread::spawn(move || slot.refs.set(list(&place, Wanted::BranchesAndTags).ok()));
        let mut repo = Self::discover(dir)?;
        repo.early_listing = Some(listing);
        Ok(repo)
    }

    /// Has this repository, and every copy of the value, ask git for the refs from now on.
    pub fn forget_refs(&self) {
        if let Some(listing) = &self.early_listing {
            listing.is_forgotten.store(true, Ordering::SeqCst);
        }
    }

    /// At least the `wanted` refs, in order of name.
    pub(super) fn refs(&self, wanted: Wanted) -> Result<Arc<[Ref]>> {
        let early = self.early_listing.as_ref();
        let early = early.filter(|it| !it.is_forgotten.load(Ordering::SeqCst));
        let early = early.and_then(|it| it.refs.wait().clone());
        early.map_or_else(|| list(&self.root, wanted), Ok)
    }
}

fn list(dir: &Path, wanted: Wanted) -> Result<Arc<[Ref]>> {
    let format = "--format=%(objectname) %(refname) %(symref)";
    let git = Git::at(dir).args(["for-each-ref", format, "refs/heads/", "refs/remotes/"]);
    let tags = matches!(wanted, Wanted::BranchesAndTags).then_some("refs/tags/");
    let parse = |line: &str| {
        let mut words = line.split_ascii_whitespace().map(str::to_owned);
        Some(Ref {
            id: words.next()?,
            name: words.next()?,
            target: words.next(),
        })
    };
    Ok(git.args(tags).text()?.lines().filter_map(parse).collect())
}
