//! Old names, until every caller has moved off them.
#![allow(deprecated)]

use super::verify::VerificationStart;
use super::*;
use crate::base::{CommitId, Fingerprint, Result, RunId};
use crate::git::{Branch, Head, Repo};
use crate::run::{self, Run, Status};

#[deprecated(note = "use ReuseQuery")]
pub type Question<'a> = ReuseQuery<'a>;
#[deprecated(note = "use ReusableVerdict")]
pub type Precedent = ReusableVerdict;
#[deprecated(note = "use EarlierPass")]
pub type Passed = EarlierPass;
#[deprecated(note = "use ChangeStatus")]
pub struct LastWord {
    pub run: RunId,
    pub is_failure: bool,
}

impl History {
    #[deprecated(note = "use verdicts::verify or verdicts::verify_range")]
    pub fn verify(
        &self,
        repo: &Repo,
        commit: &CommitId,
        base: &CommitId,
        policy: &Policy,
        options: VerifyOptions,
    ) -> Result<Verification> {
        verify_range(repo, self, commit, base, policy, options)
    }
    #[deprecated(note = "use verdicts::verify")]
    pub fn fetch(
        &mut self,
        repo: &Repo,
        remote: &str,
        policy: &Policy,
        head: &CommitId,
    ) -> Result<()> {
        self.add_shared(repo, remote, policy, head)
    }
    #[deprecated(note = "use verdicts::share(&history, ..)")]
    pub fn share(&self, repo: &Repo, remote: &str, head: &Head, base: &CommitId) -> Result<Shared> {
        share(self, repo, remote, head, base)
    }
    #[deprecated(note = "use verdicts::reusable_verdict(&history, ..)")]
    pub fn precedent(&self, query: &ReuseQuery) -> Result<Option<ReusableVerdict>> {
        reusable_verdict(self, query)
    }
    #[deprecated(note = "use verdicts::last_pass(&history, ..)")]
    pub fn last_pass(
        &self,
        query: &ReuseQuery,
    ) -> Result<Option<std::result::Result<EarlierPass, String>>> {
        last_pass(self, query)
    }
    #[deprecated(note = "use verdicts::change_status(&history, ..)")]
    pub fn last_word(&self, change: &Fingerprint) -> Option<LastWord> {
        match change_status(self, change) {
            ChangeStatus::Accepted(run) => Some(LastWord { run, is_failure: false }),
            ChangeStatus::Failed(run) => Some(LastWord { run, is_failure: true }),
            ChangeStatus::Unjudged => None,
        }
    }
    #[deprecated(note = "use verdicts::overturned_reason(&history, ..), or RunView")]
    pub fn doubt(&self, run: &Run) -> Option<String> {
        overturned_reason(self, run)
    }
    #[deprecated(note = "use verdicts::is_superseded(&history, ..)")]
    pub fn contradicts(&self, run: &Run) -> bool {
        is_superseded(self, run)
    }
    #[deprecated(note = "use verdicts::verification_start(&history, ..)")]
    pub fn start(
        &self,
        repo: &Repo,
        head: &CommitId,
        base: &CommitId,
    ) -> Result<Option<VerificationStart>> {
        verification_start(self, repo, head, base)
    }
    #[deprecated(note = "use verdicts::base_on_default_branch(&history, ..)")]
    pub fn base_on_default_branch(
        &self,
        repo: &Repo,
        head: &CommitId,
        branch: &Branch,
    ) -> Result<Option<CommitId>> {
        base_on_default_branch(self, repo, head, branch)
    }
    #[deprecated(note = "use verdicts::passes_lead_to(&history, ..)")]
    pub fn leads_to(
        &self,
        repo: &Repo,
        policy: &Policy,
        start: &VerificationStart,
        base: &CommitId,
        head: &CommitId,
    ) -> Result<bool> {
        passes_lead_to(self, repo, policy, start, base, head)
    }
    #[deprecated(note = "use verdicts::base_of_task(&history, ..)")]
    pub fn base_of_task(&self, repo: &Repo, head: &CommitId, task: &str) -> Option<CommitId> {
        base_of_task(self, repo, head, task)
    }
}

impl RunView {
    #[deprecated(note = "pass the verdicts::RunView itself")]
    pub fn to_old(&self) -> run::RunView {
        run::RunView {
            record: self.record.published(std::path::Path::new("")),
            moved_to: self.moved_to.clone(),
            doubt: if self.state == RunState::Overturned { self.reason.clone() } else { None },
            request: self.request.clone(),
            is_driven: self.is_driven,
            handed: self.handed.clone(),
        }
    }

    #[deprecated(note = "use RunView::of(..)")]
    pub fn from_old(old: &run::RunView) -> Self {
        let state = match old.record.status() {
            Status::Running => RunState::Running,
            Status::Awaiting => RunState::Awaiting,
            Status::Unfinished => RunState::Unfinished,
            Status::Failed => RunState::Failed,
            Status::Overridden => RunState::Overridden,
            Status::Abandoned => RunState::Abandoned,
            Status::Passed if old.is_a_pass() => RunState::Passed,
            Status::Passed if old.doubt.is_some() => RunState::Overturned,
            Status::Passed if old.moved_to.is_some() => RunState::Moved,
            Status::Passed => RunState::NotLanded,
        };
        Self {
            record: old.record.published(std::path::Path::new("")),
            state,
            verified: state == RunState::Passed,
            reason: old.doubt.clone(),
            next: None,
            moved_to: old.moved_to.clone(),
            request: old.request.clone(),
            is_driven: old.is_driven,
            handed: old.handed.clone(),
        }
    }
}
