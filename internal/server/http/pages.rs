//! The page at `/`: its files, and the views that its script asks for again and again.

use axum::extract::State;
use axum::http::header;
use axum::routing::get;
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::Deserialize;

use super::reply::{ExistingRun, HttpResult, QueryParams};
use crate::commands::{self, HistoryQuery};
use crate::report::{self, Fragment, STYLESHEET};
use crate::server::pool::CommandPool;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

/// Each with its route and its type.
const FILES: [(&str, &str, &str); 7] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/page.css", STYLE, STYLESHEET),
    ("/app.css", STYLE, include_str!("page/app.css")),
    ("/app.js", SCRIPT, include_str!("page/app.js")),
    ("/drafts.js", SCRIPT, include_str!("page/drafts.js")),
    ("/morph.js", SCRIPT, include_str!("page/morph.js")),
    ("/server.js", SCRIPT, include_str!("page/server.js")),
];

pub(super) fn files() -> Router {
    let mut router = Router::new();
    for (path, content_type, text) in FILES {
        let file = ([(header::CONTENT_TYPE, content_type)], text);
        router = router.route(path, get(move || async move { file }));
    }
    router
}

type View = HttpResult<Json<Fragment>>;

pub(super) async fn branches(State(pool): State<CommandPool>) -> View {
    Ok(Json(pool.run(commands::branches_page).await?))
}

pub(super) async fn history(
    State(pool): State<CommandPool>,
    QueryParams(query): QueryParams<HistoryQuery>,
) -> View {
    Ok(Json(pool.run(move |context| commands::history_page(context, &query)).await?))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct StartQuery {
    /// The pipeline whose inputs are asked for.
    pipeline: Option<String>,
}

pub(super) async fn start(
    State(pool): State<CommandPool>,
    QueryParams(query): QueryParams<StartQuery>,
) -> View {
    let page = pool.run(move |context| commands::start_page(context, query.pipeline.as_deref()));
    Ok(Json(page.await?))
}

pub(super) async fn run(State(pool): State<CommandPool>, ExistingRun(run): ExistingRun) -> View {
    Ok(Json(pool.run(move |context| commands::run_page(context, &run)).await?))
}

pub(super) async fn stats(State(pool): State<CommandPool>) -> View {
    let page = pool.run(|context| report::stats::page(&commands::stats(context, &[], None, None)?));
    Ok(Json(Fragment::of(&page.await?)))
}
