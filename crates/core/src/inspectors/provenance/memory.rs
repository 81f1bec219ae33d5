//! The marks that one event adds, within its budgets.

use super::dates::dates;
use super::keys::Keys;
use super::words::{Shape, Word};
use crate::Subject;
use crate::marks::Mark;

/// Marks for addresses, and for everything else. Addresses have a budget of their own, so that no amount of filler
/// pushes them out.
const ADDRESS_BUDGET: usize = 100_000;
pub const WORD_BUDGET: usize = 30_000;

const LATEST: usize = 512;

pub struct Memory<'m> {
    pub keys: Keys,
    pub marks: Vec<(u64, Mark)>,
    /// The number of this result, and of the prompt that it comes under.
    pub note: u16,
    pub prompt: u32,
    /// Values that the call took from a stranger's text: its result must not launder them.
    pub echoes: &'m [u64],
    pub saw_prose: bool,
    /// Marks that were just made. Text repeats its words, and each mark costs a write.
    latest: [u64; LATEST],
    /// What is left of the budgets.
    pub addresses: usize,
    pub words: usize,
}

impl<'m> Memory<'m> {
    pub fn new(subject: &Subject<'m>) -> Self {
        Self {
            keys: Keys(subject.hasher),
            marks: Vec::new(),
            note: subject.result_number(),
            prompt: subject.session.prompts,
            echoes: subject.call.map_or(&[], |call| &call.vouched),
            saw_prose: false,
            latest: [0; LATEST],
            addresses: ADDRESS_BUDGET,
            words: WORD_BUDGET,
        }
    }

    /// Starts the budgets afresh, so that no number of fields leaves free text unread.
    pub fn renew(&mut self) {
        (self.addresses, self.words) = (ADDRESS_BUDGET, WORD_BUDGET);
    }

    /// Another with half of the words that are left. Each can still mark all the addresses.
    pub fn share(&mut self) -> Self {
        self.words /= 2;
        Self { marks: Vec::new(), ..*self }
    }

    /// Marks every word, every two that follow one another, and the addresses and dates among them.
    pub fn whole(&mut self, words: &[Word], flags: u8) {
        let mut previous = None;
        for word in words {
            let key = self.keys.target(word);
            self.mark(key, flags, word.shape);
            if let Some(previous) = previous.replace(key) {
                self.mark(self.keys.pair(previous, key), flags, Shape::Plain);
            }
            if let Some(stem) = self.keys.stem(word.text).filter(|_| flags == Mark::USER) {
                self.mark(stem, flags, Shape::Plain);
            }
            // The user's `acme/site#12` names `acme/site`, `site` and `12` too.
            if flags == Mark::USER && word.shape != Shape::Plain {
                let parts = word.text.split('#').chain(word.text.split(['/', '#', ':', '@', '-', '_']));
                parts.for_each(|part| self.mark(self.keys.of(part), flags, Shape::Plain));
            }
        }
        self.keys.spread(words).into_iter().for_each(|key| self.mark(key, flags, Shape::Address));
        dates(words).into_iter().for_each(|date| self.mark(self.keys.date(date), flags, Shape::Plain));
    }

    pub fn mark_word(&mut self, word: &Word, flags: u8) {
        if (if word.shape == Shape::Address { self.addresses } else { self.words }) > 0 {
            self.mark(self.keys.target(word), flags, word.shape);
        }
    }

    pub fn mark(&mut self, key: u64, flags: u8, shape: Shape) {
        let budget = if shape == Shape::Address || flags == Mark::USER { &mut self.addresses } else { &mut self.words };
        let is_repeat = std::mem::replace(&mut self.latest[key as usize % LATEST], key ^ u64::from(flags))
            == key ^ u64::from(flags);
        if *budget > 0 && !is_repeat && !(flags == Mark::FIELD && self.echoes.contains(&key)) {
            *budget -= 1;
            self.marks.push((key, Mark { flags, note: if flags == Mark::FIELD { 0 } else { self.note } }));
        }
    }
}
