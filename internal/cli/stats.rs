//! `implement stats`.

use std::path::PathBuf;

use super::context::Context;
use super::exit::Exit;
use crate::base::{Error, Result, Stage};
use crate::measure::stats::Since;
use crate::report;

const EXAMPLES: &str = "\
Examples:
  implement stats --since 2026-10-01     This repository's runs from that day on
  implement stats ci/*.json              Records saved with `implement record --json`
  implement stats --html > stats.html    The same figures with charts";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Count these saved records instead of this repository's runs
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Count only runs started from this local date or time on
    #[arg(long, value_name = "DATE")]
    since: Option<Since>,
    /// Print one self-contained HTML page
    #[arg(long)]
    html: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    let terminal = &context.terminal;
    if args.html && terminal.json {
        let message = "--html and --json ask for two different outputs";
        return Err(Error::refused(Stage::Usage, message, "give one of them"));
    }
    let stats = crate::commands::stats(&context.engine, &args.files, context.run(), args.since)?;
    if terminal.json {
        terminal.print_json(&stats);
    } else if args.html {
        terminal.print(&report::stats::page(&stats)?);
    } else {
        terminal.print(&report::stats::text(&stats, terminal.width()));
    }
    Ok(Exit::Done)
}
