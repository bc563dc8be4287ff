//! The layouts in which a fixer or a judge answers for each finding: lines, tables, headings and JSON.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::citations::{CitationReader, seems_located};
use super::json::member_text;
use super::markdown::{LineKind, MarkdownLine, parse_lines, visible};
use super::paths::PathResolver;
use super::status::{
    IdRanges, Stance, StatedStatus, Vocabulary, after_separators, after_status_label, split_ids,
};
use super::words::{
    after_phrase, from_first_word, has_words, head, next_word, reason_after, up_to, words,
};
use crate::base::{FindingId, Location};

/// One thing said of some findings.
pub struct StatusClaim {
    pub ids: IdRanges,
    /// `None` if the findings are only named.
    pub stance: Option<Stance>,
    pub reason: String,
}

/// The claims of an answer, in order. `places` are the findings that may be named by their place.
pub fn read_claims(
    text: &str,
    vocabulary: &Vocabulary,
    places: &[(FindingId, Location)],
) -> Vec<StatusClaim> {
    let text = visible(text);
    let claims = unquoted_claims(&text, vocabulary, places);
    if claims.iter().any(|claim| claim.stance.is_some()) {
        return claims;
    }
    let lines = parse_lines(&text);
    if !vocabulary.may_be_fenced && lines.iter().any(|line| line.kind != LineKind::Fenced) {
        return claims;
    }
    let mut fenced = String::new();
    for line in lines {
        if line.kind == LineKind::Fenced && !line.text.starts_with("```") {
            fenced.extend([line.text, "\n"]);
        }
    }
    unquoted_claims(&fenced, vocabulary, places)
}

/// The claims outside quotations and fences.
fn unquoted_claims(
    text: &str,
    vocabulary: &Vocabulary,
    places: &[(FindingId, Location)],
) -> Vec<StatusClaim> {
    let mut markdown = String::new();
    match serde_json::from_str(text) {
        Ok(json) => write_json_as_lines(&json, "", &mut markdown),
        Err(_) => markdown += text,
    }
    let files: BTreeSet<String> = places.iter().map(|(_, at)| at.file.clone()).collect();
    let paths = PathResolver::new(&files, None);
    let mut reader =
        ClaimReader { vocabulary, places, paths, claims: Vec::new(), open: None, group: None };
    for line in parse_lines(&markdown) {
        if line.is_in_table() {
            reader.read_row(&line);
        } else if !line.is_quoted() {
            for sentence in split_answers(line.body, vocabulary) {
                reader.read(line, sentence);
            }
        }
    }
    reader.claims
}

/// The answers of one line, as in `F1: applied. F2: rejected`.
fn split_answers<'a>(text: &'a str, vocabulary: &Vocabulary) -> Vec<&'a str> {
    let mut answers = Vec::new();
    let mut start = 0;
    for (position, stop) in text.match_indices(". ") {
        let next = position + stop.len();
        if let Some((_, rest)) = split_ids(head(&text[next..], 80))
            && let Some(status) = vocabulary.status(rest)
            && status.is_set_off
            && status.stance != Some(Stance::Hedge)
        {
            answers.push(&text[start..next]);
            start = next;
        }
    }
    answers.push(&text[start..]);
    answers
}

struct ClaimReader<'a> {
    vocabulary: &'a Vocabulary,
    places: &'a [(FindingId, Location)],
    paths: PathResolver<'a>,
    claims: Vec<StatusClaim>,
    /// The line that began the last claim, while the lines below may still add to it.
    open: Option<MarkdownLine<'a>>,
    /// A status that heads a list, such as `## Applied`, and its line.
    group: Option<(Stance, MarkdownLine<'a>)>,
}

