//! Stored runs: resuming, locks, damage, and schema versions.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{HONEST, Project, Ran, put};

const V1: &str = include_str!("../fixtures/state/v1.json");
const V2: &str = include_str!("../fixtures/state/v2.json");
const V2_PIPELINE: &str = include_str!("../fixtures/state/v2-pipeline.json");
const SILENT: &str = "is security-reviewer 1 && exit 1; honest";

/// Puts a state where its run would have it.
fn plant(project: &Project, state: &str) -> PathBuf {
    let run = serde_json::from_str::<Value>(state).unwrap()["run"].as_str().unwrap().to_owned();
    let path = project.repo.join(".git/abcd/runs").join(run).join("state.json");
    put(&path, state);
    path
}

fn schema_1(project: &Project) -> String {
    V1.replace(&"1".repeat(40), &project.rev("main")).replace(&"2".repeat(40), &project.rev("HEAD"))
}

#[test]
fn a_run_keeps_its_settings_and_only_pace_flags_change_it() {
    let project = Project::new();
    project.agent(SILENT).run(&[]).code(4);
    for flags in [
        &["--reviewers", "top"][..],
        &["--no-fix"],
        &["--fixer", "top"],
        &["--task", "x"],
        &["--head", "feature"],
    ] {
        assert!(project.refused(flags, "usage").contains("--again"));
    }
    project
        .settings("not even [toml")
        .machine("[models.classes]\nmiddle = 'stub/other'")
        .agent(HONEST);
    let record =
        project.json(&["--reviewers", "Middle, below", "--base", "main", "--sub-agents", "1"], 0);
    assert_eq!(record["pace"]["sub_agents"]["layer"], "flag");
    assert!(project.calls().iter().all(|call| !call.contains("other")));
}

#[test]
fn a_moved_branch_abandons_the_run_and_says_how_to_recover_its_fixes() {
    let project = Project::new();
    let old = project.agent("[ $ROUND = 2 ] && exit 1; honest").json(&[], 4);
    project.commit("more.txt", "more\n");
    let ran = project.agent("pass").run(&[]).code(0).says("abandoned");
    assert_eq!(
        project.json(&["status", "--run", old["run"].as_str().unwrap()], 0)["status"],
        "abandoned"
    );
    let (_, command) = ran.stderr.lines().find_map(|line| line.split_once(": git ")).unwrap();
    project.git(&command.split(' ').collect::<Vec<_>>());
    assert!(!project.read("app.txt").contains("BUG"));
    project.run(&["status"]).code(0).prints("stale");
}

#[test]
fn each_branch_resumes_its_own_run() {
    let project = Project::new();
    let first = project.agent(SILENT).json(&[], 4);
    project.git(&["checkout", "-q", "-b", "other"]);
    project.agent(HONEST).run(&[]).code(0);
    project.git(&["checkout", "-q", "feature"]);
    assert_eq!(project.json(&[], 0)["run"], first["run"]);
    assert_eq!(project.record()["run"], first["run"]);
}

#[test]
fn a_second_process_is_told_who_holds_the_run_and_other_worktrees_go_on() {
    let mut project = Project::new();
    project.agent("[ -e second ] || { touch $T/started; wait_for go; }; pass");
    let mut first = project.command(&["-q"]).stdout(Stdio::null()).spawn().unwrap();
    project.wait_for("started");
    project.run(&[]).code(3).says(&format!("process {}", first.id()));
    project.run(&["abort"]).code(3);
    let running = project.record();
    assert_eq!(running["status"], "running");

    project.git(&["worktree", "add", "-q", "-b", "second", "../second"]);
    let main = std::mem::replace(&mut project.repo, project.top.join("second"));
    project.commit("second", "x\n");
    assert_ne!(project.json(&[], 0)["run"], running["run"]);
    project.signal("go");
    assert!(first.wait().unwrap().success());
    project.repo = main;
    assert_eq!(project.record()["run"], running["run"]);
}

#[test]
fn looking_writes_nothing() {
    let project = Project::new();
    project.agent(SILENT).run(&[]).code(4);
    let before = project.stored();
    for command in [&["status"][..], &["status", "--all"], &["record"], &["verify"], &["--dry-run"]]
    {
        assert!(project.run(command).exit < Some(2));
    }
    assert!(before == project.stored());
}

