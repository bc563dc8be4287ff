//! Running the tests that a fixer has named: on its fix, and again with all but its tests taken back.

use std::collections::BTreeSet;

use super::checks::{Ran, Script};
use super::session::{Session, current};
use crate::record::Round;
use crate::runs::Halt;
use crate::shared::{CommitId, Result, text};

/// The tests that the round's fixer has named, and that have not been run.
pub(super) fn untried(round: &Round) -> impl Iterator<Item = &str> {
    round
        .findings()
        .filter(|(_, it)| it.reproduced.is_none())
        .filter_map(|(_, it)| it.test.as_deref())
}

/// A test runner would take these for an option, or for a file of options.
fn is_runnable(name: &str) -> bool {
    !name.starts_with(['-', '@']) && !name.contains(char::is_control)
}

impl Session<'_> {
    pub(super) async fn reproduce(&mut self) -> Result<(), Halt> {
        // Reading the change also learns the secrets that a test may print.
        self.evidence()?;
        let round = current(&mut self.held.run)?.clone();
        let (run, names) = (
            &self.held.run,
            BTreeSet::from_iter(untried(&round).filter(|it| is_runnable(it))),
        );
        let (fix, tests) = (run.tip(), run.review.tests()?);
        let passing = self
            .tests_that(fix, names.into_iter().collect(), "with", |ran| {
                ran.check.passed
            })
            .await?;
        let without = self
            .repo
            .with_only(&round.head, fix, |path| tests.is_match(path))?;
        let fails = |ran: &Ran| !(ran.check.passed || ran.timed_out || ran.rewrote);
        let proofs = self.tests_that(&without, passing, "without", fails).await?;
        for finding in current(&mut self.held.run)?.findings_mut() {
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
            let ran = self
                .run_scripts(commit, names.iter().map(script).collect(), false)
                .await?;
            let Some(ran) = ran
                .get(run.review.setup.value.len()..)
                .filter(|it| !it.is_empty())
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
