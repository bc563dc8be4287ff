//! `implement stats`, over real runs and saved records.

use serde_json::{Value, json};

use crate::harness::{Project, put};

/// Only `middle` sees the bug, in the first role.
const ONE_SEES: &str = "if is fixer || is ruthless-reviewer 0; then honest; fi; pass";

fn reviewer<'a>(stats: &'a Value, role: &str, model: &str) -> &'a Value {
    let mut all = stats["reviewers"].as_array().unwrap().iter();
    all.find(|reviewer| reviewer["role"] == role && reviewer["model"] == model).unwrap()
}

fn seat(class: &str, cost: f64, findings: &[&Value]) -> Value {
    json!({"role": "r", "class": class, "model_asked": format!("p/{class}"),
           "passed": findings.is_empty(), "cost_usd": cost, "findings": findings})
}

/// A record with no more fields than `stats` needs, in which `middle` made one catch.
pub fn saved_record(number: usize) -> Value {
    let finding = json!({"file": "a.rs", "line": 3, "resolution": "applied"});

    json!({
        "schema_version": 2, "run": format!("20261001-090000-{number:04x}"), "review": {"judge": {}},
        "rounds": [{"passed": false, "reviewers": [seat("middle", 0.69, &[&finding]), seat("below", 0.31, &[])]}],
    })
}

#[test]
fn with_no_runs_it_says_so_and_writes_nothing() {
    let project = Project::new();
    project.run(&["stats"]).code(0).prints("No runs");
    project.run(&["stats", "--html"]).code(0).prints("No runs");
    assert_eq!(project.json(&["stats"], 0)["reviewers"], json!([]));
    assert_eq!(project.stored(), []);
}

#[test]
fn a_real_run_is_counted_and_a_mark_gives_precision() {
    let project = Project::new();
    project.agent(ONE_SEES).run(&[]).code(0);
    let before = project.stored();
    let stats = project.json(&["stats"], 0);
    let middle = reviewer(&stats, "ruthless-reviewer", "stub/middle-1");
    let counts = ["rounds", "failed", "findings", "applied", "rejected", "sole_catches"];
    assert_eq!(counts.map(|key| &middle[key]), [2, 1, 1, 1, 0, 1]);
    assert_eq!(middle["cost_usd"], Value::Null);
    let below = reviewer(&stats, "ruthless-reviewer", "stub/below-1");
    assert_eq!(below["applied_rate"]["value"], Value::Null);
    assert_eq!([&stats["pairs"][0]["agreement"], &stats["pairs"][0]["kappa"]], [0.5, 0.0]);
    assert_eq!(stats["pairs"][1]["kappa"], Value::Null);
    project
        .run(&["stats"])
        .code(0)
        .prints("28 more rounds")
        .prints("below (stub/below-1): never failed a round")
        .prints("model unconfirmed in 2 of 2 rounds")
        .omits("precision");
    assert_eq!(project.stored(), before);

    project.run(&["mark", "F1", "false"]).code(0);
    project.run(&["stats"]).prints("precision (marks)").prints("0/1 = 0% (0-79)");
}

#[test]
fn a_failed_round_is_evidence_once_a_finding_is_marked() {
    let project = Project::new();
    project.agent(ONE_SEES).run(&["--no-fix"]).code(1);
    let missing = || project.json(&["stats"], 0)["advice"][0]["rounds_missing"].clone();
    assert_eq!(missing(), 30);
    project.run(&["mark", "F1", "true"]).code(0);
    assert_eq!(missing(), 29);
}

#[test]
fn saved_records_need_no_repository_and_give_advice() {
    let project = Project::empty();
    let files: Vec<String> = (0..42).map(|number| format!("{number}.json")).collect();
    for (number, file) in files.iter().enumerate() {
        project.write(file, format!("\u{feff}{:#}\n", saved_record(number)).replace('\n', "\r\n"));
    }
    let args: Vec<&str> = ["stats"].into_iter().chain(files.iter().map(String::as_str)).collect();
    let advice = "below found nothing that middle missed in 42 rounds and cost 31% of the total";
    project.run(&args).code(0).prints(advice);
    project.run(&args[..30]).prints("1 more round needed").omits("found nothing");
}

