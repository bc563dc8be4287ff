//! The branch that work is to be merged into, and where the work left it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::landing::is_fix_branch;
use super::program::Git;
use super::refs::{Ref, Wanted};
use super::repo::Repo;
use crate::base::{CommitId, Error, Result, Stage, text};

const USUAL_NAMES: [&str; 2] = ["main", "master"];

#[derive(Clone, Debug)]
pub struct Destination {
    pub branch: Branch,
    /// The merge base.
    pub base: CommitId,
}

#[derive(Clone, Debug)]
pub struct Branch {
    /// Without its remote: `main`.
    pub name: String,
    pub remote: Option<String>,
    pub tip: CommitId,
    /// Whether `--base` named it.
    pub is_named: bool,
    /// Why it may not be the default branch. A review can go by a guess, and a verification cannot.
    pub guess: Option<Guess>,
}

/// Why the default branch is not known.
#[derive(Clone, Debug)]
pub enum Guess {
    /// What has been fetched from this remote does not say.
    Undeclared(String),
    /// This remote is somebody's working copy, whose `HEAD` is just what they had checked out.
    WorkingCopy(String),
    SeveralRemotes,
    UnusualNames,
}

impl Guess {
    pub fn reason(&self) -> String {
        match self {
            Self::Undeclared(remote) => format!("the default branch of {remote} is not known here"),
            Self::WorkingCopy(remote) => {
                format!("{remote} is a working copy, which declares no default branch")
            }
            Self::SeveralRemotes => "there are several remotes, and none is called origin".into(),
            Self::UnusualNames => "no branch has the name of a default branch".into(),
        }
    }

    pub fn cure(&self) -> String {
        match self {
            Self::Undeclared(remote) => {
                let remote = text::shell_word(remote);
                format!("run `git fetch {remote} && git remote set-head {remote} --auto`")
            }
            Self::SeveralRemotes => {
                "have your default branch track one, as with `git branch -u REMOTE/main main`"
                    .into()
            }
            Self::WorkingCopy(_) | Self::UnusualNames => {
                "name the default branch with `git config init.defaultBranch NAME`".into()
            }
        }
    }
}

impl Branch {
    /// A commit that stands for a branch which this repository does not have.
    pub fn at(commit: &CommitId) -> Self {
        Self {
            name: commit.short().to_owned(),
            remote: None,
            tip: commit.clone(),
            is_named: false,
            guess: None,
        }
    }

    /// As one would type it: `origin/main`.
    pub fn revision(&self) -> String {
        match &self.remote {
            Some(remote) => format!("{remote}/{}", self.name),
            None => self.name.clone(),
        }
    }

    /// Refuses a guess. `otherwise` is what the user can do in place of settling it.
    pub fn ensure_certain(&self, otherwise: &str) -> Result<()> {
        let Some(guess) = &self.guess else {
            return Ok(());
        };
        Err(Error::refused(
            Stage::Repository,
            format!("there is no base to verify from: {}", guess.reason()),
            format!("{}, or {otherwise}", guess.cure()),
        ))
    }

    fn guessed(self, guess: Guess) -> Self {
        Self { guess: Some(guess), ..self }
    }
}

impl Repo {
    /// Where `head` is going: to the revision that `--base` named, or else to the default branch,
    /// which may be a guess.
    pub fn destination(&self, named: Option<&str>, head: &CommitId) -> Result<Destination> {
        let branch = match named {
            Some(name) => Branch {
                name: name.to_owned(),
                is_named: true,
                ..Branch::at(&self.resolve(name, "--base")?)
            },
            None => Branches::list(self)?
                .default(head)?
                .ok_or_else(|| self.missing_history("no default branch was found"))?,
        };
        let base = self.merge_base(&branch.tip, head, &branch.name)?;
        Ok(Destination { branch, base })
    }

    /// The default branch of `remote`, as of the last fetch.
    pub fn default_branch_of(&self, remote: &str, head: &CommitId) -> Result<Option<Branch>> {
        Branches::list(self)?.default_of(remote, head)
    }

    /// Whether a remote that declares no default branch would be taken to have it under this name.
    pub fn is_default_name(&self, name: &str) -> Result<bool> {
        if USUAL_NAMES.contains(&name) {
            return Ok(true);
        }
        let local = Branches::list(self)?.local_default()?;
        Ok(local.is_some_and(|branch| branch.name == name))
    }

