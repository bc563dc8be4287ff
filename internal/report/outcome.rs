//! A run's outcome in one line.

use super::overview::headline;
use crate::record::{Fate, Raised, Run, Status};
use crate::shared::text;

/// `Failed: the review failed after 3 fix rounds; 2 findings stand; 1 changed file was not read.`
pub fn outcome(run: &Run) -> String {
    let rounds = text::count(run.rounds.len(), "round");
    let what = match (run.status, &run.stop) {
        (Status::Overridden, _) => {
            let by = run
                .overruled
                .as_ref()
                .map_or("a person", |overruled| &overruled.by);
            format!("the review failed, and stands under an override by {by}")
        }
        (Status::Passed, None) if run.head != run.start_head => {
            format!(
                "{} is now at {}, after {rounds}",
                run.branch.as_deref().unwrap_or("HEAD"),
                run.head.short()
            )
        }
        (Status::Passed, None) => format!("{}, after {rounds}", run.head.short()),
        (_, Some(stop)) => stop.message.trim_end_matches('.').to_owned(),
        (Status::Awaiting, None) => format!(
            "{} with the host",
            text::count(run.awaiting.len(), "piece") + " of work"
        ),
        (_, None) => format!("{rounds} so far"),
    };
    let findings = run.findings();
    let standing = findings
        .iter()
        .filter(|raised| raised.fate.stands())
        .count();
    let is_noted =
        |it: &&Raised| it.fate == Fate::Noted && it.round.round as usize == run.rounds.len();
    let noted = findings.iter().filter(is_noted).count();
    let unread = run.unread().len() + run.withheld.len();
    let counts = [
        (
            standing,
            format!(
                "{} {}",
                text::count(standing, "finding"),
                if standing == 1 { "stands" } else { "stand" }
            ),
        ),
        (noted, format!("{} noted", text::count(noted, "finding"))),
        (
            unread,
            format!("{} not read", text::count(unread, "changed file")),
        ),
    ];
    let counts: String = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(_, words)| format!("; {words}"))
        .collect();
    format!("{}: {what}{counts}.", headline(run))
}
