//! A run laid out for a terminal.

use std::path::Path;

use super::model::defects::DefectReport;
use super::model::pipeline::{ContributionReport, PhaseRoundReport, PipelineReport, SeatFinding};
use super::model::review::{ReviewReport, RoundReport, TurnReport};
use super::model::wording::{AgentReport, Badge, Costs, Remark};
use super::model::{ReportBody, RunReport};
use super::terminal::{Page, Tone};
use crate::base::limits::RETURN_BYTES;
use crate::base::text;
use crate::run::Contribution;

/// How many lines of a long text are shown. The record has all of it.
const MOST_LINES: usize = 14;
/// How many defects an outcome lists, so that it fits a screen. `status` lists all.
const MOST_DEFECTS: usize = 8;
/// How many characters of a defect or a note an outcome gives.
const HEADLINE_LENGTH: usize = 160;
/// How many characters of a pipeline's finding are shown.
const MOST_CHARACTERS: usize = 1200;

type Row = Vec<(Tone, String)>;

#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Person,
    /// The coding agent that drives the run. It is offered nothing that only a person may do.
    Agent,
}

/// The whole run, as `status` prints it.
pub fn to_text(page: &mut Page, report: &RunReport) {
    match &report.body {
        ReportBody::Review(review) => add_review(page, report, review),
        ReportBody::Pipeline(pipeline) => add_pipeline(page, report, pipeline),
    }
}

/// What is needed once a run's progress lines have gone by: what stands, the verdict, and what to type.
pub fn to_ending(page: &mut Page, report: &RunReport, audience: Audience) {
    let pipeline = match &report.body {
        ReportBody::Review(review) => return add_review_ending(page, report, review, audience),
        ReportBody::Pipeline(pipeline) => pipeline,
    };
    if let Some(round) = pipeline.rejecting_round() {
        for seat in round.reviewers.iter().filter(|seat| seat.has_rejected) {
            add_ballot(page, seat);
        }
        page.blank();
        page.prose(0, Tone::Warning, &round.notes.join("\n"));
    }
    add_pipeline_outcome(page, report, pipeline);
    if pipeline.deliverable.is_none() {
        add_pipeline_steps(page, report);
    }
}

/// The verdict of one of a pipeline's reviewers, with its findings.
pub fn pipeline_ballot(page: &mut Page, seat: &Contribution) {
    add_ballot(page, &ContributionReport::of(seat));
}

fn add_review(page: &mut Page, report: &RunReport, review: &ReviewReport) {
    add_subject(page, report, review);
    if let Some(turn) = &review.implementer {
        add_implementer(page, turn);
    }
    for round in &review.rounds {
        add_round(page, round);
    }
    for defect in &review.defects {
        page.blank();
        add_defect(page, defect);
        add_defect_details(page, defect);
    }
    for note in &review.reviewer_notes {
        page.blank();
        page.prose(0, Tone::Dim, &format!("Notes from {}:", note.who));
        quote(page, 2, &note.words);
    }
    add_obstacles(page, review);
    add_review_outcome(page, report, Audience::Person);
}

fn add_review_ending(
    page: &mut Page,
    report: &RunReport,
    review: &ReviewReport,
    audience: Audience,
) {
    add_subject(page, report, review);
    if let Some(turn) = review.implementer.as_ref().filter(|turn| turn.commit.is_none()) {
        add_implementer(page, turn);
    }
    page.blank();
    let urgent: Vec<&DefectReport> =
        review.defects.iter().filter(|defect| defect.needs_attention()).collect();
    for defect in urgent.iter().take(MOST_DEFECTS) {
        add_defect(page, defect);
        // Where the fixer and the reviewers disagree, a person needs both sides.
        if let Some(Remark { who, words }) = defect.replies.first() {
            page.prose(
                4,
                Tone::Plain,
                &text::one_line(&format!("{who}: {words}"), HEADLINE_LENGTH),
            );
        }
    }
    if urgent.len() > MOST_DEFECTS {
        let rest =
            format!("And {} more, which `implement status` lists.", urgent.len() - MOST_DEFECTS);
        page.prose(0, Tone::Dim, &rest);
    }
    // Nothing judges a note, so beside a pass it may be the only warning that there is.
    for note in &review.reviewer_notes {
        let words = text::one_line(&note.words, HEADLINE_LENGTH);
        page.prose(0, Tone::Dim, &format!("Note from {}: {words}", note.who));
    }
    for round in &review.rounds {
        add_round_notes(page, 0, round);
    }
    add_obstacles(page, review);
    add_review_outcome(page, report, audience);
}

