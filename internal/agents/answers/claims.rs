//! The layouts in which a fixer or a judge answers for each finding: lines, tables and headings.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::cite::Citations;
use super::lines::{Kind, Line};
use super::numbers::seems_located;
use super::paths::Paths;
use super::status::{Said, Status, Vocabulary, after_field, after_separators, ids};
use super::words::{
    after_phrase, from_first_word, has_words, head, next_word, reason_after, words,
};
use crate::base::{FindingId, Location};

type Ids = Vec<RangeInclusive<u32>>;

/// One thing said of some findings.
pub struct Claim {
    pub ids: Ids,
    pub said: Option<Said>,
    pub reason: String,
}

struct Reader<'r> {
    vocabulary: &'r Vocabulary,
    /// The findings that may be named by their place.
    places: &'r [(FindingId, Location)],
    paths: Paths<'r>,
    claims: Vec<Claim>,
    /// The line that began the last claim, while the lines below may still add to it.
    open: Option<&'r Line<'r>>,
    /// A status that heads a list, and its line.
    group: Option<(Said, &'r Line<'r>)>,
}

/// The claims of some lines, in order.
pub fn claims(
    lines: &[Line],
    vocabulary: &Vocabulary,
    places: &[(FindingId, Location)],
) -> Vec<Claim> {
    let files: BTreeSet<String> = places.iter().map(|(_, at)| at.file.clone()).collect();
    let paths = Paths::new(&files, None);
    let mut reader =
        Reader { vocabulary, places, paths, claims: Vec::new(), open: None, group: None };
    for line in lines.iter().filter(|line| !line.is_quoted()) {
        match line.kind {
            Kind::Header | Kind::Row => reader.take_row(line),
            _ => sentences(line.body, vocabulary).for_each(|text| reader.take(line, text)),
        }
    }
    reader.claims
}

/// The answers of one line, as in `F1: applied. F2: rejected`.
fn sentences<'a>(text: &'a str, vocabulary: &Vocabulary) -> impl Iterator<Item = &'a str> {
    let starts_answer = move |at: &usize| {
        let status = ids(head(&text[*at..], 80)).and_then(|(_, rest)| vocabulary.status(rest));
        status.is_some_and(|it| it.is_set_off && it.said != Some(Said::Hedge))
    };
    let ends = text.match_indices(". ").map(|(at, _)| at + 2).filter(starts_answer);
    ends.chain([text.len()]).scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

impl<'r> Reader<'r> {
    fn take(&mut self, line: &'r Line<'r>, text: &str) {
        let is_inside = (self.open).is_some_and(|open| open.at < line.at && is_under(line, open));
        let is_unanswered =
            self.open.is_some() && self.claims.last().is_some_and(|it| it.said.is_none());
        if let Some((ids, rest)) = self.subject(text).filter(|_| !is_inside || is_unanswered) {
            return self.begin(line, ids, self.vocabulary.status_within(rest), rest);
        }
        let status = self.vocabulary.status(text).filter(|it| it.is_set_off || !is_inside);
        let named = self.vocabulary.after_status(text).filter(|_| !is_inside);
        match (status, named.and_then(|rest| self.subject(reason_after(rest)))) {
            (Some(status), Some((ids, rest))) => {
                self.begin(line, ids, Some(Status { reason: reason_after(rest), ..status }), rest)
            }
            (Some(status), None)
                if is_unanswered
                    && (is_inside || after_field(text).is_some() || !line.is_heading()) =>
            {
                if let Some(claim) = self.claims.last_mut() {
                    (claim.said, claim.reason) = (status.said, status.reason.to_owned());
                }
            }
            (Some(Status { said: Some(said), .. }), None) if is_label(line) && !is_inside => {
                (self.group, self.open) = (Some((said, line)), None)
            }
            _ if is_inside
                || self.open.is_some() && line.kind == Kind::Text && !line.after_blank =>
            {
                self.add_reason(text)
            }
            _ => {
                self.open = None;
                self.group.take_if(|(_, group)| !is_under(line, group) && line.kind != Kind::Item);
            }
        }
    }

