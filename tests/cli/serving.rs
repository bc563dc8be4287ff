//! `implement serve`: who is served, Ripline's routes and ours, and event streams.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::served::{Sent, Served, answer, sent};
use crate::harness::{Project, Ran, put};

const SLOW: &str = "touch $T/started; wait_for go; honest";

/// A pipeline `note` in which a model writes and a person votes.
pub fn with_a_vote() -> Project {
    let project = Project::new();
    project.commit(
        ".abcd/pipelines/note.yaml",
        "id: short_note\nname: A note\ntags: [docs]\nphases:\n  - id: write\n    kind: review\n    description: 'On {{ inputs.topic }}'\n    \
         doer: { class: top }\n    reviewer: { candidates: [{ lineage: human }] }\n    iterate: { maxRounds: 2 }\n",
    );
    project.agent(r"if is doer; then echo \# Draft $ROUND; exit; fi; honest");
    project
}

#[test]
fn only_a_caller_with_the_token_and_no_other_site_is_served() {
    let project = Project::new();
    let served = project.serve();
    for (path, operations) in served.get("/openapi.json", 200)["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys() {
            let mut curl = served.curl_without_token(&path.replace("{id}", "x"));
            let refusal = answer(curl.args(["-X", &method.to_uppercase()]), 401);
            assert_eq!(refusal["error"], "Unauthorized");
        }
    }
    let short = format!("Authorization: Bearer {}", &served.token[..63]);
    for header in ["Authorization: Bearer ", &short] {
        answer(served.curl_without_token("/runs").args(["-H", header]), 401);
    }
    for header in [
        "Host: other.example",
        "Origin: http://other.example",
        "Origin: null",
        "Origin: http://127.0.0.1:1",
    ] {
        answer(served.curl("/reviews").args(["-d", "{}", "-H", header]), 403);
        answer(served.curl_without_token("/").args(["-H", header]), 403);
    }
    answer(served.curl_without_token("/sign-in").args(["-d", ""]), 401);
    Ran::of(served.curl_without_token("/").arg("-i"))
        .prints("default-src 'none'; script-src 'self'")
        .omits("access-control")
        .omits(&served.token);
    assert!(project.calls().is_empty());
}

#[test]
fn the_description_the_routes_and_the_manual_agree() {
    let project = Project::new();
    let served = project.serve();
    let manual = include_str!("../../docs/serve.md");
    let mut described = Vec::new();
    for (path, operations) in served.get("/openapi.json", 200)["paths"].as_object().unwrap() {
        for method in operations.as_object().unwrap().keys().map(|method| method.to_uppercase()) {
            // A route that exists has no other method.
            answer(served.curl(&path.replace("{id}", "x")).args(["-X", "PUT"]), 405);
            described.push(format!("{method} {path}"));
        }
    }
    let rows = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let mut listed: Vec<&str> = rows.filter(|row| row.contains(" /")).collect();
    listed.sort_unstable();
    described.sort();
    assert_eq!(described, listed);
    served.get("/elsewhere", 404);
}

#[test]
fn a_bad_request_is_refused_with_its_cause_and_starts_nothing() {
    let project = with_a_vote();
    let served = project.serve();
    for (path, body, status, cause) in [
        ("/reviews", json!({"base": "nowhere"}), 400, "nowhere"),
        ("/reviews", json!({"base": "--output=x"}), 400, "--output=x"),
        ("/reviews", json!({"no_fx": true}), 400, "no_fx"),
        ("/reviews", json!({"staged": true, "head": "main"}), 400, "exclude each other"),
        ("/pipelines/note/run", json!({}), 400, "topic"),
        (
            "/pipelines/note/run",
            json!({"inputs": {"topic": "x"}, "webhook_url": "x"}),
            400,
            "webhook_url",
        ),
        ("/pipelines/..%2Fapp.txt/run", json!({}), 404, "app.txt"),
        ("/runs/..%2F..%2Fconfig/cancel", json!({}), 404, "no run"),
    ] {
        let refusal = served.post(path, &body, status);
        assert!(refusal["message"].as_str().unwrap().contains(cause), "{refusal}");
    }
    let big = project.top.join("big");
    put(&big, json!({"context": "x".repeat(2 << 20)}).to_string());
    answer(served.curl("/reviews").args(["--json", &format!("@{}", big.display())]), 413);
    assert_eq!(served.get("/runs", 200)["runs"], json!([]));
}

