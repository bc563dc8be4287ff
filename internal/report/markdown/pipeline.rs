//! The comment on a pipeline run.

use super::comment::{Asked, Comment};
use super::document::document;
use super::escape::{code, words};
use crate::report::pipeline::overview;
use crate::run::{PipelineFindingView, PipelineRun};

pub fn pipeline_markdown(run: &PipelineRun, request: &[(String, String)]) -> String {
    let findings = run.findings();
    let counts = overview::counts(&findings);
    let (standing, earlier): (Vec<_>, Vec<_>) =
        findings.into_iter().partition(|view| view.status.stands());
    let (asked, for_a_person) = (asked(run), overview::for_a_person(run));
    Comment::fitted(|comment| {
        comment.paragraph(&format!("## Pipeline: {}", overview::headline(run)));
        comment.entries(request, "input", |comment, (name, text)| {
            comment.quote(&format!("**{}**", words(name)), text)
        });
        comment.paragraph(&words(&overview::outcome(run)));
        comment.counts(&counts);
        comment.notes(&overview::caveats(run));
        if !for_a_person.is_empty() {
            comment.paragraph("### What needs a person");
            comment.notes(&for_a_person);
        }
        if !standing.is_empty() {
            comment.paragraph(&format!("### Standing ({})", standing.len()));
            comment.entries(&standing, "finding", finding);
        }
        if let Some(text) = overview::deliverable(run) {
            comment.paragraph("## The text");
            comment
                .entries(&[text], "text", |comment, text| document(&comment.clip_document(text)));
        }
        for (title, rows) in overview::tables(run) {
            comment.paragraph(&format!("### {title}"));
            comment.table(&rows);
        }
        if !earlier.is_empty() {
            let title = format!("On earlier drafts ({})", earlier.len());
            comment.folded(&title, |comment| comment.entries(&earlier, "finding", finding));
        }
        comment.asked("Who was asked", &asked);
        comment.footer(&run.run, &code(&run.pipeline), &run.spent);
    })
}

fn finding(comment: &mut Comment, view: &PipelineFindingView) -> String {
    let id = view.finding.id.map(|id| format!("**{id}** · "));
    let severity = view.finding.severity.map(|it| format!("**{it}** · "));
    let place = view.place().map(|it| code(&it.to_string()) + " · ");
    let heading =
        String::from_iter([id, severity, place].into_iter().flatten()) + &words(&view.source());
    comment.quote(&heading, &view.finding.text)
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
