//! `implement pipeline`: running and resuming one, and listing, checking and reading them.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::exit::Exit;
use super::invocation::{Invocation, PaceArgs};
use super::outcome::run_job;
use crate::base::{Error, Result, Stage, text};
use crate::commands::{self, Job, PipelineEntry};
use crate::pipeline::{self, Driving, Input, OutputTarget, PipelineCommand, Planned};
use crate::report::{Page, Tone};

#[derive(clap::Subcommand)]
pub enum PipelineAction {
    /// Run a pipeline, or resume the unfinished run of the same command
    Run(RunArgs),
    /// Go on with a pipeline run, or print a finished one
    Resume(ResumeArgs),
    /// Print the text of a phase
    Show {
        /// The phase's id [default: the last that has ended]
        phase: Option<String>,
    },
    /// List the repository's pipelines and the bundled ones
    List(ConfigRefArgs),
    /// Check a pipeline and show who would be asked, calling no model
    Check(CheckArgs),
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// A pipeline of .abcd/pipelines/, a bundled one, or a YAML file
    #[arg(value_name = "NAME|FILE")]
    pipeline: String,
    /// The value of {{ inputs.KEY }}; repeatable
    #[arg(long = "input", value_name = "KEY=VALUE|KEY=@FILE")]
    inputs: Vec<Input>,
    /// Ask afresh, abandoning an unfinished run
    #[arg(long)]
    again: bool,
    /// Show who would be asked, and how many calls it can take; call no model
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    files: ConfigRefArgs,
    #[command(flatten)]
    resume: ResumeArgs,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// Write the last phase's text to FILE, not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Start it in the background, and return at once
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    pace: PaceArgs,
}

impl ResumeArgs {
    fn driving(&self) -> Driving {
        let output = match &self.output {
            Some(path) if path.as_os_str() == "-" => Some(OutputTarget::Caller),
            Some(path) => Some(OutputTarget::File(path.clone())),
            None => None,
        };
        Driving { pace: self.pace.flags(), output }
    }
}

#[derive(clap::Args)]
pub struct CheckArgs {
    /// The pipeline [default: all of .abcd/pipelines/]
    #[arg(value_name = "NAME|FILE")]
    pipeline: Option<String>,
    /// Check it with this input, and read its artifacts too; repeatable
    #[arg(long = "input", value_name = "KEY=VALUE|KEY=@FILE")]
    inputs: Vec<Input>,
    #[command(flatten)]
    files: ConfigRefArgs,
}

#[derive(clap::Args)]
pub struct ConfigRefArgs {
    /// Read .abcd/ at REV, not from the working tree
    #[arg(long, value_name = "REV")]
    config_ref: Option<String>,
}

pub async fn pipeline(cli: &Invocation, action: PipelineAction) -> Result<Exit> {
    match action {
        PipelineAction::Run(args) => run(cli, args).await,
        PipelineAction::Resume(args) => {
            let job = Job::ResumePipeline { run: cli.run().cloned(), driving: args.driving() };
            run_job(cli, &job, args.detach).await
        }
        PipelineAction::Show { phase } => show_phase(cli, phase.as_deref()),
        PipelineAction::List(files) => list(cli, &files),
        PipelineAction::Check(args) => check(cli, &args),
    }
}

async fn run(cli: &Invocation, args: RunArgs) -> Result<Exit> {
    if let Some(id) = cli.run() {
        let hint = format!("use `implement pipeline resume --run {id}`");
        return Err(Error::refused(Stage::Usage, "`pipeline run` takes no --run", hint));
    }
    let mut driving = args.resume.driving();
    driving.output.get_or_insert(OutputTarget::Caller);
    let command = PipelineCommand {
        pipeline: args.pipeline,
        inputs: args.inputs.iter().map(Input::settled).collect::<Result<_>>()?,
        config_ref: args.files.config_ref,
        again: args.again,
        driving,
    };
    if args.dry_run {
        show_plans(cli, &[commands::preview_pipeline(&cli.context, &command)?]);
        return Ok(Exit::Done);
    }
    run_job(cli, &Job::Pipeline(command), args.resume.detach).await
}

fn show_phase(cli: &Invocation, id: Option<&str>) -> Result<Exit> {
    let phase = commands::phase(&cli.context, cli.run(), id)?;
    let output = phase.output.as_deref().unwrap_or_default();
    cli.terminal.show_text(&phase, &(text::printable(output.trim_end()) + "\n"));
    Ok(Exit::Done)
}

fn list(cli: &Invocation, files: &ConfigRefArgs) -> Result<Exit> {
    let entries = commands::pipelines(&cli.context, files.config_ref.as_deref())?;
    cli.terminal.show(&json!({ "pipelines": entries }), |page| {
        for entry in &entries {
            describe_entry(page, entry);
        }
    });
    Ok(Exit::Done)
}

fn describe_entry(page: &mut Page, entry: &PipelineEntry) {
    let other_name = entry.id.as_ref().filter(|id| **id != entry.name);
    let id = other_name.map(|id| format!("id {id}")).unwrap_or_default();
    let source = entry.source.as_deref().unwrap_or_default();
    page.row(0, &[(Tone::Strong, &entry.name), (Tone::Dim, source), (Tone::Dim, &id)]);
    let description = entry.description.as_deref().unwrap_or_default();
    page.prose(2, Tone::Plain, &text::one_line(description, 300));
    page.prose(2, Tone::Bad, entry.error.as_deref().unwrap_or_default());
}

fn check(cli: &Invocation, args: &CheckArgs) -> Result<Exit> {
    let name = args.pipeline.as_deref();
    let config_ref = args.files.config_ref.as_deref();
    show_plans(cli, &commands::check_pipelines(&cli.context, name, &args.inputs, config_ref)?);
    Ok(Exit::Done)
}

fn show_plans(cli: &Invocation, plans: &[Planned]) {
    let entries: Vec<Value> = plans.iter().map(plan_json).collect();
    cli.terminal.show(&json!({ "pipelines": entries }), |page| {
        if plans.is_empty() {
            page.prose(0, Tone::Plain, &format!("{}/ has no pipelines.", pipeline::DIRECTORY));
        }
        for planned in plans {
            describe_plan(page, planned);
        }
    });
}

fn plan_json(planned: &Planned) -> Value {
    let plan = &planned.plan;
    let mut phases = Vec::new();
    for (id, kind, seats) in plan.outline() {
        phases.push(json!({ "id": id, "kind": kind, "seats": seats }));
    }
    json!({
        "id": plan.id(),
        "inputs": planned.needs,
        "most_calls": plan.most_calls(),
        "phases": phases,
        "lost_independence": plan.lost_independence(),
    })
}

fn describe_plan(page: &mut Page, planned: &Planned) {
    let Planned { plan, needs, .. } = planned;
    let calls = format!("at most {}", text::count(plan.most_calls(), "call"));
    let needs: String = needs.iter().map(|key| format!("--input {key}=... ")).collect();
    page.blank();
    page.row(
        0,
        &[
            (Tone::Strong, plan.id()),
            (Tone::Good, "ok"),
            (Tone::Plain, &calls),
            (Tone::Dim, needs.trim_end()),
        ],
    );
    for (id, kind, seats) in plan.outline() {
        page.row(2, &[(Tone::Plain, id), (Tone::Dim, kind.name())]);
        page.prose(4, Tone::Dim, &seats);
    }
    page.prose(2, Tone::Warning, &plan.lost_independence().join("\n"));
}
