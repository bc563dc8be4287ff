//! `share` and `verify --shared`, with real keys and a real remote.

use crate::harness::{Project, Ran};

const SIGNERS: &str = ".abcd/allowed_signers";

/// `main` lists Alice, whose branch has passed.
fn team() -> Project {
    let project = Project::new();
    let line = project.sign_as("alice").replacen(' ', " namespaces=\"git,abcd-verdict\" ", 1);
    project.commit_on_main(SIGNERS, &format!("\u{feff}# The team\r\n{}\r\n", line.trim()));
    project.policy("[review]\nchecks = ['test -d /tmp']").with_origin();
    project.agent("typed pass low:app.txt:3:PrivateWords").run(&["--trust-checks"]).code(0);
    project
}

/// Verifies the branch in a fresh clone.
fn in_ci(project: &mut Project) -> Ran {
    project.push("+feature").code(0);
    let laptop = project.repo.clone();
    project.enter_clone(&["-b", "feature"]);
    let ran = project.run(&["verify", "--shared", "--json"]);
    project.repo = laptop;
    ran
}

/// Replaces the one shared summary with what `script` makes of its files.
fn tamper(project: &Project, script: &str) {
    let script = format!(
        "cd ../origin; ref=$(git for-each-ref --format='%(refname)' refs/abcd); git worktree add -q --detach ../parcel $ref
        cd ../parcel; {script}; git commit -qam Changed; git update-ref $ref HEAD"
    );
    Ran::of(&mut project.shell(&script)).code(0);
}

#[test]
fn a_pass_travels_to_a_fresh_clone_without_its_words() {
    let mut project = team();
    in_ci(&mut project).code(1).prints("no shared summary");
    project.run(&["hook", "install"]).code(0);
    let reference = project.json(&["share"], 0)["ref"].as_str().unwrap().to_owned();
    assert_eq!(project.json(&["share"], 0)["ref"], reference);
    let summary = project.git(&["-C", "../origin", "show", &format!("{reference}:summary.json")]);
    assert!(summary.contains("stub/middle-1"));
    assert!(!summary.contains("PrivateWords"));
    assert!(!summary.contains("/tmp"));
    project.reword("Other words");
    assert_eq!(in_ci(&mut project).code(0).json()["signer"], "alice@example.com");
    assert_eq!(project.calls().len(), 4);
}

#[test]
fn an_incremental_pass_travels_with_what_it_builds_on() {
    let mut project = team();
    project.git(&["branch", "-m", "renamed"]);
    project.commit("b.txt", "b\n");
    assert!(project.json(&["--incremental"], 0)["since"].is_string());
    project.squash().git(&["checkout", "-q", "-b", "feature"]);
    project.run(&["share"]).code(0);
    assert_eq!(in_ci(&mut project).code(0).json()["runs"].as_array().unwrap().len(), 2);
}

