//! `implement verify`.

use super::context::Context;
use super::exit::Exit;
use crate::engine::{Standing, Verification};
use crate::report::{Page, Tone};
use crate::shared::Result;

#[derive(clap::Args)]
#[group(id = "verify")]
pub struct Args {
    /// The commit to verify
    #[arg(value_name = "REV", default_value = "HEAD")]
    revision: String,
    /// Passes must cover everything since the merge base with REV [default: the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Read the roles from .abcd/ at REV, not from the working tree
    #[arg(long, value_name = "REV")]
    config_ref: Option<String>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit> {
    let (base, config_ref) = (args.base.as_deref(), args.config_ref.as_deref());
    let verification = context.engine.verify(&args.revision, base, config_ref)?;
    context
        .terminal
        .show(&verification, |page| describe(page, &verification));
    Ok(if verification.verified {
        Exit::Done
    } else {
        Exit::Failed
    })
}

pub fn describe(page: &mut Page, verification: &Verification) {
    let (tone, word, cure) = match verification.status {
        Standing::Passed => (Tone::Good, "Verified", None),
        Standing::Overridden => (Tone::Warning, "Overridden", None),
        Standing::Stale => (
            Tone::Bad,
            "Not verified, stale",
            Some("implement".to_owned()),
        ),
        Standing::Partial => (
            Tone::Bad,
            "Not verified, partial",
            Some(format!("implement --base {}", verification.base.short())),
        ),
        Standing::Failed => (
            Tone::Bad,
            "Not verified, failed",
            verification
                .newest
                .as_ref()
                .map(|run| format!("implement status --run {run}")),
        ),
        Standing::Missing => (
            Tone::Bad,
            "Not verified, missing",
            Some("implement".to_owned()),
        ),
    };
    page.prose(0, tone, &format!("{word}: {}.", verification.message));
    verification
        .notes
        .iter()
        .for_each(|note| page.prose(2, Tone::Plain, &format!("Note: {note}")));
    if let Some(cure) = cure {
        page.prose(2, Tone::Plain, &format!("Next: {cure}"));
    }
}
