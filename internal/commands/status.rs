//! Looking at runs: the lists, `implement record`, `show` and `diff`, and a run's events. Nothing
//! here takes a lock or writes run state.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;

use super::context::Context;
use super::runs::{read_view, select, select_own};
use crate::base::{CommitId, Result, RunId};
use crate::git::{self, Repo};
use crate::report::{self, Detail, RunReport, Sought};
use crate::review;
use crate::run::store::{RunDir, Store};
use crate::run::{self, Choice, EventFeed, Kind, Run, Status, Stored, Tail};
use crate::verdicts::{RunState, RunView, RunViewer};

/// A line of `implement status --all`.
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
    pub state: RunState,
    /// `None` if the caller has not asked.
    pub verified: Option<bool>,
}

impl RunSummary {
    fn new(record: Stored, state: RunState, verified: Option<bool>) -> Self {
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
                state,
                verified,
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
                state,
                verified,
            },
        }
    }
}

/// Every run of the repository, newest first, with a warning for each that cannot be read. `with_verified`
/// costs a verification of each commit that has ever passed.
pub fn list_runs(context: &Context, with_verified: bool) -> Result<Vec<RunSummary>> {
    let repo = context.repo()?;
    let mut viewer = RunViewer::new(&repo);
    let mut summaries = Vec::new();
    for dir in Store::new(&repo.common_dir).all()? {
        if !dir.has_state() {
            continue;
        }
        let record = match run::load(&dir) {
            Ok(record) => record,
            Err(error) => {
                context.reporter.warn(error.message);
                continue;
            }
        };
        if with_verified {
            let view = viewer.view(&dir, record)?;
            summaries.push(RunSummary::new(view.record, view.state, Some(view.verified)));
        } else {
            let state = viewer.state(&dir, &record)?;
            summaries.push(RunSummary::new(record, state, None));
        }
    }
    Ok(summaries)
}

/// Which runs to list.
pub struct RunFilter<F> {
    /// Only those older than this one.
    pub before: Option<RunId>,
    pub limit: usize,
    /// A branch whose runs from before a rename are to have its present name, as those of the one that is
    /// checked out always do.
    pub branch: Option<String>,
    /// It is given a run, and a viewer for what the record does not tell.
    pub is_wanted: F,
}

/// A page of runs, newest first. One that cannot be read is left out.
pub fn page_of_runs(
    context: &Context,
    filter: RunFilter<impl Fn(&RunDir, &Stored, &mut RunViewer) -> bool>,
) -> Result<Vec<RunView>> {
    let repo = context.repo()?;
    let store = Store::new(&repo.common_dir);
    let mut viewer = RunViewer::new(&repo);
    let mut renames = HashMap::new();
    for branch in repo.checked_out().into_iter().chain(filter.branch.as_deref()) {
        renames.extend(run::former_names(&repo, branch)?.into_iter().map(|old| (old, branch)));
    }
    let mut page = Vec::new();
    for id in store.ids()?.iter() {
        if page.len() == filter.limit {
            break;
        }
        if filter.before.as_ref().is_some_and(|before| id >= before) {
            continue;
        }
        let dir = store.dir(id);
        let Ok(mut record) = run::load(&dir) else {
            continue;
        };
        if let Stored::Validate(run) = &mut record
            && let Some(new) = run.branch.as_ref().and_then(|old| renames.get(old))
        {
            run.branch = Some((*new).to_owned());
        }
        if (filter.is_wanted)(&dir, &record, &mut viewer) {
            page.push(viewer.view(&dir, record)?);
        }
    }
    Ok(page)
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ReportFormat {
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

pub enum RenderedReport {
    Record(Box<RunView>),
    Json(serde_json::Value),
    Text(String),
}

pub fn report(
    context: &Context,
    run: Option<&RunId>,
    format: ReportFormat,
) -> Result<RenderedReport> {
    let repo = context.repo()?;
    // A report is passed on, where a warning that it is another branch's would not follow it.
    let dir = match format {
        ReportFormat::Json => select(context, &repo, run, Choice::Any)?,
        _ => select_own(&repo, run, Choice::Any)?,
    };
    let view = read_view(&repo, &dir)?;
    Ok(match format {
        ReportFormat::Json => RenderedReport::Record(Box::new(view)),
        ReportFormat::Markdown => RenderedReport::Text(report::to_markdown(&RunReport::of(&view))),
        ReportFormat::Sarif => {
            RenderedReport::Json(report::to_sarif(&RunReport::of(&view), &repo.objects()?))
        }
        ReportFormat::Html => {
            RenderedReport::Text(report::to_html(&RunReport::of(&view), &repo.objects()?)?)
        }
    })
}

/// One finding with its code and history, or a reviewer's whole answer.
pub fn detail(context: &Context, run: Option<&RunId>, sought: &Sought) -> Result<Detail> {
    let repo = context.repo()?;
    let run = load_review(context, &repo, run, Choice::Review)?;
    report::detail(&run, sought, &repo.objects()?)
}

/// What the loop's agents have changed.
#[derive(Serialize)]
pub struct FixerDiff {
    pub run: RunId,
    pub from: CommitId,
    pub to: CommitId,
    pub patch: String,
}

pub fn edits(context: &Context, run: Option<&RunId>) -> Result<FixerDiff> {
    let repo = context.repo()?;
    let run = load_review(context, &repo, run, Choice::Branch)?;
    let to = run.tip().clone();
    let from = match run.before_edits() {
        Some(revision) => repo.resolve(&revision, "the commit before the fixes")?,
        None => to.clone(),
    };
    let patch = git::patch_text(&repo.objects()?, &from, &to, &run.review.file_filter()?)?;
    Ok(FixerDiff { run: run.run, from, to, patch })
}

/// A review's record, with absolute paths.
fn load_review(context: &Context, repo: &Repo, run: Option<&RunId>, choice: Choice) -> Result<Run> {
    let dir = select(context, repo, run, choice)?;
    let mut run = run::load_validate(&dir)?;
    review::recall_findings(repo, &dir, &mut run)?;
    Ok(run.published(&dir.path))
}

/// A reader of the run's events after the first `seen`.
pub fn events_of_run(context: &Context, run: &RunId, seen: u64) -> Result<Tail> {
    Ok(Tail::after(store(context)?.dir(run), seen))
}

/// A reader of every run's events from `since` on.
pub fn events_of_all_runs(context: &Context, since: Timestamp) -> Result<EventFeed> {
    Ok(EventFeed::new(store(context)?, since))
}

fn store(context: &Context) -> Result<Store> {
    Ok(Store::new(&context.repo()?.common_dir))
}
