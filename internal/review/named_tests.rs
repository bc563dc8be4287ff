//! `review.test`: running the tests that the fixer names. A finding is reproduced if its test passes
//! on the fix, and fails once everything in the fix but its tests is taken back.

use std::collections::BTreeSet;

use super::checks::{Script, ScriptResult, run_scripts};
use super::inputs::BriefInputs;
use super::session::{ReviewSession, current_round};
use crate::agents::StopReason;
use crate::base::{CommitId, Result, text};
use crate::git;
use crate::run::{LockedRun, Round, Run};

/// The tests that the fixer has named, and that have not been run.
pub fn untried_tests(run: &Run) -> BTreeSet<&str> {
    run.all_rounds()
        .flat_map(Round::all_findings)
        .filter(|finding| finding.reproduced.is_none())
        .filter_map(|finding| finding.test.as_deref())
        .collect()
}

/// Sets `reproduced` on every finding that has such a test.
pub async fn run_named_tests(
    session: &ReviewSession,
    locked: &mut LockedRun<Run>,
) -> Result<(), StopReason> {
    let run = &locked.run;
    // Reading the change also learns the secrets that a test may print.
    BriefInputs::of_newest_commit(session, run)?;
    let round = current_round(run)?;
    let test_files = run.review.tests()?;
    let with_fix = run.tip();

    let names: Vec<&str> =
        untried_tests(run).into_iter().filter(|name| is_runnable(name)).collect();
    let mut passing = Vec::new();
    for (name, result) in run_tests(session, locked, with_fix, &names, "with the fix").await? {
        if result.check.passed {
            passing.push(name);
        }
    }

    // New files stay too. If one held the test, the test would fail merely for being gone.
    let objects = session.repo.objects()?;
    let without_fix = git::partial_commit(&session.repo, &round.head, with_fix, |path: &str| {
        test_files.is_match(path) || !objects.has_path(&round.head, path)
    })?;
    for path in objects.changed_paths(&without_fix, with_fix)? {
        let before = text::decode(&objects.file(&without_fix, &path)?.unwrap_or_default());
        let after = text::decode(&objects.file(with_fix, &path)?.unwrap_or_default());
        passing.retain(|name| !is_part_of_fix(name, &path, &before, &after));
    }

    let mut reproducing = BTreeSet::new();
    for (name, result) in
        run_tests(session, locked, &without_fix, &passing, "without the fix").await?
    {
        if !result.check.passed && !result.timed_out && !result.rewrote_files {
            reproducing.insert(name.to_owned());
        }
    }
    for finding in locked.run.all_findings_mut().filter(|finding| finding.reproduced.is_none()) {
        finding.reproduced = finding.test.as_ref().map(|name| reproducing.contains(name));
    }
    Ok(())
}

/// Runs `review.test` for each name on `commit`. There are no results if `review.setup` fails.
async fn run_tests<'a>(
    session: &ReviewSession,
    locked: &LockedRun<Run>,
    commit: &CommitId,
    names: &[&'a str],
    title: &str,
) -> Result<Vec<(&'a str, ScriptResult)>> {
    let Some(command) = locked.run.test() else {
        return Ok(Vec::new());
    };
    let setup_count = locked.run.review.setup.value.len();
    let mut results = Vec::new();
    // A test that times out or edits files ends its batch, and the rest start from a clean checkout.
    while results.len() < names.len() {
        let mut scripts = Vec::new();
        for name in &names[results.len()..] {
            let title = format!("{title}: {}", text::one_line(name, 100));
            scripts.push(Script { command, title, test: Some(name), may_rewrite: false });
        }
        let batch = run_scripts(session, locked, commit, scripts, false).await?;
        if batch.len() <= setup_count {
            break;
        }
        results.extend(batch.into_iter().skip(setup_count));
    }
    Ok(names.iter().copied().zip(results).collect())
}

/// A test runner would take a leading `-` for an option, and a leading `@` for a file of options.
fn is_runnable(name: &str) -> bool {
    !name.starts_with(['-', '@']) && !name.contains(char::is_control)
}

/// Whether the test `name` is lost or altered when the file at `path` goes from `after` back to
/// `before`. Its failure then says nothing about the fix.
fn is_part_of_fix(name: &str, path: &str, before: &str, after: &str) -> bool {
    if name.split([':', ' ', '#']).any(|part| part.trim_start_matches("./") == path) {
        return true;
    }
    if name.contains('/') {
        return false;
    }
    // The last word of a name such as `app.Tests.test_empty` is a function, which may be beside the code.
    let Some(function) = identifiers(name).last() else {
        return false;
    };
    identifiers(after).any(|word| word == function)
        && !identifiers(before).any(|word| word == function)
}

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_that_is_taken_back_with_the_fix_proves_nothing() {
        let before = "def test_old(): pass";
        let after = "def test_old(): pass\ndef test_new(): pass";
        let cases = [
            ("./app.py::test_old", true),
            ("app.Tests.test_new", true),
            ("app.Tests.test_old", false),
            ("tests/other.py::test_new", false),
            ("test", false),
        ];
        for (name, expected) in cases {
            assert_eq!(is_part_of_fix(name, "app.py", before, after), expected, "{name}");
        }
    }
}
