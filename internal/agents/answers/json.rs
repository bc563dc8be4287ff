//! JSON in a reviewer's return, read in three ways: the object that we ask for, which alone can
//! pass; any other valid object, for a failure and its findings; and broken JSON, for findings only.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};

use super::citations::{CitationReader, first_line_number};
use super::paths::PathResolver;
use super::prose::{at_each_place, leading_failure};
use super::words::is_one_of;
use crate::base::{FindingId, Location, Severity};
use crate::run::{Finding, Proof, Verdict};

/// Where the outermost objects of `text` are. One inside an object that is broken off is none.
pub fn object_spans(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut spans = Vec::new();
    let mut from = 0;
    while let Some(offset) = bytes[from..].iter().position(|byte| *byte == b'{') {
        let start = from + offset;
        let mut unread = &bytes[start..];
        let parsed = IgnoredAny::deserialize(&mut Deserializer::from_reader(&mut unread));
        let end = bytes.len() - unread.len();
        if parsed.is_ok() {
            spans.push(start..end);
            from = end;
        } else {
            // The byte that the parser stopped at may begin the next object.
            from = (end - 1).max(start + 1);
        }
    }
    spans
}

/// Whether a text has `verdict` as a key, whether or not it is valid JSON.
pub fn has_verdict_key(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.match_indices("verdict").any(|(start, word)| {
        let after_quote = text[start + word.len()..].strip_prefix(['"', '\'']);
        text[..start].ends_with(['"', '\''])
            && after_quote.is_some_and(|rest| rest.trim_start().starts_with(':'))
    })
}

/// Puts a finding at a line. A file without one is only named in its text.
fn place(finding: &mut Finding, file: Option<&str>, line: Option<u32>, paths: &mut PathResolver) {
    let Some(file) = file.map(str::trim).filter(|file| !file.is_empty()) else {
        return;
    };
    let file = paths.find_or_keep(file);
    match line {
        Some(line @ 1..) => {
            finding.at = Some(Location { file: file.path, line });
            finding.in_tree = file.in_tree;
        }
        _ => finding.text = format!("{}: {}", file.path, finding.text),
    }
}

// The object that reviewers are asked for.

/// The schema of [`TypedReturn`]. It keeps to what every provider's strict mode takes: all keys are
/// required, optional ones are nullable, and there are no bounds.
pub fn return_schema() -> &'static Value {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        serde_json::from_str(include_str!("return.schema.json")).unwrap_or_default()
    });
    &SCHEMA
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TypedReturn {
    pub analysis: Option<String>,
    findings: Option<Vec<TypedFinding>>,
    pub notes: Option<String>,
    pub patch_code: Option<String>,
    pub verdict: StatedVerdict,
}

impl TypedReturn {
    pub fn parse(object: &str) -> serde_json::Result<Self> {
        /// Serde would fill a finding from an array too, so this first checks that each is an object.
        #[derive(Deserialize)]
        struct FindingsAreObjects {
            #[serde(rename = "findings")]
            _findings: Option<Vec<BTreeMap<String, IgnoredAny>>>,
        }
        serde_json::from_str::<FindingsAreObjects>(object)?;
        serde_json::from_str(object)
    }

    pub fn findings(&self, paths: &mut PathResolver) -> Vec<Finding> {
        self.findings.iter().flatten().map(|typed| typed.to_finding(paths)).collect()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TypedFinding {
    file: Option<String>,
    line: Option<u32>,
    end_line: Option<u32>,
    severity: Severity,
    title: String,
    scenario: Option<String>,
    repeat_of: Option<String>,
    proof: Option<TypedProof>,
    suggestion: Option<String>,
}

/// Only we give a proof its result, so a reviewer's word on that is not even read.
#[derive(Deserialize)]
struct TypedProof {
    script: String,
    expect: Option<String>,
}

impl TypedFinding {
    fn to_finding(&self, paths: &mut PathResolver) -> Finding {
        let mut finding =
            Finding::titled(&self.title, self.scenario.as_deref().unwrap_or_default());
        finding.severity = Some(self.severity);
        place(&mut finding, self.file.as_deref(), self.line, paths);
        if let Some(at) = &finding.at {
            finding.end_line = self.end_line.filter(|end| *end >= at.line);
            finding.suggestion = self.suggestion.clone().filter(|lines| !lines.trim().is_empty());
        }
        if let Some(TypedProof { script, expect }) = &self.proof
            && !script.trim().is_empty()
        {
            let expect = expect.as_deref().unwrap_or_default().trim();
            finding.proof = Some(Proof::new(script.clone(), expect.to_owned()));
        }
        if let Some(repeated) = &self.repeat_of {
            if let Ok(id @ FindingId::F(_)) = repeated.parse() {
                finding.repeat_of = Some(id);
            }
            finding.repeats_dismissal = repeated.parse().ok();
        }
        finding
    }
}

/// The value of an object's `verdict`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub enum StatedVerdict {
    Pass,
    Fail,
    CannotReview,
    /// One of the words that the record uses, such as `SHIP` or `needs_input`.
    Word(Verdict),
}

impl TryFrom<String> for StatedVerdict {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        // `SHIP?` and `SHIP ❌` are no verdicts.
        let is_bare = word.chars().all(|c| c.is_ascii_alphabetic() || " _-".contains(c));
        match (word.to_ascii_lowercase().as_str(), Verdict::from_word(&word)) {
            ("pass", _) => Ok(Self::Pass),
            ("fail", _) => Ok(Self::Fail),
            ("cannot_review", _) => Ok(Self::CannotReview),
            (_, Some(verdict)) if is_bare => Ok(Self::Word(verdict)),
            _ => Err(format!("`{word}` is not one of pass, fail, needs_input and cannot_review")),
        }
    }
}

