//! A tool call on its way to the server: its verdict, and the wait for a person where that is to ask.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use callgate::approvals::Scope;
use callgate::{Action, Decision, Event, Payload, Pending};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::flight::{Flight, Passed};
use super::message::Message;
use super::proxy::Proxy;
use super::watch::TICK;
use super::{DOOR, random_id};
use crate::terminal;

/// Where Claude Code and Codex put the id that their hooks saw.
const HOST_IDS: [&str; 2] = ["claudecode/toolUseId", "callId"];

const QUESTION: &str = "callgate";
const ROUND_TRIP: [&str; 2] = ["requestState", "inputResponses"];
const RESUMPTION_LIMIT: usize = 256;
const PROGRESS_EVERY: Duration = Duration::from_secs(5);

/// A call that the client is to repeat with input. It lives only here and is used once, so a client can neither forge
/// nor replay one.
pub struct Resumption {
    /// The `requestState` that the repeat will carry.
    pub state: Value,
    /// With its arguments, which the repeat must have too.
    pub call: Event,
    /// Where the question is ours: its approval, and the server's own round-trip fields that it displaced.
    pub ours: Option<(String, Map<String, Value>)>,
}

pub fn shows_forms(capabilities: &Value) -> bool {
    capabilities["elicitation"]
        .as_object()
        .is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}

impl Proxy {
    pub fn call(self: &Arc<Self>, mut message: Message, flight: Flight) {
        let (call, may_ask) = match self.event_for(&mut message) {
            Ok(prepared) => prepared,
            Err(error) => {
                let decision = self.guard.gate.refuse(&DOOR, None, &error.to_string());
                return self.answer(&flight.id, flight.refusal(&decision.message()));
            }
        };
        let decision = (!self.guard.gate.may_wait(&call)).then(|| self.guard.gate.decide(&DOOR, &call));
        if let Some(decision) = decision.as_ref().filter(|decision| decision.verdict.action != Action::Ask) {
            return self.obey(decision, message, call, &flight);
        }
        let proxy = Arc::clone(self);
        thread::spawn(move || {
            let decision = decision.unwrap_or_else(|| proxy.guard.gate.decide(&DOOR, &call));
            match decision.verdict.approval.clone().filter(|_| may_ask) {
                Some(approval) => proxy.ask(&approval, &decision, message, call, &flight),
                None => proxy.obey(&decision, message, call, &flight),
            }
        });
    }

    pub fn expect_repeat(&self, resumption: Resumption) {
        let waiting = &mut self.state().resumptions;
        waiting.truncate(RESUMPTION_LIMIT - 1);
        waiting.push_front(resumption);
    }

    /// The call's event, and whether its user may be asked: not if they have just dismissed the question.
    fn event_for(&self, message: &mut Message) -> anyhow::Result<(Event, bool)> {
        let name = message.name().unwrap_or_default().to_owned();
        let arguments =
            Some(message.params()["arguments"].clone()).filter(Value::is_object).unwrap_or_else(|| json!({}));
        if let Some(Resumption { call, ours, .. }) = self.resumption(message, &name, &arguments) {
            let Some((approval, displaced)) = ours else { return Ok((call, true)) };
            let is_answered = self.record(&approval, &message.params()["inputResponses"][QUESTION]);
            let mut value = message.value.take();
            if let Some(params) = value["params"].as_object_mut() {
                params.retain(|key, _| !ROUND_TRIP.contains(&key.as_str()));
                params.extend(displaced);
            }
            *message = value.into();
            return Ok((call, is_answered));
        }
        // A client may call from a list that it has cached.
        if self.state().tools.is_empty() {
            self.offer(self.guard.controls.last_offered(&self.guard.origin)?);
        }
        let offered = self.state().tools.get(&name).cloned();
        let mut call = Event { offered, ..self.event(Payload::Call { tool: name, arguments }) };
        call.id = message.id().map(Value::to_string);
        self.guard.gate.join(&mut call, HOST_IDS.iter().find_map(|key| message.meta(key).as_str()))?;
        Ok((call, true))
    }

    fn resumption(&self, message: &Message, name: &str, arguments: &Value) -> Option<Resumption> {
        ROUND_TRIP.iter().find(|key| !message.params()[key].is_null())?;
        let waiting = &mut self.state().resumptions;
        let index = waiting.iter().position(|Resumption { state, call, .. }| {
            let own_name = call.offered.as_ref().map(|(tool, _)| tool.name.as_str()).or(call.tool());
            *state == message.params()["requestState"] && own_name == Some(name) && call.arguments() == Some(arguments)
        })?;
        waiting.remove(index)
    }

    fn obey(&self, decision: &Decision, message: Message, call: Event, flight: &Flight) {
        match decision.verdict.action {
            Action::Allow => self.forward(message, Some(Passed { call, settled: decision.verdict.relay() })),
            _ => self.answer(&flight.id, flight.refusal(&decision.message())),
        }
    }

