//! What a pull request remembers from one job to the next, each on a fresh machine.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::harness::chat::Response;
use crate::harness::forge::Forge;
use crate::harness::{HONEST, Project, Ran};
use crate::pulls::opened;

const KINDS: [&str; 2] = ["github", "gitlab"];

/// A pull request whose first job has failed on F1, at `app.txt:3`.
fn failed(kind: &'static str) -> (Project, Forge) {
    let (mut project, forge) = opened(kind);
    forge.job(&mut project, 1);
    (project, forge)
}

fn shell(project: &Project, script: &str) {
    Ran::of(&mut project.shell(script)).code(0);
}

fn summary_id(forge: &Forge) -> usize {
    let summary = forge.summary();
    forge.state().comments.iter().position(|comment| comment.body == summary).unwrap()
}

#[test]
fn a_whole_life_costs_eight_calls() {
    for kind in KINDS {
        let (mut project, forge) = opened(kind);
        let top = |title: &str| format!("{title}\n{}", "\n".repeat(9));
        project.commit_on_main("long.txt", &top("a title")).push("main").code(0);
        project.git(&["rebase", "-q", "main"]);
        project.commit("long.txt", top("a title") + "end\n");
        forge.push(&project);
        forge.job(&mut project, 1);

        let writes = forge.writes();
        project.agent("pass");
        forge.job(&mut project, 1);
        assert_eq!(forge.writes(), writes, "a label changes nothing");

        forge.say("maintainer", None, "/implement dismiss F1 It is a word.");
        forge.job(&mut project, 0).prints("dismissed by maintainer");
        forge.push(project.reword("Other words"));
        forge.job(&mut project, 0);
        project.commit_on_main("long.txt", &top("another")).push("main").code(0);
        project.git(&["rebase", "-q", "main"]);
        forge.push(&project);
        forge.job(&mut project, 0);
        assert_eq!(project.calls().len(), 4);
        assert!(forge.summary().contains("It is a word."));

        project.commit("b.txt", "line\n".repeat(10));
        forge.push(&project);
        forge.job(&mut project, 0);
        assert_eq!((project.calls().len(), forge.status()), (8, "success".into()));
        assert_eq!(forge.inline().len(), 1);
    }
}

#[test]
fn a_push_is_told_the_open_defects_and_the_replies_and_keeps_their_thread() {
    for kind in KINDS {
        let (mut project, forge) = failed(kind);
        let thread = forge.inline()[0].0;
        forge.say("author", Some(thread), "The caller checks that.");
        project.agent("typed fail 'high:app.txt:3:Quite other words'").commit("b.txt", "b\n");
        forge.push(&project);
        forge.job(&mut project, 1);
        let brief = project.brief("ruthless-reviewer", 0, 1);
        assert!(brief.contains("F1 at app.txt:3") && brief.contains("The caller checks that."));
        let [(_, only)] = &forge.inline()[..] else { panic!("one thread") };
        assert!(!only.resolved && only.body.contains("F1 ") && only.body.contains("Quite other"));

        project.agent("pass").commit("b.txt", "c\n");
        forge.push(&project);
        forge.job(&mut project, 0).prints("withdrawn without a fix");
    }
}

#[test]
fn findings_on_one_line_share_a_thread_where_a_dismissal_must_name_them() {
    for kind in KINDS {
        let (mut project, forge) = opened(kind);
        project
            .agent("typed fail 'high:app.txt:3:It overflows' 'high:app.txt:3:A token is logged'");
        forge.job(&mut project, 1);
        let [(thread, _)] = forge.inline()[..] else { panic!("one thread") };
        for (author, parent, command, refusal) in [
            ("maintainer", Some(thread), "Meant", "must name"),
            ("stranger", Some(thread), "F1 F2 Meant", "no write access"),
            ("maintainer", None, "F99 Meant", "no finding F99"),
        ] {
            forge.say(author, parent, &format!("/implement dismiss {command}"));
            forge.job(&mut project, 1);
            let reply = forge.state().comments.last().unwrap().clone();
            assert!(reply.body.contains(refusal) && reply.parent == parent, "{}", reply.body);
        }
        forge.say("maintainer", Some(thread), "/implement dismiss F1 Meant");
        forge.job(&mut project, 1);
        assert!(!forge.inline()[0].1.resolved);
        forge.say("maintainer", Some(thread), "/implement dismiss F2 Meant too");
        let last = forge.state().comments.len() - 1;
        forge.job(&mut project, 0);
        assert!(forge.inline()[0].1.resolved);

        forge.state().comments[last].body = "I take that back.".into();
        forge.job(&mut project, 1);
        assert_eq!((project.calls().len(), forge.status()), (4, "failure".into()));
    }
}

