//! A server that speaks Streamable HTTP.
//!
//! Each request has a thread, as what comes back is judged in line. It waits for the network on a shared runtime, so
//! that it can stop waiting: from revision 2026-07-28 on, only a closed stream cancels a request.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result, anyhow, bail};
use callgate::effects::ToolDefinition;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, Url, redirect};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::message::{Message, SIZE_LIMIT, TOO_LARGE};
use super::upstream::{Inbox, Incoming, Upstream};
use super::{headers, locked};
use crate::sse;

/// For connecting, and for the messages that are sent in line.
const BRIEF: Duration = Duration::from_secs(10);

/// How long a stream may take to end by itself once it is no longer wanted, which keeps its connection for the next.
const LINGER: Duration = Duration::from_millis(200);

/// The wait before a stream is taken up again, if the server names none, and the least that it may name.
const RETRY: Duration = Duration::from_secs(1);
const LEAST_RETRY: Duration = Duration::from_millis(20);

const REDIRECT_LIMIT: usize = 3;

const NO_CERTIFICATES: &str = "no root certificates were found; install `ca-certificates`, or correct SSL_CERT_FILE";

static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build());

pub struct Remote(Arc<Link>);

struct Link {
    runtime: &'static Runtime,
    client: Client,
    url: Url,
    /// The headers that name the session and its version.
    session: Mutex<HeaderMap>,
    /// By the text of the request's id, with `null` for the stream that belongs to no request.
    wanted: Mutex<HashMap<String, oneshot::Receiver<()>>>,
    inbox: Inbox,
}

/// One stream of the server's messages, over as many connections as it takes.
struct Stream {
    link: Arc<Link>,
    /// The request that is owed an answer.
    id: Option<Value>,
    has_session: bool,
    /// Closed once nobody waits for the stream.
    want: oneshot::Sender<()>,
    events: sse::Reader,
}

impl Remote {
    /// Each of `headers` is `NAME=VARIABLE`, so that no credential stands in a command line.
    pub fn new(url: &str, headers: &[String], inbox: Inbox) -> Result<Self> {
        let Some(url) = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
            bail!("`--url` needs an http or https address");
        };
        let read = |header: &String| {
            let (name, variable) = header.split_once('=').context("`--header` takes NAME=VARIABLE")?;
            let value =
                env::var(variable).ok().with_context(|| format!("the variable for the header {name} is not set"))?;
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
            header.with_context(|| format!("the header {name} has a character that no header may have"))
        };
        let client = Client::builder().redirect(redirect::Policy::custom(within_server)).connect_timeout(BRIEF);
        let client = client
            .user_agent("callgate")
            .referer(false)
            .default_headers(headers.iter().map(read).collect::<Result<_>>()?);
        // Reading the system's certificates takes longer than all the rest of the start.
        let client = if url.scheme() == "http" { client.tls_certs_only([]) } else { client };
        Ok(Self(Arc::new(Link {
            runtime: RUNTIME.as_ref().map_err(|error| anyhow!("cannot start a thread: {error}"))?,
            client: client.build().ok().context(NO_CERTIFICATES)?,
            url,
            session: Mutex::default(),
            wanted: Mutex::default(),
            inbox,
        })))
    }
}

impl Upstream for Remote {
    fn send(&self, message: Message, version: Option<&str>, tool: Option<&ToolDefinition>) {
        let (link, has_session) = (&self.0, message.stated_version().is_none());
        let (id, method) = (message.id().filter(|_| message.is_request()).cloned(), message.method());
        if method == Some("notifications/cancelled") && version.is_none() {
            return;
        }
        if let Some(Ok(version)) = version.map(HeaderValue::try_from) {
            locked(&link.session).insert(headers::VERSION, version);
        }
        let request = link.request(Method::POST, has_session).header(header::CONTENT_TYPE, "application/json");
        let request = request.headers(headers::of(&message, tool)).body(message.bytes.trim_ascii_end().to_vec());
        if id.is_some() {
            return link.follow(request, id, has_session);
        }
        // What is not a request goes in line, so that it arrives before whatever follows it.
        link.tell(request);
        if method == Some("notifications/initialized") {
            link.follow(link.request(Method::GET, true), None, true);
        }
    }

    fn release(&self, id: &Value) {
        locked(&self.0.wanted).remove(&id.to_string());
    }

    fn close(&self) {
        locked(&self.0.wanted).clear();
        if locked(&self.0.session).contains_key(headers::SESSION) {
            self.0.tell(self.0.request(Method::DELETE, true));
        }
    }
}

impl Link {
    fn request(&self, method: Method, has_session: bool) -> RequestBuilder {
        let request = self.client.request(method, self.url.clone());
        let request = request.header(header::ACCEPT, "application/json, text/event-stream");
        if has_session { request.headers(locked(&self.session).clone()) } else { request }
    }

    /// If the server is gone, the next request says so.
    fn tell(&self, request: RequestBuilder) {
        let _ = self.runtime.block_on(async { request.timeout(BRIEF).send().await });
    }

