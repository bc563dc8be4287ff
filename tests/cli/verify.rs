//! `verify`, `override` and the pre-push hook.

use crate::harness::{Project, Ran};

#[track_caller]
fn standing(project: &Project, args: &[&str]) -> String {
    let ran = project.run(&[&["verify", "--json"], args].concat());
    let result = ran.json();
    ran.code(i32::from(result["verified"] != true));
    result["status"].as_str().unwrap().to_owned()
}

#[test]
fn only_the_newest_verdict_on_the_exact_commit_counts() {
    let project = Project::new();
    assert_eq!(standing(&project, &[]), "missing");
    project.agent("pass").run(&[]).code(0);
    assert_eq!(standing(&project, &[]), "passed");
    project.agent("fail").run(&["--again", "--no-fix"]).code(1);
    assert_eq!(standing(&project, &[]), "failed");
    project.agent("pass").run(&["--again"]).code(0);
    project
        .run(&["verify"])
        .code(0)
        .prints("followed a failure");
    let passed = project.rev("HEAD");
    project.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    assert_eq!(
        (standing(&project, &[]), standing(&project, &[&passed])),
        ("stale".into(), "passed".into())
    );
}

#[test]
fn an_objection_in_a_round_that_never_closed_outweighs_an_older_pass() {
    let project = Project::new();
    project.agent("pass").run(&[]).code(0);
    project
        .agent("is ruthless-reviewer && fail; exit 1")
        .run(&["--again"])
        .code(4);
    assert_eq!(standing(&project, &[]), "failed");
}

