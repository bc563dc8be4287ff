//! The comment on a validate run.

use super::comment::{Asked, Comment};
use super::escape::{code, quotation, quoted_code, words};
use crate::base::text;
use crate::report::outcome::outcome;
use crate::report::overview;
use crate::report::overview::Group;
use crate::run::{Defect, FindingStatus, Round, Run, RunView};

pub fn run_markdown(run: &Run, now: &RunView) -> String {
    let findings = run.findings();
    let defects = run.defects();
    let mut notes = overview::caveats_now(run, now);
    notes.extend(run.rounds.last().into_iter().flat_map(|it| it.notes.clone()));
    let asked: Vec<Asked> = run.rounds.iter().flat_map(reviewers).collect();
    let remarks = overview::notes(run);
    let range = format!("{}..{}", run.base.short(), run.head.short());
    Comment::fitted(|comment| {
        comment.paragraph(&format!("## Review: {}", overview::headline_now(run, now)));
        comment.paragraph(&words(&outcome(run)));
        comment.counts(&Group::counts(&findings));
        comment.notes(&notes);
        for group in Group::ALL {
            list(comment, group, &defects);
            if let (Group::Standing, Some(round)) = (group, overview::unanswered(run)) {
                objections(comment, round);
            }
        }
        if !remarks.is_empty() {
            comment.folded("Reviewers' notes", |comment| {
                comment.entries(&remarks, "note", |comment, (who, text)| {
                    comment.quote(&words(who), text)
                });
            });
        }
        comment.asked("Reviewers and verdicts", &asked);
        comment.footer(&run.run, &range, &run.spent);
    })
}

fn reviewers(round: &Round) -> impl Iterator<Item = Asked<'_>> {
    round.reviewers.iter().map(|seat| Asked {
        when: round.round.to_string(),
        role: seat.role.as_str(),
        agent: &seat.agent,
        answer: seat.verdict.clone(),
        findings: seat.placed_findings().count(),
    })
}

fn list(comment: &mut Comment, group: Group, defects: &[Defect]) {
    let members: Vec<&Defect> = defects.iter().filter(|it| Group::of(&it.first) == group).collect();
    let title = match group {
        _ if members.is_empty() => return,
        Group::Standing => "Standing",
        Group::Applied => "Applied by the fixer",
        Group::Unknown => "Outcome unknown",
        Group::Rejected => "Rejected by the fixer",
        Group::Struck => "Struck by the judge",
        Group::Dismissed => "Dismissed by a person",
        Group::Noted => "Noted, and not sent to the fixer",
    };
    let title = format!("{title} ({})", members.iter().flat_map(|it| it.all()).count());
    let entries = |comment: &mut Comment| comment.entries(&members, "finding", finding);
    if group == Group::Standing {
        comment.paragraph(&format!("### {title}"));
        entries(comment);
    } else {
        comment.folded(&title, entries);
    }
}

fn finding(comment: &mut Comment, defect: &&Defect) -> String {
    let (raised, finding) = (&defect.first, defect.first.finding);
    let ids: String =
        defect.all().filter_map(|it| Some(format!("**{}** ", it.finding.id?))).collect();
    let mut facts = vec![ids + &code(&text::clip(&finding.citation(), 500))];
    facts.extend(finding.severity.map(|severity| format!("**{severity}**")));
    facts.extend(finding.title.as_deref().map(words));
    facts.extend(
        matches!(raised.status, FindingStatus::NeedsHuman | FindingStatus::Question)
            .then(|| format!("**{}**", raised.status.name())),
    );
    facts.extend(overview::misplaced(finding).map(str::to_owned));
    facts.extend(defect.all().map(|it| words(&overview::seat_name(it.by))));
    facts.push(format!("round {}", raised.round.round));
    facts.extend(finding.repeat_of.map(|id| format!("repeats {id}")));
    let mut entry = comment.quote(&facts.join(" · "), overview::said(finding));
    for (who, reason) in overview::replies(raised) {
        entry += &comment.quote(&format!("{who}:"), reason);
    }
    entry
}

/// A defect as a comment on its line. `key` tells it from others there.
pub fn inline_comment(defect: &Defect, key: &str) -> String {
    let finding = defect.first.finding;
    let kind = match defect.first.status {
        FindingStatus::Question => Some("a question"),
        _ => (!finding.blocking).then_some("does not block"),
    };
    let mut facts = Vec::from_iter(finding.severity.map(|severity| format!("**{severity}**")));
    facts.extend(finding.title.as_deref().map(|title| format!("**{}**", words(title))));
    facts.extend(kind.map(str::to_owned));
    let by = Vec::from_iter(defect.all().map(|it| words(&overview::seat_name(it.by)))).join("; ");
    let said = quotation(&text::clip(overview::said(finding), 4000));
    let footer = format!(
        "<sub>Raised by {by} · {key} · If it is wrong, reply `/implement dismiss REASON`.</sub>"
    );
    format!("{}\n\n{said}\n{footer}", facts.join(" · "))
}

/// What stands against the change without being a finding.
fn objections(comment: &mut Comment, round: &Round) {
    let checks: Vec<_> = round.checks.iter().filter(|check| !check.passed).collect();
    comment.entries(&checks, "failed check", |comment, check| {
        let output = comment.tail(check.output.as_deref().unwrap_or_default());
        let command = code(&comment.clip(&check.command));
        format!("**Check failed:** {command}\n{}\n", quoted_code(output))
    });
    comment.entries(&overview::secrets(round), "secret", |comment, secret| {
        comment.quote("**Committed secret**", secret)
    });
    let failing = round.reviewers.iter();
    let objections: Vec<_> = failing
        .flat_map(|by| overview::objections(by).into_iter().map(move |it| (by, it)))
        .collect();
    comment.entries(&objections, "objection", |comment, (by, objection)| {
        let by = words(&overview::seat_name(by));
        comment.quote(&format!("**Objection** · {by}"), objection)
    });
}
