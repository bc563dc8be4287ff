//! The dispatcher, through which every call of a run is made.
//!
//! [`Dispatcher::ask`] takes a batch of calls and does four things:
//!
//! 1. It looks each call up in the ledger. One that has a usable answer is not made again.
//! 2. It starts the rest as the limits allow: calls at once, `max_calls` and the budget.
//! 3. It writes each answer to the ledger as it arrives, and asks once more if it cannot be parsed.
//! 4. It hands out the calls that the host makes. Their returns come back through
//!    [`Dispatcher::receive`], usually in another process.
//!
//! Answers are synced to disk before the caller sees them, so a run's saved state is never ahead of
//! its ledger.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use jiff::Timestamp;

use super::answers::return_schema;
use super::call::{BatchOutcome, Call, CallResult, CallState, Ceiling, ParseFailure, RawAnswer};
use super::files;
use super::ledger::{CallHistory, CallUsage, Ledger, LedgerEvent, StoredAnswer};
use super::prompts;
use super::runners::{Failure, ModelReply, ModelRequest, RunTool};
use crate::base::limits::{MIB, RETURN_BYTES};
use crate::base::{Error, Result, Route, Tokens, secrets, text};
use crate::config::Pace;
use crate::process;
use crate::run::store::RunDir;
use crate::run::{Awaiting, Ending, Event, Reporter, Reviewer, RunToolUse, Spent};

/// Answers that come this close together are synced and reported as one.
const GATHER: Duration = Duration::from_millis(40);

/// How much a dispatcher may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Everything that the pace allows.
    Drive,
    /// The same, but hand the host only one piece of work.
    Step,
    /// Nothing: only take in what has been answered.
    Collect,
}

/// A return that the host hands back, and what it says that the call took.
#[derive(Default)]
pub struct HandedBack {
    pub text: String,
    pub cost_usd: Option<f64>,
    pub tokens: Option<Tokens>,
}

/// Makes a value of an answer, or says what was wrong with it.
type ParseAnswer<'a, T> = &'a dyn Fn(RawAnswer) -> Result<T, ParseFailure>;

/// Is shown a batch's results while some of its calls still run.
type OnAnswers<'a, T> = &'a mut dyn FnMut(&[CallResult<T>], Spent) -> Result<()>;

/// Calls that are asked together. `results` and `due` have an entry for each.
struct CallBatch<'a, T> {
    calls: &'a [Call],
    results: Vec<CallResult<T>>,
    /// The attempt that a call waits to make, if any.
    due: Vec<Option<Attempt>>,
    running: FuturesUnordered<LocalBoxFuture<'a, EndedCall>>,
    /// The calls that `running` is making.
    in_flight: Vec<&'a Call>,
}

enum Attempt {
    First,
    /// The first answer could not be parsed, for this reason.
    Again(String),
}

struct EndedCall {
    /// In its batch.
    position: usize,
    seconds: f64,
    reply: ModelReply,
}

pub struct Dispatcher {
    dir: RunDir,
    pace: Pace,
    mode: Mode,
    ledger: Ledger,
    reporter: Reporter,
    env: Vec<(String, String)>,
    /// The piece of work that this process last handed to the host.
    handed: Option<Awaiting>,
    /// The models that have answered without a cost.
    unpriced: HashSet<Route>,
    /// The calls that this process has been asked for. A failed call is retried only the first
    /// time, so at most once per process.
    seen: HashSet<PathBuf>,
    is_sequence: bool,
}

impl Dispatcher {
    /// The caller holds the lock on `dir`.
    pub fn open(dir: &RunDir, pace: &Pace, mode: Mode, reporter: &Reporter) -> Result<Self> {
        Ok(Self {
            ledger: Ledger::open(&dir.path)?,
            dir: dir.clone(),
            pace: pace.clone(),
            mode,
            reporter: reporter.clone(),
            env: Vec::new(),
            handed: None,
            unpriced: HashSet::new(),
            seen: HashSet::new(),
            is_sequence: false,
        })
    }

    /// Sets variables for every child process.
    pub fn set_env(&mut self, env: Vec<(String, String)>) {
        self.env = env;
    }

