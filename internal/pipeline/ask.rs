//! One step of a walk: putting a job to some seats, and entering their answers in the record.

use std::fmt::Display;

use super::brief::{Brief, Job, Named};
use super::plan::Seat;
use super::prose::Prose;
use super::roster::is_person;
use super::walk::{Document, Walk};
use crate::agents::runners::Access;
use crate::agents::{Call, CallResult, ParseFailure, RawAnswer, State, StopReason};
use crate::base::Lineage;
use crate::run::{Agent, Cause, Contribution, Event, Phase, PipelineRun, Stop};

/// One seat's work in a round.
#[derive(Clone)]
pub struct Ask {
    pub seat: Seat,
    pub index: u32,
    pub texts: Vec<Named>,
    /// The name for what it writes.
    pub writes: Option<String>,
    /// How many of `texts` are documents to be compared.
    pub documents: usize,
    /// Who takes its place if it fails, in order.
    pub stand_ins: Vec<Seat>,
}

impl Ask {
    pub fn new(seat: &Seat, index: usize, texts: Vec<Named>) -> Self {
        Self {
            seat: seat.clone(),
            index: index as u32,
            texts,
            writes: None,
            documents: 0,
            stand_ins: Vec::new(),
        }
    }

    pub fn writing(self, name: impl Into<String>) -> Self {
        Self { writes: Some(name.into()), ..self }
    }

    pub fn or<'s>(self, stand_ins: impl IntoIterator<Item = &'s Seat>) -> Self {
        Self { stand_ins: stand_ins.into_iter().cloned().collect(), ..self }
    }
}

/// What is read from an answer. It shows as a word or two in a progress line.
pub trait Entry: Display {
    fn enter(&self, _: &mut Contribution) {}
}

/// An answer, with the seat that gave it in the end.
pub struct Given<T> {
    pub value: T,
    seat: Seat,
    family: Option<Lineage>,
}

pub type Read<'r, T> = &'r dyn Fn(RawAnswer) -> Result<T, ParseFailure>;

