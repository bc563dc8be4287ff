//! A reviewer's return in prose: the one form that passes, the failing words, the sections, and the
//! findings that are listed in them.

use super::citations::{CitationReader, CitedPlace, seems_located};
use super::markdown::{LineKind, MarkdownLine};
use super::paths::{CitedFile, PathResolver};
use super::words::{
    after_phrase, from_first_word, has_words, head, is_one_of, next_word, reason_after,
    skip_phrases, starts_with_phrase, up_to, without_markup,
};
use crate::base::limits;
use crate::base::text::clip;
use crate::run::{Finding, Verdict};

// Verdicts.

/// The verdict of a return that says nothing but a pass. It lists what is allowed, and looks at the
/// text as it came, so that nothing can hide in a comment or in thinking.
pub fn plain_pass(text: &str) -> Option<Verdict> {
    let words = text.split(|c: char| c.is_whitespace() || "#*_:.-".contains(c));
    let mut words = words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase);
    let mut pass = None;
    while let Some(word) = words.next() {
        match (word.as_str(), pass) {
            ("analysis" | "findings" | "notes" | "verdict" | "none", _) => {}
            ("no", _) if words.next()? == "findings" => {}
            ("ship", None) => pass = Some(Verdict::Ship),
            ("approve" | "approved", None) => pass = Some(Verdict::Approve),
            _ => return None,
        }
    }
    pass
}

/// The failing word that `text` starts with, if punctuation or the end follows it, and the rest.
pub fn leading_failure(text: &str) -> Option<(Verdict, &str)> {
    const FAILURES: &str = "fix first|fixfirst|block|request changes|changes requested|needs input";
    let text = from_first_word(text);
    let rest = after_phrase(text, FAILURES)?;
    let verdict = Verdict::from_word(up_to(text, rest))?;
    let next = next_word(rest);
    let is_set_off = next.is_empty() || is_one_of(next, "because until");
    // `BLOCK / APPROVE` only echoes the choices.
    let lists_another = rest.trim_start().starts_with(['/', '|']);
    if has_words(rest) && (lists_another || !is_set_off) {
        return None;
    }
    Some((verdict, rest))
}

/// The first failing word that is stated, and the reason given with it.
pub fn stated_failure(lines: &[MarkdownLine]) -> Option<(Verdict, Option<String>)> {
    let mut is_under_label = false;
    for (position, line) in lines.iter().enumerate().filter(|(_, line)| !line.is_quoted()) {
        let (is_labelled, text) = match label_of(line) {
            Some((ReturnSection::Verdict, beside)) => (true, beside),
            Some(_) => (false, ""),
            None => (is_under_label, line.body),
        };
        // A label reaches the line below it, and on through a list of choices.
        is_under_label =
            is_labelled && (!has_words(text) || line.kind == LineKind::Item || text.contains('['));
        if let Some((verdict, rest)) = failure_in(text, line, is_labelled) {
            return Some((verdict, reason_from(rest, &lines[position + 1..])));
        }
    }
    None
}

/// A word is stated beside or under a `Verdict` label, in a ticked box, or at the start of a line
/// that it has to itself or leads in capitals.
fn failure_in<'a>(
    text: &'a str,
    line: &MarkdownLine,
    is_labelled: bool,
) -> Option<(Verdict, &'a str)> {
    let after_tick = ["[x]", "[X]", "☑"].iter().find_map(|tick| Some(text.split_once(tick)?.1));
    let words = after_tick.unwrap_or(text).trim_start_matches("<b>");
    // An empty box, a struck-out word, or a line of a diff.
    if ["[ ]", "☐", "~~", "+"].iter().any(|mark| words.starts_with(mark)) {
        return None;
    }
    let (verdict, rest) = leading_failure(words)?;
    let is_in_capitals = !up_to(words, rest).contains(char::is_lowercase);
    let stands_out = line.kind != LineKind::Item && (is_in_capitals || !has_words(rest));
    if is_labelled || after_tick.is_some() || stands_out { Some((verdict, rest)) } else { None }
}

