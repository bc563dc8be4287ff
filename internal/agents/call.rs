//! One call to an agent: what is asked, what comes back, and where it stands.

use std::fmt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::answers::{EarlierAnswer, Return, ReturnContext, Tree, Words, read_return};
use super::prompts::PromptLimits;
use super::runners::{Access, Admitted, ToolUse, Workbench};
use crate::base::{Role, RunnerKind, Severity, text};
use crate::run::{Agent, Awaiting, CallName, Cause, Stop};

#[derive(Clone)]
pub struct Call {
    /// The call's directory inside the run's, and its name in the ledger. The same key must always
    /// mean the same question.
    pub key: PathBuf,
    /// The file in that directory that gets the answer.
    pub answer_file: &'static str,
    pub agent: Admitted,
    /// The dispatcher adds a last line that says where the answer goes.
    pub brief: Rc<str>,
    /// Whether a verdict is asked for, in the form of a typed return.
    pub is_review: bool,
    /// The code that ends the diff, if that is among the attachments.
    pub patch_code: Option<String>,
    pub access: Access,
    /// Where it may run commands, if it may.
    pub workbench: Option<Workbench>,
    pub attachments: Option<PathBuf>,
    pub role: Role,
    pub index: u32,
    pub round: u32,
    /// What progress lines call it.
    pub title: String,
    /// Whether a failure in an earlier process is tried again, or stands.
    pub retry: bool,
}

impl Call {
    /// A call on text alone that is answered in `return.md`, and tried again on resuming.
    pub fn new(
        key: impl Into<PathBuf>,
        agent: &Admitted,
        role: &Role,
        brief: impl Into<Rc<str>>,
    ) -> Self {
        Self {
            key: key.into(),
            answer_file: "return.md",
            agent: agent.clone(),
            brief: brief.into(),
            is_review: false,
            patch_code: None,
            access: Access::Text,
            workbench: None,
            attachments: None,
            role: role.clone(),
            index: 0,
            round: 1,
            title: role.to_string(),
            retry: true,
        }
    }

    pub fn brief_path(&self) -> PathBuf {
        self.key.join("brief.md")
    }

    pub fn answer_path(&self) -> PathBuf {
        self.key.join(self.answer_file)
    }

    /// What to add for a person when a script's or their own return cannot be read.
    pub(super) fn hint(&self) -> &'static str {
        let is_by_hand = matches!(self.agent.runner(), RunnerKind::Command | RunnerKind::Host);
        if !is_by_hand || !self.is_review {
            ""
        } else if self.patch_code.is_some() {
            r#". The shortest pass is {"patch_code": "CODE", "verdict": "pass"}"#
        } else {
            r#". The shortest pass is {"verdict": "pass"}"#
        }
    }

    pub(super) fn is_for_host(&self) -> bool {
        self.agent.runner() == RunnerKind::Host
    }

    /// The call as a piece of work for the host, whose brief is at `brief`.
    pub(super) fn awaiting(&self, brief: PathBuf) -> Awaiting {
        Awaiting {
            role: self.role.clone(),
            index: self.index,
            class: self.agent.class().cloned(),
            model: Some(self.agent.route().clone()),
            brief,
            return_path: self.answer_path(),
            worktree: self.access.checkout().map(Path::to_owned),
        }
    }

    pub(super) fn name(&self) -> CallName {
        CallName {
            key: self.key.clone(),
            title: self.title.clone(),
            agent: Self::unanswered(&self.agent).label(),
        }
    }

    /// What an agent can take in, for writing its brief.
    pub fn limits(agent: &Admitted) -> PromptLimits {
        PromptLimits {
            tools: agent.runner().has_tools(),
            is_host: agent.runner() == RunnerKind::Host,
            limit: agent.prompt_limit(),
        }
    }

    /// The record of an agent that has not answered yet.
    pub fn unanswered(agent: &Admitted) -> Agent {
        Agent {
            class: agent.class().cloned(),
            runner: Some(agent.runner()),
            lineage: agent.lineage(None),
            model_asked: Some(agent.route().clone()),
            ..Agent::default()
        }
    }
}

