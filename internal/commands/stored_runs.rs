//! Looking at stored runs, and the changes to them that call no model.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Engine;
use crate::agents::{self, HandedBack};
use crate::base::{CommitId, Error, FindingId, Result, RunId, Stage};
use crate::checkout::Checkout;
use crate::git::Repo;
use crate::pipeline::{self, Pipeline};
use crate::report;
use crate::review::{self, Cleaned, Cleaning, Review};
use crate::run::store::{Home, RunDir, Store};
use crate::run::{self, Choice, Ended, Kind, Marking, Run, RunView, Status, Stored, Subject};

/// A line of the list of runs.
#[derive(Serialize)]
pub struct RunSummary {
    pub run: RunId,
    pub kind: Kind,
    pub status: Status,
    /// The branch, or the pipeline's id.
    pub branch: Option<String>,
    pub head: Option<CommitId>,
    pub rounds: usize,
    /// How many of its findings stand.
    pub standing: usize,
    pub cost_usd: Option<f64>,
    /// Whether it is a pipeline whose arbiter left sections to a person.
    pub needs_human_review: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Everything, for scripts and `implement stats`
    Json,
    /// A pull request comment
    #[value(alias = "md")]
    Markdown,
    /// Findings on the diff, for code scanning or an editor
    Sarif,
    /// One self-contained page
    Html,
}

pub enum Report {
    Record(Stored),
    Json(serde_json::Value),
    Text(String),
}

/// What became of a return that was handed back.
pub struct Receipt {
    pub view: RunView,
    pub verdict: Option<String>,
    /// Why it was not taken.
    pub problem: Option<String>,
    /// Whether it is asked for once more.
    pub is_awaited: bool,
}

pub(super) fn view_of(Ended { dir, record, handed }: Ended) -> RunView {
    let position = record.awaiting().iter().position(|it| Some(it) == handed.as_ref());
    let record = record.published(&dir.path);
    RunView {
        doubt: None,
        handed: position.map(|position| record.awaiting()[position].clone()),
        record,
        moved_to: None,
        request: Vec::new(),
        is_driven: false,
    }
}

pub(super) fn no_run(choice: Choice) -> Error {
    let (what, hint) = match choice {
        Choice::Pipeline => ("pipeline run", "`implement pipeline run NAME` starts one"),
        Choice::Any | Choice::Review | Choice::Branch => ("run", "`implement` starts one"),
    };
    Error::refused(Stage::State, format!("this worktree has no {what} yet"), hint)
}

impl Engine {
    /// The run that a command acts on, with a warning if that is another branch's.
    pub(super) fn select(
        &self,
        repo: &Repo,
        run: Option<&RunId>,
        choice: Choice,
    ) -> Result<RunDir> {
        self.select_if_any(repo, run, choice)?.ok_or_else(|| no_run(choice))
    }

    fn select_if_any(
        &self,
        repo: &Repo,
        run: Option<&RunId>,
        choice: Choice,
    ) -> Result<Option<RunDir>> {
        let Some(selected) = run::select(repo, run, choice)? else {
            return Ok(None);
        };
        if let Some(mismatch) = selected.mismatch {
            self.reporter
                .warn(format!("{mismatch}; `implement status --all` lists the runs for --run"));
        }
        Ok(Some(selected.dir))
    }

    /// A run as it stands. It takes no lock and writes nothing.
    pub fn view(&self, run: Option<&RunId>) -> Result<RunView> {
        self.find(run)?.ok_or_else(|| no_run(Choice::Any))
    }

    /// [`Self::view`], or `None` if the worktree has no run yet.
    pub fn find(&self, run: Option<&RunId>) -> Result<Option<RunView>> {
        let repo = self.repo()?;
        let dir = self.select_if_any(&repo, run, Choice::Any)?;
        dir.map(|dir| Self::read(&repo, &dir)).transpose()
    }

    fn read(repo: &Repo, dir: &RunDir) -> Result<RunView> {
        let (mut record, mut moved) = (run::load(dir)?, None);
        if let Stored::Validate(run) = &mut record {
            review::recall_findings(repo, dir, run)?;
            moved = moved_to(repo, run)?;
        }
        Ok(RunView {
            is_driven: record.status().is_open() && run::is_driven(dir),
            record: record.published(&dir.path),
            moved_to: moved,
            doubt: None,
            request: match record {
                Stored::Pipeline(_) => pipeline::request_of(dir).unwrap_or_default(),
                Stored::Validate(_) => Vec::new(),
            },
            handed: None,
        })
    }

