//! Fix rounds: what the fixer gets, what is made of its report, and when the loop gives up.

use serde_json::{Value, json};

use crate::harness::{HONEST, Project};

const ONE: [&str; 2] = ["--reviewers", "middle"];

fn findings(record: &Value, round: usize) -> &Value {
    &record["rounds"][round]["reviewers"][0]["findings"]
}

#[test]
fn the_fixer_gets_minor_findings_apart_and_silence_is_unknown() {
    let project = Project::new();
    project.agent(
        r"is fixer && echo x >> app.txt && printf 'F1: applied - done\nF2: rejected - fine as it is\n' && exit
          [ $ROUND = 2 ] && pass
          is security-reviewer && typed pass 'low:app.txt:4:a mere quibble'
          fail 'app.txt:1 first' 'app.txt:2 second' 'gone.txt:9 third' 'The migration is missing'",
    );
    let record = project.json(&ONE, 0);
    let outcomes: Vec<_> = findings(&record, 0)
        .as_array()
        .unwrap()
        .iter()
        .map(|found| json!([found["resolution"], found["in_tree"]]))
        .collect();
    assert_eq!(json!(outcomes), json!([["applied", true], ["rejected", true], ["unknown", false]]));
    let brief = project.brief("fixer", 0, 1);
    assert!(brief.contains("F3 at gone.txt:9"));
    assert!(brief.contains("The migration is missing"));
    assert!(brief.split_once("## Minor findings").unwrap().1.contains("quibble"));
}

#[test]
fn a_repeat_is_known_after_its_line_has_moved() {
    let project = Project::new();
    project.agent(
        r#"is fixer && { printf 'a\nb\nc\nd\ne\nf\n' | cat - app.txt > new && mv new app.txt; answer 'applied - tried'; }
           is security-reviewer && pass
           [ $ROUND = 1 ] && fail 'app.txt:3 has a bug'
           fail 'app.txt:9 still has a bug' 'app.txt:3 has a bug'"#,
    );
    let record = project.json(&["--reviewers", "middle", "--fix-rounds", "1"], 1);
    assert_eq!(
        json!([findings(&record, 1)[0]["repeat_of"], findings(&record, 1)[1]["repeat_of"]]),
        json!(["F1", null])
    );
}

#[test]
fn at_the_limit_the_run_fails_and_fix_grants_more() {
    let project = Project::new();
    let start = project.rev("HEAD");
    project.agent(&format!("is fixer && [ $ROUND -lt 2 ] && echo $ROUND >> app.txt && answer 'applied - tried'; {HONEST}"));
    project
        .run(&["--fix-rounds", "1"])
        .code(1)
        .prints("1 blocking finding")
        .prints("git merge --ff-only implement/")
        .prints("implement fix");
    assert_eq!(project.rev("HEAD"), start);
    assert_eq!(project.calls().len(), 9);
    project.run(&["--fix-rounds", "1"]).code(1);
    project.run(&["fix"]).code(0);
    assert_eq!(project.calls().len(), 14);
    assert_eq!(project.rev("HEAD~2"), start);
    project.refused(&["fix"], "state");
}

#[test]
fn fix_starts_from_the_findings_of_a_review_only_run() {
    for command in [&["fix"][..], &[]] {
        let project = Project::new();
        project.run(&["--no-fix"]).code(1);
        project.run(command).code(0);
        assert_eq!(project.calls().len(), 9);
    }
}

#[test]
fn land_looks_at_the_branch_and_not_at_the_record() {
    let project = Project::new();
    project.run(&[]).code(0);
    let passed = project.rev("HEAD");
    project.git(&["reset", "-q", "--hard", "HEAD~1"]);
    project.run(&["land"]).code(0);
    assert_eq!(project.rev("HEAD"), passed);
}

#[test]
fn a_pass_is_not_repeated_once_its_commit_has_failed() {
    let project = Project::new();
    project.agent("pass").run(&[]).code(0);
    project.agent("fail").run(&["--head", &project.rev("HEAD"), "--again"]).code(1);
    project.run(&["--no-fix"]).code(1);
}

#[test]
fn a_task_that_passed_is_not_reviewed_again() {
    let project = Project::new();
    project.agent("is implementer && echo new > new.txt; pass");
    project.run(&["--task", "Add new.txt"]).code(0);
    project.run(&[]).code(0).says("no call was made");
    assert_eq!(project.calls().len(), 5);
}

#[test]
fn a_standoff_stops_early_and_shows_both_sides() {
    let project = Project::new();
    project.agent(
        "is fixer && answer 'rejected - the caller checks it'; fail 'app.txt:3 can be null'",
    );
    project
        .run(&ONE)
        .code(1)
        .prints("NEEDS HUMAN REVIEW")
        .prints("can be null")
        .prints("the caller checks it");
    assert_eq!(project.calls().len(), 5);
    project.agent(HONEST).run(&["fix"]).code(0);
}

#[test]
fn a_fix_that_restores_a_failed_tree_is_not_reviewed_again() {
    let project = Project::new();
    project.agent("is fixer && { if [ -e flip ]; then rm flip; else touch flip; fi; answer 'applied - flipped'; }; fail 'app.txt:3 no'");
    let record = project.json(&["--reviewers", "middle", "--fix-rounds", "9"], 1);
    assert_eq!(record["stop"]["cause"], "cycle");
    assert_eq!(project.calls().len(), 6);
}

