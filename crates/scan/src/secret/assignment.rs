//! Values that follow a secret's name, in the syntaxes of configuration, code, headers and prose.

use std::ops::Range;

use super::name::{self, Kind};
use super::randomness::{is_mixed, oddness};
use super::value::{Eagerness, Form, JUDGED, judge};
use crate::Span;
use crate::bytes::{backward, before, byte, escape_around, forward, has_at, listed, mentions, starts_word};
use crate::mask::{context, in_label, starts_label};

const NAME_LIMIT: usize = 64;
const GAP_LIMIT: usize = 40;
const SCHEMES: &str = "bearer basic token bot apikey api-key key negotiate ntlm oauth ssws splunk dpop";

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// `=`, `:` and their like.
    Assigned,
    /// A space, a comma or a bracket, which say less.
    Beside,
}

/// Adds the value of the name around `at`, if it is a secret, and returns where to go on.
pub(super) fn find(text: &[u8], at: usize, eagerness: Eagerness, spans: &mut Vec<Span>) -> usize {
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    let end = forward(text, at, NAME_LIMIT, in_name);
    let start = backward(text, at, NAME_LIMIT, in_name);
    let start = escape_around(text, start).map_or(start, |escape| escape.end.min(at));
    // The `32m` of a colour code is not a part of the name.
    let start =
        (start..at.min(start + 4)).find(|&at| before(text, at) == b'm' && starts_word(text, at)).unwrap_or(start);
    let span = if text[start..end].eq_ignore_ascii_case(b"bearer") && byte(text, end) == b' ' {
        bare(text, end + 1, Kind::Token, Form::Bare, Eagerness::Judged)
            .map(|span| Span::new(span.range, "secret.bearer-token", 0.8))
    } else {
        named(text, start..end, eagerness)
    };
    let resume = span.as_ref().map_or(end, |span| span.range.end);
    spans.extend(span);
    resume
}

/// The secret in `text`, if all of it is the value of `key`.
pub(super) fn under_key(key: &[u8], text: &[u8], eagerness: Eagerness) -> Option<Span> {
    let kind = name::kind(key)?;
    let capitals = !key.iter().any(u8::is_ascii_lowercase);
    if key == b"PWD" {
        return None;
    }
    if eagerness == Eagerness::Judged && matches!(kind, Kind::Authorization | Kind::Cookie) {
        return value(text, 0, kind, Form::Bare, eagerness);
    }
    let kind =
        if kind == Kind::Key && capitals && eagerness == Eagerness::Any && key != b"KEY" { Kind::Token } else { kind };
    let whole = text.trim_ascii_end();
    let confidence = judge(kind, if capitals { Form::Slot } else { Form::Quoted }, whole, eagerness)?;
    Some(Span::new(0..whole.len(), rule(kind), confidence))
}

fn named(text: &[u8], name: Range<usize>, eagerness: Eagerness) -> Option<Span> {
    let (link, start) = link(text, name.end)?;
    let word = &text[name.clone()];
    let netrc = link == Link::Beside && word == b"password" && is_netrc(text, name.start);
    // Most names in code and prose are followed by a short word; leave before the dearer checks.
    let solid = forward(text, start, 4, |byte| byte.is_ascii_graphic()) - start;
    if eagerness == Eagerness::Judged && solid < 4 && !has_at(text, start, "bot ") && !has_at(text, start, "key ") {
        return None;
    }
    if link == Link::Beside && !netrc && !is_striking(text, start) {
        return None;
    }
    // These are the working directory and the verdict of a test.
    let homonym = word == b"PWD" && byte(text, start) == b'/' || word == b"PASS" && byte(text, name.end) == b':';
    let kind = name::kind(word).filter(|_| !homonym)?;
    let in_arn =
        word == b"secret" && before(text, name.start) == b':' && mentions(context(text, name.start, 64), "arn:");
    if in_arn || in_label(text, name.start) {
        return None;
    }
    let environment = byte(text, name.end) == b'=' && start == name.end + 1 && !word.iter().any(u8::is_ascii_lowercase);
    let form = if environment && word.len() > 3 || netrc { Form::Slot } else { Form::Bare };
    match (link, kind) {
        (Link::Beside, Kind::Key | Kind::Cookie) => None,
        (Link::Beside, _) => value(text, start, kind, form, Eagerness::Judged),
        (_, Kind::Key) if form == Form::Slot && eagerness == Eagerness::Any => {
            value(text, start, Kind::Token, form, eagerness)
        }
        _ => value(text, start, kind, form, eagerness),
    }
}

