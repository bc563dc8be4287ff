//! What runs take on disk, and `clean --older-than`.

use serde_json::{Value, json};

use crate::harness::{Project, file_at};

fn large() -> Project {
    let project = Project::new();
    let text: String = (0..3000).map(|line| format!("line {line} of the big file\n")).collect();
    project.commit("big.txt", text);
    project
}

fn seats(record: &Value) -> &[Value] {
    record["rounds"][0]["reviewers"].as_array().unwrap()
}

fn bytes(project: &Project) -> usize {
    let paths = project.stored().into_iter().map(|(path, _)| path);
    let files = paths.filter(|path| path.starts_with(&project.repo) && !path.is_dir());
    files.map(|path| path.symlink_metadata().unwrap().len() as usize).sum()
}

#[test]
fn each_brief_of_a_large_change_can_be_read_after_a_resume_and_a_move() {
    let mut project = large();
    project.run(&["--no-fix", "--max-calls", "2"]).code(4);
    project.run(&["--no-fix", "--max-calls", "9"]).code(1);
    std::fs::rename(&project.repo, project.top.join("moved")).unwrap();
    project.repo = project.top.join("moved");
    for seat in seats(&project.record()) {
        let index = seat["index"].as_u64().unwrap() as u32;
        let sent = project.brief(seat["role"].as_str().unwrap(), index, 1);
        let kept = file_at(&seat["brief"]);
        for paragraph in sent.split("\n\n") {
            assert!(kept.contains(paragraph), "{paragraph}");
        }
    }
}

#[test]
fn cleaning_old_runs_keeps_all_but_their_texts() {
    let project = large();
    project
        .agent("is fixer && once crash && { echo half >> app.txt; exit 1; }; honest")
        .run(&[])
        .code(4);
    let clean = |args: &[&str]| project.json(&[&["clean", "--older-than"], args].concat(), 0);
    project.run(&["fix"]);
    let record = project.json(&[], 0);
    assert_eq!(clean(&["30d"])["bytes"], 0);
    let stats = project.json(&["stats"], 0);
    let before = project.stored();
    let dry_run = clean(&["0s", "--dry-run"]);
    assert_eq!(project.stored(), before);
    let size = bytes(&project);
    assert_eq!(clean(&["0s"])["bytes"], dry_run["bytes"]);
    assert!((size - bytes(&project)) as u64 >= dry_run["bytes"].as_u64().unwrap());
    for (path, bytes) in project.stored() {
        let has_diff = String::from_utf8_lossy(&bytes).contains("+line 2999 of the big file");
        assert!(!has_diff, "{}", path.display());
    }
    assert_eq!(project.record(), record);
    assert_eq!(project.json(&["stats"], 0), stats);
    assert!(project.stored().iter().any(|(path, _)| path.ends_with("unfinished.patch")));
    project.run(&["verify"]).code(0);
    project.run(&["show", "ruthless-reviewer"]).code(0).prints("No return is kept");
    assert_eq!(project.reword("Other words").count_calls(&[], 0), 0);
    for unclear in ["30", "3M"] {
        assert!(project.refused(&["clean", "--older-than", unclear], "usage").contains("30d"));
    }
}

#[test]
fn a_cleaned_failure_can_still_be_dismissed_and_fixed_and_an_open_run_loses_nothing() {
    let project = Project::new();
    project.run(&["--no-fix", "--max-calls", "2"]).code(4);
    assert_eq!(project.json(&["clean", "--older-than", "0s"], 0)["runs"], json!([]));
    project.run(&["--no-fix", "--max-calls", "20"]).code(1);
    project.run(&["clean", "--older-than", "0s"]).code(0).prints("prompts and answers of 1 run");
    project.run(&["dismiss", "F1", "--reason", "Fine."]).code(0);
    project.run(&["dismiss", "F1", "--undo"]).code(0);
    assert_eq!(project.json(&["fix"], 0)["spent"]["calls"], 9);
}

#[test]
fn a_run_that_is_named_is_cleaned_alone() {
    let project = Project::new();
    let first = project.json(&["--no-fix"], 1)["run"].clone();
    project.run(&["--no-fix", "--again"]).code(1);
    let clean = |run| ["clean", "--older-than", "0s", "--run", run];
    project.run(&clean("nonsense")).code(2);
    assert_eq!(project.json(&clean(first.as_str().unwrap()), 0)["runs"], json!([first]));
}
