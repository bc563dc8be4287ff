//! The main job: rounds of reviewers, their verdicts, and the record of who found what.

use serde_json::{Value, json};

use crate::harness::{HONEST, Project, Ran, file_at};

#[test]
fn a_bug_is_found_fixed_reviewed_afresh_and_landed() {
    let project = Project::new();
    let start = project.rev("HEAD");
    project
        .run(&[])
        .code(0)
        .prints("1 finding fixed")
        .says("middle (stub/middle-1)")
        .says("1 file, at most 19 calls");
    let record = project.record();
    assert_eq!(project.read("app.txt"), "one\ntwo\nthree\nfour\n");
    assert_eq!(project.rev("HEAD~1"), start);
    assert_eq!(record["status"], "passed");
    assert_eq!(record["base"], project.rev("main"));
    assert_eq!(record["start_head"], start);
    assert_eq!(record["head"], project.rev("HEAD"));

    let [first, second] = &record["rounds"].as_array().unwrap()[..] else { panic!("{record}") };
    assert_eq!(first["passed"], false);
    assert_eq!(second["passed"], true);
    assert_eq!(first["fix"]["commit"], second["head"]);
    assert_eq!(
        first["fix"]["commit"],
        project.rev(&format!("implement/{}", record["run"].as_str().unwrap()))
    );
    let seat = &first["reviewers"][1];
    assert_eq!(
        json!([
            seat["role"],
            seat["index"],
            seat["class"],
            seat["model_asked"],
            seat["verdict"],
            seat["cost_usd"]
        ]),
        json!(["ruthless-reviewer", 1, "below", "stub/below-1", "FIX FIRST", null])
    );
    let finding = &seat["findings"][0];
    assert_eq!(
        json!([
            finding["id"],
            finding["file"],
            finding["line"],
            finding["in_tree"],
            finding["resolution"],
            finding["reason"]
        ]),
        json!(["F2", "app.txt", 3, true, "applied", "mended"])
    );
    assert_eq!(finding["cited_by"].as_array().unwrap().len(), 4);
    assert!(file_at(&seat["return"]).contains("has a bug"));
    assert_eq!(project.calls().len(), 9);
}

#[test]
fn reviewers_who_answer_in_prose_go_through_the_same_loop() {
    let project = Project::new();
    let record = project.agent("in_prose; honest").json(&[], 0);
    let finding = &record["rounds"][0]["reviewers"][0]["findings"][0];
    assert_eq!(
        json!([finding["line"], finding["severity"], finding["resolution"]]),
        json!([3, null, "applied"])
    );
    assert_eq!(project.read("app.txt"), "one\ntwo\nthree\nfour\n");
    assert_eq!(project.calls().len(), 9);
}

#[test]
fn one_failing_reviewer_fails_the_round_and_only_a_split_is_a_disagreement() {
    let project = Project::new();
    project.agent("is ruthless-reviewer 0 && pass; is security-reviewer 0 && echo 'Verdict: BLOCK' && exit; fail");
    let round = &project.json(&["--no-fix"], 1)["rounds"][0];
    assert_eq!(round["disagreements"], json!(["ruthless-reviewer"]));
    assert_eq!(round["fix"], Value::Null);
}

#[test]
fn reviewers_run_side_by_side_up_to_sub_agents() {
    let project = Project::new();
    // Each waits for a partner, so one at a time would never end; a third at once would show in the count.
    project.agent(
        "mkdir -p $T/in; touch $T/in/$$; ls $T/in | wc -l >> $T/at-once; touch $T/$ROLE.$INDEX
         wait_for $ROLE.$((1 - INDEX)); rm $T/in/$$; pass",
    );
    project.run(&["--sub-agents", "2"]).code(0);
    let counts = std::fs::read_to_string(project.top.join("at-once")).unwrap();
    assert_eq!(counts.lines().map(|count| count.trim().parse::<u32>().unwrap()).max(), Some(2));
}

#[test]
fn an_unreadable_return_is_asked_for_once_more_with_what_was_wrong() {
    let project = Project::new();
    project.agent("is ruthless-reviewer 1 && once x && echo 'LGTM, I guess' && exit; pass");
    project.run(&[]).code(0);
    assert_eq!(project.calls().len(), 5);
    let again = project.brief("ruthless-reviewer", 1, 1);
    assert!(again.contains("could not be used"));
    assert!(again.contains("LGTM, I guess"));
}

#[test]
fn a_missing_verdict_keeps_the_round_open_and_only_that_seat_is_asked_again() {
    let project = Project::new();
    project.agent(&format!("is security-reviewer 1 && echo 'some rubbish' && exit; {HONEST}"));
    project.run(&[]).code(4).prints("some rubbish").prints("no verdict from 1 reviewer");
    let record = project.record();
    let round = &record["rounds"][0];
    assert_eq!(
        json!([record["status"], round["passed"], round["fix"]]),
        json!(["unfinished", null, null])
    );
    assert_eq!(round["reviewers"][3]["verdict"], Value::Null);
    assert_eq!(file_at(&round["reviewers"][3]["return"]), "some rubbish\n");
    assert_eq!(project.calls().len(), 5);

    project.agent(HONEST).run(&[]).code(0);
    assert_eq!(project.calls().len(), 5 + 1 + 1 + 4);
}

#[test]
fn a_pass_from_an_agent_that_exits_badly_is_no_verdict() {
    let project = Project::new();
    project.agent(
        "is ruthless-reviewer 0 && echo 'Verdict: SHIP' && echo 'out of quota' >&2 && exit 7; pass",
    );
    project.run(&[]).code(4).prints("out of quota");
}

#[test]
fn a_judged_head_is_not_paid_for_twice() {
    let project = Project::new();
    let first = project.json(&[], 0);
    assert_eq!(project.json(&["--sub-agents", "1"], 0)["run"], first["run"]);
    assert_eq!(project.calls().len(), 9);
    assert_ne!(project.json(&["--again"], 0)["run"], first["run"]);
    project.run(&["--reviewers", "top"]).code(0);
    assert_eq!(project.calls().len(), 9 + 4 + 2);
}

#[test]
fn ceilings_leave_the_run_resumable_with_a_higher_one() {
    let project = Project::new();
    project.run(&["--max-calls", "3"]).code(4).prints("--max-calls");
    assert_eq!(project.calls().len(), 3);
    project.run(&[]).code(4);
    assert_eq!(project.calls().len(), 3);
    let record = project.json(&["--max-calls", "9"], 0);
    assert_eq!(
        json!([record["pace"]["max_calls"]["value"], record["pace"]["max_calls"]["layer"]]),
        json!([9, "flag"])
    );
    assert_eq!(project.calls().len(), 9);
}

#[test]
fn control_characters_from_a_model_never_reach_the_terminal() {
    let project = Project::new();
    project.agent(r#"in_prose; fail "app.txt:3 $(printf 'a\033]0;title\007b\302\233c\rd')""#);
    for args in [&["--no-fix"][..], &["status"], &["status", "--json"]] {
        let ran = Ran::of(project.command(args).env("CLICOLOR_FORCE", "1"));
        ran.prints("title").omits("\u{1b}]").omits("\u{7}").omits("\u{9b}").omits("\r");
    }
}

#[test]
fn the_repository_can_be_named_from_outside() {
    let project = Project::new();
    project.agent("pass").run(&[]).code(0);
    let mut status = project.command(&["-C", "repo", "status", "--json"]);
    assert_eq!(Ran::of(status.current_dir(&project.top)).code(0).json()["status"], "passed");
}
