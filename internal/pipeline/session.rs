//! A pipeline as a [`Flow`]: walking its plan, and putting a person's seat to the front end.

use super::LockedRun;
use super::brief::Named;
use super::code::close_checkout;
use super::plan::Plan;
use super::roster::is_person;
use super::walk::Walk;
use crate::agents::{Dispatcher, Flow, HandedBack, Mode, StopReason};
use crate::base::{FileFilter, Result};
use crate::git::Repo;
use crate::run::{Awaiting, PipelineRun, Question, Status, Work};

pub struct Pipeline {
    repo: Repo,
    pub(super) plan: Plan,
    /// What the seat that is awaited was shown.
    awaited_texts: Vec<Named>,
}

impl Flow for Pipeline {
    type Record = PipelineRun;

    fn open(repo: &Repo, held: &LockedRun) -> Result<Self> {
        let plan: Plan = held.dir.read_plan()?;
        // A return is about to be stored, and may quote a secret from the checkout.
        for code in plan.phases.iter().flat_map(|phase| &phase.repository) {
            repo.objects()?.learn_secrets(&code.head, &FileFilter::default());
        }
        Ok(Self::new(repo, plan))
    }

    async fn advance(
        &mut self,
        held: &mut LockedRun,
        desk: &mut Dispatcher,
    ) -> Result<(), StopReason> {
        held.run.status = Status::Running;
        held.run.awaiting.clear();
        desk.set_sequence();
        let mut walk = Walk {
            recorded: std::mem::take(&mut held.run.phases),
            repo: &self.repo,
            plan: &self.plan,
            writers: Default::default(),
            held,
            desk,
            products: Vec::new(),
            dropped: Default::default(),
            is_live: false,
            awaited_texts: &mut self.awaited_texts,
        };
        let walked = walk.phases().await;
        if !matches!(walked, Err(StopReason::Awaiting(_) | StopReason::Error(_))) {
            // What is left behind is for `clean`, and is no reason to lose the outcome.
            let _ = close_checkout(&self.repo, &held.dir.id, &held.reporter);
        }
        walked
    }
}

impl Pipeline {
    pub(super) fn new(repo: &Repo, plan: Plan) -> Self {
        let awaited_texts = Vec::new();
        Self { repo: repo.clone(), plan, awaited_texts }
    }

    /// A key that is missing from this shell must not get a seat dropped for good.
    pub(super) fn ensure_ready(&self, run: &PipelineRun) -> Result<()> {
        let phases = self.plan.phases.iter().zip(&run.phases);
        let open = phases.filter(|(_, entry)| entry.passed.is_none());
        let mut seats = open.flat_map(|(phase, _)| phase.work.seats());
        seats.try_for_each(|seat| seat.admit(&self.plan.machine)?.ready())
    }

    pub(super) fn work(&self) -> Work {
        Work::Pipeline {
            pipeline: self.plan.id.clone(),
            phases: self.plan.phases.len(),
            most_calls: self.plan.most_calls(),
        }
    }

    /// Goes as far as it can, with the answers of a person who is there to give them.
    pub(super) async fn drive(&mut self, held: &mut LockedRun) -> Result<()> {
        let ceiling = held.run.pace.max_calls.value;
        if self.plan.most_calls() > ceiling as usize {
            held.reporter.warn(format!(
                "max_calls is {ceiling}, so the run may stop short; --max-calls raises it"
            ));
        }
        while held.run.status.is_open() {
            held.drive(self, Mode::Drive).await?;
            let Some((entry, answer)) = self.ask_person(held)? else {
                break;
            };
            let returned = HandedBack { text: answer, ..HandedBack::default() };
            crate::agents::record_return(held, &entry, returned)?;
            crate::agents::drive(held, self, Mode::Collect).await?;
        }
        Ok(())
    }

    fn ask_person(&self, held: &LockedRun) -> Result<Option<(Awaiting, String)>> {
        let is_theirs = |entry: &&Awaiting| entry.model.as_ref().is_some_and(is_person);
        let round = held.run.reached().and_then(|phase| phase.rounds.last());
        let Some((entry, round)) = held.run.awaiting.first().filter(is_theirs).zip(round) else {
            return Ok(None);
        };
        let texts = self.awaited_texts.iter().map(|it| (&*it.name, &*it.text));
        let question = Question {
            entry,
            brief: held.dir.path.join(&entry.brief),
            round,
            texts: texts.collect(),
        };
        let answer = held.reporter.ui.answer(&question)?;
        Ok(answer.map(|answer| (entry.clone(), answer)))
    }
}
