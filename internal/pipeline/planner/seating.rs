//! Filling a phase's seats, and refusing a gate that they could never pass.

use serde_saphyr::Spanned;

use super::Planner;
use crate::base::limits::REVIEWERS_PER_ROLE;
use crate::base::{Lineage, Result, text};
use crate::pipeline::plan::{Artifact, Jury, MERGES, REFINEMENTS, Seat, Work};
use crate::pipeline::roster::is_person;
use crate::pipeline::yaml;
use crate::pipeline::yaml::line;
use crate::run::PhaseKind;

const MOST_SEATS: usize = REVIEWERS_PER_ROLE as usize;
/// How many models answer when a `fan_out` names no seats.
const ANSWERS: usize = 4;

impl Planner<'_> {
    pub(super) fn work(
        &mut self,
        phase: &yaml::Phase,
        kind: PhaseKind,
        sees: &[usize],
    ) -> Result<Work> {
        Ok(match kind {
            PhaseKind::Plan | PhaseKind::Review => self.writing(phase, kind)?,
            PhaseKind::ReviewOnly => self.judging(phase, sees)?,
            PhaseKind::Refine => Work::Refine(self.panel(phase, REFINEMENTS, REFINEMENTS)?),
            PhaseKind::FanOut if phase.seats.is_none() => {
                Work::FanOut(self.families(phase)?.into_iter().take(ANSWERS).collect())
            }
            PhaseKind::FanOut => Work::FanOut(self.mixed_panel(phase, 2, MOST_SEATS)?),
            PhaseKind::CrossReview => {
                let (documents, mut scorers) =
                    (self.documents_for(phase, sees)?, self.mixed_panel(phase, 3, MOST_SEATS)?);
                if phase.seats.is_none() && !scorers.iter().all(|seat| self.has_written(seat)) {
                    scorers.retain(|seat| !self.has_written(seat));
                }
                Work::CrossReview { scorers, documents }
            }
            PhaseKind::Merge => {
                self.documents_for(phase, sees)?;
                let mut seats = self.mixed_panel(phase, MERGES, MERGES)?;
                seats.sort_by_key(|seat| phase.seats.is_none() && self.has_written(seat));
                Work::Merge(seats)
            }
            PhaseKind::Arbitrate => {
                self.documents_for(phase, sees)?;
                let mut seats = match &phase.doer {
                    Some(doer) => vec![self.worker(doer, &[])?],
                    None => self.families(phase)?,
                };
                seats.sort_by_key(|seat| (self.has_written(seat), self.has_merged(seat)));
                Work::Arbitrate(seats)
            }
        })
    }

    fn has_written(&self, seat: &Seat) -> bool {
        let mut writers = self.phases.iter().flat_map(|phase| phase.work.writers());
        writers.any(|family| seat.lineage.as_ref() == Some(family))
    }

    fn has_merged(&self, seat: &Seat) -> bool {
        let merges = self.phases.iter().filter(|phase| phase.kind == PhaseKind::Merge);
        merges.flat_map(|phase| phase.work.weighers().0).any(|it| it.lineage == seat.lineage)
    }

    fn needed<'k, T>(&self, phase: &yaml::Phase, value: &'k Option<T>, key: &str) -> Result<&'k T> {
        value.as_ref().ok_or_else(|| {
            let message = format!("a {} phase needs a `{key}`", phase.kind.value);
            let hint = match key {
                "doer" => "add one, such as `doer: { lineage: anthropic }`",
                _ => "add one, such as `reviewer: { candidates: [{ lineage: google }] }`",
            };
            self.refusal(&phase.kind, message, hint)
        })
    }

    fn writing(&mut self, phase: &yaml::Phase, kind: PhaseKind) -> Result<Work> {
        let reviewer = match kind {
            PhaseKind::Review => Some(self.needed(phase, &phase.reviewer, "reviewer")?),
            _ => self.gate_of_plan(phase),
        };
        let jury = reviewer.map(|reviewer| self.jury(reviewer)).transpose()?;
        let voters = jury.iter().flat_map(|jury| &jury.voters);
        let theirs: Vec<Lineage> = voters.filter_map(|(_, seat)| seat.lineage.clone()).collect();
        let doer = self.worker(self.needed(phase, &phase.doer, "doer")?, &theirs)?;
        if let Some((reviewer, jury)) = reviewer.zip(jury.as_ref()) {
            self.check_gate(reviewer, jury, doer.lineage.as_ref())?;
        }
        let rounds = self.rounds(phase.iterate.as_ref())?;
        Ok(Work::Write { doer, jury, rounds })
    }

    /// Ripline lets a plan have a gate, and writes "none" as `require: 0`.
    fn gate_of_plan<'p>(&mut self, phase: &'p yaml::Phase) -> Option<&'p Spanned<yaml::Reviewer>> {
        let reviewer = phase.reviewer.as_ref()?;
        let require = reviewer.value.require.as_ref().map(|require| require.value);
        match (require, reviewer.value.candidates.len()) {
            (None | Some(0), 0) => None,
            (Some(0), _) => {
                let id = &phase.id.value;
                self.warn(format!(
                    "phase {id} requires no approval, so its reviewers are not asked"
                ));
                None
            }
            _ => Some(reviewer),
        }
    }

    fn judging(&mut self, phase: &yaml::Phase, sees: &[usize]) -> Result<Work> {
        self.rounds(phase.iterate.as_ref())?;
        let reviewer = self.needed(phase, &phase.reviewer, "reviewer")?;
        let (artifact, jury) = (self.artifact(phase, sees)?, self.jury(reviewer)?);
        let authors = match artifact {
            Artifact::Phase { position, .. } => self.authors(position),
            Artifact::Fixed(_) => Vec::new(),
        };
        if jury.cross_lineage && authors.len() > 1 {
            let message =
                "the artifact has several authors, so crossLineage has no one doer to exclude";
            let hint = "review the phase that makes one text of them, such as an arbitrate";
            return Err(self.refusal(reviewer, message, hint));
        }
        self.check_gate(reviewer, &jury, authors.first().and_then(Option::as_ref))?;
        Ok(Work::Judge { artifact, jury })
    }

    fn seat(&self, wish: &Spanned<yaml::Seat>, avoid: &[Lineage]) -> Result<Seat> {
        let seat = self.roster.fill(&wish.value, avoid);
        seat.map_err(|error| self.source.blame(line(wish), error))
    }

    /// A seat that does not vote.
    fn worker(&self, wish: &Spanned<yaml::Seat>, avoid: &[Lineage]) -> Result<Seat> {
        if wish.value.tiebreak {
            let message = "only a reviewer can break a tie";
            return Err(self.refusal(wish, message, "remove `tiebreak`"));
        }
        self.seat(wish, avoid)
    }

    fn jury(&self, written: &Spanned<yaml::Reviewer>) -> Result<Jury> {
        let reviewer = &written.value;
        if let Some(zero) = reviewer.require.as_ref().filter(|it| it.value == 0) {
            let message = "`require: 0` would pass a text that nobody approved";
            let hint = "require at least 1; for no gate, use `kind: plan`";
            return Err(self.refusal(zero, message, hint));
        }
        self.check_count(written, reviewer.candidates.len(), 1, MOST_SEATS)?;
        let mut jury = Jury {
            require: reviewer.require.as_ref().map(|require| require.value),
            cross_lineage: reviewer.cross_lineage,
            voters: Vec::new(),
            tiebreak: None,
        };
        self.check_max_reviewers(written)?;
        let mut taken = Vec::new();
        for (index, wish) in (0..).zip(&reviewer.candidates) {
            let seat = self.seat(wish, &taken)?;
            taken.extend(seat.lineage.clone());
            if !wish.value.tiebreak {
                jury.voters.push((index, seat));
            } else if is_person(&seat.route)
                && jury.tiebreak.is_none()
                && reviewer.candidates.len() > 2
            {
                jury.tiebreak = Some((index, seat));
            } else {
                let message =
                    "a tie is broken by one `lineage: human` seat, among two or more others";
                return Err(self.refusal(wish, message, "remove `tiebreak`, or change the seats"));
            }
        }
        Ok(jury)
    }

    /// The ceiling is on spending, so a person does not count towards it.
    fn check_max_reviewers(&self, reviewer: &Spanned<yaml::Reviewer>) -> Result<()> {
        let is_model = |wish: &&Spanned<yaml::Seat>| {
            !self.seat(wish, &[]).is_ok_and(|seat| is_person(&seat.route))
        };
        let models = reviewer.value.candidates.iter().filter(is_model).count();
        let most = self.settings.review.max_reviewers.value as usize;
        if !self.source.is_repositorys || models <= most {
            return Ok(());
        }
        let message = format!(
            "{models} reviewers are more than this machine's max_reviewers of {most}, and \
             dropping one would change the quorum"
        );
        let hint = format!(
            "allow them with `implement config set review.max_reviewers {models} --machine`, which \
             writes {}",
            self.settings.machine.file
        );
        Err(self.refusal(reviewer, message, &hint))
    }

    /// A tie-break is left out: when all the others approve, it is not asked.
    fn check_gate(
        &self,
        written: &Spanned<yaml::Reviewer>,
        jury: &Jury,
        doer: Option<&Lineage>,
    ) -> Result<()> {
        let family = |(_, seat): &(u32, Seat)| seat.lineage.clone().filter(|_| !seat.is_any);
        let families: Vec<_> = jury.voters.iter().map(family).collect();
        jury.gate(doer).can_pass(&families).map_err(|sums| {
            let hint = "add candidates of other families, lower `require`, or change the doer";
            self.refusal(written, format!("this gate can never pass: {sums}"), hint)
        })
    }

    fn check_count<T>(
        &self,
        at: &Spanned<T>,
        seats: usize,
        least: usize,
        most: usize,
    ) -> Result<()> {
        if (least..=most).contains(&seats) {
            return Ok(());
        }
        let hint = match most - least {
            0 => format!("name {least}"),
            _ => format!("name {least} to {most}"),
        };
        let message = format!("this phase cannot run with {}", text::count(seats, "seat"));
        Err(self.refusal(at, message, &hint))
    }

    fn families(&self, phase: &yaml::Phase) -> Result<Vec<Seat>> {
        let seats = self.roster.panel();
        seats.map_err(|error| self.source.blame(line(&phase.kind), error))
    }

    /// The `least` to `most` seats that the phase names, or else one of each family on the machine.
    fn panel(&self, phase: &yaml::Phase, least: usize, most: usize) -> Result<Vec<Seat>> {
        let Some(wishes) = &phase.seats else {
            return self.families(phase);
        };
        self.check_count(wishes, wishes.value.len(), least, most)?;
        let (mut seats, mut taken) = (Vec::new(), Vec::new());
        for wish in &wishes.value {
            let seat = self.worker(wish, &taken)?;
            taken.extend(seat.lineage.clone());
            seats.push(seat);
        }
        Ok(seats)
    }

    /// [`Self::panel`], with each seat of a family of its own.
    fn mixed_panel(&self, phase: &yaml::Phase, least: usize, most: usize) -> Result<Vec<Seat>> {
        let seats = self.panel(phase, least, most)?;
        let mut families = Vec::new();
        for (seat, wish) in seats.iter().zip(phase.seats.iter().flat_map(|it| &it.value)) {
            let problem = match &seat.lineage {
                None => "is of no known family".to_owned(),
                Some(family) if families.contains(&family) => format!("is a second of {family}"),
                Some(family) => {
                    families.push(family);
                    continue;
                }
            };
            let message = format!(
                "these seats must be of different families, and {} {problem}",
                seat.label()
            );
            let hint =
                "name another seat, or set its provider's `lineage` in the machine's settings";
            return Err(self.refusal(wish, message, hint));
        }
        Ok(seats)
    }
}
