//! The branch that work is to be merged into, and where the work left it.

use super::landing::is_fix_branch;
use super::refs::{Ref, Wanted};
use super::repo::Repo;
use crate::shared::{CommitId, Result};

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
    /// Whether its remote names it as the default.
    is_declared: bool,
}

/// The remote of the branch with the full name `reference`, and its own name.
fn split(reference: &str) -> Option<(Option<&str>, &str)> {
    match reference.strip_prefix("refs/remotes/") {
        Some(rest) => rest
            .split_once('/')
            .map(|(remote, name)| (Some(remote), name)),
        None => Some((None, reference.strip_prefix("refs/heads/")?)),
    }
}

impl Branch {
    /// The branch that `found` is, or stands for.
    fn of(found: &Ref) -> Option<Self> {
        let (remote, name) = split(found.target.as_ref().unwrap_or(&found.name))?;
        Some(Self {
            name: name.to_owned(),
            remote: remote.map(str::to_owned),
            tip: found.id.parse().ok()?,
            is_named: false,
            is_declared: found.target.is_some(),
        })
    }

    /// As one would type it: `origin/main`.
    pub fn revision(&self) -> String {
        match &self.remote {
            Some(remote) => format!("{remote}/{}", self.name),
            None => self.name.clone(),
        }
    }
}

impl Repo {
    /// Where `head` is going: to the revision that `--base` named, or else to the default branch.
    pub fn destination(&self, named: Option<&str>, head: &CommitId) -> Result<Destination> {
        let branches = match named {
            Some(name) => vec![Branch {
                name: name.to_owned(),
                remote: None,
                tip: self.resolve(name, "--base")?,
                is_named: true,
                is_declared: false,
            }],
            None => self.default_branches()?,
        };
        let mut branches = branches.into_iter();
        let branch = branches
            .next()
            .ok_or_else(|| self.missing_history("no default branch was found"))?;
        let mut base = self.merge_base(&branch.tip, head, &branch.name)?;
        // In a fork, the work may have started from another remote. One that holds all of the work, or
        // that we push to, is no place to start from, unless it is called the upstream.
        for other in branches {
            if let Ok(nearer) = self.merge_base(&other.tip, head, &other.name)
                && nearer != base
                && (other.remote.as_deref() == Some("upstream")
                    || nearer != *head && !self.has_pushed_to(&other)?)
                && self.is_ancestor(&base, &nearer)?
            {
                base = nearer;
            }
        }
        Ok(Destination { branch, base })
    }

    fn has_pushed_to(&self, branch: &Branch) -> Result<bool> {
        let git = self.git().args([
            "rev-list",
            "--walk-reflogs",
            "--max-count=1",
            "--grep-reflog=update by push",
        ]);
        let pushed = git
            .args([&format!("refs/remotes/{}", branch.revision()), "--"])
            .answer()?;
        Ok(pushed.is_some_and(|it| !it.is_empty()))
    }

    /// Each remote's default, `origin` first. Without those: a local branch with a likely name, else
    /// the one that the repository began on or, if it has no remote, the only other one.
    fn default_branches(&self) -> Result<Vec<Branch>> {
        let refs = self.refs(Wanted::Branches)?;
        let found = self.first_of(&refs, &["HEAD", "main", "master"]);
        if !found.is_empty() {
            return Ok(found);
        }
        let preferred = self.setting("init.defaultBranch")?;
        let names = [preferred.as_deref().unwrap_or("trunk"), "trunk", "develop"];
        let found = self.first_of(&refs, &names);
        if !found.is_empty() {
            return Ok(found);
        }
        let is_local = |it: &&Ref| it.name.starts_with("refs/heads/") && !is_fix_branch(&it.name);
        let (mut locals, first) = (refs.iter().filter(is_local), self.first_branch_ever()?);
        let others = locals.clone().filter_map(Branch::of);
        if let Some(first) = locals.find(|it| Some(&it.name) == first.as_ref()) {
            return Ok(Vec::from_iter(Branch::of(first)));
        }
        let current = self.head()?.branch.as_ref();
        let others = Vec::from_iter(others.filter(|it| Some(&it.name) != current));
        let is_clear = others.len() == 1 && self.wiring.remotes().is_empty();
        Ok(if is_clear { others } else { Vec::new() })
    }

    /// The first of `names` at each remote, or else among the local branches.
    fn first_of(&self, refs: &[Ref], names: &[&str]) -> Vec<Branch> {
        let placed = |found: &Ref| {
            let (_, name) = split(&found.name)?;
            let place = names.iter().position(|it| *it == name)?;
            let branch = Branch::of(found)?;
            (!self.is_merely_fetched(&branch)).then_some((place, branch))
        };
        let mut found: Vec<(usize, Branch)> = refs.iter().filter_map(placed).collect();
        if found.iter().any(|(_, it)| it.remote.is_some()) {
            found.retain(|(_, it)| it.remote.is_some());
        }
        found.sort_by_key(|(place, it)| {
            (
                it.remote.as_deref() != Some("origin"),
                it.remote.clone(),
                *place,
            )
        });
        found.dedup_by_key(|(_, it)| it.remote.clone());
        found.into_iter().map(|(_, it)| it).collect()
    }

    /// A branch is not the default just because no other was fetched.
    fn is_merely_fetched(&self, branch: &Branch) -> bool {
        let current = self.head().ok().and_then(|head| head.branch.as_ref());
        let is_base_of_another = branch.is_declared && current.is_some_and(|it| *it != branch.name);
        self.wiring
            .single_branch()
            .is_some_and(|(_, only)| only == branch.name)
            && !matches!(&*branch.name, "main" | "master")
            && !is_base_of_another
    }

    /// The ref that took the repository's first commit, for as long as its reflog remembers.
    fn first_branch_ever(&self) -> Result<Option<String>> {
        let git = self
            .git()
            .args(["log", "--walk-reflogs", "--glob=refs/heads", "--format=%gD"]);
        let git = git.args([
            "--no-show-signature",
            "--basic-regexp",
            "--grep-reflog=^commit (initial)",
        ]);
        let entries = git.answer()?.unwrap_or_default();
        let oldest = entries
            .lines()
            .last()
            .and_then(|entry| entry.rsplit_once("@{"));
        Ok(oldest.map(|(reference, _)| reference.to_owned()))
    }
}
