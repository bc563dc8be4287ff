//! The JSON objects in a text, and what can be had from one that is not of our form.

use std::cell::OnceCell;
use std::ops::Range;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Map, Value};

use super::cite::Citations;
use super::findings::{at_each, place};
use super::numbers::{Expect, line_list};
use super::paths::Paths;
use super::typed::Stated;
use super::words::among;
use crate::base::Severity;
use crate::run::{Finding, Verdict};

/// Where the outermost objects are. One inside an object that is broken off is none.
pub fn objects(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(start) =
        text.as_bytes()[from..].iter().position(|byte| *byte == b'{').map(|at| from + at)
    {
        let mut rest = &text.as_bytes()[start..];
        let is_whole = IgnoredAny::deserialize(&mut Deserializer::from_reader(&mut rest)).is_ok();
        let end = text.len() - rest.len();
        found.extend(is_whole.then_some(start..end));
        from = if is_whole { end } else { (end - 1).max(start + 1) };
    }
    found
}

/// Whether a text has `verdict` as a key, whether or not it is valid JSON.
pub fn has_verdict_key(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.match_indices("verdict").any(|(at, word)| {
        let after = text[at + word.len()..].strip_prefix(['"', '\'']);
        text[..at].ends_with(['"', '\''])
            && after.is_some_and(|it| it.trim_start().starts_with(':'))
    })
}

/// A brief, for telling a reviewer's own object from one that it copied out of the repository's text.
pub struct Quotable<'a> {
    brief: &'a str,
    skeleton: OnceCell<String>,
}

/// `text` without the spacing, escapes, line numbers and comment marks that a diff would add.
fn skeleton(text: &str) -> String {
    text.chars().filter(|c| c.is_alphabetic() || "{}[]\":,".contains(*c)).collect()
}

impl<'a> Quotable<'a> {
    pub fn new(brief: &'a str) -> Self {
        let skeleton = OnceCell::new();
        Self { brief, skeleton }
    }

    pub fn has(&self, object: &str) -> bool {
        self.skeleton.get_or_init(|| skeleton(self.brief)).contains(&skeleton(object))
    }
}

/// Any JSON object, read for a failure and its findings. Nothing in it can pass.
pub struct Loose(Map<String, Value>);

impl Loose {
    pub fn parse(object: &str) -> Option<Self> {
        serde_json::from_str(object).ok().map(Self)
    }

    /// The failing verdict that it states; `fail` stands for the word of that name.
    pub fn failure(&self, fail: Verdict) -> Option<Verdict> {
        let stated = member(&self.0, "verdict")?.as_str()?;
        match Stated::try_from(stated.to_owned()) {
            Ok(Stated::Fail) => Some(fail),
            _ => super::prose::leading_failure(stated).map(|(verdict, _)| verdict),
        }
    }

    pub fn findings(&self, paths: &mut Paths) -> Vec<Finding> {
        let findings = member(&self.0, "findings issues").map_or(&[][..], elements);
        findings.iter().flat_map(|it| loose_findings(it, paths)).collect()
    }
}

fn loose_findings(json: &Value, paths: &mut Paths) -> Vec<Finding> {
    let field = |keys| json.as_object().and_then(|it| member(it, keys)).map(text_of);
    let mut finding = match (field("title"), field("scenario")) {
        (Some(title), Some(scenario)) => Finding::titled(&title, &scenario),
        _ => Finding::new(text_of(json)),
    };
    finding.severity = field("severity").as_deref().map(severity_named);
    let line = field("line lines linenumber startline")
        .and_then(|it| line_list(&it, Expect::One)?.0.first().copied());
    place(&mut finding, field("file path filename filepath").as_deref(), line, paths);
    let mut citations = Citations::new(paths, None);
    if finding.at.is_none() {
        finding.text.lines().for_each(|line| citations.read(line));
    }
    at_each(finding, citations.finish())
}

/// A severity that we do not know, such as `critical`, is taken for the gravest.
pub fn severity_named(word: &str) -> Severity {
    let other = if among(word, "nit minor trivial info") { Severity::Low } else { Severity::High };
    word.parse().unwrap_or(other)
}

/// The first member whose key, in any case and less `_` and `-`, is among `keys`.
pub fn member<'a>(object: &'a Map<String, Value>, keys: &str) -> Option<&'a Value> {
    let mut members = object.iter().filter(|(_, value)| !value.is_null());
    members.find_map(|(key, value)| among(&key.replace(['_', '-'], ""), keys).then_some(value))
}

fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// A value as a person would read it: an object is one `key: value` a line.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Object(fields) => {
            let lines = fields.iter().map(|(key, value)| format!("{key}: {}", text_of(value)));
            lines.collect::<Vec<_>>().join("\n")
        }
        other => other.to_string(),
    }
}
