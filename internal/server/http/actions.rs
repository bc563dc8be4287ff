//! The routes that start a run or change one. What calls a model answers 202 at once, and goes on by itself.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reading::whole;
use super::reply::{Body, Id, Refusal, Reply, Run};
use super::ripline::{self, Progress};
use crate::base::{FindingId, Result, RunId, secrets};
use crate::commands::{Engine, Job, Options, Remote, Request, ReviewWish, Undo, pipeline_job};
use crate::run::{Mark, Marking, Steering};

type Accepted = (StatusCode, Json<Value>);

async fn started(
    remote: &Remote,
    start: impl AsyncFnOnce(&Engine) -> Result<RunId> + Send + 'static,
) -> Reply<Accepted> {
    Ok((StatusCode::ACCEPTED, Json(json!({ "runId": remote.ask(start).await? }))))
}

/// Makes a change to a run, and answers with the run as it then is.
async fn changed<T>(
    remote: &Remote,
    run: RunId,
    change: impl FnOnce(&Engine, Option<&RunId>) -> Result<T> + Send + 'static,
) -> Reply<Json<Value>> {
    Ok(Json(
        remote
            .ask(async move |engine| change(engine, Some(&run)).and_then(|_| whole(engine, &run)))
            .await?,
    ))
}

pub(super) async fn review(
    State(remote): State<Remote>,
    Body(wish): Body<ReviewWish>,
) -> Reply<Accepted> {
    started(&remote, async |engine| engine.start(&Job::Review(wish.request()?))).await
}

/// Ripline's `env` and `webhook_url` are refused with any other field.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PipelineWish {
    /// Each is text, and never names a file.
    inputs: BTreeMap<String, Value>,
    /// Ask afresh, although a run has had these inputs.
    again: bool,
}

pub(super) async fn run_pipeline(
    State(remote): State<Remote>,
    Id(id): Id,
    Body(wish): Body<PipelineWish>,
) -> Reply<Accepted> {
    let name = remote
        .ask(async move |engine| engine.pipeline(&id))
        .await
        .map_err(Refusal::not_found)?
        .name;
    started(&remote, async move |engine| {
        engine.start(&pipeline_job(engine, &name, wish.inputs, wish.again)?)
    })
    .await
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Strategy {
    /// Resume it. No answer is paid for twice.
    #[default]
    FromFailure,
    /// Ask afresh, as a new run.
    FromStart,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Retry {
    strategy: Strategy,
    /// It can only be the step at which that strategy starts.
    from_node: Option<String>,
}

pub(super) async fn retry(
    State(remote): State<Remote>,
    Run(run): Run,
    Body(retry): Body<Retry>,
) -> Reply<Accepted> {
    let (id, afresh) = (run.clone(), retry.strategy == Strategy::FromStart);
    let view = remote.ask(async move |engine| engine.view(Some(&id))).await?;
    if !matches!(Progress::of(&view), Progress::Errored | Progress::Paused) {
        return Err(Refusal::new(
            StatusCode::CONFLICT,
            format!("run {run} is neither errored nor paused"),
        ));
    }
    let node = ripline::steps(&view)
        .into_iter()
        .find(|(_, it)| afresh || *it != Progress::Completed)
        .map(|(id, _)| id);
    if retry.from_node.is_some() && retry.from_node != node {
        return Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            format!("this strategy starts at {}, and no other fromNode can be chosen", json!(node)),
        ));
    }
    let (status, Json(mut answer)) =
        started(&remote, async move |engine| engine.retry(&run, afresh)).await?;
    (answer["fromNode"], answer["strategy"]) = (json!(node), json!(retry.strategy));
    Ok((status, Json(answer)))
}

pub(super) async fn cancel(State(remote): State<Remote>, Run(run): Run) -> Reply<Json<Value>> {
    changed(&remote, run, Engine::cancel).await
}

pub(super) async fn land(State(remote): State<Remote>, Run(run): Run) -> Reply<Json<Value>> {
    changed(&remote, run, Engine::land).await
}

/// Findings or objections, such as `F3` or `O1`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Dismissal {
    ids: Vec<FindingId>,
    /// For just one.
    id: Option<FindingId>,
    reason: String,
    /// Take their dismissals back.
    undo: bool,
}

pub(super) async fn dismiss(
    State(remote): State<Remote>,
    Run(run): Run,
    Body(asked): Body<Dismissal>,
) -> Reply<Json<Value>> {
    let ids = Vec::from_iter(asked.ids.into_iter().chain(asked.id));
    if ids.is_empty() {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "name what to dismiss in `ids`"));
    }
    changed(&remote, run, move |engine, run| match asked.undo {
        true => engine.undo(run, &Vec::from_iter(ids.into_iter().map(Undo::Of))),
        false => engine.dismiss(run, &ids, &asked.reason).map(Some),
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Answer {
    id: FindingId,
    text: String,
}

pub(super) async fn answer(
    State(remote): State<Remote>,
    Run(run): Run,
    Body(it): Body<Answer>,
) -> Reply<Json<Value>> {
    changed(&remote, run, move |engine, run| engine.answer(run, it.id, &it.text)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MarkWish {
    id: FindingId,
    /// Whether it is a real defect.
    value: bool,
    reason: Option<String>,
}

pub(super) async fn mark(
    State(remote): State<Remote>,
    Run(run): Run,
    Body(it): Body<MarkWish>,
) -> Reply<Json<Value>> {
    changed(&remote, run, move |engine, run| {
        engine.mark(run, it.id, Marking::Truth(Mark { value: it.value, reason: it.reason }))
    })
    .await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Fix {
    /// Without any, all that blocks.
    ids: Vec<FindingId>,
    /// For just one.
    id: Option<FindingId>,
    note: Option<String>,
    no_land: bool,
    trust_checks: bool,
}

pub(super) async fn fix(
    State(remote): State<Remote>,
    Run(run): Run,
    Body(it): Body<Fix>,
) -> Reply<Accepted> {
    let request = Request {
        run: Some(run),
        options: Options { no_land: it.no_land, ..Options::default() },
        steering: Steering {
            only: it.ids.into_iter().chain(it.id).collect(),
            note: it.note.map(|it| secrets::mask(&it)),
        },
        trust_checks: it.trust_checks,
        ..Request::default()
    };
    started(&remote, async |engine| engine.start(&Job::Fix(request))).await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Vote {
    /// For a vote.
    approve: Option<bool>,
    /// What must change, one point on each line; or the text that the person is to write.
    text: String,
    /// The end of the awaited entry's `return`. With it, a late vote cannot count for a later draft.
    seat: Option<String>,
}

pub(super) async fn vote(
    State(remote): State<Remote>,
    Run(run): Run,
    Body(it): Body<Vote>,
) -> Reply<Accepted> {
    started(&remote, async move |engine| {
        engine.vote(&run, it.seat.as_deref(), it.approve, &it.text).await
    })
    .await
}
