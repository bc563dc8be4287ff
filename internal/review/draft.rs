//! From options to a run that could start: which commits it is to review, and by which settings.
//! Nothing here writes a run.

use super::memory::BranchMemory;
use super::plan::ReviewPlan;
use super::request::{Options, Scope};
use super::session::matching_path_rules;
use crate::base::{CommitId, Error, Result, RunId, Stage};
use crate::config::repository::hold_secrets_to;
use crate::git::{self, Branch, Destination, LeftOut, Repo, Snapshot};
use crate::run::store::Home;
use crate::run::{Kind, PullRef, Run, SCHEMA_VERSION, Spent, Status};
use crate::verdicts::{self, BranchTip, History, Policy};

/// The commit that is to be reviewed.
pub struct ReviewTarget {
    pub branch: Option<String>,
    pub head: CommitId,
    /// What a snapshot of uncommitted work does not hold.
    left_out: LeftOut,
}

impl ReviewTarget {
    pub fn find(repo: &Repo, options: &Options) -> Result<Self> {
        if let Scope::Head(revision) = &options.scope {
            let head = repo.resolve(revision, "--head")?;
            let branch = options.pull.as_ref().map(PullRef::label).or(repo.branch_named(revision)?);
            return Ok(Self { branch, head, left_out: LeftOut::default() });
        }
        let checked_out = repo.head()?;
        repo.ensure_settled()?;
        let Snapshot { commit, left_out } = match options.scope {
            Scope::Staged => git::snapshot_staged(repo)?,
            Scope::Uncommitted => git::snapshot_uncommitted(repo)?,
            _ => Snapshot { commit: checked_out.commit.clone(), left_out: LeftOut::default() },
        };
        Ok(Self { branch: checked_out.branch.clone(), head: commit, left_out })
    }

    /// The base, and the branch whose policy the change will be held to, if that can be told.
    pub fn base(&self, repo: &Repo, options: &Options) -> Result<(CommitId, Option<Branch>)> {
        let destination = git::destination(repo, options.base.as_deref(), &self.head);
        if options.base.is_none() && options.scope.subject().is_snapshot() {
            let branch = destination.ok().map(|destination| destination.branch);
            return Ok((repo.head()?.commit.clone(), branch));
        }
        let Destination { branch, mut base } = destination?;
        if options.base.is_none() {
            base = git::nearest_fork_point(repo, &base, &self.head)?;
            if base == self.head && self.branch.as_ref() == Some(&branch.name) {
                base = self.base_on_default_branch(repo, options, &branch)?;
            }
        }
        Ok((base, Some(branch)))
    }

    /// The default branch has no fork point, so its earlier runs say where a review starts.
    fn base_on_default_branch(
        &self,
        repo: &Repo,
        options: &Options,
        branch: &Branch,
    ) -> Result<CommitId> {
        let history = History::load(repo)?;
        if let Some(task) = &options.task {
            // A task that has just landed here is recognised, and not written a second time.
            let base = verdicts::base_of_task(&history, repo, &self.head, task);
            return Ok(base.unwrap_or_else(|| self.head.clone()));
        }
        let base = verdicts::base_on_default_branch(&history, repo, &self.head, branch)?;
        base.ok_or_else(|| {
            repo.missing_history(&format!(
                "{} has no earlier commit to compare against",
                branch.name
            ))
        })
    }
}

/// The base and the head of what `options` ask to have reviewed.
pub fn range(repo: &Repo, options: &Options) -> Result<(CommitId, CommitId)> {
    let target = ReviewTarget::find(repo, options)?;
    let (base, _) = target.base(repo, options)?;
    Ok((base, target.head))
}

/// A run that has not been written yet.
pub struct DraftRun {
    pub run: Run,
    pub plan: ReviewPlan,
    /// The earlier runs of its branch, newest first.
    pub branch_runs: Vec<RunId>,
    /// If `is_clamped`, the last of these says so.
    pub warnings: Vec<String>,
    /// Whether the machine allows fewer reviewers than the settings ask for.
    pub is_clamped: bool,
    /// What `verify` will hold the change to. One that cannot be read is for `verify` to report.
    pub policy: Option<Policy>,
}

