//! What `implement mark` says of a finding, in either kind of run.

use std::collections::HashMap;

use super::defects::{Defect, defects};
use super::finding::{Finding, Mark, Resolution};
use super::pipeline::PipelineRun;
use super::record::Run;
use super::round::Round;
use super::sameness::Sameness;
use crate::base::{Error, FindingId, Result, RunId, Stage};

pub enum Marking {
    /// Whether it is a real defect.
    Truth(Mark),
    /// The finding that is the same defect, or `None` if it is one of its own.
    Duplicate(Option<FindingId>),
}

/// Each of a run's findings, with the one that it duplicates.
type Duplicates = HashMap<FindingId, Option<FindingId>>;

impl Marking {
    pub fn apply_to_review(self, run: &mut Run, id: FindingId) -> Result<()> {
        let (round, _) = run.finding(id)?;
        let placed = run.all_rounds().flat_map(Round::placed_findings);
        self.check(id, &duplicates(placed.map(|(_, finding)| finding)), &run.run)?;
        if let Self::Truth(mark) = &self {
            let defect = defects(run, Sameness::Stated).into_iter().find(|defect| defect.has(id));
            let ids: Vec<FindingId> = defect.iter().flat_map(Defect::ids).collect();
            for finding in run.all_findings_mut() {
                if finding.id.is_some_and(|id| ids.contains(&id)) {
                    finding.mark = Some(mark.clone());
                }
            }
            return Ok(());
        }

        // A duplicate shares the fate of its original only once its round has had its fix. A mark is
        // for the statistics, and must not settle a finding that still blocks.
        let mut inherited = None;
        if let Some(original) = self.original()
            && round.fix.is_some()
        {
            let (_, original) = run.finding(original)?;
            inherited = original.resolution.filter(|resolution| *resolution != Resolution::Struck);
        }
        let Some(finding) = run.finding_mut(id) else {
            return Ok(());
        };
        let own = finding.own_resolution.or(finding.resolution);
        finding.resolution = inherited.or(own);
        finding.own_resolution = if finding.resolution == own { None } else { own };
        self.apply(finding);
        Ok(())
    }

    pub fn apply_to_pipeline(self, run: &mut PipelineRun, id: FindingId) -> Result<()> {
        self.check(id, &duplicates(run.findings().iter().map(|view| view.finding)), &run.run)?;
        let rounds = run.phases.iter_mut().flat_map(|phase| &mut phase.rounds);
        let seats = rounds.flat_map(|round| &mut round.reviewers);
        let mut findings = seats.flat_map(|seat| &mut seat.findings);
        if let Some(finding) = findings.find(|finding| finding.id == Some(id)) {
            self.apply(finding);
        }
        Ok(())
    }

    fn original(&self) -> Option<FindingId> {
        match self {
            Self::Duplicate(original) => *original,
            Self::Truth(_) => None,
        }
    }

    /// Refuses ids that the run does not have, and a circle of duplicates.
    fn check(&self, id: FindingId, duplicates: &Duplicates, run: &RunId) -> Result<()> {
        let named: Vec<FindingId> = self.original().into_iter().chain([id]).collect();
        if let Some(objection) = named.iter().find(|id| matches!(id, FindingId::O(_))) {
            let message = format!("{objection} is the id of an objection, which cannot be marked");
            return Err(Error::refused(Stage::Usage, message, "name a finding, such as F3"));
        }
        if let Some(unknown) = named.iter().find(|id| !duplicates.contains_key(id)) {
            let message =
                format!("run {run} has no finding {unknown}; it has {}", duplicates.len());
            let hint = "`implement status` lists them, and --run ID picks another run";
            return Err(Error::refused(Stage::Usage, message, hint));
        }
        let originals = std::iter::successors(self.original(), |next| *duplicates.get(next)?);
        if originals.take(duplicates.len()).any(|original| original == id) {
            let message = format!("{id} would be a duplicate of itself");
            return Err(Error::refused(Stage::Usage, message, "name another finding with --of"));
        }
        Ok(())
    }

    fn apply(self, finding: &mut Finding) {
        match self {
            Self::Truth(mark) => finding.mark = Some(mark),
            Self::Duplicate(original) => {
                finding.duplicate_of = original;
                finding.is_distinct = original.is_none();
            }
        }
    }
}

fn duplicates<'a>(findings: impl Iterator<Item = &'a Finding>) -> Duplicates {
    findings.filter_map(|finding| Some((finding.id?, finding.duplicate_of))).collect()
}
