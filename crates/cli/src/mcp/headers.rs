//! The HTTP headers that repeat parts of a message. They are always made from the body that was checked, and never
//! passed on from a client.

use base64::prelude::{BASE64_STANDARD, Engine};
use callgate::effects::ToolDefinition;
use serde_json::Value;

use super::message::Message;

pub const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";

pub fn of(message: &Message, session_version: Option<&str>, tool: Option<&ToolDefinition>) -> Vec<(String, String)> {
    let is_stateless = message.stated_version().is_some();
    let plain = [
        (VERSION, message.stated_version().or(session_version)),
        ("mcp-method", message.method().filter(|_| is_stateless)),
        ("mcp-name", message.name().filter(|_| is_stateless)),
    ];
    let mut headers = plain.into_iter().filter_map(|(name, text)| Some((name.to_owned(), encoded(text?)))).collect();
    if let Some(tool) = tool.filter(|_| is_stateless) {
        add_parameters(&tool.input_schema, &message.params()["arguments"], &mut headers);
    }
    headers
}

/// The first of a client's headers that says something else than its message.
pub fn contradiction(headers: &ureq::http::HeaderMap, message: &Message) -> Option<&'static str> {
    let stated = [(VERSION, message.stated_version()), ("mcp-method", message.method()), ("mcp-name", message.name())];
    let differs = |name: &str, text: &str| {
        headers
            .get_all(name)
            .iter()
            .any(|header| header != text && *header != encoded(text) && *header != wrapped(text))
    };
    stated.into_iter().find(|(name, text)| text.is_some_and(|text| differs(name, text))).map(|(name, _)| name)
}

fn add_parameters(schema: &Value, value: &Value, headers: &mut Vec<(String, String)>) {
    if let Some(name) = schema["x-mcp-header"].as_str().filter(|_| !value.is_null()) {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        headers.push((format!("mcp-param-{name}"), encoded(&text)));
    }
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        add_parameters(property, &value[key], headers);
    }
}

fn encoded(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
    if is_plain && !text.starts_with("=?base64?") { text.to_owned() } else { wrapped(text) }
}

fn wrapped(text: &str) -> String {
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}
