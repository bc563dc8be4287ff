//! Text about things other than a stored run: an event as a line of a log, what `--dry-run` prints,
//! and the table of settings.

use toml::Value;

use super::model::wording::{Badge, coverage_name};
use super::terminal::{Page, Tone};
use crate::base::text;
use crate::config::{Entry, Layer};
use crate::review::{Preview, PreviewSeat};
use crate::run::{Cause, Coverage, Ending, Event, ProofResult, Verdict, Work};

pub fn event_line(event: &Event) -> String {
    let line = match event {
        Event::RunStarted { work, .. } => format!("started: {}", work_text(work)),
        Event::RunResumed { .. } => "resumed".to_owned(),
        Event::RoundOpened { phase, round } => {
            format!("{} opened", round_name(phase.as_deref(), *round))
        }
        Event::RoundClosed { phase, round, passed } => {
            let result = Badge::of_result(Some(*passed)).text;
            format!("{} {result}", round_name(phase.as_deref(), *round))
        }
        Event::CheckStarted { command, .. } => format!("check started: {command}"),
        Event::CheckEnded { command, passed, .. } => {
            format!("check {}: {command}", Badge::of_result(Some(*passed)).text)
        }
        Event::ReviewersSeated { head, reviewers, .. } => {
            format!("{} on {}", text::count(*reviewers, "reviewer"), head.short())
        }
        Event::CallStarted { call } => format!("{}, {}: started", call.title, call.agent),
        Event::CommandStarted { call, command, .. } => {
            format!("{}, {}: $ {command}", call.title, call.agent)
        }
        Event::ProofRan { finding, result } if *result == ProofResult::Regression.to_string() => {
            format!("proof of {finding}: reproduced, and the base passes")
        }
        Event::ProofRan { finding, result } => {
            format!("proof of {finding}: {}", result.replace('_', " "))
        }
        Event::CallEnded { call, seconds, ending } => {
            let result = match ending {
                Ending::Answered { summary } => Verdict::plainly(summary),
                Ending::Unreadable { problem } => problem,
                Ending::Failed { error } => error,
                Ending::Interrupted => "interrupted",
            };
            format!("{}, {}: {result} ({})", call.title, call.agent, text::duration(*seconds))
        }
        Event::WorkKept { path } => {
            format!("uncommitted work is saved in {}", path.display())
        }
        Event::Note { text } => text.clone(),
        Event::Warning { text } => format!("warning: {text}"),
        Event::Stopped { stop: Some(stop), .. } if stop.cause == Cause::NeedsHuman => {
            format!("needs human review: {}", stop.message)
        }
        Event::Stopped { status, stop: Some(stop) } => {
            format!("{}: {}", status.name(), stop.message)
        }
        Event::Stopped { status, stop: None } => status.name().to_owned(),
    };
    text::one_line(&line, 300)
}

fn round_name(phase: Option<&str>, round: u32) -> String {
    match phase {
        Some(phase) => format!("{phase}, round {round}"),
        None => format!("round {round}"),
    }
}

/// `feature: base 1a2b3c4d, head 5e6f7a8b, 3 files, at most 19 calls`, or `2 phases, at most 7 calls`.
pub fn work_text(work: &Work) -> String {
    match work {
        Work::Review { branch, base, head, files, most_calls, context } => {
            let mut subject = branch.as_deref().unwrap_or("HEAD").to_owned();
            if !context.is_empty() {
                subject += &format!(" against {}", text::one_line(&context.join(", "), 200));
            }
            format!(
                "{subject}: base {}, head {}, {}, at most {}",
                base.short(),
                head.short(),
                text::count(*files, "file"),
                text::count(*most_calls, "call")
            )
        }
        Work::Pipeline { phases, most_calls, .. } => {
            let calls = text::count(*most_calls, "call");
            format!("{}, at most {calls}", text::count(*phases, "phase"))
        }
    }
}

