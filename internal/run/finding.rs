//! A finding: one thing that is held against the work.
//!
//! The reader of returns makes these, and the seats of both kinds of run hold them. They are
//! written as JSON only through `finding_json.rs`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::proof::Proof;
use crate::base::{CommitId, DismissalId, FindingId, Location, Role, SecretKey, Severity, text};

/// In the review of a branch, a finding with no place is called an objection.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Finding {
    /// `None` until its round closes.
    pub id: Option<FindingId>,
    /// Its place in the work that its round reviewed.
    pub at: Option<Location>,
    /// Prose gives no last line, severity or title.
    pub end_line: Option<u32>,
    /// False for a path that matches no file or several, which is kept as it was cited.
    pub in_tree: bool,
    /// True if the file has fewer lines than the one cited.
    pub past_end: bool,
    pub severity: Option<Severity>,
    /// Whether it counts against its round, unless a person dismisses it.
    pub blocking: bool,
    pub title: Option<String>,
    /// All that the reviewer said of it, the title included.
    pub text: String,
    pub proof: Option<Proof>,
    /// What the reviewer would put in the place of the cited lines.
    pub suggestion: Option<String>,
    /// Everyone in the round who cited this file and line.
    pub cited_by: Vec<Seat>,
    /// `None` until a fixer has been given it, or a judge has struck it.
    pub resolution: Option<Resolution>,
    /// What the fixer or the judge said of it.
    pub reason: Option<String>,
    /// The finding of an earlier round that this one raises again.
    pub repeat_of: Option<FindingId>,
    /// Whether `repeat_of` is its reviewer's own word, and not our guess.
    pub is_repeat_named: bool,
    /// The dismissal that the reviewer said it repeats.
    pub repeats_dismissal: Option<DismissalId>,
    /// The finding that is the same defect, by the word of the fixer or a person.
    pub duplicate_of: Option<FindingId>,
    /// Whether a person has said that it is a defect of its own.
    pub is_distinct: bool,
    /// The resolution that it had before a person marked it a duplicate.
    pub own_resolution: Option<Resolution>,
    /// The test that the fixer named for it.
    pub test: Option<String>,
    /// Whether that test fails without the fix and passes with it.
    pub reproduced: Option<bool>,
    pub mark: Option<Mark>,
    pub dismissed: Option<Dismissed>,
    /// What a person answered, if it is a question.
    pub answer: Option<Answered>,
    /// Set if this is our own objection to a secret in a commit.
    pub secret: Option<CommittedSecret>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CommittedSecret {
    pub key: SecretKey,
    /// The commit that brought it in.
    pub commit: CommitId,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Resolution {
    Applied,
    Rejected,
    Unknown,
    Struck,
}

impl Resolution {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A person's ruling on a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mark {
    /// Whether the finding is a real defect.
    pub value: bool,
    pub reason: Option<String>,
}

/// A dismissal, as a run's record has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dismissed {
    pub id: DismissalId,
    pub by: String,
    pub reason: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

/// An answer to a question, as a run's record has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answered {
    pub by: String,
    pub text: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

/// A reviewer's place in a round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Seat {
    pub role: Role,
    pub index: u32,
}

impl Finding {
    /// A finding that blocks, and has no place yet.
    pub fn new(text: String) -> Self {
        Self { text, blocking: true, ..Self::default() }
    }

    pub fn titled(title: &str, scenario: &str) -> Self {
        let whole = format!("{}\n{}", title.trim(), scenario.trim());
        Self { title: Some(text::one_line(title, 300)), ..Self::new(whole.trim().to_owned()) }
    }

    /// Our own objection. It blocks until the commit is rewritten or a person dismisses it.
    pub fn about_secret(key: SecretKey, commit: CommitId, text: String) -> Self {
        Self { secret: Some(CommittedSecret { key, commit }), ..Self::new(text) }
    }

    /// As much of it as a branch's record keeps of an objection, so that a run acts the same
    /// before and after it is resumed.
    pub fn to_objection(&self) -> Self {
        Self { severity: self.severity, proof: self.proof.clone(), ..Self::new(self.text.clone()) }
    }

    pub fn is_placed(&self) -> bool {
        self.at.is_some()
    }

    pub fn is_objection(&self) -> bool {
        self.at.is_none()
    }

    pub fn file(&self) -> Option<&str> {
        Some(&self.at.as_ref()?.file)
    }

    /// The first and the last line that it cites.
    pub fn lines(&self) -> Option<(u32, u32)> {
        let first = self.at.as_ref()?.line;
        Some((first, self.end_line.unwrap_or(first)))
    }

    /// Has it cite as many lines from `place` on.
    pub fn move_to(&mut self, place: Location) {
        if let (Some(old), Some(end)) = (&self.at, &mut self.end_line) {
            *end = end.saturating_sub(old.line).saturating_add(place.line);
        }
        self.at = Some(place);
    }

    /// `FILE:LINE`, or nothing if it has no place.
    pub fn citation(&self) -> String {
        match &self.at {
            Some(at) => at.to_string(),
            None => String::new(),
        }
    }

    /// Its text as a branch's record, rulings, briefs and reports give it. An objection has no
    /// heading to show its severity in, so there the severity leads the text: `(high) ...`.
    pub fn wording(&self) -> String {
        match self.severity {
            Some(severity) if self.is_objection() => format!("({severity}) {}", self.text),
            _ => self.text.clone(),
        }
    }

