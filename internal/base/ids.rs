//! Names and ids, and the place and severity of a finding. Each name is checked when it is made, so
//! one that exists is safe in a path or a ref.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

/// Gives a type with `FromStr` and `Display` the conversions that serde needs to store it as text.
macro_rules! stored_as_text {
    ($name:ident) => {
        impl TryFrom<String> for $name {
            type Error = String;
            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> String {
                value.to_string()
            }
        }
    };
}
pub(super) use stored_as_text;

/// A newtype over trimmed, lower-case text that `$valid` accepts.
macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $valid:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String", into = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> {
                let name = text.trim().to_lowercase();
                if $valid(&name) {
                    Ok(Self(name))
                } else {
                    Err(format!("`{text}` is not {}", $expected))
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        stored_as_text!($name);
    };
}
pub(super) use name;

/// The variant of an enum that is displayed as `text`, whatever its case and the spaces around it.
pub fn variant_named<T>(text: &str) -> Option<T>
where
    T: VariantArray + fmt::Display + Copy,
{
    T::VARIANTS
        .iter()
        .copied()
        .find(|variant| variant.to_string().eq_ignore_ascii_case(text.trim()))
}

pub(super) fn is_word(text: &str) -> bool {
    text.len() <= 100
        && text.starts_with(char::is_alphanumeric)
        && !text.contains("..")
        && text.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

pub(super) fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

name!(
    /// What a seat is asked to do: a reviewer role, or `fixer`, `implementer`, `judge` or `doer`.
    Role, is_word, "a role name (letters, digits, `-`, `_` and `.`)"
);
name!(
    /// A name that the machine maps to a model, such as `middle`.
    Class, is_word, "a class name (a word such as `middle`, not a model)"
);
name!(
    /// A run's name. Ids sort by the time the run started.
    RunId, is_word, "a run id (`implement status --all` lists them)"
);
name!(
    /// The full SHA-1 or SHA-256 id of a commit.
    CommitId, is_object_id, "a full commit id"
);

impl Role {
    pub fn fixer() -> Self {
        Self("fixer".into())
    }

    pub fn implementer() -> Self {
        Self("implementer".into())
    }

    pub fn doer() -> Self {
        Self("doer".into())
    }

    pub fn reviewer() -> Self {
        Self("reviewer".into())
    }

    pub fn doctor() -> Self {
        Self("doctor".into())
    }

    pub fn judge() -> Self {
        Self("judge".into())
    }
}

impl RunId {
    /// When the run with this id started, if the id is of the usual form.
    pub fn start_of(id: &str) -> Option<jiff::Timestamp> {
        let time = jiff::civil::DateTime::strptime("%Y%m%d-%H%M%S", id.get(..15)?).ok()?;
        jiff::tz::TimeZone::UTC.to_timestamp(time).ok()
    }

    /// The UTC date and time, then the fraction of the second in hex.
    pub fn at(now: jiff::Timestamp) -> Self {
        let fraction = i64::from(now.subsec_nanosecond()) * 0x1_0000 / 1_000_000_000;
        Self(format!("{}-{fraction:04x}", now.strftime("%Y%m%d-%H%M%S")))
    }

    /// The names that the branch of this run's fixes may have, the usual one first. The others
    /// serve where a branch named `implement` exists, or somebody has taken the usual one over.
    pub fn fix_branches(&self) -> impl Iterator<Item = String> {
        let numbered = (2..10).map(move |number| format!("implement-{self}.{number}"));
        let first = [format!("implement/{self}"), format!("implement-{self}")];
        first.into_iter().chain(numbered)
    }

    /// The run that would give `branch` as a name to its fixes.
    pub fn of_fix_branch(branch: &str) -> Option<Self> {
        let rest = branch.strip_prefix("implement")?.strip_prefix(['/', '-'])?;
        let id = rest.split('.').next()?;
        let is_dated = id.get(..8)?.bytes().all(|byte| byte.is_ascii_digit());
        if !is_dated {
            return None;
        }
        id.parse().ok()
    }
}

impl CommitId {
    pub fn short(&self) -> &str {
        &self.0[..8]
    }
}

/// `D1`, `D2`, ...: unique in a repository.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub struct DismissalId(pub u32);

impl FromStr for DismissalId {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match number_after('D', text) {
            Some(number) => Ok(Self(number)),
            None => Err(format!("`{text}` is not a dismissal id such as D3")),
        }
    }
}

impl fmt::Display for DismissalId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("D{}", self.0))
    }
}

stored_as_text!(DismissalId);

/// `F1`, `F2`, ..., or `O1`, `O2`, ... for an objection: unique in a run, and never changed once given.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub enum FindingId {
    /// A finding with a place, or any finding of a pipeline.
    F(u32),
    /// An objection in the review of a branch. These are counted apart.
    O(u32),
}

impl FindingId {
    pub fn number(self) -> u32 {
        match self {
            Self::F(number) | Self::O(number) => number,
        }
    }
}

impl FromStr for FindingId {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(number) = number_after('F', text) {
            return Ok(Self::F(number));
        }
        if let Some(number) = number_after('O', text) {
            return Ok(Self::O(number));
        }
        Err(format!("`{text}` is not the id of a finding or an objection, such as F3 or O1"))
    }
}

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::F(number) => f.pad(&format!("F{number}")),
            Self::O(number) => f.pad(&format!("O{number}")),
        }
    }
}

stored_as_text!(FindingId);

/// The number in an id that starts with `letter`, in either case.
fn number_after(letter: char, id: &str) -> Option<u32> {
    let digits = id.trim().strip_prefix([letter, letter.to_ascii_lowercase()])?;
    digits.parse().ok()
}

/// A line of a file, by its path from the repository's root.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Location {
    pub file: String,
    pub line: u32,
}

impl Location {
    /// Reviewers who mean the same defect often cite lines a little apart.
    pub const NEAR: u32 = 3;

    pub fn is_near(&self, other: &Self) -> bool {
        self.file == other.file && self.line.abs_diff(other.line) <= Self::NEAR
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// In order, the least grave first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Low,
    #[default]
    Medium,
    High,
}

impl Severity {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl FromStr for Severity {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        variant_named(text)
            .ok_or_else(|| format!("`{text}` is not a severity: use high, medium or low"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_severity_is_read_in_any_case_and_padded_when_shown() {
        assert_eq!(" High ".parse(), Ok(Severity::High));
        assert!("highest".parse::<Severity>().is_err());
        assert_eq!(format!("{:6}|", Severity::Low), "low   |");
    }

    #[test]
    fn only_a_dated_id_makes_a_fix_branch() {
        for (branch, run) in [
            ("implement/20260102-030405-abcd", Some("20260102-030405-abcd")),
            ("implement-20260102-030405-abcd.2", Some("20260102-030405-abcd")),
            ("implement/new-login", None),
            ("implementation", None),
        ] {
            assert_eq!(RunId::of_fix_branch(branch).as_ref().map(RunId::as_str), run, "{branch}");
        }
    }
}
