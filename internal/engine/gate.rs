//! The gate in git: whether commits have passed, and sharing that. No model is called.

use super::Engine;
use crate::git::{Destination, Repo, side_by_side};
use crate::shared::{CommitId, Error, Result, Stage, text};
use crate::verdicts::{History, Policy, Rigour, Shared, Verification};

/// What to verify, and how.
pub struct Inquiry {
    pub revision: String,
    /// The target, if it is not the default branch.
    pub base: Option<String>,
    pub config_ref: Option<String>,
    pub rigour: Rigour,
    /// Whether the verdicts that a remote has count too.
    pub shared: bool,
    pub remote: Option<String>,
}

/// Refs that hold no work.
const UNGUARDED: [&str; 2] = ["refs/notes/", "refs/abcd/"];

impl Engine {
    pub fn verify(&self, inquiry: &Inquiry) -> Result<Verification> {
        let repo = self.repo()?;
        let range_and_policy = || -> Result<_> {
            let commit = repo.resolve(&inquiry.revision, "the revision")?;
            let target = repo.destination(inquiry.base.as_deref(), &commit)?;
            let policy = Policy::of(&repo, &target.branch, inquiry.config_ref.as_deref())?;
            Ok((target.base, commit, policy))
        };
        let (asked, history) = side_by_side(range_and_policy, || History::load(&repo));
        let ((base, commit, policy), mut history) = (asked?, history?);
        let mut rigour = inquiry.rigour;
        if inquiry.shared {
            history.fetch(
                &repo,
                repo.remote(inquiry.remote.as_deref())?,
                &policy,
                &commit,
            )?;
            rigour.carry = true;
        }
        history.verify(&repo, &commit, &base, &policy, rigour)
    }

    /// Shares the verdicts on the branch that is checked out.
    pub fn share(&self, remote: Option<&str>, base: Option<&str>) -> Result<Shared> {
        crate::validate::ensure_person("sign and share verdicts")?;
        let repo = self.repo()?;
        let (head, remote) = (repo.head()?, repo.remote(remote)?);
        let base = repo.destination(base, &head.commit)?.base;
        History::load(&repo)?.share(&repo, remote, head, &base)
    }

    /// Verifies each commit in `refs`, the list that git gives a pre-push hook.
    pub fn verify_push(&self, refs: &str) -> Result<Vec<(String, Verification)>> {
        let repo = &self.repo()?;
        let (history, mut results) = (History::load(repo)?, Vec::new());
        for line in refs.lines().filter(|line| !line.trim().is_empty()) {
            let [_, .., ours, reference, theirs] = line.split_whitespace().collect::<Vec<_>>()[..]
            else {
                let message = format!(
                    "`{}` is not a line of git's list of refs",
                    text::one_line(line, 200)
                );
                return Err(Error::refused(
                    Stage::Usage,
                    message,
                    "pass on what git gives the hook, unchanged",
                ));
            };
            let is_deletion = ours.bytes().all(|digit| digit == b'0');
            if is_deletion || UNGUARDED.iter().any(|it| reference.starts_with(it)) {
                continue;
            }
            let commit = repo.find(ours)?.ok_or_else(|| {
                let message = format!(
                    "{reference} would hold something other than a commit, which no review covers"
                );
                Error::refused(
                    Stage::Repository,
                    message,
                    "if you mean that, push it with --no-verify",
                )
            })?;
            let name = reference.strip_prefix("refs/heads/").unwrap_or(reference);
            if let Some(Destination { branch, base }) = unpublished(repo, name, &commit, theirs)? {
                let (policy, rigour) = (
                    Policy::of(repo, &branch, None)?,
                    Rigour {
                        carry: true,
                        ..Rigour::default()
                    },
                );
                results.push((
                    name.to_owned(),
                    history.verify(repo, &commit, &base, &policy, rigour)?,
                ));
            }
        }
        Ok(results)
    }
}

/// Where a commit that is pushed to `name` is going; `None` if the remote's default branch has it.
/// `theirs` is what the remote holds under that name.
fn unpublished(
    repo: &Repo,
    name: &str,
    commit: &CommitId,
    theirs: &str,
) -> Result<Option<Destination>> {
    let mut destination = repo.destination(None, commit)?;
    let mut is_published = destination.branch.remote.is_some();
    if name == destination.branch.name
        && let Some(tip) = repo.find(theirs)?
    {
        destination.base = repo.merge_base(&tip, commit, name)?;
        (destination.branch.tip, is_published) = (tip, true);
    }
    Ok(Some(destination).filter(|it| !(is_published && it.base == *commit)))
}
