//! The record of the review of a branch. These types are the public JSON: add to them, never rename.
//!
//! On disk, paths are relative to the run's directory, so that a repository can be moved;
//! [`Run::published`] makes them absolute.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::Finding;
use super::header::{Awaiting, Cause, Kind, Spent, Status, Stop};
use super::numbering::IdCounter;
use super::pull::PullRef;
use super::round::{ChangedFile, Round, Turn};
use crate::base::{
    ChangeId, CommitId, Error, FindingId, Fingerprint, Result, RunId, RunnerKind, Stage,
};
use crate::config::{Applied, Pace, ReviewSet};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub schema_version: u32,
    pub kind: Kind,
    pub run: RunId,
    /// Null on a detached HEAD, and for a `--head` that is no branch.
    pub branch: Option<String>,
    pub base: CommitId,
    /// The user's commit, or the snapshot.
    pub start_head: CommitId,
    /// The latest reviewed commit.
    pub head: CommitId,
    /// The hash of the change from `base` to `head`; null in a run of the first release.
    pub change: Option<ChangeId>,
    /// The run that was paid for, if this one took its first round's verdicts from it.
    pub carried_from: Option<RunId>,
    /// The run whose pass an incremental review builds on.
    pub since: Option<RunId>,
    /// The run that came before it on its branch, if the branch has had one since it was last merged.
    #[serde(default)]
    pub previous_run: Option<RunId>,
    pub status: Status,
    pub stop: Option<Stop>,
    /// Whether `head` passed and the user's branch, snapshot or `--head` held it at the end.
    pub landed: bool,
    #[serde(rename = "override")]
    pub overruled: Option<Override>,
    pub subject: Subject,
    /// The user's worktree.
    pub worktree: Option<PathBuf>,
    #[schemars(with = "Option<String>")]
    pub started: Option<Timestamp>,
    /// When the state was last written.
    #[schemars(with = "Option<String>")]
    pub updated: Option<Timestamp>,
    pub task: Option<String>,
    /// The pull request that `--pr` named.
    pub pull: Option<PullRef>,
    /// The account whose summary on that pull request it was taken from, if it was not made here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recalled_from: Option<String>,
    /// The highest ids that the pull request's earlier runs have used. Comments name them, so none is used twice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_ids: Vec<FindingId>,
    /// Whether `implement step` started it.
    pub host_run: bool,
    pub no_fix: bool,
    /// Whether fixes that pass are left on their branch.
    #[serde(default)]
    pub no_land: bool,
    /// The names of the files given with `--context`, to this run or an earlier one of the branch.
    #[serde(default)]
    pub context: Vec<String>,
    /// The positions in `review.paths` of the rules that the change has matched.
    #[serde(default)]
    pub path_rules: Applied,
    /// Whether there are checks in the settings that this run does not run.
    pub checks_skipped: bool,
    /// The round at which it was last given more fix rounds.
    pub extended_at: Option<u32>,
    /// The branch that holds its fixes, where that is not `implement/<run>`.
    #[serde(default, rename = "fix_branch", skip_serializing_if = "Option::is_none")]
    pub other_fix_branch: Option<String>,
    /// The schema version it was first written in, if that was an older one.
    pub migrated_from: Option<u32>,
    pub pace: Pace,
    pub review: ReviewSet,
    pub spent: Spent,
    /// New files that `--uncommitted` kept from reviewers because they are named like secrets.
    pub withheld: Vec<String>,
    pub awaiting: Vec<Awaiting>,
    /// Whether `--again` started it. The proofs of inherited findings then hold nothing up.
    #[serde(default)]
    pub afresh: bool,
    /// Whether proofs from reviews of uncommitted work have still to be run on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub snapshot_proofs_due: bool,
    /// The command with which the fixer says it ran the project's tests. It is a check of this run.
    #[serde(default)]
    pub tested: Option<String>,
    /// Why no code could be run, if an agent or a proof needed the sandbox.
    #[serde(default)]
    pub no_sandbox: Option<String>,
    /// The last commit that `review.format` has been run on.
    #[serde(default)]
    pub formatted: Option<CommitId>,
    /// What could not be recalled of the branch's earlier runs, a sentence each.
    #[serde(default)]
    pub not_recalled: Vec<String>,
    /// The rounds of the branch's earlier runs, oldest first, with only the defects that they left open.
    #[serde(default)]
    pub inherited: Vec<Round>,
    pub implementer: Option<Turn>,
    pub rounds: Vec<Round>,
}

