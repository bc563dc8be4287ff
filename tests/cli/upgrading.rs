//! What the second release left on disk, from `fixtures/state/second-release/`. All of it opens whole, verifies as it
//! did, and goes on without paying again. `write.sh` there shows how each fixture came about.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::calibrate::ACCURATE;
use crate::harness::{Project, Ran, file_at, put};

/// The directory that the fixtures were written in.
const OLD_TOP: &str = "/tmp/project";

const FIXTURES_WITH_RUNS: [&str; 9] = [
    "answered",
    "carried",
    "dismissed",
    "incremental",
    "linked-briefs",
    "overridden",
    "pipeline",
    "undone",
    "unfinished-pipeline",
];

/// Raises the finding that the fixtures have as F1.
const RAISES: &str = r#"is ruthless-reviewer 0 || pass
    echo '{"verdict": "fail", "findings": [{"severity": "medium", "file": "app.txt", "line": 3, "end_line": 4,
        "title": "The counter can overflow", "scenario": "It is called 300 times."}]}'"#;

const CALIBRATE: [&str; 5] = ["calibrate", "--judge", "top", "--corpus", "cases.jsonl"];

fn fixture_dir(fixture: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/state/second-release").join(fixture)
}

/// A fixture's file, with its paths moved to the project.
fn read_moved(project: &Project, file: &Path) -> String {
    fs::read_to_string(file).unwrap().replace(OLD_TOP, project.top.to_str().unwrap())
}

fn read_json(project: &Project, file: &Path) -> Value {
    serde_json::from_str(&read_moved(project, file)).unwrap()
}

fn copy_tree(project: &Project, from: &Path, to: &Path) {
    if from.is_symlink() {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        symlink(fs::read_link(from).unwrap(), to).unwrap();
    } else if from.is_dir() {
        for entry in fs::read_dir(from).unwrap() {
            let name = entry.unwrap().file_name();
            copy_tree(project, &from.join(&name), &to.join(&name));
        }
    } else if from.exists() {
        put(to, read_moved(project, from));
    }
}

/// A project with the fixture's commits and files, on the branch `feature`. Its agents pass everything.
fn restore(fixture: &str) -> Project {
    let project = Project::empty();
    let from = fixture_dir(fixture);
    project.git(&["init", "-q", "-b", "main"]);
    let history = File::open(from.join("history.txt")).unwrap();
    Ran::of(project.program("git").args(["fast-import", "--quiet"]).stdin(history)).code(0);
    project.git(&["checkout", "-qf", "feature"]);
    copy_tree(&project, &from.join("abcd"), &project.repo.join(".git/abcd"));
    copy_tree(&project, &from.join("home"), &project.top.join("home"));
    project.agent("pass");
    project
}

