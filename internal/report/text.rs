//! A run as text for a terminal.

use super::outcome::outcome;
use super::overview::{self, caveats, cost, replies, seat_name, subject, unanswered, usage};
use super::page::{Page, Tone};
use super::steps::{Reader, after_moving, next_steps};
use crate::base::limits::RETURN_BYTES;
use crate::base::{CommitId, Severity, text};
use crate::run::{Agent, Defect, FindingStatus, FindingView, Round, Run, RunView, Status, Turn};

/// Of a long text, this many lines are shown; the record has all of it.
const MOST_LINES: usize = 14;

/// `run` has absolute paths.
pub fn run_text(page: &mut Page, run: &Run, now: &RunView, reader: Reader) {
    let range = format!("{}..{}", run.base.short(), run.head.short());
    page.row(
        0,
        &[
            (Tone::Strong, subject(run)),
            (Tone::Plain, &range),
            (Tone::Dim, &format!("run {}", run.run)),
        ],
    );
    if let Some(turn) = &run.implementer {
        page.blank();
        page.table(2, &[turn_row("implementer", turn)]);
        turn.notes.iter().for_each(|note| page.prose(4, Tone::Warning, note));
        if turn.commit.is_none() {
            quote_file(page, &turn.report);
        }
    }
    run.rounds.iter().for_each(|one| round(page, one));
    findings(page, run);
    unlocated(page, run);
    awaited(page, run);

    page.blank();
    caveats(run).iter().for_each(|caveat| page.prose(0, Tone::Dim, caveat));
    let (calls, time) =
        (text::count(run.spent.calls as usize, "call"), text::duration(run.spent.seconds));
    page.prose(0, Tone::Dim, &format!("{calls}, {time} of agent time, cost {}.", cost(run)));
    let passed = match run.status {
        Status::Passed if run.landed => Some(true),
        Status::Failed => Some(false),
        _ => None,
    };
    page.prose(0, Tone::of(passed), &outcome(run));
    let mut steps = next_steps(run, reader);
    if let Some(commit) = &now.moved_to {
        page.prose(
            0,
            Tone::Warning,
            &format!(
                "This is stale: the branch has since moved to {}, which it does not cover.",
                commit.short()
            ),
        );
        steps = after_moving(run);
    }
    if !now.is_driven {
        page.blank();
        page.prose(0, Tone::Plain, "Next:");
        let (receipts, steps): (Vec<_>, Vec<_>) =
            steps.into_iter().partition(|step| step.why.is_empty());
        receipts.iter().for_each(|step| page.row(2, &[(Tone::Strong, &step.command)]));
        let rows: Vec<_> = steps
            .into_iter()
            .map(|step| vec![(Tone::Strong, step.command), (Tone::Dim, step.why.into())])
            .collect();
        page.table(2, &rows);
    }
}

fn agent_row(role: &str, agent: &Agent, result: (Tone, String)) -> Vec<(Tone, String)> {
    vec![
        (Tone::Plain, role.to_owned()),
        (Tone::Plain, agent.label()),
        result,
        (Tone::Dim, usage(agent)),
    ]
}

fn turn_row(role: &str, turn: &Turn) -> Vec<(Tone, String)> {
    let result = turn.commit.as_ref().map_or("no change", CommitId::short);
    agent_row(role, &turn.agent, (Tone::Plain, result.to_owned()))
}

fn round(page: &mut Page, round: &Round) {
    page.blank();
    let result = round.passed.map_or("open", |passed| if passed { "passed" } else { "failed" });
    let split: Vec<&str> = round.disagreements.iter().map(|role| role.as_str()).collect();
    let split = if split.is_empty() {
        String::new()
    } else {
        format!("disagreement in {}", split.join(", "))
    };
    let name = format!("Round {}", round.round);
    page.row(
        0,
        &[
            (Tone::Strong, &name),
            (Tone::Dim, round.head.short()),
            (Tone::of(round.passed), result),
            (Tone::Dim, &split),
        ],
    );
    for check in &round.checks {
        let (command, result) =
            (text::one_line(&check.command, 60), if check.passed { "passed" } else { "failed" });
        page.row(
            2,
            &[
                (Tone::Plain, "check"),
                (Tone::Plain, &command),
                (Tone::of(Some(check.passed)), result),
            ],
        );
    }
    let mut rows = Vec::new();
    for seat in &round.reviewers {
        let silence = if seat.agent.error.is_some() { "no verdict" } else { "waiting" };
        let verdict = seat.verdict.as_deref().unwrap_or(silence).to_owned();
        rows.push(agent_row(seat.role.as_str(), &seat.agent, (Tone::of(seat.passed), verdict)));
    }
    for (judge, hearing) in
        round.judge.iter().flat_map(|judge| judge.hearings.iter().map(move |one| (judge, one)))
    {
        let struck = hearing.heard.iter().filter(|id| judge.struck.contains(id)).count();
        let result = if hearing.agent.error.is_some() {
            "no answer".into()
        } else {
            format!("struck {struck}")
        };
        rows.push(agent_row("judge", &hearing.agent, (Tone::Plain, result)));
    }
    rows.extend(round.fix.iter().map(|turn| turn_row("fixer", turn)));
    page.table(2, &rows);
    let fixers = round.fix.iter().flat_map(|turn| &turn.notes).map(|note| format!("fixer: {note}"));
    round.notes.iter().cloned().chain(fixers).for_each(|note| page.prose(2, Tone::Warning, &note));
}

