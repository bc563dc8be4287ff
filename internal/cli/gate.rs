//! The commands that gate a merge: `verify`, `share`, `hook` and `publish`.

use std::io::{self, IsTerminal};

use serde_json::json;

use super::exit::Exit;
use super::invocation::{ForgeArgs, Invocation};
use crate::base::{Error, Result, Stage, text};
use crate::commands::{self, StopAnswer, StopEvent};
use crate::forge::{Action, Published};
use crate::process;
use crate::report::{Page, Tone};
use crate::verdicts::{Verification, VerifyOptions, VerifyRequest, VerifyStatus};

const SKIPPING_THE_HOOK: &str =
    "A person can skip this hook with `git push --no-verify`, as for a repository's first push.";

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// The commit to verify
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,
    /// The target: it gives the merge base and the policy [default: the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Read the policy from .abcd/ at REV, not at the target's tip
    #[arg(long, value_name = "REV")]
    config_ref: Option<String>,
    /// Also accept a verdict on other commits with the same change
    #[arg(long)]
    carry: bool,
    /// Do not demand that the checks have run; one that has failed still counts
    #[arg(long)]
    no_checks: bool,
    /// Refuse an override, a verdict that a coding agent reported, and a pass that followed a failure
    #[arg(long)]
    strict: bool,
    /// Also count what listed signers have shared; implies --carry
    #[arg(long)]
    shared: bool,
    /// The remote that has the shared verdicts [default: origin]
    #[arg(long, value_name = "NAME", requires = "shared")]
    remote: Option<String>,
}

pub fn verify(cli: &Invocation, args: VerifyArgs) -> Result<Exit> {
    let VerifyArgs { revision, base, config_ref, carry, no_checks, strict, shared, remote } = args;
    let options = VerifyOptions { carry, no_checks, strict };
    let request = VerifyRequest { revision, base, config_ref, options, shared, remote };
    let verification = commands::verify(&cli.context, &request)?;
    cli.terminal.show(&verification, |page| describe_verification(page, &verification));
    Ok(if verification.verified { Exit::Done } else { Exit::Failed })
}

fn describe_verification(page: &mut Page, verification: &Verification) {
    let (tone, word) = match verification.status {
        VerifyStatus::Passed => (Tone::Good, "Verified"),
        VerifyStatus::Overridden => (Tone::Warning, "Overridden"),
        VerifyStatus::Stale => (Tone::Bad, "Not verified, stale"),
        VerifyStatus::Partial => (Tone::Bad, "Not verified, partial"),
        VerifyStatus::Failed => (Tone::Bad, "Not verified, failed"),
        VerifyStatus::Missing => (Tone::Bad, "Not verified, missing"),
    };
    page.prose(0, tone, &format!("{word}: {}.", verification.message));
    if let Some(signer) = &verification.signer {
        page.prose(2, Tone::Plain, &format!("Shared by {signer}"));
    }
    for note in &verification.notes {
        page.prose(2, Tone::Plain, &format!("Note: {note}"));
    }
    if let Some(next) = &verification.next {
        page.prose(2, Tone::Plain, &format!("Next: {next}"));
    }
    for note in &verification.reviewer_notes {
        let heading = format!("Notes from {} in run {}:", note.role, note.run);
        page.prose(2, Tone::Warning, &heading);
        // On one line, no part of it can pass for a line of ours.
        let words = text::one_line(&note.text, usize::MAX);
        page.prose(4, Tone::Plain, &format!("> {words}"));
    }
}

#[derive(clap::Args)]
pub struct ShareArgs {
    /// The remote to push to [default: origin]
    #[arg(long, value_name = "NAME")]
    remote: Option<String>,
    /// The branch that this one is going into [default: the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
}

pub fn share(cli: &Invocation, args: &ShareArgs) -> Result<Exit> {
    let shared = commands::share(&cli.context, args.remote.as_deref(), args.base.as_deref())?;
    let verdicts = text::count(shared.passes + shared.failures + shared.overrides, "verdict");
    let message = format!(
        "Shared {verdicts} with {}: {} passed, {} failed, {} overridden.",
        shared.remote, shared.passes, shared.failures, shared.overrides
    );
    cli.terminal.show(&shared, |page| {
        page.prose(0, Tone::Plain, &message);
        page.prose(2, Tone::Plain, "In any clone: implement verify --shared");
    });
    Ok(Exit::Done)
}

#[derive(clap::Subcommand)]
pub enum HookAction {
    /// Install the hook; one of your own is kept and still runs
    Install,
    /// Remove the hook, and put your own back
    Uninstall,
    /// A coding agent's stop hook: review its work, and hand back what blocks
    Stop,
    /// What the hook runs: verify the refs that git lists on stdin
    PrePush {
        /// The remote's name and address, which git gives every such hook
        #[arg(num_args = 0..=2, hide = true)]
        remote: Vec<String>,
    },
}

