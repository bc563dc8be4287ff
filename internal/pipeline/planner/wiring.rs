//! What a phase is given: earlier phases, and the artifact that it judges.

use super::Planner;
use crate::base::{Lineage, Result, did_you_mean, text};
use crate::pipeline::plan::{Artifact, Exhibit, MERGES, REFINEMENTS, Work};
use crate::pipeline::yaml::{Text, line};
use crate::pipeline::{artifact, yaml};

impl Planner<'_> {
    pub(super) fn position(&self, id: &str) -> Option<usize> {
        let id = id.trim().to_lowercase();
        self.phases.iter().position(|phase| phase.id.to_lowercase() == id)
    }

    fn earlier(&self, id: &Text) -> Result<usize> {
        self.position(&id.value).ok_or_else(|| {
            let hint = match &self.phases[..] {
                [] => "a phase can only name one that comes before it".to_owned(),
                phases => did_you_mean(&id.value, phases.iter().map(|phase| phase.id.as_str())),
            };
            let message = format!("unknown phase id `{}`: no earlier phase has it", id.value);
            self.refusal(id, message, &hint)
        })
    }

    /// An empty `include` means the phase before, as it does in Ripline.
    pub(super) fn sees(&self, phase: &yaml::Phase) -> Result<Vec<usize>> {
        let positions = |ids: &[Text]| -> Result<Vec<usize>> {
            ids.iter().map(|id| self.earlier(id)).collect()
        };
        let (mut included, excluded) = match &phase.inputs {
            Some(inputs) => (positions(&inputs.include)?, positions(&inputs.exclude)?),
            None => Default::default(),
        };
        if included.is_empty() {
            included.extend(self.phases.len().checked_sub(1));
        }
        let mut sees = Vec::new();
        for position in included {
            if !excluded.contains(&position) && !sees.contains(&position) {
                sees.push(position);
            }
        }
        Ok(sees)
    }

    /// The families that will have written a phase's text, one entry for each author.
    pub(super) fn authors(&self, position: usize) -> Vec<Option<Lineage>> {
        let work = &self.phases[position].work;
        let seats = work.seats();
        let families = seats.iter().map(|seat| seat.lineage.clone());
        match work {
            Work::Write { .. } | Work::Arbitrate(_) => families.take(1).collect(),
            Work::Refine(_) => families.skip(REFINEMENTS - 1).take(1).collect(),
            Work::FanOut(_) => families.collect(),
            Work::Merge(_) => vec![None; MERGES],
            Work::CrossReview { documents, .. } => vec![None; *documents],
            Work::Judge { artifact, .. } => match artifact {
                Artifact::Phase { position, .. } => self.authors(*position),
                Artifact::Fixed(_) => Vec::new(),
            },
        }
    }

    fn documents(&self, position: usize) -> usize {
        match &self.phases[position].work {
            Work::Refine(_) => 0,
            Work::Judge { artifact: Artifact::Phase { position, .. }, .. } => {
                self.documents(*position)
            }
            _ => self.authors(position).len(),
        }
    }

    /// How many documents a phase that compares them is given, at most.
    pub(super) fn documents_for(&self, phase: &yaml::Phase, sees: &[usize]) -> Result<usize> {
        let documents: usize = sees.iter().map(|position| self.documents(*position)).sum();
        if (2..=26).contains(&documents) {
            return Ok(documents);
        }
        let message = format!(
            "a {} phase works on 2 to 26 documents, and this one is given {}",
            phase.kind.value,
            text::count(documents, "document")
        );
        let hint = "put a fan_out before it, or list the phases under `inputs: { include: [...] }`";
        Err(self.refusal(&phase.kind, message, hint))
    }

    pub(super) fn artifact(&mut self, phase: &yaml::Phase, sees: &[usize]) -> Result<Artifact> {
        let Some(written) = &phase.artifact else {
            return self.implied_artifact(phase, sees);
        };
        let named = &written.value;
        let label = self.fill_in(named.label.as_ref())?;
        let exhibit = match (&named.source, &named.file, &named.diff) {
            (Some(source), None, None) => {
                let position = self.earlier(source)?;
                let name = label.unwrap_or_else(|| self.phases[position].id.clone());
                return Ok(Artifact::Phase { position, name });
            }
            (None, Some(file), None) => self.file(file)?,
            (None, None, Some(base)) => self.diff(base)?,
            _ => {
                let message = "an artifact names one of `source`, `file` and `diff`";
                return Err(self.refusal(written, message, "write, say, { file: docs/design.md }"));
            }
        };
        let name = label.map_or(exhibit.name.clone(), |it| format!("{it}, {}", exhibit.name));
        Ok(Artifact::Fixed(Exhibit { name, ..exhibit }))
    }

    /// The last phase that it sees; failing that, the inputs, which its brief holds anyway.
    fn implied_artifact(&self, phase: &yaml::Phase, sees: &[usize]) -> Result<Artifact> {
        if let Some(&position) = sees.last() {
            let name = self.phases[position].id.clone();
            return Ok(Artifact::Phase { position, name });
        }
        let inputs = self.values.iter().flat_map(|values| values.values());
        let text = inputs.cloned().collect::<Vec<_>>().join("\n\n");
        if self.values.is_some() && text.trim().is_empty() {
            let hint = "give it an `artifact`, or pass a text with --input KEY=@FILE";
            return Err(self.refusal(&phase.kind, "this phase has nothing to review", hint));
        }
        let name = "the input".into();
        Ok(Artifact::Fixed(Exhibit { name, text, ..Exhibit::default() }))
    }

    fn file(&self, written: &Text) -> Result<Exhibit> {
        let path = self.fill_in(Some(written))?.unwrap_or_default();
        let exhibit = match self.values {
            Some(_) => artifact::file(self.repo, &path, &self.settings.review.screen()?),
            None => artifact::path_in_repository(&path).map(|_| Exhibit::default()),
        };
        exhibit.map_err(|error| self.source.blame(line(written), error))
    }

    fn diff(&mut self, written: &Text) -> Result<Exhibit> {
        if self.values.is_none() {
            return Ok(Exhibit::default());
        }
        let base = self.fill_in(Some(written))?.unwrap_or_default();
        let exhibit = artifact::diff(self.repo, &base, &self.settings.review)
            .map_err(|error| self.source.blame(line(written), error))?;
        let uncommitted = self.repo.uncommitted_paths()?.join(", ");
        if !uncommitted.is_empty() {
            let paths = text::one_line(&uncommitted, 200);
            self.warn(format!("the diff leaves out uncommitted edits: {paths}"));
        }
        Ok(exhibit)
    }
}
