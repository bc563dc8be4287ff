//! `implement doctor`: whether each class can run, and the cure where it cannot.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde::Serialize;

use super::context::Context;
use super::ineffective::warn_of_ineffective;
use crate::agents::runners::{self, Admitted, AgentSpec, Failure, RunnerSetup};
use crate::base::{Class, Error, Result, Route, RunnerKind, Stage};
use crate::config::{Flags, SandboxMode, Settings, repository};
use crate::process;
use crate::review::sandboxing::open_sandbox;

#[derive(Serialize)]
pub struct Diagnosis {
    pub classes: Vec<Checkup>,
    pub sandbox: SandboxCheckup,
    /// The first problem of a class in use, in the form of any other refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

#[derive(Serialize)]
pub struct Checkup {
    pub class: Class,
    pub model: Route,
    /// Whether the present settings may have it review, fix or judge.
    pub in_use: bool,
    pub runner: Option<RunnerKind>,
    #[serde(flatten)]
    pub setup: RunnerSetup,
    pub version: Option<String>,
    /// Null unless `--live` had an answer.
    pub live: Option<LiveAnswer>,
    pub problem: Option<Error>,
    #[serde(skip)]
    seat: Option<Admitted>,
}

#[derive(Serialize)]
pub struct SandboxCheckup {
    pub mode: SandboxMode,
    /// Whether agents can run code.
    pub works: bool,
    /// What kind it is, or else why there is none and how to get one.
    pub summary: String,
}

#[derive(Clone, Serialize)]
pub struct LiveAnswer {
    pub model_reported: Option<String>,
    pub model_confirmed: bool,
}

/// With `live`, it also makes one short, paid call to each model.
pub async fn doctor(context: &Context, live: bool) -> Result<Diagnosis> {
    let repo = context.repo().ok();
    let resolved = repository::resolve(repo.as_ref(), None, &Flags::default())?;
    context.warn_all(&resolved.warnings);
    warn_of_ineffective(context, repo.as_ref(), None);
    let settings = &resolved.settings;
    let mut checkups = Vec::new();
    for class in settings.review.classes_in_order() {
        checkups.push(examine(settings, class, settings.review.model(class)?));
    }
    let mut classes = join_all(checkups).await;
    if live {
        call_each_model(settings, &mut classes).await;
    }
    if process::is_interrupted() {
        return Err(Error::interrupted());
    }
    let mut in_use = classes.iter().filter(|checkup| checkup.in_use);
    let mut error = in_use.find_map(|checkup| checkup.problem.clone());

    let mode = settings.machine.sandbox.mode;
    let sandbox = match open_sandbox(&settings.machine.sandbox, false) {
        Ok(sandbox) => SandboxCheckup { mode, works: true, summary: sandbox.describe() },
        Err(problem) => {
            let summary =
                format!("agents only read, because {}; {}", problem.message, problem.hint);
            if mode == SandboxMode::Required {
                error.get_or_insert(problem);
            }
            SandboxCheckup { mode, works: false, summary }
        }
    };
    Ok(Diagnosis { classes, sandbox, error })
}

async fn examine(settings: &Settings, class: &Class, model: &Route) -> Checkup {
    let in_use = settings.review.classes_in_use();
    let wanted = AgentSpec {
        class: Some(class.clone()),
        model: Some(model.clone()),
        via: None,
        host_run: false,
    };
    let (seat, version, problem) = match runners::admit(&settings.machine, wanted) {
        Ok(seat) => {
            let version = seat.version().await;
            let problem = find_problem(&seat, version.as_deref()).await.err();
            (Some(seat), version, problem)
        }
        Err(refusal) => (None, None, Some(refusal)),
    };
    Checkup {
        class: class.clone(),
        model: model.clone(),
        in_use: in_use.iter().any(|(used, _)| *used == class),
        runner: seat.as_ref().map(Admitted::runner),
        setup: seat.as_ref().map(Admitted::setup).unwrap_or_default(),
        version,
        live: None,
        problem,
        seat,
    }
}

/// An old version comes first, since it would explain any other problem.
async fn find_problem(seat: &Admitted, version: Option<&str>) -> Result<()> {
    if let Some(version) = version {
        seat.check_version(version)?;
    }
    seat.available().await
}

/// One call for each model, however many classes share it, and one at a time, which any
/// provider's `concurrency` allows.
async fn call_each_model(settings: &Settings, classes: &mut [Checkup]) {
    let mut results: BTreeMap<Route, Result<LiveAnswer>> = BTreeMap::new();
    for checkup in classes {
        let Some(seat) = &checkup.seat else {
            continue;
        };
        if checkup.problem.is_some() || seat.runner() == RunnerKind::Host {
            continue;
        }
        let result = match results.get(seat.route()) {
            Some(known) => known.clone(),
            None => call(settings, seat).await,
        };
        results.insert(seat.route().clone(), result.clone());
        match result {
            Ok(answer) => checkup.live = Some(answer),
            Err(problem) => checkup.problem = Some(problem),
        }
    }
}

async fn call(settings: &Settings, seat: &Admitted) -> Result<LiveAnswer> {
    let reply = seat.greet(settings.pace.timeout.value.0).await;
    let cause = match reply.text {
        Ok(text) if text.trim().is_empty() => "its reply was empty".into(),
        Ok(_) => {
            let reported = reply.model_reported;
            return Ok(LiveAnswer {
                model_confirmed: reported.as_ref().is_some_and(|model| seat.confirms(model)),
                model_reported: reported,
            });
        }
        Err(Failure::Interrupted) => return Err(Error::interrupted()),
        Err(Failure::NotStarted(cause) | Failure::Failed { cause, .. }) => cause,
    };
    Err(Error::refused(
        Stage::Review,
        format!("{} did not answer: {cause}", seat.route()),
        format!("check the key or login, and the model's name in {}", settings.machine.file),
    ))
}
