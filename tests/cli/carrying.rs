//! A verdict belongs to a change: carried verdicts and incremental reviews.

use crate::harness::{Project, Ran, file_at};

fn passing() -> Project {
    let project = Project::new();
    project.agent("pass");
    project
}

#[test]
fn rewording_rebasing_merging_squashing_and_renaming_cost_nothing() {
    let project = passing();
    project.commit("b.txt", "b\n");
    let paid = project.json(&[], 0);
    let on_main = |file| {
        format!(
            "git checkout -q main; touch {file}; git add .; git commit -qm More; git checkout -q -"
        )
    };
    for rewrite in [
        "git commit -q --amend -m 'Other words'".to_owned(),
        on_main("c.txt") + "; git rebase -q main",
        on_main("d.txt") + "; git merge -q --no-edit main",
        "git reset -q --soft main; git commit -qm Squashed".to_owned(),
        "git commit -q --amend -m 'Last words'; git branch -m renamed".to_owned(),
    ] {
        Ran::of(&mut project.shell(&rewrite)).code(0);
        let before = project.stored();
        assert_eq!(
            [project.verify_status(&[]), project.verify_status(&["--carry"])],
            ["stale", "passed"]
        );
        assert_eq!(project.stored(), before);
        project.run(&[]).code(0).prints("carried from run");
        let record = project.record();
        assert_eq!([&record["carried_from"], &record["change"]], [&paid["run"], &paid["change"]]);
        assert!(
            file_at(&record["rounds"][0]["reviewers"][0]["return"])
                .contains(r#""verdict": "pass""#)
        );
        assert_eq!(project.verify_status(&[]), "passed");
        project.git(&["reflog", "expire", "--expire=now", "--all"]);
        project.git(&["gc", "-q", "--prune=now"]);
    }
    assert_eq!(project.calls().len(), 4);
    assert_eq!(project.json(&["stats"], 0)["rounds"], 1);
    assert_eq!(project.count_calls(&["--again"], 0), 4);
}

#[test]
fn one_other_byte_mode_or_setting_is_another_question() {
    let edits =
        ["printf ' ' >> app.txt; git commit -qam More", "chmod +x app.txt; git commit -qam More"];
    for edit in edits {
        let project = passing();
        project.run(&[]).code(0);
        Ran::of(&mut project.shell(edit)).code(0);
        assert_eq!(project.verify_status(&["--carry"]), "stale");
        assert_eq!(project.count_calls(&[], 0), 4);
        assert_eq!(project.reword("Again").count_calls(&["--block-on", "low"], 0), 4);
    }
}

#[test]
fn a_stale_pass_says_who_changed_which_file() {
    let project = passing();
    project.commit_on_main("long.txt", &lines(0..20)).git(&["rebase", "-q", "main"]);
    project.commit("long.txt", lines(0..21));
    project.run(&[]).code(0);
    project.commit("b.txt", "b\n");
    project.run(&["verify"]).code(1).prints("it differs in b.txt from your pass");
    project.commit_on_main("long.txt", &lines(1..20)).git(&["rebase", "-q", "main"]);
    project.run(&["verify"]).code(1).prints("main changed long.txt since your pass");
}

#[test]
fn a_failure_is_carried_and_the_newest_verdict_on_a_change_wins() {
    let project = passing();
    let first = project.rev("HEAD");
    project.run(&[]).code(0);
    project.reword("Two").agent("is fixer && answer 'rejected - no'; fail 'app.txt:3 no'");
    project.run(&["--again", "--fix-rounds", "1"]).code(1);
    assert_eq!(project.verify_status(&[&first]), "failed");
    assert_eq!(project.reword("Three").verify_status(&["--carry"]), "failed");
    assert_eq!(project.agent("pass").count_calls(&["--fix-rounds", "1"], 1), 0);
    project.run(&["status"]).prints("app.txt:3").prints("implement fix");
    assert_eq!(project.agent("honest").count_calls(&["fix"], 0), 5);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn a_carried_failure_goes_to_a_fixer_that_has_not_had_it_and_counts_once() {
    let project = Project::new();
    project.run(&["--no-fix"]).code(1);
    assert_eq!(project.reword("Two").count_calls(&[], 0), 5);
    let stats = project.json(&["stats"], 0);
    assert_eq!(stats["rounds"], 2);
    assert_eq!(stats["reviewers"][0]["applied"], 1);
}

#[test]
fn an_override_holds_for_the_change_and_no_fixer_is_paid_for_it() {
    let project = Project::new();
    project.run(&["--no-fix"]).code(1);
    project.run(&["override", "--reason", "known"]).code(0);
    assert_eq!(project.reword("Two").count_calls(&[], 1), 0);
    assert_eq!(project.verify_status(&["--carry"]), "overridden");
}

#[test]
fn with_carry_set_to_tree_a_rebase_is_reviewed_again() {
    let project = passing();
    project.policy("[review]\ncarry = 'tree'").run(&[]).code(0);
    assert_eq!(project.reword("Two").count_calls(&[], 0), 0);
    project.commit_on_main("c.txt", "c\n").git(&["rebase", "-q", "main"]);
    assert_eq!(project.verify_status(&["--carry"]), "stale");
    assert_eq!(project.write(".abcd/config.toml", "").count_calls(&[], 0), 0);
    assert_eq!(project.verify_status(&["--carry"]), "partial");
    assert_eq!(project.count_calls(&["--config-ref", "main"], 0), 4);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn committing_what_passed_uncommitted_needs_no_call() {
    let project = passing();
    project.git(&["reset", "-q", "--soft", "main"]);
    for (flag, file) in [("--staged", "a.txt"), ("--uncommitted", "b.txt"), ("--staged", "c.txt")] {
        project.write(file, "new\n").git(&["add", "."]);
        project.run(&[flag]).code(0);
        project.git(&["commit", "-q", "-m", file]);
        assert_eq!(project.verify_status(&["--carry"]), "passed");
        assert_eq!(project.count_calls(&[], 0), 0);
        assert_eq!(project.verify_status(&[]), "passed");
    }
    project.agent("fail").run(&["--head", "HEAD~2", "--again"]).code(1);
    assert_eq!(project.verify_status(&["--carry"]), "partial");
}

#[test]
fn a_snapshots_pass_does_not_cover_the_commits_below_it() {
    let project = passing();
    project.write("b.txt", "b\n").run(&["--uncommitted"]).code(0);
    project.commit("b.txt", "b\n");
    assert_eq!(project.verify_status(&["--carry"]), "partial");
    assert_eq!(project.count_calls(&[], 0), 4);
}

#[test]
fn a_chain_of_passes_survives_a_rebase_or_a_squash() {
    let project = passing();
    project.run(&[]).code(0);
    project.commit("app.txt", "rewritten\n");
    project.run(&["--base", "HEAD~1"]).code(0);
    let chain = project.rev("HEAD");
    assert_eq!(project.squash().verify_status(&["--carry"]), "passed");
    project.git(&["reset", "-q", "--hard", &chain]);
    project.commit_on_main("c.txt", "c\n").git(&["rebase", "-q", "main"]);
    assert_eq!(project.json(&["verify", "--carry"], 0)["runs"].as_array().unwrap().len(), 2);
}

#[test]
fn checks_are_run_again_on_a_new_tree_and_never_carried() {
    let project = passing();
    project.policy("[review]\nchecks = ['test ! -e c.txt -o ! -e b.txt']").commit("b.txt", "b\n");
    project.run(&["--trust-checks"]).code(0);
    assert_eq!(project.reword("Two").verify_status(&["--carry"]), "passed");
    project.commit_on_main("d.txt", "d\n").git(&["rebase", "-q", "main"]);
    assert_eq!(
        [project.verify_status(&["--carry"]), project.verify_status(&["--carry", "--no-checks"])],
        ["partial", "passed"]
    );
    assert_eq!(project.count_calls(&[], 0), 0);
    assert_eq!(project.verify_status(&[]), "passed");
    project.commit_on_main("c.txt", "c\n").git(&["rebase", "-q", "main"]);
    assert_eq!(project.count_calls(&["--fix-rounds", "0"], 1), 0);
    assert_eq!(project.verify_status(&["--carry", "--no-checks"]), "failed");
}

fn lines(range: std::ops::Range<u32>) -> String {
    range.map(|line| format!("let value_{line} = compute({line});\n")).collect()
}

fn large_pass() -> (Project, serde_json::Value) {
    let project = Project::new();
    project.commit("big.txt", lines(0..2000));
    let record = project.agent("typed pass low:big.txt:7:Wordy").json(&[], 0);
    (project, record)
}

#[test]
fn an_incremental_review_reads_only_the_follow_up() {
    let (project, first) = large_pass();
    let whole = project.brief("ruthless-reviewer", 0, 1);
    project.commit_on_main("c.txt", "from main\n").git(&["rebase", "-q", "main"]);
    project.commit("big.txt", lines(0..2010));
    assert_eq!(project.json(&["--incremental"], 0)["since"], first["run"]);
    let brief = project.brief("ruthless-reviewer", 0, 1);
    assert!(brief.len() * 5 <= whole.len(), "{} of {}", brief.len(), whole.len());
    for shown in ["value_2009", "app.txt", "Wordy"] {
        assert!(brief.contains(shown), "{shown}");
    }
    for left_out in ["value_1000", "BUG", "from main"] {
        assert!(!brief.contains(left_out), "{left_out}");
    }
    assert_eq!(project.verify_status(&[]), "passed");
    assert_eq!(project.squash().count_calls(&[], 0), 0);
    let base = first["base"].as_str().unwrap();
    let head = first["head"].as_str().unwrap();
    project.agent("fail").run(&["--head", head, "--base", base, "--again"]).code(1);
    project.run(&["verify", "--carry"]).code(1).prints("builds on a change that failed");
    assert_eq!(project.agent("pass").count_calls(&[], 0), 4);
}

#[test]
fn an_incremental_review_shows_again_what_the_base_or_a_finding_has_touched() {
    let (project, _) = large_pass();
    project.commit_on_main("app.txt", "zero\none\ntwo\nfour\n").git(&["rebase", "-q", "main"]);
    project.commit("b.txt", "b\n");
    project.agent(
        "is fixer && answer 'rejected - fine'; [ $ROUND = 1 ] && fail 'big.txt:1000 breaks'; pass",
    );
    project.run(&["--incremental"]).code(0);
    let first = project.brief("ruthless-reviewer", 0, 1);
    let second = project.brief("ruthless-reviewer", 0, 2);
    assert!(first.contains("+three BUG"));
    assert!(!first.contains("value_1000"));
    assert!(second.contains("value_1000"));
}

#[test]
fn an_incremental_review_falls_back_aloud() {
    let (project, _) = large_pass();
    project.commit("big.txt", "short\n");
    project.agent("fail").run(&["--incremental", "--no-fix"]).code(1).says("no larger than");
    project.commit("big.txt", lines(0..2001));
    project.agent("pass").run(&["--incremental"]).code(0).says("did not pass");
    project.commit("b.txt", "b\n");
    project.run(&["--incremental", "--reviewers", "top"]).code(0).says("when review.reviewers was");
    assert!(project.record()["since"].is_null());
}

#[test]
fn a_rebase_does_not_revive_a_pass_whose_last_commit_has_failed() {
    let project = passing();
    project.commit("b.txt", "b\n");
    project.run(&[]).code(0);
    project.commit_on_main("c.txt", "c\n").git(&["rebase", "-q", "main"]);
    project.agent("fail").run(&["--base", "HEAD~1", "--no-fix"]).code(1);
    project.commit_on_main("d.txt", "d\n").git(&["rebase", "-q", "main"]);
    assert_eq!(project.squash().verify_status(&["--carry"]), "failed");
    assert_eq!(project.count_calls(&["--no-fix"], 1), 4);
}

#[test]
fn no_incremental_review_builds_on_a_pass_that_a_wider_failure_has_put_in_doubt() {
    let project = passing();
    project.run(&[]).code(0);
    project.commit("b.txt", "b\n");
    project.agent("fail 'app.txt:3 no'").run(&["--no-fix"]).code(1);
    project.git(&["checkout", "-q", "-b", "again", "HEAD~1"]);
    project.commit("c.txt", "c\n");
    project
        .agent("honest")
        .run(&["--incremental", "--no-fix"])
        .code(1)
        .says("failed a later review");
}

#[test]
fn a_file_that_is_moved_out_of_an_excluded_directory_is_shown_whole() {
    let project = passing();
    project.policy("[review]\nexclude = ['vendor/']").commit("vendor/x.js", "unread\n");
    project.git(&["mv", "vendor/x.js", "x.js"]);
    project.run(&["--staged"]).code(0);
    assert!(project.brief("ruthless-reviewer", 0, 1).contains("+unread"));
}

#[test]
fn where_only_the_checks_are_lacking_a_chain_or_a_stronger_pass_serves() {
    for flags in [&["--reviewers", "top,top"][..], &["--base", "HEAD~1"]] {
        let project = passing();
        project.policy("[review]\nchecks = ['true']").run(&["--trust-checks"]).code(0);
        project.commit("b.txt", "b\n");
        project.run(flags).code(0);
        project.commit_on_main("c.txt", "c\n").git(&["rebase", "-q", "main"]);
        assert_eq!(project.count_calls(&[], 0), 0);
        assert_eq!(project.verify_status(&[]), "passed");
    }
}

#[test]
fn skipping_a_check_does_not_undo_its_failure_even_if_no_policy_demands_it() {
    let project = passing();
    project
        .machine("[review]\nchecks = ['! grep BUG app.txt']")
        .run(&["--fix-rounds", "0"])
        .code(1);
    project.run(&["--no-checks"]).code(0);
    assert_eq!(project.verify_status(&["--no-checks"]), "partial");
}

#[test]
fn the_fixer_of_a_carried_failure_gets_the_reviewers_whole_return() {
    let project = Project::new();
    project.agent("in_prose; is fixer && honest; grep -q BUG app.txt && echo 'It starts at app.txt:1, in the parser.'; honest");
    project.run(&["--no-fix"]).code(1);
    project.reword("Another message");
    assert_eq!(project.count_calls(&[], 0), 5);
    assert!(project.brief("fixer", 0, 1).contains("in the parser"));
}
