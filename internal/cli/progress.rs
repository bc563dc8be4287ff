//! The terminal as the engine's front end: drawing events, and putting questions to the person.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::person;
use super::terminal::Terminal;
use crate::base::{Result, RunId, text};
use crate::report::{self, Tone};
use crate::run::CallName;
use crate::run::Ending;
use crate::run::Event;
use crate::run::Question;
use crate::run::Ui;
use crate::run::Verdict;
use crate::run::Work;

pub struct Progress {
    terminal: Rc<Terminal>,
    /// A live line for each call under way.
    bars: RefCell<HashMap<PathBuf, ProgressBar>>,
}

impl Ui for Progress {
    fn event(&self, event: &Event) {
        let note = |words: String| self.terminal.note(&words);
        match event {
            Event::RunStarted { run, work } => note(setting_out(run, work)),
            Event::RunResumed { run, work: Some(work) } => {
                note(format!("resuming {}", setting_out(run, work)))
            }
            Event::RunResumed { run, work: None } => note(format!("resuming run {run}")),
            Event::CheckStarted { command, at_base } => {
                note(format!("{} ...", check(command, *at_base)))
            }
            Event::CheckEnded { command, at_base, passed, seconds } => {
                let (result, time) =
                    (if *passed { "passed" } else { "failed" }, text::duration(*seconds));
                note(format!("{} {result} in {time}", check(command, *at_base)));
            }
            Event::ReviewersSeated { round, head, reviewers } => {
                let reviewers = text::count(*reviewers, "reviewer");
                note(format!("round {round}: {reviewers} on {}", head.short()));
            }
            Event::CallStarted { call } => self.started(call),
            Event::CallEnded { call, seconds, ending } => self.ended(call, *seconds, ending),
            Event::WorkKept { path } => self.terminal.warn(&format!(
                "our checkout held work that no commit has; it is kept in {}",
                path.display()
            )),
            Event::Note { text } => self.terminal.note(text),
            Event::Warning { text } => self.terminal.warn(text),
            // The outcome that follows says it.
            Event::RoundOpened { .. } | Event::RoundClosed { .. } | Event::Stopped { .. } => {}
        }
    }

    fn trust(&self, request: &str) -> Result<bool> {
        if !self.terminal.is_attended() {
            return Ok(false);
        }
        let answer =
            self.terminal.ask(&format!("{request}\nRun them, now and from now on? [y/N] "))?;
        Ok(answer.is_some_and(|it| matches!(it.trim().to_lowercase().as_str(), "y" | "yes")))
    }

    fn answer(&self, question: &Question) -> Result<Option<String>> {
        if !self.terminal.is_attended() {
            return Ok(None);
        }
        person::ask(&self.terminal, question)
    }
}

fn setting_out(run: &RunId, work: &Work) -> String {
    let size = report::work_text(work);
    match work {
        Work::Review { .. } => format!("reviewing {size}"),
        Work::Pipeline { pipeline, .. } => format!("{pipeline}, run {run}: {size}"),
    }
}

fn check(command: &str, at_base: bool) -> String {
    let place = if at_base { " at the base" } else { "" };
    format!("check `{}`{place}", text::one_line(command, 60))
}

fn seat(call: &CallName) -> String {
    format!("{:17}  {:24}", call.title, call.agent)
}

impl Progress {
    pub fn new(terminal: Rc<Terminal>) -> Self {
        let bars = RefCell::default();
        Self { terminal, bars }
    }

    fn started(&self, call: &CallName) {
        let name = text::printable(&seat(call));
        let Some(live) = &self.terminal.live else {
            return self.terminal.note(&format!("  {name}  started"));
        };
        let style = ProgressStyle::with_template("{spinner} {msg}  {elapsed}");
        let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let bar = live.add(bar).with_message(name);
        bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        bar.enable_steady_tick(Duration::from_millis(120));
        self.bars.borrow_mut().insert(call.key.clone(), bar);
    }

    fn ended(&self, call: &CallName, seconds: f64, ending: &Ending) {
        let bar = self.bars.borrow_mut().remove(&call.key);
        if let Some((bar, live)) = bar.zip(self.terminal.live.as_ref()) {
            bar.finish_and_clear();
            live.remove(&bar);
        }
        let (tone, words) = match ending {
            Ending::Answered { summary } => {
                let passed = Verdict::from_word(summary).map(Verdict::passed);
                (passed.map_or(Tone::Plain, |_| Tone::of(passed)), summary.clone())
            }
            Ending::Unreadable { problem } => {
                (Tone::Warning, format!("unreadable, asking once more: {problem}"))
            }
            Ending::Failed { error } => (Tone::Warning, error.clone()),
            Ending::Interrupted => (Tone::Warning, "interrupted".into()),
        };
        self.terminal.row(&[
            (Tone::Plain, &seat(call)),
            (Tone::Dim, &format!("{:>4}", text::duration(seconds))),
            (tone, &text::one_line(&words, 300)),
        ]);
    }
}
