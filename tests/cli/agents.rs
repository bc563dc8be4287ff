//! The commands for coding agents: where they are installed, and that their command lines work.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Project, Ran, put};

/// Each line of a file's code blocks, and each piece of inline code that is a command line.
fn command_lines(markdown: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for (number, part) in markdown.split("```").enumerate() {
        if number % 2 == 1 {
            lines.extend(part.trim().lines().skip(1).map(str::trim));
        } else {
            let code = part.split('`').skip(1).step_by(2);
            lines.extend(code.filter(|code| code.starts_with("implement ")));
        }
    }
    lines.into_iter().map(str::to_owned).collect()
}

fn shipped_command_lines() -> BTreeSet<String> {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("commands").read_dir().unwrap();
    let texts = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    texts.flat_map(|text| command_lines(&text)).collect()
}

/// Types command lines into a shell as an agent would, and remembers which.
struct Driver {
    project: Project,
    typed: BTreeSet<String>,
}

impl Driver {
    #[track_caller]
    fn shell(&mut self, line: &str, entry: &Value) -> Ran {
        self.typed.insert(line.to_owned());
        let mut shell = self.project.shell(line);
        shell.env("RETURN", entry["return"].as_str().unwrap_or_default());
        Ran::of(shell.env("FILE", self.project.top.join("message"))).code(0)
    }

    /// Plays the sub-agent. The second of each role cannot write its return, and answers in a message.
    fn work(&mut self, entry: &Value) {
        let app = Path::new(entry["worktree"].as_str().unwrap()).join("app.txt");
        let answer = if entry["role"] == "fixer" {
            put(&app, "mended\n");
            "F1: applied - mended"
        } else if std::fs::read_to_string(app).unwrap().contains("BUG") {
            "## Findings\n- app.txt:3 has a bug\n## Verdict\nFIX FIRST"
        } else {
            "## Verdict\nSHIP"
        };
        if entry["index"] == 0 {
            put(entry["return"].as_str().unwrap().as_ref(), answer);
            self.shell(r#"implement receipt "$RETURN""#, entry);
        } else {
            put(&self.project.top.join("message"), answer);
            self.shell(r#"implement receipt "$RETURN" --from "$FILE""#, entry);
        }
    }
}

#[test]
fn following_the_commands_drives_the_loop_to_a_pass_and_runs_every_line_in_them() {
    let mut driver = Driver { project: Project::new(), typed: BTreeSet::new() };
    let mut models = BTreeSet::new();
    let mut handed = Vec::new();
    for _ in 0..20 {
        let step = driver.shell("implement step --json --brief", &Value::Null).json();
        if step["handed"].is_null() {
            for entry in std::mem::take(&mut handed) {
                driver.work(&entry);
            }
        } else {
            models.insert(step["handed"]["model"].as_str().unwrap().to_owned());
            handed.push(step["handed"].clone());
        }
        if step["status"] != "running" && step["status"] != "awaiting" {
            break;
        }
    }
    assert_eq!(json!(models), json!(["stub/below-1", "stub/middle-1"]));
    assert_eq!(driver.project.read("app.txt"), "mended\n");
    for (line, words) in [
        ("implement status", "Passed"),
        ("implement status --all", "passed"),
        ("implement stats", "ruthless-reviewer"),
        ("implement stats --json", "sole_catches"),
    ] {
        driver.shell(line, &Value::Null).prints(words);
    }
    driver.project.commit("app.txt", "another change\n");
    driver.shell("implement --detach", &Value::Null);
    driver.shell("implement wait --timeout 90s", &Value::Null).prints("Passed");
    assert_eq!(driver.typed, shipped_command_lines());
}

#[test]
fn the_users_flags_are_needed_on_the_first_step_only() {
    for flags in [
        &["--reviewers", "top", "--no-fix"][..],
        &["--base", "main"],
        &["--head", "HEAD"],
        &["--uncommitted"],
    ] {
        let project = Project::new();
        project.write("new.txt", "new\n");
        let first = project.json(&[&["step"], flags].concat(), 0);
        let second = project.json(&["step"], 0);
        assert_eq!(second["run"], first["run"], "{flags:?}");
        assert_eq!(second["awaiting"].as_array().unwrap().len(), 2, "{flags:?}");
    }
}

#[test]
fn init_installs_them_where_each_agent_looks() {
    let project = Project::new();
    for (agent, place) in [
        ("claude", ".claude/commands/NAME.md"),
        ("codex", ".agents/skills/NAME/SKILL.md"),
        ("OpenCode", ".opencode/commands/NAME.md"),
    ] {
        let names = ["implement", "implement-status", "implement-stats"];
        let paths = names.map(|name| place.replace("NAME", name));
        for outcome in ["written", "unchanged"] {
            let listed = project.json(&["init", "--agent", agent], 0)[outcome].to_string();
            assert!(paths.iter().all(|path| listed.contains(path)), "{listed}");
        }
        let texts = paths.map(|path| project.read(&path));
        for (name, text) in names.iter().zip(&texts) {
            let head: Value = serde_saphyr::from_str(text.split("---\n").nth(1).unwrap()).unwrap();
            assert_eq!(head["name"], *name);
            assert!(head["description"].is_string());
            assert!(text.contains("`override` command"));
        }
        let installed: BTreeSet<String> =
            texts.iter().flat_map(|text| command_lines(text)).collect();
        assert!(installed.is_subset(&shipped_command_lines()));
        // opencode cannot put a sub-agent on a model, so there we start the models ourselves.
        assert_eq!(texts[0].contains("implement step"), agent != "OpenCode");
        assert_eq!(texts[0].contains("$ARGUMENTS"), agent != "codex");
    }
    assert!(!project.repo.join(".abcd").exists());
    assert!(
        project
            .read(".agents/skills/implement/agents/openai.yaml")
            .contains("allow_implicit_invocation: false")
    );
}

#[test]
fn init_leaves_a_command_of_the_users_own_and_then_writes_none() {
    let project = Project::new();
    project.write(".claude/commands/implement-stats.md", "mine");
    assert!(
        project.refused(&["init", "--agent", "claude"], "config").contains("implement-stats.md")
    );
    assert_eq!(project.read(".claude/commands/implement-stats.md"), "mine");
    assert_eq!(project.repo.join(".claude/commands").read_dir().unwrap().count(), 1);
    assert!(project.refused(&["init", "--agent", "emacs"], "usage").contains("opencode"));
}
