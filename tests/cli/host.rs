//! Runs that a host drives through `step` and `receipt`, and a host seat in an automatic run.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Project, Ran, file_at, put};

const PASS: &str = "## Verdict\n\nSHIP\n";

fn hand_back(project: &Project, entry: &Value, text: &str) -> Ran {
    let path = entry["return"].as_str().unwrap();
    put(path.as_ref(), text);
    project.run(&["receipt", path])
}

#[test]
fn a_host_drives_the_whole_loop() {
    let project = Project::new();
    let mut step = project.json(&["step", "--reviewers", "below"], 0);
    let mut handed = Vec::new();
    while step["status"] != "passed" {
        let entry = &step["handed"];
        handed.push(format!(
            "{} {}",
            entry["role"].as_str().unwrap(),
            entry["model"].as_str().unwrap()
        ));
        let app = std::path::Path::new(entry["worktree"].as_str().unwrap()).join("app.txt");
        let text = if entry["role"] == "fixer" {
            put(&app, "mended\n");
            "F1: applied - mended"
        } else if std::fs::read_to_string(&app).unwrap().contains("BUG") {
            "## Findings\n- app.txt:3 a bug\n## Verdict\nFIX FIRST"
        } else {
            PASS
        };
        assert!(file_at(&entry["brief"]).trim_end().ends_with(entry["return"].as_str().unwrap()));
        hand_back(&project, entry, text).code(0);
        step = project.json(&["step"], 0);
    }
    let round = ["ruthless-reviewer stub/below-1", "security-reviewer stub/below-1"];
    assert_eq!(handed, [&round[..], &["fixer stub/middle-1"], &round].concat());
    assert_eq!(project.read("app.txt"), "mended\n");
    let seat = &step["rounds"][0]["reviewers"][0];
    assert_eq!(
        json!([seat["runner"], seat["model_reported"], seat["model_confirmed"]]),
        json!(["host", null, false])
    );
    assert_eq!(project.json(&["step"], 0)["run"], step["run"]);
    assert!(project.calls().is_empty());
    project.run(&["verify"]).code(0).prints("reported by a coding agent");
}

#[test]
fn steps_stop_at_the_ceiling_and_a_receipt_records_its_verdict_at_once() {
    let project = Project::new();
    let first = project.json(&["step", "--sub-agents", "2"], 0);
    assert_eq!(project.json(&["step"], 0)["handed"]["index"], 1);
    let full = project.json(&["step"], 0);
    assert_eq!(
        json!([full["handed"], full["ceiling_reached"], full["status"]]),
        json!([null, true, "awaiting"])
    );
    assert!(
        project
            .refused(&["receipt", first["handed"]["return"].as_str().unwrap()], "receipt")
            .contains("--from")
    );
    hand_back(&project, &first["handed"], PASS).code(0);
    assert_eq!(project.record()["rounds"][0]["reviewers"][0]["verdict"], "SHIP");
    hand_back(&project, &first["handed"], "Verdict: BLOCK").code(2).says("no answer is expected");
    assert_eq!(project.json(&["step"], 0)["handed"]["role"], "security-reviewer");
    assert_eq!(project.record()["rounds"][0]["reviewers"][0]["verdict"], "SHIP");
}

#[test]
fn receipts_at_the_same_moment_are_all_taken() {
    let project = Project::new();
    put(&project.top.join("pass.md"), PASS);
    let entries: Vec<Value> =
        (0..4).map(|_| project.json(&["step"], 0)["handed"].clone()).collect();
    let mut receipts = Vec::new();
    for entry in &entries {
        let args = ["receipt", entry["return"].as_str().unwrap(), "--from", "../pass.md"];
        receipts.push(project.command(&args).stdout(Stdio::null()).spawn().unwrap());
    }
    for mut receipt in receipts {
        assert!(receipt.wait().unwrap().success());
    }
    assert_eq!(project.json(&["step"], 0)["status"], "passed");
}