/// How the name that ends at `end` is linked to a value, and where that starts.
fn link(text: &[u8], end: usize) -> Option<(Link, usize)> {
    let blanks = |at| forward(text, at, GAP_LIMIT, |byte| byte == b' ' || byte == b'\t');
    let end = after_markup(text, end);
    let closed = forward(text, end, 5, |byte| matches!(byte, b'"' | b'\'' | b'\\' | b']' | b'`' | b'*'));
    let closed = if before(text, closed) == b'\\' { closed - 1 } else { closed };
    let at = blanks(closed);
    if let Some(start) = paired_value(text, at) {
        return Some((Link::Assigned, start));
    }
    let (link, after) = match text.get(at..)? {
        [b':', b':', ..] | [b'=', b'=', ..] | [b':', b'/', b'/', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] | [b'?', b'=', ..] => (Link::Assigned, at + 2),
        [b':', b'*', b'*', b' ', ..] | [0xef, 0xbc, 0x9a, ..] => (Link::Assigned, at + 3),
        [b':', ..] => (Link::Assigned, after_type(text, at + 1).unwrap_or(at + 1)),
        [b'=', ..] => (Link::Assigned, at + 1),
        [b'>', ..] if at == closed => (Link::Assigned, at + 1),
        [b',' | b'(' | b'|', ..] => (Link::Beside, at + 1),
        [b'i', b's', b' ' | b':', ..] => (Link::Beside, at + 3),
        [0xe6, 0x98, 0xaf, ..] | [0xe4, 0xb8, 0xba, ..] => (Link::Beside, at + 3),
        [b'\\', b't', ..] => (Link::Beside, at + 2),
        _ if at > closed => (Link::Beside, at),
        _ => return None,
    };
    let start = after_markup(text, blanks(after_markup(text, after)));
    // `NAME= other` in a shell assigns nothing.
    let empty = start > after && at == end && text[at] == b'=' && !is_striking(text, start);
    (!empty).then(|| match next_line(text, start).filter(|_| link == Link::Assigned) {
        Some(line) if matches!(text[start], b'|' | b'>') => (link, line),
        Some(line) => (Link::Beside, line),
        None => (link, start),
    })
}

/// The value in `name: API_KEY, value: …` and `key="ApiKey" value="…"`.
fn paired_value(text: &[u8], at: usize) -> Option<usize> {
    let word = forward(text, at, GAP_LIMIT, |byte| byte.is_ascii_whitespace() || byte == b',' || byte == b'"');
    let sign = has_at(text, word, "value").then(|| word + 5 + usize::from(byte(text, word + 5) == b'"'))?;
    matches!(byte(text, sign), b':' | b'=').then(|| forward(text, sign + 1, GAP_LIMIT, |byte| byte == b' '))
}

/// The offset after ` &str =` in `key: &str = "…"`.
fn after_type(text: &[u8], at: usize) -> Option<usize> {
    let end = forward(text, at, 24, |byte| byte.is_ascii_alphabetic() || b" &'[]<>?|".contains(&byte));
    (byte(text, end) == b'=' && before(text, end) == b' ').then_some(end + 1)
}

/// The start of an indented next line, if this one ends at `at` or after opening a YAML block or a bracket.
fn next_line(text: &[u8], at: usize) -> Option<usize> {
    let end = forward(text, at, 3, |byte| matches!(byte, b'|' | b'>' | b'-' | b'(' | b'\r'));
    text.get(end..)?.starts_with(b"\n ").then(|| forward(text, end + 1, GAP_LIMIT, |byte| byte == b' '))
}

/// The offset after a terminal's colour code or an HTML quote at `at`, if there is one.
fn after_markup(text: &[u8], at: usize) -> usize {
    match byte(text, at) {
        0x1b => text.len().min(forward(text, at + 1, 16, |byte| !byte.is_ascii_alphabetic()) + 1),
        b'&' if has_at(text, at, "&quot;") => at + 6,
        _ => at,
    }
}

fn is_netrc(text: &[u8], name: usize) -> bool {
    let words = context(text, name, 96).split(|byte| byte.is_ascii_whitespace()).filter(|word| !word.is_empty());
    let before: Vec<_> = words.rev().take(4).collect();
    matches!(before[..], [_, login, .., machine] if login.ends_with(b"login") && machine.ends_with(b"machine"))
}

/// Whether what starts at `at` is so unlike a word that it needs no `=` before it.
fn is_striking(text: &[u8], at: usize) -> bool {
    let start = forward(text, at, 3, |byte| matches!(byte, b'"' | b'\'' | b'`' | b'\\'));
    let word = &text[start..forward(text, start, JUDGED, continues_bare)];
    word.len() >= 10
        && word.iter().any(u8::is_ascii_digit)
        && (word.len() >= 20 || is_mixed(word))
        && oddness(word) >= 0.4
}

