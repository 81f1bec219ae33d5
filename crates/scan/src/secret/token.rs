//! Tokens that a vendor's prefix gives away.

use std::ops::Range;

use super::randomness::{is_filler, is_mixed, oddness};
use super::shape;
use super::vendors::Alphabet::{self, Alnum, Hex};
use super::vendors::VENDORS;
use crate::Span;
use crate::bytes::{Inline, backward, before, byte, escape_around, forward, starts_word};

/// No token is shorter than this.
pub(super) const SHORTEST: usize = 16;

/// Adds the tokens that start in `run` at or after `covered`, and returns the end of the last.
pub(super) fn find(text: &[u8], run: Range<usize>, mut covered: usize, spans: &mut Vec<Span>) -> usize {
    // A prefix may hold a character that ends a run.
    let start = if before(text, run.start) == b'$' { run.start.saturating_sub(24) } else { run.start };
    let classes = text[run.clone()].iter().fold(0, |seen, &byte| seen | CLASSES[usize::from(byte)]);
    if classes & (DIGIT | UPPER) == 0 {
        return covered;
    }
    let escaped = matches!(before(text, start), b'\\' | b'%' | b'[' | b';');
    let mut at = start.max(covered);
    while at + SHORTEST <= run.end {
        let early = escaped && at < start + 8;
        let lead = &text[start.max(covered).max(at.saturating_sub(48))..at];
        let shaped = || shape::find(text, at, &run).filter(|_| escape_around(text, at).is_none());
        if (!early || starts_word(text, at))
            && let Some(span) = vendor(text, at, lead).or_else(shaped)
        {
            covered = span.range.end;
            at = covered;
            spans.push(span);
        } else if early {
            at += 1;
        } else {
            at = forward(text, at, usize::MAX, |byte| CLASSES[usize::from(byte)] != 0) + 1;
        }
    }
    covered
}

/// `lead` is what comes before `at` in its run.
pub(super) fn vendor(text: &[u8], at: usize, lead: &[u8]) -> Option<Span> {
    let mut next = INDEX.first[slot(byte(text, at), byte(text, at + 1))];
    while let Some(format) = INDEX.formats.get(usize::from(next)) {
        if let Some(span) = format.matches(text, at, lead) {
            return Some(span);
        }
        next = format.next;
    }
    None
}

/// One prefix of one vendor.
#[derive(Clone, Copy)]
struct Format {
    prefix: Inline<29>,
    rule: Inline<31>,
    alphabet: Alphabet,
    least: u8,
    /// The next format in the same slot of the index.
    next: u16,
}

impl Format {
    fn matches(&'static self, text: &[u8], at: usize, lead: &[u8]) -> Option<Span> {
        let prefix = self.prefix.as_bytes();
        if byte(text, at + 2) != byte(prefix, 2) && prefix.len() > 2 || !text[at..].starts_with(prefix) {
            return None;
        }
        // Only the least length is judged, so nothing appended to a token can excuse it.
        let (body, least) = (at + prefix.len(), usize::from(self.least));
        let head = &text[body..forward(text, body, least, |byte| self.alphabet.allows(byte))];
        let floor = if prefix.len() <= 3 && self.alphabet != Hex { 0.36 } else { 0.18 };
        if head.len() < least || oddness(head) < floor || is_filler(head) || head.ends_with(b"EXAMPLE") {
            return None;
        }
        // Without punctuation in it, a prefix also turns up by chance in encoded data.
        let by_chance = prefix.len() < 6 && prefix.iter().all(u8::is_ascii_alphanumeric);
        if (by_chance || prefix.len() <= 3) && lead.len() >= 12 && is_mixed(lead) && oddness(lead) > 0.45 {
            return None;
        }
        // Rows of `A` are zero bytes, which binary data has and a token does not.
        if by_chance && prefix.len() <= 4 && head.windows(5).any(|five| five == b"AAAAA") {
            return None;
        }
        let end = end_of(text, body, self.alphabet);
        if by_chance && (byte(text, end).is_ascii_alphanumeric() || prefix.len() <= 3 && end - body > least * 4) {
            return None;
        }
        let failed = self.alphabet == Alphabet::Checked && !has_checksum(&text[body..end]);
        let start = if self.alphabet == Alphabet::Path { body } else { at };
        Some(Span::new(start..end_of(text, end, Alnum).max(end), self.rule.as_str(), if failed { 0.85 } else { 0.99 }))
    }
}

