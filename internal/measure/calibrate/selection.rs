//! Which of a corpus's cases are asked about. It is settled before any call is paid for.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde_json::json;

use super::Setup;
use super::judge_score::{LEAST_CASES, corpus_shortfalls};
use super::scratch::Sides;
use crate::base::text::{count, digest};
use crate::base::{Error, Result, Stage};
use crate::measure::corpus::{Case, Label};

impl Setup<'_> {
    /// Keeps each claim about a change once. A corpus on which no judge could pass is refused.
    pub(super) fn select_for_a_judge(&mut self) -> Result<()> {
        self.leave_out(
            |case| case.for_a_judge().is_none(),
            "without a claim, which can only score a reviewer",
        );
        self.count_once(
            |case| json!(case.for_a_judge()),
            |kept, other| {
                let message = format!(
                    "the cases `{}` and `{}` are the same, with opposite labels",
                    kept.name, other.name
                );
                (kept.label == other.label)
                    .then_some(())
                    .ok_or_else(|| Error::refused(Stage::Corpus, message, "delete the wrong one"))
            },
        )?;
        let balanced = 2 * [Label::Bad, Label::Good]
            .map(|label| self.labelled(label).len())
            .into_iter()
            .min()
            .unwrap_or(0);
        self.take_sample();
        let shortfalls = corpus_shortfalls(&Vec::from_iter(&self.corpus.cases)).join("; ");
        if shortfalls.is_empty() {
            return Ok(());
        }
        let hint = match balanced >= LEAST_CASES {
            true => format!("take as many of each label with --sample {balanced}"),
            false => "add cases, or leave --corpus out to use the starter corpus".into(),
        };
        Err(Error::refused(Stage::Corpus, format!("no judge could pass: {shortfalls}"), hint))
    }

    /// Keeps each change once, with the defects of all its cases.
    pub(super) fn select_for_reviewers(&mut self) -> Result<()> {
        // Failing such a change may be right.
        self.leave_out(|case| case.claim_only, "marked `claim_only`, which can only score a judge");
        self.count_once(
            |_| json!(null),
            |kept, other| {
                let mut defects = kept.expected().to_vec();
                defects.extend(
                    other
                        .expected()
                        .iter()
                        .filter(|it| !kept.expected().iter().any(|known| known.at() == it.at()))
                        .cloned(),
                );
                (kept.label, kept.defects) =
                    (if defects.is_empty() { Label::Good } else { Label::Bad }, defects);
                Ok(())
            },
        )?;
        self.take_sample();
        if self.corpus.cases.is_empty() {
            let message = "every case is `claim_only`, which can score a judge but not a reviewer";
            return Err(Error::refused(
                Stage::Corpus,
                message,
                "use another corpus, or leave --corpus out",
            ));
        }
        Ok(())
    }

    fn leave_out(&mut self, is_unfit: impl Fn(&Case) -> bool, why: &str) {
        let unfit = self.corpus.cases.extract_if(.., |case| is_unfit(case)).count();
        if unfit > 0 {
            self.reporter.note(format!("leaving out {} {why}", count(unfit, "case")));
        }
    }

    /// Merges the cases that have the same files and the same `detail`, and orders all by the hash of those.
    fn count_once(
        &mut self,
        detail: impl Fn(&Case) -> serde_json::Value,
        merge: impl Fn(&mut Case, &Case) -> Result<()>,
    ) -> Result<()> {
        let (all, mut distinct) = (self.corpus.cases.len(), BTreeMap::new());
        for case in std::mem::take(&mut self.corpus.cases) {
            match distinct
                .entry(digest(json!([Sides::of(&case, self.repo)?, detail(&case)]).to_string()))
            {
                Entry::Vacant(place) => _ = place.insert(case),
                Entry::Occupied(mut kept) => merge(kept.get_mut(), &case)?,
            }
        }
        if distinct.len() < all {
            self.reporter.note(format!(
                "counting {} only once",
                count(all - distinct.len(), "duplicate case")
            ));
        }
        self.corpus.cases = distinct.into_values().collect();
        Ok(())
    }

    fn labelled(&self, label: Label) -> Vec<&Case> {
        self.corpus.cases.iter().filter(|case| case.label == label).collect()
    }

    /// Takes the labels in turn, as long as both last.
    fn take_sample(&mut self) {
        let Some(size) = self.sample else { return };
        let mut turns = Vec::from_iter(
            [Label::Bad, Label::Good]
                .into_iter()
                .flat_map(|label| self.labelled(label).into_iter().enumerate()),
        );
        turns.sort_by_key(|(turn, _)| *turn);
        self.corpus.cases = turns.into_iter().take(size).map(|(_, case)| case.clone()).collect();
    }
}
