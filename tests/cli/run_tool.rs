//! The `run` tool on the `http` runner, and what becomes of a fix that nothing has tested.

use serde_json::{Value, json};

use crate::harness::Project;
use crate::harness::chat::{Request, Response, Server};

const PASS: &str = r#"{"analysis": "Fine.", "findings": [], "verdict": "pass"}"#;

pub fn project(server: &Server) -> Project {
    let project = Project::new();
    project.machine(&format!(
        "[review]\nroles = ['ruthless-reviewer']\nreviewers = ['middle']\n\
         [models.classes]\nmiddle = 'mock/gemini-9'\n{}",
        server.provider("mock")
    ));
    project
}

fn review(project: &Project, args: &[&str]) -> Value {
    project.json(&[&["--no-fix"], args].concat(), 0)["rounds"][0]["reviewers"][0].clone()
}

/// Asks for each of `commands`, and passes once it has their results.
pub fn running(commands: Vec<Value>) -> Server {
    Server::start(move |request| {
        if !results(request).is_empty() || request.body["tools"].is_null() {
            return request.reply(PASS);
        }
        let mut calls = Vec::new();
        for (id, arguments) in commands.iter().enumerate() {
            let function = json!({"name": "run", "arguments": arguments.to_string()});
            calls.push(json!({"id": id.to_string(), "type": "function", "function": function}));
        }
        let mut body = request.completion("");
        body["choices"][0]["message"]["tool_calls"] = calls.into();
        body["choices"][0]["finish_reason"] = "tool_calls".into();
        Response::json(200, &body)
    })
}

fn results(request: &Request) -> Vec<String> {
    let messages = request.body["messages"].as_array().unwrap().iter();
    let results = messages.filter(|message| message["role"] == "tool");
    results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_model_runs_commands_on_both_sides_and_a_failure_does_not_end_its_call() {
    let server = running(vec![
        json!({"command": "cat app.txt; rm app.txt; exit 3"}),
        json!({"command": "wc -l < app.txt", "base": true}),
        json!({"command": "yes"}),
        json!({"script": "true"}),
    ]);
    let project = project(&server);
    let reviewer = review(&project, &[]);
    let [change, base, flood, wrong] = &results(&server.requests()[1])[..] else { panic!() };
    assert!(change.contains("three BUG") && change.contains("[exit code 3]"), "{change}");
    assert!(base.contains("\n3\n[exit code 0]"), "{base}");
    assert!(flood.contains("output limit") && flood.lines().count() < 2000);
    assert!(wrong.contains("Nothing was run"), "{wrong}");

    assert_eq!(reviewer["run_tool"], json!({"offered": true, "commands": 3}));
    let log = reviewer["brief"].as_str().unwrap().replace("brief.md", "commands.jsonl");
    assert_eq!(std::fs::read_to_string(log).unwrap().trim().lines().count(), 3);
}

#[test]
fn an_endpoint_that_rejects_tools_is_asked_without_them() {
    let server = Server::start(|request| match request.body["tools"] {
        Value::Null => request.reply(PASS),
        _ => Response::error(400, "this model does not support tools"),
    });
    let project = project(&server);
    assert_eq!(review(&project, &[])["run_tool"]["offered"], false);
    project.run(&["status"]).prints("did not get the tool");
}

#[test]
fn with_the_sandbox_off_no_tool_is_offered() {
    let server = running(vec![json!({"command": "true"})]);
    assert_eq!(review(&project(&server), &["--sandbox", "off"])["run_tool"], Value::Null);
    assert_eq!(server.requests().len(), 1);
}