    /// Declares that each batch is built on the answers to those before it. When an earlier one has
    /// to be asked again, the answers to later ones are about another text, and are discarded.
    pub fn set_sequence(&mut self) {
        self.is_sequence = true;
    }

    pub(super) fn dir(&self) -> &RunDir {
        &self.dir
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn spent(&self) -> Spent {
        self.ledger.spent()
    }

    /// The calls that count toward `max_calls`, those that were killed included.
    pub fn calls_started(&self) -> u32 {
        self.ledger.started()
    }

    /// The piece of work that this process last handed to the host.
    pub fn handed(&self) -> Option<&Awaiting> {
        self.handed.as_ref()
    }

    /// Whether the call at `key` has been answered, or is with somebody now.
    pub fn has_begun(&self, key: &Path) -> bool {
        let history = self.ledger.history(key);
        history.is_out || !history.answers.is_empty()
    }

    /// Whether the call `key` has run a command in the sandbox.
    pub fn has_run_commands(&self, key: &Path) -> bool {
        self.dir.path.join(key).join(files::COMMANDS).exists()
    }

    /// The last text that came back for `key`.
    pub fn last_answer(&self, key: &Path) -> Option<&str> {
        self.ledger.history(key).last_text()
    }

    /// The last text of each of a reviewer's calls. A carried reviewer's path starts with
    /// `../RUN`, which leads to the run that paid for it, whose ledger has the texts.
    pub fn answers_of(&self, reviewer: &Reviewer) -> Result<Vec<String>> {
        let mut run_dir = self.dir.path.clone();
        let mut key = reviewer.return_path.parent().unwrap_or(Path::new("")).components();
        while key.as_path().starts_with("..") {
            run_dir.extend(key.by_ref().take(2));
        }
        Ok(Ledger::open(&run_dir)?.last_texts_under(key.as_path()))
    }

    /// Whether asking would start `call`, or hand it out.
    pub fn is_due<T>(&self, call: &Call, parse: ParseAnswer<'_, T>) -> bool {
        if self.mode == Mode::Collect {
            return false;
        }
        let (result, attempt) = self.look_up(call, parse);
        attempt.is_some() || (call.retry && matches!(result.state, CallState::Failed))
    }

    /// Sets aside every answer at or below `key`, so that those calls are asked afresh.
    pub fn discard_answers(&mut self, key: &Path) -> Result<()> {
        for key in self.ledger.keys_under(key) {
            self.ledger.record(&key, LedgerEvent::Reset)?;
        }
        self.ledger.sync()
    }

    /// Gets every call answered, as far as the mode and the ceilings allow. An answer that `parse`
    /// refuses is asked for once more. `on_answers` sees the results while other calls still run.
    pub async fn ask<T: Display>(
        &mut self,
        calls: &[Call],
        parse: ParseAnswer<'_, T>,
        on_answers: OnAnswers<'_, T>,
    ) -> Result<BatchOutcome<T>> {
        let mut batch = self.open_batch(calls, parse)?;
        if let Err(error) = self.run(&mut batch, parse, on_answers).await {
            // The calls in flight are paid for, so their answers go into the ledger all the same.
            while let Some(ended) = batch.running.next().await {
                let _ = self.record_reply(&calls[ended.position], ended.seconds, ended.reply);
            }
            let _ = self.ledger.sync();
            return Err(error);
        }
        if process::is_interrupted() {
            on_answers(&batch.results, self.spent())?;
            return Err(Error::interrupted());
        }
        self.hand_out(&mut batch)?;
        let any_open = batch.results.iter().any(|result| matches!(result.state, CallState::Open));
        let ceiling = if any_open && self.mode != Mode::Collect { self.ceiling() } else { None };
        Ok(BatchOutcome { slots: batch.results, ceiling })
    }

    // Step 1: what the ledger already has.

    fn open_batch<'a, T>(
        &mut self,
        calls: &'a [Call],
        parse: ParseAnswer<'_, T>,
    ) -> Result<CallBatch<'a, T>> {
        let mut results = Vec::new();
        let mut due = Vec::new();
        for call in calls {
            let (result, attempt) = self.resume(call, parse)?;
            results.push(result);
            due.push(attempt);
        }
        if self.is_sequence && due.iter().any(Option::is_some) {
            self.discard_later_batches()?;
        }
        let running = FuturesUnordered::new();
        Ok(CallBatch { calls, results, due, running, in_flight: Vec::new() })
    }

    /// Where a call stands when its batch begins. A failure in an earlier process is tried again.
    fn resume<T>(
        &mut self,
        call: &Call,
        parse: ParseAnswer<'_, T>,
    ) -> Result<(CallResult<T>, Option<Attempt>)> {
        let (result, attempt) = self.look_up(call, parse);
        self.write_answer_copy(call, attempt.as_ref())?;
        let is_first_sight = self.seen.insert(call.key.clone());
        let may_retry = is_first_sight && call.retry && self.mode != Mode::Collect;
        if may_retry && matches!(result.state, CallState::Failed) {
            self.ledger.record(&call.key, LedgerEvent::Reset)?;
            return Ok(self.look_up(call, parse));
        }
        Ok((result, attempt))
    }

    /// Where the ledger says that a call stands, and the attempt that is due.
    fn look_up<T>(
        &self,
        call: &Call,
        parse: ParseAnswer<'_, T>,
    ) -> (CallResult<T>, Option<Attempt>) {
        let mut agent = self.ledger.agent(call);
        let history = self.ledger.history(&call.key);
        let error = match history.answers.last() {
            None => return (CallResult { state: CallState::Open, agent }, Some(Attempt::First)),
            Some(StoredAnswer::Error(error)) => error.clone(),
            Some(StoredAnswer::Text(text)) => match parse(raw_answer(call, text, history)) {
                Ok(value) => {
                    let state = CallState::Answered { value, text: text.clone() };
                    return (CallResult { state, agent }, None);
                }
                Err(ParseFailure::Unreadable(problem)) if history.answers.len() == 1 => {
                    let result = CallResult { state: CallState::Open, agent };
                    return (result, Some(Attempt::Again(problem)));
                }
                Err(ParseFailure::Unreadable(problem)) => {
                    format!("unreadable twice: {problem}{}", call.hint())
                }
                Err(ParseFailure::Final(problem)) => problem,
            },
        };
        agent.error = Some(error);
        (CallResult { state: CallState::Failed, agent }, None)
    }

    /// In a sequence, the calls that this process has not reached yet belong to later batches.
    fn discard_later_batches(&mut self) -> Result<()> {
        for key in self.ledger.keys_under(Path::new("")) {
            if !self.seen.contains(&key) && self.has_begun(&key) {
                self.ledger.record(&key, LedgerEvent::Reset)?;
            }
        }
        Ok(())
    }

    // Step 2: starting calls, within the limits.

    /// Starts the calls that are due as room allows, and takes in their answers until none runs.
    async fn run<T: Display>(
        &mut self,
        batch: &mut CallBatch<'_, T>,
        parse: ParseAnswer<'_, T>,
        on_answers: OnAnswers<'_, T>,
    ) -> Result<()> {
        let mut has_unsynced = false;
        loop {
            self.start_due_calls(batch)?;
            let next = if has_unsynced {
                tokio::time::timeout(GATHER, batch.running.next()).await
            } else {
                Ok(batch.running.next().await)
            };
            match next {
                Ok(Some(ended)) => has_unsynced |= self.take_in(batch, ended, parse)?,
                Ok(None) if has_unsynced => return self.ledger.sync(),
                Ok(None) => return Ok(()),
                Err(_timed_out) => {
                    self.ledger.sync()?;
                    on_answers(&batch.results, self.spent())?;
                    has_unsynced = false;
                }
            }
        }
    }

    fn start_due_calls<T>(&mut self, batch: &mut CallBatch<'_, T>) -> Result<()> {
        for (position, call) in batch.calls.iter().enumerate() {
            let Some(attempt) = &batch.due[position] else {
                continue;
            };
            if !self.may_start(call, &batch.in_flight) {
                continue;
            }
            let (prompt, _) = self.write_brief(call, attempt)?;
            self.ledger.record(&call.key, LedgerEvent::Started)?;
            self.reporter.emit(Event::CallStarted { call: call.name() });
            batch.due[position] = None;
            batch.in_flight.push(call);
            batch.running.push(self.launch(position, call, prompt));
        }
        Ok(())
    }

    fn may_start(&self, call: &Call, in_flight: &[&Call]) -> bool {
        let provider = call.agent.route().provider();
        let with_provider =
            in_flight.iter().filter(|other| other.agent.route().provider() == provider).count();
        self.mode != Mode::Collect
            && !call.is_for_host()
            && in_flight.len() < self.pace.sub_agents.value.max(1) as usize
            && call.agent.concurrency().is_none_or(|most| with_provider < most as usize)
            && !process::is_interrupted()
            && self.ceiling().is_none()
            && self.can_afford_another(in_flight)
    }

    /// The ceiling that has been reached, if any.
    fn ceiling(&self) -> Option<Ceiling> {
        if let Some(budget) = self.pace.budget_usd.value {
            let spent = self.spent().cost_usd.unwrap_or(0.0);
            if spent >= budget {
                return Some(Ceiling::Budget { spent, budget });
            }
        }
        let max_calls = self.pace.max_calls.value;
        if self.ledger.started() >= max_calls {
            return Some(Ceiling::Calls(max_calls));
        }
        None
    }

    fn budget_left(&self) -> Option<f64> {
        let budget = self.pace.budget_usd.value?;
        Some(budget - self.spent().cost_usd.unwrap_or(0.0))
    }

    /// Calls in flight count as if each cost as much as the most expensive so far. Until one has
    /// been priced, a call that may report a cost runs alone.
    fn can_afford_another(&self, in_flight: &[&Call]) -> bool {
        let Some(left) = self.budget_left() else {
            return true;
        };
        let mut priced = 0;
        for call in in_flight {
            if call.agent.runner().reports_cost() && !self.unpriced.contains(call.agent.route()) {
                priced += 1;
            }
        }
        priced == 0
            || self.ledger.highest_cost().is_some_and(|each| each * f64::from(priced) < left)
    }

    /// Writes an attempt's brief, and returns its text and its path in the run's directory.
    fn write_brief(&self, call: &Call, attempt: &Attempt) -> Result<(String, PathBuf)> {
        let mut brief = secrets::mask(&call.brief);
        let mut path = call.brief_path();
        if let Attempt::Again(problem) = attempt {
            let room = call.agent.prompt_limit().saturating_sub(call.brief.len());
            let answer = self.last_answer(&call.key).unwrap_or_default();
            brief += &prompts::ask_again(problem, answer, room)?;
            path = call.key.join(files::BRIEF_AGAIN);
        }
        brief += &prompts::return_line(&self.dir.path.join(call.answer_path()), call.is_for_host());
        files::write_brief(&self.dir, &path, &brief)?;
        Ok((brief, path))
    }

    /// The future borrows only the call, so the dispatcher can record other answers meanwhile.
    fn launch<'a>(
        &self,
        position: usize,
        call: &'a Call,
        prompt: String,
    ) -> LocalBoxFuture<'a, EndedCall> {
        let run = self.dir.id.clone();
        let timeout = self.pace.timeout.value.0;
        let env = self.env.clone();
        let budget_usd = self.budget_left();
        let observer = files::command_log(&self.dir, call, &self.reporter);
        Box::pin(async move {
            let started = Instant::now();
            let tool =
                call.workbench.as_ref().map(|bench| RunTool::new(bench, &run, timeout, observer));
            let request = ModelRequest {
                prompt: &prompt,
                is_review: call.is_review,
                schema: if call.is_review { Some(return_schema()) } else { None },
                budget_usd,
                access: call.access.clone(),
                tool: tool.as_ref(),
                attachments: call.attachments.as_deref(),
                run: &run,
                role: &call.role,
                index: call.index,
                round: call.round,
                timeout,
                env: &env,
            };
            let mut reply = call.agent.ask(request).await;
            reply.run_tool = tool
                .as_ref()
                .map(|tool| RunToolUse { offered: tool.is_offered(), commands: tool.commands() });
            EndedCall { position, seconds: started.elapsed().as_millis() as f64 / 1000.0, reply }
        })
    }

    // Step 3: taking in answers.

    /// Records and reports a call that has ended. Returns false if an interrupt cut it short, which
    /// leaves it open.
    fn take_in<T: Display>(
        &mut self,
        batch: &mut CallBatch<'_, T>,
        ended: EndedCall,
        parse: ParseAnswer<'_, T>,
    ) -> Result<bool> {
        let EndedCall { position, seconds, reply } = ended;
        let call = &batch.calls[position];
        batch.in_flight.retain(|other| other.key != call.key);
        if matches!(reply.text, Err(Failure::Interrupted)) {
            let ending = Ending::Interrupted;
            self.reporter.emit(Event::CallEnded { call: call.name(), seconds, ending });
            return Ok(false);
        }
        self.record_reply(call, seconds, reply)?;
        let (result, attempt) = self.look_up(call, parse);
        self.write_answer_copy(call, attempt.as_ref())?;
        self.report(call, seconds, &result, attempt.as_ref());
        batch.results[position] = result;
        batch.due[position] = attempt;
        Ok(true)
    }

    /// Puts a reply in the ledger, unless an interrupt cut it short.
    fn record_reply(&mut self, call: &Call, seconds: f64, reply: ModelReply) -> Result<()> {
        let mut cut_off = None;
        let answer = match reply.text {
            Err(Failure::Interrupted) => return Ok(()),
            Err(Failure::NotStarted(error)) => {
                return self.ledger.record(&call.key, LedgerEvent::NotStarted { error });
            }
            Err(Failure::Failed { cause, partial }) => {
                if !partial.is_empty() {
                    self.dir.write(call.key.join(files::PARTIAL), &partial)?;
                    if call.is_review && partial.len() <= RETURN_BYTES {
                        cut_off = Some(partial);
                    }
                }
                StoredAnswer::Error(cause)
            }
            // The runner has checked this too, but redacting secrets can make a text longer.
            Ok(text) if text.len() > RETURN_BYTES => StoredAnswer::Error(format!(
                "the answer is larger than the limit of {} MiB",
                RETURN_BYTES / MIB
            )),
            Ok(text) => StoredAnswer::Text(text),
        };
        let usage = CallUsage {
            seconds: Some(seconds),
            model_reported: reply.model_reported,
            tokens: reply.tokens,
            cost_usd: reply.cost_usd,
            tools: reply.tools,
            run_tool: reply.run_tool,
        };
        self.ledger.record(&call.key, LedgerEvent::Ended { answer, cut_off, usage })?;
        if !reply.earlier.is_empty() {
            let messages = reply.earlier.join("\n\n---\n\n");
            self.dir.write(call.key.join(files::EARLIER_MESSAGES), messages)?;
        }
        Ok(())
    }

    /// Copies the last answer out of the ledger, for people to read. One that is to be asked for
    /// again gets a name of its own.
    fn write_answer_copy(&self, call: &Call, due: Option<&Attempt>) -> Result<()> {
        let Some(text) = self.last_answer(&call.key) else {
            return Ok(());
        };
        match due {
            Some(_) => self.dir.write(call.key.join(files::UNREADABLE_FILE), text),
            None => self.dir.write(call.answer_path(), text),
        }
    }

    fn report<T: Display>(
        &mut self,
        call: &Call,
        seconds: f64,
        result: &CallResult<T>,
        due: Option<&Attempt>,
    ) {
        let agent = &result.agent;
        let ending = match (&result.state, due) {
            (CallState::Answered { value, .. }, _) => {
                Ending::Answered { summary: value.to_string() }
            }
            (_, Some(Attempt::Again(problem))) => Ending::Unreadable { problem: problem.clone() },
            _ => Ending::Failed { error: agent.error.clone().unwrap_or_default() },
        };
        self.reporter.emit(Event::CallEnded { call: call.name(), seconds, ending });
        if let Some(reported) = agent.substitute() {
            self.reporter.warn(format!("{} was asked, but {reported} answered", agent.label()));
        }
        if matches!(result.state, CallState::Answered { .. }) {
            self.warn_about_budget(call, agent.cost_usd);
        }
    }

    /// Says what an answer that cost `cost` means for the budget, if there is one.
    fn warn_about_budget(&mut self, call: &Call, cost: Option<f64>) {
        let Some(budget) = self.pace.budget_usd.value else {
            return;
        };
        if cost.is_none() {
            self.unpriced.insert(call.agent.route().clone());
            self.reporter.warn(format!(
                "the {} runner reported no cost, so its calls do not count toward the budget; the limit of {} calls still applies",
                call.agent.runner(),
                self.pace.max_calls.value
            ));
        } else if self.budget_left().is_some_and(|left| left < 0.0) {
            self.reporter.warn(format!(
                "the budget of {} is exceeded; no further call will start",
                text::dollars(budget)
            ));
        }
    }

    // Step 4: the calls that the host makes.

    /// Marks the host's calls as awaited, handing out as many new ones as may be out at once.
    fn hand_out<T>(&mut self, batch: &mut CallBatch<'_, T>) -> Result<()> {
        let mut with_host = batch.calls.iter().filter(|call| self.is_with_host(call)).count();
        for (position, call) in batch.calls.iter().enumerate() {
            let attempt = match &batch.due[position] {
                Some(attempt) if call.is_for_host() => attempt,
                _ => continue,
            };
            let was_out = self.is_with_host(call);
            let goes_out = !was_out && self.may_hand_out(with_host);
            // An unreadable return stays awaited, so that a better one can be handed straight back.
            if !was_out && !goes_out && matches!(attempt, Attempt::First) {
                continue;
            }
            let (_, brief) = self.write_brief(call, attempt)?;
            let entry = call.awaiting(brief);
            if goes_out {
                // An earlier attempt's text is in the ledger, and must not pass for the new return.
                let _ = std::fs::remove_file(self.dir.path.join(&entry.return_path));
                self.ledger.record(&call.key, LedgerEvent::Started)?;
                self.handed = Some(entry.clone());
                with_host += 1;
            }
            let result = &mut batch.results[position];
            if let Attempt::Again(problem) = attempt {
                result.agent.error = Some(format!("unreadable: {problem}{}", call.hint()));
            }
            result.state = CallState::Awaited(entry);
        }
        Ok(())
    }

    fn is_with_host(&self, call: &Call) -> bool {
        call.is_for_host() && self.ledger.history(&call.key).is_out
    }

    fn may_hand_out(&self, with_host: usize) -> bool {
        let has_turn = match self.mode {
            Mode::Drive => true,
            Mode::Step => self.handed.is_none(),
            Mode::Collect => false,
        };
        has_turn && with_host < self.pace.sub_agents.value as usize && self.ceiling().is_none()
    }

    /// Takes back the return that `entry` awaits. Asking its batch again then parses it.
    pub fn receive(&mut self, entry: &Awaiting, back: HandedBack) -> Result<()> {
        let key = entry.return_path.parent().unwrap_or(Path::new(""));
        let history = self.ledger.history(key);
        // A person's answer is free, and must not leave the run's cost in doubt.
        let cost_usd = if entry.is_for_a_person() { Some(0.0) } else { back.cost_usd };
        let mut usage = CallUsage { cost_usd, tokens: back.tokens, ..CallUsage::default() };
        if history.is_out
            && let Some(started) = history.started_at
        {
            let milliseconds = Timestamp::now().duration_since(started).as_millis().max(0);
            usage.seconds = Some(milliseconds as f64 / 1000.0);
        }
        let answer = StoredAnswer::Text(secrets::filter(&back.text, entry.worktree.as_deref()));
        self.ledger.record(key, LedgerEvent::Ended { answer, cut_off: None, usage })?;
        self.ledger.sync()
    }
}

/// `text` is the last that `history` has.
fn raw_answer<'a>(call: &'a Call, text: &'a str, history: &'a CallHistory) -> RawAnswer<'a> {
    RawAnswer { call, text, earlier: history.earlier_texts(), tools: &history.tools }
}
