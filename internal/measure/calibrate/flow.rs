//! A calibration as a [`Flow`]: putting every case to the models, a batch of cases at a time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use super::case_repo::{CaseRepo, Sides};
use super::setup::CalibrationSetup;
use super::state::{CalibrationRecord, CalibrationRun, Waiting};
use crate::agents::runners::Admitted;
use crate::agents::{self, BatchOutcome, Call, CallResult, Dispatcher, Flow, Mode, StopReason};
use crate::base::text::{self, count, digest};
use crate::base::{Class, Error, Result, Route, Stage};
use crate::config::{Layer, Pace};
use crate::measure::corpus::{Case, Label};
use crate::measure::formulas::{Meter, Usage};
use crate::run::{Cause, LockedRun, Reporter, Spent, Status, Stop};

/// A batch has this many cases for each call that may run at once. Cases are checked out a batch at
/// a time, since each may be a whole repository.
const CASES_PER_SUB_AGENT: usize = 8;

/// How far a calibration has got.
pub enum CalibrationProgress<T> {
    /// Close the run once the score has been shown. Until then, asking again costs nothing.
    Scored(T, Box<CalibrationRun>),
    Waiting(Box<Waiting>),
}

impl<T> CalibrationProgress<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> CalibrationProgress<U> {
        match self {
            Self::Scored(score, run) => CalibrationProgress::Scored(change(score), run),
            Self::Waiting(waiting) => CalibrationProgress::Waiting(waiting),
        }
    }

    pub(super) fn try_map<U>(
        self,
        change: impl FnOnce(T) -> Result<U>,
    ) -> Result<CalibrationProgress<U>> {
        Ok(match self {
            Self::Scored(answers, run) => CalibrationProgress::Scored(change(answers)?, run),
            Self::Waiting(waiting) => CalibrationProgress::Waiting(waiting),
        })
    }
}

/// What differs between calibrating a judge and calibrating reviewers.
pub trait Exam {
    /// The calls about one case.
    type Calls;
    /// What is parsed from one answer.
    type Parsed;

    /// The models that are scored. A call's `index` is a position among them.
    fn agents(&self) -> &[Admitted];

    /// Whatever tells it from other calibrations of those models on the same cases.
    fn identity(&self) -> Value;

    /// `answers_dir` is the run's directory.
    fn prepare(&self, case: &PreparedCase, answers_dir: &Path) -> Result<Self::Calls>;

    fn each_call(calls: &mut Self::Calls) -> Vec<&mut Call>;

    /// Checks out the cases that need it, and asks. The results are in the order of the cases, and
    /// for each in that of [`Self::each_call`].
    async fn ask(
        &self,
        batch: &[(PreparedCase<'_>, Self::Calls)],
        dispatcher: &mut Dispatcher,
    ) -> Result<BatchOutcome<Self::Parsed>>;
}

/// A case, ready to be asked about.
pub struct PreparedCase<'a> {
    pub case: &'a Case,
    /// The name of its directory among the answers, and all that a model can see of which case it is.
    pub id: String,
    pub repo: CaseRepo,
}

impl PreparedCase<'_> {
    /// What progress lines call it.
    pub fn title(&self) -> String {
        text::one_line(&self.case.name, 60)
    }
}

/// A case whose every call has been answered or has failed.
pub struct AnsweredCase<'a, T> {
    pub case: &'a Case,
    id: String,
    /// For each model, the results of its calls. A change too large for one brief has several.
    pub by_model: Vec<Vec<CallResult<T>>>,
    /// Whether any text came back, readable or not.
    has_text: bool,
}

/// All the answers of a calibration.
pub struct ExamAnswers<'a, T> {
    /// In the order of their names.
    pub cases: Vec<AnsweredCase<'a, T>>,
    pub summary: Summary,
}

/// What every calibration reports, whatever it scored.
#[derive(Debug, Serialize)]
pub struct Summary {
    /// Null for the starter corpus, which is model-labelled.
    pub corpus: Option<String>,
    pub cases: usize,
    pub bad: usize,
    pub good: usize,
    pub spent: Spent,
    /// The directory of the briefs and returns.
    pub answers: PathBuf,
    /// By case name, its directory in `answers`. On disk nothing links the two.
    pub case_dirs: BTreeMap<String, String>,
}

/// A model that was scored, and what its answers took.
#[derive(Debug, Serialize)]
pub struct Candidate {
    pub class: Class,
    pub model: Route,
    /// Another model, if one answered any of its calls. The figures are then that one's.
    pub answered_as: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
}

