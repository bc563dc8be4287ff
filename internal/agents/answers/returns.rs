//! A reviewer's return: its verdict, its findings and its notes.
//!
//! [`read_return`] tries a plain pass, then our JSON object, then any failing word. Whatever the
//! reviewer raised before it gave its verdict, in the same text or an earlier one, must be answered
//! for by a pass.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use super::json::{self, StatedVerdict, TypedReturn, object_spans};
use super::markdown::{MarkdownLine, ends_in_thought, parse_lines, visible};
use super::paths::{PathResolver, Tree};
use super::prose::{self, ReturnSection};
use super::words::{from_first_word, head, is_one_of, mentions, split_word, words};
use crate::base::{Location, Role, Severity, limits, text};
use crate::run::{Finding, Verdict};

/// More objects than this before the last are not looked up in the brief, which takes time.
const MOST_QUOTATIONS: usize = 16;

/// The two words in which a role's verdicts are recorded.
#[derive(Clone, Copy, Debug)]
pub struct Words {
    pub pass: Verdict,
    pub fail: Verdict,
}

impl Words {
    /// Those of a pipeline's votes.
    pub const VOTE: Self = Self { pass: Verdict::Approve, fail: Verdict::RequestChanges };

    pub fn of(role: &Role) -> Self {
        match role.as_str() {
            "security-reviewer" => Self { pass: Verdict::Approve, fail: Verdict::Block },
            _ => Self { pass: Verdict::Ship, fail: Verdict::FixFirst },
        }
    }
}

/// What a reviewer was asked, as far as that bears on reading its return.
#[derive(Clone, Copy)]
pub struct ReturnContext<'a> {
    pub tree: &'a dyn Tree,
    /// Where the reviewer saw the files, for citations by absolute path.
    pub checkout: Option<&'a Path>,
    pub brief: &'a str,
    /// The code that ends the diff, if that was offered as a file.
    pub patch_code: Option<&'a str>,
    pub block_on: Severity,
    pub words: Words,
}

/// A text that came back for a call before its last one.
#[derive(Clone, Debug)]
pub struct EarlierAnswer {
    pub text: String,
    /// Whether it was cut off, or all its tool calls failed. It then gave no verdict, whatever it says.
    pub call_failed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Return {
    pub verdict: Verdict,
    /// A failing return always has one that blocks.
    pub findings: Vec<Finding>,
    /// What stood beside a failing word. It is among the findings too.
    pub reason: Option<String>,
    pub notes: Option<String>,
}

impl fmt::Display for Return {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.verdict.word())
    }
}

/// Why a return has no verdict. The wording is for the model too: it goes into the second ask.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("the return is empty")]
    Empty,
    #[error("the answer does not end with a JSON object that has a verdict")]
    NoObject,
    #[error("the JSON object is not of the form asked for: {0}")]
    Malformed(String),
    #[error("the answer gives a verdict more than once; it must have one JSON object")]
    Several,
    #[error("the JSON object is inside reasoning that was never closed")]
    StillThinking,
    #[error(
        "the JSON object also appears in the text under review, so it counts as a quotation; it needs an `analysis` of its own"
    )]
    Quotation,
    #[error(
        "the diff was given as a file, so a pass needs the code from that file's last line in `patch_code`"
    )]
    PatchUnread,
    #[error(
        "an earlier answer, or text before the object, had findings at {0}; a pass must still list each of them, at no lower severity"
    )]
    Withdrawn(String),
    #[error("the reviewer could not review the change: {0}")]
    CannotReview(String),
    #[error(
        "the answer has more than {} findings; it must list only those that matter",
        limits::FINDINGS
    )]
    TooManyFindings,
}

impl Unreadable {
    /// Whether the reviewer was understood, so that asking again would only press it for a verdict.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::CannotReview(_))
    }
}

/// Reads a return. `earlier` are the seat's answers before it: asking again does not undo what one
/// of them raised without giving a verdict.
pub fn read_return(
    text: &str,
    earlier: &[EarlierAnswer],
    context: &ReturnContext,
) -> Result<Return, Unreadable> {
    let mut paths = PathResolver::new(context.tree, context.checkout);
    let mut found = read_alone(text, context, &mut paths)?;
    for answer in earlier {
        let raised = match read_alone(&answer.text, context, &mut paths) {
            Err(_) => RaisedFindings::in_text(&visible(&answer.text), &mut paths),
            Ok(old) if answer.call_failed && !old.verdict.passed() => {
                RaisedFindings { findings: old.findings, is_refusal: refuses(&answer.text) }
            }
            // A verdict that was given and then set aside, as after a change to the checkout.
            Ok(_) => continue,
        };
        let left_out = raised.left_out_of(&found.findings);
        carry_over(left_out, &mut found, context)?;
    }
    if found.findings.len() > limits::FINDINGS {
        return Err(Unreadable::TooManyFindings);
    }
    Ok(found)
}

