//! What `implement step` prints.

use std::path::Path;

use serde::Serialize;

use super::context::Context;
use super::exit::Exit;
use crate::base::{Role, RunId, text};
use crate::report;
use crate::run::{Awaiting, Cause, Run, RunView, Status};

/// With this many, and the longest messages, a brief answer stays under 2 KB.
const MOST_LISTED: usize = 4;

#[derive(Serialize)]
struct Step<'a, R> {
    #[serde(flatten)]
    run: R,
    handed: Option<&'a Awaiting>,
    ceiling_reached: bool,
}

/// As much of a run as the agent that drives it needs.
#[derive(Serialize)]
struct Brief<'a> {
    run: &'a RunId,
    status: Status,
    stop: Option<BriefStop>,
    /// Null until the run stops.
    outcome: Option<String>,
    /// What last befell the open round, such as approvals that were set aside.
    note: Option<String>,
    awaited: usize,
    awaiting: Vec<Awaited<'a>>,
}

#[derive(Serialize)]
struct BriefStop {
    cause: Cause,
    message: String,
}

#[derive(Serialize)]
struct Awaited<'a> {
    role: &'a Role,
    index: u32,
    #[serde(rename = "return")]
    return_path: &'a Path,
}

impl<'a> Brief<'a> {
    fn of(run: &'a Run) -> Self {
        let short = |words: &str| words[..words.floor_char_boundary(300)].to_owned();
        let awaiting = run.awaiting.iter().take(MOST_LISTED);
        Self {
            run: &run.run,
            status: run.status,
            stop: run.stop.as_ref().map(|it| BriefStop {
                cause: it.cause,
                message: short(&text::one_line(&it.message, 500)),
            }),
            outcome: (!run.holds_checkout()).then(|| short(&report::outcome(run))),
            note: run
                .rounds
                .last()
                .filter(|_| run.stop.is_none())
                .and_then(|it| it.notes.last())
                .map(|it| short(it)),
            awaited: run.awaiting.len(),
            awaiting: awaiting
                .map(|it| Awaited { role: &it.role, index: it.index, return_path: &it.return_path })
                .collect(),
        }
    }
}

pub fn show(context: &Context, run: &Run, view: &RunView, is_brief: bool) -> Exit {
    let (terminal, handed) = (&context.terminal, view.handed.as_ref());
    let ceiling_reached =
        handed.is_none() && run.awaiting.len() >= run.pace.sub_agents.value as usize;
    match is_brief {
        true => terminal.print_json(&Step { run: Brief::of(run), handed, ceiling_reached }),
        false => terminal.show(&Step { run, handed, ceiling_reached }, |page| {
            report::step_text(page, run, view)
        }),
    }
    match run.status {
        Status::Running | Status::Awaiting => Exit::Done,
        _ => Exit::from(view),
    }
}
