//! `implement fix`: more fix rounds for a review that has failed.

use super::context::Context;
use super::runs::select;
use crate::base::Result;
use crate::review::{self, Request};
use crate::run::{Choice, Ended};

pub(super) async fn fix(context: &Context, request: &Request) -> Result<Ended> {
    let repo = context.repo()?;
    let dir = select(context, &repo, request.run.as_ref(), Choice::Branch)?;
    review::extend(&repo, &dir, request, &context.reporter).await
}
