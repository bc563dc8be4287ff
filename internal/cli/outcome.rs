//! Doing a job, and printing how its run then stands: for a person, for the agent that drives
//! `implement step`, or as a pipeline's text.

use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::exit::Exit;
use super::invocation::Invocation;
use crate::base::{Result, Role, RunId, text};
use crate::commands::{self, Job, RecordJson, Spawned};
use crate::process;
use crate::report::{self, Audience, RunOutcome, RunReport};
use crate::run::{Awaiting, Cause, PipelineRun, Run, Status, Stored};
use crate::verdicts::RunView;

/// With this many entries, and messages of this many bytes, `step --brief` stays under 2 KB.
const MOST_LISTED: usize = 4;
const LONGEST_MESSAGE: usize = 300;

/// Does the job here, or with `detach` starts it in the background.
pub async fn run_job(cli: &Invocation, job: &Job, detach: bool) -> Result<Exit> {
    // A run that has ended already costs nothing, and its outcome must not pass for a start.
    if detach && let Spawned::Begun(run) = commands::spawn(&cli.context, job)? {
        let message = format!(
            "Run {run} is in the background. `implement wait --run {run}` follows it, and `implement cancel` stops it."
        );
        cli.terminal.show_message(&json!({ "run": run }), &message);
        return Ok(Exit::Done);
    }
    process::listen_for_interrupts();
    // Unboxed, this large future would be copied onto the stack of each caller.
    let view = Box::pin(commands::run_job(&cli.context, job)).await?;
    Ok(match (job, &view.record) {
        (_, Stored::Pipeline(run)) => show_pipeline(cli, run, &view),
        (Job::Review(job), Stored::Validate(run)) if job.request.step => {
            show_step(cli, run, &view, job.request.brief)
        }
        (Job::Fix(_), Stored::Validate(run)) if run.host_run => show_step(cli, run, &view, false),
        _ => show_outcome(cli, &view),
    })
}

pub fn show_run(cli: &Invocation, view: &RunView) {
    cli.terminal.show(&RecordJson::of(view), |page| {
        report::to_text(page, &RunReport::of(view));
    });
}

/// Prints a run that a command has just acted on, and gives the run's exit code.
pub fn show_outcome(cli: &Invocation, view: &RunView) -> Exit {
    if !cli.terminal.json && cli.terminal.width().is_some() {
        // A blank line sets the result off from the progress above it.
        cli.terminal.print("\n");
    }
    cli.terminal.show(&RecordJson::of(view), |page| {
        report::to_ending(page, &RunReport::of(view), Audience::Person);
    });
    Exit::from(view)
}

/// A pipeline's text goes to stdout, unless a file has it, so its outcome goes to stderr.
pub fn show_pipeline(cli: &Invocation, run: &PipelineRun, view: &RunView) -> Exit {
    let terminal = &cli.terminal;
    if terminal.json {
        terminal.print_json(&RecordJson::of(view));
    } else if run.output.is_none()
        && let Some(text) = run.deliverable()
    {
        let gap = if terminal.width().is_some() { "\n" } else { "" };
        terminal.print(&format!("{gap}{}\n", text::printable(text.trim_end())));
    }
    let exit = Exit::from(view);
    if exit != Exit::Done || !terminal.quiet {
        terminal
            .show_on_stderr(|page| report::to_ending(page, &RunReport::of(view), Audience::Person));
    }
    exit
}

fn show_step(cli: &Invocation, run: &Run, view: &RunView, is_brief: bool) -> Exit {
    let handed = view.handed.as_ref();
    let ceiling_reached =
        handed.is_none() && run.awaiting.len() >= run.pace.sub_agents.value as usize;
    if is_brief {
        cli.terminal.print_json(&StepJson {
            run: BriefRun::of(run, view),
            handed,
            ceiling_reached,
        });
    } else {
        let json = StepJson { run: RecordJson::of(view), handed, ceiling_reached };
        cli.terminal
            .show(&json, |page| report::to_ending(page, &RunReport::of(view), Audience::Agent));
    }
    match run.status {
        Status::Running | Status::Awaiting => Exit::Done,
        _ => Exit::from(view),
    }
}

#[derive(Serialize)]
struct StepJson<'a, R> {
    #[serde(flatten)]
    run: R,
    handed: Option<&'a Awaiting>,
    ceiling_reached: bool,
}

/// As much of a run as the agent that drives it needs.
#[derive(Serialize)]
struct BriefRun<'a> {
    run: &'a RunId,
    status: Status,
    stop: Option<BriefStop>,
    /// Null until the run stops.
    outcome: Option<String>,
    /// What last befell the open round, such as approvals that were set aside.
    note: Option<String>,
    awaited: usize,
    awaiting: Vec<BriefEntry<'a>>,
}

#[derive(Serialize)]
struct BriefStop {
    cause: Cause,
    message: String,
}

#[derive(Serialize)]
struct BriefEntry<'a> {
    role: &'a Role,
    index: u32,
    #[serde(rename = "return")]
    return_path: &'a Path,
}

impl<'a> BriefRun<'a> {
    fn of(run: &'a Run, view: &RunView) -> Self {
        let mut brief = Self {
            run: &run.run,
            status: run.status,
            stop: None,
            outcome: None,
            note: None,
            awaited: run.awaiting.len(),
            awaiting: Vec::new(),
        };
        if let Some(stop) = &run.stop {
            let message = shortened(&text::one_line(&stop.message, 500));
            brief.stop = Some(BriefStop { cause: stop.cause, message });
        } else if let Some(note) = run.rounds.last().and_then(|round| round.notes.last()) {
            brief.note = Some(shortened(note));
        }
        if !run.holds_checkout() {
            brief.outcome = Some(shortened(&RunOutcome::of(view).line));
        }
        for Awaiting { role, index, return_path, .. } in run.awaiting.iter().take(MOST_LISTED) {
            brief.awaiting.push(BriefEntry { role, index: *index, return_path });
        }
        brief
    }
}

fn shortened(words: &str) -> String {
    words[..words.floor_char_boundary(LONGEST_MESSAGE)].to_owned()
}
