//! From a pipeline file to a plan. Every refusal is made here, before anything is written or called.

use std::collections::BTreeSet;

use serde_saphyr::Spanned;

use super::inputs::{self, Input, InputValues};
use super::plan::{
    Artifact, ArtifactSource, FrozenCode, MERGES, PhaseWork, PipelinePlan, PlannedPhase,
    PlannedSeat, REFINEMENTS,
};
use super::seating::{MOST_SEATS, Seating};
use super::source::{PipelineSource, YamlPhase, YamlReviewer, YamlText, line_of};
use super::{brief, phase_inputs};
use crate::base::limits::{PHASES, ROUNDS};
use crate::base::{Error, Lineage, Result, did_you_mean, text};
use crate::config::{Flags, Pace, Settings, repository};
use crate::git::Repo;
use crate::run::PhaseKind;

/// How many models answer when a `fan_out` names no seats.
const DEFAULT_ANSWERS: usize = 4;

pub struct Planned {
    pub plan: PipelinePlan,
    pub pace: Pace,
    /// The inputs that the file names.
    pub needs: BTreeSet<String>,
    pub warnings: Vec<String>,
}

/// Plans a pipeline under the settings in force. Without `inputs` the plan is good only to look at:
/// nothing is put in or read.
pub fn plan(
    repo: &Repo,
    source: &PipelineSource,
    inputs: Option<&[Input]>,
    config_ref: Option<&str>,
    flags: &Flags,
) -> Result<Planned> {
    let resolved = repository::resolve(Some(repo), config_ref, flags)?;
    let settings = &resolved.settings;
    let file = source.parse()?;
    let phases = &file.phases.value;
    if !(1..=PHASES).contains(&phases.len()) {
        let message = format!("the pipeline has {} phases", phases.len());
        let hint = format!("give it at least one, and no more than the limit of {PHASES}");
        return Err(source.refusal(&file.phases, message, hint));
    }
    let mut planner = Planner {
        source,
        repo,
        settings,
        seating: Seating::new(source, settings),
        values: inputs.map(inputs::read).transpose()?,
        needs: phases.iter().flat_map(YamlPhase::named_inputs).collect(),
        phases: Vec::new(),
        warnings: Vec::new(),
    };
    let ignored = file.ignored_keys();
    if !ignored.is_empty() {
        planner.warn(format!("these keys have no effect here: {}", ignored.join(", ")));
    }
    for phase in phases {
        planner.add_phase(phase)?;
    }
    let plan = PipelinePlan {
        id: file.id.value.trim().to_owned(),
        name: file.name,
        source: source.path.clone(),
        machine: planner.seating.machine().clone(),
        inputs: planner.values.unwrap_or_default(),
        phases: planner.phases,
        block_on: settings.review.block_on.value,
    };
    let mut warnings = planner.warnings;
    warnings.extend_from_slice(&resolved.warnings);
    Ok(Planned { plan, pace: settings.pace.clone(), needs: planner.needs, warnings })
}

struct Planner<'a> {
    source: &'a PipelineSource,
    repo: &'a Repo,
    settings: &'a Settings,
    seating: Seating<'a>,
    /// `None` when the file is only being checked.
    values: Option<InputValues>,
    /// The inputs that any phase names.
    needs: BTreeSet<String>,
    /// The phases before the one in hand.
    phases: Vec<PlannedPhase>,
    warnings: Vec<String>,
}

