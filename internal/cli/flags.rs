//! The flags that commands share.

use std::path::PathBuf;

use clap::{ArgAction, Args};

use crate::base::RunId;
use crate::config::{Flags, Timeout};

#[derive(Args)]
#[command(next_help_heading = "Every command")]
pub struct Global {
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

#[derive(clap::Args)]
pub struct ConfigRef {
    /// Read .abcd/ at REV, not from the working tree
    #[arg(long, value_name = "REV")]
    pub config_ref: Option<String>,
}

/// The flags that also apply to a run that resumes.
#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Pace")]
pub struct PaceArgs {
    /// Agents at work at once
    #[arg(long, value_name = "N")]
    pub sub_agents: Option<u32>,
    /// Time for each agent or check, such as 15m
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<Timeout>,
    /// Start nothing new past this reported cost
    #[arg(long, value_name = "X")]
    pub budget_usd: Option<f64>,
    /// Start nothing new past this many calls
    #[arg(long, value_name = "N")]
    pub max_calls: Option<u32>,
}

impl PaceArgs {
    pub fn flags(&self) -> Flags {
        let Self { sub_agents, timeout, budget_usd, max_calls } = *self;
        Flags { sub_agents, timeout, budget_usd, max_calls, ..Flags::default() }
    }
}
