//! The `http` runner against a chat endpoint on loopback.

use std::collections::HashSet;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::children::{signal, start};
use crate::harness::chat::{Request, Response, Server};
use crate::harness::{Project, Ran};

const PASS: &str = "## Findings\n\nNone.\n\n## Verdict\n\nSHIP\n";
const KEY: &str = "dummy-key-for-tests";

/// A project whose one reviewer is `PROVIDER/google/gemini-9`, on `server`.
fn project(server: &Server, provider: &str) -> Project {
    let project = Project::new();
    project.machine(&format!(
        "[review]\nroles = ['ruthless-reviewer']\nreviewers = ['middle']\n\
         [models.classes]\nmiddle = '{provider}/google/gemini-9'\n{}api_key_env = 'MOCK_KEY'",
        server.provider(provider)
    ));
    project
}

/// Reviews once, and returns the reviewer's entry in the record.
#[track_caller]
fn review(project: &Project, code: i32) -> Value {
    let mut command = project.command(&["--no-fix", "--json"]);
    let ran = Ran::of(command.env("MOCK_KEY", format!(" {KEY}\n"))).code(code);
    ran.omits(KEY).json()["rounds"][0]["reviewers"][0].clone()
}

/// A passing completion with one thing changed.
fn altered(request: &Request, pointer: &str, value: Value) -> Response {
    let mut body = request.completion(PASS);
    body["error"] = Value::Null;
    *body.pointer_mut(pointer).unwrap() = value;
    Response::json(200, &body)
}

#[track_caller]
fn assert_no_verdict(server: &Server, words: &str) {
    let reviewer = review(&project(server, "mock"), 4);
    assert_eq!(reviewer["verdict"], Value::Null);
    assert!(reviewer["error"].as_str().unwrap().contains(words), "{reviewer}");
}

#[test]
fn the_model_tokens_and_cost_are_recorded() {
    let server = Server::start(|request| {
        let usage = json!({"prompt_tokens": 1500, "completion_tokens": 20, "cost": 0.25});
        altered(request, "/usage", usage)
    });
    let reviewer = review(&project(&server, "mock"), 0);
    assert_eq!(reviewer["model_confirmed"], true);
    assert_eq!(reviewer["lineage"], "google");
    assert_eq!(reviewer["tokens"], json!({"input": 1500, "output": 20}));
    assert_eq!(reviewer["cost_usd"], 0.25);
    let request = &server.requests()[0];
    assert_eq!(request.path, "/v1/chat/completions");
    assert_eq!(request.model(), "google/gemini-9");
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert!(request.prompt().contains("three BUG"));
}

#[test]
fn a_substitute_is_unconfirmed_and_gives_the_family() {
    for (model, family) in [("gpt-9", json!("openai")), ("mystery", Value::Null)] {
        let server = Server::start(move |request| altered(request, "/model", json!(model)));
        let reviewer = review(&project(&server, "mock"), 0);
        assert_eq!(reviewer["model_reported"], model);
        assert_eq!(reviewer["model_confirmed"], false);
        assert_eq!(reviewer["lineage"], family);
    }
}

#[test]
fn only_openrouter_is_sent_its_own_fields() {
    let server = Server::start(|request| request.reply(PASS));
    review(&project(&server, "openrouter"), 0);
    review(&project(&server, "mock"), 0);
    let requests = server.requests();
    assert_eq!(requests[0].body["plugins"][0]["enabled"], false);
    assert_eq!(requests[0].body["reasoning"]["effort"], "high");
    assert!(requests[1].body["plugins"].is_null());
    assert!(requests[1].body["reasoning"].is_null());
}

#[test]
fn a_200_that_is_not_a_whole_answer_is_no_verdict() {
    let content = "/choices/0/message/content";
    for (pointer, value, words) in [
        ("/error", json!({"message": "upstream failed"}), "upstream failed"),
        ("/choices/0/finish_reason", json!("length"), "`length`"),
        ("/choices/0/finish_reason", Value::Null, "no finish_reason"),
        (content, Value::Null, "empty"),
        (content, json!(format!("<think>{PASS}")), "empty"),
        (content, json!(format!("<think>{PASS}</think>\n")), "empty"),
        ("/usage/prompt_tokens", json!(128), "cut the prompt"),
    ] {
        let server = Server::start(move |request| altered(request, pointer, value.clone()));
        assert_no_verdict(&server, words);
    }
    assert_no_verdict(&Server::start(|_| Response::new(200, "text/html", PASS)), "not JSON");
}

#[test]
fn an_error_that_will_not_pass_is_not_retried() {
    for (status, error, retry_after, words) in [
        (401, json!({"code": 401, "message": "invalid api key"}), None, "401: invalid api key"),
        (402, json!({"code": 402, "message": "no credits"}), None, "no credits"),
        (429, json!({"code": 429, "message": "slow down"}), Some("3600"), "wait of 60m"),
        (429, json!({"code": "insufficient_quota", "message": "spent"}), None, "spent"),
    ] {
        let server = Server::start(move |_| {
            let response = Response::json(status, &json!({"error": error}));
            match retry_after {
                Some(seconds) => response.header("retry-after", seconds),
                None => response,
            }
        });
        assert_no_verdict(&server, words);
        let requests = server.requests();
        assert_eq!(requests.len(), 1, "{words}: {requests:#?}");
    }
}

