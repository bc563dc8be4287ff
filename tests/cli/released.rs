//! Runs that the first release stored, from `fixtures/state/v2-runs/`. Each opens and goes on.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::harness::{Project, Ran, put};

/// Where the first release kept its checkout of this project.
fn checkout_home(project: &Project) -> PathBuf {
    let key = Sha256::digest(project.repo.to_str().unwrap());
    let key: String = key[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    let checkouts = project.top.join("home/.local/state/abcd/checkouts");
    checkouts.join(format!("repo-{key}"))
}

/// A project with the fixture's commits and its one run, whose id is returned.
pub fn restored(fixture: &str) -> (Project, String) {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state/v2-runs");
    let project = Project::empty();
    let from = fixtures.join(fixture);
    project.git(&["init", "-q", "-b", "main"]);
    let history = File::open(from.join("history.txt")).unwrap();
    let mut import = project.program("git");
    Ran::of(import.args(["fast-import", "--quiet"]).stdin(history)).code(0);
    project.git(&["checkout", "-qf", "feature"]);
    let read = |name: &str| {
        let text = fs::read_to_string(from.join(name)).unwrap();
        let home = "/tmp/project/home/.local/state/abcd/checkouts/repo-e9a97e9334e3";
        text.replace(home, checkout_home(&project).to_str().unwrap())
            .replace("/tmp/project", project.top.to_str().unwrap())
    };
    let state: Value = serde_json::from_str(&read("state.json")).unwrap();
    let id = state["run"].as_str().unwrap();
    let store = project.repo.join(".git/abcd");
    put(&store.join("index.jsonl"), read("index.jsonl"));
    for name in ["state.json", "plan.json", "calls.jsonl"] {
        put(&store.join("runs").join(id).join(name), read(name));
    }
    (project, id.to_owned())
}

/// The checkout as the first release left it for `work`: a linked worktree, with notes beside it.
pub fn old_checkout(project: &Project, run: &str, work: &str) -> PathBuf {
    let home = checkout_home(project);
    let tree = home.join("tree");
    project.git(&["worktree", "add", "-q", "--detach", tree.to_str().unwrap()]);
    let git_dir = project.repo.join(".git/worktrees/tree");
    put(&home.join("git-dir"), git_dir.to_str().unwrap());
    put(&home.join("work"), format!("{run} {work}"));
    put(&home.join("ignored"), "");
    tree
}

#[test]
fn a_pass_is_still_a_pass_and_costs_nothing() {
    let (project, id) = restored("passed");
    assert_eq!(project.json(&[], 0)["run"], id);
    project.run(&["verify"]).code(0);
    assert_eq!(project.calls().len(), 0);
}

#[test]
fn a_failure_takes_more_fixes_on_top_of_its_own() {
    let (project, id) = restored("failed");
    assert_eq!(project.json(&["--fix-rounds", "1"], 1)["run"], id);
    project.run(&["verify"]).code(1);
    assert_eq!(project.json(&["fix"], 0)["run"], id);
    assert_eq!(project.read("notes.txt"), "more\n");
    assert_eq!(project.calls().len(), 1 + 4);
}

#[test]
fn an_unfinished_run_asks_only_the_seat_that_is_missing() {
    let (project, id) = restored("unfinished");
    assert_eq!(project.json(&[], 0)["run"], id);
    assert_eq!(project.calls(), ["security-reviewer 1 2 stub/below-1"]);
    assert!(!project.read("app.txt").contains("BUG"));
}

#[test]
fn an_awaited_fix_is_taken_from_the_old_checkout() {
    let (project, id) = restored("awaiting");
    let tree = old_checkout(&project, &id, "round-1/fix");
    put(&tree.join("app.txt"), "mended\n");
    let awaited = project.record()["awaiting"][0]["return"].clone();
    let report = awaited.as_str().unwrap();
    put(Path::new(report), "F1: applied\nF2: applied\n");
    project.run(&["receipt", report]).code(0);
    let fix = format!("implement/{id}:app.txt");
    assert_eq!(project.git(&["show", &fix]), "mended");
    assert_eq!(project.json(&["step"], 0)["handed"]["index"], 0);
}

#[test]
fn a_pipeline_asks_only_the_seat_that_is_missing() {
    let (project, id) = restored("pipeline");
    let record = project.agent("pass").json(&["pipeline", "resume"], 0);
    assert_eq!(record["run"], id);
    assert_eq!(record["phases"][1]["output"], "Draft 2.");
    assert_eq!(project.calls(), ["reviewer 1 2 stub/below-1"]);
}

#[test]
fn an_approval_of_one_draft_is_never_taken_for_another() {
    let (project, id) = restored("pipeline");
    // The first release passed wordy prose, which today's reader does not.
    let ledger = project.repo.join(format!(".git/abcd/runs/{id}/calls.jsonl"));
    let calls = fs::read_to_string(&ledger).unwrap();
    assert!(calls.contains(r"\n\nSHIP"));
    put(&ledger, calls.replace(r"\n\nSHIP", r"\n\nSHIP - it reads well"));
    let record = project
        .agent("is doer && echo 'Another draft.' && exit; pass")
        .json(&["pipeline", "resume"], 0);
    assert_eq!(record["phases"][1]["output"], "Draft 2.");
    assert_eq!(project.calls(), ["reviewer 1 2 stub/below-1"]);
}

#[test]
fn the_judges_brief_is_the_one_that_stored_calibrations_name() {
    let templates = [
        include_str!("../../internal/agents/prompts/templates/judge.md"),
        include_str!("../../internal/agents/prompts/templates/common.md"),
    ];
    let hash: String =
        Sha256::digest(templates.concat()).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hash, "2da919c47f5f00b7a2bdc5c8e6805a100f5c3a4058c1f37edefd7e7730920c83");
}
