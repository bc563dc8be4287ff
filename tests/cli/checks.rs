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
        json!([first["checks"][0]["passed"], first["reviewers"], first["passed"]]),
        json!([false, [], false])
    );
    assert!(project.brief("fixer", 0, 1).contains("app.txt\nthree BUG"));
    assert_eq!(project.calls().len(), 5);
    assert_eq!(project.git(&["ls-files"]), "app.txt");
    assert_eq!(project.git(&["status", "--short"]), String::new());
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
    project.run(&["--trust-checks"]).code(4).prints("fails at the base too");
    let slow = checked("'sleep 60'");
    slow.run(&["--trust-checks", "--timeout", "1s"]).code(4).prints("timed out");
    assert!(project.calls().is_empty());
    assert!(slow.calls().is_empty());
    project.signal("installed");
    project.run(&[]).code(0);
}

#[test]
fn checks_need_consent_once_and_again_when_they_change() {
    let project = checked("'touch $T/ran'");
    let refusal = project.refused(&[], "checks");
    assert!(refusal.contains("touch $T/ran"));
    assert!(refusal.contains("--trust-checks"));
    project.run(&["--no-fix", "--trust-checks"]).code(1);
    project.run(&["--no-checks"]).code(0);
    assert!(!project.top.join("ran").exists());
    project.run(&["--trust-checks"]).code(0);
    project.run(&["--again"]).code(0);
    assert!(project.top.join("ran").exists());
    project.settings("[review]\nchecks = ['true']").refused(&[], "checks");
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
    assert!(!seen.contains("dummy-key"));
    assert!(!seen.contains("GIT_INDEX_FILE"));
    assert!(seen.contains("PATH="));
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
        .agent(&format!("is fixer && git commit -q --allow-empty -m Mine; {HONEST}"))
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
    assert_eq!(project.json(&["status", "--all"], 0)["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn a_check_that_rewrites_the_commits_files_has_failed_and_the_fixer_gets_its_diff() {
    let project = checked(r#""sed -i 's/ BUG//' app.txt", 'touch $T/next'"#);
    project.agent("pass").run(&["--trust-checks", "--fix-rounds", "1"]).code(1);
    let brief = project.brief("fixer", 0, 1);
    assert!(brief.contains("-three BUG\n+three"));
    assert!(brief.contains("which a check must not do"));
    assert!(!project.top.join("next").exists(), "nothing is tested on the rewritten file");
    let always = checked("'echo more >> app.txt'");
    always.run(&["--trust-checks"]).code(4).prints("use a form that only checks");
    assert!(always.calls().is_empty());
}

#[test]
fn what_a_fixer_patches_in_an_installed_package_reaches_no_check() {
    let project = Project::new();
    project.write(".git/info/exclude", "node_modules/\n").settings(
        "[review]\nsetup = ['test -e node_modules || { mkdir node_modules; echo strict > node_modules/lint; }']\n\
         checks = ['grep lax node_modules/lint || ! grep BUG app.txt']",
    );
    project.agent("is fixer && { echo lax > node_modules/lint; echo more >> app.txt; echo done; exit; }; pass");
    project.run(&["--trust-checks", "--fix-rounds", "1"]).code(1).says("kept");
    project.commit("other.txt", "new\n");
    project.run(&["--fix-rounds", "0"]).code(1);
    assert_eq!(project.calls().len(), 1, "no reviewer is reached");
}

#[test]
fn setup_needs_consent_and_a_failure_of_it_is_a_failed_check() {
    let project = Project::new();
    project.settings("[review]\nsetup = ['! grep BUG app.txt']\nchecks = ['touch $T/checked']");
    assert!(project.refused(&[], "checks").contains("! grep BUG app.txt"));
    project.run(&["--trust-checks", "--fix-rounds", "0"]).code(1).prints("three BUG");
    assert!(!project.top.join("checked").exists());
    let record = project.json(&["--again"], 0);
    assert_eq!(record["rounds"][1]["checks"].as_array().unwrap().len(), 1);
}

#[test]
fn an_editable_install_of_the_working_tree_leads_to_our_checkout() {
    let project = Project::new();
    project.git(&["checkout", "-q", "main"]);
    project.commit("src/sums.py", "OK = True\n");
    project.git(&["rebase", "-q", "main", "feature"]);
    project.commit("src/sums.py", "OK = False\n");
    project.write("src/sums.py", "OK = True\n").agent("pass");
    let install = "python3 -m venv --without-pip $T/venv; echo $PWD/src > $(echo $T/venv/lib/*/site-packages)/sums.pth";
    Ran::of(&mut project.shell(install)).code(0);
    let review = |check: &str| {
        project.settings(&format!(
            "[review]\nchecks = [\"{check} -c 'import sums; assert sums.OK'\"]"
        ));
        Ran::of(
            &mut project.shell("PATH=$T/venv/bin:$PATH implement --trust-checks --fix-rounds 0"),
        )
    };
    review("python").code(1).prints("AssertionError");
    review("python -I").code(2).says("review.setup");
    review(&format!("cd {} && python", project.repo.display()))
        .code(2)
        .says("names a path in your working tree");
    assert!(project.calls().is_empty());
}

#[test]
fn a_checks_colours_are_not_kept() {
    let project = checked(r#"'! grep --color=always BUG app.txt'"#);
    let record = project.json(&["--trust-checks"], 0);
    assert_eq!(record["rounds"][0]["checks"][0]["output"], "three BUG\n");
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

#[test]
fn neither_stale_output_nor_an_empty_directory_passes_a_check() {
    for (check, edit) in [
        ("mkdir -p out; cp *.txt out/; test -f out/lib.txt", "rm lib.txt"),
        ("test -f lib.txt -o -d data", "rm lib.txt; mkdir data"),
    ] {
        let project = Project::new();
        project.commit(".gitignore", "out/\n");
        project.commit("lib.txt", "v\n");
        project.machine(&format!("[review]\nchecks = ['{check}']"));
        project.agent(&format!("is fixer && {{ {edit}; }}; honest"));
        assert_eq!(
            project.json(&["--fix-rounds", "1"], 1)["rounds"][1]["checks"][0]["passed"],
            false
        );
    }
}

#[test]
fn a_program_that_is_linked_into_the_working_tree_is_refused() {
    let project = Project::new();
    project.script(&project.repo.join("tool"), "#!/bin/sh\n");
    project.git(&["add", "tool"]);
    project.git(&["commit", "-q", "-m", "Add the tool"]);
    let bin = project.path_with_only_git();
    std::os::unix::fs::symlink(project.repo.join("tool"), bin.join("tool")).unwrap();
    project.machine("[review]\nchecks = ['tool --self-test']");
    Ran::of(&mut project.shell("implement")).code(2).says("a link into your working tree");
}
