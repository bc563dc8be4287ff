//! What is reviewed: the base, snapshots, and a commit that is not checked out.

use crate::harness::Project;

#[test]
fn staged_reviews_only_the_index_and_leaves_it_alone() {
    let project = Project::new();
    project.agent("pass").refused(&["--staged"], "repository");
    project.write("app.txt", "staged\n").git(&["add", "."]);
    project.write("app.txt", "unstaged\n");
    let index = std::fs::read(project.repo.join(".git/index")).unwrap();
    let record = project.json(&["--staged"], 0);
    assert_eq!(record["base"], project.rev("HEAD"));
    let brief = project.brief("ruthless-reviewer", 0, 1);
    assert!(brief.contains("+staged"));
    assert!(!brief.contains("unstaged"));
    assert_eq!(index, std::fs::read(project.repo.join(".git/index")).unwrap());
    assert_eq!(project.json(&["--staged"], 0)["run"], record["run"]);
    project.run(&["verify"]).code(1);
}

#[test]
fn uncommitted_takes_new_files_but_withholds_secrets_aloud() {
    let project = Project::new();
    project
        .write("new file.txt", "fresh\n")
        .write(".env", "TOKEN=hush\n")
        .write("tls/server.key", "hush\n");
    project.git(&["add", "tls"]);
    let status = project.git(&["status", "--short"]);
    project
        .agent("git cat-file -e HEAD:.env || pass")
        .run(&["--uncommitted"])
        .code(1)
        .says(".env")
        .prints("This work adds tls/server.key")
        .omits("adds .env");
    let brief = project.brief("ruthless-reviewer", 0, 1);
    assert!(brief.contains("+fresh"));
    assert!(!brief.contains("hush"));
    assert_eq!(project.git(&["status", "--short"]), status);
}

#[test]
fn head_reviews_a_commit_that_is_not_checked_out_and_fixes_nothing() {
    let project = Project::new();
    project.git(&["checkout", "-q", "main"]);
    let record = project.json(&["--head", "feature"], 1);
    assert_eq!(record["head"], project.rev("feature"));
    assert_eq!(project.calls().len(), 4);
    project.refused(&["fix"], "state");
}

#[test]
fn on_the_default_branch_the_base_is_the_last_pass_or_else_the_parent() {
    let project = Project::new();
    project.agent("pass").git(&["checkout", "-q", "main"]);
    project.refused(&[], "repository");
    project.commit("a", "a\n");
    let passed = project.commit("b", "b\n");
    assert_eq!(project.json(&[], 0)["base"], project.rev("HEAD~1"));
    project.commit("c", "c\n");
    project.commit("d", "d\n");
    assert_eq!(project.json(&[], 0)["base"], passed);
    assert_eq!(project.json(&[], 0)["base"], passed);
    assert_eq!(project.calls().len(), 8);
}

#[test]
fn a_change_to_the_settings_is_warned_of_and_config_ref_ignores_it() {
    let project = Project::new();
    project.agent("pass").commit(".abcd/config.toml", "[review]\nroles = ['security-reviewer']\n");
    let ran = project.run(&[]).code(0);
    assert_eq!(ran.stderr.matches("--config-ref").count(), 1);
    assert_eq!(project.calls().len(), 2);
    project.run(&["--config-ref", "main"]).code(0);
    assert_eq!(project.calls().len(), 2 + 4);
}

#[test]
fn bad_input_is_refused_with_its_cure_before_any_call() {
    let project = Project::empty();
    assert!(project.refused(&[], "repository").contains("-C DIR"));
    project.git(&["init", "-q", "-b", "main"]);
    assert!(project.refused(&[], "repository").contains("no commits"));

    let project = Project::new();
    assert!(project.refused(&["--base", "mian"], "repository").contains("`mian`"));
    assert!(project.refused(&["--base", "HEAD"], "repository").contains("empty"));
    assert!(project.refused(&["--reviewers", "midle"], "review").contains("middle"));
    assert!(
        project.refused(&["--judge", "top"], "review").contains("implement calibrate --judge top")
    );
    assert!(project.refused(&["--route", "fixr=claude"], "review").contains("fixer"));
    project.refused(&["--staged", "--uncommitted"], "usage");
    project.refused(&["--task", " "], "usage");
    project.refused(&["--task-file", "absent"], "usage");
    project.refused(&["--timeout", "soon"], "usage");
    project.refused(&["receipt", "nowhere/return.md"], "receipt");
    project.refused(&["land"], "state");

    std::fs::write(project.top.join("home/.gitconfig"), "[user]\nuseConfigOnly = true\n").unwrap();
    assert!(project.refused(&[], "repository").contains("user.email"));
    project.run(&["--no-fix"]).code(1);
}
