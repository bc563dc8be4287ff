//! A run's outcome in one line.

use std::collections::BTreeSet;

use super::overview::{headline, overridden, seat_name};
use crate::base::text;
use crate::run::{Coverage, FindingStatus, FindingView, Run, Status, dismissed_by};

/// `Failed: the review failed after 3 fix rounds; 2 findings stand; 1 changed file was not read.`
pub fn outcome(run: &Run) -> String {
    let rounds = text::count(run.rounds.len(), "round");
    let what = match (run.status, &run.stop) {
        (Status::Overridden, _) => {
            let by = run.overruled.as_ref().map_or("a person", |overruled| &overruled.by);
            format!("{}, and stands under an override by {by}", overridden(run))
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
        (Status::Awaiting, None) => {
            format!("{} with the host", text::count(run.awaiting.len(), "piece") + " of work")
        }
        (_, None) => format!("{rounds} so far"),
    };
    let findings = run.findings();
    let standing = findings.iter().filter(|raised| raised.status.stands()).count();
    let is_noted = |it: &&FindingView| {
        it.status == FindingStatus::Noted && it.round.round as usize == run.rounds.len()
    };
    let noted = findings.iter().filter(is_noted).count();
    let parts = [
        (standing > 0).then(|| {
            format!(
                "{} {}",
                text::count(standing, "finding"),
                if standing == 1 { "stands" } else { "stand" }
            )
        }),
        (noted > 0).then(|| format!("{} noted", text::count(noted, "finding"))),
        run.rounds.last().and_then(|round| dismissed_by(round.dismissals().map(|it| &it.by))),
        run.carried_from
            .as_ref()
            .filter(|_| run.rounds.len() == 1)
            .map(|paid| format!("carried from run {paid}, which judged the same change")),
        run.since.as_ref().map(|earlier| format!("only what is new since run {earlier} was read")),
    ];
    let closed = run.rounds.last().filter(|it| it.passed.is_some());
    let silent = closed.into_iter().flat_map(|it| &it.reviewers).filter(|it| it.passed.is_none());
    let silent = silent.map(|it| format!("no verdict from {}", seat_name(it)));
    let parts = parts.into_iter().flatten().chain(silent).chain(lacks(run));
    format!("{}: {what}{}.", headline(run), parts.map(|it| format!("; {it}")).collect::<String>())
}

/// How the latest review was less than what was meant.
fn lacks(run: &Run) -> impl Iterator<Item = String> {
    let named = |what: &str, names: Vec<&str>| {
        (!names.is_empty()).then(|| format!("{what}: {}", text::one_line(&names.join(", "), 200)))
    };
    let unread = run.unread();
    let with = |coverage| {
        Vec::from_iter(unread.iter().filter(|it| it.coverage == coverage).map(|it| &*it.path))
    };
    let (mut withheld, undecoded) = (with(Coverage::Withheld), with(Coverage::Undecoded));
    withheld.extend(run.withheld.iter().map(String::as_str));
    let unread = unread.len() + run.withheld.len() - undecoded.len();
    let seats = run.rounds.last().into_iter().flat_map(|it| &it.reviewers);
    let substitutes = BTreeSet::from_iter(seats.filter_map(|seat| seat.agent.substitute()));
    let is_changed = |path: &&String| {
        run.rounds
            .last()
            .is_some_and(|it| it.files.iter().any(|file| file.path == **path) && it.fix.is_none())
    };
    let undone = BTreeSet::from_iter(
        run.fixes().flat_map(|it| &it.undone).filter(|path| !is_changed(path)).map(String::as_str),
    );
    let lacks = [
        (unread > 0).then(|| format!("{} not read", text::count(unread, "changed file"))),
        named("withheld", withheld),
        named("not decoded, being invalid UTF-8", undecoded),
        named("answered in place of the model asked for", Vec::from_iter(substitutes)),
        named("a fix undid the change to", Vec::from_iter(undone)),
    ];
    lacks.into_iter().flatten()
}
