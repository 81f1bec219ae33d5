//! A host's payload as an event.

use callgate::{Door, Event, Payload, json};
use serde_json::{Value, json};

use crate::host::Host;

/// Claude Code's permission modes in which its prompt is known to reach the user, or else to deny.
const ASKING_MODES: [&str; 4] = ["default", "manual", "acceptEdits", "plan"];

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Prompt,
    Call,
    Result,
    Failure,
}

/// Compared without regard to case: Cursor and Copilot start them in lower case.
const MOMENTS: &[(&str, Moment)] = &[
    ("PreToolUse BeforeTool beforeShellExecution beforeMCPExecution beforeReadFile", Moment::Call),
    ("PostToolUse AfterTool", Moment::Result),
    ("PostToolUseFailure", Moment::Failure),
    ("UserPromptSubmit userPromptSubmitted BeforeAgent beforeSubmitPrompt", Moment::Prompt),
];

pub struct Request {
    /// The host that really sent it: Cursor and Copilot run Claude Code's hooks too.
    pub host: Host,
    /// The host's name for the event.
    pub name: String,
    /// `None` for an event that there is nothing to check in.
    pub event: Option<Event>,
    pub door: Door,
}

struct Fields(serde_json::Map<String, Value>);

impl Request {
    pub fn parse(configured: Host, bytes: &[u8]) -> Result<Self, String> {
        let mut fields = match json::parse(bytes) {
            Ok(Value::Object(fields)) => Fields(fields),
            Ok(_) => return Err("the event is not a JSON object".to_owned()),
            Err(error) => return Err(format!("the event is not valid JSON: {error}")),
        };
        let host = match configured {
            Host::Claude if fields.has(&["cursor_version", "conversation_id"]) => Host::Cursor,
            Host::Claude
                if fields.has(&["timestamp", "toolName"]) && !fields.has(&["tool_use_id", "permission_mode"]) =>
            {
                Host::Copilot
            }
            host => host,
        };
        let name = fields.text(&["hook_event_name", "event"]).or_else(|| fields.implied_name().map(str::to_owned));
        let name = name.ok_or("the event does not say what it is")?;
        let moment = MOMENTS
            .iter()
            .find(|(names, _)| names.split(' ').any(|known| known.eq_ignore_ascii_case(&name)))
            .map(|(_, moment)| *moment);
        let in_asking_mode = fields.text(&["permission_mode"]).is_none_or(|mode| ASKING_MODES.contains(&mode.as_str()));
        let event = moment.map(|moment| fields.event(host, &name, moment)).transpose()?;
        let rewrites = match (host, moment) {
            (Host::Claude | Host::Codex | Host::Gemini | Host::Copilot, Some(Moment::Result)) => true,
            (Host::Cursor, Some(Moment::Result)) => event.as_ref().is_some_and(|event| event.server.is_some()),
            _ => false,
        };
        let asks = host == Host::Claude && moment == Some(Moment::Call) && in_asking_mode;
        Ok(Self { host, name, event, door: Door { name: configured.id(), asks, rewrites } })
    }
}

impl Fields {
    fn event(&mut self, host: Host, name: &str, moment: Moment) -> Result<Event, String> {
        let session =
            self.text(&["conversation_id", "session_id", "sessionId"]).unwrap_or_else(|| "unknown".to_owned());
        let mut event = match self.text(&["agent_id"]) {
            Some(subagent) => Event {
                parent: Some(session.clone()),
                ..Event::new(format!("{session}/{subagent}"), Payload::Prompt { text: Value::Null })
            },
            None => Event::new(session, Payload::Prompt { text: Value::Null }),
        };
        event.agent = Some(host.id().to_owned());
        event.cwd = self
            .text(&["cwd", "working_dir"])
            .or_else(|| Some(self.take(&["workspace_roots"])[0].as_str()?.to_owned()));
        if moment == Moment::Prompt {
            let text = self.text(&["prompt", "message"]).unwrap_or_default();
            return Ok(Event { payload: Payload::Prompt { text: text.into() }, ..event });
        }
        let (tool, arguments) = match name {
            "beforeShellExecution" if host == Host::Cursor => {
                ("Shell".to_owned(), json!({ "command": self.take(&["command"]) }))
            }
            "beforeReadFile" => ("Read".to_owned(), json!({ "file_path": self.take(&["file_path"]) })),
            _ => (
                self.text(&["tool_name", "toolName"]).ok_or("the event names no tool")?,
                json::unquoted(self.take(&["tool_input", "toolArgs"])),
            ),
        };
        let server = self.take(&["mcp_server", "mcp_context"]);
        event.server = server["name"].as_str().or(server["server_name"].as_str()).map(str::to_owned);
        let tool = match tool.strip_prefix("MCP:").or(Some(tool.as_str()).filter(|_| name == "beforeMCPExecution")) {
            Some(own) => {
                event.server = Some("mcp".to_owned());
                own.to_owned()
            }
            None => tool,
        };
        // Gemini CLI and Copilot give a call no id, but repeat its arguments with its result.
        let by_arguments = || format!("{:016x}", callgate::Hasher::new(&[0; 16]).of_json(&arguments, &[]));
        event.id = Some(self.text(&["tool_use_id", "tool_call_id"]).unwrap_or_else(by_arguments));
        event.cwd_uncertain = host == Host::Codex && tool == "Bash";
        event.is_error = moment == Moment::Failure;
        event.payload = match moment {
            Moment::Call => Payload::Call { tool, arguments },
            _ => Payload::Result { content: self.output(host, &tool), tool },
        };
        Ok(event)
    }

    /// The part of a tool's output that the model reads.
    fn output(&mut self, host: Host, tool: &str) -> Value {
        let mut output =
            self.take(&["tool_response", "tool_output", "toolResult", "tool_result", "error", "error_message"]);
        let for_model =
            ["llmContent", "textResultForLlm", "text_result_for_llm"].into_iter().find(|key| output.get(key).is_some());
        match (host, for_model) {
            // These carry the whole file for the user's diff view, and the model gets only a confirmation.
            (Host::Claude, _)
                if matches!(tool, "Write" | "Edit" | "MultiEdit" | "NotebookEdit") && output.is_object() =>
            {
                Value::Null
            }
            (Host::Gemini | Host::Copilot, Some(key)) => output[key].take(),
            (Host::Cursor, _) => json::unquoted(output),
            _ => output,
        }
    }

    /// Copilot's own payloads do not name their event.
    fn implied_name(&self) -> Option<&'static str> {
        match (self.has(&["toolName", "tool_name"]), self.has(&["toolResult", "tool_response"]), self.has(&["error"])) {
            (true, true, _) => Some("postToolUse"),
            (true, _, true) => Some("postToolUseFailure"),
            (true, ..) => Some("PreToolUse"),
            _ => self.has(&["prompt"]).then_some("userPromptSubmitted"),
        }
    }

    fn has(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.0.contains_key(*key))
    }

    fn take(&mut self, keys: &[&str]) -> Value {
        keys.iter()
            .find_map(|key| self.0.get_mut(*key).filter(|value| !value.is_null()).map(Value::take))
            .unwrap_or_default()
    }

    fn text(&mut self, keys: &[&str]) -> Option<String> {
        if let Value::String(text) = self.take(keys) { Some(text).filter(|text| !text.is_empty()) } else { None }
    }
}
