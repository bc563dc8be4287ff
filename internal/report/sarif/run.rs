//! The log of a validate run, about the commit on the user's branch.

use std::collections::BTreeSet;

use serde_json::Value;

use super::log::{Level, Located, Log};
use crate::base::{FindingId, Location, text};
use crate::git::Objects;
use crate::report::outcome::outcome;
use crate::report::overview;
use crate::report::overview::Group;
use crate::report::sources::Sources;
use crate::run::{Defect, FindingStatus, FindingView, Run, RunView};

/// A finding at its place in the user's commit.
struct Placed<'a> {
    raised: FindingView<'a>,
    /// Where its reviewer cited it.
    cited: &'a Location,
    /// Everyone who raised it.
    by: Vec<String>,
    /// `None` if the user's commit lacks the file, or the commits are gone.
    moved_to: Option<Location>,
    /// What the user's commit has on that line.
    code: Option<String>,
}

pub fn run_sarif(run: &Run, now: &RunView, objects: &Objects) -> Value {
    let findings = run.findings();
    let mut defects = run.defects();
    defects.sort_by_key(|it| it.first.round.round);
    let mut placed = place(run, &defects, &mut Sources::new(objects, run));
    placed.sort_by_key(|it| (it.raised.status, it.raised.finding.gravity()));
    let log = Log {
        id: format!("implement/{}", run.run),
        status: run.status,
        outcome: outcome(run),
        commit: Some(run.users_commit().as_str()),
        counts: &Group::counts(&findings),
        roles: run.review.roles.value.iter().collect(),
        results: placed.into_iter().map(|it| result(run, it)).collect(),
        notifications: notifications(run, now),
    };
    log.into_json()
}

fn place<'a>(run: &Run, defects: &[Defect<'a>], sources: &mut Sources) -> Vec<Placed<'a>> {
    let users = run.users_commit();
    let repeated: BTreeSet<FindingId> =
        defects.iter().flat_map(Defect::all).filter_map(|it| it.finding.repeat_of).collect();
    let mut placed = Vec::new();
    for of_round in defects.chunk_by(|a, b| a.first.round.round == b.first.round.round) {
        let head = &of_round[0].first.round.head;
        let cited: Vec<Location> =
            of_round.iter().filter_map(|defect| defect.first.finding.at.clone()).collect();
        for (defect, moved_to) in of_round.iter().zip(sources.follow(head, users, &cited)) {
            let raised = defect.first;
            let Some(cited) = &raised.finding.at else {
                continue;
            };
            let code = moved_to.as_ref().and_then(|at| sources.line(users, at));
            // A fix helps only once it lands. Until then the defect is in the user's commit, unless
            // an earlier fix wrote the line, or a later finding already reports it.
            let is_reported =
                !matches!(raised.status, FindingStatus::Applied | FindingStatus::Unknown)
                    || (!run.landed
                        && !defect
                            .all()
                            .filter_map(|it| it.finding.id)
                            .any(|id| repeated.contains(&id))
                        && code == sources.line(head, cited));
            if is_reported {
                placed.push(Placed {
                    raised,
                    cited,
                    by: defect.all().map(|it| it.by.agent.label()).collect(),
                    moved_to,
                    code,
                });
            }
        }
    }
    placed
}

fn result<'a>(run: &Run, placed: Placed<'a>) -> Located<'a> {
    let FindingView { finding, by, status, .. } = placed.raised;
    let dismissal = finding.dismissed.as_ref().map(|it| &it.reason);
    let reason = dismissal.or(finding.reason.as_ref()).map_or("no reason given", String::as_str);
    let is_dismissed = matches!(
        status,
        FindingStatus::Rejected
            | FindingStatus::Struck
            | FindingStatus::Dismissed
            | FindingStatus::Answered
    );
    Located {
        id: finding.id,
        role: &by.role,
        model: by.agent.model_asked.as_ref(),
        context: context(run, &placed),
        at: placed.moved_to.unwrap_or_else(|| placed.cited.clone()),
        code: placed.code,
        has_line: !finding.past_end,
        severity: finding.severity,
        level: if is_dismissed {
            Level::Note
        } else {
            Level::of(finding.severity, status.stands())
        },
        outcome: Group::of(&placed.raised).name(),
        said: finding.title.as_ref().map_or(overview::said(finding), |_| &finding.text),
        suppression: is_dismissed.then(|| format!("{}: {reason}", status.name())),
    }
}

/// Who raised a finding, and what a reader of the user's commit must know about it.
fn context(run: &Run, placed: &Placed) -> String {
    let FindingView { finding, round, status, .. } = placed.raised;
    let id = finding.id.map_or("Raised".into(), |id| format!("{id}, raised"));
    let mut said = vec![format!("{id} by {} in round {}.", placed.by.join(" and "), round.round)];
    if finding.past_end {
        said.push(format!("It cites line {}, but there is no such line.", placed.cited.line));
    }
    match status {
        FindingStatus::NeedsHuman => said.push(format!("{}.", status.name())),
        FindingStatus::Applied => {
            said.push(format!("Fixed on {}, which has not landed.", run.fix_branch()))
        }
        _ => {}
    }
    if round.head != *run.users_commit() && placed.moved_to.as_ref() != Some(placed.cited) {
        said.push(format!("Cited as {} in commit {}.", placed.cited, round.head.short()));
    }
    let replies = overview::replies(&placed.raised).into_iter();
    said.extend(replies.map(|(who, words)| format!("{who}: {}", text::one_line(words, 300))));
    said.join(" ")
}

fn notifications(run: &Run, now: &RunView) -> Vec<(Level, String)> {
    let caveats = overview::caveats_now(run, now).into_iter();
    let mut said: Vec<_> = caveats.map(|caveat| (Level::Warning, caveat)).collect();
    if let Some(round) = overview::unanswered(run) {
        let checks = round.checks.iter().filter(|check| !check.passed);
        said.extend(checks.map(|check| (Level::Error, format!("Check failed: {}", check.command))));
        for secret in round.secrets.iter().filter(|secret| secret.dismissed.is_none()) {
            said.push((Level::Error, secret.text.clone()));
        }
        for by in round.failing().filter(|by| by.objections().next().is_some()) {
            let (name, objections) = (overview::seat_name(by), overview::objections(by).join("\n"));
            said.push((Level::Error, format!("{name}: {objections}")));
        }
    }
    said
}
