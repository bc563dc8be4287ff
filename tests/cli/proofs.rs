//! Reviewers' proofs, which we run ourselves: on both sides, after each fix, and on each new commit.

use serde_json::{Value, json};

use crate::harness::{Project, Ran};

const SHOWS_THE_BUG: &str = "! grep BUG app.txt";

/// A project whose reviewer raises one finding for each script, for as long as `app.txt` has a bug.
fn proving(scripts: &[&str], fixer: &str) -> Project {
    let project = Project::new();
    let mut findings = Vec::new();
    for (number, script) in scripts.iter().enumerate() {
        findings.push(json!({"severity": "high", "file": "app.txt", "line": 3,
            "title": format!("Fault {number}"), "proof": {"script": script, "expect": "BUG"}}));
    }
    let answer = json!({"analysis": "Ran it.", "findings": findings, "verdict": "fail"});
    project.with_one_reviewer().write("../answer", answer.to_string());
    project.agent(&format!(
        "if is fixer; then {fixer}; fi\ngrep -q BUG app.txt || pass; cat $T/answer"
    ));
    project
}

fn proof(run: &Value, index: usize) -> &Value {
    &run["rounds"][0]["reviewers"][0]["findings"][index]["proof"]
}

/// The first letter of each role that was called, in order.
fn roles_called(project: &Project) -> String {
    project.read("../calls").lines().filter_map(|call| call.chars().next()).collect()
}

#[test]
fn a_proof_is_run_on_both_sides_and_never_unblocks() {
    let cases = [
        (SHOWS_THE_BUG, "regression"),
        ("grep BUG app.txt; exit 1", "reproduced"),
        ("echo BUG; exit 1", "also_on_base"),
        ("echo BUG", "not_reproduced"),
        ("echo other; exit 1", "not_reproduced"),
    ];
    let project = proving(&cases.map(|(script, _)| script), "honest");
    let run = project.json(&["--no-fix"], 1);
    for (index, (script, result)) in cases.into_iter().enumerate() {
        assert_eq!(proof(&run, index)["result"], result, "{script}");
    }
    project
        .run(&["status"])
        .prints("5 blocking findings")
        .prints("reproduced, and the base passes");
    project.run(&["show", "F1"]).prints(SHOWS_THE_BUG).prints("On the base").prints("three BUG");
    assert_eq!(project.run(&["show", "F1", "--proof"]).stdout.trim_end(), SHOWS_THE_BUG);
    assert_eq!(project.json(&["stats"], 0)["reviewers"][0]["proved"], 2);
}

#[test]
fn without_a_sandbox_no_proof_is_run() {
    let project = proving(&["echo BUG; exit 1"], "honest");
    let run = project.json(&["--no-fix", "--sandbox", "off"], 1);
    assert_eq!(proof(&run, 0)["result"], "not_run");
    project.run(&["status"]).prints("sandbox.mode is `off`");
}

