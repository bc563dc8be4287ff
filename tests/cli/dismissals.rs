//! `dismiss`: what it lifts, here and later, and what it never does.

use crate::children::start;
use crate::harness::{Project, Ran};

const FALSE_ALARM: &str = "medium:app.txt:3:The counter can overflow";

/// Has the first reviewer fail with these findings, and the others pass.
fn raising(project: &Project, findings: &[&str]) {
    let findings: String = findings.iter().map(|finding| format!(" '{finding}'")).collect();
    project.agent(&format!("is ruthless-reviewer 0 && typed fail{findings}; pass"));
}

/// The branch has passed, by a dismissal of [`FALSE_ALARM`].
fn dismissed() -> Project {
    let project = Project::new();
    raising(&project, &[FALSE_ALARM]);
    project.run(&["--no-fix"]).code(1).prints("implement dismiss F1 --reason");
    assert_eq!(project.count_calls(&["dismiss", "F1", "--reason", "It is bounded."], 0), 0);
    project
}

#[test]
fn a_dismissal_that_is_taken_back_during_a_round_does_not_pass_it() {
    let project = Project::new();
    project.git(&["worktree", "add", "-q", "--detach", "../other"]);
    raising(&project, &[FALSE_ALARM]);
    project.run(&["-C", "../other", "--no-fix"]).code(1);
    let dismiss = ["-C", "../other", "dismiss", "F1", "--reason", "Bounded."];
    project.run(&dismiss).code(0);
    project.agent(&format!(
        r#"is ruthless-reviewer 0 || pass
        env -u IMPLEMENT_RUN implement -C "$T/other" dismiss F1 --undo >&2
        typed fail '{FALSE_ALARM}'"#
    ));
    Ran::of(&mut project.shell("implement --again --no-fix"))
        .code(1)
        .prints("approvals do not count");
    assert_eq!(project.verify_status(&[]), "failed");
}

