//! Where a run stands: its commits, its open round, and what it holds.

use super::{Cause, ChangedFile, Round, Run, Status, Subject, Turn};
use crate::base::CommitId;

impl Run {
    /// Why the run stopped, if it has.
    pub fn cause(&self) -> Option<Cause> {
        self.stop.as_ref().map(|stop| stop.cause)
    }

    /// The changed files that the latest review did not read.
    pub fn unread(&self) -> Vec<&ChangedFile> {
        let files = self.rounds.last().into_iter().flat_map(|round| &round.files);
        files.filter(|file| !file.coverage.is_read()).collect()
    }

    /// The newest commit of this run: the last one that the loop made, else the user's.
    pub fn tip(&self) -> &CommitId {
        let last_turn =
            self.rounds.last().map_or(self.implementer.as_ref(), |round| round.fix.as_ref());
        last_turn.and_then(|turn| turn.commit.as_ref()).unwrap_or(&self.head)
    }

    /// The branch that holds the loop's commits.
    pub fn fix_branch(&self) -> String {
        let usual = || self.run.fix_branches().next();
        self.other_fix_branch.clone().or_else(usual).unwrap_or_default()
    }

    /// Whether the loop made commits that the user's branch was not given.
    pub fn has_unlanded_commits(&self) -> bool {
        !self.landed && *self.tip() != self.start_head
    }

    /// The commit that the user's branch held when the run ended.
    pub fn users_commit(&self) -> &CommitId {
        if self.landed { &self.head } else { &self.start_head }
    }

    /// For a run that goes on after its pass: what has landed is now the user's own commit.
    pub fn leave_landing(&mut self) {
        self.start_head = self.users_commit().clone();
        self.landed = false;
    }

    /// Whether our checkout may hold work of this run's that another would destroy.
    pub fn holds_checkout(&self) -> bool {
        matches!(self.status, Status::Running | Status::Awaiting) && !self.is_in_schema_1()
    }

    /// The checks that this run runs.
    pub fn checks(&self) -> &[String] {
        if self.checks_skipped { &[] } else { &self.review.checks.value }
    }

    /// The commands that ready the checkout for them.
    pub fn setup(&self) -> &[String] {
        match self.checks() {
            [] => &[],
            _ => &self.review.setup.value,
        }
    }

    /// The command by which it runs the tests that its fixer names.
    pub fn test(&self) -> Option<&str> {
        self.review.test.value.as_deref().filter(|_| !self.no_fix && !self.checks_skipped)
    }

    /// Every turn of the fixer.
    pub fn fixes(&self) -> impl Iterator<Item = &Turn> {
        self.rounds.iter().filter_map(|round| round.fix.as_ref())
    }

    /// A round that was only reviewed again has used none.
    pub fn fix_rounds_used(&self) -> u32 {
        let last =
            self.rounds.last().map_or(0, |it| it.round.saturating_sub(u32::from(it.fix.is_none())));
        let repeated =
            self.rounds.iter().rev().skip(1).filter(|it| it.review_again && it.fix.is_none());
        last.saturating_sub(repeated.count() as u32)
    }

    /// Whether it has stopped on a round that failed, and waits for a person.
    pub fn is_stopped_on_a_failure(&self) -> bool {
        let is_stopped = self.status == Status::Failed || self.cause() == Some(Cause::ReviewAgain);
        is_stopped && self.rounds.last().is_some_and(|round| round.passed == Some(false))
    }

    /// Whether it failed on something that a fixer could mend: findings, objections or checks.
    pub fn can_be_fixed(&self) -> bool {
        let has_work = |round: &Round| {
            round.failing().any(|seat| !seat.asks()) || round.checks.iter().any(|it| !it.passed)
        };
        self.is_stopped_on_a_failure() && self.rounds.last().is_some_and(has_work)
    }

    /// The commit that the loop's own commits start from, if it has made any.
    pub fn before_edits(&self) -> Option<String> {
        let mut commits =
            self.implementer.iter().chain(self.fixes()).filter_map(|turn| turn.commit.as_ref());
        commits.next().map(|first| format!("{first}~1"))
    }

    /// The command that takes the run further.
    pub fn resume_command(&self) -> String {
        match self.subject {
            _ if self.host_run => "implement step".to_owned(),
            Subject::Branch => "implement".to_owned(),
            Subject::Head | Subject::Staged | Subject::Uncommitted => {
                format!("implement --run {}", self.run)
            }
        }
    }

    /// The command that brings this run's commits to a branch that has moved on, if it made any.
    pub fn recovery_command(&self) -> Option<String> {
        let range = format!("{}..{}", self.start_head.short(), self.fix_branch());
        self.has_unlanded_commits().then(|| format!("git cherry-pick {range}"))
    }
}

impl Round {
    pub fn open(round: u32, head: CommitId) -> Self {
        Self {
            round,
            head,
            fingerprint: None,
            part_of: None,
            stands_alone: false,
            carried_from: None,
            rests_on: Vec::new(),
            passed: None,
            checked: None,
            closed: None,
            disagreements: Vec::new(),
            checks: Vec::new(),
            reviewers: Vec::new(),
            secrets: Vec::new(),
            files: Vec::new(),
            notes: Vec::new(),
            path_rules: Default::default(),
            regated: 0,
            tainted: false,
            review_again: false,
            steering: None,
            judge: None,
            fix: None,
        }
    }
}
