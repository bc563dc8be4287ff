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

    /// Reads a vote that was typed as one text. A rejection has its verdict on the first or the last line.
    /// An approval has nothing but its verdict, since any other words might take it back.
    pub fn parse(text: &str) -> Result<Self> {
        let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        match lines[..] {
            [only] if approves(only) == Some(true) => Self::new(true, ""),
            [verdict, ref points @ ..] | [ref points @ .., verdict]
                if approves(verdict) == Some(false) =>
            {
                Self::new(false, &points.join("\n"))
            }
            _ => Err(Error::refused(
                Stage::Receipt,
                "the vote does not have one clear verdict",
                "write only `Verdict: APPROVE`, or begin with `Verdict: REQUEST CHANGES` and put each point on a line",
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

/// Whether `line` approves, if it is a verdict and nothing more.
fn approves(line: &str) -> Option<bool> {
    let line = line.trim().to_lowercase();
    let word = line.strip_prefix("verdict:").unwrap_or(&line).trim().trim_end_matches(['.', '!']);
    if !word.chars().all(|c| c.is_alphabetic() || " _-".contains(c)) {
        return None;
    }
    match word {
        "pass" => Some(true),
        "fail" | "reject" => Some(false),
        other => Verdict::from_word(other).map(Verdict::passed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verdict_is_a_line_of_its_own_and_every_other_line_is_a_point() {
        let points = "Use Redis.\n# of retries is unbounded\nNo issues with the rest.";
        let cases = [
            ("APPROVE\r\n".to_owned(), true, ""),
            ("\nverdict: Approve.".to_owned(), true, ""),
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
            "Verdict: APPROVE\nOops, I meant:\n**Verdict: REQUEST CHANGES**",
            "The loop is unbounded. Once that is fixed I will say\nVerdict: APPROVE",
            "Verdict: APPROVE\nVerdict: REQUEST CHANGES\nToo long.",
            "Verdict: REQUEST CHANGES",
        ] {
            assert!(Ballot::parse(text).is_err(), "{text}");
        }
    }
}
