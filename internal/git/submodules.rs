//! Submodules in our checkout. They stay empty, since they are other repositories and the change
//! under review only moves their pointers; git overlooks files put into them, so we look.

use std::path::PathBuf;

use super::checkout::{Checkout, make_dirs, plain, remove};
use super::program::{Git, fields, os_string};
use crate::base::{Error, Result, Stage};

struct Submodule {
    path: PathBuf,
    commit: String,
}

impl Checkout {
    /// Those of the commit that the checkout holds.
    fn submodules(&self) -> Result<Vec<Submodule>> {
        if !self.path().join(".gitmodules").exists() && !self.is_sparse() {
            return Ok(Vec::new());
        }
        // The tag `H` passes over those that a sparse checkout leaves out.
        let git = self.git().args(["ls-files", "-t", "--stage", "-z"]);
        let listing = git.bytes()?;
        let parse = |entry: &[u8]| {
            let mut parts = entry.strip_prefix(b"H 160000 ")?.splitn(2, |byte| *byte == b'\t');
            let commit = String::from_utf8_lossy(parts.next()?.strip_suffix(b" 0")?).into_owned();
            Some(Submodule { commit, path: os_string(parts.next()?).into() })
        };
        Ok(fields(&listing).filter_map(parse).collect())
    }

    /// The paths of the submodules that have files in them.
    pub(super) fn filled_submodules(&self) -> Result<Vec<PathBuf>> {
        let is_filled = |path: &PathBuf| {
            let entries = self.path().join(path).read_dir();
            entries.is_ok_and(|mut entries| entries.next().is_some())
        };
        let paths = self.submodules()?.into_iter().map(|it| it.path);
        Ok(paths.filter(is_filled).collect())
    }

    pub(super) fn empty_submodules(&self) -> Result<()> {
        for submodule in self.submodules()? {
            let dir = self.path().join(submodule.path);
            remove(&dir)?;
            make_dirs(&dir)?;
        }
        Ok(())
    }

    /// Writes out each submodule's files for checks to build with, from the user's own clone of it.
    /// Nothing is fetched: one that the user has not initialised stays empty.
    pub fn fill_submodules(&self) -> Result<()> {
        for submodule in self.submodules()? {
            let theirs = self.repo.root.join(&submodule.path);
            if !theirs.join(".git").exists() {
                continue;
            }
            let ours = self.path().join(&submodule.path);
            let scratch = tempfile::tempdir()
                .map_err(|cause| Error::io(Stage::State, "write", &ours, &cause))?;
            plain(Git::at(&ours))
                .env("GIT_DIR", theirs.join(".git"))
                .env("GIT_WORK_TREE", &ours)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
                .args(["read-tree", "--reset", "-u", &submodule.commit])
                .answer()?;
        }
        Ok(())
    }
}
