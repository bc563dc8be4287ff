//! One step of a walk: putting a job to some seats, and entering their answers in the record.

use std::fmt::{self, Display};
use std::path::PathBuf;

use super::brief::{self, Job, Named};
use super::plan::Seat;
use super::walk::{Document, Walk};
use crate::calls::{Call, Event, Problem, Said, Slot, State};
use crate::record::{Cause, Contribution, PipelineRun, Stop};
use crate::review::without_thinking;
use crate::runs::Halt;

/// One seat's work in a round.
pub struct Ask {
    pub seat: Seat,
    pub index: u32,
    pub texts: Vec<Named>,
    /// The name for what it writes.
    pub writes: Option<String>,
    /// Whether the run goes on without it if it fails.
    pub is_spare: bool,
}

impl Ask {
    pub fn new(seat: &Seat, index: usize, texts: Vec<Named>) -> Self {
        Self {
            seat: seat.clone(),
            index: index as u32,
            texts,
            writes: None,
            is_spare: false,
        }
    }

    pub fn writing(self, name: impl Into<String>) -> Self {
        Self {
            writes: Some(name.into()),
            ..self
        }
    }
}

/// What is read from an answer. It shows as a word or two in a progress line.
pub trait Entry: Display {
    fn enter(&self, _: &mut Contribution) {}
}

/// An answer that is passed on unparsed.
pub struct Prose(pub String);

impl Prose {
    pub fn of(answer: &str) -> Option<Self> {
        let text = without_thinking(answer).trim().to_owned();
        (!text.is_empty()).then_some(Self(text))
    }

    pub fn read(said: Said) -> Result<Self, Problem> {
        Self::of(said.text).ok_or_else(|| Problem::Unreadable("the answer is empty".into()))
    }
}

impl Display for Prose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("done")
    }
}

impl Entry for Prose {}