    fn follow(self: &Arc<Self>, request: RequestBuilder, id: Option<Value>, has_session: bool) {
        let (want, wanted) = oneshot::channel();
        locked(&self.wanted).insert(id.as_ref().unwrap_or(&Value::Null).to_string(), wanted);
        let mut stream = Stream { link: Arc::clone(self), id, has_session, want, events: sse::Reader::default() };
        thread::spawn(move || {
            if let Err(problem) = stream.run(request)
                && stream.id.is_some()
                && !stream.want.is_closed()
            {
                (stream.link.inbox)(Incoming::Failure(stream.id.take(), problem.to_string()));
            }
        });
    }
}

impl Stream {
    /// The error is what to say if the answer has not come.
    fn run(&mut self, mut request: RequestBuilder) -> Result<()> {
        loop {
            // The error's own text may hold the address, and that a key.
            let response = self.wait(async { request.send().await })?.map_err(|error| anyhow!(unreachable(&error)))?;
            match self.read(response) {
                // The stream of no request can start afresh where the server no longer knows its place.
                Err(_) if self.id.is_none() && self.events.last_id.take().is_some() => {}
                read => read?,
            }
            // Before 2026-07-28, a server may close the connection and expect the client to come back for the rest.
            if !self.has_session || (self.id.is_some() && self.events.last_id.is_none()) {
                bail!("the server closed the stream without an answer");
            }
            if !self.want.is_closed() {
                let pause = self.events.retry.unwrap_or(RETRY).max(LEAST_RETRY);
                self.wait(async { sleep(pause).await })?;
            }
            if self.want.is_closed() {
                return Ok(());
            }
            self.events = std::mem::take(&mut self.events).resumed();
            let get = self.link.request(Method::GET, true);
            request = self.events.last_id.iter().fold(get, |get, id| get.header("last-event-id", &id[..]));
        }
    }

    /// Delivers what a response holds, and succeeds if that was a stream of events.
    fn read(&mut self, mut response: Response) -> Result<()> {
        let (status, link) = (response.status(), Arc::clone(&self.link));
        if let Some(session) = response.headers().get(headers::SESSION).filter(|_| self.has_session) {
            locked(&link.session).insert(headers::SESSION, session.clone());
        }
        // Only the client can set up a new session, and it does when it sees the proxy end.
        if status == 404
            && self.has_session
            && self.id.is_some()
            && locked(&link.session).remove(headers::SESSION).is_some()
        {
            (link.inbox)(Incoming::End("the server has ended the session; connect again".to_owned()));
        }
        let media = response.headers().get(header::CONTENT_TYPE).and_then(|media| media.to_str().ok());
        let media = media.unwrap_or_default().to_ascii_lowercase();
        let (is_stream, mut body) = (media.starts_with("text/event-stream") && status.is_success(), Vec::new());
        while let Ok(Some(chunk)) = self.wait(response.chunk())?
            && !self.want.is_closed()
        {
            let events = if is_stream { self.events.push(&chunk) } else { Vec::new() };
            body.extend_from_slice(if is_stream { &[] } else { &chunk });
            if events.iter().map(Vec::len).chain([body.len(), self.events.held()]).any(|size| size > SIZE_LIMIT) {
                bail!("the server sent {TOO_LARGE}");
            }
            events.into_iter().for_each(|event| (link.inbox)(Incoming::Bytes(event, self.id.clone())));
        }
        if is_stream {
            return Ok(());
        }
        let is_message = media.starts_with("application/json") && memchr::memmem::find(&body, b"\"jsonrpc\"").is_some();
        if is_message && self.id.is_some() {
            (link.inbox)(Incoming::Bytes(body, self.id.clone()));
        }
        let hint = match status.as_u16() {
            401 | 403 => "; `--header` passes a credential",
            300..=399 => "; give `--url` the address that it leads to",
            _ => "",
        };
        bail!("the server answered with HTTP status {status} and no result{hint}")
    }

    /// Waits for a step, for as long as the stream is wanted.
    fn wait<T>(&mut self, step: impl Future<Output = T>) -> Result<T> {
        let Self { link, want, .. } = self;
        let was_wanted = !want.is_closed();
        let outcome = link.runtime.block_on(async {
            let given_up = async {
                want.closed().await;
                if !was_wanted {
                    sleep(LINGER).await;
                }
            };
            tokio::select! {
                outcome = step => Some(outcome),
                () = given_up => None,
            }
        });
        outcome.context("the request was given up")
    }
}

/// Servers redirect between `/mcp` and `/mcp/`. Anywhere else would get the user's headers.
fn within_server(attempt: redirect::Attempt) -> redirect::Action {
    let is_own = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
    let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
    if is_own && keeps_body && attempt.previous().len() <= REDIRECT_LIMIT { attempt.follow() } else { attempt.stop() }
}

fn unreachable(error: &reqwest::Error) -> String {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let kind = causes.find_map(|cause| cause.downcast_ref::<io::Error>()).map(|error| format!(" ({error})"));
    format!("the server cannot be reached{}", kind.unwrap_or_default())
}
