//! A fixer's report and a judge's rulings: one answer for each finding.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::claims::{Claim, claims};
use super::lines::{Kind, lines};
use super::objects::{member, text_of};
use super::status::{Said, Vocabulary, ids, is_placeholder};
use super::thinking::visible;
use super::words::{from_first_word, has_words, starts_with_phrase};
use crate::base::text::clip;
use crate::base::{FindingId, Location};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixStatus {
    Applied,
    Rejected,
    /// Silence, a hedge or a contradiction.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixAnswer {
    pub status: FixStatus,
    /// The fixer's words, without the id and the status.
    pub reason: Option<String>,
    /// The finding that it calls the same defect.
    pub duplicate_of: Option<FindingId>,
    /// The name in `[test: NAME]`.
    pub test: Option<String>,
}

static DUPLICATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)^(?:\S+:\d+)?\W*(?:(?:as|is) )?(?:a )?dup(?:licate|e)?s?(?: of)?\W+F(\d{1,9})\b",
    )
    .expect("a valid pattern")
});
/// A name may have brackets of its own, as in `test_sum[empty]`.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\[test:((?:[^\[\]\n]|\[(?:[^\[\]\n]|\[[^\[\]\n]*\])*\])+)\]")
        .expect("a valid pattern")
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JudgeRuling {
    Strike { reason: String },
    Keep,
}

const FIXER: Vocabulary = Vocabulary {
    yes: "applied|fixed|done|addressed|resolved",
    no: "rejected|declined|not applied|not fixed|not addressed|not done|wont fix|will not fix|\
         wontfix|false positives|false positive",
    joins: "the a an by in with via as it this and at using for both on per now too together here",
    may_be_fenced: true,
};
const JUDGE: Vocabulary = Vocabulary {
    yes: "strike|struck|stricken",
    no: "keep|kept",
    joins: "",
    // A strike quoted from the change under review must not remove a finding.
    may_be_fenced: false,
};
/// One reason may be given for thousands of ids, and each gets a copy.
const LONGEST_REASON: usize = 4000;

/// What a fix report says of each of `findings`. Every one of them has an entry.
pub fn read_report(
    text: &str,
    findings: &[(FindingId, Location)],
) -> BTreeMap<FindingId, FixAnswer> {
    let given: BTreeSet<u32> = findings.iter().map(|(id, _)| id.number()).collect();
    let mut heard = settle(&read(text, &FIXER, findings), &given);
    let answer = |id| {
        let (said, reason) = heard.remove(&id).unwrap_or_default();
        let status = match said {
            Some(Said::Yes) => FixStatus::Applied,
            Some(Said::No) => FixStatus::Rejected,
            Some(Said::Hedge) | None => FixStatus::Unknown,
        };
        let words = reason.as_deref().unwrap_or_default();
        let original = DUPLICATE.captures(words).and_then(|it| it[1].parse().ok());
        let test = TEST.captures(words).map(|it| it[1].trim().trim_matches('`').to_owned());
        let (duplicate_of, test) =
            (original.filter(|it| *it != id).map(FindingId::F), test.filter(|it| !it.is_empty()));
        (FindingId::F(id), FixAnswer { status, reason, duplicate_of, test })
    };
    let mut answers: BTreeMap<FindingId, FixAnswer> = given.into_iter().map(answer).collect();
    for id in Vec::from_iter(answers.keys().copied()) {
        take_after_original(&mut answers, id);
    }
    answers
}

/// Gives a duplicate the status of the finding that it comes to. In a ring, none is a duplicate.
fn take_after_original(answers: &mut BTreeMap<FindingId, FixAnswer>, id: FindingId) {
    const LONGEST_CHAIN: usize = 20;
    let chain = std::iter::successors(answers.get(&id), |it| answers.get(&it.duplicate_of?));
    let (length, status) = (1..=LONGEST_CHAIN).zip(chain.map(|it| it.status)).last().unzip();
    if let Some((answer, status)) = answers.get_mut(&id).zip(status) {
        match length {
            Some(LONGEST_CHAIN) => answer.duplicate_of = None,
            _ => answer.status = status,
        }
    }
}

/// The first few ids that a fix report answers although they are not among `findings`.
pub fn stray_ids(text: &str, findings: &[(FindingId, Location)]) -> Vec<FindingId> {
    let given: BTreeSet<u32> = findings.iter().map(|(id, _)| id.number()).collect();
    let claims = read(text, &FIXER, findings).into_iter().filter(|claim| claim.said.is_some());
    let ends = claims.flat_map(|claim| claim.ids).flat_map(|range| [*range.start(), *range.end()]);
    let stray =
        BTreeSet::from_iter(ends.filter(|id| !given.contains(id) && (1..u32::MAX).contains(id)));
    stray.into_iter().take(10).map(FindingId::F).collect()
}

