//! Calibration by finding, the choice of cases, and calibration through a host.

use serde_json::{Value, json};

use crate::harness::{Project, Ran, file_at, put};

fn write_cases(project: &Project, cases: impl IntoIterator<Item = Value>) {
    let lines: String = cases.into_iter().map(|case| format!("{case}\n")).collect();
    project.write("../cases.jsonl", lines);
}

fn claim(number: usize, label: &str) -> Value {
    json!({"name": format!("{label}{number}"), "label": label, "claim": {"file": "a", "line": 1, "text": "Wrong."},
           "before": {}, "after": {"a": format!("is-{label} {number}\n")}})
}

fn counts(score: &Value) -> Value {
    json!([score["matched"], score["reported"], score["expected"]])
}

const CORPUS: [&str; 2] = ["--corpus", "../cases.jsonl"];

#[test]
fn each_reviewer_and_the_set_are_scored_by_finding_at_each_level() {
    let project = Project::new();
    project.commit("app.txt", "line\n".repeat(60));
    let defect = |line, end: u32| json!({"file": "app.txt", "line": line, "end_line": end, "text": "Wrong."});
    let case = json!({"name": "pr", "repo": "repo", "base": "main", "head": "feature", "defects": [defect(5, 10), defect(30, 30)]});
    write_cases(&project, [case]);
    project.agent("[ $INDEX = 0 ] && typed fail high:app.txt:13:A medium:app.txt:50:B; typed fail low:app.txt:31:C high:app.txt:51:B");
    let mut elsewhere = project.command(&[
        "calibrate",
        "--reviewers",
        "top,below",
        "--corpus",
        "../cases.jsonl",
        "--json",
    ]);
    let result = Ran::of(elsewhere.current_dir(project.top.join("home"))).code(0).json();

    let set = &result["set"];
    let scores = [&result["reviewers"][0], &result["reviewers"][1], set];
    assert_eq!(
        json!(scores.map(|score| counts(&score["findings"]))),
        json!([[1, 2, 2], [1, 2, 2], [2, 3, 2]])
    );
    assert_eq!(
        json!(scores.map(|score| counts(&score["findings_by_block_on"]["high"]))),
        json!([[1, 1, 2], [0, 1, 2], [1, 2, 2]])
    );
    assert_eq!(set["findings"]["f1"], json!({"value": 0.8, "low": 0.8, "high": 0.8}));
    project
        .run(&[&["calibrate", "--reviewers", "top"][..], &CORPUS].concat())
        .code(0)
        .prints("F1")
        .prints("generous");
}

#[test]
fn a_corpus_that_no_judge_could_pass_is_refused_or_sampled_before_any_call() {
    let project = Project::new();
    project.agent("grep -q is-bad a && echo 'F1: keep' || echo 'F1: strike - it cannot happen'");
    let judge = [&["calibrate", "--judge", "top"][..], &CORPUS].concat();
    let copy = |number: usize| {
        let mut case = claim(0, ["bad", "good"][number % 2]);
        case["name"] = json!(format!("copy{number}"));
        case
    };
    write_cases(&project, (0..40).map(copy));
    assert!(project.refused(&judge, "corpus").contains("has 2 cases"));
    write_cases(
        &project,
        (0..50).map(|number| claim(number, if number < 11 { "bad" } else { "good" })),
    );
    assert!(project.refused(&judge, "corpus").contains("--sample 22"));
    let result = project.json(&[&judge[..], &["--sample", "20"]].concat(), 0);
    assert_eq!(json!([result["bad"], result["good"], project.calls().len()]), json!([10, 10, 20]));
}

/// What an accurate judge says of the case that a host was handed.
fn ruling(entry: &Value) -> &'static str {
    let code = file_at(&json!(format!("{}/a", entry["worktree"].as_str().unwrap())));
    assert!(file_at(&entry["brief"]).contains(code.trim()));
    if code.contains("bad") { "F1: keep" } else { "F1: strike - it cannot happen" }
}

#[test]
fn a_host_answers_a_calibration_step_by_step() {
    let project = Project::new();
    write_cases(&project, (0..20).map(|number| claim(number, ["bad", "good"][number % 2])));
    let step =
        [&["step", "calibrate", "--judge", "top", "--sub-agents", "2"][..], &CORPUS].concat();
    let receive = |entry: &Value, answer: &str| {
        let path = entry["return"].as_str().unwrap();
        put(path.as_ref(), answer);
        project.run(&["receipt", path, "--cost-usd", "0.5"]).code(0);
    };

    // Two cases are out at once. One answer is unreadable, so that case is handed out again.
    let first = project.json(&step, 0)["handed"].take();
    let second = project.json(&step, 0)["handed"].take();
    assert_eq!(project.json(&step, 0)["handed"], Value::Null);
    receive(&first, "Hmm.");
    receive(&second, ruling(&second));
    project.run(&["receipt", second["return"].as_str().unwrap()]).code(2);

    let mut result = project.json(&step, 0);
    while result["status"] == "awaiting" {
        receive(&result["handed"], ruling(&result["handed"]));
        result = project.json(&step, 0);
    }
    assert_eq!(
        json!([result["passed"], result["spent"]["calls"], result["cost_usd"]]),
        json!([true, 21, 10.5])
    );
    assert!(project.calls().is_empty());
    // The host's word vouches only for the host's judge.
    project.refused(&["--judge", "top"], "review");
    project.run(&["step", "--judge", "top"]).code(0);
}
