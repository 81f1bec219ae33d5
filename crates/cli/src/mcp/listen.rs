//! Serves Streamable HTTP. A client of the older revisions gets a session, and a server, of its own; the stateless
//! clients of 2026-07-28 share one.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use serde_json::Value;
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{self, Receiver};
use tokio::task::spawn_blocking;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::ReceiverStream;

use super::flight::Sink;
use super::message::{INTERNAL_ERROR, INVALID_REQUEST, Message, SIZE_LIMIT, TOO_LARGE};
use super::proxy::Proxy;
use super::{Guard, TOKEN_VARIABLE, headers, locked, random_id};
use crate::intake::{Fault, Intake};
use crate::{listener, network};

/// Many clients never say that they are done, so past this many the session that has been idle longest is closed.
const SESSION_LIMIT: usize = 32;

/// Bytes of the bodies that are on their way in, and the time for each.
const BODIES_LIMIT: usize = 256 << 20;
const BODY_PATIENCE: Duration = Duration::from_secs(30);

/// The key of the stateless clients' session. No client can name it.
const SHARED: &str = "\n";

/// How long a stateless request may take to be answered with plain JSON, whose HTTP status can tell of an error.
const PLAIN_ANSWER: Duration = Duration::from_secs(2);

/// The revisions that have sessions.
const SESSION_VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

const HEADER_MISMATCH: i64 = -32020;
const METHOD_NOT_FOUND: i64 = -32601;

struct Server {
    guard: Arc<Guard>,
    token: Option<String>,
    intake: Intake,
    sessions: Mutex<HashMap<String, Session>>,
}

struct Session {
    proxy: Arc<Proxy>,
    used: Instant,
    /// Shared with each stream that its client holds open to listen.
    listeners: Arc<()>,
}

/// In the stateless revision, closing a request's stream cancels it.
struct CancelOnDrop(Arc<Proxy>, Value);

type Refusal = (StatusCode, Box<Message>);

pub fn serve(guard: Arc<Guard>, address: &str) -> Result<()> {
    let address = network::listen_address(address)?;
    let token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty());
    if token.is_none() && !address.ip().is_loopback() {
        bail!("set {TOKEN_VARIABLE} to the token that clients must send, or listen on loopback");
    }
    let room = Arc::new(Semaphore::new(BODIES_LIMIT));
    let intake = Intake { room, size_limit: SIZE_LIMIT, byte_cost: 1, patience: |_| BODY_PATIENCE };
    let server = Arc::new(Server { guard, token, intake, sessions: Mutex::default() });
    let socket = listener::bind(address)?;
    eprintln!("callgate: serving {} at http://{}/mcp", server.guard.name, socket.local_addr()?);
    let routes = axum::Router::new().route("/mcp", any(handle)).route("/mcp/", any(handle)).with_state(server);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(listener::serve(socket, routes, std::future::pending::<()>()))?;
    Ok(())
}

async fn handle(State(server): State<Arc<Server>>, request: Request) -> Response {
    server.respond(request).await.unwrap_or_else(|(status, message)| {
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (challenge, plain(status, *message)).into_response()
    })
}

impl Server {
    async fn respond(self: Arc<Self>, request: Request) -> Result<Response, Refusal> {
        let (request, body) = request.into_parts();
        self.admit(&request.headers)?;
        let session = request.headers.get(headers::SESSION).and_then(|id| id.to_str().ok());
        match (request.method, session) {
            (Method::POST, _) => {
                let body = self.read(body).await?;
                self.post(&request.headers, session, body).await
            }
            (Method::GET, Some(session)) => {
                let (sink, messages) = channel();
                let proxy = self.session(session)?;
                let listener = locked(&self.sessions).get(session).map(|session| Arc::clone(&session.listeners));
                let mut state = proxy.state();
                state.standing = Some(sink);
                Ok(stream(std::mem::take(&mut state.backlog), messages, listener))
            }
            (Method::DELETE, Some(session)) => {
                let proxy = self.session(session)?;
                locked(&self.sessions).remove(session);
                spawn_blocking(move || proxy.close());
                Ok(StatusCode::OK.into_response())
            }
            _ => Err(refusal(StatusCode::METHOD_NOT_ALLOWED, "this method, without a session")),
        }
    }