    pub fn report(&self, run: Option<&RunId>, format: Format) -> Result<Report> {
        let repo = self.repo()?;
        // A report is passed on, where a warning that it is another branch's would not follow it.
        let dir = match format {
            Format::Json => self.select(&repo, run, Choice::Any)?,
            _ => own(&repo, run, Choice::Any)?,
        };
        let mut view = Self::read(&repo, &dir)?;
        if !matches!(format, Format::Json) {
            view.doubt = doubt(&repo, &view)?;
        }
        Ok(match format {
            Format::Json => Report::Record(view.record),
            Format::Markdown => Report::Text(report::markdown(&view)),
            Format::Sarif => Report::Json(report::sarif(&view, &repo.objects()?)),
            Format::Html => Report::Text(report::html(&view, &repo.objects()?)?),
        })
    }

    /// Every run of the repository, newest first.
    pub fn list(&self) -> Result<Vec<RunSummary>> {
        let dirs = Store::new(&self.repo()?.common_dir).all()?;
        let load = |dir| run::load(dir).inspect_err(|error| self.reporter.warn(&error.message));
        let records = dirs.iter().filter(|dir| dir.has_state()).flat_map(load);
        Ok(records.map(RunSummary::of).collect())
    }

    /// Takes back the return that is awaited at `path`. `text` reads it, given where it should be,
    /// and is called only if it is awaited.
    pub async fn receive(
        &self,
        run: Option<&RunId>,
        path: &Path,
        text: impl FnOnce(&Path) -> Result<HandedBack>,
    ) -> Result<Receipt> {
        let (repo, reporter) = (self.users_repo()?, &self.reporter);
        let found = run_containing(&repo, &self.dir.join(path));
        let (dir, path) = match found.filter(|(dir, _)| run.is_none_or(|id| *id == dir.id)) {
            Some(found) => found,
            None => match run::select(&repo, run, Choice::Any)? {
                Some(selected) => (selected.dir, path.to_owned()),
                None => {
                    return Err(Error { stage: Stage::Receipt, ..no_run(Choice::Any) });
                }
            },
        };
        let whole = dir.path.join(&path);
        let text = || text(&whole);
        let view = view_of(match run::load(&dir)? {
            Stored::Validate(_) => {
                agents::receive::<Review>(&repo, &dir, &path, text, reporter).await?
            }
            Stored::Pipeline(_) => {
                agents::receive::<Pipeline>(&repo, &dir, &path, text, reporter).await?
            }
        });
        let seat = view.seat_at(&whole);
        Ok(Receipt {
            verdict: seat.and_then(|(_, verdict)| verdict).map(str::to_owned),
            problem: seat.and_then(|(agent, _)| agent.error.clone()),
            is_awaited: view.record.awaiting().iter().any(|it| it.return_path == whole),
            view,
        })
    }

    /// The user's repository, even for a host that types its command inside our checkout.
    fn users_repo(&self) -> Result<Repo> {
        let repo = self.repo()?;
        let is_ours = Home::locate()?.is_checkout(&repo.root);
        let worktree = is_ours.then(|| Checkout::worktree_of(&repo.root)).flatten();
        worktree.map_or(Ok(repo), |root| Repo::discover(&root))
    }

    /// Gives a run up. That cannot be undone, so another branch's run has to be named, unless it
    /// holds the checkout and so is in this branch's way.
    pub fn abort(&self, run_id: Option<&RunId>) -> Result<RunView> {
        let repo = self.repo()?;
        let selected =
            run::select(&repo, run_id, Choice::Any)?.ok_or_else(|| no_run(Choice::Any))?;
        let record = run::load(&selected.dir)?;
        let dir = match &record {
            Stored::Validate(run) if run.holds_checkout() => {
                self.select(&repo, run_id, Choice::Any)?
            }
            _ => selected.own()?,
        };
        let ended = match record {
            Stored::Validate(_) => review::abort(&repo, &dir, &self.reporter),
            Stored::Pipeline(_) => pipeline::abort(&dir, &self.reporter),
        };
        ended.map(view_of)
    }

    pub fn land(&self, run: Option<&RunId>) -> Result<RunView> {
        review::ensure_person("land fixes")?;
        let repo = self.repo()?;
        let dir = self.select(&repo, run, Choice::Branch)?;
        review::land(&repo, &dir, &self.reporter)?;
        // The branch may have moved on since the pass.
        self.view(Some(&dir.id))
    }

