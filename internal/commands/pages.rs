//! Gathering what each view of the served page shows. Nothing here takes a lock or writes run state.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::branches::{self, LocalBranch};
use super::context::Context;
use super::pipelines::{PipelineEntry, pipelines};
use super::runs::{read_view, select};
use super::status::{RunFilter, edits, page_of_runs};
use super::worktrees::worktree_with_branch;
use crate::base::{Result, RunId};
use crate::config::{Flags, ReviewSet, repository};
use crate::git::Repo;
use crate::pipeline;
use crate::report::Fragment;
use crate::report::served::{
    self, Branch, BranchPlace, BranchesPage, HistoryPage, PipelineChoice, RunNow, RunRow, Standing,
    StartPage, Surroundings, UnfinishedRun, corrected_models,
};
use crate::review::{self, resume::has_branch_moved};
use crate::run::store::{RunDir, Store};
use crate::run::{self, Choice, IndexEntry, Kind, Stored};
use crate::verdicts::{History, RunView, RunViewer};

const MOST_BRANCHES: usize = 20;
const RUNS_ON_A_PAGE: usize = 20;
/// Of the runs that are no branch's, the first page shows this many of the latest, and all that are open
/// among the last [`OTHERS_SEARCHED`].
const LATEST_OTHERS: usize = 5;
const OTHERS_SEARCHED: usize = 200;

pub fn branches_page(context: &Context) -> Result<Fragment> {
    let repo = context.repo()?;
    let store = Store::new(&repo.common_dir);
    let listed = run::listed_runs(&store)?;
    let mut viewer = RunViewer::new(&repo);
    let mut page = BranchesPage {
        repository: repo.root.display().to_string(),
        checked_out: repo.checked_out().map(str::to_owned),
        branches: Vec::new(),
        has_more: false,
        others: other_runs(&repo, &listed, &mut viewer)?,
    };
    let candidates = branches::candidates(&repo, viewer.history()?, &listed)?;
    page.has_more = candidates.len() > MOST_BRANCHES;
    for branch in candidates.into_iter().take(MOST_BRANCHES) {
        let runs = branch.runs(&repo, viewer.history()?, &listed)?;
        let latest = match branch.latest_run(&repo, &runs) {
            Some(run) => Some(viewer.view(&store.dir(&run.run), Stored::Validate(run))?),
            None if page.checked_out.as_ref() == Some(&branch.name) => None,
            None => continue,
        };
        let spent: Vec<_> =
            runs.ids.iter().filter_map(|id| run::load_spent(&store.dir(id))).collect();
        page.branches.push(Branch::new(branch.name, latest.as_ref(), &spent));
    }
    page.render()
}

/// The pipelines, and the reviews of what is not a branch.
fn other_runs(repo: &Repo, listed: &[IndexEntry], viewer: &mut RunViewer) -> Result<Vec<RunRow>> {
    let others =
        listed.iter().filter(|entry| entry.branch.is_none() || entry.subject(repo).is_snapshot());
    let mut rows = Vec::new();
    for (position, entry) in others.take(OTHERS_SEARCHED).enumerate() {
        let dir = entry.dir(repo);
        if let Ok(record) = run::load(&dir)
            && (position < LATEST_OTHERS || record.status().is_open())
        {
            rows.push(row_of(&dir, viewer.view(&dir, record)?));
        }
    }
    Ok(rows)
}

fn row_of(dir: &RunDir, view: RunView) -> RunRow {
    RunRow::of(&RunView { request: request_of(dir, &view.record), ..view })
}

fn request_of(dir: &RunDir, record: &Stored) -> Vec<(String, String)> {
    match record {
        Stored::Validate(_) => Vec::new(),
        Stored::Pipeline(_) => pipeline::request_of(dir).unwrap_or_default(),
    }
}

/// Which runs to list. The doc comments are published in the OpenAPI description.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HistoryQuery {
    /// Words that must all be in a run's id, its branch, its commit, its request or its findings.
    q: String,
    branch: Option<String>,
    standing: Option<Standing>,
    kind: Option<Kind>,
    /// Only the runs that are older than this one.
    before: Option<RunId>,
}

pub fn history_page(context: &Context, query: &HistoryQuery) -> Result<Fragment> {
    let repo = context.repo()?;
    let store = Store::new(&repo.common_dir);
    let mut of_branch: HashSet<RunId> = HashSet::new();
    if let Some(name) = &query.branch
        && let Some(branch) = LocalBranch::named(&repo, name)?
    {
        let listed = run::listed_runs(&store)?;
        of_branch.extend(branch.runs(&repo, &History::load(&repo)?, &listed)?.ids);
    }
    let is_wanted = |dir: &RunDir, record: &Stored, viewer: &mut RunViewer| {
        let (kind, branch) = match record {
            Stored::Validate(run) => (run.kind, &run.branch),
            Stored::Pipeline(run) => (run.kind, &None),
        };
        query.kind.is_none_or(|wanted| wanted == kind)
            && (query.branch.is_none() || query.branch == *branch || of_branch.contains(&dir.id))
            && has_words(dir, record, &query.q)
            && query.standing.is_none_or(|wanted| {
                viewer.state(dir, record).is_ok_and(|state| Standing::of(state) == wanted)
            })
    };
    // One more than is shown tells whether there is a further page.
    let filter = RunFilter {
        before: query.before.clone(),
        limit: RUNS_ON_A_PAGE + 1,
        branch: query.branch.clone(),
        is_wanted,
    };
    let mut views = page_of_runs(context, filter)?;
    let has_older = views.len() > RUNS_ON_A_PAGE;
    views.truncate(RUNS_ON_A_PAGE);
    let older = views.last().filter(|_| has_older).map(|last| last.record.id().clone());
    let runs = views.into_iter().map(|view| row_of(&store.dir(view.record.id()), view)).collect();
    HistoryPage { query, runs, older }.render()
}

