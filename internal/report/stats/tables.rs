//! The tables of statistics, as rows of text for the terminal or the page to lay out.

use serde::Serialize;

use super::figures::{
    self, cost, decimal, dollars, fraction, fraction_with_interval, interval, median_time, percent,
};
use crate::measure::stats::{
    Advice, AdviceKind, JudgeStats, PairStats, PeriodStats, ReviewerStats, SetStats, Stats, range,
};

/// The first column names a row, and the others hold figures.
#[derive(Default, Serialize)]
pub struct StatsTable {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl StatsTable {
    /// Adds a row. Each cell comes with the heading of its column.
    pub fn add_row(&mut self, cells: Vec<(&str, String)>) {
        self.header = cells.iter().map(|(heading, _)| (*heading).to_owned()).collect();
        self.rows.push(cells.into_iter().map(|(_, cell)| cell).collect());
    }

    /// Adds a column, which suits a few items with many figures. Each cell comes with the name of
    /// its row.
    pub fn add_column(&mut self, heading: String, cells: Vec<(&str, String)>) {
        if self.header.is_empty() {
            self.header.push(String::new());
            self.rows = cells.iter().map(|(name, _)| vec![(*name).to_owned()]).collect();
        }
        self.header.push(heading);
        for (row, (_, cell)) in self.rows.iter_mut().zip(cells) {
            row.push(cell);
        }
    }
}

/// Everything about one role.
pub struct RoleSection<'a> {
    pub name: String,
    /// Whether it earns its cost, if it has reviewed beside another role.
    pub worth: Option<(AdviceKind, &'a str)>,
    pub reviewers: &'a [ReviewerStats],
    pub pairs: Vec<&'a PairStats>,
    pub sets: Vec<(&'a SetStats, &'a Advice)>,
}

pub fn role_sections(stats: &Stats) -> Vec<RoleSection<'_>> {
    let mut sections = Vec::new();
    for reviewers in stats.reviewers.chunk_by(|one, next| one.role == next.role) {
        let role = &reviewers[0].role;
        let worth = stats.roles.iter().find(|worth| worth.role == *role);
        let sets = stats.sets.iter().zip(&stats.advice);
        sections.push(RoleSection {
            name: figures::name(role),
            worth: worth.map(|worth| (worth.kind, worth.text.as_str())),
            reviewers,
            pairs: stats.pairs.iter().filter(|pair| pair.role == *role).collect(),
            sets: sets.filter(|(set, _)| set.role == *role).collect(),
        });
    }
    sections
}

/// A row for each month, and one for all of them unless that would repeat the only month.
pub fn months(stats: &Stats) -> StatsTable {
    let mut periods: Vec<&PeriodStats> = stats.months.iter().collect();
    if !matches!(periods[..], [only] if only.changes == stats.totals.changes) {
        periods.push(&stats.totals);
    }
    let mut table = StatsTable::default();
    for period in periods {
        table.add_row(vec![
            ("Month", period.month.as_deref().unwrap_or("Total").to_owned()),
            ("changes", period.changes.to_string()),
            ("passed at once", percent(period.passed_at_once.value)),
            ("rounds each", decimal(period.rounds_per_change)),
            ("cost each", figures::at_least(period.cost_per_change_usd, period.unpriced_calls > 0)),
            ("defects fixed", period.defects_mended.to_string()),
            ("escapes", figures::number(period.escapes)),
        ]);
    }
    table
}

pub fn reviewers(reviewers: &[ReviewerStats]) -> StatsTable {
    // Without marks there is no precision, and not even the word should suggest one.
    let has_marks = reviewers.iter().any(|reviewer| reviewer.precision.of > 0);
    let mut table = StatsTable::default();
    for reviewer in reviewers {
        let ReviewerStats { high, medium, low, .. } = reviewer;
        let mut cells = vec![
            ("model", figures::model(reviewer.model.as_deref())),
            ("rounds", reviewer.rounds.to_string()),
            ("fail rate", percent(reviewer.fail_rate)),
            ("no verdict", percent(reviewer.no_verdict_rate)),
            ("findings", reviewer.findings.to_string()),
            ("high/medium/low", format!("{high}/{medium}/{low}")),
            ("applied", reviewer.applied.to_string()),
            ("rejected", reviewer.rejected.to_string()),
            ("unknown", reviewer.unknown.to_string()),
            ("struck", reviewer.struck.to_string()),
            ("proved", reviewer.proved.to_string()),
            ("shown by a test", reviewer.reproduced.to_string()),
            ("applied share", interval(reviewer.applied_rate)),
        ];
        if has_marks {
            cells.push(("precision (marks)", fraction_with_interval(reviewer.precision)));
        }
        cells.extend([
            ("sole catches", range(reviewer.sole_catches_if_merged, reviewer.sole_catches)),
            ("median time", median_time(reviewer.usage)),
            ("cost", cost(reviewer.usage)),
            ("cost per applied", dollars(reviewer.cost_per_applied_usd)),
        ]);
        table.add_column(figures::classes(reviewer), cells);
    }
    table
}

pub fn pairs(role: &RoleSection) -> StatsTable {
    let mut table = StatsTable::default();
    for pair in &role.pairs {
        let names = pair.models.each_ref().map(|model| short_name(role, model.as_deref()));
        table.add_row(vec![
            ("Pair", names.join(" + ")),
            ("rounds", pair.rounds.to_string()),
            ("agreement", percent(pair.agreement)),
            ("kappa", decimal(pair.kappa)),
            ("overlap", percent(pair.overlap)),
        ]);
    }
    table
}

/// A model's classes, unless another reviewer of the role has the same. Classes are far shorter than
/// routes, and the table of reviewers pairs them up.
fn short_name(role: &RoleSection, model: Option<&str>) -> String {
    let reviewer = role.reviewers.iter().find(|reviewer| reviewer.model.as_deref() == model);
    let classes = reviewer.map(figures::classes).unwrap_or_default();
    let namesakes = role.reviewers.iter().filter(|other| figures::classes(other) == classes);
    if classes.is_empty() || namesakes.count() > 1 {
        return figures::model(model);
    }
    classes
}

pub fn subsets(set: &SetStats) -> StatsTable {
    let mut table = StatsTable::default();
    for subset in &set.subsets {
        table.add_row(vec![
            ("With only", figures::set_name(&subset.names)),
            ("catches kept", fraction(subset.catches_kept)),
            ("failed rounds kept", fraction(subset.failed_rounds_kept)),
            ("cost", dollars(subset.cost_usd)),
            ("of total", percent(subset.cost_share)),
        ]);
    }
    table
}

pub fn judges(judges: &[JudgeStats]) -> StatsTable {
    let mut table = StatsTable::default();
    for judge in judges {
        let cells = vec![
            ("hearings", judge.hearings.to_string()),
            ("no answer", judge.no_answer.to_string()),
            ("findings struck", fraction_with_interval(judge.strike_rate)),
            ("struck, but marked true", judge.wrongly_struck.to_string()),
            ("median time", median_time(judge.usage)),
            ("cost", cost(judge.usage)),
            ("cost per strike", dollars(judge.cost_per_strike_usd)),
        ];
        table.add_column(figures::model(judge.model.as_deref()), cells);
    }
    table
}
