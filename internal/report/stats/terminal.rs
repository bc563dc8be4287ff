//! Statistics as text that fits the terminal.

use textwrap::core::display_width;

use super::tables::{self, RoleStats, Table};
use super::wording;
use crate::measure::stats::Stats;
use crate::report::{Page, Tone};

const INDENT: usize = 2;
const GAP: usize = 2;

pub fn text(stats: &Stats, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    if let Some(nothing) = wording::nothing_to_count(stats) {
        page.prose(0, Tone::Plain, &nothing);
        return page.finish();
    }
    paragraph(&mut page, Tone::Plain, &wording::scope(stats));
    for role in tables::roles(stats) {
        add_role(&mut page, &role, width);
    }
    if !stats.judges.is_empty() {
        page.prose(0, Tone::Strong, "judge");
        add_table(&mut page, &tables::judges(&stats.judges), width);
    }
    page.prose(0, Tone::Dim, wording::LEGEND);
    page.finish()
}

fn add_role(page: &mut Page, role: &RoleStats, width: Option<usize>) {
    page.prose(0, Tone::Strong, &role.name);
    add_table(page, &tables::reviewers(role.reviewers), width);
    for caveat in role.reviewers.iter().filter_map(wording::caveats) {
        page.prose(INDENT, Tone::Plain, &caveat);
    }
    page.blank();
    if !role.pairs.is_empty() {
        add_table(page, &tables::pairs(role), width);
    }
    for (set, advice) in &role.sets {
        if set.evidence_rounds > 0 {
            add_table(page, &tables::subsets(set), width);
        }
        page.prose(INDENT, Tone::Strong, &advice.text);
        page.blank();
    }
    if let Some((_, worth)) = role.worth {
        page.prose(INDENT, Tone::Strong, worth);
        page.blank();
    }
}

pub fn paragraph(page: &mut Page, tone: Tone, words: &str) {
    page.prose(0, tone, words);
    page.blank();
}

/// Columns that do not fit go on in a table below, beside the first column again.
pub fn add_table(page: &mut Page, table: &Table, width: Option<usize>) {
    let rows = || {
        [(Tone::Dim, &table.header)]
            .into_iter()
            .chain(table.rows.iter().map(|row| (Tone::Plain, row)))
    };
    let room = |at: usize| {
        let cells = rows().filter_map(|(_, row)| row.get(at));
        cells.map(|cell| display_width(cell)).max().unwrap_or(0)
    };
    let mut rest = (1..table.header.len()).peekable();
    while let Some(first) = rest.next() {
        let (mut columns, mut used) = (vec![0, first], INDENT + room(0) + GAP + room(first));
        while let Some(at) =
            rest.next_if(|at| width.is_none_or(|most| used + GAP + room(*at) <= most))
        {
            used += GAP + room(at);
            columns.push(at);
        }
        let cut = |(tone, row): (Tone, &Vec<String>)| {
            columns.iter().filter_map(|at| Some((tone, row.get(*at)?.clone()))).collect()
        };
        page.table(INDENT, &Vec::from_iter(rows().map(cut)));
        page.blank();
    }
}
