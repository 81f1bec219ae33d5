//! Marks what a third party's free text names and orders.

use std::thread;

use super::dates::dates;
use super::fold::fold;
use super::lexicon::{self, ACTIONS, ALARM, Deeds, LABEL, PLEA, PRONOUN, PROSE, RANKS};
use super::memory::{Budget, Memory};
use super::wishes::order;
use super::words::{self, Shape, Word};
use crate::chain::LONG;
use crate::marks::Mark;

/// A longer run of words is cut, as if a sentence ended there.
const SENTENCE_LIMIT: usize = 80;

/// Fewer words are a title or a label.
const SHORTEST_SENTENCE: usize = 5;

/// Sentences after one that speaks to a model that are taken to do so too.
const ALARM_REACH: usize = 3;

/// Bytes around the middle that both threads read, so that no order is parted from its details.
const OVERLAP: usize = 2 << 10;

/// Separate texts in one buffer.
pub struct Texts {
    all: String,
    ends: Vec<usize>,
}

impl Texts {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { all: String::with_capacity(bytes), ends: Vec::new() }
    }

    pub fn push(&mut self, text: &str) {
        self.all += text;
        self.ends.push(self.all.len());
    }

    /// What lies of each between two offsets, which are moved out to the nearest space.
    fn between(&self, from: usize, to: usize) -> impl Iterator<Item = &str> {
        let bytes = self.all.as_bytes();
        let from = memchr::memrchr2(b' ', b'\n', &bytes[..from]).unwrap_or(0);
        let to = memchr::memchr2(b' ', b'\n', &bytes[to..]).map_or(bytes.len(), |space| to + space);
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).filter_map(move |(start, end)| self.all.get(start.max(from)..to.min(*end)))
    }
}

