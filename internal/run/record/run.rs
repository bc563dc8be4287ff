//! The record of a validate run. These types are the public JSON: add to them, never rename.
//!
//! On disk, paths are relative to the run's directory, so that a repository can be moved;
//! [`Run::published`] makes them absolute.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, PullRef, finding_json};
use crate::base::{
    ChangeId, Class, CommitId, FindingId, Fingerprint, Lineage, Role, Route, RunId, RunnerKind,
    Tokens,
};
use crate::config::{Applied, Pace, ReviewSet};

pub const SCHEMA_VERSION: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Validate,
    Pipeline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Running,
    Awaiting,
    Unfinished,
    Passed,
    Failed,
    Overridden,
    Abandoned,
}

impl Status {
    /// Whether the run can still go on.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Awaiting | Self::Unfinished)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Awaiting => "awaiting",
            Self::Unfinished => "unfinished",
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Overridden => "overridden",
            Self::Abandoned => "abandoned",
        }
    }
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

/// Why a run stopped short of a landed pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    pub cause: Cause,
    pub message: String,
}

impl Stop {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { cause, message }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The round failed and the run may not fix.
    NoFix,
    FixRounds,
    /// The fixer changed nothing, and the reviewers only repeated what it had rejected.
    Deadlock,
    /// A fix restored a tree that had already failed.
    Cycle,
    /// The fixer changed nothing and rejected nothing, so a second review would have nothing to weigh.
    Idle,
    /// A reviewer has a question for a person.
    NeedsInput,
    /// A commit holds a secret, which only a person can take out of the history.
    Secret,
    /// A person has answered or dismissed something, and the same commit is to be reviewed once more.
    ReviewAgain,
    /// Nobody objected, yet too few of the approvals count.
    Quorum,
    /// The implementer or the fixer left no change that a reviewer could read.
    NothingToRead,
    /// The implementer's or the fixer's change was over a limit, so it was not committed.
    Oversized,
    NoVerdict,
    /// The fixer or the implementer did not finish its turn.
    NoEdit,
    CheckoutChanged,
    /// A check timed out, or fails at the base too.
    Checks,
    Budget,
    MaxCalls,
    CannotLand,
    /// Another run failed the change after some of this one's approvals were given.
    Outdated,
    Interrupted,
    /// Git or the disk failed.
    Error,
    GivenUp,
    /// A pipeline's arbiter marked sections for a person to settle.
    NeedsHuman,
}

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
    /// Whether `implement step` started it.
    pub host_run: bool,
    pub no_fix: bool,
    /// Whether fixes that pass are left on their branch.
    #[serde(default)]
    pub no_land: bool,
    /// The names of the files given with `--context`.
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
    pub implementer: Option<Turn>,
    pub rounds: Vec<Round>,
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

/// Totals over every call that ended, those that gave no verdict included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    pub calls: u32,
    /// The calls' times added up; calls side by side count once each.
    pub seconds: f64,
    /// The sum of the costs that were reported; null if none was.
    pub cost_usd: Option<f64>,
    /// Calls that reported no cost, which `cost_usd` leaves out.
    pub unpriced_calls: u32,
}

/// Work handed to the host or to a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Awaiting {
    pub role: Role,
    pub index: u32,
    pub class: Option<Class>,
    pub model: Option<Route>,
    pub brief: PathBuf,
    #[serde(rename = "return")]
    pub return_path: PathBuf,
    /// Our checkout, where the work is to be done; null for work on text alone.
    pub worktree: Option<PathBuf>,
}

/// Who was asked, who answered and what it took, over all attempts of one seat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    pub class: Option<Class>,
    pub runner: Option<RunnerKind>,
    /// The family of the model that answered where that is reported, else of the one asked for.
    pub lineage: Option<Lineage>,
    pub model_asked: Option<Route>,
    pub model_reported: Option<String>,
    /// True only if the runner reported a model, and it is the one asked for.
    pub model_confirmed: bool,
    pub seconds: Option<f64>,
    pub tokens: Option<Tokens>,
    /// Null when unknown, which is not the same as free.
    pub cost_usd: Option<f64>,
    /// Why there is no usable answer.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    pub round: u32,
    pub head: CommitId,
    /// The change from the run's base to `head`.
    pub fingerprint: Option<Fingerprint>,
    /// The change from the default branch to `head`, where the run reviews only the end of that.
    pub part_of: Option<ChangeId>,
    /// The round that was paid for, if this one has its verdicts.
    pub carried_from: Option<RoundOf>,
    /// Whether a carried round says more than that one, and so is a verdict in its own right.
    #[serde(default)]
    pub stands_alone: bool,
    /// Changes whose passes this round takes for granted. Its own pass lapses with theirs.
    #[serde(default)]
    pub rests_on: Vec<Fingerprint>,
    /// Null while the round is open.
    pub passed: Option<bool>,
    #[schemars(with = "Option<String>")]
    pub closed: Option<Timestamp>,
    /// Roles with one passing and one failing verdict.
    pub disagreements: Vec<Role>,
    pub checks: Vec<Check>,
    /// When the checks ended.
    #[schemars(with = "Option<String>")]
    pub checked: Option<Timestamp>,
    /// Empty if a check failed.
    pub reviewers: Vec<Reviewer>,
    /// Our own objections, one for each secret in the commits under review.
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "finding_json::secrets")]
    #[schemars(with = "Vec<finding_json::secrets::Json>")]
    pub secrets: Vec<Finding>,
    /// Every changed file, and how much of it the reviewers were given.
    pub files: Vec<ChangedFile>,
    /// What else a reader should know, such as an approval that the gate dropped.
    pub notes: Vec<String>,
    /// The rules of `review.paths` that applied, by their positions.
    #[serde(default)]
    pub path_rules: Applied,
    /// How often the gate has been applied again since, because of dismissals.
    #[serde(default)]
    pub regated: u32,
    /// Whether a reviewer changed the checkout, so that the approvals cannot make a pass.
    #[serde(default)]
    pub tainted: bool,
    /// Whether the same commit is to be reviewed again, as after an answer.
    #[serde(default)]
    pub review_again: bool,
    /// What a person asked of the fix that follows.
    pub steering: Option<Steering>,
    pub judge: Option<Judgement>,
    pub fix: Option<Turn>,
}

