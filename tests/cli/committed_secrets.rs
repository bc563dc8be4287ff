//! A secret in any commit of the range blocks, until the commit is rewritten or a person dismisses it.

use crate::harness::{Project, Ran};

const TOKEN: &str = "dpl_0123456789abcdefXYZ";

/// A branch that reviewers pass.
fn clean_branch() -> Project {
    let project = Project::new();
    project.agent("pass");
    project
}

fn add_and_remove_a_secret_file(project: &Project) {
    project.commit(".env", "PASSWORD=correct-horse-1\n");
    project.git(&["rm", "-q", ".env"]);
    project.git(&["commit", "-q", "-m", "Remove the secret"]);
}

fn run_with_token(project: &Project, args: &[&str]) -> Ran {
    Ran::of(project.command(args).env("DEPLOY_TOKEN", TOKEN)).omits(TOKEN)
}

#[test]
fn a_secret_file_that_a_later_commit_removes_blocks_until_the_history_is_rewritten() {
    let project = clean_branch();
    project.with_origin().run(&["hook", "install"]).code(0);
    add_and_remove_a_secret_file(&project);
    project.run(&[]).code(1).prints("O1: Commit").prints("adds .env").prints("git rebase -i");
    assert_eq!(project.calls().len(), 4, "reviewers are asked, and no fixer");
    assert_eq!(project.record()["stop"]["cause"], "secret");
    for format in ["markdown", "html", "sarif"] {
        project.run(&["record", "--format", format]).prints("named like a secret");
    }
    assert_eq!(project.verify_status(&[]), "failed");
    project.push("feature").code(1).prints(".env");
    assert!(project.refused(&["fix", "O1"], "usage").contains("rewrite"));

    project.squash();
    assert_eq!(project.count_calls(&[], 0), 0);
    assert_eq!(project.verify_status(&["--strict"]), "passed");
    project.push("feature").code(0);
}

#[test]
fn a_pass_is_not_carried_to_commits_that_hide_a_secret() {
    let project = clean_branch();
    project.run(&[]).code(0);
    add_and_remove_a_secret_file(&project);
    assert_eq!(project.verify_status(&["--carry"]), "failed");
    assert_eq!(project.count_calls(&[], 1), 0);
}

#[test]
fn a_range_that_changes_nothing_in_the_end_is_still_looked_at() {
    let project = clean_branch();
    project.git(&["reset", "-q", "--hard", "main"]);
    add_and_remove_a_secret_file(&project);
    assert_eq!(project.verify_status(&[]), "failed");
}

#[test]
fn a_dismissal_holds_for_that_content_only_and_can_be_taken_back() {
    let project = clean_branch();
    project.commit("test.pem", "a certificate for tests\n");
    project.run(&[]).code(1);
    assert_eq!(project.count_calls(&["dismiss", "O1", "--reason", "It is for tests."], 0), 0);
    assert_eq!(project.verify_status(&[]), "passed");
    assert_eq!(project.verify_status(&["--strict"]), "partial");

    project.commit("notes.txt", "more\n");
    project.run(&[]).code(0).prints("1 finding dismissed");
    project.run(&["dismiss", "D1", "--undo"]).code(0);
    assert_eq!(project.verify_status(&[]), "failed");
    project.run(&["dismiss", "O1", "--reason", "It is for tests."]).code(0);

    project.git(&["checkout", "-q", "-b", "other", "main"]);
    project.commit("test.pem", "a real key\n");
    project.run(&[]).code(1);
}

#[test]
fn findings_go_to_the_fixer_once_the_secret_is_out_of_the_way() {
    let project = Project::new();
    add_and_remove_a_secret_file(&project);
    assert_eq!(project.count_calls(&[], 1), 4);
    project.squash();
    assert_eq!(project.count_calls(&[], 0), 5);
    assert!(!project.brief("fixer", 0, 1).contains("would publish"));
}

#[test]
fn an_override_accepts_a_secret_on_the_record() {
    let project = clean_branch();
    project.commit("test.pem", "a certificate for tests\n");
    project.run(&[]).code(1);
    project.run(&["override", "--reason", "It is for tests."]).code(0);
    assert_eq!(project.verify_status(&[]), "overridden");
}

