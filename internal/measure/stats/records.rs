//! A run as statistics read it: only the fields that are counted.
//!
//! The real record's types cannot be used for this. They require fields, and check ids and names,
//! that statistics never look at. `implement stats FILE...` accepts records that another version
//! saved with more or fewer fields, and those would then be skipped as damaged. Leaving the other
//! fields unparsed is also what keeps thousands of runs quick to read.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use crate::base::{FindingId, Location, RunId, limits, text};
use crate::run::{self, Finding, Kind, RoundOf, SCHEMA_VERSION, Spent, Stored, finding_json};

#[derive(Debug, Default, Deserialize)]
pub struct CountedRun {
    schema_version: u32,
    kind: Option<Kind>,
    pub run: String,
    started: Option<Timestamp>,
    updated: Option<Timestamp>,
    pub migrated_from: Option<u32>,
    pub branch: Option<String>,
    pub base: Option<String>,
    pub pull: Option<CountedPull>,
    pub subject: Option<String>,
    /// The outer `None` is for a record of a version that did not say.
    #[serde(default, deserialize_with = "present")]
    pub previous_run: Option<Option<String>>,
    pub landed: Option<bool>,
    pub spent: Option<Spent>,
    #[serde(default)]
    pub inherited: Vec<CountedRound>,
    pub rounds: Vec<CountedRound>,
}

fn present<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(from).map(Some)
}

#[derive(Debug, Deserialize)]
pub struct CountedPull {
    #[serde(default)]
    pub repo: String,
    pub number: u64,
}

#[derive(Debug, Deserialize)]
pub struct CountedRound {
    pub head: Option<String>,
    fingerprint: Option<CountedFingerprint>,
    /// What a panel does in it; `None` where reviewers vote.
    step: Option<String>,
    #[serde(default)]
    pub round: u32,
    pub carried_from: Option<RoundOf>,
    pub inherited_from: Option<String>,
    pub passed: Option<bool>,
    /// How often a dismissal has had it decided again.
    #[serde(default)]
    pub regated: u32,
    /// The earlier findings that it did not raise again, although their code is unchanged.
    #[serde(default)]
    pub unraised: Vec<FindingId>,
    pub reviewers: Vec<CountedReviewer>,
    pub judge: Option<CountedJudgement>,
}

#[derive(Debug, Deserialize)]
struct CountedFingerprint {
    change: String,
}

#[derive(Debug, Deserialize)]
pub struct CountedReviewer {
    pub role: String,
    pub class: Option<String>,
    model_asked: Option<String>,
    model_reported: Option<String>,
    #[serde(default)]
    pub model_confirmed: bool,
    pub passed: Option<bool>,
    pub error: Option<String>,
    pub seconds: Option<f64>,
    pub cost_usd: Option<f64>,
    #[serde(default, with = "finding_json::counted")]
    pub findings: Vec<Finding>,
}

#[derive(Debug, Deserialize)]
pub struct CountedJudgement {
    #[serde(default)]
    pub hearings: Vec<CountedHearing>,
}

#[derive(Debug, Deserialize)]
pub struct CountedHearing {
    model_asked: Option<String>,
    model_reported: Option<String>,
    #[serde(default)]
    model_confirmed: bool,
    pub error: Option<String>,
    pub seconds: Option<f64>,
    pub cost_usd: Option<f64>,
    #[serde(default)]
    pub heard: Vec<FindingId>,
}

/// A pipeline's run, of which only the votes count.
#[derive(Deserialize)]
struct CountedPipeline {
    run: String,
    started: Option<Timestamp>,
    updated: Option<Timestamp>,
    plan_digest: String,
    phases: Vec<CountedPhase>,
}

#[derive(Deserialize)]
struct CountedPhase {
    rounds: Vec<CountedRound>,
}

/// The fields that say how to read the rest.
#[derive(Deserialize)]
struct Header {
    schema_version: u32,
    kind: Option<Kind>,
}

/// Reads a record of any version. `None` is a pipeline in which nobody voted, and an error names
/// `path`.
pub fn parse(json: &str, path: &Path) -> Result<Option<CountedRun>, String> {
    let as_review = match serde_json::from_str::<CountedRun>(json) {
        Ok(run) if run.schema_version == SCHEMA_VERSION && run.kind != Some(Kind::Pipeline) => {
            return Ok(Some(run));
        }
        other => other,
    };
    let header: Header = serde_json::from_str(json).map_err(|cause| damaged(path, &cause))?;
    match as_review {
        Err(cause) if header.schema_version == SCHEMA_VERSION => {
            if header.kind != Some(Kind::Pipeline) {
                return Err(damaged(path, &cause));
            }
            let pipeline: CountedPipeline =
                serde_json::from_str(json).map_err(|cause| damaged(path, &cause))?;
            Ok(pipeline.into_votes())
        }
        _ => migrate(json, path),
    }
}

/// Reads a record of another version through the real record, which migrates or refuses it.
fn migrate(json: &str, path: &Path) -> Result<Option<CountedRun>, String> {
    match run::parse(json.as_bytes(), path).map_err(|error| error.message)? {
        Stored::Pipeline(_) => Ok(None),
        Stored::Validate(run) => serde_json::to_value(run)
            .and_then(serde_json::from_value)
            .map_err(|cause| damaged(path, &cause)),
    }
}

fn damaged(path: &Path, cause: &serde_json::Error) -> String {
    format!("{} is damaged: {cause}", path.display())
}

