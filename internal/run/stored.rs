//! Reading and writing `state.json`. Reading never writes, whatever the version.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::defects::defects;
use super::header::{Agent, Awaiting, Kind, SCHEMA_VERSION, Spent, Status, Stop};
use super::pipeline::{PhaseRound, PipelineRun};
use super::record::Run;
use super::sameness::Sameness;
use super::schema1;
use crate::base::{Error, Result, Role, RunId, Stage};
use crate::config::Pace;
use crate::run::store::{self, Lock, RunDir};

/// The record of a run: the review of a branch, or a pipeline.
#[derive(Serialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum Stored {
    Validate(Box<Run>),
    Pipeline(Box<PipelineRun>),
}

impl Stored {
    pub fn id(&self) -> &RunId {
        match self {
            Self::Validate(run) => &run.run,
            Self::Pipeline(run) => &run.run,
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Validate(run) => run.status,
            Self::Pipeline(run) => run.status,
        }
    }

    pub fn stop(&self) -> Option<&Stop> {
        match self {
            Self::Validate(run) => run.stop.as_ref(),
            Self::Pipeline(run) => run.stop.as_ref(),
        }
    }

    pub fn started(&self) -> Option<jiff::Timestamp> {
        match self {
            Self::Validate(run) => run.started,
            Self::Pipeline(run) => Some(run.started),
        }
    }

    pub fn pace(&self) -> &Pace {
        match self {
            Self::Validate(run) => &run.pace,
            Self::Pipeline(run) => &run.pace,
        }
    }

    pub fn spent(&self) -> Spent {
        match self {
            Self::Validate(run) => run.spent,
            Self::Pipeline(run) => run.spent,
        }
    }

    /// The agents whose failure the run has stopped at, each with its role.
    pub fn failed_agents(&self) -> Vec<(Role, &Agent)> {
        let mut agents = Vec::new();
        match self {
            _ if self.status() != Status::Unfinished => {}
            Self::Validate(run) => {
                let seats = run.rounds.last().into_iter().flat_map(|round| &round.reviewers);
                let silent = seats.filter(|seat| seat.passed.is_none());
                agents.extend(silent.map(|seat| (seat.role.clone(), &seat.agent)));
            }
            Self::Pipeline(run) => {
                let round = run.reached().and_then(|phase| phase.rounds.last());
                let seats = round.into_iter().flat_map(PhaseRound::seats);
                let silent = seats.filter(|seat| !seat.answered);
                agents.extend(silent.map(|seat| (seat.role.clone(), &seat.agent)));
            }
        }
        agents.retain(|(_, agent)| agent.error.is_some());
        agents
    }

    pub fn updated(&self) -> Option<jiff::Timestamp> {
        match self {
            Self::Validate(run) => run.updated,
            Self::Pipeline(run) => Some(run.updated),
        }
    }

    pub fn awaiting(&self) -> &[Awaiting] {
        match self {
            Self::Validate(run) => &run.awaiting,
            Self::Pipeline(run) => &run.awaiting,
        }
    }

    /// How many findings are about the latest version of the work, and have not been answered.
    pub fn standing_findings(&self) -> usize {
        match self {
            Self::Validate(run) => {
                let defects = defects(run, Sameness::Likely);
                defects.iter().filter(|defect| defect.lead.status.stands()).count()
            }
            Self::Pipeline(run) => {
                run.findings().iter().filter(|view| view.status.stands()).count()
            }
        }
    }

    /// The command that takes the run further.
    pub fn resume_command(&self) -> String {
        match self {
            Self::Validate(run) => run.resume_command(),
            Self::Pipeline(_) => "implement pipeline resume".into(),
        }
    }

    /// The record as scripts see it, with absolute paths.
    pub fn published(&self, dir: &Path) -> Self {
        match self {
            Self::Validate(run) => run.published(dir).into(),
            Self::Pipeline(run) => run.published(dir).into(),
        }
    }
}

impl From<Run> for Stored {
    fn from(run: Run) -> Self {
        Self::Validate(Box::new(run))
    }
}

impl From<PipelineRun> for Stored {
    fn from(run: PipelineRun) -> Self {
        Self::Pipeline(Box::new(run))
    }
}

/// The one field that a newer version is sure to keep.
#[derive(Deserialize)]
struct VersionField {
    schema_version: u64,
}

#[derive(Deserialize)]
struct KindField {
    kind: Option<Kind>,
}

pub fn load(dir: &RunDir) -> Result<Stored> {
    let path = dir.state_file();
    let bytes =
        std::fs::read(&path).map_err(|cause| Error::io(Stage::State, "read", &path, &cause))?;
    parse(&bytes, &path)
}

