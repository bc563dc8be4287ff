//! Where a review and a verification start when no `--base` is given.

use crate::harness::{HONEST, Project, Ran};

#[track_caller]
fn shell(project: &Project, script: &str) {
    Ran::of(&mut project.shell(script)).code(0);
}

fn push(project: &Project, args: &[&str]) -> Ran {
    Ran::of(project.program("git").args(["push", "-q"]).args(args))
}

/// Adds a remote whose `main` is `revision`, as if somebody else had pushed that.
fn add_remote(project: &Project, name: &str, revision: &str) {
    shell(
        project,
        &format!(
            "git init -q --bare -b main ../{name}
            git push -q --no-verify ../{name} {revision}:refs/heads/main
            git remote add {name} ../{name}
            git fetch -q {name}"
        ),
    );
}

/// On `main` with no remote, after one commit that has passed.
fn alone_on_main() -> Project {
    let project = Project::new();
    project.git(&["checkout", "-q", "main"]);
    project.commit("a.txt", "a\n");
    project.agent("pass").run(&[]).code(0);
    project
}

#[test]
fn a_clone_of_one_branch_is_refused_with_a_fetch_that_brings_the_base() {
    for (branch, how) in
        [("feature", "--single-branch"), ("feature", "--depth=2"), ("develop", "--depth=1")]
    {
        let mut project = Project::new();
        project.commit("b.txt", "b\n");
        project.with_origin().push(&format!("feature:refs/heads/{branch}")).code(0);
        project.enter_clone(&["-b", branch, how]);
        if how == "--depth=1" {
            project.git(&["fetch", "-q", "--unshallow"]);
        }
        project.refused(&["verify"], "repository");
        let refusal = project.refused(&[], "repository");
        Ran::of(&mut project.shell(refusal.split('`').nth(1).unwrap())).code(0);
        assert_eq!(project.json(&["--no-fix"], 1)["base"], project.rev("origin/main"));
    }
}

#[test]
fn in_a_fork_the_nearest_default_branch_is_the_base_of_a_review_only() {
    let project = Project::new();
    project.with_origin().agent("pass");
    for (remote, refspec) in [("upstream", "feature:main"), ("deploy", "mine:main")] {
        project.git(&["init", "-q", "--bare", &format!("../{remote}")]);
        project.git(&["remote", "add", remote, &format!("../{remote}")]);
        project.git(&["push", "-q", remote, refspec]);
        if remote == "upstream" {
            project.git(&["checkout", "-q", "-b", "mine", "--no-track", "upstream/main"]);
            project.commit("b.txt", "b\n");
        }
    }
    project.commit("c.txt", "c\n");
    assert_eq!(project.json(&[], 0)["base"], project.rev("upstream/main"));
    assert_eq!(project.verify_status(&[]), "partial");
    assert_eq!(project.verify_status(&["--base", "upstream/main"]), "passed");
    project.run(&["hook", "install"]).code(0);
    project.push("mine").code(1);
    push(&project, &["upstream", "mine"]).code(0);

    shell(&project, "git symbolic-ref refs/remotes/origin/HEAD refs/remotes/upstream/main");
    assert_eq!(project.verify_status(&[]), "passed");
    project.push("mine").code(0);
    project.push("upstream/main:main").code(0);
}

#[test]
fn a_stacked_branch_is_told_of_its_parent_and_verified_whole() {
    let project = Project::new();
    project.git(&["checkout", "-q", "-b", "child", "--track", "feature"]);
    project.agent("pass").commit("b.txt", "b\n");
    project.run(&["--dry-run"]).code(0).says("--base feature");
    project.run(&["--base", "feature"]).code(0).omits("tracks");
    assert_eq!(project.verify_status(&[]), "partial");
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
            project.run(&["verify"]).code(1).prints(&format!("implement --base {start:.8}"));
        }
        assert_eq!(project.json(&[], 0)["base"], start);
        let passed = project.rev("HEAD");
        project.commit("e.txt", "e\n");
        assert_eq!(project.json(&[], 0)["base"], passed);
        assert_eq!(project.verify_status(&[]), "passed");
    }
}

