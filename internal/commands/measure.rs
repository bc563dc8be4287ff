//! `implement stats` and `implement calibrate`: counting past runs, and scoring models on labelled cases.

use std::path::PathBuf;

use super::context::Context;
use crate::base::{Class, Error, Result, Role, RunId, Stage};
use crate::config::{Flags, Layer, ReviewSet, repository};
use crate::measure::calibrate::{
    CalibrationProgress, CalibrationSetup, JudgeResult, ReviewersResult,
};
use crate::measure::stats::{Since, Stats};
use crate::measure::{Corpus, Harvest, calibrate};
use crate::run::store::{Home, Store};

/// Counts the saved records in `files`, or else the repository's runs, or one of them.
pub fn stats(
    context: &Context,
    files: &[PathBuf],
    run: Option<&RunId>,
    since: Option<Since>,
) -> Result<Stats> {
    let stats = if files.is_empty() {
        let repo = context.repo()?;
        let store = Store::new(&repo.common_dir);
        let dirs = match run {
            Some(id) => vec![store.named(id)?],
            None => store.all()?,
        };
        Stats::of_runs(&repo, &dirs, since)
    } else if run.is_none() {
        Stats::of_files(context.repo().as_ref().map_err(Error::clone), files, since)?
    } else {
        let message = "--run names a run of this repository, and files were given too";
        return Err(Error::refused(Stage::Usage, message, "give one or the other"));
    };
    for skipped in &stats.skipped {
        context.reporter.warn(format!("skipped a run: {}", skipped.message));
    }
    Ok(stats)
}

/// A request to score the judge or the reviewers that `flags` name.
pub struct CalibrationRequest {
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

pub async fn calibrate(
    context: &Context,
    request: &CalibrationRequest,
) -> Result<CalibrationProgress<Calibrated>> {
    // The starter corpus, or one of files, needs no repository.
    let repo = context.repo().ok();
    let resolved = repository::resolve(repo.as_ref(), None, &request.flags)?;
    context.warn_all(&resolved.warnings);
    let candidates = candidates(&request.flags, &resolved.settings.review)?;
    let setup = CalibrationSetup {
        resolved: &resolved,
        corpus: Corpus::load(request.corpus.as_deref())?,
        repo: repo.as_ref(),
        home: &Home::locate()?,
        again: request.again,
        sample: request.sample,
        is_step: request.is_step,
        reporter: &context.reporter,
    };
    match candidates {
        Candidates::Judge(class) => {
            let progress = calibrate::judge(setup, class).await?;
            Ok(progress.map(|result| Calibrated::Judge(Box::new(result))))
        }
        Candidates::Reviewers(role, classes) => {
            let progress = calibrate::reviewers(setup, role, classes).await?;
            Ok(progress.map(|result| Calibrated::Reviewers(Box::new(result))))
        }
    }
}

enum Candidates<'a> {
    Judge(&'a Class),
    Reviewers(&'a Role, &'a [Class]),
}

/// Whom the flags name. The settings have already checked and clamped them.
fn candidates<'a>(flags: &Flags, set: &'a ReviewSet) -> Result<Candidates<'a>> {
    if flags.judge.is_some()
        && let Some(judge) = &set.judge.value
    {
        return Ok(Candidates::Judge(judge));
    }
    for role in &set.roles.value {
        if let Some(classes) = set.reviewers.get(role)
            && classes.layer == Layer::Flag
        {
            return Ok(Candidates::Reviewers(role, &classes.value));
        }
    }
    let hint = "give --judge CLASS or --reviewers A,B, as in `implement calibrate --judge top`";
    Err(Error::refused(Stage::Usage, "there is no model to calibrate", hint))
}

/// Makes a corpus from at most `limit` of the repository's fixes, and its marked findings.
pub fn harvest(context: &Context, limit: usize) -> Result<Harvest> {
    let harvest = Harvest::gather(&context.repo()?, limit)?;
    context.warn_all(&harvest.warnings);
    Ok(harvest)
}