impl<'a> ClaimReader<'a> {
    /// Reads `text`, which is all or part of `line`.
    fn read(&mut self, line: MarkdownLine<'a>, text: &str) {
        let is_inside_claim =
            self.open.is_some_and(|open| open.start < line.start && is_under(&line, &open));
        let awaits_status =
            self.open.is_some() && self.claims.last().is_some_and(|claim| claim.stance.is_none());

        // `F1: applied`. In the reason of an answered claim, an id is only mentioned.
        if let Some((ids, rest)) = self.split_subject(text)
            && (!is_inside_claim || awaits_status)
        {
            return self.begin_claim(line, ids, self.vocabulary.status_within(rest), rest);
        }

        let status = self.vocabulary.status(text);
        if let Some(status) = status.filter(|status| status.is_set_off || !is_inside_claim) {
            // `Applied: F1`
            if !is_inside_claim
                && let Some(after_status) = self.vocabulary.after_status(text)
                && let Some((ids, rest)) = self.split_subject(reason_after(after_status))
            {
                let status = StatedStatus { reason: reason_after(rest), ..status };
                return self.begin_claim(line, ids, Some(status), rest);
            }
            // `Status: applied`, below a line that named the findings.
            if awaits_status
                && (is_inside_claim || after_status_label(text).is_some() || !line.is_heading())
                && let Some(claim) = self.claims.last_mut()
            {
                claim.stance = status.stance;
                claim.reason = status.reason.to_owned();
                return;
            }
            // `## Applied`, above a list.
            if let Some(stance) = status.stance
                && is_label(&line)
                && !is_inside_claim
            {
                self.group = Some((stance, line));
                self.open = None;
                return;
            }
        }

        let continues_paragraph = line.kind == LineKind::Text && !line.after_blank;
        if is_inside_claim || (self.open.is_some() && continues_paragraph) {
            return self.add_reason(text);
        }
        self.open = None;
        if let Some((_, label)) = &self.group
            && !is_under(&line, label)
            && line.kind != LineKind::Item
        {
            self.group = None;
        }
    }

    /// `rest` is what follows the ids.
    fn begin_claim(
        &mut self,
        line: MarkdownLine<'a>,
        ids: IdRanges,
        status: Option<StatedStatus>,
        rest: &str,
    ) {
        let group = self.group.map(|(stance, _)| stance);
        // In a group the words after the id are the reason, whatever they start with.
        let (stance, reason) = match status.filter(|status| status.is_set_off || group.is_none()) {
            Some(status) if status.stance.is_none() => {
                self.open = None;
                return;
            }
            Some(status) if group.is_some() && group != status.stance => {
                (Some(Stance::Hedge), status.reason)
            }
            Some(status) => (status.stance, status.reason),
            None if line.is_heading() => (group, ""),
            None => (group, reason_after(rest)),
        };
        let reason = reason.trim_end_matches(['|', ' ']).to_owned();
        self.claims.push(StatusClaim { ids, stance, reason });
        self.open = Some(line);
    }

    fn add_reason(&mut self, text: &str) {
        let Some(claim) = self.claims.last_mut().filter(|claim| claim.stance.is_some()) else {
            return;
        };
        if !claim.reason.is_empty() {
            claim.reason.push('\n');
        }
        claim.reason += match after_phrase(from_first_word(text), "reason|why") {
            Some(rest) if next_word(rest).is_empty() => reason_after(rest),
            _ => text,
        };
    }

    /// A row answers if one cell names findings and another is a status and nothing else.
    fn read_row(&mut self, row: &MarkdownLine) {
        let cells: Vec<&str> = row.cells().filter(|cell| has_words(cell)).collect();
        for (position, cell) in cells.iter().enumerate() {
            let Some(StatedStatus { stance: Some(stance), reason, .. }) =
                self.vocabulary.status(cell)
            else {
                continue;
            };
            if has_words(reason) && stance != Stance::Hedge {
                continue;
            }
            if let Some((ids, _)) = cells.iter().find_map(|cell| self.split_subject(cell)) {
                let mut later = cells[position + 1..].to_vec();
                later.retain(|cell| split_ids(cell).is_none());
                let reason = later.join(" ");
                self.claims.push(StatusClaim { ids, stance: Some(stance), reason });
            }
            self.open = None;
            return;
        }
    }

