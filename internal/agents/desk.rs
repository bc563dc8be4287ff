//! Running a batch: slots, ceilings, and asking once more.

use std::collections::HashSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures_util::future::{FutureExt, LocalBoxFuture};
use futures_util::stream::{FuturesUnordered, StreamExt};

use super::briefs::{keep_brief, shared_start};
use super::ledger::{Answer, Entry, Ledger, Usage};
use super::{Call, CallResult, Outcome, ParseFailure, RawAnswer, State};
use crate::agents::answers::return_schema;
use crate::agents::prompts;
use crate::agents::runners::{Failure, Reply, Request, ToolUse};
use crate::base::limits::{MIB, RETURN_BYTES};
use crate::base::{Error, Result, Route, RunnerKind, secrets};
use crate::config::Pace;
use crate::process;
use crate::run::store::RunDir;
use crate::run::{Awaiting, Reviewer, Spent};
use crate::run::{Ending, Event, Reporter};

/// Answers that come this close together are synced and reported as one.
const GATHER: Duration = Duration::from_millis(40);

/// How much a desk may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Everything that the pace allows.
    Drive,
    /// The same, but hand the host only one piece of work.
    Step,
    /// Nothing: only take in what has been answered.
    Collect,
}

pub struct Dispatcher {
    pub(super) dir: RunDir,
    pub(super) pace: Pace,
    pub(super) mode: Mode,
    pub(super) ledger: Ledger,
    pub(super) handed: Option<Awaiting>,
    pub(super) reporter: Reporter,
    /// The models that have answered without a cost.
    pub(super) unpriced: HashSet<Route>,
    env: Vec<(String, String)>,
    /// Calls this process has already seen. A failed call is retried only on first sight, so at most
    /// once per process.
    seen: HashSet<PathBuf>,
    is_sequence: bool,
}

/// Makes a value of an answer, or says what was wrong with it.
type Read<'r, T> = &'r dyn Fn(RawAnswer) -> Result<T, ParseFailure>;

type OnAnswers<'r, T> = &'r mut dyn FnMut(&[CallResult<T>], Spent) -> Result<()>;

/// A call's position in its batch, the seconds that it took, and what came back.
type Running<'c> = LocalBoxFuture<'c, (usize, f64, Reply)>;

/// Calls that are asked together. `slots` and `due` have an entry for each.
struct Batch<'c, T> {
    calls: &'c [Call],
    slots: Vec<CallResult<T>>,
    due: Vec<Option<Attempt>>,
    running: FuturesUnordered<Running<'c>>,
}

/// An open call's next attempt.
#[derive(Default)]
pub(super) struct Attempt {
    /// What was wrong with the first answer, when this is the second ask.
    pub problem: Option<String>,
}

