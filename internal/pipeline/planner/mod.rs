//! From a pipeline file to a plan. Every refusal is made here, before anything is written or called.

mod seating;
mod wiring;

use std::collections::BTreeSet;

use serde_saphyr::Spanned;

use super::code::Code;
use super::inputs::{self, Input, Values};
use super::plan::{Artifact, Phase, Plan, Work};
use super::roster::Roster;
use super::yaml::{self, Text, line};
use super::{Source, brief};
use crate::base::limits::{PHASES, ROUNDS};
use crate::base::{Error, Result, did_you_mean, text};
use crate::config::{Pace, Settings};
use crate::git::Repo;
use crate::run::PhaseKind;

pub struct Planned {
    pub plan: Plan,
    pub pace: Pace,
    /// The inputs that the file names.
    pub needs: BTreeSet<String>,
    pub warnings: Vec<String>,
}

struct Planner<'a> {
    source: &'a Source,
    repo: &'a Repo,
    settings: &'a Settings,
    roster: Roster<'a>,
    /// `None` when the file is only being checked.
    values: Option<Values>,
    needs: BTreeSet<String>,
    /// The phases before the one in hand.
    phases: Vec<Phase>,
    warnings: Vec<String>,
}

/// Plans a run. Without `inputs` the plan is good only to look at: nothing is put in or read.
pub fn plan(
    source: &Source,
    inputs: Option<&[Input]>,
    repo: &Repo,
    settings: &Settings,
) -> Result<Planned> {
    let file = yaml::parse(source)?;
    let phases = &file.phases.value;
    if !(1..=PHASES).contains(&phases.len()) {
        let message = format!("the pipeline has {} phases", phases.len());
        let hint = format!("give it at least one, and no more than the limit of {PHASES}");
        return Err(source.refusal(line(&file.phases), message, hint));
    }
    let mut planner = Planner {
        source,
        repo,
        settings,
        roster: Roster::new(settings),
        values: inputs.map(inputs::read).transpose()?,
        needs: phases.iter().flat_map(named_inputs).collect(),
        phases: Vec::new(),
        warnings: Vec::new(),
    };
    let ignored = file.ignored_keys().join(", ");
    if !ignored.is_empty() {
        planner.warn(format!("these keys have no effect here: {ignored}"));
    }
    phases.iter().try_for_each(|phase| planner.add(phase))?;
    Ok(Planned {
        plan: Plan {
            id: file.id.value.trim().to_owned(),
            name: file.name,
            source: source.path.clone(),
            machine: planner.roster.machine,
            inputs: planner.values.unwrap_or_default(),
            phases: planner.phases,
            block_on: settings.review.block_on.value,
        },
        pace: settings.pace.clone(),
        needs: planner.needs,
        warnings: planner.warnings,
    })
}

fn named_inputs(phase: &yaml::Phase) -> BTreeSet<String> {
    let keys = phase.templates().flat_map(|text| inputs::keys(&text.value));
    keys.map(str::to_owned).collect()
}