#[test]
fn a_colleagues_later_failure_wins_and_both_can_share_at_once() {
    let mut project = team();
    let both = project.read(SIGNERS) + &project.sign_as("bob");
    project.commit_on_main(SIGNERS, &both).push("main").code(0);
    project.push("feature").code(0);
    project.sign_as("alice");
    let laptop = project.repo.clone();
    project.enter_clone(&["-b", "feature"]);
    project.sign_as("bob");
    project.agent("fail").run(&["--no-fix"]).code(1);
    let mut bobs = project.command(&["share"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    project.repo = laptop;
    project.run(&["share"]).code(0);
    assert!(bobs.wait().unwrap().success());
    in_ci(&mut project).code(1).prints("which bob@example.com shared");
    assert_eq!(
        [project.verify_status(&[]), project.verify_status(&["--shared"])],
        ["passed", "failed"]
    );
}

const SHARE_AGAIN: &str = "until you run `implement share` again";

/// Checks that the warning stands until the pass is shared again, which is done from `branch`.
fn assert_sharing_again_takes_it_back(project: &mut Project, branch: &str) {
    in_ci(project).code(0);
    project.run(&["doctor"]).says(SHARE_AGAIN);
    project.run(&["--dry-run"]).says(SHARE_AGAIN);
    project.git(&["checkout", "-q", branch]);
    project.run(&["share"]).code(0);
    project.git(&["checkout", "-q", "feature"]);
    assert_eq!(in_ci(project).code(1).json()["status"], "failed");
    project.run(&["doctor"]).omits(SHARE_AGAIN);
}

#[test]
fn a_shared_pass_that_then_fails_is_taken_back_from_any_branch() {
    for branch in ["feature", "main"] {
        let mut project = team();
        project.run(&["share"]).code(0);
        project.run(&["doctor"]).omits(SHARE_AGAIN);
        project.agent("fail 'app.txt:3 a bug'");
        project.run(&["--no-fix", "--again"]).code(1).says(SHARE_AGAIN);
        let repeated = project.run(&["--no-fix"]).code(1);
        assert_eq!(repeated.stderr.matches(SHARE_AGAIN).count(), 1);
        assert_sharing_again_takes_it_back(&mut project, branch);

        project.agent("pass").run(&["--again"]).code(0);
        project.run(&["share"]).code(0);
        in_ci(&mut project).code(0);
    }
}

#[test]
fn a_failure_in_the_background_says_to_share_again() {
    let project = team();
    project.run(&["share"]).code(0);
    project.agent("fail 'app.txt:3 a bug'");
    project.run(&["--no-fix", "--again", "--detach"]).code(0);
    project.run(&["wait"]).code(1).says(SHARE_AGAIN);
}

#[test]
fn a_shared_pass_whose_dismissal_is_undone_is_taken_back() {
    for (undone_on, shared_from) in [("feature", "feature"), ("main", "main")] {
        let mut project = Project::new();
        project.commit_on_main(SIGNERS, &project.sign_as("alice")).with_origin();
        project.run(&["--no-fix"]).code(1);
        project.run(&["dismiss", "F1", "--reason", "Fine."]).code(0);
        project.run(&["share"]).code(0);
        project.git(&["checkout", "-q", undone_on]);
        project.run(&["dismiss", "--undo", "D1"]).says(SHARE_AGAIN);
        project.git(&["checkout", "-q", "feature"]);
        assert_sharing_again_takes_it_back(&mut project, shared_from);
    }
}

#[test]
fn a_shared_pass_of_a_secret_is_taken_back_when_its_dismissal_is_undone() {
    let mut project = Project::new();
    project.commit_on_main(SIGNERS, &project.sign_as("alice")).with_origin();
    project.agent("pass").commit(".env", "A=1\n");
    project.run(&["--no-fix"]).code(1);
    project.run(&["dismiss", "O1", "--reason", "Fine."]).code(0);
    project.run(&["share"]).code(0);
    project.run(&["dismiss", "--undo", "D1"]).says(SHARE_AGAIN);
    assert_sharing_again_takes_it_back(&mut project, "feature");

    project.run(&["dismiss", "O1", "--reason", "Fine."]).code(0);
    project.run(&["share"]).code(0);
    in_ci(&mut project).code(0);
}

#[test]
fn a_failure_of_later_work_leaves_the_shared_pass_alone() {
    let project = team();
    project.run(&["share"]).code(0);
    project.commit("b.txt", "b\n");
    project.agent("fail 'b.txt:1 a bug'");
    project.run(&["--no-fix"]).code(1).omits(SHARE_AGAIN);
}

#[test]
fn a_user_of_gpg_keeps_that_key_for_commits() {
    let mut project = team();
    project.git(&["config", "user.signingKey", "0123456789ABCDEF"]);
    let refusal = project.refused(&["share"], "repository");
    assert!(refusal.contains("git config abcd.signingKey"), "{refusal}");
    assert!(!refusal.contains("user.signingKey"), "{refusal}");
    project.git(&["config", "abcd.signingKey", "../alice.pub"]);
    project.run(&["share"]).code(0);
    in_ci(&mut project).code(0);

    project.sign_as("alice");
    project.git(&["config", "abcd.signingKey", "../gone.pub"]);
    let refusal = project.refused(&["share"], "repository");
    assert!(refusal.contains("gone.pub"), "{refusal}");
}

#[test]
fn the_key_may_come_from_gits_default_key_command() {
    let mut project = team();
    project.git(&["config", "--unset", "user.signingKey"]);
    for (command, why) in [("true", "no public key"), ("false", "failed")] {
        project.git(&["config", "gpg.ssh.defaultKeyCommand", command]);
        assert!(project.refused(&["share"], "repository").contains(why));
    }
    project.git(&["config", "gpg.ssh.defaultKeyCommand", "ssh-add -L"]);
    let with_agent = "ssh-agent -a $T/agent.sock sh -ec 'ssh-add -q $T/alice; implement share'";
    Ran::of(&mut project.shell(with_agent)).code(0);
    in_ci(&mut project).code(0);
}

#[test]
fn an_unsigned_or_altered_summary_is_refused() {
    for (script, why) in [
        ("git rm -q summary.sig", "is not signed"),
        ("sed -i s/medium/low/ summary.json", "has been altered"),
        ("echo nonsense > summary.sig", "has been altered"),
    ] {
        let mut project = team();
        project.run(&["share"]).code(0);
        tamper(&project, script);
        in_ci(&mut project).code(1).prints(why);
    }
}

#[test]
fn only_the_targets_signers_count_and_only_for_the_change_they_signed() {
    let mut project = team();
    project.run(&["share"]).code(0);
    project.commit("b.txt", "b\n");
    in_ci(&mut project).code(1).prints("of another change");
    let line = project.sign_as("mallory");
    project.run(&[]).code(0);
    project.run(&["share"]).code(0);
    in_ci(&mut project).code(1).prints("not listed in origin/main");
    project.commit(SIGNERS, line);
    project.run(&[]).code(0);
    project.run(&["share"]).code(0);
    in_ci(&mut project).code(1).prints("only the branch lists");
}

#[test]
fn a_strangers_refs_neither_pass_nor_block_anything() {
    let mut project = team();
    project.run(&["share"]).code(0);
    project.sign_as("mallory");
    project.agent("fail").run(&["--no-fix", "--again"]).code(1);
    project.run(&["share"]).code(0);
    project.git(&["checkout", "-q", "-b", "junk"]);
    project.commit("summary.json", r#"{"version": 1, "terms": [], "verdicts": [[7, {}]]}"#);
    for (object, name) in
        [("HEAD", "a"), ("HEAD:app.txt", "b"), ("HEAD^{tree}", "c/d"), ("main", "e")]
    {
        project.push(&format!("{}:refs/abcd/verdicts/{name}", project.rev(object))).code(0);
    }
    in_ci(&mut project).code(0).prints("ignored 4 refs");
}

#[test]
fn a_shared_pass_is_held_to_the_policy() {
    let mut project = team();
    project.run(&["share"]).code(0);
    project.commit_on_main(".abcd/config.toml", "[review]\nreviewers = 'top'").push("main").code(0);
    assert_eq!(in_ci(&mut project).code(1).json()["status"], "partial");
}

#[test]
fn what_keeps_it_from_sharing_or_fetching_is_named() {
    let project = Project::new();
    assert!(project.refused(&["share"], "repository").contains("no remote"));
    project.with_origin().refused(&["share"], "state");
    project.run(&[]).code(0);
    assert!(project.refused(&["share"], "repository").contains("abcd.signingKey"));
    assert!(project.refused(&["share", "--remote", "orign"], "repository").contains("origin"));
    project.git(&["remote", "set-url", "origin", "../gone"]);
    project.refused(&["verify", "--shared"], "repository");
}

/// The fixture is a pass of the change that every test starts with, so it pins the hash of a change too.
#[test]
fn a_summary_of_version_1_is_still_read() {
    let mut project = Project::new();

    project
        .commit_on_main(SIGNERS, include_str!("../fixtures/shared/v1/allowed_signers"))
        .with_origin();
    project.git(&["checkout", "-q", "-b", "parcel"]);
    project.commit("summary.json", include_str!("../fixtures/shared/v1/summary.json"));
    project.commit("summary.sig", include_str!("../fixtures/shared/v1/summary.sig"));
    project.push("HEAD:refs/abcd/verdicts/first").code(0);
    assert_eq!(in_ci(&mut project).code(0).json()["signer"], "alice@example.com");
}
