//! Runs and pipelines in the shapes that Ripline's clients expect.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::commands::{PipelineEntry, RecordJson};
use crate::report::RunOutcome;
use crate::run::{Cause, Status, Stop, Stored};
use crate::verdicts::{RunState, RunView};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum RiplineStatus {
    /// No run of ours ever is.
    Pending,
    Running,
    /// It waits for somebody, or was cancelled.
    Paused,
    Errored,
    /// It has a verdict, which may be a failure.
    Completed,
}

impl RiplineStatus {
    pub fn of(view: &RunView) -> Self {
        Self::of_record(&view.record, view.is_driven)
    }

    pub fn of_record(record: &Stored, is_driven: bool) -> Self {
        if is_driven {
            return Self::Running;
        }
        Self::of_stopped(record.status(), record.stop())
    }

    /// The status of a run that no process drives.
    pub fn of_stopped(status: Status, stop: Option<&Stop>) -> Self {
        match status {
            Status::Passed | Status::Failed | Status::Overridden => Self::Completed,
            Status::Awaiting => Self::Paused,
            Status::Unfinished => match stop.map(|stop| stop.cause) {
                None | Some(Cause::Interrupted | Cause::ReviewAgain) => Self::Paused,
                Some(_) => Self::Errored,
            },
            Status::Running | Status::Abandoned => Self::Errored,
        }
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
    let file = &entry.definition;
    let phases = file["phases"].as_array().map_or(0, Vec::len);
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
    let record = &view.record;
    let status = RiplineStatus::of(view);
    let (branch, started, updated) = match record {
        Stored::Validate(run) => (run.branch.as_ref(), run.started, run.updated),
        Stored::Pipeline(run) => (None, Some(run.started), Some(run.updated)),
    };
    let verdict = match view.state {
        RunState::Passed => Some("approved"),
        RunState::Failed | RunState::Overridden | RunState::Overturned => Some("request_changes"),
        _ => None,
    };
    let error = match (status, record.stop()) {
        (RiplineStatus::Errored, Some(stop)) => Some(stop.message.as_str()),
        (RiplineStatus::Errored, None) => Some("its process ended unexpectedly"),
        _ => None,
    };
    json!({
        "id": record.id(),
        "pipelineId": pipeline_id(record),
        "status": status,
        "startedAt": started.map(Timestamp::as_millisecond),
        "updatedAt": updated.map(Timestamp::as_millisecond),
        "verdict": verdict,
        "error": error,
        "branch": branch,
        "outcome": RunOutcome::of(view).line,
        "state": view.state,
        "verified": view.verified,
    })
}

/// A phase, or a round of a review.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RiplineStep {
    pub node_id: String,
    pub status: RiplineStatus,
}

pub(super) fn steps(view: &RunView) -> Vec<RiplineStep> {
    let under_way = RiplineStatus::of(view);
    let mut steps = Vec::new();
    match &view.record {
        Stored::Validate(run) => {
            for round in &run.rounds {
                let status =
                    if round.passed.is_some() { RiplineStatus::Completed } else { under_way };
                steps.push(RiplineStep { node_id: format!("round-{}", round.round), status });
            }
        }
        Stored::Pipeline(run) => {
            for phase in &run.phases {
                let status = match phase.passed {
                    Some(_) => RiplineStatus::Completed,
                    None if phase.rounds.is_empty() => RiplineStatus::Pending,
                    None => under_way,
                };
                steps.push(RiplineStep { node_id: phase.id.clone(), status });
            }
        }
    }
    steps
}

/// A whole run, with our own record in it.
pub(super) fn whole_run(view: &RunView, inputs: impl Serialize) -> Value {
    let mut outputs = Map::new();
    if let Stored::Pipeline(run) = &view.record {
        for phase in &run.phases {
            if let Some(output) = &phase.output {
                outputs.insert(phase.id.clone(), json!(output));
            }
        }
    }
    let mut run = summary(view);
    run["inputs"] = json!(inputs);
    run["outputs"] = Value::Object(outputs);
    run["steps"] = json!(steps(view));
    run["record"] = json!(RecordJson::of(view));
    run
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stopped_run_is_completed_paused_or_errored() {
        let cases = [
            (Status::Failed, None, RiplineStatus::Completed),
            (Status::Passed, Some(Cause::CannotLand), RiplineStatus::Completed),
            (Status::Awaiting, None, RiplineStatus::Paused),
            (Status::Unfinished, None, RiplineStatus::Paused),
            (Status::Unfinished, Some(Cause::Interrupted), RiplineStatus::Paused),
            (Status::Unfinished, Some(Cause::Outdated), RiplineStatus::Errored),
            (Status::Running, None, RiplineStatus::Errored),
        ];
        for (status, cause, expected) in cases {
            let stop = cause.map(|cause| Stop::new(cause, String::new()));
            assert_eq!(RiplineStatus::of_stopped(status, stop.as_ref()), expected, "{status:?}");
        }
    }
}
