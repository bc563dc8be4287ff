//! `implement clean`.

use jiff::{Span, SpanRelativeTo, Timestamp};

use super::context::Context;
use super::exit::Exit;
use crate::base::{Result, text};
use crate::report::Tone;
use crate::review::Cleaning;

#[derive(clap::Args)]
#[group(id = "clean")]
pub struct Args {
    /// Also remove the briefs and returns of runs that ended this long ago, such as 30d
    #[arg(long, value_name = "AGE", value_parser = ago)]
    older_than: Option<Timestamp>,
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

fn ago(typed: &str) -> Result<Timestamp, &'static str> {
    let age = typed.trim().parse::<Span>().ok().filter(|it| !it.is_negative());
    let age = age.and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    age.and_then(|it| Timestamp::now().checked_sub(it).ok())
        .ok_or("write an age in weeks, days or less, such as 30d or 12h")
}

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    let cleaned = crate::commands::clean(
        &context.engine,
        Cleaning { only: context.run(), before: args.older_than, is_dry_run: args.dry_run },
    )?;
    context.terminal.show(&cleaned, |page| {
        let checkouts =
            cleaned.checkouts.iter().map(|path| format!("the checkout {}", path.display()));
        let branches = cleaned.branches.iter().map(|branch| format!("the branch {branch}"));
        let texts = (cleaned.bytes > 0).then(|| {
            let (runs, size) =
                (text::count(cleaned.runs.len(), "run"), indicatif::HumanBytes(cleaned.bytes));
            format!("the briefs and returns of {runs}: {size} ({} bytes)", cleaned.bytes)
        });
        let verb = if args.dry_run { "Would remove" } else { "Removed" };
        let removed = checkouts.chain(branches).chain(texts).map(|what| format!("{verb} {what}"));
        let lines = removed.chain(cleaned.kept.iter().map(|kept| format!("Kept {kept}")));
        let all = lines.reduce(|all, line| all + "\n" + &line);
        page.prose(0, Tone::Plain, all.as_deref().unwrap_or("Nothing to clean."));
    });
    Ok(Exit::Done)
}
