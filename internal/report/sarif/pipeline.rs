//! The log of a pipeline run. Only what stands is in it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::log::{Level, Located, Log};
use crate::report::pipeline::overview;
use crate::run::PipelineRun;

pub fn pipeline_sarif(run: &PipelineRun) -> Value {
    let findings = run.findings();
    let caveats = overview::caveats(run).into_iter();
    let mut log = Log {
        id: format!("implement-pipeline/{}/{}", run.pipeline, run.run),
        status: run.status,
        outcome: overview::outcome(run),
        commit: None,
        counts: &overview::counts(&findings),
        roles: BTreeSet::new(),
        results: Vec::new(),
        notifications: caveats.map(|caveat| (Level::Warning, caveat)).collect(),
    };
    for view in findings.iter().filter(|view| view.status.stands()) {
        let level = Level::of(view.finding.severity, view.finding.blocking);
        let Some(at) = view.place().cloned() else {
            (log.notifications).push((level, format!("{}: {}", view.source(), view.finding.text)));
            continue;
        };
        log.results.push(Located {
            id: view.finding.id,
            role: &view.by.role,
            model: view.by.agent.model_asked.as_ref(),
            at,
            has_line: true,
            severity: view.finding.severity,
            code: None,
            level,
            outcome: "standing",
            said: &view.finding.text,
            context: format!("Raised in {}.", view.source()),
            suppression: None,
        });
    }
    log.into_json()
}
