//! Server-sent events. They are read from the runs' own files, so a client that rejoins misses none.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Sender};

use super::reading::whole;
use super::reply::{Asked, Run};
use super::ripline::{self, Progress};
use crate::base::RunId;
use crate::commands::{Event, Logged, Remote};
use crate::report;

const POLL: Duration = Duration::from_millis(100);

/// Answers with what `produce` sends, for as long as the client listens.
fn stream<F: Future<Output = Option<()>> + Send + 'static>(
    produce: impl FnOnce(Sender<sse::Event>) -> F,
) -> impl IntoResponse {
    let (sender, mut receiver) = mpsc::channel(1);
    let (watcher, work) = (sender.clone(), produce(sender));
    tokio::spawn(async move {
        tokio::select! {
            _ = work => {}
            () = watcher.closed() => {}
        }
    });
    let events = futures_util::stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|it| it.map(Ok::<_, Infallible>))
    });
    Sse::new(events).keep_alive(KeepAlive::default())
}

fn last_id<T: std::str::FromStr>(headers: &HeaderMap) -> Option<T> {
    headers.get("last-event-id")?.to_str().ok()?.trim().parse().ok()
}

fn named(name: &str, data: &Value) -> sse::Event {
    sse::Event::default().event(name).data(data.to_string())
}

fn phase_event(logged: &Logged) -> Value {
    let mut data = json!(logged);
    // A call's key starts with the directory of its phase or its round.
    let of_call = data["call"]["key"].as_str().and_then(|key| key.split('/').next());
    data["phaseId"] = json!(data["phase"].as_str().or(of_call));
    (data["type"], data["line"]) =
        (data["event"].clone(), report::event_line(&logged.event).into());
    data
}

pub(super) async fn of_run(
    State(remote): State<Remote>,
    Run(run): Run,
    headers: HeaderMap,
) -> impl IntoResponse {
    let seen = last_id(&headers);
    stream(async move |out| {
        let record = |run: RunId| remote.ask(async move |engine| whole(engine, &run));
        let first = record(run.clone()).await.ok()?;
        let has_stopped = first["status"] != json!(Progress::Running);
        out.send(named("run_record", &first)).await.ok()?;
        drop(first);
        if has_stopped && seen.is_none() {
            return None;
        }
        let mut tail = remote.tail(&run, seen.unwrap_or(0));
        loop {
            let (events, goes_on) = tail.advance().ok()?;
            for (number, logged) in events {
                out.send(named("review_phase_event", &phase_event(&logged)).id(number.to_string()))
                    .await
                    .ok()?;
            }
            if !goes_on {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        let last = record(run.clone()).await.ok()?;
        out.send(named("run_record", &last)).await.ok()?;
        out.send(named(
            "run_done",
            &json!({ "runId": run, "status": last["status"], "verdict": last["verdict"] }),
        ))
        .await
        .ok()
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Wanted {
    pipeline_id: Option<String>,
    status: Option<Progress>,
}

/// Ripline's name for an event, and the run's status after it.
fn milestone(event: &Event) -> Option<(&'static str, Progress)> {
    Some(match event {
        Event::RunStarted { .. } | Event::RunResumed { .. } => ("run.started", Progress::Running),
        Event::RoundOpened { .. } => ("node.started", Progress::Running),
        Event::RoundClosed { .. } => ("node.completed", Progress::Running),
        Event::Stopped { status, stop } => match Progress::after(*status, stop.as_ref()) {
            Progress::Completed => ("run.completed", Progress::Completed),
            Progress::Paused => ("run.paused", Progress::Paused),
            other => ("run.errored", other),
        },
        _ => return None,
    })
}

pub(super) async fn of_all(
    State(remote): State<Remote>,
    Asked(wanted): Asked<Wanted>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let since = last_id(&headers).and_then(|nanos| Timestamp::from_nanosecond(nanos).ok());
    let mut feed = remote.feed(since.unwrap_or_else(Timestamp::now));
    stream(async move |out| {
        out.send(sse::Event::default().comment("listening")).await.ok()?;
        let mut pipelines: HashMap<RunId, String> = HashMap::new();
        loop {
            for (run, logged) in feed.advance().ok()? {
                let Some((name, status)) = milestone(&logged.event)
                    .filter(|(_, it)| wanted.status.is_none_or(|status| status == *it))
                else {
                    continue;
                };
                if !pipelines.contains_key(&run) {
                    let id = run.clone();
                    let found = remote.ask(async move |engine| {
                        Ok(ripline::pipeline_id(&engine.view(Some(&id))?.record).to_owned())
                    });
                    pipelines.insert(run.clone(), found.await.unwrap_or_default());
                }
                if wanted.pipeline_id.as_ref().is_none_or(|it| *it == pipelines[&run]) {
                    let data = json!({
                        "event": name, "runId": run, "pipelineId": pipelines[&run], "status": status,
                        "nodeId": phase_event(&logged)["phaseId"], "timestamp": logged.at.as_millisecond(),
                    });
                    out.send(
                        sse::Event::default()
                            .id(logged.at.as_nanosecond().to_string())
                            .data(data.to_string()),
                    )
                    .await
                    .ok()?;
                }
            }
            tokio::time::sleep(POLL).await;
        }
    })
}
