//! The stop hook, and our entries in a coding agent's settings.

use serde_json::{Value, json};

use crate::harness::{Project, Ran};

/// What the hook hands back, if it keeps the agent from stopping.
#[track_caller]
fn stop(project: &Project, again: bool) -> Option<String> {
    let told = json!({"session_id": "s", "stop_hook_active": again});
    let ran = Ran::of(&mut project.shell(&format!("echo '{told}' | implement hook stop"))).code(0);
    (!ran.stdout.is_empty()).then(|| {
        assert_eq!(ran.json()["decision"], "block");
        ran.json()["reason"].as_str().unwrap().into()
    })
}

#[test]
fn findings_are_handed_back_until_they_are_mended_and_committing_is_free() {
    let project = Project::new();
    assert!(stop(&project, false).unwrap().contains("app.txt:3"));
    project.write("app.txt", "one\ntwo\nthree\nfour\n");
    assert_eq!(stop(&project, true), None);
    project.git(&["commit", "-qam", "Mend"]);
    assert_eq!(stop(&project, false), None);
    assert_eq!(project.calls().len(), 8);
}

#[test]
fn an_agent_is_kept_three_times_at_most() {
    for edits in [false, true] {
        let project = Project::new();
        let kept = (0..6).map(|turn| {
            if edits {
                project.write("other.txt", turn.to_string());
            }
            stop(&project, turn > 0).is_some()
        });
        assert_eq!(
            Vec::from_iter(kept),
            [true, true, true, false, false, false]
        );
        assert_eq!(project.calls().len(), if edits { 12 } else { 4 });
    }
}

#[test]
fn whatever_the_agent_cannot_mend_lets_it_stop() {
    let project = Project::new();
    assert_eq!(stop(project.agent("exit 1"), false), None);
    assert_eq!(stop(project.settings("not toml"), false), None);
    assert_eq!(stop(&Project::empty(), false), None);
    let project = Project::new();
    assert_eq!(
        stop(project.agent("typed needs_input high:app.txt:3:Why"), false),
        None
    );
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
        project
            .run(&["init", "--agent", "claude", "--mcp", "--stop-hook"])
            .code(0);
        project.run(&["init", "--agent", "codex", "--mcp"]).code(0);
    }
    let read = |path| serde_json::from_str::<Value>(&project.read(path)).unwrap();
    let settings = read(".claude/settings.json");
    assert_eq!(settings["model"], "opus");
    assert_eq!(settings["hooks"]["Stop"].as_array().unwrap().len(), 2);
    assert_eq!(
        read(".mcp.json")["mcpServers"]["implement"]["args"],
        json!(["mcp"])
    );
    assert_eq!(
        project.read(".codex/config.toml"),
        "# Ours.\nmodel = 'x'\n[mcp_servers.implement]\ncommand = \"implement\"\nargs = [\"mcp\"]\n"
    );
    project.write("opencode.json", "{ // mine\n}");
    assert!(
        project
            .refused(&["init", "--agent", "opencode", "--mcp"], "config")
            .contains("comments")
    );
    assert!(!project.repo.join(".opencode").exists());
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
    assert_eq!(
        (&project.record()["status"], project.calls().len()),
        (&json!("unfinished"), 5)
    );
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
    project
        .write("app.txt", "mended\n")
        .run(&["--uncommitted"])
        .code(0);
    project.git(&["commit", "-qam", "Mend"]);
    project.run(&["wait"]).code(0);
    project.write("app.txt", "BUG\n").run(&["wait"]).code(4);
}
