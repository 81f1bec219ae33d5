//! JSON-RPC messages, kept beside the bytes that they came as.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, Read};

use serde_json::value::RawValue;
use serde_json::{Value, json};

pub const SIZE_LIMIT: usize = 32 << 20;
pub const TOO_LARGE: &str = "a message of more than 32 MiB";

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const INTERNAL_ERROR: i64 = -32603;

const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
const MEMBERS: [&str; 8] =
    ["name", "arguments", "uri", "tools", "content", "structuredContent", "contents", "messages"];

pub struct Message {
    pub value: Value,
    /// On one line, with its newline.
    pub bytes: Vec<u8>,
}

/// Why bytes are no message that every parser would read alike.
pub enum Flaw {
    NotJson,
    Batch(Vec<Value>),
    /// Parsers differ on which of two equal keys counts.
    Duplicate(Value),
    Malformed(Value, &'static str),
}

impl Message {
    pub fn parse(mut bytes: Vec<u8>) -> Result<Self, Flaw> {
        let value: Value = callgate::json::parse(&bytes).map_err(|_| Flaw::NotJson)?;
        if let Value::Array(items) = value {
            return Err(Flaw::Batch(items));
        }
        if let Some(problem) = problem(&value) {
            return Err(Flaw::Malformed(value, problem));
        }
        if keys_in_text(&bytes) != keys_in_value(&value) {
            return Err(Flaw::Duplicate(value));
        }
        // Parsers repair broken UTF-8 in different ways, so they get our reading of it.
        if bytes.starts_with("\u{feff}".as_bytes()) || str::from_utf8(&bytes).is_err() {
            return Ok(value.into());
        }
        // Some readers end a line at a bare carriage return, and would find a second message inside this one.
        bytes.truncate(bytes.trim_ascii_end().len());
        while let Some(index) = memchr::memchr2(b'\r', b'\n', &bytes) {
            bytes[index..].iter_mut().filter(|byte| matches!(byte, b'\r' | b'\n')).for_each(|byte| *byte = b' ');
        }
        bytes.push(b'\n');
        Ok(Self { value, bytes })
    }

    pub fn error(id: &Value, code: i64, text: &str) -> Self {
        json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": text } }).into()
    }

    pub fn result(id: &Value, result: Value) -> Self {
        json!({ "jsonrpc": "2.0", "id": id, "result": result }).into()
    }

    pub fn request(id: &Value, method: &str, params: Value) -> Self {
        json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).into()
    }

    pub fn notification(method: &str, params: Value) -> Self {
        json!({ "jsonrpc": "2.0", "method": method, "params": params }).into()
    }

    pub fn cancellation(id: &Value, reason: &str) -> Self {
        Self::notification("notifications/cancelled", json!({ "requestId": id, "reason": reason }))
    }

    /// Puts `new` in place of the member at `path`, leaves every other byte alone, and returns what stood there.
    pub fn replace(&mut self, path: &[&str], new: Value) -> Option<String> {
        let text = str::from_utf8(&self.bytes).ok()?;
        let old = path.iter().try_fold(text, |object, key| {
            Some(serde_json::from_str::<HashMap<String, &RawValue>>(object).ok()?.get(*key)?.get())
        })?;
        let (start, old) = (old.as_ptr().addr() - text.as_ptr().addr(), old.to_owned());
        self.bytes.splice(start..start + old.len(), new.to_string().into_bytes());
        *path.iter().fold(&mut self.value, |object, key| &mut object[key]) = new;
        Some(old)
    }

    pub fn id(&self) -> Option<&Value> {
        Some(member(&self.value, "id")).filter(|id| !id.is_null())
    }

    pub fn method(&self) -> Option<&str> {
        member(&self.value, "method").as_str()
    }

    pub fn is_request(&self) -> bool {
        self.method().is_some() && self.id().is_some()
    }

    pub fn params(&self) -> &Value {
        member(&self.value, "params")
    }

    pub fn meta(&self, key: &str) -> &Value {
        member(member(self.params(), "_meta"), key)
    }

    /// From revision 2026-07-28 on there are no sessions, and each request states its version.
    pub fn stated_version(&self) -> Option<&str> {
        self.meta("io.modelcontextprotocol/protocolVersion").as_str()
    }

    /// The tool, prompt or resource that a request is about.
    pub fn name(&self) -> Option<&str> {
        match self.method()? {
            "tools/call" | "prompts/get" => self.params()["name"].as_str(),
            "resources/read" => self.params()["uri"].as_str(),
            "tasks/get" | "tasks/update" | "tasks/cancel" => self.params()["taskId"].as_str(),
            _ => None,
        }
    }
}

impl From<Value> for Message {
    fn from(value: Value) -> Self {
        Self { bytes: format!("{value}\n").into_bytes(), value }
    }
}

