//! A quorum does not wait for a verdict that could change nothing.

use crate::harness::Project;

const FAMILIES: &str = "[review]\nmax_reviewers = 3\n[models.classes]\ntop = 'stub/claude'\nmiddle = 'stub/gpt'\nbelow = 'stub/gemini'";

/// The three reviewers' scripts, with the exit code under `require = 2`.
const CASES: [([&str; 3], i32); 4] = [
    (["pass", "exit 1", "pass"], 0),
    (["fail 'app.txt:3 bad'", "exit 1", "fail 'app.txt:3 bad'"], 1),
    (["pass", "exit 1", "fail 'app.txt:3 bad'"], 4),
    (["pass", "exit 1", "exit 1"], 4),
];

fn project([first, second, third]: [&str; 3]) -> Project {
    let project = Project::new();
    project.machine(FAMILIES).agent(&format!(
        "is doer && echo text && exit; case $INDEX in 0) {first};; 1) {second};; 2) {third};; esac"
    ));
    project
}

#[test]
fn in_a_branch() {
    for (reviewers, code) in CASES {
        let project = project(reviewers);
        project.policy(
            "[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top,middle,below'\nrequire = 2",
        );
        let ran = project.run(&["--no-fix"]).code(code);
        assert_eq!(
            ran.stdout.contains("no verdict from ruthless-reviewer, middle"),
            code != 4,
            "{ran:?}"
        );
        project.run(&["verify"]).code(i32::from(code != 0));
    }
}

#[test]
fn a_dismissal_that_makes_the_missing_verdict_matter_has_the_reviewers_asked_again() {
    let project = project(CASES[1].0);
    project.settings(
        "[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top,middle,below'\nrequire = 2",
    );
    project.agent("case $INDEX in 0) fail 'app.txt:1 slow loop';; 1) exit 1;; 2) fail 'app.txt:3 drops rows';; esac");
    project.run(&["--no-fix"]).code(1);
    project.run(&["dismiss", "F1", "--reason", "Fine."]).code(0);
    assert_eq!(project.record()["stop"]["cause"], "review_again");
    project.run(&["dismiss", "F2", "--reason", "Fine."]).code(0);
    project.run(&["verify"]).code(0);
    project.run(&["dismiss", "F2", "--undo"]).code(0);
    project.run(&["verify"]).code(1);
}

#[test]
fn in_a_pipeline_whose_later_phases_do_not_ask_that_seat_again() {
    for (reviewers, code) in CASES {
        let project = project(reviewers);
        project.write(
            "p.yaml",
            "id: p\nphases:\n- id: a\n  kind: review\n  doer: {class: top}\n  \
             reviewer: {require: 2, candidates: [{class: top}, {class: middle}, {class: below}]}\n\
             - {id: b, kind: plan, doer: {class: top}}\n",
        );
        // After a vote that passes, the ceiling stops the run before its second phase.
        let first_code = if code == 0 { 4 } else { code };
        project.run(&["pipeline", "run", "p.yaml", "--max-calls", "4"]).code(first_code);
        if code == 0 {
            project.run(&["pipeline", "resume", "--max-calls", "9"]).code(0);
            project.run(&["record", "--format", "markdown"]).prints("no verdict from middle");
            assert_eq!(project.calls().len(), 5);
        }
    }
}

#[test]
fn no_quorum_of_a_pipeline_gets_round_a_person_or_passes_a_changed_checkout() {
    let two = "{class: top}, {class: middle}";
    for (second, seats, code, says) in [
        ("typed needs_input high:app.txt:3:Why", two.to_owned(), 1, "was not approved"),
        ("exit 1", format!("{two}, {{lineage: human, tiebreak: true}}"), 4, "implement receipt"),
        ("sed -i 's/ BUG//' app.txt; pass", two.to_owned(), 4, "changed the checkout"),
    ] {
        let project = project(["pass", second, "pass"]);
        let phase = format!(
            "id: a, kind: review_only, repository: true, artifact: {{diff: main}}, reviewer: {{require: 1, candidates: [{seats}]}}"
        );
        project.write("../p.yaml", format!("id: p\nphases: [{{{phase}}}]"));
        for _ in 0..2 {
            project.run(&["pipeline", "run", "../p.yaml"]).code(code).says(says);
        }
    }
}
