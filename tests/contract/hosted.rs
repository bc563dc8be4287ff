//! The other way round: the real agents use `implement`, as an MCP server and as their stop hook.

use serde_json::{Value, json};

use crate::agent::Agent;
use crate::harness::chat::{Request, Server};
use crate::harness::{Project, Ran};
use crate::stand_in::{self, Turn};

const HOSTS: [Agent; 3] = [Agent::Claude, Agent::Codex, Agent::Gemini];
const FINDINGS: &str = "Independent reviewers have failed your change";

struct Session {
    /// All that the model had been shown by its last turn.
    seen: String,
    /// What the agent printed for its user.
    printed: String,
}

/// Runs one session in a project that `init` has set up with `extra`.
fn session(
    agent: Agent,
    project: &Project,
    extra: &str,
    script: impl Fn(&Request) -> Turn + Send + Sync + 'static,
) -> Session {
    let server = Server::start(move |request| stand_in::respond(request, &script));
    agent.set_up(project, &server.origin());
    let (name, _, model) = agent.names();
    let work = match (agent, extra) {
        (Agent::Claude, "--mcp") => "-p Work. --mcp-config .mcp.json --allowedTools mcp__implement",
        (Agent::Claude, _) => "-p Work. --output-format stream-json --verbose",
        // The only hook is ours, and nobody is there to type `/hooks`.
        (Agent::Codex, "--stop-hook") => "exec --dangerously-bypass-hook-trust Work.",
        (Agent::Codex, _) => {
            "exec -c 'mcp_servers.implement.default_tools_approval_mode=\"approve\"' Work."
        }
        (Agent::Gemini, _) => "-p Work. --approval-mode yolo",
        (Agent::Opencode, _) => unreachable!("it is none of the hosts"),
    };
    let mut shell = project.shell(&format!(
        "implement init --agent {name} {extra}; git add -A; git commit -qm 'Set up'; {name} {work} --model {model}"
    ));
    agent.environment(&mut shell, &server.origin());
    let ran = Ran::of(shell.env("OPENROUTER_API_KEY", "dummy-key-of-a-reviewer")).code(0);
    let last_call = server.requests().into_iter().rfind(stand_in::is_model_call);
    Session { seen: stand_in::seen(&last_call.unwrap()), printed: ran.stdout + &ran.stderr }
}

enum OurTool {
    StartReview,
    WaitRun,
}

/// A call of one of our tools, as the agent spells it.
fn our_tool(agent: Agent, tool: OurTool, input: Value) -> Turn {
    let tool = match (agent, tool) {
        (Agent::Gemini, OurTool::StartReview) => "mcp_implement_start_review",
        (Agent::Gemini, OurTool::WaitRun) => "mcp_implement_wait_run",
        (_, OurTool::StartReview) => "mcp__implement__start_review",
        (_, OurTool::WaitRun) => "mcp__implement__wait_run",
    };
    match agent {
        Agent::Codex => {
            Turn::Use { tool: "exec", input: json!(format!("text(await tools.{tool}({input}))")) }
        }
        _ => Turn::Use { tool, input },
    }
}

#[test]
fn an_agent_starts_a_review_over_mcp_whose_reviewers_have_their_key() {
    for agent in HOSTS {
        let project = Project::new();
        // Codex gives an MCP server no variable that its entry does not name, and the stub needs `T`.
        let stub = project.top.join("with-key");
        project.script(
            &stub,
            "#!/bin/sh\n[ \"$OPENROUTER_API_KEY\" = dummy-key-of-a-reviewer ] || exit 1\nexport T=${0%/*}\nenv > \"$T/env\"\nexec \"$T/agent\"\n",
        );
        project.machine(&format!(
            "[models.classes]\ntop = 'keyed/top'\nmiddle = 'keyed/middle'\nbelow = 'keyed/below'\nsmallest = 'keyed/smallest'\n\
             [providers.keyed]\nrunner = 'command'\ncommand = ['{}']",
            stub.display()
        ));
        let start = json!({"directory": project.repo, "no_fix": true});
        let script = move |request: &Request| match stand_in::tools_used(request) {
            0 => our_tool(agent, OurTool::StartReview, start.clone()),
            1 => our_tool(agent, OurTool::WaitRun, json!({})),
            _ => Turn::Say("Done.".into()),
        };
        let Session { seen, printed } = session(agent, &project, "--mcp", script);
        let end = &seen[seen.floor_char_boundary(seen.len().saturating_sub(3000))..];
        assert!(seen.contains("app.txt:3"), "{agent:?}: {printed}\n{end}");
        // An empty key would hide the one that a reviewer's own settings hold.
        let environment = project.read("../env");
        assert!(!environment.contains("_API_KEY=\n"), "{agent:?}: {environment}");
    }
}

#[test]
fn an_agent_gets_the_findings_once_from_its_stop_hook_and_the_user_hears_that_they_stand() {
    for agent in HOSTS {
        let project = Project::new();
        let Session { seen, printed } =
            session(agent, &project, "--stop-hook", |_| Turn::Say("Done.".into()));
        assert!(seen.contains(FINDINGS), "{agent:?}: {printed}");
        assert!(seen.contains("has a bug"), "{agent:?}: {printed}");
        // `codex exec` prints only that a hook's answer was taken, and none of its words.
        let told = match agent {
            Agent::Codex => "hook: Stop Completed",
            _ => "have not passed",
        };
        assert!(printed.contains(told), "{agent:?}: {printed}");
        assert_eq!(project.calls().len(), 4, "{agent:?}");
    }
}
