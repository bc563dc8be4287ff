//! Running the tests that a fixer has named: on its fix, and again with all but its tests taken back.

use std::collections::BTreeSet;

use super::checks::{Ran, Script};
use super::session::{Session, current};
use crate::agents::StopReason;
use crate::base::{CommitId, Result, text};
use crate::run::Round;

/// The tests that the round's fixer has named, and that have not been run.
pub(super) fn untried(round: &Round) -> impl Iterator<Item = &str> {
    round
        .placed_findings()
        .filter(|(_, it)| it.reproduced.is_none())
        .filter_map(|(_, it)| it.test.as_deref())
}

/// A test runner would take these for an option, or for a file of options.
fn is_runnable(name: &str) -> bool {
    !name.starts_with(['-', '@']) && !name.contains(char::is_control)
}

/// Whether the test `name` is lost or altered when the file at `path` goes from `after` back to
/// `before`. Its failure then says nothing about the fix.
fn goes_with_the_fix(name: &str, path: &str, before: &str, after: &str) -> bool {
    let names_the_file =
        name.split([':', ' ', '#']).any(|part| part.trim_start_matches("./") == path);
    let is_apart = |c: char| !c.is_alphanumeric() && c != '_';
    let has = |text: &str, word: &str| text.split(is_apart).any(|other| other == word);
    // The last word of a name such as `app.Tests.test_empty` is a function, which may be beside the code.
    let function =
        name.rsplit(is_apart).find(|word| !word.is_empty()).filter(|_| !name.contains('/'));
    names_the_file || function.is_some_and(|word| has(after, word) && !has(before, word))
}

impl Session<'_> {
    pub(super) async fn reproduce(&mut self) -> Result<(), StopReason> {
        // Reading the change also learns the secrets that a test may print.
        self.evidence()?;
        let round = current(&mut self.held.run)?.clone();
        let (run, names) =
            (&self.held.run, BTreeSet::from_iter(untried(&round).filter(|it| is_runnable(it))));
        let (fix, tests) = (run.tip(), run.review.tests()?);
        let mut passing = self
            .tests_that(fix, names.into_iter().collect(), "with", |ran| ran.check.passed)
            .await?;
        // New files stay too. If one held the test, the test would fail merely for being gone.
        let objects = self.repo.objects()?;
        let stays = |path: &str| tests.is_match(path) || !objects.has_path(&round.head, path);
        let without = self.repo.with_only(&round.head, fix, stays)?;
        for path in objects.changed_paths(&without, fix)? {
            let before = text::decode(&objects.file(&without, &path)?.unwrap_or_default());
            let after = text::decode(&objects.file(fix, &path)?.unwrap_or_default());
            passing.retain(|name| !goes_with_the_fix(name, &path, &before, &after));
        }
        let fails = |ran: &Ran| !(ran.check.passed || ran.timed_out || ran.rewrote);
        let proofs = self.tests_that(&without, passing, "without", fails).await?;
        for finding in current(&mut self.held.run)?.placed_findings_mut() {
            finding.reproduced = finding.test.as_deref().map(|name| proofs.contains(&name));
        }
        Ok(self.save()?)
    }

    /// Those of the tests that end as `wanted` on `commit`.
    async fn tests_that<'n>(
        &self,
        commit: &CommitId,
        mut names: Vec<&'n str>,
        side: &str,
        wanted: impl Fn(&Ran) -> bool,
    ) -> Result<Vec<&'n str>> {
        let (run, mut found) = (&self.held.run, Vec::new());
        while let Some(command) = run.test().filter(|_| !names.is_empty()) {
            let script = |name: &&'n str| Script {
                text: command,
                title: format!("{side} the fix: {}", text::one_line(name, 100)),
                test: Some(name),
            };
            let ran = self.run_scripts(commit, names.iter().map(script).collect(), false).await?;
            let Some(ran) = ran.get(run.review.setup.value.len()..).filter(|it| !it.is_empty())
            else {
                break;
            };
            found.extend(
                names
                    .drain(..ran.len())
                    .zip(ran)
                    .filter(|(_, ran)| wanted(ran))
                    .map(|(name, _)| name),
            );
        }
        Ok(found)
    }
}
