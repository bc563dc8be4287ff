//! `implement calibrate` and `implement calibrate harvest`.

use std::path::PathBuf;

use serde::Serialize;

use super::context::Context;
use super::exit::Exit;
use super::flags::PaceArgs;
use crate::config::Flags;
use crate::engine::{Calibrated, Calibration};
use crate::shared::{Error, Result, text};
use crate::{process, report};

const EXAMPLES: &str = "\
Examples:
  implement calibrate --judge top               Score a judge; a pass lets runs on this machine use it
  implement calibrate --reviewers middle,below  Score two reviewers, alone and together
  implement calibrate harvest > cases.jsonl     Make a corpus from this repository's history

Exit codes:
  0    Scored; with --judge, the judge passed
  1    The judge failed
  4    Stopped by a ceiling, or every call to the reviewers failed: run it again to resume";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Score this class as a judge
    #[arg(long, value_name = "CLASS", conflicts_with = "reviewers")]
    judge: Option<String>,
    /// Score these classes as reviewers, in the first role or in ROLE
    #[arg(long, value_name = "[ROLE=]A,B")]
    reviewers: Option<String>,
    /// Labelled cases, as JSON Lines [default: the bundled starter corpus]
    #[arg(long, value_name = "FILE")]
    corpus: Option<PathBuf>,
    /// Start afresh instead of resuming an unfinished calibration
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    pace: PaceArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a corpus made from this repository's fix commits and marked findings
    Harvest {
        /// Take at most this many fixes, newest first; each gives two cases
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    if let Some(Action::Harvest { limit }) = args.action {
        return harvest(context, limit);
    }
    let request = Calibration {
        flags: Flags {
            judge: args.judge,
            reviewers: Vec::from_iter(args.reviewers),
            ..args.pace.flags()
        },
        corpus: args.corpus,
        again: args.again,
    };
    process::listen_for_interrupts();
    let (calibrated, sitting) = context.engine.calibrate(&request).await?;
    let passed = match calibrated {
        Calibrated::Judge(result) => {
            show(context, &result, report::stats::judge_score);
            result.score.passed
        }
        Calibrated::Reviewers(result) => {
            show(context, &result, report::stats::reviewer_scores);
            true
        }
    };
    sitting.close().map_err(Error::mid_run)?;
    Ok(if passed { Exit::Done } else { Exit::Failed })
}

fn show<T: Serialize>(context: &Context, result: &T, as_text: fn(&T, Option<usize>) -> String) {
    let terminal = &context.terminal;
    if terminal.json {
        terminal.print_json(result);
    } else {
        terminal.print(&as_text(result, terminal.width()));
    }
}

fn harvest(context: &Context, limit: usize) -> Result<Exit> {
    let terminal = &context.terminal;
    let harvest = context.engine.harvest(limit)?;
    show(context, &harvest, |harvest, _| {
        let line = |case| text::printable_json(&serde_json::json!(case).to_string()) + "\n";
        harvest.cases.iter().map(line).collect()
    });
    terminal.warn(&report::stats::harvest_note(&harvest));
    Ok(Exit::Done)
}
