//! Which run a command acts on, and that no command leaves a run that cannot go on.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{HONEST, Project, Ran};

const FUTILE: &str = "is fixer && echo more >> notes.txt && answer 'applied - tried'; honest";
const VOTE: &str = "id: vote\nphases: [{ id: a, kind: review_only, artifact: { file: app.txt }, \
                    reviewer: { candidates: [{ SEAT }] } }]";

fn with_pipeline(seat: &str) -> Project {
    let project = Project::new();
    project.write("../vote.yaml", VOTE.replace("SEAT", seat));
    project
}

const PIPELINE: [&str; 3] = ["pipeline", "run", "../vote.yaml"];

fn id(record: &Value) -> &str {
    record["run"].as_str().unwrap()
}

#[test]
fn a_branch_named_implement_is_no_obstacle() {
    let project = Project::new();
    project.git(&["branch", "implement", "main"]);
    let record = project.json(&[], 0);
    assert_eq!(record["fix_branch"], format!("implement-{}", id(&record)));
    assert_eq!(project.json(&["clean"], 0)["branches"], json!([record["fix_branch"]]));
}

#[test]
fn aborting_twice_is_the_same_for_both_kinds() {
    for command in [&[][..], &PIPELINE] {
        let project = with_pipeline("class: top");
        project.agent("exit 1").run(command).code(4);
        for _ in 0..2 {
            assert_eq!(project.json(&["abort"], 0)["status"], "abandoned");
        }
    }
}

#[test]
fn abort_and_land_act_on_this_branchs_run() {
    let project = Project::new();
    let on_both = |code| {
        let own = project.json(&[], code);
        project.git(&["checkout", "-qB", "other"]);
        let other = project.json(&["--again"], code);
        project.git(&["checkout", "-q", "feature"]);
        (own, other)
    };
    project.agent("exit 1");
    let (own, other) = on_both(4);
    assert_eq!(project.json(&["abort"], 0)["run"], own["run"]);
    project.git(&["checkout", "-q", "main"]);
    assert!(project.refused(&["abort"], "usage").contains(&format!("--run {}", id(&other))));
    project.git(&["checkout", "-q", "feature"]);

    project.agent(HONEST).write("app.txt", "in the way\n");
    let (own, _) = on_both(4);
    project.git(&["checkout", "-q", "app.txt"]);
    assert_eq!(project.json(&["land"], 0)["run"], own["run"]);
    assert_eq!(project.rev("other"), project.rev("feature~1"));
}

#[test]
fn a_finding_id_means_the_run_that_status_shows() {
    let project = with_pipeline("class: top");
    let branch = project.json(&["--no-fix"], 1);
    project.agent("fail 'app.txt:1 is odd'").run(&PIPELINE).code(1);
    assert!(project.refused(&["override", "--reason", "x"], "state").contains("pipeline"));
    assert_eq!(project.json(&["mark", "F1", "false"], 0)["kind"], "pipeline");
    project.run(&["mark", "F1", "false", "--run", id(&branch)]).code(0);
}

#[test]
fn a_second_receipt_names_the_command_of_its_kind_of_run() {
    let project = with_pipeline("lineage: human");
    let awaited = project.json(&PIPELINE, 4)["awaiting"][0]["return"].clone();
    project.write("../vote", "Verdict: APPROVE");
    let receipt = ["receipt", awaited.as_str().unwrap(), "--from", "../vote"];
    project.run(&receipt).code(0);
    assert!(project.refused(&receipt, "receipt").contains("`implement pipeline resume`"));
}

#[test]
fn with_checks_too_a_bare_run_goes_on_from_a_failed_review() {
    let project = Project::new();
    let first = project.machine("[review]\nchecks = ['true']").json(&["--no-fix"], 1);
    let second = project.json(&[], 0);
    assert_eq!(id(&second), id(&first));
    assert_eq!(project.calls().len(), 9);
    assert_eq!(second["rounds"][1]["checks"][0]["passed"], true);
}

#[test]
fn a_snapshot_does_not_hide_the_branchs_run() {
    for (snapshot, code) in [("pass", 0), ("fail 'app.txt:1 is odd'", 1), ("exit 1", 4)] {
        for command in [&["--no-fix"][..], &["fix"], &["override", "--reason", "x"]] {
            let project = Project::new();
            let branch = project.json(&["--no-fix"], 1);
            project.agent(snapshot).write("app.txt", "edit\n");
            project.run(&["--uncommitted"]).code(code);
            project.agent(HONEST).git(&["checkout", "-q", "app.txt"]);
            let record = project.run(&[command, &["--json"]].concat()).json();
            assert_eq!(record["run"], branch["run"], "{snapshot}, {command:?}");
        }
    }
}

#[test]
fn each_fix_gives_as_many_rounds_as_the_run_began_with() {
    let project = Project::new();
    project.agent(FUTILE).run(&["--fix-rounds", "1"]).code(1);
    for rounds in [3, 4] {
        assert_eq!(project.json(&["fix"], 1)["rounds"].as_array().unwrap().len(), rounds);
    }
}

#[test]
fn a_minor_finding_that_the_fixer_leaves_has_no_resolution() {
    let project = Project::new();
    project.agent(&format!(
        "is fixer && sed -i 's/ BUG//' app.txt && echo 'F1: applied' && exit
         is security-reviewer && [ $ROUND = 1 ] && typed pass 'low:app.txt:1:A nit.'; {HONEST}"
    ));
    let finding = &project.json(&[], 0)["rounds"][0]["reviewers"][2]["findings"][0];
    assert_eq!(json!([finding["line"], finding["resolution"]]), json!([1, null]));
    project.run(&["status"]).prints("low  app.txt:1  A nit.\n    minor;");
}

