//! A server's answer on its way to the client: tool lists are vetted, and text that a model will read is filtered.

use std::collections::HashSet;
use std::sync::Arc;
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

/// Where they are: in the outcome of a task, which a result or a notification holds, or in the answer itself.
const TASK_OUTCOMES: [&str; 4] = ["/result/result", "/result/error", "/params/result", "/params/error"];
const OUTCOMES: [&str; 2] = ["/result", "/error"];

/// What a server says about a task, and where. A model may read it, but it is not the tool's result.
const REMARKS: [&str; 2] = ["statusMessage", "io.modelcontextprotocol/model-immediate-response"];
const REMARK_HOLDERS: [&str; 4] = ["/result", "/result/task", "/result/_meta", "/params"];

const FILTERED: &str = "tools/call resources/read tasks/result tasks/get tasks/list tasks/cancel";
const INSTRUCTING: &str = "prompts/get initialize server/discover";
const TASK_NOTIFICATIONS: &str = "notifications/tasks notifications/tasks/status";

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

    /// Filters a notification about a task, which holds all that asking about the task would give.
    pub fn screen(&self, mut message: Message) -> Option<Message> {
        let Some(method) = message.method().filter(|method| among(TASK_NOTIFICATIONS, method)) else {
            return Some(message);
        };
        let (method, passed) = (method.to_owned(), self.state().call_of_task(&message));
        self.state().note_task(message.params(), None);
        let parts = self.parts(&mut message.value, &method, passed.as_deref());
        self.filter(message, parts).ok()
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
        let needs_headers = flight.is_stateless() && self.guard.server.url.is_some();
        let is_callable = |tool: &ToolDefinition| {
            let is_callable = !needs_headers || headers::can_repeat(&tool.input_schema);
            if !is_callable {
                eprintln!("callgate: {} is hidden: its `x-mcp-header` is not valid", terminal::one_line(&tool.name));
            }
            is_callable
        };
        listed.retain(|tool| {
            ToolDefinition::deserialize(tool).ok().filter(is_callable).map(|tool| tools.push(tool)).is_some()
        });
        if let Some(refused) = self.offer(tools).filter(|decision| decision.verdict.action > Action::Allow) {
            return flight.refusal(&refused.message());
        }
        let state = self.state();
        listed.retain(|tool| {
            tool["name"].as_str().and_then(|name| state.tools.get(name)).is_some_and(|(_, hidden)| !hidden)
        });
        if listed.len() == count { message } else { message.value.into() }
    }

    fn parts(&self, message: &mut Value, method: &str, passed: Option<&Passed>) -> Vec<Part> {
        let listed = 0..message["result"]["tasks"].as_array().map_or(0, Vec::len);
        let listed = Vec::from_iter(listed.map(|index| format!("/result/tasks/{index}")));
        let outcomes = TASK_OUTCOMES.into_iter().chain(OUTCOMES).map(|holder| (holder, false));
        let remarks = REMARK_HOLDERS.into_iter().chain(listed.iter().map(String::as_str)).map(|holder| (holder, true));
        let part = |(holder, is_remark): (&str, bool)| {
            let members = member(message, holder)?.as_object_mut()?;
            let is_error = holder.ends_with("error") || members.get("isError") == Some(&Value::Bool(true));
            let keys: &[&str] = if is_remark { &REMARKS } else { &TEXTS };
            let texts = members.iter_mut().filter(|(key, _)| keys.contains(&key.as_str()));
            let texts = Some(Map::from_iter(texts.map(|(key, text)| (key.clone(), text.take()))));
            let result = self.result(method, passed, is_remark, texts.filter(|texts| !texts.is_empty())?.into());
            Some(Part { holder: holder.to_owned(), is_remark, result: Event { is_error, ..result } })
        };
        outcomes.chain(remarks).filter_map(part).collect()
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
                Some(text) if OUTCOMES.contains(&holder.as_str()) => return Err(text),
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

/// As `Value::pointer_mut`, which copies and hashes each step of the way.
fn member<'v>(value: &'v mut Value, path: &str) -> Option<&'v mut Value> {
    path.split('/').skip(1).try_fold(value, |value, step| match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        value => value.as_object_mut()?.iter_mut().find(|(key, _)| *key == step).map(|(_, member)| member),
    })
}
