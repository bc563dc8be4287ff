//! The installed dependencies that a command borrows from a working tree, so that it needs no network.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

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
    pub fn leave_out_read_only_builds(&mut self, has_overlays: bool) {
        self.directories.retain(|path| {
            !path.ends_with("target") || (has_overlays && is_ours(&self.lender.join(path)))
        });
    }

    /// Python's virtual environments, by their full paths.
    pub fn environments(&self) -> impl Iterator<Item = PathBuf> {
        let places = self.directories.iter().map(|path| self.lender.join(path));
        places.filter(|place| place.join("pyvenv.cfg").is_file())
    }

    /// Where Python is to look first, if the files of `tree` are at `root`: in each project that was
    /// installed from the lender as a copy. That copy is of another commit.
    pub fn python_sources(&self, tree: &Path, root: &Path) -> Vec<PathBuf> {
        let libraries =
            self.environments().flat_map(|environment| entries(&environment.join("lib")));
        let mut sources = Vec::new();
        for installed in libraries.flat_map(|library| entries(&library.join("site-packages"))) {
            if let Some(origin) = copied_from(&installed)
                && let Ok(project) = origin.strip_prefix(&self.lender)
            {
                let has_src = tree.join(project).join("src").is_dir();
                sources.push(root.join(project).join(if has_src { "src" } else { "" }));
            }
        }
        sources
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

/// An overlay can take writes only to what has our own user and group, since the sandbox knows no others.
pub(super) fn is_ours(directory: &Path) -> bool {
    let ours = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    directory.metadata().is_ok_and(|found| (found.uid(), found.gid()) == ours)
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// The directory that a Python package was installed from, by its `dist-info`, unless that was editable.
fn copied_from(dist_info: &Path) -> Option<PathBuf> {
    let origin: Value =
        serde_json::from_slice(&fs::read(dist_info.join("direct_url.json")).ok()?).ok()?;
    if origin.get("dir_info")?["editable"] == true {
        return None;
    }
    reqwest::Url::parse(origin["url"].as_str()?).ok()?.to_file_path().ok()
}
