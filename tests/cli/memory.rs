//! What a branch remembers from one run to the next: its context and its open findings.

use serde_json::json;

use crate::harness::Project;

const TICKET: &str = "Every line must be a number.";
const FAILS_THE_TICKET: &str =
    "grep -q 'must be a number' $BRIEF && fail 'app.txt:3 is no number'; pass";

fn project() -> Project {
    let project = Project::new();
    project.with_one_reviewer().write("../ticket.md", TICKET);
    project
}

/// A branch whose last run has left F1 standing at `app.txt:3`.
fn failed_branch() -> Project {
    let project = project();
    project.run(&["--no-fix"]).code(1);
    project
}

fn first_brief(project: &Project) -> String {
    project.brief("ruthless-reviewer", 0, 1)
}

#[test]
fn a_context_is_remembered_read_afresh_replaced_and_dropped() {
    let project = project();
    project.agent("pass").run(&["--context", "../ticket.md"]).code(0);
    assert_eq!(project.count_calls(&[], 0), 0);

    project.write("../ticket.md", "Second wording").reword("Amended");
    project.git(&["branch", "-m", "renamed"]);
    project.run(&[]).code(0).says("reviewing renamed against ticket.md:");
    assert!(first_brief(&project).contains("Second wording"));

    std::fs::remove_file(project.top.join("ticket.md")).unwrap();
    project.commit("a.txt", "a");
    project.run(&[]).code(0).says("ticket.md is gone").prints("stored text is used");
    assert!(first_brief(&project).contains("Second wording"));

    project.write("../other.md", "Another ticket").run(&["--context", "../other.md"]).code(0);
    assert!(!first_brief(&project).contains("Second wording"));
    project.run(&["--no-context"]).code(0).omits("other.md");
    project.commit("b.txt", "b");
    assert_eq!(project.json(&[], 0)["context"], json!([]));
}

#[test]
fn a_link_in_place_of_a_remembered_file_is_not_followed() {
    let project = project();
    project.commit("ticket.md", TICKET);
    project.agent("pass").run(&["--context", "ticket.md"]).code(0);
    project.write("../private.txt", "My diary");
    let link = "rm ticket.md; ln -s $T/private.txt ticket.md; git commit -qam Link";
    assert!(project.shell(link).status().unwrap().success());
    project.run(&[]).code(0).says("stored text is used");
    assert!(!first_brief(&project).contains("My diary"));
}

