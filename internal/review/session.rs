//! What every move of a run works with besides its record: the repository, the stored plan, the
//! admitted agents and our checkout.

use std::path::{Path, PathBuf};

use super::plan::ReviewPlan;
use super::sandboxing::RunSandbox;
use crate::agents::prompts::judge_template_hash;
use crate::agents::runners::{Admitted, AgentSpec, Workbench, admit};
use crate::agents::{Dispatcher, Gate, Mode};
use crate::base::{ChangeId, Class, CommitId, Error, Lineage, Result, Role, Stage, did_you_mean};
use crate::checkout;
use crate::config::Applied;
use crate::git::{self, Repo};
use crate::process;
use crate::run::store::Home;
use crate::run::{
    Calibration, CheckoutOwner, Event, ForgeKind, LockedRun, Round, Run, SavedEdits, Status,
    Workspace,
};

pub struct ReviewSession {
    pub repo: Repo,
    pub plan: ReviewPlan,
    pub agents: ReviewAgents,
    pub workspace: Workspace,
    pub sandbox: RunSandbox,
    /// Whether an earlier command has already reported the run as unfinished.
    was_unfinished: bool,
}

impl ReviewSession {
    pub fn new(repo: &Repo, run: &Run, plan: ReviewPlan) -> Result<Self> {
        if run.pull.is_some() {
            process::withhold(&ForgeKind::ALL_TOKENS);
        }
        Ok(Self {
            repo: repo.clone(),
            agents: ReviewAgents::admit(run, &plan)?,
            workspace: Workspace::of(repo, run, plan.checkout.as_deref())?,
            sandbox: RunSandbox::new(run, &plan),
            was_unfinished: run.status == Status::Unfinished,
            plan,
        })
    }

    /// Whether calls that failed in an earlier process are made again. The host of `step` is first
    /// told that the run is unfinished, so that retrying is its own choice.
    pub fn retries_failed_calls(&self, dispatcher: &Dispatcher) -> bool {
        dispatcher.mode() == Mode::Drive || self.was_unfinished
    }

    /// Where commands run on the run's newest commit. `None` if there is no sandbox.
    pub fn workbench(&self, run: &Run) -> Option<Workbench> {
        self.sandbox.workbench(&self.repo, run, &self.workspace)
    }

    /// The same, if `agent` can be given the `run` tool.
    pub fn workbench_for(&self, agent: &Admitted, run: &Run) -> Option<Workbench> {
        if agent.takes_run_tool() { self.workbench(run) } else { None }
    }

    /// Adds a round on the run's newest commit.
    pub fn open_round(&mut self, locked: &mut LockedRun<Run>) -> Result<()> {
        let run = &mut locked.run;
        run.head = run.tip().clone();
        let number = run.rounds.last().map_or(0, |last| last.round).saturating_add(1);
        let fingerprint = self.repo.objects()?.fingerprint(&run.base, &run.head)?;
        let part_of = self.enclosing_change(run)?;

        // A fix may have touched a file for which `review.paths` asks for more reviewers.
        let rules = matching_path_rules(&self.repo, run)?;
        if rules != run.path_rules {
            run.path_rules = rules;
            self.agents = ReviewAgents::admit(run, &self.plan)?;
            self.agents.ensure_can_pass(run, &self.plan)?;
        }

        run.change = Some(fingerprint.change.clone());
        run.rounds.push(Round {
            fingerprint: Some(fingerprint),
            path_rules: run.path_rules.clone(),
            part_of,
            rests_on: self.plan.since.iter().map(|pass| pass.fingerprint.clone()).collect(),
            ..Round::open(number, run.head.clone())
        });
        locked.reporter.emit(Event::RoundOpened { phase: None, round: number });
        Ok(())
    }

    /// The branch's whole change, if `--base` or a snapshot has the run review only the end of it.
    fn enclosing_change(&self, run: &Run) -> Result<Option<ChangeId>> {
        if self.plan.options.base.is_none() && !run.subject.is_snapshot() {
            return Ok(None);
        }
        let Ok(destination) = git::destination(&self.repo, None, &run.head) else {
            return Ok(None);
        };
        Ok(Some(self.repo.objects()?.fingerprint(&destination.base, &run.head)?.change))
    }