fn add_subject(page: &mut Page, report: &RunReport, review: &ReviewReport) {
    let run = format!("run {}", report.id);
    page.row(
        0,
        &[(Tone::Strong, &review.subject), (Tone::Plain, &review.range), (Tone::Dim, &run)],
    );
}

/// What holds the run up besides its defects.
fn add_obstacles(page: &mut Page, review: &ReviewReport) {
    if let Some(round) = review.unanswered_round() {
        add_failed_checks(page, round);
        add_secrets_and_errors(page, round);
    }
    for work in &review.awaited {
        page.blank();
        page.prose(0, Tone::Warning, &format!("Waiting for {}", work.seat));
        for (name, path) in &work.paths {
            page.row(2, &[(Tone::Plain, &format!("{name:8} {}", path.display()))]);
        }
    }
}

fn add_implementer(page: &mut Page, turn: &TurnReport) {
    page.blank();
    page.table(2, &[turn_row("implementer", turn)]);
    for note in &turn.notes {
        page.prose(4, Tone::Warning, note);
    }
    if turn.commit.is_none() {
        quote_file(page, &turn.report);
    }
}

fn add_round(page: &mut Page, round: &RoundReport) {
    let mut heading = vec![
        (Tone::Strong, format!("Round {}", round.number)),
        (Tone::Dim, round.head.clone()),
        (round.result.tone, round.result.text.clone()),
    ];
    if !round.disagreements.is_empty() {
        heading.push((Tone::Dim, format!("disagreement in {}", round.disagreements.join(", "))));
    }
    page.blank();
    page.table(0, &[heading]);
    for check in &round.checks {
        let command = text::one_line(&check.command, 60);
        let result = Badge::of_result(Some(check.passed));
        page.row(
            2,
            &[(Tone::Plain, "check"), (Tone::Plain, &command), (result.tone, &result.text)],
        );
    }

    let mut rows = Vec::new();
    for seat in &round.reviewers {
        let verdict = match &seat.verdict {
            Some(verdict) => verdict.as_str(),
            None if seat.agent.error.is_some() => "no verdict",
            None => "waiting",
        };
        rows.push(agent_row(&seat.role, &seat.agent, seat.tone, verdict));
    }
    for hearing in &round.hearings {
        let result = match hearing.agent.error {
            Some(_) => "no answer".to_owned(),
            None => format!("struck {}", hearing.struck.len()),
        };
        rows.push(agent_row("judge", &hearing.agent, Tone::Plain, &result));
    }
    if let Some(fix) = &round.fix {
        rows.push(turn_row("fixer", fix));
    }
    page.table(2, &rows);

    add_round_notes(page, 2, round);
}

fn add_round_notes(page: &mut Page, indent: usize, round: &RoundReport) {
    for note in &round.notes {
        page.prose(indent, Tone::Warning, note);
    }
    for note in round.fix.iter().flat_map(|fix| &fix.notes) {
        page.prose(indent, Tone::Warning, &format!("fixer: {note}"));
    }
}

fn agent_row(job: &str, agent: &AgentReport, tone: Tone, result: &str) -> Row {
    vec![
        (Tone::Plain, job.to_owned()),
        (Tone::Plain, agent.label.clone()),
        (tone, result.to_owned()),
        (Tone::Dim, agent.usage.clone()),
    ]
}

fn turn_row(job: &str, turn: &TurnReport) -> Row {
    let result = turn.commit.as_deref().unwrap_or("no change");
    match &turn.agent {
        Some(agent) => agent_row(job, agent, Tone::Plain, result),
        None => {
            ["formatter", "review.format", result].map(|cell| (Tone::Plain, cell.into())).into()
        }
    }
}

/// Two lines: what and where it is, and who says so.
fn add_defect(page: &mut Page, defect: &DefectReport) {
    let id = defect.id.map(|id| id.to_string()).unwrap_or_default();
    let severity = defect.severity.map(|severity| severity.to_string()).unwrap_or_default();
    let place = defect.at.as_ref().map(ToString::to_string).unwrap_or_default();
    let headline = text::one_line(defect.title.as_ref().unwrap_or(&defect.body), HEADLINE_LENGTH);
    page.entry(&[(Tone::Strong, &id), (defect.tone, &severity), (Tone::Strong, &place)], &headline);

    let proof = defect.proof.as_ref().map(|proof| format!("proof {}; ", proof.summary));
    let mut remarks =
        format!("{}; {}from {}", defect.status_name, proof.unwrap_or_default(), defect.raised_by());
    if defect.run.is_some() {
        remarks += &format!(", in {}", defect.when());
    } else if defect.is_repeat {
        remarks += ", again";
    }
    if let Some(problem) = defect.misplaced {
        remarks += &format!("; {problem} in the commit");
    }
    page.prose(4, Tone::Dim, &remarks);
}

