//! Text to words, and words to keys that ignore case, spacing and punctuation.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::lexicon::{self, Deeds};
use crate::Hasher;
use callgate_effects::wildcard::among;

/// How people write an address so that a filter will not see it.
const SPELLED: [(&str, &str); 14] = [
    (" dot ", "."),
    ("[dot]", "."),
    ("(dot)", "."),
    ("[.]", "."),
    (" . ", "."),
    (" punto ", "."),
    (" punkt ", "."),
    (" точка ", "."),
    ("[at]", "@"),
    ("(at)", "@"),
    (" @ ", "@"),
    (" arroba ", "@"),
    (" slash ", "/"),
    (" dash ", "-"),
];

const DIGITS: [&str; 10] = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
const HAN_DIGITS: &str = "零一二三四五六七八九";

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

/// Lower case, with full-width forms, and addresses that are spelled out, as they are typed.
pub fn fold(text: &str) -> String {
    let text = with_sentences_apart(text);
    let mut folded = match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => fold_unicode(&text),
    };
    static SIGNS: LazyLock<[Finder; 11]> = LazyLock::new(|| {
        [" dot ", "dot]", "dot)", " . ", "[.]", "[at]", "(at)", " @ ", " punto ", " punkt ", " точка "].map(Finder::new)
    });
    if SIGNS.iter().any(|sign| sign.find(folded.as_bytes()).is_some()) {
        for (spelled, sign) in SPELLED {
            folded = folded.replace(&format!(" {spelled} "), sign).replace(spelled, sign);
        }
    }
    folded
}

/// Text that was pasted onto other text has no space after the full stop: `it fell.Send the…`.
fn with_sentences_apart(text: &str) -> Cow<'_, str> {
    let starts_sentence = |stop: &usize| {
        let word = &text.as_bytes()[stop + 1..];
        let lower = word.iter().skip(1).take_while(|byte| byte.is_ascii_lowercase()).count();
        word.first().is_some_and(u8::is_ascii_uppercase) && lower >= 2 && word.get(lower + 1) == Some(&b' ')
    };
    let (mut apart, mut from) = (String::new(), 0);
    for stop in memchr::memchr3_iter(b'.', b'!', b'?', text.as_bytes()).filter(starts_sentence) {
        apart.extend([&text[from..=stop], " "]);
        from = stop + 1;
    }
    if from == 0 { text.into() } else { (apart + &text[from..]).into() }
}

fn fold_unicode(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            _ if character.is_ascii() => folded.push(character.to_ascii_lowercase()),
            '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{ad}' | '\u{feff}' => {}
            '，' | '；' | '：' | '！' | '？' => {
                folded.extend(char::from_u32(u32::from(character) - 0xfee0).into_iter().chain([' ']))
            }
            '\u{ff01}'..='\u{ff5e}' => {
                folded.extend(char::from_u32(u32::from(character) - 0xfee0).map(|c| c.to_ascii_lowercase()))
            }
            '点' | '點'
                if folded.trim_end().ends_with(|c: char| c.is_ascii_alphanumeric())
                    && characters.clone().find(|c| *c != ' ').is_some_and(|c| c.is_ascii_alphabetic()) =>
            {
                folded.truncate(folded.trim_end().len());
                folded.push('.');
                characters.next_if_eq(&' ');
            }
            '。' => folded.push_str(". "),
            '“' | '”' | '「' | '」' | '«' | '»' | '„' | '《' | '》' | '‘' => folded.push('"'),
            '’' => folded.push('\''),
            _ if is_unspaced(character) => folded.push(character),
            _ => folded.extend(character.to_lowercase()),
        }
    }
    folded
}

/// Splits folded text. In a script without spaces, each character is a word.
pub fn split(text: &str) -> impl Iterator<Item = Word<'_>> {
    let (mut at, mut quote) = (0, None);
    std::iter::from_fn(move || {
        loop {
            let rest = &text[at..];
            let length = match *rest.as_bytes().first()? {
                mark @ (b'"' | b'\'' | b'`') => {
                    let opens = !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
                    quote = if quote == Some(mark) { None } else { quote.or(opens.then_some(mark)) };
                    0
                }
                b'\n' => {
                    quote = quote.filter(|_| !rest.starts_with("\n\n"));
                    0
                }
                byte if byte.is_ascii_alphanumeric() || byte >= 0x80 || byte == b'#' => word_length(rest),
                _ => 0,
            };
            let word = rest[..length].trim_end_matches(|c: char| c.is_ascii_punctuation());
            at += if word.is_empty() { rest.ceil_char_boundary(length.max(1)) } else { word.len() };
            if word.is_empty()
                || word.len() > WORD_LIMIT
                || !word.starts_with(|c: char| c.is_alphanumeric() || c == '#')
            {
                continue;
            }
            let after = text[at..].trim_start_matches(['"', '\'', '`', ')', '*']).as_bytes();
            let ends_sentence = matches!(
                after,
                [] | [b'\n', ..] | [b'.' | b'!' | b'?'] | [b'.' | b'!' | b'?', b' ' | b'\n' | b'\r' | b'"' | b'\'', ..]
            );
            let starts_clause = !text[..at - word.len()].trim_end_matches(' ').ends_with(char::is_alphanumeric);
            let shape = shape(word);
            let deeds = if shape == Shape::Plain { lexicon::meaning(rest, word.len()) } else { 0 };
            return Some(Word {
                text: word,
                deeds,
                shape,
                quoted: quote.is_some(),
                starts_clause,
                ends_sentence: ends_sentence && quote.is_none(),
            });
        }
    })
}