/// The words `beside` a verdict, and the plain text `below` it.
fn reason_from(beside: &str, below: &[MarkdownLine]) -> Option<String> {
    let mut reason = vec![reason_after(beside)];
    for line in below {
        if line.kind != LineKind::Text || label_of(line).is_some() || line.body.starts_with('[') {
            break;
        }
        reason.push(line.body);
    }
    reason.retain(|text| has_words(&without_markup(text)));
    if reason.is_empty() { None } else { Some(reason.join("\n")) }
}

// Sections.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReturnSection {
    Findings,
    /// `Problems`, `Critical issues`: the findings of a return that has no section of that name.
    Defects,
    Notes,
    Verdict,
    Other,
}

const SECTION_NAMES: [(ReturnSection, &str); 5] = [
    (ReturnSection::Verdict, "verdict"),
    (ReturnSection::Findings, "findings|issues found|issues"),
    (
        ReturnSection::Defects,
        "problems|defects|bugs|blockers|concerns|vulnerabilities|required changes",
    ),
    (ReturnSection::Notes, "notes"),
    (
        ReturnSection::Other,
        "analysis|summary|suggestions|recommendations|checks run|tests|strengths",
    ),
];

/// The section that a heading or a label opens, and the words beside the label.
fn label_of<'a>(line: &MarkdownLine<'a>) -> Option<(ReturnSection, &'a str)> {
    if line.is_quoted() {
        return None;
    }
    let text = line.body.trim_start_matches(|c: char| !c.is_alphabetic());
    // `<h2>Findings</h2>`
    let text = text.trim_start_matches(['h', '1', '2', '3']).strip_prefix('>').unwrap_or(text);
    let graded = skip_phrases(text, "final|overall|my|review|security|new|key");
    let name = skip_phrases(graded, "critical|major|minor|blocking|remaining|open|potential");
    let (mut section, rest) = SECTION_NAMES
        .iter()
        .find_map(|(section, names)| Some((*section, after_phrase(name, names)?)))?;
    // `Minor issues` are not all the findings.
    if section == ReturnSection::Findings && name.len() < graded.len() {
        section = ReturnSection::Defects;
    }
    let rest = after_parentheses(rest).unwrap_or(rest).trim_start_matches(['*', '_', ' ']);
    let is_set_off = rest.starts_with([':', '>', '|', '-', '—', '–', '=']);
    if !is_set_off && has_words(&without_markup(head(rest, 80))) {
        return None;
    }
    Some((section, reason_after(rest.trim_start_matches('>'))))
}

/// What follows the `(3)` of `Findings (3):`.
fn after_parentheses(text: &str) -> Option<&str> {
    let inside = text.trim_start().strip_prefix('(')?;
    Some(&inside[head(inside, 80).find(')')? + 1..])
}

/// The lines under each label of `wanted`. A label's own line is among them if it has words beside it.
pub fn section_lines<'a>(
    lines: &[MarkdownLine<'a>],
    wanted: ReturnSection,
) -> Vec<MarkdownLine<'a>> {
    let mut found = Vec::new();
    let mut opener: Option<&MarkdownLine> = None;
    for (position, line) in lines.iter().enumerate() {
        let label = label_of(line).filter(|(section, _)| {
            line.kind != LineKind::TableRow || *section == ReturnSection::Verdict
        });
        if opener.is_some_and(|opener| !ends_section(opener, line, label, &lines[position + 1..])) {
            found.push(*line);
            continue;
        }
        opener = None;
        if let Some((section, beside)) = label
            && section == wanted
        {
            opener = Some(line);
            if has_words(&without_markup(beside)) {
                found.push(line.ending(beside));
            }
        }
    }
    found
}

