//! What a text raises without being a usable return. A later pass must answer for it, so a wrong
//! guess here costs one more call and never a defect.

use std::sync::LazyLock;

use regex::Regex;

use super::findings::{self, at_each, place};
use super::lines::lines;
use super::objects::{Loose, objects, severity_named};
use super::paths::Paths;
use super::words::{head, mentions};
use crate::base::Severity;
use crate::run::Finding;

static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"["'](file|line|severity)["']\s*:\s*["']?([^"',}\n]*)"#).expect("a valid pattern")
});

/// A title or a scenario, whose closing quote may have been cut off.
static WORDS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(title|scenario)"\s*:\s*"((?:[^"\\]|\\.)*)"#).expect("a valid pattern")
});

/// What a text lists as findings, in prose or in any JSON.
pub fn listed(text: &str, paths: &mut Paths) -> Vec<Finding> {
    let mut findings = findings::under_findings(text, &lines(text), paths);
    findings.extend(loose_objects(text).flat_map(|it| it.findings(paths)));
    findings
}

pub fn loose_objects(text: &str) -> impl Iterator<Item = Loose> {
    let spans = objects(text).into_iter();
    spans.filter_map(|span| Loose::parse(&text[span]))
}

/// The findings of JSON that is broken, cut off or of another shape.
pub fn salvaged(text: &str, paths: &mut Paths) -> Vec<Finding> {
    let finding = |piece: &str| {
        let field = |name: &str| {
            FIELD.captures_iter(piece).find(|it| it[1] == *name)?.get(2).map(|it| it.as_str())
        };
        let words = |name: &str| {
            let found = WORDS.captures_iter(piece).find(|found| found[1] == *name)?;
            let unescaped = serde_json::from_str(&format!("\"{}\"", &found[2]));
            Some(unescaped.unwrap_or_else(|_| found[2].to_owned()))
        };
        let title =
            words("title").unwrap_or_else(|| "Raised in an answer that could not be read".into());
        let mut finding = Finding {
            severity: Some(severity_named(field("severity")?)),
            ..Finding::titled(&title, &words("scenario").unwrap_or_default())
        };
        place(
            &mut finding,
            field("file"),
            field("line").and_then(|it| it.split('.').next()?.trim().parse().ok()),
            paths,
        );
        Some(finding)
    };
    text.split('{').skip(1).filter_map(finding).collect()
}

/// Whether a text turns the change down in words that are no verdict of ours.
pub fn refuses(text: &str) -> bool {
    let lower = text.to_lowercase();
    let phrases = ["not ship", "n't ship", "not merge", "not be merged", "not approve"];
    text.contains("BLOCKER") || phrases.iter().any(|phrase| lower.contains(phrase))
}

/// What `text` raises that `findings` do not list at the same severity or a higher one, each once.
pub fn left_out(text: &str, findings: &[Finding], paths: &mut Paths) -> Vec<Finding> {
    let is_refusal = refuses(text);
    let mut raised = listed(text, paths);
    raised.extend(salvaged(text, paths));
    if is_refusal {
        let refusal = Finding::new(text.trim().to_owned());
        let cited = findings::cited(&lines(text), paths);
        if !cited.is_empty() {
            raised.extend(at_each(refusal, cited));
        }
    }
    let mut left_out: Vec<Finding> = Vec::new();
    for mut old in raised {
        if old.severity.is_none() && mentions(head(&old.text, 80), "high critical blocker") {
            old.severity = Some(Severity::High);
        }
        let mut known = findings.iter().chain(&left_out);
        let is_left_out = if old.at.is_some() {
            !known.any(|new| new.upholds(&old))
        } else {
            let counts = old.severity > Some(Severity::Low) || is_refusal && !old.text.is_empty();
            counts && !known.any(|new| new.severity >= old.severity)
        };
        if is_left_out {
            left_out.push(old);
        }
    }
    left_out
}