fn has_words(dir: &RunDir, record: &Stored, words: &str) -> bool {
    if words.trim().is_empty() {
        return true;
    }
    let mut texts = vec![dir.id.to_string()];
    texts.extend(request_of(dir, record).into_iter().map(|(_, text)| text));
    let findings: Vec<_> = match record {
        Stored::Validate(run) => {
            texts.extend(run.branch.iter().chain(&run.task).cloned());
            texts.extend([run.start_head.to_string(), run.head.to_string()]);
            run.rounds.iter().flat_map(|round| round.all_findings()).collect()
        }
        Stored::Pipeline(run) => {
            texts.extend(run.name.iter().chain([&run.pipeline]).cloned());
            run.findings().iter().map(|view| view.finding).collect()
        }
    };
    texts.extend(findings.iter().map(|finding| format!("{} {}", finding.citation(), finding.text)));
    let text = texts.join("\n").to_lowercase();
    words.to_lowercase().split_whitespace().all(|word| text.contains(word))
}

/// `pipeline` is the one whose inputs are asked for, or else the first is.
pub fn start_page(context: &Context, pipeline: Option<&str>) -> Result<Fragment> {
    let repo = context.repo()?;
    let settings = todays_settings(&repo);
    let entries = pipelines(context, None)?;
    let chosen =
        entries.iter().find(|entry| Some(entry.name.as_str()) == pipeline).or(entries.first());
    let latest = run::latest_on(&repo, repo.checked_out(), |_| true)?;
    let latest = latest.and_then(|entry| run::load_validate(&entry.dir(&repo)).ok());
    // A new review replaces the run of a branch that has moved, without being asked to.
    let latest =
        latest.filter(|run| repo.head().is_ok_and(|head| !has_branch_moved(run, &head.commit)));
    let page = StartPage {
        repository: repo.root.display().to_string(),
        branch: repo.checked_out().map(str::to_owned),
        unfinished: latest.and_then(|run| UnfinishedRun::of(&run.into(), settings.as_ref())),
        pipelines: entries.iter().map(|entry| entry.name.clone()).collect(),
        chosen: chosen.map(|entry| choice_of(&repo, entry, settings.as_ref())).transpose()?,
    };
    page.render()
}

fn choice_of(
    repo: &Repo,
    entry: &PipelineEntry,
    settings: Option<&ReviewSet>,
) -> Result<PipelineChoice> {
    let dirs = run::pipeline_runs(repo)?;
    let mut runs = dirs.iter().take(OTHERS_SEARCHED).filter_map(|dir| run::load_pipeline(dir).ok());
    let latest = runs.find(|run| Some(&run.pipeline) == entry.id.as_ref());
    Ok(PipelineChoice {
        name: entry.name.clone(),
        description: entry.description.clone(),
        error: entry.error.clone(),
        inputs: entry.inputs.clone(),
        unfinished: latest.and_then(|run| UnfinishedRun::of(&run.into(), settings)),
    })
}

pub fn run_page(context: &Context, run: &RunId) -> Result<Fragment> {
    let repo = context.repo()?;
    let dir = select(context, &repo, Some(run), Choice::Any)?;
    let mut view = read_view(&repo, &dir)?;
    if let Stored::Validate(run) = &view.record {
        let worktree = review::locks::repo_of_run(&repo, run);
        // In the middle of a merge or a rebase there are no files to compare, but the run can be read.
        let _ = view.compare_snapshot(&worktree);
    }
    let mut now = RunNow {
        surroundings: surroundings(&repo, &dir, &view.record)?,
        activities: if view.is_driven { run::current_activities(&dir)? } else { Vec::new() },
        patch: String::new(),
        texts: None,
        context: Vec::new(),
    };
    match &view.record {
        // The run is worth showing even when git has pruned its fixes, or it is too old to have a plan.
        Stored::Validate(_) => {
            now.patch = edits(context, Some(run)).map(|edits| edits.patch).unwrap_or_default();
            now.context =
                review::options_of(&dir).map(|options| options.context).unwrap_or_default();
        }
        Stored::Pipeline(run) => now.texts = pipeline::texts_of_reached_phase(&dir, run),
    }
    served::run_fragment(&view, now, &repo.objects()?)
}

fn surroundings(repo: &Repo, dir: &RunDir, record: &Stored) -> Result<Surroundings> {
    let mut now = Surroundings { branch: BranchPlace::Elsewhere, corrections: Vec::new() };
    if record.status().is_open() {
        now.corrections = corrected_models(record, todays_settings(repo).as_ref());
    }
    match record {
        Stored::Validate(run) => match &run.branch {
            Some(branch) if run.pull.is_none() && repo.branch_tip(branch)?.is_none() => {
                now.branch = BranchPlace::Deleted
            }
            Some(branch) if worktree_with_branch(repo, branch)?.is_some() => {
                now.branch = BranchPlace::CheckedOut
            }
            _ => {}
        },
        Stored::Pipeline(run) if run.status.is_open() => {
            if let Err(changed) = pipeline::ensure_current(repo, &dir.read_plan()?, run) {
                now.corrections.push(format!("{changed}."));
            }
        }
        Stored::Pipeline(_) => {}
    }
    Ok(now)
}

/// `None` while they have a mistake, which starting a run will report.
fn todays_settings(repo: &Repo) -> Option<ReviewSet> {
    let resolved = repository::resolve(Some(repo), None, &Flags::default()).ok()?;
    Some(resolved.settings.review)
}
