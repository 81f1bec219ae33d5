//! Calls that go on as tasks after their request has been answered.

use std::sync::Arc;

use callgate::ledger::Halts;
use serde_json::{Value, json};

use super::flight::{Flight, Passed};
use super::message::Message;
use super::proxy::{Proxy, State};

const TASK_LIMIT: usize = 256;

const ENDS: [&str; 3] = ["completed", "failed", "cancelled"];

pub struct Task {
    id: String,
    passed: Arc<Passed>,
    /// What a stateless request about it must state.
    version: Option<String>,
    pub is_running: bool,
}

impl State {
    /// The call of the task that a request or a notification is about.
    pub fn call_of_task(&self, message: &Message) -> Option<Arc<Passed>> {
        let id = message.params()["taskId"].as_str().filter(|_| message.method() != Some("tools/call"))?;
        self.tasks.iter().find(|task| task.id == id).map(|task| Arc::clone(&task.passed))
    }

    /// Notes that a call has become a task, or that one has ended. `report` is a result or a notification's parameters.
    pub fn note_task(&mut self, report: &Value, flight: Option<&Flight>) {
        let report = report.get("task").unwrap_or(report);
        let Some(id) = report["taskId"].as_str() else { return };
        if let Some(Flight { passed: Some(passed), version, .. }) =
            flight.filter(|flight| flight.method == "tools/call")
        {
            let (passed, version) = (Arc::clone(passed), version.clone());
            if self.tasks.len() == TASK_LIMIT {
                self.tasks.remove(self.tasks.iter().rposition(|task| !task.is_running).unwrap_or(TASK_LIMIT - 1));
            }
            self.tasks.push_front(Task { id: id.to_owned(), passed, version, is_running: true });
        }
        if ENDS.iter().any(|end| report["status"] == *end) {
            self.tasks.iter_mut().filter(|task| task.id == id).for_each(|task| task.is_running = false);
        }
    }
}

impl Proxy {
    /// The requests that cancel the tasks which the kill switch has stopped. A notification may not do that.
    pub fn stop_tasks(&self, halts: &Halts) -> Vec<Message> {
        let tasks = &mut self.state().tasks;
        let stopped = tasks.iter_mut().filter(|task| task.is_running && self.is_halted(halts, &task.passed));
        let cancellation = |task: &mut Task| {
            task.is_running = false;
            let mut params = json!({ "taskId": task.id });
            if let Some(version) = &task.version {
                params["_meta"] = json!({
                    "io.modelcontextprotocol/protocolVersion": version,
                    "io.modelcontextprotocol/clientCapabilities": { "extensions": { "io.modelcontextprotocol/tasks": {} } },
                });
            }
            Message::request(&format!("{}-cancel-{}", self.session, task.id).into(), "tasks/cancel", params)
        };
        stopped.map(cancellation).collect()
    }
}