#[test]
fn a_busy_server_is_tried_again_but_not_for_ever() {
    let recovering = Server::start(|request| match request.number {
        0 => Response::error(503, "busy"),
        1 => Response::error(402, "wait").header("retry-after", "Mon, 01 Jan 2024 00:00:00 GMT"),
        _ => request.reply(PASS),
    });
    review(&project(&recovering, "mock"), 0);
    assert_eq!(recovering.requests().len(), 3);

    let busy = Server::start(|_| Response::error(429, "busy").header("retry-after", "0"));
    assert_no_verdict(&busy, "429: busy");
    assert_eq!(busy.requests().len(), 4);
}

#[test]
fn a_key_that_the_server_echoes_is_not_kept() {
    let server = Server::start(|request| match request.number {
        0 => Response::error(401, &format!("{KEY} is not valid")),
        _ => {
            request.reply(&json!({"notes": format!("I saw {KEY}."), "verdict": "pass"}).to_string())
        }
    });
    let project = project(&server, "mock");
    assert!(review(&project, 4)["error"].as_str().unwrap().contains("[MOCK_KEY] is not valid"));
    review(&project, 0);
    for (path, bytes) in project.stored() {
        assert!(!String::from_utf8_lossy(&bytes).contains(KEY), "{path:?}");
    }
}

#[test]
fn a_key_follows_neither_a_redirect_nor_a_proxy() {
    let elsewhere = Server::start(|request| request.reply(PASS));
    let target = elsewhere.origin();
    let server = Server::start(move |_| Response::error(307, "moved").header("location", &target));
    let project = project(&server, "mock");
    let mut command = project.command(&["--no-fix"]);
    Ran::of(command.env("MOCK_KEY", KEY).env("HTTP_PROXY", elsewhere.origin())).code(4);
    assert_eq!(server.requests().len(), 1);
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn a_server_that_never_answers_meets_the_timeout_or_ctrl_c() {
    let project = Project::new();
    let asked = project.top.join("asked");
    let server = Server::start(move |_| {
        std::fs::write(&asked, "").ok();
        loop {
            std::thread::park();
        }
    });
    project.machine(&format!(
        "[models.classes]\nmiddle = 'mock/a'\nbelow = 'mock/b'\n{}",
        server.provider("mock")
    ));
    let mut running = start(&mut project.command(&["--no-fix"]));
    project.wait_for("asked");
    signal(&running, Signal::INT);
    assert_eq!(running.wait().unwrap().code(), Some(130));
    project.run(&["--no-fix", "--timeout", "0.2s"]).code(4).says("timed out");
}

/// Runs the whole loop, with a fixer whose answer holds `edits`.
fn fixed_by(edits: String) -> (Project, Ran) {
    let server = Server::start(move |request| match request.prompt() {
        prompt if prompt.contains("<<<<<<< SEARCH") => {
            request.reply(&format!("{edits}F1: applied - mended\n"))
        }
        prompt if prompt.contains("three BUG") && !prompt.contains("## The fixes") => {
            request.reply("## Findings\n- app.txt:3 a bug\n## Verdict\nFIX FIRST\n")
        }
        _ => request.reply(PASS),
    });
    let project = project(&server, "mock");
    project.commit(".gitignore", "gen/\n");
    let ran = Ran::of(project.command(&[]).env("MOCK_KEY", KEY));
    (project, ran)
}

fn edit_block(path: &str, old: &str, new: &str) -> String {
    format!("<<<<<<< SEARCH {path}\n{old}=======\n{new}\n>>>>>>> REPLACE\n")
}

#[test]
fn a_fixers_edits_land_whole_or_not_at_all() {
    let mend = edit_block("app.txt", "three BUG\n", "three");
    let (project, ran) = fixed_by(mend.clone() + &edit_block("src/new.txt", "", "new"));
    ran.code(4).prints("no test has passed on the fixes");
    project.run(&[]).code(4);
    assert!(project.read("app.txt").contains("BUG"));
    project.run(&["land"]).code(0);
    assert_eq!(
        project.read("app.txt") + &project.read("src/new.txt"),
        "one\ntwo\nthree\nfour\nnew\n"
    );
    for (path, text, why) in [
        ("../out.txt", "x", "not a path inside the checkout"),
        ("gen/x.txt", "x", "git ignores `gen/x.txt`"),
        ("key.txt", KEY, "the value of [MOCK_KEY]"),
    ] {
        let (project, ran) = fixed_by(mend.clone() + &edit_block(path, "", text));
        ran.code(4).prints(why).omits(KEY);
        assert_eq!(project.git(&["branch", "--list", "implement/*"]), "");
    }
}

#[test]
fn a_large_change_is_read_in_parts_and_the_strictest_decides() {
    let server = Server::start(|request| match request.prompt() {
        prompt if prompt.contains("+line 2500\n") => {
            request.reply("## Findings\n- big.txt:2501 a bug\n## Verdict\nBLOCK\n")
        }
        prompt if prompt.contains("+line 8999\n") => {
            request.reply(r#"{"verdict": "cannot_review"}"#)
        }
        _ => request.reply(PASS),
    });
    let project = project(&server, "mock");
    project.run(&["config", "set", "--machine", "providers.mock.context_tokens", "16000"]).code(0);
    let lines = (0..9000).map(|number| format!("line {number}\n"));
    project.commit("big.txt", lines.clone().collect::<String>());
    let seat = review(&project, 1);
    assert_eq!(json!([seat["verdict"], seat["findings"][0]["line"]]), json!(["BLOCK", 2501]));

    let requests = server.requests();
    let shown = requests.iter().flat_map(|request| request.prompt().split_inclusive('\n'));
    let added: HashSet<&str> = shown.filter_map(|line| Some(line.split_once(" +")?.1)).collect();
    assert!(requests.len() > 1);
    assert!(lines.into_iter().all(|line| added.contains(&*line)));
}
