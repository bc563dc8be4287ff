//! The shipped jobs as the gate of a protected branch, on a real Gitea. Gitea decides which jobs start and
//! what may be merged. The test registers as its runner, and runs the steps that it is handed.

use std::cell::RefCell;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{gitea, node, variable};
use crate::harness::{PATIENCE, Project, Ran, put, wait_until};
use crate::workflows::{job, parsed};

/// Fails a change whose diff shows the line with BUG.
const AGENT: &str = "grep -q 'three BUG' $BRIEF && fail 'app.txt:3 has a bug'; pass";

/// A pull request of `feature` into `side`. Only `side` has a bug, and only `main` is protected.
struct Stack {
    project: Project,
    name: &'static str,
    /// The headers by which Gitea knows our runner.
    runner: Vec<String>,
}

/// Posts to Gitea once, and gives the answer whatever its status.
fn post(path: &str, headers: &[String], body: Value) -> Value {
    let mut curl = Command::new("curl");
    curl.args(["-sS", "--noproxy", "*", "--json", &body.to_string()]);
    for header in headers {
        curl.args(["-H", header]);
    }
    let ran = Ran::of(curl.arg(variable("GITEA_URL") + path)).code(0);
    serde_json::from_str(&ran.stdout).unwrap_or_default()
}

fn runner_call(method: &str, headers: &[String], body: Value) -> Value {
    let path = format!("/api/actions/runner.v1.RunnerService/{method}");
    post(&path, headers, body)
}

impl Stack {
    fn open(name: &'static str, workflow: &str, required: &[&str]) -> Self {
        let mut stack = Self { project: Project::new(), name, runner: Vec::new() };
        let repository = json!({ "name": name, "default_branch": "main", "private": true });
        gitea("boss", "POST", "/user/repos", repository);
        stack.ask("PUT", "collaborators/bot", json!({ "permission": "admin" }));
        let secret = json!({ "data": variable("TOKEN_OF_bot") });
        stack.ask("PUT", "actions/secrets/REVIEW_TOKEN", secret);
        stack.register_runner();

        let project = stack.project.agent(AGENT);
        let login = format!("://boss:{}@", variable("TOKEN_OF_boss"));
        let server = variable("GITEA_URL").replace("://", &login);
        let remote = format!("{server}/boss/{name}.git");
        project.git(&["remote", "add", "origin", &remote]);
        project.commit_on_main(".gitea/workflows/gate.yml", workflow);
        project.commit_on_main(".abcd/allowed_signers", &project.sign_as("alice"));
        project.git(&["rebase", "-q", "main"]);
        project.commit("b.txt", "b\n");
        for refspec in ["main", "HEAD~1:refs/heads/side", "feature"] {
            project.push(refspec).code(0);
        }
        let rule = json!({ "rule_name": "main", "enable_status_check": true, "status_check_contexts": required });
        stack.ask("POST", "branch_protections", rule);
        let pull = json!({ "head": "feature", "base": "side", "title": "Count" });
        stack.ask("POST", "pulls", pull);
        stack
    }

    fn ask(&self, method: &str, route: &str, body: Value) -> Value {
        let path = format!("/repos/boss/{}/{route}", self.name);
        gitea("boss", method, &path, body)
    }

    fn register_runner(&mut self) {
        let token = &self.ask("POST", "actions/runners/registration-token", json!({}))["token"];
        let request = json!({ "name": "test", "token": token, "labels": ["docker"] });
        let runner = &runner_call("Register", &[], request)["runner"];
        for key in ["uuid", "token"] {
            let value = runner[key].as_str().unwrap();
            self.runner.push(format!("x-runner-{key}: {value}"));
        }
    }

    fn edit(&self, change: Value) {
        self.ask("PATCH", "pulls/1", change);
    }

    fn next_task(&self) -> Value {
        let task = RefCell::new(Value::Null);
        wait_until("Gitea starts a job", PATIENCE, || {
            task.replace(runner_call("FetchTask", &self.runner, json!({}))["task"].take());
            !task.borrow().is_null()
        });
        task.into_inner()
    }

