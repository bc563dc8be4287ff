//! Placing a reviewer's findings, and reading them from prose.

use super::cite::Citations;
use super::lines::{Kind, Line};
use super::numbers::seems_located;
use super::paths::{File, Paths};
use super::prose::{Part, section};
use super::words::{after_phrase, from_first_word, head, plain};
use crate::base::text::clip;
use crate::base::{Location, limits};
use crate::run::Finding;

/// The characters of text that one item's findings share, and the least that each gets. Every
/// finding has its own copy, so an item citing thousands of lines must not be copied whole.
const SHARED_TEXT: usize = 64_000;
const LEAST_TEXT: usize = 400;

const FIELDS: &str = "file|path|location|line|lines|severity|problem|issue|description|failure scenario|\
    scenario|impact|evidence|suggested fix|fix|note|notes";

/// Puts a finding at a line. A file without one is only named in its text.
pub fn place(finding: &mut Finding, file: Option<&str>, line: Option<u32>, paths: &mut Paths) {
    let Some(file) = file.map(str::trim).filter(|file| !file.is_empty()) else {
        return;
    };
    let File { path, in_tree } = paths.any(file);
    match line {
        Some(line @ 1..) => {
            finding.at = Some(Location { file: path, line });
            finding.in_tree = in_tree;
        }
        _ => finding.text = format!("{path}: {}", finding.text),
    }
}

/// A copy of `finding` for each of `places`, or itself if there are none.
pub fn at_each(mut finding: Finding, places: Vec<(Location, bool)>) -> Vec<Finding> {
    if places.is_empty() {
        return vec![finding];
    }
    finding.text = clip(&finding.text, (SHARED_TEXT / places.len()).max(LEAST_TEXT));
    let mut copies = Vec::new();
    for (at, in_tree) in places {
        copies.push(Finding { at: Some(at), in_tree, ..finding.clone() });
    }
    copies
}

/// Whether `text` only says that there is nothing to report.
pub fn says_none(text: &str) -> bool {
    let text = plain(text).to_lowercase();
    let words = text.trim_matches(|c: char| !c.is_alphanumeric());
    matches!(words, "" | "none" | "n/a" | "nothing" | "no findings" | "no issues" | "no notes")
}

/// A finding for each place that an item under the findings cites, and for each item that cites none.
pub fn under_findings(source: &str, lines: &[Line], paths: &mut Paths) -> Vec<Finding> {
    let lines = Some(section(lines, Part::Findings))
        .filter(|it| !it.is_empty())
        .unwrap_or_else(|| section(lines, Part::Defects));
    let (mut findings, mut rest) = (Vec::new(), &lines[..]);
    // A heading over several items may name the file that their lines are in.
    let (mut file, mut header) = (None, None);
    while let Some(first) = rest.first().filter(|_| findings.len() <= limits::FINDINGS) {
        let item;
        (item, rest) = rest.split_at(item_length(rest));
        let text = &source[first.end() - first.body.len()..item[item.len() - 1].end()];
        if first.kind == Kind::Header {
            header = Some(first);
        } else if !says_none(text.split_inclusive(". ").next().unwrap_or(text))
            || text.contains("\n")
        {
            let is_lead = item.len() == 1 && leads(first) && !rest.is_empty();
            let mut citations = Citations::new(paths, file.clone().filter(|_| !is_lead));
            read_item(&mut citations, item, header);
            if is_lead && citations.is_empty() {
                file = citations
                    .current_file()
                    .or(file.filter(|_| matches!(first.kind, Kind::Heading(4..))));
            } else {
                let finding = Finding::new(text.trim_matches(['|', ' ']).to_owned());
                findings.extend(at_each(finding, citations.finish()));
            }
        }
    }
    findings
}

/// Every place that the writer's own words cite.
pub fn cited(lines: &[Line], paths: &mut Paths) -> Vec<(Location, bool)> {
    let mut citations = Citations::new(paths, None);
    read_item(&mut citations, lines, None);
    citations.finish()
}

/// Code and quotes are evidence, and often cite other places: they count only in an item that
/// would otherwise have no location.
fn read_item(citations: &mut Citations, lines: &[Line], header: Option<&Line>) {
    for line in lines.iter().filter(|line| !line.is_quoted()) {
        match line.kind {
            Kind::Row => citations.read_row(header, line),
            _ => citations.read(line.body),
        }
    }
    if citations.is_empty() {
        lines.iter().filter(|line| line.is_quoted()).for_each(|line| citations.read(line.text));
    }
}

/// The name of the field that a line gives, as in `**Severity:** high`.
fn field<'a>(line: &Line<'a>) -> Option<&'a str> {
    let text = from_first_word(head(line.body, 60));
    let rest = after_phrase(text, FIELDS)?;
    (rest.trim_start_matches(['*', '_']).starts_with(':')).then(|| &text[..text.len() - rest.len()])
}

/// Whether a line is a title, or leads into a list.
fn leads(line: &Line) -> bool {
    let is_title = line.body.starts_with("**") || line.body.ends_with(':');
    line.is_heading() || line.kind == Kind::Text && is_title && field(line).is_none()
}

/// How many of `lines` the item that starts them has.
fn item_length(lines: &[Line]) -> usize {
    let first = &lines[0];
    let mut is_located = seems_located(first.text);
    let starts_another = |line: &Line| {
        let was_located = is_located;
        is_located |= !line.is_quoted() && seems_located(line.text);
        match line.kind {
            _ if matches!(first.kind, Kind::Header | Kind::Row) => true,
            Kind::Heading(_) | Kind::Header | Kind::Row => true,
            _ if line.is_quoted() || line.indent > first.indent + 1 => false,
            _ if field(line).is_some() => field(line) == field(first),
            Kind::Item => {
                first.kind == Kind::Item
                    || seems_located(line.text) && !(was_located && leads(first))
            }
            _ if first.is_heading() => leads(line) && line.body.starts_with("**") && !was_located,
            _ if leads(line) => line.after_blank,
            _ => {
                !leads(first)
                    && was_located
                    && seems_located(line.text)
                    && (line.after_blank || first.kind == Kind::Text)
            }
        }
    };
    1 + lines[1..].iter().position(starts_another).unwrap_or(lines.len() - 1)
}