    /// In a fork, the work may have started from another remote's default branch, after `base`. That
    /// says nothing of whether the commits in between were reviewed.
    pub fn nearest_fork_point(&self, base: &CommitId, head: &CommitId) -> Result<CommitId> {
        let mut nearest = base.clone();
        if self.wiring.remotes().len() < 2 {
            return Ok(nearest);
        }
        let branches = Branches::list(self)?;
        for remote in &branches.remotes {
            let Some(other) = branches.default_of(remote, head)? else {
                continue;
            };
            let Ok(fork) = self.merge_base(&other.tip, head, &other.name) else {
                continue;
            };
            if fork == nearest || !self.is_ancestor(&nearest, &fork)? {
                continue;
            }
            // A remote that holds all of the work, or that we push to, is no place to start from.
            if *remote == "upstream" || fork != *head && !self.has_pushed_to(&other)? {
                nearest = fork;
            }
        }
        Ok(nearest)
    }

    fn has_pushed_to(&self, branch: &Branch) -> Result<bool> {
        let git = self.git().args([
            "rev-list",
            "--walk-reflogs",
            "--max-count=1",
            "--grep-reflog=update by push",
        ]);
        let pushed = git.args([&format!("refs/remotes/{}", branch.revision()), "--"]).answer()?;
        Ok(pushed.is_some_and(|commit| !commit.is_empty()))
    }
}

/// The local and the remote-tracking branches, among which the default one is looked for.
struct Branches<'a> {
    repo: &'a Repo,
    refs: Arc<[Ref]>,
    /// `origin` first.
    remotes: Vec<&'a str>,
}

impl<'a> Branches<'a> {
    fn list(repo: &'a Repo) -> Result<Self> {
        let refs = repo.refs(Wanted::Branches)?;
        let mut remotes = repo.wiring.remotes();
        // git-svn and some CI jobs fetch into these refs without setting up a remote.
        let is_origins = |found: &Ref| found.name.starts_with("refs/remotes/origin/");
        if !remotes.contains(&"origin") && refs.iter().any(is_origins) {
            remotes.insert(0, "origin");
        }
        Ok(Self { repo, refs, remotes })
    }

    fn default(&self, head: &CommitId) -> Result<Option<Branch>> {
        if self.remotes.is_empty() {
            return self.default_without_remotes();
        }
        let guess = match self.main_remote()? {
            Some(remote) => match self.default_of(remote, head)? {
                Some(branch) => return Ok(Some(branch)),
                None => Guess::Undeclared(remote.to_owned()),
            },
            None => Guess::SeveralRemotes,
        };
        for remote in &self.remotes {
            if let Some(branch) = self.default_of(remote, head)? {
                return Ok(Some(branch.guessed(guess)));
            }
        }
        Ok(self.local_default()?.map(|branch| branch.guessed(guess)))
    }