pub async fn hook(cli: &Invocation, action: &HookAction) -> Result<Exit> {
    let change = match action {
        HookAction::Install => commands::install_hook(&cli.context)?,
        HookAction::Uninstall => commands::uninstall_hook(&cli.context)?,
        HookAction::Stop => return Ok(stop_hook(cli).await),
        HookAction::PrePush { remote } => return pre_push(cli, remote),
    };
    cli.terminal.show_message(&change, &format!("{}: {}", change.outcome, change.path));
    Ok(Exit::Done)
}

fn pre_push(cli: &Invocation, arguments: &[String]) -> Result<Exit> {
    let remote = arguments.first().map(String::as_str);
    let url = arguments.get(1).map(String::as_str);
    let refs = commands::read_pushed_refs()?;
    let results = commands::verify_push(&cli.context, remote, url, &refs)?;
    let is_verified = results.iter().all(|(_, verification)| verification.verified);
    cli.terminal.show(&json!({ "verified": is_verified, "branches": results }), |page| {
        for (branch, verification) in &results {
            page.prose(0, Tone::Strong, &format!("implement: {branch}"));
            describe_verification(page, verification);
        }
        if !is_verified {
            page.prose(0, Tone::Dim, SKIPPING_THE_HOOK);
        }
    });
    Ok(if is_verified { Exit::Done } else { Exit::Failed })
}

/// Reads a coding agent's event from stdin, and writes our answer to stdout.
async fn stop_hook(cli: &Invocation) -> Exit {
    let answer = match read_stop_event() {
        Ok(mut event) => {
            // `-C` wins over the directory that the event names.
            if cli.global.dir.is_some() {
                event.cwd = None;
            }
            process::listen_for_interrupts();
            commands::on_stop(&cli.context, &event).await
        }
        Err(error) => StopAnswer::not_reviewed(&error),
    };
    match answer {
        StopAnswer::Silence => {}
        StopAnswer::Block(reason) => {
            cli.terminal.print_json(&json!({ "decision": "block", "reason": reason }));
        }
        StopAnswer::Tell(message) => {
            let message = format!("implement: {}", text::printable(&message));
            cli.terminal.print_json(&json!({ "systemMessage": message }));
        }
    }
    Exit::Done
}

/// A person who tries the hook by hand gives no event.
fn read_stop_event() -> Result<StopEvent> {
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

#[derive(clap::Args)]
pub struct PublishArgs {
    /// The pull request [default: the run's own, or from CI, or the one with the run's head]
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    /// Print what would be posted, and post nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    forge: ForgeArgs,
}

pub async fn publish(cli: &Invocation, args: &PublishArgs) -> Result<Exit> {
    let address = args.forge.address(args.pr);
    if let Some(verdict) =
        commands::publish_queued(&cli.context, address.clone(), args.dry_run).await?
    {
        cli.terminal.show(&verdict, |page| page.prose(0, Tone::Plain, &verdict.message));
        return Ok(if verdict.has_passed() { Exit::Done } else { Exit::Failed });
    }
    let published = commands::publish(&cli.context, cli.run(), address, args.dry_run).await?;
    cli.terminal.show(&published, |page| describe_published(page, &published));
    Ok(Exit::Done)
}

fn describe_published(page: &mut Page, published: &Published) {
    let Published { pull, run, state, dry_run, actions, .. } = published;
    for action in actions {
        let (heading, body) = heading_and_body(action);
        page.prose(0, Tone::Strong, &heading);
        if *dry_run {
            for line in body.lines().filter(|line| !line.starts_with("<!-- implement:")) {
                page.verbatim(4, Tone::Plain, line);
            }
        }
    }
    let place = format!("{}#{}", pull.repo, pull.number);
    let done = if actions.is_empty() {
        format!("{place} is up to date with run {run}")
    } else if *dry_run {
        format!("This was a dry run: {} to {place} not made", text::count(actions.len(), "change"))
    } else {
        format!("Published run {run} on {place}")
    };
    let state = format!("{state:?}").to_lowercase();
    page.prose(0, Tone::Plain, &format!("{done}. Status: {state}."));
}

fn heading_and_body(action: &Action) -> (String, &str) {
    match action {
        Action::Comment(comment) => (format!("A comment at {}", comment.at), &comment.body),
        Action::Update { id, resolved: Some(true), body } => {
            (format!("Comment {id}, resolved"), body)
        }
        Action::Update { id, body, .. } => (format!("Comment {id}, brought up to date"), body),
        Action::Reply { body, .. } => ("A reply".into(), body),
        Action::Status { description, .. } => ("The commit status".into(), description),
        Action::Summary { id: Some(_), body } => ("The summary, edited".into(), body),
        Action::Summary { body, .. } => ("A summary".into(), body),
    }
}
