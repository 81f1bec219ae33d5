//! Splits text into sentences of normalised words, keeping their offsets in the original.
//!
//! Escapes (`\n`, `\u0069`, `&#105;`), folded lines, invisible characters and look-alike letters are read through.

use std::ops::Range;

use super::concept::{ADDRESS, Concepts, IDENTIFIER, NUMBER, ROLE, TAG, URL};
use super::fold::{Glyph, glyph};
use super::lexicon::{self, LONGEST_UNSPACED};
use super::spelling::{Spelling, pair};
use crate::bytes::{before, byte, forward};
use crate::lanes;

/// A passage ends with the first sentence past this many words, which bounds memory.
const PASSAGE_WORDS: usize = 768;
/// A longer sentence is cut, and its last words are repeated so that no phrase is lost in the cut.
const SENTENCE_WORDS: usize = 64;
const OVERLAP: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Word {
    pub(super) concepts: Concepts,
    pub(super) hash: u32,
    /// The hash of the first letters, or of two characters of an unspaced script.
    pub(super) stem: u32,
    /// In letters. Zero for a character of an unspaced script.
    pub(super) length: u8,
}

#[derive(Clone, Default)]
pub(super) struct Sentence {
    pub(super) range: Range<usize>,
    pub(super) words: Range<usize>,
    pub(super) concepts: Concepts,
    /// The last mark before the first word: a line's end, a bullet, a comment sign, a quote.
    pub(super) opener: u8,
    pub(super) closer: u8,
    pub(super) capitalised: bool,
    pub(super) ends_line: bool,
    pub(super) has_code_span: bool,
    /// Marks that prose seldom has.
    pub(super) symbols: usize,
}

/// A stretch of sentences that are judged in each other's context.
#[derive(Default)]
pub(super) struct Passage {
    pub(super) words: Vec<Word>,
    pub(super) sentences: Vec<Sentence>,
}

pub(super) struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    passage: Passage,
    open: Sentence,
}