    fn run_job(&self) -> bool {
        self.run_until("pull_request_target")
    }

    /// Runs jobs up to the next that `event` has started, and says whether that passed. Our own comments
    /// start some too.
    fn run_until(&self, event: &str) -> bool {
        loop {
            let task = self.next_task();
            if let Some(has_passed) = self.run_task(&task)
                && task["context"]["event_name"] == event
            {
                return has_passed;
            }
        }
    }

    /// Runs a job in an empty directory, tells Gitea how it ended, and says whether it passed. `None` if its
    /// condition skips it. In place of the build, `cargo` notes the commit's statuses at that moment.
    fn run_task(&self, task: &Value) -> Option<bool> {
        let yaml = BASE64_STANDARD.decode(task["workflowPayload"].as_str().unwrap());
        let workflow = parsed(&String::from_utf8(yaml.unwrap()).unwrap());
        let job = &workflow["jobs"][task["context"]["job"].as_str().unwrap()];
        let context = json!({ "github": task["context"], "secrets": task["secrets"] });
        let end = |result: &str| {
            runner_call(
                "UpdateTask",
                &self.runner,
                json!({ "state": { "id": task["id"], "result": result } }),
            );
        };
        if !job::is_due(job, &context) {
            end("RESULT_SKIPPED");
            return None;
        }

        let top = &self.project.top;
        let url = variable("GITEA_URL");
        let repository = format!("boss/{}", self.name);
        let build = format!(
            "#!/bin/sh\ncurl -sS -H 'authorization: token {}' {url}/api/v1/repos/{repository}/commits/feature/status > $T/during-build",
            variable("TOKEN_OF_boss")
        );
        self.project.script(&top.join("bin/cargo"), &build);
        let event = top.join("event.json");
        put(&event, task["context"]["event"].to_string());
        let workspace = tempfile::tempdir_in(top).unwrap();
        let has_passed = job::run(&job["steps"], &context, |script| {
            let mut shell = self.project.shell(script);
            shell
                .current_dir(&workspace)
                .envs(job::variables(&job["env"], &context))
                .env("GITEA_ACTIONS", "true")
                .env("GITHUB_EVENT_PATH", &event)
                .env("GITHUB_SERVER_URL", &url)
                .env("GITHUB_API_URL", format!("{url}/api/v1"))
                .env("GITHUB_REPOSITORY", &repository);
            shell
        });
        end(if has_passed { "RESULT_SUCCESS" } else { "RESULT_FAILURE" });
        Some(has_passed)
    }

    fn status_during_build(&self) -> Value {
        let all: Value = serde_json::from_str(&self.project.read("../during-build")).unwrap();
        let mut statuses = all["statuses"].as_array().unwrap().iter();
        let ours = statuses.find(|status| status["context"] == "implement");
        ours.unwrap()["status"].clone()
    }

    /// Tries to merge, and says whether Gitea did. Only the required checks may be its reason not to.
    fn merges(&self) -> bool {
        let path = format!("/api/v1/repos/boss/{}/pulls/1/merge", self.name);
        let login = [format!("authorization: token {}", variable("TOKEN_OF_boss"))];
        let refusal = RefCell::new(String::new());
        wait_until("Gitea has checked for conflicts", PATIENCE, || {
            let answer = post(&path, &login, json!({ "Do": "merge" }));
            refusal.replace(answer["message"].as_str().unwrap_or_default().to_owned());
            !refusal.borrow().contains("try again later")
        });
        let refusal = refusal.into_inner();
        let is_merged = self.ask("GET", "pulls/1", json!({}))["merged"] == true;
        assert!(is_merged || refusal.contains("status checks"), "{refusal}");
        is_merged
    }

    fn mend(&self) {
        self.project.commit("app.txt", "one\ntwo\nthree\nfour\n");
        self.project.push("feature").code(0);
    }
}

