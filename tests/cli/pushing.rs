//! What the pre-push hook makes of a push address that is not the fetch address, and of a tag's message.

use crate::harness::{Project, Ran};

const TOKEN: &str = "dummy-Zq81vK3pX7mW4tRb";

/// The branch has passed for `origin`, and the hook is installed.
fn passed_for_origin() -> Project {
    let project = Project::new();
    project.with_origin().agent("pass").run(&[]).code(0);
    project.run(&["hook", "install"]).code(0);
    project
}

fn refs_of(project: &Project, address: &str) -> String {
    project.git(&["ls-remote", address])
}

#[test]
fn a_pass_for_the_fetch_address_does_not_cover_an_empty_push_address() {
    for setting in [
        ["remote.origin.pushurl", "../empty"],
        ["remote.origin.url", "../empty"],
        ["url.../empty.pushInsteadOf", "../origin"],
    ] {
        let project = passed_for_origin();
        project.git(&["init", "-q", "--bare", "-b", "main", "../empty"]);
        project.git(&["config", "--add", setting[0], setting[1]]);
        project.push("feature").code(1).prints("its whole history");
        assert_eq!(refs_of(&project, "../empty"), "", "{setting:?}");

        // A hook that passes on no arguments is told no address.
        let refs = "echo \"x $(git rev-parse HEAD) refs/heads/feature 0000\"";
        Ran::of(&mut project.shell(&format!("{refs} | implement hook pre-push"))).code(1);
    }
}

#[test]
fn a_push_address_is_verified_from_its_own_default_branch() {
    let project = Project::new();
    project.git(&["init", "-q", "--bare", "-b", "main", "../behind"]);
    project.git(&["push", "-q", "../behind", "main"]);
    project.commit_on_main("unreviewed.txt", "new\n").git(&["rebase", "-q", "main"]);
    project.with_origin().agent("pass").run(&[]).code(0);
    project.run(&["hook", "install"]).code(0);
    project.git(&["remote", "set-url", "--push", "origin", "../behind"]);
    project.push("feature").code(1).prints("Not verified");

    project.run(&["--base", "main~1"]).code(0);
    project.push("feature").code(0).prints("Verified");
}

#[test]
fn another_spelling_of_the_fetch_address_is_the_same_repository() {
    let project = passed_for_origin();
    let spelling = format!("file://{}/origin/", project.top.display());
    project.git(&["remote", "set-url", "--push", "origin", &spelling]);
    project.push("feature").code(0).prints("Verified");
}

#[test]
fn a_push_address_with_unknown_commits_is_refused_with_the_fetch_that_brings_them() {
    let project = passed_for_origin();
    let ahead = "git clone -q ../origin ../ahead && cd ../ahead
        git -c user.name=Other -c user.email=other@example.com commit -q --allow-empty -m More";
    Ran::of(&mut project.shell(ahead)).code(0);
    project.git(&["remote", "set-url", "--push", "origin", "../ahead"]);
    let refusal = project.push("feature").code(1).says("has commits that are not here").stderr;
    Ran::of(&mut project.shell(refusal.split('`').nth(1).unwrap())).code(0);
    project.push("feature").code(0);
}

fn push_with_token(project: &Project, tag: &str) -> Ran {
    let mut git = project.program("git");
    Ran::of(git.args(["push", "-q", "origin", tag]).env("DEPLOY_TOKEN", TOKEN)).omits(TOKEN)
}

#[test]
fn a_secret_in_the_message_of_a_tag_is_not_pushed() {
    let project = passed_for_origin();
    let message = format!("Deploy with {TOKEN}");
    project.git(&["tag", "-a", "-m", &message, "of-a-pass"]);
    project.git(&["tag", "-a", "-m", &message, "of-main", "main"]);
    project.git(&["tag", "-a", "-m", "Harmless", "of-a-tag", "of-a-pass"]);
    for tag in ["of-a-pass", "of-main", "of-a-tag"] {
        push_with_token(&project, tag).code(1).says("the value of DEPLOY_TOKEN");
    }
    assert!(!refs_of(&project, "origin").contains("refs/tags/"));

    project.git(&["tag", "--force", "-a", "-m", "Deploy", "of-a-pass"]);
    push_with_token(&project, "of-a-pass").code(0);
}

#[test]
fn a_remote_that_was_pointed_at_an_empty_repository_lacks_the_whole_history() {
    let project = passed_for_origin();
    project.git(&["init", "-q", "--bare", "-b", "main", "../empty"]);
    project.git(&["remote", "set-url", "origin", "../empty"]);
    project.push("feature").code(1).prints("its whole history");
    assert_eq!(refs_of(&project, "../empty"), "");
}
