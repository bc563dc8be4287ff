//! Counting past runs, and scoring models on labelled cases.

use std::path::PathBuf;

use super::Engine;
use crate::config::{Flags, Layer, ReviewSet};
use crate::measure::calibrate::{self, JudgeResult, ReviewersResult, Setup, Sitting};
use crate::measure::stats::{Since, Stats};
use crate::measure::{Corpus, Harvest};
use crate::settings;
use crate::shared::{Class, Error, Result, Role, RunId, Stage};
use crate::store::{Home, Store};

/// A request to score the judge or the reviewers that `flags` name.
pub struct Calibration {
    pub flags: Flags,
    /// `None` for the starter corpus.
    pub corpus: Option<PathBuf>,
    pub again: bool,
}

pub enum Calibrated {
    Judge(JudgeResult),
    Reviewers(ReviewersResult),
}

impl Engine {
    /// Counts the saved records in `files`, or else the repository's runs, or one of them.
    pub fn stats(
        &self,
        files: &[PathBuf],
        run: Option<&RunId>,
        since: Option<Since>,
    ) -> Result<Stats> {
        let store = || self.repo().map(|repo| Store::new(&repo.common_dir));
        let stats = match (files, run) {
            ([], None) => Stats::of_runs(&store()?.all()?, since),
            ([], Some(id)) => Stats::of_runs(&[store()?.named(id)?], since),
            (files, None) => Stats::of_files(files, since)?,
            (_, Some(_)) => {
                let message = "--run names a run of this repository, and files were given too";
                return Err(Error::refused(
                    Stage::Usage,
                    message,
                    "give one or the other",
                ));
            }
        };
        for skipped in &stats.skipped {
            self.reporter
                .warn(format!("skipped a run: {}", skipped.message));
        }
        Ok(stats)
    }

    /// Close the sitting once the score has been shown. Until then, asking again costs nothing.
    pub async fn calibrate(&self, request: &Calibration) -> Result<(Calibrated, Sitting)> {
        // The starter corpus, or one of files, needs no repository.
        let repo = self.repo().ok();
        let resolved = settings::resolve(repo.as_ref(), None, &request.flags)?;
        self.warn_of(&resolved.warnings);
        let candidates = candidates(&request.flags, &resolved.settings.review)?;
        let setup = Setup {
            resolved: &resolved,
            corpus: Corpus::load(request.corpus.as_deref())?,
            repo: repo.as_ref(),
            home: &Home::locate()?,
            again: request.again,
            reporter: &self.reporter,
        };
        match candidates {
            Candidates::Judge(class) => {
                let (result, sitting) = calibrate::judge(&setup, class).await?;
                Ok((Calibrated::Judge(result), sitting))
            }
            Candidates::Reviewers(role, classes) => {
                let (result, sitting) = calibrate::reviewers(setup, role, classes).await?;
                Ok((Calibrated::Reviewers(result), sitting))
            }
        }
    }

    /// Makes a corpus from at most `limit` of the repository's fixes, and its marked findings.
    pub fn harvest(&self, limit: usize) -> Result<Harvest> {
        let harvest = Harvest::gather(&self.repo()?, limit)?;
        self.warn_of(&harvest.warnings);
        Ok(harvest)
    }
}

enum Candidates<'a> {
    Judge(&'a Class),
    Reviewers(&'a Role, &'a [Class]),
}

/// Whom the flags name. The settings have already checked and clamped them.
fn candidates<'a>(flags: &Flags, set: &'a ReviewSet) -> Result<Candidates<'a>> {
    let judge = flags.judge.as_ref().and(set.judge.value.as_ref());
    let flagged = |role: &'a Role| {
        let list = set
            .reviewers
            .get(role)
            .filter(|list| list.layer == Layer::Flag)?;
        Some(Candidates::Reviewers(role, &list.value))
    };
    let named = judge
        .map(Candidates::Judge)
        .or_else(|| set.roles.value.iter().find_map(flagged));
    named.ok_or_else(|| {
        let hint = "give --judge CLASS or --reviewers A,B, as in `implement calibrate --judge top`";
        Error::refused(Stage::Usage, "there is no model to calibrate", hint)
    })
}
