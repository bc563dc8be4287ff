//! `implement doctor`.

use super::context::Context;
use super::exit::Exit;
use crate::base::{Error, Result, RunnerKind};
use crate::commands::Checkup;
use crate::commands::Diagnosis;
use crate::process;
use crate::report::{Page, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// Also make one short, paid call to each model
    #[arg(long)]
    live: bool,
}

pub async fn run(context: &Context, args: &Args) -> Result<Exit> {
    process::listen_for_interrupts();
    let findings = crate::commands::doctor(&context.engine, args.live).await?;
    context.terminal.show(&findings, |page| describe(page, &findings, args));
    Ok(findings.error.map_or(Exit::Done, |_| Exit::Refused))
}

fn describe(page: &mut Page, findings: &Diagnosis, args: &Args) {
    let rows: Vec<_> = findings.classes.iter().map(row).collect();
    page.table(0, &rows);
    // Classes that share a runner tend to share its problem, and one cure serves them all.
    let problems: Vec<&Error> =
        findings.classes.iter().flat_map(|checkup| &checkup.problem).collect();
    for alike in problems.chunk_by(|one, other| one.hint == other.hint) {
        page.blank();
        for problem in alike.chunk_by(|a, b| a.message == b.message).map(|same| same[0]) {
            page.prose(0, Tone::Warning, &problem.message);
        }
        page.prose(2, Tone::Plain, &alike[0].hint);
    }
    page.blank();
    match (&findings.error, args.live) {
        (Some(_), _) => page.prose(0, Tone::Bad, "Not ready: a class in use cannot run."),
        (None, true) => page.prose(0, Tone::Good, "Ready."),
        (None, false) => {
            page.prose(0, Tone::Good, "Ready. `implement doctor --live` also tries each model.")
        }
    }
}

fn row(checkup: &Checkup) -> Vec<(Tone, String)> {
    let Checkup { setup, .. } = checkup;
    let state = match (&checkup.problem, checkup.in_use) {
        (None, _) => (Tone::Good, "ok"),
        (Some(_), true) => (Tone::Bad, "fails"),
        (Some(_), false) => (Tone::Warning, "fails (unused)"),
    };
    let runner = checkup.runner.map(RunnerKind::name);
    let runner: Vec<&str> = runner.into_iter().chain(checkup.version.as_deref()).collect();
    let place = setup.binary.as_ref().map(|path| path.display().to_string());
    let key = setup.key_variable.as_ref().map(|name| match setup.key_set {
        Some(true) => format!("{name} is set"),
        _ if setup.endpoint.is_some() => format!("{name} is not set"),
        _ => format!("{name} is not set (a login will do)"),
    });
    let answer = checkup.live.as_ref().map(|answer| match &answer.model_reported {
        Some(model) if answer.model_confirmed => (Tone::Good, format!("answered as {model}")),
        Some(model) => (Tone::Warning, format!("answered as another model, {model}")),
        None => (Tone::Good, "answered".into()),
    });
    vec![
        (state.0, state.1.into()),
        (Tone::Strong, checkup.class.to_string()),
        (Tone::Plain, checkup.model.to_string()),
        (Tone::Plain, runner.join(" ")),
        (Tone::Dim, place.or(setup.endpoint.clone()).unwrap_or_default()),
        (Tone::Dim, key.unwrap_or_default()),
        answer.unwrap_or((Tone::Plain, String::new())),
    ]
}
