//! The commands that help to choose reviewers: `stats` and `calibrate`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde_json::json;

use super::exit::Exit;
use super::invocation::{Invocation, PaceArgs};
use crate::base::{Error, Result, Stage, text};
use crate::commands::{self, Calibrated, CalibrationRequest};
use crate::config::Flags;
use crate::measure::calibrate::{CalibrationProgress, Waiting};
use crate::measure::stats::Since;
use crate::process;
use crate::report::{self, Page, Tone};
use crate::run::Awaiting;

const STATS_EXAMPLES: &str = "\
Examples:
  implement stats --since 2026-10-01     This repository's runs from that day on
  implement stats ci/*.json              Records saved with `implement record --json`
  implement stats --escapes              The bugs that a pass may have let through
  implement stats --html > stats.html    The same figures with charts";

#[derive(clap::Args)]
#[command(after_help = STATS_EXAMPLES)]
pub struct StatsArgs {
    /// Count these saved records instead of this repository's runs
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Count only runs started from this local date or time on
    #[arg(long, value_name = "DATE")]
    since: Option<Since>,
    /// List the later fixes that point to a change which had passed
    #[arg(long)]
    escapes: bool,
    /// Print one self-contained HTML page
    #[arg(long)]
    html: bool,
}

pub fn stats(cli: &Invocation, args: &StatsArgs) -> Result<Exit> {
    let terminal = &cli.terminal;
    if args.html && terminal.json {
        let message = "--html and --json ask for two different outputs";
        return Err(Error::refused(Stage::Usage, message, "give one of them"));
    }
    let stats = commands::stats(&cli.context, &args.files, cli.run(), args.since)?;
    if let Some(error) = stats.escapes_error.as_ref().filter(|_| args.escapes) {
        return Err(error.clone());
    }
    if args.html {
        terminal.print(&report::stats::page(&stats)?);
    } else if let Some(escapes) = stats.escapes.as_ref().filter(|_| args.escapes) {
        terminal.show_text(&stats, &report::stats::escapes_text(escapes, terminal.width()));
    } else {
        terminal.show_text(&stats, &report::stats::text(&stats, terminal.width()));
    }
    Ok(Exit::Done)
}

const CALIBRATE_EXAMPLES: &str = "\
Examples:
  implement calibrate --judge top               Score a judge; a pass lets runs on this machine use it
  implement calibrate --reviewers middle,below  Score two reviewers, alone and together
  implement calibrate harvest > cases.jsonl     Make a corpus from this repository's history

Exit codes:
  0    Scored; with --judge, the judge passed
  1    The judge failed
  4    Stopped at a limit, or every call to the reviewers failed: run it again to resume";

#[derive(clap::Args)]
#[command(after_help = CALIBRATE_EXAMPLES, args_conflicts_with_subcommands = true)]
pub struct CalibrateArgs {
    #[command(subcommand)]
    action: Option<CalibrateAction>,
    #[command(flatten)]
    score: ScoreArgs,
}

#[derive(clap::Args)]
pub struct ScoreArgs {
    /// Score this class as a judge
    #[arg(long, value_name = "CLASS", conflicts_with = "reviewers")]
    judge: Option<String>,
    /// Score these classes as reviewers, in the first role or in ROLE
    #[arg(long, value_name = "[ROLE=]A,B")]
    reviewers: Option<String>,
    /// Labelled cases, as JSON Lines [default: the bundled starter corpus]
    #[arg(long, value_name = "FILE")]
    corpus: Option<PathBuf>,
    /// Take only N cases, half of them of each label
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// Start afresh instead of resuming an unfinished calibration
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    pace: PaceArgs,
}

#[derive(clap::Subcommand)]
enum CalibrateAction {
    /// Print a corpus made from this repository's fix commits and marked findings
    Harvest {
        /// Take at most this many fixes, newest first; each gives two cases
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
}

pub async fn calibrate(cli: &Invocation, args: CalibrateArgs) -> Result<Exit> {
    match args.action {
        Some(CalibrateAction::Harvest { limit }) => harvest(cli, limit),
        None => score(cli, args.score, false).await,
    }
}

/// `implement calibrate`, or with `is_step`, `implement step calibrate`.
pub async fn score(cli: &Invocation, args: ScoreArgs, is_step: bool) -> Result<Exit> {
    let terminal = &cli.terminal;
    let reviewers = args.reviewers.into_iter().collect();
    let request = CalibrationRequest {
        flags: Flags { judge: args.judge, reviewers, ..args.pace.flags() },
        corpus: args.corpus,
        again: args.again,
        sample: args.sample.map(NonZeroUsize::get),
        is_step,
    };
    process::listen_for_interrupts();
    let (calibrated, calibration) = match commands::calibrate(&cli.context, &request).await? {
        CalibrationProgress::Scored(calibrated, calibration) => (calibrated, calibration),
        CalibrationProgress::Waiting(waiting) => {
            show_waiting(cli, &waiting);
            return Ok(if is_step { Exit::Done } else { Exit::Unfinished });
        }
    };
    let exit = match calibrated {
        Calibrated::Judge(result) => {
            terminal.show_text(&result, &report::stats::judge_score(&result, terminal.width()));
            if result.score.passed { Exit::Done } else { Exit::Failed }
        }
        Calibrated::Reviewers(result) => {
            terminal.show_text(&result, &report::stats::reviewer_scores(&result, terminal.width()));
            Exit::Done
        }
    };
    // Until it is closed, running again only shows the score again, so a lost one costs nothing.
    calibration.close().map_err(Error::mid_run)?;
    Ok(exit)
}

/// Its JSON has the same fields as the step of a review has.
fn show_waiting(cli: &Invocation, waiting: &Waiting) {
    let Waiting { handed, awaiting, pace } = waiting;
    let ceiling_reached = handed.is_none() && awaiting.len() >= pace.sub_agents.value as usize;
    let json = json!({
        "status": "awaiting",
        "handed": handed,
        "awaiting": awaiting,
        "ceiling_reached": ceiling_reached,
    });
    cli.terminal.show(&json, |page| {
        for entry in awaiting {
            describe_awaited(page, entry);
        }
        page.prose(0, Tone::Plain, "Repeat this command until it prints the score.");
    });
}

fn describe_awaited(page: &mut Page, entry: &Awaiting) {
    let model = entry.model.as_ref().map(ToString::to_string).unwrap_or_default();
    let brief = text::shell_word(&entry.brief.to_string_lossy());
    let place = match &entry.worktree {
        Some(worktree) => format!(", in {}", text::shell_word(&worktree.to_string_lossy())),
        None => String::new(),
    };
    let return_path = text::shell_word(&entry.return_path.to_string_lossy());
    page.prose(0, Tone::Plain, &format!("Have {model} answer {brief}{place}. Then:"));
    page.row(2, &[(Tone::Strong, &format!("implement receipt {return_path} --from FILE"))]);
}

fn harvest(cli: &Invocation, limit: usize) -> Result<Exit> {
    let harvest = commands::harvest(&cli.context, limit)?;
    let mut lines = String::new();
    for case in &harvest.cases {
        lines += &text::printable_json(&json!(case).to_string());
        lines.push('\n');
    }
    cli.terminal.show_text(&harvest, &lines);
    cli.terminal.warn(&report::stats::harvest_note(&harvest));
    Ok(Exit::Done)
}