impl Flaw {
    /// The errors that answer it: one for each request that can be made out.
    pub fn answers(&self) -> Vec<Message> {
        let invalid = |value: &Value, problem: &str| {
            let id = Some(&value["id"]).filter(|id| id.is_string() || id.is_number()).unwrap_or(&Value::Null);
            Message::error(id, INVALID_REQUEST, &format!("callgate did not pass this on: {problem}."))
        };
        match self {
            Self::NotJson => {
                vec![Message::error(&Value::Null, PARSE_ERROR, "callgate did not pass this on: it is not JSON.")]
            }
            Self::Batch(items) => {
                let items = items.iter().chain(items.is_empty().then_some(&Value::Null)).take(1000);
                items.map(|item| invalid(item, "send the messages of a batch one by one")).collect()
            }
            Self::Duplicate(value) => vec![invalid(value, "an object has the same key twice")],
            Self::Malformed(value, problem) => vec![invalid(value, problem)],
        }
    }
}

/// Reads a line, or gives `Err(())` for one that is too long, once it has skipped it. `None` is the end.
pub fn read_line(input: &mut impl BufRead) -> io::Result<Option<Result<Vec<u8>, ()>>> {
    let mut line = Vec::new();
    input.take(SIZE_LIMIT as u64 + 1).read_until(b'\n', &mut line)?;
    if line.len() > SIZE_LIMIT && !line.ends_with(b"\n") {
        drop(line);
        return input.skip_until(b'\n').map(|_| Some(Err(())));
    }
    Ok((!line.is_empty()).then_some(Ok(line)))
}

/// The id near the start of a message that does not parse.
pub fn leading_id(head: &[u8]) -> Option<Value> {
    let (before, rest) = head.split_at(memchr::memmem::find(head, b"\"id\":")?);
    let rest = rest.get(5..).filter(|_| memchr::memchr_iter(b'{', before).count() == 1)?;
    serde_json::from_slice(&rest[..memchr::memchr2(b',', b'}', rest)?]).ok()
}

/// An envelope has so few members that going through them is faster than hashing the key.
fn member<'v>(object: &'v Value, key: &str) -> &'v Value {
    match object.as_object().filter(|members| members.len() <= 8) {
        Some(members) => members.iter().find(|(name, _)| *name == key).map_or(&Value::Null, |(_, value)| value),
        None => &object[key],
    }
}

fn problem(value: &Value) -> Option<&'static str> {
    let is_answer = value.get("result").is_some() || value.get("error").is_some();
    let [id, method, params, result] = ["id", "method", "params", "result"].map(|key| member(value, key));
    let (arguments, is_call) = (member(params, "arguments"), method == "tools/call");
    let is_notification = method.as_str().is_some_and(|method| method.starts_with("notifications/"));
    if value.get("method").map_or(!is_answer, |method| is_answer || !method.is_string()) {
        return Some("it is neither a request, a notification nor a response");
    }
    if !matches!(id, Value::Null | Value::String(_) | Value::Number(_)) {
        return Some("its id is neither a string nor a number");
    }
    if !is_answer && !is_notification && id.is_null() && value.get("id").is_some() {
        return Some("its id is null");
    }
    if is_call
        && (id.is_null() || !member(params, "name").is_string() || !(arguments.is_null() || arguments.is_object()))
    {
        return Some("a call needs an id, a name, and its arguments as an object");
    }
    let mut seen = HashSet::new();
    let repeats = is_call && keys(arguments).any(|key| !seen.insert(folded(key)));
    let miscased = |object, known: &[&str]| {
        keys(object)
            .filter(|key| !known.contains(key))
            .map(folded)
            .any(|key| known.iter().any(|known| known.eq_ignore_ascii_case(&key)))
    };
    (repeats || miscased(value, &ENVELOPE) || miscased(params, &MEMBERS) || miscased(result, &MEMBERS))
        .then_some("it has keys that differ only in case, which some servers take for the same")
}

/// As Go's parser compares keys.
fn folded(key: &str) -> Cow<'_, str> {
    let is_folded = key.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    if is_folded { key.into() } else { key.to_uppercase().to_lowercase().into() }
}

fn keys(value: &Value) -> impl Iterator<Item = &str> {
    value.as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}

fn keys_in_value(value: &Value) -> usize {
    match value {
        Value::Object(fields) => fields.len() + fields.values().map(keys_in_value).sum::<usize>(),
        Value::Array(items) => items.iter().map(keys_in_value).sum(),
        _ => 0,
    }
}

/// In valid JSON, the colons outside strings.
fn keys_in_text(bytes: &[u8]) -> usize {
    let (mut count, mut in_string, mut escaped) = (0, false, usize::MAX);
    for index in memchr::memchr3_iter(b'"', b'\\', b':', bytes) {
        match bytes[index] {
            _ if index == escaped => {}
            b'"' => in_string = !in_string,
            b'\\' => escaped = index + 1,
            _ => count += usize::from(!in_string),
        }
    }
    count
}
