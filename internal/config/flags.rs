//! The flag layer: settings as typed on the command line.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::Value;

use super::file::{ReviewTable, SettingsFile};
use super::settings::{Layer, Pace, ReviewSet, Sourced, Timeout};
use super::stack::{Source, Stack, new_source};
use super::values::{ByRole, List, Loose};
use crate::base::{Class, Error, Result, Role, Severity, Stage};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Flags {
    /// Each `A,B` or `ROLE=A,B`. Lists given twice for the same roles are joined.
    pub reviewers: Vec<String>,
    pub judge: Option<String>,
    pub fixer: Option<String>,
    pub block_on: Option<Severity>,
    #[serde(default)]
    pub incremental: bool,
    pub fix_rounds: Option<u32>,
    pub sub_agents: Option<u32>,
    pub timeout: Option<Timeout>,
    pub budget_usd: Option<f64>,
    pub max_calls: Option<u32>,
}

impl Flags {
    /// Changes the pace of a run that is resuming. On a refusal `pace` is as it was.
    pub fn apply_pace(&self, pace: &mut Pace) -> Result<()> {
        fn replace<T>(kept: &mut Sourced<T>, given: Option<Sourced<T>>) {
            if let Some(given) = given {
                *kept = given;
            }
        }
        let flags = Stack(self.pace_sources()?);
        replace(&mut pace.sub_agents, flags.sub_agents());
        replace(&mut pace.fix_rounds, flags.fix_rounds());
        replace(&mut pace.timeout, flags.timeout());
        replace(&mut pace.max_calls, flags.max_calls());
        replace(&mut pace.budget_usd, flags.budget_usd());
        Ok(())
    }

    /// The first flag that asks for something other than what a run already has.
    pub fn first_difference(&self, set: &ReviewSet) -> Result<Option<&'static str>> {
        let flags = Stack(self.review_sources()?);
        let list_differs = |(role, kept): (&Role, &Sourced<Vec<Class>>)| {
            flags.reviewers(role).is_some_and(|given| {
                let given = given.value.iter().take(set.max_reviewers.value as usize);
                !given.eq(&kept.value)
            })
        };
        let new_role = (flags.roles_mentioned()).any(|(role, _)| !set.reviewers.contains_key(role));
        let differences = [
            ("--reviewers", new_role || set.reviewers.iter().any(list_differs)),
            ("--judge", (flags.judge()).is_some_and(|given| given.value != set.judge.value)),
            ("--fixer", (flags.fixer()).is_some_and(|given| given.value != set.fixer.value)),
            ("--block-on", self.block_on.is_some_and(|given| given != set.block_on.value)),
            ("--incremental", self.incremental && !set.incremental.value),
        ];
        let first = differences.into_iter().find(|(_, differs)| *differs);
        Ok(first.map(|(flag, _)| flag))
    }

    /// One source for each flag, so that a value's origin is the flag that set it.
    pub(super) fn sources(&self) -> Result<Vec<Source>> {
        Ok([self.review_sources()?, self.pace_sources()?].concat())
    }

    fn review_sources(&self) -> Result<Vec<Source>> {
        let mut sources = self.reviewer_sources()?;
        sources.extend(source("--judge", self.judge.as_deref(), |file, judge| {
            file.review.judge = Some(judge);
        })?);
        sources.extend(source("--fixer", self.fixer.as_deref(), |file, fixer| {
            file.review.fixer = Some(fixer);
        })?);
        sources.extend(source("--block-on", self.block_on.map(Severity::name), |file, least| {
            file.review.block_on = Some(least);
        })?);
        if self.incremental {
            let mut file = SettingsFile::default();
            file.review.incremental = Some(true);
            sources.push(new_source(Layer::Flag, "--incremental", file));
        }
        Ok(sources)
    }

    /// The lists for all roles come below those for one, in whatever order they were typed.
    fn reviewer_sources(&self) -> Result<Vec<Source>> {
        let flag = "--reviewers";
        let mut all: Option<List<Class>> = None;
        let mut each: BTreeMap<Role, List<Class>> = BTreeMap::new();
        for typed in &self.reviewers {
            let (list, classes) = match typed.split_once('=') {
                Some((role, classes)) => {
                    let Loose(role) = read(flag, role)?;
                    (each.entry(role).or_insert(List(Vec::new())), classes)
                }
                None => (all.get_or_insert(List(Vec::new())), typed.as_str()),
            };
            list.0.extend(read::<List<Class>>(flag, classes)?.0);
        }
        let each = (!each.is_empty()).then_some(ByRole::Each(each));
        let lists = all.map(ByRole::All).into_iter().chain(each);
        let files = lists.map(|list| SettingsFile {
            review: ReviewTable { reviewers: Some(list), ..ReviewTable::default() },
            ..SettingsFile::default()
        });
        Ok(files.map(|f| new_source(Layer::Flag, flag, f)).collect())
    }

    fn pace_sources(&self) -> Result<Vec<Source>> {
        let timeout = self.timeout.map(String::from);
        let sources = [
            source("--sub-agents", self.sub_agents, |f, n| f.pace.sub_agents = Some(n))?,
            source("--fix-rounds", self.fix_rounds, |f, n| f.pace.fix_rounds = Some(n))?,
            source("--timeout", timeout, |f, t| f.pace.timeout = Some(t))?,
            source("--max-calls", self.max_calls, |f, n| f.pace.max_calls = Some(n))?,
            source("--budget-usd", self.budget_usd, |f, x| f.pace.budget_usd = Some(x))?,
        ];
        Ok(sources.into_iter().flatten().collect())
    }
}

/// The source for one flag, if it was given. `set` puts the value in its place.
fn source<T: TryFrom<Value, Error = String>>(
    flag: &str,
    typed: Option<impl Into<Value>>,
    set: impl FnOnce(&mut SettingsFile, T),
) -> Result<Option<Source>> {
    let Some(typed) = typed else {
        return Ok(None);
    };
    let mut file = SettingsFile::default();
    set(&mut file, read(flag, typed)?);
    Ok(Some(new_source(Layer::Flag, flag, file)))
}

/// A flag's value passes the same checks as a file's.
fn read<T: TryFrom<Value, Error = String>>(flag: &str, typed: impl Into<Value>) -> Result<T> {
    T::try_from(typed.into()).map_err(|cause| {
        let (stage, hint) = match flag {
            "--reviewers" | "--judge" | "--fixer" => {
                (Stage::Review, "`implement config` lists the classes and their models")
            }
            _ => (Stage::Config, "correct the value, or leave out the flag"),
        };
        Error::refused(stage, format!("{flag}: {cause}"), hint)
    })
}