/// Whether `line`, which has `label` and is followed by `below`, ends what `opener` began.
fn ends_section(
    opener: &MarkdownLine,
    line: &MarkdownLine,
    label: Option<(ReturnSection, &str)>,
    below: &[MarkdownLine],
) -> bool {
    if let Some((section, _)) = label {
        if line.is_indented_under(opener) {
            return false;
        }
        match section {
            ReturnSection::Findings | ReturnSection::Verdict => return true,
            // `Notes:` may also be a field of one finding, in a numbered list that goes on.
            ReturnSection::Notes => return line.is_heading() || !numbering_goes_on(below),
            ReturnSection::Other if line.is_heading() && opener.kind == LineKind::Heading(1) => {
                return true;
            }
            ReturnSection::Other | ReturnSection::Defects => {}
        }
    }
    match (opener.kind, line.kind) {
        (LineKind::Heading(opening_level), LineKind::Heading(level)) => {
            level <= opening_level && !starts_with_phrase(line.body, "finding|issue")
        }
        (LineKind::Heading(_), _) => false,
        (_, LineKind::Heading(level)) if label.is_none() => level < 3,
        _ => matches!(label, Some((ReturnSection::Other, ""))),
    }
}

fn numbering_goes_on(lines: &[MarkdownLine]) -> bool {
    let mut unlabelled = lines.iter().take_while(|line| label_of(line).is_none());
    unlabelled.find_map(MarkdownLine::number).is_some_and(|number| number > 1)
}

pub fn notes(source: &str, lines: &[MarkdownLine]) -> Option<String> {
    let section = section_lines(lines, ReturnSection::Notes);
    let notes = &source[section.first()?.start..section.last()?.end()];
    if says_none(notes) { None } else { Some(notes.to_owned()) }
}

/// Whether `text` only says that there is nothing to report.
pub fn says_none(text: &str) -> bool {
    let text = without_markup(text).to_lowercase();
    let words = text.trim_matches(|c: char| !c.is_alphanumeric());
    matches!(words, "" | "none" | "n/a" | "nothing" | "no findings" | "no issues" | "no notes")
}

// Findings.

/// A finding for each place that an item under the findings cites, and for each item that cites none.
pub fn listed_findings(
    source: &str,
    lines: &[MarkdownLine],
    paths: &mut PathResolver,
) -> Vec<Finding> {
    let mut section = section_lines(lines, ReturnSection::Findings);
    if section.is_empty() {
        section = section_lines(lines, ReturnSection::Defects);
    }
    let mut findings = Vec::new();
    // A heading over several items may name the file that their lines are in.
    let mut file: Option<CitedFile> = None;
    let mut table_header = None;
    let mut rest = &section[..];
    while !rest.is_empty() && findings.len() <= limits::FINDINGS {
        let (item, after) = rest.split_at(item_length(rest));
        rest = after;
        let first = &item[0];
        if first.kind == LineKind::TableHeader {
            table_header = Some(first);
            continue;
        }
        let text = &source[first.end() - first.body.len()..item[item.len() - 1].end()];
        let first_sentence = text.split_inclusive(". ").next().unwrap_or(text);
        if says_none(first_sentence) && !text.contains('\n') {
            continue;
        }
        let may_head_others = item.len() == 1 && is_title(first) && !rest.is_empty();
        let inherited = if may_head_others { None } else { file.clone() };
        let mut citations = CitationReader::new(paths, inherited);
        read_item(&mut citations, item, table_header);
        if may_head_others && citations.is_empty() {
            let named = citations.current_file();
            // A small heading that names no file is still under the last one that did.
            if named.is_some() || !matches!(first.kind, LineKind::Heading(4..)) {
                file = named;
            }
        } else {
            let finding = Finding::new(text.trim_matches(['|', ' ']).to_owned());
            findings.extend(at_each_place(finding, citations.finish()));
        }
    }
    findings
}