/// What stands comes last, nearest to the prompt.
fn findings(page: &mut Page, run: &Run) {
    let mut defects = run.defects();
    defects.sort_by_key(|it| it.first.status.stands());
    defects.iter().for_each(|one| defect(page, one));
    for (who, words) in overview::notes(run) {
        page.blank();
        page.prose(0, Tone::Dim, &format!("Notes from {who}:"));
        quote(page, 2, words);
    }
}

fn defect(page: &mut Page, defect: &Defect) {
    let FindingView { finding, status, round, .. } = defect.first;
    let tone = match status {
        FindingStatus::NeedsHuman | FindingStatus::Stands => Tone::Bad,
        FindingStatus::Applied => Tone::Good,
        FindingStatus::Unknown | FindingStatus::Question => Tone::Warning,
        FindingStatus::Rejected
        | FindingStatus::Struck
        | FindingStatus::Noted
        | FindingStatus::Dismissed
        | FindingStatus::Answered
        | FindingStatus::Unsent => Tone::Plain,
    };
    let remarks = [
        Some(format!("round {}", round.round)),
        finding.repeat_of.map(|id| format!("repeats {id}")),
        overview::misplaced(finding).map(|what| format!("{what} in the commit")),
    ];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join(", ");
    page.blank();
    page.row(
        0,
        &[
            (Tone::Strong, &finding.citation()),
            (tone, finding.severity.map_or("", Severity::name)),
            (tone, status.name()),
            (Tone::Dim, &remarks),
        ],
    );
    page.prose(2, Tone::Dim, &overview::raisers(defect).join("\n"));
    page.prose(4, Tone::Strong, finding.title.as_deref().unwrap_or_default());
    if status.stands() {
        quote(page, 4, overview::said(finding));
    } else {
        page.prose(4, Tone::Plain, &text::one_line(overview::said(finding), 220));
    }
    for (who, words) in replies(&defect.first) {
        page.prose(4, Tone::Plain, &format!("{who}: {}", text::one_line(words, 600)));
    }
}

fn quote(page: &mut Page, indent: usize, words: &str) {
    let mut lines = words.lines().filter(|line| !line.trim().is_empty());
    lines
        .by_ref()
        .take(MOST_LINES)
        .for_each(|line| page.prose(indent, Tone::Plain, &text::clip(line, 800)));
    match lines.count() {
        0 => {}
        more => page.prose(indent, Tone::Dim, &format!("({} more)", text::count(more, "line"))),
    }
}

fn quote_file(page: &mut Page, path: &std::path::Path) {
    if let Ok(words) = text::read_file(path, RETURN_BYTES) {
        page.prose(2, Tone::Dim, &format!("What it wrote is kept in {}", path.display()));
        quote(page, 4, &words);
    }
}

/// What holds the latest round up without being a finding: failed checks, objections and silence.
fn unlocated(page: &mut Page, run: &Run) {
    let Some(round) = unanswered(run) else { return };
    for (check, output) in
        round.checks.iter().filter_map(|check| Some((check, check.output.as_ref()?)))
    {
        page.blank();
        page.prose(
            0,
            Tone::Bad,
            &format!(
                "The check `{}` failed. Its output ends:",
                text::one_line(&check.command, 200)
            ),
        );
        let last: Vec<&str> = output.lines().rev().take(MOST_LINES).collect();
        last.iter().rev().for_each(|line| page.prose(2, Tone::Plain, &text::clip(line, 400)));
    }
    if !round.secrets.is_empty() {
        page.blank();
        page.prose(0, Tone::Bad, "Committed secrets:");
        for secret in overview::secrets(round) {
            quote(page, 2, &secret);
        }
    }
    for seat in &round.reviewers {
        if seat.passed == Some(false) && seat.objections().next().is_some() {
            page.blank();
            let verb = if seat.asks() { "asks" } else { "objects" };
            page.prose(0, Tone::Bad, &format!("{} {verb}:", seat_name(seat)));
            overview::objections(seat).iter().for_each(|it| quote(page, 2, it));
        }
        if let Some(error) = &seat.agent.error {
            page.blank();
            page.prose(0, Tone::Warning, &format!("No verdict from {}:", seat_name(seat)));
            quote(page, 2, error);
            if error.starts_with("unreadable") {
                quote_file(page, &seat.return_path);
            }
        }
    }
}

fn awaited(page: &mut Page, run: &Run) {
    for entry in &run.awaiting {
        page.blank();
        let who = Agent {
            class: entry.class.clone(),
            model_asked: entry.model.clone(),
            ..Agent::default()
        }
        .label();
        page.prose(0, Tone::Warning, &format!("Awaiting {} {}, on {who}", entry.role, entry.index));
        let paths = [
            ("brief", Some(&entry.brief)),
            ("return", Some(&entry.return_path)),
            ("worktree", entry.worktree.as_ref()),
        ];
        for (name, path) in paths.into_iter().filter_map(|(name, path)| Some((name, path?))) {
            page.row(2, &[(Tone::Plain, &format!("{name:8} {}", path.display()))]);
        }
    }
}
