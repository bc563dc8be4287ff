//! Runs and pipelines in the shapes that Ripline's clients expect.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::commands::PipelineEntry;
use crate::report;
use crate::run::{Cause, RunView, Status, Stop, Stored};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Progress {
    /// No run of ours ever is.
    Pending,
    Running,
    /// It waits for somebody, or was cancelled.
    Paused,
    Errored,
    /// It has a verdict, which may be a failure.
    Completed,
}

impl Progress {
    pub fn after(status: Status, stop: Option<&Stop>) -> Self {
        match (status, stop.map(|it| it.cause)) {
            (Status::Passed | Status::Failed | Status::Overridden, _) => Self::Completed,
            (Status::Awaiting, _)
            | (Status::Unfinished, Some(Cause::Interrupted | Cause::ReviewAgain) | None) => {
                Self::Paused
            }
            (Status::Running | Status::Unfinished | Status::Abandoned, _) => Self::Errored,
        }
    }

    pub fn of(view: &RunView) -> Self {
        if view.is_driven {
            Self::Running
        } else {
            Self::after(view.record.status(), stop(&view.record))
        }
    }
}

fn stop(record: &Stored) -> Option<&Stop> {
    match record {
        Stored::Validate(run) => run.stop.as_ref(),
        Stored::Pipeline(run) => run.stop.as_ref(),
    }
}

/// The review of a branch counts as a pipeline of this name.
pub(super) fn pipeline_id(record: &Stored) -> &str {
    match record {
        Stored::Validate(_) => "review",
        Stored::Pipeline(run) => &run.pipeline,
    }
}

pub(super) fn pipeline(entry: &PipelineEntry) -> Value {
    let (file, phases) =
        (&entry.definition, entry.definition["phases"].as_array().map_or(0, Vec::len));
    json!({
        "id": entry.id.as_ref().unwrap_or(&entry.name),
        "name": file["name"].as_str().unwrap_or(&entry.name),
        "tags": file["tags"].as_array().unwrap_or(&Vec::new()),
        "nodeCount": phases,
        "edgeCount": phases.saturating_sub(1),
        "description": entry.description,
        "inputs": entry.inputs,
        "error": entry.error,
    })
}

/// A run as a list has it.
pub(super) fn summary(view: &RunView) -> Value {
    let (record, progress, millis) = (&view.record, Progress::of(view), Timestamp::as_millisecond);
    let (branch, started, updated) = match record {
        Stored::Validate(run) => (run.branch.as_ref(), run.started, run.updated),
        Stored::Pipeline(run) => (None, Some(run.started), Some(run.updated)),
    };
    let verdict = match record.status() {
        Status::Passed => view.is_a_pass().then_some("approved"),
        _ => (progress == Progress::Completed).then_some("request_changes"),
    };
    let error = stop(record).map_or("its process ended without a word", |it| &it.message);
    json!({
        "id": record.id(),
        "pipelineId": pipeline_id(record),
        "status": progress,
        "startedAt": started.map(millis),
        "updatedAt": updated.map(millis),
        "verdict": verdict,
        "error": (progress == Progress::Errored).then_some(error),
        "branch": branch,
        "outcome": report::outcome_of(record),
    })
}

/// Each phase, or each round of a review: its name, and how far it has got.
pub(super) fn steps(view: &RunView) -> Vec<(String, Progress)> {
    let state = |has_begun: bool, passed: Option<bool>| match (has_begun, passed) {
        (_, Some(_)) => Progress::Completed,
        (false, _) => Progress::Pending,
        (true, None) => Progress::of(view),
    };
    match &view.record {
        Stored::Validate(run) => run
            .rounds
            .iter()
            .map(|it| (format!("round-{}", it.round), state(true, it.passed)))
            .collect(),
        Stored::Pipeline(run) => run
            .phases
            .iter()
            .map(|it| (it.id.clone(), state(!it.rounds.is_empty(), it.passed)))
            .collect(),
    }
}

/// A whole run, with our own record in it.
pub(super) fn run(view: &RunView, inputs: impl Serialize) -> Value {
    let phases = match &view.record {
        Stored::Validate(_) => &[][..],
        Stored::Pipeline(run) => &run.phases,
    };
    let mut run = summary(view);
    run["inputs"] = json!(inputs);
    run["outputs"] =
        phases.iter().filter_map(|it| Some((it.id.clone(), it.output.clone()?))).collect();
    run["steps"] = steps(view)
        .into_iter()
        .map(|(id, status)| json!({ "nodeId": id, "status": status }))
        .collect();
    run["record"] = json!(view.record);
    run
}
