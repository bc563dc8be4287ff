//! Where `--route` sends a role.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::{Route, RunnerKind};

/// `RUNNER[@PROVIDER/MODEL]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Via {
    pub runner: RunnerKind,
    pub model: Option<Route>,
}

impl FromStr for Via {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let (runner, model) = match text.split_once('@') {
            Some((runner, model)) => (runner, Some(model)),
            None => (text, None),
        };
        Ok(Self { runner: runner.parse()?, model: model.map(str::parse).transpose()? })
    }
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.model {
            Some(model) => write!(f, "{}@{model}", self.runner),
            None => self.runner.fmt(f),
        }
    }
}

impl TryFrom<String> for Via {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Via> for String {
    fn from(via: Via) -> String {
        via.to_string()
    }
}
