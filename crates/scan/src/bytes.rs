//! Small, bounds-safe questions about bytes.

use std::ops::Range;

/// No rule looks further than this along a row of backslashes, which keeps scans linear.
const BACKSLASH_LIMIT: usize = 64;

/// A short string stored in place. A table of these holds no pointers, so the loader has nothing to relocate.
#[derive(Clone, Copy)]
pub(crate) struct Inline<const N: usize> {
    bytes: [u8; N],
    length: u8,
}

impl<const N: usize> Inline<N> {
    /// The concatenation of `head` and `tail`.
    pub(crate) const fn new(head: &str, tail: &str) -> Self {
        let mut bytes = [0; N];
        let (front, rest) = bytes.split_at_mut(head.len());
        front.copy_from_slice(head.as_bytes());
        rest.split_at_mut(tail.len()).0.copy_from_slice(tail.as_bytes());
        Self { bytes, length: (head.len() + tail.len()) as u8 }
    }

    pub(crate) const fn as_bytes(&self) -> &[u8] {
        self.bytes.split_at(self.length as usize).0
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).unwrap_or_default()
    }
}

/// The byte at `at`, or zero past the end.
pub(crate) fn byte(text: &[u8], at: usize) -> u8 {
    text.get(at).copied().unwrap_or(0)
}

/// The byte before `at`, or zero at the start.
pub(crate) fn before(text: &[u8], at: usize) -> u8 {
    byte(text, at.wrapping_sub(1))
}

/// The offset after the bytes from `from` that pass `test`, at most `limit` of them.
pub(crate) fn forward(text: &[u8], from: usize, limit: usize, test: impl Fn(u8) -> bool) -> usize {
    from + text.get(from..).unwrap_or_default().iter().take(limit).take_while(|&&byte| test(byte)).count()
}

/// The offset of the first of the bytes before `from` that pass `test`, at most `limit` of them.
pub(crate) fn backward(text: &[u8], from: usize, limit: usize, test: impl Fn(u8) -> bool) -> usize {
    from - text[..from].iter().rev().take(limit).take_while(|&&byte| test(byte)).count()
}

/// Whether `text` has `word` at `at`, in any case.
pub(crate) fn has_at(text: &[u8], at: usize, word: &str) -> bool {
    text.get(at..at.saturating_add(word.len())).is_some_and(|found| found.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether `text` contains one of the space-separated lower-case `words`, in any case. Meant for short texts.
pub(crate) fn mentions(text: &[u8], words: &str) -> bool {
    words.as_bytes().split(|&byte| byte == b' ').any(|word| {
        text.windows(word.len())
            .any(|found| found[0].to_ascii_lowercase() == word[0] && found.eq_ignore_ascii_case(word))
    })
}

/// Whether `word` is one of the space-separated `words`, in any case.
pub(crate) fn listed(word: &[u8], words: &str) -> bool {
    let (words, Some(first)) = (words.as_bytes(), word.first()) else { return false };
    memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), words).any(|at| {
        matches!((before(words, at), byte(words, at + word.len())), (0 | b' ', 0 | b' '))
            && words.get(at..at + word.len()).is_some_and(|entry| entry.eq_ignore_ascii_case(word))
    })
}

/// The value of a hexadecimal digit.
pub(crate) fn hex_value(digit: u8) -> Option<u8> {
    char::from(digit).to_digit(16).map(|value| value as u8)
}

/// The JSON escape (`\n`, `\u4e2d`) that a cut at `at` would split.
pub(crate) fn escape_around(text: &[u8], at: usize) -> Option<Range<usize>> {
    let start = at.saturating_sub(5) + text.get(at.saturating_sub(5)..at)?.iter().rposition(|&byte| byte == b'\\')?;
    let length = match byte(text, start + 1) {
        b'u' if forward(text, start + 2, 4, |byte| byte.is_ascii_hexdigit()) == start + 6 => 6,
        b'n' | b'r' | b't' | b'b' | b'f' | b'/' | b'"' | b'\\' => 2,
        _ => return None,
    };
    let escaped = (start - backward(text, start, BACKSLASH_LIMIT, |byte| byte == b'\\')) % 2 == 1;
    (!escaped && at < start + length).then_some(start..start + length)
}

/// Whether a word can start at `at`: after punctuation, or after an escape or colour code that ends in a letter or digit.
pub(crate) fn starts_word(text: &[u8], at: usize) -> bool {
    let back = |distance: usize| byte(text, at.wrapping_sub(distance));
    !back(1).is_ascii_alphanumeric()
        || (back(2) == b'\\' && matches!(back(1), b'n' | b'r' | b't'))
        || (back(3) == b'%' && back(2).is_ascii_hexdigit() && back(1).is_ascii_hexdigit())
        || (back(6) == b'\\' && back(5) == b'u')
        || (back(1) == b'm' && before(text, backward(text, at - 1, 12, |b| b.is_ascii_digit() || b == b';')) == b'[')
}
