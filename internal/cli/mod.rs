//! The command line: flags in; text and an exit code out. Each file parses the flags of a few related
//! commands, calls `commands`, and prints what comes back.

mod args;
mod exec;
mod exit;
mod gate;
mod invocation;
mod measure;
mod outcome;
mod pipeline;
mod progress;
mod reference;
mod review;
mod serve;
mod setup;
mod status;
mod steer;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;
use std::rc::Rc;

use crate::base::{Error, Result, Stage, text};
use args::{Cli, Subcommand};
use exit::Exit;
use invocation::Invocation;
use terminal::Terminal;

pub fn main() -> ExitCode {
    let exit = match args::parse() {
        Ok(cli) => run(cli),
        Err(error) => show_usage(&error),
    };
    // To a coding agent, a stop hook's 2 means that it must go on.
    if exit == Exit::Refused && is_stop_hook() {
        return Exit::Failed.into();
    }
    exit.into()
}

/// It reads the raw arguments, because it must also answer for a command line that does not parse.
fn is_stop_hook() -> bool {
    let words: Vec<OsString> = std::env::args_os().collect();
    words.windows(2).any(|pair| pair == ["hook", "stop"])
}

/// Shows help, the version, or a usage error, which `--json` callers get as JSON like any other refusal.
fn show_usage(error: &clap::Error) -> Exit {
    if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
        let rendered = error.to_string();
        let cause = rendered.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let error =
            Error::refused(Stage::Usage, text::one_line(cause, 500), "see `implement --help`");
        return Terminal::new(true, false).finish(Err(error));
    }
    let _ = error.print();
    if error.use_stderr() { Exit::Refused } else { Exit::Done }
}

fn run(cli: Cli) -> Exit {
    if cli.global.verbose > 0 {
        start_tracing();
    }
    let terminal = Rc::new(Terminal::new(cli.global.json, cli.global.quiet));
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(cause) => {
            let message = format!("cannot start: {cause}");
            return terminal.finish(Err(Error::refused(
                Stage::State,
                message,
                "raise `ulimit -n`",
            )));
        }
    };
    let result = runtime.block_on(dispatch(cli, Rc::clone(&terminal)));
    // A name lookup that is still blocking must not hold up Ctrl-C.
    runtime.shutdown_background();
    terminal.finish(result)
}

fn start_tracing() {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        // It would complain of a closed stderr on stderr, and panic.
        .log_internal_errors(false)
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_target(false)
        .with_level(false)
        .with_max_level(tracing::Level::DEBUG)
        .init();
}

async fn dispatch(parsed: Cli, terminal: Rc<Terminal>) -> Result<Exit> {
    let cli = &Invocation::enter(parsed.global, terminal)?;
    let Some(command) = parsed.command else {
        return review::review(cli, parsed.review).await;
    };
    if parsed.review != review::ReviewArgs::default() {
        let hint = "put flags after the command, as in `implement step --no-fix`";
        return Err(Error::refused(Stage::Usage, "a review flag comes before the command", hint));
    }
    match command {
        Subcommand::Step(args) => review::step(cli, *args).await,
        Subcommand::Receipt(args) => review::receipt(cli, &args).await,
        Subcommand::Wait(args) => review::wait(cli, &args).await,
        Subcommand::Cancel => review::cancel(cli),
        Subcommand::WorkDetached => review::work_detached().await,

        Subcommand::Exec(args) => exec::exec(cli, args).await,
        Subcommand::SandboxStage(args) => exec::stage(&args.path),
        Subcommand::ToolRelay(args) => exec::relay(&args),

        Subcommand::Status(args) => status::status(cli, &args),
        Subcommand::Record(args) => status::record(cli, &args),
        Subcommand::Show(args) => status::show(cli, &args),
        Subcommand::Diff => status::diff(cli),

        Subcommand::Fix(args) => steer::fix(cli, args).await,
        Subcommand::Dismiss(args) => steer::dismiss(cli, &args),
        Subcommand::Answer(args) => steer::answer(cli, &args),
        Subcommand::Land => steer::land(cli),
        Subcommand::Abort => steer::abort(cli),
        Subcommand::Mark(args) => steer::mark(cli, args),
        Subcommand::Override(args) => steer::overrule(cli, &args),

        Subcommand::Verify(args) => gate::verify(cli, args),
        Subcommand::Share(args) => gate::share(cli, &args),
        Subcommand::Hook(action) => gate::hook(cli, &action).await,
        Subcommand::Publish(args) => gate::publish(cli, &args).await,

        Subcommand::Stats(args) => measure::stats(cli, &args),
        Subcommand::Calibrate(args) => measure::calibrate(cli, args).await,

        Subcommand::Pipeline(action) => pipeline::pipeline(cli, action).await,

        Subcommand::Serve(args) => serve::serve(cli, &args).await,
        Subcommand::Mcp => serve::mcp(cli).await,

        Subcommand::Init(args) => setup::init(cli, &args).await,
        Subcommand::Config(args) => setup::config(cli, &args),
        Subcommand::Doctor(args) => setup::doctor(cli, &args).await,
        Subcommand::Clean(args) => setup::clean(cli, &args),

        Subcommand::Schema(args) => reference::schema(cli, &args),
        Subcommand::Completions(args) => reference::completions(cli, &args, args::definition()),
        Subcommand::Man(args) => reference::man(cli, &args, args::definition()),
    }
}
