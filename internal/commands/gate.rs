//! The gate in git: whether commits have passed, and sharing that. No model is called.

use super::Engine;
use crate::base::{CommitId, Error, Result, Stage, text};
use crate::git::{Branch, Repo, side_by_side};
use crate::verdicts::{History, Policy, Shared, Verification, VerifyOptions};

/// What to verify, and how.
pub struct VerifyRequest {
    pub revision: String,
    /// The target, if it is not the default branch.
    pub base: Option<String>,
    pub config_ref: Option<String>,
    pub rigour: VerifyOptions,
    /// Whether the verdicts that a remote has count too.
    pub shared: bool,
    pub remote: Option<String>,
}

/// Refs that hold no work.
const UNGUARDED: [&str; 2] = ["refs/notes/", "refs/abcd/"];

impl Engine {
    pub fn verify(&self, inquiry: &VerifyRequest) -> Result<Verification> {
        let repo = self.repo()?;
        let range_and_policy = || -> Result<_> {
            let commit = repo.resolve(&inquiry.revision, "the revision")?;
            let target = repo.destination(inquiry.base.as_deref(), &commit)?;
            target.branch.ensure_certain("name the target with --base REV")?;
            let policy = Policy::of(&repo, &target.branch, inquiry.config_ref.as_deref())?;
            Ok((target.base, commit, policy))
        };
        let (asked, history) = side_by_side(range_and_policy, || History::load(&repo));
        let ((base, commit, policy), mut history) = (asked?, history?);
        let mut rigour = inquiry.rigour;
        if inquiry.shared {
            history.fetch(&repo, repo.remote(inquiry.remote.as_deref())?, &policy, &commit)?;
            rigour.carry = true;
        }
        history.verify(&repo, &commit, &base, &policy, rigour)
    }

    /// Shares the verdicts on the branch that is checked out.
    pub fn share(&self, remote: Option<&str>, base: Option<&str>) -> Result<Shared> {
        crate::review::ensure_person("sign and share verdicts")?;
        let repo = self.repo()?;
        let (head, remote) = (repo.head()?, repo.remote(remote)?);
        let base = repo.destination(base, &head.commit)?.base;
        History::load(&repo)?.share(&repo, remote, head, &base)
    }

    /// Verifies each commit in `refs`, the list that git gives a pre-push hook. `remote` is the name or
    /// the address that is pushed to, if the hook has passed it on.
    pub fn verify_push(
        &self,
        remote: Option<&str>,
        refs: &str,
    ) -> Result<Vec<(String, Verification)>> {
        let repo = self.repo()?;
        let history = History::load(&repo)?;
        let remotes = possible_remotes(&repo, remote);
        let mut results = Vec::new();
        for line in refs.lines().filter(|line| !line.trim().is_empty()) {
            let Some(push) = Push::read(&repo, line)? else {
                continue;
            };
            let mut verifications = Vec::new();
            for remote in &remotes {
                verifications.extend(push.verify(&repo, &history, *remote)?);
            }
            let Some(mut worst) = verifications.into_iter().min_by_key(|result| result.verified)
            else {
                continue;
            };
            if !worst.verified && remotes.len() > 1 {
                worst.notes.push(UNNAMED_REMOTE.to_owned());
            }
            results.push((push.name.to_owned(), worst));
        }
        Ok(results)
    }
}

const UNNAMED_REMOTE: &str = "the hook did not say which remote this is for, so it is verified for all of them; \
    run `implement hook install` again, or have your own hook pass on its arguments";

/// The remotes that a push to `target` may be for. `None` is an address that no remote has.
fn possible_remotes<'a>(repo: &'a Repo, target: Option<&str>) -> Vec<Option<&'a str>> {
    let remotes = repo.wiring.remotes();
    match target {
        Some(target) => {
            let is_target =
                |remote: &&str| *remote == target || repo.wiring.url(remote) == Some(target);
            vec![remotes.into_iter().find(is_target)]
        }
        None if remotes.is_empty() => vec![None],
        None => remotes.into_iter().map(Some).collect(),
    }
}