#[test]
fn on_the_default_branch_amending_a_failed_commit_does_not_hide_it() {
    let project = Project::new();
    project.git(&["checkout", "-q", "-B", "main"]);
    project.run(&["--no-fix"]).code(1);
    project.reword("Other words").commit("b.txt", "b\n");
    assert_eq!(project.json(&["--no-fix"], 1)["base"], project.rev("HEAD~2"));
}

#[test]
fn a_contributors_commits_are_not_taken_for_reviewed() {
    let project = Project::new();
    project.with_origin().run(&["hook", "install"]).code(0);
    add_remote(&project, "contributor", "feature");
    project.commit("b.txt", "b\n");
    let whole = format!("--base {:.8}", project.rev("main"));
    project.run(&[]).code(0).says(&whole);
    project.run(&["verify", "--strict"]).code(1).prints(&whole);
    project.push("feature").code(1);
    project.run(&["--base", "origin/main"]).code(0).omits("warning");
    project.push("feature").code(0);
}

#[test]
fn no_remote_is_the_destination_by_its_place_in_the_alphabet() {
    let project = Project::new();
    add_remote(&project, "contributor", "feature");
    add_remote(&project, "work", "main");
    project.commit("b.txt", "b\n");
    project.run(&[]).code(0).says("contributor/main is only a guess");
    let refusal = project.refused(&["verify"], "repository");
    assert!(refusal.contains("git branch -u"), "{refusal}");
    project.git(&["branch", "-u", "work/main", "main"]);
    assert_eq!(project.verify_status(&[]), "partial");
}

#[test]
fn nothing_stands_in_for_a_remote_that_was_never_fetched() {
    for has_other_remote in [false, true] {
        let project = Project::new();
        project.with_origin();
        shell(&project, "git update-ref -d refs/remotes/origin/main; git branch -f main feature");
        if has_other_remote {
            add_remote(&project, "contributor", "feature");
        }
        project.commit("b.txt", "b\n");
        project.run(&[]).code(0).says("is only a guess");
        project.run(&["hook", "install"]).code(0);
        project.push("feature").code(1).prints("fetch it");
        let refusal = project.refused(&["verify"], "repository");
        shell(&project, refusal.split('`').nth(1).unwrap());
        assert_eq!(project.verify_status(&[]), "partial");
    }
}

#[test]
fn main_is_not_preferred_to_master_where_the_remote_has_not_said() {
    let project = Project::new();
    project.with_origin();
    shell(
        &project,
        "git push -q origin main:master feature:main
        git -C ../origin symbolic-ref HEAD refs/heads/master",
    );
    project.commit("b.txt", "b\n");
    project.run(&[]).code(0).says("is only a guess");
    let refusal = project.refused(&["verify"], "repository");
    shell(&project, refusal.split('`').nth(1).unwrap());
    assert_eq!(project.verify_status(&[]), "partial");
}

#[test]
fn the_only_other_branch_is_no_base_to_verify_from() {
    let project = Project::new();
    shell(
        &project,
        "git checkout -q -b stable; git branch -D main; git reflog expire --expire=now --all",
    );
    project.commit("b.txt", "b\n");
    project.run(&[]).code(0).says("feature is only a guess");
    assert!(project.refused(&["verify"], "repository").contains("init.defaultBranch"));
}

#[test]
fn a_push_is_verified_for_the_remote_that_it_goes_to() {
    let project = Project::new();
    project.with_origin().push("feature:main").code(0);
    add_remote(&project, "release", "main");
    project.commit("b.txt", "b\n");
    project.run(&[]).code(0);
    project.run(&["hook", "install"]).code(0);
    project.push("feature").code(0);
    for remote in ["release", "../release"] {
        push(&project, &[remote, "feature"]).code(1).prints("partial");
        push(&project, &[remote, "feature~1:refs/heads/old"]).code(1);
    }

    let hook = project.repo.join(".git/hooks/pre-push");
    let script = std::fs::read_to_string(&hook).unwrap();
    project.script(&hook, &script.replace("hook pre-push \"$@\"", "hook pre-push"));
    push(&project, &["release", "feature"]).code(1).prints("implement hook install");
    project.run(&["hook", "install"]).code(0);
    assert_eq!(std::fs::read_to_string(&hook).unwrap(), script);

    project.agent("pass").run(&["--base", "release/main"]).code(0);
    push(&project, &["release", "feature"]).code(0);
}

