//! The commands by which a person steers a run: `fix`, `dismiss`, `answer`, `land`, `abort`, `mark` and
//! `override`.

use serde_json::json;

use super::exit::Exit;
use super::invocation::{Invocation, PaceArgs};
use super::outcome::{run_job, show_outcome};
use crate::base::{Error, FindingId, Result, Stage, secrets, text};
use crate::commands::{self, InForce, Job, RecordJson, Undo};
use crate::config::{Flags, SandboxMode};
use crate::report::{Page, Tone};
use crate::review::{Options, Request};
use crate::run::{Mark, Marking, Status, Steering, Stored};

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
    /// Where models' commands run: auto, required, off or unconfined
    #[arg(long, value_name = "MODE")]
    sandbox: Option<SandboxMode>,
    /// Agree to run the repository's checks, without being asked
    #[arg(long)]
    trust_checks: bool,
    /// Go on skipping the checks, after a run with --no-fix
    #[arg(long)]
    no_checks: bool,
    #[command(flatten)]
    pace: PaceArgs,
}

pub async fn fix(cli: &Invocation, args: FixArgs) -> Result<Exit> {
    let flags = Flags { fix_rounds: args.fix_rounds, ..args.pace.flags() };
    let note = args.note.as_deref().filter(|note| !note.trim().is_empty()).map(secrets::mask);
    let request = Request {
        options: Options {
            flags,
            no_checks: args.no_checks,
            no_land: args.no_land,
            sandbox: args.sandbox,
            ..Options::default()
        },
        run: cli.run().cloned(),
        trust_checks: args.trust_checks,
        steering: Steering { only: args.only, note },
        ..Request::default()
    };
    run_job(cli, &Job::Fix(request), false).await
}

#[derive(clap::Args)]
pub struct DismissArgs {
    /// Findings or objections, such as F3 or O1; with --undo, also dismissals such as D2
    #[arg(value_name = "ID", required_unless_present = "list", value_delimiter = ',')]
    ids: Vec<String>,
    /// Why they do not block; it is recorded with your git identity
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, required_unless_present_any = ["undo", "list"])]
    reason: Option<String>,
    /// Take their dismissals back
    #[arg(long)]
    undo: bool,
    /// List the dismissals that hold for this branch
    #[arg(long, conflicts_with_all = ["ids", "reason", "undo"])]
    list: bool,
}

pub fn dismiss(cli: &Invocation, args: &DismissArgs) -> Result<Exit> {
    if args.list {
        return list_dismissals(cli);
    }
    if args.undo {
        return undo(cli, &args.ids);
    }
    let mut ids = Vec::new();
    for id in &args.ids {
        ids.push(parse_finding_id(id)?);
    }
    let reason = args.reason.as_deref().unwrap_or_default();
    let view = commands::dismiss(&cli.context, cli.run(), &ids, reason, false)?;
    let exit = show_outcome(cli, &view);
    // The dismissal is done whatever else stands. Only a pass that the branch does not hold is unfinished.
    if view.record.status() == Status::Passed && view.moved_to.is_none() {
        return Ok(exit);
    }
    Ok(Exit::Done)
}

fn parse_finding_id(id: &str) -> Result<FindingId> {
    id.parse()
        .map_err(|why: String| Error::refused(Stage::Usage, why, "`implement status` lists them"))
}

fn undo(cli: &Invocation, ids: &[String]) -> Result<Exit> {
    let mut what = Vec::new();
    for id in ids {
        what.push(match id.parse() {
            Ok(dismissal) => Undo::Dismissal(dismissal),
            Err(_) => Undo::Of(parse_finding_id(id)?),
        });
    }
    if let Some(view) = commands::undo(&cli.context, cli.run(), &what)? {
        show_outcome(cli, &view);
    } else {
        cli.terminal.show_message(&json!({ "undone": ids }), "Taken back.");
    }
    Ok(Exit::Done)
}