    /// Gives our checkout exactly the files of `commit`, and notes that `work` is using it.
    pub fn check_out(&self, locked: &LockedRun<Run>, work: &Path, commit: &CommitId) -> Result<()> {
        let owner = CheckoutOwner::new(&locked.run, work);
        let mut saved = SavedEdits::default();
        let result = self.workspace.set_up(&owner, commit, &mut saved);
        saved.announce(&locked.reporter);
        result?;
        // Most agents cannot run git, so a sparse checkout must have the files that findings cite.
        let places = locked.run.rounds.iter().flat_map(Round::places);
        let cited = places.map(|place| PathBuf::from(&place.file)).collect();
        checkout::add_files(&self.workspace.checkout, commit, &cited)
    }

    /// Whether nothing else has used our checkout since it was set up for `work`.
    pub fn is_checked_out_for(&self, run: &Run, work: &Path) -> Result<bool> {
        self.workspace.is_set_up_for(&CheckoutOwner::new(run, work))
    }

    /// Prepares our checkout for agents that read the round's commit. If it is already set up for
    /// `work` it is left alone, since the host's agents may be reading it now.
    pub fn check_out_for_reading(
        &self,
        locked: &LockedRun<Run>,
        dispatcher: &mut Dispatcher,
        work: &Path,
        commit: &CommitId,
    ) -> Result<()> {
        if !self.is_checked_out_for(&locked.run, work)? {
            self.check_out(locked, work, commit)?;
        }
        dispatcher.set_env(checkout::agent_env(&self.workspace.checkout)?);
        Ok(())
    }
}

/// The rules of `review.paths` that the run's change matches.
pub fn matching_path_rules(repo: &Repo, run: &Run) -> Result<Applied> {
    if run.review.paths.value.is_empty() {
        return Ok(Applied::new());
    }
    run.review.rules_for(&repo.objects()?.changed_paths(&run.base, &run.head)?)
}

/// The round that a move acts on. `next` names such a move only when there is one.
pub fn current_round(run: &Run) -> Result<&Round> {
    run.rounds.last().ok_or_else(no_round)
}

pub fn current_round_mut(run: &mut Run) -> Result<&mut Round> {
    run.rounds.last_mut().ok_or_else(no_round)
}

fn no_round() -> Error {
    Error::refused(Stage::State, "the run has no round", "start afresh with `implement --again`")
}

/// The implementer's directory inside the run's.
pub const TASK_DIR: &str = "implement";

/// A round's directory inside the run's.
pub fn round_dir(round: u32) -> PathBuf {
    format!("round-{round}").into()
}

/// A fixer's directory inside the run's.
pub fn fix_dir(round: u32) -> PathBuf {
    round_dir(round).join("fix")
}

/// The agents of a run, each admitted by the machine's allowlist.
pub struct ReviewAgents {
    /// By role, then index.
    pub reviewers: Vec<ReviewerSeat>,
    pub judge: Option<Admitted>,
    /// `None` when the run may not fix.
    pub fixer: Option<Admitted>,
    /// The fixer for a failure that has come back: `review.escalate`.
    pub escalated: Option<Admitted>,
    pub implementer: Option<Admitted>,
    /// The model family of the configured fixer, whose approvals `review.cross_lineage` drops.
    fixer_lineage: Option<Lineage>,
}

pub struct ReviewerSeat {
    pub role: Role,
    pub index: u32,
    pub agent: Admitted,
}

impl ReviewAgents {
    pub fn admit(run: &Run, plan: &ReviewPlan) -> Result<Self> {
        let settings = &run.review;
        let mut agents = Self {
            reviewers: Vec::new(),
            judge: None,
            fixer: None,
            escalated: None,
            implementer: None,
            fixer_lineage: fixer_lineage(run, plan),
        };
        for (role, classes) in settings.seats(&run.path_rules) {
            for (index, class) in (0..).zip(classes) {
                let agent = admit_as(run, plan, role, class)?;
                agents.reviewers.push(ReviewerSeat { role: role.clone(), index, agent });
            }
        }
        if let Some(class) = &settings.judge.value {
            agents.judge = Some(admit_as(run, plan, &Role::judge(), class)?);
        }
        if !run.no_fix {
            if let Some(class) = &settings.fixer.value {
                agents.fixer = Some(admit_as(run, plan, &Role::fixer(), class)?);
            }
            if let Some(class) = &settings.escalate.value {
                agents.escalated = Some(admit_as(run, plan, &Role::fixer(), class)?);
            }
        }
        if run.task.is_some()
            && let Some(class) = &settings.fixer.value
        {
            agents.implementer = Some(admit_as(run, plan, &Role::implementer(), class)?);
        }
        Ok(agents)
    }