fn value(text: &[u8], at: usize, kind: Kind, form: Form, eagerness: Eagerness) -> Option<Span> {
    // `["…"]` is how Go prints a header, and `b"…"` is a byte string.
    let opened = at + usize::from(matches!(byte(text, at), b'[' | b'b') && matches!(byte(text, at + 1), b'"' | b'\''));
    let mark = forward(text, opened, 7, |byte| byte == b'\\');
    let quote = Some(byte(text, mark)).filter(|quote| matches!(quote, b'"' | b'\'' | b'`'));
    let tripled = quote.is_some_and(|quote| text[mark..].starts_with(&[quote; 3]));
    let start = if quote.is_some() { mark + if tripled { 3 } else { 1 } } else { at };
    if kind == Kind::Cookie {
        return cookies(text, start, eagerness);
    }
    let scheme = forward(text, start, 10, |byte| byte.is_ascii_alphabetic() || byte == b'-');
    if kind != Kind::Password && byte(text, scheme) == b' ' && listed(&text[start..scheme], SCHEMES) {
        let span = bare(text, scheme + 1, Kind::Token, Form::Slot, eagerness)?;
        return Some(Span::new(span.range, "secret.authorization", 0.9));
    }
    let Some(quote) = quote else { return bare(text, start, kind, form, eagerness) };
    // A quote followed by these closed a string instead of opening one.
    if matches!(byte(text, start), b',' | b':' | b']' | b'}' | b')' | b' ' | b'\n' | b'\r' | b'\t') {
        return None;
    }
    let end = |limit| quoted_end(text, start, limit, quote, mark > opened);
    let form = if form == Form::Slot { form } else { Form::Quoted };
    let confidence = judge(kind, form, &text[start..end(JUDGED)], eagerness)?;
    Some(Span::new(start..end(usize::MAX), rule(kind), confidence))
}

/// Where a quoted value ends. It never passes a bare `"` or a line's end, either of which may close an outer string.
fn quoted_end(text: &[u8], start: usize, limit: usize, quote: u8, nested: bool) -> usize {
    let mut at = start;
    while at < text.len() && at - start < limit {
        at += match (text[at], byte(text, at + 1)) {
            (b'\\', b'n' | b'r' | b'\n' | 0) => break,
            (b'\\', b'"' | b'\\') if nested => break,
            (b'\\', _) => 2,
            (b'"' | b'\n' | b'\r', _) => break,
            (byte, _) if byte == quote || starts_label(text, at) => break,
            _ => 1,
        };
    }
    at
}

fn continues_bare(byte: u8) -> bool {
    byte.is_ascii_graphic()
        && !matches!(byte, b'"' | b'\'' | b'`' | b'\\' | b',' | b';' | b'<' | b'(' | b')' | b'[' | b']' | b'{' | b'}')
}

fn bare(text: &[u8], start: usize, kind: Kind, form: Form, eagerness: Eagerness) -> Option<Span> {
    let end = |limit: usize| {
        let mut at = start;
        while at - start < limit {
            // `&` is part of a password unless another parameter or command follows it.
            let parameter =
                || matches!(byte(text, forward(text, at + 1, 32, |b| b.is_ascii_alphanumeric() || b == b'_')), b'=');
            at += match (byte(text, at), byte(text, at + 1)) {
                (b'\\', b'/') => 2,
                (b'&', next) if next == b'&' || parameter() || has_at(text, at, "&quot;") => break,
                (b'(' | b')', next) if form == Form::Slot && continues_bare(next) => 1,
                (byte, _) if continues_bare(byte) => 1,
                _ => break,
            };
        }
        at
    };
    let head = end(JUDGED);
    let expression = matches!(byte(text, head), b'(' | b'{') || byte(text, head) == b'[' && !starts_label(text, head);
    let value = &text[start..head];
    let literal = listed(value, "null true false")
        || value.iter().all(|b| !b.is_ascii_alphabetic()) && eagerness == Eagerness::Judged;
    if expression && (value.len() < 12 || oddness(value) < 0.45) || literal && form != Form::Slot {
        return None;
    }
    let confidence = judge(kind, form, value, eagerness)?;
    Some(Span::new(start..end(usize::MAX), rule(kind), confidence))
}

/// A list of cookies, from the first value to the last that looks generated.
fn cookies(text: &[u8], start: usize, eagerness: Eagerness) -> Option<Span> {
    let in_list = |byte| continues_bare(byte) || byte == b';' || byte == b' ';
    let list = &text[start..forward(text, start, 256, in_list)];
    let first = start + memchr::memchr(b'=', list)? + 1;
    let starts =
        memchr::memchr_iter(b';', list).filter_map(|at| Some(start + at + memchr::memchr(b'=', &list[at..])? + 1));
    let values =
        [first].into_iter().chain(starts.take(8)).filter_map(|at| bare(text, at, Kind::Token, Form::Bare, eagerness));
    values.last().map(|last| Span::new(first..last.range.end, "secret.cookie", last.confidence))
}

fn rule(kind: Kind) -> &'static str {
    match kind {
        Kind::Password => "secret.password",
        Kind::Token | Kind::Key => "secret.generic",
        Kind::Authorization => "secret.authorization",
        Kind::Cookie => "secret.cookie",
    }
}
