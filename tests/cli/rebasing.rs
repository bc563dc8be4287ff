//! A verdict survives a clean rebase, and nothing else that changes the files does.

use crate::harness::{Project, Ran};

/// Forty numbered lines, with some of them replaced.
fn code(edits: &[(usize, &str)]) -> String {
    let mut lines: Vec<String> = (1..=40).map(|number| format!("line {number}")).collect();
    for (number, text) in edits {
        lines[number - 1] = (*text).to_owned();
    }
    lines.join("\n") + "\n"
}

/// The branch changes line 30 of `app.txt` to `text`.
fn project(text: &str) -> Project {
    let project = Project::new();
    project.commit_on_main("app.txt", &code(&[])).git(&["reset", "-q", "--hard", "main"]);
    project.commit("app.txt", code(&[(30, text)]));
    project
}

/// Has `main` add a line near the top of that file, and puts the branch on top.
fn rebase(project: &Project, added: &str) {
    let text = code(&[(2, &format!("line 2\n{added}"))]);
    project.commit_on_main("app.txt", &text).git(&["rebase", "-q", "main"]);
}

#[test]
fn a_pass_is_carried_over_an_edit_elsewhere_in_the_file_and_the_checks_run_again() {
    let project = project("fine");
    project.machine("[review]\nchecks = ['echo >> $T/checked']").run(&[]).code(0);
    for added in ["first", "second"] {
        rebase(&project, added);
        assert_eq!(project.verify_status(&["--carry"]), "stale");
        project.run(&[]).code(0).prints("before a clean rebase").prints("4 calls");
    }
    assert_eq!((project.calls().len(), project.read("../checked").len()), (4, 3));
    assert_eq!(project.collect_garbage().verify_status(&["--strict"]), "passed");
}

#[test]
fn a_failure_is_carried_with_its_lines_and_can_be_dismissed_or_fixed() {
    for cure in [&["dismiss", "F1", "--reason", "Meant so"][..], &["fix", "F1"]] {
        let project = project("a BUG");
        project.run(&["--no-fix"]).code(1);
        rebase(&project, "added");
        project.run(&["--no-fix"]).code(1).prints("F1  medium  app.txt:31");
        assert_eq!((project.calls().len(), project.verify_status(&[])), (4, "failed".into()));
        project.run(cure).code(0);
        assert_eq!(project.verify_status(&[]), "passed");
    }
}

#[test]
fn dismissals_hold_through_a_rebase_until_they_are_taken_back() {
    let project = project("fine");
    project.agent("fail 'app.txt:30 is odd' 'The design is wrong.'").run(&["--no-fix"]).code(1);
    project.run(&["dismiss", "F1", "O1", "--reason", "Meant so"]).code(0);
    rebase(&project, "added");
    assert_eq!(project.count_calls(&[], 0), 0);
    project.run(&["dismiss", "D2", "--undo"]).code(0);
    assert_eq!(project.verify_status(&[]), "failed");
}

#[test]
fn a_carried_pass_lapses_when_the_change_that_was_judged_fails() {
    let project = project("fine");
    project.run(&[]).code(0);
    let judged = project.rev("HEAD");
    rebase(&project, "added");
    project.run(&[]).code(0);
    project.agent("fail 'app.txt:30 is odd'").run(&["--head", &judged, "--again"]).code(1);
    assert_ne!(project.verify_status(&[]), "passed");
    assert_eq!(project.count_calls(&["--no-fix"], 1), 0);
}

#[test]
fn only_exactly_the_replayed_change_is_carried() {
    let conflicting = code(&[(30, "theirs")]);
    let elsewhere = code(&[(2, "theirs")]);
    let cases = [
        (&conflicting, "git rebase -q -X theirs main"),
        (&conflicting, "echo '* merge=union' > ~/.config/git/attributes; git rebase -q main"),
        (&elsewhere, "git rebase -q main; echo more >> app.txt; git commit -qa --amend --no-edit"),
        (&elsewhere, "git rebase -q main; chmod +x app.txt; git commit -qa --amend --no-edit"),
        // The same lines are added, in another place.
        (
            &elsewhere,
            "git reset -q --hard main; sed -i '20s/.*/fine/' app.txt; git commit -qam Moved",
        ),
        // The branch's old file undoes what main did.
        (&elsewhere, "git reset -q --soft main; git commit -qm Flattened"),
    ];
    for (on_main, script) in cases {
        let project = project("fine");
        project.with_one_reviewer().settings("").run(&[]).code(0);
        Ran::of(&mut project.commit_on_main("app.txt", on_main).shell(script)).code(0);
        assert_eq!(project.count_calls(&[], 0), 1, "{script}");
    }
}

