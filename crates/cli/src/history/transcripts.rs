//! The transcripts of Claude Code, Codex and Gemini CLI. Each line is a JSON object, and most say nothing about tools.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use callgate::{Event, Payload, json};
use serde_json::{Value, json};

pub struct Transcript {
    /// Set by the first line that only a transcript would have.
    session: Option<String>,
    cwd: Option<String>,
    /// The tools of calls by their ids, as results do not repeat them.
    tools: HashMap<String, String>,
    /// Gemini CLI writes a message again each time its status changes.
    seen: HashSet<(String, &'static str)>,
}

impl Transcript {
    pub fn new(path: Option<&Path>) -> Self {
        // Gemini CLI keeps the project's path beside the folder of its chats.
        let marker = path.and_then(|path| Some(path.parent()?.parent()?.join(".project_root")));
        let cwd = marker.and_then(|marker| std::fs::read_to_string(marker).ok()).map(|root| root.trim().to_owned());
        Self { session: None, cwd, tools: HashMap::new(), seen: HashSet::new() }
    }

    pub fn is_recognised(&self) -> bool {
        self.session.is_some()
    }

    /// The events in one line, or `None` if this is no transcript.
    pub fn events(&mut self, entry: Value) -> Option<Vec<Event>> {
        let (kind, inner) = (entry["type"].as_str().unwrap_or_default(), &entry["payload"]);
        let is_preamble = matches!(kind, "summary" | "file-history-snapshot");
        let session = entry["sessionId"].as_str().or(inner["id"].as_str().filter(|_| kind == "session_meta"));
        self.session = session.map(str::to_owned).or(self.session.take()).or(is_preamble.then(String::new));
        self.cwd = entry["cwd"].as_str().or(inner["cwd"].as_str()).map(str::to_owned).or(self.cwd.take());
        let session = self.session.clone()?;
        let steps = match kind {
            "response_item" | "event_msg" => Vec::from_iter(codex(inner)),
            _ if entry["message"].is_object() => claude(&entry),
            _ => gemini(&entry),
        };
        let time = entry["timestamp"].as_str().and_then(|time| time.parse().ok());
        let events = steps.into_iter().filter_map(|(id, mut payload)| {
            match &mut payload {
                Payload::Call { tool, .. } => drop(self.tools.insert(id.to_owned(), tool.clone())),
                Payload::Result { tool, .. } => tool.clone_from(self.tools.get(id)?),
                _ => {}
            }
            let event = Event { id: Some(id.to_owned()), cwd: self.cwd.clone(), time, ..Event::new(&session, payload) };
            (id.is_empty() || self.seen.insert((id.to_owned(), event.kind()))).then_some(event)
        });
        Some(events.collect())
    }
}

type Step<'e> = (&'e str, Payload);

fn claude(entry: &Value) -> Vec<Step<'_>> {
    let content = &entry["message"]["content"];
    let is_users = entry["type"] == "user" && entry["isMeta"] != true && entry["isSidechain"] != true;
    let blocks = content.as_array().into_iter().flatten().filter_map(|block| match block["type"].as_str()? {
        "tool_use" => call(&block["id"], &block["name"], block["input"].clone()),
        "tool_result" => result(&block["tool_use_id"], &block["content"]),
        "text" if is_users => prompt("", &block["text"]),
        _ => None,
    });
    blocks.chain(prompt("", content).filter(|_| is_users)).collect()
}

fn codex(item: &Value) -> Option<Step<'_>> {
    match item["type"].as_str()? {
        "function_call" if item["name"] == "exec_command" => {
            shell(&item["call_id"], &json::unquoted(item["arguments"].clone())["cmd"])
        }
        "function_call" => call(&item["call_id"], &item["name"], json::unquoted(item["arguments"].clone())),
        "custom_tool_call" if item["name"] == "apply_patch" => {
            call(&item["call_id"], &item["name"], json!({ "command": item["input"] }))
        }
        // In code mode the model writes JavaScript, and only these items say which commands that ran.
        "item_completed" if item["item"]["command"].is_array() => {
            let words = &item["item"]["command"];
            let is_script = matches!(words[1].as_str(), Some("-c" | "-lc")) && words[3].is_null();
            shell(&item["item"]["id"], if is_script { &words[2] } else { words })
        }
        "function_call_output" | "custom_tool_call_output" => result(&item["call_id"], &item["output"]),
        "message" if item["role"] == "user" => prompt("", &item["content"][0]["text"])
            .filter(|_| !item["content"][0]["text"].to_string().starts_with("\"<")),
        _ => None,
    }
}

/// In the shape that Codex's hook gets, which is what rules are written for.
fn shell<'e>(id: &'e Value, command: &Value) -> Option<Step<'e>> {
    call(id, &"Bash".into(), json!({ "command": command }))
}

fn gemini(entry: &Value) -> Vec<Step<'_>> {
    let text = Some(&entry["content"][0]["text"]).filter(|text| text.is_string()).unwrap_or(&entry["content"]);
    let asked = entry["id"].as_str().filter(|_| entry["type"] == "user").and_then(|id| prompt(id, text));
    let calls = entry["toolCalls"].as_array().into_iter().flatten();
    let steps =
        calls.flat_map(|one| [call(&one["id"], &one["name"], one["args"].clone()), result(&one["id"], &one["result"])]);
    asked.into_iter().chain(steps.flatten()).collect()
}

fn call<'e>(id: &'e Value, tool: &Value, arguments: Value) -> Option<Step<'e>> {
    Some((id.as_str()?, Payload::Call { tool: tool.as_str()?.to_owned(), arguments }))
}

fn result<'e>(id: &'e Value, content: &Value) -> Option<Step<'e>> {
    Some((
        id.as_str().filter(|_| !content.is_null())?,
        Payload::Result { tool: String::new(), content: content.clone() },
    ))
}

fn prompt<'e>(id: &'e str, text: &Value) -> Option<Step<'e>> {
    text.is_string().then(|| (id, Payload::Prompt { text: text.clone() }))
}
