//! Parsing the answer of a seat that does not vote: a text to be passed on, or a score.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use crate::agents::answers::without_thinking;
use crate::base::{FindingId, RunnerKind};
use crate::run::Score;

const OPENING_TAG: &str = "<document>";
const CLOSING_TAG: &str = "</document>";
const BLANKS: [char; 3] = [' ', '\t', '\r'];

/// How many opening braces are tried, from the end. It bounds the time that a flood of them takes.
const BRACES_TRIED: usize = 50;

/// A line such as `F3: duplicate of F1`. Those before a text are no part of it.
static DUPLICATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?im)^[-*` \t]*(F\d+)[*`]*: *duplicate of (F\d+)[.*` \t\r]*$")
        .expect("the pattern is fixed, and tested")
});

pub enum WorkerAnswer {
    Text(String),
    Score(Score),
}

/// What a progress line says of it.
impl fmt::Display for WorkerAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(_) => f.write_str("done"),
            Self::Score(score) => write!(f, "{score}"),
        }
    }
}

/// A model is asked to put its text between tags, since no list of words could tell a refusal from
/// an answer. A script or a person answers for whatever it returns.
pub fn must_delimit_text(runner: RunnerKind) -> bool {
    !matches!(runner, RunnerKind::Command | RunnerKind::Host)
}

/// The text that a seat wrote. `was_accepted` says that the record has it as an answer already,
/// which it stays even without tags.
pub fn parse_text(answer: &str, runner: RunnerKind, was_accepted: bool) -> Result<String, String> {
    let whole = without_thinking(answer);
    let mut text: &str = &whole;
    if must_delimit_text(runner) {
        match between_tags(text) {
            Some(inside) => text = inside,
            None if was_accepted => {}
            None => {
                return Err(format!(
                    "it has no text between a line {OPENING_TAG} and a line {CLOSING_TAG}, so it \
                     counts as a refusal"
                ));
            }
        }
    }
    while let Some(line) =
        DUPLICATE.find(text).filter(|line| text[..line.start()].trim().is_empty())
    {
        text = &text[line.end()..];
    }
    if text.trim().is_empty() {
        return Err("the answer is empty".to_owned());
    }
    Ok(text.trim().to_owned())
}

/// Each finding that a writer calls a duplicate, with its original.
pub fn named_duplicates(answer: &str) -> Vec<(FindingId, FindingId)> {
    let answer = without_thinking(answer);
    let lines = DUPLICATE.captures_iter(&answer);
    lines.filter_map(|line| Some((line[1].parse().ok()?, line[2].parse().ok()?))).collect()
}

/// From the first tag that begins a line to the last that ends one. A tag inside a sentence is only
/// talked about.
fn between_tags(text: &str) -> Option<&str> {
    let (start, _) = text.match_indices(OPENING_TAG).find(|(at, _)| {
        let before = text[..*at].trim_end_matches(BLANKS);
        before.is_empty() || before.ends_with('\n')
    })?;
    let (end, _) = text.rmatch_indices(CLOSING_TAG).find(|(at, _)| {
        let after = text[at + CLOSING_TAG.len()..].trim_start_matches(BLANKS);
        after.is_empty() || after.starts_with('\n')
    })?;
    text.get(start + OPENING_TAG.len()..end)
}

/// The last JSON object in `answer` that holds all four figures, whatever stands around it.
pub fn parse_score(answer: &str) -> Result<Score, String> {
    let text = without_thinking(answer).to_lowercase();
    for (start, _) in text.rmatch_indices('{').take(BRACES_TRIED) {
        let mut objects = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        if let Some(Ok(object)) = objects.next()
            && let Some(score) = score_in(&object)
        {
            return Ok(score);
        }
    }
    Err("it has no JSON object with completeness, accuracy, balance and actionability, each a \
         number from 1 to 10"
        .into())
}

fn score_in(object: &Map<String, Value>) -> Option<Score> {
    Some(Score {
        completeness: figure(object.get("completeness")?)?,
        accuracy: figure(object.get("accuracy")?)?,
        balance: figure(object.get("balance")?)?,
        actionability: figure(object.get("actionability")?)?,
    })
}

/// A number from 1 to 10, written as `8`, `"8"` or `{"score": 8}`.
fn figure(value: &Value) -> Option<f64> {
    let number = match value.get("score").unwrap_or(value) {
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_f64(),
    };
    number.filter(|number| (1.0..=10.0).contains(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_text_is_what_stands_between_its_tags() {
        let cases = [
            ("Sure.\n<document>\ntext\n</document>\nDone.", Some("text")),
            ("  <document>a\n</document> b\nc</document>\r\n", Some("a\n</document> b\nc")),
            ("I cannot put it in <document> tags </document>", None),
            ("<document>\ncut off", None),
            ("<document>\n \n</document>", None),
            ("I refuse.", None),
        ];
        for (answer, expected) in cases {
            let parsed = parse_text(answer, RunnerKind::Http, false);
            assert_eq!(parsed.ok().as_deref(), expected, "{answer}");
        }
    }

    #[test]
    fn a_script_and_an_accepted_answer_need_no_tags() {
        assert_eq!(parse_text(" text\n", RunnerKind::Command, false).unwrap(), "text");
        assert_eq!(parse_text(" text\n", RunnerKind::Http, true).unwrap(), "text");
    }

    #[test]
    fn a_score_is_four_figures_in_range_wherever_they_stand() {
        let plain = r#"{"completeness": 8, "accuracy": 7.5, "balance": 6, "actionability": 10}"#;
        for text in [
            plain.to_owned(),
            format!("Here {{it}} is:\n```json\n{plain}\n```\nThanks."),
            format!("<think>{}</think>{{\"scores\": {plain}}}", plain.replace('8', "2")),
            plain.replace("8", "{\"score\": \"8\"}").replace("acc", "Acc"),
        ] {
            let score = parse_score(&text).unwrap();
            assert_eq!((score.completeness, score.accuracy), (8.0, 7.5), "{text}");
        }
        for text in ["", "8, 7, 6, 10", &plain.replace("10", "11"), &plain.replace("balance", "b")]
        {
            assert!(parse_score(text).is_err(), "{text}");
        }
    }
}
