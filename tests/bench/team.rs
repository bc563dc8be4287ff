//! What the gate costs a team: the calls over a change's life, and `verify` on a long history.

use std::fs;

use crate::RUNS;
use crate::harness::{Project, put};
use crate::timing::{fact, medians, memory, ratio, time};

const CHAIN: usize = 200;

/// Review, reword, rebase, squash, add ten lines to 2,000, and verify in a fresh clone.
pub fn life_of_a_change() {
    let mut project = Project::new();
    let lines = |count| {
        String::from_iter((0..count).map(|line| format!("let value_{line} = compute({line});\n")))
    };
    project.commit_on_main(".abcd/allowed_signers", &project.sign_as("alice"));
    project.policy("[review]\nincremental = true").commit("code.txt", lines(2000));
    project.agent("wc -c < $BRIEF >> $T/bytes; pass");
    let sent = || {
        project.run(&[]).code(0);
        let sizes = project.read("../bytes");
        sizes.lines().map(|it| it.trim().parse::<usize>().unwrap()).sum::<usize>()
    };
    let whole = sent();
    project.reword("Other words");
    sent();
    project.commit_on_main("other.txt", "other\n").git(&["rebase", "-q", "main"]);
    sent();
    project.squash();
    sent();
    project.commit("code.txt", lines(2010));
    let follow_up = sent() - whole;
    project.with_origin().push("feature").code(0);
    project.run(&["share"]).code(0);
    project.enter_clone(&["-b", "feature"]);
    project.run(&["verify", "--shared"]).code(0);
    let calls = project.calls().len();
    fact("The life of a change", &format!("{calls} calls, of at most 8"), calls <= 8);
    let bytes = format!("{follow_up} bytes, of at most a fifth of {whole}");
    fact("The briefs of its follow-up", &bytes, follow_up * 5 <= whole);
}

/// The other runs each failed a round of another change, were fixed, and passed.
pub fn long_chain() {
    let (one, many) = (Project::new(), Project::new());
    one.agent("pass").run(&[]).code(0);
    let record = many.json(&[], 0);
    let (id, runs) = (record["run"].as_str().unwrap(), many.repo.join(".git/abcd/runs"));
    let read = |name| fs::read_to_string(runs.join(id).join(name)).unwrap();
    let (state, plan) = (read("state.json"), read("plan.json"));
    for number in 1..RUNS - CHAIN {
        let older = format!("20260101-000000-{number:04x}");
        let mut state = state.replace(id, &older);
        for round in record["rounds"].as_array().unwrap() {
            for id in ["change", "tree"].map(|key| round["fingerprint"][key].as_str().unwrap()) {
                state = state.replace(id, &format!("{number:08x}{}", &id[8..]));
            }
        }
        put(&runs.join(&older).join("state.json"), state);
        put(&runs.join(&older).join("plan.json"), &plan);
    }
    many.agent("pass").git(&["checkout", "-q", "-b", "chain", "main"]);
    for number in 0..CHAIN {
        many.commit(&format!("src/{}.txt", number % 20), number.to_string());
        many.run(&["--base", "HEAD~1"]).code(0);
    }
    let beside_one = |work, args: &[&str]| {
        assert_eq!(many.json(args, 0)["runs"].as_array().unwrap().len(), CHAIN);
        let [ours, floor] = medians(31, |_| [&many, &one].map(|it| time(&mut it.command(args))));
        ratio(work, ours.millis, floor.millis, 10.0);
        memory(ours, 40.0);
    };
    beside_one("verify, 200 passes among 10,000 runs", &["verify"]);
    for project in [&one, &many] {
        project.commit_on_main("other.txt", "other\n").git(&["rebase", "-q", "main"]);
    }
    beside_one("verify --carry, after a rebase", &["verify", "--carry"]);
}
