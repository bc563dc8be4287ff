//! `calls.jsonl`: every call of a run, written down as it starts and as it ends.
//!
//! Answers are read from here and never from the `return.md` copies, which an agent could edit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::agents::runners::ToolUse;
use crate::base::{Result, Tokens};
use crate::run::store::{Journal, Syncing};
use crate::run::{Agent, Spent};

const FILE: &str = "calls.jsonl";

#[derive(Serialize, Deserialize)]
struct Line {
    key: PathBuf,
    /// When it was written; the first release did not say.
    at: Option<Timestamp>,
    #[serde(flatten)]
    entry: Entry,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(super) enum Entry {
    Started,
    Ended {
        answer: Answer,
        /// What a reviewer had written when its call failed. The findings in it must not be lost.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cut_off: Option<String>,
        usage: Usage,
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
pub(super) enum Answer {
    Text(String),
    Error(String),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Usage {
    pub seconds: Option<f64>,
    pub model_reported: Option<String>,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
    #[serde(default)]
    pub tools: ToolUse,
}

/// Everything that has happened under one key.
#[derive(Default)]
pub(super) struct History {
    /// Since the last reset.
    pub answers: Vec<Answer>,
    /// Every text that has come back, whatever has been reset.
    pub texts: Vec<String>,
    /// How the tool calls of all the attempts since the last reset went.
    pub tools: ToolUse,
    /// Whether the last attempt started and has not ended.
    pub is_out: bool,
    /// When it started.
    pub since: Option<Timestamp>,
    usage: Vec<Usage>,
}

impl History {
    pub fn last_text(&self) -> Option<&str> {
        match self.answers.last()? {
            Answer::Text(text) => Some(text),
            Answer::Error(_) => None,
        }
    }
}

pub(super) struct Ledger {
    journal: Journal,
    syncing: Option<Syncing>,
    histories: BTreeMap<PathBuf, History>,
    /// Calls begun, those that were killed included: they were paid for too.
    started: u32,
}

fn total<T: std::ops::Add<Output = T>>(values: impl Iterator<Item = Option<T>>) -> Option<T> {
    values.flatten().reduce(|sum, value| sum + value)
}

impl Ledger {
    pub fn open(dir: &Path) -> Result<Self> {
        let journal = Journal::at(&dir.join(FILE));
        let lines: Vec<Line> = journal.read(|lines| lines.collect())?;
        let mut ledger = Self { journal, syncing: None, histories: BTreeMap::new(), started: 0 };
        lines.into_iter().for_each(|line| ledger.apply(line));
        Ok(ledger)
    }

    /// Empties every answer, keeping what each call took. Returns the bytes that this frees.
    pub fn forget_texts(dir: &Path, is_dry_run: bool) -> Result<u64> {
        let journal = Journal::at(&dir.join(FILE));
        let (mut lines, mut freed): (Vec<Line>, usize) =
            (journal.read(|lines| lines.collect())?, 0);
        for line in &mut lines {
            let Entry::Ended { answer, cut_off, .. } = &mut line.entry else {
                continue;
            };
            if let Answer::Text(text) = answer {
                freed += std::mem::take(text).len();
            }
            freed += cut_off.take().map_or(0, |text| text.len());
        }
        if freed > 0 && !is_dry_run {
            journal.rewrite(&lines)?;
        }
        Ok(freed as u64)
    }

    pub fn record(&mut self, key: &Path, entry: Entry) -> Result<()> {
        let line = Line { key: key.to_owned(), at: Some(Timestamp::now()), entry };
        self.journal.append(&line)?;
        self.apply(line);
        Ok(())
    }

    fn apply(&mut self, line: Line) {
        let history = self.histories.entry(line.key).or_default();
        let was_out = std::mem::replace(&mut history.is_out, matches!(line.entry, Entry::Started));
        match line.entry {
            Entry::Started => (self.started, history.since) = (self.started + 1, line.at),
            Entry::Ended { answer, cut_off, usage } => {
                history.texts.extend(cut_off);
                self.started += u32::from(!was_out);
                if let Answer::Text(text) = &answer {
                    history.texts.push(text.clone());
                }
                history.answers.push(answer);
                history.tools.add(&usage.tools);
                history.usage.push(usage);
            }
            Entry::NotStarted { error } => {
                self.started = self.started.saturating_sub(1);
                history.answers.push(Answer::Error(error));
            }
            Entry::Reset => {
                history.answers.clear();
                history.tools = ToolUse::NotSeen;
            }
        }
    }

    pub fn sync(&self) -> Result<()> {
        self.journal.sync()
    }

    /// Starts a [`Self::sync`], for [`Self::await_sync`] to end.
    pub fn begin_sync(&mut self) -> Result<()> {
        self.await_sync()?;
        self.syncing = Some(self.journal.begin_sync()?);
        Ok(())
    }

    pub fn await_sync(&mut self) -> Result<()> {
        self.syncing.take().map_or(Ok(()), Syncing::wait)
    }

    pub fn history(&self, key: &Path) -> Option<&History> {
        self.histories.get(key)
    }

    /// The keys at or below `dir`.
    pub fn keys_under(&self, dir: &Path) -> Vec<PathBuf> {
        self.histories.keys().filter(|key| key.starts_with(dir)).cloned().collect()
    }

    /// The last text of every call at or below `dir`.
    pub fn last_texts_under(&self, dir: &Path) -> Vec<String> {
        let under = self.histories.iter().filter(|(key, _)| key.starts_with(dir));
        under.filter_map(|(_, history)| history.last_text()).map(str::to_owned).collect()
    }

    /// The highest cost that a call has reported.
    pub fn dearest(&self) -> Option<f64> {
        let usage = self.histories.values().flat_map(|history| &history.usage);
        usage.filter_map(|usage| usage.cost_usd).reduce(f64::max)
    }

    pub fn started(&self) -> u32 {
        self.started
    }

    pub fn spent(&self) -> Spent {
        let usage = || self.histories.values().flat_map(|history| &history.usage);
        Spent {
            calls: usage().count() as u32,
            seconds: total(usage().map(|usage| usage.seconds)).unwrap_or(0.0),
            cost_usd: total(usage().map(|usage| usage.cost_usd)),
            unpriced_calls: usage().filter(|usage| usage.cost_usd.is_none()).count() as u32,
        }
    }

    /// Who answered `call` last, and what all its attempts took.
    pub fn agent(&self, call: &Call) -> Agent {
        let usage = self.history(&call.key).map_or(&[][..], |history| &history.usage);
        let reported = usage.last().and_then(|usage| usage.model_reported.as_deref());
        Agent {
            lineage: call.agent.lineage(reported),
            model_reported: reported.map(str::to_owned),
            model_confirmed: reported.is_some_and(|model| call.agent.confirms(model)),
            seconds: total(usage.iter().map(|usage| usage.seconds)),
            tokens: total(usage.iter().map(|usage| usage.tokens)),
            cost_usd: total(usage.iter().map(|usage| usage.cost_usd)),
            ..Call::unanswered(&call.agent)
        }
    }
}
