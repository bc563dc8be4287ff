//! The machine's record of how a judge scored. A repository cannot supply one.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::{Result, Route, text};
use crate::run::store::{self, Home};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Calibration {
    pub model: Route,
    /// The hash of the judge's brief template that it was scored on.
    pub template: String,
    /// A digest of the program or address that it was reached by. The first release kept none.
    pub reached_by: Option<String>,
    pub passed: bool,
    pub at: Timestamp,
    /// The figures, in words.
    pub summary: String,
}

fn path(home: &Home, model: &Route, template: &str) -> PathBuf {
    home.dir("judges").join(format!("{}.json", text::digest(format!("{model}\n{template}"))))
}

impl Calibration {
    /// The score of `model` on the judge's brief with the hash `template`.
    /// An unreadable record is no record.
    pub fn find(home: &Home, model: &Route, way: &str, template: &str) -> Option<Self> {
        let bytes = std::fs::read(path(home, model, template)).ok()?;
        let found: Self = serde_json::from_slice(&bytes).ok()?;
        let is_same_way = found.reached_by.as_ref().is_none_or(|recorded| recorded == way);
        if found.model != *model || found.template != template || !is_same_way {
            return None;
        }
        Some(found)
    }

    pub fn save(&self, home: &Home) -> Result<()> {
        store::write_json(&path(home, &self.model, &self.template), self)
    }
}
