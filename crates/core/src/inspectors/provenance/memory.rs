//! The marks that one event adds, within its budgets.

use super::dates::dates;
use super::keys::Keys;
use super::words::{Shape, Word};
use crate::Subject;
use crate::marks::Mark;

/// Each kind of mark has a budget of its own, so that no amount of filler pushes out an address.
#[derive(Clone, Copy, PartialEq)]
pub enum Budget {
    Words,
    /// Accounts and telephones, and the ids that look like them.
    Numbers,
    /// Hosts and mailboxes, and the few marks that must never be left out.
    Hosts,
}

pub const WORD_BUDGET: usize = 30_000;
const BUDGETS: [usize; 3] = [WORD_BUDGET, 100_000, 100_000];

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
    left: [usize; 3],
}

impl Budget {
    pub fn of(word: &Word) -> Self {
        match word.shape {
            Shape::Address if word.text.bytes().rev().any(|byte| byte == b'.') => Self::Hosts,
            Shape::Address => Self::Numbers,
            _ => Self::Words,
        }
    }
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
            left: BUDGETS,
        }
    }

    /// Starts the budgets afresh, so that no number of fields leaves free text unread.
    pub fn renew(&mut self) {
        self.left = BUDGETS;
    }

    pub fn left(&self, budget: Budget) -> usize {
        self.left[budget as usize]
    }

    /// Another with half of the words that are left. Each can still mark all the addresses.
    pub fn share(&mut self) -> Self {
        self.left[Budget::Words as usize] /= 2;
        Self { marks: Vec::new(), ..*self }
    }

    /// Marks every word, every two that follow one another, and the addresses and dates among them.
    pub fn whole(&mut self, words: &[Word], flags: u8) {
        let mut previous = None;
        for word in words {
            let key = self.keys.target(word);
            self.mark(key, flags, Budget::of(word));
            if let Some(previous) = previous.replace(key) {
                self.mark(self.keys.pair(previous, key), flags, Budget::Words);
            }
            if let Some(stem) = self.keys.stem(word.text).filter(|_| flags == Mark::USER) {
                self.mark(stem, flags, Budget::Words);
            }
            // The user's `acme/site#12` names `acme/site`, `site` and `12` too.
            if flags == Mark::USER && word.shape != Shape::Plain {
                let parts = word.text.split('#').chain(word.text.split(['/', '#', ':', '@', '-', '_']));
                parts.for_each(|part| self.mark(self.keys.of(part), flags, Budget::Words));
            }
        }
        self.keys.spread(words).into_iter().for_each(|key| self.mark(key, flags, Budget::Numbers));
        dates(words).into_iter().for_each(|date| self.mark(self.keys.date(date), flags, Budget::Words));
    }

    pub fn mark_word(&mut self, word: &Word, flags: u8) {
        let budget = Budget::of(word);
        if self.left(budget) > 0 {
            self.mark(self.keys.target(word), flags, budget);
        }
    }

    pub fn mark(&mut self, key: u64, flags: u8, budget: Budget) {
        let budget = &mut self.left[if flags == Mark::USER { Budget::Hosts } else { budget } as usize];
        let is_repeat = std::mem::replace(&mut self.latest[key as usize % LATEST], key ^ u64::from(flags))
            == key ^ u64::from(flags);
        if *budget > 0 && !is_repeat && !(flags == Mark::FIELD && self.echoes.contains(&key)) {
            *budget -= 1;
            self.marks.push((key, Mark { flags, note: if flags == Mark::FIELD { 0 } else { self.note } }));
        }
    }
}
