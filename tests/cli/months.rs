//! The figures that `stats` opens with, and the counts that depend on which findings are one defect.

use serde_json::{Value, json};

use crate::harness::{Project, Ran};

fn figures(period: &Value) -> Value {
    let passed_at_once = &period["passed_at_once"]["count"];
    json!([
        period["month"],
        period["changes"],
        passed_at_once,
        period["rounds"],
        period["defects_mended"]
    ])
}

fn sole_catches(project: &Project) -> Vec<Value> {
    let stats = project.json(&["stats"], 0);
    let reviewers = stats["reviewers"].as_array().unwrap().iter();
    reviewers.map(|one| json!([one["sole_catches_if_merged"], one["sole_catches"]])).collect()
}

#[test]
fn a_change_is_counted_once_through_all_its_runs_here_and_from_saved_records() {
    let project = Project::new();
    project.with_one_reviewer();
    // The author mends the first change, over a rewording, a rename, a rebase and a further commit.
    project.run(&["--no-fix"]).code(1);
    project.git(&["commit", "--amend", "-qm", "Reworded"]);
    project.run(&["--no-fix"]).code(1);
    project.git(&["branch", "-m", "renamed"]);
    project.commit("app.txt", "one\ntwo\nthree\nfour\n");
    project.run(&["--no-fix"]).code(0);
    let rebase = "git checkout -q main; git commit -q --allow-empty -m Other; git checkout -q renamed; git rebase -q main";
    Ran::of(&mut project.shell(rebase)).code(0);
    project.commit("more.txt", "more\n");
    project.run(&["--no-fix"]).code(0);
    // The fixer mends the second, a person dismisses the finding of the third, and the fourth is clean.
    for (branch, text) in [("fixed", "a BUG\n"), ("dismissed", "b BUG\n"), ("clean", "c\n")] {
        project.git(&["checkout", "-qb", branch, "main"]);
        project.commit("app.txt", text);
        if branch == "dismissed" {
            project.run(&["--no-fix"]).code(1);
            project.run(&["dismiss", "F1", "--reason", "It is meant."]).code(0);
        } else {
            project.run(&[]).code(0);
        }
    }
    let stats = project.json(&["stats"], 0);
    assert_eq!(figures(&stats["totals"]), json!([null, 4, 1, 7, 2]));
    project.run(&["stats"]).prints("passed at once").prints("25%");

    let save = "for run in $(ls .git/abcd/runs); do implement record --json --run $run > ../$run.json; done
        cd ..; implement stats --json 2*.json";
    assert_eq!(Ran::of(&mut project.shell(save)).code(0).json()["totals"], stats["totals"]);
}

#[test]
fn a_change_counts_in_the_month_of_its_first_run_with_all_that_it_cost() {
    let project = Project::empty();
    let runs = [("20261015", 1, false), ("20261115", 1, true), ("20261116", 2, true)];
    for (day, pull, passed) in runs {
        let record = json!({
            "schema_version": 2, "run": format!("{day}-120000-0000"), "pull": {"number": pull},
            "spent": {"calls": 2, "seconds": 1, "cost_usd": 1.5, "unpriced_calls": 0},
            "rounds": [{"passed": passed, "reviewers": [{"role": "r", "passed": passed}]}],
        });
        project.write(&format!("{day}.json"), record.to_string());
    }
    let stats = Ran::of(&mut project.shell("implement stats --json *.json")).code(0).json();
    let months = stats["months"].as_array().unwrap();
    let expected = [json!(["2026-10", 1, 0, 2, 0]), json!(["2026-11", 1, 1, 1, 0])];
    assert_eq!(months.iter().map(figures).collect::<Vec<_>>(), expected);
    assert_eq!(
        [&months[0]["cost_per_change_usd"], &stats["totals"]["cost_per_change_usd"]],
        [3.0, 2.25]
    );
    for format in ["", "--html"] {
        Ran::of(&mut project.shell(&format!("implement stats {format} *.json")))
            .prints("2026-11")
            .prints("$2.25");
    }
}

