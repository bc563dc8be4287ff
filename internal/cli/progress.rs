//! The terminal as the front end of a run: drawing its events, and putting its questions to the person.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::terminal::Terminal;
use crate::agents::answers::Ballot;
use crate::base::{Result, Role, RunId, text};
use crate::report::{self, Page, Tone};
use crate::run::{CallName, Ending, Event, Question, Ui, Verdict, Work};

pub struct TerminalUi {
    terminal: Rc<Terminal>,
    /// A live line for each call under way, by the call's key.
    spinners: RefCell<HashMap<PathBuf, ProgressBar>>,
}

impl Ui for TerminalUi {
    fn event(&self, event: &Event) {
        let terminal = &self.terminal;
        match event {
            Event::RunStarted { run, work } => terminal.note(&describe_work(run, work)),
            Event::RunResumed { run, work: Some(work) } => {
                terminal.note(&format!("resuming {}", describe_work(run, work)));
            }
            Event::RunResumed { run, work: None } => terminal.note(&format!("resuming run {run}")),
            Event::CheckStarted { command, at_base } => {
                terminal.note(&format!("{} ...", check_name(command, *at_base)));
            }
            Event::CheckEnded { command, at_base, passed, seconds } => {
                let result = if *passed { "passed" } else { "failed" };
                let time = text::duration(*seconds);
                terminal.note(&format!("{} {result} in {time}", check_name(command, *at_base)));
            }
            Event::ReviewersSeated { round, head, reviewers } => {
                let reviewers = text::count(*reviewers, "reviewer");
                terminal.note(&format!("round {round}: {reviewers} on {}", head.short()));
            }
            Event::CallStarted { call } => self.call_started(call),
            Event::CommandStarted { call, command, .. } => self.command_started(call, command),
            Event::ProofRan { .. } => self.terminal.note(&report::event_line(event)),
            Event::CallEnded { call, seconds, ending } => self.call_ended(call, *seconds, ending),
            Event::WorkKept { path } => terminal.warn(&format!(
                "the agents' checkout had uncommitted work, which is now saved in {}",
                path.display()
            )),
            Event::Note { text } => terminal.note(text),
            Event::Warning { text } => terminal.warn(text),
            // The outcome that follows says it.
            Event::RoundOpened { .. } | Event::RoundClosed { .. } | Event::Stopped { .. } => {}
        }
    }

    fn trust(&self, request: &str) -> Result<bool> {
        self.terminal.confirm(&format!("{request}\nRun them, now and from now on?"))
    }

    fn answer(&self, question: &Question) -> Result<Option<String>> {
        let terminal = &self.terminal;
        if !terminal.is_attended() {
            return Ok(None);
        }
        terminal.show_on_stderr(|page| describe_question(page, question));
        if question.round.is_vote() {
            ask_for_vote(terminal)
        } else {
            ask_for_text(terminal, question)
        }
    }
}

impl TerminalUi {
    pub fn new(terminal: Rc<Terminal>) -> Self {
        Self { terminal, spinners: RefCell::default() }
    }

    fn call_started(&self, call: &CallName) {
        let name = text::printable(&seat_name(call));
        let Some(live) = &self.terminal.live else {
            self.terminal.note(&format!("  {name}  started"));
            return;
        };
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3}  {wide_msg}");
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let spinner = live.add(spinner).with_message(name);
        spinner.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        spinner.enable_steady_tick(Duration::from_millis(120));
        self.spinners.borrow_mut().insert(call.key.clone(), spinner);
    }

    fn command_started(&self, call: &CallName, command: &str) {
        let line =
            text::printable(&format!("{}  $ {}", seat_name(call), text::one_line(command, 60)));
        match self.spinners.borrow().get(&call.key) {
            Some(spinner) => spinner.set_message(line),
            None => self.terminal.note(&format!("  {line}")),
        }
    }

    fn call_ended(&self, call: &CallName, seconds: f64, ending: &Ending) {
        if let Some(spinner) = self.spinners.borrow_mut().remove(&call.key)
            && let Some(live) = &self.terminal.live
        {
            spinner.finish_and_clear();
            live.remove(&spinner);
        }
        let (tone, words) = match ending {
            Ending::Answered { summary } => match Verdict::from_word(summary) {
                Some(verdict) => {
                    (Tone::of(Some(verdict.passed())), verdict.plain_word().to_owned())
                }
                None => (Tone::Plain, summary.clone()),
            },
            Ending::Unreadable { problem } => {
                (Tone::Warning, format!("unreadable, asking once more: {problem}"))
            }
            Ending::Failed { error } => (Tone::Warning, error.clone()),
            Ending::Interrupted => (Tone::Warning, "interrupted".into()),
        };
        self.terminal.progress_row(&[
            (Tone::Plain, &seat_name(call)),
            (Tone::Dim, &format!("{:>4}", text::duration(seconds))),
            (tone, &text::one_line(&words, 300)),
        ]);
    }
}

