//! `implement exec`, and the two hidden commands that the sandbox and the `run` tool start.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::exit::Exit;
use super::invocation::{Invocation, current_dir};
use crate::agents::runners;
use crate::base::{Error, ErrorKind, Result, Stage, text};
use crate::commands::{self, ExecRequest};
use crate::config::{SandboxMode, Timeout};
use crate::process::{self, Input};
use crate::sandbox::{self, Ending};

/// The exit codes that `timeout` and container runtimes use for the same cases.
const STOPPED: u8 = 124;
const NOT_STARTED: u8 = 125;

#[derive(clap::Args)]
pub struct ExecArgs {
    /// Run it on the base, and not on the commit that is checked out
    #[arg(long)]
    at_base: bool,
    /// The base is the merge base with REV [default: the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Where it runs: auto, required, off or unconfined
    #[arg(long, value_name = "MODE")]
    sandbox: Option<SandboxMode>,
    /// Stop it after this long, such as 2m [default: pace.timeout]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Timeout>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    words: Vec<String>,
}

pub async fn exec(cli: &Invocation, args: ExecArgs) -> Result<Exit> {
    process::listen_for_interrupts();
    let request = ExecRequest {
        words: args.words,
        at_base: args.at_base,
        base: args.base,
        sandbox: args.sandbox,
        timeout: args.timeout.map(|timeout| timeout.0),
        // A command with our terminal could read what is typed there, and write escape codes to it.
        input: if io::stdin().is_terminal() { Input::NONE } else { Input::Inherited },
    };
    let outcome = match commands::exec(&current_dir(), request).await {
        Ok(outcome) => outcome,
        Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
        Err(error) => {
            cli.terminal.finish(Err(error));
            return Ok(Exit::Code(NOT_STARTED));
        }
    };
    let shown = |output: &str| text::printable(&anstream::adapter::strip_str(output).to_string());
    cli.terminal.print(&shown(&outcome.stdout));
    let mut complaints = shown(&outcome.stderr);
    for remark in outcome.remarks() {
        complaints += &format!("implement: {}\n", text::printable(&remark));
    }
    io::stderr().write_all(complaints.as_bytes()).ok();
    Ok(Exit::Code(match outcome.ending {
        Ending::Exited(code) => code,
        Ending::TimedOut(_) | Ending::Flooded(_) => STOPPED,
        Ending::NotStarted(_) => NOT_STARTED,
    }))
}

#[derive(clap::Args)]
pub struct PathArgs {
    pub path: PathBuf,
}

pub fn stage(scratch: &Path) -> Result<Exit> {
    sandbox::stage(scratch).map(Exit::Code)
}

#[derive(clap::Args)]
pub struct RelayArgs {
    socket: PathBuf,
    #[arg(long)]
    once: Option<runners::ToolRequest>,
}

pub fn relay(args: &RelayArgs) -> Result<Exit> {
    let relayed = match args.once {
        Some(request) => runners::relay_once(&args.socket, request),
        None => runners::relay(&args.socket),
    };
    relayed.map_err(|cause| Error::io(Stage::State, "reach", &args.socket, &cause))?;
    Ok(Exit::Done)
}
