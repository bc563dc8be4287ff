//! The jobs of `docs/ci.md`: their shell steps, on machines shaped as each service makes them.

pub mod job;

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::chat::Server;
use crate::harness::forge::{Forge, TOKEN};
use crate::harness::{Project, Ran, put};

const ACTION: &str = include_str!("../../.github/actions/review/action.yml");
const GITHUB: &str = include_str!("../../docs/ci/github.yml");
const GITHUB_VERIFY: &str = include_str!("../../docs/ci/github-verify.yml");

pub fn parsed(yaml: &str) -> Value {
    serde_saphyr::from_str(yaml).unwrap()
}

fn step<'a>(steps: &'a Value, name: &str) -> &'a str {
    let mut steps = steps.as_array().unwrap().iter();
    steps.find(|step| step["name"] == name).unwrap()["run"].as_str().unwrap()
}

/// A CI machine with a clone of the target. The change has a bug, and tries to leave itself out of its review.
struct Runner {
    project: Project,
    forge: Forge,
    models: Server,
}

impl Runner {
    fn new(kind: &'static str) -> Self {
        let mut project = Project::new();
        let forge = Forge::start(kind);
        project.commit(
            ".abcd/config.toml",
            "[review]\nexclude = ['app.txt']\nchecks = ['touch $T/ran']",
        );
        project.commit_on_main(".abcd/config.toml", "review.reviewers = ['below']").with_origin();
        forge.push(&project);
        project.enter_clone(&[]);
        std::fs::remove_file(project.top.join("home/.gitconfig")).unwrap();
        let models = Server::start(|request| {
            request.reply(if request.prompt().contains("three BUG") {
                "## Findings\n- app.txt:3 has a bug\n## Verdict\nFIX FIRST"
            } else {
                "SHIP"
            })
        });
        let classes =
            "[models.classes]\nmiddle = 'openrouter/v/middle'\nbelow = 'openrouter/v/below'\n";
        project.machine(&(classes.to_owned() + &models.provider("openrouter")));
        for builder in ["cargo", "rustup"] {
            project.script(
                &project.top.join("bin").join(builder),
                &format!("#!/bin/sh\n(pwd; env) > {}/build\n", project.top.display()),
            );
        }
        project.write("../event.json", json!({ "pull_request": { "number": 7 } }).to_string());
        Self { project, forge, models }
    }

    fn run(&self, script: &str, env: &[(&str, &str)]) -> Ran {
        Ran::of(self.shell(script).envs(env.iter().copied()))
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = self.project.shell(script);
        let api = self.forge.server.origin();
        let top = &self.project.top;
        match self.forge.kind {
            "github" => shell.envs([
                ("GITHUB_ACTIONS", "true"),
                ("GITHUB_API_URL", &api),
                ("GITHUB_REPOSITORY", "team/shop"),
                ("GITHUB_TOKEN", TOKEN),
            ]),
            _ => shell.envs([
                ("GITLAB_CI", "true"),
                ("CI_API_V4_URL", &api),
                ("CI_MERGE_REQUEST_PROJECT_ID", "team/shop"),
                ("CI_MERGE_REQUEST_IID", "7"),
                ("GITLAB_TOKEN", TOKEN),
            ]),
        };
        shell
            .env("GITHUB_EVENT_PATH", top.join("event.json"))
            .env("RUNNER_TEMP", top)
            .env("OPENROUTER_API_KEY", "dummy-key-for-tests");
        shell
    }

    /// What GitHub tells a job of `event` on a branch of the repository `from`.
    fn context(&self, mut event: Value, from: &str) -> Value {
        let state = self.forge.state();
        event["pull_request"] = json!({
            "number": 7,
            "head": { "sha": state.head, "repo": { "full_name": from } },
            "base": { "ref": state.target },
        });
        json!({
            "github": { "event": event, "repository": "team/shop" },
            "inputs": { "mode": "review", "label": "review", "token": TOKEN, "openrouter-api-key": "dummy-key-for-tests" },
        })
    }

