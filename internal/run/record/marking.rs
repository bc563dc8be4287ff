//! What `implement mark` says of a finding, in either kind of run.

use std::collections::HashMap;

use super::{Finding, Mark, PipelineRun, Resolution, Run};
use crate::base::{Error, FindingId, Result, RunId, Stage};

pub enum Marking {
    /// Whether it is a real defect.
    Truth(Mark),
    /// The finding that is the same defect, or `None` if it is one of its own.
    Duplicate(Option<FindingId>),
}

/// Each of a run's findings, with the one that it duplicates.
type Links = HashMap<FindingId, Option<FindingId>>;

impl Marking {
    fn check(&self, id: FindingId, links: &Links, run: &RunId) -> Result<()> {
        let refuse = |message, hint| Err(Error::refused(Stage::Usage, message, hint));
        let original = match self {
            Self::Duplicate(original) => *original,
            Self::Truth(_) => None,
        };
        for named in original.into_iter().chain([id]) {
            if let FindingId::O(_) = named {
                return refuse(
                    format!("{named} is the id of an objection, which cannot be marked"),
                    "name a finding, such as F3",
                );
            }
        }
        if let Some(unknown) = original.into_iter().chain([id]).find(|it| !links.contains_key(it)) {
            return refuse(
                format!("run {run} has no finding {unknown}; it has {}", links.len()),
                "`implement status` lists them, and --run ID picks another run",
            );
        }
        if std::iter::successors(original, |it| *links.get(it)?)
            .take(links.len())
            .any(|it| it == id)
        {
            return refuse(
                format!("{id} would be a duplicate of itself"),
                "name another finding with --of",
            );
        }
        Ok(())
    }

    fn apply(self, finding: &mut Finding) {
        match self {
            Self::Truth(mark) => finding.mark = Some(mark),
            Self::Duplicate(original) => finding.duplicate_of = original,
        }
    }
}

impl Run {
    pub fn mark(&mut self, id: FindingId, marking: Marking) -> Result<()> {
        let (round, _) = self.finding(id)?;
        let all = || self.rounds.iter().flat_map(|round| round.placed_findings()).map(|(_, it)| it);
        marking.check(
            id,
            &all().filter_map(|it| Some((it.id?, it.duplicate_of))).collect(),
            &self.run,
        )?;
        // A mark is for the statistics, so it settles no finding that still blocks.
        let resolution = match marking {
            Marking::Duplicate(Some(original)) if round.fix.is_some() => {
                all().find(|it| it.id == Some(original)).and_then(|it| it.resolution)
            }
            _ => None,
        };
        if let Some(finding) = self.finding_mut(id) {
            if let Marking::Duplicate(_) = marking {
                let own = finding.own_resolution.or(finding.resolution);
                finding.resolution = resolution.filter(|it| *it != Resolution::Struck).or(own);
                finding.own_resolution = own.filter(|_| finding.resolution != own);
            }
            marking.apply(finding);
        }
        Ok(())
    }
}

impl PipelineRun {
    pub fn mark(&mut self, id: FindingId, marking: Marking) -> Result<()> {
        let rounds = self.phases.iter_mut().flat_map(|it| &mut it.rounds);
        let all =
            Vec::from_iter(rounds.flat_map(|it| &mut it.reviewers).flat_map(|it| &mut it.findings));
        marking.check(
            id,
            &all.iter().filter_map(|it| Some((it.id?, it.duplicate_of))).collect(),
            &self.run,
        )?;
        if let Some(finding) = all.into_iter().find(|it| it.id == Some(id)) {
            marking.apply(finding);
        }
        Ok(())
    }
}
