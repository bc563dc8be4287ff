//! The branch that work is to be merged into, and where the work left it.

use std::path::{Path, PathBuf};

use super::program::Git;
use super::refs::{Ref, all_branches, is_fix_branch};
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
    pub guess: Option<BaseGuess>,
}

/// Why the default branch is not known.
#[derive(Clone, Debug)]
pub enum BaseGuess {
    /// What has been fetched from this remote does not say.
    Undeclared(String),
    /// This remote is somebody's working copy, whose `HEAD` is just what they had checked out.
    WorkingCopy(String),
    SeveralRemotes,
    UnusualNames,
}

impl BaseGuess {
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

    /// What the user can do so that no guess is needed.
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

    fn guessed(self, guess: BaseGuess) -> Self {
        Self { guess: Some(guess), ..self }
    }
}

/// Where `head` is going: to the revision that `--base` named, or else to the default branch, which
/// may be a guess.
pub fn destination(repo: &Repo, named: Option<&str>, head: &CommitId) -> Result<Destination> {
    let branch = match named {
        Some(name) => {
            let tip = repo.resolve(name, "--base")?;
            Branch { name: name.to_owned(), is_named: true, ..Branch::at(&tip) }
        }
        None => BranchList::read(repo)?
            .default_branch(head)?
            .ok_or_else(|| repo.missing_history("no default branch was found"))?,
    };
    let base = repo.merge_base(&branch.tip, head, &branch.name)?;
    Ok(Destination { branch, base })
}

/// The default branch of `remote`, as of the last fetch.
pub fn default_branch_of(repo: &Repo, remote: &str, head: &CommitId) -> Result<Option<Branch>> {
    BranchList::read(repo)?.default_of(remote, head)
}

/// Whether a remote that declares no default branch would be taken to have it under this name.
pub fn is_default_name(repo: &Repo, name: &str) -> Result<bool> {
    if USUAL_NAMES.contains(&name) {
        return Ok(true);
    }
    let local = BranchList::read(repo)?.local_default()?;
    Ok(local.is_some_and(|branch| branch.name == name))
}

/// In a fork, the work may have started from another remote's default branch, after `base`. That
/// says nothing of whether the commits in between were reviewed.
pub fn nearest_fork_point(repo: &Repo, base: &CommitId, head: &CommitId) -> Result<CommitId> {
    let mut nearest = base.clone();
    if repo.config.remotes().len() < 2 {
        return Ok(nearest);
    }
    let branches = BranchList::read(repo)?;
    for remote in &branches.remotes {
        let Some(other) = branches.default_of(remote, head)? else {
            continue;
        };
        let Some(fork) = fork_point(repo, &other, head) else {
            continue;
        };
        if fork == nearest || !repo.is_ancestor(&nearest, &fork)? {
            continue;
        }
        // A remote that holds all of the work, or that we push to, is no place to start from.
        if *remote == "upstream" || (fork != *head && !has_pushed_to(repo, &other)?) {
            nearest = fork;
        }
    }
    Ok(nearest)
}

fn fork_point(repo: &Repo, branch: &Branch, head: &CommitId) -> Option<CommitId> {
    repo.merge_base(&branch.tip, head, &branch.name).ok()
}

fn has_pushed_to(repo: &Repo, branch: &Branch) -> Result<bool> {
    let pushed = repo
        .git()
        .args(["rev-list", "--walk-reflogs", "--max-count=1", "--grep-reflog=update by push"])
        .args([&format!("refs/remotes/{}", branch.revision()), "--"])
        .answer()?;
    Ok(pushed.is_some_and(|commit| !commit.is_empty()))
}

/// The local and the remote-tracking branches, among which the default one is looked for.
struct BranchList<'a> {
    repo: &'a Repo,
    refs: Vec<Ref>,
    /// `origin` first.
    remotes: Vec<&'a str>,
}

