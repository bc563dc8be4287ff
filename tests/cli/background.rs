//! Events, and runs in the background: `--detach`, `wait` and `cancel`.

use serde_json::Value;

use crate::harness::{HONEST, Project};

const SLOW: &str = "touch $T/started; wait_for go; honest";

fn events(project: &Project, run: &Value) -> Vec<Value> {
    let log = project.read(&format!(".git/abcd/runs/{}/events.jsonl", run.as_str().unwrap()));
    log.lines().flat_map(serde_json::from_str).collect()
}

#[test]
fn a_run_keeps_its_events_in_order() {
    let project = Project::new();
    project
        .machine("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'top'\nchecks = ['true']");
    let events = events(&project, &project.json(&["-q"], 0)["run"]);
    let names: Vec<&str> = events.iter().map(|event| event["event"].as_str().unwrap()).collect();
    let round = "round_opened check_started check_ended reviewers_seated call_started call_ended round_closed";
    assert_eq!(
        names.join(" "),
        format!("run_started {round} call_started call_ended {round} stopped")
    );
    assert_eq!(events[6]["ending"]["summary"], "FIX FIRST");
    assert_eq!(events.last().unwrap()["status"], "passed");
}

#[test]
fn a_detached_run_is_followed_to_its_end() {
    let project = Project::new();
    let run = project.agent(SLOW).json(&["--detach"], 0)["run"].clone();
    project.wait_for("started");
    project.run(&["--detach"]).code(3);
    assert_eq!(project.json(&["wait", "--timeout", "1s"], 4)["status"], "running");
    project.signal("go");
    project.run(&["wait"]).code(0).says("round 2").prints("Passed");
    assert_eq!(project.json(&["--detach"], 0)["run"], run);
    assert_eq!(project.calls().len(), 9);
}

#[test]
fn a_refusal_comes_back_from_the_background() {
    let project = Project::new();
    assert!(project.refused(&["--detach", "--base", "nowhere"], "repository").contains("nowhere"));
}

#[test]
fn a_cancelled_run_of_either_kind_resumes() {
    let pipeline = ["pipeline", "run", "../one.yaml"];
    for command in [&[][..], &pipeline] {
        let project = Project::new();
        project
            .write("../one.yaml", "id: one\nphases: [{ id: a, kind: plan, doer: { class: top } }]");
        let run = project.agent(SLOW).json(&[command, &["--detach"]].concat(), 0)["run"].clone();
        project.wait_for("started");
        assert_eq!(project.json(&["cancel"], 0)["stop"]["cause"], "interrupted");
        project.run(&["cancel"]).code(0).says("no process is working on");
        project.run(&["wait"]).code(4);
        assert_eq!(project.agent(HONEST).json(command, 0)["run"], run);
    }
}

#[test]
fn cancel_leaves_another_branchs_run_alone() {
    let project = Project::new();
    project.agent("exit 1").run(&[]).code(4);
    project.git(&["checkout", "-qb", "other"]);
    project.run(&["cancel"]).code(2).says("--run");
}

#[test]
fn cancel_spares_a_process_that_only_has_the_old_drivers_id() {
    let project = Project::new();
    let run = project.agent("exit 1").json(&[], 4)["run"].clone();
    let mut bystander = project.program("sleep").arg("600").spawn().unwrap();
    let pid_file = format!(".git/abcd/runs/{}/implement.pid", run.as_str().unwrap());
    project.write(&pid_file, format!("{} run", bystander.id()));
    project.run(&["cancel"]).code(0).says("no process is working on");
    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().unwrap();
    bystander.wait().unwrap();
}

#[test]
fn neither_detach_nor_wait_exits_0_for_a_branch_that_has_not_passed() {
    let project = Project::new();
    project.run(&["--no-fix"]).code(1);
    project.run(&["--no-fix", "--detach"]).code(1);
    project.run(&[]).code(0);
    project.commit("app.txt", "another BUG\n");
    for command in ["wait", "land"] {
        project.run(&[command]).code(4).prints("stale");
    }
    project.git(&["checkout", "-qb", "other"]);
    assert!(project.refused(&["wait"], "usage").contains("--run"));
}

#[test]
fn a_pipeline_remembers_its_output_and_wait_reports_one_that_was_edited() {
    let project = Project::new();
    project.write("../one.yaml", "id: one\nphases: [{ id: a, kind: plan, doer: { class: top } }]");
    project.agent("exit 1").run(&["pipeline", "run", "../one.yaml", "-o", "out.md"]).code(4);
    project.agent("touch $T/started; wait_for go; echo Text.");
    project.run(&["pipeline", "resume", "--detach"]).code(0);
    project.wait_for("started");
    project.write("out.md", "my edit\n").signal("go");
    project.run(&["wait"]).code(4).says("has been edited");
    std::fs::remove_file(project.repo.join("out.md")).unwrap();
    project.run(&["pipeline", "resume"]).code(0);
    assert_eq!(project.read("out.md"), "Text.\n");
}
