//! How figures are worded, the same in the terminal and on the page.

use crate::base::text;
use crate::base::text::count;
use crate::measure::stats::{ReviewerStats, SetStats, Stats};
use crate::measure::{Rate, Usage};

/// Stands for a figure that is undefined or unknown.
pub const BLANK: &str = "-";

pub fn or_blank<T>(value: Option<T>, word: impl Fn(T) -> String) -> String {
    value.map_or_else(|| BLANK.to_owned(), word)
}

/// Never rounds to none or all, which readers take literally.
fn whole_percent(share: f64) -> f64 {
    let percent = (share * 100.0).round();
    if share > 0.0 && share < 1.0 { percent.clamp(1.0, 99.0) } else { percent }
}

pub fn percent(share: Option<f64>) -> String {
    or_blank(share, |share| format!("{}%", whole_percent(share)))
}

/// `80% (58-92)`.
pub fn interval(rate: Rate) -> String {
    or_blank(rate.low.zip(rate.high), |(low, high)| {
        let [low, high] = [low, high].map(whole_percent);
        format!("{} ({low}-{high})", percent(rate.value))
    })
}

/// `16/20 = 80% (58-92)`.
pub fn counted(rate: Rate) -> String {
    or_blank(rate.value, |_| format!("{}/{} = {}", rate.count, rate.of, interval(rate)))
}

pub fn decimal(value: Option<f64>) -> String {
    or_blank(value, |value| format!("{value:.2}"))
}

pub fn dollars(amount: Option<f64>) -> String {
    or_blank(amount, text::dollars)
}

/// The cost, with a plus if some calls reported none.
pub fn cost(usage: Usage) -> String {
    let more = if usage.unpriced > 0 { "+" } else { "" };
    or_blank(usage.cost_usd, |cost| text::dollars(cost) + more)
}

pub fn time(usage: Usage) -> String {
    or_blank(usage.median_seconds, text::duration)
}

/// A name from a saved record, which may hold anything.
pub fn name(text: &str) -> String {
    text::one_line(text, 120)
}

pub fn model(route: Option<&str>) -> String {
    name(route.unwrap_or("no model recorded"))
}

pub fn classes(stats: &ReviewerStats) -> String {
    name(&Vec::from_iter(stats.classes.iter().map(String::as_str)).join(", "))
}

/// `middle (anthropic/opus)`.
pub fn reviewer(stats: &ReviewerStats) -> String {
    match model(stats.model.as_deref()) {
        model if stats.classes.is_empty() => model,
        model => format!("{} ({model})", classes(stats)),
    }
}

pub fn together(names: &[String]) -> String {
    Vec::from_iter(names.iter().map(|it| name(it))).join(" + ")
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

fn since(stats: &Stats) -> String {
    let local = stats.since.map(|at| jiff::tz::TimeZone::system().to_datetime(at));
    local.map_or_else(String::new, |at| {
        format!(" since {}", at.strftime("%F %R")).replace(" 00:00", "")
    })
}

/// What to say in place of the figures, if there are none.
pub fn nothing_to_count(stats: &Stats) -> Option<String> {
    match stats.runs {
        0 => Some(format!("No runs{} to count. `implement` starts one.", since(stats))),
        _ if stats.reviewers.is_empty() => {
            Some(format!("No reviewer has answered yet: {}.", scope(stats)))
        }
        _ => None,
    }
}

/// What a reader should know before trusting a reviewer's figures.
pub fn caveats(stats: &ReviewerStats) -> Option<String> {
    let verdicts = count(stats.rounds - stats.no_verdict, "round");
    let (unconfirmed, migrated) = (stats.unconfirmed_rounds, stats.migrated_rounds);
    let caveats = [
        stats.never_failed.then(|| format!("never failed a round ({verdicts} passed)")),
        (migrated > 0)
            .then(|| format!("{} migrated, with no findings on record", count(migrated, "round"))),
        (unconfirmed > 0).then(|| format!("model unconfirmed in {unconfirmed} of {verdicts}")),
    ];
    let caveats: Vec<String> = caveats.into_iter().flatten().collect();
    (!caveats.is_empty()).then(|| format!("{}: {}.", reviewer(stats), caveats.join("; ")))
}

/// What the figures of a set's smaller sets are shares of.
pub fn evidence(set: &SetStats) -> String {
    format!("Fewer than {}, over {}", together(&set.names), count(set.evidence_rounds, "round"))
}

pub const LEGEND: &str = "Brackets hold 95% intervals. Applied means that the fixer accepted a finding, \
    which does not prove it true. Reproduced means that its test fails without the fix. A sole catch is a defect, \
    applied or marked true, that no other reviewer of the change raised or cited within three lines. A dash is unknown or undefined, and a plus \
    marks a cost that leaves out unpriced calls.";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_none_is_0_percent_and_only_all_is_100() {
        let words = [0, 1, 999, 1000].map(|kept| percent(Rate::new(kept, 1000).value));
        assert_eq!(words, ["0%", "1%", "99%", "100%"]);
        assert_eq!(counted(Rate::new(19, 20)), "19/20 = 95% (76-99)");
        assert_eq!(counted(Rate::new(0, 0)), BLANK);
    }
}
