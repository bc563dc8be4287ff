//! A text that a seat has written, to be passed on as it stands.

use std::fmt::{self, Display};

use super::ask::Entry;
use crate::agents::ParseFailure;
use crate::agents::answers::without_thinking;
use crate::base::RunnerKind;

const OPEN: &str = "<document>";
const CLOSE: &str = "</document>";

pub struct Prose(pub String);

/// A model is asked to put its text between marks, since no list of words could tell a refusal from an
/// answer. A script or a person answers for what it returns.
pub fn wants_marks(runner: RunnerKind) -> bool {
    !matches!(runner, RunnerKind::Command | RunnerKind::Host)
}

/// From the first mark that begins a line to the last that ends one. A mark inside a sentence is only talked about.
fn between_marks(text: &str) -> Option<&str> {
    const BLANKS: [char; 3] = [' ', '\t', '\r'];
    let begins_a_line = |before: &str| {
        matches!(before.trim_end_matches(BLANKS).chars().next_back(), None | Some('\n'))
    };
    let ends_a_line =
        |after: &str| matches!(after.trim_start_matches(BLANKS).chars().next(), None | Some('\n'));
    let (start, _) = text.match_indices(OPEN).find(|(at, _)| begins_a_line(&text[..*at]))?;
    let (end, _) =
        text.rmatch_indices(CLOSE).find(|(at, _)| ends_a_line(&text[at + CLOSE.len()..]))?;
    text.get(start + OPEN.len()..end)
}

impl Prose {
    /// `was_taken` says that the record has it as an answer already, which it stays.
    pub fn read(answer: &str, runner: RunnerKind, was_taken: bool) -> Result<Self, ParseFailure> {
        let whole = without_thinking(answer);
        let text = match wants_marks(runner) {
            true => between_marks(&whole).or(was_taken.then_some(&whole)),
            false => Some(&*whole),
        };
        match text.map(str::trim) {
            None => Err(format!(
                "it has no text between a line {OPEN} and a line {CLOSE}, so it counts as a refusal"
            )
            .into()),
            Some("") => Err("the answer is empty".to_owned().into()),
            Some(text) => Ok(Self(text.into())),
        }
    }
}

impl Display for Prose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("done")
    }
}

impl Entry for Prose {}