/// What a person asked of one fix round.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Steering {
    /// Empty for all that blocks.
    pub only: Vec<FindingId>,
    pub note: Option<String>,
}

/// A round of some run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct RoundOf {
    pub run: RunId,
    pub round: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub command: String,
    pub passed: bool,
    pub seconds: f64,
    /// The end of what a failed check printed.
    pub output: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFile {
    pub path: String,
    pub coverage: Coverage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Coverage {
    Shown,
    /// Given to some reviewer as a patch file, being too large for its brief.
    Offered,
    /// Not shown again: it is as the pass that an incremental review builds on read it.
    Earlier,
    /// Matched by `review.exclude`.
    Excluded,
    Binary,
    /// A lock file left out of some reviewer's brief for size.
    Dropped,
    /// It is named like a secret, so reviewers were given only its name.
    Withheld,
    /// Only the pointer to a submodule's commit, or to a file in LFS, was shown.
    Pointer,
    /// It was shown with some bytes replaced, which are no UTF-8.
    Undecoded,
}

impl Coverage {
    pub fn is_read(self) -> bool {
        matches!(self, Self::Shown | Self::Offered | Self::Earlier)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reviewer {
    pub role: Role,
    pub index: u32,
    #[serde(flatten)]
    pub agent: Agent,
    /// The verdict word in capitals; null with no verdict.
    pub verdict: Option<String>,
    pub passed: Option<bool>,
    /// When the verdict was given.
    #[schemars(with = "Option<String>")]
    pub answered: Option<Timestamp>,
    pub brief: Option<PathBuf>,
    #[serde(rename = "return")]
    pub return_path: PathBuf,
    // Those with a place come first, and then its objections.
    #[serde(flatten, with = "finding_json::reviewer")]
    #[schemars(with = "finding_json::reviewer::Json")]
    pub findings: Vec<Finding>,
    /// What it wrote beside a failing verdict. That is among the objections too.
    pub reason: Option<String>,
    /// Remarks that the reviewer did not count as findings.
    pub notes: Option<String>,
}

/// A reviewer's place in a round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Seat {
    pub role: Role,
    pub index: u32,
}

/// The judge's work in one round: one hearing for each role that disagreed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub struck: Vec<FindingId>,
    pub hearings: Vec<Hearing>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Hearing {
    pub role: Role,
    #[serde(flatten)]
    pub agent: Agent,
    pub brief: PathBuf,
    #[serde(rename = "return")]
    pub return_path: PathBuf,
    /// The findings that it was asked about.
    pub heard: Vec<FindingId>,
}

/// A finished turn of the fixer or the implementer.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    #[serde(flatten)]
    pub agent: Agent,
    pub brief: PathBuf,
    pub report: PathBuf,
    /// Null if nothing changed.
    pub commit: Option<CommitId>,
    /// The earlier, failed round whose files it brought back exactly.
    pub restores: Option<u32>,
    /// The files that it changed.
    #[serde(default)]
    pub files: Vec<String>,
    /// Those among them that it put back as they are at the base.
    #[serde(default)]
    pub undone: Vec<String>,
    /// What it did besides editing files, such as committing by itself.
    pub notes: Vec<String>,
}

impl Run {
    /// The record as scripts see it, with absolute paths.
    pub fn published(&self, dir: &Path) -> Self {
        let mut run = self.clone();
        let mut paths: Vec<&mut PathBuf> = Vec::new();
        let mut turns: Vec<&mut Turn> = run.implementer.iter_mut().collect();
        for entry in &mut run.awaiting {
            paths.extend([&mut entry.brief, &mut entry.return_path]);
        }
        for round in &mut run.rounds {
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
