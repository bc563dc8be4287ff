//! Every front end shows what `verify` says of a run's commit now, whatever the run has stored.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::harness::served::Served;
use crate::harness::{Project, Ran, put};

/// A session with `implement mcp`.
struct McpSession {
    server: Child,
    answers: BufReader<ChildStdout>,
    requests: u32,
}

impl McpSession {
    fn open(project: &Project) -> Self {
        let mut command = project.command(&["mcp"]);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap());
        let mut session = Self { server, answers, requests: 0 };
        let client = json!({"name": "test", "version": "1"});
        session.request(
            "initialize",
            &json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
        );
        session.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        session
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: &Value) -> Value {
        self.requests += 1;
        let id = self.requests;
        self.send(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        loop {
            let mut line = String::new();
            self.answers.read_line(&mut line).unwrap();
            let message: Value = serde_json::from_str(&line).unwrap();
            if message["id"] == id {
                return message["result"].clone();
            }
        }
    }

    fn call(&mut self, tool: &str, arguments: &Value) -> Value {
        self.request("tools/call", &json!({"name": tool, "arguments": arguments}))
    }
}

impl Drop for McpSession {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// The terminal, the reports, HTTP and MCP, on one project.
pub struct FrontEnds<'a> {
    project: &'a Project,
    served: Served,
    mcp: McpSession,
}

impl<'a> FrontEnds<'a> {
    pub fn open(project: &'a Project) -> Self {
        Self { project, served: project.serve(), mcp: McpSession::open(project) }
    }

    /// What each front end that writes for a person says of `run`.
    fn texts(&self, run: &str) -> Vec<(&'static str, String)> {
        let print =
            |args: &[&str]| self.project.run(&[args, &["--run", run]].concat()).code(0).stdout;
        let page = self.served.get(&format!("/runs/{run}/page"), 200);
        vec![
            ("status", print(&["status"])),
            ("Markdown", print(&["record", "--format", "markdown"])),
            ("HTML", print(&["record", "--format", "html"])),
            ("SARIF", print(&["record", "--format", "sarif"])),
            ("the page", page["body"].as_str().unwrap().to_owned()),
        ]
    }

    /// Checks that all of them call `run` passed or that none does, and that each one which says whether
    /// its commit is verified agrees with `verify`.
    #[track_caller]
    pub fn assert_passed(&mut self, run: &str, is_passed: bool) {
        let project = self.project;
        for (front_end, text) in self.texts(run) {
            assert_eq!(has_passed_headline(&text), is_passed, "{front_end}: {text}");
        }

        let list = project.run(&["status", "--all"]).code(0).stdout;
        let row = list.lines().find(|row| row.contains(run)).unwrap();
        let state = row.split("  ").filter(|cell| !cell.is_empty()).nth(1).unwrap();
        assert_eq!(state.trim().eq_ignore_ascii_case("passed"), is_passed, "{row}");

        let over_http = self.served.get(&format!("/runs/{run}"), 200);
        let listed_over_http = entry(&self.served.get("/runs", 200), "id", run);
        for answer in [&over_http, &listed_over_http] {
            assert_eq!(answer["verdict"] == "approved", is_passed, "{answer}");
        }
        let runs_over_mcp = self.mcp.call("list_runs", &json!({}));
        let listed_over_mcp = entry(&runs_over_mcp["structuredContent"], "run_id", run);
        assert_eq!(listed_over_mcp["state"] == "passed", is_passed, "{listed_over_mcp}");
        let result = self.mcp.call("get_run", &json!({"run_id": run}));
        let mut answers = vec![over_http, listed_over_http];
        if listed_over_mcp["state"] == "overturned" {
            assert_eq!(result["isError"], true, "{result}");
        } else {
            assert_eq!(result["structuredContent"]["passed"], is_passed, "{result}");
            answers.push(result["structuredContent"].clone());
        }
        answers.push(listed_over_mcp);

        let status = project.json(&["status", "--run", run], 0);
        let is_verified =
            project.run(&["verify", status["head"].as_str().unwrap()]).exit == Some(0);
        assert!(is_verified || !is_passed, "`verify` refuses what has passed: {status}");
        answers.push(status);
        answers.push(project.run(&["record", "--run", run]).code(0).json());
        answers.push(entry(&project.json(&["status", "--all"], 0), "run", run));
        for answer in answers {
            assert!(answer["verified"].is_boolean(), "{answer}");
            assert!(is_verified || answer["verified"] == false, "{answer}");
            assert!(!is_passed || answer["verified"] == true, "{answer}");
        }
    }

    /// Checks that every text about `run` has `words`.
    #[track_caller]
    fn assert_says(&self, run: &str, words: &str) {
        for (front_end, text) in self.texts(run) {
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            assert!(text.contains(words), "no {words:?} in {front_end}: {text}");
        }
    }
}

