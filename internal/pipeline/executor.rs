//! One pass through a plan: the phase and round in hand, asking seats in it, and keeping the record.
//!
//! Each pass starts at the first phase and builds the record anew. Every choice on the way follows
//! from the plan and the ledger alone, so a second pass makes the same calls in the same order, and
//! a finished call costs nothing.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::answers::{WorkerAnswer, named_duplicates, parse_score, parse_text};
use super::brief::{SeatBrief, SeatJob, SeatTask};
use super::plan::{FrozenCode, NamedText, PipelinePlan, PlannedPhase, PlannedSeat};
use crate::agents::answers::{Return, Words};
use crate::agents::prompts::Briefs;
use crate::agents::runners::{Access, Admitted};
use crate::agents::{
    BatchOutcome, Call, CallResult, CallState, Dispatcher, ParseFailure, PartKeys, RawAnswer,
    ReviewerSet, SeatCalls, SeatReview, SeatSpec, StopReason,
};
use crate::base::{FileFilter, FindingId, Lineage, Patterns, Result, Route, RunId, text};
use crate::checkout;
use crate::git::Repo;
use crate::run::store::Home;
use crate::run::{
    Agent, Cause, CheckoutOwner, Contribution, Event, Finding, LockedRun, Marking, Phase,
    PhaseRound, PipelineRun, SavedEdits, Spent, Stop, Verdict, Workspace,
};

/// What a phase hands to later ones.
#[derive(Clone, Default)]
pub struct PhaseOutput {
    pub text: String,
    /// The family that wrote `text`, if one did.
    pub author: Option<Lineage>,
    /// What `documents` are answers to.
    pub question: Vec<NamedText>,
    pub documents: Vec<Document>,
}

impl PhaseOutput {
    /// The output of a phase with one writer.
    pub fn single(document: Document, question: Vec<NamedText>) -> Self {
        Self {
            text: document.content.text.clone(),
            author: document.family.clone(),
            question,
            documents: vec![document],
        }
    }
}

#[derive(Clone)]
pub struct Document {
    pub content: NamedText,
    pub author: PlannedSeat,
    /// The family that answered, or else the one that was asked.
    pub family: Option<Lineage>,
}

/// What the findings of a vote can cite.
#[derive(Default)]
pub struct Citable {
    pub files: BTreeSet<String>,
    /// How many lines the text has, if it is one file.
    pub lines: Option<usize>,
}

pub struct PipelineExecutor<'a> {
    repo: &'a Repo,
    plan: &'a PipelinePlan,
    held: &'a mut LockedRun<PipelineRun>,
    dispatcher: &'a mut Dispatcher,
    /// The record's phases as the last pass left them.
    previous: Vec<Phase>,
    /// One for each phase that has passed, so its length is the position of the phase in hand.
    outputs: Vec<PhaseOutput>,
    /// The models whose latest call failed.
    failed_models: BTreeSet<Route>,
    /// The families that have written answers.
    writers: BTreeSet<Lineage>,
    /// Whether this pass has got past what earlier ones did. Until then it shows nothing.
    is_live: bool,
    /// What the first seat that is awaited was shown.
    awaited_texts: Vec<NamedText>,
}

/// A seat with its brief written.
struct PreparedSeat {
    agent: Admitted,
    /// Its directory in the run's, and its key in the ledger.
    key: PathBuf,
    title: String,
    brief: String,
    /// Where it works, if it has tools and the phase has `repository: true`.
    checkout: Option<PathBuf>,
    /// The names of the texts in its brief.
    shown: Vec<String>,
}

/// Where the seats of a batch are in the record.
#[derive(Clone, Copy)]
struct BatchPlace {
    phase: usize,
    job: SeatJob,
    /// How many seats of that kind the round had before.
    first: usize,
}

impl BatchPlace {
    fn seats(self, run: &mut PipelineRun) -> &mut [Contribution] {
        &mut seats_for(run, self.phase, self.job)[self.first..]
    }
}

impl<'a> PipelineExecutor<'a> {
    /// Empties the record's phases, which this pass then fills in again.
    pub fn new(
        repo: &'a Repo,
        plan: &'a PipelinePlan,
        held: &'a mut LockedRun<PipelineRun>,
        dispatcher: &'a mut Dispatcher,
    ) -> Self {
        let previous = std::mem::replace(&mut held.run.phases, unreached_phases(plan));
        Self {
            repo,
            plan,
            held,
            dispatcher,
            previous,
            outputs: Vec::new(),
            failed_models: BTreeSet::new(),
            writers: BTreeSet::new(),
            is_live: false,
            awaited_texts: Vec::new(),
        }
    }

