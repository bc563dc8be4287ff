//! What the loop's commands make of a pass that no longer holds.

use crate::harness::Project;

#[test]
fn fixes_that_were_reset_away_are_not_called_landed() {
    let project = Project::new();
    let with_bug = project.rev("HEAD");
    project.run(&[]).code(0);
    let fixed = project.rev("HEAD");
    // This deletes the fix branch, so the message below has to bring it back.
    project.run(&["clean"]).code(0);
    project.git(&["reset", "-q", "--hard", "HEAD~1"]);

    let calls = project.calls().len();
    project.run(&["--no-land"]).code(4).prints("the fixes wait on").omits("is now at");
    assert_eq!(project.rev("HEAD"), with_bug);
    let record = project.record();
    assert_eq!(record["landed"], false);
    assert_eq!(project.rev(&format!("implement/{}", record["run"].as_str().unwrap())), fixed);

    project.run(&[]).code(0).prints("is now at");
    assert_eq!(project.rev("HEAD"), fixed);
    assert_eq!(project.calls().len(), calls);
}

#[test]
fn a_pass_that_a_later_review_has_failed_can_be_overridden() {
    let project = Project::new();
    project.agent("pass").run(&[]).code(0);
    project.run(&["override", "--reason", "Not needed."]).code(2);

    project.git(&["worktree", "add", "-q", "--detach", "../other"]);
    project.agent("fail 'app.txt:3 has a bug'");
    project.run(&["-C", "../other", "--again", "--no-fix"]).code(1);
    assert_eq!(project.verify_status(&[]), "failed");

    project.run(&["override", "--reason", "The bug is known."]).code(0);
    assert_eq!(project.verify_status(&[]), "overridden");
}

#[test]
fn a_pass_whose_dismissal_was_taken_back_elsewhere_can_be_overridden() {
    let project = Project::new();
    project.agent("is ruthless-reviewer 0 && fail 'app.txt:3 has a bug'; pass");
    project.run(&["--no-fix"]).code(1);
    project.run(&["dismiss", "F1", "--reason", "It is harmless."]).code(0);

    project.git(&["worktree", "add", "-q", "--detach", "../other"]);
    project.run(&["-C", "../other", "dismiss", "D1", "--undo"]).code(0);
    assert_eq!(project.record()["status"], "passed");
    assert_eq!(project.verify_status(&[]), "failed");

    project.run(&["override", "--reason", "The bug is known."]).code(0);
    assert_eq!(project.verify_status(&[]), "overridden");
}