impl Walk<'_> {
    /// Where a seat's call is kept, in the round that is open.
    pub fn key(&mut self, job: Job, index: u32) -> PathBuf {
        let round = self.round().round;
        let seat = format!("round-{round}/{}/{index}", job.role());
        self.phase_dir().join(seat)
    }

    fn call(&mut self, job: Job, ask: &Ask) -> Result<Call, Halt> {
        let (phase, agent) = (self.phase(), ask.seat.admit(&self.plan.machine)?);
        let brief = brief::write(phase, job, &ask.texts, &agent)?;
        Ok(Call {
            index: ask.index,
            round: self.round().round,
            title: format!("{}: {}", phase.id, job.name()),
            retry: !ask.is_spare,
            is_review: job == Job::Vote,
            ..Call::new(self.key(job, ask.index), &agent, &job.role(), brief)
        })
    }

    /// Has `asks` do `job` side by side, in the round that is open. It returns only when each has
    /// an answer, or is spare and has failed.
    pub async fn ask<T: Entry>(
        &mut self,
        job: Job,
        asks: &[Ask],
        read: &dyn Fn(Said) -> Result<T, Problem>,
    ) -> Result<Vec<Slot<T>>, Halt> {
        let calls: Vec<Call> =
            (asks.iter().map(|ask| self.call(job, ask))).collect::<Result<_, Halt>>()?;
        self.desk.set_env(vec![
            ("IMPLEMENT_PHASE".into(), self.phase().id.clone()),
            ("IMPLEMENT_STEP".into(), job.name().into()),
        ]);
        let entries = asks
            .iter()
            .zip(&calls)
            .map(|(ask, call)| unanswered(ask, call));
        let position = self.products.len();
        let seats = seats_of(&mut self.held.run, position, job);
        let first = seats.len();
        seats.extend(entries);
        let enter = |run: &mut PipelineRun, slots: &[Slot<T>]| {
            let seats = seats_of(run, position, job).iter_mut().skip(first);
            seats.zip(slots).for_each(|(seat, slot)| update(seat, slot));
        };
        self.held.run.spent = self.desk.spent();
        let calls_before = self.held.run.spent.calls;
        if !calls.iter().any(|call| self.desk.has_begun(&call.key)) {
            self.is_live = true;
            self.held.save()?;
            if self.round().seats().count() == calls.len() {
                let (phase, round) = (Some(self.phase().id.clone()), self.round().round);
                self.held.reporter.emit(Event::RoundOpened { phase, round });
            }
        }
        let mut on_answers = |slots: &[Slot<T>], spent| {
            enter(&mut self.held.run, slots);
            self.held.run.spent = spent;
            self.held.save()
        };
        let outcome = (self.desk).ask(&calls, read, &mut on_answers).await?;
        enter(&mut self.held.run, &outcome.slots);
        self.is_live |= self.desk.spent().calls > calls_before;
        if let Some(first) = outcome.awaiting().first() {
            let ask = asks.iter().find(|ask| ask.index == first.index);
            let texts = ask.map(|ask| ask.texts.clone()).unwrap_or_default();
            *self.awaited_texts = [self.posed(Vec::new()), texts].concat();
        }
        Halt::unless_settled(&outcome)?;
        let needed = asks
            .iter()
            .zip(&outcome.slots)
            .filter(|(ask, _)| !ask.is_spare);
        match self.missing(job, needed.map(|(_, slot)| slot)) {
            Some(stop) => Err(Halt::Unfinished(stop)),
            None => Ok(outcome.slots),
        }
    }

    /// What to say of those among `slots` that failed, if any did.
    pub fn missing<'s, T: 's>(
        &self,
        job: Job,
        slots: impl Iterator<Item = &'s Slot<T>>,
    ) -> Option<Stop> {
        let failed = slots.filter(|slot| matches!(slot.state, State::Failed));
        let who = (failed.map(|slot| slot.agent.label())).reduce(|a, b| format!("{a} or {b}"))?;
        let what = if job == Job::Vote {
            "verdict"
        } else {
            "answer"
        };
        Some(Stop {
            cause: Cause::NoVerdict,
            message: format!("phase {} has no {what} from {who}", self.phase().id),
        })
    }

    /// [`Self::ask`] for texts; a spare seat that failed gives none, and is dropped aloud.
    pub async fn documents(&mut self, job: Job, asks: &[Ask]) -> Result<Vec<Document>, Halt> {
        let slots = self.ask(job, asks, &Prose::read).await?;
        Ok(self.keep(asks, slots))
    }

    pub fn keep(&mut self, asks: &[Ask], slots: Vec<Slot<Prose>>) -> Vec<Document> {
        let mut documents = Vec::new();
        for (ask, Slot { state, agent }) in asks.iter().zip(slots) {
            if let State::Answered { value, .. } = state {
                documents.push(Document {
                    content: Named::new(ask.writes.clone().unwrap_or_default(), value.0),
                    family: agent.lineage.or(ask.seat.lineage.clone()),
                    author: ask.seat.clone(),
                });
            } else {
                self.dropped.insert(ask.seat.route.clone());
                let why = agent.error.clone().unwrap_or_default();
                self.note(format!("{} is dropped: {why}", agent.label()));
            }
        }
        documents
    }

    /// Has one seat write one text.
    pub async fn document(&mut self, job: Job, ask: Ask) -> Result<Document, Halt> {
        let written = self.documents(job, &[ask]).await?.pop();
        written.ok_or(Halt::Awaiting(Vec::new()))
    }
}

fn seats_of(run: &mut PipelineRun, position: usize, job: Job) -> &mut Vec<Contribution> {
    let rounds = &mut run.phases[position].rounds;
    let last = rounds.len() - 1;
    if job.is_review() {
        &mut rounds[last].reviewers
    } else {
        &mut rounds[last].doers
    }
}

fn unanswered(ask: &Ask, call: &Call) -> Contribution {
    Contribution {
        role: call.role.clone(),
        index: call.index,
        agent: Call::unanswered(&call.agent),
        brief: call.brief_path(),
        return_path: call.answer_path(),
        saw: ask.texts.iter().map(|text| text.name.clone()).collect(),
        wrote: ask.writes.clone(),
        answered: false,
        verdict: None,
        passed: None,
        findings: Vec::new(),
        notes: None,
        score: None,
    }
}

fn update<T: Entry>(seat: &mut Contribution, slot: &Slot<T>) {
    seat.agent = slot.agent.clone();
    if let State::Answered { value, .. } = &slot.state {
        seat.answered = true;
        value.enter(seat);
    }
}