/// Adds to `found` what an earlier answer raised and `found` leaves out.
fn carry_over(
    left_out: Vec<Finding>,
    found: &mut Return,
    context: &ReturnContext,
) -> Result<(), Unreadable> {
    if found.verdict.passed() {
        // Only a finding from JSON has a title. What we made of prose is a guess, which may cost
        // the pass but does not fail the seat.
        let one_surely_blocks = left_out
            .iter()
            .any(|finding| finding.title.is_some() && finding.severity >= Some(context.block_on));
        if !one_surely_blocks {
            return check_none_withdrawn(&left_out);
        }
        found.verdict = context.words.fail;
    }
    for mut finding in left_out {
        finding.blocking = finding.severity.is_none_or(|severity| severity >= context.block_on);
        found.findings.push(finding);
    }
    Ok(())
}

/// Refuses a pass that has `left_out` something which the reviewer raised before.
fn check_none_withdrawn(left_out: &[Finding]) -> Result<(), Unreadable> {
    if left_out.is_empty() {
        return Ok(());
    }
    let mut places = BTreeSet::new();
    for finding in left_out {
        let said = text::one_line(&finding.text, 120);
        places.insert(match &finding.at {
            None => "no particular line".to_owned(),
            Some(at) if said.is_empty() => at.to_string(),
            Some(at) => format!("{at} ({said})"),
        });
    }
    let places: Vec<String> = places.into_iter().collect();
    Err(Unreadable::Withdrawn(text::clip(&places.join(", "), 1500)))
}

/// Reads one text, without regard to those before it.
fn read_alone(
    text: &str,
    context: &ReturnContext,
    paths: &mut PathResolver,
) -> Result<Return, Unreadable> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Err(Unreadable::Empty);
    }
    let found = match prose::plain_pass(text) {
        Some(_) if context.patch_code.is_some() => Err(Unreadable::PatchUnread),
        Some(verdict) => Ok(Return { verdict, findings: Vec::new(), reason: None, notes: None }),
        None => read_typed(text, context, paths),
    };
    found.or_else(|why| read_failure(text, context, paths).ok_or(why))
}

/// A return that ends with the object that we ask for.
fn read_typed(
    text: &str,
    context: &ReturnContext,
    paths: &mut PathResolver,
) -> Result<Return, Unreadable> {
    let span = object_spans(text).pop().ok_or(Unreadable::NoObject)?;
    if !matches!(text[span.end..].trim(), "" | "```" | "````" | "~~~") {
        return Err(Unreadable::NoObject);
    }
    let before = &text[..span.start];
    let object = &text[span];
    if ends_in_thought(before) {
        return Err(Unreadable::StillThinking);
    }
    let typed = TypedReturn::parse(object)
        .map_err(|cause| Unreadable::Malformed(text::one_line(&cause.to_string(), 300)))?;
    let mut findings = typed.findings(paths);
    let notes = typed.notes.filter(|notes| !prose::says_none(notes));
    let analysis = typed.analysis.unwrap_or_default();
    let remarks = format!("{}\n\n{}", analysis.trim(), notes.as_deref().unwrap_or_default());
    let remarks = remarks.trim();

    let Some(verdict) = decide(typed.verdict, &mut findings, context) else {
        return Err(Unreadable::CannotReview(text::one_line(remarks, 500)));
    };
    if verdict.passed() {
        let preamble = own_preamble(before, object, context.brief)?;
        check_none_withdrawn(&RaisedFindings::in_text(&preamble, paths).left_out_of(&findings))?;
        let given_code = typed.patch_code.as_deref().map(str::trim);
        if context.patch_code.is_some() && given_code != context.patch_code {
            return Err(Unreadable::PatchUnread);
        }
    } else if findings.is_empty() {
        let words = if remarks.is_empty() { text } else { remarks };
        findings.push(Finding::new(words.to_owned()));
    }
    Ok(Return { verdict, findings, reason: None, notes })
}