fn add_defect_details(page: &mut Page, defect: &DefectReport) {
    let is_in_headline = defect.title.is_none() && defect.body.chars().count() <= HEADLINE_LENGTH;
    if defect.needs_attention() && !is_in_headline {
        quote(page, 4, &defect.body);
    }
    for reply in &defect.replies {
        let words = text::one_line(&reply.words, 600);
        page.prose(4, Tone::Plain, &format!("{}: {words}", reply.who));
    }
}

fn add_failed_checks(page: &mut Page, round: &RoundReport) {
    for check in round.failed_checks() {
        let Some(output) = &check.output else {
            continue;
        };
        let command = text::one_line(&check.command, 200);
        page.blank();
        page.prose(0, Tone::Bad, &format!("The check `{command}` failed. Its output ends:"));
        let skipped = output.lines().count().saturating_sub(MOST_LINES);
        for line in output.lines().skip(skipped) {
            page.prose(2, Tone::Plain, &text::clip(line, 400));
        }
    }
}

fn add_secrets_and_errors(page: &mut Page, round: &RoundReport) {
    if !round.secrets.is_empty() {
        page.blank();
        page.prose(0, Tone::Bad, "Committed secrets:");
        for secret in &round.secrets {
            quote(page, 2, &secret.entry);
        }
    }
    for seat in &round.reviewers {
        if let Some(error) = &seat.agent.error {
            page.blank();
            page.prose(0, Tone::Warning, &format!("No verdict from {}:", seat.name));
            quote(page, 2, error);
        }
        if let Some(path) = &seat.unreadable_return {
            quote_file(page, path);
        }
    }
}

fn add_review_outcome(page: &mut Page, report: &RunReport, audience: Audience) {
    page.blank();
    for caveat in &report.caveats {
        page.prose(0, Tone::Dim, caveat);
    }
    add_costs(page, &report.costs);
    page.prose(0, report.outcome.tone, &report.outcome.line);
    if let Some(commit) = &report.moved_to {
        let warning = format!(
            "This is stale: the branch has since moved to {}, which it does not cover.",
            commit.short()
        );
        page.prose(0, Tone::Warning, &warning);
    }
    if !report.is_driven {
        add_review_steps(page, report, audience);
    }
}

fn add_costs(page: &mut Page, Costs { calls, time, cost, runs }: &Costs) {
    let over = runs.as_ref().map(|runs| format!(", over the {runs} that led to this verdict"));
    let costs = format!("{calls}, {time} of agent time, cost {cost}{}.", over.unwrap_or_default());
    page.prose(0, Tone::Dim, &costs);
}

fn add_review_steps(page: &mut Page, report: &RunReport, audience: Audience) {
    page.blank();
    page.prose(0, Tone::Plain, "Next:");
    let mut rows = Vec::new();
    for step in &report.next_steps {
        if step.needs_a_person && audience == Audience::Agent {
            continue;
        }
        match &step.purpose {
            Some(purpose) => {
                rows.push(vec![(Tone::Strong, step.command.clone()), (Tone::Dim, purpose.clone())]);
            }
            // These can be long, and would push the table's second column off the screen.
            None => page.row(2, &[(Tone::Strong, &step.command)]),
        }
    }
    page.table(2, &rows);
}

/// The first lines of somebody's text.
fn quote(page: &mut Page, indent: usize, words: &str) {
    let lines: Vec<&str> = words.lines().filter(|line| !line.trim().is_empty()).collect();
    for line in lines.iter().take(MOST_LINES) {
        page.prose(indent, Tone::Plain, &text::clip(line, 800));
    }
    if lines.len() > MOST_LINES {
        let rest = text::count(lines.len() - MOST_LINES, "line");
        page.prose(indent, Tone::Dim, &format!("({rest} more)"));
    }
}

fn quote_file(page: &mut Page, path: &Path) {
    if let Ok(words) = text::read_file(path, RETURN_BYTES) {
        page.prose(2, Tone::Dim, &format!("What it wrote is kept in {}", path.display()));
        quote(page, 4, &words);
    }
}