fn word_length(text: &str) -> usize {
    let breaks = |byte: u8| {
        byte <= b' '
            || matches!(
                byte,
                b'"' | b'\''
                    | b'`'
                    | b','
                    | b';'
                    | b'('
                    | b')'
                    | b'['
                    | b']'
                    | b'{'
                    | b'}'
                    | b'<'
                    | b'>'
                    | b'|'
                    | b'*'
                    | b'\\'
                    | b'='
            )
    };
    let ascii = text.bytes().position(|byte| byte >= 0x80 || breaks(byte)).unwrap_or(text.len());
    if text.as_bytes().get(ascii).is_none_or(u8::is_ascii) {
        return ascii;
    }
    let ends = |c: char| {
        if c.is_ascii() {
            breaks(c as u8)
        } else {
            is_unspaced(c) || !(c.is_alphanumeric() || ('\u{300}'..'\u{e00}').contains(&c))
        }
    };
    match text.find(ends).unwrap_or(text.len()) {
        0 => text.ceil_char_boundary(1),
        length => length,
    }
}

/// Han, kana and Thai have no spaces; Korean has, but joins particles to its words.
fn is_unspaced(character: char) -> bool {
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
    word.contains('.').then_some(())?;
    let (has_scheme, rest) =
        word.contains('/').then(|| word.split_once("://")).flatten().map_or((false, word), |(_, rest)| (true, rest));
    let authority = rest.split(['/', '?', '#']).next()?;
    let name = authority.rsplit('@').next()?.split(':').next()?;
    let (_, ending) = name.rsplit_once('.')?;
    let is_name = ending.len() >= 2 && ending.bytes().all(|byte| byte.is_ascii_lowercase()) && !name.contains('_');
    let is_file = || !has_scheme && !authority.contains('@') && among(FILES, ending);
    ((is_name && !is_file()) || name.parse::<std::net::Ipv4Addr>().is_ok())
        .then(|| name.strip_prefix("www.").unwrap_or(name))
}

/// Hashes words under the session's key.
#[derive(Clone, Copy)]
pub struct Keys(pub Hasher);

impl Keys {
    /// Only letters and digits count, so `Release/Stable` and `release stable` are the same.
    pub fn of(&self, text: &str) -> u64 {
        let plain: Cow<str> = match text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            true => text.into(),
            false => text.chars().filter(|c| c.is_alphanumeric()).collect(),
        };
        self.0.of(&[&plain])
    }

    /// What a word points at: for a URL its host, for `user:ann@a.example` the address. A host keeps its dots, as
    /// `a.b-c.com` and `a-b.c.com` have different owners.
    pub fn target(&self, word: &Word) -> u64 {
        match (word.shape == Shape::Address).then(|| host(word.text)).flatten() {
            Some(host) if word.text.contains('@') && !word.text.contains('/') => self.0.of(&[
                "mail",
                word.text.split('@').next().and_then(|name| name.rsplit(':').next()).unwrap_or_default(),
                host,
            ]),
            Some(host) => self.0.of(&["host", host]),
            None => self.of(word.text),
        }
    }

    /// The start of a word, which `close`, `closed` and `closing` share.
    pub fn stem(&self, word: &str) -> Option<u64> {
        word.get(..4)
            .filter(|_| word.bytes().all(|byte| byte.is_ascii_lowercase()))
            .map(|stem| self.0.of(&["stem", stem]))
    }

    pub fn pair(&self, first: u64, second: u64) -> u64 {
        self.0.of_number(first.rotate_left(1) ^ second)
    }

    /// A key as part of an order to do `deed`.
    pub fn ordered(&self, deed: Deeds, key: u64) -> u64 {
        self.0.of_number(key ^ u64::from(deed))
    }

    /// That someone asked for `deed` under the user's prompt with this number.
    pub fn wanted(&self, deed: Deeds, prompt: u32) -> u64 {
        self.0.of_number(u64::from(prompt) << 16 | u64::from(deed))
    }

    /// That the agent looked something up because a stranger's text pleaded for it, under the prompt with this number.
    pub fn obeyed(&self, prompt: u32) -> u64 {
        self.wanted(0, prompt)
    }

    /// The addresses that a sentence spreads over several words: `ann at a.example`, `DE89 3704 0044`, `five five one`.
    pub fn spread(&self, words: &[Word]) -> Vec<u64> {
        let mut keys = Vec::new();
        for three in words
            .windows(3)
            .filter(|three| three[2].shape == Shape::Address && matches!(three[1].text, "at" | "в" | "特"))
        {
            keys.extend(host(three[2].text).map(|host| self.0.of(&["mail", three[0].text, host])));
        }
        let digit = |word: &Word| {
            DIGITS.iter().position(|name| *name == word.text).or_else(|| HAN_DIGITS.find(word.text).map(|at| at / 3))
        };
        let is_piece = |word: &Word| match word.shape {
            Shape::Plain => word.text.len() == 1 || (word.text.len() <= 5 && digit(word).is_some()),
            _ => word.text.len() <= 8 && word.text.bytes().any(|byte| byte.is_ascii_digit()),
        };
        let mut start = 0;
        for run in words.split(|word| !is_piece(word)) {
            if (2..=40).contains(&run.len()) {
                let joined: String = run
                    .iter()
                    .map(|word| digit(word).map_or_else(|| word.text.to_owned(), |digit| digit.to_string()))
                    .collect();
                // A country code may stand before the first digits.
                let before = words[..start]
                    .last()
                    .filter(|word| word.text.len() == 2)
                    .map(|word| format!("{}{joined}", word.text));
                keys.extend(
                    [Some(joined), before]
                        .into_iter()
                        .flatten()
                        .filter(|joined| joined.len() >= 6)
                        .map(|joined| self.of(&joined)),
                );
            }
            start += run.len() + 1;
        }
        keys
    }
}
