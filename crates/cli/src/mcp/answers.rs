//! A server's answer on its way to the client: tool lists are vetted, and text that a model will read is filtered.

use std::collections::HashSet;
use std::sync::{Arc, mpsc};
use std::thread;

use callgate::effects::ToolDefinition;
use callgate::effects::wildcard::among;
use callgate::{Action, Decision, Event, Payload};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::calls::Resumption;
use super::flight::{Flight, Passed, tool_error};
use super::message::Message;
use super::proxy::Proxy;
use super::{DOOR, headers};
use crate::terminal;

/// The members of a result or an error that hold text for a model. The rest is the protocol's own, and a mask would
/// break a cursor or an id.
const TEXTS: [&str; 8] =
    ["content", "structuredContent", "toolResult", "contents", "messages", "instructions", "message", "data"];

/// What a server says about a task. A model may read it, but it is not the tool's result.
const REMARKS: [&str; 2] = ["statusMessage", "io.modelcontextprotocol/model-immediate-response"];

const FILTERED: &str = "tools/call resources/read tasks/result tasks/get tasks/list tasks/update tasks/cancel";
const INSTRUCTING: &str = "prompts/get initialize server/discover";
const TASK_NOTIFICATIONS: &str = "notifications/tasks notifications/tasks/status";

/// Notifications that wait for the classifier. More hold up the server.
const SCREENING_LIMIT: usize = 256;

pub type Job = Box<dyn FnOnce() + Send>;

/// Text that has been taken out of a message's value to be judged. The message's bytes still have it.
struct Part {
    holder: String,
    is_remark: bool,
    result: Event,
}

impl Proxy {
    pub fn conclude(self: &Arc<Self>, flight: Flight, mut message: Message) {
        let method = flight.method.as_str();
        if method == "tools/list" {
            return self.answer(&flight.id, self.vet(&flight, message));
        }
        if let Some(passed) = flight.passed.as_ref().filter(|_| method == "tools/call")
            && message.value["result"]["resultType"] == "input_required"
        {
            let call = Event { relay: Some(passed.settled.clone()), ..passed.call.clone() };
            self.expect_repeat(Resumption { state: message.value["result"]["requestState"].clone(), call, ours: None });
        }
        if !among(FILTERED, method) && !among(INSTRUCTING, method) {
            return self.answer(&flight.id, message);
        }
        let parts = self.parts(&mut message.value, method, flight.passed.as_deref());
        let may_wait = parts.iter().any(|part| self.guard.gate.may_wait(&part.result));
        let proxy = Arc::clone(self);
        let finish = move || {
            let answer = proxy.filter(message, parts).unwrap_or_else(|text| flight.refusal(&text));
            proxy.answer(&flight.id, answer);
        };
        if may_wait { drop(thread::spawn(finish)) } else { finish() }
    }

    /// Filters what answers no request: a notification about a task, which holds all that asking about the task would
    /// give, or an error without an id.
    pub fn screen(self: &Arc<Self>, mut message: Message, related: Option<&Value>) {
        let method = message.method().unwrap_or("error").to_owned();
        if message.method().is_some() && !among(TASK_NOTIFICATIONS, &method) {
            return self.pass_on(message, related);
        }
        let passed = self.state().call_of_task(&message);
        self.state().note_task(message.params(), None);
        let parts = self.parts(&mut message.value, &method, passed.as_deref());
        let (proxy, related) = (Arc::clone(self), related.cloned());
        let finish = move || {
            proxy.filter(message, parts).into_iter().for_each(|message| proxy.pass_on(message, related.as_ref()))
        };
        if !self.guard.gate.has_endpoints() {
            return finish();
        }
        // One thread keeps them in order, and answers need not wait for them.
        let queue = self.screening.get_or_init(|| {
            let (queue, jobs) = mpsc::sync_channel::<Job>(SCREENING_LIMIT);
            thread::spawn(move || jobs.into_iter().for_each(|job| job()));
            queue
        });
        let _ = queue.send(Box::new(finish));
    }

    pub fn event(&self, payload: Payload) -> Event {
        let (server, origin) = (Some(self.guard.name.clone()), Some(self.guard.origin.clone()));
        Event { server, origin, role: self.guard.role.clone(), ..Event::new(&self.session, payload) }
    }

    /// Judges tools, and remembers them for their calls.
    pub fn offer(&self, tools: Vec<ToolDefinition>) -> Option<Decision> {
        let event = self.event(Payload::Tools { tools: Some(tools.clone()).filter(|tools| !tools.is_empty())? });
        let decision = self.guard.gate.decide(&DOOR, &event);
        let shown: Option<HashSet<&str>> =
            decision.verdict.tools.as_ref().map(|shown| shown.iter().map(|tool| &*tool.name).collect());
        let is_hidden = |name: &str| {
            decision.verdict.action > Action::Allow || shown.as_ref().is_some_and(|shown| !shown.contains(name))
        };
        let judged = tools.into_iter().map(|tool| (is_hidden(&tool.name), tool));
        self.state().tools.extend(judged.map(|(hidden, tool)| (tool.name.clone(), (Arc::new(tool), hidden))));
        for finding in decision
            .verdict
            .findings
            .iter()
            .filter(|finding| finding.inspector != "permission" && is_hidden(&finding.target))
        {
            eprintln!(
                "callgate: {}",
                terminal::one_line(&format!("{}: {} {}", finding.target, finding.reason, finding.remedy))
            );
        }
        Some(decision)
    }

