//! What each route of the API does. One that calls a model answers 202 at once, and the run goes on by
//! itself.
//!
//! The doc comments and the titles of the bodies and queries are published in the OpenAPI description.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reply::{ExistingRun, HttpResult, JsonBody, PathId, QueryParams, Refusal};
use super::ripline::{self, RiplineStatus};
use crate::base::{FindingId, Result, RunId, secrets};
use crate::commands::{
    self, Context, Job, PipelineEntry, Resumption, ReviewRequest, RunFilter, Undo,
};
use crate::report;
use crate::review::{Options, Request};
use crate::run::store::RunDir;
use crate::run::{self, Mark, Marking, Steering, Stored};
use crate::server::pool::CommandPool;
use crate::verdicts::RunViewer;

const DEFAULT_PAGE_SIZE: usize = 20;
const LARGEST_PAGE_SIZE: usize = 200;

type Accepted = (StatusCode, Json<Value>);

fn accepted(run: RunId) -> Accepted {
    (StatusCode::ACCEPTED, Json(json!({ "runId": run })))
}

/// A run with its record and its inputs, as `GET /runs/{id}` gives it.
pub(super) async fn whole_run(pool: &CommandPool, run: RunId) -> Result<Value> {
    pool.run(move |context| {
        let view = commands::view(context, Some(&run))?;
        Ok(ripline::whole_run(&view, commands::pipeline_inputs(context, &run)?))
    })
    .await
}

/// Makes a change to a run, and answers with the run as it then is.
async fn change_run<T>(
    pool: &CommandPool,
    run: RunId,
    change: impl FnOnce(&Context, Option<&RunId>) -> Result<T> + Send + 'static,
) -> HttpResult<Json<Value>> {
    let id = run.clone();
    pool.run(move |context| change(context, Some(&id)).map(drop)).await?;
    Ok(Json(whole_run(pool, run).await?))
}

async fn find_pipeline(pool: &CommandPool, id: String) -> HttpResult<PipelineEntry> {
    pool.run(move |context| commands::pipeline(context, &id)).await.map_err(Refusal::not_found)
}

pub(super) async fn list_pipelines(State(pool): State<CommandPool>) -> HttpResult<Json<Value>> {
    let entries = pool.run(|context| commands::pipelines(context, None)).await?;
    let pipelines: Vec<Value> = entries.iter().map(ripline::pipeline).collect();
    Ok(Json(json!({ "pipelines": pipelines })))
}

pub(super) async fn get_pipeline(
    State(pool): State<CommandPool>,
    PathId(id): PathId,
) -> HttpResult<Json<Value>> {
    let entry = find_pipeline(&pool, id).await?;
    match entry.error {
        Some(error) => Err(Refusal::new(StatusCode::BAD_REQUEST, error)),
        None => Ok(Json(entry.definition)),
    }
}

/// Ripline's `env` and `webhook_url` are refused with any other field.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "PipelineWish")]
pub(super) struct PipelineBody {
    /// Each is text, and never names a file.
    inputs: BTreeMap<String, Value>,
    /// Ask afresh, although a run has had these inputs.
    again: bool,
}

pub(super) async fn run_pipeline(
    State(pool): State<CommandPool>,
    PathId(id): PathId,
    JsonBody(body): JsonBody<PipelineBody>,
) -> HttpResult<Accepted> {
    let name = find_pipeline(&pool, id).await?.name;
    let run = pool.run(move |context| {
        let job = commands::pipeline_job(context, &name, body.inputs, body.again)?;
        commands::start(context, &job)
    });
    Ok(accepted(run.await?))
}

