//! The commands that only look at runs: `status`, `record`, `show` and `diff`.

use serde_json::json;

use super::exit::Exit;
use super::invocation::Invocation;
use super::outcome::show_run;
use crate::base::{CommitId, Error, Result, Stage, text};
use crate::commands::{self, RecordJson, RenderedReport, ReportFormat, RunSummary};
use crate::report::{self, Detail, Sought, Tone};
use crate::verdicts::RunState;

#[derive(clap::Args)]
pub struct StatusArgs {
    /// List every run of this repository, newest first
    #[arg(long)]
    all: bool,
}

pub fn status(cli: &Invocation, args: &StatusArgs) -> Result<Exit> {
    if args.all {
        list_runs(cli)?;
    } else if cli.terminal.json {
        show_run(cli, &commands::view(&cli.context, cli.run())?);
    } else if let Some(view) = commands::find_view(&cli.context, cli.run())? {
        show_run(cli, &view);
    } else {
        cli.terminal.print("This worktree has no run yet. `implement` starts one.\n");
    }
    Ok(Exit::Done)
}

fn list_runs(cli: &Invocation) -> Result<()> {
    let runs = commands::list_runs(&cli.context, cli.terminal.json)?;
    cli.terminal.show(&json!({ "runs": runs }), |page| {
        if runs.is_empty() {
            page.prose(0, Tone::Plain, "This repository has no run yet. `implement` starts one.");
        } else {
            let rows: Vec<_> = runs.iter().map(run_row).collect();
            page.table(0, &rows);
        }
    });
    Ok(())
}

fn run_row(run: &RunSummary) -> Vec<(Tone, String)> {
    let tone = match run.state {
        RunState::Passed => Tone::Good,
        RunState::Failed | RunState::Overturned => Tone::Bad,
        _ => Tone::Warning,
    };
    let state = if run.needs_human_review {
        "needs human review".to_owned()
    } else {
        run.state.to_string().replace('_', " ")
    };
    vec![
        (Tone::Plain, run.run.to_string()),
        (tone, state),
        (Tone::Dim, run.head.as_ref().map_or("pipeline", CommitId::short).to_owned()),
        (Tone::Dim, text::count(run.rounds, "round")),
        (Tone::Dim, run.cost_usd.map(text::dollars).unwrap_or_default()),
        (Tone::Plain, run.branch.clone().unwrap_or_default()),
    ]
}

const RECORD_EXAMPLES: &str = "\
Examples:
  implement record --format markdown | gh pr comment --body-file -
  implement record --format html > review.html";

#[derive(clap::Args)]
#[command(after_help = RECORD_EXAMPLES)]
pub struct RecordArgs {
    /// What to print it as
    #[arg(long, value_enum, ignore_case = true, default_value = "json")]
    format: ReportFormat,
}

pub fn record(cli: &Invocation, args: &RecordArgs) -> Result<Exit> {
    let terminal = &cli.terminal;
    if terminal.json && matches!(args.format, ReportFormat::Markdown | ReportFormat::Html) {
        let message = "--format and --json ask for two different outputs";
        return Err(Error::refused(Stage::Usage, message, "give one of them"));
    }
    match commands::report(&cli.context, cli.run(), args.format)? {
        RenderedReport::Record(view) => terminal.print_json(&RecordJson::of(&view)),
        RenderedReport::Json(json) => terminal.print_json(&json),
        RenderedReport::Text(text) => terminal.print(&text),
    }
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub struct ShowArgs {
    /// A finding or an objection, such as F3 or O1; or ROLE[/INDEX] for an agent's whole answer
    #[arg(value_name = "ID|ROLE")]
    sought: Sought,
    /// Print only the finding's proof, as a script for `implement exec -- sh`
    #[arg(long)]
    proof: bool,
}

pub fn show(cli: &Invocation, args: &ShowArgs) -> Result<Exit> {
    let detail = commands::detail(&cli.context, cli.run(), &args.sought)?;
    if !args.proof {
        cli.terminal.show(&detail, |page| report::detail_text(page, &detail));
        return Ok(Exit::Done);
    }
    let proof = match &detail {
        Detail::Finding(finding) => finding.proof.as_ref(),
        Detail::Returns { .. } => None,
    };
    let Some(proof) = proof else {
        let hint = "`implement status` says which findings have one";
        return Err(Error::refused(Stage::Usage, "that finding has no proof", hint));
    };
    if cli.terminal.json {
        cli.terminal.print_json(proof);
    } else {
        cli.terminal.print(&format!("{}\n", text::printable(proof.script.trim_end())));
    }
    Ok(Exit::Done)
}

pub fn diff(cli: &Invocation) -> Result<Exit> {
    let edits = commands::edits(&cli.context, cli.run())?;
    if edits.patch.is_empty() {
        cli.terminal.note(&format!("run {} has changed nothing", edits.run));
    }
    cli.terminal.show(&edits, |page| {
        for line in edits.patch.split_terminator('\n') {
            let tone = match line.bytes().next() {
                Some(b'+') => Tone::Good,
                Some(b'-') => Tone::Bad,
                _ => Tone::Plain,
            };
            page.verbatim(0, tone, line);
        }
    });
    Ok(Exit::Done)
}
