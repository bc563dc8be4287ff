//! What a change is, apart from the commits that hold it.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::{is_object_id, name, stored_as_text};
use super::text;

name!(
    /// The id of a git tree. Two commits with the same one hold the same files.
    TreeId, is_object_id, "a full tree id"
);
name!(
    /// The hash of a change: of each changed path, with its old and new mode and content.
    ChangeId, |id: &str| id.len() == 64 && is_object_id(id), "the hash of a change"
);

/// A change, and the two trees that it lies between.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprint {
    pub change: ChangeId,
    pub base_tree: TreeId,
    pub tree: TreeId,
}

/// A number that adds up along history: the weight of two changes in a row is the sum of theirs. That
/// finds the stretch of commits which may hold a change without comparing every pair of them.
/// Equal weights prove nothing.
pub type Weight = std::num::Wrapping<u64>;

fn weight_of(hash: &str) -> Weight {
    let number = hash.get(..16).and_then(|hex| u64::from_str_radix(hex, 16).ok());
    std::num::Wrapping(number.unwrap_or_default())
}

impl ChangeId {
    /// `files` has the old and the new state of each changed file, sorted by path. A file that does
    /// not exist has an empty state. The id starts with the change's weight.
    pub fn of(files: &[[Vec<u8>; 2]]) -> Self {
        let weigh = |state: &[u8]| match state {
            [] => Weight::default(),
            _ => weight_of(&text::digest(state)),
        };
        let weight: Weight = files.iter().map(|[old, new]| weigh(new) - weigh(old)).sum();
        let hash = text::digest(files.as_flattened().join(&0));
        Self(format!("{weight:016x}{hash:.48}"))
    }

    pub fn weight(&self) -> Weight {
        weight_of(&self.0)
    }
}

impl TreeId {
    /// Its first digits, as a key for an index.
    pub fn number(&self) -> Weight {
        weight_of(&self.0)
    }
}

impl Fingerprint {
    pub fn is_empty(&self) -> bool {
        self.base_tree == self.tree
    }
}

/// What must be equal for a verdict to hold for other commits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Carry {
    #[default]
    Change,
    /// Every file, at the base and at the head.
    Tree,
}

impl Carry {
    pub fn equates(self, one: &Fingerprint, other: &Fingerprint) -> bool {
        match self {
            Self::Change => one.change == other.change,
            Self::Tree => one == other,
        }
    }
}

impl FromStr for Carry {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.trim().to_lowercase() {
            "change" => Ok(Self::Change),
            "tree" => Ok(Self::Tree),
            _ => Err(format!("`{text}` is neither `change` nor `tree`")),
        }
    }
}

impl fmt::Display for Carry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Change => "change",
            Self::Tree => "tree",
        })
    }
}
