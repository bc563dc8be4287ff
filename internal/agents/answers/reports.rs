//! What those who give no verdict hand back: a fixer's status for each finding, a judge's ruling on
//! each, and an implementer's commit message.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::claims::{StatusClaim, read_claims};
use super::markdown::without_thinking;
use super::status::{Stance, Vocabulary, is_placeholder};
use super::words::{from_first_word, has_words, starts_with_phrase};
use crate::base::{FindingId, Location, secrets, text};

const FIXER: Vocabulary = Vocabulary {
    yes: "applied|fixed|done|addressed|resolved",
    no: "rejected|declined|not applied|not fixed|not addressed|not done|wont fix|will not fix|\
         wontfix|false positives|false positive",
    connectives: "the a an by in with via as it this and at using for both on per now too \
                  together here",
    may_be_fenced: true,
};

const JUDGE: Vocabulary = Vocabulary {
    yes: "strike|struck|stricken",
    no: "keep|kept",
    connectives: "",
    // A strike quoted from the change under review must not remove a finding.
    may_be_fenced: false,
};

/// One reason may be given for thousands of ids, and each gets a copy.
const LONGEST_REASON: usize = 4000;

/// A chain of duplicates that is this long is taken for a cycle.
const LONGEST_CHAIN: usize = 20;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixStatus {
    Applied,
    Rejected,
    /// Silence, a hedge or a contradiction.
    Unknown,
}

/// What a fixer says of one finding.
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

impl FixAnswer {
    /// Whether it says anything that can be recorded.
    pub fn is_clear(&self) -> bool {
        self.status != FixStatus::Unknown || self.duplicate_of.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JudgeRuling {
    Strike { reason: String },
    Keep,
}

/// What all the claims about one finding come to.
#[derive(Default)]
struct MergedClaim {
    stance: Option<Stance>,
    reason: Option<String>,
}

/// What a fix report says of each of `findings`. Every one of them has an entry.
pub fn read_report(
    text: &str,
    findings: &[(FindingId, Location)],
) -> BTreeMap<FindingId, FixAnswer> {
    let given: BTreeSet<u32> = findings.iter().map(|(id, _)| id.number()).collect();
    let mut merged = merge_claims(&read_claims(text, &FIXER, findings), &given);
    let mut answers = BTreeMap::new();
    for &number in &given {
        let claim = merged.remove(&number).unwrap_or_default();
        answers.insert(FindingId::F(number), fix_answer(number, claim));
    }
    for &number in &given {
        copy_status_of_original(&mut answers, FindingId::F(number));
    }
    answers
}

fn fix_answer(number: u32, claim: MergedClaim) -> FixAnswer {
    let status = match claim.stance {
        Some(Stance::Yes) => FixStatus::Applied,
        Some(Stance::No) => FixStatus::Rejected,
        Some(Stance::Hedge) | None => FixStatus::Unknown,
    };
    let words = claim.reason.as_deref().unwrap_or_default();
    let original = DUPLICATE.captures(words).and_then(|found| found[1].parse().ok());
    let test = TEST.captures(words).map(|found| found[1].trim().trim_matches('`').to_owned());
    FixAnswer {
        status,
        duplicate_of: original.filter(|original| *original != number).map(FindingId::F),
        test: test.filter(|name| !name.is_empty()),
        reason: claim.reason,
    }
}

/// Gives a duplicate the status of the finding that its chain ends at. In a cycle, it is no duplicate.
fn copy_status_of_original(answers: &mut BTreeMap<FindingId, FixAnswer>, id: FindingId) {
    let chain =
        std::iter::successors(answers.get(&id), |answer| answers.get(&answer.duplicate_of?));
    let statuses: Vec<FixStatus> = chain.take(LONGEST_CHAIN).map(|answer| answer.status).collect();
    let (Some(answer), Some(original)) = (answers.get_mut(&id), statuses.last()) else {
        return;
    };
    if statuses.len() == LONGEST_CHAIN {
        answer.duplicate_of = None;
    } else {
        answer.status = *original;
    }
}

/// The first few ids that a fix report answers although they are not among `findings`.
pub fn stray_ids(text: &str, findings: &[(FindingId, Location)]) -> Vec<FindingId> {
    let given: BTreeSet<u32> = findings.iter().map(|(id, _)| id.number()).collect();
    let mut stray = BTreeSet::new();
    for claim in read_claims(text, &FIXER, findings) {
        if claim.stance.is_some() {
            stray.extend(claim.ids.iter().flat_map(|range| [*range.start(), *range.end()]));
        }
    }
    stray.retain(|number| !given.contains(number) && (1..u32::MAX).contains(number));
    stray.into_iter().take(10).map(FindingId::F).collect()
}

/// The command in a fixer's last `tested: COMMAND` line.
pub fn tested_command_in(text: &str) -> Option<String> {
    static TESTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?im)^[ \t*_-]*tested[*_]*:[*_]*[ \t]*(\S.*)").expect("a valid pattern")
    });
    let text = without_thinking(text);
    let found = TESTED.captures_iter(&text).last()?;
    let line = found[1].trim();
    // In prose such as "`a` and `b`", each piece of code is a command.
    let quoted: Vec<&str> =
        line.split('`').skip(1).step_by(2).filter(|code| !code.is_empty()).collect();
    let command = if line.starts_with('`') { quoted.join(" && ") } else { line.to_owned() };
    let is_no_command = command.is_empty()
        || command.starts_with('<')
        || starts_with_phrase(&command, "none|nothing|no|not|command");
    if is_no_command { None } else { Some(command) }
}

