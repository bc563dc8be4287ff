//! The commands that set up and tidy: `init`, `config`, `doctor` and `clean`.

use indicatif::HumanBytes;
use jiff::{Span, SpanRelativeTo, Timestamp};
use serde_json::json;

use super::exit::Exit;
use super::invocation::Invocation;
use crate::base::{Error, Result, Stage, text};
use crate::commands::{
    self, Checkup, Cleaned, Cleaning, CodingAgent, Diagnosis, Extras, LayerFile, MachineSetup,
};
use crate::config::{Assignment, Layer};
use crate::process;
use crate::report::{self, Page, Tone};

#[derive(clap::Args)]
pub struct InitArgs {
    /// Write this machine's file, with a class for each vendor found
    #[arg(long, conflicts_with = "agent")]
    machine: bool,
    /// Install the commands that let this coding agent drive the loop
    #[arg(long, value_name = "NAME", value_enum, ignore_case = true)]
    agent: Option<CodingAgent>,
    /// Also register `implement mcp` with that agent
    #[arg(long, requires = "agent")]
    mcp: bool,
    /// Also have the agent's work reviewed whenever it stops; each new state is a paid round
    #[arg(long, requires = "agent")]
    stop_hook: bool,
}

pub async fn init(cli: &Invocation, args: &InitArgs) -> Result<Exit> {
    if args.machine {
        let setup = commands::init_machine().await?;
        cli.terminal.show(&setup, |page| describe_machine_setup(page, &setup));
        return Ok(Exit::Done);
    }
    let mut extras = Extras { mcp: args.mcp, stop_hook: args.stop_hook };
    if args.agent.is_some() && !extras.mcp {
        extras.mcp = cli.terminal.confirm("Register `implement mcp` with the agent too?")?;
    }
    let installed = commands::init(&cli.context, args.agent, extras)?;
    cli.terminal.show(&installed, |page| {
        for path in &installed.written {
            page.prose(0, Tone::Plain, &format!("Wrote {path}"));
        }
        for path in &installed.unchanged {
            page.prose(0, Tone::Dim, &format!("Already there: {path}"));
        }
        for step in steps_after_init(args.agent, extras) {
            page.prose(0, Tone::Plain, step);
        }
    });
    Ok(Exit::Done)
}

/// What the user must do before the new files have any effect.
fn steps_after_init(agent: Option<CodingAgent>, extras: Extras) -> Vec<&'static str> {
    let Some(agent) = agent else {
        return vec![
            "Edit it, or use `implement config set`. `implement config` shows what is in force.",
        ];
    };
    let mut steps = Vec::new();
    let needs_trust = matches!(agent, CodingAgent::Codex | CodingAgent::Gemini);
    if needs_trust && (extras.mcp || extras.stop_hook) {
        steps.push(
            "The agent reads these entries only once you have told it to trust this project.",
        );
    }
    if matches!(agent, CodingAgent::Codex) {
        if extras.stop_hook {
            steps.push("Codex skips a new hook until you allow it: type /hooks there.");
        }
        steps.push("In a new session of the agent, type $implement.");
    } else {
        steps.push("In a new session of the agent, type /implement.");
    }
    if !extras.mcp {
        steps.push("To give it implement's tools over MCP too, run this again with --mcp.");
    }
    steps
}

fn describe_machine_setup(page: &mut Page, setup: &MachineSetup) {
    let file = &setup.file;
    if setup.added.is_empty() {
        page.prose(
            0,
            Tone::Plain,
            &format!("{file} already has a class for every model that was found."),
        );
        return;
    }
    page.prose(0, Tone::Strong, &format!("Added to {file}:"));
    for setting in &setup.added {
        page.prose(2, Tone::Plain, setting);
    }
    page.blank();
    if let Some(tokens) = setup.ollama_context_tokens {
        let advice = format!(
            "Ollama is asked for a window of {tokens} tokens. If that takes too much memory, lower `context_tokens`."
        );
        page.prose(0, Tone::Warning, &advice);
    }
    let next = "`implement doctor` checks them, and `implement --reviewers A,B` mixes two.";
    page.prose(0, Tone::Plain, next);
}

