//! Random histories of commits and verdicts. `verify` is held to an oracle of what it may accept, and
//! every front end is held to `verify`.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::harness::{HONEST, Project, Ran, is_thorough};
use crate::one_answer::{FrontEnds, stop_hook_is_silent};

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

/// One of `files` files gets one of `texts` texts, and is staged.
fn edit(files: u8, texts: u8) -> impl Strategy<Value = String> {
    (0..files, 0..texts).prop_map(|(file, text)| format!("echo {text} > f{file}; git add f{file}"))
}

fn commit_on_main() -> impl Strategy<Value = String> {
    (1..4, 0..3).prop_map(|(file, text)| {
        format!(
            "git checkout main; echo {text} > f{file}; git add .; git commit -m main || :; git checkout feature"
        )
    })
}

fn git(script: &str) -> Just<Step> {
    Just(Step::Git(script.to_owned()))
}

fn git_after(
    first: impl Strategy<Value = String>,
    script: &'static str,
) -> impl Strategy<Value = Step> {
    first.prop_map(move |first| Step::Git(format!("{first}; {script}")))
}

fn review(flags: &'static [&'static [&'static str]]) -> impl Strategy<Value = Step> {
    (prop::bool::weighted(0.7), prop::sample::select(flags))
        .prop_map(|(passes, flags)| Step::Review { passes, flags })
}

fn step_on_a_branch() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => git_after(edit(2, 3), "git commit -m more"),
        1 => git_after(edit(2, 3), "git commit --amend --allow-empty -m amended"),
        1 => git("git commit --amend --allow-empty -m \"$(git rev-parse HEAD)\""),
        1 => git_after(commit_on_main(), "git rebase -X theirs main || git rebase --abort"),
        1 => git_after(commit_on_main(), "git merge --no-edit -X ours main"),
        1 => git("git reset --soft $(git merge-base main HEAD); git commit --allow-empty -m squashed"),
        1 => git("git revert --no-edit HEAD"),
        8 => review(&[&[], &["--again"], &["--base", "HEAD~1"], &["--incremental"], &["--head", "HEAD~1"]]),
        1 => Just(Step::Override),
        2 => Just(Step::Dismiss),
        1 => Just(Step::Undo),
    ]
}

/// Work on `main`, with no remote.
fn step_on_main() -> impl Strategy<Value = Step> {
    let on_side = edit(3, 9).prop_map(|edit| format!("git checkout -B side; {edit}"));
    let merge = prop::sample::select(&["--ff", "--no-ff", "--squash"][..])
        .prop_map(|how| format!("git merge --no-edit -X theirs {how} side"));
    prop_oneof![
        5 => git_after(edit(3, 9), "git commit -m more"),
        1 => git_after(edit(3, 9), "git commit --amend --allow-empty -m amended"),
        2 => git_after(on_side, "git commit -m side || :; git checkout main"),
        2 => git_after(merge, "git commit -m merged"),
        1 => git("git revert --no-edit HEAD"),
        7 => review(&[&[], &["--again"], &["--base", "HEAD~1"], &["--head", "side"]]),
    ]
}

/// The steps on a branch, and also fixes, resets and a stricter policy, which the oracle does not model.
fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        12 => step_on_a_branch(),
        3 => git("echo BUG >> app.txt; git commit -am bug; implement"),
        1 => git("echo BUG >> app.txt; git commit -am bug; implement --no-land"),
        1 => git("implement land"),
        2 => git("git merge-base --is-ancestor main HEAD~2; git reset --hard HEAD~1"),
        1 => git("git checkout main; mkdir -p .abcd; echo 'review.block_on = \"low\"' > .abcd/config.toml; \
                  git add .; git commit -m policy || :; git checkout feature"),
    ]
}

