//! What every command starts from, and the flags that several commands share.

use std::path::PathBuf;
use std::rc::Rc;

use clap::{ArgAction, Args};

use super::progress::TerminalUi;
use super::terminal::Terminal;
use crate::base::{Error, Result, RunId, Stage};
use crate::commands::Context;
use crate::config::{Flags, Timeout};
use crate::forge::Address;
use crate::run::ForgeKind;

/// One use of the command line.
pub struct Invocation {
    pub global: GlobalArgs,
    pub terminal: Rc<Terminal>,
    pub context: Context,
}

impl Invocation {
    /// Obeys `-C`. As with git, other paths on the command line are then relative to it.
    pub fn enter(global: GlobalArgs, terminal: Rc<Terminal>) -> Result<Self> {
        if let Some(dir) = &global.dir {
            std::env::set_current_dir(dir)
                .map_err(|cause| Error::io(Stage::Usage, "enter", dir, &cause))?;
        }
        let ui = Rc::new(TerminalUi::new(Rc::clone(&terminal)));
        Ok(Self { global, terminal, context: Context::new(current_dir(), ui) })
    }

    /// The run named by `--run`.
    pub fn run(&self) -> Option<&RunId> {
        self.global.run.as_ref()
    }
}

/// If the current directory cannot be read, whatever needs it says so.
pub fn current_dir() -> PathBuf {
    std::env::current_dir().unwrap_or_else(|_| ".".into())
}

#[derive(Args)]
#[command(next_help_heading = "Every command")]
pub struct GlobalArgs {
    /// Run as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub dir: Option<PathBuf>,
    /// Act on this run [default: this branch's latest]
    #[arg(long, value_name = "ID", global = true, id = "run_id")]
    pub run: Option<RunId>,
    /// Print one JSON document, also on a refusal
    #[arg(long, global = true)]
    pub json: bool,
    /// Show no progress
    #[arg(short, long, global = true)]
    pub quiet: bool,
    /// Trace each git call, launch and request, on stderr
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

/// The flags that also apply to a run that resumes.
#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Pace")]
pub struct PaceArgs {
    /// How many agents may work at once
    #[arg(long, value_name = "N")]
    pub sub_agents: Option<u32>,
    /// The time limit for each agent or check, such as 15m
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Timeout>,
    /// Start no call once the reported cost has reached X dollars
    #[arg(long, value_name = "X")]
    pub budget_usd: Option<f64>,
    /// Start no more than N calls
    #[arg(long, value_name = "N")]
    pub max_calls: Option<u32>,
}

impl PaceArgs {
    pub fn flags(&self) -> Flags {
        let Self { sub_agents, timeout, budget_usd, max_calls } = *self;
        Flags { sub_agents, timeout, budget_usd, max_calls, ..Flags::default() }
    }
}

#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Pull requests")]
pub struct ForgeArgs {
    /// The kind of forge; gitea is also for Forgejo [default: from CI, or from the remote]
    #[arg(long, value_enum, ignore_case = true)]
    forge: Option<ForgeKind>,
    /// The address of its API, which gets the token [default: from CI, or that of github.com or gitlab.com]
    #[arg(long, value_name = "URL")]
    api: Option<String>,
    /// The repository on the forge [default: from CI, or from the remote]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
}

impl ForgeArgs {
    pub fn address(&self, number: Option<u64>) -> Address {
        let Self { forge, api, repo } = self.clone();
        Address { forge, api, repo, number }
    }
}
