//! The status that a fixer or a judge gives a finding, and the ids that it is given for.

use std::ops::RangeInclusive;

use super::citations::seems_located;
use super::words::{
    after_phrase, from_first_word, has_words, head, is_one_of, next_word, reason_after,
    skip_phrases, split_number, starts_with_digit, starts_with_phrase, up_to, words,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stance {
    /// Applied, or struck.
    Yes,
    /// Rejected, or kept.
    No,
    Hedge,
}

/// The words that a fixer or a judge answers with.
pub struct Vocabulary {
    /// Phrases, separated by `|`.
    pub yes: &'static str,
    pub no: &'static str,
    /// Words that may follow a status without punctuation: `fixed by ...`.
    pub connectives: &'static str,
    /// Whether a fence amid chat is read when nothing outside it answers.
    pub may_be_fenced: bool,
}

const FILLERS: &str =
    "is|was|are|were|has|have|been|now|both|all|fully|also|i|ive|a|finding|findings|fix|fixes";
const HEDGES: &str = "partially|partly|partial|probably|possibly|maybe|perhaps|mostly|likely|\
    tentatively|not sure|unsure|unclear|uncertain|skipped|deferred|already|in part|in progress|\
    should be|might|may be|think|attempted|todo|pending|needs|not yet|lean|leaning";
/// A clause made of these alone takes back the status before it.
const AFTERTHOUGHTS: &str = "partially partly partial probably possibly maybe perhaps mostly likely \
    hopefully tentatively i im am think hope believe guess but only in part not sure yet sort kind of \
    though unsure";

pub struct StatedStatus<'a> {
    /// `None` for an echoed template, which says nothing.
    pub stance: Option<Stance>,
    pub reason: &'a str,
    /// Whether punctuation separates it from the reason, so that it cannot be the reason's first word.
    pub is_set_off: bool,
}

impl<'a> StatedStatus<'a> {
    fn hedge(reason: &'a str, is_set_off: bool) -> Self {
        Self { stance: Some(Stance::Hedge), reason, is_set_off }
    }
}