fn list_dismissals(cli: &Invocation) -> Result<Exit> {
    let dismissals = commands::dismissals(&cli.context, cli.run())?;
    cli.terminal.show(&json!({ "dismissals": dismissals }), |page| {
        if dismissals.is_empty() {
            page.prose(0, Tone::Plain, "No dismissal applies to this branch.");
        }
        for dismissal in &dismissals {
            describe_dismissal(page, dismissal);
        }
    });
    Ok(Exit::Done)
}

fn describe_dismissal(page: &mut Page, dismissal: &InForce) {
    let InForce { dismissed, place, text, .. } = dismissal;
    let id = dismissed.id.to_string();
    let place = place.as_ref().map_or("this change".into(), ToString::to_string);
    let who_and_when = format!("{}, {}", dismissed.by, dismissed.at.strftime("%Y-%m-%d"));
    page.blank();
    page.row(0, &[(Tone::Strong, &id), (Tone::Strong, &place), (Tone::Dim, &who_and_when)]);
    page.prose(2, Tone::Plain, &text::one_line(text, 300));
    page.prose(2, Tone::Plain, &format!("Reason: {}", dismissed.reason));
}

#[derive(clap::Args)]
pub struct AnswerArgs {
    /// The question, such as F2 or O1
    id: FindingId,
    /// Your answer
    #[arg(required = true, allow_negative_numbers = true)]
    text: Vec<String>,
}

pub fn answer(cli: &Invocation, args: &AnswerArgs) -> Result<Exit> {
    let view = commands::answer(&cli.context, cli.run(), args.id, &args.text.join(" "))?;
    show_outcome(cli, &view);
    Ok(Exit::Done)
}

pub fn land(cli: &Invocation) -> Result<Exit> {
    Ok(show_outcome(cli, &commands::land(&cli.context, cli.run())?))
}

pub fn abort(cli: &Invocation) -> Result<Exit> {
    show_outcome(cli, &commands::abort(&cli.context, cli.run())?);
    Ok(Exit::Done)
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

pub fn mark(cli: &Invocation, args: MarkArgs) -> Result<Exit> {
    let MarkArgs { finding, value, of, reason } = args;
    let (marking, words) = match (value, of) {
        (MarkWord::True, None) => (Marking::Truth(Mark { value: true, reason }), "true".into()),
        (MarkWord::False, None) => (Marking::Truth(Mark { value: false, reason }), "false".into()),
        (MarkWord::Distinct, None) => (Marking::Duplicate(None), "distinct".into()),
        (MarkWord::Duplicate, Some(original)) => {
            (Marking::Duplicate(Some(original)), format!("a duplicate of {original}"))
        }
        _ => {
            let hint = "name the other finding, as in `implement mark F3 duplicate --of F1`";
            return Err(Error::refused(Stage::Usage, "--of goes with `duplicate`", hint));
        }
    };
    let view = commands::mark(&cli.context, cli.run(), finding, marking)?;
    cli.terminal.show(&RecordJson::of(&view), |page| {
        let run = view.record.id();
        page.prose(0, Tone::Plain, &format!("Marked {finding} of run {run} {words}."));
        if matches!((value, &view.record), (MarkWord::False, Stored::Validate(_))) {
            let advice = format!(
                "A mark counts only in the statistics. To stop the finding from blocking, use `implement dismiss {finding} --reason TEXT`."
            );
            page.prose(0, Tone::Plain, &advice);
        }
    });
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub struct OverrideArgs {
    /// Why the change is accepted despite its findings; it is recorded with your git identity
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// For a branch that has only excluded or binary files: its target [default: the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
}

pub fn overrule(cli: &Invocation, args: &OverrideArgs) -> Result<Exit> {
    let view = commands::overrule(&cli.context, cli.run(), args.base.as_deref(), &args.reason)?;
    show_outcome(cli, &view);
    Ok(Exit::Done)
}
