//! What every report says about a pipeline run, in the same words.

use crate::record::{Contribution, Phase, PhaseRound, PipelineRun, Remark, Status};
use crate::report::overview::{listed, unconfirmed};
use crate::shared::text;

pub fn counts(findings: &[Remark]) -> [(&'static str, usize); 2] {
    let standing = findings.iter().filter(|it| it.stands).count();
    [
        ("standing", standing),
        ("earlier", findings.len() - standing),
    ]
}

pub fn headline(run: &PipelineRun) -> String {
    let (first, rest) = run.status.name().split_at(1);
    first.to_uppercase() + rest
}

pub fn outcome(run: &PipelineRun) -> String {
    let passed = run
        .phases
        .iter()
        .filter(|it| it.passed == Some(true))
        .count();
    let all = text::count(run.phases.len(), "phase");
    let what = match (run.status, &run.stop) {
        (_, Some(stop)) => stop.message.clone(),
        (Status::Passed, None) => format!("{}, {all}", run.pipeline),
        (_, None) => format!("{passed} of {all} passed so far"),
    };
    let unread = match unread(run).len() {
        0 => String::new(),
        files => format!("; {} not read", text::count(files, "changed file")),
    };
    format!("{}: {what}{unread}.", headline(run))
}

/// Everything that makes the outcome mean less than it seems to, a sentence each.
pub fn caveats(run: &PipelineRun) -> Vec<String> {
    let marked = run
        .phases
        .iter()
        .flat_map(|it| it.needs_human_review.clone());
    let unread = unread(run).into_iter().map(str::to_owned);
    let rounds = run.phases.iter().flat_map(|phase| &phase.rounds);
    let heard = rounds.flat_map(PhaseRound::seats).filter(|it| it.answered);
    let notes = run.phases.iter().flat_map(|phase| {
        let notes = phase.rounds.last().into_iter().flat_map(|it| &it.notes);
        notes.map(|note| format!("{}: {note}", phase.id))
    });
    let lists = [
        listed("NEEDS HUMAN REVIEW", marked.collect()),
        listed("Changed files that were not read", unread.collect()),
        unconfirmed(heard.map(|seat| &seat.agent)),
    ];
    lists.into_iter().flatten().chain(notes).collect()
}

pub fn unread(run: &PipelineRun) -> Vec<&str> {
    let files = run.phases.iter().flat_map(|phase| &phase.unread);
    files.map(String::as_str).collect()
}

pub fn standing(phase: &Phase) -> &'static str {
    match phase.passed {
        Some(true) => "passed",
        Some(false) => "failed",
        None if phase.rounds.is_empty() => "not reached",
        None => "open",
    }
}

/// A seat's verdict, or the name of what it wrote or scored; `None` if it has not answered.
pub fn answer(seat: &Contribution) -> Option<String> {
    match (&seat.verdict, &seat.wrote) {
        (Some(verdict), _) => Some(verdict.clone()),
        _ if !seat.answered => None,
        (None, Some(name)) => Some(name.clone()),
        (None, None) => Some(format!("scored {}", scored(seat))),
    }
}

pub fn scored(seat: &Contribution) -> &str {
    seat.saw.last().map_or("", String::as_str)
}