/// A project, and everything that a model or a person has said in it.
struct Oracle<'a> {
    project: &'a Project,
    /// Each change that was judged and whether it was accepted, oldest first.
    verdicts: Vec<(Change, bool)>,
    /// The position of the verdict that each run paid for.
    paid: BTreeMap<String, usize>,
    /// The position of each failure that has been dismissed, and the id of its dismissal.
    dismissed: Vec<(usize, String)>,
    /// The base of each review that was paid for.
    bases: BTreeSet<String>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

impl<'a> Oracle<'a> {
    fn new(project: &'a Project) -> Self {
        project.machine("[review]\nroles = ['ruthless-reviewer']\nreviewers = 'middle'");
        Self {
            project,
            verdicts: Vec::new(),
            paid: BTreeMap::new(),
            dismissed: Vec::new(),
            bases: BTreeSet::new(),
        }
    }

    /// Takes the step, and says whether it was a review of the whole branch that passed.
    fn take(&mut self, step: &Step) -> bool {
        match step {
            Step::Git(script) => {
                if Ran::of(&mut self.project.agent(HONEST).shell(script)).exit != Some(0) {
                    self.project.git(&["reset", "-q", "--hard"]);
                }
            }
            Step::Review { passes, flags } => {
                let run = self.review(*passes, flags);
                return run["status"] == "passed" && flags.len() < 2;
            }
            Step::Override => self.overrule(),
            Step::Dismiss => self.dismiss(),
            Step::Undo => {
                if let Some((position, id)) = self.dismissed.pop() {
                    self.project.run(&["dismiss", "--undo", &id]).code(0);
                    self.verdicts[position].1 = false;
                }
            }
        }
        false
    }

    fn review(&mut self, passes: bool, flags: &[&str]) -> Value {
        // Each failure is another complaint, which no earlier dismissal may lift.
        let failure = format!("fail 'app.txt:3 defect{}'", self.verdicts.len());
        self.project.agent(if passes { "pass" } else { &failure });
        let calls = self.project.calls().len();
        let run = self.project.run(&[flags, &["--no-fix", "--json"]].concat()).json();
        if self.project.calls().len() > calls {
            self.paid.insert(run["run"].to_string(), self.verdicts.len());
            self.bases.insert(text(&run["base"]).to_owned());
            self.verdicts.push((self.change(text(&run["base"]), text(&run["head"])), passes));
        }
        run
    }

    fn dismiss(&mut self) {
        let run = self.project.run(&["dismiss", "F1", "--reason", "fine", "--json"]).json();
        let sources = [&run["carried_from"], &run["run"]];
        let paid = sources.into_iter().find_map(|id| self.paid.get(&id.to_string()).copied());
        // F1 may be a finding that an earlier run has left open, whose dismissal decides nothing.
        let dismissal = &run["rounds"][0]["reviewers"][0]["findings"][0]["dismissed"];
        if let Some(position) = paid
            && let Some(id) = dismissal["id"].as_str()
            && !self.verdicts[position].1
        {
            self.verdicts[position].1 = true;
            self.dismissed.push((position, id.to_owned()));
        }
    }

    fn overrule(&mut self) {
        let run = self.project.run(&["override", "--reason", "fine", "--json"]).json();
        if let Some(commit) = run["override"]["commit"].as_str() {
            self.verdicts.push((self.change(text(&run["base"]), commit), true));
        }
    }

    fn change(&self, base: &str, head: &str) -> Change {
        let listing =
            self.project.git(&["diff", "--raw", "--no-abbrev", "--no-renames", base, head]);
        let mut change = Change::new();
        for line in listing.lines() {
            let words: Vec<&str> = line.split_whitespace().collect();
            change.insert(words[5].to_owned(), (words[2].to_owned(), words[3].to_owned()));
        }
        change
    }

    /// Whether accepted changes make up `whole`, and its own newest verdict is no failure.
    fn may_accept(&self, whole: &Change) -> bool {
        let newest = self.verdicts.iter().rfind(|(change, _)| change == whole);
        newest.is_none_or(|(_, is_accepted)| *is_accepted)
            && whole.iter().all(|(path, (old, new))| self.reachable_blobs(path, old).contains(new))
    }