#[test]
fn a_pipeline_runs_by_riplines_routes_and_takes_a_persons_vote() {
    let project = with_a_vote();
    let served = project.serve();
    let listed = served.get("/pipelines", 200);
    let note = listed["pipelines"]
        .as_array()
        .unwrap()
        .iter()
        .find(|pipeline| pipeline["id"] == "short_note")
        .unwrap();
    assert_eq!(
        json!([note["name"], note["tags"], note["nodeCount"], note["inputs"]]),
        json!(["A note", ["docs"], 1, ["topic"]])
    );
    assert_eq!(served.get("/pipelines/short_note", 200)["phases"][0]["id"], "write");

    let run = served.start("/pipelines/short_note/run", &json!({"inputs": {"topic": "@app.txt"}}));
    let paused = served.ended(&run);
    assert_eq!(
        json!([paused["status"], paused["verdict"], paused["inputs"]]),
        json!(["paused", null, {"topic": "@app.txt"}])
    );
    assert!(!project.brief("doer", 0, 1).contains("BUG"), "an input is never a file");

    let vote = format!("{run}/vote");
    let first = &paused["record"]["awaiting"][0]["return"];
    served.post(&vote, &json!({}), 400);
    served.post(&vote, &json!({"approve": false}), 400);
    let points = ["Too short.", "# of retries is unbounded", "Add metrics."];
    served.post(&vote, &json!({"approve": false, "text": points.join("\n")}), 202);
    served.ended(&run);
    assert!(points.iter().all(|point| project.brief("doer", 0, 2).contains(point)));
    served.post(&vote, &json!({"approve": true, "seat": first}), 409);
    served.post(&vote, &json!({"approve": true}), 202);
    let done = served.ended(&run);
    assert_eq!(json!([done["status"], done["verdict"]]), json!(["completed", "approved"]));
    assert_eq!(done["outputs"]["write"].as_str().unwrap().trim(), "# Draft 2");
    served.post(&format!("{run}/retry"), &json!({}), 409);
    assert_eq!(
        served.get("/runs?pipelineId=short_note&status=completed", 200)["runs"][0]["id"],
        done["id"]
    );
    assert_eq!(served.get("/runs?status=errored", 200)["runs"], json!([]));
    assert!(
        served.get(&format!("{run}/logs?format=json"), 200)["lines"].as_array().unwrap().len() > 4
    );
}

#[test]
fn a_review_is_steered_to_its_landing() {
    let project = Project::new();
    project.machine("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top'").agent(
        "is fixer || ! grep -q BUG app.txt || typed fail high:app.txt:3:Bug high:app.txt:1:Taste; honest",
    );
    let served = project.serve();
    let run = served.start("/reviews", &json!({"no_fix": true, "context": "Ticket 7"}));
    assert_eq!(served.ended(&run)["verdict"], "request_changes");
    assert!(project.brief("ruthless-reviewer", 0, 1).contains("Ticket 7"));
    let post =
        |route: &str, body: Value, status| served.post(&format!("{run}/{route}"), &body, status);
    post("dismiss", json!({"ids": ["F2"]}), 400);
    assert_eq!(
        post("dismiss", json!({"ids": ["F2"], "reason": "Ours."}), 200)["verdict"],
        "request_changes"
    );
    post("mark", json!({"id": "F1", "value": true}), 200);
    post("fix", json!({"ids": ["F1"], "note": "Gently.", "no_land": true}), 202);
    assert_eq!(served.ended(&run)["verdict"], Value::Null);
    assert!(project.read("app.txt").contains("BUG"));
    assert_eq!(post("land", json!({}), 200)["verdict"], "approved");
    assert!(!project.read("app.txt").contains("BUG"));
}

#[test]
fn a_run_outlives_the_server_and_a_cancelled_one_is_retried() {
    let project = Project::new();
    let run = project.agent(SLOW).serve().start("/reviews", &json!({}));
    project.wait_for("started");
    let served = project.serve();
    assert_eq!(served.get(&run, 200)["status"], "running");
    served.post("/reviews", &json!({}), 409);
    assert_eq!(served.post(&format!("{run}/cancel"), &json!({}), 200)["status"], "paused");
    project.signal("go");
    let retried = served.post(&format!("{run}/retry"), &json!({}), 202);
    assert_eq!(
        json!([retried["strategy"], retried["fromNode"]]),
        json!(["from-failure", "round-1"])
    );
    assert_eq!(served.ended(&run)["verdict"], "approved");

    let given_up = project.agent("exit 1").json(&["--again"], 4)["run"].clone();
    project.run(&["abort"]).code(0);
    served.post(&format!("/runs/{}/retry", given_up.as_str().unwrap()), &json!({}), 409);
}

fn listen(
    served: &Served,
    path: &str,
    after: &str,
) -> (std::process::Child, impl Iterator<Item = Sent> + use<>) {
    let mut curl = served.curl(path);
    let mut child = curl
        .args(["-H", &format!("Last-Event-ID: {after}")])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let events = sent(child.stdout.take().unwrap());
    (child, events)
}

fn hang_up(mut curl: std::process::Child) {
    curl.kill().unwrap();
    curl.wait().unwrap();
}