impl Candidate {
    /// `middle (anthropic/opus)`.
    pub fn label(&self) -> String {
        match &self.answered_as {
            Some(other) => format!("{other}, in place of {}", self.class),
            None => format!("{} ({})", self.class, self.model),
        }
    }
}

impl<'a, T> ExamAnswers<'a, T> {
    pub fn labelled_cases(&self) -> Vec<&'a Case> {
        self.cases.iter().map(|answered| answered.case).collect()
    }

    /// The model at `index` among the exam's.
    pub fn candidate(&self, index: usize, class: &Class, agent: &Admitted) -> Candidate {
        let mut meter = Meter::default();
        let mut answered_as = None;
        for result in self.cases.iter().flat_map(|answered| &answered.by_model[index]) {
            meter.add(result.agent.seconds, result.agent.cost_usd);
            answered_as = answered_as.or(result.agent.substitute());
        }
        Candidate {
            class: class.clone(),
            model: agent.route().clone(),
            answered_as: answered_as.map(str::to_owned),
            usage: meter.finish(),
        }
    }

    /// Why nothing was measured, if every call failed, as with a bad key.
    pub fn all_calls_failed(&self) -> Option<String> {
        if self.cases.iter().any(|answered| answered.has_text) {
            return None;
        }
        let mut results = self.cases.iter().flat_map(|answered| &answered.by_model).flatten();
        let cause = results.find_map(|result| result.agent.error.as_ref())?;
        Some(format!("every call failed: {cause}"))
    }
}

/// Starts or resumes the calibration, says what it will cost, and asks all that has no answer yet.
pub async fn run_exam<'a, E: Exam>(
    setup: &'a CalibrationSetup<'_>,
    exam: &E,
) -> Result<CalibrationProgress<ExamAnswers<'a, E::Parsed>>> {
    let mut cases = Vec::new();
    for case in &setup.corpus.cases {
        let sides = Sides::of(case, setup.repo)?;
        cases.push((short_digest(&json!([case.name, case.judged_claim(), sides])), case, sides));
    }
    // The order of the ids says nothing of the labels.
    cases.sort_by(|a, b| a.0.cmp(&b.0));
    let ids: Vec<&str> = cases.iter().map(|(id, ..)| id.as_str()).collect();
    let mut run = CalibrationRun::open(setup, &calibration_name(setup, exam, &ids))?;

    let mut flow = CalibrationFlow { exam, pending: Vec::new(), answered: Vec::new() };
    for (id, case, sides) in cases {
        let repo = CaseRepo::open(&run.checkouts, &id, &sides)?;
        let case = PreparedCase { case, id, repo };
        let calls = exam.prepare(&case, &run.held.dir.path)?;
        flow.pending.push((case, calls));
    }
    flow.announce(&mut run.held)?;
    let mode = if setup.is_step { Mode::Step } else { Mode::Drive };
    agents::drive(&mut run.held, &mut flow, mode).await?;
    if run.held.run.status != Status::Passed {
        return Ok(CalibrationProgress::Waiting(Box::new(run.held.run.waiting(&run.held.dir))));
    }

    let mut cases = flow.answered;
    cases.sort_by_key(|answered| &answered.case.name);
    let summary = Summary {
        corpus: setup.corpus.file.clone(),
        cases: setup.corpus.cases.len(),
        bad: setup.labelled(Label::Bad).count(),
        good: setup.labelled(Label::Good).count(),
        spent: std::mem::take(&mut run.held.run.spent),
        answers: run.held.dir.path.clone(),
        case_dirs: cases.iter().map(|case| (case.case.name.clone(), case.id.clone())).collect(),
    };
    Ok(CalibrationProgress::Scored(ExamAnswers { cases, summary }, Box::new(run)))
}

/// An unfinished calibration is found again by this name, so what goes into it must not change.
fn calibration_name(setup: &CalibrationSetup, exam: &impl Exam, case_ids: &[&str]) -> String {
    let machine = &setup.resolved.settings.machine;
    let mut models = Vec::new();
    for agent in exam.agents() {
        // In a `step` the caller reaches the model, so the provider's settings play no part.
        let provider =
            if setup.is_step { None } else { machine.providers.get(agent.route().provider()) };
        models.push(json!([agent.route(), provider]));
    }
    short_digest(&json!([exam.identity(), models, machine.effort, case_ids]))
}

fn short_digest(value: &Value) -> String {
    format!("{:.16}", digest(value.to_string()))
}