// Objects of any other shape. Nothing in them can pass.

fn objects_in(text: &str) -> impl Iterator<Item = Map<String, Value>> {
    object_spans(text).into_iter().filter_map(|span| serde_json::from_str(&text[span]).ok())
}

/// The first failing verdict that an object of `text` states. `fail` stands for the word "fail".
pub fn stated_failure(text: &str, fail: Verdict) -> Option<Verdict> {
    for object in objects_in(text) {
        let Some(stated) = member(&object, "verdict").and_then(Value::as_str) else {
            continue;
        };
        if stated.eq_ignore_ascii_case("fail") {
            return Some(fail);
        }
        if let Some((verdict, _)) = leading_failure(stated) {
            return Some(verdict);
        }
    }
    None
}

/// What the objects of `text` list as their findings.
pub fn listed_findings(text: &str, paths: &mut PathResolver) -> Vec<Finding> {
    let mut findings = Vec::new();
    for object in objects_in(text) {
        let listed = match member(&object, "findings issues") {
            Some(Value::Array(elements)) => elements.as_slice(),
            Some(single) => std::slice::from_ref(single),
            None => continue,
        };
        for element in listed {
            findings.extend(findings_from(element, paths));
        }
    }
    findings
}

/// One element of a list of findings. If no field places it, its text may cite several places.
fn findings_from(element: &Value, paths: &mut PathResolver) -> Vec<Finding> {
    let no_fields = Map::new();
    let fields = element.as_object().unwrap_or(&no_fields);
    let mut finding = match (member_text(fields, "title"), member_text(fields, "scenario")) {
        (Some(title), Some(scenario)) => Finding::titled(&title, &scenario),
        _ => Finding::new(as_text(element)),
    };
    finding.severity = member_text(fields, "severity").as_deref().map(severity_named);
    let file = member_text(fields, "file path filename filepath");
    let line = member_text(fields, "line lines linenumber startline");
    place(&mut finding, file.as_deref(), line.as_deref().and_then(first_line_number), paths);
    if finding.at.is_some() {
        return vec![finding];
    }
    let mut citations = CitationReader::new(paths, None);
    for line in finding.text.lines() {
        citations.read(line);
    }
    at_each_place(finding, citations.finish())
}

/// A severity that we do not know, such as `critical`, is taken for the highest.
fn severity_named(word: &str) -> Severity {
    match word.parse() {
        Ok(severity) => severity,
        Err(_) if is_one_of(word, "nit minor trivial info") => Severity::Low,
        Err(_) => Severity::High,
    }
}

/// The first member whose key, in any case and without `_` and `-`, is one of `keys`.
fn member<'a>(object: &'a Map<String, Value>, keys: &str) -> Option<&'a Value> {
    for (key, value) in object {
        if !value.is_null() && is_one_of(&key.replace(['_', '-'], ""), keys) {
            return Some(value);
        }
    }
    None
}

/// [`member`], as a person would read it.
pub fn member_text(object: &Map<String, Value>, keys: &str) -> Option<String> {
    member(object, keys).map(as_text)
}

/// An object becomes one `key: value` a line.
fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Object(fields) => {
            let lines: Vec<String> =
                fields.iter().map(|(key, value)| format!("{key}: {}", as_text(value))).collect();
            lines.join("\n")
        }
        other => other.to_string(),
    }
}

// JSON that does not parse.

static SHORT_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"["'](file|line|severity)["']\s*:\s*["']?([^"',}\n]*)"#).expect("a valid pattern")
});

/// A title or a scenario, whose closing quote may have been cut off.
static TEXT_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(title|scenario)"\s*:\s*"((?:[^"\\]|\\.)*)"#).expect("a valid pattern")
});

/// The findings of JSON that is broken, cut off or of another shape: whatever follows a `{` and has
/// a severity.
pub fn salvaged_findings(text: &str, paths: &mut PathResolver) -> Vec<Finding> {
    let mut findings = Vec::new();
    for piece in text.split('{').skip(1) {
        let Some(severity) = raw_field(&SHORT_FIELD, piece, "severity") else {
            continue;
        };
        let title = unescaped_field(piece, "title");
        let mut finding = Finding::titled(
            title.as_deref().unwrap_or("Raised in an answer that could not be read"),
            &unescaped_field(piece, "scenario").unwrap_or_default(),
        );
        finding.severity = Some(severity_named(severity));
        let line = raw_field(&SHORT_FIELD, piece, "line")
            .and_then(|line| line.split('.').next()?.trim().parse().ok());
        place(&mut finding, raw_field(&SHORT_FIELD, piece, "file"), line, paths);
        findings.push(finding);
    }
    findings
}

/// `pattern` captures a field's name and then its value.
fn raw_field<'a>(pattern: &Regex, piece: &'a str, name: &str) -> Option<&'a str> {
    let field = pattern.captures_iter(piece).find(|field| field[1] == *name)?;
    Some(field.get(2)?.as_str())
}

fn unescaped_field(piece: &str, name: &str) -> Option<String> {
    let raw = raw_field(&TEXT_FIELD, piece, name)?;
    Some(serde_json::from_str(&format!("\"{raw}\"")).unwrap_or_else(|_| raw.to_owned()))
}
