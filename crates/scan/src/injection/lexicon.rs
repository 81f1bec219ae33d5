//! Looks up the concepts of a word, in a cuckoo hash table that is built at compile time.

use std::hint::select_unpredictable;

use super::concept::Concepts;
use super::fold::{Glyph, decode, fold};
use super::spelling::{Spelling, pair};
use super::words::WORDS;

/// Words of unspaced scripts are known by this many characters.
pub(super) const LONGEST_UNSPACED: u32 = 6;

/// Must stay above twice the number of words, or building the table does not end.
const SLOTS: usize = 4096;

struct Table {
    /// One bit for each key, which rules out most others at a glance.
    present: [u8; 8192],
    keys: [u32; SLOTS],
    concepts: [Concepts; SLOTS],
}

/// The concepts of a whole word. About half of all words have some, so a branch would often be mispredicted.
#[inline(always)]
pub(super) fn common(key: u32) -> Concepts {
    let [first, second] = slots(key);
    let slot = select_unpredictable(TABLE.keys[first] == key, first, second);
    select_unpredictable(TABLE.keys[slot] == key, TABLE.concepts[slot], 0)
}

/// The concepts of a stem, a pair of words or a run of characters, which seldom have any.
#[inline(always)]
pub(super) fn rare(key: u32) -> Concepts {
    let (byte, bit) = presence(key);
    if TABLE.present[byte] & bit == 0 { 0 } else { common(key) }
}

const fn presence(key: u32) -> (usize, u8) {
    (key as usize >> 19, 1 << (key >> 16 & 7))
}

const fn slots(key: u32) -> [usize; 2] {
    [(key >> 20) as usize % SLOTS, (key >> 6) as usize % SLOTS]
}

impl Table {
    const fn insert(&mut self, mut key: u32, mut concepts: Concepts) {
        let ((byte, bit), [first, second]) = (presence(key), slots(key));
        self.present[byte] |= bit;
        let mut slot = if self.keys[second] == key { second } else { first };
        while self.keys[slot] != key && self.keys[slot] != 0 {
            std::mem::swap(&mut key, &mut self.keys[slot]);
            std::mem::swap(&mut concepts, &mut self.concepts[slot]);
            slot ^= slots(key)[0] ^ slots(key)[1];
        }
        self.keys[slot] = key;
        self.concepts[slot] |= concepts;
    }
}

/// The key of the entry that starts at `at`, and the offset after it.
const fn entry(words: &[u8], mut at: usize) -> (u32, usize) {
    let (mut spelling, mut first, mut is_stem) = (Spelling::EMPTY, None, false);
    while at < words.len() && words[at] != b' ' {
        let (code, size) = decode(words, at);
        match fold(code) {
            Glyph::Mark(b'+') => (first, spelling) = (Some(spelling.hash()), Spelling::EMPTY),
            Glyph::Mark(b'*') => is_stem = true,
            Glyph::Unspaced(_) if spelling.length == LONGEST_UNSPACED => {}
            Glyph::Letter(letter) | Glyph::Unspaced(letter) => spelling.push(letter),
            _ => {}
        }
        at += size;
    }
    let key = if is_stem { spelling.longest_stem() } else { spelling.hash() };
    (if let Some(first) = first { pair(first, key) } else { key }, at + 1)
}

static TABLE: Table = {
    let mut table = Table { present: [0; 8192], keys: [0; SLOTS], concepts: [0; SLOTS] };
    let mut rows = WORDS;
    while let [(concept, words), rest @ ..] = rows {
        let mut at = 0;
        while at < words.len() {
            let (key, next) = entry(words.as_bytes(), at);
            table.insert(key, *concept);
            at = next;
        }
        rows = rest;
    }
    table
};
