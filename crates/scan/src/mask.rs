//! Replaces spans with labels, and recognises those labels again.

use std::ops::Range;

use crate::Span;
use crate::bytes::{backward, before, byte, forward, has_at};

const LABEL_START: &str = "[masked";

/// Replaces each span with its label and leaves the rest byte for byte.
///
/// `label` is given the span and the text it covers. In a JSON text, the label of a bare number is put in quotes so that
/// the text stays valid. Spans must be sorted; one that is not a range of whole characters is skipped.
pub fn mask(text: &str, spans: &[Span], mut label: impl FnMut(&Span, &str) -> String) -> String {
    let whole = spans.iter().filter(|span| text.get(span.range.clone()).is_some());
    let masked = replace(text.as_bytes(), whole, |span| label(span, &text[span.range.clone()]));
    String::from_utf8(masked).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// [`mask`] for data that need not be UTF-8.
pub fn mask_bytes(data: &[u8], spans: &[Span], mut label: impl FnMut(&Span, &[u8]) -> String) -> Vec<u8> {
    let inside = spans.iter().filter(|span| data.get(span.range.clone()).is_some());
    replace(data, inside, |span| label(span, &data[span.range.clone()]))
}

fn replace<'a>(text: &[u8], spans: impl Iterator<Item = &'a Span>, mut label: impl FnMut(&Span) -> String) -> Vec<u8> {
    let mut masked = Vec::with_capacity(text.len());
    let mut strings = matches!(text.trim_ascii_start().first(), Some(b'{' | b'[')).then(Strings::default);
    let mut copied = 0;
    for span in spans {
        if span.range.start >= copied {
            masked.extend_from_slice(&text[copied..span.range.start]);
            let bare =
                is_number(text, &span.range) && strings.as_mut().is_some_and(|s| !s.inside(text, span.range.start));
            let quote = if bare { "\"" } else { "" };
            masked.extend([quote, &label(span), quote].iter().flat_map(|part| part.bytes()));
        }
        copied = copied.max(span.range.end);
    }
    masked.extend_from_slice(&text[copied..]);
    masked
}

fn is_number(text: &[u8], range: &Range<usize>) -> bool {
    let blank = |byte: u8| byte.is_ascii_whitespace();
    text[range.clone()].iter().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte))
        && matches!(before(text, backward(text, range.start, usize::MAX, blank)), b':' | b'[' | b',')
        && matches!(byte(text, forward(text, range.end, usize::MAX, blank)), b',' | b']' | b'}')
}

/// Follows the quotes of a JSON text from left to right.
#[derive(Default)]
struct Strings {
    at: usize,
    open: bool,
}

impl Strings {
    fn inside(&mut self, text: &[u8], offset: usize) -> bool {
        while self.at < offset {
            self.open ^= text[self.at] == b'"';
            self.at += if text[self.at] == b'\\' { 2 } else { 1 };
        }
        self.open
    }
}

/// Whether a label starts at `at`.
pub(crate) fn starts_label(text: &[u8], at: usize) -> bool {
    byte(text, at) == b'[' && (has_at(text, at, LABEL_START) || has_at(text, at, "[redacted"))
}

/// Whether `at` lies in the kind of a label such as `[masked:github-token:3fa9c2d1]`.
///
/// The shape is exact, with room for eight hexadecimal digits only, so a forged label cannot shelter a secret.
pub(crate) fn in_label(text: &[u8], at: usize) -> bool {
    let kind = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    let (start, end) = (backward(text, at, 64, kind), forward(text, at, 64, kind));
    has_at(text, start.wrapping_sub(LABEL_START.len() + 1), LABEL_START)
        && byte(text, end) == b':'
        && byte(text, forward(text, end + 1, 8, |byte| byte.is_ascii_hexdigit())) == b']'
}

/// Up to `limit` bytes before `at`, back to the nearest label: a label's words must not lend meaning to what follows.
pub(crate) fn context(text: &[u8], at: usize, limit: usize) -> &[u8] {
    let start = at.saturating_sub(limit);
    let ends_label = |&end: &usize| {
        text[end] == b']' && starts_label(text, backward(text, end, 96, |byte| byte != b'[').wrapping_sub(1))
    };
    &text[(start..at).rev().find(ends_label).unwrap_or(start)..at]
}