    fn vet(&self, flight: &Flight, mut message: Message) -> Message {
        let Some(Value::Array(listed)) = message.value.pointer_mut("/result/tools") else { return message };
        let count = listed.len();
        let mut tools = Vec::new();
        listed.retain(|tool| ToolDefinition::deserialize(tool).map(|tool| tools.push(tool)).is_ok());
        if let Some(refused) = self.offer(tools).filter(|decision| decision.verdict.action > Action::Allow) {
            return flight.refusal(&refused.message());
        }
        let (mut state, needs_headers) = (self.state(), flight.is_stateless() && self.guard.server.url.is_some());
        listed.retain(|tool| {
            let Some((tool, hidden)) = tool["name"].as_str().and_then(|name| state.tools.get_mut(name)) else {
                return false;
            };
            if needs_headers && !*hidden && !headers::can_repeat(&tool.input_schema) {
                eprintln!("callgate: {} is hidden: its `x-mcp-header` is not valid", terminal::one_line(&tool.name));
                *hidden = true;
            }
            !*hidden
        });
        if listed.len() == count { message } else { message.value.into() }
    }

    fn parts(&self, message: &mut Value, method: &str, passed: Option<&Passed>) -> Vec<Part> {
        let mut parts = Vec::new();
        take_texts(message, &mut String::new(), false, &mut |holder, is_remark, is_error, texts| {
            let result = Event { is_error, ..self.result(method, passed, is_remark, texts.into()) };
            parts.push(Part { holder: holder.to_owned(), is_remark, result });
        });
        parts
    }

    fn result(&self, method: &str, passed: Option<&Passed>, is_remark: bool, content: Value) -> Event {
        let call = passed.map(|passed| &passed.call);
        let session = call.map_or(&self.session, |call| &call.session).clone();
        let Some(call) = call.filter(|_| !is_remark) else {
            let result = self.event(Payload::Result { tool: method.to_owned(), content });
            return Event { session, instructs: among(INSTRUCTING, method), ..result };
        };
        Event {
            id: call.id.clone(),
            server: call.server.clone(),
            offered: call.offered.clone(),
            // In a session of our own, no hook will tell of the result.
            relay: call.relay.clone().filter(|_| session != self.session),
            session,
            ..self.event(Payload::Result { tool: call.tool().unwrap_or_default().to_owned(), content })
        }
    }

    /// The error says why the whole answer is withheld.
    fn filter(&self, mut message: Message, parts: Vec<Part>) -> Result<Message, String> {
        let mut is_changed = false;
        for Part { holder, is_remark, result } in parts {
            let Decision { verdict, .. } = self.guard.gate.decide(&DOOR, &result);
            let (Payload::Result { content, .. }, Some(members)) =
                (result.payload, member(&mut message.value, &holder))
            else {
                continue;
            };
            let refusal = (verdict.action > Action::Allow)
                .then(|| format!("callgate withheld this result.\n{}", verdict.explanation()));
            is_changed |= refusal.is_some() || verdict.content.is_some();
            let texts = verdict.content.filter(|_| refusal.is_none()).unwrap_or(content);
            let texts = if let Value::Object(texts) = texts { texts } else { Map::new() };
            match refusal {
                // The client still learns how its task stands.
                Some(text) if is_remark => texts.keys().for_each(|key| members[key] = text.as_str().into()),
                Some(text) if among("/result /error", &holder) => return Err(text),
                Some(text) if holder.ends_with("error") => {
                    *members = json!({ "code": members["code"], "message": text })
                }
                Some(text) => *members = tool_error(&text),
                None => {
                    texts.into_iter().for_each(|(key, text)| members[key] = text);
                    let blocks = members.get_mut("content").and_then(Value::as_array_mut);
                    if let Some((blocks, notice)) =
                        blocks.filter(|_| result.relay.is_none() && !is_remark).zip(verdict.notice)
                    {
                        blocks.push(json!({ "type": "text", "text": notice }));
                        is_changed = true;
                    }
                }
            }
        }
        Ok(if is_changed { message.value.into() } else { message })
    }
}

/// Takes the texts out of an object and of the tasks and outcomes in it, however a server nests those. `found` gets
/// their place, whether they are remarks, and whether they are an error's.
fn take_texts(
    object: &mut Value,
    path: &mut String,
    is_outcome: bool,
    found: &mut impl FnMut(&str, bool, bool, Map<String, Value>),
) {
    let Some(members) = object.as_object_mut() else { return };
    let is_error = path.ends_with("/error") || members.iter().any(|(key, value)| key == "isError" && *value == true);
    for (keys, is_remark) in [(if is_outcome { &TEXTS[..] } else { &[] }, false), (&REMARKS, true)] {
        let mut texts = members.iter_mut().filter(|(key, _)| keys.contains(&key.as_str())).peekable();
        if texts.peek().is_some() {
            found(path, is_remark, is_error, texts.map(|(key, text)| (key.clone(), text.take())).collect());
        }
    }
    let is_meta = path.ends_with("/_meta");
    for (key, inner) in members.iter_mut().filter(|_| !is_meta) {
        let mut descend = |step: &str, inner: &mut Value, is_outcome| {
            let length = path.len();
            path.extend(["/", step]);
            take_texts(inner, path, is_outcome, found);
            path.truncate(length);
        };
        match (key.as_str(), inner) {
            ("result" | "error", inner) => descend(key, inner, true),
            ("params" | "task" | "_meta", inner) => descend(key, inner, false),
            ("tasks", Value::Array(tasks)) => {
                (0..).zip(tasks).for_each(|(index, task)| descend(&format!("tasks/{index}"), task, false));
            }
            _ => {}
        }
    }
}

/// As `Value::pointer_mut`, which copies and hashes each step of the way.
fn member<'v>(value: &'v mut Value, path: &str) -> Option<&'v mut Value> {
    path.split('/').skip(1).try_fold(value, |value, step| match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        value => value.as_object_mut()?.iter_mut().find(|(key, _)| *key == step).map(|(_, member)| member),
    })
}