    fn ask(&self, approval: &Pending, decision: &Decision, message: Message, call: Event, flight: &Flight) {
        let (form, token) = (self.form(decision, &call), random_id().map(|id| format!("{}-{id}", self.session)));
        let token = token.ok().filter(|_| match flight.is_stateless() {
            true => shows_forms(message.meta("io.modelcontextprotocol/clientCapabilities")),
            false => self.state().elicits,
        });
        if let Some(state) = token.as_ref().filter(|_| flight.is_stateless()) {
            let displaced =
                ROUND_TRIP.iter().filter_map(|key| Some((key.to_string(), message.params().get(key)?.clone())));
            let ours = Some((approval.id.clone(), displaced.collect()));
            self.expect_repeat(Resumption { state: state.as_str().into(), call, ours });
            let requests = json!({ QUESTION: { "method": "elicitation/create", "params": form } });
            let result = json!({ "resultType": "input_required", "inputRequests": requests, "requestState": state });
            return self.answer(&flight.id, Message::result(&flight.id, result));
        }
        match &token {
            Some(id) => {
                self.state().questions.insert(id.clone(), None);
                (flight.sink)(Message::request(&id.as_str().into(), "elicitation/create", form));
            }
            None => eprintln!("callgate: a call waits for `callgate approve {0}` or `callgate deny {0}`", approval.id),
        }
        let is_wanted = self.wait(approval, token.as_deref(), &call, flight);
        if let Some(id) = token.filter(|id| matches!(self.state().questions.remove(id), Some(None))) {
            (flight.sink)(Message::cancellation(&id.into(), "the question is closed"));
        }
        if is_wanted && Timestamp::now() >= approval.expires {
            let text =
                format!("callgate refused this: nobody approved it in time.\n{}", decision.verdict.explanation());
            self.answer(&flight.id, flight.refusal(&text));
        } else if is_wanted {
            self.obey(&self.guard.gate.decide(&DOOR, &call), message, call, flight);
        }
    }

    /// Waits for an answer from either side, the kill switch or the deadline. Returns whether the client still waits.
    fn wait(&self, approval: &Pending, question: Option<&str>, call: &Event, flight: &Flight) -> bool {
        let (start, mut beats, controls) = (Instant::now(), 0_u32, &self.guard.controls);
        while self.state().flights.contains_key(&flight.id.to_string()) {
            let answer = question.and_then(|id| self.state().questions.get(id).cloned().flatten());
            let is_open = controls.pending().is_ok_and(|pending| pending.iter().any(|open| open.id == approval.id));
            let is_halted = controls.halts().is_ok_and(|halts| halts.covers(&call.session));
            if answer.inspect(|answer| _ = self.record(&approval.id, answer)).is_some() || !is_open || is_halted {
                return true;
            }
            if !flight.progress.is_null() && start.elapsed() >= PROGRESS_EVERY * beats {
                // Progress must rise, and the server's own is still to come.
                let progress = f64::from(beats) / 1e6;
                self.state()
                    .flights
                    .entry(flight.id.to_string())
                    .and_modify(|flight| flight.own_progress = Some(progress));
                let text = format!("Waiting for a person to run `callgate approve {}`", approval.id);
                let params = json!({ "progressToken": flight.progress, "progress": progress, "message": text });
                (flight.sink)(Message::notification("notifications/progress", params));
                beats += 1;
            }
            thread::sleep(TICK);
        }
        false
    }

    fn form(&self, decision: &Decision, call: &Event) -> Value {
        let arguments = call.arguments().map(|arguments| self.guard.gate.masked(&arguments.to_string()));
        let text = format!(
            "callgate asks before {} runs with {}\n{}",
            call.tool().unwrap_or_default(),
            callgate::json::shortened(&arguments.unwrap_or_default(), 1000),
            decision.verdict.explanation()
        );
        // A form with no required field is accepted unseen by some clients.
        let properties = json!({
            "approve": { "type": "boolean", "title": "Let it run" },
            "remember": { "type": "string", "title": "For the same rule and target", "enum": ["once", "session", "always"] },
        });
        let schema = json!({ "type": "object", "properties": properties, "required": ["approve"] });
        json!({ "message": terminal::plain(&text), "requestedSchema": schema })
    }

    /// Stores the answer to a form, and returns whether it was one.
    fn record(&self, approval: &str, answer: &Value) -> bool {
        let allows = match answer["action"].as_str() {
            Some("accept") => answer["content"]["approve"] == true,
            Some("decline") => false,
            _ => return false,
        };
        let scope = serde_json::from_value(answer["content"]["remember"].clone()).unwrap_or(Scope::Once);
        self.guard.controls.answer(approval, allows, scope).is_ok()
    }
}