/// An answer, for the caller to make a value of.
#[derive(Clone, Copy)]
pub struct RawAnswer<'a> {
    pub call: &'a Call,
    pub text: &'a str,
    /// The call's answers before this one, those that were set aside included.
    pub earlier: &'a [EarlierAnswer],
    pub tools: &'a ToolUse,
}

impl RawAnswer<'_> {
    /// Reads it as a reviewer's return.
    pub fn as_return(
        &self,
        tree: &dyn Tree,
        block_on: Severity,
        words: Words,
    ) -> Result<Return, ParseFailure> {
        let context = ReturnContext {
            tree,
            checkout: self.call.access.checkout(),
            brief: &self.call.brief,
            patch_code: self.call.patch_code.as_deref(),
            block_on,
            words,
        };
        let found = match read_return(self.text, self.earlier, &context) {
            Ok(found) => found,
            Err(why) if why.is_final() => return Err(ParseFailure::Final(why.to_string())),
            Err(why) => return Err(ParseFailure::Unreadable(why.to_string())),
        };
        // Such a reviewer has seen nothing of the checkout. Not even its failure may count, since
        // dismissing its findings would turn that into an approval.
        if let ToolUse::AllFailed(cause) = self.tools {
            let what = if found.verdict.passed() { "pass" } else { "verdict" };
            return Err(ParseFailure::Final(format!(
                "the reviewer's {what} does not count, because every tool call failed: {cause}"
            )));
        }
        Ok(found)
    }
}

/// Why an answer gives no value.
pub enum ParseFailure {
    /// It is asked for once more, with these words.
    Unreadable(String),
    /// Asking again would not help.
    Final(String),
}

impl From<String> for ParseFailure {
    fn from(problem: String) -> Self {
        Self::Unreadable(problem)
    }
}

/// Where a call stands, and what it has cost over all its attempts.
pub struct CallResult<T> {
    pub state: CallState<T>,
    pub agent: Agent,
}

pub enum CallState<T> {
    /// Not started, or still running.
    Open,
    /// With the host. The paths are relative to the run's directory.
    Awaited(Awaiting),
    Answered {
        value: T,
        text: String,
    },
    /// No usable answer; the agent's `error` says why.
    Failed,
}

/// The value of an answer that needs no reading.
pub struct Done;

impl fmt::Display for Done {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("done")
    }
}

/// How a batch ended: one result for each call, in order.
pub struct BatchOutcome<T> {
    pub slots: Vec<CallResult<T>>,
    /// Why an open call was not started.
    pub ceiling: Option<Ceiling>,
}

impl<T> BatchOutcome<T> {
    /// The work that is with the host.
    pub fn awaiting(&self) -> Vec<Awaiting> {
        let mut entries = Vec::new();
        for result in &self.slots {
            if let CallState::Awaited(entry) = &result.state {
                entries.push(entry.clone());
            }
        }
        entries
    }

    /// Whether every call has either been answered or failed.
    pub fn is_settled(&self) -> bool {
        self.slots
            .iter()
            .all(|slot| matches!(slot.state, CallState::Answered { .. } | CallState::Failed))
    }
}

/// A limit that stops further calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ceiling {
    Budget { spent: f64, budget: f64 },
    Calls(u32),
}

impl From<Ceiling> for Stop {
    fn from(ceiling: Ceiling) -> Self {
        match ceiling {
            Ceiling::Budget { spent, budget } => Self {
                cause: Cause::Budget,
                message: format!(
                    "the budget of {} is {} ({} spent)",
                    text::dollars(budget),
                    if spent > budget { "exceeded" } else { "reached" },
                    text::dollars(spent)
                ),
            },
            Ceiling::Calls(most) => Self {
                cause: Cause::MaxCalls,
                message: format!(
                    "the limit of {} (max_calls) has been reached",
                    text::count(most as usize, "call")
                ),
            },
        }
    }
}
