//! The stop hook, and our entries in a coding agent's settings.

use serde_json::{Value, json};

use crate::harness::{Project, Ran};

/// The hook's answer to an event; null if it says nothing.
#[track_caller]
fn answer(project: &Project, mut event: Value) -> Value {
    event["session_id"] = json!("s");
    let ran = Ran::of(&mut project.shell(&format!("echo '{event}' | implement hook stop"))).code(0);
    if ran.stdout.is_empty() {
        return Value::Null;
    }
    ran.json()
}

/// What the hook hands back, if it keeps the agent from stopping.
#[track_caller]
fn stop(project: &Project, again: bool) -> Option<String> {
    let answer = answer(project, json!({"stop_hook_active": again}));
    if answer["decision"] != "block" {
        return None;
    }
    Some(answer["reason"].as_str().unwrap().into())
}

/// What the user is told as the agent stops.
#[track_caller]
fn message(project: &Project, again: bool) -> String {
    let answer = answer(project, json!({"stop_hook_active": again}));
    assert!(answer["decision"].is_null(), "{answer}");
    answer["systemMessage"].as_str().expect("a message").into()
}

#[test]
fn findings_are_handed_back_until_they_are_mended_and_committing_is_free() {
    let project = Project::new();
    assert!(stop(&project, false).unwrap().contains("app.txt:3"));
    project.write("app.txt", "one\ntwo\nthree\nfour\n");
    assert_eq!(answer(&project, json!({"stop_hook_active": true})), Value::Null);
    project.git(&["commit", "-qam", "Mend"]);
    assert_eq!(answer(&project, json!({})), Value::Null);
    assert_eq!(project.calls().len(), 8);
}

#[test]
fn an_agent_that_explains_is_let_go_and_the_user_hears_of_the_failure() {
    let project = Project::new();
    assert!(stop(&project, false).is_some());
    for again in [true, false] {
        let told = message(&project, again);
        assert!(told.contains("have not passed"), "{told}");
        assert!(told.contains("the branch feature in"), "{told}");
        assert!(told.contains(project.record()["run"].as_str().unwrap()));
    }
    assert_eq!(project.calls().len(), 4);
}

#[test]
fn an_agent_that_keeps_editing_is_kept_three_times_until_a_person_speaks() {
    // Gemini CLI does not say that the hook is active once the agent has used a tool.
    for says_active in [true, false] {
        let project = Project::new();
        for turn in 0..3 {
            project.write("other.txt", turn.to_string());
            assert!(stop(&project, says_active && turn > 0).is_some());
        }
        project.write("other.txt", "last");
        assert!(message(&project, says_active).contains("last edits were not reviewed"));
        assert!(message(&project, true).contains("last edits were not reviewed"));
        assert_eq!(project.calls().len(), 12);
        assert!(stop(&project, false).is_some());
    }
}

#[test]
fn the_user_hears_whenever_the_work_was_not_reviewed() {
    let project = Project::new();
    assert!(message(project.agent("exit 1"), false).contains("has not passed"));
    assert!(message(&project, false).contains("has still not passed"));
    project.write("other.txt", "new").settings("not toml");
    assert!(message(&project, false).contains("not reviewed: .abcd/config.toml"));
    Ran::of(&mut project.shell("echo '{broken' | implement hook stop"))
        .code(0)
        .prints("event cannot be read");
}

#[test]
fn a_committed_secret_is_not_met_with_silence() {
    let project = Project::new();
    project.agent("pass").commit(".env", "TOKEN=dummy-value-0123456789\n");
    assert!(message(&project, false).contains("not passed"));
}

#[test]
fn the_warnings_of_a_review_that_passes_reach_the_user() {
    let project = Project::new();
    project.agent("pass").write(".abcd/Roles.txt", "");
    assert!(message(&project, false).contains(".abcd/Roles.txt has no effect"));
}