#[test]
fn two_defects_on_one_line_are_two_catches_and_a_mark_settles_the_doubt() {
    let project = Project::new();
    project.machine("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top,middle'").agent(
        "if is fixer || [ $ROUND != 1 ]; then honest; fi
         is ruthless-reviewer 0 && fail 'app.txt:3 It overflows'; fail 'app.txt:3 The lock is not held'",
    );
    project.run(&[]).code(0);
    assert_eq!(sole_catches(&project), [json!([0, 1]), json!([0, 1])]);
    project.run(&["stats"]).prints("0 to 1");
    project.run(&["mark", "F2", "distinct"]).code(0);
    assert_eq!(sole_catches(&project), [json!([1, 1]), json!([1, 1])]);
    project.run(&["mark", "F2", "duplicate", "--of", "F1"]).code(0);
    assert_eq!(sole_catches(&project), [json!([0, 0]), json!([0, 0])]);
}

#[test]
fn a_pipelines_objections_are_one_defect_by_their_words_or_the_writers() {
    let project = Project::new();
    project.commit(
        ".abcd/pipelines/plan.yaml",
        "id: plan\nphases:\n  - {id: a, kind: review, description: B, doer: {class: below},\n     \
         reviewer: {candidates: [{class: top}, {class: middle}]}, iterate: {maxRounds: 2}}\n",
    );
    project.agent(
        r"if is doer; then [ $ROUND = 1 ] || echo 'F4: duplicate of F2'; echo Draft $ROUND; exit; fi
[ $ROUND = 1 ] || pass
is reviewer 0 && fail 'No rollback plan' 'The queue is unbounded'; fail 'No rollback plan.' 'Memory can run out'",
    );
    assert_eq!(project.run(&["pipeline", "run", "plan"]).code(0).stdout, "Draft 2\n");
    assert!(project.brief("doer", 0, 2).contains("- F4: Memory can run out"));
    for id in ["F1", "F2", "F3", "F4"] {
        project.run(&["mark", id, "true"]).code(0);
    }
    assert_eq!(sole_catches(&project), [json!([0, 0]), json!([0, 0])]);
    project.run(&["mark", "F4", "distinct"]).code(0);
    assert_eq!(sole_catches(&project), [json!([1, 1]), json!([1, 1])]);
}

#[test]
fn a_new_branch_with_an_old_name_is_a_new_change() {
    let project = Project::new();
    project.with_one_reviewer().run(&["--no-fix"]).code(1);
    project.git(&["checkout", "main"]);
    project.git(&["branch", "-D", "feature"]);
    project.git(&["checkout", "-b", "feature"]);
    project.commit("other.txt", "other\n");
    project.run(&[]).code(0);
    assert_eq!(figures(&project.json(&["stats"], 0)["totals"]), json!([null, 2, 1, 2, 0]));
}

#[test]
fn a_catch_is_credited_whoever_fixes_it_and_in_whichever_run() {
    for later in [("more.txt", &[][..]), ("app.txt", &["--no-fix"])] {
        let project = Project::new();
        project.machine("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top,middle'");
        project.agent("is ruthless-reviewer 1 && pass; honest").run(&["--no-fix"]).code(1);
        project.commit(later.0, "changed\n");
        project.run(later.1).code(0);
        let subsets = &project.json(&["stats"], 0)["sets"][0]["subsets"];
        assert_eq!(
            [&subsets[0]["names"], &subsets[1]["names"]],
            [&json!(["middle"]), &json!(["top"])]
        );
        assert_eq!(
            [&subsets[0]["catches_kept"]["count"], &subsets[1]["catches_kept"]["count"]],
            [0, 1]
        );
    }
}

#[test]
fn a_mark_in_a_later_run_settles_a_doubt() {
    let project = Project::new();
    project.machine("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top,middle'").agent(
        "grep -q BUG app.txt || pass
         is ruthless-reviewer 0 && fail 'app.txt:3 It overflows'; fail 'app.txt:3 The lock is not held'",
    );
    project.run(&["--no-fix"]).code(1);
    project.commit("app.txt", "fixed\n");
    project.run(&["--no-fix"]).code(0);
    assert_eq!(sole_catches(&project), [json!([0, 1]), json!([0, 1])]);
    project.run(&["mark", "F2", "distinct"]).code(0);
    assert_eq!(sole_catches(&project), [json!([1, 1]), json!([1, 1])]);
}
