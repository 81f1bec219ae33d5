//! The model API door: a proxy that filters what a model is sent, and checks the calls that it makes.
//!
//! Each API (`chat`, `responses`, `messages`) only says where things are in its JSON. `request` and `exchange` put
//! them before the gate.

mod api;
mod chat;
mod context;
mod exchange;
mod messages;
mod request;
mod responses;
mod upstream;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, Request};
use axum::http::{Method, StatusCode, header};
use axum::response::Response;
use callgate::Door;
pub use upstream::Client;

use self::api::Api;
use self::exchange::Exchange;
use self::request::Prepared;
use self::upstream::Target;
use super::Service;
use super::problem::{Answer, Problem, Shared, json_response};

const DOOR: Door = Door { name: "model", asks: false, rewrites: true };

/// A larger request is read on another thread.
const SMALL: usize = 16 << 10;

pub async fn proxy(service: Shared, Path((upstream, path)): Path<(String, String)>, request: Request) -> Response {
    let api: &'static dyn Api = match path.split('/').next() {
        Some("responses") => &responses::Responses,
        Some("messages") => &messages::Messages,
        _ => &chat::Chat,
    };
    respond(&service, api, &upstream, &path, request).await.unwrap_or_else(|problem| {
        let mut response = json_response(problem.status, api.error(&problem.message).to_string().into());
        // The official clients would otherwise try a refusal again.
        let is_passing = matches!(problem.status.as_u16(), 408 | 429 | 502..);
        response
            .headers_mut()
            .insert("x-should-retry", header::HeaderValue::from_static(if is_passing { "true" } else { "false" }));
        response
    })
}

async fn respond(
    service: &Arc<Service>,
    api: &'static dyn Api,
    upstream: &str,
    path: &str,
    request: Request,
) -> Answer {
    let (head, body) = request.into_parts();
    let (token, target) = Target::admit(service, &head, upstream, path).await?;
    let is_turn = match (&head.method, path) {
        (&Method::POST, "chat/completions" | "responses" | "messages") => true,
        (&Method::POST, "messages/count_tokens" | "responses/input_tokens" | "responses/compact") => false,
        (&Method::GET, "models") => {
            return Ok(upstream::passed_on(target.send(service, Method::GET, Vec::new()).await?));
        }
        // Fetching a stored response, or a batch, would hand over calls that nobody has checked.
        _ => return Err(Problem::new(StatusCode::NOT_FOUND, "callgate does not pass this request on")),
    };
    let body = service.budget.read(body).await?;
    let is_quick = body.bytes.len() <= SMALL && !service.controls.is_remote() && !service.gate().has_endpoints();
    let prepare = move |service: &Service| Prepared::new(service, api, &token, &head.headers, body, is_turn);
    let mut prepared = if is_quick { prepare(service)? } else { service.off_thread(prepare).await? };
    let sent = target.send(service, Method::POST, std::mem::take(&mut prepared.body));
    let exchange = Exchange::new(Arc::clone(service), api, prepared);
    let answer = exchange.context().unless_stopped(sent).await??;
    if !answer.status().is_success() || !is_turn {
        return Ok(upstream::passed_on(answer));
    }
    if answer.headers().get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(upstream::fault("sent a compressed answer, which was not asked for"));
    }
    let is_stream = answer
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    let response = upstream::head_of(&answer);
    let body = if is_stream { exchange.stream(answer) } else { Body::from(exchange.whole(answer).await?) };
    Ok(response.map(|()| body))
}
