//! Files that a repository keeps for us, such as `.abcd/`: in the working tree, or at a commit.
//!
//! A link that leads out of the repository is refused, since a branch could use one to put any file
//! of this machine into a brief. What a sparse worktree leaves out is read from HEAD, or the
//! repository's rules would silently not apply there.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::objects::Objects;
use super::program::{lossy, nul_fields};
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
                Err(cause) if is_absent(&cause) => return left_out_text(self.repo, path),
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
                let mut names: Vec<String> =
                    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
                names.extend(left_out_names(self.repo, dir)?);
                names
            }
        };
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names.dedup();
        Ok(names)
    }
}

/// Where to write the repository's file `path`. Links are followed, but never out of the repository.
pub fn writable_path(repo: &Repo, path: &str) -> Result<PathBuf> {
    let file = repo.root.join(path);
    if let Some(nearest) = file.ancestors().find_map(|ancestor| ancestor.canonicalize().ok()) {
        ensure_inside(repo, path, &nearest)?;
    }
    // A new file there would take the place of the committed one.
    if !file.exists() && !left_out_files(repo, path)?.is_empty() {
        let dir = path.rsplit_once('/').map_or(path, |(dir, _)| dir);
        let message = format!("{path} is committed, but your sparse checkout leaves it out");
        let hint = format!("check it out with `git sparse-checkout add {}`", text::shell_word(dir));
        return Err(Error::refused(Stage::Config, message, hint));
    }
    Ok(file.canonicalize().unwrap_or(file))
}

/// The files at or below `path` that the user's sparse worktree leaves out.
fn left_out_files(repo: &Repo, path: &str) -> Result<Vec<String>> {
    if repo.sparse_patterns()?.is_none() {
        return Ok(Vec::new());
    }
    let git = repo.git().env("GIT_LITERAL_PATHSPECS", "1");
    let listing = git.args(["ls-files", "-t", "-z", "--", path]).bytes()?;
    Ok(nul_fields(&listing).filter_map(|entry| entry.strip_prefix(b"S ")).map(lossy).collect())
}

/// The names in `dir` under which a sparse worktree leaves something out.
fn left_out_names(repo: &Repo, dir: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for file in left_out_files(repo, dir)? {
        if let Ok(inside) = Path::new(&file).strip_prefix(dir)
            && let Some(name) = inside.iter().next()
        {
            names.push(name.to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

/// The text that HEAD has at `path`, if a sparse worktree leaves out that file or the one it links to.
fn left_out_text(repo: &Repo, path: &str) -> Result<Option<String>> {
    let Ok(head) = repo.head() else {
        return Ok(None);
    };
    if repo.sparse_patterns()?.is_none() {
        return Ok(None);
    }
    let Some(target) = repo.objects()?.real_path(&head.commit, path)? else {
        return Ok(None);
    };
    if left_out_files(repo, path)?.is_empty() && left_out_files(repo, &target)?.is_empty() {
        return Ok(None);
    }
    OwnFiles::at(repo, &head.commit)?.text(path)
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
