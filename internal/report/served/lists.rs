//! The lists of the served page: the branches, and the runs that are their history.

use serde::{Deserialize, Serialize};

use crate::base::{FindingId, Result, RunId, Severity, text};
use crate::report::html::{Fragment, render};
use crate::report::model::actions::waits_for;
use crate::report::model::wording::{Costs, Moment};
use crate::report::model::{ReportBody, RunOutcome, RunReport, review};
use crate::run::{Spent, Stored};
use crate::verdicts::{RunState, RunView};

/// What a list of runs can be narrowed to.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Running,
    /// It has not ended, or its fixes have not landed.
    Waiting,
    Passed,
    Failed,
    /// It was given up, or its verdict does not hold for its branch as that is now.
    Other,
}

impl Standing {
    pub fn of(state: RunState) -> Self {
        match state {
            RunState::Running => Self::Running,
            RunState::ProcessGone
            | RunState::Awaiting
            | RunState::Unfinished
            | RunState::NotLanded => Self::Waiting,
            RunState::Passed => Self::Passed,
            RunState::Failed => Self::Failed,
            RunState::Abandoned
            | RunState::Overridden
            | RunState::SnapshotPassed
            | RunState::Partial
            | RunState::Unverifiable
            | RunState::Overturned
            | RunState::Moved => Self::Other,
        }
    }
}

#[derive(Serialize)]
pub struct RunRow {
    id: RunId,
    /// The branch, or the pipeline.
    subject: String,
    /// What a pipeline was asked, or a review's task.
    request: Option<String>,
    started: Option<Moment>,
    outcome: RunOutcome,
    waits_for: Option<&'static str>,
    costs: Costs,
}

impl RunRow {
    pub fn of(view: &RunView) -> Self {
        let (subject, request) = match &view.record {
            Stored::Validate(run) => (review::subject(run), run.task.as_ref()),
            Stored::Pipeline(run) => (
                run.name.as_ref().unwrap_or(&run.pipeline).as_str(),
                view.request.first().map(|(_, text)| text),
            ),
        };
        Self {
            id: view.record.id().clone(),
            subject: subject.to_owned(),
            request: request.map(|request| text::one_line(request, 200)),
            started: view.record.started().map(Moment::of),
            outcome: RunOutcome::of(view),
            waits_for: waits_for(view),
            costs: Costs::of(&view.record.spent(), &[]),
        }
    }
}

#[derive(Serialize)]
pub struct Branch {
    name: String,
    /// `None` if it has never been reviewed.
    latest: Option<RunRow>,
    /// Those that a person should look at before merging.
    defects: Vec<DefectRow>,
    /// Of all its runs.
    costs: Costs,
    runs: String,
}

#[derive(Serialize)]
struct DefectRow {
    id: Option<FindingId>,
    severity: Option<Severity>,
    place: Option<String>,
    words: String,
    is_proved: bool,
}

impl Branch {
    /// `spent` has an entry for each of its runs.
    pub fn new(name: String, latest: Option<&RunView>, spent: &[Spent]) -> Self {
        let total = spent.iter().fold(Spent::default(), |sum, one| sum + *one);
        Self {
            name,
            latest: latest.map(RunRow::of),
            defects: latest.map(open_defects).unwrap_or_default(),
            costs: Costs::of(&total, &[]),
            runs: text::count(spent.len(), "run"),
        }
    }
}

fn open_defects(view: &RunView) -> Vec<DefectRow> {
    let ReportBody::Review(review) = RunReport::of(view).body else {
        return Vec::new();
    };
    let mut rows = Vec::new();
    for defect in review.defects.iter().filter(|defect| defect.needs_attention()) {
        rows.push(DefectRow {
            id: defect.id,
            severity: defect.severity,
            place: defect.at.as_ref().map(ToString::to_string),
            words: text::one_line(defect.title.as_ref().unwrap_or(&defect.body), 160),
            is_proved: defect.proof.as_ref().is_some_and(|proof| proof.holds),
        });
    }
    rows
}

/// The first page.
#[derive(Serialize)]
pub struct BranchesPage {
    pub repository: String,
    pub checked_out: Option<String>,
    pub branches: Vec<Branch>,
    /// Whether older branches are left out.
    pub has_more: bool,
    /// The pipelines and the other runs that are no branch's.
    pub others: Vec<RunRow>,
}

impl BranchesPage {
    pub fn render(&self) -> Result<Fragment> {
        Ok(Fragment::of(&render("branches.html", self)?))
    }
}

#[derive(Serialize)]
pub struct HistoryPage<Query> {
    pub query: Query,
    pub runs: Vec<RunRow>,
    /// The run before which the next page starts, if there is one.
    pub older: Option<RunId>,
}

impl<Query: Serialize> HistoryPage<Query> {
    pub fn render(&self) -> Result<Fragment> {
        Ok(Fragment::of(&render("history.html", self)?))
    }
}
