//! The real counterparts: a Gitea server, and GitHub's published descriptions of its APIs. `.ci/forges`
//! installs them and runs these.

mod protected;

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{PATIENCE, Project, Ran, put, wait_until};
use crate::pulls::{BY_WORD, pull_request_lifecycle};

fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run .ci/forges"))
}

fn node(script: &str, argument: &str) -> Ran {
    Ran::of(
        Command::new("node")
            .arg(format!("{}/tests/forges/{script}", env!("CARGO_MANIFEST_DIR")))
            .arg(argument),
    )
}

#[test]
#[ignore = "needs GitHub's API descriptions: run .ci/forges"]
fn every_request_to_github_fits_its_published_description() {
    let mut requests = Vec::new();
    for request in pull_request_lifecycle("github").server.requests() {
        requests
            .push(json!({ "method": request.method, "path": request.path, "body": request.body }));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    put(file.path(), json!(requests).to_string());
    let seen = node("github.cjs", file.path().to_str().unwrap()).code(0).json();
    assert_eq!(seen["faults"], json!([]));
    assert!(seen["operations"].as_u64() > Some(10), "{seen}");
    assert_eq!(seen["refusesWrongOnes"], true, "{seen}");
}

/// Asks Gitea as `user`, and again if it refuses: it learns of a push only some time after taking it.
fn gitea(user: &str, method: &str, path: &str, body: Value) -> Value {
    let mut curl = Command::new("curl");
    curl.args(["--retry", "300", "--retry-delay", "1", "--retry-all-errors"]);
    curl.args([
        "-sS",
        "--fail",
        "--noproxy",
        "*",
        "-X",
        method,
        "-H",
        "content-type: application/json",
        "-d",
        &body.to_string(),
    ]);
    curl.args(["-H", &format!("authorization: token {}", variable(&format!("TOKEN_OF_{user}")))]);
    serde_json::from_str(
        &Ran::of(curl.arg(format!("{}/api/v1{path}", variable("GITEA_URL")))).code(0).stdout,
    )
    .unwrap_or_default()
}

/// Runs a command with the variables that a job of Gitea's has.
fn run_as_job(project: &Project, args: &[&str]) -> Ran {
    let mut command = project.command(args);
    command.envs([
        ("GITEA_ACTIONS", "true"),
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_REPOSITORY", "boss/shop"),
    ]);
    command.env("GITHUB_API_URL", variable("GITEA_URL") + "/api/v1");
    Ran::of(command.env("GITEA_TOKEN", variable("TOKEN_OF_bot")))
}

/// Reviews and publishes on a fresh machine, which has no credentials of its own for the private repository.
fn in_ci(project: &mut Project, code: i32) -> Ran {
    let head = project.rev("HEAD");
    wait_until("Gitea has the push", PATIENCE, || {
        project.git(&["ls-remote", "origin", "refs/pull/1/head"]).starts_with(&head)
    });
    let machine = tempfile::tempdir_in(&project.top).unwrap();
    let laptop = std::mem::replace(&mut project.repo, machine.path().into());
    project.git(&["init", "-q"]);
    project.git(&["remote", "add", "origin", &(variable("GITEA_URL") + "/boss/shop.git")]);
    let ran = run_as_job(project, &["--pr", "1"]).code(code);
    run_as_job(project, &["publish"]).code(0);
    run_as_job(project, &["publish"]).code(0).prints("up to date");
    project.repo = laptop;
    ran
}

#[test]
#[ignore = "needs Gitea: run .ci/forges"]
fn on_a_real_gitea_a_pull_request_is_reviewed_published_mended_and_dismissed() {
    let mut project = Project::new();
    let url = variable("GITEA_URL");
    let repo = "/repos/boss/shop";
    gitea(
        "boss",
        "POST",
        "/user/repos",
        json!({ "name": "shop", "default_branch": "main", "private": true }),
    );
    gitea("boss", "PUT", &format!("{repo}/collaborators/bot"), json!({ "permission": "write" }));
    gitea("boss", "PUT", &format!("{repo}/collaborators/reader"), json!({ "permission": "read" }));
    let remote = format!(
        "{}/boss/shop.git",
        url.replace("://", &format!("://boss:{}@", variable("TOKEN_OF_boss")))
    );
    project.git(&["remote", "add", "origin", &remote]);
    project.agent(BY_WORD).commit("b.txt", "a LEAK\n");
    for branch in ["main", "feature"] {
        project.push(branch).code(0);
    }
    gitea(
        "boss",
        "POST",
        &format!("{repo}/pulls"),
        json!({ "head": "feature", "base": "main", "title": "Count" }),
    );

    let status = || {
        gitea("boss", "GET", &format!("{repo}/commits/feature/status"), json!({}))["state"].clone()
    };
    let reply = |user, body| {
        let review = json!({ "event": "COMMENT", "comments": [{ "path": "app.txt", "new_position": 3, "body": body }] });
        gitea(user, "POST", &format!("{repo}/pulls/1/reviews"), review)
    };
    in_ci(&mut project, 1);
    assert_eq!(status(), "failure");
    project.commit("b.txt", "mended\n");
    project.push("feature").code(0);
    reply("reader", "/implement dismiss trust me");
    in_ci(&mut project, 1).says("the dismissal by reader is ignored");
    reply("boss", "/implement dismiss It is a word.");
    in_ci(&mut project, 0);
    assert_eq!(status(), "success");

    gitea("boss", "PATCH", repo, json!({ "private": false }));
    let page = node("gitea.cjs", &format!("{url}/boss/shop/pulls/1")).code(0).stdout;
    for (words, times) in [
        ("Review: Passed", 1),
        ("Review: Failed", 0),
        ("no longer raised", 1),
        ("This is dismissed", 1),
        ("Raised by", 2),
        ("implement:", 0),
    ] {
        assert_eq!(page.matches(words).count(), times, "{words} in {page}");
    }
}
