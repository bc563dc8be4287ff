//! A run together with what is true of it now. Every front end and report shows this, so that none
//! of them calls a run passed when `implement verify` would not.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::history::History;
use super::passes::{NotVerified, OrNotVerified, PassFinder, Remedy, VerifyStatus};
use super::verdict::{ChangeVerdict, VerdictKind};
use super::verification::Verification;
use super::verify::verify_commit;
use crate::base::{Carry, CommitId, Error, Fingerprint, Result, RunId};
use crate::git::{self, Repo};
use crate::run::store::{RunDir, Store};
use crate::run::{self, Agent, Awaiting, Run, RunResult, Status, Stored, Subject};

/// Where a run stands now.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    Running,
    /// It is stored as running, but no process drives it.
    ProcessGone,
    Awaiting,
    Unfinished,
    Abandoned,
    Failed,
    Overridden,
    /// `verify` accepts its commit, and the branch holds that. For a pipeline, every phase passed.
    Passed,
    /// Staged or uncommitted work passed, so there is no commit to verify.
    SnapshotPassed,
    /// Its review passed, but `verify` does not accept the commit.
    Partial,
    /// Its review passed, but `verify` cannot give an answer, as when the target is not known.
    Unverifiable,
    /// Its pass or override no longer holds, as after a later failure or an undone dismissal.
    Overturned,
    /// It passed, but the branch does not hold what passed.
    NotLanded,
    /// It passed, and the branch has moved on since.
    Moved,
}

impl RunState {
    /// Whether the review that was asked for has passed, and the user has what passed. That decides
    /// the exit code; it does not mean that the commit may be merged.
    pub fn review_passed(self) -> bool {
        matches!(self, Self::Passed | Self::SnapshotPassed | Self::Partial | Self::Unverifiable)
    }
}

pub struct RunView {
    /// With absolute paths.
    pub record: Stored,
    pub state: RunState,
    /// Whether `implement verify` accepts the run's `head` now, wherever the branch is.
    pub verified: bool,
    /// Why the state is less than the stored status says, in lower case and with no full stop.
    pub reason: Option<String>,
    /// What to do about that.
    pub next: Option<String>,
    /// The commit that the branch has moved to, if the run says nothing about it.
    pub moved_to: Option<CommitId>,
    /// The earlier runs that its verdict rests on, newest first. A list of runs leaves them out.
    pub foundations: Vec<Run>,
    /// What a pipeline was asked, each part with its name, where it has been read.
    pub request: Vec<(String, String)>,
    /// Whether a process is driving the run.
    pub is_driven: bool,
    /// The piece of work that this command handed to the host.
    pub handed: Option<Awaiting>,
}

impl RunView {
    pub fn of(repo: &Repo, dir: &RunDir, record: Stored) -> Result<Self> {
        RunViewer::new(repo).full_view(dir, record)
    }

    /// The run that this command has just let go of.
    pub fn of_ended(repo: &Repo, ended: RunResult) -> Result<Self> {
        let awaited = ended.record.awaiting();
        let position = awaited.iter().position(|work| Some(work) == ended.handed.as_ref());
        let mut view = Self::of(repo, &ended.dir, ended.record)?;
        view.handed = position.and_then(|position| view.record.awaiting().get(position).cloned());
        Ok(view)
    }

    /// The run as a pull request shows it. What counts there is the verification of the pull request's
    /// head for its own target, wherever the local branch has gone.
    pub fn for_pull(
        repo: &Repo,
        dir: &RunDir,
        record: Stored,
        verification: &Verification,
    ) -> Result<Self> {
        let mut viewer = RunViewer::new(repo);
        viewer.answers.insert(verification.commit.clone(), ExplainedState::of(verification));
        viewer.pull_head = Some(verification.commit.clone());
        viewer.full_view(dir, record)
    }

    /// Takes the snapshot again if one has passed, and says so if its files differ by now. That writes
    /// to git's object store, so it is not part of every view.
    pub fn compare_snapshot(&mut self, repo: &Repo) -> Result<()> {
        let Stored::Validate(run) = &self.record else {
            return Ok(());
        };
        let now = match (self.state, run.subject) {
            (RunState::SnapshotPassed, Subject::Staged) => git::snapshot_staged(repo)?.commit,
            (RunState::SnapshotPassed, Subject::Uncommitted) => {
                git::snapshot_uncommitted(repo)?.commit
            }
            _ => return Ok(()),
        };
        let objects = repo.objects()?;
        if objects.tree_id(&now)? == objects.tree_id(&run.head)? {
            return Ok(());
        }
        let flag = if run.subject == Subject::Staged { "--staged" } else { "--uncommitted" };
        self.state = RunState::Moved;
        self.reason = Some("the files have changed since they passed".into());
        self.next = Some(format!("implement {flag}"));
        self.moved_to = Some(now);
        Ok(())
    }

