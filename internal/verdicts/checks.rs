//! What checks have said of a tree. Unlike a review, that holds for no other tree.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::history::History;
use super::verdict::{Outcome, Verdict};
use crate::base::{TreeId, text};
use crate::run::{Round, Run};

/// One run of the checks. A command may name a place on this machine, so only its digest is kept.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Checked {
    at: Option<Timestamp>,
    setup: Vec<String>,
    passed: Vec<String>,
    failed: Vec<String>,
}

fn key(command: &String) -> String {
    format!("{:.32}", text::digest(command))
}

impl Checked {
    pub fn of(run: &Run, round: &Round) -> Option<Self> {
        let with = |passed| {
            let checks = round.checks.iter().filter(|it| it.passed == passed);
            checks.map(|it| key(&it.command)).collect()
        };
        (!round.checks.is_empty()).then(|| Self {
            at: round.checked.or(round.closed).or(run.updated),
            setup: run.review.setup.value.iter().map(key).collect(),
            passed: with(true),
            failed: with(false),
        })
    }
}

impl History {
    /// Whether `command` passed when it last ran on `tree`. If `setup` is given, a pass counts only after it.
    pub(super) fn last_result(
        &self,
        tree: &TreeId,
        command: &String,
        setup: Option<&[String]>,
    ) -> Option<bool> {
        let (command, setup) = (key(command), setup.map(|it| Vec::from_iter(it.iter().map(key))));
        let result = |checked: &Checked| {
            let is_failed = checked.failed.contains(&command);
            let is_passed = checked.passed.contains(&command)
                && setup.as_ref().is_none_or(|it| *it == checked.setup);
            (is_failed || is_passed).then_some((checked.at, is_failed))
        };
        let results = self.on_tree(tree).filter_map(|it| result(it.checked.as_ref()?));
        results.max().map(|(_, is_failed)| !is_failed)
    }

    /// The round that failed on its checks, if every run that has passed `tree` since has skipped them.
    pub(super) fn evaded_checks(&self, tree: &TreeId) -> Option<&Verdict> {
        let settles =
            |it: &&Verdict| it.is_override() || it.claims_a_pass() && !it.terms.skipped_checks;
        let failure = self.on_tree(tree).find(|it| it.outcome == Outcome::ChecksFailed)?;
        let is_settled = self
            .on_tree(tree)
            .filter(settles)
            .any(|it| it.rank > failure.rank || it.run > failure.run);
        (!is_settled).then_some(failure)
    }

    /// The round that failed on its checks, if no run has accepted `tree` since.
    pub(super) fn failed_checks(&self, tree: &TreeId) -> Option<&Verdict> {
        let failure = self.on_tree(tree).find(|it| it.outcome == Outcome::ChecksFailed)?;
        let is_lifted = self.on_tree(tree).any(|it| it.claims_a_pass() && it.rank > failure.rank);
        (!is_lifted).then_some(failure)
    }
}