#[test]
fn a_pass_without_the_context_does_not_outrank_a_failure_with_it() {
    let project = project();
    project.agent(FAILS_THE_TICKET).run(&["--no-fix", "--context", "../ticket.md"]).code(1);
    assert_eq!(project.count_calls(&["--no-fix"], 1), 0);
    let ran = project.run(&["--no-context"]).says("will not count");
    ran.code(1).prints("failed against its context");
    assert_eq!(project.verify_status(&[]), "failed");

    project.agent("pass").run(&["--again", "--context", "../ticket.md"]).code(0);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn a_new_branch_with_an_old_name_inherits_nothing() {
    let project = project();
    project.run(&["--no-fix", "--context", "../ticket.md"]).code(1);
    project.git(&["checkout", "-q", "main"]);
    project.git(&["branch", "-D", "feature"]);
    project.git(&["checkout", "-q", "-b", "feature"]);
    project.commit("other.txt", "other");
    let run = project.json(&[], 0);
    assert_eq!((&run["context"], &run["inherited"]), (&json!([]), &json!([])));
}

#[test]
fn work_that_is_merged_into_another_target_is_not_inherited() {
    let project = project();
    project.run(&["--no-fix", "--context", "../ticket.md"]).code(1);
    project.git(&["branch", "develop"]);
    project.git(&["checkout", "-q", "-b", "next", "develop"]);
    project.commit("other.txt", "other");
    let run = project.agent("pass").json(&["--base", "develop"], 0);
    assert_eq!((&run["context"], &run["inherited"]), (&json!([]), &json!([])));
}

#[test]
fn on_the_default_branch_the_memory_ends_at_a_pass() {
    let project = project();
    project.git(&["checkout", "-q", "main"]);
    project.commit("app.txt", "BUG\n");
    project.run(&["--no-fix", "--context", "../ticket.md"]).code(1);
    project.commit("app.txt", "mended\n");
    project.run(&[]).code(0).says("against ticket.md").prints("1 earlier finding closed");
    assert_eq!(project.count_calls(&[], 0), 0);
    project.commit("next.txt", "next");
    project.run(&[]).code(0).omits("ticket.md");
}

#[test]
fn an_open_finding_reaches_the_next_reviewers_and_is_named_if_they_let_it_go() {
    let project = failed_branch();
    project.commit("README.md", "Hello");
    project
        .agent("pass")
        .run(&[])
        .code(0)
        .prints("withdrawn without a fix: F1")
        .prints("has a bug");
    assert!(first_brief(&project).contains("F1 at app.txt:3 (medium)\nhas a bug"));
    project.run(&["verify"]).code(0).prints("F1 withdrawn in run").prints("withdrawn");
    assert_eq!(project.verify_status(&["--strict"]), "partial");

    // Neither a carried verdict nor a second asking hides that.
    project.reword("Reworded").run(&[]).code(0).prints("withdrawn without a fix: F1 of run");
    project.run(&["--again"]).code(0);
    assert_eq!(project.verify_status(&["--strict"]), "partial");
}

#[test]
fn a_finding_whose_file_has_changed_is_closed() {
    let project = failed_branch();
    project.commit("app.txt", "one\ntwo\nthree\nfour\n");
    project.run(&[]).code(0).prints("1 earlier finding closed").omits("withdrawn");
    assert_eq!(project.verify_status(&["--strict"]), "passed");
    project.commit("more.txt", "more");
    assert_eq!(project.json(&[], 0)["inherited"], json!([]));
}

#[test]
fn a_failure_on_something_else_does_not_close_a_finding() {
    let project = failed_branch();
    project.commit("b.txt", "b\n");
    project.agent("fail 'b.txt:1 is wrong'");
    project.run(&["--no-fix"]).code(1).prints("F2").prints("1 earlier finding still open");
    project.commit("b.txt", "better\n");
    project.agent("pass").run(&[]).code(0).prints("withdrawn without a fix: F1.");
}

#[test]
fn a_fix_that_the_branch_lacks_has_closed_nothing() {
    for (flags, code, undo) in [(&["--no-land"][..], 4, "HEAD"), (&[], 0, "HEAD~1")] {
        let project = project();
        project.run(flags).code(code);
        project.git(&["reset", "-q", "--hard", undo]);
        project.commit("README.md", "Hello");
        project.agent("pass").run(&[]).code(0).prints("withdrawn without a fix: F1");
    }
}

#[test]
fn an_old_pass_is_not_carried_over_a_finding_that_its_reviewers_never_saw() {
    let project = project();
    project.agent("pass").run(&[]).code(0);
    project.commit("README.md", "Hello");
    project.agent("honest").run(&["--no-fix"]).code(1);
    project.git(&["reset", "-q", "--hard", "HEAD~1"]);
    project.run(&["verify"]).prints("failed a later review");
    assert_eq!(project.count_calls(&["--no-fix"], 1), 1);
}

#[test]
fn a_question_is_withdrawn_unless_somebody_answers_it() {
    for is_answered in [false, true] {
        let project = project();
        project.agent("typed needs_input 'medium:app.txt:3:Who calls this?'").run(&[]).code(1);
        if is_answered {
            project.run(&["answer", "F1", "Nobody."]).code(0);
        }
        project.commit("README.md", "Hello");
        let ran = project.agent("pass").run(&[]).code(0);
        assert!(first_brief(&project).contains("Who calls this?"));
        assert_eq!(ran.stdout.contains("withdrawn"), !is_answered);
    }
}

#[test]
fn an_objection_is_remembered_and_listed_once() {
    let project = Project::new();
    let ran = project.agent("fail 'The design is wrong.'").run(&["--no-fix"]).code(1);
    assert_eq!(ran.stdout.matches("The design is wrong.").count(), 1);
    project.commit("README.md", "Hello");
    project.agent("pass").run(&[]).code(0).prints("withdrawn without a fix: O1.");
}

#[test]
fn any_id_of_a_defect_names_all_of_it_from_a_later_run() {
    let project = Project::new();
    let first = project.json(&["--no-fix"], 1);
    project.commit("app.txt", "zero\none\ntwo\nthree BUG\nfour\n");
    project.agent(
        r#"echo '{"analysis": "", "verdict": "fail", "findings": [{"file": "app.txt", "line": 4,
           "severity": "medium", "title": "Reworded by '$ROLE$INDEX'", "repeat_of": "F1"}]}'"#,
    );
    let ran = project.run(&["--no-fix"]).code(1).prints("F1  medium  app.txt:4").omits("F5");
    assert!(ran.stdout.lines().count() <= 24, "{}", ran.stdout);
    assert_eq!(project.record()["rounds"][0]["reviewers"][0]["findings"][0]["id"], "F5");
    assert_eq!(first_brief(&project).matches("has a bug").count(), 1);
    project
        .run(&["show", "F7"])
        .code(0)
        .prints("has a bug")
        .prints("Reworded by security-reviewer1");

    project.run(&["mark", "F6", "false"]).code(0);
    let origin = project.json(&["status", "--run", first["run"].as_str().unwrap()], 0);
    assert_eq!(origin["rounds"][0]["reviewers"][2]["findings"][0]["mark"]["value"], false);

    project.run(&["dismiss", "F2", "--reason", "Meant so"]).code(0).prints("Passed");
    project.run(&["dismiss", "F1", "--undo"]).code(0).prints("Failed");
}

