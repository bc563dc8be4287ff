//! Statistics as one HTML page.

use serde::Serialize;

use super::charts::{Key, Overlap, Scatter, Whisker};
use super::tables::{self, RoleStats, Table};
use super::wording;
use crate::base::Result;
use crate::measure::Usage;
use crate::measure::stats::{AdviceKind, ReviewerStats, Stats};
use crate::report::html;

#[derive(Serialize)]
struct Page<'a> {
    scope: String,
    nothing: Option<String>,
    tiles: Vec<(&'static str, String)>,
    roles: Vec<RoleView<'a>>,
    judges: Option<Table>,
    skipped: Vec<&'a str>,
    legend: &'static str,
}

#[derive(Serialize)]
struct RoleView<'a> {
    name: String,
    advice: Vec<(AdviceKind, &'a str)>,
    caveats: Vec<String>,
    scatter: Scatter,
    applied: Vec<Whisker>,
    precision: Vec<Whisker>,
    overlaps: Vec<Overlap>,
    reviewers: Table,
    pairs: Table,
    sets: Vec<(String, Table)>,
}

pub fn page(stats: &Stats) -> Result<String> {
    let key = Key::new(stats);
    let page = Page {
        scope: wording::scope(stats),
        nothing: wording::nothing_to_count(stats),
        tiles: tiles(stats),
        roles: tables::roles(stats).into_iter().map(|role| role_view(role, &key)).collect(),
        judges: (!stats.judges.is_empty()).then(|| tables::judges(&stats.judges)),
        skipped: stats.skipped.iter().map(|it| it.message.as_str()).collect(),
        legend: wording::LEGEND,
    };
    html::render(include_str!("stats.html"), &page)
}

fn tiles(stats: &Stats) -> Vec<(&'static str, String)> {
    let total = |of: fn(&ReviewerStats) -> usize| stats.reviewers.iter().map(of).sum::<usize>();
    let usage = Usage::total(stats.reviewers.iter().map(|it| it.usage));
    vec![
        ("rounds", stats.rounds.to_string()),
        ("findings", total(|it| it.findings).to_string()),
        ("applied", total(|it| it.applied).to_string()),
        ("rejected", total(|it| it.rejected).to_string()),
        ("sole catches", total(|it| it.sole_catches).to_string()),
        ("review cost", wording::cost(usage)),
    ]
}

fn role_view<'a>(role: RoleStats<'a>, key: &Key) -> RoleView<'a> {
    let reviewers = || role.reviewers.iter();
    let marked = reviewers().filter(|it| it.precision.of > 0);
    let sets = role.sets.iter().filter(|(set, _)| set.evidence_rounds > 0);
    RoleView {
        advice: role
            .sets
            .iter()
            .map(|(_, advice)| (advice.kind, advice.text.as_str()))
            .chain(role.worth)
            .collect(),
        caveats: reviewers().filter_map(wording::caveats).collect(),
        scatter: Scatter::new(role.reviewers, key),
        applied: reviewers().map(|it| Whisker::new(it, it.applied_rate, key)).collect(),
        precision: marked.map(|it| Whisker::new(it, it.precision, key)).collect(),
        overlaps: role.pairs.iter().map(|pair| Overlap::new(pair, key)).collect(),
        reviewers: tables::reviewers(role.reviewers),
        pairs: tables::pairs(&role),
        sets: sets.map(|(set, _)| (wording::evidence(set), tables::subsets(set))).collect(),
        name: role.name,
    }
}
