//! Random histories of commits and verdicts, against an oracle of what `verify` may accept.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::harness::{Project, Ran};

/// The old and the new blob of each file that differs.
type Change = BTreeMap<String, (String, String)>;

#[derive(Clone, Debug)]
enum Step {
    /// A shell command. One that conflicts is undone.
    Git(String),
    Review {
        passes: bool,
        flags: &'static [&'static str],
    },
    Override,
    Dismiss,
    Undo,
}

fn step() -> impl Strategy<Value = Step> {
    let write =
        || (0..2, 0..3).prop_map(|(file, text)| format!("echo {text} > f{file}; git add f{file}"));
    let main = || {
        (1..4, 0..3).prop_map(|(file, text)| format!("git checkout main; echo {text} > f{file}; git add .; git commit -m main || :; git checkout feature"))
    };
    let flags: [&[&str]; 5] =
        [&[], &["--again"], &["--base", "HEAD~1"], &["--incremental"], &["--head", "HEAD~1"]];
    let fixed = |script: &str| Just(Step::Git(script.into()));
    prop_oneof![
        3 => write().prop_map(|write| Step::Git(format!("{write}; git commit -m more"))),
        1 => write().prop_map(|write| Step::Git(format!("{write}; git commit --amend --allow-empty -m amended"))),
        1 => fixed("git commit --amend --allow-empty -m \"$(git rev-parse HEAD)\""),
        1 => main().prop_map(|main| Step::Git(format!("{main}; git rebase -X theirs main || git rebase --abort"))),
        1 => main().prop_map(|main| Step::Git(format!("{main}; git merge --no-edit -X ours main"))),
        1 => fixed("git reset --soft $(git merge-base main HEAD); git commit --allow-empty -m squashed"),
        1 => fixed("git revert --no-edit HEAD"),
        8 => (prop::bool::weighted(0.7), prop::sample::select(flags.to_vec())).prop_map(|(passes, flags)| Step::Review { passes, flags }),
        1 => Just(Step::Override),
        2 => Just(Step::Dismiss),
        1 => Just(Step::Undo),
    ]
}

/// Work on `main`, with no remote.
fn step_on_main() -> impl Strategy<Value = Step> {
    let write =
        || (0..3, 0..9).prop_map(|(file, text)| format!("echo {text} > f{file}; git add f{file}"));
    let flags: [&[&str]; 4] = [&[], &["--again"], &["--base", "HEAD~1"], &["--head", "side"]];
    let merges = ["--ff", "--no-ff", "--squash"];
    prop_oneof![
        5 => write().prop_map(|write| Step::Git(format!("{write}; git commit -m more"))),
        1 => write().prop_map(|write| Step::Git(format!("{write}; git commit --amend --allow-empty -m amended"))),
        2 => write().prop_map(|write| Step::Git(format!("git checkout -B side; {write}; git commit -m side || :; git checkout main"))),
        2 => prop::sample::select(merges.to_vec()).prop_map(|how| Step::Git(format!("git merge --no-edit -X theirs {how} side; git commit -m merged"))),
        1 => Just(Step::Git("git revert --no-edit HEAD".into())),
        7 => (prop::bool::weighted(0.7), prop::sample::select(flags.to_vec())).prop_map(|(passes, flags)| Step::Review { passes, flags }),
    ]
}

fn change(project: &Project, base: &str, head: &str) -> Change {
    let listing = project.git(&["diff", "--raw", "--no-abbrev", "--no-renames", base, head]);
    let file = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        (words[5].to_owned(), (words[2].to_owned(), words[3].to_owned()))
    };
    listing.lines().map(file).collect()
}