pub(super) async fn start_review(
    State(pool): State<CommandPool>,
    JsonBody(request): JsonBody<ReviewRequest>,
) -> HttpResult<Accepted> {
    let job = Job::Review(request.without_blanks().into_job()?);
    Ok(accepted(pool.run(move |context| commands::start(context, &job)).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunsQuery {
    pipeline_id: Option<String>,
    status: Option<RiplineStatus>,
    /// 20 unless it is given, and at most 200.
    limit: Option<usize>,
    /// The `next` of the page before.
    before: Option<RunId>,
}

pub(super) async fn list_runs(
    State(pool): State<CommandPool>,
    QueryParams(query): QueryParams<RunsQuery>,
) -> HttpResult<Json<Value>> {
    let RunsQuery { pipeline_id, status, limit, before } = query;
    let limit = limit.unwrap_or(DEFAULT_PAGE_SIZE).clamp(1, LARGEST_PAGE_SIZE);
    let is_wanted = move |dir: &RunDir, record: &Stored, _: &mut RunViewer| {
        let is_driven = record.status().is_open() && run::is_driven(dir);
        status.is_none_or(|status| status == RiplineStatus::of_record(record, is_driven))
            && pipeline_id.as_ref().is_none_or(|id| id == ripline::pipeline_id(record))
    };
    let filter = RunFilter { before, limit, branch: None, is_wanted };
    let page = pool.run(move |context| commands::page_of_runs(context, filter)).await?;
    let runs: Vec<Value> = page.iter().map(ripline::summary).collect();
    // Only a full page can have another after it.
    let next = page.get(limit - 1).map(|last| last.record.id());
    Ok(Json(json!({ "runs": runs, "next": next })))
}

pub(super) async fn get_run(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
) -> HttpResult<Json<Value>> {
    Ok(Json(whole_run(&pool, run).await?))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct LogsQuery {
    /// `json` for `{lines}`.
    format: Option<String>,
}

pub(super) async fn logs(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
    QueryParams(query): QueryParams<LogsQuery>,
) -> HttpResult<Response> {
    let (events, _) =
        pool.run(move |context| commands::events_of_run(context, &run, 0)?.advance()).await?;
    let mut lines = Vec::new();
    for (_, logged) in events {
        lines.push(format!("{:.0} {}", logged.at, report::event_line(&logged.event)));
    }
    if query.format.as_deref() == Some("json") {
        return Ok(Json(json!({ "lines": lines })).into_response());
    }
    Ok((lines.join("\n") + "\n").into_response())
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum RetryStrategy {
    /// Resume it. No answer is paid for twice.
    #[default]
    FromFailure,
    /// Ask afresh, as a new run.
    FromStart,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Retry")]
pub(super) struct RetryBody {
    strategy: RetryStrategy,
    /// It can only be the step at which that strategy starts.
    #[serde(rename = "fromNode")]
    from_node: Option<String>,
    #[serde(flatten)]
    changes: Resumption,
}

pub(super) async fn retry(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
    JsonBody(body): JsonBody<RetryBody>,
) -> HttpResult<Accepted> {
    let id = run.clone();
    let view = pool.run(move |context| commands::view(context, Some(&id))).await?;
    let afresh = body.strategy == RetryStrategy::FromStart;
    let status = RiplineStatus::of(&view);
    if status == RiplineStatus::Running || (status == RiplineStatus::Completed && !afresh) {
        let message = format!("run {run} is neither errored nor paused");
        return Err(Refusal::new(StatusCode::CONFLICT, message));
    }
    let first_node = ripline::steps(&view)
        .into_iter()
        .find(|step| afresh || step.status != RiplineStatus::Completed)
        .map(|step| step.node_id);
    if body.from_node.is_some() && body.from_node != first_node {
        let node = json!(first_node);
        let message =
            format!("this strategy starts at {node}, and no other fromNode can be chosen");
        return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
    }
    let go_on = if afresh { commands::ask_afresh } else { commands::resume };
    let run = pool.run(move |context| go_on(context, &run, &body.changes)).await?;
    let answer = json!({ "runId": run, "fromNode": first_node, "strategy": body.strategy });
    Ok((StatusCode::ACCEPTED, Json(answer)))
}

pub(super) async fn review_again(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
    JsonBody(changes): JsonBody<Resumption>,
) -> HttpResult<Accepted> {
    Ok(accepted(pool.run(move |context| commands::review_again(context, &run, &changes)).await?))
}

pub(super) async fn cancel(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
) -> HttpResult<Json<Value>> {
    change_run(&pool, run, commands::cancel).await
}

pub(super) async fn abort(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
) -> HttpResult<Json<Value>> {
    change_run(&pool, run, commands::abort).await
}

pub(super) async fn land(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
) -> HttpResult<Json<Value>> {
    change_run(&pool, run, commands::land).await
}

/// Findings or objections, such as `F3` or `O1`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Dismissal")]
pub(super) struct DismissBody {
    ids: Vec<FindingId>,
    /// For just one.
    id: Option<FindingId>,
    reason: String,
    /// Take their dismissals back.
    undo: bool,
    /// If the run then passes, leave its fixes on their own branch.
    no_land: bool,
}

pub(super) async fn dismiss(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
    JsonBody(body): JsonBody<DismissBody>,
) -> HttpResult<Json<Value>> {
    let mut ids = body.ids;
    ids.extend(body.id);
    if ids.is_empty() {
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "name what to dismiss in `ids`"));
    }
    if body.undo {
        let what: Vec<Undo> = ids.into_iter().map(Undo::Of).collect();
        return change_run(&pool, run, move |context, run| commands::undo(context, run, &what))
            .await;
    }
    change_run(&pool, run, move |context, run| {
        commands::dismiss(context, run, &ids, &body.reason, body.no_land)
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Answer")]
pub(super) struct AnswerBody {
    id: FindingId,
    text: String,
}

pub(super) async fn answer(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
    JsonBody(body): JsonBody<AnswerBody>,
) -> HttpResult<Json<Value>> {
    change_run(&pool, run, move |context, run| commands::answer(context, run, body.id, &body.text))
        .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "MarkWish")]
pub(super) struct MarkBody {
    id: FindingId,
    /// Whether it is a real defect.
    value: Option<bool>,
    reason: Option<String>,
    /// In place of `value`: the finding that is the same defect.
    duplicate_of: Option<FindingId>,
    /// In place of `value`: it is a defect of its own.
    #[serde(default)]
    distinct: bool,
}

pub(super) async fn mark(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
    JsonBody(body): JsonBody<MarkBody>,
) -> HttpResult<Json<Value>> {
    let MarkBody { id, value, reason, duplicate_of, distinct } = body;
    let marking = match (value, duplicate_of, distinct) {
        (Some(value), None, false) => Marking::Truth(Mark { value, reason }),
        (None, Some(_), false) | (None, None, true) => Marking::Duplicate(duplicate_of),
        _ => {
            let message = "give one of `value`, `duplicate_of` and `distinct`";
            return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
        }
    };
    change_run(&pool, run, move |context, run| commands::mark(context, run, id, marking)).await
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Fix")]
pub(super) struct FixBody {
    /// Without any, all that blocks.
    ids: Vec<FindingId>,
    /// For just one.
    id: Option<FindingId>,
    note: Option<String>,
    no_land: bool,
    trust_checks: bool,
}

pub(super) async fn fix(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
    JsonBody(body): JsonBody<FixBody>,
) -> HttpResult<Accepted> {
    let mut only = body.ids;
    only.extend(body.id);
    let job = Job::Fix(Request {
        run: Some(run),
        options: Options { no_land: body.no_land, ..Options::default() },
        steering: Steering { only, note: body.note.as_deref().map(secrets::mask) },
        trust_checks: body.trust_checks,
        ..Request::default()
    });
    Ok(accepted(pool.run(move |context| commands::start(context, &job)).await?))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Vote")]
pub(super) struct VoteBody {
    /// For a vote.
    approve: Option<bool>,
    /// What must change, one point on each line; or the text that the person is to write.
    text: String,
    /// The end of the awaited entry's `return`. With it, a late vote cannot count for a later draft.
    seat: Option<String>,
}

pub(super) async fn vote(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
    JsonBody(body): JsonBody<VoteBody>,
) -> HttpResult<Accepted> {
    let run = pool.run_async(async move |context| {
        commands::vote(context, &run, body.seat.as_deref(), body.approve, &body.text).await
    });
    Ok(accepted(run.await?))
}
