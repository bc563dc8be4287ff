//! Who is served: only a caller with the token, and no page of another site.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use super::reply::{Refusal, Reply};
use crate::base::{Error, Result, Stage, text};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) struct Guard {
    pub port: u16,
    pub token: String,
    /// It can be exchanged for the token once, after it has been given out.
    code: String,
    is_code_out: AtomicBool,
}

fn random() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|cause| {
        Error::refused(Stage::State, format!("cannot make a token: {cause}"), "try again")
    })?;
    Ok(text::digest(bytes))
}

fn is_same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        Ok(Self { port, token: random()?, code: random()?, is_code_out: AtomicBool::new(false) })
    }

    pub fn new_code(&self) -> &str {
        self.is_code_out.store(true, Ordering::SeqCst);
        &self.code
    }

    fn is_own_origin(&self, headers: &HeaderMap) -> bool {
        let said = |name| headers.get(name).map(|it| it.to_str().unwrap_or_default());
        let is_own_page =
            |origin: &str| origin.strip_prefix("http://").is_some_and(|host| self.is_ours(host));
        said(header::HOST).is_some_and(|host| self.is_ours(host))
            && said(header::ORIGIN).is_none_or(is_own_page)
    }

    fn is_ours(&self, host: &str) -> bool {
        ["127.0.0.1", "localhost"]
            .iter()
            .any(|name| host.eq_ignore_ascii_case(&format!("{name}:{}", self.port)))
    }
}

pub(super) async fn sign_in(State(guard): State<Arc<Guard>>, code: String) -> Reply<Json<Value>> {
    if is_same(&code, &guard.code) && guard.is_code_out.swap(false, Ordering::SeqCst) {
        return Ok(Json(json!({ "token": guard.token })));
    }
    Err(Refusal::new(
        StatusCode::UNAUTHORIZED,
        "that link has been used; open the one that `implement serve` printed",
    ))
}

pub(super) async fn require_token(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let given = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|it| it.to_str().ok()?.split_once(' '));
    if given.is_some_and(|(scheme, token)| {
        scheme.eq_ignore_ascii_case("bearer") && is_same(token.trim(), &guard.token)
    }) {
        return next.run(request).await;
    }
    let refusal = Refusal::new(
        StatusCode::UNAUTHORIZED,
        "send the token that `implement serve` printed, as `Authorization: Bearer TOKEN`",
    );
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

/// Another site can reach loopback through a visitor's browser, under its own name or from its own page.
pub(super) async fn require_own_origin(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let is_ours = guard.is_own_origin(request.headers());
    tracing::debug!(method = %request.method(), path = request.uri().path(), "request");
    let mut response = match is_ours {
        true => next.run(request).await,
        false => Refusal::new(
            StatusCode::FORBIDDEN,
            "this server answers only to its own Host and Origin",
        )
        .into_response(),
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