impl Planner<'_> {
    fn refusal<T>(&self, at: &Spanned<T>, message: impl AsRef<str>, hint: &str) -> Error {
        self.source.refusal(line(at), message, hint)
    }

    fn warn(&mut self, warning: String) {
        self.warnings.push(format!("{}: {warning}", self.source.path));
    }

    fn add(&mut self, written: &yaml::Phase) -> Result<()> {
        let (id, kind) = (self.id(&written.id)?, self.kind(&written.kind)?);
        self.check_keys(written, kind)?;
        let sees = self.sees(written)?;
        let task = self.fill_in(written.description.as_ref())?.unwrap_or_default();
        let repository = match self.values.as_ref().filter(|_| written.repository) {
            Some(values) => Code::named_in(
                values.values().chain([&task]),
                self.repo,
                &self.settings.review.screen()?,
                &self.settings.review.not_secret.value,
            )?,
            None => None,
        };
        let phase = Phase {
            id,
            kind,
            title: self.fill_in(written.title.as_ref())?,
            task,
            repository,
            inputs: self.shown_inputs(written, kind),
            work: self.work(written, kind, &sees)?,
            sees,
        };
        self.check_size(&phase).map_err(|error| self.source.blame(line(&written.id), error))?;
        self.phases.push(phase);
        Ok(())
    }

    fn id(&self, written: &Text) -> Result<String> {
        let id = written.value.trim();
        let problem = if !(1..=100).contains(&id.len()) || id.contains(char::is_control) {
            "a phase id must be one line of 1 to 100 characters".to_owned()
        } else if self.position(id).is_some() {
            format!("the phase id `{id}` is used twice")
        } else {
            return Ok(id.to_owned());
        };
        Err(self.refusal(written, problem, "give each phase a short id of its own"))
    }

    fn kind(&self, written: &Text) -> Result<PhaseKind> {
        let word = written.value.trim().to_lowercase().replace('-', "_");
        let known = PhaseKind::ALL.into_iter().find(|kind| kind.name() == word);
        known.ok_or_else(|| {
            let hint = did_you_mean(&word, PhaseKind::ALL.map(PhaseKind::name));
            self.refusal(written, format!("unknown kind `{}`", written.value), &hint)
        })
    }

    /// A key that the kind has no use for is refused: a `reviewer` passed over is a gate lost.
    fn check_keys(&self, phase: &yaml::Phase, kind: PhaseKind) -> Result<()> {
        let takes: &[&str] = match kind {
            PhaseKind::Plan | PhaseKind::Review => &["doer", "reviewer", "iterate"],
            PhaseKind::ReviewOnly => &["artifact", "reviewer", "iterate"],
            PhaseKind::Arbitrate => &["doer"],
            _ => &["seats"],
        };
        let given = [
            ("doer", phase.doer.as_ref().map(line)),
            ("reviewer", phase.reviewer.as_ref().map(line)),
            ("iterate", phase.iterate.as_ref().map(line)),
            ("artifact", phase.artifact.as_ref().map(line)),
            ("seats", phase.seats.as_ref().map(line)),
        ];
        for (key, line) in given {
            if let Some(line) = line.filter(|_| !takes.contains(&key)) {
                let message = format!("a {} phase has no `{key}`", kind.name());
                let hint =
                    format!("remove it or change the kind; this one takes {}", takes.join(", "));
                return Err(self.source.refusal(line, message, hint));
            }
        }
        Ok(())
    }

    fn fill_in(&self, template: Option<&Text>) -> Result<Option<String>> {
        if let Some((template, slip)) =
            template.and_then(|it| Some((it, inputs::misspelt(&it.value)?)))
        {
            let at = self.source.line_of(slip, line(template));
            let message = format!("`{}` names no input", text::one_line(slip, 60));
            return Err(self.source.refusal(
                at,
                message,
                "write it as {{ inputs.KEY }}, with no filter",
            ));
        }
        let Some((template, values)) = template.zip(self.values.as_ref()) else {
            return Ok(template.map(|template| template.value.clone()));
        };
        for key in inputs::keys(&template.value) {
            let problem = match values.get(key) {
                None => "is not given",
                Some(value) if value.trim().is_empty() => "is empty",
                Some(_) => continue,
            };
            let at = (self.source).line_of(&format!("inputs.{key}"), line(template));
            let hint = format!("add --input {key}=TEXT, or --input {key}=@FILE");
            let message = format!("the input `{key}` {problem}");
            return Err(self.source.refusal(at, message, hint));
        }
        let filled = inputs::fill(&template.value, values).map(Some);
        filled.map_err(|cause| self.refusal(template, cause, "give less text"))
    }

    /// Ripline's kinds see every input, as they do there. A panel's phases see only those that no
    /// phase names, so that a refined question does replace the request.
    fn shown_inputs(&self, phase: &yaml::Phase, kind: PhaseKind) -> Vec<String> {
        let hidden = match kind {
            PhaseKind::Plan | PhaseKind::Review | PhaseKind::ReviewOnly => &named_inputs(phase),
            _ => &self.needs,
        };
        let keys = self.values.iter().flat_map(Values::keys);
        keys.filter(|key| !hidden.contains(*key)).cloned().collect()
    }

    fn rounds(&self, iterate: Option<&Spanned<yaml::Iterate>>) -> Result<u32> {
        let Some(Spanned { value: iterate, .. }) = iterate else {
            return Ok(1);
        };
        let most = match &iterate.max_rounds {
            None => 1,
            Some(most) if (1..=ROUNDS).contains(&most.value) => most.value,
            Some(most) => {
                let hint = format!("give a number from 1 to the limit of {ROUNDS}");
                return Err(self.refusal(most, format!("maxRounds is {}", most.value), &hint));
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
                Err(self.refusal(choice, message, "write continue or stop"))
            }
        }
    }

    /// Refuses now what is already known not to fit a seat's prompt.
    fn check_size(&self, phase: &Phase) -> Result<()> {
        let values = self.values.iter().flatten();
        let shown = values.filter(|(key, _)| phase.inputs.contains(key));
        let exhibit = match &phase.work {
            Work::Judge { artifact: Artifact::Fixed(exhibit), .. } => {
                exhibit.numbered.as_ref().unwrap_or(&exhibit.text).len()
            }
            _ => 0,
        };
        let known = phase.task.len() + shown.map(|(_, value)| value.len()).sum::<usize>() + exhibit;
        phase.work.seats().into_iter().try_for_each(|seat| {
            let agent = seat.admit(&self.roster.machine)?;
            brief::check_fits(known + brief::FRAME, &phase.id, &agent)
        })
    }
}