/// What the user asked to have reviewed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    /// What is checked out: a branch or a detached HEAD.
    Branch,
    /// The commit named by `--head`.
    Head,
    Staged,
    Uncommitted,
}

impl Subject {
    pub fn is_snapshot(self) -> bool {
        matches!(self, Self::Staged | Self::Uncommitted)
    }
}

/// A person's decision to accept what has not passed. It is never a pass.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Override {
    pub by: String,
    pub reason: String,
    /// The commit that it accepts.
    pub commit: CommitId,
    pub fingerprint: Option<Fingerprint>,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

impl Run {
    /// Why the run stopped, if it has.
    pub fn cause(&self) -> Option<Cause> {
        self.stop.as_ref().map(|stop| stop.cause)
    }

    /// The changed files that the latest review did not read.
    pub fn unread(&self) -> Vec<&ChangedFile> {
        let Some(round) = self.rounds.last() else {
            return Vec::new();
        };
        round.files.iter().filter(|file| !file.coverage.is_read()).collect()
    }

    /// The newest commit of this run: the last one that the loop made, else the user's.
    pub fn tip(&self) -> &CommitId {
        let last_turn = match self.rounds.last() {
            Some(round) => &round.fix,
            None => &self.implementer,
        };
        last_turn.as_ref().and_then(|turn| turn.commit.as_ref()).unwrap_or(&self.head)
    }

    /// The branch that holds the loop's commits.
    pub fn fix_branch(&self) -> String {
        match &self.other_fix_branch {
            Some(branch) => branch.clone(),
            None => self.run.fix_branches().next().unwrap_or_default(),
        }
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

    /// The commands that may rewrite files.
    pub fn formatters(&self) -> &[String] {
        if self.no_fix || self.checks_skipped { &[] } else { &self.review.format.value }
    }

    /// The command by which it runs the tests that its fixer names.
    pub fn test(&self) -> Option<&str> {
        if self.no_fix || self.checks_skipped {
            return None;
        }
        self.review.test.value.as_deref()
    }

    /// Every turn of the fixer.
    pub fn fixes(&self) -> impl Iterator<Item = &Turn> {
        self.rounds.iter().filter_map(|round| round.fix.as_ref())
    }

    /// The turns that a fixer has had. The first release kept no record of those, so rounds are counted.
    pub fn fix_rounds_used(&self) -> u32 {
        let mut used = 0;
        for (position, round) in self.rounds.iter().enumerate() {
            let is_last = position + 1 == self.rounds.len();
            used += u32::from(match &round.fix {
                Some(turn) => !turn.by_formatter,
                None => !is_last && !round.review_again,
            });
        }
        used
    }

    /// Whether it has stopped on a round that failed, and waits for a person.
    pub fn is_stopped_on_a_failure(&self) -> bool {
        let is_stopped = self.status == Status::Failed || self.cause() == Some(Cause::ReviewAgain);
        is_stopped && self.rounds.last().is_some_and(|round| round.passed == Some(false))
    }

    /// Whether it failed on something that a fixer could mend: findings, objections or checks.
    pub fn can_be_fixed(&self) -> bool {
        let Some(round) = self.rounds.last() else {
            return false;
        };
        let has_findings = round.failing().any(|seat| !seat.asks());
        self.is_stopped_on_a_failure() && (has_findings || round.has_failed_a_test())
    }

    /// Whether one of our own runners has made a fix that the branch lacks, and no test has passed on it.
    pub fn has_blind_fix(&self) -> bool {
        let is_tested =
            self.rounds.last().is_some_and(|round| round.checks.iter().any(|check| check.passed));
        let mut fixes = self.fixes().filter(|turn| turn.commit.is_some());
        self.has_unlanded_commits()
            && !is_tested
            && fixes.any(|turn| turn.agent.runner.is_some_and(RunnerKind::is_built_in))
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
        if !self.has_unlanded_commits() {
            return None;
        }
        Some(format!("git cherry-pick {}..{}", self.start_head.short(), self.fix_branch()))
    }

    /// Whether it was migrated in memory only, and the file on disk is still the old one.
    pub fn is_in_schema_1(&self) -> bool {
        self.migrated_from.is_some() && self.updated.is_none()
    }

    /// The inherited rounds, and then the run's own.
    pub fn all_rounds(&self) -> impl DoubleEndedIterator<Item = &Round> {
        self.inherited.iter().chain(&self.rounds)
    }

    pub fn all_findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.inherited.iter_mut().chain(&mut self.rounds).flat_map(Round::all_findings_mut)
    }

