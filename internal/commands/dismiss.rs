//! `implement dismiss` and `implement answer`: a person's rulings on findings.

use super::context::Context;
use super::runs::{read_view, select_own};
use crate::base::{Error, FindingId, Result, RunId, Stage};
use crate::git::Repo;
use crate::review::{self, InForce, Undo};
use crate::run::store::RunDir;
use crate::run::{self, Choice, Stored};
use crate::verdicts;
use crate::verdicts::RunView;

pub fn dismiss(
    context: &Context,
    run: Option<&RunId>,
    ids: &[FindingId],
    reason: &str,
) -> Result<RunView> {
    review::ensure_person("dismiss a finding")?;
    let repo = context.repo()?;
    let reason = required(reason, "the reason", "say why with --reason TEXT")?;
    let dir = select_own(&repo, run, Choice::Review)?;
    review::dismiss(&repo, &dir, ids, reason, &context.reporter)?;
    read_view(&context.repo()?, &dir)
}

/// Takes dismissals back, and returns the branch's run if it has one.
pub fn undo(context: &Context, run: Option<&RunId>, what: &[Undo]) -> Result<Option<RunView>> {
    review::ensure_person("take a dismissal back")?;
    let repo = context.repo()?;
    let dir = own_review(&repo, run)?;
    let ended = review::undo(&repo, dir.as_ref(), what, &context.reporter)?;
    context.warn_all(&verdicts::outdated_shares(&repo));
    match ended {
        Some(ended) => read_view(&context.repo()?, &ended.dir).map(Some),
        None => Ok(None),
    }
}

pub fn answer(
    context: &Context,
    run: Option<&RunId>,
    id: FindingId,
    text: &str,
) -> Result<RunView> {
    review::ensure_person("answer a question")?;
    let repo = context.repo()?;
    let text = required(text, "the answer", "give it after the id, in quotes")?;
    let dir = select_own(&repo, run, Choice::Review)?;
    review::answer(&repo, &dir, id, text, &context.reporter)?;
    read_view(&context.repo()?, &dir)
}

/// The dismissals that hold for the branch: for its run's last commit, unless the branch has moved on.
pub fn dismissals(context: &Context, run: Option<&RunId>) -> Result<Vec<InForce>> {
    let repo = context.repo()?;
    if let Some(dir) = own_review(&repo, run)? {
        let view = read_view(&repo, &dir)?;
        if let Stored::Validate(run) = &view.record
            && view.moved_to.is_none()
        {
            return review::in_force(&repo, Some(run));
        }
    }
    review::in_force(&repo, None)
}

/// The review that was named, or else this branch's, if it has one.
fn own_review(repo: &Repo, run: Option<&RunId>) -> Result<Option<RunDir>> {
    Ok(run::select(repo, run, Choice::Review)?.and_then(|selected| selected.own().ok()))
}

fn required<'a>(words: &'a str, what: &str, hint: &str) -> Result<&'a str> {
    let words = words.trim();
    if words.is_empty() {
        return Err(Error::refused(Stage::Usage, format!("{what} is empty"), hint));
    }
    Ok(words)
}
