//! `review.checks`: consent, where they run, and what a failure costs.

use serde_json::json;

use crate::harness::{HONEST, Project, Ran};

fn checked(checks: &str) -> Project {
    let project = Project::new();
    project.settings(&format!("[review]\nchecks = [{checks}]"));
    project
}

#[test]
fn a_failed_check_goes_straight_to_the_fixer_and_its_litter_is_not_committed() {
    let project = checked("'touch litter; ! grep BUG app.txt'");
    let record = project.json(&["--trust-checks"], 0);
    let first = &record["rounds"][0];
    assert_eq!(
        json!([
            first["checks"][0]["passed"],
            first["reviewers"],
            first["passed"]
        ]),
        json!([false, [], false])
    );
    assert!(project.brief("fixer", 0, 1).contains("app.txt\nthree BUG"));
    assert_eq!(project.calls().len(), 5);
    assert_eq!(
        (
            project.git(&["ls-files"]),
            project.git(&["status", "--short"])
        ),
        ("app.txt".into(), String::new())
    );
}

#[test]
fn a_failed_check_counts_as_a_fix_round() {
    let project = checked("'! grep BUG app.txt'");
    project
        .agent("echo x >> app.txt")
        .run(&["--trust-checks", "--fix-rounds", "2"])
        .code(1)
        .prints("three BUG");
    assert_eq!(project.calls().len(), 2);
}

#[test]
fn a_check_that_is_not_the_changes_fault_pays_nobody() {
    let project = checked("'test -e $T/installed'");
    project
        .run(&["--trust-checks"])
        .code(4)
        .prints("fails at the base too");
    let slow = checked("'sleep 60'");
    slow.run(&["--trust-checks", "--timeout", "1s"])
        .code(4)
        .prints("timed out");
    assert!(project.calls().is_empty() && slow.calls().is_empty());
    project.signal("installed");
    project.run(&[]).code(0);
}

#[test]
fn checks_need_consent_once_and_again_when_they_change() {
    let project = checked("'touch $T/ran'");
    let refusal = project.refused(&[], "checks");
    assert!(refusal.contains("touch $T/ran") && refusal.contains("--trust-checks"));
    project.run(&["--no-fix", "--trust-checks"]).code(1);
    project.run(&["--no-checks"]).code(0);
    assert!(!project.top.join("ran").exists());
    project.run(&["--trust-checks"]).code(0);
    project.run(&["--again"]).code(0);
    assert!(project.top.join("ran").exists());
    project
        .settings("[review]\nchecks = ['true']")
        .refused(&[], "checks");
}

#[test]
fn checks_see_no_provider_key_and_no_repository_variable() {
    let project = checked("'env > $T/env'");
    let mut command = project.agent("pass").command(&["--trust-checks"]);
    command
        .env("ANTHROPIC_API_KEY", "dummy-key")
        .env("OPENROUTER_API_KEY", "dummy-key")
        .env("GIT_INDEX_FILE", "elsewhere");
    Ran::of(&mut command).code(0);
    let seen = std::fs::read_to_string(project.top.join("env")).unwrap();
    assert!(
        !seen.contains("dummy-key") && !seen.contains("GIT_INDEX_FILE") && seen.contains("PATH=")
    );
}

#[test]
fn no_git_hook_runs_not_even_for_an_agents_own_commit() {
    let project = Project::new();
    let hooks = [
        "pre-commit",
        "commit-msg",
        "post-commit",
        "post-checkout",
        "post-merge",
        "reference-transaction",
        "post-index-change",
    ];
    for hook in hooks {
        project.script(
            &project.repo.join(".git/hooks").join(hook),
            "#!/bin/sh\ntouch $T/hooked\nexit 1\n",
        );
    }
    project
        .agent(&format!(
            "is fixer && git commit -q --allow-empty -m Mine; {HONEST}"
        ))
        .run(&[])
        .code(0);
    assert!(!project.top.join("hooked").exists());
}

#[test]
fn a_check_cannot_alter_the_run_that_started_it() {
    let program = env!("CARGO_BIN_EXE_implement");
    let project = checked(&format!(
        "'for c in abort clean --again \"mark F1 true\"; do {program} $c && exit 1; {program} -C $T/repo $c && exit 1; done; true'"
    ));
    project.run(&["--trust-checks"]).code(0);
    assert_eq!(
        project.json(&["status", "--all"], 0)["runs"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn a_check_that_rewrites_the_commits_files_is_told_of() {
    let project = checked("'touch litter; echo mended > app.txt', '! grep BUG app.txt'");
    project
        .agent("pass")
        .run(&["--trust-checks"])
        .code(0)
        .prints("the checks changed app.txt, so");
}

#[test]
fn a_check_does_not_pass_on_an_ignored_file_that_the_fixer_made() {
    let project = checked(
        "'mkdir -p build; echo x >> build/runs; wc -l < build/runs > $T/runs; test -e lib/helper || ! grep BUG app.txt'",
    );
    project.write(".git/info/exclude", "lib/\nbuild/\n");
    project.agent("is fixer && mkdir lib && touch lib/helper; pass");
    project
        .run(&["--trust-checks", "--fix-rounds", "1"])
        .code(1)
        .prints("which were not committed: lib/");
    let runs = std::fs::read_to_string(project.top.join("runs")).unwrap();
    assert_ne!(runs.trim(), "1", "the checks' own ignored files stay");
}
