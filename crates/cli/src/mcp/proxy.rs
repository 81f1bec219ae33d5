//! One client's session with one server: routes messages both ways, and sees that every request gets one answer.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, RwLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use callgate::effects::ToolDefinition;
use callgate::{Event, Relay};
use serde_json::Value;

use super::calls::Resumption;
use super::message::{self, Flaw, INTERNAL_ERROR, INVALID_REQUEST, Message};
use super::upstream::{Incoming, Upstream};
use super::{Guard, locked, random_id};

/// How often requests in flight are held against the clock, the kill switch and a person's answers.
pub const TICK: Duration = Duration::from_millis(100);

const FLIGHT_LIMIT: usize = 1024;
const BACKLOG_LIMIT: usize = 64;

/// How long an answer may still take once the server has printed something else in its place.
const AFTER_GARBAGE: Duration = Duration::from_secs(10);

/// Requests that may stay unanswered for as long as the server likes.
const UNTIMED: [&str; 2] = ["subscriptions/listen", "tasks/result"];

/// Takes messages to the client.
pub type Sink = Arc<dyn Fn(Message) + Send + Sync>;

pub struct Proxy {
    pub guard: Arc<Guard>,
    pub session: String,
    upstream: OnceLock<Box<dyn Upstream>>,
    state: Mutex<State>,
    /// Held while an answer is written, so that closing waits for it.
    landing: RwLock<()>,
}

#[derive(Default)]
pub struct State {
    /// By the text of their ids.
    pub flights: HashMap<String, Flight>,
    /// For messages that belong to no request.
    pub standing: Option<Sink>,
    /// Those that came before the client was listening for them.
    pub backlog: Vec<Message>,
    /// The server's tools, and whether each is hidden.
    pub tools: HashMap<String, (Arc<ToolDefinition>, bool)>,
    /// The calls that became tasks, by the task's id.
    pub tasks: VecDeque<(String, Arc<Passed>)>,
    /// The calls that the client is to repeat with its user's input.
    pub resumptions: VecDeque<Resumption>,
    /// Our own open requests to the client, with their results once they are in.
    pub questions: HashMap<String, Option<Value>>,
    pub elicits: bool,
    pub ended: Option<String>,
    version: Option<String>,
    /// The server has printed text that is no message; and it has then answered all the same.
    garbled: bool,
    chatty: bool,
}

/// A request that has no answer yet.
#[derive(Clone)]
pub struct Flight {
    pub id: Value,
    pub method: String,
    pub sink: Sink,
    pub progress: Value,
    pub is_stateless: bool,
    /// The call that it is, or whose task it asks about.
    pub passed: Option<Arc<Passed>>,
    /// The server's last sign of life, once the request has been sent there.
    heard: Option<Instant>,
    garbled: bool,
}

/// A call that was let through, and what that settled.
pub struct Passed {
    pub call: Event,
    pub settled: Relay,
}

impl Proxy {
    pub fn start(guard: Arc<Guard>) -> Result<Arc<Self>> {
        let session = format!("mcp-{}", random_id()?);
        let proxy = Arc::new(Self {
            guard,
            session,
            upstream: OnceLock::new(),
            state: Mutex::default(),
            landing: RwLock::default(),
        });
        let (receiver, watched) = (Arc::downgrade(&proxy), Arc::downgrade(&proxy));
        let upstream = proxy.guard.server.connect(
            &proxy.guard.options,
            Arc::new(move |incoming| {
                if let Some(proxy) = receiver.upgrade() {
                    proxy.receive(incoming);
                }
            }),
        )?;
        proxy.upstream.get_or_init(|| upstream);
        thread::spawn(move || watch(&watched));
        Ok(proxy)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }

    pub fn close(&self) {
        self.end("the session was closed".to_owned());
        self.upstream.get().into_iter().for_each(|upstream| upstream.close());
        drop(self.landing.write());
    }

    /// Takes a message from the client. Whatever belongs to it goes to `sink`.
    pub fn accept(self: &Arc<Self>, message: Message, sink: &Sink) {
        let mut state = self.state();
        match (message.id(), message.method()) {
            (Some(id), Some(method)) => {
                let refusal = match &state.ended {
                    Some(reason) => Some((INTERNAL_ERROR, reason.as_str())),
                    None if state.flights.contains_key(&id.to_string()) => Some((INVALID_REQUEST, "this id is in use")),
                    None => {
                        (state.flights.len() >= FLIGHT_LIMIT).then_some((INTERNAL_ERROR, "too many requests are open"))
                    }
                };
                if let Some(error) = refusal.map(|(code, why)| Message::error(id, code, &format!("callgate: {why}."))) {
                    drop(state);
                    return sink(error);
                }
                if method == "initialize" {
                    state.elicits = super::calls::shows_forms(&message.params()["capabilities"]);
                }
                let task = state.tasks.iter().find(|(task, _)| message.params()["taskId"] == *task);
                let flight = Flight {
                    id: id.clone(),
                    method: method.to_owned(),
                    sink: Arc::clone(sink),
                    progress: message.meta("progressToken").clone(),
                    is_stateless: message.stated_version().is_some(),
                    passed: task.filter(|_| method.starts_with("tasks/")).map(|(_, passed)| Arc::clone(passed)),
                    heard: None,
                    garbled: false,
                };
                state.flights.insert(id.to_string(), flight.clone());
                if method == "tools/call" {
                    drop(state);
                    return self.call(message, flight);
                }
            }
            (Some(id), None) if id.as_str().is_some_and(|id| id.starts_with(&self.session)) => {
                let answer = id.as_str().and_then(|id| state.questions.get_mut(id));
                return answer.into_iter().for_each(|answer| *answer = Some(message.value["result"].clone()));
            }
            (None, Some("notifications/cancelled")) => {
                let cancelled = state.flights.remove(&message.params()["requestId"].to_string());
                if cancelled.is_some_and(|flight| flight.heard.is_none()) {
                    return;
                }
            }
            _ => state.hear(|_| message.method().is_none()),
        }
        drop(state);
        self.forward(message, None);
    }