/// The clear rulings of a judge on the findings it `heard`. Anything less has no entry.
pub fn read_rulings(text: &str, heard: &[FindingId]) -> BTreeMap<FindingId, JudgeRuling> {
    let given = heard.iter().map(|id| id.number()).collect();
    let mut rulings = BTreeMap::new();
    for (number, claim) in merge_claims(&read_claims(text, &JUDGE, &[]), &given) {
        let ruling = match (claim.stance, claim.reason) {
            (Some(Stance::Yes), Some(reason)) if is_firm(&reason) => JudgeRuling::Strike { reason },
            (Some(Stance::No), _) => JudgeRuling::Keep,
            _ => continue,
        };
        rulings.insert(FindingId::F(number), ruling);
    }
    rulings
}

fn is_firm(reason: &str) -> bool {
    const DOUBTS: &str = "maybe|perhaps|possibly|probably|not sure|unsure|i am not sure|\
        im not sure|if|unless|n a|tbd|todo";
    !is_placeholder(reason) && !starts_with_phrase(from_first_word(reason), DOUBTS)
}

/// What the claims come to for each given id that has any. Claims that differ are a hedge, and the
/// reason is the first that came with a status, or else the first of all.
fn merge_claims(claims: &[StatusClaim], given: &BTreeSet<u32>) -> BTreeMap<u32, MergedClaim> {
    let mut ordered: Vec<&StatusClaim> = claims.iter().collect();
    ordered.sort_by_key(|claim| claim.stance.is_none());
    let mut merged: BTreeMap<u32, MergedClaim> = BTreeMap::new();
    // An id is visited once for each kind of claim, so that many wide ranges cost no more than one.
    let mut unvisited_by_kind = BTreeMap::new();
    for claim in ordered {
        let mut reason = None;
        if has_words(&claim.reason) {
            reason = Some(text::clip(claim.reason.trim_end_matches([' ', '-']), LONGEST_REASON));
        }
        let kind = (claim.stance, reason.is_some());
        let unvisited = unvisited_by_kind.entry(kind).or_insert_with(|| given.clone());
        for range in &claim.ids {
            for number in unvisited.extract_if(range.clone(), |_| true) {
                let so_far = merged.entry(number).or_default();
                so_far.stance = match (so_far.stance, claim.stance) {
                    (Some(earlier), Some(now)) if earlier != now => Some(Stance::Hedge),
                    (earlier, now) => earlier.or(now),
                };
                if so_far.reason.is_none() {
                    so_far.reason.clone_from(&reason);
                }
            }
        }
    }
    merged
}

/// What follows a report's last `Commit message:`, or the code block there. `None` if it has none.
pub fn commit_message_in(report: &str) -> Option<String> {
    let report = without_thinking(report);
    let mut lines: Vec<&str> = report.lines().collect();
    let labelled = lines.iter().rposition(|line| after_commit_label(line).is_some())?;
    lines[labelled] = after_commit_label(lines[labelled])?;

    let mut lines = lines[labelled..].iter().skip_while(|line| line.trim().is_empty()).peekable();
    let is_fenced = lines.next_if(|line| line.trim_start().starts_with("```")).is_some();
    let subject = text::one_line(lines.next()?.trim().trim_matches('`'), 200);
    if subject.is_empty() {
        return None;
    }
    let body: Vec<&str> =
        lines.take_while(|line| !(is_fenced && line.starts_with("```"))).copied().collect();
    let body = text::printable(&text::clip(body.join("\n").trim(), 8000));
    Some(secrets::mask(format!("{subject}\n\n{body}").trim_end()))
}

/// The rest of a line that is `Commit message: ...` or `## Commit message`.
fn after_commit_label(line: &str) -> Option<&str> {
    const LABEL: &str = "commit message";
    let (label, rest) = line.trim_start_matches(['#', '*', ' ']).split_at_checked(LABEL.len())?;
    if !label.eq_ignore_ascii_case(LABEL) {
        return None;
    }
    let rest = rest.trim_start_matches('*').trim();
    if rest.is_empty() {
        return Some(rest);
    }
    Some(rest.strip_prefix(':')?.trim_start_matches('*'))
}
