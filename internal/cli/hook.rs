//! `implement hook`.

use serde_json::json;

use super::context::Context;
use super::exit::Exit;
use super::{stop_hook, verify};
use crate::base::Result;
use crate::commands::read_pushed_refs as pushed_refs;
use crate::report::Tone;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Install the hook; one of your own is kept and still runs
    Install,
    /// Remove the hook, and put your own back
    Uninstall,
    /// A coding agent's stop hook: review its work, and hand back what stands
    Stop,
    /// What the hook runs: verify the refs that git lists on stdin
    PrePush {
        /// The remote's name and address, which git gives every such hook
        #[arg(num_args = 0..=2, hide = true)]
        remote: Vec<String>,
    },
}

pub async fn run(context: &Context, action: &Action) -> Result<Exit> {
    let change = match action {
        Action::Install => crate::commands::install_hook(&context.engine)?,
        Action::Uninstall => crate::commands::uninstall_hook(&context.engine)?,
        Action::Stop => return Ok(stop_hook::run(context).await),
        Action::PrePush { remote } => return verify_push(context, remote),
    };
    let done = change.outcome;
    let path = &change.path;
    (context.terminal).show(&change, |page| page.prose(0, Tone::Plain, &format!("{done}: {path}")));
    Ok(Exit::Done)
}

fn verify_push(context: &Context, arguments: &[String]) -> Result<Exit> {
    let results = crate::commands::verify_push(
        &context.engine,
        arguments.first().map(String::as_str),
        arguments.get(1).map(String::as_str),
        &pushed_refs()?,
    )?;
    let is_verified = results.iter().all(|(_, result)| result.verified);
    context.terminal.show(
        &json!({ "verified": is_verified, "branches": results }),
        |page| {
            for (branch, result) in &results {
                page.prose(0, Tone::Strong, &format!("implement: {branch}"));
                verify::describe(page, result);
            }
            if !is_verified {
                page.prose(0, Tone::Dim, "A person can skip this hook with `git push --no-verify`, as for a repository's first push.");
            }
        },
    );
    Ok(if is_verified { Exit::Done } else { Exit::Failed })
}