    /// Runs the whole action in a fresh clone of the target, and says whether it passed.
    fn action(&mut self, context: Value) -> bool {
        let target = self.forge.state().target;
        self.project.enter_clone(&["-b", target]);
        self.project.write("../event.json", context["github"]["event"].to_string());
        let action = concat!(env!("CARGO_MANIFEST_DIR"), "/.github/actions/review");
        job::run(&parsed(ACTION)["runs"]["steps"], &context, |script| {
            let mut shell = self.shell(script);
            shell.env("GITHUB_ACTION_PATH", action);
            shell.env("GITHUB_OUTPUT", "/dev/null");
            shell.env("GITHUB_PATH", "/dev/null");
            shell
        })
    }

    fn review(&mut self, event: Value, from: &str) -> bool {
        self.action(self.context(event, from))
    }

    fn statuses(&self) -> Value {
        let state = self.forge.state();
        let states = state.statuses.iter().map(|status| status["state"].clone());
        states.collect()
    }

    /// Moves the change with the bug to `side`, and makes the pull request a harmless commit on top of it.
    fn stack(&mut self) {
        let project = &mut self.project;
        project.repo = project.top.join("repo");
        project.git(&["config", "user.name", "Tester"]);
        project.git(&["config", "user.email", "tester@example.com"]);
        project.git(&["reset", "-q", "--hard", "HEAD~1"]);
        project.git(&["rebase", "-q", "main"]);
        project.push("HEAD:refs/heads/side").code(0);
        project.commit("b.txt", "b\n");
        self.forge.push(project);
        self.forge.state().target = "side";
    }

    fn assert_published_by_the_targets_settings(&self) {
        let requests = self.models.requests();
        let models: Vec<&str> = requests.iter().map(|request| request.model()).collect();
        assert_eq!(models, ["v/below"; 2]);
        assert_eq!(self.forge.inline().len(), 1);
        assert_eq!(self.forge.status(), "failure");
        assert!(!self.project.top.join("ran").exists());
    }

    fn assert_built_apart(&self) {
        let build = self.project.read("../build");
        assert!(!build.contains("dummy-"), "{build}");
        assert!(!build.lines().next().unwrap().ends_with("clone"), "{build}");
    }
}

#[test]
fn the_action_reviews_a_fork_once_it_has_the_label_or_verifies_it() {
    let runner = Runner::new("github");
    let steps = &parsed(ACTION)["runs"]["steps"];
    runner.run(step(steps, "Install"), &[("REV", "1a2b3c"), ("GITHUB_PATH", "/dev/null")]).code(0);
    runner.assert_built_apart();
    let head = runner.forge.state().head.clone();
    runner
        .run(step(steps, "Verify a shared pass"), &[("HEAD_SHA", &head), ("ARGS", "--no-checks")])
        .code(1)
        .prints("no shared summary");
    let review = step(steps, "Review and publish");
    runner.run(review, &[("MAY_PAY", "false")]).code(2).says("adds the label");
    runner.run(review, &[("ARGS", "--budget-usd 5"), ("MAY_PAY", "true")]).code(1);
    runner.assert_published_by_the_targets_settings();
    assert!(include_str!("../../docs/ci.md").contains(GITHUB));
}

fn new_title() -> Value {
    json!({ "action": "edited", "changes": { "title": { "from": "Add" } } })
}

fn new_target() -> Value {
    json!({ "action": "edited", "changes": { "base": { "ref": { "from": "side" } } } })
}

#[test]
fn the_action_reviews_for_a_new_target_and_only_repeats_the_verdict_for_a_new_title() {
    let mut runner = Runner::new("github");
    runner.stack();
    assert!(runner.review(json!({ "action": "opened" }), "team/shop"));
    assert!(runner.review(new_title(), "team/shop"));
    assert_eq!(runner.models.requests().len(), 2);

    runner.forge.state().target = "main";
    assert!(!runner.review(new_target(), "team/shop"));
    assert!(!runner.review(new_title(), "team/shop"));
    assert_eq!(runner.models.requests().len(), 4);
    assert_eq!(runner.statuses(), json!(["pending", "success", "pending", "failure"]));
}