    pub fn all(&self) -> impl Iterator<Item = &Admitted> {
        let reviewers = self.reviewers.iter().map(|seat| &seat.agent);
        reviewers
            .chain(&self.judge)
            .chain(&self.fixer)
            .chain(&self.escalated)
            .chain(&self.implementer)
    }

    /// What the reviewers of `role` must agree on.
    pub fn gate(&self, run: &Run, role: &Role) -> Gate {
        let mut authors = Vec::new();
        for turn in run.implementer.iter().chain(run.fixes()) {
            if turn.commit.is_some() {
                authors.extend(turn.agent.lineage.clone());
            }
        }
        if authors.is_empty() {
            authors.extend(self.fixer_lineage.clone());
        }
        Gate {
            require: run.review.require.value.of(role),
            cross_lineage: run.review.cross_lineage.value.of(role),
            doers: authors,
        }
    }

    /// Refuses a set of agents that could be paid for and still never decide anything.
    pub fn ensure_can_pass(&self, run: &Run, plan: &ReviewPlan) -> Result<()> {
        ensure_routes_are_known(run, plan)?;
        for (role, _) in run.review.seats(&run.path_rules) {
            let seats = self.reviewers.iter().filter(|seat| seat.role == *role);
            let lineages: Vec<_> = seats.map(|seat| seat.agent.lineage(None)).collect();
            if let Err(why) = self.gate(run, role).can_pass(&lineages) {
                return Err(Error::refused(
                    Stage::Review,
                    format!("{role} can never pass: {why}"),
                    "change review.reviewers, review.require or review.cross_lineage",
                ));
            }
        }
        self.ensure_judge_is_calibrated(run)
    }

    fn ensure_judge_is_calibrated(&self, run: &Run) -> Result<()> {
        let (Some(judge), Some(class)) = (&self.judge, &run.review.judge.value) else {
            return Ok(());
        };
        let home = Home::locate()?;
        let why =
            match Calibration::find(&home, judge.route(), &judge.way(), &judge_template_hash()) {
                Some(score) if score.passed => return Ok(()),
                Some(score) => format!("failed its calibration ({})", score.summary),
                None => "has no passing calibration record on this machine".to_owned(),
            };
        let message = format!("the judge {} {why}", run.review.label(class));
        let hint = format!(
            "score it with `implement calibrate --judge {class}`, or go without: --judge none"
        );
        Err(Error::refused(Stage::Review, message, hint))
    }
}

fn admit_as(run: &Run, plan: &ReviewPlan, role: &Role, class: &Class) -> Result<Admitted> {
    let routes = &plan.options.routes;
    let mut via = routes.get(role);
    // The fixer also implements, so its `--route` serves for both.
    if via.is_none() && *role == Role::implementer() {
        via = routes.get(&Role::fixer());
    }
    let model = run.review.model(class)?.clone();
    let spec =
        AgentSpec { class: Some(class.clone()), model: Some(model), via, host_run: run.host_run };
    admit(&plan.machine, spec)
}

/// A fixer that will never be called need not be admitted, but its family still counts.
fn fixer_lineage(run: &Run, plan: &ReviewPlan) -> Option<Lineage> {
    let class = run.review.fixer.value.as_ref()?;
    match admit_as(run, plan, &Role::fixer(), class) {
        Ok(fixer) => fixer.lineage(None),
        Err(_) => Lineage::of_model(&run.review.model(class).ok()?.to_string()),
    }
}

fn ensure_routes_are_known(run: &Run, plan: &ReviewPlan) -> Result<()> {
    let mut roles = run.review.roles.value.clone();
    roles.extend([Role::fixer(), Role::implementer(), Role::judge()]);
    for routed in plan.options.routes.keys() {
        if !roles.contains(routed) {
            let message = format!("--route names the unknown role `{routed}`");
            let hint = did_you_mean(routed.as_str(), roles.iter().map(Role::as_str));
            return Err(Error::refused(Stage::Review, message, hint));
        }
    }
    Ok(())
}
