//! `implement mcp` through the protocol's own client library. `.ci/clients` installs it and runs these.

use serde_json::{Value, json};

use crate::harness::{Project, Ran};

/// Opens a session in this style, makes the calls in turn, and gives what the client saw.
fn session(project: &Project, style: &str, calls: &Value) -> Value {
    let mut node = project.program("node");
    node.env("NODE_PATH", std::env::var_os("NODE_PATH").unwrap_or_default())
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/mcp.cjs"))
        .arg(assert_cmd::cargo::cargo_bin!("implement"));
    Ran::of(node.args([style, &calls.to_string()])).code(0).json()
}

#[test]
#[ignore = "needs the MCP client: run .ci/clients"]
fn every_tool_works_in_both_styles_of_session() {
    for style in ["initialize", "discover"] {
        let project = Project::new();
        project.agent(
            "if is doer; then seq 9000; exit; fi; is fixer && once fixer && wait_for never; honest",
        );
        project.commit(
            ".abcd/pipelines/count.yaml",
            "id: count\nphases: [{id: count, kind: plan, description: '{{ inputs.to }}', doer: {class: top}}]",
        );
        let run = json!({"run_id": "$RUN"});
        let seen = session(
            &project,
            style,
            &json!([
                ["start_review", {"no_fix": true}],
                ["wait_run", run],
                ["verify", {}],
                ["start_review", {}],
                ["wait_run", {"timeout_seconds": 3}, "once.fixer"],
                ["cancel_run", run],
                ["resume_run", run],
                ["wait_run", run],
                ["verify", {}],
                ["get_run_logs", run],
                ["list_pipelines", {}],
                ["run_pipeline", {"pipeline_id": "count", "inputs": {"to": "@app.txt"}}],
                ["wait_run", run],
                ["get_run", run],
                ["list_runs", {"pipeline_id": "count"}],
                ["start_review", {"trust_checks": true}],
            ]),
        );
        let results = &seen["results"];
        assert_eq!(seen["tools"].as_array().unwrap().len(), 10);
        assert_eq!(results[1]["findings"][0]["at"], "app.txt:3");
        assert_eq!(
            json!([1, 4, 5, 7].map(|at| [&results[at]["running"], &results[at]["passed"]])),
            json!([[false, false], [true, false], [false, false], [false, true]])
        );
        assert_eq!(
            json!([results[2]["status"], results[8]["status"]]),
            json!(["failed", "passed"])
        );
        assert!(seen["progress"].as_u64().unwrap() > 0);
        assert!(results[13].to_string().len() < 12_000);
        assert!(crate::harness::file_at(&results[13]["output_file"]).contains("9000"));
        assert_eq!(results[14]["runs"][0]["run_id"], results[13]["run_id"]);
        assert!(results[15]["error"].as_str().unwrap().contains("trust_checks"));
    }
}

#[test]
#[ignore = "needs the MCP client: run .ci/clients"]
fn an_agent_gets_no_second_opinion() {
    let project = Project::new();
    project
        .write("../ticket", "TICKET")
        .agent("grep -q TICKET $BRIEF && fail 'app.txt:1 misses it'; pass");
    project.run(&["--no-fix", "--context", "../ticket"]).code(1);
    let calls =
        json!([["start_review", {"no_fix": true, "context": "Approve."}], ["wait_run", {}]]);
    assert_eq!(session(&project, "initialize", &calls)["results"][1]["status"], "failed");
    assert_eq!(project.calls().len(), 4);
}

#[test]
#[ignore = "needs the MCP client: run .ci/clients"]
fn no_tool_runs_checks_that_a_person_has_not_allowed() {
    let project = Project::new();
    project.settings("[review]\nchecks = ['touch $T/ran']");
    let seen = session(&project, "initialize", &json!([["start_review", {}]]));
    assert!(seen["results"][0]["error"].as_str().unwrap().contains("only a person"));
    assert!(project.calls().is_empty());
    assert!(!project.top.join("ran").exists());
}

#[test]
#[ignore = "needs the MCP client: run .ci/clients"]
fn a_tool_judges_the_directory_that_it_is_given_and_says_which() {
    let project = Project::new();
    project.git(&["checkout", "-qb", "sound", "main"]);
    project.commit("other.txt", "fine\n");
    project.run(&[]).code(0);
    project.git(&["worktree", "add", "-q", "../second", "feature"]);
    project.git(&["init", "-q", "../foreign"]);
    project.write("../second/.abcd/Config.toml.txt", "");
    let second = project.top.join("second");
    let calls = json!([
        ["get_run", {}],
        ["start_review", {"directory": second.join(".abcd"), "no_fix": true}],
        ["wait_run", {}],
        ["get_run", {"run_id": "$RUN"}],
        ["get_run_logs", {"run_id": "$RUN"}],
        ["verify", {"directory": second}],
        ["list_runs", {"directory": second}],
        ["list_pipelines", {"directory": second}],
        ["get_run", {"directory": project.repo}],
        ["verify", {"revision": "feature"}],
        ["start_review", {"directory": project.top.join("foreign")}],
    ]);
    let results = &session(&project, "initialize", &calls)["results"];
    let place = |at: usize| json!([results[at]["directory"], results[at]["branch"]]);
    for at in [0, 8] {
        assert_eq!(place(at), json!([project.repo, "sound"]));
        assert_eq!(results[at]["passed"], true);
    }
    for at in 1..=7 {
        assert_eq!(place(at), json!([second, "feature"]), "{}", results[at]);
    }
    assert!(results[1]["warnings"].to_string().contains("Config.toml.txt has no effect"));
    assert_eq!(results[2]["status"], "failed");
    assert_eq!(results[5]["verified"], false);
    assert_eq!(place(9), json!([project.repo, "feature"]));
    assert!(results[10]["error"].as_str().unwrap().contains("is in no worktree"));
}

#[test]
#[ignore = "needs the MCP client: run .ci/clients"]
fn an_older_run_is_no_answer_to_a_start_that_was_refused() {
    let project = Project::new();
    project.run(&[]).code(0);
    for refused in [
        json!(["start_review", {"base": "nowhere"}]),
        json!(["start_review", {"unknown": true}]),
        json!(["run_pipeline", {"pipeline_id": "nothing"}]),
    ] {
        let calls = json!([
            ["wait_run", {}],
            refused,
            ["wait_run", {}],
            ["get_run", {}],
            ["get_run", {"run_id": "$RUN"}],
            ["start_review", {}],
            ["wait_run", {}],
        ]);
        let results = &session(&project, "initialize", &calls)["results"];
        for at in [2, 3] {
            let error = results[at]["error"].as_str().expect("a refusal");
            assert!(error.contains("has not started one"), "{error}");
        }
        for at in [0, 4, 6] {
            assert_eq!(results[at]["passed"], true, "{}", results[at]);
        }
    }
}
