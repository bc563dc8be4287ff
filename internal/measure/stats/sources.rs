//! Finding the runs to count: in a repository's store, or in saved files.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::seen::{Pipeline, Run};
use super::{Stats, Tally};
use crate::base::{Error, Result, Stage, limits, text};
use crate::run::store::RunDir;
use crate::run::{self, Kind, SCHEMA_VERSION, Stored};

/// The earliest start of a run that counts.
#[derive(Clone, Copy, Debug)]
pub struct Since(Timestamp);

/// A run that could not be counted.
#[derive(Debug, Serialize)]
pub struct Skipped {
    pub file: String,
    /// The cause, naming the file.
    pub message: String,
}

impl FromStr for Since {
    type Err = String;
    /// A date or time with no offset is local.
    fn from_str(typed: &str) -> Result<Self, String> {
        let typed = typed.trim();
        let local = || TimeZone::system().to_timestamp(typed.parse::<DateTime>()?);
        (typed.parse().or_else(|_| local()).map(Self))
            .map_err(|_| "write a date as 2026-10-01, or a time as 2026-10-01T09:00Z".to_owned())
    }
}

impl Stats {
    pub fn of_runs(dirs: &[RunDir], since: Option<Since>) -> Self {
        let mut tally = Tally::since(since);
        for dir in dirs {
            let path = dir.state_file();
            let read = match fs::read_to_string(&path) {
                // The run died before its first state, or is about to write it.
                Err(cause)
                    if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    continue;
                }
                read => read.map_err(|cause| format!("cannot read {}: {cause}", path.display())),
            };
            if let Some(run) = tally.admit(&path, read.and_then(|json| parse(&json, &path))) {
                tally.add(run);
            }
        }
        tally.finish()
    }

    /// A file that cannot be opened is a slip in the command, and is refused; one that opens but
    /// holds no run is skipped, unless none holds any.
    pub fn of_files(files: &[PathBuf], since: Option<Since>) -> Result<Self> {
        let mut tally = Tally::since(since);
        let mut runs: BTreeMap<String, Run> = BTreeMap::new();
        for path in files {
            let read = match text::read_file(path, limits::RECORD_BYTES) {
                Ok(json) => parse(&json, path),
                Err(cause)
                    if matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::FileTooLarge) =>
                {
                    Err(format!("cannot read {}: {cause}", path.display()))
                }
                Err(cause) => return Err(Error::io(Stage::Usage, "read", path, &cause)),
            };
            if let Some(run) = tally.admit(path, read)
                && (runs.get(&run.run)).is_none_or(|kept| kept.progress() < run.progress())
            {
                runs.insert(run.run.clone(), run);
            }
        }
        if let Some(first) = tally.skipped.first().filter(|_| runs.is_empty()) {
            return Err(Error::refused(
                Stage::Usage,
                &first.message,
                "give files that were saved with `implement record --json`",
            ));
        }
        runs.into_values().rev().for_each(|run| tally.add(run));
        Ok(tally.finish())
    }
}

impl Tally {
    fn since(since: Option<Since>) -> Self {
        Self { since: since.map(|since| since.0), ..Self::default() }
    }

    /// The run, if there is one that can be counted. Trouble is noted against `path`.
    fn admit(&mut self, path: &Path, read: Result<Option<Run>, String>) -> Option<Run> {
        let file = path.display();
        let message = match read {
            Ok(Some(run)) if self.since.is_some() && run.started().is_none() => {
                format!("{file} does not say when its run started, which --since needs")
            }
            Ok(Some(run)) if run.rounds.iter().any(|round| round.is_overfull()) => {
                format!("{file} is damaged: it has more reviewers in a round than a run can have")
            }
            Ok(run) => return run,
            Err(message) => message,
        };
        self.skipped
            .push(Skipped { file: file.to_string(), message: text::one_line(&message, 1000) });
        None
    }
}

#[derive(Deserialize)]
struct Header {
    schema_version: u32,
    kind: Option<Kind>,
}

/// `None` for a pipeline in which nobody voted.
fn parse(json: &str, path: &Path) -> Result<Option<Run>, String> {
    let damaged = |cause: serde_json::Error| format!("{} is damaged: {cause}", path.display());
    // Nearly every file is of this version, and is parsed only once.
    let cause = match serde_json::from_str::<Run>(json) {
        Ok(run) if run.schema_version == SCHEMA_VERSION && run.kind != Some(Kind::Pipeline) => {
            return Ok(Some(run));
        }
        other => other.err(),
    };
    let header: Header = serde_json::from_str(json).map_err(damaged)?;
    if let Some(cause) = cause.filter(|_| header.schema_version == SCHEMA_VERSION) {
        return if header.kind == Some(Kind::Pipeline) {
            serde_json::from_str(json).map(Pipeline::votes).map_err(damaged)
        } else {
            Err(damaged(cause))
        };
    }
    match run::parse(json.as_bytes(), path).map_err(|error| error.message)? {
        Stored::Pipeline(_) => Ok(None),
        Stored::Validate(migrated) => {
            serde_json::to_value(migrated).and_then(serde_json::from_value).map_err(damaged)
        }
    }
}