impl Walk<'_> {
    /// The call for `ask`, and its entry in the record.
    fn call(
        &mut self,
        job: Job,
        ask: &Ask,
        retry: bool,
    ) -> Result<(Call, Contribution), StopReason> {
        let (phase, agent) = (self.phase(), ask.seat.admit(&self.plan.machine)?);
        let code = phase.repository.as_ref().filter(|_| !is_person(&ask.seat.route));
        let brief = Brief::write(phase, job, ask, code, &agent)?;
        if !brief.left_out.is_empty() {
            self.note(format!("{} was not shown {}", ask.seat.label(), brief.left_out.join(", ")));
        }
        let key = self.round_dir().join(format!("{}/{}", job.role(), ask.index));
        let call = Call {
            index: ask.index,
            round: self.round().round,
            title: format!("{}: {}", phase.id, job.name()),
            retry,
            is_review: job == Job::Vote,
            access: match code {
                Some(_) if agent.runner().has_tools() => self.checkout()?,
                _ => Access::Text,
            },
            ..Call::new(key, &agent, &job.role(), brief.text)
        };
        let entry = Contribution {
            role: call.role.clone(),
            index: call.index,
            agent: Call::unanswered(&call.agent),
            brief: call.brief_path(),
            return_path: call.answer_path(),
            saw: brief.saw,
            wrote: ask.writes.clone(),
            answered: false,
            verdict: None,
            passed: None,
            findings: Vec::new(),
            notes: None,
            score: None,
        };
        Ok((call, entry))
    }

    /// Whether the seats that failed in an earlier walk are asked again. They are not if that walk got past this
    /// round, or had the answers that it `needed`: what came later was built on those failures too.
    fn retries(&mut self, needed: usize) -> bool {
        let round = self.round().round as usize;
        let stands = |phase: &Phase| {
            let answers = phase
                .rounds
                .get(round - 1)
                .map(|it| it.seats().filter(|seat| seat.answered).count());
            phase.passed.is_some()
                || phase.rounds.len() > round
                || answers.is_some_and(|it| it >= needed)
        };
        !self.recorded.get(self.products.len()).is_some_and(stands)
    }

    /// Has `asks` do `job` side by side, in the round that is open. It returns once each has answered or failed.
    pub async fn ask<T: Entry>(
        &mut self,
        job: Job,
        asks: &[Ask],
        needed: usize,
        read: Read<'_, T>,
    ) -> Result<Vec<CallResult<T>>, StopReason> {
        let retry = self.retries(needed);
        let (calls, entries): (Vec<Call>, Vec<_>) =
            asks.iter().map(|ask| self.call(job, ask, retry)).collect::<Result<_, StopReason>>()?;
        let mut env = vec![
            ("IMPLEMENT_PHASE".into(), self.phase().id.clone()),
            ("IMPLEMENT_STEP".into(), job.name().into()),
        ];
        if let Some(code) = &self.phase().repository
            && calls.iter().any(|call| call.access != Access::Text && self.desk.is_due(call, read))
        {
            env.extend(self.open_checkout(job, code)?);
        }
        self.desk.set_env(env);
        let position = self.products.len();
        let seats = seats_of(&mut self.held.run, position, job);
        let first = seats.len();
        seats.extend(entries);
        let enter = |run: &mut PipelineRun, slots: &[CallResult<T>]| {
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
        let mut on_answers = |slots: &[CallResult<T>], spent| {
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
        if let Some(code) = self
            .phase()
            .repository
            .as_ref()
            .filter(|_| job == Job::Vote && outcome.awaiting().is_empty())
        {
            self.void_if_changed(code)?;
        }
        StopReason::unless_settled(&outcome)?;
        Ok(outcome.slots)
    }

    /// Stops the run, since these seats have failed and it cannot do without them.
    pub fn missing<'s>(&self, job: Job, failed: impl Iterator<Item = &'s Agent>) -> StopReason {
        let who = Vec::from_iter(failed.map(Agent::label)).join(" or ");
        let what = if job == Job::Vote { "verdict" } else { "answer" };
        StopReason::Unfinished(Stop::new(
            Cause::NoVerdict,
            format!("phase {} has no {what} from {who}", self.phase().id),
        ))
    }

    /// [`Self::ask`], with each seat that fails replaced or else dropped, aloud. It stops the run if fewer
    /// than `needed` answer.
    pub async fn fill<T: Entry>(
        &mut self,
        job: Job,
        asks: &[Ask],
        needed: usize,
        read: Read<'_, T>,
    ) -> Result<Vec<Option<Given<T>>>, StopReason> {
        let mut given = Vec::from_iter(asks.iter().map(|_| None));
        let (mut places, mut due) = (Vec::from_iter(0..asks.len()), asks.to_vec());
        let (mut failed, mut dropped) = (Vec::new(), Vec::new());
        let mut free_index = asks.iter().map(|it| it.index + 1).max().unwrap_or(0);
        // The seats that cannot stand in: those that have failed here, and those that have a merge to make.
        let mut taken = Vec::from_iter(
            asks.iter().filter(|_| job == Job::Merge).map(|it| it.seat.route.clone()),
        );
        while !due.is_empty() {
            let (slots, mut lost) = (self.ask(job, &due, needed, read).await?, Vec::new());
            for ((place, ask), CallResult { state, agent }) in
                places.drain(..).zip(due.drain(..)).zip(slots)
            {
                if let State::Answered { value, .. } = state {
                    self.dropped.remove(&ask.seat.route);
                    let family = agent.lineage.or(ask.seat.lineage.clone());
                    self.note_independence(job, &ask.seat, family.as_ref());
                    given[place] = Some(Given { value, family, seat: ask.seat });
                } else {
                    self.dropped.insert(ask.seat.route.clone());
                    taken.push(ask.seat.route.clone());
                    lost.push((place, ask, agent));
                }
            }
            for (place, ask, agent) in lost {
                let why = format!("{}: {}", job.name(), agent.error.as_deref().unwrap_or_default());
                match ask.stand_ins.iter().find(|it| !taken.contains(&it.route)).cloned() {
                    Some(seat) => {
                        self.note(format!(
                            "{} is replaced by {} at {why}",
                            agent.label(),
                            seat.label()
                        ));
                        taken.extend((job == Job::Merge).then(|| seat.route.clone()));
                        places.push(place);
                        due.push(Ask { seat, index: free_index, ..ask });
                        free_index += 1;
                    }
                    None => dropped.push(format!("{} is dropped at {why}", agent.label())),
                }
                failed.push(agent);
            }
        }
        if given.iter().flatten().count() < needed {
            return Err(self.missing(job, failed.iter()));
        }
        dropped.into_iter().for_each(|note| self.note(note));
        Ok(given)
    }

    /// [`Self::fill`] for texts.
    pub async fn documents(
        &mut self,
        job: Job,
        asks: &[Ask],
        needed: usize,
    ) -> Result<Vec<Option<Document>>, StopReason> {
        let taken = Vec::from_iter(self.answered_before().map(|seat| seat.return_path.clone()));
        let read = |RawAnswer { call, text, .. }: RawAnswer| {
            Prose::read(text, call.agent.runner(), taken.contains(&call.answer_path()))
        };
        let given = self.fill(job, asks, needed, &read).await?;
        let document = |(ask, given): (&Ask, Option<Given<Prose>>)| {
            let Given { value, seat, family } = given?;
            Some(Document {
                content: Named::new(ask.writes.clone()?, value.0),
                family,
                author: seat,
            })
        };
        Ok(asks.iter().zip(given).map(document).collect())
    }

    /// Has one seat write one text.
    pub async fn document(&mut self, job: Job, ask: Ask) -> Result<Document, StopReason> {
        let written = self.documents(job, &[ask], 1).await?.pop().flatten();
        written.ok_or(StopReason::Awaiting(Vec::new()))
    }

    /// The seats of this phase whose answers the record has, and the ledger has not set aside. They are not
    /// judged again: under other rules one might come out otherwise, and later phases were built on it.
    pub fn answered_before(&self) -> impl Iterator<Item = &Contribution> {
        let rounds = self.recorded.get(self.products.len()).into_iter().flat_map(|it| &it.rounds);
        let stands = |seat: &&Contribution| {
            seat.answered
                && seat.return_path.parent().is_some_and(|key| self.desk.last_answer(key).is_some())
        };
        rounds.flat_map(|it| it.seats()).filter(stands)
    }
}

fn seats_of(run: &mut PipelineRun, position: usize, job: Job) -> &mut Vec<Contribution> {
    let rounds = &mut run.phases[position].rounds;
    let last = rounds.len() - 1;
    if job.is_review() { &mut rounds[last].reviewers } else { &mut rounds[last].doers }
}

fn update<T: Entry>(seat: &mut Contribution, slot: &CallResult<T>) {
    seat.agent = slot.agent.clone();
    if let State::Answered { value, .. } = &slot.state {
        seat.answered = true;
        value.enter(seat);
    }
}
