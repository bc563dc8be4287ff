//! The shapes that a [`Finding`] has in JSON. They are public: add to them, never rename.
//!
//! Each module is for `#[serde(with = "...")]` on a list of findings, and its `Json` is the schema.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::finding::{Answered, Dismissed, Finding, Mark, Resolution, Seat};
use super::proof::Proof;
use crate::base::{CommitId, DismissalId, FindingId, Location, SecretKey, Severity, text};

/// A seat in the review of a branch, which stores its objections apart from its other findings.
pub mod reviewer {
    use super::*;

    #[derive(Default, Serialize, Deserialize, JsonSchema)]
    pub struct Json {
        findings: Vec<Placed>,
        /// What a failing reviewer objected to without giving a file and line.
        objections: Vec<String>,
        /// One for each of `objections`, in the same order.
        #[serde(default)]
        objection_states: Vec<ObjectionState>,
    }

    #[derive(Serialize, Deserialize, JsonSchema)]
    #[schemars(rename = "Finding")]
    struct Placed {
        /// Null until the round closes.
        id: Option<FindingId>,
        /// In the round's head.
        #[serde(flatten)]
        at: Location,
        /// Null from prose, as are the severity and the title.
        end_line: Option<u32>,
        in_tree: bool,
        /// True if the file has fewer lines than `line`.
        #[serde(default)]
        past_end: bool,
        severity: Option<Severity>,
        /// Whether it fails its seat, and so goes to the fixer.
        #[serde(default)]
        blocking: bool,
        title: Option<String>,
        /// All that the reviewer said of it, the title included.
        text: String,
        proof: Option<Proof>,
        /// What the reviewer would put in the place of the cited lines.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        suggestion: Option<String>,
        /// Everyone in the round who cited this file and line.
        cited_by: Vec<Seat>,
        /// Null until a fixer has been given it, or a judge has struck it.
        resolution: Option<Resolution>,
        reason: Option<String>,
        /// The finding of an earlier round that this one raises again.
        repeat_of: Option<FindingId>,
        /// Whether `repeat_of` is the reviewer's own word, and not our guess.
        #[serde(default)]
        repeat_named: bool,
        /// The dismissal that the reviewer said it repeats.
        repeats_dismissal: Option<DismissalId>,
        /// The finding that is the same defect, by the word of the fixer or a person.
        duplicate_of: Option<FindingId>,
        /// Whether a person has marked it as a defect of its own.
        #[serde(default)]
        distinct: bool,
        /// The resolution that it had before a person marked it a duplicate.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        own_resolution: Option<Resolution>,
        /// The test that the fixer named for it.
        test: Option<String>,
        /// Whether that test fails without the fix and passes with it; null if none was named.
        reproduced: Option<bool>,
        mark: Option<Mark>,
        dismissed: Option<Dismissed>,
        answer: Option<Answered>,
    }

    impl Placed {
        /// `None` for an objection.
        fn of(finding: Finding) -> Option<Self> {
            Some(Self {
                at: finding.at?,
                id: finding.id,
                end_line: finding.end_line,
                in_tree: finding.in_tree,
                past_end: finding.past_end,
                severity: finding.severity,
                blocking: finding.blocking,
                title: finding.title,
                text: finding.text,
                proof: finding.proof,
                suggestion: finding.suggestion,
                cited_by: finding.cited_by,
                resolution: finding.resolution,
                reason: finding.reason,
                repeat_of: finding.repeat_of,
                repeat_named: finding.is_repeat_named,
                distinct: finding.is_distinct,
                repeats_dismissal: finding.repeats_dismissal,
                duplicate_of: finding.duplicate_of,
                own_resolution: finding.own_resolution,
                test: finding.test,
                reproduced: finding.reproduced,
                mark: finding.mark,
                dismissed: finding.dismissed,
                answer: finding.answer,
            })
        }

        fn into_finding(self) -> Finding {
            Finding {
                at: Some(self.at),
                id: self.id,
                end_line: self.end_line,
                in_tree: self.in_tree,
                past_end: self.past_end,
                severity: self.severity,
                blocking: self.blocking,
                title: self.title,
                text: self.text,
                proof: self.proof,
                suggestion: self.suggestion,
                cited_by: self.cited_by,
                resolution: self.resolution,
                reason: self.reason,
                repeat_of: self.repeat_of,
                is_repeat_named: self.repeat_named,
                is_distinct: self.distinct,
                repeats_dismissal: self.repeats_dismissal,
                duplicate_of: self.duplicate_of,
                own_resolution: self.own_resolution,
                test: self.test,
                reproduced: self.reproduced,
                mark: self.mark,
                dismissed: self.dismissed,
                answer: self.answer,
                secret: None,
            }
        }
    }