#[test]
fn the_work_in_the_events_directory_is_reviewed() {
    let project = Project::new();
    project.git(&["checkout", "-qb", "sound", "main"]);
    project.commit("other.txt", "fine\n");
    project.git(&["worktree", "add", "-q", "../second", "feature"]);
    assert_eq!(answer(&project, json!({"cwd": project.repo})), Value::Null);
    let moved = answer(&project, json!({"cwd": project.top.join("second")}));
    assert!(moved["reason"].as_str().unwrap().contains("app.txt:3"));
    let gone = answer(&project, json!({"cwd": project.top.join("gone")}));
    assert!(gone["systemMessage"].as_str().unwrap().contains("not reviewed"));
}

#[test]
fn a_plan_or_a_wait_for_sub_agents_is_not_paid_for() {
    let project = Project::new();
    let waiting_for =
        |kind| json!({"background_tasks": [{"id": "1", "type": kind, "status": "running"}]});
    for event in [json!({"permission_mode": "plan"}), waiting_for("subagent")] {
        assert_eq!(answer(&project, event), Value::Null);
    }
    assert!(project.calls().is_empty());
    assert_eq!(answer(&project, waiting_for("shell"))["decision"], "block");
}

#[test]
fn whatever_the_agent_cannot_mend_lets_it_stop() {
    let project = Project::new();
    assert_eq!(stop(project.agent("exit 1"), false), None);
    assert_eq!(stop(project.settings("not toml"), false), None);
    assert_eq!(stop(&Project::empty(), false), None);
    let project = Project::new();
    assert_eq!(stop(project.agent("typed needs_input high:app.txt:3:Why"), false), None);
    assert_eq!(project.record()["status"], "failed");
    Ran::of(&mut project.shell("implement hook stop --unknown || test $? != 2")).code(0);
}

#[test]
fn init_adds_its_entries_once_and_keeps_all_else() {
    let project = Project::new();
    project.write(
        ".claude/settings.json",
        "\u{feff}{\"model\": \"opus\", \"hooks\": {\"Stop\": [{\"hooks\": []}]}}\r\n",
    );
    project.write(".codex/config.toml", "# Ours.\nmodel = 'x'");
    for _ in 0..2 {
        project.run(&["init", "--agent", "claude", "--mcp", "--stop-hook"]).code(0);
        project.run(&["init", "--agent", "codex", "--mcp"]).code(0);
    }
    let read = |path| serde_json::from_str::<Value>(&project.read(path)).unwrap();
    let settings = read(".claude/settings.json");
    assert_eq!(settings["model"], "opus");
    assert_eq!(settings["hooks"]["Stop"].as_array().unwrap().len(), 2);
    assert_eq!(read(".mcp.json")["mcpServers"]["implement"]["args"], json!(["mcp"]));
    let codex = project.read(".codex/config.toml");
    let start = "# Ours.\nmodel = 'x'\n\n[mcp_servers.implement]\ncommand = \"implement\"\nargs = [\"mcp\"]\n";
    assert!(codex.starts_with(start), "{codex}");
    project.write("opencode.json", "{ // mine\n}");
    assert!(
        project.refused(&["init", "--agent", "opencode", "--mcp"], "config").contains("comments")
    );
    assert!(!project.repo.join(".opencode").exists());
}

#[test]
fn codex_is_told_to_give_our_server_the_keys_and_the_places_of_the_settings() {
    for entry in [
        "[mcp_servers.implement]\ncommand = '/opt/implement' # Mine.\nenv_vars = ['MINE']\n",
        "mcp_servers = { implement = { command = '/opt/implement', env_vars = ['MINE'] } } # Mine.\n",
    ] {
        let project = Project::new();
        project.machine("[providers.own]\nrunner = 'http'\nbase_url = 'https://own.test/v1'\napi_key_env = 'OWN_KEY'");
        project.write(".codex/config.toml", entry);
        let init = ["init", "--agent", "codex", "--mcp", "--stop-hook"];
        project.run(&init).code(0).prints("/hooks");
        assert_eq!(project.json(&init, 0)["written"], json!([]));
        let text = project.read(".codex/config.toml");
        assert!(text.contains("# Mine."));
        let settings: Value = toml::from_str(&text).unwrap();
        let server = &settings["mcp_servers"]["implement"];
        assert_eq!(server["command"], "/opt/implement");
        for name in ["MINE", "OWN_KEY", "OPENROUTER_API_KEY", "XDG_STATE_HOME", "HTTPS_PROXY"] {
            assert!(server["env_vars"].as_array().unwrap().contains(&json!(name)), "{name}");
        }
        let hooks: Value = serde_json::from_str(&project.read(".codex/hooks.json")).unwrap();
        assert_eq!(hooks["hooks"]["Stop"][0]["hooks"][0]["timeout"], 1200);
    }
}