#[test]
fn a_secret_file_that_the_base_has_may_be_edited_moved_and_merged() {
    let project = clean_branch();
    project.commit_on_main("a.pem", "one\n");
    project.git(&["merge", "-q", "--no-edit", "main"]);
    project.commit("a.pem", "two\n");
    project.git(&["mv", "a.pem", "b.pem"]);
    project.git(&["commit", "-q", "-m", "Move"]);
    project.run(&[]).code(0).says("named like secrets: a.pem, b.pem");
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn the_value_of_a_secret_variable_blocks_in_any_file_and_in_a_message() {
    for place in ["deploy.sh", "excluded.bin", "the message"] {
        let project = clean_branch();
        project.settings("[review]\nexclude = ['*.bin']");
        if place == "the message" {
            project.reword(&format!("Try with {TOKEN}"));
        } else {
            project.commit(place, format!("token={TOKEN}\n"));
            project.commit(place, "token=\n");
        }
        run_with_token(&project, &[]).code(1).prints("the value of DEPLOY_TOKEN");
        run_with_token(&project, &["verify"]).code(1);
    }
}

#[test]
fn a_pass_that_did_not_know_the_variable_does_not_answer_for_it() {
    let project = clean_branch();
    project.commit("deploy.sh", format!("token={TOKEN}\n"));
    project.run(&[]).code(0);
    run_with_token(&project, &["verify"]).code(1).prints("DEPLOY_TOKEN");
    run_with_token(&project, &[]).code(1).prints("O1");
    assert_eq!(project.calls().len(), 4);
}

#[test]
fn a_known_value_that_the_base_has_already_only_warns() {
    let project = clean_branch();
    project.commit_on_main("old.sh", &format!("token={TOKEN}\n"));
    project.git(&["rebase", "-q", "main"]);
    project.commit("new.sh", format!("token={TOKEN}\n"));
    run_with_token(&project, &[]).code(0).says("puts the secret [DEPLOY_TOKEN] into new.sh");
}

#[test]
fn an_objection_outlives_its_variable_here_and_in_ci() {
    let project = clean_branch();
    let signer = project.sign_as("tester");
    project.commit_on_main(".abcd/allowed_signers", &signer);
    project.git(&["rebase", "-q", "main"]);
    project.with_origin().run(&[]).code(0);
    project.commit("deploy.sh", TOKEN);
    project.git(&["rm", "-q", "deploy.sh"]);
    project.git(&["commit", "-q", "-m", "Remove the token"]);
    run_with_token(&project, &[]).code(1);
    assert_eq!(project.verify_status(&["--carry"]), "failed");

    project.run(&["share"]).code(0).prints("1 failed");
    std::fs::rename(project.repo.join(".git/abcd"), project.top.join("aside")).unwrap();
    assert_eq!(project.verify_status(&["--shared"]), "failed");
    let _ = std::fs::remove_dir_all(project.repo.join(".git/abcd"));
    std::fs::rename(project.top.join("aside"), project.repo.join(".git/abcd")).unwrap();

    project.commit("notes.txt", "more\n");
    project.run(&[]).code(1).prints("an earlier review found");
}

#[test]
fn a_known_secret_that_a_later_commit_removes_still_warns() {
    let project = clean_branch();
    project.commit_on_main("prod.env", "KEY=placeholder\n");
    project.git(&["rebase", "-q", "main"]);
    project.write(".env", format!("STRIPE_KEY={TOKEN}\n"));
    for (path, harmless) in [("pay.py", "key = env\n"), ("prod.env", "KEY=placeholder\n")] {
        project.commit(path, format!("KEY={TOKEN}\n"));
        project.commit(path, harmless);
    }
    project
        .run(&[])
        .code(0)
        .says("puts the secret [STRIPE_KEY] into pay.py")
        .says("edits prod.env");
}

#[test]
fn what_publishes_nothing_new_does_not_block() {
    let project = clean_branch();
    project.commit_on_main("ca.pem", "a certificate\n");
    project.git(&["rebase", "-q", "main"]);
    project.git(&["rm", "-q", "ca.pem"]);
    project.git(&["commit", "-q", "-m", "Remove it"]);
    project.git(&["revert", "--no-edit", "HEAD"]);
    project.commit(".env", "\0GITCRYPT\0ciphertext");
    project.commit("README", "Log in at http://localhost:3000\n");
    Ran::of(project.command(&[]).env("AUTH_URL", "http://localhost:3000")).code(0);
}