#[test]
fn an_unreadable_receipt_is_asked_for_once_more_and_then_is_no_verdict() {
    let project = Project::new();
    project.settings("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'middle'");
    hand_back(&project, &project.json(&["step"], 0)["handed"], "hmm").code(4).prints("once more");
    let again = project.json(&["step"], 0);
    assert!(file_at(&again["handed"]["brief"]).contains("could not be used"));
    hand_back(&project, &again["handed"], "hmm again").code(4);
    assert_eq!(project.json(&["step"], 4)["status"], "unfinished");
    hand_back(&project, &project.json(&["step"], 0)["handed"], "Verdict: BLOCK").code(0);
    assert_eq!(project.json(&["step"], 0)["handed"]["role"], "fixer");

    // The fixer's edits would be lost, so a moved branch does not abandon the run now.
    project.commit("more.txt", "more\n");
    assert_eq!(project.json(&["step"], 0)["run"], again["run"]);
}

#[test]
fn routed_roles_run_by_themselves_in_a_host_run() {
    let project = Project::new();
    let step = project.agent("pass").json(&["step", "--route", "security-reviewer=command"], 0);
    assert_eq!(step["handed"]["role"], "ruthless-reviewer");
    assert_eq!(
        project.calls(),
        ["security-reviewer 0 1 stub/middle-1", "security-reviewer 1 1 stub/below-1"]
    );
}

#[test]
fn a_host_provider_puts_a_person_in_one_seat() {
    let project = Project::new();
    project.machine("[models.classes]\nmiddle = 'stub/m'\nme = 'person/me'\n[providers.person]\nrunner = 'host'");
    let waiting = project.agent("pass").json(
        &["--reviewers", "ruthless-reviewer=middle,me", "--reviewers", "security-reviewer=middle"],
        4,
    );
    assert_eq!(waiting["status"], "awaiting");
    hand_back(&project, &waiting["awaiting"][0], PASS).code(0);
    project.run(&[]).code(0);
    assert_eq!(project.calls().len(), 2);
}

#[test]
fn an_awaiting_run_holds_the_checkout_until_it_is_aborted() {
    let project = Project::new();
    let step = project.json(&["step"], 0);
    project.git(&["checkout", "-q", "-b", "other"]);
    project.run(&[]).code(3).says(step["run"].as_str().unwrap());
    project.run(&["clean"]).code(3);
    assert_eq!(project.json(&["abort"], 0)["status"], "abandoned");
    hand_back(&project, &step["handed"], PASS).code(2);
    project.run(&[]).code(0);
}

#[test]
fn giving_a_run_up_keeps_the_edits_of_an_awaited_fixer() {
    for command in [&["abort"][..], &["step", "--again"]] {
        let project = Project::new();
        let mut entry = project.json(&["step", "--reviewers", "below"], 0)["handed"].take();
        while entry["role"] != "fixer" {
            hand_back(&project, &entry, "Verdict: BLOCK").code(0);
            entry = project.json(&["step"], 0)["handed"].take();
        }
        let path = |key: &str| std::path::PathBuf::from(entry[key].as_str().unwrap());
        put(&path("worktree").join("app.txt"), "mended\n");
        let ran = project.run(command).code(0);
        let patch = path("brief").with_file_name("unfinished.patch");
        assert!((ran.stdout + &ran.stderr).contains(patch.to_str().unwrap()));
        project.git(&["apply", patch.to_str().unwrap()]);
        assert_eq!(project.read("app.txt"), "mended\n");
    }
}

#[test]
fn a_return_saved_as_utf_16_is_read() {
    let project = Project::new();
    let step = project.json(&["step"], 0);
    let path = step["handed"]["return"].as_str().unwrap();
    let units = "\u{feff}Verdict: BLOCK\r\n".encode_utf16();
    put(path.as_ref(), units.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    project.run(&["receipt", path]).code(0).prints("Recorded: fail");
}