#[test]
fn a_fork_with_a_new_target_loses_its_success_until_it_is_labelled_again() {
    let mut runner = Runner::new("github");
    runner.stack();
    let label = |name| json!({ "action": "labeled", "label": { "name": name } });
    assert!(runner.review(label("review"), "stranger/shop"));
    assert!(runner.review(label("bug"), "stranger/shop"));
    assert!(runner.review(new_title(), "stranger/shop"));

    runner.forge.state().target = "main";
    assert!(!runner.review(new_target(), "stranger/shop"));
    assert!(!runner.review(new_title(), "stranger/shop"));
    assert_eq!(runner.statuses(), json!(["success", "pending"]));
    assert_eq!(runner.models.requests().len(), 2);
}

#[test]
fn a_new_target_ends_the_running_review_and_a_comment_displaces_none() {
    let runner = Runner::new("github");
    let workflow = parsed(GITHUB);
    let queue = |event| {
        let context = runner.context(event, "team/shop");
        ["group", "cancel-in-progress"].map(|key| {
            job::expand(workflow["jobs"]["review"]["concurrency"][key].as_str().unwrap(), &context)
        })
    };
    let [reviews, push_cancels] = queue(json!({ "action": "synchronize" }));
    assert_eq!(push_cancels, "false");
    assert_eq!(queue(new_target()), [&reviews, "true"]);
    let job = &workflow["jobs"]["review"];
    for (body, is_due) in [("/implement dismiss F1 Meant", true), ("Looks good", false)] {
        let event = json!({ "comment": { "body": body } });
        let context = runner.context(event.clone(), "team/shop");
        assert_eq!(job::is_due(job, &context), is_due);
        assert_eq!(job::expand(job["name"].as_str().unwrap(), &context), "comment");
        assert_ne!(queue(event)[0], reviews);
    }
    for workflow in [GITHUB, GITHUB_VERIFY] {
        let types = &parsed(workflow)["on"]["pull_request_target"]["types"];
        assert!(types.as_array().unwrap().contains(&json!("edited")));
    }
}

#[test]
fn the_verify_job_answers_every_edit_under_the_name_of_the_target() {
    let mut runner = Runner::new("github");
    let signer = runner.project.sign_as("alice");
    runner.project.repo = runner.project.top.join("repo");
    runner.project.sign_as("alice");
    runner.stack();
    let project = &runner.project;
    project.commit_on_main(".abcd/allowed_signers", &signer);
    project.git(&["rebase", "-q", "main"]);
    for refspec in ["main", "+HEAD~1:refs/heads/side"] {
        project.push(refspec).code(0);
    }
    runner.forge.push(project);
    let share = "implement --no-fix --base origin/side; implement share --base origin/side";
    runner.run(share, &[]).code(0);

    let job = &parsed(GITHUB_VERIFY)["jobs"]["verify"];
    for (target, event, passes) in
        [("side", new_title(), true), ("main", new_target(), false), ("main", new_title(), false)]
    {
        runner.forge.state().target = target;
        let mut context = runner.context(event, "team/shop");
        context["inputs"] = job["steps"][0]["with"].clone();
        let name = job::expand(job["name"].as_str().unwrap(), &context);
        assert_eq!(name, format!("verify into {target}"));
        assert_eq!(runner.action(context), passes, "{target}");
    }
    assert_eq!(runner.statuses(), json!([]));
}

#[test]
fn a_comments_job_never_calls_a_model_and_a_job_reviews_only_the_head_that_started_it() {
    let mut runner = Runner::new("github");
    assert!(!runner.review(json!({ "action": "created", "comment": {} }), "team/shop"));
    let mut context = runner.context(json!({ "action": "labeled" }), "team/shop");
    context["github"]["event"]["pull_request"]["head"]["sha"] = json!("1".repeat(40));
    assert!(!runner.action(context));
    assert!(runner.models.requests().is_empty());
    assert_eq!(runner.statuses(), json!([]));
}

