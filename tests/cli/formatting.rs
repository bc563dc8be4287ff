//! `review.format`: commands that may rewrite files.

use crate::harness::Project;

/// The formatter takes trailing spaces off, and the check refuses them.
const SETTINGS: &str = r#"[review]
roles = ['ruthless-reviewer']
reviewers = 'middle'
format = ["sed -i 's/ *$//' app.txt; touch by-product"]
checks = ["echo slow >> $T/checks", "echo $IMPLEMENT_BASE >> $T/checks; ! grep ' $' app.txt"]
"#;

#[test]
fn a_check_that_formatting_cures_costs_no_call_and_no_fix_round() {
    let project = Project::new();
    project.machine(SETTINGS).commit("app.txt", "untidy  \n");
    let run = project.json(&["--fix-rounds", "0"], 0);
    assert_eq!(project.calls(), ["ruthless-reviewer 0 2 stub/middle-1"]);
    assert_eq!(run["rounds"][0]["fix"]["by_formatter"], true);
    assert_eq!(project.read("app.txt"), "untidy\n");
    assert_eq!(
        project.git(&["show", "--format=%s", "--name-only"]),
        "Format the change\n\napp.txt"
    );
    project.run(&["status"]).prints("formatter");

    // The check that passed ran on the two commits only, and not at the base.
    let log = project.read("../checks");
    assert_eq!(log.matches("slow").count(), 2);
    assert!(log.lines().all(|line| line == "slow" || line == project.rev("main")));
}

#[test]
fn formatting_that_does_not_cure_the_check_is_left_to_the_fixers_commit() {
    let project = Project::new();
    project.machine(&SETTINGS.replace("! grep ' $'", "! grep -e ' $' -e BUG"));
    let start = project.commit("app.txt", "untidy  \nthree BUG\n");
    project.run(&[]).code(0);
    assert_eq!((project.rev("HEAD~1"), project.read("app.txt")), (start, "untidy\nthree\n".into()));
    assert_eq!(project.calls().len(), 2);
}

#[test]
fn the_formatters_edits_join_the_fixers_commit() {
    let project = Project::new();
    let start = project.rev("HEAD");
    project
        .machine(SETTINGS)
        .agent("is fixer && { echo 'mended  ' > app.txt; answer applied; }; honest");
    let run = project.json(&[], 0);
    assert_eq!((project.rev("HEAD~1"), project.read("app.txt")), (start, "mended\n".into()));
    assert_eq!(
        project.rev(&format!("implement/{}", run["run"].as_str().unwrap())),
        project.rev("HEAD")
    );
    assert_eq!(run["rounds"].as_array().unwrap().len(), 2);
}

#[test]
fn a_repositorys_formatters_need_consent() {
    let project = Project::new();
    project.settings("review.format = ['touch $T/ran']");
    assert!(project.refused(&[], "checks").contains("touch $T/ran"));
    project.run(&["--no-checks"]).code(0);
    assert!(!project.top.join("ran").exists());
}

#[test]
fn a_formatter_neither_replaces_a_link_nor_counts_if_it_cannot_start() {
    let project = Project::new();
    project.machine(&SETTINGS.replace("app.txt; touch", "*.txt; touch"));
    std::os::unix::fs::symlink("app.txt", project.top.join("repo/link.txt")).unwrap();
    project.git(&["add", "link.txt"]);
    project.commit("app.txt", "untidy  \n");
    project.run(&[]).code(0);
    assert_eq!(project.git(&["show", "--format=", "--name-only"]), "app.txt");

    project.machine(&SETTINGS.replace("touch by-product", "no-such-formatter"));
    let untidy = project.commit("app.txt", "untidy again  \n");
    project.run(&["--fix-rounds", "0"]).code(1).says("nothing was formatted");
    assert_eq!(project.rev("HEAD"), untidy);
}