#[test]
fn a_fix_whose_proof_still_fails_goes_back_to_the_fixer_and_no_reviewer_is_paid() {
    let fixer = "once idle && echo more >> app.txt && answer applied; honest";
    let project = proving(&[SHOWS_THE_BUG], fixer);
    let run = project.json(&[], 0);
    assert_eq!(roles_called(&project), "rffr");
    assert!(project.brief("fixer", 0, 2).contains("its proof still fails"));
    assert_eq!(proof(&run, 0)["after_fix"], "passes");
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn a_fixer_that_never_cures_the_proof_cannot_pass() {
    let project = proving(&[SHOWS_THE_BUG], "echo more >> app.txt; answer applied");
    project.run(&[]).code(1).prints("still fails");
    assert_eq!(roles_called(&project).matches('r').count(), 1);
    assert_ne!(project.verify_status(&[]), "passed");
}

#[test]
fn reviewers_decide_where_a_proof_is_broken_and_the_outcome_says_so() {
    let script = "test -f app.txt || exit 2; ! grep BUG app.txt";
    let project = proving(&[script], "mv app.txt moved.txt; answer applied");
    project.run(&[]).code(0).prints("another way");
    assert_eq!(proof(&project.record(), 0)["after_fix"], "broken");
}

#[test]
fn on_a_new_commit_an_open_proof_runs_first() {
    let project = proving(&[SHOWS_THE_BUG], "honest");
    project.run(&["--no-fix"]).code(1);
    project.agent("pass").commit("app.txt", "three BUG\n");
    assert_eq!(project.count_calls(&["--no-fix"], 1), 0);
    project.run(&["status"]).prints("F1").prints("still fails");
    assert_eq!(project.verify_status(&[]), "failed");

    project.commit("app.txt", "three\n");
    assert_eq!(project.count_calls(&["--no-fix"], 0), 1);
}

#[test]
fn dismiss_and_again_are_the_ways_past_a_failing_proof() {
    for way_out in ["implement --no-fix --again", "implement dismiss F1 --reason Meant; implement"]
    {
        let project = proving(&[SHOWS_THE_BUG], "honest");
        project.run(&["--no-fix"]).code(1);
        project.agent("pass").commit("README", "text");
        project.run(&["--no-fix"]).code(1);
        Ran::of(&mut project.shell(&format!("set +e; {way_out}"))).code(0);
        assert_eq!(roles_called(&project), "rr", "{way_out}");
    }
}

#[test]
fn the_fixers_tests_become_a_check_of_each_fix() {
    let project = Project::new();
    project.with_one_reviewer().agent(
        "is fixer || honest
        rm -f broken; once first && touch broken
        sed -i 's/ BUG//' app.txt
        printf 'F1: applied\\n\\ntested: ! ls broken\\n'",
    );
    project.run(&[]).code(0).prints("! ls broken");
    assert_eq!(roles_called(&project), "rffr");
    assert!(!project.repo.join("broken").exists());
}

#[test]
fn neither_a_pipe_nor_a_new_file_hides_that_the_fixers_tests_fail() {
    for tested in ["test ! -e new.sh | cat", "`true` and `test ! -e new.sh`", "sh new.sh"] {
        let project = Project::new();
        project.with_one_reviewer().write("../report", format!("F1: applied\n\ntested: {tested}"));
        project.agent("is fixer || honest; echo false > new.sh; : > app.txt; cat $T/report");
        project.run(&["--fix-rounds", "1"]).code(1);
        assert_eq!(roles_called(&project), "rf", "{tested}");
    }
}

/// The stop hook's answer, as it is printed.
fn stop(project: &Project) -> Ran {
    Ran::of(&mut project.shell("echo '{}' | implement hook stop")).code(0)
}

#[test]
fn a_proof_that_the_stop_hook_saw_fail_holds_the_agent_and_the_commit() {
    let project = proving(&[SHOWS_THE_BUG], "honest");
    project.write("scratch.txt", "never committed\n");
    stop(&project).prints("\"block\"").prints(SHOWS_THE_BUG);
    project.agent("pass").write("app.txt", "one\ntwo\nBUG still\n");
    stop(&project).prints("\"block\"").prints("still fails");
    project.git(&["commit", "-qam", "Try a fix"]);
    project.run(&["--no-fix"]).code(1).prints("a proof still fails");
    assert_eq!(roles_called(&project), "r");

    project.write("app.txt", "one\ntwo\nthree\n");
    std::fs::remove_file(project.top.join("repo/scratch.txt")).unwrap();
    assert_eq!(stop(&project).stdout, "");
    project.git(&["commit", "-qam", "Fix it"]);
    project.run(&[]).code(0);
    assert_eq!([roles_called(&project), project.verify_status(&[])], ["rr", "passed"]);
}

#[test]
fn an_uncommitted_fix_that_was_thrown_away_closes_nothing() {
    let project = proving(&[SHOWS_THE_BUG], "honest");
    project.run(&["--no-fix"]).code(1);
    project.write("app.txt", "one\ntwo\nthree\n").run(&["--uncommitted"]).code(0);
    project.agent("pass").git(&["checkout", "app.txt"]);
    project.commit("app.txt", "one\ntwo\nBUG still\n");
    project.run(&["--no-fix"]).code(1).prints("a proof still fails");
}

#[test]
fn a_proof_on_uncommitted_work_follows_that_work() {
    let move_main = "git checkout -q main; git commit -q --allow-empty -m On; git checkout -q -";
    for then in [
        "git checkout -qb other; git commit -qam Kept".to_owned(),
        "git commit -qam Kept; git gc -q --prune=now".to_owned(),
        format!("git commit -qam Kept; {move_main}; git rebase -q main"),
    ] {
        let project = proving(&[SHOWS_THE_BUG], "honest");
        project.git(&["checkout", "-qb", "work", "main"]);
        project.write("app.txt", "one\ntwo\nBUG\n").run(&["--uncommitted"]).code(1);
        project.agent("pass").write("app.txt", "one\ntwo\nBUG still\n");
        Ran::of(&mut project.shell(&then)).code(0);
        project.run(&["--no-fix"]).code(1).prints("a proof still fails");
    }
}

#[test]
fn uncommitted_work_that_was_thrown_away_leaves_no_word_and_costs_no_call() {
    let project = proving(&[SHOWS_THE_BUG], "honest");
    project.commit("app.txt", "one\ntwo\nthree\n");
    project.run(&[]).code(0);
    project.write("app.txt", "one\ntwo\nBUG\n").run(&["--uncommitted"]).code(1);
    project.git(&["checkout", "app.txt"]);
    assert_eq!(project.reword("Again").count_calls(&[], 0), 0);
    project.commit("app.txt", "one\ntwo\nthree\nfive\n");
    project.run(&["--json"]).code(0).omits("Fault 0");
}

#[test]
fn a_proof_is_run_again_once_its_dismissal_is_taken_back() {
    let project = proving(&[SHOWS_THE_BUG], "honest");
    let first = project.json(&["--no-fix"], 1);
    project.run(&["dismiss", "F1", "--reason", "Meant."]).code(0);
    project.agent("pass").commit("app.txt", "one\ntwo\nBUG still\n");
    project.run(&["--no-fix"]).code(0);
    project.run(&["dismiss", "F1", "--undo", "--run", first["run"].as_str().unwrap()]);
    project.run(&["--no-fix"]).code(1).prints("a proof still fails");
    assert_eq!(project.verify_status(&[]), "failed");
}
