//! The tables of statistics, as rows of text for the terminal or the page to lay out.

use serde::Serialize;

use super::wording::{self, cost, counted, decimal, dollars, interval, percent, time};
use crate::measure::Rate;
use crate::measure::stats::{
    Advice, AdviceKind, JudgeStats, PairStats, ReviewerStats, SetStats, Stats, Subset,
};

/// The first column names a row, and the others hold figures.
#[derive(Serialize)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

/// A column's heading, and how to fill its cells.
pub type Column<T> = (&'static str, fn(&T) -> String);

impl Table {
    /// A row for each item.
    pub fn of<'a, T: 'a>(items: impl IntoIterator<Item = &'a T>, columns: &[Column<T>]) -> Self {
        let row = |item| columns.iter().map(|(_, cell)| cell(item)).collect();
        Self {
            header: columns.iter().map(|(heading, _)| (*heading).to_owned()).collect(),
            rows: items.into_iter().map(row).collect(),
        }
    }

    /// A column for each item, which suits a few items with many figures.
    pub fn transposed(self) -> Self {
        let line = |(at, heading): (usize, String)| {
            let cells = self.rows.iter().filter_map(|row| row.get(at).cloned());
            [heading].into_iter().chain(cells).collect()
        };
        let mut lines = self.header.clone().into_iter().enumerate().map(line);
        Self { header: lines.next().unwrap_or_default(), rows: lines.collect() }
    }
}

/// Everything about one role.
pub struct RoleStats<'a> {
    pub name: String,
    /// Whether it earns its cost, if it has reviewed beside another.
    pub worth: Option<(AdviceKind, &'a str)>,
    pub reviewers: &'a [ReviewerStats],
    pub pairs: Vec<&'a PairStats>,
    pub sets: Vec<(&'a SetStats, &'a Advice)>,
}

pub fn roles(stats: &Stats) -> Vec<RoleStats<'_>> {
    let by_role = stats.reviewers.chunk_by(|a, b| a.role == b.role);
    by_role
        .filter_map(|reviewers| {
            let role = &reviewers.first()?.role;
            let sets = stats.sets.iter().zip(&stats.advice);
            Some(RoleStats {
                name: wording::name(role),
                worth: stats
                    .roles
                    .iter()
                    .find(|it| it.role == *role)
                    .map(|it| (it.kind, &*it.text)),
                reviewers,
                pairs: stats.pairs.iter().filter(|pair| pair.role == *role).collect(),
                sets: sets.filter(|(set, _)| set.role == *role).collect(),
            })
        })
        .collect()
}

pub fn reviewers(reviewers: &[ReviewerStats]) -> Table {
    let columns: [Column<ReviewerStats>; _] = [
        ("", wording::classes),
        ("model", |it| wording::model(it.model.as_deref())),
        ("rounds", |it| it.rounds.to_string()),
        ("fail rate", |it| percent(it.fail_rate)),
        ("no verdict", |it| percent(it.no_verdict_rate)),
        ("findings", |it| it.findings.to_string()),
        ("high/medium/low", |it| format!("{}/{}/{}", it.high, it.medium, it.low)),
        ("applied", |it| it.applied.to_string()),
        ("rejected", |it| it.rejected.to_string()),
        ("unknown", |it| it.unknown.to_string()),
        ("struck", |it| it.struck.to_string()),
        ("reproduced", |it| it.reproduced.to_string()),
        ("applied share", |it| interval(it.applied_rate)),
        ("precision (marks)", |it| counted(it.precision)),
        ("sole catches", |it| it.sole_catches.to_string()),
        ("median time", |it| time(it.usage)),
        ("cost", |it| cost(it.usage)),
        ("cost per applied", |it| dollars(it.cost_per_applied_usd)),
    ];
    let mut table = Table::of(reviewers, &columns).transposed();
    // Without marks there is no precision, and not even the word should suggest one.
    let has_marks = reviewers.iter().any(|it| it.precision.of > 0);
    (table.rows)
        .retain(|row| has_marks || !row.first().is_some_and(|it| it.starts_with("precision")));
    table
}

pub fn pairs(role: &RoleStats) -> Table {
    // Classes are far shorter than routes, and the table of reviewers pairs them up.
    let name = |model: &Option<String>| {
        let own = role.reviewers.iter().find(|it| it.model == *model).map(wording::classes);
        let bearers =
            |name: &str| role.reviewers.iter().filter(|it| wording::classes(it) == name).count();
        own.filter(|name| !name.is_empty() && bearers(name) == 1)
            .unwrap_or_else(|| wording::model(model.as_deref()))
    };
    let named = role.pairs.iter().map(|pair| (pair.models.each_ref().map(name).join(" + "), *pair));
    let columns: [Column<(String, &PairStats)>; 5] = [
        ("Pair", |(name, _)| name.clone()),
        ("rounds", |(_, it)| it.rounds.to_string()),
        ("agreement", |(_, it)| percent(it.agreement)),
        ("kappa", |(_, it)| decimal(it.kappa)),
        ("overlap", |(_, it)| percent(it.overlap)),
    ];
    Table::of(&Vec::from_iter(named), &columns)
}

pub fn subsets(set: &SetStats) -> Table {
    fn kept(rate: Rate) -> String {
        wording::or_blank(rate.value, |_| {
            format!("{}/{} = {}", rate.count, rate.of, percent(rate.value))
        })
    }
    let columns: [Column<Subset>; 5] = [
        ("With only", |it| wording::together(&it.names)),
        ("catches kept", |it| kept(it.catches_kept)),
        ("failed rounds kept", |it| kept(it.failed_rounds_kept)),
        ("cost", |it| dollars(it.cost_usd)),
        ("of total", |it| percent(it.cost_share)),
    ];
    Table::of(&set.subsets, &columns)
}

pub fn judges(judges: &[JudgeStats]) -> Table {
    let columns: [Column<JudgeStats>; 8] = [
        ("", |it| wording::model(it.model.as_deref())),
        ("hearings", |it| it.hearings.to_string()),
        ("no answer", |it| it.no_answer.to_string()),
        ("findings struck", |it| counted(it.strike_rate)),
        ("struck, but marked true", |it| it.wrongly_struck.to_string()),
        ("median time", |it| time(it.usage)),
        ("cost", |it| cost(it.usage)),
        ("cost per strike", |it| dollars(it.cost_per_strike_usd)),
    ];
    Table::of(judges, &columns).transposed()
}
