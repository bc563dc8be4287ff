//! Server-sent events. They are read from the runs' own files, so a client that rejoins misses none.
//!
//! A producer returns `None` when it cannot go on, because the client has left or a file cannot be read.
//! That ends the stream.

use std::collections::HashMap;
use std::convert::Infallible;
use std::str::FromStr;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Sender};

use super::handlers::whole_run;
use super::reply::{ExistingRun, HttpResult, QueryParams};
use super::ripline::{self, RiplineStatus};
use crate::base::RunId;
use crate::commands;
use crate::report;
use crate::run::{Event, EventFeed, Logged};
use crate::server::pool::CommandPool;

const POLL: Duration = Duration::from_millis(100);

/// Answers with what `produce` sends, for as long as the client listens.
fn stream<F: Future<Output = Option<()>> + Send + 'static>(
    produce: impl FnOnce(Sender<sse::Event>) -> F,
) -> Response {
    let (sender, mut receiver) = mpsc::channel(1);
    let producer = produce(sender.clone());
    tokio::spawn(async move {
        tokio::select! {
            _ = producer => {}
            () = sender.closed() => {}
        }
    });
    let events = futures_util::stream::poll_fn(move |context| receiver.poll_recv(context));
    Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response()
}

fn last_event_id<T: FromStr>(headers: &HeaderMap) -> Option<T> {
    headers.get("last-event-id")?.to_str().ok()?.trim().parse().ok()
}

fn named_event(name: &str, data: &Value) -> sse::Event {
    sse::Event::default().event(name).data(data.to_string())
}

/// One of our events, with the fields that Ripline's clients look for.
fn phase_event(logged: &Logged) -> Value {
    let mut data = json!(logged);
    // A call's key starts with the directory of its phase or its round.
    let of_call = data["call"]["key"].as_str().and_then(|key| key.split('/').next());
    data["phaseId"] = json!(data["phase"].as_str().or(of_call));
    data["type"] = data["event"].clone();
    data["line"] = report::event_line(&logged.event).into();
    data
}

pub(super) async fn follow_run(
    State(pool): State<CommandPool>,
    ExistingRun(run): ExistingRun,
    headers: HeaderMap,
) -> Response {
    let seen = last_event_id(&headers);
    stream(|client| send_run(client, pool, run, seen))
}

/// Sends the run, its events after the first `seen`, and the run again once it has stopped.
async fn send_run(
    client: Sender<sse::Event>,
    pool: CommandPool,
    run: RunId,
    seen: Option<u64>,
) -> Option<()> {
    let first = whole_run(&pool, run.clone()).await.ok()?;
    let has_stopped = first["status"] != json!(RiplineStatus::Running);
    client.send(named_event("run_record", &first)).await.ok()?;
    // A record is large, and the stream may stay open for long.
    drop(first);
    if has_stopped && seen.is_none() {
        return Some(());
    }
    let id = run.clone();
    let tail = pool.run(move |context| commands::events_of_run(context, &id, seen.unwrap_or(0)));
    let mut tail = tail.await.ok()?;
    loop {
        let (events, goes_on) = tail.advance().ok()?;
        for (number, logged) in events {
            let event = named_event("review_phase_event", &phase_event(&logged));
            client.send(event.id(number.to_string())).await.ok()?;
        }
        if !goes_on {
            break;
        }
        tokio::time::sleep(POLL).await;
    }
    let last = whole_run(&pool, run.clone()).await.ok()?;
    client.send(named_event("run_record", &last)).await.ok()?;
    let done = json!({ "runId": run, "status": last["status"], "verdict": last["verdict"] });
    client.send(named_event("run_done", &done)).await.ok()
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct EventsQuery {
    pipeline_id: Option<String>,
    status: Option<RiplineStatus>,
}

pub(super) async fn follow_all_runs(
    State(pool): State<CommandPool>,
    QueryParams(query): QueryParams<EventsQuery>,
    headers: HeaderMap,
) -> HttpResult<Response> {
    let seen = last_event_id(&headers).and_then(|nanos| Timestamp::from_nanosecond(nanos).ok());
    let since = seen.unwrap_or_else(Timestamp::now);
    let feed = pool.run(move |context| commands::events_of_all_runs(context, since)).await?;
    Ok(stream(|client| send_milestones(client, pool, feed, query)))
}

async fn send_milestones(
    client: Sender<sse::Event>,
    pool: CommandPool,
    mut feed: EventFeed,
    query: EventsQuery,
) -> Option<()> {
    client.send(sse::Event::default().comment("listening")).await.ok()?;
    let mut pipeline_ids: HashMap<RunId, String> = HashMap::new();
    loop {
        for (run, logged) in feed.advance().ok()? {
            let Some((name, status)) = milestone(&logged.event) else {
                continue;
            };
            if query.status.is_some_and(|wanted| wanted != status) {
                continue;
            }
            if !pipeline_ids.contains_key(&run) {
                pipeline_ids.insert(run.clone(), pipeline_id_of(&pool, run.clone()).await);
            }
            let pipeline_id = &pipeline_ids[&run];
            if query.pipeline_id.as_ref().is_some_and(|wanted| wanted != pipeline_id) {
                continue;
            }
            let data = json!({
                "event": name,
                "runId": run,
                "pipelineId": pipeline_id,
                "status": status,
                "nodeId": phase_event(&logged)["phaseId"],
                "timestamp": logged.at.as_millisecond(),
            });
            let event = sse::Event::default().id(logged.at.as_nanosecond().to_string());
            client.send(event.data(data.to_string())).await.ok()?;
        }
        tokio::time::sleep(POLL).await;
    }
}

/// It is empty for a run that cannot be read.
async fn pipeline_id_of(pool: &CommandPool, run: RunId) -> String {
    match pool.run(move |context| commands::view(context, Some(&run))).await {
        Ok(view) => ripline::pipeline_id(&view.record).to_owned(),
        Err(_) => String::new(),
    }
}

/// Ripline's name for an event, and the run's status after it.
fn milestone(event: &Event) -> Option<(&'static str, RiplineStatus)> {
    match event {
        Event::RunStarted { .. } | Event::RunResumed { .. } => {
            Some(("run.started", RiplineStatus::Running))
        }
        Event::RoundOpened { .. } => Some(("node.started", RiplineStatus::Running)),
        Event::RoundClosed { .. } => Some(("node.completed", RiplineStatus::Running)),
        Event::Stopped { status, stop } => {
            let status = RiplineStatus::of_stopped(*status, stop.as_ref());
            let name = match status {
                RiplineStatus::Completed => "run.completed",
                RiplineStatus::Paused => "run.paused",
                _ => "run.errored",
            };
            Some((name, status))
        }
        _ => None,
    }
}
