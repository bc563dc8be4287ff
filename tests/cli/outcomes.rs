//! The terminal and every report call a run passed only while `verify` accepts it and the branch holds it.

use std::process::Stdio;

use crate::harness::Project;

/// The run as `status` and each format of `record` give it.
fn reports(project: &Project, run: &str) -> Vec<String> {
    let mut reports = vec![project.run(&["status", "--run", run]).code(0).stdout];
    for format in ["markdown", "sarif", "html"] {
        reports.push(project.run(&["record", "--format", format, "--run", run]).code(0).stdout);
    }
    reports
}

/// Every report has `headline` before its outcome and says each of `words`, and none shows a pass.
#[track_caller]
fn assert_reported(project: &Project, run: &str, headline: &str, words: &[&str]) {
    for report in reports(project, run) {
        assert!(report.contains(&format!("{headline}: ")), "{report}");
        for word in words {
            assert!(report.contains(word), "no `{word}` in {report}");
        }
        for claim in ["Passed:", "Review: Passed\n", "is now at", "<h1><span class=\"badge good"] {
            assert!(!report.contains(claim), "`{claim}` in {report}");
        }
    }
}

fn review(project: &Project, args: &[&str], code: i32) -> String {
    project.json(args, code)["run"].as_str().unwrap().to_owned()
}

#[test]
fn fixes_that_were_reset_away_are_not_landed() {
    let project = Project::new();
    let run = review(&project, &[], 0);
    for report in reports(&project, &run) {
        assert!(report.contains("Passed: feature is now at"), "{report}");
    }

    project.git(&["reset", "-q", "--hard", "HEAD~1"]);
    let words = ["does not hold the fixes", "implement land"];
    assert_reported(&project, &run, "Passed, not landed", &words);
    let log = project.run(&["record", "--format", "sarif"]).code(0).json();
    assert_eq!(log["runs"][0]["properties"]["commit"], project.rev("HEAD"));
    assert_eq!(log["runs"][0]["results"][0]["level"], "warning");
}

#[test]
fn a_pass_whose_dismissal_was_undone_is_overturned_and_not_also_passed() {
    let project = Project::new();
    let run = review(&project, &["--no-fix"], 1);
    project.run(&["dismiss", "F1", "F2", "F3", "F4", "--reason", "by design"]).code(0);
    project.commit("more.txt", "more\n");
    project.run(&["--no-fix"]).code(0);
    project.run(&["dismiss", "D1", "--undo"]).code(0);
    assert_reported(&project, &run, "Overturned", &["no longer holds"]);
}

#[test]
fn a_pass_that_verify_calls_partial_says_what_verify_says() {
    let project = Project::new();
    project.policy("[review]\nchecks = ['true']").agent("pass");
    let run = review(&project, &["--no-fix"], 0);
    project.run(&["verify"]).code(1).prints("has not been run on it");
    assert_reported(
        &project,
        &run,
        "Not verified",
        &["has not been run on it", "--config-ref main"],
    );
}

#[test]
fn a_narrowed_review_is_not_verified() {
    let project = Project::new();
    project.agent("pass").commit("more.txt", "more\n");
    let run = review(&project, &["--base", "HEAD~1"], 0);
    assert_reported(&project, &run, "Not verified", &["implement --base"]);
}

#[test]
fn a_pass_of_uncommitted_work_says_that_it_is_not_committed() {
    let project = Project::new();
    project.agent("pass").write("new.txt", "new\n");
    let run = review(&project, &["--uncommitted"], 0);
    assert_reported(&project, &run, "Approved, not committed", &["accepts only commits"]);
}

#[test]
fn a_run_whose_process_was_killed_is_interrupted() {
    let project = Project::new();
    project.agent("touch $T/started; wait_for killed");
    let mut command = project.command(&["--no-fix"]);
    let mut driver = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    project.wait_for("started");
    driver.kill().unwrap();
    driver.wait().unwrap();
    project.signal("killed");

    let record = project.record();
    let run = record["run"].as_str().unwrap();
    assert_reported(&project, run, "Interrupted", &["its process ended"]);
    assert!(reports(&project, run).iter().all(|report| !report.contains("Running")));
}