/// Takes a call's first step at once, so that its agent starts up while the next brief is written.
fn under_way(mut call: Running<'_>) -> Running<'_> {
    match (&mut call).now_or_never() {
        Some(ended) => Box::pin(std::future::ready(ended)),
        None => call,
    }
}

impl Dispatcher {
    /// The caller holds the lock on `dir`.
    pub fn open(dir: &RunDir, pace: &Pace, mode: Mode, reporter: &Reporter) -> Result<Self> {
        Ok(Self {
            ledger: Ledger::open(&dir.path)?,
            dir: dir.clone(),
            pace: pace.clone(),
            mode,
            handed: None,
            reporter: reporter.clone(),
            env: Vec::new(),
            seen: HashSet::new(),
            unpriced: HashSet::new(),
            is_sequence: false,
        })
    }

    /// Sets variables for every child.
    pub fn set_env(&mut self, env: Vec<(String, String)>) {
        self.env = env;
    }

    /// Declares that each batch is built on the answers to those before it. When an earlier one has to
    /// be asked again, the answers to later ones are then about another text, and are set aside.
    pub fn set_sequence(&mut self) {
        self.is_sequence = true;
    }

    fn void_unseen(&mut self) -> Result<()> {
        for key in self.ledger.keys_under(Path::new("")) {
            if !self.seen.contains(&key) && self.has_begun(&key) {
                self.ledger.record(&key, Entry::Reset)?;
            }
        }
        Ok(())
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn spent(&self) -> Spent {
        self.ledger.spent()
    }

    /// The calls that count toward `max_calls`, those that were killed included.
    pub fn begun(&self) -> u32 {
        self.ledger.started()
    }

    /// Whether anything under `key` has been answered, or is with somebody now.
    pub fn has_begun(&self, key: &Path) -> bool {
        self.ledger
            .history(key)
            .is_some_and(|history| history.is_out || !history.answers.is_empty())
    }

    /// The last text that came back for `key`.
    pub fn last_answer(&self, key: &Path) -> Option<&str> {
        self.ledger.history(key)?.last_text()
    }

    /// The last text of each of a reviewer's calls. A carried reviewer's path leads out of this run
    /// and into the one that paid for it, whose ledger has the texts.
    pub fn answers_of(&self, reviewer: &Reviewer) -> Result<Vec<String>> {
        let mut run = self.dir.path.clone();
        let mut key = reviewer.return_path.parent().unwrap_or(Path::new("")).components();
        while key.as_path().starts_with("..") {
            run.extend(key.by_ref().take(2));
        }
        Ok(Ledger::open(&run)?.last_texts_under(key.as_path()))
    }

    /// Sets aside every answer at or below `key`, so that those calls are asked afresh.
    pub fn void(&mut self, key: &Path) -> Result<()> {
        self.ledger
            .keys_under(key)
            .iter()
            .try_for_each(|key| self.ledger.record(key, Entry::Reset))?;
        self.ledger.sync()
    }

    /// Gets every call answered, as far as the mode and the ceilings allow. An answer that `read`
    /// refuses is asked for once more. `on_answers` sees the slots while other calls still run.
    pub async fn ask<T: Display>(
        &mut self,
        calls: &[Call],
        read: Read<'_, T>,
        on_answers: OnAnswers<'_, T>,
    ) -> Result<Outcome<T>> {
        let outcome = self.ask_without_settling(calls, read, on_answers).await;
        self.settle().and(outcome)
    }

    /// Waits until every answer is on disk. No state may be saved before the answers that it follows from.
    pub fn settle(&mut self) -> Result<()> {
        self.ledger.await_sync()
    }

    /// [`Self::ask`], for a caller who has work to do while the last answers are synced.
    pub async fn ask_without_settling<T: Display>(
        &mut self,
        calls: &[Call],
        read: Read<'_, T>,
        on_answers: OnAnswers<'_, T>,
    ) -> Result<Outcome<T>> {
        let (mut slots, mut due) = (Vec::new(), Vec::new());
        for call in calls {
            let (slot, attempt) = self.resume(call, read)?;
            slots.push(slot);
            due.push(attempt);
        }
        if self.is_sequence && due.iter().any(Option::is_some) {
            self.void_unseen()?;
        }
        let mut batch = Batch { calls, slots, due, running: FuturesUnordered::new() };
        if let Err(error) = self.run(&mut batch, read, on_answers).await {
            // The calls under way are paid for, so their answers go into the ledger all the same.
            while let Some((position, seconds, reply)) = batch.running.next().await {
                let _ = self.end(&calls[position], seconds, reply);
            }
            let _ = self.ledger.sync();
            return Err(error);
        }
        let Batch { mut slots, due, .. } = batch;
        if process::is_interrupted() {
            self.settle()?;
            on_answers(&slots, self.spent())?;
            return Err(Error::interrupted());
        }
        self.hand_out(calls, &mut slots, &due)?;
        let is_open = |slot: &CallResult<T>| matches!(slot.state, State::Open);
        let ceiling =
            self.ceiling().filter(|_| self.mode != Mode::Collect && slots.iter().any(is_open));
        Ok(Outcome { slots, ceiling })
    }

    /// Starts the calls that are due as room allows, and takes in their answers until none runs.
    async fn run<T: Display>(
        &mut self,
        batch: &mut Batch<'_, T>,
        read: Read<'_, T>,
        on_answers: OnAnswers<'_, T>,
    ) -> Result<()> {
        let Batch { calls, slots, due, running } = batch;
        let mut out: Vec<&Call> = Vec::new();
        let mut unreported = false;
        loop {
            for (position, call) in calls.iter().enumerate() {
                if let Some(attempt) = due[position].take_if(|_| self.may_launch(call, &out)) {
                    let prompt = self.begin(call, &attempt, calls)?;
                    out.push(call);
                    running.push(under_way(self.launch(position, call, prompt)));
                }
            }
            let next = if unreported {
                tokio::time::timeout(GATHER, running.next()).await
            } else {
                Ok(running.next().await)
            };
            let Ok(next) = next else {
                self.ledger.sync()?;
                on_answers(slots, self.spent())?;
                unreported = false;
                continue;
            };
            let Some((position, seconds, reply)) = next else {
                return if unreported { self.ledger.begin_sync() } else { Ok(()) };
            };
            let call = &calls[position];
            out.retain(|other| other.key != call.key);
            if self.end(call, seconds, reply)? {
                (slots[position], due[position]) = self.classify(call, read);
                self.write_answer_copy(call, due[position].as_ref())?;
                self.report(call, seconds, &slots[position], due[position].as_ref());
                unreported = true;
            } else {
                let (call, ending) = (call.name(), Ending::Interrupted);
                self.reporter.emit(Event::CallEnded { call, seconds, ending });
            }
        }
    }

    /// Whether asking would start `call`, or hand it out.
    pub fn is_due<T>(&self, call: &Call, read: Read<'_, T>) -> bool {
        let (slot, attempt) = self.classify(call, read);
        self.mode != Mode::Collect
            && (attempt.is_some() || call.retry && matches!(slot.state, State::Failed))
    }

    /// Where a call stands when a batch begins. A failure from before this process is forgiven.
    fn resume<T>(
        &mut self,
        call: &Call,
        read: Read<'_, T>,
    ) -> Result<(CallResult<T>, Option<Attempt>)> {
        let (slot, attempt) = self.classify(call, read);
        self.write_answer_copy(call, attempt.as_ref())?;
        let is_first_sight = self.seen.insert(call.key.clone());
        let is_retried = is_first_sight && call.retry && self.mode != Mode::Collect;
        if matches!(slot.state, State::Failed) && is_retried {
            self.ledger.record(&call.key, Entry::Reset)?;
            return Ok(self.classify(call, read));
        }
        Ok((slot, attempt))
    }

    /// Where the ledger says that a call stands, and the attempt that is due.
    fn classify<T>(&self, call: &Call, read: Read<'_, T>) -> (CallResult<T>, Option<Attempt>) {
        let mut agent = self.ledger.agent(call);
        let history = self.ledger.history(&call.key);
        let answers = history.map_or(&[][..], |history| &history.answers);
        let earlier =
            history.and_then(|it| it.texts.split_last()).map_or(&[][..], |(_, earlier)| earlier);
        let tools = history.map_or(&ToolUse::NotSeen, |history| &history.tools);
        let mut failed = |error| {
            agent.error = Some(error);
            (State::Failed, None)
        };
        let (state, attempt) = match answers.last() {
            None => (State::Open, Some(Attempt::default())),
            Some(Answer::Error(error)) => failed(error.clone()),
            Some(Answer::Text(text)) => match read(RawAnswer { call, text, earlier, tools }) {
                Ok(value) => {
                    let text = text.clone();
                    (State::Answered { value, text }, None)
                }
                Err(ParseFailure::Final(problem)) => failed(problem),
                Err(ParseFailure::Unreadable(problem)) if answers.len() > 1 => {
                    failed(format!("unreadable twice: {problem}{}", call.hint()))
                }
                Err(ParseFailure::Unreadable(problem)) => {
                    let problem = Some(problem);
                    (State::Open, Some(Attempt { problem }))
                }
            },
        };
        (CallResult { state, agent }, attempt)
    }

    /// Copies the last answer out of the ledger, for people to read. One that is to be asked for
    /// again gets a name of its own.
    fn write_answer_copy(&self, call: &Call, due: Option<&Attempt>) -> Result<()> {
        let file = due.map_or_else(|| call.answer_path(), |_| call.key.join("unreadable.md"));
        let text = self.last_answer(&call.key);
        text.map_or(Ok(()), |text| self.dir.write(file, text))
    }

    /// Writes an attempt's brief, and returns its text and its path in the run. It may share a file with others of `batch`.
    pub(super) fn write_brief(
        &self,
        call: &Call,
        attempt: &Attempt,
        batch: &[Call],
    ) -> Result<(String, PathBuf)> {
        let (again, path) = match &attempt.problem {
            None => (String::new(), call.brief_path()),
            Some(problem) => {
                let room = call.agent.prompt_limit().saturating_sub(call.brief.len());
                let answer = self.last_answer(&call.key).unwrap_or_default();
                (prompts::ask_again(problem, answer, room)?, call.key.join("brief-again.md"))
            }
        };
        let text = [
            &secrets::mask(&call.brief)[..],
            &again,
            &prompts::return_line(
                &self.dir.path.join(call.answer_path()),
                call.agent.runner() == RunnerKind::Host,
            ),
        ]
        .concat();
        keep_brief(&self.dir, &path, &text, &secrets::mask(shared_start(call, batch)))?;
        Ok((text, path))
    }

    fn begin(&mut self, call: &Call, attempt: &Attempt, batch: &[Call]) -> Result<String> {
        let (prompt, _) = self.write_brief(call, attempt, batch)?;
        self.ledger.record(&call.key, Entry::Started)?;
        self.reporter.emit(Event::CallStarted { call: call.name() });
        Ok(prompt)
    }

    /// Puts a reply in the ledger, unless an interrupt cut it short.
    fn end(&mut self, call: &Call, seconds: f64, reply: Reply) -> Result<bool> {
        let mut cut_off = None;
        let answer = match reply.text {
            Err(Failure::Interrupted) => return Ok(false),
            Err(Failure::NotStarted(error)) => {
                return self.ledger.record(&call.key, Entry::NotStarted { error }).map(|()| true);
            }
            Err(Failure::Failed { cause, partial }) => {
                if !partial.is_empty() {
                    self.dir.write(call.key.join("partial.md"), &partial)?;
                    if call.is_review && partial.len() <= RETURN_BYTES {
                        cut_off = Some(partial);
                    }
                }
                Answer::Error(cause)
            }
            Ok(text) if text.len() > RETURN_BYTES => Answer::Error(format!(
                "the answer is larger than the limit of {} MiB",
                RETURN_BYTES / MIB
            )),
            Ok(text) => Answer::Text(text),
        };
        let usage = Usage {
            seconds: Some(seconds),
            model_reported: reply.model_reported,
            tokens: reply.tokens,
            cost_usd: reply.cost_usd,
            tools: reply.tools,
        };
        self.ledger.record(&call.key, Entry::Ended { answer, cut_off, usage })?;
        if !reply.earlier.is_empty() {
            self.dir
                .write(call.key.join("earlier-messages.md"), reply.earlier.join("\n\n---\n\n"))?;
        }
        Ok(true)
    }

    fn report<T: Display>(
        &mut self,
        call: &Call,
        seconds: f64,
        slot: &CallResult<T>,
        due: Option<&Attempt>,
    ) {
        let agent = &slot.agent;
        let ending = match (&slot.state, due.and_then(|attempt| attempt.problem.clone())) {
            (State::Answered { value, .. }, _) => Ending::Answered { summary: value.to_string() },
            (_, Some(problem)) => Ending::Unreadable { problem },
            _ => Ending::Failed { error: agent.error.clone().unwrap_or_default() },
        };
        let is_answered = matches!(ending, Ending::Answered { .. });
        self.reporter.emit(Event::CallEnded { call: call.name(), seconds, ending });
        if let Some(reported) = agent.substitute() {
            self.reporter.warn(format!("{} was asked, but {reported} answered", agent.label()));
        }
        if is_answered {
            self.mind_the_budget(call, agent.cost_usd);
        }
    }

    /// The future borrows only the call, which leaves the desk free to record other answers meanwhile.
    fn launch<'c>(&self, position: usize, call: &'c Call, prompt: String) -> Running<'c> {
        let (run, timeout) = (self.dir.id.clone(), self.pace.timeout.value.0);
        let (env, budget_usd) = (self.env.clone(), self.budget_left());
        Box::pin(async move {
            let started = Instant::now();
            let request = Request {
                prompt: &prompt,
                is_review: call.is_review,
                schema: call.is_review.then(return_schema),
                budget_usd,
                access: call.access.clone(),
                attachments: call.attachments.as_deref(),
                run: &run,
                role: &call.role,
                index: call.index,
                round: call.round,
                timeout,
                env: &env,
            };
            let reply = call.agent.ask(request).await;
            (position, started.elapsed().as_millis() as f64 / 1000.0, reply)
        })
    }
}
