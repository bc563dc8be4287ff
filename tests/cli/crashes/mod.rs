//! Killed at any moment, a run resumes to the record of an undisturbed one, and pays for no finished
//! call again. `IMPLEMENT_THOROUGH=1` kills it at every point instead of a sample, and `--nocapture` shows how often.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod trial;

use serde_json::json;
use trial::{COUNTED, Trial, assert_converges};

use crate::calibrate::{JUDGE, with_calibrated_judge, write_corpus};
use crate::harness::forge::Forge;
use crate::harness::{Project, Ran};

/// The reviewers disagree, and the judge strikes one finding. The fixer's first edit is not safe to
/// repeat, so half a fix that was built on would show in the commit.
const DISPUTED: &str = "if is judge; then echo 'F1: strike - imagined'; exit; fi
    if is fixer; then echo mended >> notes.txt; sleep 0.02; honest; fi
    is ruthless-reviewer 0 && [ $ROUND = 1 ] && fail 'app.txt:1 is imagined' 'app.txt:3 has a bug'
    pass";

const ONE_ROLE: &str = "[review]\nroles = ['ruthless-reviewer']";

const PIPELINE: &str = "id: api
phases:
  - { id: sketch, kind: plan, doer: { class: top } }
  - id: challenge
    kind: review
    doer: { class: top }
    reviewer: { candidates: [{ class: middle }, { class: below }] }
    iterate: { maxRounds: 2, onDisagreement: continue }
";

fn project(agent: &str) -> Project {
    let project = Project::new();
    project.agent(&format!("{COUNTED}\n{agent}"));
    project.settings(ONE_ROLE);
    project
}

#[test]
fn review_judge_fix_and_landing() {
    let project = with_calibrated_judge();
    project.settings(ONE_ROLE);
    project.agent(&format!("{COUNTED}\n{DISPUTED}"));
    let trial = Trial::new(&project, &["--judge", "top"], 0);
    assert_eq!(trial.result()["rounds"][0]["judge"]["struck"][0], "F1");
    assert_eq!(project.read("notes.txt"), "mended\n");
    trial.assert_survives_kills();
}

#[test]
fn a_task_and_a_failing_check() {
    let project = project("is implementer && echo work >> task.txt; is fixer && honest; pass");
    project.settings(
        "[review]\nroles = ['ruthless-reviewer']\nreviewers = 'middle'\n\
         checks = ['echo litter >> litter.txt; ! grep BUG app.txt']",
    );
    let trial = Trial::new(&project, &["--task", "Do the work", "--trust-checks"], 0);
    assert_eq!(trial.result()["rounds"][0]["checks"][0]["passed"], false);
    assert_eq!(project.read("task.txt"), "work\n");
    trial.assert_survives_kills();
}

#[test]
fn calibration() {
    let project = project("honest");
    write_corpus(&project, 2);
    let args = ["calibrate", "--reviewers", "middle", "--corpus", JUDGE[JUDGE.len() - 1]];
    let trial = Trial::new(&project, &args, 0);
    assert_eq!(trial.result()["cases"], 4);
    trial.assert_survives_kills();
}

#[test]
fn a_pipeline() {
    let project = project(
        "is doer && echo \"draft $ROUND\" && exit; is reviewer 0 && [ $ROUND = 1 ] && fail 'No paging.'; pass",
    );
    project.write(".abcd/pipelines/api.yaml", PIPELINE);
    let trial = Trial::new(&project, &["pipeline", "run", "api"], 0);
    assert_eq!(trial.result()["spent"]["calls"], 7);
    trial.assert_survives_kills();
}

#[test]
fn carrying() {
    let project = project("honest");
    project.run(&["--no-fix"]).code(1);
    let trial = Trial::new(project.reword("Other words"), &[], 0);
    assert_eq!(trial.result()["spent"]["calls"], 3);
    trial.assert_survives_kills();
}

#[test]
fn dismissing() {
    let project = project("honest");
    project.run(&["--no-fix"]).code(1);
    let observe = || {
        json!([
            project.record()["status"],
            project.json(&["dismiss", "--list"], 0),
            project.verify_status(&[])
        ])
    };
    let dismiss = || project.command(&["dismiss", "F1", "F2", "--reason", "Fine."]);
    assert_converges(&project, "dismiss", || {}, dismiss, observe);
    assert_eq!(project.verify_status(&[]), "passed");
}

#[test]
fn sharing() {
    let project = Project::new();
    project
        .commit_on_main(".abcd/allowed_signers", &project.sign_as("alice"))
        .with_origin()
        .run(&[])
        .code(0);
    let observe = || {
        let verified = Ran::of(
            &mut project.shell("mv .git/abcd .git/elsewhere; implement verify --shared --json"),
        )
        .code(0)
        .json();
        json!([
            verified["signer"],
            project.git(&["ls-remote", "origin", "refs/abcd/*"]).lines().count()
        ])
    };
    assert_converges(&project, "share", || {}, || project.command(&["share"]), observe);
}

#[test]
fn publishing() {
    let project = Project::new();
    let forge = Forge::start("gitlab");
    project.with_origin().agent("typed fail high:app.txt:3:Bug high:app.txt:2:Leak");
    forge.push(&project);
    forge.run(&project, &[]).code(1);
    let reset = || {
        forge.state().comments.clear();
        forge.state().statuses.clear();
    };
    let publish = || forge.command(&project, &["publish"]);
    let observe = || json!([forge.inline().len(), forge.summary(), forge.status()]);
    assert_converges(&project, "publish", reset, publish, observe);
    assert_eq!(forge.inline().len(), 2);
}

#[test]
fn a_run_in_the_background() {
    let project = project("honest");
    let observe = || {
        let record = project.record();
        json!([record["status"], record["landed"], record["spent"]["calls"], project.rev("HEAD")])
    };
    let review = || project.shell("implement --detach; implement wait");
    assert_converges(&project, "work-detached", || {}, review, observe);
    assert_eq!(project.record()["spent"]["calls"], 5);
}
