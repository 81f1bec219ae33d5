//! A server's answer on its way to the client: tool lists are vetted, and text that a model will read is filtered.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread;

use callgate::effects::ToolDefinition;
use callgate::{Action, Decision, Event, Payload};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::DOOR;
use super::calls::Resumption;
use super::message::Message;
use super::proxy::{Flight, Proxy};
use crate::terminal;

/// The members that hold text for a model. The rest is the protocol's own, and a mask would break a cursor or an id.
const TEXTS: [&str; 9] = [
    "content",
    "structuredContent",
    "toolResult",
    "contents",
    "messages",
    "instructions",
    "message",
    "statusMessage",
    "data",
];

/// Where they are: in a result, an error, or the outcome of a task.
const HOLDERS: [&str; 4] = ["/result/result", "/result/error", "/result", "/error"];

const FILTERED: [&str; 4] = ["tools/call", "resources/read", "tasks/result", "tasks/get"];
const INSTRUCTING: [&str; 3] = ["prompts/get", "initialize", "server/discover"];

const TASK_LIMIT: usize = 256;

impl Proxy {
    pub fn conclude(self: &Arc<Self>, flight: Flight, mut message: Message) {
        let method = flight.method.as_str();
        if method == "tools/list" {
            return self.answer(&flight.id, self.vet(&flight, message));
        }
        self.note_sequel(&flight, &message.value["result"]);
        let is_filtered = FILTERED.contains(&method) || INSTRUCTING.contains(&method);
        let mut results = Vec::new();
        for holder in HOLDERS.into_iter().filter(|_| is_filtered) {
            let Some(Value::Object(members)) = message.value.pointer_mut(holder) else { continue };
            let is_error = holder.ends_with("error") || members.get("isError") == Some(&Value::Bool(true));
            let texts: Map<_, _> =
                TEXTS.iter().filter_map(|key| Some((key.to_string(), members.get_mut(*key)?.take()))).collect();
            results.extend(
                (!texts.is_empty()).then(|| (holder, Event { is_error, ..self.result(&flight, texts.into()) })),
            );
        }
        if results.iter().any(|(_, result)| self.guard.gate.may_wait(result)) {
            let proxy = Arc::clone(self);
            thread::spawn(move || proxy.answer(&flight.id, proxy.filter(&flight, message, results)));
        } else {
            self.answer(&flight.id, self.filter(&flight, message, results));
        }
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
        let state = self.state();
        listed.retain(|tool| {
            tool["name"].as_str().and_then(|name| state.tools.get(name)).is_some_and(|(_, hidden)| !hidden)
        });
        if listed.len() == count { message } else { message.value.into() }
    }

    /// A call may go on as a task, or be repeated with input that the server asks for.
    fn note_sequel(&self, flight: &Flight, result: &Value) {
        let Some(passed) = flight.passed.as_ref().filter(|_| flight.method == "tools/call") else { return };
        if result["resultType"] == "input_required" {
            let call = Event { relay: Some(passed.settled.clone()), ..passed.call.clone() };
            self.expect_repeat(Resumption { state: result["requestState"].clone(), call, ours: None });
        } else if let Some(task) = result["task"]["taskId"].as_str().or(result["taskId"].as_str()) {
            let tasks = &mut self.state().tasks;
            tasks.truncate(TASK_LIMIT - 1);
            tasks.push_front((task.to_owned(), Arc::clone(passed)));
        }
    }

    fn result(&self, flight: &Flight, content: Value) -> Event {
        let Some(call) = flight.passed.as_ref().map(|passed| &passed.call) else {
            let instructs = INSTRUCTING.contains(&flight.method.as_str());
            return Event { instructs, ..self.event(Payload::Result { tool: flight.method.clone(), content }) };
        };
        Event {
            session: call.session.clone(),
            id: call.id.clone(),
            server: call.server.clone(),
            offered: call.offered.clone(),
            // In a session of our own, no hook will tell of the result.
            relay: call.relay.clone().filter(|_| call.session != self.session),
            ..self.event(Payload::Result { tool: call.tool().unwrap_or_default().to_owned(), content })
        }
    }

    /// `results` hold the texts that were taken out of `message.value`; its bytes still have them.
    fn filter(&self, flight: &Flight, mut message: Message, results: Vec<(&str, Event)>) -> Message {
        let mut is_changed = false;
        for (holder, result) in results {
            let decision = self.guard.gate.decide(&DOOR, &result);
            if decision.verdict.action > Action::Allow {
                return flight.refusal(&format!("callgate withheld this result.\n{}", decision.verdict.explanation()));
            }
            is_changed |= decision.verdict.content.is_some();
            let Payload::Result { content, .. } = result.payload else { continue };
            if let (Value::Object(texts), Some(Value::Object(members))) =
                (decision.verdict.content.unwrap_or(content), message.value.pointer_mut(holder))
            {
                members.extend(texts);
                let blocks =
                    members.get_mut("content").and_then(Value::as_array_mut).filter(|_| result.relay.is_none());
                if let Some((blocks, notice)) = blocks.zip(decision.verdict.notice) {
                    blocks.push(json!({ "type": "text", "text": notice }));
                    is_changed = true;
                }
            }
        }
        if is_changed { message.value.into() } else { message }
    }
}
