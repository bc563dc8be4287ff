//! `implement hook`.

use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use super::verify;
use crate::engine::HookChange;
use crate::report::Tone;
use crate::shared::{Error, Result, Stage};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Install the hook; one of your own is kept and still runs
    Install,
    /// Remove the hook, and put your own back
    Uninstall,
    /// What the hook runs: verify the refs that git lists on stdin
    PrePush,
}

pub fn run(context: &Context, action: &Action) -> Result<Exit> {
    let change = match action {
        Action::Install => context.engine.install_hook()?,
        Action::Uninstall => context.engine.uninstall_hook()?,
        Action::PrePush => return verify_push(context),
    };
    let HookChange { done, path, .. } = &change;
    (context.terminal).show(&change, |page| {
        page.prose(0, Tone::Plain, &format!("{done}: {path}"))
    });
    Ok(Exit::Done)
}

fn verify_push(context: &Context) -> Result<Exit> {
    let refs = std::io::read_to_string(std::io::stdin())
        .map_err(|cause| Error::io(Stage::Usage, "read", "stdin".as_ref(), &cause))?;
    let results = context.engine.verify_push(&refs)?;
    let is_verified = results.iter().all(|(_, result)| result.verified);
    context.terminal.show(
        &json!({ "verified": is_verified, "branches": results }),
        |page| {
            for (branch, result) in &results {
                page.prose(0, Tone::Strong, &format!("implement: {branch}"));
                verify::describe(page, result);
            }
        },
    );
    Ok(if is_verified {
        Exit::Done
    } else {
        Exit::Failed
    })
}
