//! The installed dependencies that a command borrows from a working tree, so that it needs no network.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::Result;
use crate::git::Git;
use crate::git::filters::has_link;

const NAMES: [&str; 5] = [".venv", "venv", "node_modules", "target", "vendor"];

pub(super) struct Dependencies {
    /// The working tree that has them. They hold its path, so the command's files appear there too.
    pub lender: PathBuf,
    /// From the root.
    pub directories: Vec<PathBuf>,
}

impl Dependencies {
    /// Those of the first of `lenders` that has any. `tree` has the commit's files, which come first.
    pub fn find(lenders: &[PathBuf], tree: &Path) -> Result<Option<Self>> {
        for lender in lenders.iter().filter(|lender| lender.is_dir()) {
            let mut directories = ignored_directories(lender)?;
            directories.retain(|path| {
                let parent = path.parent().unwrap_or(Path::new(""));
                let is_free = tree.join(path).symlink_metadata().is_err();
                NAMES.iter().any(|name| path.ends_with(name))
                    && is_free
                    && tree.join(parent).is_dir()
                    && !has_link(tree, parent)
            });
            if !directories.is_empty() {
                return Ok(Some(Self {
                    lender: lender.clone(),
                    directories: Vec::from_iter(directories),
                }));
            }
        }
        Ok(None)
    }

    /// A build directory is of no use unless it can be written to.
    pub fn leave_out_build_output(&mut self) {
        self.directories.retain(|path| !path.ends_with("target"));
    }

    /// Python's virtual environments, by their full paths.
    pub fn environments(&self) -> impl Iterator<Item = PathBuf> {
        let places = self.directories.iter().map(|path| self.lender.join(path));
        places.filter(|place| place.join("pyvenv.cfg").is_file())
    }
}

/// The directories that git ignores as a whole, also where they say so themselves, as a new `.venv` does.
fn ignored_directories(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let listed = Git::at(root)
        .args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
        .paths()?;
    let mut directories = BTreeSet::new();
    for path in listed {
        if root.join(&path).is_dir() {
            directories.insert(path.components().collect());
        } else if path.ends_with(".gitignore") {
            directories.extend(path.parent().map(Path::to_owned));
        }
    }
    Ok(directories)
}
