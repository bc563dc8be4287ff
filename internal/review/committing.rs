//! Committing a turn's edits, on a branch that never takes anything from anybody.

use std::rc::Rc;

use super::LockedRun;
use super::evidence::BriefInputs;
use super::session::Session;
use crate::agents::{Call, StopReason};
use crate::base::{CommitId, Error, ErrorKind, Result, Stage};
use crate::checkout::Edited;
use crate::git::{Head, Repo};
use crate::run::{Cause, Stop};

impl Session<'_> {
    /// Commits the edits on the run's newest commit; `None` if they change nothing.
    pub(super) fn commit(
        &mut self,
        call: &Call,
        edited: &Edited,
        message: &str,
    ) -> Result<Option<CommitId>, StopReason> {
        let parent = self.held.run.tip().clone();
        if edited.tree == self.evidence()?.objects.tree_id(&parent)?.as_str() {
            return Ok(None);
        }
        let commit = match self.commit_of_dead_process(&edited.tree, &parent)? {
            Some(made) => made,
            None => self.repo.commit_tree(&edited.tree, &parent, &self.signed_off(message)?)?,
        };
        self.ensure_reviewable(call, &commit)?;
        move_fix_branch(self.repo, self.held, &parent, &commit)?;
        self.workspace.checkout.note_committed(&commit)?;
        Ok(Some(commit))
    }

    fn signed_off(&self, message: &str) -> Result<String> {
        let message = format!("{message}\n");
        match self.held.run.review.signoff.value {
            true => self.repo.with_signoff(&message),
            false => Ok(message),
        }
    }

    /// The same edits, if a process was killed between committing them and recording that.
    fn commit_of_dead_process(&self, tree: &str, parent: &CommitId) -> Result<Option<CommitId>> {
        let Some(tip) = self.repo.branch_tip(&self.held.run.fix_branch())? else {
            return Ok(None);
        };
        let is_same = self.repo.objects()?.tree_id(&tip)?.as_str() == tree
            && self.repo.find(&format!("{tip}~1"))?.as_ref() == Some(parent);
        Ok(is_same.then_some(tip))
    }

    /// A change that is over a limit could never be reviewed, so the run would be stuck on it.
    fn ensure_reviewable(&mut self, call: &Call, commit: &CommitId) -> Result<(), StopReason> {
        let evidence = BriefInputs::gather(self.repo, &self.held.run, self.plan, commit).and_then(
            |evidence| {
                for member in &self.crew.reviewers {
                    evidence.files_for(Call::limits(&member.agent))?;
                }
                Ok(evidence)
            },
        );
        match evidence {
            Ok(evidence) => self.evidence = Some(Rc::new(evidence)),
            Err(error) if error.kind == ErrorKind::OverLimit => {
                let kept = self.workspace.give_up_turn(&self.held.run, &call.key)?;
                self.desk.void(&call.key)?;
                let kept = kept.clause("they");
                let why =
                    format!("the {}'s edits were not committed, because {error}{kept}", call.role);
                return Err(StopReason::Failed(Stop::new(Cause::Oversized, why)));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// Brings the run's fix branch from `parent` to `commit`, files included if it is checked out. If
/// that cannot be done without loss, the branch is left alone and the fixes get another.
pub(super) fn move_fix_branch(
    repo: &Repo,
    held: &mut LockedRun,
    parent: &CommitId,
    commit: &CommitId,
) -> Result<()> {
    let (id, old, lock) = (held.dir.id.clone(), held.run.fix_branch(), held.lock.file());
    for name in id.fix_branches().skip_while(|name| *name != old) {
        let from = Head { commit: parent.clone(), branch: Some(name.clone()) };
        if !repo.create_branch(&name, commit, lock)?
            && repo.fast_forward(&from, commit, lock)?.is_err()
        {
            continue;
        }
        if name != old {
            held.reporter
                .warn(format!("the fixes are on {name}, because {old} is not free to take them"));
            held.run.other_fix_branch = Some(name);
        }
        return Ok(());
    }
    let message = format!("git can make no branch for the fixes of run {id}");
    let hint = format!("see why with `git branch implement-{id}`, then run the same command again");
    Err(Error::refused(Stage::Repository, message, hint))
}