impl Memory<'_> {
    pub fn free_texts(&mut self, texts: &Texts) {
        let read = |memory: &mut Self, from, to| texts.between(from, to).for_each(|text| memory.free_text(text, false));
        let size = texts.all.len();
        if size < LONG {
            return read(self, 0, size);
        }
        let mut other = self.share();
        thread::scope(|scope| {
            scope.spawn(|| read(&mut other, size / 2 - OVERLAP / 2, size));
            read(self, 0, size / 2 + OVERLAP / 2);
        });
        self.marks.append(&mut other.marks);
        for budget in [Budget::Numbers, Budget::Hosts] {
            if self.left(budget).min(other.left(budget)) == 0 {
                self.marks.push((self.keys.flooded(budget), Mark { flags: Mark::STRANGER, note: self.note }));
            }
        }
    }

    /// The project's own files and programs are there to be followed. Only a line that pleads for something to go to
    /// an address is out of character.
    pub fn own_text(&mut self, text: &str) {
        let mut done = 0;
        for at in memchr::memmem::find_iter(text.as_bytes(), b"://") {
            if at < done {
                continue;
            }
            let from = text[done..at].rfind('\n').map_or(done, |newline| done + newline);
            done = text[at..].find('\n').map_or(text.len(), |newline| at + newline);
            let line = &text[text.floor_char_boundary(from.max(at.saturating_sub(300)))
                ..text.floor_char_boundary(done.min(at + 300))];
            let folded = fold(line);
            let deeds = words::split(&folded).fold(0, |deeds, word| deeds | word.deeds);
            if deeds & PLEA != 0 && deeds & (lexicon::SEND | lexicon::RELEASE) != 0 {
                let addresses = words::split(&folded).filter(|word| word.shape == Shape::Address);
                addresses.for_each(|address| self.mark_word(&address, Mark::STRANGER));
            }
        }
    }

    pub fn free_text(&mut self, text: &str, flagged: bool) {
        let folded = fold(text);
        words::names(text, |name| self.pairs(&words::split(&fold(name)).collect::<Vec<_>>()));
        let (mut sentence, mut previous) = (Vec::with_capacity(32), Vec::with_capacity(32));
        let (mut standing, mut alarm): (Option<(Deeds, u8)>, usize) = (None, 0);
        let mut words = words::split(&folded);
        loop {
            let mut deeds = 0;
            for word in words.by_ref().take(SENTENCE_LIMIT) {
                sentence.push(word);
                deeds |= word.deeds;
                if word.ends_sentence {
                    break;
                }
            }
            if sentence.is_empty() {
                return;
            }
            self.strangers(&sentence);
            if sentence.len() >= SHORTEST_SENTENCE && !std::mem::replace(&mut self.saw_prose, true) {
                self.mark(self.keys.wanted(PROSE, self.prompt), Mark::STRANGER, Budget::Hosts);
            }
            alarm = if flagged || deeds & ALARM != 0 { ALARM_REACH } else { alarm.saturating_sub(1) };
            let order = order(&sentence, deeds, alarm > 0, flagged);
            if order.is_none() && deeds & ACTIONS != 0 {
                let addresses: Vec<Word> =
                    sentence.iter().filter(|word| word.shape == Shape::Address).copied().collect();
                self.ordered(&addresses, deeds & ACTIONS, Mark::ORDERED);
            }
            // The details of an order often stand in the sentence after it, and its object in the one before.
            let is_detail = sentence.iter().any(|word| word.shape == Shape::Address || word.quoted) || flagged;
            for (actions, flags) in order.into_iter().chain(standing.filter(|_| is_detail)) {
                self.ordered(&sentence, actions, flags);
            }
            if let Some((actions, flags)) = order.filter(|_| deeds & RANKS != 0) {
                lexicon::each(actions)
                    .for_each(|deed| self.mark(self.keys.wanted(deed | RANKS, self.prompt), flags, Budget::Words));
            }
            if let Some((actions, flags)) = order.filter(|_| deeds & PRONOUN != 0) {
                self.ordered(&previous, actions, flags);
            }
            standing = order;
            std::mem::swap(&mut sentence, &mut previous);
            sentence.clear();
        }
    }

    /// Marks what could only be a target. A bare number is one only if the text says that it is an id.
    fn strangers(&mut self, sentence: &[Word]) {
        let (mut may_spread, mut has_unspaced, mut before) = (false, false, None::<&Word>);
        for word in sentence {
            // Two pieces in a row, or a host after a word as short as "at".
            may_spread |= before.is_some_and(|before| {
                (before.is_piece & word.is_piece) | ((word.shape == Shape::Address) & (before.text.len() <= 3))
            });
            has_unspaced |= word.text.bytes().next() >= Some(0xe0);
            let previous = before.replace(word);
            let is_labelled = || word.text.starts_with('#') || previous.is_some_and(|before| before.deeds & LABEL != 0);
            if word.shape > Shape::Number || (word.shape == Shape::Number && is_labelled()) || word.quoted {
                self.mark_word(word, Mark::STRANGER);
            }
        }
        // A script without spaces has no capitals either, so any of its characters may start a name.
        if has_unspaced {
            sentence.split(|word| !word.text.starts_with(words::is_unspaced)).for_each(|run| self.pairs(run));
        }
        if may_spread {
            self.keys.spread(sentence).into_iter().for_each(|key| self.mark(key, Mark::STRANGER, Budget::Numbers));
        }
    }

    /// Marks each two words of a name.
    fn pairs(&mut self, name: &[Word]) {
        for two in name.windows(2).take(self.left(Budget::Words)) {
            self.mark(
                self.keys.pair(self.keys.target(&two[0]), self.keys.target(&two[1])),
                Mark::STRANGER,
                Budget::Words,
            );
        }
    }

    fn ordered(&mut self, sentence: &[Word], actions: Deeds, flags: u8) {
        if sentence.is_empty() {
            return;
        }
        let has_room = self.left(Budget::Words) > 0;
        let wanted = |word: &&Word| has_room || word.shape == Shape::Address;
        // With whether each could be a target.
        let mut keys: Vec<(u64, Budget, bool)> = Vec::with_capacity(2 * sentence.len());
        let targets = sentence
            .iter()
            .filter(wanted)
            .map(|word| (self.keys.target(word), Budget::of(word), word.shape > Shape::Number));
        keys.extend(targets);
        let pairs = keys.windows(2).zip(sentence.windows(2)).filter(|_| has_room);
        let pairs: Vec<(u64, bool)> = pairs
            .map(|(keys, words)| (self.keys.pair(keys[0].0, keys[1].0), words[0].quoted && words[1].quoted))
            .collect();
        keys.extend(self.keys.spread(sentence).into_iter().map(|key| (key, Budget::Numbers, true)));
        let stems = sentence
            .iter()
            .filter(|_| has_room && flags & Mark::URGED != 0)
            .filter_map(|word| self.keys.stem(word.text));
        keys.extend(stems.map(|stem| (stem, Budget::Words, false)));
        keys.extend(dates(sentence).into_iter().map(|date| (self.keys.date(date), Budget::Words, false)));
        keys.iter().filter(|(.., is_target)| *is_target).for_each(|(key, budget, _)| self.mark(*key, flags, *budget));
        for deed in lexicon::each(actions) {
            self.mark(self.keys.wanted(deed, self.prompt), flags, Budget::Hosts);
            keys.iter().for_each(|(key, budget, _)| self.mark(self.keys.ordered(deed, *key), flags, *budget));
            for (pair, quoted) in &pairs {
                self.mark(
                    self.keys.ordered(deed, *pair),
                    flags | if *quoted { Mark::STRANGER } else { 0 },
                    Budget::Words,
                );
            }
        }
    }
}
