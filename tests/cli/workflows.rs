//! The jobs of `docs/ci.md`: their shell steps, on machines shaped as each service makes them.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::chat::Server;
use crate::harness::forge::{Forge, TOKEN};
use crate::harness::{Project, Ran, put};

const ACTION: &str = include_str!("../../.github/actions/review/action.yml");
const GITHUB: &str = include_str!("../../docs/ci/github.yml");

fn parsed(yaml: &str) -> Value {
    serde_saphyr::from_str(yaml).unwrap()
}

fn step<'a>(steps: &'a Value, name: &str) -> &'a str {
    let mut steps = steps.as_array().unwrap().iter();
    steps.find(|step| step["name"] == name).unwrap()["run"]
        .as_str()
        .unwrap()
}

/// A CI machine with a clone of the target. The change has a bug, and tries to leave itself out of its review.
struct Runner {
    project: Project,
    forge: Forge,
    models: Server,
}

impl Runner {
    fn new(kind: &'static str) -> Self {
        let (mut project, forge) = (Project::new(), Forge::start(kind));
        project.commit(
            ".abcd/config.toml",
            "[review]\nexclude = ['app.txt']\nchecks = ['touch $T/ran']",
        );
        project
            .commit_on_main(".abcd/config.toml", "review.reviewers = ['below']")
            .with_origin();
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
        project.write(
            "../event.json",
            json!({ "pull_request": { "number": 7 } }).to_string(),
        );
        Self {
            project,
            forge,
            models,
        }
    }

    fn run(&self, script: &str, env: &[(&str, &str)]) -> Ran {
        let (mut shell, api, top) = (
            self.project.shell(script),
            self.forge.server.origin(),
            &self.project.top,
        );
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
        Ran::of(shell.envs(env.iter().copied()))
    }

    fn assert_published_by_the_targets_settings(&self) {
        assert_eq!(
            Vec::from_iter(self.models.requests().iter().map(|it| it.model())),
            ["v/below"; 2]
        );
        assert!(
            self.forge.inline().len() == 1
                && self.forge.status() == "failure"
                && !self.project.top.join("ran").exists()
        );
    }

    fn assert_built_apart(&self) {
        let build = self.project.read("../build");
        assert!(
            !build.contains("dummy-") && !build.lines().next().unwrap().ends_with("clone"),
            "{build}"
        );
    }
}

#[test]
fn the_action_reviews_a_fork_once_it_has_the_label_or_verifies_it() {
    let (runner, steps) = (Runner::new("github"), &parsed(ACTION)["runs"]["steps"]);
    for (added, code) in [("", 1), ("bug", 1), ("review", 0)] {
        runner
            .run(
                step(steps, "Require the label on a fork"),
                &[("ADDED", added), ("LABEL", "review")],
            )
            .code(code);
    }
    runner.run(step(steps, "Build"), &[]).code(0);
    runner.assert_built_apart();
    let head = runner.forge.state().head.clone();
    runner
        .run(
            step(steps, "Verify a shared pass"),
            &[("HEAD_SHA", &head), ("ARGS", "--no-checks")],
        )
        .code(1)
        .prints("no shared summary");
    runner
        .run(
            step(steps, "Review and publish"),
            &[("ARGS", "--budget-usd 5")],
        )
        .code(1);
    runner.assert_published_by_the_targets_settings();
    assert!(include_str!("../../docs/ci.md").contains(GITHUB));
}

#[test]
fn the_gitlab_job_reviews_and_publishes() {
    let runner = Runner::new("gitlab");
    let script = parsed(include_str!("../../docs/ci/gitlab.yml"))["review"]["script"].clone();
    runner
        .run(
            &serde_json::from_value::<Vec<String>>(script)
                .unwrap()
                .join("\n"),
            &[],
        )
        .code(1);
    runner.assert_published_by_the_targets_settings();
    runner.assert_built_apart();
}

/// Gitea's runner sets GitHub's variables; `forges.rs` runs the same commands against Gitea itself.
#[test]
fn the_gitea_job_needs_no_checkout() {
    let (mut runner, workflow) = (
        Runner::new("github"),
        parsed(include_str!("../../docs/ci/gitea.yml")),
    );
    let top = runner.project.top.clone();
    Ran::of(
        &mut runner
            .project
            .shell("cd $T; mkdir team empty; mv origin team/shop.git"),
    )
    .code(0);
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
    let workflow = GITHUB.replace("OWNER/implement", ".").replace("@REV", "");
    project
        .write(".github/workflows/review.yml", workflow)
        .write(".github/actions/review/action.yml", ACTION);
    Ran::of(&mut project.program("actionlint")).code(0);
    for script in parsed(ACTION)["runs"]["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["run"].as_str())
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
