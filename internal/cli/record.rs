//! `implement record`. It takes no lock and writes nothing.

use super::context::Context;
use super::exit::Exit;
use crate::base::{Error, Result, Stage};
use crate::commands::RenderedReport as Report;
use crate::commands::ReportFormat as Format;

const EXAMPLES: &str = "\
Examples:
  implement record --format markdown | gh pr comment --body-file -
  implement record --format html > review.html";

#[derive(clap::Args)]
#[group(id = "record")]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to print it as
    #[arg(long, value_enum, ignore_case = true, default_value = "json")]
    format: Format,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    let terminal = &context.terminal;
    if terminal.json && matches!(args.format, Format::Markdown | Format::Html) {
        let message = "--format and --json ask for two different outputs";
        return Err(Error::refused(Stage::Usage, message, "give one of them"));
    }
    match crate::commands::report(&context.engine, context.run(), args.format)? {
        Report::Record(view) => terminal.print_json(&view.record),
        Report::Json(json) => terminal.print_json(&json),
        Report::Text(text) => terminal.print(&text),
    }
    Ok(Exit::Done)
}
