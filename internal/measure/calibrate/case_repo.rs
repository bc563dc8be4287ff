//! A case as a repository of its own, with two commits whose messages say nothing.
//!
//! Briefs are built from it as from any repository, and agents work in it. A worktree of the user's
//! repository would not do: the commits that follow a case, and their messages, tell its label.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::agents;
use crate::agents::prompts::About;
use crate::base::{CommitId, Error, FileChange, FileFilter, Result, Stage};
use crate::git::{self, DiffContext, Git, Repo};
use crate::measure::corpus::{Case, CaseChange, CaseFiles};
use crate::run::store;

/// The same for every commit, which also keeps ids, and so briefs, the same on resuming.
const COMMIT_HEADER: &str =
    "commit refs/heads/main\ncommitter dev <dev@example.com> 1700000000 +0000\ndata 7\nUpdate\n";
const ALTERNATES: &str = ".git/objects/info/alternates";

/// A case before and after its change, with commits resolved. Its JSON goes into the case's id, so
/// changing that form would make unfinished calibrations start afresh.
#[derive(Serialize)]
pub enum Sides<'a> {
    Files([&'a CaseFiles; 2]),
    Trees {
        trees: [String; 2],
        /// The directory of git objects that has them.
        #[serde(skip)]
        objects: PathBuf,
    },
}

impl<'a> Sides<'a> {
    /// Only reads, so that a case whose commits are missing is refused before anything is written.
    /// `current` is the repository that the command runs in.
    pub fn of(case: &'a Case, current: Option<&Repo>) -> Result<Self> {
        match &case.change {
            CaseChange::Files { before, after } => Ok(Self::Files([before, after])),
            CaseChange::Commits { repo: Some(path), base, head } => {
                let repo = Repo::discover(path).map_err(|_| {
                    case_refusal(case, &format!("names {}, which is no repository", path.display()))
                })?;
                Self::of_commits(case, &repo, base, head)
            }
            CaseChange::Commits { repo: None, base, head } => match current {
                Some(repo) => Self::of_commits(case, repo, base, head),
                None => Err(case_refusal(case, "names commits, and this is no repository")),
            },
        }
    }

    fn of_commits(case: &Case, repo: &Repo, base: &str, head: &str) -> Result<Self> {
        let before = tree_of(case, repo, base)?;
        let after = tree_of(case, repo, head)?;
        if before == after {
            return Err(case_refusal(case, "has the same files at `base` and `head`"));
        }
        Ok(Self::Trees { trees: [before, after], objects: repo.common_dir.join("objects") })
    }

    /// Both commits, in the language of `git fast-import`.
    fn fast_import_stream(&self) -> String {
        let contents = match self {
            Self::Files(sides) => sides.map(inline_files),
            Self::Trees { trees, .. } => {
                trees.each_ref().map(|tree| format!("M 040000 {tree} \"\"\n"))
            }
        };
        contents.map(|content| format!("{COMMIT_HEADER}deleteall\n{content}\n")).concat()
    }
}

fn inline_files(files: &CaseFiles) -> String {
    let mut commands = String::new();
    for (path, text) in files {
        let quoted = path.replace('"', "\\\"");
        commands += &format!("M 100644 inline \"{quoted}\"\ndata {}\n{text}\n", text.len());
    }
    commands
}

fn tree_of(case: &Case, repo: &Repo, revision: &str) -> Result<String> {
    let Some(commit) = repo.find(revision)? else {
        return Err(case_refusal(case, &format!("names `{revision}`, which is no commit here")));
    };
    Ok(repo.objects()?.tree_id(&commit)?.into())
}

fn case_refusal(case: &Case, cause: &str) -> Error {
    let hint = "run it in the repository that the case came from, or name that in `repo`, with its \
                history fetched";
    Error::refused(Stage::Corpus, format!("case `{}` {cause}", case.name), hint)
}

pub struct CaseRepo {
    repo: Repo,
    pub base: CommitId,
    pub head: CommitId,
}

/// Git without the user's settings, whose filters and line endings would change the case.
fn plain_git(dir: &Path) -> Git {
    Git::at(dir).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
}

impl CaseRepo {
    /// The repository `name` in `parent`, made if it is not there. It has no working files yet.
    pub fn open(parent: &Path, name: &str, sides: &Sides) -> Result<Self> {
        let dir = parent.join(name);
        if !dir.join(".git/refs/heads/main").exists() {
            Self::create(parent, name, sides)?;
        }
        let repo = Repo::discover(&dir)?;
        let base = plain_git(&dir).args(["rev-parse", "HEAD~"]).commit()?;
        let head = repo.head()?.commit.clone();
        Ok(Self { repo, base, head })
    }

    fn create(parent: &Path, name: &str, sides: &Sides) -> Result<()> {
        let dir = parent.join(name);
        let format = match sides {
            Sides::Trees { trees, .. } if trees[0].len() == 64 => "--object-format=sha256",
            _ => "--object-format=sha1",
        };
        plain_git(parent)
            .args(["init", "--quiet", "--template=", "--initial-branch=main", format, name])
            .run()?;
        if let Sides::Trees { objects, .. } = sides {
            store::write(&dir.join(ALTERNATES), objects.as_os_str().as_encoded_bytes())?;
        }
        plain_git(&dir).args(["fast-import", "--quiet"]).input(sides.fast_import_stream()).run()
    }

    pub fn path(&self) -> &Path {
        &self.repo.root
    }

    /// What a run would tell a reviewer about the change, less the commit messages.
    pub fn about(&self) -> Result<About> {
        let objects = self.repo.objects()?;
        let changed = objects.changed_paths(&self.base, &self.head)?;
        let conventions =
            agents::conventions(&objects, &self.base, &changed, &FileFilter::default())?;
        Ok(About { guidance: conventions.sources, ..About::default() })
    }

    pub fn changes(&self, context: DiffContext) -> Result<Vec<FileChange>> {
        git::changes(&self.repo.objects()?, &self.base, &self.head, &FileFilter::default(), context)
    }

    /// The text of a file after the change.
    pub fn text(&self, path: &str) -> Result<Option<String>> {
        Ok(git::redacted_file(&self.repo.objects()?, &self.head, path, &FileFilter::default()))
    }

    /// The paths of all the files after the change.
    pub fn paths(&self) -> Result<BTreeSet<String>> {
        let listing = plain_git(self.path())
            .args(["ls-tree", "-r", "-z", "--name-only", self.head.as_str()])
            .text()?;
        Ok(listing.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Writes the working files, and cuts the link to the user's objects.
    pub fn check_out(&self) -> Result<()> {
        let link = self.path().join(ALTERNATES);
        if link.exists() {
            plain_git(self.path()).args(["repack", "-a", "-d", "--quiet"]).run()?;
            fs::remove_file(&link)
                .map_err(|cause| Error::io(Stage::State, "remove", &link, &cause))?;
        }
        plain_git(self.path()).args(["read-tree", "--reset", "-u", "HEAD"]).run()
    }

    /// A checked-out case may be as large as a whole repository, so it goes at once. The others go
    /// when the calibration ends.
    pub fn remove_if_checked_out(&self) {
        if self.path().join(".git/index").exists() {
            let _ = fs::remove_dir_all(self.path());
        }
    }
}