impl Vocabulary {
    /// The status that `line` starts with.
    pub fn status<'a>(&self, line: &'a str) -> Option<StatedStatus<'a>> {
        let written = from_first_word(line);
        let text = skip_phrases(after_status_label(written).unwrap_or(written), FILLERS);
        let text = from_first_word(text);
        let Some((stance, rest)) = self.split_stance(text) else {
            return self.leading_hedge(text, written);
        };
        let marks = up_to(line, written);
        if marks.ends_with("~~") || marks.contains("[ ]") {
            return None;
        }
        if self.echoes_template(stance, rest) {
            return Some(StatedStatus { stance: None, reason: "", is_set_off: true });
        }
        if self.is_taken_back(stance, rest) {
            return Some(StatedStatus::hedge(written, true));
        }
        // `fixed-size buffer`
        if rest.strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_alphabetic)) {
            return None;
        }
        let next = next_word(rest);
        if next.is_empty() || is_one_of(next, "because since") {
            let reason = reason_after(rest);
            return Some(StatedStatus { stance: Some(stance), reason, is_set_off: true });
        }
        // `Fixed the leak` is a status, but `rejected tokens are logged` is not.
        let is_verb = is_one_of(next, self.connectives)
            || is_one_of(next, "findings fixes changes items")
            || split_ids(rest).is_some()
            || seems_located(head(rest, 80).split_whitespace().next().unwrap_or(""));
        if !is_verb {
            return None;
        }
        // The reason keeps its verb, or it would be only `the leak`.
        Some(StatedStatus { stance: Some(stance), reason: text, is_set_off: false })
    }

    /// The status at the start of `text`, or set off after a title or a location.
    pub fn status_within<'a>(&self, text: &'a str) -> Option<StatedStatus<'a>> {
        if let Some(status) = self.status(text) {
            return Some(status);
        }
        let mut later = after_separators(text).take(4).filter_map(|rest| self.status(rest));
        later.find(|status| status.is_set_off)
    }

    /// What follows the status words that `text` starts with.
    pub fn after_status<'a>(&self, text: &'a str) -> Option<&'a str> {
        let text = skip_phrases(from_first_word(text), FILLERS);
        let after_hedge = after_phrase(text, HEDGES);
        match self.split_stance(after_hedge.unwrap_or(text)) {
            Some((_, rest)) => Some(rest),
            None => after_hedge,
        }
    }

    /// The yes or no that `text` starts with, and what follows it.
    fn split_stance<'a>(&self, text: &'a str) -> Option<(Stance, &'a str)> {
        if let Some(rest) = after_phrase(text, self.no) {
            return Some((Stance::No, rest));
        }
        Some((Stance::Yes, after_phrase(text, self.yes)?))
    }

    /// What follows the opposite of `stance`, if `text` starts with that.
    fn after_opposite<'a>(&self, stance: Stance, text: &'a str) -> Option<&'a str> {
        let (other, rest) = self.split_stance(from_first_word(text))?;
        if other == stance { None } else { Some(rest) }
    }

    /// `probably fixed`, `skipped` or `not rejected` at the start of `text`.
    fn leading_hedge<'a>(&self, text: &str, reason: &'a str) -> Option<StatedStatus<'a>> {
        let rest = match after_phrase(text, HEDGES) {
            Some(rest) => rest,
            None => after_phrase(text, "not|do not|dont|cannot|cant|could not|would not|never")
                .filter(|rest| self.split_stance(skip_phrases(rest, FILLERS)).is_some())?,
        };
        let is_set_off = next_word(rest).is_empty() || self.split_stance(rest).is_some();
        // `F1 needs an empty list` is analysis, and must not contradict the answer below it.
        let is_doubt =
            starts_with_phrase(text, "maybe|perhaps|not sure|partially|skipped|deferred");
        if is_set_off || is_doubt { Some(StatedStatus::hedge(reason, is_set_off)) } else { None }
    }

    /// Whether `rest` makes the status before it `applied / rejected` or `applied - <reason>`.
    fn echoes_template(&self, stance: Stance, rest: &str) -> bool {
        let bare = rest.trim_start_matches(AFTER_STATUS);
        let alternative = after_phrase(bare, "or").or(bare.strip_prefix(['/', '|']));
        alternative.is_some_and(|other| self.after_opposite(stance, other).is_some())
            || is_placeholder(reason_after(rest))
    }

    /// Whether `rest` takes back the status before it: `fixed?`, `fixed, I think`, `fixed if ...`,
    /// or `applied, then rejected`.
    fn is_taken_back(&self, stance: Stance, rest: &str) -> bool {
        let reason = head(reason_after(rest), 80);
        let clause = reason.split([',', ';', '.', ':', ')', '—', '–']).next().unwrap_or("");
        let clause = clause.split(" - ").next().unwrap_or(clause);
        let is_afterthought =
            has_words(clause) && words(clause).all(|word| is_one_of(word, AFTERTHOUGHTS));
        let reversal =
            self.after_opposite(stance, skip_phrases(clause, "no|then|actually|and|but"));
        rest.trim_start_matches(AFTER_STATUS).starts_with('?')
            || is_afterthought
            || reversal.is_some_and(|rest| !has_words(rest))
            || is_one_of(next_word(rest), "if unless partially partly")
    }
}

/// Markup that may close around a status.
const AFTER_STATUS: [char; 5] = ['*', '_', '`', ']', ' '];

/// What follows `Status:`.
pub fn after_status_label(text: &str) -> Option<&str> {
    const LABELS: &str =
        "status|resolution|outcome|result|ruling|decision|action|verdict|disposition";
    let rest = after_phrase(from_first_word(text), LABELS)?;
    if next_word(rest).is_empty() { Some(from_first_word(rest)) } else { None }
}

