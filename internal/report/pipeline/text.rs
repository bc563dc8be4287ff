//! A pipeline run as text for a terminal. Its paths are absolute.

use std::path::Path;

use super::overview::{answer, outcome, scored, standing, unread};
use crate::base::text;
use crate::report::overview::{cost_of, doubt, usage};
use crate::report::page::{Page, Tone};
use crate::run::{Cause, Contribution, Finding, PhaseRound, PipelineRun, Status};

/// Of a finding, this many characters are shown; the record has all of it.
const MOST_SHOWN: usize = 1200;

/// The whole run. `is_driven` says that a process has it now, so there is nothing to type.
pub fn pipeline_text(page: &mut Page, run: &PipelineRun, is_driven: bool) {
    let id = format!("run {}", run.run);
    page.row(0, &[(Tone::Strong, &run.pipeline), (Tone::Plain, &run.source), (Tone::Dim, &id)]);
    for phase in &run.phases {
        page.blank();
        let kind = (Tone::Dim, phase.kind.name());
        page.row(0, &[(Tone::Strong, &phase.id), kind, (Tone::of(phase.passed), standing(phase))]);
        let rounds = phase.rounds.iter();
        let rows = rounds.flat_map(|round| round.seats().map(|seat| seat_row(round, seat)));
        page.table(2, &rows.collect::<Vec<_>>());
        for round in &phase.rounds {
            for note in &round.notes {
                let round = round.name();
                page.prose(2, Tone::Warning, &format!("{round}: {note}"));
            }
            for seat in &round.reviewers {
                remarks(page, round, seat);
            }
        }
    }
    conclusion(page, run);
    if !is_driven {
        next(page, run);
    }
}

/// What a person needs once the progress lines have gone by: what stands, and what to type.
pub fn pipeline_ending(page: &mut Page, run: &PipelineRun) {
    let last = run.reached().and_then(|phase| phase.rounds.last());
    if let Some(round) = last.filter(|round| round.passed == Some(false)) {
        let failing = round.reviewers.iter().filter(|it| it.passed == Some(false));
        failing.for_each(|seat| pipeline_ballot(page, seat));
        page.blank();
        page.prose(0, Tone::Warning, &round.notes.join("\n"));
    }
    conclusion(page, run);
    if run.deliverable().is_none() {
        next(page, run);
    }
}

/// A reviewer's verdict, with its findings.
pub fn pipeline_ballot(page: &mut Page, seat: &Contribution) {
    page.blank();
    let (tone, verdict) = result(seat);
    page.row(0, &[(Tone::Plain, &seat.agent.label()), (tone, &verdict)]);
    seat.findings.iter().for_each(|it| finding(page, 2, it));
}

fn step(round: &PhaseRound, seat: &Contribution) -> String {
    let numbered = || format!("round {} {}", round.round, seat.role);
    round.step.clone().unwrap_or_else(numbered)
}

fn result(seat: &Contribution) -> (Tone, String) {
    match answer(seat) {
        Some(verdict) if seat.verdict.is_some() => (Tone::of(seat.passed), verdict),
        Some(answer) => (Tone::Plain, answer),
        None if seat.agent.error.is_some() => (Tone::Warning, "no answer".into()),
        None => (Tone::Warning, "waiting".into()),
    }
}

fn seat_row(round: &PhaseRound, seat: &Contribution) -> Vec<(Tone, String)> {
    let other = seat.agent.model_reported.as_ref().and(doubt(&seat.agent));
    vec![
        (Tone::Plain, step(round, seat)),
        (Tone::Plain, seat.agent.label()),
        result(seat),
        (Tone::Dim, usage(&seat.agent)),
        (Tone::Warning, other.unwrap_or_default()),
    ]
}

fn finding(page: &mut Page, indent: usize, finding: &Finding) {
    let id = finding.id.map_or("-".into(), |id| id.to_string());
    let place = finding.at.as_ref().filter(|_| finding.title.is_some());
    let facts = [finding.severity.map(|it| format!("({it}) ")), place.map(|at| format!("{at} "))];
    let (facts, words) = (
        facts.into_iter().flatten().collect::<String>(),
        finding.text.replacen('\n', " - ", usize::from(finding.title.is_some())),
    );
    page.prose(indent, Tone::Plain, &format!("{id} {facts}{}", text::one_line(&words, MOST_SHOWN)));
}

