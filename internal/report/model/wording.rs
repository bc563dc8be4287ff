//! How reports word an agent, a cost, a file's coverage and a finding.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use crate::base::{Route, RunnerKind, text};
use crate::report::terminal::Tone;
use crate::run::{
    Agent, Coverage, Finding, FindingStatus, FindingView, Resolution, Reviewer, Run, Spent,
};

/// Who sat in a seat, and what that took.
#[derive(Serialize)]
pub struct AgentReport {
    /// `middle (anthropic/opus)`.
    pub label: String,
    /// Why the model that answered may not be the one asked for.
    pub doubt: Option<String>,
    /// `41s, $0.12`, or as much of that as is known.
    pub usage: String,
    /// Why there is no usable answer.
    pub error: Option<String>,
}

impl AgentReport {
    pub fn of(agent: &Agent) -> Self {
        let mut usage = Vec::new();
        usage.extend(agent.seconds.map(text::duration));
        usage.extend(agent.cost_usd.map(text::dollars));
        if let Some(tool) = agent.run_tool.filter(|tool| tool.commands > 0) {
            usage.push(text::count(tool.commands as usize, "command"));
        }
        Self {
            label: agent.label(),
            doubt: model_doubt(agent),
            usage: usage.join(", "),
            error: agent.error.clone(),
        }
    }
}

fn model_doubt(agent: &Agent) -> Option<String> {
    if agent.model_confirmed || agent.model_asked.as_ref().is_none_or(Route::is_person) {
        return None;
    }
    if agent.runner == Some(RunnerKind::Host) {
        return Some("reported by the coding agent".to_owned());
    }
    match &agent.model_reported {
        Some(other) => Some(format!("answered as {other}")),
        None => Some("model not reported".to_owned()),
    }
}

/// The caveat about those of `agents` whose model nothing confirms.
pub fn unconfirmed_models<'a>(agents: impl Iterator<Item = &'a Agent>) -> Option<String> {
    let mut models = BTreeSet::new();
    for agent in agents {
        if let (Some(model), Some(doubt)) = (&agent.model_asked, model_doubt(agent)) {
            models.insert(format!("{model} ({doubt})"));
        }
    }
    listed("Models asked for but not confirmed", &models)
}

/// `Heading: a, b, c, d, e and 2 more.`, or nothing without names.
pub fn listed<'a>(heading: &str, names: impl IntoIterator<Item = &'a String>) -> Option<String> {
    const MOST: usize = 5;
    let names: Vec<&str> = names.into_iter().map(String::as_str).collect();
    match names.len() {
        0 => None,
        1..=MOST => Some(format!("{heading}: {}.", names.join(", "))),
        all => Some(format!("{heading}: {} and {} more.", names[..MOST].join(", "), all - MOST)),
    }
}

#[derive(Serialize)]
pub struct Costs {
    /// `4 calls`.
    pub calls: String,
    pub time: String,
    /// A sum that leaves out unpriced calls is marked as a lower bound.
    pub cost: String,
    /// `2 runs`, if the figures are those of more than one.
    pub runs: Option<String>,
}

impl Costs {
    pub fn of(own: &Spent, foundations: &[Run]) -> Self {
        let spent = foundations.iter().fold(*own, |sum, run| sum + run.spent);
        let cost = match spent.cost_usd.map(text::dollars) {
            None => "unknown".to_owned(),
            Some(_) if spent.unpriced_calls > 0 && spent.cost_usd == Some(0.0) => {
                "unknown".to_owned()
            }
            Some(sum) if spent.unpriced_calls > 0 => format!("≥ {sum}"),
            Some(sum) => sum,
        };
        Self {
            calls: text::count(spent.calls as usize, "call"),
            time: text::duration(spent.seconds),
            cost,
            runs: match foundations.len() {
                0 => None,
                earlier => Some(text::count(earlier + 1, "run")),
            },
        }
    }
}

/// A word for how something went, and its colour.
#[derive(Serialize)]
pub struct Badge {
    pub text: String,
    pub tone: Tone,
}

impl Badge {
    pub fn new(text: impl Into<String>, tone: Tone) -> Self {
        Self { text: text.into(), tone }
    }

    /// For a round or a check. `None` is one that has not ended.
    pub fn of_result(passed: Option<bool>) -> Self {
        let text = match passed {
            Some(true) => "passed",
            Some(false) => "failed",
            None => "open",
        };
        Self::new(text, Tone::of(passed))
    }
}

/// A moment, which a page may show in the reader's own time zone.
#[derive(Serialize)]
pub struct Moment {
    pub at: Timestamp,
    pub utc: String,
}

impl Moment {
    pub fn of(at: Timestamp) -> Self {
        Self { at, utc: at.strftime("%Y-%m-%d %H:%M UTC").to_string() }
    }
}