pub fn load_validate(dir: &RunDir) -> Result<Run> {
    match load(dir)? {
        Stored::Validate(run) => Ok(*run),
        Stored::Pipeline(run) => Err(Error::refused(
            Stage::State,
            format!(
                "run {} is of the pipeline {}, and this command works on the review of a branch",
                dir.id, run.pipeline
            ),
            format!(
                "see it with `implement status --run {0}`, or go on with `implement pipeline resume --run {0}`",
                dir.id
            ),
        )),
    }
}

pub fn load_pipeline(dir: &RunDir) -> Result<PipelineRun> {
    match load(dir)? {
        Stored::Pipeline(run) => Ok(*run),
        Stored::Validate(_) => Err(Error::refused(
            Stage::State,
            format!("run {} is the review of a branch, not a pipeline", dir.id),
            "`implement status --all` lists the runs",
        )),
    }
}

/// What a run has spent, without the time that it takes to build its whole record.
pub fn load_spent(dir: &RunDir) -> Option<Spent> {
    #[derive(Deserialize)]
    struct Totals {
        spent: Spent,
    }
    let state = std::fs::read_to_string(dir.state_file()).ok()?;
    let totals: Totals = serde_json::from_str(&state).ok()?;
    Some(totals.spent)
}

/// Reads a state of any version up to ours, migrating an older one in memory.
pub fn parse(bytes: &[u8], path: &Path) -> Result<Stored> {
    let damaged = |cause: String| {
        let hint = "restore that file, or leave it and start afresh with `implement --again`; \
                    the run's prompts and answers are still beside it";
        Error::refused(Stage::State, format!("{} is damaged: {cause}", path.display()), hint)
    };
    let invalid = |cause: serde_json::Error| damaged(cause.to_string());
    let version = serde_json::from_slice::<VersionField>(bytes).map_err(invalid)?.schema_version;
    if version > u64::from(SCHEMA_VERSION) {
        let message = format!(
            "{} has schema version {version}, and this implement reads up to version {SCHEMA_VERSION}",
            path.display()
        );
        return Err(Error::refused(
            Stage::State,
            message,
            "upgrade implement; the file was left untouched",
        ));
    }
    let KindField { kind } = serde_json::from_slice(bytes).map_err(invalid)?;
    match (version, kind) {
        (1, _) => Ok(schema1::migrate(bytes).map_err(invalid)?.into()),
        (2, Some(Kind::Validate)) => {
            let mut run = serde_json::from_slice(bytes).map_err(invalid)?;
            complete_review(&mut run);
            Ok(run.into())
        }
        (2, Some(Kind::Pipeline)) => {
            let mut run = serde_json::from_slice(bytes).map_err(invalid)?;
            complete_pipeline(&mut run);
            Ok(run.into())
        }
        _ => Err(damaged(format!("schema version {version} has no such kind of run"))),
    }
}

/// Fills in what the stored form leaves out. An objection, or a finding with no severity, blocks if
/// its reviewer failed.
fn complete_review(run: &mut Run) {
    /// The first release had no `tainted`, and recorded it only as a note that began like this.
    const FIRST_RELEASE_NOTE: &str = "a reviewer changed the checkout";
    for round in &mut run.rounds {
        for seat in &mut round.reviewers {
            for finding in &mut seat.findings {
                if finding.severity.is_none() || finding.is_objection() {
                    finding.blocking = seat.passed == Some(false);
                }
            }
        }
        let is_of_first_release = round.fingerprint.is_none();
        if is_of_first_release {
            round.tainted = round.notes.iter().any(|note| note.starts_with(FIRST_RELEASE_NOTE));
        }
    }
    run.number_findings();
}

/// The first release stored no severities: a finding without one blocks if its reviewer failed.
fn complete_pipeline(run: &mut PipelineRun) {
    let rounds = run.phases.iter_mut().flat_map(|phase| &mut phase.rounds);
    for seat in rounds.flat_map(|round| &mut round.reviewers) {
        for finding in &mut seat.findings {
            if finding.severity.is_none() {
                finding.blocking = seat.passed == Some(false);
            }
        }
    }
}

/// Replaces a run's state; only the holder of its lock may. An older version is kept beside it.
pub fn save(dir: &RunDir, _: &Lock, state: &impl Serialize) -> Result<()> {
    let path = dir.place(dir.state_file())?;
    let old = std::fs::read(&path).unwrap_or_default();
    if let Ok(VersionField { schema_version: version }) = serde_json::from_slice(&old)
        && version < u64::from(SCHEMA_VERSION)
    {
        store::write_atomic(&dir.place(format!("state.v{version}.json"))?, old)?;
    }
    store::write_json(&path, state)
}
