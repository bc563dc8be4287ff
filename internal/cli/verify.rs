//! `implement verify` and `implement share`.

use super::context::Context;
use super::exit::Exit;
use crate::base::{Result, text};
use crate::commands::VerifyRequest;
use crate::report::{Page, Tone};
use crate::verdicts::Verification;
use crate::verdicts::VerifyOptions;
use crate::verdicts::VerifyStatus;

#[derive(clap::Args)]
#[group(id = "verify")]
pub struct Args {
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
    /// Refuse an override, a host's verdict, and a pass that followed a failure
    #[arg(long)]
    strict: bool,
    /// Also count what listed signers have shared; implies --carry
    #[arg(long)]
    shared: bool,
    /// The remote that has the shared verdicts [default: origin]
    #[arg(long, value_name = "NAME", requires = "shared")]
    remote: Option<String>,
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

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let Args { revision, base, config_ref, carry, no_checks, strict, shared, remote } = args;
    let rigour = VerifyOptions { carry, no_checks, strict };
    let verification = crate::commands::verify(
        &context.engine,
        &VerifyRequest { revision, base, config_ref, options: rigour, shared, remote },
    )?;
    context.terminal.show(&verification, |page| describe(page, &verification));
    Ok(if verification.verified { Exit::Done } else { Exit::Failed })
}

pub fn share(context: &Context, args: &ShareArgs) -> Result<Exit> {
    let shared =
        crate::commands::share(&context.engine, args.remote.as_deref(), args.base.as_deref())?;
    context.terminal.show(&shared, |page| {
        let verdicts = text::count(shared.passes + shared.failures + shared.overrides, "verdict");
        let (passed, failed, overridden) = (shared.passes, shared.failures, shared.overrides);
        let words = format!(
            "Shared {verdicts} with {}: {passed} passed, {failed} failed, {overridden} overridden.",
            shared.remote
        );
        page.prose(0, Tone::Plain, &words);
        page.prose(2, Tone::Plain, "In any clone: implement verify --shared");
    });
    Ok(Exit::Done)
}

pub fn describe(page: &mut Page, verification: &Verification) {
    let (tone, word) = match verification.status {
        VerifyStatus::Passed => (Tone::Good, "Verified"),
        VerifyStatus::Overridden => (Tone::Warning, "Overridden"),
        VerifyStatus::Stale => (Tone::Bad, "Not verified, stale"),
        VerifyStatus::Partial => (Tone::Bad, "Not verified, partial"),
        VerifyStatus::Failed => (Tone::Bad, "Not verified, failed"),
        VerifyStatus::Missing => (Tone::Bad, "Not verified, missing"),
    };
    page.prose(0, tone, &format!("{word}: {}.", verification.message));
    let signer = verification.signer.iter().map(|it| format!("Shared by {it}"));
    let notes = verification.notes.iter().map(|it| format!("Note: {it}"));
    let next = verification.next.iter().map(|it| format!("Next: {it}"));
    for line in signer.chain(notes).chain(next) {
        page.prose(2, Tone::Plain, &line);
    }
    for note in &verification.reviewer_notes {
        let heading = format!("Notes from {} in run {}:", note.role, note.run);
        page.prose(2, Tone::Warning, &heading);
        // On one line, no part of it can pass for a line of ours.
        let words = text::one_line(&note.text, usize::MAX);
        page.prose(4, Tone::Plain, &format!("> {words}"));
    }
}
