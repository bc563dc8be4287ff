//! The status that a fixer or a judge gives a finding, and the ids it is given for.

use std::ops::RangeInclusive;

use super::numbers::{number, seems_located};
use super::words::{
    after_phrase, among, from_first_word, has_words, head, next_word, reason_after, skip_phrases,
    starts_with_phrase, words,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Said {
    /// Applied, or struck.
    Yes,
    /// Rejected, or kept.
    No,
    Hedge,
}

/// The `|`-separated phrases that a fixer or a judge answers with.
pub struct Vocabulary {
    pub yes: &'static str,
    pub no: &'static str,
    /// Words that may follow a status in the same breath: `fixed by ...`.
    pub joins: &'static str,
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
const FIELDS: &str = "status|resolution|outcome|result|ruling|decision|action|verdict|disposition";

pub struct Status<'a> {
    /// `None` for an echoed template, which says nothing.
    pub said: Option<Said>,
    pub reason: &'a str,
    /// Whether punctuation parts it from the reason, so that it cannot be the reason's first word.
    pub is_set_off: bool,
}

impl Vocabulary {
    fn leading<'a>(&self, text: &'a str) -> Option<(Said, &'a str)> {
        let no = after_phrase(text, self.no).map(|rest| (Said::No, rest));
        no.or_else(|| after_phrase(text, self.yes).map(|rest| (Said::Yes, rest)))
    }

    /// The status that `text` starts with.
    pub fn status<'a>(&self, text: &'a str) -> Option<Status<'a>> {
        let written = from_first_word(text);
        let lead = &text[..text.len() - written.len()];
        let text = from_first_word(skip_phrases(after_field(written).unwrap_or(written), FILLERS));
        let hedge =
            |is_set_off| Some(Status { said: Some(Said::Hedge), reason: written, is_set_off });
        let Some((said, rest)) = self.leading(text) else {
            let negated =
                after_phrase(text, "not|do not|dont|cannot|cant|could not|would not|never");
            let rest = after_phrase(text, HEDGES)
                .or(negated.filter(|rest| self.leading(skip_phrases(rest, FILLERS)).is_some()))?;
            let is_set_off = next_word(rest).is_empty() || self.leading(rest).is_some();
            // `F1 needs an empty list` is analysis, and must not contradict the answer below it.
            let is_doubt =
                starts_with_phrase(text, "maybe|perhaps|not sure|partially|skipped|deferred");
            return hedge(is_set_off).filter(|_| is_set_off || is_doubt);
        };
        if lead.ends_with("~~") || lead.contains("[ ]") {
            return None;
        }
        let bare = rest.trim_start_matches(['*', '_', '`', ']', ' ']);
        let alternative = after_phrase(bare, "or").or(bare.strip_prefix(['/', '|']));
        let other = |text| self.leading(from_first_word(text)).filter(|(other, _)| *other != said);
        let reason = reason_after(rest);
        if alternative.and_then(other).is_some() || is_placeholder(reason) {
            return Some(Status { said: None, reason: "", is_set_off: true });
        }
        let next = next_word(rest);
        let is_set_off = next.is_empty() || among(next, "because since");
        let names_findings = among(next, "findings fixes changes items") || ids(rest).is_some();
        let clause =
            head(reason, 80).split([',', ';', '.', ':', ')', '—', '–']).next().unwrap_or("");
        let clause = clause.split(" - ").next().unwrap_or(clause);
        let is_afterthought =
            has_words(clause) && words(clause).all(|word| among(word, AFTERTHOUGHTS));
        let is_reversed = other(skip_phrases(clause, "no|then|actually|and|but"))
            .is_some_and(|(_, rest)| !has_words(rest));
        if bare.starts_with('?')
            || is_afterthought
            || is_reversed
            || among(next, "if unless partially partly")
        {
            return hedge(true);
        }
        let is_compound =
            rest.strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        // `Fixed the leak` would lose its verb as `the leak`.
        let reason = if is_set_off { reason } else { text };
        (!is_compound
            && (is_set_off
                || names_findings
                || among(next, self.joins)
                || seems_located(head(rest, 80).split_whitespace().next().unwrap_or(""))))
        .then_some(Status { said: Some(said), reason, is_set_off })
    }

    /// What follows the status words that `text` starts with.
    pub fn after_status<'a>(&self, text: &'a str) -> Option<&'a str> {
        let text = skip_phrases(from_first_word(text), FILLERS);
        let hedged = after_phrase(text, HEDGES);
        self.leading(hedged.unwrap_or(text)).map(|(_, rest)| rest).or(hedged)
    }

    /// The status at the start of `text`, or set off after a title or a location.
    pub fn status_within<'a>(&self, text: &'a str) -> Option<Status<'a>> {
        self.status(text).or_else(|| {
            let later = after_separators(text).take(4).filter_map(|rest| self.status(rest));
            later.into_iter().find(|status| status.is_set_off)
        })
    }
}

