//! A case as a repository of its own, with two commits that say nothing.
//!
//! Briefs are built from it as from any repository, and agents work in it. A worktree of the user's
//! repository would not do: the commits that follow a case, and their messages, tell its label.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use crate::agents;
use crate::agents::prompts::About;
use crate::base::{CommitId, Error, FileChange, FileFilter, Result, Stage};
use crate::git::{Context, Git, Repo};
use crate::measure::corpus::{Case, Change, Files};
use crate::run::store;

/// The same for every commit, which also keeps ids, and so briefs, the same on resuming.
const COMMIT: &str =
    "commit refs/heads/main\ncommitter dev <dev@example.com> 1700000000 +0000\ndata 7\nUpdate\n";
const ALTERNATES: &str = ".git/objects/info/alternates";

/// The two sides of a case, with commits resolved.
#[derive(serde::Serialize)]
pub enum Sides<'a> {
    Files([&'a Files; 2]),
    Trees {
        trees: [String; 2],
        #[serde(skip)]
        objects: PathBuf,
    },
}

impl<'a> Sides<'a> {
    /// Reads only, so that a case whose commits are missing is refused before anything is written.
    pub fn of(case: &'a Case, repo: Option<&Repo>) -> Result<Self> {
        let (elsewhere, base, head) = match &case.change {
            Change::Files { before, after } => return Ok(Self::Files([before, after])),
            Change::Commits { repo, base, head } => (repo, base, head),
        };
        let refuse = |cause: String| {
            let hint = "run it in the repository that the case came from, or name that in `repo`, with its history fetched";
            Error::refused(Stage::Corpus, format!("case `{}` {cause}", case.name), hint)
        };
        let open = |path: &PathBuf| {
            Repo::discover(path)
                .map_err(|_| refuse(format!("names {}, which is no repository", path.display())))
        };
        let elsewhere = elsewhere.as_ref().map(open).transpose()?;
        let repo = elsewhere
            .as_ref()
            .or(repo)
            .ok_or_else(|| refuse("names commits, and this is no repository".into()))?;
        let tree = |revision: &str| {
            let missing = || refuse(format!("names `{revision}`, which is no commit here"));
            repo.objects()?.tree_id(&repo.find(revision)?.ok_or_else(missing)?)
        };
        let trees = [tree(base)?, tree(head)?].map(String::from);
        if trees[0] == trees[1] {
            return Err(refuse("has the same files at `base` and `head`".into()));
        }
        Ok(Self::Trees { trees, objects: repo.common_dir.join("objects") })
    }

    /// Both commits, in the language of `git fast-import`.
    fn stream(&self) -> String {
        let commit = |content: String| format!("{COMMIT}deleteall\n{content}\n");
        let file = |mut all: String, (path, text): (&String, &String)| {
            let quoted = path.replace('"', "\\\"");
            let _ = writeln!(all, "M 100644 inline \"{quoted}\"\ndata {}\n{text}", text.len());
            all
        };
        match self {
            Self::Files(sides) => sides.map(|files| commit(files.iter().fold(String::new(), file))),
            Self::Trees { trees, .. } => {
                trees.each_ref().map(|tree| commit(format!("M 040000 {tree} \"\"\n")))
            }
        }
        .concat()
    }
}

pub struct Scratch {
    repo: Repo,
    pub base: CommitId,
    pub head: CommitId,
}

/// Git without the user's settings, whose filters and line endings would change the case.
fn git(dir: &Path) -> Git {
    Git::at(dir).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
}

impl Scratch {
    /// The repository `name` in `parent`, made if it is not there. It has no working files yet.
    pub fn open(parent: &Path, name: &str, sides: &Sides) -> Result<Self> {
        let dir = parent.join(name);
        if !dir.join(".git/refs/heads/main").exists() {
            Self::build(parent, name, sides)?;
        }
        let repo = Repo::discover(&dir)?;
        Ok(Self {
            base: git(&dir).args(["rev-parse", "HEAD~"]).commit()?,
            head: repo.head()?.commit.clone(),
            repo,
        })
    }

    fn build(parent: &Path, name: &str, sides: &Sides) -> Result<()> {
        let dir = parent.join(name);
        let sha256 = matches!(sides, Sides::Trees { trees: [tree, _], .. } if tree.len() == 64);
        let format = if sha256 { "--object-format=sha256" } else { "--object-format=sha1" };
        git(parent)
            .args(["init", "--quiet", "--template=", "--initial-branch=main", format, name])
            .run()?;
        if let Sides::Trees { objects, .. } = sides {
            store::write(&dir.join(ALTERNATES), objects.as_os_str().as_encoded_bytes())?;
        }
        git(&dir).args(["fast-import", "--quiet"]).input(sides.stream()).run()
    }

    pub fn path(&self) -> &Path {
        &self.repo.root
    }

    /// What a run would say of the change, less the commit messages.
    pub fn about(&self) -> Result<About> {
        let objects = self.repo.objects()?;
        let changed = objects.changed_paths(&self.base, &self.head)?;
        let guidance =
            agents::conventions(&objects, &self.base, &changed, &FileFilter::default())?.sources;
        Ok(About { guidance, ..About::default() })
    }

    pub fn changes(&self, context: Context) -> Result<Vec<FileChange>> {
        (self.repo.objects()?).changes(&self.base, &self.head, &FileFilter::default(), context)
    }

    pub fn text(&self, path: &str) -> Result<Option<String>> {
        Ok(self.repo.objects()?.shown(&self.head, path, &FileFilter::default()))
    }

    pub fn paths(&self) -> Result<BTreeSet<String>> {
        let git = git(self.path()).args(["ls-tree", "-r", "-z", "--name-only", self.head.as_str()]);
        Ok(git.text()?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Writes the working files, and cuts the link to the user's objects.
    pub fn check_out(&self) -> Result<()> {
        let link = self.path().join(ALTERNATES);
        if link.exists() {
            git(self.path()).args(["repack", "-a", "-d", "--quiet"]).run()?;
            fs::remove_file(&link)
                .map_err(|cause| Error::io(Stage::State, "remove", &link, &cause))?;
        }
        git(self.path()).args(["read-tree", "--reset", "-u", "HEAD"]).run()
    }

    /// Removes it if it was checked out, since that may be a whole repository. What stays goes with the calibration.
    pub fn clear(&self) {
        if self.path().join(".git/index").exists() {
            let _ = fs::remove_dir_all(self.path());
        }
    }
}
