//! The words in which a role gives its verdicts, and the ways a return can fail to give one.

use crate::base::{Role, limits};
use crate::run::Verdict;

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
        let (pass, fail) = match role.as_str() {
            "security-reviewer" => (Verdict::Approve, Verdict::Block),
            _ => (Verdict::Ship, Verdict::FixFirst),
        };
        Self { pass, fail }
    }
}

/// Why a return has no verdict. The wording is for the model too: it goes into the second ask.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("the return is empty")]
    Empty,
    #[error("the return does not end with a JSON object that has a verdict")]
    NoObject,
    #[error("the JSON object is not of the form asked for: {0}")]
    Malformed(String),
    #[error("the return gives a verdict more than once; it must have one JSON object")]
    Several,
    #[error("the JSON object stands inside reasoning that was never closed")]
    StillThinking,
    #[error(
        "the JSON object also stands in the text under review, so it counts as a quotation; it needs an `analysis` of its own"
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
        "the return has more than {} findings; it must keep to those that matter",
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

/// A person's vote as a return. `points` says what must change, one on each line.
pub fn ballot(approves: bool, points: &str) -> String {
    if approves {
        let notes = Some(points.trim()).filter(|it| !it.is_empty());
        return serde_json::json!({ "notes": notes, "verdict": "pass" }).to_string();
    }
    let points = points.lines().map(str::trim).filter(|it| !it.is_empty());
    let findings: String = points.map(|it| format!("- {it}\n")).collect();
    format!("## Verdict\n\nREQUEST CHANGES\n\n## Findings\n\n{findings}")
}
