//! Folded text to words.

use callgate_effects::wildcard::among;

use super::lexicon::{self, Deeds};

/// Longer runs are data, not names.
const WORD_LIMIT: usize = 256;

#[derive(Clone, Copy)]
pub struct Word<'t> {
    pub text: &'t str,
    pub deeds: Deeds,
    pub shape: Shape,
    /// It stands between quotation marks.
    pub quoted: bool,
    /// Punctuation or the start of a line stands before it.
    pub starts_clause: bool,
    /// A sentence ends after it.
    pub ends_sentence: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Plain,
    Number,
    /// Holds a digit or joins parts: `web-7`, `release/stable`.
    Identifier,
    /// An e-mail address, a URL, a host or an account's number.
    Address,
}

/// The words of a text.
pub struct Words<'t> {
    text: &'t str,
    at: usize,
    quote: Option<u8>,
    /// Only spaces have come since the last word.
    in_clause: bool,
}

// The classes of bytes. Those of a word's bytes together tell most words' shape.
const BREAK: u8 = 0;
const LETTER: u8 = 1;
const DIGIT: u8 = 1 << 1;
const JOINER: u8 = 1 << 2;
const WIDE: u8 = 1 << 3;

static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([WIDE; 256], 0);
    while byte < 128 {
        classes[byte as usize] = match byte {
            ..=b' ' | b'"' | b'\'' | b'`' | b',' | b';' | b'|' | b'*' | b'\\' | b'=' => BREAK,
            b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>' => BREAK,
            b'a'..=b'z' => LETTER,
            b'0'..=b'9' | b'A'..=b'Z' => DIGIT,
            _ => JOINER,
        };
        byte += 1;
    }
    classes
};

/// Splits folded text. In a script without spaces, each character is a word.
pub fn split(text: &str) -> Words<'_> {
    Words { text, at: 0, quote: None, in_clause: false }
}

impl<'t> Iterator for Words<'t> {
    type Item = Word<'t>;

    #[inline(always)]
    fn next(&mut self) -> Option<Word<'t>> {
        let bytes = self.text.as_bytes();
        loop {
            let start = self.skip_to_word()?;
            let (mut end, mut classes) = (start, 0);
            while let Some(class) =
                bytes.get(end).map(|byte| CLASSES[usize::from(*byte)]).filter(|class| *class != BREAK)
            {
                classes |= class;
                if class == WIDE {
                    end = start + wide_length(&self.text[start..]);
                    break;
                }
                end += 1;
            }
            self.at = end;
            while end > start && CLASSES[usize::from(bytes[end - 1])] == JOINER {
                end -= 1;
            }
            let word = &self.text[start..end];
            let is_letterless = classes & WIDE != 0 && !word.starts_with(|c: char| c.is_alphanumeric() || c == '#');
            if word.is_empty() || word.len() > WORD_LIMIT || is_letterless {
                self.in_clause = false;
                continue;
            }
            self.at = end;
            let shape = if classes == LETTER { Shape::Plain } else { shape(word) };
            return Some(Word {
                text: word,
                deeds: if shape == Shape::Plain { lexicon::meaning(&self.text[start..], word.len()) } else { 0 },
                shape,
                quoted: self.quote.is_some(),
                starts_clause: !std::mem::replace(&mut self.in_clause, true),
                ends_sentence: self.quote.is_none()
                    && ends_sentence(&bytes[end..])
                    && !matches!(word, "dr" | "mr" | "mrs" | "ms" | "st" | "prof" | "nr" | "vs"),
            });
        }
    }
}

impl Words<'_> {
    #[inline(always)]
    fn skip_to_word(&mut self) -> Option<usize> {
        let (bytes, mut at) = (self.text.as_bytes(), self.at);
        loop {
            match *bytes.get(at)? {
                b' ' => {
                    at += 1;
                    continue;
                }
                byte if CLASSES[usize::from(byte)] & (LETTER | DIGIT | WIDE) != 0 || byte == b'#' => return Some(at),
                mark @ (b'"' | b'\'' | b'`') => {
                    let opens = !bytes[..at].last().is_some_and(u8::is_ascii_alphanumeric);
                    self.quote = if self.quote == Some(mark) { None } else { self.quote.or(opens.then_some(mark)) };
                }
                b'\n' if bytes.get(at + 1) == Some(&b'\n') => self.quote = None,
                _ => {}
            }
            (at, self.in_clause) = (at + 1, false);
        }
    }
}

