//! `implement verify` and `implement share`: whether a commit has passed, and telling other clones so. No
//! model is called.

use super::context::Context;
use crate::base::Result;
use crate::git;
use crate::review;
use crate::verdicts::{self, History, Shared, Verification, VerifyRequest};

pub fn verify(context: &Context, request: &VerifyRequest) -> Result<Verification> {
    verdicts::verify(&context.repo()?, request)
}

/// Shares the verdicts on the branch that is checked out.
pub fn share(context: &Context, remote: Option<&str>, base: Option<&str>) -> Result<Shared> {
    review::ensure_person("sign and share verdicts")?;
    let repo = context.repo()?;
    let head = repo.head()?;
    let remote = repo.remote(remote)?;
    let base = git::destination(&repo, base, &head.commit)?.base;
    verdicts::share(&History::load(&repo)?, &repo, remote, head, &base)
}
