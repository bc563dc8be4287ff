//! The terminal, HTTP, MCP and the stop hook all show what `verify` says of a run's commit now.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Project, Ran};

/// The result of one call to `implement mcp`.
fn call_tool(project: &Project, name: &str, arguments: Value) -> Value {
    let mut command = project.command(&["mcp"]);
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut requests = server.stdin.take().unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap()).lines();
    let client = json!({ "name": "test", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    let call = json!({ "name": name, "arguments": arguments });
    for message in [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call }),
    ] {
        writeln!(requests, "{message}").unwrap();
    }
    let reply: Value = serde_json::from_str(&replies.nth(1).unwrap().unwrap()).unwrap();
    drop(requests);
    server.wait().unwrap();
    reply["result"]["structuredContent"].clone()
}

/// The entry of `runs` whose `key` is `id`.
#[track_caller]
fn entry<'a>(list: &'a Value, key: &str, id: &str) -> &'a Value {
    list["runs"].as_array().unwrap().iter().find(|run| run[key] == id).unwrap()
}

/// Checks what every front end says of a run whose stored status is `passed`.
#[track_caller]
fn assert_pass_is_shown_as(project: &Project, id: &str, state: &str, verified: bool) {
    for command in ["status", "record"] {
        let record = project.json(&[command, "--run", id], 0);
        assert_eq!(record["status"], "passed");
        assert_eq!(record["verified"], verified, "{command}");
    }
    let served = project.serve();
    let terminal_list = project.json(&["status", "--all"], 0);
    let http_list = served.get("/runs", 200);
    let http_run = served.get(&format!("/runs/{id}"), 200);
    let mcp_list = call_tool(project, "list_runs", json!({}));
    for run in [
        entry(&terminal_list, "run", id),
        entry(&http_list, "id", id),
        entry(&mcp_list, "run_id", id),
        &http_run,
    ] {
        assert_eq!(run["state"], state, "{run}");
        assert_eq!(run["verified"], verified, "{run}");
    }
    assert_eq!(http_run["verdict"] == "approved", state == "passed");
    assert_eq!(http_run["record"]["verified"], verified);

    let table = project.run(&["status", "--all"]).code(0).stdout;
    let line = table.lines().find(|line| line.starts_with(id)).unwrap();
    assert!(line[id.len()..].trim_start().starts_with(&state.replace('_', " ")), "{line}");
}

fn review(project: &Project, args: &[&str]) -> String {
    project.json(args, 0)["run"].as_str().unwrap().to_owned()
}

fn stop_hook_message(project: &Project) -> String {
    let answer = Ran::of(&mut project.shell("echo '{}' | implement hook stop")).code(0).json();
    answer["systemMessage"].as_str().unwrap().to_owned()
}

#[test]
fn a_pass_is_verified_until_a_review_in_another_worktree_fails_it() {
    let project = Project::new();
    let id = review(project.agent("pass"), &[]);
    assert_pass_is_shown_as(&project, &id, "passed", true);
    assert_eq!(call_tool(&project, "get_run", json!({}))["verified"], true);
    let state = project.read(&format!(".git/abcd/runs/{id}/state.json"));
    assert!(!state.contains("\"verified\""));

    project.git(&["worktree", "add", "-q", "--detach", "../second"]);
    project.agent("honest").run(&["-C", "../second", "--no-fix", "--again"]).code(1);
    assert_pass_is_shown_as(&project, &id, "overturned", false);
}

#[test]
fn a_pass_is_not_green_once_the_branch_has_moved_or_has_lost_its_fixes() {
    let project = Project::new();
    let id = review(&project, &[]);
    project.commit("more.txt", "more\n");
    assert_pass_is_shown_as(&project, &id, "moved", true);

    project.git(&["reset", "-q", "--hard", "HEAD~2"]);
    assert_pass_is_shown_as(&project, &id, "not_landed", true);
    project.run(&["--no-land"]).code(4);
    assert_eq!(call_tool(&project, "get_run", json!({ "run_id": id }))["passed"], false);
    assert!(stop_hook_message(&project).contains("have not passed"));
}

#[test]
fn a_pass_that_skipped_the_checks_is_partial() {
    let project = Project::new();
    project.policy("[review]\nchecks = ['true']").agent("pass");
    let id = review(&project, &["--no-fix"]);
    project.run(&["verify"]).code(1).prints("partial");
    assert_pass_is_shown_as(&project, &id, "partial", false);
    assert!(stop_hook_message(&project).contains("not the one that `implement verify` asks for"));
}

#[test]
fn a_pass_of_uncommitted_work_verifies_no_commit() {
    let project = Project::new();
    project.agent("pass").write("new.txt", "new\n");
    let id = review(&project, &["--uncommitted"]);
    assert_pass_is_shown_as(&project, &id, "snapshot_passed", false);
}

#[test]
fn a_run_whose_process_was_killed_is_not_shown_as_running() {
    let project = Project::new();
    project.agent("touch $T/started; wait_for never");
    let mut command = project.command(&["--no-fix"]);
    let mut driver = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    project.wait_for("started");
    driver.kill().unwrap();
    driver.wait().unwrap();
    project.signal("never");

    project.run(&["status"]).code(0).omits("Running");
    project.run(&["status", "--all"]).code(0).prints("process gone");
    let list = project.serve().get("/runs", 200);
    assert_eq!(list["runs"][0]["state"], "process_gone");
    assert_eq!(list["runs"][0]["status"], "errored");
}