#[inline(always)]
fn ends_sentence(mut after: &[u8]) -> bool {
    while let [b'"' | b'\'' | b'`' | b')' | b'*', rest @ ..] = after {
        after = rest;
    }
    matches!(
        after,
        [] | [b'\n', ..] | [b'.' | b'!' | b'?'] | [b'.' | b'!' | b'?', b' ' | b'\n' | b'\r' | b'"' | b'\'', ..]
    )
}

/// The length of a word that is not all ASCII.
fn wide_length(text: &str) -> usize {
    let ends = |c: char| match c.is_ascii() {
        true => CLASSES[c as usize] == BREAK,
        false => is_unspaced(c) || !(c.is_alphanumeric() || ('\u{300}'..'\u{e00}').contains(&c)),
    };
    match text.find(ends).unwrap_or(text.len()) {
        0 => text.ceil_char_boundary(1),
        length => length,
    }
}

/// Han, kana and Thai have no spaces; Korean has, but joins particles to its words.
pub fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

fn shape(word: &str) -> Shape {
    if word.bytes().all(|byte| byte.is_ascii_lowercase() || byte >= 0x80) {
        return Shape::Plain;
    }
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_date =
        word.len() >= 10 && matches!(word.as_bytes(), [b'1' | b'2', _, _, _, b'-' | b'/', _, _, b'-' | b'/', ..]);
    match () {
        () if is_date => Shape::Number,
        () if host(word).is_some() || digits >= 8 => Shape::Address,
        () if word.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b'.' | b':' | b'#' | b'%')) => {
            Shape::Number
        }
        () => Shape::Identifier,
    }
}

/// The host of a URL, an e-mail address or a bare domain, without `www.`.
pub fn host(word: &str) -> Option<&str> {
    const FILES: &str =
        "md txt py js ts rs go json yaml yml toml csv pdf docx xlsx pptx html css png jpg sh log xml java tsx lock zip";
    let bytes = word.as_bytes();
    let scheme = bytes.windows(3).position(|three| three == b"://").map(|at| at + 3);
    let (mut start, mut port, mut end) = (scheme.unwrap_or(0), None, bytes.len());
    let mut has_user = false;
    for (at, byte) in bytes.iter().enumerate().skip(start) {
        match byte {
            b'@' => (start, port, has_user) = (at + 1, None, true),
            b':' => port = port.or(Some(at)),
            b'/' | b'?' | b'#' => {
                end = at;
                break;
            }
            _ => {}
        }
    }
    let name = &word[start..port.unwrap_or(end)];
    let ending = &name[name.bytes().rposition(|byte| byte == b'.')? + 1..];
    let is_name = ending.len() >= 2
        && ending.bytes().all(|byte| byte.is_ascii_lowercase())
        && name.bytes().all(|byte| byte != b'_');
    let is_file = || scheme.is_none() && !has_user && ending.len() <= 4 && among(FILES, ending);
    let is_number = || ending.starts_with(|c: char| c.is_ascii_digit()) && name.parse::<std::net::Ipv4Addr>().is_ok();
    ((is_name && !is_file()) || is_number()).then(|| name.strip_prefix("www.").unwrap_or(name))
}

/// The runs of two or more capitalised words and numbers in text that is not folded: `Old Mill Inn`, `48 Quarry Lane`.
pub fn names(text: &str, mut visit: impl FnMut(&str)) {
    let bytes = text.as_bytes();
    let opens = |at: usize| bytes.get(at).is_some_and(|byte| byte.is_ascii_uppercase() | byte.is_ascii_digit());
    let word_end = |at: usize| at + bytes[at..].iter().take_while(|byte| CLASSES[usize::from(**byte)] != BREAK).count();
    let mut at = 0;
    while let Some(found) = bytes[at..].iter().position(|byte| byte.is_ascii_uppercase() | byte.is_ascii_digit()) {
        let (start, first_end) = (at + found, word_end(at + found));
        at = first_end;
        while let Some(next) =
            [&b" "[..], b", "].iter().find(|gap| bytes[at..].starts_with(gap)).map(|gap| at + gap.len())
            && opens(next)
        {
            at = word_end(next);
        }
        if at > first_end && bytes[start..at].iter().any(u8::is_ascii_lowercase) {
            visit(&text[start..at]);
        }
    }
}