/// Checks that `new` has every field of `old`, with the same value. It may have more.
#[track_caller]
fn assert_keeps(old: &Value, new: &Value, path: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (key, value) in old {
                assert!(new.contains_key(key), "{path}.{key} is gone");
                assert_keeps(value, &new[key], &format!("{path}.{key}"));
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            assert_eq!(old.len(), new.len(), "the length of {path}");
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                assert_keeps(old, new, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

/// Checks that each of the fixture's runs has the record that the release printed for it.
#[track_caller]
fn assert_same_records(project: &Project, fixture: &str) {
    for entry in fs::read_dir(fixture_dir(fixture).join("records")).unwrap() {
        let old = read_json(project, &entry.unwrap().path());
        let new = project.json(&["record", "--run", old["run"].as_str().unwrap()], 0);
        assert_keeps(&old, &new, fixture);
    }
}

/// Checks that `verify` decides as the release did. Its wording may differ.
#[track_caller]
fn assert_same_verification(project: &Project, fixture: &str, args: &[&str]) {
    let old = read_json(project, &fixture_dir(fixture).join("verify.json"));
    let code = i32::from(old["verified"] != true);
    let new = project.json(&[&["verify"], args].concat(), code);
    for key in ["verified", "status", "commit", "base", "change", "runs", "signer"] {
        assert_eq!(old[key], new[key], "{fixture}: {key}");
    }
}

fn latest_run(project: &Project) -> Value {
    project.record()["run"].clone()
}

#[test]
fn every_run_opens_whole_and_verifies_as_it_did() {
    for fixture in FIXTURES_WITH_RUNS {
        let project = restore(fixture);
        assert_same_records(&project, fixture);
        assert_same_verification(&project, fixture, &[]);
        project.run(&["record", "--format", "html"]).code(0);
        project.run(&["stats"]).code(0);
    }
}

#[test]
fn a_pass_of_any_kind_is_not_paid_for_again() {
    for fixture in ["carried", "dismissed", "incremental"] {
        let project = restore(fixture);
        assert_eq!(project.count_calls(&[], 0), 0, "{fixture}");
        assert_same_records(&project, fixture);
        assert_eq!(project.reword("Reworded").count_calls(&[], 0), 0, "{fixture}");
        assert_eq!(project.verify_status(&[]), "passed", "{fixture}");
    }
}

#[test]
fn a_dismissed_finding_and_objection_stay_dismissed_until_they_are_taken_back() {
    let project = restore("dismissed");
    project.run(&["dismiss", "--list"]).code(0).prints("It is bounded.").prints("It is agreed.");
    project.run(&["verify", "--strict"]).code(1);
    project.agent(&format!(
        "is security-reviewer 1 && in_prose && fail 'The design is wrong.'; {RAISES}"
    ));
    project.run(&["--again", "--no-fix"]).code(0).prints("2 findings dismissed");
    project.run(&["dismiss", "D1", "--undo"]).code(0);
    assert_eq!(project.verify_status(&[]), "failed");
}

#[test]
fn a_dismissal_that_was_taken_back_lifts_nothing() {
    let project = restore("undone");
    assert_eq!(project.verify_status(&["HEAD~1"]), "failed");
    assert_eq!(project.count_calls(&["--no-fix"], 1), 0);
    project.agent(RAISES).run(&["--again", "--no-fix"]).code(1);
}

#[test]
fn an_answer_reaches_the_next_round_of_the_same_run() {
    let project = restore("answered");
    let run = latest_run(&project);
    assert_eq!(project.json(&[], 0)["run"], run);
    assert_eq!(project.calls().len(), 4);
    assert!(project.brief("ruthless-reviewer", 0, 2).contains("Only we do."));
}

#[test]
fn an_incremental_pass_can_be_built_on_and_falls_with_its_foundation() {
    let project = restore("incremental");
    let run = latest_run(&project);
    project.commit("last.txt", "last\n");
    assert_eq!(project.json(&["--incremental"], 0)["since"], run);
    assert!(!project.brief("ruthless-reviewer", 0, 1).contains("value_150"));
    assert_eq!(project.verify_status(&[]), "passed");
    project.agent(RAISES).run(&["--head", "HEAD~2", "--again"]).code(1);
    project.run(&["verify"]).code(1);
}

#[test]
fn an_override_is_still_on_the_record() {
    let project = restore("overridden");
    project.run(&["verify"]).code(0).prints("The release cannot wait.");
    project.run(&["verify", "--strict"]).code(1);
    assert_eq!(project.count_calls(&[], 1), 0);
    assert_eq!(project.verify_status(&[]), "overridden");
}

#[test]
fn a_run_whose_briefs_are_links_resumes_without_writing_through_them() {
    let project = restore("linked-briefs");
    let before = project.record();
    let answered_brief = &before["rounds"][0]["reviewers"][0]["brief"];
    let text = file_at(answered_brief);
    assert!(Path::new(answered_brief.as_str().unwrap()).is_symlink());

    let after = project.json(&[], 0);
    assert_eq!(after["run"], before["run"]);
    assert_eq!(project.calls(), ["security-reviewer 1 1 stub/below-1"]);
    assert_eq!(file_at(answered_brief), text);
    assert!(file_at(&after["rounds"][0]["reviewers"][3]["brief"]).contains("a large one: 400"));
}

#[test]
fn an_unfinished_pipeline_asks_only_the_seat_that_is_missing() {
    let project = restore("unfinished-pipeline");
    let run = latest_run(&project);
    let record = project.json(&["pipeline", "resume"], 0);
    assert_eq!(record["run"], run);
    assert_eq!(record["phases"][1]["output"], "Draft 2.");
    assert_eq!(project.calls(), ["reviewer 1 2 stub/below-1"]);
}

#[test]
fn a_finished_pipeline_is_not_paid_for_again() {
    let project = restore("pipeline");
    project.run(&["pipeline", "show", "challenge"]).code(0).prints("Draft 2.");
    project.run(&["pipeline", "resume"]).code(0);
    assert_eq!(project.calls().len(), 0);
    assert_same_records(&project, "pipeline");
}

#[test]
fn a_calibrated_judge_is_still_allowed() {
    let project = restore("calibrated");
    project.agent(&format!("is judge && answer 'strike - imagined'; {RAISES}"));
    let record = project.json(&["--judge", "top", "--no-fix"], 1);
    assert_eq!(record["rounds"][0]["judge"]["struck"][0], "F1");
    project.refused(&["--judge", "middle", "--again"], "review");
}

#[test]
fn an_unfinished_calibration_asks_only_the_cases_that_are_missing() {
    let project = restore("unfinished-calibration");
    assert_eq!(project.agent(ACCURATE).count_calls(&CALIBRATE, 0), 20 - 7);
    project.run(&["--judge", "top", "--dry-run"]).code(0);
}

/// The summary has a pass by dismissal, and an incremental pass on top of it.
#[test]
fn a_shared_summary_verifies_as_it_did() {
    let mut project = restore("shared");
    project.git(&["clone", "-q", "--mirror", ".", "../origin"]);
    project.git(&["-C", "../origin", "symbolic-ref", "HEAD", "refs/heads/main"]);
    project.enter_clone(&["-b", "feature"]);
    assert_same_verification(&project, "shared", &["--shared"]);
    project.run(&["verify", "--shared"]).code(0).prints("1 finding dismissed by Tester");
    project.run(&["verify", "--shared", "--strict"]).code(1);
}
