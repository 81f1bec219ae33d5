//! Answers and errors, as JSON.

use std::sync::Arc;

use axum::extract::State;
use axum::extract::rejection::QueryRejection;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::json;

use super::Service;

pub type Shared = State<Arc<Service>>;
pub type Answer = Result<Response, Problem>;

#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
}

pub fn reply(body: &impl Serialize) -> Answer {
    let body = serde_json::to_vec(body).map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(json_response(StatusCode::OK, body))
}

pub fn json_response(status: StatusCode, body: Vec<u8>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

impl Problem {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn internal() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "callgate met an internal error")
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = json!({ "error": { "message": self.message } });
        let mut response = json_response(self.status, body.to_string().into());
        response.headers_mut().extend(match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, 1.into())),
            _ => None,
        });
        response
    }
}

impl From<callgate::Error> for Problem {
    fn from(error: callgate::Error) -> Self {
        match error {
            callgate::Error::NotFound(message) => Self::new(StatusCode::NOT_FOUND, message),
            other => Self::new(StatusCode::SERVICE_UNAVAILABLE, other),
        }
    }
}

impl From<callgate::StoreError> for Problem {
    fn from(error: callgate::StoreError) -> Self {
        callgate::Error::from(error).into()
    }
}

impl From<QueryRejection> for Problem {
    fn from(rejection: QueryRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}
