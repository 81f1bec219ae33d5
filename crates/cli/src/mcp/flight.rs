//! A client's request that has no answer yet.

use std::sync::Arc;
use std::time::Instant;

use callgate::{Event, Relay};
use serde_json::{Value, json};

use super::message::{INTERNAL_ERROR, Message};

/// Requests that may stay unanswered for as long as the server likes.
const UNTIMED: [&str; 2] = ["subscriptions/listen", "tasks/result"];

/// Takes messages to the client.
pub type Sink = Arc<dyn Fn(Message) + Send + Sync>;

#[derive(Clone)]
pub struct Flight {
    pub id: Value,
    pub method: String,
    pub sink: Sink,
    pub progress: Value,
    /// The last progress that the proxy reported while a person was asked. The server's must be above it.
    pub own_progress: Option<f64>,
    /// The version that it states, if it is stateless.
    pub version: Option<String>,
    /// The call that it is, or whose task it asks about.
    pub passed: Option<Arc<Passed>>,
    /// The server's last sign of life, once the request has been sent there.
    pub heard: Option<Instant>,
    /// Since then, the server has printed text that is no message.
    pub garbled: bool,
    /// Its result is a tool's. A call that asks to become a task gets the task's handle instead.
    is_for_model: bool,
}

/// A call that was let through, and what that settled.
pub struct Passed {
    pub call: Event,
    pub settled: Relay,
}

impl Flight {
    pub fn new(request: &Message, sink: &Sink, passed: Option<Arc<Passed>>) -> Self {
        let (method, version) = (request.method().unwrap_or_default(), request.stated_version());
        let wants_task = version.is_none() && request.params()["task"].is_object();
        Self {
            id: request.value["id"].clone(),
            method: method.to_owned(),
            sink: Arc::clone(sink),
            progress: request.meta("progressToken").clone(),
            own_progress: None,
            version: version.map(str::to_owned),
            passed,
            heard: None,
            garbled: false,
            is_for_model: method == "tools/call" && !wants_task || method == "tasks/result",
        }
    }

    pub fn is_stateless(&self) -> bool {
        self.version.is_some()
    }

    pub fn is_timed(&self) -> bool {
        !UNTIMED.contains(&self.method.as_str())
    }

    pub fn error(&self, problem: &str) -> Message {
        Message::error(&self.id, INTERNAL_ERROR, &format!("callgate: {problem}."))
    }

    /// An error that the model reads, where one fits, and else one of the protocol.
    pub fn refusal(&self, text: &str) -> Message {
        if !self.is_for_model {
            return Message::error(&self.id, INTERNAL_ERROR, text);
        }
        let mut result = tool_error(text);
        if self.is_stateless() {
            result["resultType"] = "complete".into();
        }
        Message::result(&self.id, result)
    }
}

pub fn tool_error(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }], "isError": true })
}
