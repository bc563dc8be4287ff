//! What is set up and has no effect gets a warning, from `doctor` and at the start of a run.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::{Project, put};

const UNGUARDED: &str = "the pre-push hook does not guard";

fn passing_project() -> Project {
    let project = Project::new();
    project.agent("pass");
    project
}

#[track_caller]
fn assert_warns(project: &Project, warnings: &[&str]) {
    for command in [&["doctor"][..], &["config"], &["--dry-run"], &["--no-fix"]] {
        let mut ran = project.run(command).code(0);
        for warning in warnings {
            ran = ran.says(warning);
        }
    }
}

#[track_caller]
fn assert_no_warning(project: &Project) {
    let ran = project.run(&["doctor"]).code(0);
    ran.omits("has no effect").omits(UNGUARDED);
}

#[test]
fn a_misnamed_file_is_named_even_when_the_verdict_is_only_repeated() {
    let project = passing_project();
    project.run(&["--no-fix"]).code(0);
    let files = [
        ".abcd/config.toml.txt",
        ".abcd/Config.toml",
        ".abcd/settings.toml",
        ".abcd/allowed-signers",
        ".abcd/roles/a11y.MD",
        ".abcd/pipelines/plan.yaml.txt",
        ".abcd.toml",
    ];
    for file in files {
        project.write(file, "# Text.\n");
    }
    project.write(".abcd/role/a11y.md", "Text.");
    put(&project.machine_file().with_extension("yaml"), "");
    assert_warns(&project, &files);
    assert_warns(&project, &[".abcd/role has no effect", "abcd/config.yaml"]);
}

#[test]
fn files_of_the_users_own_and_sound_patterns_get_no_warning() {
    let project = passing_project();
    project.settings(
        r"[review]
        exclude = ['*.{js,css}', '!app.js', 'a\,b', 'app/\[id\]/', '/home/', './vendor']
        [[review.paths]]
        match = 'src/**, lib/**'
        instructions = 'Look.'",
    );
    for file in [
        "check.sh",
        "README.md",
        "config.toml.bak",
        "roles/README.md",
        "roles/a11y.md",
        "pipelines/input.md",
    ] {
        project.write(&format!(".abcd/{file}"), "Text.");
    }
    assert_no_warning(&project);
}

#[test]
fn a_role_that_no_list_calls_on_and_settings_below_the_root_are_named() {
    let project = passing_project();
    project.settings("[review]\nroles = ['ruthless-reviewer']");
    project.write(".abcd/roles/a11y.md", "Text.");
    assert_warns(&project, &["does not list `a11y`"]);
    project.write("web/.abcd/config.toml", "");
    project.run(&["-C", "web", "doctor"]).says("web/.abcd/config.toml has no effect");
}

#[test]
fn a_pattern_that_can_match_nothing_is_named_with_its_cure() {
    let project = passing_project();
    project.settings(
        r#"[review]
        exclude = ['^vendor/.*$']
        not_secret = ['!.env']
        test_files = ['../tests']
        [[review.paths]]
        match = ['src\**', "src/**, lib/**"]
        instructions = 'Look.'"#,
    );
    assert_warns(
        &project,
        &[
            r"`src\**` of review.paths in .abcd/config.toml has no effect: separate directories with `/`",
            "give each pattern its own quotes",
            "not as a regular expression",
            "`!.env` of review.not_secret",
            "`../tests` of review.test_files",
        ],
    );
}

#[test]
fn the_files_of_the_config_ref_are_the_ones_looked_at() {
    let project = passing_project();
    project.commit_on_main(".abcd/roles/a11y.txt", "Text.");
    project.run(&["--dry-run", "--config-ref", "main"]).code(0).says("a11y.txt has no effect");
}

#[test]
fn a_hook_that_husky_has_bypassed_is_named_until_husky_calls_it() {
    let project = passing_project();
    project.run(&["hook", "install"]).code(0).omits(UNGUARDED);
    project.git(&["config", "core.hooksPath", ".husky/_"]);
    assert_warns(&project, &[UNGUARDED, "which is not there"]);
    project.write(".husky/_/.gitignore", "*");
    project
        .script(&project.repo.join(".husky/_/pre-push"), "#!/bin/sh\n. \"$(dirname \"$0\")/h\"\n");
    project.write(".husky/pre-push", "# implement hook pre-push\n");
    assert_warns(&project, &["which does not call it"]);
    project.write(".husky/pre-push", "implement hook pre-push \"$@\"\n");
    assert_no_warning(&project);
}

#[test]
fn a_hook_that_was_replaced_or_disabled_is_named_until_it_is_uninstalled() {
    let project = passing_project();
    let hook = project.repo.join(".git/hooks/pre-push");
    project.run(&["hook", "install"]).code(0);
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o644)).unwrap();
    assert_warns(&project, &["is not executable"]);
    project.script(&hook, "#!/bin/sh\n");
    assert_warns(&project, &["which does not call it"]);
    project.run(&["hook", "uninstall"]).code(0);
    assert_no_warning(&project);

    project.run(&["hook", "install"]).code(0);
    project.git(&["config", "core.hooksPath", "elsewhere"]);
    project.run(&["hook", "uninstall"]).code(0).prints("put your own back");
    assert_no_warning(&project);
}

#[test]
fn a_worktree_that_a_relative_hooks_path_misses_is_named() {
    let project = passing_project();
    project.git(&["config", "core.hooksPath", ".githooks"]);
    project.git(&["worktree", "add", "-q", "../second", "main"]);
    assert_no_warning(&project);
    let missed = format!("{UNGUARDED} {}", project.top.join("second").display());
    project.run(&["hook", "install"]).code(0).says(&missed);
    assert_warns(&project, &[&missed]);
    project.run(&["-C", "../second", "doctor"]).says(&missed);
    project.run(&["-C", "../second", "hook", "install"]).code(0);
    assert_no_warning(&project);
    project.run(&["hook", "uninstall"]).code(0);
    assert!(!project.top.join("second/.githooks/pre-push").exists());
    assert_no_warning(&project);
}