#[test]
fn a_fixer_that_fails_spends_no_round_and_its_half_fix_is_kept_aside() {
    let project = Project::new();
    project.agent(&format!("is fixer && once x && echo half > half.txt && exit 1; {HONEST}"));
    project.run(&[]).code(4).prints("unfinished.patch");
    assert_eq!(project.json(&[], 0)["rounds"].as_array().unwrap().len(), 2);
    assert_eq!(project.git(&["ls-files"]), "app.txt");
}

#[test]
fn a_fixer_that_undoes_the_whole_change_does_not_pass() {
    let project = Project::new();
    project.agent(&format!(
        "is fixer && git show main:app.txt > app.txt && answer 'applied - removed'; {HONEST}"
    ));
    project.run(&[]).code(1).prints("nothing is left to review");
}

#[test]
fn landing_never_overwrites_the_users_files() {
    for (ignore, path) in [("", "app.txt"), ("", "new.txt"), ("new.txt", "new.txt")] {
        let project = Project::new();
        let start = project.rev("HEAD");
        project.git(&["config", "merge.autoStash", "true"]);
        project.agent(&format!(
            "is fixer && echo theirs > new.txt
             [ $ROUND = 2 ] && echo mine > $T/repo/{path} && echo '{ignore}' > $T/repo/.git/info/exclude; {HONEST}"
        ));
        project.run(&[]).code(4).prints("implement land");
        assert_eq!(project.rev("HEAD"), start.clone());
        assert_eq!(project.read(path), "mine\n");
        project.run(&["land"]).code(4);
        std::fs::remove_file(project.repo.join(path)).unwrap();
        project.git(&["checkout", "--", "."]);
        project.run(&["land"]).code(0);
        assert_eq!(project.rev("HEAD~1"), start);
    }
}

#[test]
fn unrelated_uncommitted_work_is_named_and_left_alone() {
    let project = Project::new();
    project.write("notes.txt", "mine").run(&[]).code(0).says("notes.txt");
    assert_eq!(project.git(&["status", "--short"]), "?? notes.txt");
}

#[test]
fn a_branch_that_moves_during_the_run_is_never_passed_or_overwritten() {
    for (moves, fixes) in
        [("commit -q --allow-empty -m More", true), ("commit -q --amend -m Other", false)]
    {
        let project = Project::new();
        project.agent(&format!(
            "once x && git -C $T/repo {moves}; {}",
            if fixes { HONEST } else { "pass" }
        ));
        let ran = project.run(&[]).code(4).prints("the branch has since moved");
        assert_eq!(ran.stdout.contains("git cherry-pick"), fixes);
        assert!(project.read("app.txt").contains("BUG"));
        project.run(&["verify"]).code(1);
    }
}

#[test]
fn switching_branch_during_the_run_lands_on_the_reviewed_one() {
    let project = Project::new();
    project.agent(&format!("once x && git -C $T/repo checkout -q -b other; {HONEST}"));
    let record = project.json(&[], 0);
    assert_eq!(
        json!([project.rev("feature"), project.rev("HEAD")]),
        json!([record["head"], record["start_head"]])
    );
    assert_eq!(project.git(&["status", "--short"]), "");
}

#[test]
fn clean_removes_the_checkout_and_landed_branches_only() {
    let project = Project::new();
    project.run(&[]).code(0);
    project.commit("app.txt", "a BUG\n");
    project.agent("is fixer && echo x >> app.txt && answer applied; fail 'app.txt:1 no'");
    let failed = project.json(&["--fix-rounds", "1"], 1);
    let checkouts =
        || project.top.join("home/.local/state/abcd/checkouts").read_dir().unwrap().count();
    assert_eq!(checkouts(), 1);
    project.run(&["clean"]).code(0).prints("have not landed");
    assert_eq!(checkouts(), 0);
    let left = project.git(&["branch", "--list", "--format=%(refname:short)", "implement/*"]);
    assert_eq!(left, format!("implement/{}", failed["run"].as_str().unwrap()));
    assert_eq!(project.json(&["status", "--all"], 0)["runs"].as_array().unwrap().len(), 2);
    project.agent(HONEST).run(&["fix"]).code(0);
}

#[test]
fn a_task_is_written_first_then_reviewed_and_only_once() {
    let project = Project::new();
    project.git(&["checkout", "-q", "main"]);
    project.agent("is implementer && echo hello > hello.txt && exit; pass");
    project.run(&["--task", "Add a greeting"]).code(0);
    assert_eq!(project.read("hello.txt"), "hello\n");
    assert_eq!(project.git(&["log", "-1", "--format=%s"]), "Add a greeting");
    let brief = project.brief("ruthless-reviewer", 0, 1);
    assert!(brief.contains("Add a greeting"));
    assert!(brief.contains("+hello"));
    project.run(&["--task", "Add a greeting"]).code(0);
    assert_eq!(project.calls().len(), 5);

    project.agent("echo 'I could not'").run(&["--task", "Do more"]).code(1).prints("I could not");
    assert_eq!(project.calls().len(), 6);
}

#[test]
fn edits_that_keep_a_fix_from_landing_are_named() {
    let project = Project::new();
    project.run(&["--no-land"]).code(4);
    project.write("app.txt", "mine\n").run(&["land"]).prints("uncommitted edits to app.txt");
    assert_eq!(project.read("app.txt"), "mine\n");
}
