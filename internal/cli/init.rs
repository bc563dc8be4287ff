//! `implement init`.

use super::context::Context;
use super::exit::Exit;
use crate::engine::{CodingAgent, MachineSetup};
use crate::report::{Page, Tone};
use crate::shared::Result;

#[derive(clap::Args)]
#[group(id = "init")]
pub struct Args {
    /// Write this machine's file, with a class for each vendor found
    #[arg(long, conflicts_with = "agent")]
    machine: bool,
    /// Install the commands that let this coding agent drive the loop
    #[arg(long, value_name = "NAME", value_enum, ignore_case = true)]
    agent: Option<CodingAgent>,
}

pub async fn run(context: &Context, args: &Args) -> Result<Exit> {
    if args.machine {
        let setup = context.engine.init_machine().await?;
        context.terminal.show(&setup, |page| describe(page, &setup));
        return Ok(Exit::Done);
    }
    let installed = context.engine.init(args.agent)?;
    let next = match args.agent {
        Some(CodingAgent::Codex) => "In a new session of the agent, type $implement.",
        Some(_) => "In a new session of the agent, type /implement.",
        None => {
            "Edit it, or use `implement config set`. `implement config` shows what is in force."
        }
    };
    context.terminal.show(&installed, |page| {
        for path in &installed.written {
            page.prose(0, Tone::Plain, &format!("Wrote {path}"));
        }
        for path in &installed.unchanged {
            page.prose(0, Tone::Dim, &format!("Already there: {path}"));
        }
        page.prose(0, Tone::Plain, next);
    });
    Ok(Exit::Done)
}

fn describe(page: &mut Page, written: &MachineSetup) {
    let file = &written.file;
    if written.added.is_empty() {
        return page.prose(
            0,
            Tone::Plain,
            &format!("{file} already has a class for all that was found."),
        );
    }
    page.prose(0, Tone::Strong, &format!("Added to {file}:"));
    for setting in &written.added {
        page.prose(2, Tone::Plain, setting);
    }
    page.blank();
    if let Some(tokens) = written.ollama_context_tokens {
        let advice = format!(
            "Ollama is asked for a window of {tokens} tokens. If that takes too much memory, lower `context_tokens`."
        );
        page.prose(0, Tone::Warning, &advice);
    }
    page.prose(
        0,
        Tone::Plain,
        "`implement doctor` checks them, and `implement --reviewers A,B` mixes two.",
    );
}
