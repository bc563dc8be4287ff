//! `implement serve`: the commands over HTTP on loopback, and a page for them.

mod guard;
mod handlers;
mod pages;
mod reply;
mod ripline;
mod routes;
mod streams;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::post;
use tokio::net::TcpListener;

use super::pool::CommandPool;
use crate::base::limits::MIB;
use crate::base::{Error, Result, Stage};
use guard::Guard;
use reply::Refusal;

const BODY_BYTES: usize = 2 * MIB;

pub struct Server {
    listener: TcpListener,
    pool: CommandPool,
    guard: Arc<Guard>,
}

impl Server {
    pub async fn bind(pool: CommandPool, port: u16) -> Result<Self> {
        let address = (Ipv4Addr::LOCALHOST, port);
        let listener =
            TcpListener::bind(address).await.map_err(|cause| cannot_listen(port, &cause))?;
        let bound = listener.local_addr().map_err(|cause| cannot_listen(port, &cause))?;
        Ok(Self { listener, pool, guard: Arc::new(Guard::new(bound.port())?) })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.guard.port)
    }

    pub fn token(&self) -> &str {
        &self.guard.token
    }

    /// A link that signs in once. A browser is given it as an argument, which other users can read.
    pub fn one_time_link(&self) -> String {
        format!("{}/#code={}", self.url(), self.guard.give_out_code())
    }

    pub async fn run(self) -> Result<()> {
        // A layer wraps only the routes above it, so the page's files and signing in need no token.
        let app = routes::router()
            .fallback(no_such_route)
            .method_not_allowed_fallback(wrong_method)
            .with_state(self.pool)
            .layer(from_fn_with_state(Arc::clone(&self.guard), guard::require_token))
            .merge(pages::files())
            .route("/sign-in", post(guard::sign_in).with_state(Arc::clone(&self.guard)))
            .layer(DefaultBodyLimit::max(BODY_BYTES))
            .layer(from_fn_with_state(self.guard, guard::require_own_origin));
        axum::serve(self.listener, app).await.map_err(|cause| {
            let message = format!("the server stopped: {cause}");
            Error::refused(Stage::State, message, "start it again; no run is lost")
        })
    }
}

fn cannot_listen(port: u16, cause: &io::Error) -> Error {
    let message = format!("cannot listen on port {port}: {cause}");
    Error::refused(Stage::Usage, message, "choose another with --port N, or any with --port 0")
}

async fn no_such_route() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "there is no such route; /openapi.json lists them")
}

async fn wrong_method() -> Refusal {
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes another method")
}
