//! Reading a request's parts, and refusing in one form: `{error, message}`.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::base::{Error, ErrorKind, RunId, Stage};
use crate::commands::Remote;

pub(super) type Reply<T> = Result<T, Refusal>;

pub(super) struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn not_found(error: Error) -> Self {
        Self { status: StatusCode::NOT_FOUND, ..error.into() }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match (error.kind, error.stage) {
            (ErrorKind::Busy, _) | (ErrorKind::Refused, Stage::State) => StatusCode::CONFLICT,
            (ErrorKind::Refused | ErrorKind::OverLimit, _) => StatusCode::BAD_REQUEST,
            (ErrorKind::Unfinished | ErrorKind::Interrupted, _) => {
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self::new(status, format!("{error}; {}", error.hint))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (
            self.status,
            Json(json!({ "error": self.status.canonical_reason(), "message": self.message })),
        )
            .into_response()
    }
}

/// A JSON body, whatever its stated type. None at all is `{}`.
pub(super) struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Remote> for Body<T> {
    type Rejection = Refusal;
    async fn from_request(request: Request, state: &Remote) -> Reply<Self> {
        let bytes = Bytes::from_request(request, state).await.map_err(|it| {
            Refusal::new(it.status(), format!("{}; a body may have 2 MiB", it.body_text()))
        })?;
        let value =
            serde_json::from_slice(if bytes.trim_ascii().is_empty() { b"{}" } else { &bytes });
        value.map(Self).map_err(|cause| {
            Refusal::new(
                StatusCode::BAD_REQUEST,
                format!("the body is not as /openapi.json describes it: {cause}"),
            )
        })
    }
}

pub(super) struct Asked<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Remote> for Asked<T> {
    type Rejection = Refusal;
    async fn from_request_parts(parts: &mut Parts, _: &Remote) -> Reply<Self> {
        Query::try_from_uri(&parts.uri)
            .map(|it| Self(it.0))
            .map_err(|it| Refusal::new(it.status(), it.body_text()))
    }
}

/// The `{id}` of a route.
pub(super) struct Id(pub String);

impl FromRequestParts<Remote> for Id {
    type Rejection = Refusal;
    async fn from_request_parts(parts: &mut Parts, state: &Remote) -> Reply<Self> {
        Path::from_request_parts(parts, state)
            .await
            .map(|it| Self(it.0))
            .map_err(|it| Refusal::new(it.status(), it.body_text()))
    }
}

/// The same, where it must be a run that exists.
pub(super) struct Run(pub RunId);

impl FromRequestParts<Remote> for Run {
    type Rejection = Refusal;
    async fn from_request_parts(parts: &mut Parts, remote: &Remote) -> Reply<Self> {
        let Id(id) = Id::from_request_parts(parts, remote).await?;
        let run = id.parse().ok().filter(|run| remote.has_run(run));
        run.map(Self)
            .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, format!("there is no run {id}")))
    }
}