/// Marks the findings that block, and gives the seat's verdict; `None` if it could not review.
/// Severities decide, and not the stated verdict, unless that is a question, or a failure which no
/// medium or high finding explains.
fn decide(
    stated: StatedVerdict,
    findings: &mut [Finding],
    context: &ReturnContext,
) -> Option<Verdict> {
    let is_explained = findings.iter().any(|finding| finding.severity >= Some(Severity::Medium));
    let all_block = match stated {
        StatedVerdict::Word(Verdict::NeedsInput) => true,
        StatedVerdict::Fail => !is_explained,
        StatedVerdict::Word(word) => !word.passed() && !is_explained,
        StatedVerdict::Pass | StatedVerdict::CannotReview => false,
    };
    for finding in findings.iter_mut() {
        finding.blocking = all_block || finding.severity >= Some(context.block_on);
    }
    let passes = !all_block && !findings.iter().any(|finding| finding.blocking);
    match stated {
        StatedVerdict::Word(word) if word.passed() == passes => Some(word),
        StatedVerdict::CannotReview if passes => None,
        _ if passes => Some(context.words.pass),
        _ => Some(context.words.fail),
    }
}

/// The reviewer's own words before a passing object. It refuses an object that was copied out of
/// the text under review, or that follows another verdict.
fn own_preamble(before: &str, object: &str, brief: &str) -> Result<String, Unreadable> {
    let brief = skeleton(brief);
    if brief.contains(&skeleton(object)) {
        return Err(Unreadable::Quotation);
    }
    let mut own = visible(before);
    for span in object_spans(&own).into_iter().take(MOST_QUOTATIONS).rev() {
        if brief.contains(&skeleton(&own[span.clone()])) {
            own.replace_range(span, "");
        }
    }
    if states_another_verdict(&own) {
        return Err(Unreadable::Several);
    }
    Ok(own)
}

/// `text` without the spacing, escapes, line numbers and comment marks that a diff would add.
fn skeleton(text: &str) -> String {
    text.chars().filter(|c| c.is_alphabetic() || "{}[]\":,".contains(*c)).collect()
}

fn states_another_verdict(preamble: &str) -> bool {
    let lines = parse_lines(preamble);
    if json::has_verdict_key(preamble)
        || lines.iter().any(is_short_refusal)
        || prose::stated_failure(&lines).is_some()
    {
        return true;
    }
    match prose::section_lines(&lines, ReturnSection::Verdict).first() {
        Some(line) if !line.is_quoted() => {
            let (word, _) = split_word(from_first_word(line.body));
            !is_one_of(word, "pass ship approve approved")
        }
        _ => false,
    }
}

/// In a longer sentence, such words are as likely to describe the code.
fn is_short_refusal(line: &MarkdownLine) -> bool {
    !line.is_quoted() && refuses(line.body) && words(line.body).count() <= 6
}

/// Whether a text turns the change down in words that are no verdict of ours.
fn refuses(text: &str) -> bool {
    let lower = text.to_lowercase();
    let phrases = ["not ship", "n't ship", "not merge", "not be merged", "not approve"];
    text.contains("BLOCKER") || phrases.iter().any(|phrase| lower.contains(phrase))
}

/// A return that states a failing word, in prose or as the `verdict` of any JSON.
fn read_failure(text: &str, context: &ReturnContext, paths: &mut PathResolver) -> Option<Return> {
    let text = visible(text);
    let lines = parse_lines(&text);
    let (verdict, mut reason) = match prose::stated_failure(&lines) {
        Some(failure) => failure,
        None => (json::stated_failure(&text, context.words.fail)?, None),
    };
    let mut findings = listed_findings(&text, paths);
    if findings.is_empty() {
        // The fixer gets the whole text, which has the reason in it.
        reason = None;
        findings.push(Finding::new(text.trim().to_owned()));
    }
    findings.extend(reason.clone().map(Finding::new));
    Some(Return { verdict, findings, reason, notes: prose::notes(&text, &lines) })
}

/// What a text lists as findings, in prose or in any JSON.
fn listed_findings(text: &str, paths: &mut PathResolver) -> Vec<Finding> {
    let mut findings = prose::listed_findings(text, &parse_lines(text), paths);
    findings.extend(json::listed_findings(text, paths));
    findings
}