    /// What is known of one of a seat's objections, beside its text.
    #[derive(Default, Serialize, Deserialize, JsonSchema)]
    struct ObjectionState {
        /// Null until the round closes.
        id: Option<FindingId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        proof: Option<Proof>,
        dismissed: Option<Dismissed>,
        answer: Option<Answered>,
    }

    pub fn serialize<S: Serializer>(findings: &[Finding], to: S) -> Result<S::Ok, S::Error> {
        let mut json = Json::default();
        for finding in findings {
            if let Some(placed) = Placed::of(finding.clone()) {
                json.findings.push(placed);
                continue;
            }
            json.objections.push(finding.wording());
            json.objection_states.push(ObjectionState {
                id: finding.id,
                proof: finding.proof.clone(),
                dismissed: finding.dismissed.clone(),
                answer: finding.answer.clone(),
            });
        }
        json.serialize(to)
    }

    /// Writes one finding as its seat does, and null for an objection.
    pub fn serialize_one<S: Serializer>(finding: &Finding, to: S) -> Result<S::Ok, S::Error> {
        Placed::of(finding.clone()).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Finding>, D::Error> {
        let json = Json::deserialize(from)?;
        let mut findings = Vec::new();
        for placed in json.findings {
            findings.push(placed.into_finding());
        }
        // The first release stored no states.
        let mut states = json.objection_states.into_iter();
        for wording in &json.objections {
            let state = states.next().unwrap_or_default();
            let (severity, text) = split_severity(wording);
            findings.push(Finding {
                id: state.id,
                severity,
                proof: state.proof,
                dismissed: state.dismissed,
                answer: state.answer,
                ..Finding::new(text.to_owned())
            });
        }
        Ok(findings)
    }

    /// Undoes [`Finding::wording`].
    fn split_severity(wording: &str) -> (Option<Severity>, &str) {
        for severity in [Severity::High, Severity::Medium, Severity::Low] {
            if let Some(text) = wording.strip_prefix(&format!("({severity}) ")) {
                return (Some(severity), text);
            }
        }
        (None, wording)
    }
}

/// Our own objections in a round.
pub mod secrets {
    use super::*;

    /// An objection to a committed secret. It blocks until the commit is rewritten or a person dismisses it.
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[schemars(rename = "Secret")]
    pub struct Json {
        /// Null until the round closes.
        id: Option<FindingId>,
        key: SecretKey,
        /// The commit that brought it in.
        commit: CommitId,
        text: String,
        dismissed: Option<Dismissed>,
        answer: Option<Answered>,
    }

    pub fn serialize<S: Serializer>(findings: &[Finding], to: S) -> Result<S::Ok, S::Error> {
        let mut all = Vec::new();
        for finding in findings.iter().cloned() {
            let Some(secret) = finding.secret else {
                return Err(serde::ser::Error::custom("an objection to a secret names no secret"));
            };
            all.push(Json {
                id: finding.id,
                key: secret.key,
                commit: secret.commit,
                text: finding.text,
                dismissed: finding.dismissed,
                answer: finding.answer,
            });
        }
        all.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Finding>, D::Error> {
        let mut findings = Vec::new();
        for json in Vec::<Json>::deserialize(from)? {
            findings.push(Finding {
                id: json.id,
                dismissed: json.dismissed,
                answer: json.answer,
                ..Finding::about_secret(json.key, json.commit, json.text)
            });
        }
        Ok(findings)
    }
}

/// A seat in a pipeline.
pub mod pipeline {
    use super::*;

    /// A finding about a text, which may well have no file or line.
    #[derive(Serialize, Deserialize, JsonSchema)]
    #[schemars(rename = "Objection")]
    pub struct Json {
        /// Null until the round closes.
        id: Option<FindingId>,
        file: Option<String>,
        line: Option<u32>,
        /// Null from prose, as are the severity and the title.
        end_line: Option<u32>,
        severity: Option<Severity>,
        /// Whether it fails its seat, and so goes back to the doer.
        #[serde(default)]
        blocking: bool,
        title: Option<String>,
        text: String,
        mark: Option<Mark>,
        /// The finding that is the same defect, by the word of the writer or a person.
        duplicate_of: Option<FindingId>,
        /// Whether a person has said that it is a defect of its own.
        #[serde(default)]
        distinct: bool,
    }