    /// `origin`, else the only remote, else the one that the local default branch tracks.
    fn main_remote(&self) -> Result<Option<&'a str>> {
        if let [remote] | [remote @ "origin", ..] = self.remotes[..] {
            return Ok(Some(remote));
        }
        let Some(local) = self.local_default()? else {
            return Ok(None);
        };
        let tracked = self.repo.setting(&format!("branch.{}.remote", local.name))?;
        let mut remotes = self.remotes.iter().copied();
        Ok(remotes.find(|remote| Some(*remote) == tracked.as_deref()))
    }

    /// The branch that the remote declares, else one with a likely name.
    fn default_of(&self, remote: &str, head: &CommitId) -> Result<Option<Branch>> {
        let prefix = format!("refs/remotes/{remote}/");
        let Some(declared) = self.declared(&prefix) else {
            return self.likely_default_of(remote, head);
        };
        // Only a person points one remote's HEAD at a branch of another.
        if declared.remote.as_deref() != Some(remote) {
            return Ok(Some(declared));
        }
        let Some(working_copy) = self.working_copy(remote) else {
            return Ok(Some(declared));
        };
        if let Some(likely) = self.likely_default_of(remote, head)? {
            return Ok(Some(likely));
        }
        if let Some(name) = first_branch_ever(&working_copy)?
            && let Some(first) = self.get(&format!("{prefix}{name}"))
        {
            return Ok(Some(first));
        }
        let is_its_branch =
            |found: &&Ref| found.name.starts_with(&prefix) && found.target.is_none();
        if self.refs.iter().filter(is_its_branch).count() == 1 {
            return Ok(Some(declared));
        }
        let guess = Guess::WorkingCopy(remote.to_owned());
        Ok(Some(declared.guessed(guess)))
    }

    fn declared(&self, prefix: &str) -> Option<Branch> {
        let declared = self.get(&format!("{prefix}HEAD"))?;
        let current = self.repo.head().ok().and_then(|head| head.branch.as_ref());
        let is_base_of_another = current.is_some_and(|name| *name != declared.name);
        if self.is_merely_fetched(&declared.name) && !is_base_of_another {
            return None;
        }
        Some(declared)
    }

    fn likely_default_of(&self, remote: &str, head: &CommitId) -> Result<Option<Branch>> {
        let prefix = format!("refs/remotes/{remote}/");
        let fork = |branch: &Branch| self.repo.merge_base(&branch.tip, head, &branch.name).ok();
        match USUAL_NAMES.map(|name| self.get(&format!("{prefix}{name}"))) {
            [Some(main), Some(master)] if fork(&main) != fork(&master) => {
                Ok(Some(main.guessed(Guess::Undeclared(remote.to_owned()))))
            }
            _ => self.with_likely_name(&prefix),
        }
    }

    fn local_default(&self) -> Result<Option<Branch>> {
        self.with_likely_name("refs/heads/")
    }

    /// Failing a likely name, the only branch, or as a guess the only other one.
    fn default_without_remotes(&self) -> Result<Option<Branch>> {
        if let Some(branch) = self.local_default()? {
            return Ok(Some(branch));
        }
        let mut locals = Vec::new();
        for found in self.refs.iter() {
            if found.name.starts_with("refs/heads/") && !is_fix_branch(&found.name) {
                locals.extend(self.get(&found.name));
            }
        }
        if locals.len() == 1 {
            return Ok(locals.pop());
        }
        let current = self.repo.head()?.branch.as_ref();
        locals.retain(|branch| Some(&branch.name) != current);
        match &locals[..] {
            [other] => Ok(Some(other.clone().guessed(Guess::UnusualNames))),
            _ => Ok(None),
        }
    }

    /// The branch under `prefix` with the likeliest name. The last resort is the name that the
    /// repository began with.
    fn with_likely_name(&self, prefix: &str) -> Result<Option<Branch>> {
        let named = |name: &str| {
            if self.is_merely_fetched(name) {
                return None;
            }
            self.get(&format!("{prefix}{name}"))
        };
        if let Some(branch) = USUAL_NAMES.into_iter().find_map(named) {
            return Ok(Some(branch));
        }
        let preferred = self.repo.setting("init.defaultBranch")?;
        let mut names = preferred.as_deref().into_iter().chain(["trunk", "develop"]);
        if let Some(branch) = names.find_map(named) {
            return Ok(Some(branch));
        }
        Ok(first_branch_ever(&self.repo.root)?.as_deref().and_then(named))
    }

    /// The branch that the ref with this full name is, or stands for.
    fn get(&self, reference: &str) -> Option<Branch> {
        let found = self.refs.iter().find(|found| found.name == reference)?;
        let (remote, name) = self.split(found.target.as_ref().unwrap_or(&found.name))?;
        Some(Branch {
            name: name.to_owned(),
            remote: remote.map(str::to_owned),
            ..Branch::at(&found.id.parse().ok()?)
        })
    }

    /// The remote of the branch with the full name `reference`, and its own name.
    fn split<'r>(&self, reference: &'r str) -> Option<(Option<&'a str>, &'r str)> {
        if let Some(name) = reference.strip_prefix("refs/heads/") {
            return Some((None, name));
        }
        self.remotes.iter().find_map(|remote| {
            let name = reference.strip_prefix(&format!("refs/remotes/{remote}/"))?;
            Some((Some(*remote), name))
        })
    }

    /// A branch is not the default just because no other was fetched.
    fn is_merely_fetched(&self, name: &str) -> bool {
        let single = self.repo.wiring.single_branch();
        single.is_some_and(|(_, only)| only == name) && !USUAL_NAMES.contains(&name)
    }

    /// Where the remote is, if it is a repository on this machine that has files checked out.
    fn working_copy(&self, remote: &str) -> Option<PathBuf> {
        let url = self.repo.wiring.url(remote)?;
        let mut path = self.repo.root.join(url.trim_start_matches("file://"));
        if path.ends_with(".git") {
            path.pop();
        }
        if path.join(".git").exists() {
            return Some(path);
        }
        None
    }
}

/// The branch that took the first commit of the repository at `dir`, for as long as its reflog remembers.
fn first_branch_ever(dir: &Path) -> Result<Option<String>> {
    let git = Git::at(dir).args([
        "log",
        "--walk-reflogs",
        "--glob=refs/heads",
        "--format=%gD",
        "--no-show-signature",
        "--basic-regexp",
        "--grep-reflog=^commit (initial)",
    ]);
    let entries = git.answer()?.unwrap_or_default();
    let oldest = entries.lines().last().unwrap_or_default();
    let name =
        oldest.rsplit_once("@{").and_then(|(reference, _)| reference.strip_prefix("refs/heads/"));
    Ok(name.map(str::to_owned))
}