#[test]
fn a_push_to_the_default_branch_does_not_go_by_a_stale_tracking_ref() {
    for change in [
        "update-ref refs/heads/main main~1",
        "update-ref -d refs/heads/main",
        "update-ref refs/heads/main $(git -C ../origin commit-tree -p main~1 -m Other main~1^{tree})",
    ] {
        let project = Project::new();
        project.with_origin().push("feature:main").code(0);
        project.commit("b.txt", "b\n");
        project.run(&[]).code(0);
        project.run(&["hook", "install"]).code(0);
        shell(&project, &format!("git -C ../origin {change}"));
        project.push("+feature:main").code(1);
    }
}

#[test]
fn a_first_push_is_refused_unless_passes_cover_all_of_its_history() {
    const EMPTY_ORIGIN: &str = "git init -q --bare -b main ../origin; git remote add origin ../origin; implement hook install";
    let project = alone_on_main();
    shell(&project, EMPTY_ORIGIN);
    for refspec in ["main", "main:refs/heads/other"] {
        project.push(refspec).code(1).prints("--no-verify").omits("Verified");
    }
    push(&project, &["--no-verify", "origin", "main"]).code(0);
    project.commit("b.txt", "b\n");
    project.push("main").code(1);
    project.run(&[]).code(0);
    project.push("main").code(0);

    let project = Project::empty();
    shell(&project, "git init -q -b main; git commit -q --allow-empty -m Begin");
    shell(&project, EMPTY_ORIGIN);
    project.commit("a.txt", "a\n");
    project.push("main").code(1);
    project.run(&[]).code(0);
    project.push("main").code(0);
}

