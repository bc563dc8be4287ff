//! The command line: arguments, one file for each command, terminal output and exit codes.

mod args;
mod calibrate;
mod clean;
mod completions;
mod config;
mod context;
mod doctor;
mod exit;
mod flags;
mod hook;
mod init;
mod jobs;
mod manage;
mod manual;
mod person;
mod pipeline;
mod progress;
mod publish;
mod receipt;
mod record;
mod run;
mod schema;
mod serve;
mod stats;
mod status;
mod steer;
mod step;
mod stop_hook;
mod terminal;
mod verify;

use std::process::ExitCode;
use std::rc::Rc;

use crate::base::{Error, Result, Stage};
use crate::commands;
use crate::process;
use crate::server::CommandPool;
use crate::server::mcp;
use args::{Cli, Command};
use context::Context;
use exit::Exit;
use terminal::Terminal;

pub fn main() -> ExitCode {
    let words = Vec::from_iter(std::env::args_os());
    match run() {
        // To a coding agent, a stop hook's 2 means that it must go on.
        Exit::Refused if words.windows(2).any(|pair| pair == ["hook", "stop"]) => {
            Exit::Failed.into()
        }
        exit => exit.into(),
    }
}

fn run() -> Exit {
    let cli = match args::parse() {
        Ok(cli) => cli,
        Err(error) => return misuse(&error),
    };
    if cli.global.verbose > 0 {
        let timer = tracing_subscriber::fmt::time::uptime();
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            // It would complain of a closed stderr on stderr, and panic.
            .log_internal_errors(false)
            .with_timer(timer)
            .with_target(false)
            .with_level(false)
            .with_max_level(tracing::Level::DEBUG)
            .init();
    }
    let terminal = Rc::new(Terminal::new(cli.global.json, cli.global.quiet));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = match runtime {
        Ok(runtime) => {
            let result = runtime.block_on(dispatch(cli, Rc::clone(&terminal)));
            // A name lookup that is still blocking must not hold up Ctrl-C.
            runtime.shutdown_background();
            result
        }
        Err(cause) => {
            Err(Error::refused(Stage::State, format!("cannot start: {cause}"), "raise `ulimit -n`"))
        }
    };
    terminal.finish(result)
}

async fn dispatch(cli: Cli, terminal: Rc<Terminal>) -> Result<Exit> {
    let (context, bare) = (&Context::enter(cli.global, terminal)?, cli.run);
    let Some(command) = cli.command else {
        return run::run(context, bare, None).await;
    };
    if bare != run::Args::default() {
        let hint = "put flags after the command, as in `implement step --no-fix`";
        return Err(Error::refused(Stage::Usage, "a review flag stands before the command", hint));
    }
    match command {
        Command::Step(args) => match args.of {
            Some(run::StepOf::Calibrate(args)) => calibrate::score(context, args, true).await,
            None => run::run(context, args.review, Some(args.step)).await,
        },
        Command::Show(args) => steer::show(context, &args),
        Command::Publish(args) => publish::run(context, &args).await,
        Command::Diff => steer::diff(context),
        Command::Dismiss(args) => steer::dismiss(context, &args),
        Command::Answer(args) => steer::answer(context, &args),
        Command::Receipt(args) => receipt::run(context, args).await,
        Command::Status(args) => status::run(context, &args),
        Command::Record(args) => record::run(context, &args),
        Command::Fix(args) => manage::fix(context, args).await,
        Command::Land => manage::land(context),
        Command::Wait(args) => jobs::wait(context, &args).await,
        Command::Cancel => jobs::cancel(context),
        Command::WorkDetached => {
            process::listen_for_interrupts();
            commands::work_detached(context::here()).await.map(|()| Exit::Done)
        }
        Command::Abort => manage::abort(context),
        Command::Clean(args) => clean::run(context, &args),
        Command::Man(args) => manual::run(context, &args, self::args::definition()),
        Command::Stats(args) => stats::run(context, &args),
        Command::Calibrate(args) => calibrate::run(context, args).await,
        Command::Mark(args) => manage::mark(context, args),
        Command::Override(args) => manage::overrule(context, &args),
        Command::Verify(args) => verify::run(context, args),
        Command::Share(args) => verify::share(context, &args),
        Command::Pipeline(action) => pipeline::run(context, action).await,
        Command::Doctor(args) => doctor::run(context, &args).await,
        Command::Config(args) => config::run(context, &args),
        Command::Init(args) => init::run(context, &args).await,
        Command::Schema(args) => Ok(schema::run(context, &args)),
        Command::Completions(args) => {
            Ok(completions::run(context, &args, self::args::definition()))
        }
        Command::Hook(action) => hook::run(context, &action).await,
        Command::Serve(args) => serve::run(context, &args).await,
        Command::Mcp => mcp::serve(CommandPool::new(&context.engine)?).await.map(|()| Exit::Done),
    }
}

/// Help, the version, or a usage error, which `--json` callers get as JSON like any other refusal.
fn misuse(error: &clap::Error) -> Exit {
    if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
        let rendered = error.to_string();
        let cause = rendered.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let error = Error::refused(
            Stage::Usage,
            crate::base::text::one_line(cause, 500),
            "see `implement --help`",
        );
        return Terminal::new(true, false).finish(Err(error));
    }
    let _ = error.print();
    if error.use_stderr() { Exit::Refused } else { Exit::Done }
}