fn describe_work(run: &RunId, work: &Work) -> String {
    let size = report::work_text(work);
    match work {
        Work::Review { .. } => format!("reviewing {size}"),
        Work::Pipeline { pipeline, .. } => format!("{pipeline}, run {run}: {size}"),
    }
}

fn check_name(command: &str, at_base: bool) -> String {
    let place = if at_base { " at the base" } else { "" };
    format!("check `{}`{place}", text::one_line(command, 60))
}

fn seat_name(call: &CallName) -> String {
    format!("{:17}  {:24}", call.title, call.agent)
}

/// What the person in a pipeline's `human` seat needs to see before answering.
fn describe_question(page: &mut Page, question: &Question) {
    let Question { entry, round, texts, .. } = question;
    for (index, (name, text)) in texts.iter().enumerate() {
        let is_judged = entry.role == Role::reviewer() && index + 1 == texts.len();
        let what = if is_judged { "To review" } else { "Background" };
        page.blank();
        page.prose(0, Tone::Strong, &format!("{what}: {name}"));
        for paragraph in text.split("\n\n") {
            page.prose(2, Tone::Plain, paragraph);
            page.blank();
        }
    }
    for seat in &round.reviewers {
        if seat.verdict.is_some() {
            report::pipeline_ballot(page, seat);
        }
    }
    let own_seat = round.seats().find(|seat| seat.return_path == entry.return_path);
    if let Some(problem) = own_seat.and_then(|seat| seat.agent.error.as_ref()) {
        page.prose(0, Tone::Warning, &format!("Your last answer was {problem}"));
    }
    page.blank();
}

/// `None` if the person leaves it for later.
fn ask_for_text(terminal: &Terminal, question: &Question) -> Result<Option<String>> {
    let brief = question.brief.display();
    let prompt =
        format!("The task is in {brief}\nWrite your text, and end it with a line of one `.`");
    let text = read_lines_until(terminal, &prompt, ".")?;
    if text.trim().is_empty() {
        return Ok(None);
    }
    Ok(Some(text))
}

/// `None` if the person leaves it for later.
fn ask_for_vote(terminal: &Terminal) -> Result<Option<String>> {
    while let Some(approves) = ask_for_approval(terminal)? {
        let mut words = String::new();
        if !approves {
            let prompt = "What must change? One point on each line; an empty line ends.";
            words = read_lines_until(terminal, prompt, "")?;
        }
        match Ballot::new(approves, &words) {
            Ok(ballot) => return Ok(Some(ballot.to_return())),
            Err(error) => terminal.note(&error.message),
        }
    }
    Ok(None)
}

/// An answer that is not clear asks again: a stray Enter must not decide a vote.
fn ask_for_approval(terminal: &Terminal) -> Result<Option<bool>> {
    while let Some(answer) = terminal.ask("Do you approve? [y]es, [n]o, or [l]ater: ")? {
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(Some(true)),
            "n" | "no" => return Ok(Some(false)),
            "l" | "later" => return Ok(None),
            _ => {}
        }
        if let Some(verdict) = Verdict::from_word(&answer)
            && !answer.contains('?')
        {
            return Ok(Some(verdict.passed()));
        }
    }
    Ok(None)
}

fn read_lines_until(terminal: &Terminal, question: &str, end: &str) -> Result<String> {
    let mut lines = Vec::new();
    let mut prompt = format!("{question}\n> ");
    while let Some(line) = terminal.ask(&prompt)? {
        if line.trim() == end {
            break;
        }
        lines.push(line);
        prompt = "> ".into();
    }
    Ok(lines.join("\n"))
}