/// The clear rulings of a judge on the findings it `heard`. Anything less has no entry.
pub fn read_rulings(text: &str, heard: &[FindingId]) -> BTreeMap<FindingId, JudgeRuling> {
    let given = heard.iter().map(|id| id.number()).collect();
    let is_firm = |reason: &str| {
        let doubts = "maybe|perhaps|possibly|probably|not sure|unsure|i am not sure|im not sure|if|unless|n a|tbd|todo";
        !is_placeholder(reason) && !starts_with_phrase(from_first_word(reason), doubts)
    };
    let ruling = |(id, answer)| match answer {
        (Some(Said::Yes), Some::<String>(reason)) if is_firm(&reason) => {
            Some((FindingId::F(id), JudgeRuling::Strike { reason }))
        }
        (Some(Said::No), _) => Some((FindingId::F(id), JudgeRuling::Keep)),
        _ => None,
    };
    settle(&read(text, &JUDGE, &[]), &given).into_iter().filter_map(ruling).collect()
}

fn read(text: &str, vocabulary: &Vocabulary, places: &[(FindingId, Location)]) -> Vec<Claim> {
    let read = |text: &str| {
        let mut written = String::new();
        let text = serde_json::from_str(text).map_or(text, |json| {
            write_as_lines(&json, "", &mut written);
            &written
        });
        claims(&lines(text), vocabulary, places)
    };
    let text = visible(text);
    let (found, lines) = (read(&text), lines(&text));
    let is_all_fenced = lines.iter().all(|line| line.kind == Kind::Fenced);
    if !(vocabulary.may_be_fenced || is_all_fenced)
        || found.iter().any(|claim| claim.said.is_some())
    {
        return found;
    }
    let inside =
        lines.iter().filter(|line| line.kind == Kind::Fenced && !line.text.starts_with("```"));
    read(&inside.flat_map(|line| [line.text, "\n"]).collect::<String>())
}

/// Writes JSON answers as `F1: applied - why` lines. `key` is the one that `json` stands under.
fn write_as_lines(json: &Value, key: &str, out: &mut String) {
    let mut write = |first: &str, second: &str, reason: &str| {
        out.extend([&format!("- {first}: {second} - {reason}").replace(['\n', '\r'], " "), "\n"]);
    };
    let key = if key.len() <= 60 { key } else { "" };
    match json {
        Value::Array(elements) => {
            elements.iter().for_each(|element| write_as_lines(element, key, out))
        }
        Value::Object(fields) => {
            let text = |keys| member(fields, keys).map(text_of);
            let place = || {
                Some(format!("`{}:{}`", text("file path")?, text("line")?))
                    .or_else(|| text("location"))
            };
            let subject =
                text("id findingid finding ids").filter(|id| ids(id).is_some()).or_else(place);
            let status = text("status resolution outcome result ruling decision action verdict");
            let reason =
                text("reason why rationale explanation note details comment").unwrap_or_default();
            match (subject, status) {
                (Some(subject), Some(status)) => write(&subject, &status, &reason),
                (None, Some(status)) if ids(key).is_some() || key.contains(':') => {
                    write(key, &status, &reason)
                }
                (Some(subject), None) => write(&subject, key, &reason),
                _ => fields.iter().for_each(|(key, value)| write_as_lines(value, key, out)),
            }
        }
        Value::String(text) if ids(key).is_some() || key.contains(':') => write(key, text, ""),
        Value::String(text) if ids(text).is_some_and(|(_, rest)| !has_words(rest)) => {
            write(text, key, "")
        }
        Value::String(text) if ids(text).is_some() => {
            out.extend(["- ", &text.replace('\n', " "), "\n"])
        }
        _ => {}
    }
}

/// What the claims come to for each given id that has any: claims that differ are a hedge.
fn settle(
    claims: &[Claim],
    given: &BTreeSet<u32>,
) -> BTreeMap<u32, (Option<Said>, Option<String>)> {
    let mut settled: BTreeMap<u32, (Option<Said>, Option<String>)> = BTreeMap::new();
    // An id is visited once for each kind of claim, so that many wide ranges cost no more than one.
    let mut unvisited = BTreeMap::new();
    let (with_status, without): (Vec<_>, Vec<_>) =
        claims.iter().partition(|claim| claim.said.is_some());
    for claim in with_status.into_iter().chain(without) {
        let reason = has_words(&claim.reason)
            .then(|| clip(claim.reason.trim_end_matches([' ', '-']), LONGEST_REASON));
        let left = unvisited.entry((claim.said, reason.is_some())).or_insert_with(|| given.clone());
        for range in &claim.ids {
            for id in left.extract_if(range.clone(), |_| true) {
                let (said, first_reason) = settled.entry(id).or_default();
                *said = match (*said, claim.said) {
                    (Some(earlier), Some(now)) if earlier != now => Some(Said::Hedge),
                    (earlier, now) => earlier.or(now),
                };
                *first_reason = first_reason.take().or_else(|| reason.clone());
            }
        }
    }
    settled
}