impl DraftRun {
    /// `host_run` is whether `implement step` starts it.
    pub fn new(
        repo: &Repo,
        options: &Options,
        target: &ReviewTarget,
        host_run: bool,
    ) -> Result<Self> {
        if options.task.is_some() && options.scope != Scope::Branch {
            return Err(Error::refused(
                Stage::Usage,
                "--task writes a change, which --staged, --uncommitted and --head cannot take",
                "check the branch out, and leave out that flag",
            ));
        }
        let resolved = options.settings(repo)?;
        let (base, destination) = target.base(repo, options)?;
        let policy = destination.and_then(|branch| Policy::of(repo, &branch, None).ok());
        let mut settings = resolved.settings;
        if options.config_ref.is_none() {
            hold_secrets_to(repo, &mut settings.review, &base, &target.head)?;
        }
        if options.no_checks {
            settings.review.test.value = None;
            settings.review.format.value.clear();
        }

        let tip = BranchTip { name: target.branch.as_deref(), head: &target.head, base: &base };
        // On the default branch a task starts from its last commit, and is a new piece of work.
        let mut memory = if options.task.is_some() && base == target.head {
            BranchMemory::default()
        } else {
            BranchMemory::recall(repo, &tip)?
        };
        let mut options = options.clone();
        if options.context.is_empty() && !options.no_context {
            options.context = memory.take_context(repo);
        }
        options.context =
            options.context.into_iter().map(|file| file.kept_under(&repo.root)).collect();

        let now = jiff::Timestamp::now();
        let has_checks = !settings.review.checks.value.is_empty();
        let mut run = Run {
            schema_version: SCHEMA_VERSION,
            kind: Kind::Validate,
            run: RunId::at(now),
            change: Some(repo.objects()?.fingerprint(&base, &target.head)?.change),
            carried_from: None,
            since: None,
            previous_run: memory.previous_run,
            base,
            branch: target.branch.clone(),
            start_head: target.head.clone(),
            head: target.head.clone(),
            status: Status::Running,
            stop: None,
            landed: false,
            overruled: None,
            subject: options.scope.subject(),
            // JSON cannot hold a path that is not UTF-8.
            worktree: Some(repo.root.to_string_lossy().into_owned().into()),
            started: Some(now),
            updated: None,
            task: options.task.clone(),
            pull: options.pull.clone(),
            recalled_from: None,
            earlier_ids: if options.pull.is_some() { memory.highest_ids } else { Vec::new() },
            host_run,
            no_fix: !options.may_fix(),
            no_land: options.no_land,
            context: options.context.iter().map(|file| file.name.clone()).collect(),
            path_rules: Default::default(),
            checks_skipped: has_checks && (options.no_checks || !options.may_fix()),
            extended_at: None,
            other_fix_branch: None,
            migrated_from: None,
            pace: settings.pace,
            review: settings.review,
            spent: Spent::default(),
            withheld: target.left_out.withheld.clone(),
            awaiting: Vec::new(),
            afresh: false,
            snapshot_proofs_due: !memory.snapshot_proofs.is_empty(),
            tested: None,
            no_sandbox: None,
            formatted: None,
            not_recalled: memory.gaps.clone(),
            inherited: memory.inherited,
            implementer: None,
            rounds: Vec::new(),
        };
        run.path_rules = matching_path_rules(repo, &run)?;

        let plan = ReviewPlan {
            options,
            machine: settings.machine,
            role_texts: resolved.role_texts,
            fix_rounds: Some(run.pace.fix_rounds.value),
            checkout: Some(Home::locate()?.checkout(&repo.root)),
            carried: None,
            since: None,
            unfinished: None,
            recalled: None,
            snapshot_proofs: memory.snapshot_proofs,
        };
        let mut warnings = memory.gaps;
        for dir in &target.left_out.nested {
            warnings.push(format!("{dir} is a repository of its own, and is not reviewed"));
        }
        warnings.extend(resolved.warnings);
        Ok(Self {
            run,
            plan,
            branch_runs: memory.runs,
            warnings,
            is_clamped: resolved.is_clamped,
            policy,
        })
    }
}
