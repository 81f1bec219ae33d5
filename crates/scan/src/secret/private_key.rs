//! The bodies of private keys in PEM, OpenSSH, PGP and PuTTY framing.
//!
//! A body is a row of base64 runs with little between them, which covers indentation, line numbers, escaped line ends
//! and string concatenation without knowing any of them.

use std::ops::Range;

use super::randomness::oddness;
use crate::Span;
use crate::bytes::{backward, byte, escape_around, forward, has_at};
use crate::mask::starts_label;

/// Room for header lines such as `Proc-Type` or `Comment`.
const FIRST_GAP: usize = 200;
/// Room for what a tool puts before each line.
const GAP: usize = 100;
const SHORTEST_LINE: usize = 24;

/// If the word `KEY` at `at` frames a private key, adds its body and returns where to go on.
pub(super) fn find(text: &[u8], at: usize, spans: &mut Vec<Span>) -> Option<usize> {
    if text[at] != b'K' {
        return None;
    }
    if has_at(text, at.wrapping_sub(11), "PuTTY-User-Key-File") {
        let head = &text[at..text.len().min(at + 2048)];
        let lines = at + memchr::memmem::find(head, b"Private-Lines:")? + "Private-Lines:".len();
        return Some(body(text, lines, spans));
    }
    let dashes = at + if has_at(text, at, "KEY BLOCK") { 9 } else { 3 };
    let end = forward(text, dashes, 6, |byte| byte == b'-' || byte == b' ');
    if !has_at(text, at.wrapping_sub(8), "PRIVATE KEY") || end - dashes < 4 {
        return None;
    }
    let words = backward(text, at, 40, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ');
    match text[words..].trim_ascii_start() {
        [b'B', b'E', b'G', b'I', b'N', ..] => Some(body(text, end, spans)),
        [b'E', b'N', b'D', ..] => {
            tail(text, backward(text, words, 5, |byte| byte == b'-'), spans);
            Some(end)
        }
        _ => None,
    }
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')
}

fn is_line(run: &[u8]) -> bool {
    run.len() >= SHORTEST_LINE && (run.len() >= 64 || oddness(run) > 0.4) && run.iter().any(u8::is_ascii_uppercase)
}

/// Adds the body that starts at `from` and returns its end.
fn body(text: &[u8], from: usize, spans: &mut Vec<Span>) -> usize {
    let mut pieces: Vec<Range<usize>> = Vec::new();
    let mut add = |run: Range<usize>| match pieces.last_mut() {
        // A span that held a quote could break the JSON or the code around it.
        Some(last) if !text[last.end..run.start].contains(&b'"') => last.end = run.end,
        _ => pieces.push(run),
    };
    let (mut at, mut last, mut short) = (from, from, Vec::new());
    while at < text.len() && at - last <= if last == from { FIRST_GAP } else { GAP } && !starts_label(text, at) {
        if text[at..].starts_with(b"----") || has_at(text, at, "Private-MAC") {
            // Only now is it known that the short runs since the last line belong to the key.
            let closing =
                short.drain(..).filter(|run: &Range<usize>| !text[run.clone()].iter().all(u8::is_ascii_digit));
            closing.filter(|_| last > from).for_each(&mut add);
            break;
        }
        let mut end = forward(text, at, usize::MAX, is_base64);
        while text[end..].starts_with(b"\\/") {
            end = forward(text, end + 1, usize::MAX, is_base64);
        }
        if is_line(&text[at..end]) {
            add(at..end);
            short.clear();
            last = end;
        } else if end > at {
            short.push(at..end);
        }
        at = match escape_around(text, at + 1) {
            _ if end > at => end,
            Some(escape) => {
                escape.end + usize::from(text[escape.end - 1] == b'\\' && matches!(byte(text, escape.end), b'n' | b'r'))
            }
            None => at + 1,
        };
    }
    spans.extend(pieces.into_iter().map(|range| Span::new(range, "secret.private-key", 1.0)));
    last
}

/// Adds the lines before a footer at `footer` whose header was cut off, as by `tail`.
fn tail(text: &[u8], footer: usize, spans: &mut Vec<Span>) {
    let blanks = |at| backward(text, at, GAP, |byte| byte.is_ascii_whitespace());
    let end = blanks(footer);
    let mut start = backward(text, end, GAP, is_base64);
    loop {
        let line = backward(text, blanks(start), GAP, is_base64)..blanks(start);
        if !is_line(&text[line.clone()]) {
            break;
        }
        start = line.start;
    }
    if is_line(&text[start..end]) {
        spans.push(Span::new(start..end, "secret.private-key", 1.0));
    }
}
