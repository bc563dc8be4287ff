//! Whatever an agent does with its pipes, signals and children, the run ends and leaves no process.
//!
//! Each troublemaker sleeps for ten minutes, so a run that waited for one would hang its test.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{PATIENCE, Project, Ran, wait_until, with_enough_time};

const ONE_REVIEWER: &str = "[review]\nroles = ['ruthless-reviewer']\nreviewers = ['middle']";
const TWO_REVIEWERS: &str = "[review]\nroles = ['ruthless-reviewer']";
/// `linger NAME [WRAPPER...]` starts a process that keeps the agent's pipes, and writes its id to
/// `$T/NAME` after its last `exec`. `escape` is a wrapper that leaves the process group.
const LINGER: &str = r#"
escape() { exec perl -MPOSIX -e 'setsid; exec @ARGV' "$@"; }
linger() {
    name=$1; shift
    "$@" perl -e 'open F, ">", "$ARGV[0].new"; print F $$; close F; rename "$ARGV[0].new", $ARGV[0]; sleep 600' "$T/$name" &
    wait_for "$name"
}
"#;

fn project(machine: &str, agent: &str) -> Project {
    let project = Project::new();
    project.machine(machine).agent(&format!("{LINGER}{agent}"));
    project
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

pub fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Whether the process named in `$T/name` runs. One that only waits to be reaped does not.
fn is_alive(project: &Project, name: &str) -> bool {
    let pid = std::fs::read_to_string(project.top.join(name)).unwrap();
    let state = Ran::of(Command::new("ps").args(["-o", "stat=", "-p", pid.trim()])).stdout;
    state.trim().starts_with(|state| state != 'Z')
}

#[test]
fn an_agent_may_print_much_and_never_read_a_large_brief() {
    let project = project(ONE_REVIEWER, "");
    project.commit("large.txt", "a line of the change\n".repeat(20_000));
    let agent = "#!/bin/sh\nyes noise | head -n 500000 >&2\nyes | head -n 50000\necho '{\"verdict\": \"pass\"}'\n";
    project.script(&project.top.join("agent"), agent);
    project.run(&["--no-fix"]).code(0);
}

#[test]
fn a_flood_is_stopped() {
    project(ONE_REVIEWER, "yes").run(&["--no-fix"]).code(4).says("limit of 8 MiB");
    let project = project(ONE_REVIEWER, "yes >&2");
    project.run(&["--no-fix", "--timeout", "0.3s"]).code(4).says("timed out");
}

#[test]
fn a_failed_exit_is_no_verdict_whatever_was_printed() {
    let project = project(ONE_REVIEWER, "(pass); echo 'out of credit' >&2; exit 3");
    project.run(&["--no-fix"]).code(4).says("status 3: out of credit");
}

#[test]
fn what_an_agent_leaves_running_is_killed_and_not_waited_for() {
    let project = project(ONE_REVIEWER, "linger stayed; linger left escape; pass");
    project.run(&["--no-fix"]).code(0);
    assert!(!is_alive(&project, "stayed"));
    assert!(!is_alive(&project, "left"));
}

#[cfg(target_os = "linux")]
#[test]
fn so_is_a_daemon_that_empties_its_environment() {
    let project = project(ONE_REVIEWER, "linger daemon escape env -i; pass");
    project.run(&["--no-fix"]).code(0);
    assert!(!is_alive(&project, "daemon"));
}

#[test]
fn the_end_of_one_agent_spares_the_daemon_of_another() {
    let agent = r#"
        if is ruthless-reviewer 0; then wait_for second; linger first escape; pass; fi
        (linger second escape); wait_for first
        while kill -0 "$(cat "$T/first")" 2> /dev/null; do sleep 0.02; done
        kill -0 "$(cat "$T/second")" && pass"#;
    let project = project(TWO_REVIEWERS, agent);
    project.run(&["--no-fix", "--timeout", "5m"]).code(0);
    assert!(!is_alive(&project, "second"));
}

#[test]
fn an_agent_that_ignores_sigterm_still_ends_at_its_deadline() {
    with_enough_time(|seconds| {
        let project = project(ONE_REVIEWER, "trap '' TERM; linger deaf; (pass); wait");
        project.run(&["--no-fix", "--timeout", &format!("{seconds}s")]).code(4).says("timed out");
        if !project.top.join("deaf").exists() {
            return false;
        }
        assert!(!is_alive(&project, "deaf"));
        true
    });
}

#[test]
fn an_interrupt_stops_everything_and_the_run_resumes() {
    for interrupt in [Signal::INT, Signal::TERM] {
        let project =
            project(ONE_REVIEWER, "once a || pass; trap '' TERM; linger deaf escape; wait");
        let mut running = start(&mut project.command(&["--no-fix"]));
        project.wait_for("deaf");
        signal(&running, interrupt);
        assert_eq!(running.wait().unwrap().code(), Some(130));
        assert!(!is_alive(&project, "deaf"));
        project.run(&["--no-fix"]).code(0);
    }
}

#[test]
fn under_nohup_a_hangup_is_no_interrupt() {
    let project = project(ONE_REVIEWER, r#": > "$T/asked"; wait_for go; pass"#);
    let implement = project.command(&[]).get_program().to_owned();
    let mut running = start(project.program("nohup").arg(implement).arg("--no-fix"));
    project.wait_for("asked");
    signal(&running, Signal::HUP);
    project.signal("go");
    assert_eq!(running.wait().unwrap().code(), Some(0));
}

#[test]
fn agents_die_with_us_and_resuming_kills_those_that_got_away() {
    let project = project(ONE_REVIEWER, "once a || pass; linger stayed; linger left escape; wait");
    let mut running = start(project.command(&["--no-fix"]).process_group(0));
    project.wait_for("left");
    running.kill().unwrap();
    running.wait().unwrap();
    wait_until("the agent's child dies", PATIENCE, || !is_alive(&project, "stayed"));
    project.run(&["--no-fix"]).code(0);
    assert!(!is_alive(&project, "left"));
}

/// Starts a review whose reviewer fills its scratch directory and waits. Returns that directory too.
fn start_with_scratch(project: &Project) -> (Child, PathBuf) {
    project.agent(
        r#"once a || pass; : > "$TMPDIR/notes"; printf %s "$TMPDIR" > $T/scratch; : > $T/asked; wait_for go; pass"#,
    );
    let running = start(&mut project.command(&["--no-fix"]));
    project.wait_for("asked");
    (running, project.read("../scratch").into())
}

#[test]
fn the_scratch_directory_of_a_killed_run_goes_when_it_is_resumed_or_given_up() {
    for command in ["--no-fix", "abort"] {
        let project = project(ONE_REVIEWER, "");
        let (mut running, scratch) = start_with_scratch(&project);
        running.kill().unwrap();
        running.wait().unwrap();
        assert!(scratch.join("notes").exists());
        project.run(&[command]).code(0);
        assert!(!scratch.exists(), "{command}");
    }
}

#[test]
fn a_copy_of_the_repository_spares_a_scratch_directory_that_is_in_use() {
    let mut project = project(ONE_REVIEWER, "");
    let (mut running, scratch) = start_with_scratch(&project);
    Ran::of(&mut project.shell("cp -a $T/repo $T/copy")).code(0);
    project.repo = project.top.join("copy");
    project.run(&["abort"]).code(0);
    assert!(scratch.join("notes").exists());
    project.signal("go");
    assert!(running.wait().unwrap().success());
}

#[test]
fn an_agent_gets_its_variables_and_none_of_gits() {
    let project = project(ONE_REVIEWER, r#"env > "$T/env"; pass"#);
    let git_dir = project.repo.join(".git");
    let mut command = project.command(&["--no-fix", "--json"]);
    command.env("GIT_DIR", &git_dir).env("GIT_INDEX_FILE", git_dir.join("index"));
    let record = Ran::of(&mut command).code(0).json();
    let env = std::fs::read_to_string(project.top.join("env")).unwrap();
    assert!(!env.contains("GIT_DIR"), "{env}");
    assert!(!env.contains("GIT_INDEX_FILE"), "{env}");
    let run = format!("IMPLEMENT_RUN={}", record["run"].as_str().unwrap());
    for line in [&run, "IMPLEMENT_CLASS=middle", "IMPLEMENT_MODEL=stub/middle-1"] {
        assert!(env.lines().any(|set| set == line), "{line} in {env}");
    }
}
