//! The forms that start a review or a pipeline.

use serde::Serialize;

use crate::base::{Result, RunId};
use crate::config::ReviewSet;
use crate::report::html::{Fragment, render};
use crate::report::model::actions::corrected_models;
use crate::run::Stored;

#[derive(Serialize)]
pub struct StartPage {
    pub repository: String,
    pub branch: Option<String>,
    pub unfinished: Option<UnfinishedRun>,
    /// The names of all the pipelines.
    pub pipelines: Vec<String>,
    pub chosen: Option<PipelineChoice>,
}

impl StartPage {
    pub fn render(&self) -> Result<Fragment> {
        Ok(Fragment::of(&render("start.html", self)?))
    }
}

#[derive(Serialize)]
pub struct PipelineChoice {
    pub name: String,
    pub description: Option<String>,
    /// Why it cannot be read.
    pub error: Option<String>,
    pub inputs: Vec<String>,
    pub unfinished: Option<UnfinishedRun>,
}

/// A run that the form would resume, where the reader may expect a new one.
#[derive(Serialize)]
pub struct UnfinishedRun {
    id: RunId,
    corrections: Vec<String>,
}

impl UnfinishedRun {
    /// `None` if the run has ended.
    pub fn of(record: &Stored, settings: Option<&ReviewSet>) -> Option<Self> {
        if !record.status().is_open() {
            return None;
        }
        Some(Self { id: record.id().clone(), corrections: corrected_models(record, settings) })
    }
}