    pub fn serialize<S: Serializer>(findings: &[Finding], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(findings.iter().cloned().map(|finding| Json {
            distinct: finding.is_distinct,
            id: finding.id,
            line: finding.at.as_ref().map(|at| at.line),
            file: finding.at.map(|at| at.file),
            end_line: finding.end_line,
            severity: finding.severity,
            blocking: finding.blocking,
            title: finding.title,
            text: finding.text,
            mark: finding.mark,
            duplicate_of: finding.duplicate_of,
        }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Finding>, D::Error> {
        let mut findings = Vec::new();
        for json in Vec::<Json>::deserialize(from)? {
            findings.push(Finding {
                id: json.id,
                at: location(json.file, json.line),
                end_line: json.end_line,
                severity: json.severity,
                blocking: json.blocking,
                title: json.title,
                mark: json.mark,
                duplicate_of: json.duplicate_of,
                is_distinct: json.distinct,
                ..Finding::new(json.text)
            });
        }
        Ok(findings)
    }
}

/// A seat of either kind of run, read for statistics. Only what they count is read, and none of it
/// is required, so that records of other versions count too.
pub mod counted {
    use super::*;

    #[derive(Deserialize)]
    struct Json {
        id: Option<FindingId>,
        file: Option<String>,
        line: Option<u32>,
        severity: Option<Severity>,
        resolution: Option<Resolution>,
        repeat_of: Option<FindingId>,
        duplicate_of: Option<FindingId>,
        reproduced: Option<bool>,
        proof: Option<Proof>,
        mark: Option<Mark>,
        #[serde(default)]
        text: String,
        title: Option<String>,
        #[serde(default)]
        blocking: bool,
        #[serde(default)]
        repeat_named: bool,
        #[serde(default)]
        distinct: bool,
        dismissed: Option<Dismissed>,
        answer: Option<Answered>,
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Finding>, D::Error> {
        let mut findings = Vec::new();
        for json in Vec::<Json>::deserialize(from)? {
            findings.push(Finding {
                id: json.id,
                at: location(json.file, json.line),
                severity: json.severity,
                resolution: json.resolution,
                repeat_of: json.repeat_of,
                duplicate_of: json.duplicate_of,
                reproduced: json.reproduced,
                proof: json.proof,
                mark: json.mark,
                title: json.title,
                blocking: json.blocking,
                is_repeat_named: json.repeat_named,
                is_distinct: json.distinct,
                dismissed: json.dismissed,
                answer: json.answer,
                ..Finding::new(json.text)
            });
        }
        Ok(findings)
    }
}

/// The digest of a run, which is written for a model and never read back.
pub mod digest {
    use super::*;

    #[derive(Serialize, JsonSchema)]
    #[schemars(rename = "Standing")]
    pub struct Json {
        id: Option<String>,
        /// `FILE:LINE`.
        at: Option<String>,
        severity: Option<Severity>,
        text: String,
        /// What we saw when we ran its proof, which `implement show ID --proof` prints.
        proof: Option<String>,
    }

    pub fn serialize<S: Serializer>(findings: &[Finding], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(findings.iter().map(|finding| Json {
            id: finding.id.map(|id| id.to_string()),
            at: finding.at.as_ref().map(|at| text::one_line(&at.to_string(), 200)),
            severity: finding.severity,
            text: finding.text.clone(),
            proof: finding.proof.as_ref().map(Proof::summary),
        }))
    }
}

fn location(file: Option<String>, line: Option<u32>) -> Option<Location> {
    Some(Location { file: file?, line: line? })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_objection_has_its_severity_as_a_field_and_is_written_back_as_it_was() {
        let objections = json!(["(high) No tests.", "(High) is prose.", "(low) (high) Both."]);
        let findings =
            reviewer::deserialize(json!({ "findings": [], "objections": objections })).unwrap();
        let read: Vec<_> =
            findings.iter().map(|finding| (finding.severity, finding.text.as_str())).collect();
        assert_eq!(
            read,
            [
                (Some(Severity::High), "No tests."),
                (None, "(High) is prose."),
                (Some(Severity::Low), "(high) Both."),
            ]
        );
        let written = reviewer::serialize(&findings, serde_json::value::Serializer).unwrap();
        assert_eq!(written["objections"], objections);
    }
}
