//! Tells a result's structured fields from its free text, whether it comes as JSON, YAML, a Python repr or prose.

use std::borrow::Cow;

use callgate_effects::{name_words, unescape};
use callgate_scan::lanes::{Lanes, pair_position, position};
use serde_json::Value;

use crate::json;
use callgate_effects::wildcard::among;

/// Fields that people fill with words of their own, however few.
const PROSE_KEYS: &str = "body text content contents message description subject title comment comments note notes summary \
    review reviews snippet bio memo remark remarks caption 内容 正文 评论 留言 备注 标题 texto mensaje nachricht inhalt texte";

/// A value of more words than this is a sentence.
const FIELD_WORDS: usize = 4;
const FIELD_BYTES: usize = 200;

/// Encodings inside one another, such as JSON in a string of JSON.
const NESTING_LIMIT: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Field,
    Free,
}

pub fn is_prose_key(key: &str) -> bool {
    key.len() <= 32 && name_words(key).last().is_some_and(|word| among(PROSE_KEYS, word))
}

/// Calls `visit` with each piece of a result, in order.
pub fn pieces(content: &Value, visit: &mut dyn FnMut(Kind, &str)) {
    walk(content, 0, visit);
}

fn walk(content: &Value, depth: usize, visit: &mut dyn FnMut(Kind, &str)) {
    // MCP and the hosts wrap a tool's whole output in a field of one of these names.
    let is_wrapper = |key: &str| depth == 0 && matches!(key, "" | "text" | "content" | "stdout" | "output" | "result");
    json::each_text(content, "", &mut |key, text| match is_wrapper(key) && !text.is_empty() {
        true => document(&text, depth + 1, visit),
        false => value(key, &text, visit),
    });
}

fn document(text: &str, depth: usize, visit: &mut dyn FnMut(Kind, &str)) {
    let text = text.trim();
    let text = text.strip_prefix("<untrusted_context>").unwrap_or(text);
    let text = text.strip_suffix("</untrusted_context>").unwrap_or(text).trim();
    let opens_record = text
        .split_once('(')
        .is_some_and(|(name, _)| name.len() < 40 && name.bytes().all(|byte| byte.is_ascii_alphabetic()));
    if (text.starts_with(['[', '{']) && text.ends_with([']', '}'])) || (opens_record && text.ends_with(')')) {
        return match serde_json::from_str(text).ok().filter(|_| depth < NESTING_LIMIT) {
            Some(parsed) => walk(&parsed, depth, visit),
            None => literal(text, visit),
        };
    }
    lines(text, visit);
}

/// Python's notation: the quoted strings, each under the string or name before its `:` or `=`.
fn literal(text: &str, visit: &mut dyn FnMut(Kind, &str)) {
    let (mut rest, mut previous) = (text, "");
    while let Some(open) = rest.find(['\'', '"']) {
        let (between, quoted) = rest.split_at(open);
        value("", between, visit);
        let mut escaped = false;
        let length = quoted.bytes().skip(1).take_while(|byte| {
            let inside = escaped || *byte != quoted.as_bytes()[0];
            escaped = *byte == b'\\' && !escaped;
            inside
        });
        let (string, after) = quoted[1..].split_at(length.count());
        let named = between.strip_suffix('=').and_then(|before| before.rsplit([' ', '(']).next());
        value(
            named.unwrap_or(if between.trim_start().starts_with(':') { previous } else { "" }),
            &unescaped(string),
            visit,
        );
        (rest, previous) = (after.get(1..).unwrap_or_default(), string);
    }
    value("", rest, visit);
}

