//! `implement status`. It takes no lock and writes nothing.

use super::context::Context;
use super::exit::Exit;
use crate::base::{CommitId, Result, text};
use crate::commands::RunSummary;
use crate::report::{self, Tone};
use crate::run::Status;

#[derive(clap::Args)]
#[group(id = "status")]
pub struct Args {
    /// List every run of this repository, newest first
    #[arg(long)]
    all: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    let terminal = &context.terminal;
    if args.all {
        return list(context);
    }
    if terminal.json {
        terminal.print_json(&crate::commands::view(&context.engine, context.run())?.record);
    } else if let Some(view) = crate::commands::find_view(&context.engine, context.run())? {
        terminal.show(&view.record, |page| report::text(page, &view));
    } else {
        terminal.print("This worktree has no run yet. `implement` starts one.\n");
    }
    Ok(Exit::Done)
}

fn list(context: &Context) -> Result<Exit> {
    let lines = crate::commands::list_runs(&context.engine)?;
    let row = |line: &RunSummary| {
        let tone = match line.status {
            Status::Passed => Tone::Good,
            Status::Failed => Tone::Bad,
            _ => Tone::Warning,
        };
        vec![
            (Tone::Plain, line.run.to_string()),
            (
                tone,
                if line.needs_human_review { "needs human review" } else { line.status.name() }
                    .to_owned(),
            ),
            (Tone::Dim, line.head.as_ref().map_or("pipeline", CommitId::short).to_owned()),
            (Tone::Dim, text::count(line.rounds, "round")),
            (Tone::Dim, line.cost_usd.map(text::dollars).unwrap_or_default()),
            (Tone::Plain, line.branch.clone().unwrap_or_default()),
        ]
    };
    context.terminal.show(&serde_json::json!({ "runs": lines }), |page| match &lines[..] {
        [] => page.prose(0, Tone::Plain, "This repository has no run yet. `implement` starts one."),
        lines => page.table(0, &lines.iter().map(row).collect::<Vec<_>>()),
    });
    Ok(Exit::Done)
}
