//! `implement init`.

use super::context::Context;
use super::exit::Exit;
use crate::base::Result;
use crate::commands::CodingAgent;
use crate::commands::Extras;
use crate::commands::MachineSetup;
use crate::report::{Page, Tone};

#[derive(clap::Args)]
#[group(id = "init")]
pub struct Args {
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

pub async fn run(context: &Context, args: &Args) -> Result<Exit> {
    if args.machine {
        let setup = crate::commands::init_machine().await?;
        context.terminal.show(&setup, |page| describe(page, &setup));
        return Ok(Exit::Done);
    }
    let (terminal, mut mcp) = (&context.terminal, args.mcp);
    let is_offered = args.agent.is_some() && !mcp;
    if is_offered && terminal.is_attended() {
        let answer = terminal.ask("Register `implement mcp` with the agent too? [y/N] ")?;
        mcp = answer.is_some_and(|it| matches!(&*it.trim().to_lowercase(), "y" | "yes"));
    }
    let extras = Extras { mcp, stop_hook: args.stop_hook };
    let installed = crate::commands::init(&context.engine, args.agent, extras)?;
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
        for step in steps_to_trust(args.agent, extras) {
            page.prose(0, Tone::Plain, step);
        }
        page.prose(0, Tone::Plain, next);
        if is_offered && !mcp {
            page.prose(
                0,
                Tone::Plain,
                "To give it our tools over MCP too, run this again with --mcp.",
            );
        }
    });
    Ok(Exit::Done)
}

/// What the user must do in the agent before our entries have any effect.
fn steps_to_trust(agent: Option<CodingAgent>, extras: Extras) -> Vec<&'static str> {
    let mut steps = Vec::new();
    let needs_trust = matches!(agent, Some(CodingAgent::Codex | CodingAgent::Gemini));
    if needs_trust && (extras.mcp || extras.stop_hook) {
        steps.push(
            "The agent reads these entries only once you have told it to trust this project.",
        );
    }
    if matches!(agent, Some(CodingAgent::Codex)) && extras.stop_hook {
        steps.push("Codex skips a new hook until you allow it: type /hooks there.");
    }
    steps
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