    /// Every content that accepted changes lead the file at `path` to.
    fn reachable_blobs(&self, path: &str, start: &str) -> BTreeSet<String> {
        let accepted = self.verdicts.iter().filter(|(_, is_accepted)| *is_accepted);
        let edits: Vec<_> = accepted.filter_map(|(change, _)| change.get(path)).collect();
        let mut reached = BTreeSet::from([start.to_owned()]);
        while let Some((_, next)) =
            edits.iter().find(|(from, to)| reached.contains(from) && !reached.contains(to))
        {
            reached.insert(next.clone());
        }
        reached
    }
}

fn verifies(project: &Project, args: &[&str]) -> bool {
    project.run(&[&["verify"], args].concat()).exit == Some(0)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: if is_thorough() { 24 } else { 2 },
        rng_seed: RngSeed::Fixed(13),
        failure_persistence: None,
        max_shrink_iters: 40,
        ..ProptestConfig::default()
    })]

    #[test]
    fn verify_accepts_only_what_passed_and_has_not_failed_since(steps in prop::collection::vec(step_on_a_branch(), 10..24)) {
        let project = Project::new();
        let mut oracle = Oracle::new(&project);
        for step in &steps {
            let has_passed = oracle.take(step);
            let is_verified = verifies(&project, &[]);
            let is_carried = verifies(&project, &["--carry"]);
            prop_assert!(is_verified || !has_passed, "implement passed, and verify did not");

            let whole = oracle.change(&project.git(&["merge-base", "main", "HEAD"]), "HEAD");
            prop_assert!(!(is_verified || is_carried) || oracle.may_accept(&whole), "{whole:?} was accepted");
            if oracle.dismissed.is_empty() && oracle.verdicts.last() == Some(&(whole.clone(), true)) {
                prop_assert!(is_carried, "{whole:?} was refused");
            }
        }
    }

    #[test]
    fn on_main_verify_accepts_only_what_has_passed_since_the_earliest_run(steps in prop::collection::vec(step_on_main(), 10..20)) {
        let project = Project::new();
        project.git(&["checkout", "-q", "-B", "main"]);
        let mut oracle = Oracle::new(&project);
        for step in &steps {
            let has_passed = oracle.take(step);
            let is_verified = verifies(&project, &[]);
            prop_assert!(is_verified || !has_passed, "implement passed, and verify did not");
            let carried = project.run(&["verify", "--carry", "--json"]).json();
            if !is_verified && carried["verified"] != true {
                continue;
            }
            let start = text(&carried["base"]);
            for base in &oracle.bases {
                prop_assert_eq!(&project.git(&["merge-base", start, base]), start, "a run began before the base");
            }
            let whole = oracle.change(start, "HEAD");
            prop_assert!(oracle.may_accept(&whole), "{whole:?} was accepted");
        }
    }

    #[test]
    fn every_front_end_agrees_with_verify(steps in prop::collection::vec(any_step(), 8..16)) {
        let project = Project::new();
        let mut oracle = Oracle::new(&project);
        let mut front_ends = FrontEnds::open(&project);
        for step in &steps {
            oracle.take(step);
            let run = project.run(&["status", "--json"]).json();
            let Some(head) = run["head"].as_str() else {
                continue;
            };
            let is_held = run["branch"].is_null() || project.rev("feature") == head;
            let is_passed = run["status"] == "passed" && is_held && verifies(&project, &[head]);
            front_ends.assert_passed(text(&run["run"]), is_passed);
            if project.verify_status(&[]) == "failed" {
                prop_assert!(!stop_hook_is_silent(&project), "the stop hook let a failure through");
            }
        }
        // The hook reviews what has no verdict, so only here is it asked about any commit.
        project.agent("fail 'app.txt:1 is wrong'");
        if stop_hook_is_silent(&project) {
            let status = project.verify_status(&["--carry"]);
            prop_assert!(["passed", "overridden", "partial"].contains(&status.as_str()), "{status}");
        }
    }
}
