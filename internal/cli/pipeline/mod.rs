//! `implement pipeline`.

mod inspect;

use std::path::PathBuf;

use super::context::Context;
use super::exit::Exit;
use super::flags::{ConfigRef, PaceArgs};
use super::jobs;
use crate::base::{Error, Result, Stage};
use crate::commands::Job;
use crate::pipeline::Command as PipelineCommand;
use crate::pipeline::Driving;
use crate::pipeline::Input;
use crate::pipeline::Output;

#[derive(clap::Subcommand)]
pub enum Action {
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
    List(ConfigRef),
    /// Check a pipeline and show its seats, calling nobody
    Check(inspect::CheckArgs),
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
    /// Show the seats and the calls; call nobody
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    files: ConfigRef,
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

pub async fn run(context: &Context, action: Action) -> Result<Exit> {
    match action {
        Action::Run(args) => start(context, args).await,
        Action::Resume(args) => {
            let (run, driving) = (context.run().cloned(), args.driving());
            jobs::run(context, &Job::ResumePipeline { run, driving }, args.detach).await
        }
        Action::Show { phase } => inspect::phase(context, phase.as_deref()),
        Action::List(files) => inspect::list(context, &files),
        Action::Check(args) => inspect::check(context, &args),
    }
}

async fn start(context: &Context, args: RunArgs) -> Result<Exit> {
    if let Some(id) = context.run() {
        let hint = format!("use `implement pipeline resume --run {id}`");
        return Err(Error::refused(Stage::Usage, "`pipeline run` takes no --run", hint));
    }
    let mut driving = args.resume.driving();
    driving.output.get_or_insert(Output::Caller);
    let command = PipelineCommand {
        pipeline: args.pipeline,
        inputs: args.inputs.iter().map(Input::settled).collect::<Result<_>>()?,
        config_ref: args.files.config_ref,
        again: args.again,
        driving,
    };
    if args.dry_run {
        return Ok(inspect::show(
            context,
            &[crate::commands::preview_pipeline(&context.engine, &command)?],
        ));
    }
    jobs::run(context, &Job::Pipeline(command), args.resume.detach).await
}

impl ResumeArgs {
    fn driving(&self) -> Driving {
        Driving {
            pace: self.pace.flags(),
            output: self.output.clone().map(|path| {
                if path.as_os_str() == "-" { Output::Caller } else { Output::File(path) }
            }),
        }
    }
}