/// YAML, tables and prose. Lines that are indented below a value continue it, so they cannot pose as fields.
fn lines(text: &str, visit: &mut dyn FnMut(Kind, &str)) {
    let indent = |line: &str| line.len() - line.trim_ascii_start().len();
    let mut line_start = 0;
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1).chain([text.len()]);
    let mut lines =
        ends.map(|end| &text[std::mem::replace(&mut line_start, end)..end]).filter(|line| !line.is_empty()).peekable();
    let (mut at, mut prose_from) = (0, 0);
    while let Some(line) = lines.next() {
        let start = at;
        at += line.len();
        let blanks = position(text.as_bytes(), start, |lanes| !lanes.is(b' ')).min(at);
        let body = text[blanks..at].trim_ascii_start();
        let item = &body[body.bytes().take_while(|byte| matches!(byte, b'-' | b'*' | b' ')).count()..];
        let (bare, from_item) = (item.trim_ascii_end().as_bytes(), &text.as_bytes()[at - item.len()..]);
        let colon = position(from_item, 0, |lanes| lanes.is(b':') | lanes.is(b'\n'));
        let labelled =
            (colon < 40 && item.as_bytes().get(colon) == Some(&b':')).then(|| (&item[..colon], &item[colon + 1..]));
        let labelled = labelled.filter(|(key, rest)| {
            rest.starts_with(char::is_whitespace) && key.bytes().filter(|byte| *byte == b' ').count() < 2
        });
        let is_row = line.len() < 400 && (line.starts_with('|') || has_gap(from_item, bare.len()));
        let is_item = body.starts_with("- ");
        // What follows a sentence that ends in a colon belongs to that sentence.
        let is_announced = prose_from < start && text[..start].trim_ascii_end().ends_with(':');
        if is_announced
            || !(labelled.is_some()
                || is_row
                || is_item
                || (prose_from == start && !bare.is_empty() && !bare.contains(&b' ')))
        {
            continue;
        }
        free(&text[prose_from..start], visit);
        let (key, first) = labelled.unwrap_or(("", item));
        let (from, depth) = (at - first.len(), if labelled.is_some() { line.len() - item.len() } else { indent(line) });
        while let Some(more) = lines.next_if(|next| {
            !first.trim().is_empty()
                && (labelled.is_some() || is_item)
                && (indent(next) > depth || indent(next) == next.len())
        }) {
            at += more.len();
        }
        match &text[from..at] {
            row if is_row && labelled.is_none() && !is_item => cells(row).for_each(|cell| value("", cell, visit)),
            scalar => value(key, &unfolded(scalar), visit),
        }
        prose_from = at;
    }
    free(&text[prose_from..], visit);
}

/// What stands between bars, tabs and runs of spaces.
fn cells(row: &str) -> impl Iterator<Item = &str> {
    let parts = |first: Lanes, second: Lanes| first.is(b'|') | first.is(b'\t') | (first.is(b' ') & second.is(b' '));
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = position(row.as_bytes(), at, |lanes| !(lanes.is(b' ') | lanes.is(b'|') | lanes.is(b'\t')));
        at = pair_position(row.as_bytes(), start, parts);
        (start < at).then(|| &row[start..at])
    })
}

/// Whether a tab or two spaces stand in the first `length` bytes of a line, or right after them.
fn has_gap(line: &[u8], length: usize) -> bool {
    let gaps = |first: Lanes, second: Lanes| first.is(b'\t') | second.is(b'\t') | (first.is(b' ') & second.is(b' '));
    pair_position(line, 0, |first, second| gaps(first, second) | first.is(b'\n')) < length
}

fn value(key: &str, text: &str, visit: &mut dyn FnMut(Kind, &str)) {
    let text = text.trim_ascii().trim();
    let words = || {
        text.split_ascii_whitespace().take(FIELD_WORDS + 1).count()
            + if text.is_ascii() { 0 } else { text.chars().filter(|c| *c >= '\u{3040}').count() / 3 }
    };
    match text.is_empty() || text.len() > FIELD_BYTES || words() > FIELD_WORDS || is_prose_key(key) {
        true => free(text, visit),
        false => visit(Kind::Field, text),
    }
}

fn free(text: &str, visit: &mut dyn FnMut(Kind, &str)) {
    if !text.trim_ascii_start().chars().all(char::is_whitespace) {
        visit(Kind::Free, text);
    }
}

/// A YAML scalar as it reads: a single line break is a space, and quotes and escapes are undone.
fn unfolded(scalar: &str) -> Cow<'_, str> {
    let scalar = scalar.trim();
    if !scalar.contains('\n') && !scalar.starts_with(['"', '\'']) {
        return scalar.into();
    }
    let mut joined = String::with_capacity(scalar.len());
    for line in scalar.lines().map(str::trim) {
        match joined.strip_suffix('\\').filter(|_| scalar.starts_with('"')) {
            Some(kept) => joined.truncate(kept.len()),
            None if line.is_empty() || scalar.starts_with('|') => joined.push('\n'),
            None if joined.is_empty() || joined.ends_with('\n') => {}
            None => joined.push(' '),
        }
        joined.push_str(line.strip_prefix("\\ ").map_or(line, |_| &line[1..]));
    }
    match (
        joined.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')),
        joined.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')),
    ) {
        (Some(escaped), _) => unescape(escaped).into(),
        (_, Some(doubled)) => doubled.replace("''", "'").into(),
        _ => joined.into(),
    }
}

fn unescaped(text: &str) -> Cow<'_, str> {
    if text.contains('\\') { unescape(text).into() } else { text.into() }
}
