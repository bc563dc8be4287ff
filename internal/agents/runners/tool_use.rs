//! How an agent's tool calls went.

use serde::{Deserialize, Serialize};

/// A model whose tools do not work answers all the same, though it has seen nothing of the checkout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolUse {
    /// It called no tool, or its runner does not say.
    #[default]
    NotSeen,
    /// At least one call worked.
    Worked,
    /// Every call failed, the first of them with these words.
    AllFailed(String),
}

impl ToolUse {
    /// Counts the calls of a later attempt too.
    pub fn add(&mut self, later: &Self) {
        match later {
            Self::NotSeen => {}
            Self::Worked => self.add_success(),
            Self::AllFailed(cause) => self.add_failure(cause),
        }
    }

    pub(super) fn add_success(&mut self) {
        *self = Self::Worked;
    }

    pub(super) fn add_failure(&mut self, cause: &str) {
        if *self == Self::NotSeen {
            *self = Self::AllFailed(cause.to_owned());
        }
    }
}
