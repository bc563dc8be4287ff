//! Reading a request's parts, and refusing in one form: `{error, message, hint}`.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::base::{Error, ErrorKind, RunId, Stage};
use crate::commands;
use crate::server::pool::CommandPool;

pub(super) type HttpResult<T> = Result<T, Refusal>;

pub(super) struct Refusal {
    status: StatusCode,
    message: String,
    /// The cure, which the message also ends with.
    hint: Option<String>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), hint: None }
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
        Self { status, message: format!("{error}; {}", error.hint), hint: Some(error.hint) }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = json!({ "error": self.status.canonical_reason(), "message": self.message, "hint": self.hint });
        (self.status, Json(body)).into_response()
    }
}

/// A JSON body, whatever its stated type. None at all is `{}`.
pub(super) struct JsonBody<T>(pub T);

impl<T: DeserializeOwned> FromRequest<CommandPool> for JsonBody<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, pool: &CommandPool) -> HttpResult<Self> {
        let bytes = Bytes::from_request(request, pool).await.map_err(|rejection| {
            let message = format!("{}; a body may have 2 MiB", rejection.body_text());
            Refusal::new(rejection.status(), message)
        })?;
        let json: &[u8] = if bytes.trim_ascii().is_empty() { b"{}" } else { &bytes };
        serde_json::from_slice(json).map(Self).map_err(|cause| {
            let message = format!("the body is not as /openapi.json describes it: {cause}");
            Refusal::new(StatusCode::BAD_REQUEST, message)
        })
    }
}

pub(super) struct QueryParams<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<CommandPool> for QueryParams<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &CommandPool) -> HttpResult<Self> {
        match Query::try_from_uri(&parts.uri) {
            Ok(Query(query)) => Ok(Self(query)),
            Err(rejection) => Err(Refusal::new(rejection.status(), rejection.body_text())),
        }
    }
}

/// The `{id}` of a route.
pub(super) struct PathId(pub String);

impl FromRequestParts<CommandPool> for PathId {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, pool: &CommandPool) -> HttpResult<Self> {
        match Path::<String>::from_request_parts(parts, pool).await {
            Ok(Path(id)) => Ok(Self(id)),
            Err(rejection) => Err(Refusal::new(rejection.status(), rejection.body_text())),
        }
    }
}

/// The `{id}` of a route, where it must be a run that exists.
pub(super) struct ExistingRun(pub RunId);

impl FromRequestParts<CommandPool> for ExistingRun {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, pool: &CommandPool) -> HttpResult<Self> {
        let PathId(id) = PathId::from_request_parts(parts, pool).await?;
        if let Ok(run) = id.parse::<RunId>() {
            let sought = run.clone();
            if pool.run(move |context| commands::has_run(context, &sought)).await? {
                return Ok(Self(run));
            }
        }
        Err(Refusal::new(StatusCode::NOT_FOUND, format!("there is no run {id}")))
    }
}