/// The end of the characters of `alphabet` from `from`, without a sentence's full stop.
pub(super) fn end_of(text: &[u8], from: usize, alphabet: Alphabet) -> usize {
    let end = forward(text, from, usize::MAX, |byte| alphabet.allows(byte));
    backward(text, end, end - from, |byte| byte == b'.')
}

fn has_checksum(body: &[u8]) -> bool {
    let (random, check) = body.split_at(body.len() - 6);
    let crc = !random
        .iter()
        .fold(!0u32, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), |crc, _| crc >> 1 ^ (0xedb8_8320 * (crc & 1))));
    let digit = |byte: u8| match byte {
        b'0'..=b'9' => byte - b'0',
        b'A'..=b'Z' => byte - b'A' + 10,
        _ => byte - b'a' + 36,
    };
    check.iter().fold(0, |value, &byte| value * 62 + u64::from(digit(byte))) == u64::from(crc)
}

const DIGIT: u8 = 1;
const UPPER: u8 = 2;
const LOWER: u8 = 4;

static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 128u8 {
        classes[byte as usize] = match byte {
            b'0'..=b'9' => DIGIT,
            b'A'..=b'Z' => UPPER,
            b'a'..=b'z' => LOWER,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// The formats, chained by a hash of their first two bytes.
struct Index {
    first: [u16; SLOTS],
    formats: [Format; CAPACITY],
}

const SLOTS: usize = 2048;
/// Room for the prefixes of the table. The build fails if they outgrow it.
const CAPACITY: usize = 288;
const NONE: u16 = u16::MAX;

const fn slot(first: u8, second: u8) -> usize {
    (first as usize * 67 + second as usize) % SLOTS
}

static INDEX: Index = {
    let blank =
        Format { prefix: Inline::new("", ""), rule: Inline::new("", ""), alphabet: Alnum, least: 0, next: NONE };
    let mut index = Index { first: [NONE; SLOTS], formats: [blank; CAPACITY] };
    let (mut rows, mut count) = (VENDORS, 0);
    // From the last row, so that each chain ends up in the order of the table.
    while let [earlier @ .., (name, prefixes, alphabet, least)] = rows {
        let mut rest = *prefixes;
        while !rest.is_empty() {
            let mut length = 0;
            while length < rest.len() && rest.as_bytes()[length] != b' ' {
                length += 1;
            }
            let (prefix, tail) = rest.split_at(length);
            let first = &mut index.first[slot(prefix.as_bytes()[0], prefix.as_bytes()[1])];
            let (prefix, rule) = (Inline::new(prefix, ""), Inline::new("secret.", name));
            index.formats[count] = Format { prefix, rule, alphabet: *alphabet, least: *least, next: *first };
            *first = count as u16;
            count += 1;
            rest = tail.trim_ascii_start();
        }
        rows = earlier;
    }
    index
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scanner;

    #[test]
    fn every_vendor_row_finds_a_token_of_its_shape() {
        let mut state = 7u64;
        let mut random = move || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 57) as u8
        };
        for (name, prefixes, alphabet, least) in VENDORS {
            for prefix in prefixes.split(' ') {
                let allowed = |byte: &u8| alphabet.allows(*byte) && byte.is_ascii_alphanumeric();
                let body = std::iter::repeat_with(&mut random).filter(allowed).take(usize::from(*least));
                let text = format!("use {prefix}{}.", body.map(char::from).collect::<String>());
                let spans = Scanner::default().sensitive(&text);
                let found: Vec<_> = spans.iter().map(|span| (span.kind(), span.range.end)).collect();
                assert_eq!(found, [(*name, text.len() - 1)], "{text}");
            }
        }
    }

    #[test]
    fn checksum_is_crc32_in_base62() {
        // The CRC-32 of "123456789" is 0xCBF43926.
        assert!(has_checksum(b"1234567893jZRME"));
        assert!(!has_checksum(b"1234567883jZRME"));
    }
}
