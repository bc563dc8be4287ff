//! Asking the person in a `human` seat, at the terminal.

use super::terminal::Terminal;
use crate::agents::answers::ballot;
use crate::base::{Result, Role};
use crate::report::{self, Tone};
use crate::run::Question;
use crate::run::Verdict;

/// The return that the person gives; `None` if they leave it for later.
pub fn ask(terminal: &Terminal, question: &Question) -> Result<Option<String>> {
    show_case(terminal, question);
    if question.round.step.is_none() && !question.round.reviewers.is_empty() {
        return vote(terminal);
    }
    let job = format!(
        "The job is in {}\nWrite your text, and end it with a line of one `.`",
        question.brief.display()
    );
    let text = lines_until(terminal, &job, ".")?.join("\n");
    Ok(Some(text).filter(|text| !text.trim().is_empty()))
}

fn show_case(terminal: &Terminal, Question { entry, round, texts, .. }: &Question) {
    terminal.tell(|page| {
        for (number, (name, text)) in (1..).zip(texts) {
            let is_judged = entry.role == Role::reviewer() && number == texts.len();
            let what = if is_judged { "To review" } else { "Background" };
            page.blank();
            page.prose(0, Tone::Strong, &format!("{what}: {name}"));
            for paragraph in text.split("\n\n") {
                page.prose(2, Tone::Plain, paragraph);
                page.blank();
            }
        }
        let others = round.reviewers.iter().filter(|seat| seat.verdict.is_some());
        others.for_each(|seat| report::pipeline_ballot(page, seat));
        let own = round.seats().find(|seat| seat.return_path == entry.return_path);
        if let Some(problem) = own.and_then(|seat| seat.agent.error.as_ref()) {
            page.prose(0, Tone::Warning, &format!("Your last answer was {problem}"));
        }
        page.blank();
    });
}

/// An empty line asks again: a stray Enter must not decide a vote.
fn vote(terminal: &Terminal) -> Result<Option<String>> {
    let approves = loop {
        let Some(answer) = terminal.ask("Do you approve? [y]es, [n]o, or [l]ater: ")? else {
            return Ok(None);
        };
        match (answer.trim().to_lowercase().as_str(), Verdict::from_word(&answer)) {
            ("y" | "yes", _) => break true,
            ("n" | "no", _) => break false,
            ("l" | "later", _) => return Ok(None),
            (_, Some(verdict)) if !answer.contains('?') => break verdict.passed(),
            _ => {}
        }
    };
    let question = "What must change? One point on each line; an empty line ends.";
    let points = if approves { Vec::new() } else { lines_until(terminal, question, "")? };
    Ok(Some(ballot(approves, &points.join("\n"))))
}

fn lines_until(terminal: &Terminal, question: &str, end: &str) -> Result<Vec<String>> {
    let (mut lines, mut prompt) = (Vec::new(), format!("{question}\n> "));
    while let Some(line) = terminal.ask(&prompt)?.filter(|line| line.trim() != end) {
        lines.push(line);
        prompt = "> ".into();
    }
    Ok(lines)
}
