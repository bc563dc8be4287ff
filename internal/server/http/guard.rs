//! Who is served: only a caller with the token, and no page of another site.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Json;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use super::reply::{HttpResult, Refusal};
use crate::base::{Error, Result, Stage, text};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) struct Guard {
    pub port: u16,
    pub token: String,
    /// It can be exchanged for the token once, after it has been given out.
    code: String,
    is_code_out: AtomicBool,
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|cause| {
        Error::refused(Stage::State, format!("cannot make a token: {cause}"), "try again")
    })?;
    Ok(text::digest(bytes))
}

/// It takes the same time wherever the first difference is.
fn matches_secret(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        Ok(Self {
            port,
            token: random_token()?,
            code: random_token()?,
            is_code_out: AtomicBool::new(false),
        })
    }

    pub fn give_out_code(&self) -> &str {
        self.is_code_out.store(true, Ordering::SeqCst);
        &self.code
    }

    fn is_own_origin(&self, headers: &HeaderMap) -> bool {
        let host = header_text(headers, header::HOST);
        if !host.is_some_and(|host| self.is_own_host(host)) {
            return false;
        }
        // Programs send no Origin, and nor does a browser that loads our own page.
        let Some(origin) = header_text(headers, header::ORIGIN) else {
            return true;
        };
        origin.strip_prefix("http://").is_some_and(|host| self.is_own_host(host))
    }

    fn is_own_host(&self, host: &str) -> bool {
        ["127.0.0.1", "localhost"]
            .iter()
            .any(|name| host.eq_ignore_ascii_case(&format!("{name}:{}", self.port)))
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let authorization = header_text(headers, header::AUTHORIZATION).unwrap_or_default();
        let Some((scheme, token)) = authorization.split_once(' ') else {
            return false;
        };
        scheme.eq_ignore_ascii_case("bearer") && matches_secret(token.trim(), &self.token)
    }
}

/// A header that is not text counts as empty, and not as absent.
fn header_text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub(super) async fn sign_in(
    State(guard): State<Arc<Guard>>,
    code: String,
) -> HttpResult<Json<Value>> {
    if matches_secret(&code, &guard.code) && guard.is_code_out.swap(false, Ordering::SeqCst) {
        return Ok(Json(json!({ "token": guard.token })));
    }
    let message = "that link has been used; open the one that `implement serve` printed";
    Err(Refusal::new(StatusCode::UNAUTHORIZED, message))
}

pub(super) async fn require_token(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    if guard.has_token(request.headers()) {
        return next.run(request).await;
    }
    let message = "send the token that `implement serve` printed, as `Authorization: Bearer TOKEN`";
    let refusal = Refusal::new(StatusCode::UNAUTHORIZED, message);
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

/// Another site can reach loopback through a visitor's browser, under its own name or from its own page.
pub(super) async fn require_own_origin(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    tracing::debug!(method = %request.method(), path = request.uri().path(), "request");
    let is_own_origin = guard.is_own_origin(request.headers());
    let mut response = if is_own_origin {
        next.run(request).await
    } else {
        let message = "this server answers only to its own Host and Origin";
        Refusal::new(StatusCode::FORBIDDEN, message).into_response()
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
