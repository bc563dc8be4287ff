//! A project whose one reviewer and fixer is a real agent, talking to a scripted stand-in.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::agent::{Agent, PANEL};
use crate::harness::chat::{Request, Server};
use crate::harness::{Project, Ran};
use crate::stand_in::{self, Turn};

pub const PASS: &str = r#"{"analysis": "Fine.", "findings": [], "notes": null, "patch_code": null, "verdict": "pass"}"#;

/// A return with one high finding.
pub fn failure(file: &str, line: usize, title: &str) -> Turn {
    let finding = json!({"file": file, "line": line, "end_line": null, "severity": "high", "title": title, "scenario": "Always.", "proof": null, "repeat_of": null});
    Turn::Say(PASS.replace("[]", &format!("[{finding}]")).replace("\"pass\"", "\"fail\""))
}

/// What a script knows when it chooses the model's next turn.
pub struct Scene {
    pub seen: String,
    pub tools_used: usize,
    /// Empty in a run that has none.
    pub checkout: PathBuf,
    pub repo: PathBuf,
}

impl Scene {
    pub fn is_fix(&self) -> bool {
        self.seen.contains("# Fix what the review found")
    }

    /// The next of `steps`, and after them `last`.
    pub fn follow<const N: usize>(&self, steps: [Turn; N], last: &str) -> Turn {
        let next = steps.into_iter().nth(self.tools_used);
        next.unwrap_or_else(|| Turn::Say(last.into()))
    }
}

pub struct Rig {
    pub project: Project,
    agent: Agent,
    server: Server,
    sandbox: &'static str,
}

impl Rig {
    pub fn new(agent: Agent, script: impl Fn(&Scene) -> Turn + Send + Sync + 'static) -> Self {
        let project = Project::new();
        let state = project.top.join("home/.local/state");
        let repo = project.repo.clone();
        let server = Server::start(move |request| {
            stand_in::respond(request, |request| {
                script(&Scene {
                    seen: stand_in::seen(request),
                    tools_used: stand_in::tools_used(request),
                    checkout: checkout_under(&state).unwrap_or_default(),
                    repo: repo.clone(),
                })
            })
        });
        agent.set_up(&project, &server.origin());
        let rig = Self { project, agent, server, sandbox: "required" };
        rig.provider("");
        rig
    }

    /// For a script that uses codex's own shell, which it has only where we give it no `run` tool.
    pub fn reading(agent: Agent, script: impl Fn(&Scene) -> Turn + Send + Sync + 'static) -> Self {
        let mut rig = Self::new(agent, script);
        if agent == Agent::Codex {
            rig.sandbox = "off";
        }
        rig.provider("");
        rig
    }

    /// Writes the machine's settings, with these further keys for the agent's provider.
    pub fn provider(&self, keys: &str) {
        let sandbox = self.sandbox;
        let (runner, provider, model) = self.agent.names();
        self.project.machine(&format!(
            "[review]\nroles = ['ruthless-reviewer']\nreviewers = ['middle']\n\
             [sandbox]\nmode = '{sandbox}'\n\
             [models.classes]\nmiddle = '{provider}/{model}'\n\
             [providers.{provider}]\nrunner = '{runner}'\n{keys}"
        ));
    }

    /// Runs to the end, checks the exit code and returns the record.
    #[track_caller]
    pub fn run(&self, args: &[&str], code: i32) -> Value {
        let mut command = self.command(&[args, &["--json", "--timeout", "3m"]].concat());
        Ran::of(&mut command).code(code).json()
    }

    /// `implement`, with the variables that lead the agent to the stand-in.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.project.command(args);
        self.agent.environment(&mut command, &self.server.origin());
        command
    }

    /// Gives the classes models of several families, all reached through the agent.
    pub fn with_a_panel(self) -> Self {
        let (runner, provider, _) = self.agent.names();
        let mut settings = String::from("[models.classes]\n");
        for (class, model) in ["top", "middle", "below", "smallest"].iter().zip(PANEL) {
            settings += &format!("{class} = '{provider}/{model}'\n");
        }
        settings += &format!("[providers.{provider}]\nrunner = '{runner}'\n");
        // The other agents are installed too, and would be given seats.
        for other in
            ["anthropic", "openai", "google"].into_iter().filter(|other| *other != provider)
        {
            settings += &format!("[providers.{other}]\ncommand = ['absent']\n");
        }
        self.project.machine(&settings);
        self
    }

    /// One review, and the reviewer's entry in the record.
    #[track_caller]
    pub fn review(&self, code: i32) -> Value {
        self.run(&["--no-fix"], code)["rounds"][0]["reviewers"][0].clone()
    }

    pub fn calls(&self) -> Vec<Request> {
        let mut requests = self.server.requests();
        requests.retain(stand_in::is_model_call);
        requests
    }

    /// All that the model had been shown by its last turn.
    pub fn seen(&self) -> String {
        stand_in::seen(self.calls().last().unwrap())
    }
}

fn checkout_under(directory: &Path) -> Option<PathBuf> {
    if directory.join(".git").exists() {
        return Some(directory.into());
    }
    let mut entries = directory.read_dir().ok()?.flatten();
    entries.find_map(|entry| checkout_under(&entry.path()))
}
