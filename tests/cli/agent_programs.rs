//! The built-in agents when something about them is broken, played by scripts. `tests/contract/` has
//! the real ones.

use serde_json::{Value, json};

use crate::harness::{Project, Ran, put};

const PASS: &str = r#"{"analysis": "It reads well.", "verdict": "pass"}"#;
const MEDIUM_FINDING: &str = r#"{"findings": [{"file": "app.txt", "line": 3, "severity": "medium",
    "title": "It drops a row"}], "verdict": "fail"}"#;

/// A project whose one reviewer is `runner`, played by the shell code `body`.
fn reviewed_by(runner: &str, version: &str, body: &str) -> Project {
    let project = Project::new();
    let program = project.top.join("program");
    let script =
        format!("#!/bin/sh\n[ \"$1\" = --version ] && exec echo {runner} {version}\n{body}\n");
    project.script(&program, &script);
    project.machine(&format!(
        "[review]\nroles = ['ruthless-reviewer']\nreviewers = ['middle']\n\
         [models.classes]\nmiddle = 'agent/m'\n\
         [providers.agent]\nrunner = '{runner}'\ncommand = ['{}']",
        program.display()
    ));
    project
}

/// A gemini that goes through `calls`: for each, the statuses of its tool calls and then its answer.
fn gemini(calls: &[(&[&str], &str)]) -> Project {
    let body = r#"echo call >> "$T/calls"; cat "$T/events-$(grep -c . "$T/calls")""#;
    let project = reviewed_by("gemini", "0.72.0", body);
    for (number, (statuses, answer)) in (1..).zip(calls) {
        let mut events = Vec::new();
        for status in *statuses {
            let error = json!({"message": "Permission denied"});
            events.push(json!({"type": "tool_result", "status": status, "error": error}));
        }
        events.push(json!({"type": "message", "role": "assistant", "content": answer}));
        events.push(json!({"type": "result", "status": "success", "stats": {"models": {"m": {}}}}));
        let lines: Vec<String> = events.iter().map(Value::to_string).collect();
        put(&project.top.join(format!("events-{number}")), lines.join("\n"));
    }
    project
}

fn reviewer(record: &Value) -> &Value {
    &record["rounds"][0]["reviewers"][0]
}

#[track_caller]
fn assert_no_verdict(project: &Project, words: &str) {
    let record = project.json(&["--no-fix"], 4);
    let error = reviewer(&record)["error"].as_str().unwrap();
    assert!(error.contains(words), "{error}");
}

#[test]
fn an_agent_whose_every_tool_call_failed_has_not_passed_until_it_is_asked_again() {
    let project = gemini(&[(&["error", "error"], PASS), (&["error", "success"], PASS)]);
    assert_no_verdict(&project, "Permission denied");
    assert_eq!(project.calls().len(), 1);
    project.run(&["verify"]).code(1);

    project.run(&["--no-fix"]).code(0);
}

#[test]
fn restating_an_answer_does_not_make_up_for_failed_tools() {
    let project = gemini(&[(&["error"], "It looks fine to me."), (&[], PASS)]);
    assert_no_verdict(&project, "Permission denied");
}

#[test]
fn an_object_in_a_fence_of_reasoning_is_no_pass() {
    for answer in [
        format!("```thinking\n{PASS}\n```"),
        format!("~~~Reasoning\nPerhaps:\n{PASS}"),
        format!("```thinking {PASS}```"),
        format!("````scratchpad\n```json\n{PASS}\n```"),
    ] {
        assert_no_verdict(&gemini(&[(&[], &answer), (&[], &answer)]), "reasoning");
    }
    for answer in [
        format!("```thinking\nLet me see.\n```\n{PASS}"),
        format!("```rust\nmain()\n```\n```JSON\n{PASS}\n```"),
        format!("```json {PASS}```"),
    ] {
        gemini(&[(&[], &answer)]).run(&["--no-fix"]).code(0);
    }
}

#[test]
fn a_codex_whose_sandbox_cannot_start_is_not_called() {
    let body = "[ \"$1\" = exec ] && echo call >> \"$T/calls\"\n\
                echo 'bwrap: loopback: Failed RTM_NEWADDR' >&2; exit 1";
    let project = reviewed_by("codex", "0.177.3", body);
    project.run(&["doctor"]).code(2).prints("RTM_NEWADDR").prints("sysctl");
    assert_no_verdict(&project, "sysctl");
    assert!(project.calls().is_empty());
}

#[test]
fn an_agent_that_is_too_old_to_be_confined_is_not_called() {
    for (runner, version) in [("codex", "0.166.0-alpha.2"), ("gemini", "0.40.1")] {
        let project = reviewed_by(runner, version, r#"echo call >> "$T/calls""#);
        project.run(&["doctor"]).code(2).prints("too old");
        assert_no_verdict(&project, "npm install -g");
        assert!(project.calls().is_empty());
    }
}

#[test]
fn reviewers_are_given_the_gemini_md_of_the_base() {
    let project = Project::new();
    project.commit("GEMINI.md", "Every query has a limit.\n");
    project.git(&["branch", "-f", "main"]);
    project.commit("app.txt", "changed\n");
    project.run(&["--no-fix"]).code(0);
    let brief = project.brief("ruthless-reviewer", 0, 1);
    assert!(brief.contains("Every query has a limit."), "{brief}");
}

#[test]
fn doctor_fails_for_a_class_that_only_escalation_or_a_path_rule_uses() {
    let project = Project::new();
    project.machine(
        "[models.classes]\nmiddle = 'stub/m'\nbelow = 'stub/b'\ntop = 'absent/t'\n\
         [providers.absent]\nrunner = 'command'\ncommand = ['no-such-program']",
    );
    project.run(&["doctor"]).code(0);
    for settings in [
        "[review]\nescalate = 'top'",
        "[[review.paths]]\nmatch = ['auth/**']\nadd = { security-reviewer = 'top' }",
    ] {
        project.settings(settings);
        project.run(&["doctor"]).code(2).prints("no-such-program");
    }
}

#[test]
fn doctor_does_not_speak_of_the_key_of_an_agent_that_is_not_installed() {
    let project = Project::new();
    std::fs::remove_file(project.machine_file()).unwrap();
    let mut doctor = project.command(&["doctor"]);
    Ran::of(doctor.env("PATH", project.path_with_only_git()))
        .code(2)
        .prints("not installed")
        .omits("ANTHROPIC_API_KEY");
}

#[test]
fn an_earlier_failure_stands_when_the_schema_was_rejected() {
    let body = r#"case "$*" in *--json-schema*) echo 'unknown option --json-schema' >&2; exit 1;; esac
        cat "$T/events""#;
    let project = reviewed_by("claude", "2.1.358", body);
    let events = [
        json!({"type": "assistant", "message": {"content": [{"text": MEDIUM_FINDING}]}}),
        json!({"type": "user", "message": {"content": [{"type": "tool_result"}]}}),
        json!({"type": "result", "is_error": false, "result": PASS}),
    ];
    let lines = events.map(|event| event.to_string());
    put(&project.top.join("events"), lines.join("\n"));
    project.run(&["--no-fix"]).code(1);
}