#[test]
fn passes_must_cover_the_whole_range_in_one_run_or_a_chain() {
    let project = Project::new();
    project.agent("pass").commit("b.txt", "b\n");
    project.run(&["--base", "HEAD~1"]).code(0);
    assert_eq!(
        (
            standing(&project, &[]),
            standing(&project, &["--base", "HEAD~1"])
        ),
        ("partial".into(), "passed".into())
    );
    project.run(&["--head", "HEAD~1"]).code(0);
    assert_eq!(
        project.json(&["verify"], 0)["runs"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    project
        .agent("fail")
        .run(&["--head", "HEAD~1", "--again"])
        .code(1);
    assert_eq!(standing(&project, &[]), "partial");
}

#[test]
fn every_configured_role_must_have_passed_and_skipped_checks_are_told() {
    let project = Project::new();
    project
        .settings("[review]\nroles = ['ruthless-reviewer']\nchecks = ['true']")
        .agent("pass")
        .run(&["--no-checks"])
        .code(0);
    project
        .run(&["verify"])
        .code(0)
        .prints("skipped its checks");
    project
        .settings("")
        .run(&["verify"])
        .code(1)
        .prints("security-reviewer");
}

#[test]
fn an_override_is_accepted_and_never_shown_as_a_pass() {
    let project = Project::new();
    project
        .agent("fail 'app.txt:3 no'")
        .run(&["--no-fix"])
        .code(1);
    project.refused(&["override", "--reason", " "], "usage");
    let record = project.json(&["override", "--reason", "a known false alarm"], 0);
    assert_eq!(record["status"], "overridden");
    assert_eq!(record["override"]["by"], "Tester <tester@example.com>");
    for command in ["verify", "status"] {
        project
            .run(&[command])
            .code(0)
            .prints("a known false alarm")
            .omits("assed");
    }
    project.refused(&["override", "--reason", "again"], "state");
    project.commit("more.txt", "x\n");
    assert_eq!(standing(&project, &[]), "stale");
}

fn push(project: &Project, refspec: &str) -> Ran {
    Ran::of(
        project
            .program("git")
            .args(["push", "-q", "origin", refspec]),
    )
}

#[test]
fn the_hook_stops_unverified_pushes_and_keeps_the_users_own() {
    let project = Project::new();
    project.git(&["init", "-q", "--bare", "../origin"]);
    project.git(&["remote", "add", "origin", "../origin"]);
    push(&project, "main").code(0);
    project.git(&["config", "core.hooksPath", "../hooks"]);
    let (hook, own) = (
        project.top.join("hooks/pre-push"),
        "#!/bin/sh\ncat >> $T/own\ntest ! -e $T/veto\n",
    );
    project.script(&hook, own);
    project.run(&["hook", "install"]).code(0);
    project.run(&["hook", "install"]).code(0);

    push(&project, "feature").code(1).prints("missing");
    assert!(
        std::fs::read_to_string(project.top.join("own"))
            .unwrap()
            .contains("refs/heads/feature")
    );
    project.run(&[]).code(0);
    push(&project, "feature").code(0);
    push(&project, "main:refs/heads/copy").code(0);
    push(&project, ":copy").code(0);
    push(&project, "feature~1:main").code(1);
    project.signal("veto");
    push(&project, "feature:main").code(1);

    project.run(&["hook", "uninstall"]).code(0);
    project.run(&["hook", "uninstall"]).code(0);
    assert_eq!(std::fs::read_to_string(&hook).unwrap(), own);
}

#[test]
fn a_hook_that_could_not_be_kept_working_is_not_touched() {
    let project = Project::new();
    let (hook, own) = (
        project.repo.join(".git/hooks/pre-push"),
        "#!/bin/sh\nexec manager \"$(basename \"$0\")\"\n",
    );
    project.script(&hook, own);
    assert!(
        project
            .refused(&["hook", "install"], "repository")
            .contains("implement hook pre-push")
    );
    assert_eq!(std::fs::read_to_string(&hook).unwrap(), own);
    project.git(&["config", "--global", "core.hooksPath", "~/hooks"]);
    assert!(
        project
            .refused(&["hook", "install"], "repository")
            .contains("all your repositories")
    );
}

#[test]
fn a_tracked_hook_is_not_moved_aside() {
    let project = Project::new();
    project.commit(".githooks/pre-push", "#!/bin/sh\n");
    project.git(&["config", "core.hooksPath", ".githooks"]);
    assert!(
        project
            .refused(&["hook", "install"], "repository")
            .contains("a file of the repository")
    );
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn a_pass_from_before_the_base_does_not_cover_what_it_could_not_show() {
    let lines = |first: &str, last: &str| format!("{first}\n{}{last}\n", "same\n".repeat(20));
    let project = Project::new();
    project
        .agent("pass")
        .commit("auth.txt", lines("open", "end"));
    project.git(&["tag", "old"]);
    project.commit("auth.txt", lines("checked", "end"));
    project.git(&["tag", "base"]);
    for (first, expected) in [("checked twice", "passed"), ("open", "partial")] {
        project.commit("auth.txt", lines(first, "the end"));
        project.run(&["--base", "old"]).code(0);
        assert_eq!(standing(&project, &["--base", "base"]), expected);
    }
}

#[test]
fn a_chain_does_not_cover_the_bases_work_that_a_merge_dropped() {
    for (file, expected) in [("other.txt", "passed"), ("app.txt", "partial")] {
        let project = Project::new();
        project.agent("pass").run(&[]).code(0);
        project.git(&["checkout", "-q", "main"]);
        project.commit(file, "one\ntwo\nguard\nfour\n");
        project.git(&["checkout", "-q", "feature"]);
        project.git(&["merge", "-q", "--no-edit", "-X", "ours", "main"]);
        project.commit("more.txt", "x\n");
        project.run(&["--base", "HEAD~2"]).code(0);
        assert_eq!(standing(&project, &[]), expected);
    }
}

#[test]
fn on_the_default_branch_a_pass_does_not_cover_the_failure_before_it() {
    let project = Project::new();
    project.git(&["checkout", "-q", "-B", "main"]);
    project.run(&["--no-fix"]).code(1);
    project.agent("pass").commit("b.txt", "b\n");
    project.run(&[]).code(0);
    let base = project.rev("HEAD~2");
    project
        .run(&["verify"])
        .code(1)
        .prints(&format!("implement --base {base:.8}"));
    project.run(&["--base", &base]).code(0);
    assert_eq!(project.json(&["verify"], 0)["base"], base);
}

#[test]
fn another_branchs_run_is_not_taken_for_this_ones() {
    let project = Project::new();
    let ours = project.json(&["--no-fix"], 1)["run"]
        .as_str()
        .unwrap()
        .to_owned();
    project.git(&["checkout", "-q", "-b", "other"]);
    project.run(&["--no-fix"]).code(1);
    project.git(&["checkout", "-q", "feature"]);
    for command in [
        &["record"][..],
        &["mark", "F1", "true"],
        &["override", "--reason", "fine"],
    ] {
        assert_eq!(project.json(command, 0)["run"], ours);
    }
    project.git(&["checkout", "-q", "main"]);
    project
        .run(&["status"])
        .code(0)
        .says("of the branch other, not main");
}
