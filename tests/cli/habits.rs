//! What people expect of any command: help, completions, `-q`, `-v`, colours, pipes and schemas.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::FromRawFd;
use std::path::Path;
use std::ptr::null_mut;

use crate::harness::{Project, Ran};

/// What a command prints to a terminal, up to its first line feed.
fn first_line_on_a_terminal(project: &Project, variables: &[(&str, &str)]) -> String {
    let mut ours = 0;
    let mut theirs = 0;
    // SAFETY: the last three arguments may be null, and nothing else owns the new descriptors.
    let (ours, theirs) = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), null_mut()), 0);
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    let mut command = project.command(&["status", "--all"]);
    command.env("TERM", "xterm").envs(variables.iter().copied());
    Ran::of(command.stdout(theirs)).code(0);
    BufReader::new(ours).lines().next().unwrap().unwrap()
}

#[test]
fn help_has_examples_and_exit_codes() {
    let ran = Project::empty().run(&["--help"]).code(0);
    ran.prints("Examples:").prints("Exit codes:").prints("130");
}

#[test]
fn each_shell_gets_completions_and_those_of_bash_complete() {
    let project = Project::empty();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        project.run(&["completions", shell]).code(0).prints("fix-rounds").prints("receipt");
    }
    let complete = r#"eval "$(implement completions bash)"
        COMP_WORDS=(implement record --format s) COMP_CWORD=3
        _implement implement s --format; echo "${COMPREPLY[*]}""#;
    assert_eq!(Ran::of(&mut project.shell(complete)).stdout, "sarif\n");
    assert!(project.json(&["completions", "zsh"], 0)["script"].is_string());
    assert!(project.refused(&["completions", "csh"], "usage").contains("bash"));
}

#[test]
fn quiet_drops_progress_and_keeps_the_result_warnings_and_errors() {
    let project = Project::new();
    project.run(&["--no-fix"]).code(1).says("started");
    let ran = project.run(&["-q"]).code(0).prints("Passed");
    assert_eq!(ran.stderr, "");
    project.settings("pace.max_calls = 1");
    project.run(&["-q", "--dry-run"]).code(0).says("warning:");
    project.run(&["-q", "--base", "nowhere"]).code(2).says("error:");
}

#[test]
fn verbose_traces_on_stderr_and_leaves_stdout_alone() {
    let project = Project::new();
    let ran = project.run(&["-v", "--json"]).code(0).says(" git ");
    assert_eq!(ran.omits("\x1b").json()["status"], "passed");
    let plain = project.run(&["config"]).omits(" git ");
    assert_eq!(project.run(&["config", "-v"]).says("abcd/config.toml").stdout, plain.stdout);
}

#[test]
fn colours_go_with_no_color_and_in_a_pipe() {
    let project = Project::new();
    project.run(&[]).code(0).omits("\x1b");
    assert!(first_line_on_a_terminal(&project, &[]).contains("\x1b["));
    let plain = first_line_on_a_terminal(&project, &[("NO_COLOR", "1")]);
    assert!(plain.contains("passed"), "{plain:?}");
    assert!(!plain.contains('\x1b'), "{plain:?}");
}

#[test]
fn a_closed_pipe_ends_quietly_and_changes_no_exit_code() {
    let project = Project::new();
    let closed = || std::io::pipe().unwrap().1;
    let mut review = project.command(&["-v", "--no-fix"]);
    Ran::of(review.stdout(closed()).stderr(closed())).code(1);
    for args in [
        &["--help"][..],
        &["status"],
        &["status", "--json"],
        &["record"],
        &["record", "--format", "html"],
        &["config"],
        &["stats"],
        &["schema", "record"],
        &["completions", "bash"],
    ] {
        let ran = Ran::of(project.command(args).stdout(closed())).code(0);
        assert_eq!(ran.stderr, "", "{args:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_written_is_no_success() {
    let full = File::create("/dev/full").unwrap();
    let ran = Ran::of(Project::empty().command(&["config"]).stdout(full));
    ran.code(4).says("cannot write the result");
}

#[test]
fn the_schemas_in_the_manual_are_those_of_the_types() {
    for name in ["settings", "record"] {
        let file = format!("docs/{name}.schema.json");
        let kept = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(&file));
        let made = Project::empty().run(&["schema", name]).code(0).stdout;
        assert!(kept.is_ok_and(|kept| kept == made), "run `cargo run -- schema {name} > {file}`");
    }
}