#[test]
fn a_finding_is_open_again_once_its_dismissal_is_taken_back() {
    let project = failed_branch();
    project.run(&["dismiss", "F1", "--reason", "Meant so"]).code(0);
    project.commit("a.txt", "a");
    project.agent("pass").run(&[]).code(0).omits("withdrawn");
    project.run(&["dismiss", "D1", "--undo"]).code(0);
    project.commit("b.txt", "b");
    project.run(&[]).code(0).prints("withdrawn without a fix: F1");
}

#[test]
fn the_findings_of_two_merged_branches_get_different_ids() {
    let project = failed_branch();
    project.git(&["checkout", "-q", "-b", "side", "main"]);
    project.commit("b.txt", "b\n");
    project.agent("fail 'b.txt:1 is wrong'").run(&["--no-fix"]).code(1);
    project.git(&["merge", "-q", "--no-edit", "feature"]);
    project.agent("pass").run(&[]).code(0).prints("withdrawn without a fix: F1, F2");
}

#[test]
fn the_outcome_counts_over_the_runs_that_the_pass_rests_on() {
    let project = project();
    project.commit("long.txt", "a line\n".repeat(200));
    project.run(&["--no-fix"]).code(1);
    project.run(&["dismiss", "F1", "--reason", "Meant so"]).code(0);
    project.commit("a.txt", "a");
    project.agent("pass").run(&["--incremental"]).code(0);
    for args in [&["status"][..], &["record", "--format", "markdown"]] {
        project
            .run(args)
            .prints("1 finding dismissed by Tester")
            .prints("2 calls")
            .prints("2 runs");
    }
}

#[test]
fn a_commit_that_git_has_collected_gets_a_line_and_its_finding_is_kept() {
    let project = failed_branch();
    project.write("README.md", "Hello").git(&["add", "."]);
    project.reword("Amended").collect_garbage();
    let ran = project.agent("pass").run(&[]).code(0);
    ran.says("git no longer has").prints("withdrawn without a fix: F1");
    assert_eq!(project.verify_status(&["--strict"]), "partial");
}

#[test]
fn a_damaged_run_gets_a_line_and_those_before_it_are_still_remembered() {
    let project = failed_branch();
    project.commit("a.txt", "a");
    let damaged = project.json(&["--no-fix"], 1)["run"].as_str().unwrap().to_owned();
    project.write(&format!(".git/abcd/runs/{damaged}/state.json"), "{");
    project.agent("pass").run(&[]).code(2).says("is damaged");
    let ran = project.run(&["--again"]).code(0);
    ran.prints(&format!("open findings of run {damaged} are not known")).prints("withdrawn");
}