    async fn read(&self, body: Body) -> Result<Vec<u8>, Refusal> {
        self.intake.read(body).await.map(|(bytes, _share)| bytes).map_err(|fault| {
            let what = match fault {
                Fault::TooLarge => TOO_LARGE,
                Fault::TooSlow => "a body that comes so slowly",
                Fault::CutShort => "a body that was cut short",
                Fault::NoRoom => "more large requests just now",
            };
            refusal(fault.status(), what)
        })
    }

    fn admit(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let is_local = |value: &header::HeaderValue| {
            Uri::try_from(value.as_bytes()).unwrap_or_default().host().is_some_and(network::is_loopback)
        };
        // A web page can reach loopback, under its own name too.
        let names_elsewhere = self.token.is_none() && !headers.get(header::HOST).is_some_and(is_local);
        if names_elsewhere || !headers.get_all(header::ORIGIN).iter().all(is_local) {
            return Err(refusal(StatusCode::FORBIDDEN, "a request from another origin"));
        }
        let given = headers.get(header::AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
        match self.token.as_ref().is_none_or(|token| given.ct_eq(format!("Bearer {token}").as_bytes()).into()) {
            true => Ok(()),
            false => Err(refusal(StatusCode::UNAUTHORIZED, "a request without the right bearer token")),
        }
    }

    async fn post(&self, headers: &HeaderMap, session: Option<&str>, body: Vec<u8>) -> Result<Response, Refusal> {
        let message =
            Message::parse(body).map_err(|flaw| (StatusCode::BAD_REQUEST, Box::new(flaw.answers().swap_remove(0))))?;
        let (is_stateless, is_request) = (message.stated_version().is_some(), message.is_request());
        let called = message.name().filter(|_| is_stateless && message.method() == Some("tools/call"));
        let tool = called.and_then(|name| Some(Arc::clone(&self.session(SHARED).ok()?.state().tools.get(name)?.0)));
        if let Some(fault) = headers::fault(headers, &message, tool.as_deref()) {
            let text = format!("callgate did not pass this on: {fault}.");
            return Err((StatusCode::BAD_REQUEST, Message::error(&message.value["id"], HEADER_MISMATCH, &text).into()));
        }
        let opened =
            (message.method() == Some("initialize") && !is_stateless).then(random_id).transpose().map_err(failure)?;
        let proxy = match (opened.as_deref(), session) {
            _ if is_stateless => self.session(SHARED).or_else(|_| self.open(SHARED))?,
            (Some(opened), _) => self.open(opened)?,
            (None, Some(session)) => self.session(session)?,
            // Without a session, its id could be any stateless client's.
            (None, None) if !is_request => return Ok(StatusCode::ACCEPTED.into_response()),
            (None, None) => {
                return Err(refusal(StatusCode::BAD_REQUEST, "a request without a session; initialize first"));
            }
        };
        let is_agreed = |version: &header::HeaderValue| {
            SESSION_VERSIONS.iter().any(|known| version == known)
                || proxy.state().version.as_ref().is_some_and(|agreed| version == agreed)
        };
        if !is_stateless && opened.is_none() && !headers.get_all(headers::VERSION).iter().all(is_agreed) {
            return Err(refusal(StatusCode::BAD_REQUEST, "this protocol version in this session"));
        }
        let is_probe = message.method() == Some("server/discover");
        let (sink, mut messages) = channel();
        let (message, sink) =
            if is_stateless && is_request { aliased(message, sink).map_err(failure)? } else { (message, sink) };
        let cancel =
            (is_stateless && is_request).then(|| CancelOnDrop(Arc::clone(&proxy), message.value["id"].clone()));
        let accepted = spawn_blocking(move || proxy.accept(message, &sink));
        if !is_request {
            return accepted
                .await
                .map(|()| StatusCode::ACCEPTED.into_response())
                .map_err(|error| failure(error.into()));
        }
        let first =
            if is_stateless { tokio::time::timeout(PLAIN_ANSWER, messages.recv()).await.ok().flatten() } else { None };
        let mut response = match first {
            Some(answer) if answer.method().is_none() => plain(status_of(&answer, is_probe), answer),
            first => stream(Vec::from_iter(first), messages, cancel),
        };
        response.headers_mut().extend(opened.and_then(|id| Some((headers::SESSION, id.try_into().ok()?))));
        Ok(response)
    }

    fn session(&self, id: &str) -> Result<Arc<Proxy>, Refusal> {
        let mut sessions = locked(&self.sessions);
        let live = sessions.get_mut(id).filter(|session| session.proxy.state().ended.is_none());
        let Session { proxy, used, .. } =
            live.ok_or_else(|| refusal(StatusCode::NOT_FOUND, "a session that has ended; initialize again"))?;
        *used = Instant::now();
        Ok(Arc::clone(proxy))
    }

    fn open(&self, id: &str) -> Result<Arc<Proxy>, Refusal> {
        let mut sessions = locked(&self.sessions);
        sessions.retain(|_, session| session.proxy.state().ended.is_none());
        if sessions.len() >= SESSION_LIMIT {
            let idle = sessions.iter().filter(|(_, session)| session.proxy.state().flights.is_empty());
            let oldest = idle
                .min_by_key(|(_, session)| (Arc::strong_count(&session.listeners) > 1, session.used))
                .map(|(id, _)| id.clone());
            let oldest = oldest.and_then(|id| sessions.remove(&id));
            let Session { proxy, .. } =
                oldest.ok_or_else(|| refusal(StatusCode::SERVICE_UNAVAILABLE, "more sessions while all are busy"))?;
            spawn_blocking(move || proxy.close());
        }
        let proxy = Proxy::start(Arc::clone(&self.guard)).map_err(failure)?;
        sessions.insert(
            id.to_owned(),
            Session { proxy: Arc::clone(&proxy), used: Instant::now(), listeners: Arc::default() },
        );
        Ok(proxy)
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let (proxy, id) = (Arc::clone(&self.0), self.1.take());
        if proxy.state().flights.contains_key(&id.to_string()) {
            spawn_blocking(move || {
                proxy.accept(Message::cancellation(&id, "the client closed the stream"), &channel().0)
            });
        }
    }
}

/// Stateless clients choose the same ids and progress tokens, so each request gets random ones on its way to the
/// server, and its own again on the way back.
fn aliased(mut message: Message, sink: Sink) -> Result<(Message, Sink)> {
    let mut originals = Vec::new();
    for path in [&["id"][..], &["params", "_meta", "progressToken"]] {
        let alias = Value::from(random_id()?);
        originals.extend(message.replace(path, alias.clone()).map(|original| (alias.to_string(), original)));
    }
    let restore = move |mut message: Message| {
        let text = String::from_utf8_lossy(&message.bytes).into_owned();
        message.bytes =
            originals.iter().fold(text, |text, (alias, original)| text.replace(alias, original)).into_bytes();
        sink(message);
    };
    Ok((message, Arc::new(restore)))
}

fn channel() -> (Sink, Receiver<Message>) {
    let (sender, receiver) = mpsc::channel(256);
    (Arc::new(move |message| _ = sender.blocking_send(message)), receiver)
}

/// `held` is dropped when the stream closes.
fn stream(first: Vec<Message>, rest: Receiver<Message>, held: impl Send + 'static) -> Response {
    let events = tokio_stream::iter(first).chain(ReceiverStream::new(rest)).map(move |message| {
        let _held = &held;
        Ok::<_, Infallible>(
            Event::default().event("message").data(String::from_utf8_lossy(message.bytes.trim_ascii_end())),
        )
    });
    // nginx would hold the events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
}

fn plain(status: StatusCode, message: Message) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], message.bytes).into_response()
}

/// A client falls back to an older revision when its probe gets a 4xx status.
fn status_of(answer: &Message, is_probe: bool) -> StatusCode {
    match answer.value["error"]["code"].as_i64() {
        Some(-32022..=HEADER_MISMATCH) => StatusCode::BAD_REQUEST,
        Some(METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(_) if is_probe => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

fn refusal(status: StatusCode, what: &str) -> Refusal {
    (status, Message::error(&Value::Null, INVALID_REQUEST, &format!("callgate does not accept {what}.")).into())
}

fn failure(error: anyhow::Error) -> Refusal {
    (StatusCode::BAD_GATEWAY, Message::error(&Value::Null, INTERNAL_ERROR, &format!("callgate: {error}")).into())
}
