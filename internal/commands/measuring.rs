//! Counting past runs, and scoring models on labelled cases.

use std::path::{Path, PathBuf};

use super::{Engine, HandedBack};
use crate::base::{Class, Error, Result, Role, RunId, Stage};
use crate::config::repository;
use crate::config::{Flags, Layer, ReviewSet};
use crate::measure::calibrate::{JudgeResult, Progress, ReviewersResult, Setup};
use crate::measure::stats::{Since, Stats};
use crate::measure::{Corpus, Harvest, calibrate};
use crate::run::store::{Home, Store};

/// A request to score the judge or the reviewers that `flags` name.
pub struct Calibration {
    pub flags: Flags,
    /// `None` for the starter corpus.
    pub corpus: Option<PathBuf>,
    pub sample: Option<usize>,
    pub again: bool,
    /// Whether the caller makes the calls.
    pub is_step: bool,
}

pub enum Calibrated {
    Judge(Box<JudgeResult>),
    Reviewers(Box<ReviewersResult>),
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
                return Err(Error::refused(Stage::Usage, message, "give one or the other"));
            }
        };
        for skipped in &stats.skipped {
            self.reporter.warn(format!("skipped a run: {}", skipped.message));
        }
        Ok(stats)
    }

    pub async fn calibrate(&self, request: &Calibration) -> Result<Progress<Calibrated>> {
        // The starter corpus, or one of files, needs no repository.
        let repo = self.repo().ok();
        let resolved = repository::resolve(repo.as_ref(), None, &request.flags)?;
        self.warn_of(&resolved.warnings);
        let candidates = candidates(&request.flags, &resolved.settings.review)?;
        let setup = Setup {
            resolved: &resolved,
            corpus: Corpus::load(request.corpus.as_deref())?,
            repo: repo.as_ref(),
            home: &Home::locate()?,
            again: request.again,
            sample: request.sample,
            is_step: request.is_step,
            reporter: &self.reporter,
        };
        Ok(match candidates {
            Candidates::Judge(class) => {
                calibrate::judge(setup, class).await?.map(|it| Calibrated::Judge(it.into()))
            }
            Candidates::Reviewers(role, classes) => calibrate::reviewers(setup, role, classes)
                .await?
                .map(|it| Calibrated::Reviewers(it.into())),
        })
    }

    /// Takes back the return at `path` if that is a calibration's, and says whether it is.
    pub fn receive_for_a_calibration(
        &self,
        path: &Path,
        text: impl FnOnce(&Path) -> Result<HandedBack>,
    ) -> Result<bool> {
        calibrate::receive(&Home::locate()?, &self.dir.join(path), text, &self.reporter)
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
        let list = set.reviewers.get(role).filter(|list| list.layer == Layer::Flag)?;
        Some(Candidates::Reviewers(role, &list.value))
    };
    let named = judge.map(Candidates::Judge).or_else(|| set.roles.value.iter().find_map(flagged));
    named.ok_or_else(|| {
        let hint = "give --judge CLASS or --reviewers A,B, as in `implement calibrate --judge top`";
        Error::refused(Stage::Usage, "there is no model to calibrate", hint)
    })
}
