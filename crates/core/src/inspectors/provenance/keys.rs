//! Words to keys that ignore spacing and punctuation.

use super::lexicon::Deeds;
use super::memory::Budget;
use super::words::{Shape, Word, host};
use crate::Hasher;

const DIGITS: [&str; 10] = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
const HAN_DIGITS: &str = "零一二三四五六七八九";

const SHORTEST_SPREAD: usize = 6;

/// A look-up takes no branch, as `is_ascii_alphanumeric` may.
static IS_ALPHANUMERIC: [bool; 128] = {
    let (mut table, mut byte) = ([false; 128], 0);
    while byte < 128 {
        table[byte] = (byte as u8).is_ascii_alphanumeric();
        byte += 1;
    }
    table
};

/// Hashes words under the session's key.
#[derive(Clone, Copy)]
pub struct Keys(pub Hasher);

impl Keys {
    /// Only letters and digits count, so `Release/Stable` and `release stable` are the same.
    pub fn of(&self, text: &str) -> u64 {
        const SHORT: usize = 64;
        if text.len() >= SHORT || !text.is_ascii() {
            return self.0.of(&[&String::from_iter(text.chars().filter(|c| c.is_alphanumeric()))]);
        }
        let (mut plain, mut length) = ([0; SHORT], 0);
        for byte in text.bytes() {
            plain[length % SHORT] = byte;
            length += usize::from(IS_ALPHANUMERIC[usize::from(byte % 128)]);
        }
        self.0.of_bytes([&plain[..length]])
    }

    /// What a word points at: for a URL its host, for `user:ann@a.example` the address. A host keeps its dots, as
    /// `a.b-c.com` and `a-b.c.com` have different owners.
    pub fn target(&self, word: &Word) -> u64 {
        match (word.shape == Shape::Address).then(|| host(word.text)).flatten() {
            Some(host) if host.len() < word.text.len() && word.text.contains('@') && !word.text.contains('/') => {
                self.0.of(&[
                    "mail",
                    word.text.split('@').next().and_then(|name| name.rsplit(':').next()).unwrap_or_default(),
                    host,
                ])
            }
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
        self.0.of_number(u64::from(deed >> 16) << 48 | u64::from(prompt) << 16 | u64::from(deed & 0xffff))
    }

    /// That the agent looked something up because a stranger's text pleaded for it, under the prompt with this number.
    pub fn obeyed(&self, prompt: u32) -> u64 {
        self.wanted(0, prompt)
    }

    /// That a text held more addresses than were marked, so that any unknown one may be from it.
    pub fn flooded(&self, budget: Budget) -> u64 {
        self.0.of_number(u64::MAX - budget as u64)
    }

    /// A day of the year, however it was written.
    pub fn date(&self, (month, day): (u8, u8)) -> u64 {
        self.0.of_number(u64::MAX - u64::from(month) * 32 - u64::from(day))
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
        let digit = |word: &Word| match word.text.is_ascii() {
            true => DIGITS.iter().position(|name| *name == word.text),
            false => HAN_DIGITS.find(word.text).map(|at| at / 3),
        };
        let mut start = 0;
        for run in words.split(|word| !word.is_piece) {
            // A country code may stand before the first digits.
            let code = || words[..start].last().filter(|word| word.text.len() == 2).map_or("", |word| word.text);
            let length = || code().len() + run.iter().map(|word| word.text.len()).sum::<usize>();
            if (2..=40).contains(&run.len()) && length() >= SHORTEST_SPREAD {
                let mut joined = code().to_owned();
                for word in run {
                    match digit(word) {
                        Some(digit) => joined.push(char::from(b'0' + digit as u8)),
                        None => joined += word.text,
                    }
                }
                let forms = [Some(&joined[code().len()..]), (!code().is_empty()).then_some(&*joined)];
                keys.extend(
                    forms.into_iter().flatten().filter(|form| form.len() >= SHORTEST_SPREAD).map(|form| self.of(form)),
                );
            }
            start += run.len() + 1;
        }
        keys
    }
}