#[test]
fn schema_1_is_migrated_in_memory_and_written_only_by_the_process_that_advances_it() {
    let project = Project::new();
    let old = schema_1(&project);
    let path = plant(&project, &old);
    let record = project.record();
    let seat = &record["rounds"][0]["reviewers"][0];
    assert_eq!(
        json!([record["schema_version"], record["pace"]["sub_agents"]["value"]]),
        json!([2, 2])
    );
    assert_eq!(
        json!([seat["index"], seat["class"], seat["model_asked"], seat["passed"]]),
        json!([0, null, null, true])
    );
    assert_eq!(seat["return"], json!(path.with_file_name("round-1/ruthless-reviewer/return.md")));
    assert_eq!(fs::read_to_string(&path).unwrap(), old);

    let done = project.agent("pass").json(&[], 0);
    assert_eq!(
        json!([done["run"], done["rounds"][0]["reviewers"][0]["class"]]),
        json!([record["run"], null])
    );
    assert_eq!(project.calls(), ["security-reviewer 0 1 stub/middle-1"]);
    assert_eq!(fs::read_to_string(path.with_file_name("state.v1.json")).unwrap(), old);
}

#[test]
fn a_schema_1_failure_reaches_the_fixer_with_its_findings() {
    let project = Project::new();
    let path = plant(&project, &schema_1(&project).replace("SHIP", "FIX FIRST"));
    put(
        &path.with_file_name("round-1/ruthless-reviewer/return.md"),
        "## Findings\n- app.txt:3 an old bug\n",
    );
    project.run(&[]).code(0);
    assert!(project.brief("fixer", 0, 1).contains("an old bug"));
    assert_eq!(project.calls().len(), 1 + 1 + 2);
}

#[test]
fn schema_2_as_first_released_opens_whole() {
    fn is_within(old: &Value, new: &Value) -> bool {
        match (old, new) {
            (Value::Object(old), new) => old.iter().all(|(key, old)| is_within(old, &new[key])),
            (Value::Array(old), Value::Array(new)) => {
                old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
            }
            // Paths are stored relative to the run.
            (Value::String(old), Value::String(new)) => new.ends_with(old),
            (old, new) => old == new,
        }
    }
    for state in [V2, V2_PIPELINE] {
        let project = Project::new();
        plant(&project, state);
        assert!(is_within(&serde_json::from_str(state).unwrap(), &project.record()));
    }
}

#[test]
fn an_unfinished_run_of_schema_2_resumes_with_its_answers() {
    let project = Project::new();
    let state = include_str!("../fixtures/state/v2-unfinished/state.json");
    let stored: Value = serde_json::from_str(state).unwrap();
    let state = state
        .replace(stored["base"].as_str().unwrap(), &project.rev("main"))
        .replace(stored["head"].as_str().unwrap(), &project.rev("HEAD"));
    let path = plant(&project, &state);
    put(
        &path.with_file_name("plan.json"),
        include_str!("../fixtures/state/v2-unfinished/plan.json"),
    );
    put(
        &path.with_file_name("calls.jsonl"),
        include_str!("../fixtures/state/v2-unfinished/calls.jsonl"),
    );
    assert_eq!(project.json(&[], 0)["run"], stored["run"]);
    assert_eq!(project.calls().len(), 1 + 1 + 4);
}

#[test]
fn a_newer_or_damaged_state_is_refused_and_left_untouched() {
    for (state, words) in [
        (V1.replace("\"schema_version\": 1", "\"schema_version\": 7"), "version 7"),
        (V1[..200].to_owned(), "damaged"),
    ] {
        let project = Project::new();
        let path = plant(&project, V1);
        put(&path, &state);
        for command in [&[][..], &["status"], &["abort"]] {
            assert!(project.refused(command, "state").contains(words));
        }
        project.run(&["--again"]).code(0);
        assert_eq!(fs::read_to_string(path).unwrap(), state);
    }
}

#[test]
fn a_write_that_fails_leaves_the_last_good_state() {
    let project = Project::new();
    project.agent(SILENT).run(&[]).code(4);
    let before = project.record();
    let program = env!("CARGO_BIN_EXE_implement");
    // With the signal ignored, a write past this size fails as it does on a full disk.
    Ran::of(project.agent(HONEST).program("sh").args([
        "-c",
        "trap '' XFSZ; ulimit -f 2; exec \"$0\"",
        program,
    ]))
    .code(4)
    .says("cannot write");
    assert_eq!(project.record(), before);
    project.run(&[]).code(0);
    assert_eq!(project.calls().len(), 10);
}

#[test]
fn a_repository_that_was_moved_still_resumes() {
    let mut project = Project::new();
    let first = project.agent(SILENT).json(&[], 4);
    fs::rename(&project.repo, project.top.join("moved")).unwrap();
    project.repo = project.top.join("moved");
    assert_eq!(project.agent(HONEST).json(&[], 0)["run"], first["run"]);
}