#[test]
fn a_rename_on_the_target_is_followed() {
    let project = project("fine");
    project.run(&[]).code(0);
    let script = "git checkout -q main; git mv app.txt moved.txt; git commit -qm Move
                  git rebase -q main feature";
    Ran::of(&mut project.shell(script)).code(0);
    assert_eq!(project.count_calls(&[], 0), 0);
}

#[test]
fn without_the_old_commits_or_the_setting_only_the_same_change_is_carried() {
    for setting in ["rebase", "change"] {
        let project = project("fine");
        project.machine(&format!("[review]\ncarry = '{setting}'")).run(&[]).code(0);
        rebase(&project, "added");
        if setting == "rebase" {
            project.collect_garbage();
        }
        assert_eq!(project.count_calls(&[], 0), 4);
    }
}

#[test]
fn a_policy_of_the_same_change_refuses_a_replayed_pass() {
    let project = project("fine");
    project.run(&[]).code(0);
    rebase(&project, "added");
    project.run(&[]).code(0);
    project.commit_on_main(".abcd/config.toml", "review.carry = 'change'");
    project.run(&["verify"]).code(1).prints("carry = change");
}

#[test]
fn the_answers_of_an_unfinished_run_are_not_paid_for_again() {
    let moves: [fn(&Project); 3] = [
        |project| drop(project.reword("Reworded").rev("HEAD")),
        |project| drop(project.git(&["branch", "-m", "renamed"])),
        |project| rebase(project, "added"),
    ];
    for change in moves {
        let project = project("fine");
        project.agent("is security-reviewer 1 && exit 1; pass").run(&[]).code(4);
        change(&project);
        assert_eq!(project.agent("pass").count_calls(&[], 0), 1);
        assert_eq!(project.verify_status(&[]), "passed");
    }
}

#[test]
fn answers_are_not_taken_from_a_checkout_that_a_reviewer_changed() {
    let project = project("fine");
    let handed = &project.json(&["step"], 0)["handed"];
    project.write("../answer.json", r#"{"analysis": "Fine.", "findings": [], "verdict": "pass"}"#);
    let path = handed["return"].as_str().unwrap();
    project.run(&["receipt", path, "--from", "../answer.json"]).code(0);
    project.write(&format!("{}/app.txt", handed["worktree"].as_str().unwrap()), "changed");
    let run = project.reword("Reworded").json(&["step"], 0);
    assert!(run["rounds"][0]["reviewers"][0]["passed"].is_null(), "{run}");
}

#[test]
fn a_renamed_branch_keeps_its_run() {
    let project = project("a BUG");
    project.run(&["--no-fix"]).code(1);
    project.git(&["branch", "-m", "renamed"]);
    project.run(&["status"]).code(0).prints("renamed  ").omits("warning");
    project.run(&["fix", "F1"]).code(0).prints("renamed is now at");
}

#[test]
fn a_reworded_stack_and_a_host_ask_nobody() {
    let project = project("fine");
    project.run(&[]).code(0);
    project.commit("more.txt", "more");
    project.run(&["--base", "HEAD~1"]).code(0);
    project.git(&["rebase", "-q", "main", "--exec", "git commit -q --amend -m Reworded"]);
    assert_eq!(project.count_calls(&[], 0), 0);
    assert_eq!(project.verify_status(&[]), "passed");

    let project = self::project("fine");
    project.policy("review.block_on = 'low'").run(&[]).code(0);
    assert_eq!(project.json(&["step", "--config-ref", "main"], 0)["status"], "passed");
}

#[test]
fn after_a_rewording_and_a_rebase_an_incremental_review_reads_only_what_is_new() {
    let project = Project::new();
    let text = |title: &str, end: &str| format!("{title}\n{}{end}", "\n".repeat(9));
    let passed = format!("passed before\n{}", "line\n".repeat(200));
    project.commit_on_main("code.txt", &text("A title", "")).policy("review.incremental = true");
    project.agent("pass").commit("code.txt", text("A title", &passed));
    project.run(&[]).code(0);
    project.reword("Other words").run(&[]).code(0);
    project.commit_on_main("code.txt", &text("Another", "")).git(&["rebase", "-q", "main"]);
    project.run(&[]).code(0);
    project.commit("code.txt", text("Another", &passed) + "new\n");
    project.run(&[]).code(0).prints("only what is new");
    assert!(!project.brief("ruthless-reviewer", 0, 1).contains("passed before"));
}