const CONFIG_EXAMPLES: &str = "\
Examples:
  implement config set review.reviewers top,middle
  implement config set review.reviewers.security-reviewer top
  implement config set review.checks 'cargo test'
  implement config set models.classes.below openai/MODEL --machine";

#[derive(clap::Args)]
#[command(after_help = CONFIG_EXAMPLES)]
pub struct ConfigArgs {
    #[command(subcommand)]
    action: Option<ConfigAction>,
    /// Read .abcd/ at REV, not from the working tree
    #[arg(long, value_name = "REV")]
    config_ref: Option<String>,
}

#[derive(clap::Subcommand)]
enum ConfigAction {
    /// Write one setting, keeping the rest of the file
    #[command(after_help = CONFIG_EXAMPLES)]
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

pub fn config(cli: &Invocation, args: &ConfigArgs) -> Result<Exit> {
    let Some(ConfigAction::Set { key, value, machine }) = &args.action else {
        return list_settings(cli, args.config_ref.as_deref());
    };
    if args.config_ref.is_some() {
        let message = "`config set` writes to a file, and --config-ref names a commit";
        return Err(Error::refused(Stage::Usage, message, "leave --config-ref out"));
    }
    let layer = if *machine { Layer::Machine } else { Layer::Repository };
    set_setting(cli, &Assignment::new(key, value, layer)?)
}

fn list_settings(cli: &Invocation, config_ref: Option<&str>) -> Result<Exit> {
    let listing = commands::list_settings(&cli.context, config_ref)?;
    let repository = listing.repository.as_ref();
    let json = json!({
        "files": { "repository": repository.map(|file| &file.name), "machine": listing.machine.name },
        "settings": listing.entries,
        "refusal": listing.refusal,
    });
    let mut files = Vec::new();
    if let Some(file) = repository {
        files.push(file_row(Layer::Repository, file));
    }
    files.push(file_row(Layer::Machine, &listing.machine));
    cli.terminal.show(&json, |page| {
        report::settings_text(page, &listing.entries);
        page.blank();
        page.table(0, &files);
    });
    Ok(Exit::Done)
}

fn file_row(layer: Layer, file: &LayerFile) -> Vec<(Tone, String)> {
    let absent = if file.exists { "" } else { " (no such file)" };
    vec![(Tone::Dim, layer.to_string()), (Tone::Dim, format!("{}{absent}", file.name))]
}

fn set_setting(cli: &Invocation, assignment: &Assignment) -> Result<Exit> {
    let change = commands::set_setting(&cli.context, assignment)?;
    let json =
        json!({ "file": change.file, "set": assignment.to_string(), "settings": change.entries });
    cli.terminal.show(&json, |page| {
        page.prose(0, Tone::Plain, &format!("Wrote {} to {}.", assignment.key(), change.file));
        report::settings_text(page, &change.entries);
    });
    Ok(Exit::Done)
}

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Also make one short, paid call to each model
    #[arg(long)]
    live: bool,
}

pub async fn doctor(cli: &Invocation, args: &DoctorArgs) -> Result<Exit> {
    process::listen_for_interrupts();
    let diagnosis = commands::doctor(&cli.context, args.live).await?;
    cli.terminal.show(&diagnosis, |page| describe_diagnosis(page, &diagnosis, args.live));
    Ok(if diagnosis.error.is_some() { Exit::Refused } else { Exit::Done })
}

fn describe_diagnosis(page: &mut Page, diagnosis: &Diagnosis, was_live: bool) {
    let rows: Vec<_> = diagnosis.classes.iter().map(checkup_row).collect();
    page.table(0, &rows);
    let mut problems: Vec<&Error> =
        diagnosis.classes.iter().filter_map(|checkup| checkup.problem.as_ref()).collect();
    problems.dedup_by(|one, other| one.message == other.message && one.hint == other.hint);
    // Classes that share a runner tend to share its problem, and one cure serves them all.
    for alike in problems.chunk_by(|one, other| one.hint == other.hint) {
        page.blank();
        for problem in alike {
            page.prose(0, Tone::Warning, &problem.message);
        }
        page.prose(2, Tone::Plain, &alike[0].hint);
    }
    page.blank();
    let sandbox = &diagnosis.sandbox;
    let tone = if sandbox.works { Tone::Plain } else { Tone::Warning };
    page.prose(0, tone, &format!("Sandbox: {}.", sandbox.summary.trim_end_matches('.')));
    page.blank();
    if diagnosis.classes.iter().any(|checkup| checkup.in_use && checkup.problem.is_some()) {
        page.prose(0, Tone::Bad, "Not ready: a class in use cannot run.");
    } else if diagnosis.error.is_some() {
        page.prose(0, Tone::Bad, "Not ready: the settings require a sandbox.");
    } else if was_live {
        page.prose(0, Tone::Good, "Ready.");
    } else {
        page.prose(0, Tone::Good, "Ready. `implement doctor --live` also tries each model.");
    }
}