    /// Sends a message on, unless it is a request that has been cancelled or answered in the meantime.
    pub fn forward(&self, message: Message, passed: Option<Passed>) {
        let tool = passed.as_ref().and_then(|passed| passed.call.offered.as_ref()).map(|(tool, _)| Arc::clone(tool));
        let mut state = self.state();
        if let Some(id) = message.id().filter(|_| message.is_request()) {
            let Some(flight) = state.flights.get_mut(&id.to_string()) else { return };
            flight.heard = Some(Instant::now());
            flight.passed = passed.map(Arc::new).or(flight.passed.take());
        }
        let version = state.version.clone();
        drop(state);
        if let Some(upstream) = self.upstream.get() {
            upstream.send(message, version.as_deref(), tool.as_deref());
        }
    }

    /// Answers a request, unless it has had its answer.
    pub fn answer(&self, id: &Value, message: Message) {
        let _landing = self.landing.read();
        let flight = self.state().flights.remove(&id.to_string());
        if let Some(flight) = flight {
            (flight.sink)(message);
        }
    }

    fn receive(self: &Arc<Self>, incoming: Incoming) {
        match incoming {
            Incoming::Bytes(bytes, _) if bytes.trim_ascii().is_empty() => {}
            Incoming::Bytes(bytes, related) => {
                let head = &bytes[..bytes.len().min(200)];
                let meant_as_message = matches!(head.trim_ascii_start().first(), Some(b'{' | b'['))
                    && memchr::memmem::find(head, b"\"jsonrpc\"").is_some();
                let (related, leading_id) = (related.as_ref(), message::leading_id(head));
                match Message::parse(bytes) {
                    Ok(message) => self.route(message, related),
                    // Written out afresh, it has only the reading that is checked.
                    Err(Flaw::Duplicate(value)) => self.route(value.into(), related),
                    Err(Flaw::Batch(items)) if meant_as_message => {
                        let lines =
                            items.iter().filter(|item| item.is_object()).map(|item| item.to_string().into_bytes());
                        lines.for_each(|line| self.receive(Incoming::Bytes(line, related.cloned())));
                    }
                    Err(Flaw::Malformed(value, _)) if meant_as_message && !value["id"].is_null() => {
                        self.fail(Some(&value["id"]), "the server's answer is not valid JSON-RPC");
                    }
                    Err(_) if meant_as_message => self
                        .fail(related.or(leading_id.as_ref()), "the server sent a message that is not valid JSON-RPC"),
                    Err(_) => self.note_garbage(),
                }
            }
            Incoming::Failure(id, problem) => self.fail(id.as_ref(), &problem),
            Incoming::End(reason) => self.end(reason),
        }
    }

    fn route(self: &Arc<Self>, mut message: Message, related: Option<&Value>) {
        if let (None, None, Some(id)) = (message.method(), message.id(), related) {
            message.value["id"] = id.clone();
            message = message.value.into();
        }
        let mut state = self.state();
        if let (Some(id), None) = (message.id(), message.method()) {
            // An answer to nothing that we sent could be taken for another's, and would be unchecked.
            let Some(flight) = state.flights.get(&id.to_string()).filter(|flight| flight.heard.is_some()).cloned()
            else {
                return;
            };
            state.chatty |= state.garbled;
            if flight.method == "initialize" {
                state.version = message.value["result"]["protocolVersion"].as_str().map(str::to_owned);
            }
            drop(state);
            return self.conclude(flight, message);
        }
        let (progress, subscription) =
            (&message.params()["progressToken"], message.meta("io.modelcontextprotocol/subscriptionId"));
        let owns = |flight: &Flight| {
            related == Some(&flight.id)
                || flight.id == *subscription
                || (!progress.is_null() && flight.progress == *progress)
        };
        state.hear(|flight| owns(flight) || message.is_request());
        let sent = || state.flights.values().filter(|flight| flight.heard.is_some());
        let latest = || sent().max_by_key(|flight| flight.heard).map(|flight| &flight.sink);
        // Over standard output nothing says which call a request or a log line is about.
        let is_about_a_call = message.is_request() || message.method() == Some("notifications/message");
        let sink = sent().find(|flight| owns(flight)).map(|flight| &flight.sink);
        let is_alone = || sent().nth(1).is_none() || !sent().any(|flight| flight.is_stateless);
        let sink =
            sink.or_else(|| latest().filter(|_| is_about_a_call && is_alone())).or(state.standing.as_ref()).cloned();
        match sink {
            Some(sink) => {
                drop(state);
                sink(message);
            }
            None if state.backlog.len() < BACKLOG_LIMIT => state.backlog.push(message),
            None => {}
        }
    }

