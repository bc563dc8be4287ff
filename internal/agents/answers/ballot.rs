//! A person's vote. Their words are data: no line of them is read as a heading, a place or a severity.

use serde_json::json;

use crate::base::{Error, Result, Stage};
use crate::run::Verdict;

#[derive(Debug, PartialEq)]
pub struct Ballot {
    approves: bool,
    /// What must change, or the remarks that go with an approval.
    points: Vec<String>,
}

impl Ballot {
    /// `words` has one point on each line. A rejection with none would spend a round on nothing.
    pub fn new(approves: bool, words: &str) -> Result<Self> {
        let lines = words.lines().map(str::trim).filter(|line| !line.is_empty());
        let points: Vec<String> = lines.map(str::to_owned).collect();
        if !approves && points.is_empty() {
            let message = "a request for changes must say what is to change";
            return Err(Error::refused(Stage::Usage, message, "write one point on each line"));
        }
        Ok(Self { approves, points })
    }

    /// Reads a vote that was typed as one text, with the verdict on its first or its last line.
    pub fn parse(text: &str) -> Result<Self> {
        let mut lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        let is_alone = lines.len() == 1;
        let mut verdicts = Vec::new();
        if let Some(approves) = lines.last().and_then(|line| verdict_on(line, is_alone)) {
            verdicts.push(approves);
            lines.pop();
        }
        if let Some(approves) = lines.first().and_then(|line| verdict_on(line, is_alone)) {
            verdicts.push(approves);
            lines.remove(0);
        }
        verdicts.dedup();
        let has_another = lines.iter().any(|line| after_label(line).is_some());
        match verdicts[..] {
            [approves] if !has_another => Self::new(approves, &lines.join("\n")),
            _ => Err(Error::refused(
                Stage::Receipt,
                "the vote does not have one clear verdict",
                "begin or end it with the line `Verdict: APPROVE` or `Verdict: REQUEST CHANGES`",
            )),
        }
    }

    /// The vote in the form of a reviewer's typed return.
    pub fn to_return(&self) -> String {
        if self.approves {
            let notes = Some(self.points.join("\n")).filter(|notes| !notes.is_empty());
            return json!({ "notes": notes, "verdict": "pass" }).to_string();
        }
        let findings: Vec<_> =
            self.points.iter().map(|point| json!({ "severity": "high", "title": point })).collect();
        json!({ "findings": findings, "verdict": "fail" }).to_string()
    }
}

/// Whether `line` approves, if it is a verdict and nothing more. Beside other lines an approval needs
/// its label, since a sentence may have been wrapped before the word "ship".
fn verdict_on(line: &str, is_alone: bool) -> Option<bool> {
    let labelled = after_label(line);
    let word = labelled.unwrap_or(line).trim().trim_end_matches(['.', '!']).to_lowercase();
    if !word.chars().all(|c| c.is_alphabetic() || " _-".contains(c)) {
        return None;
    }
    let approves = match word.as_str() {
        "pass" => true,
        "fail" | "reject" => false,
        other => Verdict::from_word(other)?.passed(),
    };
    if approves && labelled.is_none() && !is_alone { None } else { Some(approves) }
}

fn after_label(line: &str) -> Option<&str> {
    let (label, rest) = line.split_once(':')?;
    if label.trim().eq_ignore_ascii_case("verdict") { Some(rest) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verdict_is_a_line_of_its_own_and_every_other_line_is_a_point() {
        let points = "Use Redis.\n# of retries is unbounded\nNo issues with the rest.";
        let cases = [
            ("APPROVE\r\n".to_owned(), true, ""),
            ("Nice.\n\nverdict: Approve.".to_owned(), true, "Nice."),
            (format!("{points}\nVerdict: REQUEST CHANGES"), false, points),
            (format!("Reject\n{points}"), false, points),
            ("Verdict: fail\nWe cannot\nship".to_owned(), false, "We cannot\nship"),
        ];
        for (text, approves, words) in cases {
            assert_eq!(Ballot::parse(&text).ok(), Ballot::new(approves, words).ok(), "{text}");
        }
    }

    #[test]
    fn a_vote_in_doubt_is_refused() {
        for text in [
            "",
            "approve?",
            "Do not\nship",
            "Verdict: APPROVE if you add a test",
            "Verdict: APPROVE\nToo long.\nReject",
            "Verdict: APPROVE\nVerdict: REQUEST CHANGES\nToo long.",
            "Verdict: REQUEST CHANGES",
        ] {
            assert!(Ballot::parse(text).is_err(), "{text}");
        }
    }
}