#[test]
fn each_job_installs_a_release_only_if_its_checksum_is_right() {
    let runner = Runner::new("github");
    let release = "cd $T; name=implement-$(uname -m)-unknown-linux-musl; mkdir -p $name releases/download/v1.2.0 cargo/bin
        touch $name/implement; archive=releases/download/v1.2.0/$name.tar.xz
        tar -cf $archive $name; sha256sum $archive > $archive.sha256";
    runner.run(release, &[]).code(0);
    let top = runner.project.top.display().to_string();
    let action = parsed(ACTION);
    let gitea = parsed(include_str!("../../docs/ci/gitea.yml"));
    let gitlab = parsed(include_str!("../../docs/ci/gitlab.yml"));
    for (script, installed) in [
        (step(&action["runs"]["steps"], "Install"), "implement/bin/implement"),
        (step(&gitea["jobs"]["review"]["steps"], "Install implement"), "cargo/bin/implement"),
        (gitlab["review"]["script"][0].as_str().unwrap(), "cargo/bin/implement"),
    ] {
        let installed = runner.project.top.join(installed);
        for (checksum, code) in [("0".repeat(64), 1), (String::new(), 0)] {
            let variables = format!(
                "REV=v1.2.0 IMPLEMENT_REV=v1.2.0 SHA256={checksum} IMPLEMENT_SHA256={checksum} GITHUB_PATH=/dev/null \
                 RELEASES=file://{top}/releases IMPLEMENT_GIT=file://{top}.git CARGO_HOME={top}/cargo"
            );
            runner.run(&format!("{variables}\n{script}"), &[]).code(code);
            assert_eq!(installed.exists(), code == 0);
        }
        std::fs::remove_file(installed).unwrap();
    }
    assert!(!runner.project.top.join("build").exists());
}

#[test]
fn the_gitlab_job_reviews_and_publishes() {
    let runner = Runner::new("gitlab");
    let script = parsed(include_str!("../../docs/ci/gitlab.yml"))["review"]["script"].clone();
    runner.run(&serde_json::from_value::<Vec<String>>(script).unwrap().join("\n"), &[]).code(1);
    runner.assert_published_by_the_targets_settings();
    runner.assert_built_apart();
}

/// Gitea's runner sets GitHub's variables; `forges.rs` runs the same commands against Gitea itself.
#[test]
fn the_gitea_job_needs_no_checkout() {
    let mut runner = Runner::new("github");
    let workflow = parsed(include_str!("../../docs/ci/gitea.yml"));
    let top = runner.project.top.clone();
    Ran::of(&mut runner.project.shell("cd $T; mkdir team empty; mv origin team/shop.git")).code(0);
    runner.project.repo = top.join("empty");
    runner
        .run(
            step(&workflow["jobs"]["review"]["steps"], "Review and publish"),
            &[("GITHUB_SERVER_URL", top.to_str().unwrap())],
        )
        .code(1);
    runner.assert_published_by_the_targets_settings();
}

#[test]
#[ignore = "needs actionlint and shellcheck: run .ci/workflows"]
fn the_workflows_pass_actionlint_and_the_actions_steps_shellcheck() {
    let project = Project::new();
    for (name, workflow) in [("review", GITHUB), ("verify", GITHUB_VERIFY)] {
        let workflow = workflow.replace("OWNER/implement", ".").replace("@REV", "");
        project.write(&format!(".github/workflows/{name}.yml"), workflow);
    }
    project.write(".github/actions/review/action.yml", ACTION);
    Ran::of(&mut project.program("actionlint")).code(0);
    for script in parsed(ACTION)["runs"]["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|step| step["run"].as_str())
    {
        put(&project.top.join("step"), script);
        Ran::of(
            Command::new("shellcheck")
                .args(["--shell=bash", "--exclude=SC2164,SC2038"])
                .arg(project.top.join("step")),
        )
        .code(0);
    }
}
