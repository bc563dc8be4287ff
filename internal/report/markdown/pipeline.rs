//! The comment on a pipeline run.

use super::comment::{Asked, Comment};
use super::escape::{code, quoted_code, words};
use crate::record::{PipelineRun, Remark};
use crate::report::pipeline::overview;

pub fn pipeline_markdown(run: &PipelineRun) -> String {
    let findings = run.remarks();
    let counts = overview::counts(&findings);
    let (standing, earlier): (Vec<_>, Vec<_>) = findings.into_iter().partition(|it| it.stands);
    let asked = asked(run);
    Comment::fitted(|comment| {
        comment.paragraph(&format!("## Pipeline: {}", overview::headline(run)));
        comment.paragraph(&words(&overview::outcome(run)));
        comment.counts(&counts);
        comment.notes(&overview::caveats(run));
        if !standing.is_empty() {
            comment.paragraph(&format!("### Standing ({})", standing.len()));
            comment.entries(&standing, "finding", finding);
        }
        if let Some(text) = run.deliverable() {
            comment.folded("The text", |comment| {
                comment.entries(&[text], "text", |comment, text| {
                    quoted_code(&comment.clip(text)) + "\n"
                });
            });
        }
        if !earlier.is_empty() {
            let title = format!("On earlier drafts ({})", earlier.len());
            comment.folded(&title, |comment| {
                comment.entries(&earlier, "finding", finding)
            });
        }
        comment.asked("Who was asked", &asked);
        comment.footer(&run.run, &code(&run.pipeline), &run.spent);
    })
}

fn finding(comment: &mut Comment, remark: &Remark) -> String {
    let id = remark.id.map(|id| format!("**{id}** · "));
    let severity = remark.severity.map(|it| format!("**{it}** · "));
    let heading = id.unwrap_or_default() + &severity.unwrap_or_default() + &words(&remark.source());
    comment.quote(&heading, remark.text)
}

fn asked(run: &PipelineRun) -> Vec<Asked<'_>> {
    let mut rows = Vec::new();
    for phase in &run.phases {
        for round in &phase.rounds {
            rows.extend(round.seats().map(|seat| Asked {
                when: format!("{}, {}", phase.id, round.name()),
                role: seat.role.as_str(),
                agent: &seat.agent,
                answer: overview::answer(seat),
                findings: seat.findings.len(),
            }));
        }
    }
    rows
}