impl Planner<'_> {
    fn warn(&mut self, warning: String) {
        self.warnings.push(format!("{}: {warning}", self.source.path));
    }

    fn add_phase(&mut self, written: &YamlPhase) -> Result<()> {
        let id = self.id(&written.id)?;
        let kind = self.kind(&written.kind)?;
        self.check_keys(written, kind)?;
        let sees = phase_inputs::visible_phases(self.source, &self.phases, written)?;
        let task = self.fill_in_optional(&written.description)?.unwrap_or_default();
        let repository = if written.repository { self.freeze_code(&task)? } else { None };
        let title = self.fill_in_optional(&written.title)?;
        let inputs = self.shown_inputs(written, kind);
        let work = self.work(written, kind, &sees)?;
        let phase = PlannedPhase { id, kind, title, task, inputs, sees, work, repository };
        self.check_size(&phase).map_err(|error| self.source.locate_error(&written.id, error))?;
        self.phases.push(phase);
        Ok(())
    }

    fn id(&self, written: &YamlText) -> Result<String> {
        let id = written.value.trim();
        let hint = "give each phase a short id of its own";
        if !(1..=100).contains(&id.len()) || id.contains(char::is_control) {
            let message = "a phase id must be one line of 1 to 100 characters";
            return Err(self.source.refusal(written, message, hint));
        }
        if phase_inputs::position_of(&self.phases, id).is_some() {
            let message = format!("the phase id `{id}` is used twice");
            return Err(self.source.refusal(written, message, hint));
        }
        Ok(id.to_owned())
    }

    fn kind(&self, written: &YamlText) -> Result<PhaseKind> {
        let word = written.value.trim().to_lowercase().replace('-', "_");
        if let Some(kind) = PhaseKind::ALL.into_iter().find(|kind| kind.name() == word) {
            return Ok(kind);
        }
        let hint = did_you_mean(&word, PhaseKind::ALL.map(PhaseKind::name));
        Err(self.source.refusal(written, format!("unknown kind `{}`", written.value), hint))
    }

    /// Refuses a key that the kind has no use for. An ignored `reviewer` would be a lost gate.
    fn check_keys(&self, phase: &YamlPhase, kind: PhaseKind) -> Result<()> {
        let allowed: &[&str] = match kind {
            PhaseKind::Plan | PhaseKind::Review => &["doer", "reviewer", "iterate"],
            PhaseKind::ReviewOnly => &["artifact", "reviewer", "iterate"],
            PhaseKind::Arbitrate => &["doer"],
            _ => &["seats"],
        };
        let given = [
            ("doer", phase.doer.as_ref().map(line_of)),
            ("reviewer", phase.reviewer.as_ref().map(line_of)),
            ("iterate", phase.iterate.as_ref().map(line_of)),
            ("artifact", phase.artifact.as_ref().map(line_of)),
            ("seats", phase.seats.as_ref().map(line_of)),
        ];
        for (key, line) in given {
            if let Some(line) = line
                && !allowed.contains(&key)
            {
                let message = format!("a {} phase has no `{key}`", kind.name());
                let hint =
                    format!("remove it or change the kind; this one takes {}", allowed.join(", "));
                return Err(self.source.refusal_at_line(line, message, hint));
            }
        }
        Ok(())
    }

    fn fill_in_optional(&self, template: &Option<YamlText>) -> Result<Option<String>> {
        template.as_ref().map(|template| self.fill_in(template)).transpose()
    }

    /// `template` with its inputs put in, or as it is when the file is only being checked.
    fn fill_in(&self, template: &YamlText) -> Result<String> {
        if let Some(misspelt) = inputs::misspelt_placeholder(&template.value) {
            let line = self.source.line_containing(misspelt, template);
            let message = format!("`{}` names no input", text::one_line(misspelt, 60));
            let hint = "write it as {{ inputs.KEY }}, with no filter";
            return Err(self.source.refusal_at_line(line, message, hint));
        }
        let Some(values) = &self.values else {
            return Ok(template.value.clone());
        };
        for key in inputs::keys(&template.value) {
            let problem = match values.get(key) {
                None => "is not given",
                Some(value) if value.trim().is_empty() => "is empty",
                Some(_) => continue,
            };
            let line = self.source.line_containing(&format!("inputs.{key}"), template);
            let message = format!("the input `{key}` {problem}");
            let hint = format!("add --input {key}=TEXT, or --input {key}=@FILE");
            return Err(self.source.refusal_at_line(line, message, hint));
        }
        inputs::substitute(&template.value, values)
            .map_err(|cause| self.source.refusal(template, cause, "give less text"))
    }

    fn freeze_code(&self, task: &String) -> Result<Option<FrozenCode>> {
        let Some(values) = &self.values else {
            return Ok(None);
        };
        phase_inputs::freeze_code(self.repo, &self.settings.review, values.values().chain([task]))
    }

    /// Ripline's kinds see every input, as they do there. A panel's phases see only those that no
    /// phase names, so that a refined question does replace the request.
    fn shown_inputs(&self, phase: &YamlPhase, kind: PhaseKind) -> Vec<String> {
        let hidden = match kind {
            PhaseKind::Plan | PhaseKind::Review | PhaseKind::ReviewOnly => &phase.named_inputs(),
            _ => &self.needs,
        };
        let keys = self.values.iter().flat_map(InputValues::keys);
        keys.filter(|key| !hidden.contains(*key)).cloned().collect()
    }

    /// Refuses now what is already known not to fit a seat's prompt.
    fn check_size(&self, phase: &PlannedPhase) -> Result<()> {
        let mut bytes = brief::FRAME_BYTES + phase.task.len();
        for (key, value) in self.values.iter().flatten() {
            if phase.inputs.contains(key) {
                bytes += value.len();
            }
        }
        if let Some(artifact) = phase.work.artifact() {
            bytes += artifact.shown_text().len();
        }
        for seat in phase.work.seats() {
            brief::check_fits(bytes, &phase.id, &seat.admit(self.seating.machine())?)?;
        }
        Ok(())
    }

    /// Where a panel's phase names no seats, the families that have not written an answer are
    /// preferred for assessing the answers.
    fn work(&mut self, phase: &YamlPhase, kind: PhaseKind, sees: &[usize]) -> Result<PhaseWork> {
        match kind {
            PhaseKind::Plan => {
                let reviewer = self.reviewer_of_plan(phase);
                self.writing(phase, reviewer)
            }
            PhaseKind::Review => self.writing(phase, Some(self.required_reviewer(phase)?)),
            PhaseKind::ReviewOnly => self.judging(phase, sees),
            PhaseKind::Refine => {
                Ok(PhaseWork::Refine(self.seating.panel(phase, REFINEMENTS, REFINEMENTS)?))
            }
            PhaseKind::FanOut => {
                let mut seats = self.seating.mixed_panel(phase, 2, MOST_SEATS)?;
                if phase.seats.is_none() {
                    seats.truncate(DEFAULT_ANSWERS);
                }
                Ok(PhaseWork::FanOut(seats))
            }
            PhaseKind::CrossReview => {
                let documents = self.count_documents(phase, sees)?;
                let mut scorers = self.seating.mixed_panel(phase, 3, MOST_SEATS)?;
                let has_outsider = scorers.iter().any(|seat| !seat.has_written_in(&self.phases));
                if phase.seats.is_none() && has_outsider {
                    scorers.retain(|seat| !seat.has_written_in(&self.phases));
                }
                Ok(PhaseWork::CrossReview { scorers, documents })
            }
            PhaseKind::Merge => {
                self.count_documents(phase, sees)?;
                let mut seats = self.seating.mixed_panel(phase, MERGES, MERGES)?;
                if phase.seats.is_none() {
                    seats.sort_by_key(|seat| seat.has_written_in(&self.phases));
                }
                Ok(PhaseWork::Merge(seats))
            }
            PhaseKind::Arbitrate => {
                self.count_documents(phase, sees)?;
                let mut seats = match &phase.doer {
                    Some(doer) => vec![self.seating.worker(doer, &[])?],
                    None => self.seating.default_panel(phase)?,
                };
                seats
                    .sort_by_key(|seat| (seat.has_written_in(&self.phases), self.has_merged(seat)));
                Ok(PhaseWork::Arbitrate(seats))
            }
        }
    }

    fn has_merged(&self, seat: &PlannedSeat) -> bool {
        let merges = self.phases.iter().filter(|phase| phase.kind == PhaseKind::Merge);
        merges.flat_map(|phase| phase.work.assessors()).any(|other| other.lineage == seat.lineage)
    }

    /// How many documents a phase that compares them is given, at most.
    fn count_documents(&self, phase: &YamlPhase, sees: &[usize]) -> Result<usize> {
        let mut documents = 0;
        for &position in sees {
            documents += phase_inputs::document_count(&self.phases, position);
        }
        if (2..=26).contains(&documents) {
            return Ok(documents);
        }
        let message = format!(
            "a {} phase works on 2 to 26 documents, and this one is given {}",
            phase.kind.value,
            text::count(documents, "document")
        );
        let hint = "put a fan_out before it, or list the phases under `inputs: { include: [...] }`";
        Err(self.source.refusal(&phase.kind, message, hint))
    }

    fn missing_key(&self, phase: &YamlPhase, key: &str, example: &str) -> Error {
        let message = format!("a {} phase needs a `{key}`", phase.kind.value);
        self.source.refusal(&phase.kind, message, format!("add one, such as `{key}: {example}`"))
    }

    fn required_reviewer<'p>(&self, phase: &'p YamlPhase) -> Result<&'p Spanned<YamlReviewer>> {
        let example = "{ candidates: [{ lineage: google }] }";
        phase.reviewer.as_ref().ok_or_else(|| self.missing_key(phase, "reviewer", example))
    }

    /// Ripline lets a plan have a gate, and writes "none" as `require: 0`.
    fn reviewer_of_plan<'p>(&mut self, phase: &'p YamlPhase) -> Option<&'p Spanned<YamlReviewer>> {
        let reviewer = phase.reviewer.as_ref()?;
        let require = reviewer.value.require.as_ref().map(|require| require.value);
        if reviewer.value.candidates.is_empty() && matches!(require, None | Some(0)) {
            return None;
        }
        if require == Some(0) {
            let id = &phase.id.value;
            self.warn(format!("phase {id} requires no approval, so its reviewers are not asked"));
            return None;
        }
        Some(reviewer)
    }

    fn writing(
        &self,
        phase: &YamlPhase,
        reviewer: Option<&Spanned<YamlReviewer>>,
    ) -> Result<PhaseWork> {
        let jury = reviewer.map(|reviewer| self.seating.jury(reviewer)).transpose()?;
        let voters = jury.iter().flat_map(|jury| &jury.voters);
        let voting_families: Vec<Lineage> =
            voters.filter_map(|(_, seat)| seat.lineage.clone()).collect();
        let Some(doer) = &phase.doer else {
            return Err(self.missing_key(phase, "doer", "{ lineage: anthropic }"));
        };
        let doer = self.seating.worker(doer, &voting_families)?;
        if let Some(reviewer) = reviewer
            && let Some(jury) = &jury
        {
            self.seating.check_can_pass(reviewer, jury, doer.lineage.as_ref())?;
        }
        Ok(PhaseWork::Write { doer, jury, rounds: self.rounds(phase)? })
    }

    fn judging(&mut self, phase: &YamlPhase, sees: &[usize]) -> Result<PhaseWork> {
        // There is only ever one round, but a wrong `iterate` is refused here as anywhere.
        self.rounds(phase)?;
        let reviewer = self.required_reviewer(phase)?;
        let artifact = self.artifact(phase, sees)?;
        let jury = self.seating.jury(reviewer)?;
        let authors = match artifact {
            ArtifactSource::Phase { position, .. } => phase_inputs::authors(&self.phases, position),
            ArtifactSource::Fixed(_) => Vec::new(),
        };
        if jury.cross_lineage && authors.len() > 1 {
            let message =
                "the artifact has several authors, so crossLineage has no single author to exclude";
            let hint = "review the phase that makes one text of them, such as an arbitrate";
            return Err(self.source.refusal(reviewer, message, hint));
        }
        self.seating.check_can_pass(reviewer, &jury, authors.first().and_then(Option::as_ref))?;
        Ok(PhaseWork::Judge { artifact, jury })
    }

    fn rounds(&self, phase: &YamlPhase) -> Result<u32> {
        let Some(Spanned { value: iterate, .. }) = &phase.iterate else {
            return Ok(1);
        };
        let most = match &iterate.max_rounds {
            None => 1,
            Some(most) if (1..=ROUNDS).contains(&most.value) => most.value,
            Some(most) => {
                let message = format!("maxRounds is {}", most.value);
                let hint = format!("give a number from 1 to the limit of {ROUNDS}");
                return Err(self.source.refusal(most, message, hint));
            }
        };
        let Some(choice) = &iterate.on_disagreement else {
            return Ok(most);
        };
        match choice.value.trim().to_lowercase().as_str() {
            "continue" => Ok(most),
            "stop" => Ok(1),
            other => {
                let message = format!("onDisagreement is `{other}`");
                Err(self.source.refusal(choice, message, "write continue or stop"))
            }
        }
    }

    fn artifact(&mut self, phase: &YamlPhase, sees: &[usize]) -> Result<ArtifactSource> {
        let Some(written) = &phase.artifact else {
            return self.implied_artifact(phase, sees);
        };
        let keys = &written.value;
        let label = self.fill_in_optional(&keys.label)?;
        let mut artifact = match (&keys.source, &keys.file, &keys.diff) {
            (Some(id), None, None) => {
                let position = phase_inputs::resolve_phase(self.source, &self.phases, id)?;
                let name = label.unwrap_or_else(|| self.phases[position].id.clone());
                return Ok(ArtifactSource::Phase { position, name });
            }
            (None, Some(file), None) => self.file_artifact(file)?,
            (None, None, Some(base)) => self.diff_artifact(base)?,
            _ => {
                let message = "an artifact names one of `source`, `file` and `diff`";
                let hint = "write, say, { file: docs/design.md }";
                return Err(self.source.refusal(written, message, hint));
            }
        };
        if let Some(label) = label {
            artifact.name = format!("{label}, {}", artifact.name);
        }
        Ok(ArtifactSource::Fixed(artifact))
    }

    /// The last phase that it sees; failing that, the inputs, which its brief holds anyway.
    fn implied_artifact(&self, phase: &YamlPhase, sees: &[usize]) -> Result<ArtifactSource> {
        if let Some(&position) = sees.last() {
            return Ok(ArtifactSource::Phase { position, name: self.phases[position].id.clone() });
        }
        let mut artifact = Artifact { name: "the input".into(), ..Artifact::default() };
        if let Some(values) = &self.values {
            artifact.text = values.values().cloned().collect::<Vec<_>>().join("\n\n");
            if artifact.text.trim().is_empty() {
                let message = "this phase has nothing to review";
                let hint = "give it an `artifact`, or pass a text with --input KEY=@FILE";
                return Err(self.source.refusal(&phase.kind, message, hint));
            }
        }
        Ok(ArtifactSource::Fixed(artifact))
    }

    fn file_artifact(&self, written: &YamlText) -> Result<Artifact> {
        let path = self.fill_in(written)?;
        let artifact = if self.values.is_some() {
            phase_inputs::file_artifact(self.repo, &path, &self.settings.review.file_filter()?)
        } else {
            phase_inputs::path_in_repository(&path).map(|_| Artifact::default())
        };
        artifact.map_err(|error| self.source.locate_error(written, error))
    }

    fn diff_artifact(&mut self, written: &YamlText) -> Result<Artifact> {
        if self.values.is_none() {
            return Ok(Artifact::default());
        }
        let base = self.fill_in(written)?;
        let artifact = phase_inputs::diff_artifact(self.repo, &base, &self.settings.review)
            .map_err(|error| self.source.locate_error(written, error))?;
        let uncommitted = self.repo.uncommitted_paths()?;
        if !uncommitted.is_empty() {
            let paths = text::one_line(&uncommitted.join(", "), 200);
            self.warn(format!("the diff leaves out uncommitted edits: {paths}"));
        }
        Ok(artifact)
    }
}