    pub fn mark(
        &self,
        run: Option<&RunId>,
        finding: FindingId,
        marking: Marking,
    ) -> Result<RunView> {
        review::ensure_person("mark a finding")?;
        let repo = self.repo()?;
        let dir = self.select(&repo, run, Choice::Any)?;
        let ended = match run::load(&dir)? {
            Stored::Validate(_) => review::mark(&repo, &dir, finding, marking, &self.reporter),
            Stored::Pipeline(_) => pipeline::mark(&dir, finding, marking, &self.reporter),
        };
        ended.map(view_of)
    }

    pub fn overrule(
        &self,
        run: Option<&RunId>,
        base: Option<&str>,
        reason: &str,
    ) -> Result<RunView> {
        review::ensure_person("override a review")?;
        let reason = reason.trim();
        if reason.is_empty() {
            let hint = "say why with --reason TEXT";
            return Err(Error::refused(Stage::Usage, "an override needs a reason", hint));
        }
        let repo = self.repo()?;
        if run.is_none()
            && let Some(ended) = review::overrule_unread(&repo, base, reason, &self.reporter)?
        {
            return Ok(view_of(ended));
        }
        let mut dir = own(&repo, run, Choice::Any)?;
        let latest = run::load_validate(&dir)?;
        // A snapshot is meant only if it failed and its edits are still there.
        if latest.subject.is_snapshot()
            && (latest.status != Status::Failed || repo.uncommitted_paths()?.is_empty())
        {
            dir = own(&repo, run, Choice::Branch)?;
        }
        review::overrule(&repo, &dir, reason, &self.reporter).map(view_of)
    }

    pub fn clean(&self, asked: Cleaning) -> Result<Cleaned> {
        let repo = self.repo()?;
        let named = asked.only.map(|id| own(&repo, Some(id), Choice::Any)).transpose()?;
        let only = named.as_ref().map(|dir| &dir.id);
        review::clean(&repo, Cleaning { only, ..asked })
    }
}

pub(super) fn doubt(repo: &Repo, view: &RunView) -> Result<Option<String>> {
    match &view.record {
        Stored::Validate(run) => review::doubt(repo, run),
        Stored::Pipeline(_) => Ok(None),
    }
}

/// The run that was named, or else this branch's.
pub(super) fn own(repo: &Repo, run: Option<&RunId>, choice: Choice) -> Result<RunDir> {
    run::select(repo, run, choice)?.ok_or_else(|| no_run(choice))?.own()
}

/// The run that `path` lies in, and the path inside it.
fn run_containing(repo: &Repo, path: &Path) -> Option<(RunDir, PathBuf)> {
    let real = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
    let dir = Store::new(&repo.common_dir).containing(&real)?;
    let inside = real.strip_prefix(dir.path.canonicalize().ok()?).ok()?;
    Some((dir, inside.to_owned()))
}

/// Where the run's branch is now, if the run says nothing about that commit.
fn moved_to(repo: &Repo, run: &Run) -> Result<Option<CommitId>> {
    let checked_out = repo.head().ok().filter(|head| head.branch == run.branch);
    let tip = match (run.subject, checked_out, &run.branch) {
        (Subject::Staged | Subject::Uncommitted, ..)
        | (Subject::Head, _, None)
        | (_, None, None) => None,
        (_, Some(head), _) => Some(head.commit.clone()),
        (_, None, Some(branch)) => repo.branch_tip(branch)?,
    };
    let is_known = |tip: &CommitId| {
        *tip == run.head || (!run.landed && [&run.start_head, run.tip()].contains(&tip))
    };
    Ok(tip.filter(|tip| !is_known(tip)))
}

impl RunSummary {
    fn of(record: Stored) -> Self {
        let standing = record.standing_findings();
        match record {
            Stored::Validate(run) => Self {
                needs_human_review: false,
                run: run.run,
                kind: run.kind,
                status: run.status,
                branch: run.branch,
                head: Some(run.head),
                rounds: run.rounds.len(),
                standing,
                cost_usd: run.spent.cost_usd,
            },
            Stored::Pipeline(run) => Self {
                needs_human_review: run.needs_human_review(),
                run: run.run,
                kind: run.kind,
                status: run.status,
                branch: Some(run.pipeline),
                head: None,
                rounds: run.phases.iter().map(|phase| phase.rounds.len()).sum(),
                standing,
                cost_usd: run.spent.cost_usd,
            },
        }
    }
}
