//! What the gate costs a team: the calls over a change's life, and `verify` on a long history.

use crate::harness::Project;
use crate::harness::forge::Forge;
use crate::timing::{fact, medians, ratio, time};
use crate::{AMONG_MANY_RUNS, RUNS, copy_run};

const CHAIN: usize = 200;

fn lines(count: usize) -> String {
    (0..count).map(|line| format!("let value_{line} = compute({line});\n")).collect()
}

/// Review, reword, rebase over an edit elsewhere in the same file, squash, rename the branch, add ten
/// lines to 2,000, and verify in a fresh clone.
pub fn life_of_a_change() {
    let mut project = Project::new();
    project.commit_on_main(".abcd/allowed_signers", &project.sign_as("alice"));
    let top = |title: &str| format!("// {title}\n{}", "\n".repeat(9));
    project.commit_on_main("code.txt", &top("A title"));
    project.policy("[review]\nincremental = true");
    project.commit("code.txt", top("A title") + &lines(2000));
    project.agent("wc -c < $BRIEF >> $T/bytes; pass");
    let sent = || {
        project.run(&[]).code(0);
        let sizes = project.read("../bytes");
        sizes.lines().map(|size| size.trim().parse::<usize>().unwrap()).sum::<usize>()
    };
    let whole = sent();
    project.reword("Other words");
    sent();
    project.commit_on_main("code.txt", &top("Another")).git(&["rebase", "-q", "main"]);
    sent();
    project.squash();
    sent();
    project.git(&["branch", "-m", "renamed"]);
    sent();
    project.commit("code.txt", top("Another") + &lines(2010));
    let follow_up = sent() - whole;
    project.with_origin().push("renamed").code(0);
    project.run(&["share"]).code(0);
    project.enter_clone(&["-b", "renamed"]);
    project.run(&["verify", "--shared"]).code(0);
    let calls = project.calls().len();
    fact("The life of a change", &format!("{calls} calls, of at most 8"), calls <= 8);
    let bytes = format!("{follow_up} bytes, of at most a fifth of {whole}");
    fact("The briefs of its follow-up", &bytes, follow_up * 5 <= whole);
}

/// Each step is a job on a fresh machine.
pub fn life_of_a_pull_request() {
    let mut project = Project::new();
    let forge = Forge::start("github");
    let top = |title: &str| format!("// {title}\n{}", "\n".repeat(9));
    project.commit_on_main("code.txt", &top("A title")).git(&["rebase", "-q", "main"]);
    project.commit("code.txt", top("A title") + &lines(20));
    forge.push(project.with_origin());
    // It is opened, gets a label, and has its job run again.
    for _ in 0..3 {
        forge.job(&mut project, 1);
    }
    forge.say("maintainer", Some(forge.inline()[0].0), "/implement dismiss It is a word.");
    forge.job(&mut project, 0);
    forge.push(project.reword("Other words"));
    forge.job(&mut project, 0);
    project.commit_on_main("code.txt", &top("Another")).push("main").code(0);
    project.git(&["rebase", "-q", "main"]);
    forge.push(&project);
    forge.job(&mut project, 0);
    project.commit("code.txt", top("Another") + &lines(30));
    forge.push(&project);
    forge.job(&mut project, 0);
    project.git(&["checkout", "-q", "--detach", "main"]);
    project.git(&["merge", "-q", "--no-ff", "--no-edit", "feature"]);
    forge.queue_job(&mut project).code(0);
    let calls = project.calls().len();
    fact("The life of a pull request", &format!("{calls} calls, of at most 8"), calls <= 8);
}

/// The other runs each failed a round of another change, were fixed, and passed.
pub fn long_chain() {
    let one = Project::new();
    one.agent("pass").run(&[]).code(0);
    let many = Project::new();
    let record = many.json(&[], 0);
    for number in 1..RUNS - CHAIN {
        copy_run(&many, &record, number);
    }
    many.agent("pass").git(&["checkout", "-q", "-b", "chain", "main"]);
    for number in 0..CHAIN {
        many.commit(&format!("src/{}.txt", number % 20), number.to_string());
        many.run(&["--base", "HEAD~1"]).code(0);
    }
    let beside_one = |work, args: &[&str]| {
        assert_eq!(many.json(args, 0)["runs"].as_array().unwrap().len(), CHAIN);
        let [ours, floor] =
            medians(31, |_| [&many, &one].map(|project| time(&mut project.command(args))));
        ratio(work, ours.millis, floor.millis, AMONG_MANY_RUNS);
    };
    beside_one("verify, 200 passes among 10,000 runs", &["verify"]);
    for project in [&one, &many] {
        project.commit_on_main("other.txt", "other\n").git(&["rebase", "-q", "main"]);
    }
    beside_one("verify --carry, after a rebase", &["verify", "--carry"]);
}