#[test]
fn a_block_that_our_status_does_not_vouch_for_gives_no_pass() {
    /// It gets the id of the summary.
    type Spoiler = fn(&Forge, usize);
    let spoilers: [(&str, Spoiler); _] = [
        ("by another account", |forge, id| forge.state().comments[id].author = "stranger"),
        ("cut short", |forge, id| forge.state().comments[id].body.truncate(400)),
        ("newer", |forge, id| {
            let body = &mut forge.state().comments[id].body;
            *body = body.replace("memory:1", "memory:2");
        }),
        ("quoted", |forge, id| {
            let body = &mut forge.state().comments[id].body;
            *body = body.replacen('\n', "\nA finding says:\n", 1);
        }),
        ("of another pull request", |forge, _| {
            let status = &mut forge.state().statuses[0]["description"];
            *status = json!(status.as_str().unwrap().replace("[7:", "[8:"));
        }),
        ("older than its status", |forge, _| {
            let mut newer = forge.state().statuses[0].clone();
            newer["state"] = json!("failure");
            newer["description"] = json!("Failed. [7:0123]");
            forge.state().statuses.push(newer);
        }),
    ];
    for (name, spoil) in spoilers {
        let (mut project, forge) = opened("github");
        project.agent("pass");
        forge.job(&mut project, 0);
        spoil(&forge, summary_id(&forge));
        project.agent(HONEST);
        project.enter_clone(&[]);
        assert_eq!(forge.run(&project, &[]).exit, Some(1), "{name}");
    }
}

#[test]
fn an_old_command_never_dismisses_a_later_finding_with_the_same_id() {
    let (mut project, forge) = failed("github");
    forge.say("maintainer", None, "/implement dismiss F1 Meant");
    forge.job(&mut project, 0);
    let summary = summary_id(&forge);
    forge.state().comments[summary].body.truncate(400);
    project.agent("typed fail 'high:app.txt:1:Something else'");
    forge.job(&mut project, 1).prints("F1");
    forge.job(&mut project, 1);
}

#[test]
fn an_outage_is_reviewed_again_and_a_stricter_policy_is_not_met_by_an_old_pass() {
    let (mut project, forge) = opened("github");
    project.agent("exit 1");
    forge.job(&mut project, 4);
    project.agent("pass");
    forge.job(&mut project, 0);
    project.commit_on_main(".abcd/config.toml", "review.reviewers = 'top'").push("main").code(0);
    project.agent(HONEST);
    forge.job(&mut project, 1);
}

#[test]
fn everybody_sees_the_same_verdict_and_dismissals() {
    for kind in KINDS {
        let (mut project, forge) = failed(kind);
        forge.state().account = Some("alice");
        project.machine("[models.classes]\nmiddle = 'stub/other'\nbelow = 'stub/another'");
        forge.run(&project, &[]).code(1);
        project.run(&["dismiss", "F1", "--reason", "Meant"]).code(0);
        forge.run(&project, &["publish"]).code(0);
        assert_eq!(forge.status(), "success");

        forge.state().account = None;
        forge.job(&mut project, 0).prints("dismissed by Tester");
        assert_eq!((project.calls().len(), forge.inline().len()), (4, 1));
        assert!(forge.inline()[0].1.resolved);
    }
}

#[test]
fn a_recalled_pass_is_not_ours_to_sign() {
    let (mut project, forge) = opened("github");
    project.agent("pass");
    forge.job(&mut project, 0);
    project.sign_as("alice");
    forge.run(&project, &[]).code(0);
    project.run(&["share"]).code(2).says("no verdict to share");
}

#[test]
fn fix_takes_the_findings_of_the_pull_request_without_a_new_review() {
    let (project, forge) = failed("github");
    forge.run(project.agent(HONEST), &[]).code(1);
    project.run(&["fix", "F1"]).code(0);
    assert!(!project.read("app.txt").contains("BUG"));
    assert_eq!(project.calls().len(), 4 + 1 + 4);
}

#[test]
fn a_queued_commit_succeeds_only_if_all_that_it_adds_has_passed() {
    let (mut project, forge) = failed("github");
    project.commit_on_main("other.txt", "other\n").push("main").code(0);
    let merge = "git checkout -q --detach main; git merge -q --no-edit feature";
    shell(&project, merge);
    forge.queue_job(&mut project).code(1);

    forge.say("maintainer", None, "/implement dismiss F1 Meant");
    forge.job(&mut project, 0);
    for (steps, status) in [
        (merge, "success"),
        (
            "git checkout -q --detach main; git merge -q --squash feature; git commit -qm All",
            "success",
        ),
        ("echo x > x; git add x; git commit -qm Unread", "failure"),
        (
            "git checkout -q --detach main; touch y; git add y; git commit -qm Unread; git merge -q --no-edit feature",
            "failure",
        ),
    ] {
        shell(&project, steps);
        forge.queue_job(&mut project).code(i32::from(status == "failure"));
        assert_eq!(forge.status(), status, "{steps}");
        assert_eq!(forge.state().statuses.last().unwrap()["sha"], project.rev("HEAD"));
    }
    assert_eq!(project.calls().len(), 4);
}

