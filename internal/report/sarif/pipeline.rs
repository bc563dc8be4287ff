//! The log of a pipeline run. Only what stands is in it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::log::{Level, Located, Log};
use crate::record::PipelineRun;
use crate::report::pipeline::overview;

pub fn pipeline_sarif(run: &PipelineRun) -> Value {
    let findings = run.remarks();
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
    for remark in findings.iter().filter(|it| it.stands) {
        let level = Level::of(remark.severity, remark.blocks);
        let Some(at) = remark.at.clone() else {
            (log.notifications).push((level, format!("{}: {}", remark.source(), remark.text)));
            continue;
        };
        log.results.push(Located {
            id: remark.id,
            role: remark.role,
            model: remark.by.model_asked.as_ref(),
            at,
            has_line: true,
            severity: remark.severity,
            code: None,
            level,
            outcome: "standing",
            said: remark.text,
            context: format!("Raised in {}.", remark.source()),
            suppression: None,
        });
    }
    log.into_json()
}
