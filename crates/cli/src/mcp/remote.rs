//! A server that speaks Streamable HTTP.

use std::io::{BufReader, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail};
use callgate::effects::ToolDefinition;
use serde_json::Value;
use ureq::http::{Method, Request, Response, Uri};
use ureq::{Agent, Body};

use super::message::{self, Message, SIZE_LIMIT, TOO_LARGE};
use super::upstream::{Inbox, Incoming, Upstream};
use super::{headers, locked};

/// For connecting, and for the messages that are sent in line.
const BRIEF: Duration = Duration::from_secs(10);

pub struct Remote(Arc<Link>);

struct Link {
    agent: Agent,
    url: Uri,
    headers: Vec<(String, String)>,
    patience: Duration,
    session: Mutex<Option<String>>,
    closed: AtomicBool,
    inbox: Inbox,
}

/// One HTTP request.
struct Exchange {
    method: Method,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    /// The request in the body, which is owed an answer.
    id: Option<Value>,
}

impl Remote {
    /// Each of `headers` is `NAME=VARIABLE`, so that no credential stands in a command line.
    pub fn new(url: &str, headers: &[String], patience: Duration, inbox: Inbox) -> Result<Self> {
        let Some(url) = url.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https"))) else {
            bail!("`--url` needs an http or https address");
        };
        let read = |header: &String| {
            let (name, variable) = header.split_once('=').context("`--header` takes NAME=VARIABLE")?;
            let value =
                env::var(variable).ok().with_context(|| format!("the variable for the header {name} is not set"))?;
            anyhow::Ok((name.to_owned(), value))
        };
        let config = Agent::config_builder().http_status_as_error(false).max_redirects(0).timeout_connect(Some(BRIEF));
        Ok(Self(Arc::new(Link {
            agent: config.build().new_agent(),
            url,
            headers: headers.iter().map(read).collect::<Result<_>>()?,
            patience,
            session: Mutex::default(),
            closed: AtomicBool::default(),
            inbox,
        })))
    }
}

impl Upstream for Remote {
    fn send(&self, message: Message, version: Option<&str>, tool: Option<&ToolDefinition>) {
        let (link, headers) = (Arc::clone(&self.0), headers::of(&message, version, tool));
        let listening = (message.method() == Some("notifications/initialized")).then(|| headers.clone());
        let id = message.id().filter(|_| message.is_request()).cloned();
        let exchange = Exchange { method: Method::POST, headers, body: message.bytes, id };
        if exchange.id.is_some() {
            thread::spawn(move || link.run(exchange));
            return;
        }
        // What is not a request goes in line, so that it arrives before whatever follows it.
        link.run(exchange);
        if let Some(headers) = listening {
            let listen = move || Exchange { method: Method::GET, headers: headers.clone(), body: Vec::new(), id: None };
            thread::spawn(move || {
                while !link.closed.load(Ordering::Relaxed) && link.run(listen()) {
                    thread::sleep(Duration::from_secs(1));
                }
            });
        }
    }

    fn close(&self) {
        self.0.closed.store(true, Ordering::Relaxed);
        if locked(&self.0.session).is_some() {
            self.0.run(Exchange { method: Method::DELETE, headers: Vec::new(), body: Vec::new(), id: None });
        }
    }
}

impl Link {
    /// Returns whether the server answered with a stream.
    fn run(&self, exchange: Exchange) -> bool {
        let id = exchange.id.clone();
        let (is_stream, problem) = match self.open(exchange) {
            Ok(response) => self.receive(response, id.as_ref()),
            // The error's own text may hold the address, and that a key.
            Err(ureq::Error::Io(error)) => (false, format!("the server cannot be reached ({})", error.kind())),
            Err(ureq::Error::Timeout(_)) => (false, "the server did not answer in time".to_owned()),
            Err(_) => (false, "the server cannot be reached".to_owned()),
        };
        // For a request that has had its answer, this changes nothing.
        id.into_iter().for_each(|id| (self.inbox)(Incoming::Failure(Some(id), problem.clone())));
        is_stream
    }

    fn open(&self, exchange: Exchange) -> Result<Response<Body>, ureq::Error> {
        let is_brief = exchange.id.is_none() && exchange.method != Method::GET;
        let session = locked(&self.session).clone().map(|id| (headers::SESSION.to_owned(), id));
        let request = Request::builder().method(exchange.method).uri(&self.url);
        let request =
            request.header("content-type", "application/json").header("accept", "application/json, text/event-stream");
        let headers = self.headers.iter().chain(&exchange.headers).chain(&session);
        let request = headers.fold(request, |request, (name, value)| request.header(name, value));
        let request = self.agent.configure_request(request.body(exchange.body.trim_ascii_end())?);
        self.agent
            .run(request.timeout_recv_response(Some(self.patience)).timeout_global(is_brief.then_some(BRIEF)).build())
    }

    /// Returns whether it was a stream, and what to say if the answer was not in it.
    fn receive(&self, response: Response<Body>, id: Option<&Value>) -> (bool, String) {
        if let Some(session) = response.headers().get(headers::SESSION).and_then(|session| session.to_str().ok()) {
            *locked(&self.session) = Some(session.to_owned());
        }
        let (status, body) = (response.status(), response.into_body());
        // Only the client can set up a new session, and it does when it sees the proxy end.
        if status == 404 && id.is_some() && locked(&self.session).take().is_some() {
            (self.inbox)(Incoming::End("the server has ended the session".to_owned()));
        }
        let deliver = |bytes| (self.inbox)(Incoming::Bytes(bytes, id.cloned()));
        let too_large = format!("the server sent {TOO_LARGE}");
        if body.mime_type() == Some("text/event-stream") && status.is_success() {
            let is_whole = each_event(body.into_reader(), deliver);
            return (
                true,
                if is_whole { "the server closed the stream without an answer".to_owned() } else { too_large },
            );
        }
        let (is_json, mut bytes) = (body.mime_type() == Some("application/json"), Vec::new());
        match body.into_reader().take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes) {
            Ok(size) if size > SIZE_LIMIT => return (false, too_large),
            Ok(_) if is_json && id.is_some() && memchr::memmem::find(&bytes, b"\"jsonrpc\"").is_some() => {
                deliver(bytes)
            }
            _ => {}
        }
        let hint = if matches!(status.as_u16(), 401 | 403) { "; `--header` passes a credential" } else { "" };
        (false, format!("the server answered with HTTP status {status} and no result{hint}"))
    }
}

/// Delivers the data of each server-sent event, and returns false at one that is too large.
fn each_event(stream: impl Read, deliver: impl Fn(Vec<u8>)) -> bool {
    let (mut stream, mut data) = (BufReader::new(stream), Vec::new());
    while let Ok(Some(line)) = message::read_line(&mut stream) {
        let Some(line) = line.ok().filter(|line| data.len() + line.len() <= SIZE_LIMIT) else { return false };
        match line.strip_prefix(b"data:") {
            Some(part) => data.extend(part.trim_ascii_start()),
            None if line.trim_ascii().is_empty() && !data.is_empty() => deliver(std::mem::take(&mut data)),
            None => {}
        }
    }
    true
}