    /// The seat whose return is at `path`: who sat there, and its verdict.
    pub fn seat_at(&self, path: &Path) -> Option<(&Agent, Option<&str>)> {
        match &self.record {
            Stored::Validate(run) => {
                let mut seats = run.rounds.iter().flat_map(|round| &round.reviewers);
                let seat = seats.find(|seat| seat.return_path == path)?;
                Some((&seat.agent, seat.verdict.as_deref()))
            }
            Stored::Pipeline(run) => {
                let rounds = run.phases.iter().flat_map(|phase| &phase.rounds);
                let seat =
                    rounds.flat_map(|round| round.seats()).find(|seat| seat.return_path == path)?;
                Some((&seat.agent, seat.verdict.as_deref()))
            }
        }
    }
}

/// A state, and the words that go with it.
#[derive(Clone)]
struct ExplainedState {
    state: RunState,
    reason: Option<String>,
    next: Option<String>,
    /// The runs by which `verify` accepts the commit.
    runs: Vec<RunId>,
}

impl ExplainedState {
    fn plain(state: RunState) -> Self {
        Self { state, reason: None, next: None, runs: Vec::new() }
    }

    fn explained(state: RunState, reason: String, next: impl Into<String>) -> Self {
        Self { state, reason: Some(reason), next: Some(next.into()), runs: Vec::new() }
    }

    /// What `verification` makes of a pass that nothing has overturned.
    fn of(verification: &Verification) -> Self {
        if verification.status == VerifyStatus::Passed {
            return Self { runs: verification.runs.clone(), ..Self::plain(RunState::Passed) };
        }
        Self {
            state: if verification.verified { RunState::Passed } else { RunState::Partial },
            reason: Some(verification.message.clone()),
            next: verification.next.clone(),
            runs: verification.runs.clone(),
        }
    }
}

/// Makes the views of any number of runs at one moment. It reads the history and the branches once,
/// when they are first needed, and verifies each commit once.
pub struct RunViewer<'a> {
    repo: &'a Repo,
    history: OnceCell<Result<History>>,
    /// The tip of each local branch, and under `None` a detached HEAD.
    tips: OnceCell<Result<HashMap<Option<String>, CommitId>>>,
    /// The commit that stands in for every branch, when viewing for a pull request.
    pull_head: Option<CommitId>,
    /// What `verify` says of each commit that it has been asked about.
    answers: HashMap<CommitId, ExplainedState>,
}

