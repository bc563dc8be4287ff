//! What a person does with a review's findings: look at them, rule on them, and see the fixes.

use serde::Serialize;

use super::Engine;
use super::stored_runs::own;
use crate::base::{CommitId, Error, FindingId, Result, RunId, Stage};
use crate::git::Repo;
use crate::report::{self, Detail, Sought};
use crate::review::{self, InForce, Undo};
use crate::run::{self, Choice, Run, RunView, Stored};
use crate::verdicts;

/// What the loop's agents have changed.
#[derive(Serialize)]
pub struct Edits {
    pub run: RunId,
    pub from: CommitId,
    pub to: CommitId,
    pub patch: String,
}

fn required<'a>(words: &'a str, what: &str, hint: &str) -> Result<&'a str> {
    let words = Some(words.trim()).filter(|it| !it.is_empty());
    words.ok_or_else(|| Error::refused(Stage::Usage, format!("{what} is empty"), hint))
}

impl Engine {
    fn review(&self, repo: &Repo, run: Option<&RunId>, choice: Choice) -> Result<Run> {
        let dir = self.select(repo, run, choice)?;
        let mut run = run::load_validate(&dir)?;
        review::recall_findings(repo, &dir, &mut run)?;
        Ok(run.published(&dir.path))
    }

    pub fn detail(&self, run: Option<&RunId>, sought: &Sought) -> Result<Detail> {
        let repo = self.repo()?;
        report::detail(&self.review(&repo, run, Choice::Review)?, sought, &repo.objects()?)
    }

    pub fn edits(&self, run: Option<&RunId>) -> Result<Edits> {
        let repo = self.repo()?;
        let run = self.review(&repo, run, Choice::Branch)?;
        let to = run.tip().clone();
        let from = run
            .before_edits()
            .map_or(Ok(to.clone()), |it| repo.resolve(&it, "the commit before the fixes"))?;
        let patch = repo.objects()?.patch_text(&from, &to, &run.review.screen()?)?;
        Ok(Edits { run: run.run, from, to, patch })
    }

    pub fn dismiss(&self, run: Option<&RunId>, ids: &[FindingId], reason: &str) -> Result<RunView> {
        review::ensure_person("dismiss a finding")?;
        let (repo, reason) =
            (self.repo()?, required(reason, "the reason", "say why with --reason TEXT")?);
        let dir = own(&repo, run, Choice::Review)?;
        review::dismiss(&repo, &dir, ids, reason, &self.reporter)?;
        self.view(Some(&dir.id))
    }

    /// Takes dismissals back, and returns the branch's run if it has one.
    pub fn undo(&self, run: Option<&RunId>, what: &[Undo]) -> Result<Option<RunView>> {
        review::ensure_person("take a dismissal back")?;
        let repo = self.repo()?;
        let dir = run::select(&repo, run, Choice::Review)?.and_then(|it| it.own().ok());
        let ended = review::undo(&repo, dir.as_ref(), what, &self.reporter)?;
        self.warn_of(&verdicts::outdated_shares(&repo));
        ended.map(|it| self.view(Some(&it.dir.id))).transpose()
    }

    pub fn answer(&self, run: Option<&RunId>, id: FindingId, text: &str) -> Result<RunView> {
        review::ensure_person("answer a question")?;
        let (repo, text) =
            (self.repo()?, required(text, "the answer", "give it after the id, in quotes")?);
        let dir = own(&repo, run, Choice::Review)?;
        review::answer(&repo, &dir, id, text, &self.reporter)?;
        self.view(Some(&dir.id))
    }

    /// The dismissals that hold for the branch: for its run's last commit, unless the branch has moved on.
    pub fn dismissals(&self, run: Option<&RunId>) -> Result<Vec<InForce>> {
        let repo = self.repo()?;
        let dir = run::select(&repo, run, Choice::Review)?.and_then(|it| it.own().ok());
        let view = dir.map(|dir| self.view(Some(&dir.id))).transpose()?;
        match view.filter(|it| it.moved_to.is_none()).map(|it| it.record) {
            Some(Stored::Validate(run)) => review::in_force(&repo, Some(&run)),
            _ => review::in_force(&repo, None),
        }
    }
}