/// One ref of a push.
struct Push<'a> {
    /// The branch, or the full name of any other ref.
    name: &'a str,
    commit: CommitId,
    /// What the remote holds under that name now.
    theirs: Option<&'a str>,
}

/// Git writes zeros for a ref that does not exist.
fn is_absent(id: &str) -> bool {
    id.bytes().all(|digit| digit == b'0')
}

impl<'a> Push<'a> {
    /// `None` for a line that adds no work to the remote.
    fn read(repo: &Repo, line: &'a str) -> Result<Option<Self>> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [_, .., ours, reference, theirs] = words[..] else {
            let line = text::one_line(line, 200);
            return Err(Error::refused(
                Stage::Usage,
                format!("`{line}` is not a line of git's list of refs"),
                "pass on what git gives the hook, unchanged",
            ));
        };
        if is_absent(ours) || UNGUARDED.iter().any(|start| reference.starts_with(start)) {
            return Ok(None);
        }
        let Some(commit) = repo.find(ours)? else {
            return Err(Error::refused(
                Stage::Repository,
                format!(
                    "{reference} would hold something other than a commit, which no review covers"
                ),
                "if you mean that, push it with --no-verify",
            ));
        };
        Ok(Some(Self {
            name: reference.strip_prefix("refs/heads/").unwrap_or(reference),
            commit,
            theirs: Some(theirs).filter(|id| !is_absent(id)),
        }))
    }

    /// Verifies all that the default branch of `remote` lacks. `None` if it lacks nothing.
    fn verify(
        &self,
        repo: &Repo,
        history: &History,
        remote: Option<&str>,
    ) -> Result<Option<Verification>> {
        let commit = &self.commit;
        let (target, base) = match self.target(repo, remote)? {
            Some(target) => {
                let base = repo.merge_base(&target.tip, commit, &target.name)?;
                (target, base)
            }
            None => match repo.empty_root(commit)? {
                Some(root) => (Branch::at(commit), root),
                None => return first_push(repo, commit).map(Some),
            },
        };
        if base == *commit {
            return Ok(None);
        }
        let policy = Policy::of(repo, &target, None)?;
        let rigour = VerifyOptions { carry: true, ..VerifyOptions::default() };
        history.verify(repo, commit, &base, &policy, rigour).map(Some)
    }

    /// The remote's default branch, if it is known to have one.
    fn target(&self, repo: &Repo, remote: Option<&str>) -> Result<Option<Branch>> {
        let fetched = match remote {
            Some(remote) => repo.default_branch_of(remote, &self.commit)?,
            None => None,
        };
        let Some(branch) = fetched else {
            if !repo.is_default_name(self.name)? {
                return Ok(None);
            }
            return Ok(self.their_tip(repo)?.as_ref().map(Branch::at));
        };
        if branch.name == self.name && branch.remote.as_deref() == remote {
            // Git has just asked the remote, while the tracking ref may be out of date.
            return Ok(self.their_tip(repo)?.map(|tip| Branch { tip, ..branch }));
        }
        branch.ensure_certain("push with --no-verify")?;
        Ok(Some(branch))
    }

    fn their_tip(&self, repo: &Repo) -> Result<Option<CommitId>> {
        let Some(theirs) = self.theirs else {
            return Ok(None);
        };
        match repo.find(theirs)? {
            Some(tip) => Ok(Some(tip)),
            None => Err(Error::refused(
                Stage::Repository,
                format!(
                    "the remote's {} has commits that are not here, so there is no base to verify from",
                    self.name
                ),
                "fetch from that remote, and push again",
            )),
        }
    }
}

/// A review needs a base, so none can cover the files of a first commit.
fn first_push(repo: &Repo, commit: &CommitId) -> Result<Verification> {
    Verification::without_base(
        repo,
        commit,
        "would bring its whole history, which no review covers, to a remote that has no default branch as far as is known here",
        "if the remote has one, fetch it and push again; if this is its first push, use `git push --no-verify`",
    )
}
