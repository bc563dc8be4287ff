//! `implement doctor` and `implement init --machine`.

use serde_json::{Value, json};

use crate::harness::chat::{Response, Server};
use crate::harness::{Project, Ran, put};

/// A machine with these agents and nothing else, whose Ollama is `ollama`.
fn machine(agents: &[&str], ollama: &Server) -> Project {
    let project = Project::empty();
    put(&project.machine_file(), format!("# mine\n{}", ollama.provider("ollama")));
    for agent in agents {
        let script = "#!/bin/sh\necho \"$@\" >> \"$T/calls\"\necho 'agent 3.2.1 (build)'\n";
        project.script(&project.path_with_only_git().join(agent), script);
    }
    project
}

fn run(project: &Project, args: &[&str], env: &[(&str, &str)]) -> Ran {
    let mut command = project.command(args);
    Ran::of(command.env("PATH", project.path_with_only_git()).envs(env.iter().copied()))
}

fn machine_settings(project: &Project) -> toml::Table {
    std::fs::read_to_string(project.machine_file()).unwrap().parse().unwrap()
}

fn no_ollama() -> Server {
    Server::start(|_| Response::error(404, "not found"))
}

fn ollama() -> Server {
    Server::start(|request| {
        let details = |tokens| json!({"general.architecture": "x", "x.context_length": tokens});
        let body = match (request.path.as_str(), request.model()) {
            ("/api/tags", _) => json!({"models": [
                {"name": "gemma3:latest", "size": 3},
                {"name": "qwen3:32b", "size": 20},
                {"name": "embedder:latest", "size": 1},
            ]}),
            (_, "qwen3:32b") => {
                json!({"parameters": "top_k 20\nnum_ctx    16384", "model_info": details(8192)})
            }
            (_, "gemma3:latest") => {
                json!({"capabilities": ["completion"], "model_info": details(131_072)})
            }
            _ => json!({"capabilities": ["embedding"], "model_info": details(512)}),
        };
        Response::json(200, &body)
    })
}

#[test]
fn doctor_shows_each_class_and_calls_no_model() {
    let server = no_ollama();
    let project = machine(&["claude"], &server);
    run(&project, &["doctor"], &[("ANTHROPIC_API_KEY", "dummy-key")])
        .code(0)
        .prints("anthropic/opus")
        .prints("claude 3.2.1")
        .prints("bin/claude")
        .prints("ANTHROPIC_API_KEY is set")
        .omits("dummy-key");
    assert!(project.calls().iter().all(|call| call == "--version"));
}

#[test]
fn doctor_gives_the_cure_and_fails_only_for_a_class_in_use() {
    let absent = no_ollama();
    let project = machine(&[], &absent);
    run(&project, &["doctor"], &[]).code(2).prints("npm install -g @anthropic-ai/claude-code");

    let server = ollama();
    let classes =
        "[models.classes]\nmiddle = 'ollama/gemma3'\nbelow = 'stub/b'\ntop = 'ollama/absent'";
    project.machine(&format!("{classes}\n{}", server.provider("ollama")));
    run(&project, &["doctor"], &[]).code(0).prints("ollama pull absent");
    assert!(project.calls().is_empty());
}

#[test]
fn live_calls_each_model_once() {
    let server = Server::start(|request| match request.model() {
        "good" => request.reply("OK"),
        _ => Response::error(401, "invalid api key"),
    });
    let project = Project::empty();
    let classes = "[models.classes]\ntop = 'mock/good'\nmiddle = 'mock/good'\nbelow = 'mock/bad'\nsmallest = 'mock/good'";
    project.machine(&format!("{classes}\n{}", server.provider("mock")));
    project.run(&["doctor"]).code(0);
    assert!(server.requests().is_empty());

    let findings = project.json(&["doctor", "--live"], 2);
    assert_eq!(server.requests().len(), 2);
    assert_eq!(findings["classes"][1]["live"]["model_confirmed"], true);
    assert_eq!(findings["classes"][2]["live"], Value::Null);
    assert!(findings["error"]["message"].as_str().unwrap().contains("invalid api key"));
}

#[test]
fn init_gives_each_vendor_a_class_and_keeps_what_the_file_says() {
    let server = no_ollama();
    let project = machine(&["codex"], &server);
    let key = [("OPENROUTER_API_KEY", "dummy-key")];
    run(&project, &["init", "--machine"], &key).code(0);
    let classes = &machine_settings(&project)["models"]["classes"];
    for (class, start) in [
        ("anthropic", "openrouter/anthropic/"),
        ("openai", "openai/"),
        ("openrouter-openai", "openrouter/openai/"),
        ("google", "openrouter/google/"),
    ] {
        assert!(classes[class].as_str().unwrap().starts_with(start), "{classes}");
    }

    let written = std::fs::read_to_string(project.machine_file()).unwrap();
    assert!(written.starts_with("# mine"));
    assert!(!written.contains("dummy-key"));
    let edited = written.replace("openrouter/google/", "openrouter/other/");
    put(&project.machine_file(), &edited);
    run(&project, &["init", "--machine"], &key).code(0).prints("already");
    assert_eq!(std::fs::read_to_string(project.machine_file()).unwrap(), edited);
}

#[test]
fn init_makes_ollama_alone_enough() {
    let server = ollama();
    let project = machine(&[], &server);
    run(&project, &["init", "--machine"], &[]).code(0).omits("embedder");
    let settings = machine_settings(&project);
    let class = |name| settings["models"]["classes"][name].as_str().unwrap();
    assert_eq!([class("middle"), class("qwen3-32b")], ["ollama/qwen3:32b"; 2]);
    assert_eq!([class("below"), class("gemma3")], ["ollama/gemma3:latest"; 2]);
    assert_eq!(settings["providers"]["ollama"]["context_tokens"].as_integer(), Some(16384));
    run(&project, &["doctor"], &[]).code(0);
}

#[test]
fn init_with_nothing_to_find_says_what_to_get() {
    let server = no_ollama();
    let project = machine(&[], &server);
    run(&project, &["init", "--machine"], &[]).code(2).says("npm install");
    assert!(!machine_settings(&project).contains_key("models"));
}

#[test]
fn a_claude_that_is_too_old_is_refused_with_the_cure() {
    let absent = no_ollama();
    let project = machine(&[], &absent);
    project.script(
        &project.path_with_only_git().join("claude"),
        "#!/bin/sh\necho '2.1.258 (Claude Code)'\n",
    );
    run(&project, &["doctor"], &[]).code(2).prints("2.1.259 or newer").prints("update");
}

#[test]
fn neither_a_gemini_without_a_login_nor_a_cloud_model_of_ollama_is_chosen() {
    let ollama = Server::start(|request| match request.path.as_str() {
        "/api/tags" => Response::json(
            200,
            &json!({"models": [
                {"name": "huge:cloud", "size": 900, "remote_host": "https://ollama.com"},
                {"name": "qwen3:32b", "size": 20},
            ]}),
        ),
        _ => Response::json(200, &json!({})),
    });
    let project = machine(&["gemini"], &ollama);
    run(&project, &["init", "--machine"], &[]).code(0);
    let classes = machine_settings(&project)["models"]["classes"].to_string();
    assert!(classes.contains("qwen3"), "{classes}");
    assert!(!classes.contains("cloud"), "{classes}");
    assert!(!classes.contains("gemini"), "{classes}");
}
