//! A pipeline as a [`Flow`]: running its phases in order, and putting a person's seat to the front
//! end.

use super::executor::{PipelineExecutor, workspace_of_run};
use super::plan::{NamedText, PhaseWork, PipelinePlan};
use super::{panel, vote};
use crate::agents::{self, Dispatcher, Flow, HandedBack, Mode, StopReason};
use crate::base::{FileFilter, Result};
use crate::git::{self, Repo};
use crate::run::{Awaiting, LockedRun, PipelineRun, Question, SavedEdits, Status};

pub struct PipelineFlow {
    repo: Repo,
    pub(super) plan: PipelinePlan,
    /// What the seat that is awaited was shown.
    awaited_texts: Vec<NamedText>,
}

impl Flow for PipelineFlow {
    type Record = PipelineRun;

    async fn advance(
        &mut self,
        held: &mut LockedRun<PipelineRun>,
        dispatcher: &mut Dispatcher,
    ) -> Result<(), StopReason> {
        held.run.status = Status::Running;
        held.run.awaiting.clear();
        dispatcher.set_sequence();
        let mut executor = PipelineExecutor::new(&self.repo, &self.plan, held, dispatcher);
        let result = run_phases(&mut executor, &self.plan).await;
        self.awaited_texts = executor.into_awaited_texts();
        if !matches!(result, Err(StopReason::Awaiting(_) | StopReason::Error(_))) {
            // What is left behind is for `implement clean`, and is no reason to lose the outcome.
            let _ = remove_checkout(&self.repo, held);
        }
        result
    }
}

async fn run_phases(
    executor: &mut PipelineExecutor<'_>,
    plan: &PipelinePlan,
) -> Result<(), StopReason> {
    for phase in &plan.phases {
        let output = match &phase.work {
            PhaseWork::Write { doer, jury, rounds } => {
                vote::write(executor, doer, jury.as_ref(), *rounds).await?
            }
            PhaseWork::Judge { artifact, jury } => vote::judge(executor, artifact, jury).await?,
            PhaseWork::Refine(seats) => panel::refine(executor, seats).await?,
            PhaseWork::FanOut(seats) => panel::fan_out(executor, seats).await?,
            PhaseWork::CrossReview { scorers, .. } => {
                panel::cross_review(executor, scorers).await?
            }
            PhaseWork::Merge(seats) => panel::merge(executor, seats).await?,
            PhaseWork::Arbitrate(seats) => panel::arbitrate(executor, seats).await?,
        };
        executor.pass_phase(output)?;
    }
    Ok(())
}

/// Removes the run's checkout, after saving whatever a seat has written there.
fn remove_checkout(repo: &Repo, held: &LockedRun<PipelineRun>) -> Result<()> {
    let workspace = workspace_of_run(repo, &held.dir.id)?;
    if !workspace.checkout.exists() {
        return Ok(());
    }
    let mut saved = SavedEdits::default();
    let result = workspace.save_uncommitted(None, &mut saved);
    saved.announce(&held.reporter);
    result?;
    workspace.checkout.discard()
}

impl PipelineFlow {
    pub(super) fn new(repo: &Repo, plan: PipelinePlan) -> Self {
        Self { repo: repo.clone(), plan, awaited_texts: Vec::new() }
    }

    /// Reads the plan that a stored run froze when it started.
    pub(super) fn load(repo: &Repo, held: &LockedRun<PipelineRun>) -> Result<Self> {
        let plan: PipelinePlan = held.dir.read_plan()?;
        // A return is about to be stored, and may quote a secret from the checkout.
        for code in plan.phases.iter().flat_map(|phase| &phase.repository) {
            git::learn_secrets(&repo.objects()?, &code.head, &FileFilter::default());
        }
        Ok(Self::new(repo, plan))
    }

    /// Refuses unless every seat of the unfinished phases can be asked. Otherwise a key that is
    /// missing from this shell would get a seat dropped for good.
    pub(super) fn ensure_ready(&self, run: &PipelineRun) -> Result<()> {
        for (phase, record) in self.plan.phases.iter().zip(&run.phases) {
            if record.passed.is_some() {
                continue;
            }
            for seat in phase.work.seats() {
                seat.admit(&self.plan.machine)?.ready()?;
            }
        }
        Ok(())
    }

    /// Goes as far as it can, with the answers of a person who is there to give them.
    pub(super) async fn drive(&mut self, held: &mut LockedRun<PipelineRun>) -> Result<()> {
        let max_calls = held.run.pace.max_calls.value;
        if self.plan.most_calls() > max_calls as usize {
            held.reporter.warn(format!(
                "max_calls is {max_calls}, so the run may stop short; --max-calls raises it"
            ));
        }
        while held.run.status.is_open() {
            agents::drive(held, self, Mode::Drive).await?;
            let Some(entry) = held.run.awaiting.first().cloned() else {
                break;
            };
            let Some(text) = self.ask_person(held, &entry)? else {
                break;
            };
            agents::record_return(held, &entry, HandedBack { text, ..HandedBack::default() })?;
            agents::drive(held, self, Mode::Collect).await?;
        }
        Ok(())
    }

    /// The answer to `entry`, if that is a person's seat and the front end has a person to ask.
    fn ask_person(
        &self,
        held: &LockedRun<PipelineRun>,
        entry: &Awaiting,
    ) -> Result<Option<String>> {
        if !entry.is_for_a_person() {
            return Ok(None);
        }
        let Some(round) = held.run.reached().and_then(|phase| phase.rounds.last()) else {
            return Ok(None);
        };
        let texts = self.awaited_texts.iter().map(|text| (text.name.as_str(), text.text.as_str()));
        let brief = held.dir.path.join(&entry.brief);
        held.reporter.ui.answer(&Question { entry, brief, round, texts: texts.collect() })
    }
}