    pub fn into_awaited_texts(self) -> Vec<NamedText> {
        self.awaited_texts
    }

    fn position(&self) -> usize {
        self.outputs.len()
    }

    /// The phase in hand.
    pub fn phase(&self) -> &'a PlannedPhase {
        &self.plan.phases[self.position()]
    }

    /// The output of an earlier phase.
    pub fn output(&self, position: usize) -> &PhaseOutput {
        &self.outputs[position]
    }

    /// The inputs that the phase is shown beside its task.
    pub fn inputs(&self) -> Vec<NamedText> {
        let mut texts = Vec::new();
        for (key, value) in &self.plan.inputs {
            if self.phase().inputs.contains(key) {
                texts.push(NamedText::new(format!("input {key}"), value));
            }
        }
        texts
    }

    /// The inputs, then the text of each phase that this one sees, apart from `except`.
    pub fn background(&self, except: Option<usize>) -> Vec<NamedText> {
        let mut texts = self.inputs();
        for &position in &self.phase().sees {
            if Some(position) != except {
                let id = &self.plan.phases[position].id;
                texts.push(NamedText::new(id, &self.outputs[position].text));
            }
        }
        texts
    }

    /// `question`, and then what this phase itself asks.
    pub fn with_task(&self, mut question: Vec<NamedText>) -> Vec<NamedText> {
        let phase = self.phase();
        if !phase.task.trim().is_empty() {
            question.push(NamedText::new(format!("task of {}", phase.id), &phase.task));
        }
        question
    }

    /// The record of the phase in hand.
    pub fn phase_record(&mut self) -> &mut Phase {
        &mut self.held.run.phases[self.outputs.len()]
    }

    /// The record of the round that was opened last.
    pub fn round(&mut self) -> &mut PhaseRound {
        last_round(&mut self.held.run, self.outputs.len())
    }

    /// `step` is what a panel does in the round.
    pub fn open_round(&mut self, step: Option<SeatJob>) {
        let rounds = &mut self.phase_record().rounds;
        rounds.push(PhaseRound {
            round: rounds.len() as u32 + 1,
            step: step.map(|job| job.name().into()),
            passed: None,
            doers: Vec::new(),
            reviewers: Vec::new(),
            notes: Vec::new(),
        });
    }

    /// Records what the gate decided, and gives the round's findings their ids.
    pub fn close_round(&mut self, passed: bool) {
        let mut last_id = 0;
        for round in self.held.run.phases.iter().flat_map(|phase| &phase.rounds) {
            let findings = round.reviewers.iter().flat_map(|seat| &seat.findings);
            last_id += findings.filter(|finding| finding.id.is_some()).count() as u32;
        }
        if self.is_live {
            let phase = Some(self.phase().id.clone());
            let round = self.round().round;
            self.held.reporter.emit(Event::RoundClosed { phase, round, passed });
        }
        let round = self.round();
        round.passed = Some(passed);
        round.reviewers.sort_by_key(|seat| seat.index);
        for finding in round.reviewers.iter_mut().flat_map(|seat| &mut seat.findings) {
            last_id += 1;
            finding.id = Some(FindingId::F(last_id));
        }
    }

    /// Puts a note on the round's record, and shows it unless an earlier pass has.
    pub fn note(&mut self, note: String) {
        if self.is_live {
            self.held.reporter.note(format!("{}: {note}", self.phase().id));
        }
        self.round().notes.push(note);
    }

    /// Ends the phase with a pass, and moves on to the next.
    pub fn pass_phase(&mut self, output: PhaseOutput) -> Result<()> {
        self.close_phase(&output.text, true)?;
        self.outputs.push(output);
        Ok(())
    }

    /// Ends the phase, and so the run, with `text` not passed.
    pub fn fail_phase(&mut self, text: &str, cause: Cause, why: &str) -> StopReason {
        match self.close_phase(text, false) {
            Ok(()) => {
                StopReason::Failed(Stop::new(cause, format!("phase {} {why}", self.phase().id)))
            }
            Err(error) => error.into(),
        }
    }

    fn close_phase(&mut self, text: &str, passed: bool) -> Result<()> {
        let file = self.phase_dir().join("output.md");
        self.held.dir.write(&file, text)?;
        let record = self.phase_record();
        record.output = Some(text.into());
        record.output_file = Some(file);
        record.passed = Some(passed);
        Ok(())
    }

    /// The reason to stop when the phase cannot do without the seats that have `failed`.
    pub fn missing_answers(&self, job: SeatJob, failed: &[Agent]) -> StopReason {
        let who = failed.iter().map(Agent::label).collect::<Vec<_>>().join(" or ");
        let what = if job == SeatJob::Vote { "verdict" } else { "answer" };
        let message = format!("phase {} has no {what} from {who}", self.phase().id);
        StopReason::unfinished(Cause::NoVerdict, message)
    }

    pub fn has_failed(&self, seat: &PlannedSeat) -> bool {
        self.failed_models.contains(&seat.route)
    }

    pub fn record_failure(&mut self, seat: &PlannedSeat) {
        self.failed_models.insert(seat.route.clone());
    }

    /// Remembers which families write answers, and notes it when one of those also assesses them.
    pub fn record_success(&mut self, job: SeatJob, seat: &PlannedSeat, family: Option<&Lineage>) {
        self.failed_models.remove(&seat.route);
        let Some(family) = family else {
            return;
        };
        if matches!(job, SeatJob::Write | SeatJob::Answer) {
            self.writers.insert(family.clone());
        }
        let assesses = matches!(job, SeatJob::Score | SeatJob::Merge | SeatJob::Arbitrate);
        if assesses && self.writers.contains(family) {
            let note = self.phase().work.lost_independence_note(&seat.label());
            // The outcome says this once for all seats, so it is not printed for each.
            if !self.round().notes.contains(&note) {
                self.round().notes.push(note);
            }
        }
    }

    /// Has seats write or score side by side, in the round that is open. It returns once each has
    /// answered or failed. `needed` is how many answers the round must have.
    pub async fn ask_workers(
        &mut self,
        job: SeatJob,
        tasks: &[SeatTask],
        needed: usize,
    ) -> Result<Vec<CallResult<WorkerAnswer>>, StopReason> {
        let retry = self.retries_failures(Some(needed));
        let mut calls = Vec::new();
        let mut seats = Vec::new();
        for task in tasks {
            let prepared = self.prepare(job, task)?;
            let call = Call {
                index: task.index,
                round: self.round().round,
                title: prepared.title,
                retry,
                access: prepared.checkout.map_or(Access::Text, Access::Read),
                ..Call::new(prepared.key, &prepared.agent, &job.role(), prepared.brief)
            };
            seats.push(unanswered_seat(&call, task, prepared.shown));
            calls.push(call);
        }
        let accepted: BTreeSet<PathBuf> =
            self.accepted_answers().map(|seat| seat.return_path.clone()).collect();
        let parse = |answer: RawAnswer| parse_worker_answer(job, answer, &accepted);
        let needs_checkout = calls
            .iter()
            .any(|call| call.access != Access::Text && self.dispatcher.is_due(call, &parse));

        let calls_before = self.dispatcher.spent().calls;
        let place = self.begin_batch(job, &calls, seats, needs_checkout)?;
        let mut save_progress = |results: &[CallResult<WorkerAnswer>], spent: Spent| {
            record_answers(place.seats(&mut self.held.run), results);
            self.held.run.spent = spent;
            self.held.save()
        };
        let outcome = self.dispatcher.ask(&calls, &parse, &mut save_progress).await?;
        record_answers(place.seats(&mut self.held.run), &outcome.slots);
        if job == SeatJob::Redraft {
            record_duplicates(&mut self.held.run, &outcome.slots);
        }
        self.end_batch(tasks, &outcome, calls_before);
        StopReason::unless_settled(&outcome)?;
        Ok(outcome.slots)
    }

    /// Has seats vote side by side, in the round that is open. It returns once each has given a
    /// verdict or failed.
    pub async fn ask_voters(
        &mut self,
        tasks: &[SeatTask],
        citable: &Citable,
    ) -> Result<Vec<SeatReview>, StopReason> {
        let job = SeatJob::Vote;
        let retry = self.retries_failures(None);
        let mut voters = Vec::new();
        let mut seats = Vec::new();
        for task in tasks {
            let prepared = self.prepare(job, task)?;
            let spec = SeatSpec {
                dir: prepared.key,
                keys: PartKeys::Numbered,
                agent: &prepared.agent,
                role: &job.role(),
                index: task.index,
                round: self.round().round,
                title: prepared.title,
                retry,
                checkout: prepared.checkout,
                words: Words::VOTE,
            };
            let mut voter = SeatCalls::new(spec, Briefs::single(prepared.brief));
            let seat = unanswered_seat(&voter.calls[0], task, prepared.shown);
            let accepted = self.accepted_answers().find(|old| old.return_path == seat.return_path);
            voter.recorded = accepted.and_then(recorded_vote);
            voters.push(voter);
            seats.push(seat);
        }
        let mut set = ReviewerSet::new(self.plan.block_on);
        for voter in &voters {
            set.add(voter, &citable.files);
        }
        let needs_checkout = set.needs_checkout(self.dispatcher);

        let calls_before = self.dispatcher.spent().calls;
        let place = self.begin_batch(job, set.calls(), seats, needs_checkout)?;
        let mut save_progress = |reviews: &[SeatReview], spent: Spent| {
            record_votes(place.seats(&mut self.held.run), reviews, citable);
            self.held.run.spent = spent;
            self.held.save()
        };
        let outcome = set.ask(self.dispatcher, &mut save_progress).await?;
        record_votes(place.seats(&mut self.held.run), &outcome.seats, citable);
        self.end_batch(tasks, &outcome.calls, calls_before);
        if let Some(code) = &self.phase().repository
            && outcome.calls.awaiting().is_empty()
        {
            self.discard_approvals_if_changed(code)?;
        }
        StopReason::unless_settled(&outcome.calls)?;
        Ok(outcome.seats)
    }

    fn prepare(&mut self, job: SeatJob, task: &SeatTask) -> Result<PreparedSeat> {
        let phase = self.phase();
        let agent = task.seat.admit(&self.plan.machine)?;
        let code = if task.seat.route.is_person() { None } else { phase.repository.as_ref() };
        let brief = SeatBrief::write(phase, job, task, code, &agent)?;
        if !brief.left_out.is_empty() {
            self.note(format!("{} was not shown {}", task.seat.label(), brief.left_out.join(", ")));
        }
        let mut checkout = None;
        if code.is_some() && agent.runner().has_tools() {
            checkout = Some(workspace_of_run(self.repo, &self.held.dir.id)?.path());
        }
        Ok(PreparedSeat {
            agent,
            key: self.round_dir().join(format!("{}/{}", job.role(), task.index)),
            title: format!("{}: {}", phase.id, job.name()),
            brief: brief.text,
            checkout,
            shown: brief.shown,
        })
    }

    /// Whether seats that failed in an earlier pass are asked again. They are not if that pass got
    /// past this round, or had the `enough` answers: what came later was built on those failures.
    fn retries_failures(&mut self, enough: Option<usize>) -> bool {
        let number = self.round().round as usize;
        let Some(phase) = self.previous.get(self.position()) else {
            return true;
        };
        if phase.passed.is_some() || phase.rounds.len() > number {
            return false;
        }
        match (phase.rounds.get(number - 1), enough) {
            (Some(round), Some(enough)) => {
                round.seats().filter(|seat| seat.answered).count() < enough
            }
            _ => true,
        }
    }

    /// The seats of this phase whose answers the last pass accepted, and the ledger still has. They
    /// are not parsed again: a newer parser might disagree, and later phases were built on them.
    fn accepted_answers(&self) -> impl Iterator<Item = &Contribution> {
        let rounds = self.previous.get(self.position()).into_iter().flat_map(|phase| &phase.rounds);
        rounds.flat_map(|round| round.seats()).filter(|seat| {
            let key = seat.return_path.parent();
            seat.answered && key.is_some_and(|key| self.dispatcher.last_answer(key).is_some())
        })
    }

    /// Sets the calls' environment up and adds their `seats` to the round. A batch that no earlier
    /// pass has begun is saved and announced.
    fn begin_batch(
        &mut self,
        job: SeatJob,
        calls: &[Call],
        seats: Vec<Contribution>,
        needs_checkout: bool,
    ) -> Result<BatchPlace> {
        let phase = self.phase();
        let mut env = vec![
            ("IMPLEMENT_PHASE".into(), phase.id.clone()),
            ("IMPLEMENT_STEP".into(), job.name().into()),
        ];
        if let Some(code) = &phase.repository
            && needs_checkout
        {
            env.extend(self.set_up_checkout(job, code)?);
        }
        self.dispatcher.set_env(env);

        let position = self.position();
        let recorded = seats_for(&mut self.held.run, position, job);
        let place = BatchPlace { phase: position, job, first: recorded.len() };
        recorded.extend(seats);
        self.held.run.spent = self.dispatcher.spent();
        if !calls.iter().any(|call| self.dispatcher.has_begun(&call.key)) {
            self.is_live = true;
            self.held.save()?;
            let is_first_batch = self.round().seats().count() == calls.len();
            if is_first_batch {
                let round = self.round().round;
                self.held
                    .reporter
                    .emit(Event::RoundOpened { phase: Some(phase.id.clone()), round });
            }
        }
        Ok(place)
    }

    fn end_batch<T>(&mut self, tasks: &[SeatTask], outcome: &BatchOutcome<T>, calls_before: u32) {
        if self.dispatcher.spent().calls > calls_before {
            self.is_live = true;
        }
        if let Some(awaited) = outcome.awaiting().first() {
            self.awaited_texts = self.with_task(Vec::new());
            if let Some(task) = tasks.iter().find(|task| task.index == awaited.index) {
                self.awaited_texts.extend_from_slice(&task.texts);
            }
        }
    }

    fn checkout_owner(&mut self, job: SeatJob) -> CheckoutOwner {
        CheckoutOwner { run: self.held.dir.id.clone(), work: self.round_dir().join(job.name()) }
    }

    /// Gives the checkout the files of `code`, unless `job` has begun in it. Returns the variables
    /// that agents need there.
    fn set_up_checkout(
        &mut self,
        job: SeatJob,
        code: &FrozenCode,
    ) -> Result<Vec<(String, String)>> {
        let owner = self.checkout_owner(job);
        // If the patterns cannot be read, every file that is named like a secret is left out.
        let not_secret =
            Patterns::new(code.not_secret.iter().map(String::as_str)).unwrap_or_default();
        let mut workspace = workspace_of_run(self.repo, &owner.run)?;
        workspace.checkout =
            workspace.checkout.with_file_filter(FileFilter { not_secret, ..FileFilter::default() });
        if !workspace.is_set_up_for(&owner)? {
            let mut saved = SavedEdits::default();
            let result = workspace.set_up(&owner, &code.head, &mut saved);
            saved.announce(&self.held.reporter);
            result?;
        }
        checkout::agent_env(&workspace.checkout)
    }

    /// If a seat has changed the checkout, the round's approvals may be of other code. They are
    /// discarded, and the run stops.
    fn discard_approvals_if_changed(&mut self, code: &FrozenCode) -> Result<(), StopReason> {
        let owner = self.checkout_owner(SeatJob::Vote);
        let changes = workspace_of_run(self.repo, &owner.run)?.changes(&owner, &code.head)?;
        if changes.is_empty() {
            return Ok(());
        }
        let message = format!(
            "a reviewer changed the checkout ({}), so the approvals are set aside",
            text::one_line(&changes.join(", "), 200)
        );
        let mut keys = Vec::new();
        for seat in &mut self.round().reviewers {
            if seat.passed == Some(true) {
                seat.answered = false;
                seat.verdict = None;
                seat.passed = None;
                seat.agent.error = Some(message.clone());
                keys.extend(seat.return_path.parent().map(PathBuf::from));
            }
        }
        if keys.is_empty() {
            return Ok(());
        }
        for key in &keys {
            self.dispatcher.discard_answers(key)?;
        }
        Err(StopReason::unfinished(Cause::CheckoutChanged, message))
    }

    fn round_dir(&mut self) -> PathBuf {
        self.phase_dir().join(format!("round-{}", self.round().round))
    }

    fn phase_dir(&self) -> PathBuf {
        let mut id = self.phase().id.clone();
        id.retain(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        format!("phase-{}-{id}", self.position() + 1).into()
    }
}

