//! `verify`, `override` and the pre-push hook.

use crate::harness::{Project, Ran};

#[test]
fn only_the_newest_verdict_on_the_exact_commit_counts() {
    let project = Project::new();
    assert_eq!(project.verify_status(&[]), "missing");
    project.agent("pass").run(&[]).code(0);
    assert_eq!(project.verify_status(&[]), "passed");
    project.agent("fail").run(&["--again", "--no-fix"]).code(1);
    assert_eq!(project.verify_status(&[]), "failed");
    project.agent("pass").run(&["--again"]).code(0);
    project.run(&["verify"]).code(0).prints("followed a failure");
    let passed = project.rev("HEAD");
    project.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    assert_eq!(project.verify_status(&[]), "stale");
    assert_eq!(project.verify_status(&[&passed]), "passed");
}

#[test]
fn an_objection_in_a_round_that_never_closed_outweighs_an_older_pass() {
    let project = Project::new();
    project.agent("pass").run(&[]).code(0);
    project.agent("is ruthless-reviewer && fail; exit 1").run(&["--again"]).code(4);
    assert_eq!(project.verify_status(&[]), "failed");
}

#[test]
fn passes_must_cover_the_whole_range_in_one_run_or_a_chain() {
    let project = Project::new();
    project.agent("pass").commit("b.txt", "b\n");
    project.run(&["--base", "HEAD~1"]).code(0);
    assert_eq!(project.verify_status(&[]), "partial");
    assert_eq!(project.verify_status(&["--base", "HEAD~1"]), "passed");
    project.run(&["--head", "HEAD~1"]).code(0);
    assert_eq!(project.json(&["verify"], 0)["runs"].as_array().unwrap().len(), 2);
    project.agent("fail").run(&["--head", "HEAD~1", "--again"]).code(1);
    assert_eq!(project.verify_status(&[]), "partial");
}

#[test]
fn an_override_is_accepted_and_never_shown_as_a_pass() {
    let project = Project::new();
    project.agent("fail 'app.txt:3 no'").run(&["--no-fix"]).code(1);
    project.refused(&["override", "--reason", " "], "usage");
    let record = project.json(&["override", "--reason", "a known false alarm"], 0);
    assert_eq!(record["status"], "overridden");
    assert_eq!(record["override"]["by"], "Tester <tester@example.com>");
    for command in ["verify", "status"] {
        project.run(&[command]).code(0).prints("a known false alarm").omits("assed");
    }
    project.refused(&["override", "--reason", "again"], "state");
    project.commit("more.txt", "x\n");
    assert_eq!(project.verify_status(&[]), "stale");
}

#[test]
fn the_hook_stops_unverified_pushes_and_keeps_the_users_own() {
    let project = Project::new();
    project.with_origin();
    project.git(&["config", "core.hooksPath", "../hooks"]);
    let hook = project.top.join("hooks/pre-push");
    let own = "#!/bin/sh\ncat >> $T/own\ntest ! -e $T/veto\n";
    project.script(&hook, own);
    project.run(&["hook", "install"]).code(0);
    project.run(&["hook", "install"]).code(0);

    project.push("feature").code(1).prints("missing");
    assert!(
        std::fs::read_to_string(project.top.join("own")).unwrap().contains("refs/heads/feature")
    );
    project.run(&[]).code(0);
    project.push("feature").code(0);
    project.push("main:refs/heads/copy").code(0);
    project.push(":copy").code(0);
    project.push("feature~1:main").code(1);
    project.signal("veto");
    project.push("feature:main").code(1);

    project.run(&["hook", "uninstall"]).code(0);
    project.run(&["hook", "uninstall"]).code(0);
    assert_eq!(std::fs::read_to_string(&hook).unwrap(), own);
}

