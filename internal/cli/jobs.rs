//! Running a job here or in the background, `wait` and `cancel`, and showing how a run stands.

use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use super::step;
use crate::base::{Result, text};
use crate::commands::Job;
use crate::commands::Spawned;
use crate::config::Timeout;
use crate::process;
use crate::report::{self, Tone};
use crate::run::{PipelineRun, RunView, Status, Stored};

#[derive(clap::Args)]
pub struct WaitArgs {
    /// Stop waiting after this long, such as 10m, and exit 4; the run goes on
    #[arg(long, value_name = "TIME")]
    timeout: Option<Timeout>,
}

pub async fn run(context: &Context, job: &Job, detach: bool) -> Result<Exit> {
    // A run that has ended already costs nothing, and its outcome must not pass for a start.
    if detach && let Spawned::Begun(run) = crate::commands::spawn(&context.engine, job)? {
        context.terminal.show(&json!({ "run": run }), |page| {
            let next = format!(
                "`implement wait --run {run}` follows it, and `implement cancel` stops it."
            );
            page.prose(0, Tone::Plain, &format!("Run {run} is in the background. {next}"));
        });
        return Ok(Exit::Done);
    }
    process::listen_for_interrupts();
    // Unboxed, this large future would be copied onto the stack of each caller.
    let view = Box::pin(crate::commands::run_job(&context.engine, job)).await?;
    Ok(match (job, &view.record) {
        (_, Stored::Pipeline(run)) => show_pipeline(context, run),
        (Job::Review(job), Stored::Validate(run)) if job.request.step => {
            step::show(context, run, &view, job.request.brief)
        }
        (Job::Fix(_), Stored::Validate(run)) if run.host_run => {
            step::show(context, run, &view, false)
        }
        _ => show(context, &view),
    })
}

pub async fn wait(context: &Context, args: &WaitArgs) -> Result<Exit> {
    let view =
        crate::commands::wait(&context.engine, context.run(), args.timeout.map(|it| it.0)).await?;
    Ok(match &view.record {
        Stored::Pipeline(run) if !view.is_driven => show_pipeline(context, run),
        _ => show(context, &view),
    })
}

pub fn cancel(context: &Context) -> Result<Exit> {
    show(context, &crate::commands::cancel(&context.engine, context.run())?);
    Ok(Exit::Done)
}

/// Prints a run that a command has just acted on, and gives the run's exit code.
pub fn show(context: &Context, view: &RunView) -> Exit {
    let terminal = &context.terminal;
    if !terminal.json && terminal.width().is_some() {
        // A blank line sets the result off from the progress above it.
        terminal.print("\n");
    }
    terminal.show(&view.record, |page| report::text(page, view));
    Exit::from(view)
}

/// A pipeline's text goes to stdout, unless a file has it, so its outcome goes to stderr.
fn show_pipeline(context: &Context, run: &PipelineRun) -> Exit {
    let terminal = &context.terminal;
    if terminal.json {
        terminal.print_json(run);
    } else if let Some(text) = run.deliverable().filter(|_| run.output.is_none()) {
        let gap = terminal.width().map_or("", |_| "\n");
        terminal.print(&format!("{gap}{}\n", text::printable(text.trim_end())));
    }
    if run.status != Status::Passed || !context.global.quiet {
        terminal.tell(|page| report::pipeline_ending(page, run));
    }
    run.status.into()
}
