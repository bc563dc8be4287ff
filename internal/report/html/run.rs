//! A run as a page: its outcome, its rounds as a timeline, and each finding beside its code.

use serde_json::{Value, json};

use super::page;
use super::parts::{actions, agent, moment, pass_tone, spent};
use crate::base::{Result, text};
use crate::git::Objects;
use crate::report::outcome::outcome;
use crate::report::overview;
use crate::report::overview::Group;
use crate::report::prose::pieces;
use crate::report::sources::{Sources, is_added};
use crate::run::{
    Defect, Finding, FindingStatus, FindingView, Reviewer, Round, Run, RunView, Status, Subject,
    Turn,
};

/// With `live`, the patch of the run's own edits, it is the served page.
pub fn run_html(run: &Run, now: &RunView, objects: &Objects, live: Option<&str>) -> Result<String> {
    let (findings, mut defects) = (run.findings(), run.defects());
    defects.sort_by_key(|it| Group::of(&it.first) as usize);
    let seats = seats(run);
    let mut sources = Sources::new(objects, run);
    let cards = defects.iter().map(|defect| {
        let mut card = finding(run, defect, &seats, &mut sources);
        card["can"] = Value::Null;
        if live.is_some() && defect.first.finding.id.is_some() {
            card["can"] = choices(run, now, defect.first.round, defect.first.finding);
        }
        card["diff"] = live
            .and_then(|_| sources.hunk(&run.base, &defect.first))
            .map_or(Value::Null, |it| numbered(&it));
        card
    });
    let groups = Group::ALL.map(|group| {
        json!({ "name": group.name(), "tone": tone(group), "count": group.count(&findings) })
    });
    let filters = seats.iter().map(|seat| {
        let count = findings.iter().filter(|it| is_same_seat(it.by, seat)).count();
        json!({ "role": seat.role, "label": seat.agent.label(), "count": count })
    });
    let files = run.rounds.last().into_iter().flat_map(|round| &round.files);
    let files = files.map(|file| json!([file.path, overview::coverage(file.coverage)]));
    let view = json!({
        "run": run.run,
        "subject": overview::subject(run),
        "range": format!("{}..{}", run.base.short(), run.head.short()),
        "started": run.started.map(moment),
        "headline": overview::headline_now(run, now),
        "tone": match run.status {
            Status::Passed if now.is_a_pass() => "good",
            Status::Failed => "bad",
            Status::Overridden => "other",
            _ => "warn",
        },
        "outcome": outcome(run),
        "caveats": overview::caveats_now(run, now),
        "groups": groups,
        "spent": spent(&run.spent),
        "task": run.task,
        "implementer": run.implementer.as_ref().map(turn),
        "rounds": run.rounds.iter().map(round).collect::<Vec<_>>(),
        "seats": filters.collect::<Vec<_>>(),
        "findings": cards.collect::<Vec<_>>(),
        "files": files.collect::<Vec<_>>(),
    "live": live.map(|patch| served(run, now, patch)),
    });
    page::render(include_str!("run.html"), &view)
}

fn served(run: &Run, now: &RunView, patch: &str) -> Value {
    let mut actions = actions(now);
    let is_branch = run.subject == Subject::Branch && now.moved_to.is_none();
    actions.extend((is_branch && run.can_be_fixed()).then_some(("fix", "Fix all that stands")));
    actions.extend(
        (is_branch && run.status == Status::Passed && !run.landed)
            .then_some(("land", "Land the fixes")),
    );
    let mut objections = Vec::new();
    if let Some(round) = run.rounds.last() {
        for finding in round.all_findings() {
            if finding.is_objection() && finding.id.is_some() {
                let can = choices(run, now, round, finding);
                objections.push(json!([finding.id, pieces(&finding.wording()), can]));
            }
        }
    }
    json!({ "actions": actions, "patch": text::clip(patch, 200_000), "objections": objections })
}

/// What a person can do about a finding or an objection now.
fn choices(run: &Run, now: &RunView, round: &Round, finding: &Finding) -> Value {
    let is_for_a_fixer = round.raiser(finding).is_some_and(|seat| !seat.asks());
    let is_stopped = !now.is_driven && !run.holds_checkout();
    let is_open = is_stopped
        && overview::unanswered(run).is_some_and(|it| it.round == round.round)
        && finding.dismissed.is_none();
    json!({
        "dismiss": is_open && finding.blocking,
        "answer": is_open && round.is_question(finding),
        "fix": is_open && is_for_a_fixer && run.subject == Subject::Branch && now.moved_to.is_none(),
        "undo": is_stopped && finding.dismissed.is_some(),
        "mark": is_stopped && finding.is_placed(),
    })
}