    /// Many servers print a banner or a log line among their messages, which is no fault while answers still come.
    fn note_garbage(&self) {
        let mut state = self.state();
        if !std::mem::replace(&mut state.garbled, true) {
            eprintln!("callgate: {} prints text that is not JSON-RPC; it is dropped", self.guard.name);
        }
        let is_fault = !state.chatty;
        let is_start = |flight: &Flight| matches!(flight.method.as_str(), "initialize" | "server/discover");
        for flight in
            state.flights.values_mut().filter(|flight| is_fault && flight.heard.is_some() && !is_start(flight))
        {
            (flight.heard, flight.garbled) = (Some(Instant::now()), true);
        }
    }

    /// Answers one request, or else every one that was sent, with an error.
    fn fail(&self, id: Option<&Value>, problem: &str) {
        for flight in self.flights(|flight| flight.heard.is_some() && id.is_none_or(|id| *id == flight.id)) {
            self.answer(&flight.id, Message::error(&flight.id, INTERNAL_ERROR, &format!("callgate: {problem}.")));
        }
    }

    fn end(&self, reason: String) {
        let error = format!("callgate: {}.", self.state().ended.get_or_insert(reason));
        for flight in self.flights(|_| true) {
            self.answer(&flight.id, Message::error(&flight.id, INTERNAL_ERROR, &error));
        }
        self.state().standing = None;
    }

    pub fn flights(&self, wanted: impl Fn(&Flight) -> bool) -> Vec<Flight> {
        self.state().flights.values().filter(|flight| wanted(flight)).cloned().collect()
    }

    /// Gives up on what has taken too long, and on calls that the kill switch has stopped.
    fn review(self: &Arc<Self>) {
        let flights = self.flights(|flight| flight.heard.is_some());
        let halts =
            flights.iter().any(|flight| flight.passed.is_some()).then(|| self.guard.controls.halts().ok()).flatten();
        for flight in flights {
            let silence = flight.heard.filter(|_| flight.is_timed()).map(|heard| heard.elapsed()).unwrap_or_default();
            let call = flight.passed.as_ref().map(|passed| &passed.call).filter(|_| flight.method != "tasks/cancel");
            let is_halted = halts
                .as_ref()
                .zip(call)
                .is_some_and(|(halts, call)| halts.covers(&call.session) || halts.covers(&self.session));
            let problem = match () {
                () if is_halted => "a person has stopped this session, so the call was cancelled".to_owned(),
                () if flight.garbled && silence > AFTER_GARBAGE => {
                    "the server printed text that is not JSON-RPC, and no answer".to_owned()
                }
                () if silence > self.guard.server.patience() => format!(
                    "the server gave no sign of life for {}; `--timeout` allows it more",
                    self.guard.server.timeout
                ),
                () => continue,
            };
            // The text may have been a slow tool's log line, so a second try gets the full time.
            self.state().chatty |= flight.garbled;
            let text = format!("callgate: {problem}.");
            self.answer(
                &flight.id,
                if is_halted { flight.refusal(&text) } else { Message::error(&flight.id, INTERNAL_ERROR, &text) },
            );
            // A server that hangs may not be reading either.
            let proxy = Arc::clone(self);
            thread::spawn(move || proxy.forward(Message::cancellation(&flight.id, &problem), None));
        }
    }
}

impl State {
    fn hear(&mut self, is_about: impl Fn(&Flight) -> bool) {
        for flight in self.flights.values_mut().filter(|flight| flight.heard.is_some() && is_about(flight)) {
            (flight.heard, flight.garbled) = (Some(Instant::now()), false);
        }
    }
}

impl Flight {
    pub fn is_timed(&self) -> bool {
        !UNTIMED.contains(&self.method.as_str())
    }

    /// For a call, an error that the model reads; for anything else, one of the protocol.
    pub fn refusal(&self, text: &str) -> Message {
        if self.method != "tools/call" {
            return Message::error(&self.id, INTERNAL_ERROR, text);
        }
        let mut result = serde_json::json!({ "content": [{ "type": "text", "text": text }], "isError": true });
        if self.is_stateless {
            result["resultType"] = "complete".into();
        }
        Message::result(&self.id, result)
    }
}

fn watch(proxy: &Weak<Proxy>) {
    while proxy.upgrade().map(|proxy| proxy.review()).is_some() {
        thread::sleep(TICK);
    }
}
