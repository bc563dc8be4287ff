//! `implement calibrate` and `implement calibrate harvest`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use super::flags::PaceArgs;
use crate::base::{Error, Result, text};
use crate::commands::Calibrated;
use crate::commands::CalibrationRequest as Calibration;
use crate::config::Flags;
use crate::measure::calibrate::Progress;
use crate::measure::calibrate::Waiting;
use crate::process;
use crate::report::{self, Tone};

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
    #[command(flatten)]
    scoring: Scoring,
}

#[derive(clap::Args)]
pub struct Scoring {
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
enum Action {
    /// Print a corpus made from this repository's fix commits and marked findings
    Harvest {
        /// Take at most this many fixes, newest first; each gives two cases
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
}

pub async fn run(context: &Context, args: Args) -> Result<Exit> {
    match args.action {
        Some(Action::Harvest { limit }) => harvest(context, limit),
        None => score(context, args.scoring, false).await,
    }
}

pub async fn score(context: &Context, args: Scoring, is_step: bool) -> Result<Exit> {
    let request = Calibration {
        flags: Flags {
            judge: args.judge,
            reviewers: Vec::from_iter(args.reviewers),
            ..args.pace.flags()
        },
        corpus: args.corpus,
        again: args.again,
        sample: args.sample.map(NonZeroUsize::get),
        is_step,
    };
    process::listen_for_interrupts();
    let (calibrated, sitting) = match crate::commands::calibrate(&context.engine, &request).await? {
        Progress::Scored(calibrated, sitting) => (calibrated, sitting),
        Progress::Waiting(waiting) => {
            show_waiting(context, &waiting);
            return Ok(if is_step { Exit::Done } else { Exit::Unfinished });
        }
    };
    let passed = match calibrated {
        Calibrated::Judge(result) => {
            show(context, &*result, report::stats::judge_score);
            result.score.passed
        }
        Calibrated::Reviewers(result) => {
            show(context, &*result, report::stats::reviewer_scores);
            true
        }
    };
    sitting.close().map_err(Error::mid_run)?;
    Ok(if passed { Exit::Done } else { Exit::Failed })
}

/// The same fields as the step of a review has.
fn show_waiting(context: &Context, Waiting { handed, awaiting, pace }: &Waiting) {
    let ceiling_reached = handed.is_none() && awaiting.len() >= pace.sub_agents.value as usize;
    let step = json!({ "status": "awaiting", "handed": handed, "awaiting": awaiting, "ceiling_reached": ceiling_reached });
    context.terminal.show(&step, |page| {
        for entry in awaiting {
            let word = |path: &Path| text::shell_word(&path.to_string_lossy());
            let model = entry.model.iter().map(ToString::to_string).collect::<String>();
            let place =
                entry.worktree.iter().map(|it| format!(", in {}", word(it))).collect::<String>();
            page.prose(
                0,
                Tone::Plain,
                &format!("Have {model} answer {}{place}. Then:", word(&entry.brief)),
            );
            page.row(
                2,
                &[(
                    Tone::Strong,
                    &format!("implement receipt {} --from FILE", word(&entry.return_path)),
                )],
            );
        }
        page.prose(0, Tone::Plain, "Repeat this command until it prints the score.");
    });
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
    let harvest = crate::commands::harvest(&context.engine, limit)?;
    show(context, &harvest, |harvest, _| {
        let line = |case| text::printable_json(&json!(case).to_string()) + "\n";
        harvest.cases.iter().map(line).collect()
    });
    terminal.warn(&report::stats::harvest_note(&harvest));
    Ok(Exit::Done)
}