/// A copy of `finding` for each of `places`, or itself if there are none.
pub fn at_each_place(mut finding: Finding, places: Vec<CitedPlace>) -> Vec<Finding> {
    // Every copy has its own text, so an item citing thousands of lines must not be copied whole.
    const CHARACTERS_IN_ALL: usize = 64_000;
    const LEAST_EACH: usize = 400;
    if places.is_empty() {
        return vec![finding];
    }
    finding.text = clip(&finding.text, (CHARACTERS_IN_ALL / places.len()).max(LEAST_EACH));
    let mut copies = Vec::new();
    for CitedPlace { at, in_tree } in places {
        copies.push(Finding { at: Some(at), in_tree, ..finding.clone() });
    }
    copies
}

/// Every place that the writer's own words cite.
pub fn cited_places(lines: &[MarkdownLine], paths: &mut PathResolver) -> Vec<CitedPlace> {
    let mut citations = CitationReader::new(paths, None);
    read_item(&mut citations, lines, None);
    citations.finish()
}

/// Code and quotes are evidence, and often cite other places: they count only in an item that
/// would otherwise have no location.
fn read_item(
    citations: &mut CitationReader,
    lines: &[MarkdownLine],
    table_header: Option<&MarkdownLine>,
) {
    for line in lines.iter().filter(|line| !line.is_quoted()) {
        match line.kind {
            LineKind::TableRow => citations.read_row(table_header, line),
            _ => citations.read(line.body),
        }
    }
    if citations.is_empty() {
        for line in lines.iter().filter(|line| line.is_quoted()) {
            citations.read(line.text);
        }
    }
}

/// The name of the field that a line gives, as in `**Severity:** high`.
fn field_name<'a>(line: &MarkdownLine<'a>) -> Option<&'a str> {
    const FIELDS: &str = "file|path|location|line|lines|severity|problem|issue|description|\
        failure scenario|scenario|impact|evidence|suggested fix|fix|note|notes";
    let text = from_first_word(head(line.body, 60));
    let rest = after_phrase(text, FIELDS)?;
    if rest.trim_start_matches(['*', '_']).starts_with(':') {
        Some(up_to(text, rest))
    } else {
        None
    }
}

/// Whether a line is a heading, is in bold, or leads into a list.
fn is_title(line: &MarkdownLine) -> bool {
    let stands_out = line.body.starts_with("**") || line.body.ends_with(':');
    line.is_heading() || (line.kind == LineKind::Text && stands_out && field_name(line).is_none())
}

/// How many of `lines` the item that starts them has.
fn item_length(lines: &[MarkdownLine]) -> usize {
    let first = &lines[0];
    let mut has_place = seems_located(first.text);
    for (position, line) in lines.iter().enumerate().skip(1) {
        if starts_another_item(line, first, has_place) {
            return position;
        }
        has_place |= !line.is_quoted() && seems_located(line.text);
    }
    lines.len()
}

/// Whether `line` ends the item that began at `first`, and that so far `has_place` or not.
fn starts_another_item(line: &MarkdownLine, first: &MarkdownLine, has_place: bool) -> bool {
    if first.is_in_table() || line.is_in_table() || line.is_heading() {
        return true;
    }
    if line.is_quoted() || line.is_indented_under(first) {
        return false;
    }
    if let Some(name) = field_name(line) {
        return field_name(first) == Some(name);
    }
    if line.kind == LineKind::Item {
        let is_detail = has_place && is_title(first);
        return first.kind == LineKind::Item || (seems_located(line.text) && !is_detail);
    }
    if first.is_heading() {
        return is_title(line) && line.body.starts_with("**") && !has_place;
    }
    if is_title(line) {
        return line.after_blank;
    }
    // In plain paragraphs, a second place starts a second finding.
    !is_title(first)
        && has_place
        && seems_located(line.text)
        && (line.after_blank || first.kind == LineKind::Text)
}
