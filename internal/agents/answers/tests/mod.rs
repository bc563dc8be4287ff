//! The readers against the sample cases, and the helpers that the tables of further cases use.

mod findings;
mod properties;
mod reports;
mod verdicts;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::returns::Unreadable;
use super::*;
use crate::base::{FindingId, Location, Severity};

macro_rules! fixture {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/returns/", $name))
    };
}

fn context() -> ReturnContext<'static> {
    static TREE: LazyLock<BTreeSet<String>> =
        LazyLock::new(|| fixture!("tree.txt").lines().map(str::to_owned).collect());
    ReturnContext {
        tree: &*TREE,
        checkout: Some(Path::new("/home/user/project")),
        brief: "",
        patch_code: None,
        block_on: Severity::Medium,
        words: Words::VOTE,
    }
}

fn read(text: &str) -> Result<Return, Unreadable> {
    read_return(text, &[], &context())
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
    let mut wrong = Vec::new();
    for (text, expected) in cases {
        let got = reader(text);
        if got != expected {
            wrong.push(format!("{text:?}\n    expected {expected:?}, got {got:?}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

fn cases(lines: &str) -> impl Iterator<Item = Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn sample_returns() {
    for case in cases(fixture!("reviews.jsonl")) {
        let text = case["text"].as_str().unwrap();
        let name = &case["name"];
        assert_eq!(outcome(text), case["verdict"], "{name}");
        if case["verdict"] != "fail" {
            continue;
        }
        let mut places = Vec::new();
        for finding in read(text).unwrap().findings {
            if let Some(at) = finding.at {
                places.push(json!({"file": at.file, "line": at.line, "in_tree": finding.in_tree}));
            }
        }
        assert_eq!(Value::from(places), case["findings"], "{name}");
    }
}

#[test]
fn sample_reports() {
    for case in cases(fixture!("fix-reports.jsonl")) {
        let mut findings: Vec<(FindingId, Location)> = Vec::new();
        for finding in case["findings"].as_array().unwrap() {
            let id = finding["id"].as_str().unwrap().parse().unwrap();
            findings.push((id, serde_json::from_value(finding.clone()).unwrap()));
        }
        let mut statuses = json!({});
        for (id, answer) in read_report(case["text"].as_str().unwrap(), &findings) {
            statuses[id.to_string()] = format!("{:?}", answer.status).to_lowercase().into();
        }
        assert_eq!(statuses, case["expect"], "{}", case["name"]);
    }
}