#[test]
fn a_client_that_rejoins_gets_each_event_of_a_terminals_run_once() {
    let project = Project::new();
    let served = project.agent(SLOW).serve();
    let (all, mut feed) = listen(&served, "/events", "");
    feed.next();
    let id = project.json(&["--detach"], 0)["run"].clone();
    let path = format!("/runs/{}/stream", id.as_str().unwrap());
    let (one, mut stream) = listen(&served, &path, "");
    let before: Vec<Sent> = stream.by_ref().take(3).collect();
    let started = feed.next().unwrap();
    assert_eq!(json!([started.data["event"], started.data["runId"]]), json!(["run.started", id]));
    hang_up(all);
    hang_up(one);
    project.signal("go");

    let (one, stream) = listen(&served, &path, &before[2].id);
    let whole: Vec<Sent> = before.into_iter().chain(stream).collect();
    let numbers: Vec<usize> = whole.iter().flat_map(|event| event.id.parse()).collect();
    let log = project.read(&format!(".git/abcd/runs/{}/events.jsonl", id.as_str().unwrap()));
    let logged = log.lines().filter(|line| !line.is_empty()).count();
    assert_eq!(numbers, (1..=logged).collect::<Vec<_>>());
    assert_eq!(
        whole.last().unwrap().data,
        json!({"runId": id, "status": "completed", "verdict": "approved"})
    );

    let (all, feed) = listen(&served, "/events", &started.id);
    let names: Value = feed.skip(1).take(5).map(|event| event.data["event"].clone()).collect();
    assert_eq!(
        names,
        json!([
            "node.started",
            "node.completed",
            "node.started",
            "node.completed",
            "run.completed"
        ])
    );
    let (late, stream) = listen(&served, &path, "");
    let names: Vec<String> = stream.map(|event| event.name).collect();
    assert_eq!(names, ["run_record"]);
    for curl in [all, one, late] {
        hang_up(curl);
    }
}

#[test]
fn the_list_is_paged() {
    let project = Project::new();
    let mut ids: Vec<String> = (0..3)
        .map(|_| project.json(&["--no-fix", "--again"], 1)["run"].as_str().unwrap().into())
        .collect();
    ids.sort_by(|a, b| b.cmp(a));
    let served = project.serve();
    let first = served.get("/runs?limit=2", 200);
    let second =
        served.get(&format!("/runs?limit=2&before={}", first["next"].as_str().unwrap()), 200);
    assert_eq!(
        json!([first["runs"][0]["id"], first["runs"][1]["id"], second["runs"][0]["id"]]),
        json!(ids)
    );
    assert_eq!(second["next"], Value::Null);
}

#[test]
fn the_link_that_a_browser_is_given_signs_in_once() {
    let project = Project::new();
    let browser = project.top.join("browser");
    project.script(&browser, "#!/bin/sh\nprintf %s \"$1\" > $T/new; mv $T/new $T/link");
    let served = Served::by(
        project.command(&["serve", "--port", "0", "--json", "--open"]).env("BROWSER", browser),
    );
    project.wait_for("link");
    let link = project.read("../link");
    let code = link.strip_prefix(&format!("{}/#code=", served.url)).unwrap();
    assert_ne!(code, served.token);
    assert_eq!(
        answer(served.curl_without_token("/sign-in").args(["-d", code]), 200)["token"],
        served.token
    );
    answer(served.curl_without_token("/sign-in").args(["-d", code]), 401);
}

/// The labels of the buttons that act on the whole of the run at this route.
fn buttons(served: &Served, run: &str) -> Vec<String> {
    let page = page_of(served, run);
    let ids = page.split("id=\"action-").skip(1);
    ids.map(|rest| rest.split('"').next().unwrap().replace('-', " ")).collect()
}

#[test]
fn a_pass_that_falls_short_is_reviewed_again_by_the_policy_at_no_cost() {
    let project = Project::new();
    project.agent("pass").git(&["checkout", "main"]);
    project.commit(".abcd/config.toml", "review.checks = ['true']");
    project.git(&["checkout", "feature"]);
    let served = project.serve();
    let run = served.start("/reviews", &json!({"no_fix": true}));
    assert_eq!(served.ended(&run)["state"], "partial");
    assert_eq!(buttons(&served, &run), ["Review it as the policy demands"]);
    let again = served.start(&format!("{run}/review"), &json!({"trust_checks": true}));
    assert_eq!(served.ended(&again)["verdict"], "approved");
    assert_eq!(project.calls().len(), 4);
}

