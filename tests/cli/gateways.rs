//! What stands between us and a model: schema options, gateways, budgets and Ollama.

use serde_json::{Value, json};

use crate::harness::chat::{Response, Server};
use crate::harness::{Project, Ran};

const PASS: &str = r#"{"verdict": "pass"}"#;
const ONE: &str = "[review]\nroles = ['ruthless-reviewer']\nreviewers = ['middle']\n";

/// A project whose classes are on `server`, with further `keys` for that provider.
fn project(server: &Server, provider: &str, review: &str, keys: &str) -> Project {
    let project = Project::new();
    project.machine(&format!(
        "{review}[models.classes]\nmiddle = '{provider}/a'\nbelow = '{provider}/b'\n{}{keys}",
        server.provider(provider)
    ));
    project
}

#[test]
fn an_endpoint_that_rejects_the_schema_is_asked_without_it_on_the_same_model() {
    let server = Server::start(|request| match request.body["response_format"] {
        Value::Null => request.reply(PASS),
        _ => Response::error(400, "This response_format type is unavailable now"),
    });
    project(&server, "mock", ONE, "").run(&["--no-fix"]).code(0);
    let [with, without] = &server.requests()[..] else { panic!("not two requests") };
    assert_eq!(with.body["response_format"]["json_schema"]["strict"], true);
    assert_eq!(with.model(), without.model());
    assert_eq!(with.prompt(), without.prompt());
}

#[test]
fn an_error_under_a_200_is_retried_and_a_524_is_not() {
    let busy = Server::start(|request| match request.number {
        0 => {
            Response::json(200, &json!({"choices": [{"error": {"code": 429, "message": "busy"}}]}))
        }
        _ => request.reply(PASS),
    });
    project(&busy, "mock", ONE, "").run(&["--no-fix"]).code(0);
    let late = Server::start(|_| Response::error(524, "timeout"));
    project(&late, "mock", ONE, "").run(&["--no-fix"]).code(4);
    assert_eq!(busy.requests().len(), 2);
    assert_eq!(late.requests().len(), 1);
}

#[test]
fn max_tokens_is_named_when_credit_is_short_and_then_sent() {
    let server = Server::start(|request| match request.body["max_tokens"].as_u64() {
        None => Response::error(402, "more credits, or fewer max_tokens"),
        Some(_) => {
            let mut body = request.completion(PASS);
            body["choices"][0]["finish_reason"] = json!("eos");
            body["usage"]["prompt_tokens_details"] = json!({"cached_tokens": 7});
            Response::json(200, &body)
        }
    });
    project(&server, "mock", ONE, "")
        .run(&["--no-fix"])
        .code(4)
        .prints("providers.mock.max_tokens");
    let record = project(&server, "mock", ONE, "max_tokens = 9000").json(&["--no-fix"], 0);
    assert_eq!(record["rounds"][0]["reviewers"][0]["tokens"]["cached"], 7);
}

#[test]
fn a_header_may_come_from_a_variable_which_is_then_hidden() {
    let server = Server::start(|request| Response::error(403, &request.headers["x-team"]));
    let project = project(&server, "mock", ONE, "headers = { X-Team = 'id ${TEAM}' }");
    assert!(project.refused(&["--no-fix"], "review").contains("TEAM"));
    let ran = Ran::of(project.command(&["--no-fix"]).env("TEAM", "the-blue-team"));
    ran.code(4).prints("id [TEAM]").omits("the-blue-team");
    assert_eq!(server.requests()[0].headers["x-team"], "id the-blue-team");
}

#[test]
fn calls_that_start_together_do_not_overshoot_the_budget() {
    let server = Server::start(|request| {
        let mut body = request.completion(PASS);
        body["usage"]["cost"] = json!(0.6);
        Response::json(200, &body)
    });
    let ran = project(&server, "mock", "", "").run(&["--no-fix", "--budget-usd", "1"]);
    ran.code(4).prints("exceeded");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn ollama_is_told_its_window_and_never_to_cut_the_prompt() {
    let server = Server::start(|request| {
        let read = request.prompt().len() / 3;
        let message = json!({"role": "assistant", "content": PASS});
        Response::json(
            200,
            &json!({"model": "a", "message": message, "done_reason": "stop", "prompt_eval_count": read}),
        )
    });
    project(&server, "ollama", ONE, "context_tokens = 20000").run(&["--no-fix"]).code(0);
    let request = &server.requests()[0];
    let body = &request.body;
    assert_eq!(
        json!([
            request.path,
            body["truncate"],
            body["shift"],
            body["options"]["num_ctx"],
            body["format"]["type"]
        ]),
        json!(["/api/chat", false, false, 20000, "object"])
    );
}

#[test]
fn a_server_that_drops_the_front_of_a_prompt_gives_no_verdict() {
    let server = Server::start(|request| {
        let mut body = request.completion(PASS);
        body["usage"]["prompt_tokens"] = json!(2051);
        Response::json(200, &body)
    });
    let project = project(&server, "mock", ONE, "");
    project.commit("a.rs", "    let some_long_name = another_long_name.call();\n".repeat(150));
    project.run(&["--no-fix"]).code(4).prints("cut the prompt");
}
