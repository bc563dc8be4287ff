//! Going through a plan from the top, asking what has not been answered and writing the record.
//!
//! Every choice on the way follows from the plan and the ledger alone, so a second walk makes the
//! same calls in the same order, and a finished call costs nothing.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::LockedRun;
use super::brief::{Job, Named};
use super::plan::{Phase, Plan, Seat, Work, not_independent};
use crate::agents::{Dispatcher, StopReason};
use crate::base::{Lineage, Route};
use crate::git::Repo;
use crate::run::{self, Cause, PhaseRound, Stop};

/// What a phase hands to later ones.
#[derive(Clone, Default)]
pub struct Product {
    pub text: String,
    /// The family that wrote `text`, if one did.
    pub author: Option<Lineage>,
    /// What `documents` are answers to.
    pub question: Vec<Named>,
    pub documents: Vec<Document>,
}

#[derive(Clone)]
pub struct Document {
    pub content: Named,
    pub author: Seat,
    /// The family that answered, or else the one that was asked.
    pub family: Option<Lineage>,
}

pub struct Walk<'a> {
    pub repo: &'a Repo,
    pub plan: &'a Plan,
    pub held: &'a mut LockedRun,
    pub desk: &'a mut Dispatcher,
    /// The phases as the last walk left them.
    pub recorded: Vec<run::Phase>,
    /// One for each phase that has passed.
    pub products: Vec<Product>,
    /// The models that the run has had to go on without.
    pub dropped: BTreeSet<Route>,
    /// The families that have written answers.
    pub writers: BTreeSet<Lineage>,
    /// Whether it has got past what earlier walks did.
    pub is_live: bool,
    pub awaited_texts: &'a mut Vec<Named>,
}

impl<'a> Walk<'a> {
    pub async fn phases(&mut self) -> Result<(), StopReason> {
        self.held.run.phases = self.plan.phases.iter().map(unreached).collect();
        for phase in &self.plan.phases {
            let product = match &phase.work {
                Work::Write { doer, jury, rounds } => {
                    self.write(doer, jury.as_ref(), *rounds).await
                }
                Work::Judge { artifact, jury } => self.judge(artifact, jury).await,
                Work::Refine(seats) => self.refine(seats).await,
                Work::FanOut(seats) => self.fan_out(seats).await,
                Work::CrossReview { scorers, .. } => self.cross_review(scorers).await,
                Work::Merge(seats) => self.merge(seats).await,
                Work::Arbitrate(seats) => self.arbitrate(seats).await,
            }?;
            self.close(&product.text, true)?;
            self.products.push(product);
        }
        Ok(())
    }

    pub fn phase(&self) -> &'a Phase {
        &self.plan.phases[self.products.len()]
    }

    pub fn entry(&mut self) -> &mut run::Phase {
        &mut self.held.run.phases[self.products.len()]
    }

    pub fn round(&mut self) -> &mut PhaseRound {
        let rounds = &mut self.entry().rounds;
        let last = rounds.len() - 1;
        &mut rounds[last]
    }

    pub fn open_round(&mut self, step: Option<Job>) {
        let rounds = &mut self.entry().rounds;
        rounds.push(PhaseRound {
            round: rounds.len() as u32 + 1,
            step: step.map(|job| job.name().into()),
            passed: None,
            doers: Vec::new(),
            reviewers: Vec::new(),
            notes: Vec::new(),
        });
    }

    /// Puts a note on the round's record, and says it aloud unless an earlier walk has.
    pub fn note(&mut self, note: String) {
        if self.is_live {
            self.held.reporter.note(format!("{}: {note}", self.phase().id));
        }
        self.round().notes.push(note);
    }

    /// Remembers who writes answers, and says so if such a family also weighs them.
    pub fn note_independence(&mut self, job: Job, seat: &Seat, family: Option<&Lineage>) {
        match job {
            Job::Write | Job::Answer => self.writers.extend(family.cloned()),
            Job::Score | Job::Merge | Job::Arbitrate
                if family.is_some_and(|it| self.writers.contains(it)) =>
            {
                let note = not_independent(&seat.label(), self.phase().work.weighers().1);
                if !self.round().notes.contains(&note) {
                    self.note(note);
                }
            }
            _ => {}
        }
    }

    fn close(&mut self, text: &str, passed: bool) -> Result<(), StopReason> {
        let file = self.phase_dir().join("output.md");
        self.held.dir.write(&file, text)?;
        let entry = self.entry();
        (entry.output, entry.output_file) = (Some(text.into()), Some(file));
        entry.passed = Some(passed);
        Ok(())
    }

    /// Ends the phase, and so the run, with `text` not passed.
    pub fn fail<T>(&mut self, text: &str, cause: Cause, why: &str) -> Result<T, StopReason> {
        self.close(text, false)?;
        let message = format!("phase {} {why}", self.phase().id);
        Err(StopReason::Failed(Stop { cause, message }))
    }

    /// The inputs that the phase is shown beside its task.
    pub fn inputs(&self) -> Vec<Named> {
        let inputs = self.plan.inputs.iter();
        let shown = inputs.filter(|(key, _)| self.phase().inputs.contains(key));
        shown.map(|(key, value)| Named::new(format!("input {key}"), value)).collect()
    }

    /// The inputs, then the text of each phase that this one sees, bar `except`.
    pub fn background(&self, except: Option<usize>) -> Vec<Named> {
        let seen = self.phase().sees.iter().filter(|it| Some(**it) != except);
        let texts = seen.map(|&it| Named::new(&self.plan.phases[it].id, &self.products[it].text));
        self.inputs().into_iter().chain(texts).collect()
    }

    pub fn round_dir(&mut self) -> PathBuf {
        self.phase_dir().join(format!("round-{}", self.round().round))
    }

    fn phase_dir(&self) -> PathBuf {
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "-_".contains(*c);
        let id: String = self.phase().id.chars().filter(is_plain).collect();
        format!("phase-{}-{id}", self.products.len() + 1).into()
    }
}

impl Product {
    /// The product of one writer.
    pub fn of(document: Document, question: Vec<Named>) -> Self {
        Self {
            text: document.content.text.clone(),
            author: document.family.clone(),
            question,
            documents: vec![document],
        }
    }
}

pub fn unreached(phase: &Phase) -> run::Phase {
    run::Phase {
        id: phase.id.clone(),
        kind: phase.kind,
        title: phase.title.clone(),
        passed: None,
        output: None,
        output_file: None,
        needs_human_review: Vec::new(),
        unread: Vec::new(),
        rounds: Vec::new(),
    }
}
