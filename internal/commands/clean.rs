//! `implement clean`: removes our checkouts, landed branches and old briefs.

use super::context::Context;
use super::runs::select_own;
use crate::base::Result;
use crate::review::{self, Cleaned, Cleaning};
use crate::run::Choice;

pub fn clean(context: &Context, asked: Cleaning) -> Result<Cleaned> {
    let repo = context.repo()?;
    let named = asked.only.map(|id| select_own(&repo, Some(id), Choice::Any)).transpose()?;
    let only = named.as_ref().map(|dir| &dir.id);
    review::clean(&repo, Cleaning { only, ..asked })
}
