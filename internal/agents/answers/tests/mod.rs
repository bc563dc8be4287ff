//! The readers against the sample cases, and the helpers that the tables of further cases use.

mod answers;
mod findings;
mod properties;
mod verdicts;

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::*;
use crate::agents::answers::{Unreadable, Words};
use crate::base::{FindingId, Location, Severity};

macro_rules! fixture {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/returns/", $name))
    };
}

fn asked<T>(read: impl FnOnce(Asked) -> T) -> T {
    let tree: BTreeSet<String> = fixture!("tree.txt").lines().map(Into::into).collect();
    read(Asked {
        tree: &tree,
        checkout: Some(Path::new("/home/user/project")),
        brief: "",
        patch_code: None,
        block_on: Severity::Medium,
        words: Words::VOTE,
    })
}

fn read(text: &str) -> Result<Return, Unreadable> {
    asked(|asked| read_return(text, &[], &asked))
}

fn earlier(text: &str) -> EarlierAnswer {
    EarlierAnswer { text: text.to_owned(), call_failed: false }
}

fn named(result: Result<Return, Unreadable>) -> String {
    match result {
        Ok(found) if found.verdict.passed() => "pass".into(),
        Ok(_) => "fail".into(),
        Err(_) => "unreadable".into(),
    }
}

fn outcome(text: &str) -> String {
    named(read(text))
}

/// Runs every case, so that one failure lists all the texts that were misread.
#[track_caller]
fn check<'a>(cases: impl IntoIterator<Item = (&'a str, &'a str)>, reader: impl Fn(&str) -> String) {
    let misread = |(text, expected)| {
        let got = reader(text);
        (got != expected).then(|| format!("{text:?}\n    expected {expected:?}, got {got:?}"))
    };
    let wrong: Vec<String> = cases.into_iter().filter_map(misread).collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

fn cases(lines: &str) -> impl Iterator<Item = Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn sample_returns() {
    for case in cases(fixture!("reviews.jsonl")) {
        let (text, name) = (case["text"].as_str().unwrap(), &case["name"]);
        assert_eq!(outcome(text), case["verdict"], "{name}");
        if case["verdict"] == "fail" {
            let points = read(text).unwrap().findings.into_iter();
            let found = points.filter_map(|it| {
                it.at.map(|at| json!({"file": at.file, "line": at.line, "in_tree": it.in_tree}))
            });
            assert_eq!(found.collect::<Value>(), case["findings"], "{name}");
        }
    }
}

#[test]
fn sample_reports() {
    for case in cases(fixture!("fix-reports.jsonl")) {
        let given = |f: &Value| {
            (f["id"].as_str().unwrap().parse().unwrap(), serde_json::from_value(f.clone()).unwrap())
        };
        let findings: Vec<(FindingId, Location)> =
            case["findings"].as_array().unwrap().iter().map(given).collect();
        let answers = read_report(case["text"].as_str().unwrap(), &findings).into_iter();
        let statuses: Value = answers
            .map(|(id, answer)| (id.to_string(), format!("{:?}", answer.status).to_lowercase()))
            .collect();
        assert_eq!(statuses, case["expect"], "{}", case["name"]);
    }
}
