//! The API's routes. The router and the OpenAPI description are both made from this one list.

use axum::Json;
use axum::handler::Handler;
use axum::routing::{self, MethodRouter};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{actions, reading, streams};
use crate::commands::{Remote, ReviewWish};

pub(super) struct Route {
    pub path: &'static str,
    pub handler: MethodRouter<Remote>,
    method: &'static str,
    summary: &'static str,
    /// The status, the type and a description of a good answer.
    answer: (u16, &'static str, &'static str),
    /// The schema of the query, or of a POST's body.
    takes: fn() -> Value,
}

const JSON: &str = "application/json";
const RUN: (u16, &str, &str) = (
    200,
    JSON,
    "The run: id, pipelineId, status, startedAt, updatedAt, inputs, outputs, steps, verdict, error, record",
);
const STARTED: (u16, &str, &str) = (202, JSON, "{runId}");
const FRAGMENT: (u16, &str, &str) = (200, JSON, "{style, body}, for the page at /");

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
    settings.into_generator().into_root_schema_for::<T>().into()
}

fn get<H: Handler<T, Remote>, T: 'static>(
    path: &'static str,
    handler: H,
    summary: &'static str,
    answer: (u16, &'static str, &'static str),
) -> Route {
    Route {
        path,
        handler: routing::get(handler),
        method: "get",
        summary,
        answer,
        takes: || Value::Null,
    }
}

fn post<H: Handler<T, Remote>, T: 'static>(
    path: &'static str,
    handler: H,
    summary: &'static str,
    answer: (u16, &'static str, &'static str),
) -> Route {
    Route {
        path,
        handler: routing::post(handler),
        method: "post",
        summary,
        answer,
        takes: || Value::Null,
    }
}

impl Route {
    fn taking<T: JsonSchema>(self) -> Self {
        Self { takes: schema::<T>, ..self }
    }

    fn operation(&self) -> Value {
        let ((status, kind, description), takes) = (self.answer, (self.takes)());
        let id = self.path.contains("{id}").then(|| json!({ "name": "id", "in": "path", "required": true, "schema": { "type": "string" } }));
        let fields =
            takes["properties"].as_object().into_iter().flatten().filter(|_| self.method == "get");
        let query =
            fields.map(|(name, schema)| json!({ "name": name, "in": "query", "schema": schema }));
        let mut operation = json!({
            "summary": self.summary,
            "parameters": Vec::from_iter(id.into_iter().chain(query)),
            "responses": {
                status.to_string(): { "description": description, "content": { kind: {} } },
                "default": { "description": "{error, message}", "content": { JSON: {} } },
            },
        });
        if self.method == "post" && !takes.is_null() {
            operation["requestBody"] = json!({ "content": { JSON: { "schema": takes } } });
        }
        operation
    }
}

#[rustfmt::skip]
pub(super) fn all() -> Vec<Route> {
    let events = |description| (200, "text/event-stream", description);
    vec![
        get("/pipelines", reading::pipelines, "List the pipelines", (200, JSON, "{pipelines}")),
        get("/pipelines/{id}", reading::pipeline, "Get a pipeline", (200, JSON, "Its definition")),
        post("/pipelines/{id}/run", actions::run_pipeline, "Run a pipeline", STARTED).taking::<actions::PipelineWish>(),
        post("/reviews", actions::review, "Review the branch that is checked out", STARTED).taking::<ReviewWish>(),
        get("/runs", reading::runs, "List runs, newest first", (200, JSON, "{runs, next}")).taking::<reading::Listing>(),
        get("/runs/{id}", reading::run, "Get a run", RUN),
        get("/runs/{id}/logs", reading::logs, "Get a run's log", (200, "text/plain", "A line for each event")).taking::<reading::Format>(),
        get("/runs/{id}/stream", streams::of_run, "Follow a run", events("run_record, review_phase_event and run_done")),
        post("/runs/{id}/retry", actions::retry, "Resume a run, or ask afresh", (202, JSON, "{runId, fromNode, strategy}")).taking::<actions::Retry>(),
        post("/runs/{id}/cancel", actions::cancel, "Stop a run; it can be resumed", RUN),
        post("/runs/{id}/dismiss", actions::dismiss, "Rule that findings do not block", RUN).taking::<actions::Dismissal>(),
        post("/runs/{id}/answer", actions::answer, "Answer a reviewer's question", RUN).taking::<actions::Answer>(),
        post("/runs/{id}/mark", actions::mark, "Say whether a finding was real", RUN).taking::<actions::MarkWish>(),
        post("/runs/{id}/fix", actions::fix, "Have findings fixed", STARTED).taking::<actions::Fix>(),
        post("/runs/{id}/land", actions::land, "Take fixes that have passed", RUN),
        post("/runs/{id}/vote", actions::vote, "Answer for a pipeline's human seat", STARTED).taking::<actions::Vote>(),
        get("/events", streams::of_all, "Follow all runs", events("{event, runId, pipelineId, status, timestamp}")).taking::<streams::Wanted>(),
        get("/runs/{id}/page", reading::run_page, "Get a run as HTML", FRAGMENT),
        get("/stats/page", reading::stats_page, "Get the statistics as HTML", FRAGMENT),
        get("/openapi.json", description, "Get this description", (200, JSON, "OpenAPI 3.1")),
    ]
}

async fn description() -> Json<Value> {
    let mut paths = json!({});
    all().iter().for_each(|route| paths[route.path][route.method] = route.operation());
    Json(json!({
        "openapi": "3.1.0",
        "info": { "title": "implement", "version": env!("CARGO_PKG_VERSION") },
        "components": { "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
        "security": [{ "token": [] }],
        "paths": paths,
    }))
}