struct CalibrationFlow<'a, 'e, E: Exam> {
    exam: &'e E,
    pending: Vec<(PreparedCase<'a>, E::Calls)>,
    answered: Vec<AnsweredCase<'a, E::Parsed>>,
}

impl<E: Exam> Flow for CalibrationFlow<'_, '_, E> {
    type Record = CalibrationRecord;

    async fn advance(
        &mut self,
        held: &mut LockedRun<CalibrationRecord>,
        dispatcher: &mut Dispatcher,
    ) -> Result<(), StopReason> {
        let batch_size = CASES_PER_SUB_AGENT * held.run.pace.sub_agents.value.max(1) as usize;
        while !self.pending.is_empty() {
            let batch: Vec<_> = self.pending.drain(..batch_size.min(self.pending.len())).collect();
            let outcome = self.exam.ask(&batch, dispatcher).await?;
            held.run.handed = dispatcher.handed().cloned();
            match StopReason::unless_settled(&outcome) {
                Ok(()) => self.take_results(batch, outcome.slots, dispatcher),
                // A calibration has no record to show, so a ceiling is reported as an error.
                Err(StopReason::Unfinished(stop)) => return Err(ceiling_error(&stop).into()),
                Err(other) => return Err(other),
            }
        }
        Ok(())
    }
}

impl<'a, E: Exam> CalibrationFlow<'a, '_, E> {
    /// Numbers the calls, tells the person how many are left, and fits the ceiling to that.
    fn announce(&mut self, held: &mut LockedRun<CalibrationRecord>) -> Result<()> {
        let cases = count(self.pending.len(), "case");
        let mut calls: Vec<&mut Call> =
            self.pending.iter_mut().flat_map(|(_, calls)| E::each_call(calls)).collect();
        let total = calls.len();
        let digits = total.to_string().len();
        let width = calls.iter().map(|call| call.title.chars().count()).max().unwrap_or(0);
        for (number, call) in (1usize..).zip(&mut calls) {
            call.title = format!("{number:digits$}/{total} {:width$}", call.title);
        }

        let ledger = Dispatcher::open(&held.dir, &held.run.pace, Mode::Collect, &held.reporter)?;
        let left = calls.iter().filter(|call| ledger.last_answer(&call.key).is_none()).count();
        let mut earlier = String::new();
        if left < total {
            earlier = format!(" ({} answered earlier)", total - left);
        }
        held.reporter.note(format!(
            "{} to make on {cases}{earlier}, {} at a time; an unreadable answer is asked for once more",
            count(left, "call"),
            held.run.pace.sub_agents.value,
        ));
        let started = ledger.calls_started() as usize;
        fit_ceiling(&mut held.run.pace, started, left, total, &held.reporter);
        Ok(())
    }

    /// Sorts the results of a settled batch by case and model.
    fn take_results(
        &mut self,
        batch: Vec<(PreparedCase<'a>, E::Calls)>,
        results: Vec<CallResult<E::Parsed>>,
        dispatcher: &Dispatcher,
    ) {
        let mut results = results.into_iter();
        for (PreparedCase { case, id, repo }, mut calls) in batch {
            repo.remove_if_checked_out();
            let mut by_model: Vec<Vec<_>> = self.exam.agents().iter().map(|_| Vec::new()).collect();
            let mut has_text = false;
            for call in E::each_call(&mut calls) {
                by_model[call.index as usize].extend(results.next());
                has_text |= dispatcher.last_answer(&call.key).is_some();
            }
            self.answered.push(AnsweredCase { case, id, by_model, has_text });
        }
    }
}

/// The bundled `max_calls` is sized for a review, so it is raised to let every call be asked twice.
/// One that a person set holds, and they hear now if it will stop the calibration short.
fn fit_ceiling(pace: &mut Pace, started: usize, left: usize, total: usize, reporter: &Reporter) {
    let max_calls = &mut pace.max_calls;
    if max_calls.layer == Layer::Bundled {
        max_calls.value = u32::try_from(started + 2 * total).unwrap_or(u32::MAX);
    } else if left > 0 && started + left > max_calls.value as usize {
        reporter.warn(format!(
            "max_calls is {} ({}), so this will stop short; it needs --max-calls {} or more",
            max_calls.value,
            max_calls.place(),
            started + left,
        ));
    }
}

fn ceiling_error(stop: &Stop) -> Error {
    let flag = if stop.cause == Cause::Budget { "--budget-usd" } else { "--max-calls" };
    let message = format!("the calibration is unfinished: {}", stop.message);
    let hint = format!("run the same command with a higher {flag}; the answers so far are kept");
    Error::refused(Stage::Review, message, hint)
}
