//! `implement serve`: the engine over HTTP on loopback, and a page for it. It keeps no state: all that it
//! shows comes from the runs' files, and each run is a process of its own.

mod actions;
mod guard;
mod reading;
mod reply;
mod ripline;
mod routes;
mod streams;

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use tokio::net::TcpListener;

use crate::base::limits::MIB;
use crate::base::{Error, Result, Stage};
use crate::commands::Remote;
use crate::report::STYLESHEET;
use guard::Guard;
use reply::Refusal;

const BODY_BYTES: usize = 2 * MIB;

pub struct Server {
    listener: TcpListener,
    remote: Remote,
    guard: Arc<Guard>,
}

impl Server {
    pub async fn bind(remote: Remote, port: u16) -> Result<Self> {
        let failed = |cause| {
            Error::refused(
                Stage::Usage,
                format!("cannot listen on port {port}: {cause}"),
                "choose another with --port N, or any with --port 0",
            )
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        let guard = Arc::new(Guard::new(listener.local_addr().map_err(failed)?.port())?);
        Ok(Self { listener, remote, guard })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.guard.port)
    }

    pub fn token(&self) -> &str {
        &self.guard.token
    }

    /// A link that signs in once. A browser is given it as an argument, which other users can read.
    pub fn one_time_link(&self) -> String {
        format!("{}/#code={}", self.url(), self.guard.new_code())
    }

    pub async fn run(self) -> Result<()> {
        let file = |kind: &'static str, text: String| {
            get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
        };
        let api = routes::all()
            .into_iter()
            .fold(Router::new(), |router, route| router.route(route.path, route.handler));
        let app = api
            .fallback(async || {
                Refusal::new(
                    StatusCode::NOT_FOUND,
                    "there is no such route; /openapi.json lists them",
                )
            })
            .method_not_allowed_fallback(async || {
                Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
            })
            .with_state(self.remote)
            .layer(from_fn_with_state(Arc::clone(&self.guard), guard::require_token))
            .route("/", file("text/html; charset=utf-8", include_str!("page/index.html").into()))
            .route(
                "/app.js",
                file("text/javascript; charset=utf-8", include_str!("page/app.js").into()),
            )
            .route(
                "/app.css",
                file(
                    "text/css; charset=utf-8",
                    [STYLESHEET, include_str!("page/app.css")].concat(),
                ),
            )
            .route("/sign-in", post(guard::sign_in).with_state(Arc::clone(&self.guard)))
            .layer(DefaultBodyLimit::max(BODY_BYTES))
            .layer(from_fn_with_state(self.guard, guard::require_own_origin));
        let served = axum::serve(self.listener, app).await;
        served.map_err(|cause| {
            Error::refused(
                Stage::State,
                format!("the server stopped: {cause}"),
                "start it again; no run is lost",
            )
        })
    }
}
