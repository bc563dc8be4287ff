//! `implement mcp` through the protocol's own client library. `.ci/clients` installs it and runs these.

use serde_json::{Value, json};

use crate::harness::{Project, Ran};

/// Opens a session in this style, makes the calls in turn, and gives what the client saw.
fn session(project: &Project, style: &str, calls: &Value) -> Value {
    let mut node = project.program("node");
    node.env(
        "NODE_PATH",
        std::env::var_os("NODE_PATH").unwrap_or_default(),
    )
    .arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/clients/mcp.cjs"
    ))
    .arg(assert_cmd::cargo::cargo_bin!("implement"));
    Ran::of(node.args([style, &calls.to_string()]))
        .code(0)
        .json()
}

#[test]
#[ignore = "needs the MCP client: run .ci/clients"]
fn every_tool_works_in_both_styles_of_session() {
    for style in ["initialize", "discover"] {
        let project = Project::new();
        project.agent("if is doer; then seq 9000; exit; fi; [ -e $T/once.fixer ] || ! is fixer || { once fixer; sleep 60; }; honest");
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
                ["wait_run", {"timeout_seconds": 3}],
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
        assert!(
            results[15]["error"]
                .as_str()
                .unwrap()
                .contains("trust_checks")
        );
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
    assert_eq!(
        session(&project, "initialize", &calls)["results"][1]["status"],
        "failed"
    );
    assert_eq!(project.calls().len(), 4);
}

#[test]
#[ignore = "needs the MCP client: run .ci/clients"]
fn no_tool_runs_checks_that_a_person_has_not_allowed() {
    let project = Project::new();
    project.settings("[review]\nchecks = ['touch $T/ran']");
    let seen = session(&project, "initialize", &json!([["start_review", {}]]));
    assert!(
        seen["results"][0]["error"]
            .as_str()
            .unwrap()
            .contains("only a person")
    );
    assert!(project.calls().is_empty() && !project.top.join("ran").exists());
}