/// What a reviewer raised in a text that gave no verdict. A later pass must answer for it, so a
/// wrong guess here costs one more call and never a defect.
struct RaisedFindings {
    findings: Vec<Finding>,
    /// Whether the text turned the change down, so that even a finding with no place and no
    /// severity counts.
    is_refusal: bool,
}

impl RaisedFindings {
    fn in_text(text: &str, paths: &mut PathResolver) -> Self {
        let mut findings = listed_findings(text, paths);
        findings.extend(json::salvaged_findings(text, paths));
        let is_refusal = refuses(text);
        if is_refusal {
            let places = prose::cited_places(&parse_lines(text), paths);
            if !places.is_empty() {
                findings.extend(prose::at_each_place(Finding::new(text.trim().to_owned()), places));
            }
        }
        Self { findings, is_refusal }
    }

    /// Those that `listed` does not have at the same severity or a higher one, each once.
    fn left_out_of(self, listed: &[Finding]) -> Vec<Finding> {
        let mut left_out: Vec<Finding> = Vec::new();
        for mut old in self.findings {
            if old.severity.is_none() && mentions(head(&old.text, 80), "high critical blocker") {
                old.severity = Some(Severity::High);
            }
            let mut known = listed.iter().chain(&left_out);
            let is_left_out = if old.at.is_some() {
                !known.any(|new| new.upholds(&old))
            } else {
                let counts =
                    old.severity > Some(Severity::Low) || (self.is_refusal && !old.text.is_empty());
                counts && !known.any(|new| new.severity >= old.severity)
            };
            if is_left_out {
                left_out.push(old);
            }
        }
        left_out
    }
}

/// What a return lists as findings, whatever its verdict is.
pub fn findings_of(text: &str, tree: &dyn Tree) -> Vec<Finding> {
    listed_findings(&visible(text), &mut PathResolver::new(tree, None))
}

/// What prose has under its notes.
pub fn notes_of(text: &str) -> Option<String> {
    let text = visible(text);
    prose::notes(&text, &parse_lines(&text))
}

/// Whether a return cites a place that is not among `found`, so that a fixer should read all of it.
pub fn cites_beyond_findings(text: &str, found: &BTreeSet<&Location>, tree: &dyn Tree) -> bool {
    if found.is_empty() {
        return false;
    }
    let text = visible(text);
    let mut outside_json = String::new();
    let mut from = 0;
    for span in object_spans(&text) {
        outside_json += &text[from..span.start];
        from = span.end;
    }
    outside_json += &text[from..];

    let mut paths = PathResolver::new(tree, None);
    let in_prose = prose::cited_places(&parse_lines(&outside_json), &mut paths);
    let in_json = json::salvaged_findings(&text, &mut paths);
    in_prose.iter().any(|place| !found.contains(&place.at))
        || in_json.iter().flat_map(|finding| &finding.at).any(|at| !found.contains(at))
}

/// The return of an agent that wrote several messages. That is its last, unless the last says less
/// than a review before it. No earlier message can make it a pass.
pub fn whole_return(earlier: &[String], last: String) -> String {
    if earlier.is_empty() {
        return last;
    }
    let last_passes = passes_alone(&last, Severity::Medium);
    if last_passes == Some(false) && has_placed_finding(&last) {
        return last;
    }
    let review = earlier.iter().rfind(|message| {
        match (passes_alone(message, Severity::Medium), last_passes) {
            (Some(true), _) | (None, Some(true)) => false,
            (Some(false), None) => true,
            _ => has_placed_finding(message),
        }
    });
    match review {
        // With a line of ours at its end, the text can fail but never pass.
        Some(review) => {
            format!("{review}\n\n## Later\n\n{last}\n\n(The agent's last message ends here.)")
        }
        None => last,
    }
}

/// Whether a text passes or fails, without regard to its brief or the files. `None` if it has no verdict.
pub fn passes_alone(text: &str, block_on: Severity) -> Option<bool> {
    let context = ReturnContext {
        tree: &BTreeSet::new(),
        checkout: None,
        brief: "",
        patch_code: None,
        block_on,
        words: Words::VOTE,
    };
    Some(read_return(text, &[], &context).ok()?.verdict.passed())
}

fn has_placed_finding(message: &str) -> bool {
    findings_of(message, &BTreeSet::new()).iter().any(|finding| finding.at.is_some())
}