    /// The findings that `text` starts by naming, by id or by place, and what follows.
    fn split_subject<'t>(&mut self, text: &'t str) -> Option<(IdRanges, &'t str)> {
        if let Some(named) = split_ids(text) {
            return Some(named);
        }
        if self.places.is_empty() {
            return None;
        }
        let rest = after_separators(text).find(|rest| seems_located(up_to(text, rest)));
        let rest = rest.unwrap_or("");
        let place = head(up_to(text, rest), 300);
        // A sentence that happens to cite a line is not an answer for it.
        let first_word = place.split_whitespace().next()?;
        if !first_word.trim_end_matches(':').contains(['.', '/', ':']) {
            return None;
        }
        let mut citations = CitationReader::new(&mut self.paths, None);
        citations.read(place);
        if citations.is_empty() {
            return None;
        }
        let mut ids = Vec::new();
        for cited in citations.finish() {
            let there: Vec<_> = self.places.iter().filter(|(_, at)| *at == cited.at).collect();
            // A place names a finding only if no other is there.
            if let [(id, _)] = there[..] {
                ids.push(id.number()..=id.number());
            }
        }
        Some((ids, rest))
    }
}

fn is_label(line: &MarkdownLine) -> bool {
    (line.is_heading() || line.body.ends_with([':', '*'])) && words(line.body).count() <= 4
}

/// Whether `line` belongs to what `first` began.
fn is_under(line: &MarkdownLine, first: &MarkdownLine) -> bool {
    match (line.kind, first.kind) {
        (LineKind::Heading(level), LineKind::Heading(first_level)) => level > first_level,
        (_, LineKind::Heading(_)) => true,
        _ => line.is_indented_under(first) && !line.is_heading(),
    }
}

/// Writes JSON answers as `- F1: applied - why` lines. `key` is the one that `json` stands under.
fn write_json_as_lines(json: &Value, key: &str, out: &mut String) {
    // A long key is neither an id nor a status, and would be copied into every line.
    let key = if key.len() <= 60 { key } else { "" };
    let key_names_findings = split_ids(key).is_some() || key.contains(':');
    match json {
        Value::Array(elements) => {
            for element in elements {
                write_json_as_lines(element, key, out);
            }
        }
        Value::Object(fields) => {
            let status = "status resolution outcome result ruling decision action verdict";
            let reason = "reason why rationale explanation note details comment";
            let reason = member_text(fields, reason).unwrap_or_default();
            match (subject_of(fields), member_text(fields, status)) {
                (Some(subject), Some(status)) => write_line(&subject, &status, &reason, out),
                (None, Some(status)) if key_names_findings => {
                    write_line(key, &status, &reason, out);
                }
                (Some(subject), None) => write_line(&subject, key, &reason, out),
                _ => {
                    for (key, value) in fields {
                        write_json_as_lines(value, key, out);
                    }
                }
            }
        }
        // `"F1": "applied"`
        Value::String(text) if key_names_findings => write_line(key, text, "", out),
        Value::String(text) => match split_ids(text) {
            // `"applied": ["F1"]`
            Some((_, rest)) if !has_words(rest) => write_line(text, key, "", out),
            // `["F1: applied"]`
            Some(_) => out.extend(["- ", &text.replace('\n', " "), "\n"]),
            None => {}
        },
        _ => {}
    }
}

/// The finding that a JSON object names, by id or by place.
fn subject_of(fields: &Map<String, Value>) -> Option<String> {
    if let Some(id) = member_text(fields, "id findingid finding ids")
        && split_ids(&id).is_some()
    {
        return Some(id);
    }
    match (member_text(fields, "file path"), member_text(fields, "line")) {
        (Some(file), Some(line)) => Some(format!("`{file}:{line}`")),
        _ => member_text(fields, "location"),
    }
}

fn write_line(subject: &str, status: &str, reason: &str, out: &mut String) {
    *out += &format!("- {subject}: {status} - {reason}").replace(['\n', '\r'], " ");
    out.push('\n');
}