impl CountedPipeline {
    /// Its votes as the rounds of a run, if it has any.
    fn into_votes(self) -> Option<CountedRun> {
        let mut rounds = Vec::new();
        for mut round in self.phases.into_iter().flat_map(|phase| phase.rounds) {
            if round.step.is_some() || round.reviewers.is_empty() {
                continue;
            }
            round.round = rounds.len() as u32 + 1;
            // Runs of one plan are about the same thing, vote by vote.
            round.head = Some(format!("{} {}", self.plan_digest, round.round));
            rounds.push(round);
        }
        if rounds.is_empty() {
            return None;
        }
        Some(CountedRun {
            schema_version: SCHEMA_VERSION,
            kind: Some(Kind::Pipeline),
            run: self.run,
            started: self.started,
            updated: self.updated,
            rounds,
            ..CountedRun::default()
        })
    }
}

impl CountedRun {
    pub fn is_pipeline(&self) -> bool {
        self.kind == Some(Kind::Pipeline)
    }

    /// When it started, which its id tells if the record does not.
    pub fn started(&self) -> Option<Timestamp> {
        self.started.or_else(|| RunId::start_of(&self.run))
    }

    /// Orders copies of one run by how far it had got when each was saved.
    pub fn progress(&self) -> impl Ord + use<> {
        let reviewers = self.rounds.iter().flat_map(|round| &round.reviewers);
        let findings: Vec<&Finding> = self.rounds.iter().flat_map(CountedRound::findings).collect();
        (
            self.rounds.len(),
            reviewers.filter(|reviewer| reviewer.passed.is_some()).count(),
            findings.iter().filter(|finding| finding.resolution.is_some()).count(),
            findings.iter().filter(|finding| finding.mark.is_some()).count(),
            self.updated,
        )
    }
}

impl CountedRound {
    /// What tells the change that it reviewed from others, if the record has that.
    pub fn change(&self) -> Option<&str> {
        match &self.fingerprint {
            Some(fingerprint) => Some(&fingerprint.change),
            None => self.head.as_deref(),
        }
    }

    /// Whether it has more seats than the settings can give. Each seat doubles the subsets of its
    /// role, so such a round could take for ever to count.
    pub fn has_too_many_seats(&self) -> bool {
        let most = limits::REVIEWERS_PER_ROLE as usize;
        if self.reviewers.len() > most * limits::ROLES {
            return true;
        }
        self.reviewers.iter().any(|seat| {
            self.reviewers.iter().filter(|other| other.role == seat.role).count() > most
        })
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.reviewers.iter().flat_map(|reviewer| &reviewer.findings)
    }

    /// Its seats by role, then by model, so that the order of a list in the settings does not split
    /// the counts of one set of models.
    pub fn seats(&self) -> Vec<CountedSeat<'_>> {
        let mut reviewers: Vec<&CountedReviewer> = self.reviewers.iter().collect();
        reviewers.sort_by_key(|&reviewer| (&reviewer.role, reviewer.model(), &reviewer.class));
        reviewers.into_iter().map(CountedSeat::new).collect()
    }
}

/// The model that a call counts for: the one asked for, unless another answered.
fn counted_model<'a>(
    asked: &'a Option<String>,
    reported: &'a Option<String>,
    is_confirmed: bool,
) -> Option<&'a String> {
    match reported {
        Some(other) if !is_confirmed => Some(other),
        _ => asked.as_ref(),
    }
}

impl CountedHearing {
    pub fn model(&self) -> Option<&String> {
        counted_model(&self.model_asked, &self.model_reported, self.model_confirmed)
    }
}

impl CountedReviewer {
    pub fn model(&self) -> Option<&String> {
        counted_model(&self.model_asked, &self.model_reported, self.model_confirmed)
    }

    /// Whether it gave a failing verdict.
    pub fn failed(&self) -> bool {
        self.passed == Some(false)
    }
}

/// A reviewer of one round, ready to be compared with the others.
pub struct CountedSeat<'a> {
    pub reviewer: &'a CountedReviewer,
    /// The places of its findings, less those that were marked false. They are sorted, so that long
    /// lists of findings are not compared each with each.
    places: Vec<&'a Location>,
}

impl<'a> CountedSeat<'a> {
    fn new(reviewer: &'a CountedReviewer) -> Self {
        let findings = reviewer.findings.iter().filter(|finding| finding.marked() != Some(false));
        let mut places: Vec<&Location> = findings.flat_map(|finding| &finding.at).collect();
        places.sort_unstable();
        Self { reviewer, places }
    }

    /// Whether it cited a line near `finding` or, for one with no place, made a point in the same words.
    pub fn overlaps(&self, finding: &Finding) -> bool {
        let Some(at) = &finding.at else {
            let mut own = self.reviewer.findings.iter();
            return own.any(|own| own.at.is_none() && text::is_same_text(&own.text, &finding.text));
        };
        let first = self.places.partition_point(|place| *place < at && !place.is_near(at));
        self.places.get(first).is_some_and(|place| place.is_near(at))
    }
}

/// The seats of each role, from those that [`CountedRound::seats`] gives.
pub fn by_role<'a, 'b>(
    seats: &'a [CountedSeat<'b>],
) -> impl Iterator<Item = &'a [CountedSeat<'b>]> {
    seats.chunk_by(|a, b| a.reviewer.role == b.reviewer.role)
}