pub fn coverage_name(coverage: Coverage) -> &'static str {
    match coverage {
        Coverage::Shown => "read",
        Coverage::Offered => "offered as a file",
        Coverage::Earlier => "read by an earlier pass",
        Coverage::Excluded => "excluded",
        Coverage::Binary => "binary",
        Coverage::Withheld => "withheld, because named like a secret",
        Coverage::Pointer => "only its pointer",
        Coverage::Undecoded => "not valid UTF-8",
        Coverage::Dropped => "dropped for size",
    }
}

/// `ruthless-reviewer, middle (anthropic/opus)`.
pub fn seat_name(seat: &Reviewer) -> String {
    format!("{}, {}", seat.role, seat.agent.label())
}

/// A finding's text without the title or the citation that it starts with, for a report that shows
/// those beside it.
pub fn finding_body(finding: &Finding) -> &str {
    if let Some(title) = &finding.title
        && let Some(body) = finding.text.strip_prefix(title)
    {
        return body.trim_start();
    }
    without_citation(&finding.text, &finding.citation())
}

fn without_citation<'a>(text: &'a str, citation: &str) -> &'a str {
    const MARKUP: [char; 2] = ['`', '*'];
    let Some(rest) = text.trim_start_matches(MARKUP).strip_prefix(citation) else {
        return text;
    };
    let rest = rest.trim_start_matches(MARKUP);
    // `a.rs:12` and `a.rs:1:5` start with `a.rs:1` too, but say more.
    if !rest.starts_with([' ', ':']) || rest.trim_start_matches(':').starts_with(char::is_numeric) {
        return text;
    }
    rest.trim_start_matches([' ', ':', '-', '—', '–'])
}

/// Somebody's words, under a label that says whose they are.
#[derive(PartialEq, Serialize)]
pub struct Remark {
    pub who: String,
    pub words: String,
}

impl Remark {
    pub fn new(who: impl Into<String>, words: impl Into<String>) -> Self {
        Self { who: who.into(), words: words.into() }
    }
}

/// What the fixer, the judge and people have said about a finding.
pub fn replies(raised: &FindingView) -> Vec<Remark> {
    let finding = raised.finding;
    let mut replies = Vec::new();
    if raised.status == FindingStatus::NeedsHuman
        && let Some(Finding { id: Some(id), reason: Some(reason), .. }) = raised.earlier
    {
        replies.push(Remark::new(format!("The fixer rejected it as {id}"), reason));
    }
    if let Some(reason) = &finding.reason {
        let who = match (finding.resolution, raised.status) {
            (Some(Resolution::Struck), _) => "The judge struck it",
            (Some(Resolution::Rejected), _) => "The fixer rejected it",
            (_, FindingStatus::Applied) => "The fixer applied it",
            _ => "The fixer gave no clear answer",
        };
        replies.push(Remark::new(who, reason));
    }
    if let (Some(result), Some(test)) = (finding.test_result(), &finding.test) {
        replies.push(Remark::new(result, test));
    }
    replies.extend(marks(finding));
    replies.extend(rulings(finding));
    replies.retain(|reply| !reply.words.trim().is_empty());
    replies
}

/// What has been said of a finding for the statistics.
pub fn marks(finding: &Finding) -> Vec<Remark> {
    let mut marks = Vec::new();
    if let Some(id) = finding.duplicate_of {
        let who = format!("It is a duplicate of {id}");
        marks.push(Remark::new(who, "the statistics count them as one defect"));
    }
    if finding.is_distinct {
        let words = "the statistics count it as a defect of its own";
        marks.push(Remark::new("A person marked it distinct", words));
    }
    if let Some(mark) = &finding.mark {
        let reason = mark.reason.as_deref().unwrap_or("no reason given");
        marks.push(Remark::new(format!("A person marked it {}", mark.value), reason));
    }
    marks
}

/// A person's dismissal of a finding, and their answer to it.
pub fn rulings(finding: &Finding) -> Vec<Remark> {
    let mut rulings = Vec::new();
    if let Some(dismissal) = &finding.dismissed {
        let who = format!("{} dismissed it ({})", dismissal.by, dismissal.id);
        rulings.push(Remark::new(who, &dismissal.reason));
    }
    if let Some(answer) = &finding.answer {
        rulings.push(Remark::new(format!("{} answered", answer.by), &answer.text));
    }
    rulings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_leading_citation_is_left_out() {
        let cases = [
            ("a.rs:1 divides by zero", "divides by zero"),
            ("**`a.rs:1`** — divides by zero", "divides by zero"),
            ("a.rs:1: divides by zero", "divides by zero"),
            ("a.rs:12 divides by zero", "a.rs:12 divides by zero"),
            ("a.rs:1:5 divides by zero", "a.rs:1:5 divides by zero"),
            ("see a.rs:1", "see a.rs:1"),
        ];
        for (text, body) in cases {
            assert_eq!(without_citation(text, "a.rs:1"), body);
        }
    }
}