/// Whether accepted changes lead each file from its old blob to its new one.
fn is_covered(whole: &Change, verdicts: &[(Change, bool)]) -> bool {
    whole.iter().all(|(path, (old, new))| {
        let edits = || verdicts.iter().filter(|it| it.1).filter_map(|it| it.0.get(path));
        let mut reached = BTreeSet::from([old]);
        while let Some((_, next)) =
            edits().find(|(from, to)| reached.contains(from) && !reached.contains(to))
        {
            reached.insert(next);
        }
        reached.contains(new)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        max_shrink_iters: 40,
        ..ProptestConfig::default()
    })]

    #[test]
    fn verify_accepts_only_what_passed_and_has_not_failed_since(steps in prop::collection::vec(step(), 10..24)) {
        let project = Project::new();
        project.machine("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'middle'");
        // Only what a model or a person has said, oldest first.
        let mut verdicts: Vec<(Change, bool)> = Vec::new();
        // The verdict that each run paid for, and those that have been dismissed.
        let (mut paid, mut dismissed) = (BTreeMap::new(), Vec::new());
        for step in steps {
            match step {
                Step::Git(script) => _ = Ran::of(&mut project.shell(&format!("({script}) || git reset --hard"))).code(0),
                Step::Review { passes, flags } => {
                    // Each failure is another complaint, which no earlier dismissal may lift.
                    let (calls, fails) = (project.calls().len(), format!("fail 'app.txt:3 defect{}'", verdicts.len()));
                    project.agent(if passes { "pass" } else { &fails });
                    let run = project.run(&[flags, &["--no-fix", "--json"]].concat()).json();
                    if project.calls().len() > calls {
                        paid.insert(run["run"].to_string(), verdicts.len());
                        verdicts.push((change(&project, run["base"].as_str().unwrap(), run["head"].as_str().unwrap()), passes));
                    }
                    if run["status"].is_string() && !flags.contains(&"HEAD~1") && run["status"] != "overridden" {
                        let is_passed = project.run(&["verify"]).exit == Some(0);
                        prop_assert!(is_passed || run["status"] != "passed", "implement passed, and verify did not");
                    }
                }
                Step::Dismiss => {
                    let run = project.run(&["dismiss", "F1", "--reason", "fine", "--json"]).json();
                    let verdict = [&run["carried_from"], &run["run"]].into_iter().find_map(|id| paid.get(&id.to_string()));
                    if let Some(&verdict) = verdict.filter(|it| !verdicts[**it].1) {
                        verdicts[verdict].1 = true;
                        dismissed.push((verdict, run["rounds"][0]["reviewers"][0]["findings"][0]["dismissed"]["id"].clone()));
                    }
                }
                Step::Undo => {
                    if let Some((verdict, id)) = dismissed.pop() {
                        project.run(&["dismiss", "--undo", id.as_str().unwrap()]).code(0);
                        verdicts[verdict].1 = false;
                    }
                }
                Step::Override => {
                    let run = project.run(&["override", "--reason", "fine", "--json"]).json();
                    if let Some(commit) = run["override"]["commit"].as_str() {
                        verdicts.push((change(&project, run["base"].as_str().unwrap(), commit), true));
                    }
                }
            }
            let (base, head) = (project.git(&["merge-base", "main", "HEAD"]), project.rev("HEAD"));
            let whole = change(&project, &base, &head);
            let has_failed = verdicts.iter().rfind(|it| it.0 == whole).is_some_and(|it| !it.1);
            for flags in [&["verify"][..], &["verify", "--carry"]] {
                let is_accepted = project.run(flags).exit == Some(0);
                prop_assert!(!is_accepted || is_covered(&whole, &verdicts) && !has_failed, "{flags:?} accepted {whole:?}");
                let has_just_passed = verdicts.last() == Some(&(whole.clone(), true)) && flags.contains(&"--carry") && dismissed.is_empty();
                prop_assert!(is_accepted || !has_just_passed, "{whole:?} was refused");
            }
        }
    }

    #[test]
    fn on_main_verify_accepts_only_what_has_passed_since_the_earliest_run(steps in prop::collection::vec(step_on_main(), 10..20)) {
        let project = Project::new();
        project.machine("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'middle'");
        project.git(&["checkout", "-q", "-B", "main"]);
        let mut verdicts: Vec<(Change, bool)> = Vec::new();
        let mut bases = BTreeSet::new();
        for step in steps {
            let mut must_verify = false;
            match step {
                Step::Git(script) => _ = Ran::of(&mut project.shell(&format!("({script}) || git reset --hard"))).code(0),
                Step::Review { passes, flags } => {
                    let calls = project.calls().len();
                    project.agent(if passes { "pass" } else { "fail 'app.txt:3 defect'" });
                    let run = project.run(&[flags, &["--no-fix", "--json"]].concat()).json();
                    if project.calls().len() > calls {
                        let base = run["base"].as_str().unwrap();
                        verdicts.push((change(&project, base, run["head"].as_str().unwrap()), passes));
                        bases.insert(base.to_owned());
                    }
                    must_verify = run["status"] == "passed" && flags.len() < 2;
                }
                Step::Override | Step::Dismiss | Step::Undo => unreachable!(),
            }
            let is_verified = project.run(&["verify"]).exit == Some(0);
            prop_assert!(is_verified || !must_verify, "implement passed, and verify did not");
            let carried = project.run(&["verify", "--carry", "--json"]).json();
            if !is_verified && carried["verified"] != true {
                continue;
            }
            let start = carried["base"].as_str().unwrap();
            for base in &bases {
                prop_assert_eq!(&project.git(&["merge-base", start, base]), start, "a run began before the base");
            }
            let whole = change(&project, start, "HEAD");
            let has_failed = verdicts.iter().rfind(|(judged, _)| *judged == whole).is_some_and(|(_, passed)| !passed);
            prop_assert!(is_covered(&whole, &verdicts) && !has_failed, "accepted {whole:?}");
        }
    }
}