#[test]
fn a_run_counts_once_by_its_most_advanced_copy() {
    let project = Project::new();
    project.agent(ONE_SEES).run(&["--no-fix"]).code(1);
    project.write("../early.json", project.record().to_string());
    project.run(&["fix"]).code(0);
    project.write("../late.json", project.record().to_string());
    for [first, second] in [["../early.json", "../late.json"], ["../late.json", "../early.json"]] {
        assert_eq!(project.json(&["stats", first, second, first], 0), project.json(&["stats"], 0));
    }
}

#[test]
fn damaged_and_newer_runs_are_named_and_old_ones_migrated() {
    let project = Project::new();
    let head = project.rev("HEAD");
    let validator = json!({"role": "r", "return": "round-1/r/return.md", "verdict": "SHIP"});
    let old = json!({
        "schema_version": 1, "run": "old", "branch": "feature", "base": head, "head": head,
        "status": "passed", "pace": {"sub_agents": 2, "fix_rounds": 3},
        "rounds": [{"round": 1, "head": head, "validators": [validator]}],
    });
    let mut crowded = saved_record(1);
    crowded["rounds"][0]["reviewers"] = json!(vec![json!({"role": "r", "passed": true}); 70]);
    for (run, state) in [
        ("sound", saved_record(0).to_string()),
        ("old", old.to_string()),
        ("torn", "{\"schema_version\": 2, \"ru".into()),
        ("crowded", crowded.to_string()),
        (
            "newer",
            json!({"schema_version": 3, "run": "n", "rounds": []}).to_string(),
        ),
        (
            "piped",
            json!({"schema_version": 2, "kind": "pipeline", "run": "p", "plan_digest": "", "phases": []}).to_string(),
        ),
    ] {
        put(
            &project
                .repo
                .join(format!(".git/abcd/runs/{run}/state.json")),
            state,
        );
    }
    let before = project.stored();
    project
        .run(&["stats"])
        .code(0)
        .prints("2 rounds in 2 runs (1 migrated")
        .prints("no model recorded")
        .says("torn/state.json is damaged")
        .says("crowded/state.json is damaged")
        .says("schema version 3")
        .omits("piped");
    assert_eq!(project.stored(), before);
}

#[test]
fn since_takes_a_date_or_a_time_and_a_slip_is_refused() {
    let project = Project::empty();
    project.write("a.json", saved_record(0).to_string());
    for (since, runs) in
        [("2026-09-29", 1), ("2026-10-03", 0), ("2026-10-01T09:00Z", 1), ("2026-10-01T09:01Z", 0)]
    {
        assert_eq!(
            project.json(&["stats", "a.json", "--since", since], 0)["runs"],
            runs,
            "{since}"
        );
    }
    assert!(project.refused(&["stats", "--since", "01/02/2026"], "usage").contains("2026-10-01"));
    assert!(project.refused(&["stats", "a.json", "b.json"], "usage").contains("b.json"));
}

#[test]
fn names_from_a_saved_record_stay_text() {
    let project = Project::empty();
    let hostile = saved_record(0).to_string().replace("below", "<script>\\u001b[2J`<img>`");
    project.write("a.json", hostile.replace("\"r\"", "\"\\\"><script>\""));
    project.run(&["stats", "a.json"]).code(0).prints("<script>\u{fffd}[2J");
    project
        .run(&["stats", "a.json", "--html"])
        .code(0)
        .prints("&lt;script&gt;")
        .prints("<svg")
        .omits("<script")
        .omits("<img");
}

#[test]
fn files_that_hold_no_run_at_all_are_refused() {
    let project = Project::empty();
    assert!(
        project
            .write("a.json", "{")
            .refused(&["stats", "a.json"], "usage")
            .contains("a.json is damaged")
    );
}
