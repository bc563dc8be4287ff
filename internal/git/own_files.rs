//! Files that a repository keeps for us, such as `.abcd/`: in the working tree, or at a commit.
//!
//! A link that leads out of the repository is refused, since a branch could use one to put any file
//! of this machine into a brief.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::objects::Objects;
use super::repo::Repo;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{CommitId, Error, Result, Stage, text};

pub struct OwnFiles<'a> {
    repo: &'a Repo,
    /// `None` for the working tree.
    commit: Option<(Objects, CommitId)>,
}

impl<'a> OwnFiles<'a> {
    /// The files at the revision that `--config-ref` named, or else those in the working tree.
    pub fn open(repo: &'a Repo, config_ref: Option<&str>) -> Result<Self> {
        match config_ref {
            Some(revision) => Self::at(repo, &repo.resolve(revision, "--config-ref")?),
            None => Ok(Self { repo, commit: None }),
        }
    }

    /// The files at `commit`.
    pub fn at(repo: &'a Repo, commit: &CommitId) -> Result<Self> {
        Ok(Self { repo, commit: Some((repo.objects()?, commit.clone())) })
    }

    /// The text at `path` from the repository's root, if there is such a file.
    pub fn text(&self, path: &str) -> Result<Option<String>> {
        let read = match &self.commit {
            Some((objects, commit)) => match objects.linked_file(commit, path)? {
                Some(bytes) => text::read_text(bytes.as_slice(), SETTINGS_BYTES),
                None => return Ok(None),
            },
            None => match self.repo.root.join(path).canonicalize() {
                Ok(real) => {
                    ensure_inside(self.repo, path, &real)?;
                    text::read_file(&real, SETTINGS_BYTES)
                }
                Err(cause) if is_absent(&cause) => return Ok(None),
                Err(cause) => Err(cause),
            },
        };
        read.map(Some).map_err(|cause| Error::io(Stage::Config, "read", Path::new(path), &cause))
    }

    /// The names in `dir`, sorted, without hidden ones such as an editor leaves.
    pub fn names(&self, dir: &str) -> Result<Vec<String>> {
        let mut names = match &self.commit {
            Some((objects, commit)) => objects.names_in(commit, dir)?,
            None => {
                let entries = self.repo.root.join(dir).read_dir().into_iter().flatten().flatten();
                entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
            }
        };
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        Ok(names)
    }
}

/// Where to write the repository's file `path`. Links are followed, but never out of the repository.
pub fn writable_path(repo: &Repo, path: &str) -> Result<PathBuf> {
    let file = repo.root.join(path);
    if let Some(nearest) = file.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()) {
        ensure_inside(repo, path, &nearest)?;
    }
    Ok(file.canonicalize().unwrap_or(file))
}

fn is_absent(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn ensure_inside(repo: &Repo, path: &str, real: &Path) -> Result<()> {
    if real.starts_with(&repo.root) && !real.starts_with(&repo.common_dir) {
        return Ok(());
    }
    let message = format!("{path} is a link to something outside the repository's files");
    Err(Error::refused(Stage::Config, message, "replace the link with the file itself"))
}