/// The lines of numbered hunks, each after its class.
fn numbered(hunks: &str) -> Value {
    hunks
        .lines()
        .map(|line| {
            json!([is_added(line).map_or("", |it| if it { "added" } else { "removed" }), line])
        })
        .collect()
}

fn tone(group: Group) -> &'static str {
    match group {
        Group::Standing => "bad",
        Group::Applied => "good",
        Group::Unknown => "warn",
        Group::Rejected | Group::Noted => "plain",
        Group::Struck | Group::Dismissed => "other",
    }
}

fn is_same_seat(a: &Reviewer, b: &Reviewer) -> bool {
    a.role == b.role && a.index == b.index
}

/// Each seat of the run once, as it last sat.
fn seats(run: &Run) -> Vec<&Reviewer> {
    let mut seats: Vec<&Reviewer> = Vec::new();
    for seat in run.rounds.iter().rev().flat_map(|round| &round.reviewers) {
        if !seats.iter().any(|known| is_same_seat(known, seat)) {
            seats.push(seat);
        }
    }
    seats
}

fn turn(turn: &Turn) -> Value {
    let commit = turn.commit.as_ref().map(|commit| commit.short());
    json!({ "agent": agent(&turn.agent), "commit": commit, "notes": turn.notes })
}

fn round(round: &Round) -> Value {
    let hearings = round.judge.iter().flat_map(|judge| {
        judge.hearings.iter().map(|hearing| {
            let struck: Vec<_> =
                hearing.heard.iter().filter(|id| judge.struck.contains(id)).collect();
            let heard = text::count(hearing.heard.len(), "finding");
            json!({ "agent": agent(&hearing.agent), "heard": heard, "struck": struck })
        })
    });
    json!({
        "number": round.round,
        "head": round.head.short(),
        "state": round.passed.map_or("open", |passed| if passed { "passed" } else { "failed" }),
        "tone": pass_tone(round.passed),
        "disagreements": round.disagreements,
        "notes": round.notes,
        "secrets": overview::secrets(round),
        "checks": round.checks,
        "reviewers": round.reviewers.iter().map(reviewer).collect::<Vec<_>>(),
        "hearings": hearings.collect::<Vec<_>>(),
        "fix": round.fix.as_ref().map(turn),
    })
}

fn reviewer(seat: &Reviewer) -> Value {
    json!({
        "role": seat.role,
        "agent": agent(&seat.agent),
        "verdict": seat.verdict,
        "tone": pass_tone(seat.passed),
        "count": text::count(seat.placed_findings().count(), "finding"),
        "ids": seat.placed_findings().filter_map(|finding| finding.id).collect::<Vec<_>>(),
        "objections": overview::objections(seat).iter().map(|it| pieces(it)).collect::<Vec<_>>(),
        "notes": seat.notes.as_deref().map(pieces),
    })
}

fn finding(run: &Run, defect: &Defect, seats: &[&Reviewer], sources: &mut Sources) -> Value {
    let (raised, finding) = (&defect.first, defect.first.finding);
    let replies = overview::replies(raised).into_iter();
    let seat = |raised: &FindingView| seats.iter().position(|seat| is_same_seat(seat, raised.by));
    json!({
        "id": finding.id,
        "place": finding.citation(),
        "line": finding.at.as_ref().map(|at| at.line),
        "misplaced": overview::misplaced(finding),
        "severity": finding.severity,
        "title": finding.title,
        "group": Group::of(raised).name(),
        "tone": tone(Group::of(raised)),
        "fate": raised.status.name(),
        "unlanded": raised.status == FindingStatus::Applied && run.has_unlanded_commits(),
        "seats": defect.all().map(seat).collect::<Vec<_>>(),
        "by": overview::seat_name(raised.by),
        "also": Vec::from_iter(defect.also.iter().map(|it| json!([it.finding.id, overview::seat_name(it.by)]))),
        "round": raised.round.round,
        "head": raised.round.head.short(),
        "repeat_of": finding.repeat_of,
        "text": pieces(overview::said(finding)),
        "replies": replies.map(|(who, words)| json!([who, pieces(words)])).collect::<Vec<_>>(),
        "code": sources.around(&raised.round.head, finding),
        "fix": numbered(&sources.fix(raised).unwrap_or_default()),
    })
}
