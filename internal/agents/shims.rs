//! Old names, until their users have moved to the new ones.
#![allow(dead_code)]

use std::path::Path;

use super::{Call, CallResult, Dispatcher, ParseFailure, RawAnswer};
use crate::base::Result;
use crate::run::Spent;
use crate::run::store::RunDir;

#[deprecated(note = "use CallState")]
pub type State<T> = super::CallState<T>;
#[deprecated(note = "use BatchOutcome")]
pub type Outcome<T> = super::BatchOutcome<T>;
#[deprecated(note = "use SeatVote")]
pub type Vote = super::SeatVote;
#[deprecated(note = "use ReviewPrompt")]
pub type Review<'a> = super::prompts::ReviewPrompt<'a>;
#[deprecated(note = "use FixPrompt")]
pub type Work<'a> = super::prompts::FixPrompt<'a>;
#[deprecated(note = "use TaskPrompt")]
pub type Task<'a> = super::prompts::TaskPrompt<'a>;
#[deprecated(note = "use JudgePrompt")]
pub type Hearing<'a> = super::prompts::JudgePrompt<'a>;
#[deprecated(note = "use PreviousPass")]
pub type Since = super::prompts::PreviousPass;
#[deprecated(note = "use SourceFile")]
pub type Source = super::prompts::SourceFile;
#[deprecated(note = "use FixAnswer")]
pub type Answer = super::answers::FixAnswer;
#[deprecated(note = "use JudgeRuling")]
pub type Ruling = super::answers::JudgeRuling;
#[deprecated(note = "use passes_alone(text, block_on), or ReturnContext")]
pub type Asked<'a> = super::answers::ReturnContext<'a>;
#[deprecated(note = "use AgentSpec")]
pub type Wanted<'a> = super::runners::AgentSpec<'a>;

#[deprecated(note = "ReviewerSet::ask writes the joined brief")]
pub fn keep_brief(dir: &RunDir, path: &Path, brief: &str, _shared: &str) -> Result<()> {
    super::files::write_brief(dir, path, brief)
}

impl Dispatcher {
    #[deprecated(note = "delete the call: ask syncs before it returns")]
    pub fn settle(&mut self) -> Result<()> {
        Ok(())
    }

    #[deprecated(note = "use discard_answers")]
    pub fn void(&mut self, key: &Path) -> Result<()> {
        self.discard_answers(key)
    }

    #[deprecated(note = "use calls_started")]
    pub fn begun(&self) -> u32 {
        self.calls_started()
    }

    #[deprecated(note = "use ask, or ReviewerSet::ask")]
    #[allow(clippy::type_complexity)]
    pub async fn ask_without_settling<T: std::fmt::Display>(
        &mut self,
        calls: &[Call],
        parse: &dyn Fn(RawAnswer) -> Result<T, ParseFailure>,
        on_answers: &mut dyn FnMut(&[CallResult<T>], Spent) -> Result<()>,
    ) -> Result<super::BatchOutcome<T>> {
        self.ask(calls, parse, on_answers).await
    }
}