fn checkup_row(checkup: &Checkup) -> Vec<(Tone, String)> {
    let setup = &checkup.setup;
    let state = match checkup.problem {
        None => (Tone::Good, "ok".into()),
        Some(_) if checkup.in_use => (Tone::Bad, "fails".into()),
        Some(_) => (Tone::Warning, "fails (unused)".into()),
    };
    let mut runner = Vec::new();
    runner.extend(checkup.runner.map(|kind| kind.name()));
    runner.extend(checkup.version.as_deref());
    let place = match &setup.binary {
        Some(path) => path.display().to_string(),
        None => setup.endpoint.clone().unwrap_or_default(),
    };
    let key = match &setup.key_variable {
        None => String::new(),
        Some(name) if setup.key_set == Some(true) => format!("{name} is set"),
        Some(name) if setup.endpoint.is_some() => format!("{name} is not set"),
        Some(name) => format!("{name} is not set (a login will do)"),
    };
    let answer = match &checkup.live {
        None => (Tone::Plain, String::new()),
        Some(answer) => match &answer.model_reported {
            Some(model) if answer.model_confirmed => (Tone::Good, format!("answered as {model}")),
            Some(model) => (Tone::Warning, format!("answered as another model, {model}")),
            None => (Tone::Good, "answered".into()),
        },
    };
    vec![
        state,
        (Tone::Strong, checkup.class.to_string()),
        (Tone::Plain, checkup.model.to_string()),
        (Tone::Plain, runner.join(" ")),
        (Tone::Dim, place),
        (Tone::Dim, key),
        answer,
    ]
}

#[derive(clap::Args)]
pub struct CleanArgs {
    /// Also remove the prompts and answers of runs that ended this long ago, such as 30d
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    older_than: Option<Timestamp>,
    /// Say what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

/// The time that lies this long ago.
fn parse_age(typed: &str) -> Result<Timestamp, &'static str> {
    if let Ok(span) = typed.trim().parse::<Span>()
        && !span.is_negative()
        && let Ok(age) = span.to_duration(SpanRelativeTo::days_are_24_hours())
        && let Ok(time) = Timestamp::now().checked_sub(age)
    {
        return Ok(time);
    }
    Err("write an age in weeks, days or less, such as 30d or 12h")
}

pub fn clean(cli: &Invocation, args: &CleanArgs) -> Result<Exit> {
    let asked = Cleaning { only: cli.run(), before: args.older_than, is_dry_run: args.dry_run };
    let cleaned = commands::clean(&cli.context, asked)?;
    cli.terminal.show_message(&cleaned, &describe_cleaned(&cleaned, args.dry_run));
    Ok(Exit::Done)
}

fn describe_cleaned(cleaned: &Cleaned, is_dry_run: bool) -> String {
    let verb = if is_dry_run { "Would remove" } else { "Removed" };
    let mut lines = Vec::new();
    for path in &cleaned.checkouts {
        lines.push(format!("{verb} the checkout {}", path.display()));
    }
    for branch in &cleaned.branches {
        lines.push(format!("{verb} the branch {branch}"));
    }
    if cleaned.bytes > 0 {
        let runs = text::count(cleaned.runs.len(), "run");
        let size = format!("{} ({} bytes)", HumanBytes(cleaned.bytes), cleaned.bytes);
        lines.push(format!("{verb} the prompts and answers of {runs}: {size}"));
    }
    for kept in &cleaned.kept {
        lines.push(format!("Kept {kept}"));
    }
    if lines.is_empty() {
        return "Nothing to clean.".into();
    }
    lines.join("\n")
}
