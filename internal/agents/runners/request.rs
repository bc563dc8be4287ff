//! What is asked of a model, and what comes back.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::run_tool::RunTool;
use crate::base::{Error, Role, RunId, Tokens, text};
use crate::run::RunToolUse;

#[derive(Clone)]
pub struct ModelRequest<'a> {
    pub prompt: &'a str,
    /// Whether the answer will be read as a reviewer's return, with or without a `schema`.
    pub is_review: bool,
    /// The form of a reviewer's answer, for a runner that can hold a model to one.
    pub schema: Option<&'a Value>,
    /// What is left of the run's budget, for a runner that can stop at one.
    pub budget_usd: Option<f64>,
    pub access: Access,
    pub tool: Option<&'a RunTool<'a>>,
    /// A directory outside the checkout, which the agent may read.
    pub attachments: Option<&'a Path>,
    pub run: &'a RunId,
    pub role: &'a Role,
    pub index: u32,
    pub round: u32,
    pub timeout: Duration,
    /// Added to a child's environment.
    pub env: &'a [(String, String)],
}

impl ModelRequest<'_> {
    pub(super) fn timeout_message(&self) -> String {
        let limit = text::duration(self.timeout.as_secs_f64());
        format!("timed out after {limit} (`--timeout` allows more)")
    }
}

/// What an agent may touch. The path is our checkout.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// Nothing: it runs without tools in an empty directory.
    Text,
    Read(PathBuf),
    Edit(PathBuf),
}

impl Access {
    pub fn checkout(&self) -> Option<&Path> {
        match self {
            Self::Text => None,
            Self::Read(checkout) | Self::Edit(checkout) => Some(checkout),
        }
    }
}

/// A failed call may still have used tokens and money.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelReply {
    pub text: Result<String, Failure>,
    /// What an agent wrote before its last message, between its tool calls.
    pub earlier: Vec<String>,
    pub tools: ToolUse,
    /// `None` unless it was to have the `run` tool.
    pub run_tool: Option<RunToolUse>,
    pub model_reported: Option<String>,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
}

impl ModelReply {
    /// A reply of which nothing is known but its text.
    pub(super) fn new(text: Result<String, Failure>) -> Self {
        Self {
            text,
            earlier: Vec::new(),
            tools: ToolUse::NotSeen,
            run_tool: None,
            model_reported: None,
            tokens: None,
            cost_usd: None,
        }
    }
}

/// Why a call brought no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    Interrupted,
    /// No model was called, for this reason.
    NotStarted(String),
    /// `partial` is whatever text came first. It is never an answer.
    Failed {
        cause: String,
        partial: String,
    },
}

impl Failure {
    pub(super) fn because(cause: impl Into<String>) -> Self {
        Self::Failed { cause: cause.into(), partial: String::new() }
    }
}

/// A refusal comes before any model is called.
impl From<Error> for Failure {
    fn from(refusal: Error) -> Self {
        Self::NotStarted(format!("{}; {}", refusal.message, refusal.hint))
    }
}

impl From<Failure> for ModelReply {
    fn from(failure: Failure) -> Self {
        Self::new(Err(failure))
    }
}

/// How an agent's tool calls went. A model whose tools do not work answers all the same, though it
/// has seen nothing of the checkout.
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
