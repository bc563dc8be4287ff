//! Where a review starts when no `--base` is given.

use crate::harness::{Project, Ran};

#[test]
fn a_clone_of_one_branch_is_refused_with_a_fetch_that_brings_the_base() {
    for (branch, how) in [
        ("feature", "--single-branch"),
        ("feature", "--depth=2"),
        ("develop", "--depth=1"),
    ] {
        let mut project = Project::new();
        project.commit("b.txt", "b\n");
        project
            .with_origin()
            .push(&format!("feature:refs/heads/{branch}"))
            .code(0);
        project.enter_clone(&["-b", branch, how]);
        if how == "--depth=1" {
            project.git(&["fetch", "-q", "--unshallow"]);
        }
        project.refused(&["verify"], "repository");
        let refusal = project.refused(&[], "repository");
        Ran::of(&mut project.shell(refusal.split('`').nth(1).unwrap())).code(0);
        assert_eq!(
            project.json(&["--no-fix"], 1)["base"],
            project.rev("origin/main")
        );
    }
}

#[test]
fn in_a_fork_the_nearest_default_branch_is_the_base() {
    let project = Project::new();
    project.with_origin().agent("pass");
    for (remote, refspec) in [("upstream", "feature:main"), ("deploy", "mine:main")] {
        project.git(&["init", "-q", "--bare", &format!("../{remote}")]);
        project.git(&["remote", "add", remote, &format!("../{remote}")]);
        project.git(&["push", "-q", remote, refspec]);
        if remote == "upstream" {
            project.git(&[
                "checkout",
                "-q",
                "-b",
                "mine",
                "--no-track",
                "upstream/main",
            ]);
            project.commit("b.txt", "b\n");
        }
    }
    project.commit("c.txt", "c\n");
    assert_eq!(project.json(&[], 0)["base"], project.rev("upstream/main"));
    assert_eq!(project.standing(&[]), "passed");
}

#[test]
fn a_stacked_branch_is_told_of_its_parent_and_verified_whole() {
    let project = Project::new();
    project.git(&["checkout", "-q", "-b", "child", "--track", "feature"]);
    project.agent("pass").commit("b.txt", "b\n");
    project.run(&["--dry-run"]).code(0).says("--base feature");
    project.run(&["--base", "feature"]).code(0).omits("tracks");
    assert_eq!(project.standing(&[]), "partial");
}

#[test]
fn on_the_default_branch_the_base_reaches_back_over_a_failure() {
    for had_passed in [false, true] {
        let project = Project::new();
        let start = project.rev("main");
        project.git(&["checkout", "-q", "-B", "main"]);
        if had_passed {
            project.agent("pass").run(&[]).code(0);
        }
        project.agent("fail").run(&["--no-fix", "--again"]).code(1);
        for file in ["b.txt", "c.txt", "d.txt"] {
            project.agent("pass").commit(file, "new\n");
            project.run(&["--base", "HEAD~1"]).code(0);
            project
                .run(&["verify"])
                .code(1)
                .prints(&format!("implement --base {start:.8}"));
        }
        assert_eq!(project.json(&[], 0)["base"], start);
        let passed = project.rev("HEAD");
        project.commit("e.txt", "e\n");
        assert_eq!(project.json(&[], 0)["base"], passed);
        assert_eq!(project.standing(&[]), "passed");
    }
}

#[test]
fn on_the_default_branch_amending_a_failed_commit_does_not_hide_it() {
    let project = Project::new();
    project.git(&["checkout", "-q", "-B", "main"]);
    project.run(&["--no-fix"]).code(1);
    project.reword("Other words").commit("b.txt", "b\n");
    assert_eq!(
        project.json(&["--no-fix"], 1)["base"],
        project.rev("HEAD~2")
    );
}