    fn begin(&mut self, line: &'r Line<'r>, ids: Ids, status: Option<Status>, rest: &str) {
        let group = self.group.map(|(said, _)| said);
        // Under a heading the words after the id are the reason, whatever they start with.
        let (said, reason) = match status.filter(|status| status.is_set_off || group.is_none()) {
            Some(Status { said: None, .. }) => return self.open = None,
            Some(Status { said, reason, .. }) if group.is_some() && group != said => {
                (Some(Said::Hedge), reason)
            }
            Some(Status { said, reason, .. }) => (said, reason),
            None if line.is_heading() => (group, ""),
            None => (group, reason_after(rest)),
        };
        let reason = reason.trim_end_matches(['|', ' ']).to_owned();
        self.claims.push(Claim { ids, said, reason });
        self.open = Some(line);
    }

    fn add_reason(&mut self, text: &str) {
        let labelled = after_phrase(from_first_word(text), "reason|why")
            .filter(|rest| next_word(rest).is_empty());
        if let Some(claim) = self.claims.last_mut().filter(|claim| claim.said.is_some()) {
            let gap = if claim.reason.is_empty() { "" } else { "\n" };
            claim.reason.extend([gap, labelled.map_or(text, reason_after)]);
        }
    }

    /// A row answers if one cell names findings and another is a status and nothing else.
    fn take_row(&mut self, row: &Line) {
        let cells: Vec<&str> = row.cells().filter(|cell| has_words(cell)).collect();
        let status = |cell: &&str| {
            self.vocabulary
                .status(cell)
                .filter(|it| !has_words(it.reason) || it.said == Some(Said::Hedge))?
                .said
        };
        let Some((position, said)) =
            cells.iter().enumerate().find_map(|(at, cell)| Some((at, status(cell)?)))
        else {
            return;
        };
        let ids = cells.iter().find_map(|cell| Some(self.subject(cell)?.0));
        let reason = cells[position + 1..].iter().filter(|cell| super::status::ids(cell).is_none());
        let reason = reason.copied().collect::<Vec<_>>().join(" ");
        self.claims.extend(ids.map(|ids| Claim { ids, said: Some(said), reason }));
        self.open = None;
    }

    /// The findings that `text` starts by naming, by id or by place, and what follows.
    fn subject<'t>(&mut self, text: &'t str) -> Option<(Ids, &'t str)> {
        if let Some(named) = ids(text) {
            return Some(named);
        }
        let before = |rest: &str| &text[..text.len() - rest.len()];
        let rest = after_separators(text).find(|rest| seems_located(before(rest))).unwrap_or("");
        let place = head(before(rest), 300);
        // A sentence that happens to cite a line is not an answer for it.
        if self.places.is_empty()
            || !place.split_whitespace().next()?.trim_end_matches(':').contains(['.', '/', ':'])
        {
            return None;
        }
        let mut citations = Citations::new(&mut self.paths, None);
        citations.read(place);
        let only_finding = |(at, _): &(Location, bool)| {
            let mut there = self.places.iter().filter(|(_, place)| place == at);
            there.next().filter(|_| there.next().is_none()).map(|(id, _)| id.number()..=id.number())
        };
        let cited = citations.finish();
        (!cited.is_empty()).then(|| (cited.iter().filter_map(only_finding).collect(), rest))
    }
}

fn is_label(line: &Line) -> bool {
    (line.is_heading() || line.body.ends_with([':', '*'])) && words(line.body).count() <= 4
}

/// Whether `line` belongs to what `first` began.
fn is_under(line: &Line, first: &Line) -> bool {
    match (line.kind, first.kind) {
        (Kind::Heading(level), Kind::Heading(own)) => level > own,
        (_, Kind::Heading(_)) => true,
        _ => line.indent > first.indent + 1 && !line.is_heading(),
    }
}
