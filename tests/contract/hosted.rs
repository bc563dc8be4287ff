//! The other way round: the real `claude` uses `implement`, as an MCP server and as its stop hook.

use serde_json::json;

use crate::agent::Agent;
use crate::harness::chat::{Request, Server};
use crate::harness::{Project, Ran};
use crate::stand_in::{self, Turn};

/// Runs one session in a project that `init` has set up with `extra`, and gives all that the model saw.
fn session(
    project: &Project,
    extra: &str,
    flags: &str,
    script: impl Fn(&Request) -> Turn + Send + Sync + 'static,
) -> String {
    let server = Server::start(move |request| stand_in::respond(request, &script));
    Agent::Claude.set_up(project, &server.origin());
    let mut shell = project.shell(&format!(
        "implement init --agent claude {extra}; git add -A; git commit -qm 'Set up'; claude -p 'Work.' {flags}"
    ));
    Agent::Claude.environment(&mut shell, &server.origin());
    Ran::of(&mut shell).code(0);
    stand_in::seen(
        &server
            .requests()
            .into_iter()
            .rfind(stand_in::is_model_call)
            .unwrap(),
    )
}

#[test]
fn claude_starts_a_review_and_reads_its_findings_over_mcp() {
    let flags = "--mcp-config .mcp.json --allowedTools mcp__implement";
    let seen = session(
        &Project::new(),
        "--mcp",
        flags,
        |request| match stand_in::tools_used(request) {
            0 => Turn::Use {
                tool: "mcp__implement__start_review",
                input: json!({"no_fix": true}),
            },
            1 => Turn::Use {
                tool: "mcp__implement__wait_run",
                input: json!({}),
            },
            _ => Turn::Say("Done.".into()),
        },
    );
    assert!(seen.contains(r#""at":"app.txt:3""#), "{seen}");
}

#[test]
fn claude_gets_the_findings_from_its_stop_hook_and_is_let_go() {
    let project = Project::new();
    let seen = session(&project, "--stop-hook", "", |_| Turn::Say("Done.".into()));
    assert_eq!(seen.matches("Stop hook feedback").count(), 3, "{seen}");
    assert!(seen.contains("has a bug"));
    assert_eq!(project.calls().len(), 4);
}