#[test]
fn someone_alone_on_main_reviews_and_verifies_each_commit() {
    let project = alone_on_main();
    let start = project.rev("HEAD~1");
    project.agent(HONEST);
    for (file, text) in [("b.txt", "b\n"), ("app.txt", "a BUG\n"), ("c.txt", "c\n")] {
        let passed = project.rev("HEAD");
        project.commit(file, text);
        assert_eq!(project.verify_status(&[]), "stale");
        let ran = project.run(&["--json"]).code(0).omits("warning");
        assert_eq!(ran.json()["base"], passed);
        project
            .run(&["verify"])
            .code(0)
            .prints(&format!("from {start:.8}, the base of the earliest run"));
        assert_eq!(project.count_calls(&[], 0), 0);
    }
    project.git(&["commit", "-q", "--allow-empty", "-m", "Nothing"]);
    assert_eq!(project.count_calls(&[], 0), 0);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn on_the_default_branch_a_gap_is_not_verified_and_the_next_review_closes_it() {
    let project = alone_on_main();
    let passed = project.rev("HEAD");
    project.commit("app.txt", "a BUG\n");
    project.commit("b.txt", "b\n");
    project.agent(HONEST).run(&["--base", "HEAD~1"]).code(0).says("do not cover");
    project.run(&["verify"]).code(1).prints(&format!("implement --base {passed:.8}"));
    project.git(&["checkout", "-q", "--detach"]);
    assert_eq!(project.verify_status(&["--carry"]), "partial");
    project.git(&["checkout", "-q", "main"]);
    assert_eq!(project.json(&[], 0)["base"], passed);
    assert!(!project.read("app.txt").contains("BUG"));
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn merging_a_failed_branch_does_not_hide_it() {
    for merge in [
        "git merge -q feature",
        "git merge -q --no-ff --no-edit feature",
        "git merge -q --squash feature; git commit -qm Squashed",
    ] {
        let project = Project::new();
        let start = project.rev("main");
        project.run(&["--no-fix"]).code(1);
        shell(&project, &format!("git checkout -q main; {merge}; git branch -D feature"));
        project.commit("b.txt", "b\n");
        project.agent("pass").run(&["--base", "HEAD~1"]).code(0);
        assert_eq!(project.verify_status(&[]), "partial", "{merge}");
        let run = project.agent(HONEST).json(&["--no-fix"], 1);
        assert_eq!(run["base"], start, "{merge}");
    }
}

#[test]
fn merging_a_branch_that_passed_costs_no_call() {
    let project = alone_on_main();
    shell(
        &project,
        "git checkout -q feature; implement; git checkout -q main; git merge -q --no-edit feature",
    );
    assert_eq!(project.count_calls(&[], 0), 0);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn rewriting_the_base_of_the_earliest_run_does_not_start_afresh() {
    let project = Project::new();
    let root = project.rev("main");
    project.git(&["checkout", "-q", "-B", "main"]);
    project.commit("b.txt", "b\n");
    project.agent("pass").run(&[]).code(0);
    shell(&project, "git reset -q --soft HEAD~2; git commit -qm Both");
    project.commit("c.txt", "c\n");
    project.commit("d.txt", "d\n");
    assert_eq!(project.json(&[], 0)["base"], root);
}

#[test]
fn on_the_default_branch_a_stricter_policy_holds_from_its_commit_on() {
    let project = alone_on_main();
    let passed = project.rev("HEAD");
    project.commit(".abcd/config.toml", "[review]\nblock_on = 'low'\n");
    assert_eq!(project.json(&[], 0)["base"], passed);
    assert_eq!(project.verify_status(&[]), "passed");

    let passed = project.rev("HEAD");
    project.commit("b.txt", "b\n");
    project.run(&["--block-on", "medium"]).code(0);
    project.commit("c.txt", "c\n");
    project.run(&["--base", "HEAD~1"]).code(0);
    assert_eq!(project.verify_status(&[]), "partial");
    assert_eq!(project.json(&[], 0)["base"], passed);
}

#[test]
fn a_review_of_only_the_last_commit_says_so() {
    let project = Project::new();
    project.git(&["checkout", "-q", "-B", "main"]);
    project.git(&["commit", "-q", "--allow-empty", "-m", "Nothing"]);
    assert_eq!(project.verify_status(&[]), "missing");
    project.commit("b.txt", "b\n");
    project.agent("pass").run(&[]).code(0).says("only the last commit is reviewed");
    project.run(&["verify"]).code(0).prints("nothing before that is verified");
}

#[test]
fn in_a_clone_of_a_working_copy_the_branch_that_was_checked_out_is_not_the_default() {
    let mut project = Project::new();
    project.commit("b.txt", "b\n");
    project.git(&["clone", "-q", ".", "../clone"]);
    project.repo = project.top.join("clone");
    let run = project.json(&["--no-fix"], 1);
    assert_eq!(run["base"], project.rev("origin/main"));
    project.commit("c.txt", "c\n");
    project.agent("pass").run(&["--base", "origin/feature"]).code(0);
    assert_eq!(project.verify_status(&[]), "partial");

    shell(&project, "git -C ../repo branch -m main stable; git fetch -q --prune");
    assert_eq!(project.verify_status(&[]), "partial");
    shell(&project, "git -C ../repo reflog expire --expire=now --all");
    assert!(project.refused(&["verify"], "repository").contains("working copy"));
    project.git(&["config", "init.defaultBranch", "stable"]);
    assert_eq!(project.verify_status(&[]), "partial");
}

#[test]
fn a_shallow_clone_is_not_taken_for_a_whole_history() {
    let mut project = Project::new();
    project.commit("b.txt", "b\n");
    project.with_origin().push("feature:main").code(0);
    project.enter_clone(&["--depth=2"]);
    project.agent("pass").run(&[]).code(0).says("only the last commit");
    shell(&project, "git init -q --bare ../empty; implement hook install");
    push(&project, &["../empty", "main"]).code(1).prints("whole history");
}

#[test]
fn what_a_team_has_published_is_not_reviewed_for_the_sake_of_an_old_branch() {
    let project = Project::new();
    project.agent("pass").run(&[]).code(0);
    project.git(&["checkout", "-q", "main"]);
    let parent = project.commit("b.txt", "b\n");
    project.commit("c.txt", "c\n");
    let ran = project.with_origin().run(&["--json"]).code(0).says("do not cover");
    assert_eq!(ran.json()["base"], parent);
    assert_eq!(project.verify_status(&[]), "partial");
    assert_eq!(project.verify_status(&["--base", &parent]), "passed");
}