    /// The severity to show beside [`Self::wording`], unless that has it already.
    pub fn heading_severity(&self) -> Option<Severity> {
        if self.is_objection() {
            return None;
        }
        self.severity
    }

    pub fn secret_key(&self) -> Option<&SecretKey> {
        Some(&self.secret.as_ref()?.key)
    }

    /// Whether it blocks, and nobody has dismissed it.
    pub fn stands(&self) -> bool {
        self.blocking && self.dismissed.is_none()
    }

    /// Whether a person has dismissed or answered it.
    pub fn is_ruled_on(&self) -> bool {
        self.dismissed.is_some() || self.answer.is_some()
    }

    pub fn is_struck(&self) -> bool {
        self.resolution == Some(Resolution::Struck)
    }

    pub fn met_a_fixer(&self) -> bool {
        self.resolution.is_some() && !self.is_struck()
    }

    /// Whether a fixer or a person has looked at it. A judge's strike is neither.
    pub fn was_examined(&self) -> bool {
        self.mark.is_some() || self.met_a_fixer()
    }

    /// Whether it is a real defect, if a person has said.
    pub fn marked(&self) -> Option<bool> {
        Some(self.mark.as_ref()?.value)
    }

    /// What its test has shown, as a sentence.
    pub fn test_result(&self) -> Option<&'static str> {
        if self.reproduced? {
            Some("Reproduced: its test fails without the fix and passes with it")
        } else {
            Some("Not reproduced: its test does not both fail without the fix and pass with it")
        }
    }

    /// What became of it and why, as a brief says it.
    pub fn outcome(&self) -> String {
        let mut outcome = match self.resolution {
            Some(resolution) => resolution.name().to_owned(),
            None => "not sent to the fixer".to_owned(),
        };
        // This comes first, since a long reason is cut short.
        if let Some(result) = self.test_result() {
            outcome += &format!(" ({result})");
        }
        if let Some(reason) = &self.reason {
            outcome += &format!(": {reason}");
        }
        outcome
    }

    /// Whether two findings make the same complaint, by their titles or by all their words.
    pub fn is_worded_like(&self, other: &Self) -> bool {
        if let (Some(ours), Some(theirs)) = (&self.title, &other.title)
            && is_alike(ours, theirs)
        {
            return true;
        }
        is_alike(&self.text, &other.text)
    }

    /// Whether it covers the place of `old`, at no lower severity.
    pub fn upholds(&self, old: &Self) -> bool {
        let (Some((first, last)), Some(old_place)) = (self.lines(), &old.at) else {
            return false;
        };
        self.severity >= old.severity
            && self.file() == old.file()
            && (first..=last).contains(&old_place.line)
    }

    /// Sorts the gravest first: what blocks, what is proved, and then by severity. Prose gives none, and counts as medium.
    pub fn gravity(&self) -> impl Ord + use<> {
        Reverse((self.blocking, self.is_proved(), self.severity.unwrap_or_default()))
    }

    pub fn is_proved(&self) -> bool {
        self.proof.as_ref().is_some_and(Proof::holds)
    }

    /// Whether the fixer or the judge has said that it is wrong.
    pub fn is_disputed(&self) -> bool {
        matches!(self.resolution, Some(Resolution::Rejected | Resolution::Struck))
    }
}

/// What became of a finding, as a reader should take it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum FindingStatus {
    /// The fixer rejected it, a reviewer raised it again, and the run failed.
    #[strum(serialize = "NEEDS HUMAN REVIEW")]
    NeedsHuman,
    /// Raised against the latest reviewed commit, and not yet answered.
    Stands,
    /// A reviewer's question, which waits for a person.
    Question,
    /// It blocked and its code is unchanged, but the latest round did not raise it, or had no reviewers.
    #[strum(serialize = "still open")]
    Open,
    /// Reviewers passed the work without raising it again, although its code is unchanged.
    Withdrawn,
    /// It does not block, and nobody has mended it.
    Noted,
    /// The fixer's report was silent or unclear, or a pipeline has gone on to another draft.
    Unknown,
    Applied,
    Rejected,
    Struck,
    Dismissed,
    Answered,
    /// Its code has changed, and reviewers who were shown it no longer raise it.
    Closed,
}

impl FindingStatus {
    pub fn stands(self) -> bool {
        matches!(self, Self::NeedsHuman | Self::Stands | Self::Question)
    }

    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The word that people read.
    pub fn plain_name(self) -> &'static str {
        match self {
            Self::Stands => "blocking",
            Self::Noted => "minor",
            other => other.name(),
        }
    }
}

/// A finding with its round, the seat that raised it, and what became of it. Each kind of run has its own
/// name for this: `FindingView` and `PipelineFindingView`.
#[derive(Clone, Copy)]
pub struct FindingInRun<'a, InRound, BySeat> {
    pub finding: &'a Finding,
    pub round: InRound,
    pub by: BySeat,
    pub status: FindingStatus,
    /// The finding that this one repeats.
    pub earlier: Option<&'a Finding>,
}

/// Whether two texts share at least half of their words, citations aside.
fn is_alike(one: &str, other: &str) -> bool {
    let ours = words(one);
    let theirs = words(other);
    let shared = ours.intersection(&theirs).count();
    let all = ours.union(&theirs).count();
    one == other || (all > 0 && 2 * shared >= all)
}

fn words(text: &str) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for word in text.split_whitespace() {
        if word.contains(|c: char| c.is_ascii_digit()) {
            continue;
        }
        let word = word.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        if word.len() > 2 {
            words.insert(word);
        }
    }
    words
}