/// Whether a report gives "Passed" as the outcome of the whole run.
fn has_passed_headline(text: &str) -> bool {
    text.contains("Passed: ")
}

fn entry(list: &Value, key: &str, run: &str) -> Value {
    list["runs"].as_array().unwrap().iter().find(|entry| entry[key] == run).unwrap().clone()
}

/// Whether the stop hook lets an agent stop without a word to anybody.
pub fn stop_hook_is_silent(project: &Project) -> bool {
    let script = r#"echo "{\"session_id\": \"s$$\"}" | implement hook stop"#;
    Ran::of(&mut project.shell(script)).code(0).stdout.is_empty()
}

/// Runs a review that must end with `code`, and gives its id.
#[track_caller]
fn review(project: &Project, args: &[&str], code: i32) -> String {
    project.json(args, code)["run"].as_str().unwrap().to_owned()
}

fn with_one_reviewer() -> Project {
    let project = Project::new();
    project.machine("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'middle'");
    project
}

#[test]
fn a_branch_that_was_reset_to_before_its_fix_has_not_passed() {
    let project = Project::new();
    let mut front_ends = FrontEnds::open(&project);
    let run = review(&project, &[], 0);
    front_ends.assert_passed(&run, true);
    project.git(&["reset", "-q", "--hard", "HEAD~1"]);
    front_ends.assert_passed(&run, false);
    project.run(&["--no-land"]).code(4).omits("is now at");
    assert!(!stop_hook_is_silent(&project));
}

#[test]
fn a_failure_in_another_worktree_overturns_a_pass_and_that_can_be_overridden() {
    let project = Project::new();
    let mut front_ends = FrontEnds::open(&project);
    let run = review(project.agent("pass"), &[], 0);
    project.git(&["worktree", "add", "-q", "--detach", "../other"]);
    project
        .agent("fail 'app.txt:3 is wrong'")
        .run(&["-C", "../other", "--no-fix", "--again"])
        .code(1);
    front_ends.assert_passed(&run, false);
    front_ends.assert_says(&run, "failed its newest review");
    assert!(!stop_hook_is_silent(&project));

    project.run(&["override", "--reason", "It is right."]).code(0);
    assert_eq!(project.verify_status(&[]), "overridden");
    front_ends.assert_passed(&run, false);
}

#[test]
fn undoing_a_dismissal_overturns_every_pass_that_needed_it() {
    let project = with_one_reviewer();
    let mut front_ends = FrontEnds::open(&project);
    let first = review(&project, &["--no-fix"], 1);
    project.run(&["dismiss", "F1", "--reason", "Fine."]).code(0);
    front_ends.assert_passed(&first, true);
    project.commit("b.txt", "b\n");
    let second = review(&project, &["--no-fix"], 0);
    front_ends.assert_passed(&second, true);

    project.run(&["dismiss", "--undo", "D1"]).code(0);
    assert_eq!(project.verify_status(&[]), "failed");
    front_ends.assert_passed(&first, false);
    front_ends.assert_passed(&second, false);
}

#[test]
fn neither_a_branch_that_has_moved_on_nor_uncommitted_work_is_listed_as_passed() {
    let project = Project::new();
    let mut front_ends = FrontEnds::open(&project);
    let moved = review(project.agent("pass"), &[], 0);
    project.commit("b.txt", "b\n");
    front_ends.assert_passed(&moved, false);

    project.write("b.txt", "edited\n");
    let snapshot = review(&project, &["--uncommitted"], 0);
    let listed = entry(&front_ends.served.get("/runs", 200), "id", &snapshot);
    assert_eq!(listed["verified"], false, "{listed}");
    assert_eq!(project.record()["verified"], false);
}

#[test]
fn a_pass_that_falls_short_of_the_policy_is_shown_with_the_reason() {
    let before_the_policy = Project::new();
    before_the_policy.commit_on_main(".abcd/config.toml", "[review]\nblock_on = 'low'");
    let without_checks = Project::new();
    without_checks.policy("[review]\nchecks = ['true']");
    let last_commit_only = Project::new();
    last_commit_only.commit("b.txt", "b\n");

    for (project, args, reason) in [
        (before_the_policy, &[][..], "passed a weaker review"),
        (without_checks, &["--no-checks"], "has not been run on it"),
        (last_commit_only, &["--base", "HEAD~1"], "was reviewed only from"),
    ] {
        let ran = project.agent("pass").run(args).code(0);
        assert!(!has_passed_headline(&ran.stdout), "{}", ran.stdout);
        assert_eq!(project.verify_status(&[]), "partial");
        let run = project.record()["run"].as_str().unwrap().to_owned();
        let mut front_ends = FrontEnds::open(&project);
        front_ends.assert_passed(&run, false);
        front_ends.assert_says(&run, reason);
    }
}