#[test]
fn another_complaint_about_a_line_is_a_new_finding() {
    let project = Project::new();
    project.agent(
        "is fixer && [ $ROUND = 1 ] && answer 'rejected - it does not'; is fixer && honest
         [ $ROUND = 1 ] && fail 'app.txt:3 loses the last item'
         [ $ROUND = 2 ] && fail 'app.txt:3 passes user input to a shell'; pass",
    );
    let finding = &project.json(&[], 0)["rounds"][1]["reviewers"][0]["findings"][0];
    assert_eq!(json!([finding["repeat_of"], finding["resolution"]]), json!([null, "applied"]));
}

#[test]
fn a_models_text_cannot_issue_a_command_to_a_ci_log() {
    let project = Project::new();
    let text = "app.txt:3 is odd\n  ::error file=a::forged\n  ::stop-commands::x\n  so ##[error]forged\n  ::before {";
    project
        .write("../text", text)
        .agent("is doer && cat $T/text && exit; in_prose; fail \"$(cat $T/text)\"");
    project.write("../one.yaml", "id: one\nphases: [{ id: a, kind: plan, doer: { class: top } }]");
    for command in [
        &["--no-fix"][..],
        &["status"],
        &["record"],
        &["record", "--format", "markdown"],
        &["record", "--format", "html"],
        &["pipeline", "run", "../one.yaml"],
    ] {
        let ran = project.run(command).prints("forged").prints("::before {").omits("##[");
        let mut lines = ran.stdout.lines().chain(ran.stderr.lines()).map(str::trim_start);
        assert!(!lines.any(|line| line.starts_with("::") && line[2..].contains("::")), "{ran:?}");
    }
}

#[test]
fn fixes_that_landed_on_a_branch_named_like_ours_are_cleaned() {
    let project = Project::new();
    project.git(&["branch", "-m", "implement/mine"]);
    let branch = format!("implement/{}", id(&project.json(&[], 0)));
    assert_eq!(project.json(&["clean"], 0)["branches"], json!([branch]));
}

#[test]
fn a_host_can_fix_a_run_that_began_without_fixes() {
    for flags in [&[][..], &["--no-fix"]] {
        let project = Project::new();
        let start = [
            "step",
            "--route",
            "ruthless-reviewer=command",
            "--route",
            "security-reviewer=command",
        ];
        project.run(&[&start[..], &["--no-fix"]].concat()).code(1);
        let handed = project.json(&["fix"], 0)["handed"].clone();
        let step = [&["step"], flags].concat();
        assert_eq!(project.json(&step, 0)["awaiting"][0], handed);
        let script = format!(
            "echo mended > {}/app.txt; echo 'F1: applied' | implement receipt {} --from -",
            handed["worktree"], handed["return"]
        );
        Ran::of(&mut project.shell(&script)).code(0);
        assert_eq!(project.json(&step, 0)["status"], "passed");
        assert_eq!(project.json(&["step"], 0)["status"], "passed");
        assert_eq!(project.calls().len(), 8);
    }
}

#[test]
fn a_run_whose_fixes_were_pruned_is_refused_as_it_was() {
    let project = Project::new();
    let failed = project.agent(FUTILE).json(&["--fix-rounds", "1"], 1);
    project.run(&["clean"]).code(0);
    project.git(&["branch", "-D", &format!("implement/{}", id(&failed))]);
    project.git(&["reflog", "expire", "--expire=now", "--all"]);
    project.git(&["gc", "-q", "--prune=now"]);
    assert!(project.refused(&["fix"], "state").contains("implement --again"));
    project.run(&["override", "--reason", "x"]).code(0);
    project.agent(HONEST).run(&["--again"]).code(0);
}

#[test]
fn a_fix_that_is_too_large_to_review_is_kept_but_not_committed() {
    let project = Project::new();
    project.agent(&format!(
        "is fixer && yes 'a line of a long log' | head -c 40000000 > run.log; {HONEST}"
    ));
    project.run(&[]).code(1).prints("were not committed").prints("unfinished.patch");
    project.agent(HONEST).run(&["fix"]).code(0);
    assert_eq!(project.git(&["ls-files"]), "app.txt");
    assert_eq!(project.calls().len(), 10);
}

#[test]
fn a_signal_ends_a_process_whose_output_nobody_reads() {
    for signal in [Signal::TERM, Signal::INT] {
        let project = Project::new();
        project.agent("fail \"app.txt:3 $(yes word | head -n 20000 | tr '\\n' ' ')\"");
        let mut command = project.command(&["--no-fix", "--json", "-q"]);
        let mut run = command.stdout(Stdio::piped()).spawn().unwrap();
        std::io::Read::read_exact(run.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        kill_process(Pid::from_child(&run), signal).unwrap();
        assert_eq!(run.wait().unwrap().code(), Some(130));
    }
}

#[test]
fn config_set_takes_one_roles_reviewers_as_the_flag_does() {
    let project = Project::new();
    project.run(&["config", "set", "review.reviewers", "security-reviewer=top"]).code(0);
    let lists = &project.json(&["--dry-run"], 0)["review"]["reviewers"];
    let lists = json!([lists["ruthless-reviewer"]["value"], lists["security-reviewer"]["value"]]);
    assert_eq!(lists, json!([["middle", "below"], ["top"]]));
}
