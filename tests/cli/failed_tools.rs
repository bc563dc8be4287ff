//! A reviewer whose every tool call failed has seen nothing, so no dismissal makes it an approval.

use serde_json::{Value, json};

use crate::harness::{Project, put};

const PASS: &str = r#"{"analysis": "It reads well.", "verdict": "pass"}"#;
const FAIL: &str = r#"{"findings": [{"file": "app.txt", "line": 3, "severity": "medium",
    "title": "It drops a row"}], "verdict": "fail"}"#;

/// A project whose one reviewer is a gemini, played by a script.
fn project() -> Project {
    let project = Project::new();
    let program = project.top.join("program");
    project.script(
        &program,
        "#!/bin/sh\n[ \"$1\" = --version ] && exec echo gemini 0.72.0\ncat \"$T/events\"\n",
    );
    project.machine(&format!(
        "[review]\nroles = ['ruthless-reviewer']\nreviewers = ['middle']\n\
         [models.classes]\nmiddle = 'agent/m'\n\
         [providers.agent]\nrunner = 'gemini'\ncommand = ['{}']",
        program.display()
    ));
    project
}

/// From now on the reviewer makes one tool call, which ends with `status`, and then says `answer`.
fn reviewer_says(project: &Project, status: &str, answer: &str) {
    let events = [
        json!({"type": "tool_result", "status": status, "error": {"message": "Permission denied"}}),
        json!({"type": "message", "role": "assistant", "content": answer}),
        json!({"type": "result", "status": "success", "stats": {"models": {"m": {}}}}),
    ];
    put(&project.top.join("events"), events.map(|event| event.to_string()).join("\n"));
}

fn reviewer(record: &Value) -> &Value {
    &record["rounds"][0]["reviewers"][0]
}

#[test]
fn failing_only_on_a_dismissed_finding_is_no_approval() {
    let project = project();
    reviewer_says(&project, "success", FAIL);
    project.run(&["--no-fix"]).code(1);
    project.run(&["dismiss", "F1", "--reason", "It is meant so."]).code(0);
    project.commit("other.txt", "Nobody has read this.\n");

    reviewer_says(&project, "error", FAIL);
    let record = project.json(&["--no-fix"], 4);
    let error = reviewer(&record)["error"].as_str().unwrap();
    assert!(error.contains("every tool call failed: Permission denied"), "{error}");
    project.run(&["verify"]).code(1);

    reviewer_says(&project, "success", PASS);
    project.run(&["--no-fix"]).code(0);
}

#[test]
fn its_findings_are_kept_when_it_is_asked_again() {
    let project = project();
    reviewer_says(&project, "error", FAIL);
    project.run(&["--no-fix"]).code(4);

    reviewer_says(&project, "success", PASS);
    let record = project.json(&["--no-fix"], 1);
    assert_eq!(reviewer(&record)["findings"][0]["title"], "It drops a row");
}

#[test]
fn a_finding_that_does_not_block_is_no_pass_either() {
    let project = project();
    project.settings("[review]\nblock_on = 'high'");
    reviewer_says(&project, "error", FAIL);
    project.run(&["--no-fix"]).code(4);
}