#[test]
fn a_run_whose_process_was_killed_is_not_running() {
    let project = with_one_reviewer();
    project.agent("touch $T/asked; wait_for never");
    let mut command = project.command(&[]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    project.wait_for("asked");
    let run = project.record()["run"].as_str().unwrap().to_owned();
    let front_ends = FrontEnds::open(&project);
    front_ends.assert_says(&run, "Running");

    child.kill().unwrap();
    child.wait().unwrap();
    for (front_end, text) in front_ends.texts(&run) {
        assert!(!text.contains("Running"), "{front_end}: {text}");
    }
    project.run(&["status", "--all"]).code(0).omits("running").omits("Running");
}

/// Stores `run` again under enough older ids that `verify` writes its cache.
fn fill_the_cache(project: &Project, run: &str) {
    let runs = project.repo.join(".git/abcd/runs");
    for number in 0..20 {
        let older = format!("20260101-000000-{number:04x}");
        for file in ["state.json", "plan.json"] {
            let text = fs::read_to_string(runs.join(run).join(file)).unwrap();
            put(&runs.join(&older).join(file), text.replace(run, &older));
        }
    }
    project.run(&["verify"]).code(0);
    assert!(project.read(".git/abcd/verdicts.json").contains(run));
}

#[test]
fn an_answer_that_reached_only_the_ledger_counts_if_it_is_a_failure() {
    for (answer, status) in [
        ("pass", "passed"),
        ("echo Hmm.", "passed"),
        ("fail 'app.txt:3 is wrong'", "failed"),
        ("typed fail high:app.txt:3:Wrong", "failed"),
    ] {
        let project = with_one_reviewer();
        let passed = review(project.agent("pass"), &[], 0);
        // Putting back the state from before the answer leaves what a full disk would.
        let keep_state =
            "once state && cp $T/repo/.git/abcd/runs/$IMPLEMENT_RUN/state.json $T/state";
        project.agent(&format!("{keep_state}; {answer}"));
        let run = project.run(&["--no-fix", "--again", "--json"]).json()["run"].clone();
        let dir = format!(".git/abcd/runs/{}", run.as_str().unwrap());
        project.write(&format!("{dir}/state.json"), project.read("../state"));

        // The answer arrives after the run has been cached.
        let ledger = project.read(&format!("{dir}/calls.jsonl"));
        project.write(&format!("{dir}/calls.jsonl"), "");
        fill_the_cache(&project, &passed);
        project.write(&format!("{dir}/calls.jsonl"), ledger);
        assert_eq!(project.verify_status(&["--strict"]), status, "{answer}");

        project.run(&["abort"]).code(0);
        assert_eq!(project.verify_status(&[]), status, "{answer}, after an abort");
    }
}

#[test]
fn the_cache_does_not_outlive_a_damaged_plan() {
    let project = with_one_reviewer();
    let run = review(project.agent("pass"), &[], 0);
    fill_the_cache(&project, &run);
    let file = format!(".git/abcd/runs/{run}/plan.json");
    let plan = project.read(&file);
    project.write(&file, "{");
    assert_eq!(project.verify_status(&[]), "missing");
    project.write(&file, plan);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn on_a_shared_main_what_a_teammate_has_pushed_is_not_ours_to_publish() {
    let project = with_one_reviewer();
    project.git(&["checkout", "-q", "main"]);
    project.with_origin().agent("pass").commit("a.txt", "a\n");
    project.run(&[]).code(0);
    project.push("main").code(0);
    let teammates = project.commit("test.pem", "not a key\n");
    project.push("main").code(0);
    let ours = project.commit("b.txt", "b\n");
    project.run(&[]).code(0);
    project.push("main").code(0);

    assert_eq!(project.count_calls(&[], 0), 0);
    for args in [&["verify"][..], &["verify", "--base", "origin/main"]] {
        project.run(args).code(1).prints("no pass covers").omits("secret");
    }
    assert_eq!(project.verify_status(&["--base", &teammates]), "passed");

    project.commit("c.txt", "c\n");
    project.commit("other.pem", "not a key\n");
    project.push("main").code(0);
    assert_eq!(project.json(&[], 0)["base"], ours);
}

#[test]
fn on_a_main_that_no_remote_has_a_secret_is_still_unpublished() {
    let project = with_one_reviewer();
    project.git(&["checkout", "-q", "main"]);
    project.agent("pass").commit("a.txt", "a\n");
    project.run(&[]).code(0);
    project.commit("test.pem", "not a key\n");
    project.run(&["verify"]).code(1).prints("would publish a secret");
}
