//! `implement verify` and `implement share`: whether a commit has passed, and telling other clones so. No
//! model is called.

use super::context::Context;
use crate::base::Result;
use crate::review;
use crate::verdicts::{History, Policy, Shared, Verification, VerifyOptions};

/// What to verify, and how.
pub struct VerifyRequest {
    pub revision: String,
    /// The target, if it is not the default branch.
    pub base: Option<String>,
    pub config_ref: Option<String>,
    pub options: VerifyOptions,
    /// Whether the verdicts that a remote has count too.
    pub shared: bool,
    pub remote: Option<String>,
}

pub fn verify(context: &Context, request: &VerifyRequest) -> Result<Verification> {
    let repo = context.repo()?;
    let commit = repo.resolve(&request.revision, "the revision")?;
    let target = repo.destination(request.base.as_deref(), &commit)?;
    target.branch.ensure_certain("name the target with --base REV")?;
    let policy = Policy::of(&repo, &target.branch, request.config_ref.as_deref())?;
    let mut history = History::load(&repo)?;
    let mut options = request.options;
    if request.shared {
        let remote = repo.remote(request.remote.as_deref())?;
        history.fetch(&repo, remote, &policy, &commit)?;
        options.carry = true;
    }
    history.verify(&repo, &commit, &target.base, &policy, options)
}

/// Shares the verdicts on the branch that is checked out.
pub fn share(context: &Context, remote: Option<&str>, base: Option<&str>) -> Result<Shared> {
    review::ensure_person("sign and share verdicts")?;
    let repo = context.repo()?;
    let head = repo.head()?;
    let remote = repo.remote(remote)?;
    let base = repo.destination(base, &head.commit)?.base;
    History::load(&repo)?.share(&repo, remote, head, &base)
}
