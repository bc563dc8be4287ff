//! What the records of both kinds of run have in common: the status, why it stopped, what it has
//! spent, and who was asked. These types are the public JSON: add to them, never rename.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::{Class, Lineage, Role, Route, RunnerKind, Tokens};

pub const SCHEMA_VERSION: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Validate,
    Pipeline,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Running,
    Awaiting,
    Unfinished,
    Passed,
    Failed,
    Overridden,
    Abandoned,
}

impl Status {
    /// Whether the run can still go on.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Awaiting | Self::Unfinished)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Why a run stopped short of a landed pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub cause: Cause,
    pub message: String,
}

impl Stop {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The round failed and the run may not fix.
    NoFix,
    FixRounds,
    /// The fixer changed nothing, and the reviewers only repeated what it had rejected.
    Deadlock,
    /// A fix restored a tree that had already failed.
    Cycle,
    /// The fixer changed nothing and rejected nothing, so a second review would have nothing to weigh.
    Idle,
    /// A reviewer has a question for a person.
    NeedsInput,
    /// A commit holds a secret, which only a person can take out of the history.
    Secret,
    /// A person has answered or dismissed something, and the same commit is to be reviewed once more.
    ReviewAgain,
    /// Nobody objected, yet too few of the approvals count.
    Quorum,
    /// The implementer or the fixer left no change that a reviewer could read.
    NothingToRead,
    /// The implementer's or the fixer's change was over a limit, so it was not committed.
    Oversized,
    NoVerdict,
    /// The fixer or the implementer did not finish its turn.
    NoEdit,
    CheckoutChanged,
    /// A check timed out, or fails at the base too.
    Checks,
    Budget,
    MaxCalls,
    CannotLand,
    /// Another run failed the change after some of this one's approvals were given.
    Outdated,
    Interrupted,
    /// Git or the disk failed.
    Error,
    GivenUp,
    /// A pipeline's arbiter marked sections for a person to settle.
    NeedsHuman,
}

/// Totals over every call that ended, those that gave no verdict included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    pub calls: u32,
    /// The calls' times added up; calls side by side count once each.
    pub seconds: f64,
    /// The sum of the costs that were reported; null if none was.
    pub cost_usd: Option<f64>,
    /// Calls that reported no cost, which `cost_usd` leaves out.
    pub unpriced_calls: u32,
}

impl std::ops::Add for Spent {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            calls: self.calls.saturating_add(other.calls),
            seconds: self.seconds + other.seconds,
            cost_usd: sum(self.cost_usd, other.cost_usd),
            unpriced_calls: self.unpriced_calls.saturating_add(other.unpriced_calls),
        }
    }
}

/// Work handed to the host or to a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Awaiting {
    pub role: Role,
    pub index: u32,
    pub class: Option<Class>,
    pub model: Option<Route>,
    pub brief: PathBuf,
    #[serde(rename = "return")]
    pub return_path: PathBuf,
    /// Our checkout, where the work is to be done; null for work on text alone.
    pub worktree: Option<PathBuf>,
}

impl Awaiting {
    pub fn is_for_a_person(&self) -> bool {
        self.model.as_ref().is_some_and(Route::is_person)
    }
}

/// Who was asked, who answered and what it took, over all attempts of one seat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    pub class: Option<Class>,
    pub runner: Option<RunnerKind>,
    /// The family of the model that answered where that is reported, else of the one asked for.
    pub lineage: Option<Lineage>,
    pub model_asked: Option<Route>,
    pub model_reported: Option<String>,
    /// True only if the runner reported a model, and it is the one asked for.
    pub model_confirmed: bool,
    pub seconds: Option<f64>,
    pub tokens: Option<Tokens>,
    /// Null when unknown, which is not the same as free.
    pub cost_usd: Option<f64>,
    /// Null unless it was to have our `run` tool.
    #[serde(default)]
    pub run_tool: Option<RunToolUse>,
    /// Why there is no usable answer.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunToolUse {
    /// False if the agent did not load the tool, or its endpoint refused it.
    pub offered: bool,
    /// How many commands it ran. They are in `commands.jsonl`, beside its brief.
    pub commands: u32,
}

impl std::ops::Add for RunToolUse {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            offered: self.offered && other.offered,
            commands: self.commands.saturating_add(other.commands),
        }
    }
}

impl Agent {
    /// The class with its model beside it: `middle (anthropic/opus)`.
    pub fn label(&self) -> String {
        match (&self.class, &self.model_asked) {
            (Some(class), Some(model)) => format!("{class} ({model})"),
            (None, Some(model)) => model.to_string(),
            (_, None) => "no model recorded".into(),
        }
    }

    /// The model that answered, if the runner named another than the one asked for.
    pub fn substitute(&self) -> Option<&str> {
        if self.model_confirmed {
            return None;
        }
        self.model_reported.as_deref()
    }

    /// One seat's record from two of its calls: the sums, and the less certain account of who answered.
    pub fn and(self, other: Self) -> Self {
        let lineage = if self.lineage == other.lineage { self.lineage } else { None };
        let was_substituted = other.substitute().is_some();
        Self {
            lineage,
            model_reported: if was_substituted {
                other.model_reported
            } else {
                self.model_reported
            },
            model_confirmed: self.model_confirmed && other.model_confirmed,
            seconds: sum(self.seconds, other.seconds),
            tokens: sum(self.tokens, other.tokens),
            cost_usd: sum(self.cost_usd, other.cost_usd),
            run_tool: sum(self.run_tool, other.run_tool),
            error: self.error.or(other.error),
            ..self
        }
    }
}

/// The sum of the figures that are known, or `None` if neither is.
fn sum<T: std::ops::Add<Output = T>>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).reduce(T::add)
}
