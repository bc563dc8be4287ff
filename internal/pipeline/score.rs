//! Reading a scorer's JSON.

use serde_json::{Map, Value};

use super::ask::Entry;
use crate::agents::answers::without_thinking;
use crate::run::{Contribution, Score};

/// How many opening braces are tried, from the end. It bounds the time that a flood of them takes.
const TRIES: usize = 50;

impl Entry for Score {
    fn enter(&self, seat: &mut Contribution) {
        seat.score = Some(*self);
    }
}

/// The last JSON object in `text` that holds all four figures, whatever stands around it.
pub fn read(text: &str) -> Result<Score, String> {
    let text = without_thinking(text).to_lowercase();
    let object_at = |(start, _)| {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        values.next()?.ok()
    };
    let objects = text.rmatch_indices('{').take(TRIES).filter_map(object_at);
    objects.filter_map(|object| score(&object)).next().ok_or_else(|| {
        "it has no JSON object with completeness, accuracy, balance and actionability, each a \
         number from 1 to 10"
            .into()
    })
}

fn score(object: &Map<String, Value>) -> Option<Score> {
    let figure = |name: &str| {
        let value = object.get(name)?;
        let value = value.get("score").unwrap_or(value);
        let number = (value.as_f64()).or_else(|| value.as_str()?.trim().parse().ok())?;
        (1.0..=10.0).contains(&number).then_some(number)
    };
    Some(Score {
        completeness: figure("completeness")?,
        accuracy: figure("accuracy")?,
        balance: figure("balance")?,
        actionability: figure("actionability")?,
    })
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn a_score_is_four_figures_in_range_wherever_they_stand() {
        let plain = r#"{"completeness": 8, "accuracy": 7.5, "balance": 6, "actionability": 10}"#;
        for text in [
            plain.to_owned(),
            format!("Here {{it}} is:\n```json\n{plain}\n```\nThanks."),
            format!("<think>{}</think>{{\"scores\": {plain}}}", plain.replace('8', "2")),
            plain.replace("8", "{\"score\": \"8\"}").replace("acc", "Acc"),
        ] {
            let score = read(&text).unwrap();
            assert_eq!((score.completeness, score.accuracy), (8.0, 7.5), "{text}");
        }
        for text in ["", "8, 7, 6, 10", &plain.replace("10", "11"), &plain.replace("balance", "b")]
        {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
