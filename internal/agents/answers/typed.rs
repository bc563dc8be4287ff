//! The JSON object that reviewers are asked for, and what it means for their seat.

use std::collections::BTreeMap;

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::findings::place;
use super::paths::Paths;
use crate::agents::answers::{Unreadable, Words};
use crate::base::{FindingId, Severity, text};
use crate::run::{Finding, Verdict};

/// The schema of the object. It keeps to what every provider's strict mode takes: all keys are
/// required, optional ones are nullable, and there are no bounds.
pub fn return_schema() -> &'static Value {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        serde_json::from_str(include_str!("return.schema.json")).unwrap_or_default()
    });
    &SCHEMA
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Typed {
    pub analysis: Option<String>,
    findings: Option<Vec<TypedFinding>>,
    pub notes: Option<String>,
    pub patch_code: Option<String>,
    verdict: Stated,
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
}

impl TypedFinding {
    fn to_finding(&self, paths: &mut Paths) -> Finding {
        let mut finding =
            Finding::titled(&self.title, self.scenario.as_deref().unwrap_or_default());
        finding.severity = Some(self.severity);
        place(&mut finding, self.file.as_deref(), self.line, paths);
        if let Some(at) = &finding.at {
            finding.end_line = self.end_line.filter(|end| *end >= at.line);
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

#[derive(Deserialize)]
struct Shape {
    #[serde(rename = "findings")]
    _findings: Option<Vec<BTreeMap<String, IgnoredAny>>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub enum Stated {
    Pass,
    Fail,
    CannotReview,
    Word(Verdict),
}

impl TryFrom<String> for Stated {
    type Error = String;
    fn try_from(word: String) -> Result<Self, String> {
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

impl Typed {
    pub fn parse(object: &str) -> Result<Self, Unreadable> {
        let malformed = |cause: serde_json::Error| {
            Unreadable::Malformed(text::one_line(&cause.to_string(), 300))
        };
        // Serde would fill a finding from an array too.
        serde_json::from_str::<Shape>(object).map_err(malformed)?;
        serde_json::from_str(object).map_err(malformed)
    }

    pub fn findings(&self, paths: &mut Paths) -> Vec<Finding> {
        let listed = self.findings.iter().flatten();
        listed.map(|typed| typed.to_finding(paths)).collect()
    }

    /// Marks the findings that block, and gives the seat's verdict; `None` if it could not review.
    pub fn decide(
        &self,
        findings: &mut [Finding],
        block_on: Severity,
        words: Words,
    ) -> Option<Verdict> {
        let is_explained = findings.iter().any(|it| it.severity >= Some(Severity::Medium));
        let all_block = match self.verdict {
            Stated::Word(Verdict::NeedsInput) => true,
            Stated::Fail => !is_explained,
            Stated::Word(word) => !word.passed() && !is_explained,
            Stated::Pass | Stated::CannotReview => false,
        };
        for finding in findings.iter_mut() {
            finding.blocking = all_block || finding.severity >= Some(block_on);
        }
        let passes = !all_block && !findings.iter().any(|finding| finding.blocking);
        match self.verdict {
            Stated::Word(word) if word.passed() == passes => Some(word),
            Stated::CannotReview if passes => None,
            _ if passes => Some(words.pass),
            _ => Some(words.fail),
        }
    }
}
