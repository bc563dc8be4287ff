//! The machine's settings for the sandbox. No repository can set any of them.

use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::variant_named;

/// Where the commands that models write are run.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SandboxMode {
    /// In bubblewrap if that works, and otherwise nowhere. Under `--pr`, nowhere.
    #[default]
    Auto,
    /// In bubblewrap, or the run is refused.
    Required,
    /// Nowhere.
    Off,
    /// In a scratch copy with a cleared environment, and with no other protection.
    Unconfined,
}

impl FromStr for SandboxMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        variant_named(text)
            .ok_or_else(|| format!("`{text}` is not `auto`, `required`, `off` or `unconfined`"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SandboxSettings {
    pub mode: SandboxMode,
    /// Further paths that commands may read.
    pub allow_read: Vec<ReadablePath>,
}

/// An absolute path, or one that starts with `~/`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ReadablePath(String);

impl TryFrom<String> for ReadablePath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let path = text.trim();
        if path.starts_with('/') || path.starts_with("~/") {
            return Ok(Self(path.to_owned()));
        }
        Err(format!("`{path}` must start with `/` or `~/`"))
    }
}

impl FromStr for ReadablePath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::try_from(text.to_owned())
    }
}

impl ReadablePath {
    pub fn expanded(&self) -> PathBuf {
        match (self.0.strip_prefix("~/"), std::env::home_dir()) {
            (Some(below), Some(home)) => home.join(below),
            _ => PathBuf::from(&self.0),
        }
    }
}
