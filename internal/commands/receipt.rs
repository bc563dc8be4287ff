//! Handing back an answer that a run waits for: `implement receipt`, and a person's vote on the page.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::context::Context;
use super::retry::{Resumption, resume};
use super::runs::{no_run, view, view_after};
use crate::agents::HandedBack;
use crate::agents::answers::Ballot;
use crate::base::{Error, Result, RunId, Stage};
use crate::checkout::Checkout;
use crate::git::Repo;
use crate::measure::calibrate;
use crate::pipeline;
use crate::review;
use crate::run::store::{Home, RunDir, Store};
use crate::run::{self, Choice, Stored};
use crate::verdicts::RunView;

/// What became of a return that was handed back.
pub struct Receipt {
    pub view: RunView,
    pub verdict: Option<String>,
    /// Why it was not taken.
    pub problem: Option<String>,
    /// Whether it is asked for once more.
    pub is_awaited: bool,
}

/// Takes back the return that is awaited at `path`. `read` reads it, given where it should be, and is
/// called only if it is awaited.
pub async fn receive(
    context: &Context,
    run: Option<&RunId>,
    path: &Path,
    read: impl FnOnce(&Path) -> Result<HandedBack>,
) -> Result<Receipt> {
    let repo = users_repo(context)?;
    let (dir, path) = locate(context, &repo, run, path)?;
    let full_path = dir.path.join(&path);
    let reporter = &context.reporter;
    let ended = match run::load(&dir)? {
        Stored::Validate(_) => {
            review::receive(&repo, &dir, &path, || read(&full_path), reporter).await?
        }
        Stored::Pipeline(record) => {
            let is_vote = record.is_persons_vote(&path);
            let read = || if is_vote { as_vote(read(&full_path)?) } else { read(&full_path) };
            pipeline::receive(&repo, &dir, &path, read, reporter).await?
        }
    };
    let view = view_after(&repo, ended)?;
    let seat = view.seat_at(&full_path);
    Ok(Receipt {
        verdict: seat.and_then(|(_, verdict)| verdict).map(str::to_owned),
        problem: seat.and_then(|(agent, _)| agent.error.clone()),
        is_awaited: view.record.awaiting().iter().any(|entry| entry.return_path == full_path),
        view,
    })
}

/// What a person has handed back as a vote, as a typed return. It may be one already.
fn as_vote(handed: HandedBack) -> Result<HandedBack> {
    if serde_json::from_str(&handed.text).is_ok_and(|value: Value| value.is_object()) {
        return Ok(handed);
    }
    Ok(HandedBack { text: Ballot::parse(&handed.text)?.to_return(), ..handed })
}

/// Takes back the return at `path` if that is a calibration's, and says whether it is.
pub fn receive_for_a_calibration(
    context: &Context,
    path: &Path,
    read: impl FnOnce(&Path) -> Result<HandedBack>,
) -> Result<bool> {
    calibrate::receive(&Home::locate()?, &context.dir.join(path), read, &context.reporter)
}

/// The user's repository, even for a host that types its command inside our checkout.
fn users_repo(context: &Context) -> Result<Repo> {
    let repo = context.repo()?;
    if Home::locate()?.is_checkout(&repo.root)
        && let Some(root) = Checkout::worktree_of(&repo.root)
    {
        return Repo::discover(&root);
    }
    Ok(repo)
}

/// The run that a return is for, and the return's path inside that run's directory.
fn locate(
    context: &Context,
    repo: &Repo,
    run: Option<&RunId>,
    path: &Path,
) -> Result<(RunDir, PathBuf)> {
    if let Some((dir, inside)) = run_containing(repo, &context.dir.join(path))
        && run.is_none_or(|id| *id == dir.id)
    {
        return Ok((dir, inside));
    }
    match run::select(repo, run, Choice::Any)? {
        Some(selected) => Ok((selected.dir, path.to_owned())),
        None => Err(Error { stage: Stage::Receipt, ..no_run(Choice::Any) }),
    }
}

fn run_containing(repo: &Repo, path: &Path) -> Option<(RunDir, PathBuf)> {
    let real = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
    let dir = Store::new(&repo.common_dir).containing(&real)?;
    let inside = real.strip_prefix(dir.path.canonicalize().ok()?).ok()?;
    Some((dir, inside.to_owned()))
}

/// Hands in the vote or the text of the person whom a pipeline waits for, and lets the run go on in the
/// background. `seat` is the name of the awaited return, so that a late answer cannot count for a later
/// draft.
pub async fn vote(
    context: &Context,
    run: &RunId,
    seat: Option<&str>,
    approves: Option<bool>,
    text: &str,
) -> Result<RunId> {
    let Stored::Pipeline(record) = view(context, Some(run))?.record else {
        return Err(no_run(Choice::Pipeline));
    };
    let awaited = record
        .for_a_person()
        .filter(|(entry, _)| seat.is_none_or(|seat| entry.return_path.ends_with(seat)));
    let Some((entry, is_vote)) = awaited else {
        let message = format!("run {run} does not wait for that answer");
        return Err(Error::refused(Stage::State, message, "look at the run again"));
    };
    let text = match approves {
        Some(approves) if is_vote => Ballot::new(approves, text)?.to_return(),
        _ if !is_vote && !text.trim().is_empty() => text.to_owned(),
        _ => {
            let hint = "give `approve` for a vote, and `text` for a text";
            return Err(Error::refused(Stage::Usage, "the answer is empty", hint));
        }
    };
    let repo = context.repo()?;
    pipeline::ensure_current(&repo, &Store::new(&repo.common_dir).dir(run).read_plan()?, &record)?;
    let answer = HandedBack { text, ..HandedBack::default() };
    receive(context, Some(run), &entry.return_path, |_| Ok(answer)).await?;
    resume(context, run, &Resumption::default())
}
