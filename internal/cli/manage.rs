//! The short commands that act on a run: `fix`, `land`, `abort`, `mark` and `override`.

use super::context::Context;
use super::exit::Exit;
use super::flags::PaceArgs;
use super::jobs::{self, show};
use crate::base::{Error, FindingId, Result, Stage, secrets};
use crate::commands::Job;
use crate::config::Flags;
use crate::report::Tone;
use crate::review::Options;
use crate::review::Request;
use crate::run::{Mark, Marking, Steering, Stored};

#[derive(clap::Args)]
pub struct FixArgs {
    /// Only these findings or objections, such as F2 or O1
    #[arg(value_name = "ID", value_delimiter = ',')]
    only: Vec<FindingId>,
    /// Your words to the fixer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// Leave the fixes on their own branch, for `implement diff` and `implement land`
    #[arg(long)]
    no_land: bool,
    /// How many more rounds [default: one for chosen findings, or as many as the run began with]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    fix_rounds: Option<u32>,
    /// Agree to run the repository's checks, without being asked
    #[arg(long)]
    trust_checks: bool,
    /// Go on skipping the checks, after a run with --no-fix
    #[arg(long)]
    no_checks: bool,
    #[command(flatten)]
    pace: PaceArgs,
}

#[derive(clap::Args)]
pub struct MarkArgs {
    /// The finding, such as F3
    finding: FindingId,
    /// What it is
    #[arg(value_enum, ignore_case = true)]
    value: MarkWord,
    /// The finding that it is a duplicate of
    #[arg(long, value_name = "FINDING", required_if_eq("value", "duplicate"))]
    of: Option<FindingId>,
    /// Why
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MarkWord {
    /// A real defect
    #[value(aliases = ["t", "yes", "y", "on", "1"])]
    True,
    /// No defect
    #[value(aliases = ["f", "no", "n", "off", "0"])]
    False,
    /// The same defect as the finding that --of names
    Duplicate,
    /// A defect of its own, although it was called a duplicate
    Distinct,
}

#[derive(clap::Args)]
pub struct OverrideArgs {
    /// Why the findings may stand; it is recorded with your git identity
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// For a branch that has only excluded or binary files: its target [default: the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
}

pub async fn fix(context: &Context, args: FixArgs) -> Result<Exit> {
    let flags = Flags { fix_rounds: args.fix_rounds, ..args.pace.flags() };
    let options =
        Options { flags, no_checks: args.no_checks, no_land: args.no_land, ..Options::default() };
    let request = Request {
        options,
        run: context.run().cloned(),
        trust_checks: args.trust_checks,
        steering: Steering {
            only: args.only,
            note: args.note.filter(|it| !it.trim().is_empty()).map(|it| secrets::mask(&it)),
        },
        ..Request::default()
    };
    jobs::run(context, &Job::Fix(request), false).await
}

pub fn land(context: &Context) -> Result<Exit> {
    Ok(show(context, &crate::commands::land(&context.engine, context.run())?))
}

pub fn abort(context: &Context) -> Result<Exit> {
    show(context, &crate::commands::abort(&context.engine, context.run())?);
    Ok(Exit::Done)
}

pub fn mark(context: &Context, args: MarkArgs) -> Result<Exit> {
    let MarkArgs { finding, value, of, reason } = args;
    let truth = |value| (Marking::Truth(Mark { value, reason }), value.to_string());
    let (marking, words) = match (value, of) {
        (MarkWord::Duplicate, Some(original)) => {
            (Marking::Duplicate(of), format!("a duplicate of {original}"))
        }
        (MarkWord::True, None) => truth(true),
        (MarkWord::False, None) => truth(false),
        (MarkWord::Distinct, None) => (Marking::Duplicate(None), "distinct".into()),
        _ => {
            return Err(Error::refused(
                Stage::Usage,
                "--of goes with `duplicate`",
                "write, say, `implement mark F3 duplicate --of F1`",
            ));
        }
    };
    let view = crate::commands::mark(&context.engine, context.run(), finding, marking)?;
    context.terminal.show(&view.record, |page| {
        page.prose(0, Tone::Plain, &format!("Marked {finding} of run {} {words}.", view.record.id()));
        if matches!((value, &view.record), (MarkWord::False, Stored::Validate(_))) {
            let words = format!("That counts in the statistics only. `implement dismiss {finding} --reason TEXT` is what unblocks it.");
            page.prose(0, Tone::Plain, &words);
        }
    });
    Ok(Exit::Done)
}

pub fn overrule(context: &Context, args: &OverrideArgs) -> Result<Exit> {
    show(
        context,
        &crate::commands::overrule(
            &context.engine,
            context.run(),
            args.base.as_deref(),
            &args.reason,
        )?,
    );
    Ok(Exit::Done)
}