/// Raises one blocking and two minor findings, and passes without a word once the first is mended.
const WITH_MINOR_FINDINGS: &str = "
    is fixer && { sed -i 's/ BUG//' app.txt; echo 'F1: applied - mended'; echo 'F2: rejected - meant so'; exit; }
    grep -q BUG app.txt || pass
    typed fail 'high:app.txt:3:A bug' 'low:notes.txt:1:Misspelt' 'low:notes.txt:9:Misleading'";

#[test]
fn minor_findings_go_along_to_the_fixer_and_those_left_can_be_chosen_after_the_pass() {
    let project = project();
    project.commit("notes.txt", (1..10).map(|line| format!("note {line}\n")).collect::<String>());
    let ran = project.agent(WITH_MINOR_FINDINGS).run(&[]).code(0);
    ran.prints("1 minor finding").prints("implement fix F3 ");
    let brief = project.brief("fixer", 0, 1);
    let (_, optional) = brief.split_once("## Minor findings").unwrap();
    assert!(optional.contains("Misspelt") && !optional.contains("A bug"));
    assert!(project.brief("ruthless-reviewer", 0, 2).contains("F3 at notes.txt:9 (low)"));

    project
        .agent("is fixer || pass; sed -i 's/note 9/nine/' notes.txt; answer 'applied - reworded'");
    project.run(&["fix", "F3"]).code(0).omits("minor");
    assert!(project.read("notes.txt").contains("nine"));
    project.run(&["show", "F3"]).prints("applied").prints("+nine");
}

#[test]
fn minor_findings_do_not_go_along_with_chosen_ones() {
    let project = project();
    project.commit("notes.txt", "note\n".repeat(9));
    project.agent(WITH_MINOR_FINDINGS).run(&["--no-fix"]).code(1);
    project.run(&["fix", "F1"]).code(0);
    assert!(!project.brief("fixer", 0, 1).contains("Misspelt"));
}

#[test]
fn a_newer_run_of_the_branch_below_does_not_drop_the_context() {
    let project = project();
    project.agent("pass").git(&["checkout", "-q", "-b", "top"]);
    project.commit("top.txt", "one");
    project.run(&["--context", "../ticket.md"]).code(0);
    project.git(&["checkout", "-q", "feature"]);
    project.run(&[]).code(0);
    project.git(&["checkout", "-q", "top"]);
    project.commit("top.txt", "two");
    project.run(&[]).code(0).says("against ticket.md");
}

#[test]
fn what_mends_nothing_leaves_a_finding_to_be_withdrawn() {
    for steps in [
        "git mv app.txt moved.txt; git commit -qm Move",
        "git checkout -q main; sed -i '1s/$/ more/' app.txt; git commit -qam Edit; git rebase -q main feature",
        "git checkout -q main; git merge -q feature",
        "git commit -q --amend -m Amended; git reflog expire --expire-unreachable=now --all; \
         GIT_COMMITTER_DATE=2099-01-01T00:00Z git commit -q --allow-empty -m Later",
        "touch a; git add a; git commit -qm A; implement --base HEAD~1",
        "implement --reviewers smallest",
    ] {
        let project = failed_branch();
        project.agent("pass").shell(steps).output().unwrap();
        project.commit("README", steps);
        project.run(&[]).code(0).prints("withdrawn without a fix: F1");
        project.run(&["verify", "--strict"]).code(1);
    }
}

#[test]
fn dismissing_a_finding_does_not_close_one_that_is_only_called_its_duplicate() {
    let project = project();
    project.agent("typed fail 'high:app.txt:3:A known risk' 'medium:app.txt:1:An injection'");
    project.run(&["--no-fix"]).code(1);
    project.run(&["mark", "F2", "duplicate", "--of", "F1"]).code(0);
    project.run(&["dismiss", "F1", "--reason", "Known"]);
    project.agent("pass").commit("README", "text");
    project.run(&[]).code(0).prints("withdrawn without a fix: F2");
}

#[test]
fn a_rejection_that_reviewers_have_overruled_closes_nothing() {
    let project = project();
    project.agent("is fixer && answer 'rejected - it is meant'; honest").run(&[]).code(1);
    project.agent("pass").commit("README", "text");
    project.run(&[]).code(0).prints("withdrawn without a fix");
}
