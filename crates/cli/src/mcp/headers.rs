//! The HTTP headers that repeat parts of a message. They are always made from the body that was checked, and never
//! passed on from a client.

use std::collections::HashSet;

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use callgate::effects::ToolDefinition;
use callgate::effects::wildcard::among;
use serde_json::Value;

use super::message::Message;

pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");

/// Marks a parameter, in a tool's schema, that is repeated in a header.
const MARK: &str = "x-mcp-header";

/// A marked parameter: the name for its header, its schema, and the argument that is given for it.
type Parameter<'v> = (&'v Value, &'v Value, &'v Value);

/// Those that a stateless message must have.
pub fn of(message: &Message, tool: Option<&ToolDefinition>) -> HeaderMap {
    if message.stated_version().is_none() {
        return HeaderMap::new();
    }
    stated(message, tool)
        .into_iter()
        .filter_map(|(name, text)| Some((name, encoded(&text?).try_into().ok()?)))
        .collect()
}

/// What is wrong with a client's headers: one says something else than its message, or a stateless request lacks one.
pub fn fault(headers: &HeaderMap, message: &Message, tool: Option<&ToolDefinition>) -> Option<String> {
    let are_required = message.stated_version().is_some() && message.is_request();
    stated(message, tool).into_iter().find_map(|(name, text)| {
        let is_parameter = name.as_str().starts_with("mcp-param-");
        let agrees = |header: &HeaderValue| match &text {
            Some(text) => {
                *header == encoded(text)
                    || *header == wrapped(text)
                    || *header == format!("{text}.0") && text.parse::<i64>().is_ok()
            }
            None => !is_parameter,
        };
        match headers.get_all(&name).iter().all(agrees) {
            false => Some(format!("the header {name} disagrees with the body")),
            true if are_required && text.is_some() && !headers.contains_key(&name) => {
                Some(format!("the header {name} is missing"))
            }
            true => None,
        }
    })
}

/// Whether each parameter that a schema marks can be a header. A client over HTTP must drop a tool where one cannot.
pub fn can_repeat(schema: &Value) -> bool {
    let (marked, mut names) = (parameters(schema, &Value::Null), HashSet::new());
    let is_simple = |kind: &Value| kind.as_str().is_some_and(|kind| among("string integer boolean null", kind));
    marked.len() == marks(schema)
        && marked.into_iter().all(|(name, schema, _)| {
            let kinds = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
            kinds.iter().all(is_simple) && header_for(name).is_some_and(|name| names.insert(name))
        })
}

fn stated(message: &Message, tool: Option<&ToolDefinition>) -> Vec<(HeaderName, Option<String>)> {
    let plain = [(VERSION, message.stated_version()), (METHOD, message.method()), (NAME, message.name())];
    let marked = tool.map(|tool| parameters(&tool.input_schema, &message.params()["arguments"])).unwrap_or_default();
    let marked = marked.into_iter().filter_map(|(name, _, argument)| {
        let text = match argument {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            // 42.0 is an integer too, and is written as one.
            other => Some(other.to_string().trim_end_matches(".0").to_owned()),
        };
        Some((header_for(name)?, text))
    });
    plain.into_iter().map(|(name, text)| (name, text.map(str::to_owned))).chain(marked).collect()
}

/// Those that are reached through `properties` alone.
fn parameters<'v>(schema: &'v Value, value: &'v Value) -> Vec<Parameter<'v>> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let inner = properties.flat_map(|(key, property)| parameters(property, &value[key]));
    schema.get(MARK).map(|name| (name, schema, value)).into_iter().chain(inner).collect()
}

/// How many there are anywhere. Under the mark's name, an object is a property's schema.
fn marks(schema: &Value) -> usize {
    match schema {
        Value::Object(members) => {
            usize::from(members.get(MARK).is_some_and(|name| !name.is_object()))
                + members.values().map(marks).sum::<usize>()
        }
        Value::Array(items) => items.iter().map(marks).sum(),
        _ => 0,
    }
}

fn header_for(name: &Value) -> Option<HeaderName> {
    format!("mcp-param-{}", name.as_str().filter(|name| !name.is_empty())?).try_into().ok()
}

fn encoded(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
    let seems_wrapped = text.starts_with("=?base64?") && text.ends_with("?=");
    if is_plain && !seems_wrapped { text.to_owned() } else { wrapped(text) }
}

fn wrapped(text: &str) -> String {
    format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
}
