//! How figures and names are worded, the same in the terminal and on the page.

use jiff::tz::TimeZone;

use crate::base::text::{self, count};
use crate::measure::stats::{Escape, Escapes, ReviewerStats, SetStats, Stats};
use crate::measure::{Rate, Usage};

pub const LEGEND: &str = "Brackets hold 95% intervals. Applied means that the fixer accepted a \
    finding, which does not prove it true. Proved means that its proof fails on the change. \
    Shown by a test means that its test fails without the fix. A sole catch is a defect, applied or \
    marked true, that no other reviewer raised. Sole catches are given as a range where nobody has \
    said whether nearby findings are one defect. Struck means that the judge \
    ruled a finding out. Kappa is agreement beyond chance, and overlap is the share of findings \
    that both reviewers cited. A dash means unknown, and a plus marks a cost that \
    leaves out calls with no price.";

pub const ONLY_LEADS: &str = "An escape is a lead, not a proof. A later fix changed lines that a \
    passed change wrote, but they may have been right at the time. A bug that nobody has fixed, or \
    whose commit does not say \"fix\", is not seen.";

/// A dash stands for a figure that is undefined or unknown.
fn or_dash(figure: Option<String>) -> String {
    figure.unwrap_or_else(|| "-".to_owned())
}

/// Never rounds to none or to all, which readers take literally.
fn whole_percent(share: f64) -> f64 {
    let percent = (share * 100.0).round();
    if share > 0.0 && share < 1.0 { percent.clamp(1.0, 99.0) } else { percent }
}

pub fn percent(share: Option<f64>) -> String {
    or_dash(share.map(|share| format!("{}%", whole_percent(share))))
}

/// `80% (58-92)`.
pub fn interval(rate: Rate) -> String {
    let (Some(low), Some(high)) = (rate.low, rate.high) else {
        return or_dash(None);
    };
    format!("{} ({}-{})", percent(rate.value), whole_percent(low), whole_percent(high))
}

/// `16/20 = 80%`.
pub fn fraction(rate: Rate) -> String {
    after_counts(rate, &percent(rate.value))
}

/// `16/20 = 80% (58-92)`.
pub fn fraction_with_interval(rate: Rate) -> String {
    after_counts(rate, &interval(rate))
}

fn after_counts(rate: Rate, figure: &str) -> String {
    if rate.value.is_none() {
        return or_dash(None);
    }
    format!("{}/{} = {figure}", rate.count, rate.of)
}

pub fn decimal(value: Option<f64>) -> String {
    or_dash(value.map(|value| format!("{value:.2}")))
}

pub fn dollars(amount: Option<f64>) -> String {
    or_dash(amount.map(text::dollars))
}

/// The cost, with a plus if some calls reported none.
pub fn cost(usage: Usage) -> String {
    at_least(usage.cost_usd, usage.unpriced > 0)
}

pub fn at_least(amount: Option<f64>, is_partial: bool) -> String {
    let plus = if is_partial { "+" } else { "" };
    or_dash(amount.map(|amount| text::dollars(amount) + plus))
}

pub fn number(value: Option<usize>) -> String {
    or_dash(value.map(|value| value.to_string()))
}

pub fn median_time(usage: Usage) -> String {
    or_dash(usage.median_seconds.map(text::duration))
}

/// A name from a saved record, which may hold anything.
pub fn name(text: &str) -> String {
    text::one_line(text, 120)
}

pub fn model(route: Option<&str>) -> String {
    name(route.unwrap_or("no model recorded"))
}

pub fn classes(reviewer: &ReviewerStats) -> String {
    let classes: Vec<&str> = reviewer.classes.iter().map(String::as_str).collect();
    name(&classes.join(", "))
}

/// `middle (anthropic/opus)`.
pub fn reviewer_name(reviewer: &ReviewerStats) -> String {
    let model = model(reviewer.model.as_deref());
    if reviewer.classes.is_empty() {
        return model;
    }
    format!("{} ({model})", classes(reviewer))
}

/// `middle + below`.
pub fn set_name(members: &[String]) -> String {
    let names: Vec<String> = members.iter().map(|member| name(member)).collect();
    names.join(" + ")
}

