//! One defect is counted once: duplicates, repeats, and several runs of one change.

use serde_json::{Value, json};

use crate::harness::Project;

/// Two reviewers cite the one bug at distant lines, and the fixer answers with `report`.
fn far_apart(report: &str) -> Project {
    let project = Project::new();
    project.commit("app.txt", format!("BUG\n{}", "line\n".repeat(30)));
    project.machine("[review]\nroles = ['ruthless-reviewer']").write("../report", report).agent(
        "if is fixer; then sed -i 1d app.txt; cat $T/report; exit; fi\n\
         grep -q BUG app.txt && typed fail high:app.txt:$((INDEX * 20 + 1)):Defect$INDEX; pass",
    );
    project
}

fn counts(project: &Project, key: &str) -> Value {
    project.json(&["stats"], 0)["reviewers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|reviewer| reviewer[key].clone())
        .collect()
}

#[test]
fn a_duplicate_takes_its_originals_resolution_and_neither_is_a_sole_catch() {
    for second in [
        "F2: duplicate of F1",
        "- **F2**: Duplicate of `F1`.",
        "F2: rejected - a duplicate of F1",
        "F2 (app.txt:21): duplicate of F1 - same line",
    ] {
        let project = far_apart(&format!("F1: applied - mended\n{second}"));
        let finding = &project.json(&[], 0)["rounds"][0]["reviewers"][1]["findings"][0];
        assert_eq!(
            json!([finding["duplicate_of"], finding["resolution"]]),
            json!(["F1", "applied"]),
            "{second}"
        );
        assert_eq!(
            json!([counts(&project, "applied"), counts(&project, "sole_catches")]),
            json!([[1, 1], [0, 0]])
        );
        assert_eq!(project.json(&["stats"], 0)["sets"][0]["catches"], 1);
    }
    for report in
        ["F1: duplicate of F2\nF2: duplicate of F1", "F1: duplicate of F1\nF2: duplicate of F9"]
    {
        let project = far_apart(report);
        project.run(&[]).code(0);
        assert_eq!(counts(&project, "unknown"), json!([1, 1]));
    }
}

#[test]
fn a_mark_overrules() {
    let project = far_apart("F1: applied - mended\nF2: applied - mended");
    project.run(&[]).code(0);
    let sole_after = |mark: &[&str]| {
        project.run(&[&["mark"], mark].concat()).code(0);
        counts(&project, "sole_catches")
    };
    assert_eq!(sole_after(&["F2", "duplicate", "--of", "F1"]), json!([0, 0]));
    project.refused(&["mark", "F1", "duplicate", "--of", "F2"], "usage");
    project.refused(&["mark", "F1", "duplicate", "--of", "F9"], "usage");
    assert_eq!(sole_after(&["F2", "distinct"]), json!([1, 1]));
    assert_eq!(sole_after(&["F2", "false"]), json!([0, 1]));
    assert_eq!(counts(&project, "applied"), json!([1, 1]));
}

#[test]
fn runs_of_one_change_and_repeats_are_one_piece_of_evidence() {
    let project = Project::new();
    project.agent(
        "if is fixer; then [ $ROUND = 1 ] || sed -i 's/ BUG//' app.txt; echo $$ >> app.txt; answer 'applied - tried'; fi\n\
         is ruthless-reviewer 0 && honest; pass",
    );
    for _ in 0..3 {
        project.run(&["--again", "--no-land"]).code(4);
        let stats = project.json(&["stats"], 0);
        assert_eq!(counts(&project, "sole_catches"), json!([0, 1, 0, 0]));
        assert_eq!(stats["sets"][0]["catches"], 1);
        assert_eq!(stats["advice"][0]["rounds_missing"], 27);
        assert_eq!(stats["roles"][0]["sole_catches"], 1);
    }
    assert_eq!(counts(&project, "applied"), json!([0, 6, 0, 0]));
}

#[test]
fn a_fixers_own_word_outlasts_a_mark_that_is_taken_back_or_made_in_a_carried_run() {
    let project = far_apart("F1: applied - mended\nF2: rejected - by design");
    let head = project.rev("HEAD");
    project.run(&[]).code(0);
    project.run(&["mark", "F2", "duplicate", "--of", "F1"]).code(0);
    assert_eq!(counts(&project, "applied"), json!([1, 1]));
    project.run(&["mark", "F2", "distinct"]).code(0);
    project.git(&["checkout", "-qb", "copy", &head]);
    project.run(&["--no-fix"]).code(1).prints("carried");
    project.run(&["mark", "F2", "true"]).code(0);
    assert_eq!(
        json!(["applied", "rejected", "sole_catches"].map(|key| counts(&project, key))),
        json!([[0, 1], [1, 0], [1, 1]])
    );
}