impl<'a> RunViewer<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        Self {
            repo,
            history: OnceCell::new(),
            tips: OnceCell::new(),
            pull_head: None,
            answers: HashMap::new(),
        }
    }

    pub fn view(&mut self, dir: &RunDir, record: Stored) -> Result<RunView> {
        let is_driven = is_driven(dir, &record);
        let ExplainedState { state, reason, next, .. } =
            self.explained_state(&record, is_driven)?;
        let mut verified = false;
        let mut moved_to = None;
        if let Stored::Validate(run) = &record {
            verified = state == RunState::Passed || self.is_verified(run);
            moved_to = self.branch_tip(run)?.filter(|tip| !is_known_to(run, tip));
        }
        Ok(RunView {
            record: record.published(&dir.path),
            state,
            verified,
            reason,
            next,
            moved_to,
            foundations: Vec::new(),
            request: Vec::new(),
            is_driven,
            handed: None,
        })
    }

    /// The view with its foundations, each of which has to be read.
    fn full_view(&mut self, dir: &RunDir, record: Stored) -> Result<RunView> {
        let mut view = self.view(dir, record)?;
        let Stored::Validate(run) = &view.record else {
            return Ok(view);
        };
        let mut pending: Vec<RunId> = run.since.iter().chain(&run.carried_from).cloned().collect();
        if view.state == RunState::Passed
            && let Some(answer) = self.answers.get(&run.head)
        {
            pending.extend(answer.runs.iter().filter(|id| **id < run.run).cloned());
        }
        let store = Store::new(&self.repo.common_dir);
        let mut found = BTreeMap::new();
        while let Some(id) = pending.pop() {
            if id != run.run
                && !found.contains_key(&id)
                && let Ok(earlier) = run::load_validate(&store.dir(&id))
            {
                pending.extend(earlier.since.iter().chain(&earlier.carried_from).cloned());
                found.insert(id, earlier);
            }
        }
        view.foundations = found.into_values().rev().collect();
        Ok(view)
    }

    /// The state alone, for which only the passes that a branch still holds have to be verified.
    pub fn state(&mut self, dir: &RunDir, record: &Stored) -> Result<RunState> {
        Ok(self.explained_state(record, is_driven(dir, record))?.state)
    }

    fn explained_state(&mut self, record: &Stored, is_driven: bool) -> Result<ExplainedState> {
        let state = match (record.status(), record) {
            (Status::Passed, Stored::Validate(run)) => return self.state_of_pass(run),
            (Status::Overridden, Stored::Validate(run)) => return self.state_of_override(run),
            (Status::Running, _) if is_driven => RunState::Running,
            // Between two calls of `implement step`, no process is meant to be there.
            (Status::Running, Stored::Validate(run)) if run.host_run => RunState::Unfinished,
            (Status::Running, _) => RunState::ProcessGone,
            (Status::Awaiting, _) => RunState::Awaiting,
            (Status::Unfinished, _) => RunState::Unfinished,
            (Status::Passed, _) => RunState::Passed,
            (Status::Failed, _) => RunState::Failed,
            (Status::Overridden, _) => RunState::Overridden,
            (Status::Abandoned, _) => RunState::Abandoned,
        };
        Ok(ExplainedState::plain(state))
    }

    fn state_of_pass(&mut self, run: &Run) -> Result<ExplainedState> {
        if let Some(overturned) = overturned(self.history()?, run, &run.head) {
            return Ok(overturned);
        }
        if let Some(elsewhere) = branch_is_elsewhere(run, self.branch_tip(run)?.as_ref()) {
            return Ok(elsewhere);
        }
        if run.subject.is_snapshot() {
            return Ok(ExplainedState::plain(RunState::SnapshotPassed));
        }
        self.verify(&run.head)
    }

    fn state_of_override(&mut self, run: &Run) -> Result<ExplainedState> {
        let commit = run.overruled.as_ref().map_or(&run.head, |overruled| &overruled.commit);
        if let Some(overturned) = overturned(self.history()?, run, commit) {
            return Ok(overturned);
        }
        if !run.subject.is_snapshot() && self.branch_tip(run)?.is_none_or(|tip| tip == *commit) {
            let answer = self.verify(commit)?;
            if answer.state != RunState::Passed {
                return Ok(ExplainedState { state: RunState::Overridden, ..answer });
            }
        }
        Ok(ExplainedState::plain(RunState::Overridden))
    }

    fn is_verified(&mut self, run: &Run) -> bool {
        !run.subject.is_snapshot()
            && self.has_had_a_pass(&run.head).unwrap_or(false)
            && self.verify(&run.head).is_ok_and(|answer| answer.state == RunState::Passed)
    }

    /// Whether any run has accepted the files of `commit`. If none has, git need not be asked more.
    fn has_had_a_pass(&self, commit: &CommitId) -> Result<bool> {
        let tree = self.repo.objects()?.tree_id(commit)?;
        Ok(self.history()?.on_tree(&tree).any(ChangeVerdict::claims_a_pass))
    }

    fn verify(&mut self, commit: &CommitId) -> Result<ExplainedState> {
        if let Some(known) = self.answers.get(commit) {
            return Ok(known.clone());
        }
        let answer = if self.repo.objects()?.has_commit(commit) {
            match verify_commit(self.repo, self.history()?, commit) {
                Ok(verification) => ExplainedState::of(&verification),
                Err(error) => {
                    ExplainedState::explained(RunState::Unverifiable, error.message, error.hint)
                }
            }
        } else {
            let reason = format!("{} is no longer in this repository", commit.short());
            ExplainedState::explained(RunState::Unverifiable, reason, "implement")
        };
        self.answers.insert(commit.clone(), answer.clone());
        Ok(answer)
    }

    /// The history that its views are made from.
    pub fn history(&self) -> Result<&History> {
        self.history.get_or_init(|| History::load(self.repo)).as_ref().map_err(Error::clone)
    }

    /// Where the run's branch is now. `None` if it has none, or that is gone.
    fn branch_tip(&self, run: &Run) -> Result<Option<CommitId>> {
        if self.pull_head.is_some() {
            return Ok(self.pull_head.clone());
        }
        if run.subject.is_snapshot() || run.subject == Subject::Head && run.branch.is_none() {
            return Ok(None);
        }
        let tips = self.tips.get_or_init(|| read_tips(self.repo)).as_ref().map_err(Error::clone)?;
        Ok(tips.get(&run.branch).cloned())
    }
}

/// `Repo::head` will not do here, because this very command may have moved the branch since.
fn read_tips(repo: &Repo) -> Result<HashMap<Option<String>, CommitId>> {
    let mut tips = HashMap::new();
    for (branch, tip) in repo.branches()? {
        tips.insert(Some(branch), tip);
    }
    if let Some(head) = repo.head_now()? {
        tips.insert(head.branch, head.commit);
    }
    Ok(tips)
}