#[test]
fn gemini_gets_commands_and_both_entries_in_its_one_file() {
    let project = Project::new();
    project.write(".gemini/settings.json", r#"{"ui": {"theme": "mine"}}"#);
    let init = ["init", "--agent", "gemini", "--mcp", "--stop-hook"];
    project.run(&init).code(0);
    assert_eq!(project.json(&init, 0)["written"], json!([]));
    let settings: Value = serde_json::from_str(&project.read(".gemini/settings.json")).unwrap();
    assert_eq!(settings["ui"]["theme"], "mine");
    assert_eq!(
        settings["mcpServers"]["implement"]["env"]["OPENROUTER_API_KEY"],
        "${OPENROUTER_API_KEY:-}"
    );
    assert_eq!(settings["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"], 1_200_000);
    let command: Value = toml::from_str(&project.read(".gemini/commands/implement.toml")).unwrap();
    assert!(command["description"].as_str().unwrap().starts_with("Have this branch"));
    let prompt = command["prompt"].as_str().unwrap();
    assert!(prompt.starts_with("The `implement` program"));
    assert!(prompt.contains("{{args}}"));
    assert!(prompt.contains("ROLE=gemini"));
    project.refused(&["init", "--agent", "opencode", "--stop-hook"], "usage");
}

#[test]
fn a_persons_verdicts_and_runs_are_left_as_they_are() {
    let project = Project::new();
    project
        .write("../ticket", "TICKET")
        .agent("grep -q TICKET $BRIEF && fail 'app.txt:1 misses it'; pass");
    project.run(&["--no-fix", "--context", "../ticket"]).code(1);
    assert!(stop(&project, false).unwrap().contains("misses it"));
    assert_eq!(project.calls().len(), 4);

    let project = Project::new();
    project.run(&["--no-land"]).code(4);
    assert_eq!(stop(&project, false), None);
    project.run(&["land"]).code(0);

    let project = Project::new();
    project.run(&["--max-calls", "5"]).code(4);
    project.commit("other.txt", "more\n");
    assert_eq!(stop(&project, false), None);
    assert_eq!(project.record()["status"], "unfinished");
    assert_eq!(project.calls().len(), 5);
}

#[test]
fn an_outage_costs_one_round_and_holds_up_neither_the_hook_nor_a_person() {
    let project = Project::new();
    project.agent("test -e $T/up || exit 1; honest");
    assert_eq!([stop(&project, false), stop(&project, false)], [None, None]);
    assert_eq!(project.calls().len(), 4);
    project.signal("up");
    project.run(&[]).code(0).prints("is now at");
    assert!(stop(project.write("app.txt", "BUG\n"), false).is_some());
}

#[test]
fn what_the_remote_has_is_not_the_agents_work() {
    let project = Project::new();
    project.git(&["branch", "-M", "main"]);
    project.git(&["remote", "add", "origin", "."]);
    project.git(&["fetch", "-q", "origin"]);
    assert_eq!(stop(&project, false), None);
    assert!(project.calls().is_empty());
}

#[test]
fn a_snapshots_pass_is_no_answer_once_the_files_have_changed() {
    let project = Project::new();
    project.write("app.txt", "mended\n").run(&["--uncommitted"]).code(0);
    project.git(&["commit", "-qam", "Mend"]);
    project.run(&["wait"]).code(0);
    project.write("app.txt", "BUG\n").run(&["wait"]).code(4);
}
