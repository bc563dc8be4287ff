//! `repository: true`: a checkout for seats that have tools, and the files that the inputs name for those that have none.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::brief::{Job, Named};
use super::walk::Walk;
use crate::agents::StopReason;
use crate::agents::runners::Access;
use crate::base::limits::INPUT_BYTES;
use crate::base::{CommitId, FileFilter, Patterns, Result, RunId, text};
use crate::git::Repo;
use crate::run::store::Home;
use crate::run::{Cause, CheckoutOwner, Reporter, SavedEdits, Workspace};

/// The repository, as it was when the run began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Code {
    pub head: CommitId,
    pub files: Vec<Named>,
    /// Named files that no model is shown: secrets, binary or excluded files, and what is over the limit.
    pub unread: Vec<String>,
    /// The patterns of `review.not_secret`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_secret: Vec<String>,
}

impl Code {
    /// `HEAD`, with the files that `texts` name by their path or by an ending that only one path has.
    pub fn named_in<'t>(
        texts: impl Iterator<Item = &'t String>,
        repo: &Repo,
        screen: &FileFilter,
        not_secret: &[String],
    ) -> Result<Option<Self>> {
        let Some(head) = repo.find("HEAD")? else {
            return Ok(None);
        };
        let objects = repo.objects()?;
        objects.learn_secrets(&head, screen);
        let (tree, mut seen) = (objects.files(&head), BTreeSet::new());
        tree.ensure_apart()?;
        let words = texts.flat_map(|text| {
            text.split(|c: char| c.is_whitespace() || "`'\"“”‘’()<>,;:#*!?".contains(c))
        });
        let path_of = |word: &str| {
            let word = word
                .trim_end_matches(['.', ']'])
                .trim_start_matches(['[', '@'])
                .trim_start_matches("./");
            // A plain word is seldom meant as a file, unless it is spelt like `Makefile`.
            let is_path = word.contains(['.', '/']);
            if (is_path || word.starts_with(char::is_uppercase)) && tree.contains(word) {
                return Some(word.to_owned());
            }
            <[String; 1]>::try_from(is_path.then(|| tree.ending_with(word))?)
                .ok()
                .map(|[only]| only)
        };
        let (mut files, mut unread, mut room) = (Vec::new(), Vec::new(), INPUT_BYTES);
        for path in words.filter_map(path_of).filter(|path| seen.insert(path.clone())) {
            let text =
                objects.shown(&head, &path, screen).filter(|_| !screen.excluded.is_match(&path));
            match text.filter(|text| text.len() <= room && !text.contains('\0')) {
                Some(text) => {
                    room -= text.len();
                    files.push(Named::new(format!("file {path}"), text));
                }
                None => unread.push(path),
            }
        }
        Ok(Some(Self { head, files, unread, not_secret: not_secret.to_vec() }))
    }

    /// Says which files the checkout leaves out. A list that cannot be read lets no secret through.
    fn screen(&self) -> FileFilter {
        let patterns = self.not_secret.iter().map(String::as_str);
        FileFilter {
            not_secret: Patterns::new(patterns).unwrap_or_default(),
            ..FileFilter::default()
        }
    }
}

fn workspace(repo: &Repo, run: &RunId) -> Result<Workspace> {
    Ok(Workspace::at(repo, Home::locate()?.checkout_of_run(run)))
}

impl Walk<'_> {
    /// Where a seat with tools works.
    pub fn checkout(&self) -> Result<Access> {
        Ok(Access::Read(workspace(self.repo, &self.held.dir.id)?.path()))
    }

    fn label(&mut self, job: Job) -> CheckoutOwner {
        CheckoutOwner { run: self.held.dir.id.clone(), work: self.round_dir().join(job.name()) }
    }

    /// Gives the checkout the files of `code`, unless `job` has begun in it. Returns their variables.
    pub fn open_checkout(&mut self, job: Job, code: &Code) -> Result<Vec<(String, String)>> {
        let label = self.label(job);
        let mut workspace = workspace(self.repo, &label.run)?;
        workspace.checkout = workspace.checkout.screened_by(code.screen());
        let mut kept = SavedEdits::default();
        if workspace.is_set_up_for(&label)? {
            return workspace.checkout.agent_env();
        }
        let result = workspace.set_up(&label, &code.head, &mut kept);
        kept.announce(&self.held.reporter);
        result.and_then(|()| workspace.checkout.agent_env())
    }

    /// If a seat has changed the checkout, the round's approvals may be of other code. They are set aside.
    pub fn void_if_changed(&mut self, code: &Code) -> Result<(), StopReason> {
        let label = self.label(Job::Vote);
        let changes = workspace(self.repo, &label.run)?.changes(&label, &code.head)?;
        let message = format!(
            "a reviewer changed the checkout ({}), so the approvals are set aside",
            text::one_line(&changes.join(", "), 200)
        );
        let approvals = self
            .round()
            .reviewers
            .iter_mut()
            .filter(|it| it.passed == Some(true) && !changes.is_empty());
        let keys = Vec::from_iter(approvals.filter_map(|seat| {
            (seat.answered, seat.verdict, seat.passed, seat.agent.error) =
                (false, None, None, Some(message.clone()));
            seat.return_path.parent().map(Path::to_owned)
        }));
        keys.iter().try_for_each(|key| self.desk.void(key))?;
        keys.is_empty()
            .then_some(())
            .ok_or_else(|| StopReason::unfinished(Cause::CheckoutChanged, message))
    }
}

/// Removes the run's checkout, keeping whatever a seat has written there.
pub fn close_checkout(repo: &Repo, run: &RunId, reporter: &Reporter) -> Result<()> {
    let (workspace, mut kept) = (workspace(repo, run)?, SavedEdits::default());
    if !workspace.checkout.exists() {
        return Ok(());
    }
    let rescued = workspace.rescue(None, &mut kept);
    kept.announce(reporter);
    rescued.and_then(|_| workspace.checkout.discard())
}