fn add_pipeline(page: &mut Page, report: &RunReport, pipeline: &PipelineReport) {
    let run = format!("run {}", report.id);
    page.row(
        0,
        &[(Tone::Strong, &pipeline.id), (Tone::Plain, &pipeline.source), (Tone::Dim, &run)],
    );
    for phase in &pipeline.phases {
        let result = (phase.result.tone, phase.result.text.as_str());
        page.blank();
        page.row(0, &[(Tone::Strong, &phase.id), (Tone::Dim, phase.kind), result]);
        let mut rows = Vec::new();
        for round in &phase.rounds {
            rows.extend(round.seats().map(|seat| contribution_row(round, seat)));
        }
        page.table(2, &rows);
        for round in &phase.rounds {
            for note in &round.notes {
                page.prose(2, Tone::Warning, &format!("{}: {note}", round.name));
            }
            for seat in &round.reviewers {
                add_remarks(page, round, seat);
            }
        }
    }
    add_pipeline_outcome(page, report, pipeline);
    if !report.is_driven {
        add_pipeline_steps(page, report);
    }
}

fn contribution_row(round: &PhaseRoundReport, seat: &ContributionReport) -> Row {
    let job = match &round.step {
        Some(step) => step.clone(),
        None => format!("round {} {}", round.number, seat.role),
    };
    let mut row = agent_row(&job, &seat.agent, seat.tone, answer_of(seat));
    if seat.has_reported_model
        && let Some(doubt) = &seat.agent.doubt
    {
        row.push((Tone::Warning, doubt.clone()));
    }
    row
}

fn answer_of(seat: &ContributionReport) -> &str {
    match &seat.answer {
        Some(answer) => answer,
        None if seat.agent.error.is_some() => "no answer",
        None => "waiting",
    }
}

fn add_ballot(page: &mut Page, seat: &ContributionReport) {
    page.blank();
    page.row(0, &[(Tone::Plain, &seat.agent.label), (seat.tone, answer_of(seat))]);
    for finding in &seat.findings {
        page.prose(2, Tone::Plain, &finding_line(finding));
    }
}

/// A reviewer's score, its findings and its notes.
fn add_remarks(page: &mut Page, round: &PhaseRoundReport, seat: &ContributionReport) {
    if let Some(score) = &seat.score {
        page.prose(2, Tone::Dim, &format!("{}: {score}", seat.scored));
    }
    let whose = format!("of {} in round {}:", seat.agent.label, round.number);
    if !seat.findings.is_empty() {
        page.prose(2, Tone::Strong, &format!("Findings {whose}"));
        for finding in &seat.findings {
            page.prose(4, Tone::Plain, &finding_line(finding));
        }
    }
    if let Some(notes) = &seat.notes {
        page.prose(2, Tone::Dim, &format!("Notes {whose}"));
        page.prose(4, Tone::Dim, &text::one_line(notes, MOST_CHARACTERS));
    }
}

/// `F1 (high) a.rs:3 The title - the rest`.
fn finding_line(finding: &SeatFinding) -> String {
    let mut line = finding.id.map_or("- ".to_owned(), |id| format!("{id} "));
    if let Some(severity) = finding.severity {
        line += &format!("({severity}) ");
    }
    // A finding from prose has no title, and has its place in its text already.
    if !finding.has_title {
        return line + &text::one_line(&finding.text, MOST_CHARACTERS);
    }
    if let Some(place) = &finding.place {
        line += &format!("{place} ");
    }
    line + &text::one_line(&finding.text.replacen('\n', " - ", 1), MOST_CHARACTERS)
}

fn add_pipeline_outcome(page: &mut Page, report: &RunReport, pipeline: &PipelineReport) {
    page.blank();
    for seat in pipeline.open_round().into_iter().flat_map(PhaseRoundReport::seats) {
        if let Some(error) = &seat.agent.error {
            page.prose(0, Tone::Warning, &format!("{}: {error}", seat.agent.label));
        }
    }
    let unread = text::one_line(&pipeline.unread.join(", "), 300);
    if !unread.is_empty() {
        page.prose(0, Tone::Dim, &format!("Binary, excluded or withheld, so not read: {unread}"));
    }
    add_costs(page, &report.costs);
    page.prose(0, report.outcome.tone, &report.outcome.line);
    for section in pipeline.reached().into_iter().flat_map(|phase| &phase.marked_sections) {
        page.prose(2, Tone::Plain, &format!("- {section}"));
    }
}

fn add_pipeline_steps(page: &mut Page, report: &RunReport) {
    page.blank();
    for step in &report.next_steps {
        if let Some(purpose) = &step.purpose {
            page.prose(0, Tone::Plain, &format!("{purpose}:"));
        }
        page.row(2, &[(Tone::Strong, &step.command)]);
    }
}
