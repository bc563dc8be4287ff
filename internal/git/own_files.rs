//! Files that a repository keeps for us, such as `.abcd/`: in the working tree, or at a commit.

use std::io;
use std::path::{Path, PathBuf};

use super::objects::Objects;
use super::repo::Repo;
use crate::base::limits::SETTINGS_BYTES;
use crate::base::{CommitId, Error, Result, Stage, text};

pub struct OwnFiles<'a> {
    repo: &'a Repo,
    at: Option<(Objects, CommitId)>,
}

impl<'a> OwnFiles<'a> {
    pub fn open(repo: &'a Repo, config_ref: Option<&str>) -> Result<Self> {
        let at = config_ref.map(|reference| {
            Ok::<_, Error>((repo.objects()?, repo.resolve(reference, "--config-ref")?))
        });
        Ok(Self { repo, at: at.transpose()? })
    }

    /// The files at `commit`.
    pub fn at(repo: &'a Repo, commit: &CommitId) -> Result<Self> {
        let at = Some((repo.objects()?, commit.clone()));
        Ok(Self { repo, at })
    }

    /// The text at `path` from the repository's root. A link out of the repository is refused: a
    /// branch could use one to put any file of this machine into a brief.
    pub fn text(&self, path: &str) -> Result<Option<String>> {
        let failed = |cause: io::Error| Error::io(Stage::Config, "read", path.as_ref(), &cause);
        if let Some((objects, commit)) = &self.at {
            let bytes = objects.linked_file(commit, path)?;
            return bytes
                .map(|bytes| text::read_text(bytes.as_slice(), SETTINGS_BYTES).map_err(failed))
                .transpose();
        }
        let real = match self.repo.root.join(path).canonicalize() {
            Err(cause)
                if matches!(
                    cause.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return Ok(None);
            }
            real => real.map_err(failed)?,
        };
        check_inside(self.repo, path, &real)?;
        text::read_file(&real, SETTINGS_BYTES).map(Some).map_err(failed)
    }

    /// The names in `dir`, sorted, without hidden ones such as an editor leaves.
    pub fn names(&self, dir: &str) -> Result<Vec<String>> {
        let mut names = match &self.at {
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

fn check_inside(repo: &Repo, path: &str, real: &Path) -> Result<()> {
    if real.starts_with(&repo.root) && !real.starts_with(&repo.common_dir) {
        return Ok(());
    }
    let message = format!("{path} is a link to something outside the repository's files");
    Err(Error::refused(Stage::Config, message, "replace the link with the file itself"))
}

impl Repo {
    /// Where to write the repository's file `path`. Links are followed, but never out of the repository.
    pub fn writable(&self, path: &str) -> Result<PathBuf> {
        let file = self.root.join(path);
        if let Some(nearest) = file.ancestors().find_map(|it| it.canonicalize().ok()) {
            check_inside(self, path, &nearest)?;
        }
        Ok(file.canonicalize().unwrap_or(file))
    }
}