impl<'a> BranchList<'a> {
    fn read(repo: &'a Repo) -> Result<Self> {
        let refs = all_branches(repo)?;
        let mut remotes = repo.config.remotes();
        // git-svn and some CI jobs fetch into these refs without setting up a remote.
        let has_origin_refs =
            refs.iter().any(|found| found.name.starts_with("refs/remotes/origin/"));
        if has_origin_refs && !remotes.contains(&"origin") {
            remotes.insert(0, "origin");
        }
        Ok(Self { repo, refs, remotes })
    }

    fn default_branch(&self, head: &CommitId) -> Result<Option<Branch>> {
        if self.remotes.is_empty() {
            return self.default_without_remotes();
        }
        let guess = match self.main_remote()? {
            Some(remote) => match self.default_of(remote, head)? {
                Some(branch) => return Ok(Some(branch)),
                None => BaseGuess::Undeclared(remote.to_owned()),
            },
            None => BaseGuess::SeveralRemotes,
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
        let its_refs = self.refs.iter().filter(|found| found.name.starts_with(&prefix));
        if its_refs.filter(|found| found.target.is_none()).count() == 1 {
            return Ok(Some(declared));
        }
        let guess = BaseGuess::WorkingCopy(remote.to_owned());
        Ok(Some(declared.guessed(guess)))
    }

    /// The branch that `HEAD` under `prefix` stands for.
    fn declared(&self, prefix: &str) -> Option<Branch> {
        let declared = self.get(&format!("{prefix}HEAD"))?;
        let is_base_of_another = self.repo.checked_out().is_some_and(|name| name != declared.name);
        if self.is_merely_fetched(&declared.name) && !is_base_of_another {
            return None;
        }
        Some(declared)
    }

    /// The remote's branch with the likeliest name. Where `main` and `master` would give different
    /// bases, that is only a guess.
    fn likely_default_of(&self, remote: &str, head: &CommitId) -> Result<Option<Branch>> {
        let prefix = format!("refs/remotes/{remote}/");
        if let Some(main) = self.get(&format!("{prefix}main"))
            && let Some(master) = self.get(&format!("{prefix}master"))
            && fork_point(self.repo, &main, head) != fork_point(self.repo, &master, head)
        {
            return Ok(Some(main.guessed(BaseGuess::Undeclared(remote.to_owned()))));
        }
        self.with_likely_name(&prefix)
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
        for found in &self.refs {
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
            [other] => Ok(Some(other.clone().guessed(BaseGuess::UnusualNames))),
            _ => Ok(None),
        }
    }

    /// The branch under `prefix` with the likeliest name. The last resort is the name that the
    /// repository began with.
    fn with_likely_name(&self, prefix: &str) -> Result<Option<Branch>> {
        let preferred = self.repo.setting("init.defaultBranch")?;
        let names = USUAL_NAMES.into_iter().chain(preferred.as_deref()).chain(["trunk", "develop"]);
        for name in names {
            if let Some(branch) = self.candidate(prefix, name) {
                return Ok(Some(branch));
            }
        }
        let first = first_branch_ever(&self.repo.root)?;
        Ok(first.and_then(|name| self.candidate(prefix, &name)))
    }

    fn candidate(&self, prefix: &str, name: &str) -> Option<Branch> {
        if self.is_merely_fetched(name) {
            return None;
        }
        self.get(&format!("{prefix}{name}"))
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
        let single = self.repo.config.single_branch();
        single.is_some_and(|(_, only)| only == name) && !USUAL_NAMES.contains(&name)
    }

    /// Where the remote is, if it is a repository on this machine that has files checked out.
    fn working_copy(&self, remote: &str) -> Option<PathBuf> {
        let url = self.repo.config.url(remote)?;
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
    let entries = Git::at(dir)
        .args(["log", "--walk-reflogs", "--glob=refs/heads", "--format=%gD", "--no-show-signature"])
        .args(["--basic-regexp", "--grep-reflog=^commit (initial)"])
        .answer()?
        .unwrap_or_default();
    let oldest = entries.lines().last().unwrap_or_default();
    let (reference, _) = oldest.rsplit_once("@{").unwrap_or_default();
    Ok(reference.strip_prefix("refs/heads/").map(str::to_owned))
}
