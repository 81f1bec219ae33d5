//! Folded text to words.

use callgate_scan::lanes::{Lanes, pair_position, position};

use super::classes::{Class, Classes, breaks, capitals_and_digits, is_break};
use super::lexicon::{self, Deeds, NUMERAL};

/// Longer runs are data, not names.
const WORD_LIMIT: usize = 256;

#[derive(Clone, Copy)]
pub struct Word<'t> {
    pub text: &'t str,
    pub deeds: Deeds,
    pub shape: Shape,
    /// It could be one group of a number that is spread over several words.
    pub is_piece: bool,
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
    classes: Classes<'t>,
    at: usize,
    quote: Option<u8>,
    /// Only spaces have come since the last word.
    in_clause: bool,
}

/// Splits folded text. In a script without spaces, each character is a word.
pub fn split(text: &str) -> Words<'_> {
    Words { text, classes: Classes::of(text), at: 0, quote: None, in_clause: false }
}

impl<'t> Iterator for Words<'t> {
    type Item = Word<'t>;

    #[inline(always)]
    fn next(&mut self) -> Option<Word<'t>> {
        let bytes = self.text.as_bytes();
        loop {
            let start = self.skip_to_word()?;
            let letters_end = self.classes.next(Class::NotSmallLetter, start);
            let mut end = self.classes.next(Class::BreakOrWide, start);
            let is_wide = bytes.get(end).is_some_and(|byte| !byte.is_ascii());
            if is_wide {
                end = self.wide_end(start, end);
            }
            self.at = end;
            while end > letters_end && bytes[end - 1].is_ascii() && !bytes[end - 1].is_ascii_alphanumeric() {
                end -= 1;
            }
            let word = &self.text[start..end];
            let is_letterless = is_wide && !word.starts_with(|c: char| c.is_alphanumeric() || c == '#');
            if word.is_empty() || word.len() > WORD_LIMIT || is_letterless {
                self.in_clause = false;
                continue;
            }
            self.at = end;
            let (shape, has_digit) =
                if end == letters_end { (Shape::Plain, false) } else { self.shape(word, start, is_wide) };
            let deeds = if shape == Shape::Plain { lexicon::meaning(&self.text[start..], word.len()) } else { 0 };
            let is_one_sign = (shape == Shape::Plain) & (word.len() == 1);
            return Some(Word {
                text: word,
                deeds,
                shape,
                is_piece: is_one_sign | (deeds & NUMERAL != 0) | (has_digit & (word.len() <= 8)),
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
            let spaces_end = self.classes.next(Class::NotSpace, at);
            let next = self.classes.next(Class::Opener, spaces_end);
            self.in_clause &= spaces_end == next;
            if self.quote.is_some() && bytes[at..next].windows(2).any(|two| two == b"\n\n") {
                self.quote = None;
            }
            let mark @ (b'"' | b'\'' | b'`') = *bytes.get(next)? else { return Some(next) };
            let opens = !bytes[..next].last().is_some_and(u8::is_ascii_alphanumeric);
            self.quote = if self.quote == Some(mark) { None } else { self.quote.or(opens.then_some(mark)) };
            (at, self.in_clause) = (next + 1, false);
        }
    }

    /// The end of a word that has a character outside ASCII `at` this offset.
    fn wide_end(&mut self, start: usize, mut at: usize) -> usize {
        let goes_on = |c: &char| !is_unspaced(*c) && (c.is_alphanumeric() || ('\u{300}'..'\u{e00}').contains(c));
        while let Some(character) = self.text[at..].chars().next().filter(|c| !c.is_ascii()).filter(goes_on) {
            at = self.classes.next(Class::BreakOrWide, at + character.len_utf8());
        }
        if at == start { self.text.ceil_char_boundary(start + 1) } else { at }
    }

    /// With whether the word has a digit.
    #[inline(always)]
    fn shape(&mut self, word: &str, start: usize, is_wide: bool) -> (Shape, bool) {
        if is_wide && word.bytes().all(|byte| byte.is_ascii_lowercase() || !byte.is_ascii()) {
            return (Shape::Plain, false);
        }
        let mut has = |class| self.classes.next(class, start) < start + word.len();
        let has_digit = has(Class::Digit) && (!is_wide || word.bytes().any(|byte| byte.is_ascii_digit()));
        let is_host = has(Class::Dot) && host(word).is_some();
        let is_date = || {
            word.len() >= 10 && matches!(word.as_bytes(), [b'1' | b'2', _, _, _, b'-' | b'/', _, _, b'-' | b'/', ..])
        };
        let is_number = || word.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b'.' | b':' | b'#' | b'%'));
        let shape = match () {
            () if has_digit && is_date() => Shape::Number,
            () if is_host || (has_digit && word.bytes().filter(u8::is_ascii_digit).count() >= 8) => Shape::Address,
            () if has_digit && is_number() => Shape::Number,
            () => Shape::Identifier,
        };
        (shape, has_digit)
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

/// Han, kana and Thai have no spaces; Korean has, but joins particles to its words.
pub fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// The host of a URL, an e-mail address or a bare domain, without `www.`.
pub fn host(word: &str) -> Option<&str> {
    #[rustfmt::skip]
    const FILES: [&str; 27] = [
        "md", "txt", "py", "js", "ts", "rs", "go", "json", "yaml", "yml", "toml", "csv", "pdf", "docx", "xlsx", "pptx",
        "html", "css", "png", "jpg", "sh", "log", "xml", "java", "tsx", "lock", "zip",
    ];
    let bytes = word.as_bytes();
    let parts = |lanes: Lanes| lanes.is(b':') | lanes.is(b'/') | lanes.is(b'#') | lanes.within(b'?', b'@');
    let (name, is_bare) = if position(bytes, 0, parts) == bytes.len() { (word, true) } else { authority(word) };
    let ending = &name[name.bytes().rposition(|byte| byte == b'.')? + 1..];
    let is_name = ending.len() >= 2
        && ending.bytes().all(|byte| byte.is_ascii_lowercase())
        && name.bytes().all(|byte| byte != b'_');
    let is_file = || is_bare && ending.len() <= 4 && FILES.contains(&ending);
    let is_number = || ending.starts_with(|c: char| c.is_ascii_digit()) && name.parse::<std::net::Ipv4Addr>().is_ok();
    ((is_name && !is_file()) || is_number()).then(|| name.strip_prefix("www.").unwrap_or(name))
}

/// What stands where a host would, and whether neither a scheme nor a user says that it is one.
fn authority(word: &str) -> (&str, bool) {
    let bytes = word.as_bytes();
    let scheme = bytes.windows(3).position(|three| three == b"://").map(|at| at + 3);
    let (mut start, mut port, mut end) = (scheme.unwrap_or(0), None, bytes.len());
    for (at, byte) in bytes.iter().enumerate().skip(start) {
        match byte {
            b'@' => (start, port) = (at + 1, None),
            b':' => port = port.or(Some(at)),
            b'/' | b'?' | b'#' => {
                end = at;
                break;
            }
            _ => {}
        }
    }
    (&word[start..port.unwrap_or(end)], start == 0)
}

/// The runs of two or more capitalised words and numbers in text that is not folded: `Old Mill Inn`, `48 Quarry Lane`.
pub fn names(text: &str, mut visit: impl FnMut(&str)) {
    let bytes = text.as_bytes();
    let opens = |at: usize| bytes.get(at).is_some_and(|byte| byte.is_ascii_uppercase() | byte.is_ascii_digit());
    let word_end = |at: usize| position(bytes, at, breaks);
    let is_gap = |first: Lanes, second| first.is(b' ') & capitals_and_digits(second);
    let mut at = 0;
    while let Some(gap) = Some(pair_position(bytes, at, is_gap)).filter(|gap| *gap < bytes.len()) {
        let first_end = gap - usize::from(bytes[..gap].ends_with(b","));
        let word = bytes[..first_end].iter().rev().take_while(|byte| !is_break(**byte)).count();
        let Some(start) = (first_end - word..first_end).find(|at| opens(*at)) else {
            at = gap + 1;
            continue;
        };
        at = first_end;
        while let Some(next) =
            [&b" "[..], b", "].iter().find(|gap| bytes[at..].starts_with(gap)).map(|gap| at + gap.len())
            && opens(next)
        {
            at = word_end(next);
        }
        if bytes[start..at].iter().any(u8::is_ascii_lowercase) {
            visit(&text[start..at]);
        }
    }
}