#[test]
fn dismissing_all_that_blocks_passes_the_round_and_every_output_says_so() {
    let project = dismissed();
    let record = project.record();
    let seat = &record["rounds"][0]["reviewers"][0];
    assert_eq!(
        [&record["status"], &seat["verdict"], &seat["findings"][0]["dismissed"]["reason"]],
        ["passed", "FIX FIRST", "It is bounded."]
    );
    for command in [
        "status",
        "verify",
        "record --format markdown",
        "record --format html",
        "record --format sarif",
    ] {
        let args: Vec<&str> = command.split(' ').collect();
        project.run(&args).code(0).prints("1 finding dismissed by Tester");
    }
    assert_eq!(project.verify_status(&["--strict"]), "partial");
    assert_eq!(project.reword("Two").count_calls(&[], 0), 0);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn a_dismissal_follows_its_lines_to_later_runs_and_other_branches() {
    let project = dismissed();
    project.squash().git(&["checkout", "-q", "-b", "other"]);
    project.git(&["reflog", "expire", "--expire=now", "--all"]);
    project.git(&["gc", "-q", "--prune=now"]);
    project.commit("app.txt", "new\nnew\none\ntwo\nthree BUG\nfour\n");
    raising(&project, &["low:app.txt:5:the counter can overflow."]);
    assert_eq!(project.count_calls(&[], 0), 4);
    let brief = project.brief("security-reviewer", 1, 1);
    assert!(brief.contains("D1 at app.txt:5"));
    assert!(brief.contains("It is bounded."));
    project.git(&["mv", "app.txt", "moved.txt"]);
    project.git(&["commit", "-q", "-m", "Move"]);
    project.agent(r#"echo '{"findings": [{"file": "moved.txt", "line": 5, "severity": "medium", "title": "Wraps", "repeat_of": "D1"}], "verdict": "fail"}'"#);
    assert_eq!(project.count_calls(&[], 0), 4);
    assert_eq!(project.json(&["dismiss", "--list"], 0)["dismissals"][0]["file"], "moved.txt");
}

#[test]
fn another_defect_a_graver_one_or_changed_code_blocks() {
    for (text, finding) in [
        ("one\ntwo\nthree BUG\nfour\nmore\n", "medium:app.txt:3:The counter can underflow"),
        ("one\ntwo\nthree BUG\nfour\nmore\n", "high:app.txt:3:The counter can overflow"),
        ("one\ntwo\nthree BUG\nfour\nthree BUG\n", "medium:app.txt:5:The counter can overflow"),
        ("one\ntwo\nthree BUGS\nfour\n", FALSE_ALARM),
    ] {
        let project = dismissed();
        project.commit("app.txt", text);
        raising(&project, &[finding]);
        project.run(&["--no-fix"]).code(1);
        assert_eq!(
            project.brief("ruthless-reviewer", 0, 1).contains("It is bounded."),
            finding != FALSE_ALARM
        );
    }
}

#[test]
fn taking_a_dismissal_back_fails_every_pass_that_needed_it() {
    let project = dismissed();
    let first = project.rev("HEAD");
    project.commit("b.txt", "b\n");
    project.run(&[]).code(0);
    assert_eq!(project.json(&["dismiss", "F1", "--undo"], 0)["status"], "failed");
    assert_eq!(
        [project.verify_status(&[]), project.verify_status(&[&first])],
        ["failed", "failed"]
    );
    project.refused(&["dismiss", "D1", "--undo"], "usage");
    project.git(&["checkout", "-q", "-b", "back", &first]);
    assert_eq!(project.count_calls(&["--no-fix"], 1), 0);
    project.run(&["dismiss", "F1", "--reason", "after all"]).code(0);
    assert_eq!(project.verify_status(&[]), "passed");
    project.git(&["checkout", "-q", "feature"]);
    assert_eq!(project.count_calls(&["--no-fix"], 0), 0);
}

#[test]
fn an_objection_is_dismissed_for_its_change_only() {
    let project = Project::new();
    project
        .agent("is ruthless-reviewer 0 && fail 'The design is wrong.'; pass")
        .run(&["--no-fix"])
        .code(1)
        .prints("O1  medium");
    assert_eq!(
        project.json(&["dismiss", "O1", "--reason", "It is agreed."], 0)["status"],
        "passed"
    );
    project.run(&["--again"]).code(0);
    project.commit("b.txt", "b\n");
    project.run(&["--no-fix"]).code(1);
}

#[test]
fn two_dismissals_at_once_both_hold() {
    let project = Project::new();
    raising(&project, &[FALSE_ALARM, "high:app.txt:1:Leaks memory"]);
    project.run(&["--no-fix"]).code(1);
    let running =
        ["F1", "F2"].map(|id| start(&mut project.command(&["dismiss", id, "--reason", "no"])));
    for mut dismissal in running {
        assert!(dismissal.wait().unwrap().success());
    }
    assert_eq!(project.json(&["dismiss", "--list"], 0)["dismissals"].as_array().unwrap().len(), 2);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn a_dismissal_makes_no_pass_of_a_missing_verdict_a_changed_checkout_or_another_runs_failure() {
    let project = Project::new();
    project.agent("is ruthless-reviewer 0 && fail 'app.txt:3 no'; exit 1").run(&[]).code(4);
    assert!(
        project.refused(&["dismiss", "F1", "--reason", "x"], "usage").contains("finish the round")
    );
    project
        .agent("is ruthless-reviewer 0 && echo x > app.txt && fail 'app.txt:3 no'; pass")
        .run(&["--no-fix", "--again"])
        .code(1);
    assert_eq!(project.json(&["dismiss", "F1", "--reason", "x"], 0)["status"], "unfinished");
    assert_eq!(project.verify_status(&[]), "failed");
    assert_eq!(project.agent("pass").count_calls(&[], 0), 4);

    let first = project.agent("fail 'app.txt:1 one'").json(&["--no-fix", "--again"], 1);
    project.agent("fail 'app.txt:2 two'").run(&["--no-fix", "--again"]).code(1);
    project.run(&["dismiss", "F1", "--reason", "x", "--run", first["run"].as_str().unwrap()]);
    assert_eq!(project.verify_status(&[]), "failed");
}

#[test]
fn a_runs_agents_cannot_dismiss_and_step_does_not_offer_it() {
    let project = Project::new();
    project.run(&["--no-fix"]).code(1);
    Ran::of(project.command(&["dismiss", "F1", "--reason", "x"]).env("IMPLEMENT_RUN", "other"))
        .code(3);
    project.run(&["mark", "F1", "false"]).code(0).prints("implement dismiss F1");
    project.run(&["step", "--no-fix", "--again"]).code(0);
    let refusal = project.refused(&["dismiss", "F1", "--reason", "x"], "state");
    assert!(refusal.contains("the ruthless-reviewer is still working"), "{refusal}");
    while let Some(entry) = project.run(&["step", "--brief"]).json()["awaiting"].get(0) {
        let path = entry["return"].as_str().unwrap();
        std::fs::write(path, "- app.txt:3 no\n\nFIX FIRST\n").unwrap();
        project.run(&["receipt", path]).code(0);
    }
    project.run(&["step"]).code(1).omits("dismiss").omits("override");
}

#[test]
fn a_pass_by_dismissal_replaces_its_shared_failure_and_the_other_way_round() {
    let mut project = Project::new();
    project
        .commit_on_main(".abcd/allowed_signers", &project.sign_as("alice"))
        .with_origin()
        .push("feature")
        .code(0);
    raising(&project, &[FALSE_ALARM]);
    let laptop = project.repo.clone();
    for (command, expected) in [
        (&["--no-fix"][..], "failed"),
        (&["dismiss", "F1", "--reason", "x"], "passed"),
        (&["dismiss", "F1", "--undo"], "failed"),
    ] {
        project.repo = laptop.clone();
        project.run(command);
        project.run(&["share"]).code(0);
        project.enter_clone(&["-b", "feature"]);
        assert_eq!(project.verify_status(&["--shared"]), expected);
    }
}

#[test]
fn rulings_of_version_1_are_read_and_newer_or_damaged_ones_are_left_alone() {
    let project = Project::new();
    let file = ".git/abcd/rulings.json";
    for text in ["{", r#"{"version": 2}"#] {
        assert!(project.write(file, text).refused(&[], "state").contains("rulings.json"));
    }
    project.write(file, include_str!("../fixtures/rulings/v1.json"));
    raising(&project, &[FALSE_ALARM]);
    project.run(&[]).code(0);
    assert!(project.brief("ruthless-reviewer", 0, 1).contains("answered: Only we call it."));
}

#[test]
fn one_dismissal_lifts_one_finding_of_each_seat_and_is_taken_back_for_all() {
    let project = Project::new();
    project.agent("typed fail 'high:app.txt:3:Missing input validation' 'high:app.txt:3:Missing path input validation'");
    project.run(&["--no-fix"]).code(1);
    project.run(&["dismiss", "F1", "F3", "--reason", "x"]).code(0).prints("1 blocking finding");
    project.run(&["dismiss", "F1", "--undo"]).code(0).prints("2 blocking findings");
}

#[test]
fn a_ruling_counts_also_while_a_fix_is_unfinished_and_from_another_branch() {
    let project = Project::new();
    let run = project.agent("is fixer && exit 1; fail 'app.txt:3 no'").json(&[], 4);
    assert_eq!(project.json(&["dismiss", "F1", "--reason", "x"], 0)["status"], "passed");
    project.git(&["checkout", "-q", "main"]);
    project.run(&["dismiss", "D1", "--undo"]).code(0);
    project.git(&["checkout", "-q", "feature"]);
    project.run(&["--run", run["run"].as_str().unwrap()]).code(2).says("taken back");
    project.run(&["wait"]).code(2);
}

#[test]
fn a_finding_in_nearly_the_same_words_is_another_defect() {
    let from_the_body = "from the request body is passed to the SQL query without any validation";
    let pairs = [
        [(format!("user_id {from_the_body}"), "A"), (format!("order_by {from_the_body}"), "B")],
        [("The list is empty on retry".into(), ""), ("The list is not empty on retry".into(), "")],
        [
            ("Input is not validated".into(), "The id"),
            ("Input is not validated".into(), "The name"),
        ],
    ];
    for [dismissed, other] in pairs {
        let project = Project::new();
        let raise = |(title, scenario): &(String, &str)| {
            let finding = serde_json::json!({
                "severity": "high", "file": "app.txt", "line": 3, "title": title, "scenario": scenario
            });
            project.agent(&format!(
                r#"is ruthless-reviewer 0 || pass; echo '{{"findings": [{finding}], "verdict": "fail"}}'"#
            ));
        };
        raise(&dismissed);
        project.run(&["--no-fix"]).code(1);
        project.run(&["dismiss", "F1", "--reason", "It is checked."]).code(0);
        project.run(&["--no-fix", "--again"]).code(0);
        raise(&other);
        project.run(&["--no-fix", "--again"]).code(1);
    }
}

#[test]
fn an_agent_of_a_run_does_nothing_in_the_users_name() {
    let project = Project::new();
    project.with_origin().sign_as("tester");
    raising(&project, &[FALSE_ALARM]);
    project.run(&["--no-fix"]).code(1);
    project.settings("[review]\nchecks = ['true']");
    let before = project.stored();
    let acts: [&[&str]; 6] = [
        &["override", "--reason", "Fine."],
        &["mark", "F1", "false"],
        &["share"],
        &["land"],
        &["publish", "--pr", "1"],
        &["--again", "--trust-checks"],
    ];
    for act in acts {
        let mut as_an_agent = project.command(act);
        as_an_agent.env("IMPLEMENT_RUN", "20260101-000000-abcd");
        Ran::of(&mut as_an_agent).code(3).says("only a person can");
    }
    assert_eq!(project.stored(), before);
}

#[test]
fn a_thousand_findings_are_dismissed_with_one_look_at_the_repository() {
    let project = Project::new();
    let finding = |n| serde_json::json!({"severity": "high", "file": "app.txt", "line": 3, "title": format!("Defect {n}")});
    let findings: Vec<_> = (1..=1000).map(finding).collect();
    project.write(
        "../answer",
        serde_json::json!({"findings": findings, "verdict": "fail"}).to_string(),
    );
    project.agent("is ruthless-reviewer 0 || pass; cat $T/answer");
    project.run(&["--no-fix"]).code(1);
    let ids = (1..=1000).map(|n| format!("F{n}"));
    let ran = Ran::of(project.command(&["-v", "dismiss", "--reason", "No."]).args(ids)).code(0);
    assert!(ran.stderr.lines().count() < 200, "{}", ran.stderr);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn an_override_of_a_commit_that_git_has_collected_says_what_to_type() {
    let project = Project::new();
    project.run(&["--no-fix"]).code(1);
    project.reword("Another message");
    project.git(&["reflog", "expire", "--expire=now", "--all"]);
    project.git(&["gc", "-q", "--prune=now"]);
    assert!(
        project.refused(&["override", "--reason", "Fine."], "state").contains("implement --no-fix")
    );
    assert_eq!(project.count_calls(&["--no-fix"], 1), 0);
    project.run(&["override", "--reason", "Fine."]).code(0);
}
