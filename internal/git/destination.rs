//! The branch that work is to be merged into, and where the work left it.

use super::landing::is_fix_branch;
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

impl Branch {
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
        let found = self.first_of(&["HEAD", "main", "master"])?;
        if !found.is_empty() {
            return Ok(found);
        }
        let preferred = self.setting("init.defaultBranch")?;
        let found =
            self.first_of(&[preferred.as_deref().unwrap_or("trunk"), "trunk", "develop"])?;
        if !found.is_empty() {
            return Ok(found);
        }
        let (mut locals, first) = (
            self.refs(["refs/heads/".to_owned()])?,
            self.first_branch_ever()?,
        );
        locals.retain(|(reference, _)| !is_fix_branch(reference));
        if locals
            .iter()
            .any(|(reference, _)| Some(reference) == first.as_ref())
        {
            locals.retain(|(reference, _)| Some(reference) == first.as_ref());
        } else {
            let current = self.head()?.branch.as_ref();
            locals.retain(|(_, it)| Some(&it.name) != current && self.wiring.remotes().is_empty());
        }
        let is_clear = locals.len() == 1;
        Ok(locals
            .into_iter()
            .filter(|_| is_clear)
            .map(|(_, it)| it)
            .collect())
    }

    /// The first of `names` at each remote, or else among the local branches.
    fn first_of(&self, names: &[&str]) -> Result<Vec<Branch>> {
        let patterns = |name| {
            [
                format!("refs/remotes/*/{name}"),
                format!("refs/heads/{name}"),
            ]
        };
        // A pattern also matches what lies below it, such as `refs/heads/main/old`.
        let placed = |(reference, branch): (String, Branch)| {
            let place = names
                .iter()
                .position(|name| reference.ends_with(&format!("/{name}")))?;
            (!self.is_merely_fetched(&branch)).then_some((place, branch))
        };
        let found = self.refs(names.iter().flat_map(patterns))?;
        let mut found: Vec<(usize, Branch)> = found.into_iter().filter_map(placed).collect();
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
        Ok(found.into_iter().map(|(_, it)| it).collect())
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

    fn refs(&self, patterns: impl IntoIterator<Item = String>) -> Result<Vec<(String, Branch)>> {
        let git = self.git().args([
            "for-each-ref",
            "--format=%(objectname) %(refname) %(symref)",
        ]);
        let parse = |line: &str| {
            let mut words = line.split_whitespace();
            let (tip, reference, target) =
                (words.next()?.parse().ok()?, words.next()?, words.next());
            let real = target.unwrap_or(reference);
            let (remote, name) = match real.strip_prefix("refs/remotes/") {
                Some(rest) => rest
                    .split_once('/')
                    .map(|(remote, name)| (Some(remote), name))?,
                None => (None, real.strip_prefix("refs/heads/")?),
            };
            let branch = Branch {
                name: name.to_owned(),
                remote: remote.map(str::to_owned),
                tip,
                is_named: false,
                is_declared: target.is_some(),
            };
            Some((reference.to_owned(), branch))
        };
        Ok(git
            .args(patterns)
            .text()?
            .lines()
            .filter_map(parse)
            .collect())
    }
}