/// A pipeline's run has a checkout to itself.
pub fn workspace_of_run(repo: &Repo, run: &RunId) -> Result<Workspace> {
    Ok(Workspace::at(repo, Home::locate()?.checkout_of_run(run)))
}

/// The record's phases before any has begun.
pub fn unreached_phases(plan: &PipelinePlan) -> Vec<Phase> {
    let mut phases = Vec::new();
    for phase in &plan.phases {
        phases.push(Phase {
            id: phase.id.clone(),
            kind: phase.kind,
            title: phase.title.clone(),
            passed: None,
            output: None,
            output_file: None,
            needs_human_review: Vec::new(),
            unread: Vec::new(),
            rounds: Vec::new(),
        });
    }
    phases
}

fn last_round(run: &mut PipelineRun, phase: usize) -> &mut PhaseRound {
    run.phases[phase].rounds.last_mut().expect("a phase opens a round before anything else")
}

fn seats_for(run: &mut PipelineRun, phase: usize, job: SeatJob) -> &mut Vec<Contribution> {
    let round = last_round(run, phase);
    if job.is_review() { &mut round.reviewers } else { &mut round.doers }
}

fn unanswered_seat(call: &Call, task: &SeatTask, shown: Vec<String>) -> Contribution {
    Contribution {
        role: call.role.clone(),
        index: call.index,
        agent: Call::unanswered(&call.agent),
        brief: call.brief_path(),
        return_path: call.answer_path(),
        saw: shown,
        wrote: task.output_name.clone(),
        answered: false,
        verdict: None,
        passed: None,
        findings: Vec::new(),
        notes: None,
        score: None,
    }
}

