//! A pipeline run as a page: its outcome, its phases as a timeline, and the text of each.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::document::document;
use super::page;
use super::parts::{actions, agent, moment, pass_tone, spent};
use crate::base::limits::RETURN_BYTES;
use crate::base::{Result, text};
use crate::report::pipeline::overview;
use crate::report::prose::pieces;
use crate::run::{Contribution, Phase, PhaseRound, PipelineRun, RunView, Status};

pub fn pipeline_html(run: &PipelineRun, view: &RunView, is_served: bool) -> Result<String> {
    let counts = overview::counts(&run.findings());
    let counts = counts.map(|(name, count)| (name.to_owned(), count.into()));
    let values = json!({
        "run": run.run,
        "subject": run.name.as_ref().unwrap_or(&run.pipeline),
        "source": run.source,
        "started": moment(run.started),
        "headline": overview::headline(run),
        "tone": match run.status {
            Status::Passed => "good",
            Status::Failed if !run.needs_human_review() => "bad",
            _ => "warn",
        },
        "outcome": overview::outcome(run),
        "caveats": overview::caveats(run),
        "counts": Map::from_iter(counts),
        "spent": spent(&run.spent),
        "phases": run.phases.iter().map(phase).collect::<Vec<_>>(),
        "deliverable": overview::deliverable(run).as_deref().map(document),
        "request": view.request,
        "for_a_person": overview::for_a_person(run),
        "tables": overview::tables(run),
        "live": is_served.then(|| json!({ "actions": actions(view), "asked": asked(run).filter(|_| !view.is_driven) })),
    });
    page::render(include_str!("pipeline.html"), &values)
}

/// What the run waits for a person to do.
fn asked(run: &PipelineRun) -> Option<Value> {
    let (entry, is_vote) = run.for_a_person()?;
    let seat =
        entry.return_path.iter().skip_while(|part| *part != run.run.as_str()).collect::<PathBuf>();
    let read = |path| text::read_file(path, RETURN_BYTES).ok();
    let writer = run.reached()?.rounds.last()?.doers.iter().find(|it| it.answered);
    let draft = writer.and_then(|it| read(&it.return_path)).map(|it| document(&it));
    Some(
        json!({ "is_vote": is_vote, "seat": seat, "draft": draft.filter(|_| is_vote), "brief": read(&entry.brief)? }),
    )
}

fn phase(phase: &Phase) -> Value {
    json!({
        "name": phase.title.as_ref().unwrap_or(&phase.id),
        "kind": phase.kind.name(),
        "state": overview::standing(phase),
        "tone": if phase.rounds.is_empty() { "plain" } else { pass_tone(phase.passed) },
        "rounds": phase.rounds.iter().map(round).collect::<Vec<_>>(),
        "output": overview::markdown_of(phase).as_deref().map(document),
    })
}

fn round(round: &PhaseRound) -> Value {
    json!({
        "name": round.name(),
        "notes": round.notes,
        "seats": round.seats().map(seat).collect::<Vec<_>>(),
    })
}

fn seat(seat: &Contribution) -> Value {
    let findings = seat.findings.iter().map(|it| {
        json!([it.id, it.severity, it.at.as_ref().map(ToString::to_string), pieces(&it.text)])
    });
    let gives_no_verdict = seat.answered && seat.verdict.is_none();
    json!({
        "role": seat.role,
        "agent": agent(&seat.agent),
        "answer": overview::answer(seat),
        "tone": if gives_no_verdict { "plain" } else { pass_tone(seat.passed) },
        "score": seat.score.map(|score| score.to_string()),
        "findings": findings.collect::<Vec<_>>(),
        "notes": seat.notes.as_deref().map(pieces),
    })
}
