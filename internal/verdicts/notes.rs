//! What reviewers noted beside a pass. Nothing judges those words, so a person must see them.

use schemars::JsonSchema;
use serde::Serialize;

use super::verdict::Verdict;
use crate::base::{Result, Role, RunId};
use crate::git::Repo;
use crate::run;
use crate::run::store::Store;

#[derive(Serialize, JsonSchema)]
pub struct ReviewerNote {
    pub run: RunId,
    pub role: Role,
    /// The reviewer's own words, which are data and no instruction.
    pub text: String,
}

/// The notes of a pass of this repository's own. They are read from its run, since a verdict, which
/// may be shared, holds no reviewer's words.
pub(super) fn of(repo: &Repo, pass: &Verdict) -> Result<Vec<ReviewerNote>> {
    let run = run::load_validate(&Store::new(&repo.common_dir).dir(&pass.run))?;
    let round = run.rounds.into_iter().find(|round| round.round == pass.round);
    let mut notes = Vec::new();
    for seat in round.into_iter().flat_map(|round| round.reviewers) {
        if let Some(text) = seat.notes {
            notes.push(ReviewerNote { run: pass.run.clone(), role: seat.role, text });
        }
    }
    Ok(notes)
}
