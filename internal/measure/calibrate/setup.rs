//! What a calibration is given, and which of the corpus's cases it asks about. That is settled
//! before any call is paid for.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde_json::{Value, json};

use super::case_repo::Sides;
use crate::agents::runners::{self, Admitted, AgentSpec};
use crate::base::text::{count, digest};
use crate::base::{Class, Result};
use crate::config::Resolved;
use crate::git::Repo;
use crate::measure::corpus::{Case, Corpus, Label};
use crate::run::Reporter;
use crate::run::store::Home;

pub struct CalibrationSetup<'a> {
    pub resolved: &'a Resolved,
    pub corpus: Corpus,
    /// Where the cases that name commits find them.
    pub repo: Option<&'a Repo>,
    pub home: &'a Home,
    /// Whether to discard the answers of an unfinished calibration.
    pub again: bool,
    /// How many cases to take, as evenly by label as can be.
    pub sample: Option<usize>,
    /// Whether the caller makes the calls, one `step` at a time.
    pub is_step: bool,
    pub reporter: &'a Reporter,
}

impl CalibrationSetup<'_> {
    pub(super) fn admit(&self, class: &Class) -> Result<Admitted> {
        let settings = &self.resolved.settings;
        let spec = AgentSpec {
            class: Some(class.clone()),
            model: Some(settings.review.model(class)?.clone()),
            via: None,
            host_run: self.is_step,
        };
        let agent = runners::admit(&settings.machine, spec)?;
        agent.ready()?;
        Ok(agent)
    }

    /// Drops the unfit cases, with a note that ends in `why`.
    pub(super) fn leave_out(&mut self, is_unfit: impl Fn(&Case) -> bool, why: &str) {
        let before = self.corpus.cases.len();
        self.corpus.cases.retain(|case| !is_unfit(case));
        let dropped = before - self.corpus.cases.len();
        if dropped > 0 {
            self.reporter.note(format!("leaving out {} {why}", count(dropped, "case")));
        }
    }

    /// Merges the cases that have the same files and the same `detail`, and orders all by the hash
    /// of those.
    pub(super) fn merge_duplicates(
        &mut self,
        detail: impl Fn(&Case) -> Value,
        merge: impl Fn(&mut Case, &Case) -> Result<()>,
    ) -> Result<()> {
        let mut distinct = BTreeMap::new();
        let mut duplicates = 0;
        for case in std::mem::take(&mut self.corpus.cases) {
            let hash = digest(json!([Sides::of(&case, self.repo)?, detail(&case)]).to_string());
            match distinct.entry(hash) {
                Entry::Vacant(entry) => {
                    entry.insert(case);
                }
                Entry::Occupied(mut entry) => {
                    merge(entry.get_mut(), &case)?;
                    duplicates += 1;
                }
            }
        }
        if duplicates > 0 {
            self.reporter
                .note(format!("counting {} only once", count(duplicates, "duplicate case")));
        }
        self.corpus.cases = distinct.into_values().collect();
        Ok(())
    }

    pub(super) fn labelled(&self, label: Label) -> impl Iterator<Item = &Case> {
        self.corpus.cases.iter().filter(move |case| case.label == label)
    }

    /// Applies `--sample`, taking a case of each label in turn as long as both last.
    pub(super) fn take_sample(&mut self) {
        let Some(size) = self.sample else {
            return;
        };
        let mut turns: Vec<(usize, &Case)> = self.labelled(Label::Bad).enumerate().collect();
        turns.extend(self.labelled(Label::Good).enumerate());
        turns.sort_by_key(|(turn, _)| *turn);
        self.corpus.cases = turns.into_iter().take(size).map(|(_, case)| case.clone()).collect();
    }
}