#[test]
fn a_branch_is_reviewed_again_wherever_it_is_and_with_its_flags() {
    let project = Project::new();
    let served = project.serve();
    let run = served.start("/reviews", &json!({"no_fix": true, "reviewers": ["below"]}));
    served.ended(&run);
    served.post(&format!("{run}/review"), &json!({}), 409);
    project.git(&["tag", "feature"]);
    let tip = project.commit("more.txt", "more\n");
    project.git(&["checkout", "main"]);
    let again = served.start(&format!("{run}/review"), &json!({}));
    assert_eq!(served.ended(&again)["record"]["head"], tip);
    assert_eq!(project.calls().len(), 4);
    assert_eq!(buttons(&served, &again), [""; 0]);

    project.git(&["worktree", "add", "../other", "feature"]);
    let there = served.start(&format!("{again}/review"), &json!({}));
    served.ended(&there);
    assert_eq!(buttons(&served, &there), ["Fix all that blocks"]);
    project.git(&["worktree", "remove", "../other"]);
    project.git(&["branch", "-D", "feature"]);
    assert_eq!(buttons(&served, &there), [""; 0]);
}

fn page_of(served: &Served, run: &str) -> String {
    served.get(&format!("{run}/page"), 200)["body"].as_str().unwrap().to_owned()
}

#[test]
fn a_review_is_repeated_from_the_same_commit_with_its_checks_and_its_ticket() {
    let project = Project::new();
    project.with_one_reviewer().settings("review.checks = ['true']").write("../ticket", "<b>Do it");
    project.run(&["--no-fix", "--base", "HEAD~1", "--context", "../ticket"]).code(1);
    project.run(&["fix", "--trust-checks", "--no-land"]).code(4);
    let first = project.record();
    project.commit("more.txt", "more\n");
    let served = project.serve();
    let run = format!("/runs/{}", first["run"].as_str().unwrap());
    let page = page_of(&served, &run);
    assert!(page.contains("To keep them, first run: git cherry-pick"), "{page}");
    assert!(page.contains("&lt;b&gt;Do it"), "{page}");

    let again = served.ended(&served.start(&format!("{run}/review"), &json!({})));
    assert_eq!(again["record"]["base"], first["base"]);
    assert_eq!(again["record"]["rounds"][0]["checks"][0]["passed"], true);
    assert!(again["record"]["rounds"][0]["fix"].is_null());
}

#[test]
fn the_page_of_uncommitted_work_follows_the_files() {
    let project = Project::new();
    project.agent("pass").write("app.txt", "new\n").run(&["--uncommitted"]).code(0);
    let served = project.serve();
    let run = format!("/runs/{}", project.record()["run"].as_str().unwrap());
    assert_eq!(buttons(&served, &run), [""; 0]);
    project.write("app.txt", "newer\n");
    assert_eq!(buttons(&served, &run), ["Review it as it is now"]);
}

#[test]
fn a_dismissal_on_the_page_lands_nothing() {
    let project = Project::new();
    project
        .with_one_reviewer()
        .agent("is fixer || [ $ROUND = 1 ] || fail 'app.txt:1 Taste'; honest");
    let head = project.rev("HEAD");
    let run = format!("/runs/{}", project.json(&["--fix-rounds", "1"], 1)["run"].as_str().unwrap());
    let served = project.serve();
    let body = json!({"id": "F2", "reason": "No.", "no_land": true});
    assert_eq!(served.post(&format!("{run}/dismiss"), &body, 200)["state"], "not_landed");
    assert_eq!(project.rev("HEAD"), head);
    assert_eq!(buttons(&served, &run), ["Land the fixes"]);
}

#[test]
fn no_list_shows_a_pass_for_a_branch_that_was_renamed_and_has_moved() {
    let project = Project::new();
    project.agent("pass").run(&[]).code(0);
    project.git(&["branch", "-m", "renamed"]);
    project.commit("more.txt", "more\n");
    let served = project.serve();
    assert_eq!(served.get("/runs", 200)["runs"][0]["state"], "moved");
    project.git(&["checkout", "main"]);
    let page = served.get("/history/page?branch=renamed", 200).to_string();
    assert!(page.contains("Stale") && !page.contains("Passed:"), "{page}");
}

#[test]
fn no_vote_is_taken_on_a_file_that_has_changed_since() {
    let project = Project::new();
    project.commit(
        ".abcd/pipelines/read.yaml",
        "id: read\nphases: [{id: a, kind: review_only, artifact: {file: app.txt}, reviewer: {candidates: [{lineage: human}]}}]",
    );
    let served = project.serve();
    let run = served.start("/pipelines/read/run", &json!({}));
    served.ended(&run);
    assert!(served.get(&format!("{run}/page"), 200).to_string().contains("draft\\\">one"));
    project.write("app.txt", "edited\n");
    served.post(&format!("{run}/vote"), &json!({"approve": true}), 400);
    assert_eq!(buttons(&served, &run), ["Ask afresh", "Give it up"]);
}
