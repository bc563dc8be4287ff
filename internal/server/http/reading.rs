//! The routes that only look.

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{Asked, Id, Refusal, Reply, Run};
use super::ripline::{self, Progress};
use crate::base::{Result, RunId};
use crate::commands::{Engine, Remote, RunFilter};
use crate::report::{self, Fragment};
use crate::run::RunView;

pub(super) async fn pipelines(State(remote): State<Remote>) -> Reply<Json<Value>> {
    let all = remote.ask(async |engine| engine.pipelines(None)).await?;
    Ok(Json(json!({ "pipelines": Vec::from_iter(all.iter().map(ripline::pipeline)) })))
}

pub(super) async fn pipeline(State(remote): State<Remote>, Id(id): Id) -> Reply<Json<Value>> {
    let entry =
        remote.ask(async move |engine| engine.pipeline(&id)).await.map_err(Refusal::not_found)?;
    match entry.error {
        Some(error) => Err(Refusal::new(axum::http::StatusCode::BAD_REQUEST, error)),
        None => Ok(Json(entry.definition)),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listing {
    pipeline_id: Option<String>,
    status: Option<Progress>,
    /// 20 unless it is given, and at most 200.
    limit: Option<usize>,
    /// The `next` of the page before.
    before: Option<RunId>,
}

pub(super) async fn runs(
    State(remote): State<Remote>,
    Asked(listing): Asked<Listing>,
) -> Reply<Json<Value>> {
    let Listing { pipeline_id, status, limit, before } = listing;
    let wanted = move |view: &RunView| {
        status.is_none_or(|it| it == Progress::of(view))
            && pipeline_id.as_ref().is_none_or(|it| it == ripline::pipeline_id(&view.record))
    };
    let limit = limit.unwrap_or(20).clamp(1, 200);
    let page = remote.runs(RunFilter { before, limit, wanted }).await?;
    let next = page.last().filter(|_| page.len() == limit).map(|it| it.record.id());
    Ok(Json(json!({ "runs": Vec::from_iter(page.iter().map(ripline::summary)), "next": next })))
}

pub(super) fn whole(engine: &Engine, run: &RunId) -> Result<Value> {
    Ok(ripline::run(&engine.view(Some(run))?, engine.inputs(run)?))
}

pub(super) async fn run(State(remote): State<Remote>, Run(run): Run) -> Reply<Json<Value>> {
    Ok(Json(remote.ask(async move |engine| whole(engine, &run)).await?))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Format {
    /// `json` for `{lines}`.
    format: Option<String>,
}

pub(super) async fn logs(
    State(remote): State<Remote>,
    Run(run): Run,
    Asked(asked): Asked<Format>,
) -> Reply<Response> {
    let (events, _) = remote.tail(&run, 0).advance()?;
    let lines = Vec::from_iter(
        events.iter().map(|(_, it)| format!("{:.0} {}", it.at, report::event_line(&it.event))),
    );
    Ok(match asked.format.as_deref() {
        Some("json") => Json(json!({ "lines": lines })).into_response(),
        _ => (lines.join("\n") + "\n").into_response(),
    })
}

pub(super) async fn run_page(State(remote): State<Remote>, Run(run): Run) -> Reply<Json<Fragment>> {
    Ok(Json(remote.ask(async move |engine| engine.live_page(&run)).await?))
}

pub(super) async fn stats_page(State(remote): State<Remote>) -> Reply<Json<Fragment>> {
    let page =
        remote.ask(async |engine| report::stats::page(&engine.stats(&[], None, None)?)).await?;
    Ok(Json(Fragment::of(&page)))
}