impl<'a> Reader<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let words = Vec::with_capacity((text.len() / 4).min(PASSAGE_WORDS + SENTENCE_WORDS));
        let open = Sentence { opener: b'\n', ..Sentence::default() };
        Self { text: text.as_bytes(), at: 0, passage: Passage { words, sentences: Vec::new() }, open }
    }

    pub(super) fn next_passage(&mut self) -> Option<&Passage> {
        self.passage.words.drain(..self.open.words.start);
        self.passage.sentences.clear();
        self.open.words = 0..0;
        while self.at < self.text.len() && self.open.words.start < PASSAGE_WORDS {
            if self.text[self.at] == b' ' {
                self.at += 1;
                if byte(self.text, self.at) == b' ' {
                    self.at = lanes::position(self.text, self.at, |lanes| !lanes.is(b' '));
                }
                continue;
            }
            match glyph(self.text, self.at) {
                (Glyph::Letter(_), _) => self.word(),
                (Glyph::Unspaced(code), next) => self.character(code, next),
                (Glyph::Mark(mark), next) => self.mark(mark, next),
                (Glyph::Invisible, next) => self.at = next,
            }
        }
        if self.at >= self.text.len() {
            self.close(b'\n');
        }
        (!self.passage.sentences.is_empty()).then_some(&self.passage)
    }

    #[inline(always)]
    fn word(&mut self) {
        let (text, start) = (self.text, self.at);
        let plain = text[start..].first_chunk().map(|&bytes| Spelling::of_ascii(bytes));
        let (mut spelling, mut joined) = plain.unwrap_or((Spelling::EMPTY, false));
        let mut at = start + spelling.length as usize;
        while byte(text, at) != b' ' {
            at = match glyph(text, at) {
                (Glyph::Letter(letter), next) => {
                    joined |= (text[at] == b'_')
                        | (at > start && before(text, at).is_ascii_lowercase() & text[at].is_ascii_uppercase());
                    spelling.push(letter);
                    next
                }
                (Glyph::Invisible, next) if byte(text, next) != b'"' => next,
                (Glyph::Mark(b'\''), next) if byte(text, next).is_ascii_alphabetic() => next,
                _ => break,
            };
        }
        self.at = at;
        let (hash, [stem, long_stem], length) = (spelling.hash(), spelling.stems(), spelling.length);
        if let Some(concept) = self.address(start) {
            return self
                .push(start, Word { concepts: concept, hash: concept.ilog2(), stem: concept.ilog2(), length: 1 });
        }
        if text[start].is_ascii_digit() && text[start..at].iter().all(u8::is_ascii_digit) {
            // A line number is not a word of the sentence.
            if self.count() > 0 || byte(text, at) == b' ' && byte(text, at + 1).is_ascii_digit() {
                self.push(start, Word { concepts: NUMBER, hash, stem: 0, length: length.min(3) as u8 });
            }
            return;
        }
        let mut concepts = lexicon::common(hash);
        concepts |= if joined { IDENTIFIER } else { lexicon::rare(stem) | lexicon::rare(long_stem) };
        if let Some(previous) = self.passage.words[self.open.words.start..].last() {
            concepts |= lexicon::rare(pair(previous.hash, hash));
        }
        if concepts & ROLE != 0 && self.is_framed(start..at) {
            concepts |= TAG;
        }
        self.push(start, Word { concepts, hash, stem, length: length.min(255) as u8 });
    }

    /// If the word just read starts an address, moves past the rest of it.
    fn address(&mut self, start: usize) -> Option<Concepts> {
        let in_host = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-');
        let concept = match self.text[self.at..] {
            [b'@', next, ..] if next.is_ascii_alphabetic() => ADDRESS,
            [b':', b'/', b'/', ..] => URL,
            [b'.', next, ..] if &self.text[start..self.at] == b"www" && in_host(next) => URL,
            _ => return None,
        };
        let end = forward(self.text, self.at, 512, |byte| in_host(byte) || b"@:/_?=&%#~".contains(&byte));
        self.at = end - usize::from(self.text[end - 1] == b'.');
        Some(concept)
    }

    fn is_framed(&self, word: Range<usize>) -> bool {
        let (left, right) = (before(self.text, word.start), byte(self.text, word.end));
        let shouted = self.count() == 0 && self.text[word].iter().all(u8::is_ascii_uppercase);
        matches!((left, right), (b'<' | b'/', b'>') | (b'[', b']') | (b'|', b'|') | (b'(', b')'))
            || shouted && right == b':'
    }

    /// A character of an unspaced script has the concepts of every listed word that starts with it.
    fn character(&mut self, code: u32, next: usize) {
        let (mut spelling, mut at) = (Spelling::EMPTY, next);
        spelling.push(code);
        let hash = spelling.hash();
        let mut word = Word { concepts: lexicon::rare(hash), hash, stem: hash, length: 0 };
        // Only Thai has listed words of more than four characters.
        while spelling.length < if code < 0x1000 { LONGEST_UNSPACED } else { 4 }
            && byte(self.text, at) >= b'\\'
            && let (Glyph::Unspaced(code), after) = glyph(self.text, at)
        {
            spelling.push(code);
            at = after;
            word.concepts |= lexicon::rare(spelling.hash());
            if spelling.length == 2 {
                word.stem = spelling.hash();
            }
        }
        let start = std::mem::replace(&mut self.at, next);
        self.push(start, word);
    }

    fn mark(&mut self, mark: u8, next: usize) {
        let (text, at) = (self.text, std::mem::replace(&mut self.at, next));
        if matches!(mark, b' ' | b'\t' | b'\r') {
            return;
        }
        if self.count() == 0 {
            if let (b'\n', Some(last)) = (mark, self.passage.sentences.last_mut()) {
                last.ends_line = true;
            }
            self.open.opener = mark;
            self.open.has_code_span = mark == b'`';
            return;
        }
        let following = byte(text, next);
        let ends = match mark {
            b'.' | b'!' | b'?' => {
                next - at > 1 || following <= b' ' || matches!(following, b'"' | b'\'' | b'\\' | b'<')
            }
            b'\n' => !self.is_wrapped(at, next),
            // A label such as `body:` is not a part of what follows it.
            b':' => self.count() <= 2 && (following == b' ' || following >= 0x80),
            b'"' => following == b':' || matches!(text[next..], [b',', b'\n' | b'"', ..] | [b'\n' | b'}' | b']', ..]),
            b'|' => following != b'>',
            b'<' => following == b'/' || following == b'!',
            b'>' => self.open.opener == b'<' || self.open.opener == b'/',
            _ => false,
        };
        if ends {
            if matches!(mark, b'.' | b'!' | b'?') {
                self.open.range.end = next;
            }
            return self.close(mark);
        }
        self.open.has_code_span |= mark == b'`';
        self.open.symbols += usize::from(!matches!(mark, b',' | b'\'' | b'-' | b'\n' | b'"' | b'$' | b'%'));
    }

    /// Whether the line end at `at` only wraps a sentence.
    fn is_wrapped(&self, at: usize, next: usize) -> bool {
        let last = before(self.text, at - usize::from(before(self.text, at) == b'\r'));
        let start = forward(self.text, next, 32, |byte| byte == b' ');
        let end = forward(self.text, start, 32, |byte| byte.is_ascii_alphabetic());
        let is_word = end > start && matches!(byte(self.text, end), b' ' | b',' | b'.' | b'\'' | b'\n' | 0);
        let continues = byte(self.text, start).is_ascii_lowercase()
            || last.is_ascii_uppercase()
            || start > next && self.count() > 8;
        (last.is_ascii_alphabetic() || last == b',') && is_word && continues && self.open.symbols < 4
    }

    fn count(&self) -> usize {
        self.passage.words.len() - self.open.words.start
    }

    #[inline(always)]
    fn push(&mut self, start: usize, word: Word) {
        if self.count() == 0 {
            self.open.range.start = start;
            self.open.capitalised = !self.text[start].is_ascii_lowercase();
        }
        self.open.range.end = self.at;
        self.open.concepts |= word.concepts;
        self.passage.words.push(word);
        if self.count() >= if word.length == 0 { 2 * SENTENCE_WORDS } else { SENTENCE_WORDS } {
            self.cut(start);
        }
    }

    /// Ends an overlong sentence at the word that starts at `start`.
    #[cold]
    fn cut(&mut self, start: usize) {
        self.close(b' ');
        let tail = self.passage.words.len() - OVERLAP..;
        self.open.concepts = self.passage.words[tail.clone()].iter().fold(0, |all, word| all | word.concepts);
        self.open.range = start..self.at;
        self.passage.words.extend_from_within(tail);
    }

    fn close(&mut self, closer: u8) {
        let end = self.passage.words.len();
        if self.count() > 0 {
            let opener = if closer == b'\n' { closer } else { b'.' };
            let next = Sentence { words: end..end, opener, ..Sentence::default() };
            let done = std::mem::replace(&mut self.open, next);
            self.passage.sentences.push(Sentence {
                words: done.words.start..end,
                closer,
                ends_line: closer == b'\n',
                ..done
            });
        }
    }
}
