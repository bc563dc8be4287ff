//! `implement show`, `diff`, `dismiss` and `answer`.

use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use super::jobs;
use crate::base::{Error, FindingId, Result, Stage, text};
use crate::report::{self, Page, Sought, Tone};
use crate::review::InForce;
use crate::review::Undo;
use crate::run::{RunView, Status};

#[derive(clap::Args)]
pub struct ShowArgs {
    /// A finding or an objection, such as F3 or O1; or ROLE[/INDEX] for a whole return
    #[arg(value_name = "ID|ROLE")]
    sought: Sought,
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

#[derive(clap::Args)]
pub struct AnswerArgs {
    /// The question, such as F2 or O1
    id: FindingId,
    /// Your answer
    #[arg(required = true, allow_negative_numbers = true)]
    text: Vec<String>,
}

pub fn show(context: &Context, args: &ShowArgs) -> Result<Exit> {
    let detail = crate::commands::detail(&context.engine, context.run(), &args.sought)?;
    context.terminal.show(&detail, |page| report::detail_text(page, &detail));
    Ok(Exit::Done)
}

pub fn diff(context: &Context) -> Result<Exit> {
    let (edits, terminal) =
        (crate::commands::edits(&context.engine, context.run())?, &context.terminal);
    if edits.patch.is_empty() {
        terminal.note(&format!("run {} has changed nothing", edits.run));
    }
    terminal.show(&edits, |page| {
        for line in edits.patch.split_terminator('\n') {
            let tone = match line.bytes().next() {
                Some(b'+') => Tone::Good,
                Some(b'-') => Tone::Bad,
                _ => Tone::Plain,
            };
            page.verbatim(0, tone, line);
        }
    });
    Ok(Exit::Done)
}

pub fn dismiss(context: &Context, args: &DismissArgs) -> Result<Exit> {
    let run = context.run();
    if args.list {
        let all = crate::commands::dismissals(&context.engine, run)?;
        context.terminal.show(&json!({ "dismissals": all }), |page| list(page, &all));
        return Ok(Exit::Done);
    }
    let point = |id: &String| {
        id.parse().map_err(|why: String| {
            Error::refused(Stage::Usage, why, "`implement status` lists them")
        })
    };
    if !args.undo {
        let ids = args.ids.iter().map(point).collect::<Result<Vec<_>>>()?;
        return Ok(outcome(
            context,
            &crate::commands::dismiss(
                &context.engine,
                run,
                &ids,
                args.reason.as_deref().unwrap_or_default(),
            )?,
        ));
    }
    let what = args
        .ids
        .iter()
        .map(|id| id.parse().map(Undo::Dismissal).or_else(|_| point(id).map(Undo::Of)));
    match crate::commands::undo(&context.engine, run, &what.collect::<Result<Vec<_>>>()?)? {
        Some(view) => _ = jobs::show(context, &view),
        None => context
            .terminal
            .show(&json!({ "undone": args.ids }), |page| page.prose(0, Tone::Plain, "Taken back.")),
    }
    Ok(Exit::Done)
}

pub fn answer(context: &Context, args: &AnswerArgs) -> Result<Exit> {
    jobs::show(
        context,
        &crate::commands::answer(&context.engine, context.run(), args.id, &args.text.join(" "))?,
    );
    Ok(Exit::Done)
}

/// The dismissal is done whatever else stands. Only a pass that the branch does not hold is unfinished.
fn outcome(context: &Context, view: &RunView) -> Exit {
    match (jobs::show(context, view), view.record.status()) {
        (exit, Status::Passed) if view.moved_to.is_none() => exit,
        _ => Exit::Done,
    }
}

fn list(page: &mut Page, all: &[InForce]) {
    if all.is_empty() {
        page.prose(0, Tone::Plain, "No dismissal holds for this branch.");
    }
    for InForce { dismissed, place, text, .. } in all {
        let place = place.as_ref().map_or("this change".into(), ToString::to_string);
        let when = format!("{}, {}", dismissed.by, dismissed.at.strftime("%Y-%m-%d"));
        page.blank();
        page.row(
            0,
            &[
                (Tone::Strong, &dismissed.id.to_string()),
                (Tone::Strong, &place),
                (Tone::Dim, &when),
            ],
        );
        page.prose(2, Tone::Plain, &text::one_line(text, 300));
        page.prose(2, Tone::Plain, &format!("Reason: {}", dismissed.reason));
    }
}