/// `text` from each mark near its start that can separate a title from a status.
pub fn after_separators(text: &str) -> impl Iterator<Item = &str> {
    let marks = head(text, 300).match_indices([':', '-', '—', '–', '→', '|', '(', ')', '[']);
    marks.filter_map(move |(position, mark)| {
        let before = &text[..position];
        let after = &text[position + mark.len()..];
        // Not the marks inside `a.rs:12`, `a::b`, `half-open`, `f(x)`, `1–2` or `(shop)/cart`.
        let separates = match mark {
            ":" => !starts_with_digit(after) && !after.starts_with(':'),
            "-" | "(" | "[" => before.ends_with(' '),
            "–" => !starts_with_digit(after),
            ")" => !after.starts_with('/'),
            _ => true,
        };
        if separates && has_words(before) { Some(after) } else { None }
    })
}

/// `why`, `<reason>`, `...`: where a template shows that the reason goes.
pub fn is_placeholder(reason: &str) -> bool {
    const NAMES: &str =
        "why|reason here|reason|your reason here|your reason|the reason|explanation";
    let reason = head(reason, 120);
    if reason.starts_with('<') && reason.trim_end_matches(['`', '.']).ends_with('>') {
        return true;
    }
    let Some(rest) = after_phrase(from_first_word(reason), NAMES) else {
        return false;
    };
    !has_words(rest) || split_ids(skip_phrases(from_first_word(rest), "or|and")).is_some()
}

/// The numbers of some findings: `F1, F3-F5` is `[1..=1, 3..=5]`.
pub type IdRanges = Vec<RangeInclusive<u32>>;

/// Markup that may stand around an id.
const AROUND_ID: [char; 6] = ['*', '_', '`', '[', ']', ' '];

/// The ids that `text` starts with (`F1`, `F1, F2 and F4`, `F1-F3`), and what follows them.
pub fn split_ids(text: &str) -> Option<(IdRanges, &str)> {
    let mut text = from_first_word(text.strip_prefix("[x]").unwrap_or(text));
    if let Some(rest) = after_phrase(text, "finding id|findings|finding|issue|id|for|both") {
        text = from_first_word(rest);
    }
    // `1. F1`
    if starts_with_digit(text) {
        text = text.trim_start_matches(|c: char| c.is_ascii_digit() || ".) *".contains(c));
    }
    let (first, mut rest) = split_id_range(text)?;
    let mut ranges = vec![first];
    loop {
        let next = rest.trim_start_matches(AROUND_ID).trim_start_matches([',', '&', '/', '+']);
        let next = skip_phrases(next, "and").trim_start_matches(AROUND_ID);
        let Some((range, after)) = split_id_range(next) else {
            return Some((ranges, rest));
        };
        ranges.push(range);
        rest = after;
    }
}

/// `F1`, but not `F1's`, `f32x4` or `f1.py`.
fn split_id(text: &str) -> Option<(u32, &str)> {
    let (number, rest) = split_number(text.strip_prefix(['F', 'f'])?)?;
    let goes_on = rest.starts_with(|c: char| c.is_alphanumeric() || c == '\'' || c == '’');
    let is_file = rest
        .strip_prefix(['.', '/'])
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_lowercase() && c != 'f'));
    if goes_on || is_file { None } else { Some((number, rest)) }
}

fn split_id_range(text: &str) -> Option<(RangeInclusive<u32>, &str)> {
    let (first, rest) = split_id(text)?;
    match split_range_end(rest) {
        Some((last, after)) if last >= first => Some((first..=last, after)),
        _ => Some((first..=first, rest)),
    }
}

/// The `-F3`, `-3` or ` through F3` that `text` starts with, as a number and what follows it.
fn split_range_end(text: &str) -> Option<(u32, &str)> {
    const DASHES: [&str; 7] = ["...", "..", "-", "–", "—", "‑", "…"];
    let bare = text.trim_start_matches(AROUND_ID);
    let after_dash = DASHES.iter().find_map(|dash| bare.strip_prefix(dash));
    let end = after_dash.or_else(|| after_phrase(bare, "to|through|thru"))?;
    let id = split_id(end.trim_start_matches(AROUND_ID));
    let is_unspaced = bare.len() == text.len() && !end.starts_with(' ');
    if is_unspaced {
        return id.or_else(|| split_number(end));
    }
    let (last, rest) = id?;
    // In `F1 - F2 covers it`, the dash leads to a reason.
    if after_dash.is_some() && !next_word(rest).is_empty() {
        return None;
    }
    Some((last, rest))
}