/// What follows `Status:`.
pub fn after_field(text: &str) -> Option<&str> {
    let rest = after_phrase(from_first_word(text), FIELDS)?;
    next_word(rest).is_empty().then(|| from_first_word(rest))
}

/// `text` from each mark near its start that can part a title from a status.
pub fn after_separators(text: &str) -> impl Iterator<Item = &str> {
    let marks = head(text, 300).match_indices([':', '-', '—', '–', '→', '|', '(', ')', '[']);
    marks.filter_map(move |(at, mark)| {
        let (before, after) = (&text[..at], &text[at + mark.len()..]);
        let parts = match mark {
            ":" => !after.starts_with(|c: char| c.is_ascii_digit() || c == ':'),
            "-" | "(" | "[" => before.ends_with(' '),
            "–" => !after.starts_with(|c: char| c.is_ascii_digit()),
            ")" => !after.starts_with('/'),
            _ => true,
        };
        (parts && has_words(before)).then_some(after)
    })
}

/// `why`, `<reason>`, `...`: where a template shows that the reason goes.
pub fn is_placeholder(reason: &str) -> bool {
    let reason = head(reason, 120);
    let is_slot = reason.starts_with('<') && reason.trim_end_matches(['`', '.']).ends_with('>');
    let named = after_phrase(
        from_first_word(reason),
        "why|reason here|reason|your reason here|your reason|the reason|explanation",
    );
    is_slot
        || named.is_some_and(|rest| {
            !has_words(rest) || ids(skip_phrases(from_first_word(rest), "or|and")).is_some()
        })
}

/// The ids that `text` starts with (`F1`, `F1, F2 and F4`, `F1-F3`), and what follows them.
pub fn ids(text: &str) -> Option<(Vec<RangeInclusive<u32>>, &str)> {
    let text = text.strip_prefix("[x]").unwrap_or(text);
    let text = from_first_word(text);
    let named = after_phrase(text, "finding id|findings|finding|issue|id|for|both")
        .map_or(text, from_first_word);
    let numbered = || {
        named
            .strip_prefix(|c: char| c.is_ascii_digit())
            .map(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || ".) *".contains(c)))
    };
    let (first, mut rest) = id_range(named).or_else(|| id_range(numbered()?))?;
    let mut ranges = vec![first];
    loop {
        let bare = rest.trim_start_matches(is_decoration);
        let marked = bare.trim_start_matches([',', '&', '/', '+']);
        let joined = skip_phrases(marked, "and").trim_start_matches(is_decoration);
        let Some((range, after)) = id_range(joined) else {
            return Some((ranges, rest));
        };
        ranges.push(range);
        rest = after;
    }
}

fn is_decoration(c: char) -> bool {
    "*_`[] ".contains(c)
}

fn id(text: &str) -> Option<(u32, &str)> {
    number(text.strip_prefix(['F', 'f'])?).filter(|(_, rest)| {
        let is_file = rest
            .strip_prefix(['.', '/'])
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_lowercase() && c != 'f'));
        !rest.starts_with(|c: char| c.is_alphanumeric() || c == '\'' || c == '’') && !is_file
    })
}

fn id_range(text: &str) -> Option<(RangeInclusive<u32>, &str)> {
    let (first, rest) = id(text)?;
    let bare = rest.trim_start_matches(is_decoration);
    let dashed =
        ["...", "..", "-", "–", "—", "‑", "…"].iter().find_map(|dash| bare.strip_prefix(dash));
    let last = dashed.or_else(|| after_phrase(bare, "to|through|thru")).and_then(|end| {
        let is_glued = bare.len() == rest.len() && !end.starts_with(' ');
        let last = id(end.trim_start_matches(is_decoration))
            .or_else(|| number(end).filter(|_| is_glued))?;
        // In `F1 - F2 covers it`, the dash leads to a reason.
        (last.0 >= first && (is_glued || dashed.is_none() || next_word(last.1).is_empty()))
            .then_some(last)
    });
    let (last, rest) = last.unwrap_or((first, rest));
    Some((first..=last, rest))
}