#[test]
fn a_hook_that_could_not_be_kept_working_is_not_touched() {
    let project = Project::new();
    let hook = project.repo.join(".git/hooks/pre-push");
    let own = "#!/bin/sh\nexec manager \"$(basename \"$0\")\"\n";
    project.script(&hook, own);
    assert!(
        project.refused(&["hook", "install"], "repository").contains("implement hook pre-push")
    );
    assert_eq!(std::fs::read_to_string(&hook).unwrap(), own);
    project.git(&["config", "--global", "core.hooksPath", "~/hooks"]);
    assert!(project.refused(&["hook", "install"], "repository").contains("all your repositories"));
}

#[test]
fn a_tracked_hook_is_not_moved_aside() {
    let project = Project::new();
    project.commit(".githooks/pre-push", "#!/bin/sh\n");
    project.git(&["config", "core.hooksPath", ".githooks"]);
    assert!(
        project.refused(&["hook", "install"], "repository").contains("a file of the repository")
    );
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn a_pass_from_before_the_base_does_not_cover_what_it_could_not_show() {
    let lines = |first: &str, last: &str| format!("{first}\n{}{last}\n", "same\n".repeat(20));
    let project = Project::new();
    project.agent("pass").commit("auth.txt", lines("open", "end"));
    project.git(&["tag", "old"]);
    project.commit("auth.txt", lines("checked", "end"));
    project.git(&["tag", "base"]);
    for (first, expected) in [("checked twice", "passed"), ("open", "partial")] {
        project.commit("auth.txt", lines(first, "the end"));
        project.run(&["--base", "old"]).code(0);
        assert_eq!(project.verify_status(&["--base", "base"]), expected);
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
        assert_eq!(project.verify_status(&[]), expected);
    }
}

#[test]
fn another_branchs_run_is_not_taken_for_this_ones() {
    let project = Project::new();
    let ours = project.json(&["--no-fix"], 1)["run"].as_str().unwrap().to_owned();
    project.git(&["checkout", "-q", "-b", "other"]);
    project.run(&["--no-fix"]).code(1);
    project.git(&["checkout", "-q", "feature"]);
    for command in [&["record"][..], &["mark", "F1", "true"], &["override", "--reason", "fine"]] {
        assert_eq!(project.json(command, 0)["run"], ours);
    }
    project.git(&["checkout", "-q", "main"]);
    project.run(&["status"]).code(0).says("of the branch other, not main");
}

const OBJECT_AND_CRASH: &str = "is ruthless-reviewer 0 && fail 'app.txt:3 no'; exit 1";

#[test]
fn the_bare_command_and_verify_agree_after_a_review_by_commit() {
    let project = Project::new();
    let head = project.rev("HEAD");
    project.agent("pass").run(&[]).code(0);
    project.agent(OBJECT_AND_CRASH).run(&["--head", &head, "--again"]).code(4);
    assert_eq!(project.verify_status(&[]), "failed");
    project.agent("fail").run(&["--no-fix"]).code(1);
    project.agent("pass").run(&["--head", &head, "--again"]).code(0);
    assert_eq!(project.count_calls(&["--no-fix"], 0), 0);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn approvals_from_before_an_objection_do_not_outweigh_it() {
    let project = Project::new();
    project.agent("is security-reviewer 1 && exit 1; pass").run(&[]).code(4);
    project.agent("fail").run(&["--head", &project.rev("HEAD")]).code(1);
    project.agent("pass").run(&[]).code(1).prints("approvals do not count");
    assert_eq!(project.verify_status(&["--carry"]), "failed");
    assert_eq!(project.count_calls(&["--no-fix"], 1), 0);
    project.run(&["--again"]).code(0);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn a_run_that_fails_while_the_round_is_under_way_is_heard() {
    let project = Project::new();
    project.git(&["worktree", "add", "-q", "--detach", "../other"]);
    let other = ["-C", "../other", "--no-fix"];
    project.agent("exit 1").run(&other).code(4);
    // The reviewers answer one at a time, so three have approved when the last has the other run go on to fail.
    project.agent(
        r#"[ -n "$OTHER" ] && fail
        is security-reviewer 1 && OTHER=1 implement -C "$T/other" --no-fix >&2
        pass"#,
    );
    Ran::of(&mut project.shell("implement --no-fix --sub-agents 1"))
        .code(1)
        .prints("approvals do not count");
}

#[test]
fn an_objection_is_dated_by_when_it_was_made() {
    let project = Project::new();
    project.agent("exit 1").run(&[]).code(4);
    project.agent("pass").run(&["--head", &project.rev("HEAD")]).code(0);
    project.agent(OBJECT_AND_CRASH).run(&[]).code(4);
    assert_eq!(project.verify_status(&[]), "failed");
}

#[test]
fn no_chain_leads_through_a_range_that_has_failed_since() {
    for rewrite in [false, true] {
        let project = Project::new();
        let first = project.rev("HEAD");
        project.agent("pass").run(&[]).code(0);
        project.commit("b.txt", "b\n");
        project.agent("fail 'app.txt:3 no'").run(&["--no-fix"]).code(1);
        project.agent("pass").run(&["--base", &first]).code(0);
        assert_eq!(project.verify_status(&[]), "failed");
        if rewrite {
            project.git(&["reset", "-q", "--hard", &first]);
        }
        project.commit("c.txt", "c\n");
        project.run(&["--base", &first]).code(0);
        project.run(&["verify", "--carry"]).code(1).prints("failed a later review");
        project.run(&[]).code(0);
        assert_eq!(project.verify_status(&[]), "passed");
    }
}

#[test]
fn a_long_chain_with_a_gap_is_refused_and_the_cache_never_hides_a_run() {
    let project = Project::new();
    project.agent("pass").settings("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'middle'");
    let first = project.rev("HEAD");
    for number in 0..20 {
        project.commit("b.txt", number.to_string());
        project.run(&["--base", "HEAD~1"]).code(0);
        project.run(&["--base", "HEAD~1", "--again"]).code(0);
    }
    assert_eq!(project.verify_status(&["--carry"]), "partial");
    let cache = project.repo.join(".git/abcd/verdicts.json");
    let covering = project.json(&["--head", &first], 0)["run"].as_str().unwrap().to_owned();
    std::fs::write(&cache, "{").unwrap();
    assert_eq!(project.json(&["verify"], 0)["runs"].as_array().unwrap().len(), 21);
    assert!(std::fs::read_to_string(&cache).unwrap().contains(&covering));
    project.write(&format!(".git/abcd/runs/{covering}/state.json"), "{");
    assert_eq!(project.verify_status(&[]), "missing");
    std::fs::remove_dir_all(project.repo.join(".git/abcd/runs").join(covering)).unwrap();
    assert_eq!(project.verify_status(&[]), "partial");
}

#[test]
fn the_hook_covers_every_ref_that_holds_work() {
    let project = Project::new();
    project.with_origin().run(&["hook", "install"]).code(0);
    project.git(&["tag", "light"]);
    project.git(&["tag", "-a", "-m", "Release", "heavy"]);
    project.git(&["tag", "-a", "-m", "Release", "old", "main"]);
    project.git(&["tag", "file", "HEAD:app.txt"]);
    project.git(&["notes", "add", "-m", "A note"]);
    for refspec in ["light", "heavy", "file", "HEAD:refs/for/main"] {
        project.push(refspec).code(1);
    }
    for refspec in ["old", "refs/notes/commits", "HEAD:refs/abcd/verdicts/x"] {
        project.push(refspec).code(0);
    }
    project.agent("pass").run(&[]).code(0);
    project.reword("Other words").push("feature").code(0);
    project.push("heavy").code(0);
}

#[test]
fn a_branch_that_no_reviewer_can_read_gets_out_by_an_override_that_says_so() {
    let project = Project::new();
    project
        .policy("[review]\nexclude = ['vendor/']")
        .with_origin()
        .run(&["hook", "install"])
        .code(0);
    for (branch, file, bytes) in
        [("vendored", "vendor/a.js", &b"a\n"[..]), ("binary", "logo.png", &[0; 64])]
    {
        project.git(&["checkout", "-q", "-b", branch, "main"]);
        project.commit(file, bytes);
        project.push(branch).code(1).prints(file).prints("implement override");
        assert!(project.refused(&[], "repository").contains("implement override"));
        project
            .run(&["override", "--reason", "an update"])
            .code(0)
            .prints("nothing that a reviewer could read");
        project.push(branch).code(0).prints("1 changed file unread");
    }
    project.git(&["checkout", "-q", "-b", "empty", "main"]);
    project.git(&["commit", "-q", "--allow-empty", "-m", "Rebuild"]);
    project.push("empty").code(0).prints("changes no file");
    assert_eq!(project.calls(), [""; 0]);
}

#[test]
fn an_override_takes_the_fixes_that_mended_the_other_findings() {
    let project = Project::new();
    let unmended = project.rev("HEAD");
    project
        .agent("is fixer && honest; fail 'app.txt:1 still wrong'")
        .run(&["--fix-rounds", "1"])
        .code(1);
    project
        .write("app.txt", "my edit\n")
        .run(&["override", "--reason", "fine"])
        .code(2)
        .says("cannot be put on your branch");
    assert_eq!(project.read("app.txt"), "my edit\n");
    project.git(&["checkout", "-q", "app.txt"]);
    project.run(&["override", "--reason", "fine"]).code(0);
    assert!(!project.read("app.txt").contains("BUG"));
    assert_eq!(
        [project.verify_status(&[]), project.verify_status(&[&unmended])],
        ["overridden", "failed"]
    );
}

#[test]
fn a_report_is_never_another_branchs() {
    let project = Project::new();
    project.run(&[]).code(0);
    project.git(&["checkout", "-q", "-b", "other", "main"]);
    assert!(project.run(&["record", "--format", "markdown"]).code(2).stdout.is_empty());
}

#[test]
fn a_hook_manager_that_keeps_the_refs_to_itself_lets_nothing_out() {
    let project = Project::new();
    project.run(&["hook", "pre-push", "origin", "../origin"]).code(0);
    Ran::of(project.command(&["hook", "pre-push"]).env("PRE_COMMIT", "1"))
        .code(2)
        .says("implement hook install");
    Ran::of(&mut project.shell("script -qec 'implement hook pre-push' /dev/null"))
        .code(2)
        .prints("use_stdin");
    Ran::of(&mut project.shell("echo HEAD | implement hook pre-push")).code(2);
    project.write("lefthook.yml", "pre-push:\n");
    assert!(project.refused(&["hook", "install"], "repository").contains("use_stdin: true"));
}

/// Git runs such a hook from 2.54 on. Any version shows whether we switch it off.
#[test]
fn hooks_that_gits_settings_define_are_switched_off() {
    let project = Project::new();
    for name in ["lint", "a=\"b"] {
        project.git(&["config", &format!("hook.{name}.command"), "touch $T/hooked; true"]);
        for event in ["post-checkout", "post-index-change", "reference-transaction", "post-merge"] {
            project.git(&["config", "--add", &format!("hook.{name}.event"), event]);
        }
    }
    project.agent("git config hook.lint.enabled > $T/enabled; honest").run(&[]).code(0);
    assert_eq!(project.read("../enabled"), "false\n");
    assert!(!project.top.join("hooked").exists());
}

#[test]
fn a_pass_from_before_the_base_does_not_cover_a_deletion_beside_its_edit() {
    let project = Project::new();
    project.agent("pass").commit_on_main("app.txt", "one\ntwo\nguard\nfour\n");
    project.git(&["reset", "-q", "--hard", "main"]);
    project.commit("app.txt", "one\ntwo\nthree\nfour\nfive\n");
    project.commit("app.txt", "one\ntwo\nfour\nfive\n");
    project.run(&["--base", "main~1"]).code(0);
    assert_eq!(project.verify_status(&[]), "partial");
}
