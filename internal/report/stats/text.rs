//! Statistics as text that fits the terminal.

use textwrap::core::display_width;

use super::figures;
use super::tables::{self, RoleSection, StatsTable};
use crate::measure::stats::{Escapes, Stats};
use crate::report::terminal::{COLUMN_GAP, Page, Tone};

const INDENT: usize = 2;

pub fn text(stats: &Stats, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    if let Some(nothing) = figures::nothing_to_count(stats) {
        page.prose(0, Tone::Plain, &nothing);
        return page.finish();
    }
    add_paragraph(&mut page, Tone::Plain, &figures::scope(stats));
    if stats.totals.changes > 0 {
        add_table(&mut page, &tables::months(stats));
        add_paragraph(&mut page, Tone::Dim, &figures::note_on_escapes(stats));
    }
    for role in tables::role_sections(stats) {
        add_role(&mut page, &role);
    }
    if !stats.judges.is_empty() {
        page.prose(0, Tone::Strong, "judge");
        add_table(&mut page, &tables::judges(&stats.judges));
    }
    page.prose(0, Tone::Dim, figures::LEGEND);
    page.finish()
}

pub fn escapes_text(escapes: &Escapes, width: Option<usize>) -> String {
    let mut page = Page::new(width);
    add_paragraph(&mut page, Tone::Plain, &figures::search_for_escapes(escapes));
    for escape in &escapes.leads {
        let [fix, rest @ ..] = figures::escape_lines(escape);
        page.prose(0, Tone::Strong, &fix);
        for line in rest {
            page.prose(INDENT, Tone::Plain, &line);
        }
        page.blank();
    }
    page.prose(0, Tone::Dim, figures::ONLY_LEADS);
    page.finish()
}

fn add_role(page: &mut Page, role: &RoleSection) {
    page.prose(0, Tone::Strong, &role.name);
    add_table(page, &tables::reviewers(role.reviewers));
    for caveat in role.reviewers.iter().filter_map(figures::caveats) {
        page.prose(INDENT, Tone::Plain, &caveat);
    }
    page.blank();
    if !role.pairs.is_empty() {
        add_table(page, &tables::pairs(role));
    }
    for (set, advice) in &role.sets {
        if set.evidence_rounds > 0 {
            add_table(page, &tables::subsets(set));
        }
        page.prose(INDENT, Tone::Strong, &advice.text);
        page.blank();
    }
    if let Some((_, worth)) = role.worth {
        page.prose(INDENT, Tone::Strong, worth);
        page.blank();
    }
}

pub fn add_paragraph(page: &mut Page, tone: Tone, words: &str) {
    page.prose(0, tone, words);
    page.blank();
}

/// Columns that do not fit go on in a table below, beside the first column again.
pub fn add_table(page: &mut Page, table: &StatsTable) {
    for columns in columns_that_fit(page, table) {
        let mut rows = vec![cells(&table.header, &columns, Tone::Dim)];
        rows.extend(table.rows.iter().map(|row| cells(row, &columns, Tone::Plain)));
        page.table(INDENT, &rows);
        page.blank();
    }
}

/// Splits the columns into groups that fit the page. Each has the first column and at least one more.
fn columns_that_fit(page: &Page, table: &StatsTable) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut used = 0;
    for column in 1..table.header.len() {
        let needed = COLUMN_GAP + column_width(table, column);
        match groups.last_mut() {
            Some(group) if page.has_room_for(used + needed) => group.push(column),
            _ => {
                groups.push(vec![0, column]);
                used = INDENT + column_width(table, 0);
            }
        }
        used += needed;
    }
    groups
}

fn column_width(table: &StatsTable, column: usize) -> usize {
    let rows = table.rows.iter().chain([&table.header]);
    rows.filter_map(|row| row.get(column)).map(|cell| display_width(cell)).max().unwrap_or(0)
}

fn cells(row: &[String], columns: &[usize], tone: Tone) -> Vec<(Tone, String)> {
    columns.iter().filter_map(|&column| row.get(column)).map(|cell| (tone, cell.clone())).collect()
}
