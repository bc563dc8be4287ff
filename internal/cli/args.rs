//! The list of commands, and the top of `--help`.

use clap::{CommandFactory, FromArgMatches, Parser};

use super::invocation::GlobalArgs;
use super::{exec, gate, measure, pipeline, reference, review, serve, setup, status, steer};

const EXAMPLES: &str = "\
Examples:
  implement                            Review this branch, fix it, and land the fixes on a pass
  implement --dry-run                  Show who would be asked, and how many calls it can take
  implement --no-fix --base develop    Only review, against another branch
  implement --staged                   Review what is staged
  implement --reviewers top,below      Choose the reviewers for one run
  implement --task 'Add --color'       Have the change written first
  implement record --format markdown   Write the last run up for a pull request

Exit codes:
  0    Passed, and your branch holds what passed. Other commands: done
  1    Failed: something blocks, and a person is needed
  2    Refused: usage, settings or repository. Nothing was written
  3    Another process or run holds this run or the checkout
  4    Unfinished: run the same command again to resume
  130  Interrupted: run the same command again to resume";

/// Every command, under the task that it serves.
const TASKS: [(&str, &str); 7] = [
    ("Follow a review", "status show diff exec record wait cancel abort"),
    ("Steer it", "fix dismiss answer land override"),
    ("Gate a merge", "verify hook share publish"),
    ("Choose your reviewers", "stats mark calibrate"),
    ("Review a design or a question", "pipeline"),
    ("Work from a browser or a coding agent", "serve mcp step receipt"),
    ("Set up and tidy", "init config doctor clean schema completions man"),
];

/// The command line's definition, with a help that lists the commands by task.
pub fn definition() -> clap::Command {
    let command = Cli::command();
    let heading = *command.get_styles().get_header();
    let mut commands = String::new();
    for (task, names) in TASKS {
        commands += &format!("{heading}{task}:{heading:#}\n");
        for name in names.split(' ') {
            if let Some(about) = command.find_subcommand(name).and_then(clap::Command::get_about) {
                commands += &format!("  {name:13}{about}\n");
            }
        }
        commands.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{commands}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    command.help_template(template)
}

pub fn parse() -> Result<Cli, clap::Error> {
    Cli::from_arg_matches_mut(&mut definition().try_get_matches()?)
}

/// Has this branch reviewed by a set of models, has their findings fixed, and repeats until it passes.
#[derive(Parser)]
#[command(name = "implement", version, after_help = EXAMPLES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Subcommand>,
    #[command(flatten)]
    pub review: review::ReviewArgs,
    #[command(flatten)]
    pub global: GlobalArgs,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Show where a run stands, its findings, and what to type next
    Status(status::StatusArgs),
    /// Print a run's whole record, or a report made from it
    Record(status::RecordArgs),
    /// Show a finding with its code, fix and history, or a reviewer's whole answer
    Show(status::ShowArgs),
    /// Decide that findings do not block, here and in later runs
    Dismiss(steer::DismissArgs),
    /// Answer a reviewer's question
    Answer(steer::AnswerArgs),
    /// Print what the fixer changed
    Diff,
    /// Have a run's findings fixed: all of them, or those that you name
    Fix(steer::FixArgs),
    /// Move your branch forward to the fixes that passed
    Land,
    /// Run a command in the sandbox, on the commit or on its base
    Exec(exec::ExecArgs),
    /// Follow a run in the background, and exit with its code
    Wait(review::WaitArgs),
    /// Stop a run that is under way; it can be resumed
    Cancel,
    /// Give an unfinished run up
    Abort,
    /// Remove the agents' checkouts, landed branches and old prompts; records stay
    Clean(setup::CleanArgs),
    /// Count who found what over past runs, and at what cost
    Stats(measure::StatsArgs),
    /// Score a judge or reviewers on labelled cases
    Calibrate(measure::CalibrateArgs),
    /// Say whether a finding was real or a duplicate, for the statistics
    Mark(steer::MarkArgs),
    /// Accept a change that has not passed, with your reason recorded
    Override(steer::OverrideArgs),
    /// Check that a commit has passed, calling no model
    Verify(gate::VerifyArgs),
    /// Sign this branch's verdicts and push them, for `verify --shared`
    Share(gate::ShareArgs),
    /// Put the run on its pull request: a summary, comments on lines, and a status
    Publish(gate::PublishArgs),
    /// Verify what is pushed, or review a coding agent's work when it stops
    #[command(subcommand, arg_required_else_help = false)]
    Hook(gate::HookAction),
    /// Put a design, a document or a question through a pipeline of models
    #[command(subcommand, arg_required_else_help = false)]
    Pipeline(pipeline::PipelineAction),
    /// Show each setting and where it comes from, or write one
    Config(setup::ConfigArgs),
    /// Write a starter settings file, or a coding agent's commands
    Init(setup::InitArgs),
    /// Check that each class can run, and say what is missing
    Doctor(setup::DoctorArgs),
    /// Hand the next piece of work to the calling agent
    Step(Box<review::StepArgs>),
    /// Hand in an answer that a run is waiting for
    Receipt(review::ReceiptArgs),
    /// Serve a page and an HTTP API for this repository, on this machine only
    Serve(serve::ServeArgs),
    /// Offer reviews as tools to a coding agent, over MCP on stdio
    Mcp,
    /// Print the JSON Schema of the settings, the record or a reviewer's answer
    Schema(reference::SchemaArgs),
    /// Print a shell's completion script
    Completions(reference::CompletionsArgs),
    /// Write the man pages to a directory
    Man(reference::ManArgs),
    /// What --detach starts
    #[command(hide = true)]
    WorkDetached,
    /// What runs inside the sandbox's disk
    #[command(hide = true)]
    SandboxStage(exec::PathArgs),
    /// What an agent starts to reach the `run` tool
    #[command(hide = true)]
    ToolRelay(exec::RelayArgs),
}