fn is_driven(dir: &RunDir, record: &Stored) -> bool {
    record.status().is_open() && run::is_driven(dir)
}

/// Whether the run says something about `tip`, which its branch is at.
fn is_known_to(run: &Run, tip: &CommitId) -> bool {
    *tip == run.head || !run.landed && (*tip == run.start_head || tip == run.tip())
}

/// `None` if the branch, which is at `tip`, holds the commit that passed.
fn branch_is_elsewhere(run: &Run, tip: Option<&CommitId>) -> Option<ExplainedState> {
    let Some(tip) = tip else {
        if run.landed {
            return None;
        }
        let reason = format!("no branch holds {}, which passed", run.head.short());
        return Some(ExplainedState::explained(RunState::NotLanded, reason, "implement land"));
    };
    if *tip == run.head {
        return None;
    }
    let reason = format!(
        "the branch is at {}, and does not hold the fixes that passed in {}",
        tip.short(),
        run.head.short()
    );
    if *tip == run.start_head {
        return Some(ExplainedState::explained(RunState::NotLanded, reason, "implement land"));
    }
    if let Some(cherry_pick) = run.recovery_command() {
        return Some(ExplainedState::explained(RunState::NotLanded, reason, cherry_pick));
    }
    let reason =
        format!("the branch has since moved to {}, which this run does not cover", tip.short());
    Some(ExplainedState::explained(RunState::Moved, reason, "implement"))
}

/// The pass or override that holds for `change`, by the rules of `verify` but under any policy.
fn current_pass<'a>(
    history: &'a History,
    change: &Fingerprint,
    carry: Carry,
) -> OrNotVerified<&'a ChangeVerdict> {
    if let Some(failure) = history.failed_checks(&change.tree) {
        return Err(NotVerified::failed(failure));
    }
    PassFinder::lenient(history, carry).find(change)
}

/// The last thing that `run` said of `commit`.
fn last_verdict<'a>(
    history: &'a History,
    run: &Run,
    commit: &CommitId,
) -> Option<&'a ChangeVerdict> {
    history
        .own()
        .filter(|verdict| verdict.run == run.run && verdict.commit == *commit)
        .filter(|verdict| verdict.outcome != VerdictKind::Open)
        .max_by_key(|verdict| verdict.round)
}

fn overturned(history: &History, run: &Run, commit: &CommitId) -> Option<ExplainedState> {
    let verdict = last_verdict(history, run, commit)?;
    let fault = current_pass(history, &verdict.fingerprint, run.review.carry.value).err()?;
    let next = match fault.remedy {
        Remedy::Other(next) => next,
        Remedy::ReviewFromBase => "implement".to_owned(),
    };
    let reason = format!("{} {}", commit.short(), fault.reason);
    Some(ExplainedState::explained(RunState::Overturned, reason, next))
}

/// Why the pass of `run` no longer holds, if that is so.
pub fn overturned_reason(history: &History, run: &Run) -> Option<String> {
    overturned(history, run, &run.head)?.reason
}

/// Whether later reviews have said the opposite of what `run` last said of one of its commits.
pub fn is_superseded(history: &History, run: &Run) -> bool {
    for commit in [run.users_commit(), &run.head] {
        let Some(verdict) = last_verdict(history, run, commit) else {
            continue;
        };
        let had_passed = verdict.claims_a_pass() || verdict.by_dismissal.is_some();
        let is_reversed = match current_pass(history, &verdict.fingerprint, run.review.carry.value)
        {
            Ok(pass) => !had_passed && !pass.is_override(),
            Err(_) => had_passed,
        };
        if is_reversed {
            return true;
        }
    }
    false
}

/// Where a change stands under any settings, with the run that decides it.
#[derive(Debug, PartialEq)]
pub enum ChangeStatus {
    Accepted(RunId),
    Failed(RunId),
    Unjudged,
}

/// Where `change` stands, for work that may have no commit to verify. A failure of any range that ends
/// in the same files counts.
pub fn change_status(history: &History, change: &Fingerprint) -> ChangeStatus {
    let on_change = history.on_change(change, Carry::Change);
    let newest = on_change
        .filter(|verdict| verdict.claims_a_pass())
        .chain(history.failures_of(change, Carry::Change))
        .max_by_key(|verdict| verdict.rank);
    match newest {
        Some(failure) if failure.is_failure() => ChangeStatus::Failed(failure.run.clone()),
        Some(pass) if current_pass(history, change, Carry::Change).is_ok() => {
            ChangeStatus::Accepted(pass.run.clone())
        }
        _ => ChangeStatus::Unjudged,
    }
}
