//! A change between two commits: its files as briefs show them, and the fingerprint by which it is
//! recognised in other commits.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::{is_object_id, name, stored_as_text, variant_named};
use super::text;

#[derive(Clone, Debug)]
pub struct FileChange {
    pub path: String,
    /// What happened to the file, in words: `added`, `renamed from a.rs, now executable`.
    pub summary: String,
    pub content: Content,
    pub lack: Option<DiffGap>,
    /// Whether its diff holds the value of a known secret, which is masked there.
    pub holds_secret: bool,
}

/// Why a file's diff says less than it seems to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffGap {
    /// It is the pointer to a submodule's commit or to a file in LFS.
    Pointer,
    /// Some of its bytes are not UTF-8.
    Undecoded,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// Diff hunks whose lines carry their new-file numbers; empty if only the name or mode changed.
    Text(String),
    Binary,
    Excluded,
    /// It is named like a secret.
    Withheld,
}

impl FileChange {
    pub fn hunks(&self) -> Option<&str> {
        match &self.content {
            Content::Text(hunks) => Some(hunks),
            Content::Binary | Content::Excluded | Content::Withheld => None,
        }
    }

    /// Whether a reviewer could judge it: by its diff or, for a secret, by its name.
    pub fn is_reviewable(&self) -> bool {
        matches!(self.content, Content::Text(_) | Content::Withheld)
    }

    /// Whether a package manager wrote it. Lock files are the only text ever dropped for size.
    pub fn is_lock_file(&self) -> bool {
        const NAMES: [&str; 9] = [
            "package-lock.json",
            "npm-shrinkwrap.json",
            "pnpm-lock.yaml",
            "packages.lock.json",
            "go.sum",
            "go.work.sum",
            "Package.resolved",
            "gradle.lockfile",
            ".terraform.lock.hcl",
        ];
        let name = self.path.rsplit('/').next().unwrap_or_default();
        name.ends_with(".lock") || NAMES.contains(&name)
    }
}

name!(
    /// The id of a git tree. Two commits with the same one hold the same files.
    TreeId, is_object_id, "a full tree id"
);
name!(
    /// The hash of a change: of each changed path, with its old and new mode and content.
    ChangeId, is_sha256, "the hash of a change"
);

fn is_sha256(text: &str) -> bool {
    text.len() == 64 && is_object_id(text)
}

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

fn weight_of_file(state: &[u8]) -> Weight {
    if state.is_empty() {
        return Weight::default();
    }
    weight_of(&text::digest(state))
}

impl ChangeId {
    /// `files` has the old and the new state of each changed file, sorted by path. A file that does
    /// not exist has an empty state. The id starts with the change's weight.
    pub fn of(files: &[[Vec<u8>; 2]]) -> Self {
        let mut weight = Weight::default();
        for [old, new] in files {
            weight += weight_of_file(new) - weight_of_file(old);
        }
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

/// What must be equal for a verdict to hold for other commits. The loosest comes first.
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
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Carry {
    /// The change, or what it becomes when it is replayed onto another base without a conflict.
    Rebase,
    /// Each changed file, before and after. Runs that were stored without the setting went by this.
    #[default]
    Change,
    /// Every file, at the base and at the head.
    Tree,
}

impl Carry {
    /// A replay needs the commits, so `implement` makes it once and records a verdict of its own.
    pub fn equates(self, one: &Fingerprint, other: &Fingerprint) -> bool {
        match self {
            Self::Rebase | Self::Change => one.change == other.change,
            Self::Tree => one == other,
        }
    }
}

impl FromStr for Carry {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        variant_named(text).ok_or_else(|| format!("`{text}` is not `rebase`, `change` or `tree`"))
    }
}