    /// The last of its own rounds that reviewers have decided.
    pub fn last_review(&self) -> Option<&Round> {
        self.rounds.iter().rfind(|round| round.is_reviewed())
    }

    /// The finding or objection with this id, and its round.
    pub fn finding(&self, id: FindingId) -> Result<(&Round, &Finding)> {
        let mut numbered = 0;
        let mut hint = "`implement status` lists them, and --run ID picks another run";
        for round in self.all_rounds() {
            for finding in round.all_findings() {
                match finding.id {
                    Some(own) if own == id => return Ok((round, finding)),
                    Some(_) => numbered += 1,
                    None => {
                        hint = "findings get their ids once every reviewer has answered, so finish the round first"
                    }
                }
            }
        }
        let message = format!("run {} has no finding {id}; it has {numbered}", self.run);
        Err(Error::refused(Stage::Usage, message, hint))
    }

    pub fn finding_mut(&mut self, id: FindingId) -> Option<&mut Finding> {
        self.all_findings_mut().find(|finding| finding.id == Some(id))
    }

    /// Gives an id to each finding and objection of a closed round that has none yet.
    pub fn number_findings(&mut self) {
        let mut ids = self.id_counter();
        for round in self.rounds.iter_mut().filter(|round| round.passed.is_some()) {
            ids.number(round);
        }
    }

    fn id_counter(&self) -> IdCounter {
        let mut ids = IdCounter::above(self.all_rounds());
        self.earlier_ids.iter().for_each(|id| ids.take(*id));
        ids
    }

    /// The highest id of each kind that this run, or an earlier one of its pull request, has used.
    pub fn highest_ids(&self) -> Vec<FindingId> {
        self.id_counter().highest()
    }

    /// The record as scripts see it, with absolute paths.
    pub fn published(&self, dir: &Path) -> Self {
        let mut run = self.clone();
        let mut paths: Vec<&mut PathBuf> = Vec::new();
        let mut turns: Vec<&mut Turn> = run.implementer.iter_mut().collect();
        for entry in &mut run.awaiting {
            paths.extend([&mut entry.brief, &mut entry.return_path]);
        }
        for round in run.inherited.iter_mut().chain(&mut run.rounds) {
            for reviewer in &mut round.reviewers {
                paths.extend(reviewer.brief.iter_mut().chain([&mut reviewer.return_path]));
            }
            for hearing in round.judge.iter_mut().flat_map(|judge| &mut judge.hearings) {
                paths.extend([&mut hearing.brief, &mut hearing.return_path]);
            }
            turns.extend(&mut round.fix);
        }
        paths.extend(turns.into_iter().flat_map(|turn| [&mut turn.brief, &mut turn.report]));
        for path in paths {
            *path = dir.join(&path);
        }
        run
    }
}
