//! Random lives of a branch. No finding vanishes without a word, and nothing is carried but what git
//! itself would replay.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::harness::{Project, Ran, is_thorough};

/// One of three lines of `code.txt`, far enough apart to merge, gets one of three texts.
fn edit() -> impl Strategy<Value = String> {
    (1..4, 0..3).prop_map(|(line, text)| format!("sed -i '{line}0s/.*/text {text}/' code.txt"))
}

/// None of these touches `app.txt`.
fn step() -> impl Strategy<Value = String> {
    let on_main = |how: &'static str| {
        edit().prop_map(move |edit| {
            format!("git checkout main; {edit}; git commit -am main || :; git checkout -; {how}")
        })
    };
    prop_oneof![
        2 => edit().prop_map(|edit| format!("{edit}; git commit -am more || :")),
        2 => edit().prop_map(|edit| format!("{edit}; git commit -a --amend --allow-empty -m amended")),
        4 => on_main("git rebase -X theirs main"),
        1 => on_main("git merge --no-edit -X ours main"),
        1 => Just("git reset --soft $(git merge-base main HEAD); git commit -m squashed".to_owned()),
        2 => Just("git branch -m $(git branch --show-current)x".to_owned()),
    ]
}

fn project() -> Project {
    let project = Project::new();
    let code: String = (1..=40).map(|number| format!("line {number}\n")).collect();
    project.with_one_reviewer().commit_on_main("code.txt", &code).git(&["rebase", "-q", "main"]);
    project
}

/// The tree that git makes by picking the change from `base` to `head` onto the branch's base.
fn replayed(project: &Project, base: &str, head: &str) -> Option<String> {
    let script = format!(
        "onto=$(git commit-tree -p {base} -m onto $(git merge-base main HEAD)^{{tree}})
         git merge-tree --write-tree $onto {head}"
    );
    let ran = Ran::of(&mut project.shell(&script));
    if ran.exit == Some(0) { Some(ran.stdout.trim().to_owned()) } else { None }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: if is_thorough() { 16 } else { 2 },
        rng_seed: RngSeed::Fixed(24),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..ProptestConfig::default()
    })]

    /// Each step may be followed by a review that fails on something else.
    #[test]
    fn no_blocking_finding_vanishes_without_a_word(
        steps in prop::collection::vec((step(), any::<bool>()), 1..6),
    ) {
        let project = project();
        project.run(&["--no-fix"]).code(1);
        project.agent("fail 'code.txt:1 is odd'");
        for (script, is_reviewed) in &steps {
            Ran::of(&mut project.shell(script)).code(0);
            if *is_reviewed {
                project.run(&["--no-fix"]).code(1).prints("has a bug");
            }
        }
        project.commit("README.md", "Hello");
        project.agent("pass").run(&[]).code(0).prints("withdrawn without a fix: F1");
        prop_assert_eq!(project.verify_status(&["--strict"]), "partial");
    }

    #[test]
    fn a_verdict_is_carried_exactly_when_a_judged_change_replays_to_the_head(
        steps in prop::collection::vec(step(), 1..7),
    ) {
        let project = project();
        project.agent("pass");
        let mut judged: Vec<(String, String)> = Vec::new();
        for script in std::iter::once(&"sed -i '10s/.*/mine/' code.txt; git commit -am mine".to_owned()).chain(&steps) {
            Ran::of(&mut project.shell(script)).code(0);
            let tree = Some(project.rev("HEAD^{tree}"));
            let replays = judged.iter().any(|(base, head)| replayed(&project, base, head) == tree);
            prop_assert_eq!(project.count_calls(&[], 0), usize::from(!replays), "{}", script);
            judged.push((project.git(&["merge-base", "main", "HEAD"]), project.rev("HEAD")));
        }
    }
}
