//! The judge in the loop: when it is asked, what it may strike, and that it passes nothing.

use serde_json::Value;

use crate::calibrate::with_calibrated_judge;
use crate::harness::Project;

/// In round 1, the first role disagrees over F1 and F2, and the second agrees on F3 and F4.
const DISPUTE: &str = "is fixer && honest; [ $ROUND = 1 ] || pass
    is ruthless-reviewer 0 && fail 'app.txt:1 is imagined, says stub/middle-1' 'app.txt:3 has a bug'
    is security-reviewer && fail 'app.txt:4 is unsafe'; pass";

/// A project with a calibrated judge, which from now on runs the shell code `judge`.
fn project(judge: &str, others: &str) -> Project {
    let project = with_calibrated_judge();
    project.agent(&format!("if is judge; then {judge}; exit; fi\n{others}"));
    project
}

fn resolutions(record: &Value) -> Vec<&Value> {
    let reviewers = record["rounds"][0]["reviewers"].as_array().unwrap().iter();
    let findings = reviewers.flat_map(|reviewer| reviewer["findings"].as_array().unwrap());
    findings.map(|finding| &finding["resolution"]).collect()
}

fn hearings(project: &Project) -> usize {
    project.calls().iter().filter(|call| call.starts_with("judge ")).count()
}

#[test]
fn a_strike_needs_a_reason_and_a_finding_of_the_role_that_disagreed() {
    let rulings = r"printf 'F1: strike - line 1 is unchanged\nF2: strike\nF3: strike - no\nF9: strike - no\n'";
    let project = project(rulings, DISPUTE);
    let record = project.json(&["--judge", "top"], 0);
    assert_eq!(resolutions(&record), ["struck", "applied", "applied", "applied"]);
    let struck = &record["rounds"][0]["reviewers"][0]["findings"][0];
    assert_eq!(struck["reason"], "line 1 is unchanged");
    assert!(!project.brief("fixer", 0, 1).contains("imagined"));

    let brief = project.brief("judge", 0, 1);
    assert!(brief.contains("imagined"));
    assert!(brief.contains(record["rounds"][0]["head"].as_str().unwrap()));
    assert!(!brief.contains("unsafe"));
    assert!(!brief.contains("middle-1"));
    assert!(!brief.contains("below-1"));
    assert_eq!(hearings(&project), 1);

    let judge = &project.json(&["stats"], 0)["judges"][0];
    assert_eq!(["hearings", "heard", "struck"].map(|key| &judge[key]), [1, 2, 1]);
    project.run(&["stats"]).prints("findings struck").prints("1/2 = 50%");
}

#[test]
fn a_judge_that_fails_strikes_nothing() {
    let record = project("echo 'F1: strike - no'; exit 1", DISPUTE).json(&["--judge", "top"], 0);
    assert_eq!(resolutions(&record), ["applied"; 4]);
}

#[test]
fn striking_everything_passes_no_round() {
    let others =
        "is fixer && answer applied; is ruthless-reviewer 0 && fail 'app.txt:3 is imagined'; pass";
    let project = project("printf '## Verdict\\n\\nSHIP\\n\\n'; answer 'strike - no'", others);
    let record = project.json(&["--judge", "top", "--fix-rounds", "1"], 1);
    let rounds = record["rounds"].as_array().unwrap();
    let passed: Vec<&Value> = rounds.iter().map(|round| &round["passed"]).collect();
    assert_eq!(passed, [false, false]);
    assert_eq!(resolutions(&record), ["struck"]);
    assert!(!project.brief("fixer", 0, 1).contains("imagined"));
}

#[test]
fn reviewers_who_agree_start_no_judge() {
    let project = project("answer 'strike - no'", "honest");
    let record = project.json(&["--judge", "top"], 0);
    assert_eq!(hearings(&project), 0);
    assert_eq!(record["rounds"][0]["judge"], Value::Null);
}

#[test]
fn a_struck_finding_does_not_come_back_as_the_reason_for_a_verdict() {
    let dispute = r"is ruthless-reviewer 0 && [ $ROUND = 1 ] || pass
        printf '## Findings\n- app.txt:1 overflows\n- A test is missing\n## Verdict\nFIX FIRST - the overflow must go\n'";
    let project = project("echo 'F1: strike - it is bounded'", dispute);
    project.run(&["--judge", "top"]).code(0);
    let brief = project.brief("fixer", 0, 1);
    assert!(brief.contains("A test is missing"));
    assert!(!brief.contains("overflow"));
}

#[test]
fn a_calibration_does_not_outlive_a_change_of_the_providers_command() {
    let project = project("true", DISPUTE);
    let settings = std::fs::read_to_string(project.machine_file()).unwrap();
    std::fs::write(project.machine_file(), settings.replace("']", "', '--model', 'tiny']"))
        .unwrap();
    project.run(&["--judge", "top"]).code(2).says("no passing calibration");
}