#[test]
#[ignore = "needs Gitea: run .ci/forges"]
fn a_pass_against_one_target_does_not_open_a_protected_branch() {
    let workflow = include_str!("../../../docs/ci/gitea.yml");
    let required = ["implement", "Review / review (pull_request_target)"];
    let stack = Stack::open("reviewed", workflow, &required);
    assert!(stack.run_job());
    stack.edit(json!({ "title": "Count on" }));
    assert!(stack.run_job());
    assert_eq!(stack.project.calls().len(), 4);

    // Gitea posts a job's result a second time, a moment later. So the time before a runner takes the
    // next job is tested only below, where no job has run yet.
    stack.edit(json!({ "base": "main" }));
    assert!(!stack.run_job());
    assert_eq!(stack.status_during_build(), "pending");
    assert!(!stack.merges());
    for edit in [json!({ "title": "Count more" }), json!({ "body": "Do." })] {
        stack.edit(edit);
        assert!(!stack.run_job());
        assert!(!stack.merges());
    }
    assert_eq!(stack.project.calls().len(), 8);

    stack.mend();
    assert!(stack.run_job());
    wait_until("it is merged", PATIENCE, || stack.merges());
}

#[test]
#[ignore = "needs Gitea: run .ci/forges"]
fn the_life_of_a_pull_request_on_fresh_machines_costs_eight_calls() {
    let stack = Stack::open("life", include_str!("../../../docs/ci/gitea.yml"), &["implement"]);
    let project = &stack.project;
    assert!(stack.run_job());
    stack.edit(json!({ "base": "main" }));
    let before = project.calls().len();
    assert!(!stack.run_job());
    stack.edit(json!({ "title": "Count on" }));
    assert!(!stack.run_job());

    let reply =
        json!({ "path": "app.txt", "new_position": 3, "body": "/implement dismiss It is a word." });
    stack.ask("POST", "pulls/1/reviews", json!({ "event": "COMMENT", "comments": [reply] }));
    stack.ask(
        "POST",
        "issues/1/comments",
        json!({ "body": "/implement dismiss F9 No such thing." }),
    );
    assert!(stack.run_until("issue_comment"));

    for steps in [
        "git commit -q --amend -m Reworded",
        "git checkout -q main; echo more > c.txt; git add c.txt; git commit -qm More; git rebase -q main feature",
        "seq 10 >> b.txt; git commit -qam Ten",
    ] {
        Ran::of(&mut project.shell(steps)).code(0);
        stack.ask("PATCH", "branch_protections/main", json!({ "enable_push": true }));
        project.push("main").code(0);
        project.push("+feature").code(0);
        assert!(stack.run_job(), "{steps}");
    }
    assert_eq!(project.calls().len() - before, 8);
    assert!(stack.merges());

    stack.ask("PATCH", "../life", json!({ "private": false }));
    let page =
        node("gitea.cjs", &format!("{}/boss/life/pulls/1", variable("GITEA_URL"))).code(0).stdout;
    for (words, times) in
        [("Review: Passed", 1), ("has no finding F9", 1), ("Raised by", 1), ("implement:", 0)]
    {
        assert_eq!(page.matches(words).count(), times, "{words} in {page}");
    }
}

#[test]
#[ignore = "needs Gitea: run .ci/forges"]
fn nor_does_a_shared_pass_against_another_target() {
    let workflow = include_str!("../../../docs/ci/gitea-verify.yml");
    let required = ["Verify / verify into main (pull_request_target)"];
    let stack = Stack::open("verified", workflow, &required);
    let review_and_share = |base| {
        stack.project.run(&["--no-fix", "--base", base]).code(0);
        stack.project.run(&["share", "--base", base]).code(0);
    };
    review_and_share("origin/side");

    stack.edit(json!({ "base": "main" }));
    assert!(!stack.merges(), "before a runner has taken the job");
    assert!(!stack.run_job());
    stack.edit(json!({ "title": "Count on" }));
    assert!(!stack.run_job());
    assert!(!stack.merges());

    stack.mend();
    review_and_share("origin/main");
    assert!(stack.run_job());
    wait_until("it is merged", PATIENCE, || stack.merges());
}