/// A reviewer's score, or its findings and then, apart from them, its notes.
fn remarks(page: &mut Page, round: &PhaseRound, seat: &Contribution) {
    if let Some(score) = seat.score {
        page.prose(2, Tone::Dim, &format!("{}: {score}", scored(seat)));
    }
    let whose = format!("of {} in round {}:", seat.agent.label(), round.round);
    if !seat.findings.is_empty() {
        page.prose(2, Tone::Strong, &format!("Findings {whose}"));
        seat.findings.iter().for_each(|it| finding(page, 4, it));
    }
    if let Some(notes) = &seat.notes {
        page.prose(2, Tone::Dim, &format!("Notes {whose}"));
        page.prose(4, Tone::Dim, &text::one_line(notes, MOST_SHOWN));
    }
}

fn spending(run: &PipelineRun) -> String {
    let calls = text::count(run.spent.calls as usize, "call");
    let (time, cost) = (text::duration(run.spent.seconds), cost_of(&run.spent));
    format!("{calls}, {time} of agent time, cost {cost}.")
}

fn conclusion(page: &mut Page, run: &PipelineRun) {
    page.blank();
    let reached = run.reached();
    let open = reached.filter(|phase| phase.passed.is_none());
    let seats = open.and_then(|phase| phase.rounds.last()).into_iter();
    for agent in seats.flat_map(PhaseRound::seats).map(|seat| &seat.agent) {
        if let Some(error) = &agent.error {
            page.prose(0, Tone::Warning, &format!("{}: {error}", agent.label()));
        }
    }
    let unread = text::one_line(&unread(run).join(", "), 300);
    if !unread.is_empty() {
        page.prose(0, Tone::Dim, &format!("Binary, excluded or withheld, so not read: {unread}"));
    }
    page.prose(0, Tone::Dim, &spending(run));
    let passed = match run.status {
        Status::Passed => Some(true),
        Status::Failed if !run.needs_human_review() => Some(false),
        _ => None,
    };
    page.prose(0, Tone::of(passed), &outcome(run));
    for section in reached.iter().flat_map(|phase| &phase.needs_human_review) {
        page.prose(2, Tone::Plain, &format!("- {section}"));
    }
}

fn next(page: &mut Page, run: &PipelineRun) {
    let word = |path: &Path| text::shell_word(&path.to_string_lossy());
    let resume = format!("implement pipeline resume --run {}", run.run);
    let mut steps: Vec<(String, String)> = Vec::new();
    for entry in &run.awaiting {
        let who = entry.model.as_ref().map(ToString::to_string).unwrap_or_default();
        steps.push((format!("cat {}", word(&entry.brief)), format!("Read the brief for {who}")));
        let receipt = format!("implement receipt {} --from FILE", word(&entry.return_path));
        steps.push((receipt, "Hand back the answer".into()));
    }
    let text_file = run.reached().and_then(|phase| phase.output_file.as_deref());
    let cause = run.stop.as_ref().map(|stop| stop.cause);
    let last = match (run.status, cause, text_file) {
        (Status::Abandoned, ..) => None,
        _ if run.deliverable().is_some() => Some((resume, "Print its text")),
        (Status::Failed, _, file) => {
            file.map(|file| (format!("cat {}", word(file)), "Read the text that was turned down"))
        }
        (_, Some(Cause::Budget), _) => {
            Some((resume + " --budget-usd X", "Resume with a higher budget"))
        }
        (_, Some(Cause::MaxCalls), _) => {
            Some((resume + " --max-calls N", "Resume with a higher ceiling"))
        }
        _ => Some((resume, "Resume, asking only what has not been answered")),
    };
    steps.extend(last.map(|(command, why)| (command, why.into())));
    page.blank();
    for (command, why) in steps {
        page.prose(0, Tone::Plain, &format!("{why}:"));
        page.row(2, &[(Tone::Strong, &command)]);
    }
}