#[test]
fn a_comment_of_the_second_release_is_known_and_not_posted_again() {
    let (mut project, forge) = failed("github");
    let (id, comment) = forge.inline().remove(0);
    let encoded = comment.body.split(' ').nth(2).unwrap();
    let defects: serde_json::Value =
        serde_json::from_slice(&BASE64_STANDARD.decode(encoded).unwrap()).unwrap();
    let complaints = BASE64_STANDARD.encode(defects[0]["complaints"].to_string());
    let old = format!("<!-- implement:finding:1 {complaints} -->\nOld words");
    let summary = summary_id(&forge);
    forge.state().comments[id].body.clone_from(&old);
    forge.state().comments[summary].body = "<!-- implement:summary -->\nFailed".into();

    forge.job(&mut project, 1);
    assert_eq!(forge.inline().iter().map(|(_, comment)| &comment.body).collect::<Vec<_>>(), [&old]);
    forge.say("maintainer", Some(id), "/implement dismiss Meant");
    forge.job(&mut project, 0);
}

#[test]
fn a_suggestion_can_be_applied_unless_it_could_leave_its_block() {
    for (kind, lines, expected) in [
        ("github", "three\nfour", "```suggestion\nthree\nfour\n```"),
        ("gitlab", "three\nfour", "```suggestion:-0+1\nthree\nfour\n```"),
        ("gitlab", "/merge", "> /merge"),
        ("github", "```\n@all", "> @all"),
    ] {
        let (mut project, forge) = opened(kind);
        let finding = json!({"file": "app.txt", "line": 3, "end_line": 4, "severity": "high", "title": "Bug", "suggestion": lines});
        project.write("../return", json!({"findings": [finding], "verdict": "fail"}).to_string());
        project.agent("cat $T/return");
        forge.job(&mut project, 1);
        let (_, comment) = forge.inline().remove(0);
        assert!(comment.body.contains(expected), "{}", comment.body);
        if kind == "github" {
            assert_eq!([&comment.position["start_line"], &comment.position["line"]], [3, 4]);
        }
    }
}

#[test]
fn a_review_that_is_stored_but_answered_with_an_error_is_not_posted_twice() {
    let (mut project, forge) = opened("github");
    forge.state().breaks_off = true;
    forge.job(&mut project, 1);
    assert_eq!(forge.inline().len(), 1);
    assert!(forge.summary().contains("Failed"));
}

#[test]
fn neither_another_target_nor_an_outage_rolls_a_failure_again() {
    let (mut project, forge) = failed("github");
    project.agent("pass").push("main:refs/heads/twin").code(0);
    for target in ["twin", "main"] {
        forge.state().target = target;
        let laptop = project.repo.clone();
        project.enter_clone(&[]);
        forge.run(&project, &[]).code(1);
        forge.state().troubles.push(("PATCH", Response::json(500, &json!({}))));
        forge.say("maintainer", None, "/implement dismiss F99 Nothing");
        forge.run(&project, &["publish"]);
        forge.state().troubles.clear();
        project.repo = laptop;
        forge.job(&mut project, 1);
    }
    assert_eq!(project.calls().len(), 4);
}

#[test]
fn a_pass_that_never_saw_an_open_finding_is_no_success() {
    let (mut project, forge) = failed("github");
    project.agent("pass").run(&["--no-fix"]).code(0);
    forge.run(&project, &["publish"]).code(0);
    assert_eq!(forge.status(), "failure");
    assert!(!forge.inline()[0].1.resolved);
    forge.job(&mut project, 0).prints("withdrawn without a fix: F1");
}

#[test]
fn an_id_that_two_reviews_have_used_dismisses_nothing() {
    let (mut project, forge) = opened("github");
    project.agent("typed fail 'high:app.txt:1:It overflows'").run(&["--no-fix"]).code(1);
    project.agent("typed fail 'high:app.txt:3:A token is logged'");
    forge.job(&mut project, 1);
    forge.state().account = Some("alice");
    forge.run(&project, &["publish"]).code(0);
    forge.state().account = None;
    forge.say("maintainer", None, "/implement dismiss F1 The overflow is fine");
    forge.job(&mut project, 1).says("two reviews have used that id");
}

#[test]
fn the_block_has_nothing_of_the_machine() {
    let (project, forge) = opened("github");
    project.with_one_reviewer().write("../ticket.md", "A private ticket");
    project.agent("echo cannot read $HOME/.key >&2; exit 1");
    forge.run(&project, &["--context", "../ticket.md"]).code(4);
    forge.run(&project, &["publish"]).code(0);
    let summary = forge.summary();
    let encoded = summary.lines().nth(1).unwrap().split(' ').nth(2).unwrap();
    let packed = BASE64_STANDARD.decode(encoded).unwrap();
    let block =
        String::from_utf8(miniz_oxide::inflate::decompress_to_vec(&packed).unwrap()).unwrap();
    assert!(block.contains("ruthless-reviewer"));
    for private in [project.top.to_str().unwrap(), "A private ticket", ".key"] {
        assert!(!block.contains(private), "{private} in {block}");
    }
}
