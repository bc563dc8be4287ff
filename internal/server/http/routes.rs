//! The API's routes. The router and the OpenAPI description are both made from this one list.

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{self, MethodRouter};
use axum::{Json, Router};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{handlers, pages, streams};
use crate::commands::{HistoryQuery, Resumption, ReviewRequest};
use crate::server::pool::CommandPool;

const JSON: &str = "application/json";

#[rustfmt::skip]
fn routes() -> Vec<ApiRoute> {
    let run = Success::json("The run: id, pipelineId, status, startedAt, updatedAt, inputs, outputs, steps, verdict, error, state, verified, record");
    let started = Success::accepted("{runId}");
    let fragment = Success::json("{style, body}, for the page at /");
    vec![
        get("/pipelines", handlers::list_pipelines, "List the pipelines", Success::json("{pipelines}")),
        get("/pipelines/{id}", handlers::get_pipeline, "Get a pipeline", Success::json("Its definition")),
        post("/pipelines/{id}/run", handlers::run_pipeline, "Run a pipeline", started).taking::<handlers::PipelineBody>(),
        post("/reviews", handlers::start_review, "Review the branch that is checked out", started).taking::<ReviewRequest>(),
        get("/runs", handlers::list_runs, "List runs, newest first", Success::json("{runs, next}")).taking::<handlers::RunsQuery>(),
        get("/runs/{id}", handlers::get_run, "Get a run", run),
        get("/runs/{id}/logs", handlers::logs, "Get a run's log", Success::text("A line for each event")).taking::<handlers::LogsQuery>(),
        get("/runs/{id}/stream", streams::follow_run, "Follow a run", Success::events("run_record, review_phase_event and run_done")),
        post("/runs/{id}/retry", handlers::retry, "Resume a run, or ask afresh", Success::accepted("{runId, fromNode, strategy}")).taking::<handlers::RetryBody>(),
        post("/runs/{id}/review", handlers::review_again, "Review a run's work as it is now", started).taking::<Resumption>(),
        post("/runs/{id}/cancel", handlers::cancel, "Stop a run; it can be resumed", run),
        post("/runs/{id}/abort", handlers::abort, "Give an unfinished run up", run),
        post("/runs/{id}/dismiss", handlers::dismiss, "Decide that findings do not block", run).taking::<handlers::DismissBody>(),
        post("/runs/{id}/answer", handlers::answer, "Answer a reviewer's question", run).taking::<handlers::AnswerBody>(),
        post("/runs/{id}/mark", handlers::mark, "Say whether a finding was real, or a duplicate", run).taking::<handlers::MarkBody>(),
        post("/runs/{id}/fix", handlers::fix, "Have findings fixed", started).taking::<handlers::FixBody>(),
        post("/runs/{id}/land", handlers::land, "Take fixes that have passed", run),
        post("/runs/{id}/vote", handlers::vote, "Answer for a pipeline's human seat", started).taking::<handlers::VoteBody>(),
        get("/events", streams::follow_all_runs, "Follow all runs", Success::events("{event, runId, pipelineId, status, timestamp}")).taking::<streams::EventsQuery>(),
        get("/branches/page", pages::branches, "Get the branches as HTML", fragment),
        get("/history/page", pages::history, "Get a list of runs as HTML", fragment).taking::<HistoryQuery>(),
        get("/start/page", pages::start, "Get the forms that start a run as HTML", fragment).taking::<pages::StartQuery>(),
        get("/runs/{id}/page", pages::run, "Get a run as HTML", fragment),
        get("/stats/page", pages::stats, "Get the statistics as HTML", fragment),
        get("/openapi.json", openapi, "Get this description", Success::json("OpenAPI 3.1")),
    ]
}

pub(super) fn router() -> Router<CommandPool> {
    let mut router = Router::new();
    for route in routes() {
        router = router.route(route.path, route.handler);
    }
    router
}

async fn openapi() -> Json<Value> {
    let mut paths = json!({});
    for route in routes() {
        paths[route.path][route.method.as_str().to_lowercase()] = route.operation();
    }
    Json(json!({
        "openapi": "3.1.0",
        "info": { "title": "implement", "version": env!("CARGO_PKG_VERSION") },
        "components": { "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
        "security": [{ "token": [] }],
        "paths": paths,
    }))
}

struct ApiRoute {
    method: Method,
    path: &'static str,
    handler: MethodRouter<CommandPool>,
    summary: &'static str,
    success: Success,
    /// Makes the schema of a GET's query, or of a POST's body.
    input_schema: Option<fn() -> Value>,
}

/// What a route answers with when all goes well.
#[derive(Clone, Copy)]
struct Success {
    status: u16,
    content_type: &'static str,
    description: &'static str,
}

impl Success {
    fn json(description: &'static str) -> Self {
        Self { status: 200, content_type: JSON, description }
    }

    fn accepted(description: &'static str) -> Self {
        Self { status: 202, content_type: JSON, description }
    }

    fn text(description: &'static str) -> Self {
        Self { status: 200, content_type: "text/plain", description }
    }

    fn events(description: &'static str) -> Self {
        Self { status: 200, content_type: "text/event-stream", description }
    }
}

fn get<H: Handler<T, CommandPool>, T: 'static>(
    path: &'static str,
    handler: H,
    summary: &'static str,
    success: Success,
) -> ApiRoute {
    let handler = routing::get(handler);
    ApiRoute { method: Method::GET, path, handler, summary, success, input_schema: None }
}

fn post<H: Handler<T, CommandPool>, T: 'static>(
    path: &'static str,
    handler: H,
    summary: &'static str,
    success: Success,
) -> ApiRoute {
    let handler = routing::post(handler);
    ApiRoute { method: Method::POST, path, handler, summary, success, input_schema: None }
}

impl ApiRoute {
    fn taking<T: JsonSchema>(self) -> Self {
        Self { input_schema: Some(inline_schema::<T>), ..self }
    }

    /// The route as OpenAPI describes it.
    fn operation(&self) -> Value {
        let input = self.input_schema.map(|make| make());
        let mut parameters = Vec::new();
        if self.path.contains("{id}") {
            let schema = json!({ "type": "string" });
            parameters
                .push(json!({ "name": "id", "in": "path", "required": true, "schema": schema }));
        }
        if self.method == Method::GET
            && let Some(fields) = input.as_ref().and_then(|query| query["properties"].as_object())
        {
            for (name, schema) in fields {
                parameters.push(json!({ "name": name, "in": "query", "schema": schema }));
            }
        }
        let Success { status, content_type, description } = self.success;
        let mut operation = json!({
            "summary": self.summary,
            "parameters": parameters,
            "responses": {
                status.to_string(): { "description": description, "content": { content_type: {} } },
                "default": { "description": "{error, message, hint}", "content": { JSON: {} } },
            },
        });
        if self.method == Method::POST
            && let Some(body) = input
        {
            operation["requestBody"] = json!({ "content": { JSON: { "schema": body } } });
        }
        operation
    }
}

/// A schema with no references, which can stand anywhere in the description.
fn inline_schema<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator().into_root_schema_for::<T>().into()
}
