//! One client's session with one server: routes messages both ways, and sees that every request gets one answer.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, RwLock};
use std::time::Instant;

use anyhow::Result;
use callgate::PrivateSession;
use callgate::effects::ToolDefinition;
use serde_json::Value;

use super::answers::Job;
use super::calls::Resumption;
use super::flight::{Flight, Passed, Sink};
use super::message::{self, Flaw, INTERNAL_ERROR, INVALID_REQUEST, Message};
use super::tasks::Task;
use super::upstream::{Incoming, Upstream};
use super::{Guard, locked, random_id, watch};

const FLIGHT_LIMIT: usize = 1024;
const BACKLOG_LIMIT: usize = 64;

pub struct Proxy {
    pub guard: Arc<Guard>,
    pub session: String,
    _state_in_memory: PrivateSession,
    upstream: OnceLock<Box<dyn Upstream>>,
    state: Mutex<State>,
    /// Held while an answer is written, so that closing waits for it.
    landing: RwLock<()>,
    pub screening: OnceLock<SyncSender<Job>>,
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
    /// The latest first.
    pub tasks: VecDeque<Task>,
    /// The calls that the client is to repeat with its user's input.
    pub resumptions: VecDeque<Resumption>,
    /// Our own open requests to the client, with their results once they are in.
    pub questions: HashMap<String, Option<Value>>,
    /// The server's open requests to the client, by the text of their ids. While it waits, its silence is no fault.
    pub awaited: HashSet<String>,
    pub elicits: bool,
    pub ended: Option<String>,
    pub version: Option<String>,
    /// The server has printed text that is no message; and it has then answered all the same.
    garbled: bool,
    pub chatty: bool,
}

