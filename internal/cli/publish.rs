//! `implement publish`, and the flags that name a pull request's forge.

use super::context::Context;
use super::exit::Exit;
use crate::base::{Result, text};
use crate::forge::Action;
use crate::forge::Address;
use crate::forge::Published;
use crate::report::{Page, Tone};
use crate::run::ForgeKind;

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Pull requests")]
pub struct ForgeArgs {
    /// The kind of forge; gitea is also for Forgejo [default: from CI, or from the remote]
    #[arg(long, value_enum, ignore_case = true)]
    forge: Option<ForgeKind>,
    /// The address of its API, which gets the token [default: from CI, or that of github.com or gitlab.com]
    #[arg(long, value_name = "URL")]
    api: Option<String>,
    /// The repository on the forge [default: from CI, or from the remote]
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
}

impl ForgeArgs {
    pub fn address(&self, number: Option<u64>) -> Address {
        let Self { forge, api, repo } = self.clone();
        Address { forge, api, repo, number }
    }
}

#[derive(clap::Args)]
#[group(id = "publish")]
pub struct Args {
    /// The pull request [default: the run's own, or from CI, or the one with the run's head]
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    /// Print what would be posted, and post nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    forge: ForgeArgs,
}

pub async fn run(context: &Context, args: &Args) -> Result<Exit> {
    let published = crate::commands::publish(
        &context.engine,
        context.run(),
        args.forge.address(args.pr),
        args.dry_run,
    )
    .await?;
    context.terminal.show(&published, |page| describe(page, &published));
    Ok(Exit::Done)
}

fn describe(page: &mut Page, Published { pull, run, state, dry_run, actions, .. }: &Published) {
    for action in actions {
        let (what, body) = match action {
            Action::Comment(it) => (format!("A comment at {}", it.at), &it.body),
            Action::Update { id, resolved: Some(true), body } => {
                (format!("Comment {id}, resolved"), body)
            }
            Action::Update { id, body, .. } => (format!("Comment {id}, brought up to date"), body),
            Action::Status { description, .. } => ("The commit status".into(), description),
            Action::Summary { id: Some(_), body } => ("The summary, edited".into(), body),
            Action::Summary { body, .. } => ("A summary".into(), body),
        };
        page.prose(0, Tone::Strong, &what);
        let lines = body.lines().filter(|line| *dry_run && !line.starts_with("<!-- implement:"));
        lines.for_each(|line| page.verbatim(4, Tone::Plain, line));
    }
    let (place, state) =
        (format!("{}#{}", pull.repo, pull.number), format!("{state:?}").to_lowercase());
    let done = match (actions.len(), dry_run) {
        (0, _) => format!("{place} is up to date with run {run}"),
        (count, true) => {
            format!("This was a dry run: {} to {place} not made", text::count(count, "change"))
        }
        (_, false) => format!("Published run {run} on {place}"),
    };
    page.prose(0, Tone::Plain, &format!("{done}. Status: {state}."));
}
