//! The findings of either kind of run, as one list.

use super::{Agent, PhaseKind, PipelineRun, Run, Stored};
use crate::shared::{FindingId, Location, Role, Severity};

/// What can be said of a finding whichever kind of run raised it.
pub struct Remark<'a> {
    /// `None` until its round closes.
    pub id: Option<FindingId>,
    /// Its place in the repository. A finding about a draft has none.
    pub at: Option<Location>,
    pub text: &'a str,
    pub role: &'a Role,
    pub by: &'a Agent,
    /// Such as `round 2`, or `design, round 1`.
    pub when: String,
    pub severity: Option<Severity>,
    /// Whether it fails its seat.
    pub blocks: bool,
    /// Whether it is about the latest version of the work, and has not been answered.
    pub stands: bool,
}

impl Remark<'_> {
    /// `design, round 1: top (anthropic/opus)`.
    pub fn source(&self) -> String {
        format!("{}: {}", self.when, self.by.label())
    }
}

impl Stored {
    pub fn remarks(&self) -> Vec<Remark<'_>> {
        match self {
            Self::Validate(run) => run.remarks(),
            Self::Pipeline(run) => run.remarks(),
        }
    }
}

impl Run {
    fn remarks(&self) -> Vec<Remark<'_>> {
        let remarks = self.findings().into_iter().map(|raised| Remark {
            id: raised.finding.id,
            at: Some(raised.finding.at.clone()),
            text: &raised.finding.text,
            role: &raised.by.role,
            by: &raised.by.agent,
            when: format!("round {}", raised.round.round),
            severity: raised.finding.severity,
            blocks: raised.finding.blocking,
            stands: raised.fate.stands(),
        });
        remarks.collect()
    }
}

impl PipelineRun {
    pub fn remarks(&self) -> Vec<Remark<'_>> {
        let mut remarks = Vec::new();
        for phase in &self.phases {
            // Only this kind reads something that may be in the repository.
            let has_places = phase.kind == PhaseKind::ReviewOnly;
            for (number, round) in (1..).zip(&phase.rounds) {
                for seat in &round.reviewers {
                    remarks.extend(seat.findings.iter().map(|finding| {
                        Remark {
                            id: finding.id,
                            at: (finding.file.clone().zip(finding.line))
                                .filter(|_| has_places)
                                .map(|(file, line)| Location { file, line }),
                            text: &finding.text,
                            role: &seat.role,
                            by: &seat.agent,
                            when: format!("{}, {}", phase.id, round.name()),
                            severity: finding.severity,
                            blocks: finding.blocking,
                            stands: number == phase.rounds.len(),
                        }
                    }));
                }
            }
        }
        remarks.sort_by_key(|it| (!it.blocks, std::cmp::Reverse(it.severity)));
        remarks
    }
}