impl Proxy {
    pub fn start(guard: Arc<Guard>) -> Result<Arc<Self>> {
        let session = format!("mcp-{}", random_id()?);
        let proxy = Arc::new(Self {
            _state_in_memory: guard.gate.private_session(&session),
            guard,
            session,
            upstream: OnceLock::new(),
            state: Mutex::default(),
            landing: RwLock::default(),
            screening: OnceLock::new(),
        });
        let receiver = Arc::downgrade(&proxy);
        let upstream = proxy.guard.server.connect(
            &proxy.guard.options,
            Arc::new(move |incoming| {
                if let Some(proxy) = receiver.upgrade() {
                    proxy.receive(incoming);
                }
            }),
        )?;
        proxy.upstream.get_or_init(|| upstream);
        watch::start(Arc::downgrade(&proxy));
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
                let flight = Flight::new(&message, sink, state.call_of_task(&message));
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
                let cancelled = self.remove(&mut state, &message.params()["requestId"]);
                if cancelled.is_some_and(|flight| flight.heard.is_none()) {
                    return;
                }
            }
            (Some(id), None) => {
                state.awaited.remove(&id.to_string());
                state.hear(|_| true);
            }
            (None, _) => {}
        }
        drop(state);
        self.forward(message, None);
    }

    /// Sends a message on, unless it is a request that has been cancelled or answered in the meantime.
    pub fn forward(&self, message: Message, passed: Option<Passed>) {
        let tool = passed.as_ref().and_then(|passed| passed.call.offered.as_ref()).map(|(tool, _)| Arc::clone(tool));
        let mut state = self.state();
        let id = message.id().filter(|_| message.is_request()).cloned();
        if let Some(id) = &id {
            let Some(flight) = state.flights.get_mut(&id.to_string()) else { return };
            flight.heard = Some(Instant::now());
            flight.passed = passed.map(Arc::new).or(flight.passed.take());
        }
        drop(state);
        self.send(message, tool.as_deref());
        // It may have been cancelled before the upstream knew of it.
        let state = self.state();
        id.into_iter().filter(|id| !state.flights.contains_key(&id.to_string())).for_each(|id| self.release(&id));
    }

    pub fn send(&self, message: Message, tool: Option<&ToolDefinition>) {
        let version = self.state().version.clone();
        if let Some(upstream) = self.upstream.get() {
            upstream.send(message, version.as_deref(), tool);
        }
    }

    /// Answers a request, unless it has had its answer.
    pub fn answer(&self, id: &Value, message: Message) {
        let _landing = self.landing.read();
        let flight = self.remove(&mut self.state(), id);
        if let Some(flight) = flight {
            (flight.sink)(message);
        }
    }

    fn remove(&self, state: &mut State, id: &Value) -> Option<Flight> {
        let flight = state.flights.remove(&id.to_string()).inspect(|_| self.release(id));
        // A question that the client never answers must not excuse later calls.
        if state.flights.is_empty() {
            state.awaited.clear();
        }
        flight
    }

    fn release(&self, id: &Value) {
        self.upstream.get().into_iter().for_each(|upstream| upstream.release(id));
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
        if message.method().is_some() {
            return self.screen(message, related);
        }
        if let (None, Some(id)) = (message.id(), related) {
            message.value["id"] = id.clone();
            message = message.value.into();
        }
        // An error about a message that the server could not read has no id.
        let Some(id) = message.id() else {
            return if message.value.get("result").is_none() {
                self.screen(message, None)
            };
        };
        self.release(id);
        let mut state = self.state();
        // An answer to nothing that we sent could be taken for another's, and would be unchecked.
        let Some(flight) = state.flights.get(&id.to_string()).filter(|flight| flight.heard.is_some()).cloned() else {
            return;
        };
        state.chatty |= state.garbled;
        state.note_task(&message.value["result"], Some(&flight));
        if flight.method == "initialize" {
            state.version = message.value["result"]["protocolVersion"].as_str().map(str::to_owned);
        }
        drop(state);
        self.conclude(flight, message);
    }

    /// Takes the server's own request or notification to the client, on the stream of the request that it is about.
    pub fn pass_on(&self, message: Message, related: Option<&Value>) {
        let (mut state, params, method) = (self.state(), message.params(), message.method().unwrap_or_default());
        let (progress, subscription) =
            (&params["progressToken"], message.meta("io.modelcontextprotocol/subscriptionId"));
        let ends = |flight: &Flight| {
            method == "notifications/cancelled"
                && flight.method == "subscriptions/listen"
                && flight.id == params["requestId"]
        };
        let owns = |flight: &Flight| {
            related == Some(&flight.id)
                || flight.id == *subscription
                || (!progress.is_null() && flight.progress == *progress)
                || ends(flight)
        };
        state.hear(|flight| owns(flight) || message.is_request());
        match message.id() {
            Some(id) if state.awaited.len() < FLIGHT_LIMIT => _ = state.awaited.insert(id.to_string()),
            None if method == "notifications/cancelled" => _ = state.awaited.remove(&params["requestId"].to_string()),
            _ => {}
        }
        let sent = || state.flights.values().filter(|flight| flight.heard.is_some());
        let owner = sent().find(|flight| owns(flight));
        if owner
            .and_then(|flight| flight.own_progress)
            .zip(params["progress"].as_f64())
            .is_some_and(|(own, its)| its <= own)
        {
            return;
        }
        // Over standard output nothing says which call a request or a log line is about.
        let is_about_a_call = message.is_request() || method == "notifications/message";
        let is_alone = || sent().nth(1).is_none() || !sent().any(Flight::is_stateless);
        let latest = || sent().max_by_key(|flight| flight.heard).filter(|_| is_about_a_call && is_alone());
        let sink = owner.or_else(latest).map(|flight| &flight.sink).or(state.standing.as_ref()).cloned();
        if owner.is_some_and(ends) {
            self.remove(&mut state, &params["requestId"]);
        }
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
            self.answer(&flight.id, flight.error(problem));
        }
    }

    fn end(&self, reason: String) {
        let reason = self.state().ended.get_or_insert(reason).clone();
        for flight in self.flights(|_| true) {
            self.answer(&flight.id, flight.error(&reason));
        }
        self.state().standing = None;
    }

    pub fn flights(&self, wanted: impl Fn(&Flight) -> bool) -> Vec<Flight> {
        self.state().flights.values().filter(|flight| wanted(flight)).cloned().collect()
    }
}

impl State {
    fn hear(&mut self, is_about: impl Fn(&Flight) -> bool) {
        for flight in self.flights.values_mut().filter(|flight| flight.heard.is_some() && is_about(flight)) {
            (flight.heard, flight.garbled) = (Some(Instant::now()), false);
        }
    }
}
