//! `calls.jsonl`: every call of a run, written down as it starts and as it ends.
//!
//! Answers are read from here and never from the `return.md` copies, which an agent could edit.

use std::collections::BTreeMap;
use std::ops::Add;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::answers::EarlierAnswer;
use super::call::Call;
use super::runners::ToolUse;
use crate::base::{Result, Tokens};
use crate::run::store::{Journal, RunDir};
use crate::run::{Agent, RunToolUse, Spent};

const FILE: &str = "calls.jsonl";

#[derive(Serialize, Deserialize)]
struct LedgerLine {
    key: PathBuf,
    /// When it was written; the first release did not say.
    at: Option<Timestamp>,
    #[serde(flatten)]
    event: LedgerEvent,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(super) enum LedgerEvent {
    Started,
    Ended {
        answer: StoredAnswer,
        /// What a reviewer had written when its call failed. The findings in it must not be lost.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cut_off: Option<String>,
        usage: CallUsage,
    },
    /// It ended before any model was called.
    NotStarted {
        error: String,
    },
    /// What has been answered so far no longer counts, though it stays paid for.
    Reset,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StoredAnswer {
    Text(String),
    Error(String),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct CallUsage {
    pub seconds: Option<f64>,
    pub model_reported: Option<String>,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
    #[serde(default)]
    pub tools: ToolUse,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_tool: Option<RunToolUse>,
}

/// Everything that has happened under one key.
#[derive(Default)]
pub(super) struct CallHistory {
    /// Since the last reset.
    pub answers: Vec<StoredAnswer>,
    /// How the tool calls of all the attempts since the last reset went.
    pub tools: ToolUse,
    /// Whether the last attempt started and has not ended.
    pub is_out: bool,
    /// When the last attempt started.
    pub started_at: Option<Timestamp>,
    /// Every text that has come back, even before a reset.
    texts: Vec<EarlierAnswer>,
    usage: Vec<CallUsage>,
}

impl CallHistory {
    pub fn last_text(&self) -> Option<&str> {
        match self.answers.last()? {
            StoredAnswer::Text(text) => Some(text),
            StoredAnswer::Error(_) => None,
        }
    }

    /// The texts that came back before the last one, even before a reset.
    pub fn earlier_texts(&self) -> &[EarlierAnswer] {
        &self.texts[..self.texts.len().saturating_sub(1)]
    }

    fn add_ending(&mut self, answer: StoredAnswer, cut_off: Option<String>, usage: CallUsage) {
        self.tools.add(&usage.tools);
        if let Some(text) = cut_off {
            self.texts.push(EarlierAnswer { text, call_failed: true });
        }
        if let StoredAnswer::Text(text) = &answer {
            let call_failed = matches!(self.tools, ToolUse::AllFailed(_));
            self.texts.push(EarlierAnswer { text: text.clone(), call_failed });
        }
        self.answers.push(answer);
        self.usage.push(usage);
    }
}

pub(super) struct Ledger {
    journal: Journal,
    histories: BTreeMap<PathBuf, CallHistory>,
    /// The history of a key that has no lines.
    empty: CallHistory,
    /// Calls begun, those that were killed included: they were paid for too.
    started: u32,
}

impl Ledger {
    pub fn open(dir: &Path) -> Result<Self> {
        let journal = Journal::at(&dir.join(FILE));
        let lines: Vec<LedgerLine> = journal.read(|lines| lines.collect())?;
        let mut ledger =
            Self { journal, histories: BTreeMap::new(), empty: CallHistory::default(), started: 0 };
        for line in lines {
            ledger.apply(line);
        }
        Ok(ledger)
    }

    /// Empties every answer, keeping what each call took. Returns the bytes that this frees.
    pub fn forget_texts(dir: &Path, is_dry_run: bool) -> Result<u64> {
        let journal = Journal::at(&dir.join(FILE));
        let mut lines: Vec<LedgerLine> = journal.read(|lines| lines.collect())?;
        let mut freed = 0;
        for line in &mut lines {
            let LedgerEvent::Ended { answer, cut_off, .. } = &mut line.event else {
                continue;
            };
            if let StoredAnswer::Text(text) = answer {
                freed += text.len();
                text.clear();
            }
            if let Some(text) = cut_off.take() {
                freed += text.len();
            }
        }
        if freed > 0 && !is_dry_run {
            journal.rewrite(&lines)?;
        }
        Ok(freed as u64)
    }

    /// The event survives the death of this process at once, and a loss of power after `sync`.
    pub fn record(&mut self, key: &Path, event: LedgerEvent) -> Result<()> {
        let line = LedgerLine { key: key.to_owned(), at: Some(Timestamp::now()), event };
        self.journal.append(&line)?;
        self.apply(line);
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        self.journal.sync()
    }

    fn apply(&mut self, line: LedgerLine) {
        let history = self.histories.entry(line.key).or_default();
        let was_out = history.is_out;
        history.is_out = matches!(line.event, LedgerEvent::Started);
        match line.event {
            LedgerEvent::Started => {
                self.started += 1;
                history.started_at = line.at;
            }
            LedgerEvent::Ended { answer, cut_off, usage } => {
                // A host may hand back a second return without being handed the work again.
                if !was_out {
                    self.started += 1;
                }
                history.add_ending(answer, cut_off, usage);
            }
            LedgerEvent::NotStarted { error } => {
                self.started = self.started.saturating_sub(1);
                history.answers.push(StoredAnswer::Error(error));
            }
            LedgerEvent::Reset => {
                history.answers.clear();
                history.tools = ToolUse::NotSeen;
            }
        }
    }

    pub fn history(&self, key: &Path) -> &CallHistory {
        self.histories.get(key).unwrap_or(&self.empty)
    }

    /// The keys at or below `dir`.
    pub fn keys_under(&self, dir: &Path) -> Vec<PathBuf> {
        self.histories.keys().filter(|key| key.starts_with(dir)).cloned().collect()
    }

    /// The last text of every call at or below `dir`.
    pub fn last_texts_under(&self, dir: &Path) -> Vec<String> {
        let mut texts = Vec::new();
        for key in self.keys_under(dir) {
            texts.extend(self.history(&key).last_text().map(str::to_owned));
        }
        texts
    }

    pub fn started(&self) -> u32 {
        self.started
    }

    /// What each attempt that has ended took.
    fn all_usage(&self) -> impl Iterator<Item = &CallUsage> {
        self.histories.values().flat_map(|history| &history.usage)
    }

    /// The highest cost that a call has reported.
    pub fn highest_cost(&self) -> Option<f64> {
        self.all_usage().filter_map(|usage| usage.cost_usd).reduce(f64::max)
    }

    pub fn spent(&self) -> Spent {
        let unpriced = self.all_usage().filter(|usage| usage.cost_usd.is_none());
        Spent {
            calls: self.all_usage().count() as u32,
            seconds: total(self.all_usage().map(|usage| usage.seconds)).unwrap_or(0.0),
            cost_usd: total(self.all_usage().map(|usage| usage.cost_usd)),
            unpriced_calls: unpriced.count() as u32,
        }
    }

    /// Who answered `call` last, and what all its attempts took.
    pub fn agent(&self, call: &Call) -> Agent {
        let attempts = &self.history(&call.key).usage;
        let reported = attempts.last().and_then(|usage| usage.model_reported.as_deref());
        Agent {
            lineage: call.agent.lineage(reported),
            model_reported: reported.map(str::to_owned),
            model_confirmed: reported.is_some_and(|model| call.agent.confirms(model)),
            seconds: total(attempts.iter().map(|usage| usage.seconds)),
            tokens: total(attempts.iter().map(|usage| usage.tokens)),
            cost_usd: total(attempts.iter().map(|usage| usage.cost_usd)),
            run_tool: total(attempts.iter().map(|usage| usage.run_tool)),
            ..Call::unanswered(&call.agent)
        }
    }
}

/// The ledger of a run. It grows with every call.
pub fn ledger_file(dir: &RunDir) -> PathBuf {
    dir.path.join(FILE)
}

/// A text that came back for a call.
pub struct RecordedAnswer {
    pub key: PathBuf,
    pub at: Option<Timestamp>,
    pub text: String,
}

/// Every answer in a run's ledger, in order, those that were set aside included.
pub fn recorded_answers(dir: &RunDir) -> Result<Vec<RecordedAnswer>> {
    let lines: Vec<LedgerLine> = Journal::at(&ledger_file(dir)).read(|lines| lines.collect())?;
    let mut answers = Vec::new();
    for LedgerLine { key, at, event } in lines {
        if let LedgerEvent::Ended { answer: StoredAnswer::Text(text), .. } = event {
            answers.push(RecordedAnswer { key, at, text });
        }
    }
    Ok(answers)
}

/// The sum of the values that are known, or `None` if none is.
fn total<T: Add<Output = T>>(values: impl Iterator<Item = Option<T>>) -> Option<T> {
    values.flatten().reduce(T::add)
}
