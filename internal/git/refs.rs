//! The repository's branches, remote branches and tags.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::program::Git;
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

/// A [`list`] that another thread is making.
#[derive(Clone, Debug, Default)]
pub(super) struct Listing(Arc<OnceLock<Option<Arc<[Ref]>>>>);

impl Listing {
    pub fn begin(dir: &Path) -> Self {
        let listing = Self::default();
        let (slot, dir) = (Arc::clone(&listing.0), dir.to_owned());
        std::thread::spawn(move || slot.set(list(&dir).ok()));
        listing
    }

    /// `None` if git failed.
    pub fn wait(&self) -> Option<Arc<[Ref]>> {
        self.0.wait().clone()
    }
}

/// Those of the repository that `dir` is in, by name.
pub(super) fn list(dir: &Path) -> Result<Arc<[Ref]>> {
    let format = "--format=%(objectname) %(refname) %(symref)";
    let git = Git::at(dir).args(["for-each-ref", format]);
    let listing = git
        .args(["refs/heads/", "refs/remotes/", "refs/tags/"])
        .text()?;
    let parse = |line: &str| {
        let mut words = line.split_ascii_whitespace().map(str::to_owned);
        Some(Ref {
            id: words.next()?,
            name: words.next()?,
            target: words.next(),
        })
    };
    Ok(listing.lines().filter_map(parse).collect())
}