/// `42 rounds in 17 runs since 2026-10-01`.
pub fn scope(stats: &Stats) -> String {
    let mut scope = format!("{} in {}", count(stats.rounds, "round"), count(stats.runs, "run"));
    scope += &since(stats);
    if stats.migrated_runs > 0 {
        scope += &format!(" ({} migrated from schema 1)", stats.migrated_runs);
    }
    scope
}

/// ` since 2026-10-01 14:30` in local time, without the time if that is midnight.
fn since(stats: &Stats) -> String {
    let Some(start) = stats.since else {
        return String::new();
    };
    let local = TimeZone::system().to_datetime(start);
    let format = if local.hour() == 0 && local.minute() == 0 { "%F" } else { "%F %R" };
    format!(" since {}", local.strftime(format))
}

/// What to say in place of the figures, if there are none.
pub fn nothing_to_count(stats: &Stats) -> Option<String> {
    if stats.runs == 0 {
        return Some(format!("No runs{} to count. `implement` starts one.", since(stats)));
    }
    if stats.reviewers.is_empty() {
        return Some(format!("No reviewer has answered yet: {}.", scope(stats)));
    }
    None
}

/// What a reader should know before trusting a reviewer's figures.
pub fn caveats(reviewer: &ReviewerStats) -> Option<String> {
    let verdicts = count(reviewer.rounds - reviewer.no_verdict, "round");
    let mut caveats = Vec::new();
    if reviewer.never_failed {
        caveats.push(format!("never failed a round ({verdicts} passed)"));
    }
    if reviewer.migrated_rounds > 0 {
        let rounds = count(reviewer.migrated_rounds, "round");
        caveats.push(format!("{rounds} migrated, with no findings on record"));
    }
    if reviewer.unconfirmed_rounds > 0 {
        caveats.push(format!("model unconfirmed in {} of {verdicts}", reviewer.unconfirmed_rounds));
    }
    if caveats.is_empty() {
        return None;
    }
    Some(format!("{}: {}.", reviewer_name(reviewer), caveats.join("; ")))
}

/// What to say below the month's figures.
pub fn note_on_escapes(stats: &Stats) -> String {
    match (&stats.escapes_error, &stats.escapes) {
        (Some(error), _) => format!("Escapes were not counted: {error}."),
        (_, Some(escapes)) if escapes.landed_changes == 0 => search_for_escapes(escapes),
        _ => "An escape is a bug that a pass may have let through. `implement stats --escapes` lists them.".to_owned(),
    }
}

pub fn search_for_escapes(escapes: &Escapes) -> String {
    if escapes.landed_changes == 0 {
        return format!(
            "There are no escapes to count, because no change that passed was found on {}.",
            escapes.branch
        );
    }
    format!(
        "{}, from {} on {}. Of {} that passed, {} could be found there.",
        count(escapes.leads.len(), "escape"),
        count(escapes.fixes, "fix commit"),
        escapes.branch,
        count(escapes.passed_changes, "change"),
        escapes.landed_changes,
    )
}

/// The fix, the lines that it changed, and the pass.
pub fn escape_lines(escape: &Escape) -> [String; 3] {
    let work = match (escape.pull, &escape.branch) {
        (Some(number), _) => format!("Pull request {number}"),
        (None, Some(branch)) => format!("The branch {}", name(branch)),
        (None, None) => "That change".to_owned(),
    };
    let reviewers = text::one_line(&escape.reviewers.join(", "), 1000);
    [
        format!("{} {}", escape.fix.short(), name(&escape.fix_subject)),
        format!(
            "It changed what {} wrote at {}: {}",
            escape.commit.short(),
            escape.at,
            name(&escape.subject)
        ),
        format!("{work} passed in run {}. Its reviewers were {reviewers}.", name(&escape.run)),
    ]
}

/// The title of the table of a set's subsets, which says what their figures are shares of.
pub fn subsets_title(set: &SetStats) -> String {
    format!("Fewer than {}, over {}", set_name(&set.names), count(set.evidence_rounds, "round"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_none_is_0_percent_and_only_all_is_100() {
        for (kept, words) in [(0, "0%"), (1, "1%"), (999, "99%"), (1000, "100%")] {
            assert_eq!(percent(Rate::new(kept, 1000).value), words);
        }
        assert_eq!(fraction_with_interval(Rate::new(19, 20)), "19/20 = 95% (76-99)");
        assert_eq!(fraction_with_interval(Rate::new(0, 0)), "-");
    }
}
