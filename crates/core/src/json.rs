//! Walks over the text inside JSON values.

use std::borrow::Cow;

use callgate_scan::Scanner;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Shorter keys and numbers hold neither a secret nor a sentence.
const SHORTEST_SCANNED: usize = 13;

/// Parses JSON as hosts write it. JavaScript cuts text in the middle of a surrogate pair and writes the half that is
/// left as an escape, which no Rust string can hold; it becomes U+FFFD, as does invalid UTF-8.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(bytes))))
}

fn without_lone_surrogates(text: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut clean, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find('\\') {
        let (before, escape) = rest.split_at(start);
        let (kept, length) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (&escape[..12], 12),
            (Some(0xd800..0xe000), _) => ("\\ufffd", 6),
            _ => (&escape[..escape.ceil_char_boundary(2)], escape.ceil_char_boundary(2)),
        };
        clean.extend([before, kept]);
        rest = &escape[length..];
    }
    clean + rest
}

/// Some hosts and model APIs send arguments as a string that holds JSON.
pub fn unquoted(arguments: Value) -> Value {
    arguments.as_str().and_then(|text| serde_json::from_str(text).ok()).filter(Value::is_object).unwrap_or(arguments)
}

/// Calls `visit` with each string and number, and the key that it is stored under.
pub fn each_text<'v>(value: &'v Value, key: &'v str, visit: &mut impl FnMut(&'v str, Cow<'v, str>)) {
    match value {
        Value::String(text) => visit(key, text.into()),
        Value::Number(number) => visit(key, number.to_string().into()),
        Value::Array(items) => items.iter().for_each(|item| each_text(item, key, visit)),
        Value::Object(fields) => fields.iter().for_each(|(key, field)| each_text(field, key, visit)),
        Value::Null | Value::Bool(_) => {}
    }
}

/// A copy of `value` in which `change` has replaced some strings, long numbers or long keys; `None` if it replaced none.
pub fn rewrite(value: &Value, key: &str, change: &mut impl FnMut(&str, &str) -> Option<String>) -> Option<Value> {
    match value {
        Value::String(text) => change(key, text).map(Value::String),
        Value::Number(number) => {
            change(key, &number.as_u64().filter(|number| *number >= 1000)?.to_string()).map(Value::String)
        }
        Value::Array(items) => {
            let mut changed: Option<Vec<Value>> = None;
            for (index, item) in items.iter().enumerate() {
                match (rewrite(item, key, change), &mut changed) {
                    (new, Some(changed)) => changed.push(new.unwrap_or_else(|| item.clone())),
                    (Some(new), None) => changed = Some(items[..index].iter().cloned().chain([new]).collect()),
                    (None, None) => {}
                }
            }
            changed.map(Value::Array)
        }
        Value::Object(fields) => {
            let mut changed: Option<serde_json::Map<String, Value>> = None;
            for (index, (key, field)) in fields.iter().enumerate() {
                let new_key = (key.len() >= SHORTEST_SCANNED).then(|| change("", key)).flatten();
                let new = rewrite(field, key, change);
                if new.is_some() || new_key.is_some() || changed.is_some() {
                    let earlier =
                        || fields.iter().take(index).map(|(key, field)| (key.clone(), field.clone())).collect();
                    changed
                        .get_or_insert_with(earlier)
                        .insert(new_key.unwrap_or_else(|| key.clone()), new.unwrap_or_else(|| field.clone()));
                }
            }
            changed.map(Value::Object)
        }
        Value::Null | Value::Bool(_) => None,
    }
}

/// A copy of `value` that is fit for a log: secrets and the values of secret-like keys are masked, and each string
/// is cut to `limit` bytes.
pub fn for_log<'v>(value: &'v Value, scanner: &Scanner, limit: usize) -> Cow<'v, Value> {
    // Enough beyond the cut to see the whole of a secret that starts before it.
    const MARGIN: usize = 8 << 10;
    let changed = rewrite(value, "", &mut |key, text| {
        let masked = scanner.for_log(key, &text[..text.floor_char_boundary(limit + MARGIN)]);
        let mut short = shortened(&masked, limit);
        if text.len() > limit + MARGIN && !short.ends_with('…') {
            short.to_mut().push('…');
        }
        (*short != *text).then(|| short.into_owned())
    });
    changed.map_or(Cow::Borrowed(value), Cow::Owned)
}

/// `text` cut to `limit` bytes, with `…` where it was cut.
pub fn shortened(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(limit)]).into() }
}

/// A copy of `value` in which `change` may have replaced strings; keys and numbers stay.
pub fn rewrite_strings(value: &Value, change: &mut impl FnMut(&str, &str) -> Option<String>) -> Value {
    let mut copy = value.clone();
    let mut pending = vec![("", &mut copy)];
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::String(text) => *text = change(key, text).unwrap_or_else(|| std::mem::take(text)),
            Value::Array(items) => pending.extend(items.iter_mut().map(|item| (key, item))),
            Value::Object(fields) => pending.extend(fields.iter_mut().map(|(key, field)| (key.as_str(), field))),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    copy
}

/// About how many bytes `value` takes as JSON, without writing it out.
pub fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| size(item) + 1).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() + size(field) + 1).sum(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 4,
    }
}
