//! `implement config` and `implement config set`.

use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use crate::base::{Error, Result, Stage};
use crate::config::{Assignment, Layer};
use crate::report::{self, Tone};

const EXAMPLES: &str = "\
Examples:
  implement config set review.reviewers top,middle
  implement config set review.reviewers.security-reviewer top
  implement config set review.checks 'cargo test'
  implement config set models.classes.below openai/MODEL --machine";

#[derive(clap::Args)]
#[group(id = "config")]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Read .abcd/ at REV, not from the working tree
    #[arg(long, value_name = "REV")]
    config_ref: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write one setting, keeping the rest of the file
    #[command(after_help = EXAMPLES)]
    Set {
        /// Such as review.reviewers; `implement config` lists the keys
        key: String,
        /// A word, words with commas between them, or a TOML value
        #[arg(allow_negative_numbers = true)]
        value: String,
        /// Write to this machine's file, not the repository's
        #[arg(long)]
        machine: bool,
    },
}

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    match (&args.action, args.config_ref.as_deref()) {
        (None, config_ref) => list(context, config_ref),
        (Some(Action::Set { key, value, machine }), None) => {
            let layer = if *machine { Layer::Machine } else { Layer::Repository };
            set(context, &Assignment::new(key, value, layer)?)
        }
        (Some(_), Some(_)) => Err(Error::refused(
            Stage::Usage,
            "`config set` writes to a file, and --config-ref names a commit",
            "leave --config-ref out",
        )),
    }
}

fn list(context: &Context, config_ref: Option<&str>) -> Result<Exit> {
    let listing = crate::commands::list_settings(&context.engine, config_ref)?;
    let (repository, machine) = (listing.repository.as_ref(), &listing.machine);
    let json = json!({
        "files": { "repository": repository.map(|file| &file.name), "machine": machine.name },
        "settings": listing.entries,
        "refusal": listing.refusal,
    });
    let files = repository.map(|file| (Layer::Repository, file)).into_iter();
    let rows = files.chain([(Layer::Machine, machine)]).map(|(layer, file)| {
        let absent = if file.exists { "" } else { " (no such file)" };
        vec![(Tone::Dim, layer.to_string()), (Tone::Dim, file.name.clone() + absent)]
    });
    context.terminal.show(&json, |page| {
        report::settings_text(page, &listing.entries);
        page.blank();
        page.table(0, &rows.collect::<Vec<_>>());
    });
    Ok(Exit::Done)
}

fn set(context: &Context, assignment: &Assignment) -> Result<Exit> {
    let written = crate::commands::set_setting(&context.engine, assignment)?;
    let (file, entries) = (&written.file, &written.entries);
    let json = json!({ "file": file, "set": assignment.to_string(), "settings": entries });
    context.terminal.show(&json, |page| {
        page.prose(0, Tone::Plain, &format!("Wrote {} to {file}.", assignment.key()));
        report::settings_text(page, entries);
    });
    Ok(Exit::Done)
}
