//! An event as a line of a log.

use super::preview::work_text;
use crate::base::text;
use crate::run::{Cause, Ending, Event};

pub fn event_line(event: &Event) -> String {
    let result = |passed: &bool| if *passed { "passed" } else { "failed" };
    let place = |phase: &Option<String>, round| {
        format!("{}round {round}", phase.iter().map(|it| format!("{it}, ")).collect::<String>())
    };
    let line = match event {
        Event::RunStarted { work, .. } => format!("started: {}", work_text(work)),
        Event::RunResumed { .. } => "resumed".into(),
        Event::RoundOpened { phase, round } => format!("{} opened", place(phase, round)),
        Event::RoundClosed { phase, round, passed } => {
            format!("{} {}", place(phase, round), result(passed))
        }
        Event::CheckStarted { command, .. } => format!("check started: {command}"),
        Event::CheckEnded { command, passed, .. } => format!("check {}: {command}", result(passed)),
        Event::ReviewersSeated { head, reviewers, .. } => {
            format!("{} on {}", text::count(*reviewers, "reviewer"), head.short())
        }
        Event::CallStarted { call } => format!("{}, {}: started", call.title, call.agent),
        Event::CallEnded { call, seconds, ending } => {
            let what = match ending {
                Ending::Answered { summary: words }
                | Ending::Unreadable { problem: words }
                | Ending::Failed { error: words } => words,
                Ending::Interrupted => "interrupted",
            };
            format!("{}, {}: {what} ({})", call.title, call.agent, text::duration(*seconds))
        }
        Event::WorkKept { path } => {
            format!("work that no commit has is kept in {}", path.display())
        }
        Event::Note { text } => text.clone(),
        Event::Warning { text } => format!("warning: {text}"),
        Event::Stopped { stop: Some(stop), .. } if stop.cause == Cause::NeedsHuman => {
            format!("needs human review: {}", stop.message)
        }
        Event::Stopped { status, stop } => format!(
            "{}{}",
            status.name(),
            stop.iter().map(|it| format!(": {}", it.message)).collect::<String>()
        ),
    };
    text::one_line(&line, 300)
}
