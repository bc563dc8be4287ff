//! `implement hook stop`: an agent's event on stdin, and our answer on stdout.

use std::io::{self, IsTerminal};

use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use crate::base::{Error, Result, Stage, text};
use crate::commands::StopAnswer;
use crate::commands::StopEvent;
use crate::process;

pub async fn run(context: &Context) -> Exit {
    let answer = match read_event() {
        Ok(mut event) => {
            if context.global.dir.is_some() {
                event.cwd = None;
            }
            process::listen_for_interrupts();
            crate::commands::on_stop(&context.engine, &event).await
        }
        Err(error) => StopAnswer::not_reviewed(&error),
    };
    let terminal = &context.terminal;
    match answer {
        StopAnswer::Silence => {}
        StopAnswer::Block(reason) => {
            terminal.print_json(&json!({ "decision": "block", "reason": reason }));
        }
        StopAnswer::Tell(message) => {
            let message = format!("implement: {}", text::printable(&message));
            terminal.print_json(&json!({ "systemMessage": message }));
        }
    }
    Exit::Done
}

/// A person who tries the hook by hand gives no event.
fn read_event() -> Result<StopEvent> {
    if io::stdin().is_terminal() {
        return Ok(StopEvent::default());
    }
    let event = io::read_to_string(io::stdin())
        .map_err(|cause| Error::io(Stage::Usage, "read", "stdin".as_ref(), &cause))?;
    if event.trim().is_empty() {
        return Ok(StopEvent::default());
    }
    serde_json::from_str(&event).map_err(|cause| {
        Error::refused(
            Stage::Usage,
            format!("the agent's event cannot be read: {cause}"),
            "review it with `implement --uncommitted`",
        )
    })
}