/// What a review would do.
pub fn preview_text(page: &mut Page, preview: &Preview) {
    page.prose(0, Tone::Strong, &format!("Would review {}", work_text(&preview.work())));
    page.blank();
    let seats: Vec<_> = preview.seats.iter().map(seat_row).collect();
    page.table(2, &seats);
    page.blank();
    for check in &preview.checks {
        page.prose(0, Tone::Plain, &format!("Check: {check}"));
    }
    if !preview.conventions.is_empty() {
        page.prose(0, Tone::Plain, &format!("Conventions: {}", preview.conventions.join(", ")));
    }
    for file in &preview.files {
        if !matches!(file.coverage, Coverage::Shown | Coverage::Earlier) {
            let coverage = coverage_name(file.coverage);
            page.prose(0, Tone::Warning, &format!("Not read: {} ({coverage})", file.path));
        }
    }
    if let Some(paid) = &preview.carried_from {
        let note = format!("Run {paid} has judged this change, so its verdicts would be reused.");
        page.prose(0, Tone::Plain, &note);
    } else if let Some(earlier) = &preview.since {
        let note = format!("Reviewers would read only what is new since run {earlier}.");
        page.prose(0, Tone::Plain, &note);
    }
    let calls = format!(
        "{} for each review round. An unreadable answer costs one more, up to max_calls ({}).",
        text::count(preview.calls_per_round as usize, "call"),
        preview.pace.max_calls.value
    );
    page.prose(0, Tone::Plain, &calls);
    page.prose(0, Tone::Dim, "This was a dry run: nothing was called or written.");
}

fn seat_row(seat: &PreviewSeat) -> Vec<(Tone, String)> {
    let size = match seat.brief_bytes.as_slice() {
        [] => String::new(),
        [bytes] => format!("prompt of {bytes} bytes"),
        parts => format!("{} prompts, {} bytes", parts.len(), parts.iter().sum::<usize>()),
    };
    let runner = seat.agent.runner.map(|runner| runner.to_string()).unwrap_or_default();
    vec![
        (Tone::Plain, seat.role.to_string()),
        (Tone::Plain, seat.agent.label()),
        (Tone::Dim, runner),
        (Tone::Dim, size),
    ]
}

/// A row for each setting, then one for what was cut from it, and one for each value that it shadows.
pub fn settings_text(page: &mut Page, entries: &[Entry]) {
    let mut rows = Vec::new();
    for entry in entries {
        let layer = entry.setting.layer;
        let tone = if layer == Layer::Bundled { Tone::Plain } else { Tone::Strong };
        let value = value_text(entry, &entry.setting.value);
        rows.push(setting_row(tone, &entry.key, layer.to_string(), value));
        if !entry.clamped.is_empty() {
            let cut = value_text(entry, &entry.clamped.clone().into());
            rows.push(setting_row(Tone::Warning, "  cut by max_reviewers", String::new(), cut));
        }
        for lower in &entry.shadows {
            let value = value_text(entry, &lower.value);
            rows.push(setting_row(Tone::Dim, "  shadows", lower.layer.to_string(), value));
        }
    }
    page.table(0, &rows);
}

fn setting_row(tone: Tone, key: &str, layer: String, value: String) -> Vec<(Tone, String)> {
    vec![(tone, key.to_owned()), (tone, layer), (tone, value)]
}

/// Classes with their models beside them, and any other value as a file would have it.
fn value_text(entry: &Entry, value: &Value) -> String {
    let Some(models) = &entry.models else {
        return value.to_string();
    };
    let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let mut labels = Vec::new();
    for name in names.iter().filter_map(Value::as_str) {
        labels.push(match models.iter().find(|(class, _)| class.as_str() == name) {
            Some((_, model)) => format!("{name} ({model})"),
            None if name == "none" => name.to_owned(),
            None => format!("{name} (no such class)"),
        });
    }
    labels.join(", ")
}