/// `accepted` are the return paths of the answers that an earlier pass accepted.
fn parse_worker_answer(
    job: SeatJob,
    answer: RawAnswer,
    accepted: &BTreeSet<PathBuf>,
) -> Result<WorkerAnswer, ParseFailure> {
    if job == SeatJob::Score {
        return Ok(WorkerAnswer::Score(parse_score(answer.text)?));
    }
    let was_accepted = accepted.contains(&answer.call.answer_path());
    Ok(WorkerAnswer::Text(parse_text(answer.text, answer.call.agent.runner(), was_accepted)?))
}

fn record_answers(seats: &mut [Contribution], results: &[CallResult<WorkerAnswer>]) {
    for (seat, result) in seats.iter_mut().zip(results) {
        seat.agent = result.agent.clone();
        if let CallState::Answered { value, .. } = &result.state {
            seat.answered = true;
            if let WorkerAnswer::Score(score) = value {
                seat.score = Some(*score);
            }
        }
    }
}

/// A person's word on a finding outranks the writer's.
fn record_duplicates(run: &mut PipelineRun, results: &[CallResult<WorkerAnswer>]) {
    for result in results {
        let CallState::Answered { text, .. } = &result.state else {
            continue;
        };
        for (id, original) in named_duplicates(text) {
            let is_unsettled = run.findings().iter().map(|view| view.finding).any(|finding| {
                finding.id == Some(id) && finding.duplicate_of.is_none() && !finding.is_distinct
            });
            if is_unsettled {
                // An unknown id or a circle is the writer's slip, and no reason to refuse its text.
                let _ = Marking::Duplicate(Some(original)).apply_to_pipeline(run, id);
            }
        }
    }
}

fn record_votes(seats: &mut [Contribution], reviews: &[SeatReview], citable: &Citable) {
    for (seat, review) in seats.iter_mut().zip(reviews) {
        seat.agent = review.agent.clone();
        let Some(verdict) = review.verdict else {
            continue;
        };
        seat.answered = true;
        seat.verdict = Some(verdict.word().into());
        seat.passed = Some(verdict.passed());
        seat.notes = review.notes.clone();
        seat.findings = review.findings.clone();
        for finding in &mut seat.findings {
            if let Some(lines) = citable.lines
                && let Some(at) = finding.at.take_if(|at| at.line as usize > lines)
            {
                finding.text += &format!("\n(It cites {at}, but there is no such line.)");
            }
        }
    }
}

/// A vote as an earlier pass recorded it. Its findings get their ids again when the round closes.
fn recorded_vote(seat: &Contribution) -> Option<Return> {
    let findings = seat.findings.iter().map(|finding| Finding { id: None, ..finding.clone() });
    Some(Return {
        verdict: Verdict::from_word(seat.verdict.as_ref()?)?,
        findings: findings.collect(),
        reason: None,
        notes: seat.notes.clone(),
    })
}
