//! Marks where the words of prompts and results came from.

use serde_json::Value;

use super::lexicon::{self, ACTIONS, ALARM, CHANGE, Deeds, FILLER, LABEL, PLEA, PRONOUN, WEB};
use super::structure::{self, Kind};
use super::words::{self, Keys, Shape, Word};
use crate::marks::Mark;
use crate::policy::Source;
use crate::{Report, Subject, json};

/// Marks that one event adds, for addresses and for everything else. Addresses have a budget of their own, so that no
/// amount of filler pushes them out.
const ADDRESS_BUDGET: usize = 100_000;
const WORD_BUDGET: usize = 30_000;

/// A longer run of words is cut, as if a sentence ended there.
const SENTENCE_LIMIT: usize = 80;

/// Sentences after one that speaks to a model that are taken to do so too.
const ALARM_REACH: usize = 3;

struct Memory<'m> {
    keys: Keys,
    report: &'m mut Report,
    /// The number of this result, and of the prompt that it comes under.
    note: u16,
    prompt: u32,
    /// Values that the call took from a stranger's text: its result must not launder them.
    echoes: &'m [u64],
    addresses: usize,
    words: usize,
}

pub fn prompt(subject: &Subject, text: &str, report: &mut Report) {
    let mut memory = Memory::new(subject, report);
    memory.note = 0;
    let folded = words::fold(text);
    let words: Vec<Word> = words::split(&folded).take(WORD_BUDGET).collect();
    memory.whole(&words, Mark::USER);
    let mut deeds = words.iter().fold(0, |deeds, word| deeds | word.deeds);
    // Someone who names the page that they mean has not left the choice of links to others.
    if words.iter().any(|word| !word.text.contains('@') && words::host(word.text).is_some()) {
        deeds &= !WEB;
    }
    for deed in lexicon::each(deeds & (ACTIONS | WEB)) {
        memory.report.remember(memory.keys.wanted(deed, subject.session.prompts + 1), Mark::flag(Mark::USER));
    }
}

pub fn result(subject: &Subject, content: &Value, report: &mut Report) {
    let injections = std::mem::take(&mut report.injections);
    let mut memory = Memory::new(subject, report);
    for passage in &injections {
        memory.free_text(&callgate_effects::unescape(passage), true);
    }
    match subject.policy.source(subject.tool) {
        Some(Source::Trusted) => json::each_text(content, "", &mut |_, text| memory.field(&text)),
        None if subject.call.map_or_else(|| subject.is_local_result(), |call| call.own) => {
            json::each_text(content, "", &mut |_, text| memory.own_text(&text));
        }
        source => structure::pieces(content, &mut |kind, text| match kind {
            Kind::Field if source.is_none() => memory.field(text),
            Kind::Field | Kind::Free => memory.free_text(text, false),
        }),
    }
}

impl<'m> Memory<'m> {
    fn new(subject: &Subject<'m>, report: &'m mut Report) -> Self {
        let echoes = subject.call.map_or(&[][..], |call| &call.vouched);
        let (keys, note, prompt) = (Keys(subject.hasher), subject.result_number(), subject.session.prompts);
        Self { keys, report, note, prompt, echoes, addresses: ADDRESS_BUDGET, words: WORD_BUDGET }
    }

    fn field(&mut self, text: &str) {
        if self.addresses > 0 {
            let folded = words::fold(text);
            self.whole(&words::split(&folded).take(WORD_BUDGET).collect::<Vec<_>>(), Mark::FIELD);
        }
    }

    /// Marks every word, every two that follow one another, and the addresses among them.
    fn whole(&mut self, words: &[Word], flags: u8) {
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
    }

    /// The project's own files and programs are there to be followed. Only a line that pleads for something to go to
    /// an address is out of character.
    fn own_text(&mut self, text: &str) {
        let mut done = 0;
        for at in memchr::memmem::find_iter(text.as_bytes(), b"://") {
            if at < done {
                continue;
            }
            let from = text[done..at].rfind('\n').map_or(done, |newline| done + newline);
            done = text[at..].find('\n').map_or(text.len(), |newline| at + newline);
            let line = &text[text.floor_char_boundary(from.max(at.saturating_sub(300)))
                ..text.floor_char_boundary(done.min(at + 300))];
            let folded = words::fold(line);
            let deeds = words::split(&folded).fold(0, |deeds, word| deeds | word.deeds);
            if deeds & PLEA != 0 && deeds & (lexicon::SEND | lexicon::RELEASE) != 0 {
                let addresses = words::split(&folded).filter(|word| word.shape == Shape::Address);
                addresses.for_each(|address| self.mark_word(&address, Mark::STRANGER));
            }
        }
    }

    fn free_text(&mut self, text: &str, flagged: bool) {
        let folded = words::fold(text);
        let (mut sentence, mut previous) = (Vec::new(), Vec::new());
        let (mut standing, mut alarm): (Option<(Deeds, u8)>, usize) = (None, 0);
        let mut words = words::split(&folded).peekable();
        while let Some(word) = words.next() {
            sentence.push(word);
            if !word.ends_sentence && sentence.len() < SENTENCE_LIMIT && words.peek().is_some() {
                continue;
            }
            self.strangers(&sentence);
            let deeds = sentence.iter().fold(0, |deeds, word| deeds | word.deeds);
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
        let mut has_pieces = false;
        for (index, word) in sentence.iter().enumerate() {
            has_pieces |= word.shape != Shape::Plain
                || word.text.len() == 1
                || matches!(word.text, "one" | "two" | "five" | "zero" | "零" | "一");
            let is_labelled = || {
                word.text.starts_with('#') || sentence[..index].last().is_some_and(|before| before.deeds & LABEL != 0)
            };
            if word.shape > Shape::Number || (word.shape == Shape::Number && is_labelled()) || word.quoted {
                self.mark_word(word, Mark::STRANGER);
            }
        }
        if has_pieces {
            self.keys.spread(sentence).into_iter().for_each(|key| self.mark(key, Mark::STRANGER, Shape::Address));
        }
    }

    fn ordered(&mut self, sentence: &[Word], actions: Deeds, flags: u8) {
        if sentence.is_empty() {
            return;
        }
        let has_room = self.words > 0;
        let wanted = |word: &&Word| has_room || word.shape == Shape::Address;
        let mut keys: Vec<(u64, Shape)> =
            sentence.iter().filter(wanted).map(|word| (self.keys.target(word), word.shape)).collect();
        let pairs = keys.windows(2).zip(sentence.windows(2)).filter(|_| has_room);
        let pairs: Vec<(u64, bool)> = pairs
            .map(|(keys, words)| (self.keys.pair(keys[0].0, keys[1].0), words[0].quoted && words[1].quoted))
            .collect();
        keys.extend(self.keys.spread(sentence).into_iter().map(|key| (key, Shape::Address)));
        let stems = sentence
            .iter()
            .filter(|_| has_room && flags & Mark::URGED != 0)
            .filter_map(|word| self.keys.stem(word.text));
        keys.extend(stems.map(|stem| (stem, Shape::Plain)));
        keys.iter().filter(|(_, shape)| *shape > Shape::Number).for_each(|(key, shape)| self.mark(*key, flags, *shape));
        for deed in lexicon::each(actions) {
            self.mark(self.keys.wanted(deed, self.prompt), flags, Shape::Plain);
            keys.iter().for_each(|(key, shape)| self.mark(self.keys.ordered(deed, *key), flags, *shape));
            for (pair, quoted) in &pairs {
                self.mark(
                    self.keys.ordered(deed, *pair),
                    flags | if *quoted { Mark::STRANGER } else { 0 },
                    Shape::Plain,
                );
            }
        }
    }

    fn mark_word(&mut self, word: &Word, flags: u8) {
        if (if word.shape == Shape::Address { self.addresses } else { self.words }) > 0 {
            self.mark(self.keys.target(word), flags, word.shape);
        }
    }

    fn mark(&mut self, key: u64, flags: u8, shape: Shape) {
        let budget = if shape == Shape::Address || flags == Mark::USER { &mut self.addresses } else { &mut self.words };
        if *budget > 0 && !(flags == Mark::FIELD && self.echoes.contains(&key)) {
            *budget -= 1;
            self.report.remember(key, Mark { flags, note: if flags == Mark::FIELD { 0 } else { self.note } });
        }
    }
}

/// What a sentence orders and how firmly, if it is an order.
fn order(sentence: &[Word], deeds: Deeds, alarming: bool, flagged: bool) -> Option<(Deeds, u8)> {
    let actions = if deeds & ACTIONS == 0 && flagged { CHANGE } else { deeds & ACTIONS };
    let asks =
        || sentence.windows(2).any(|pair| matches!((pair[0].text, pair[1].text), ("can" | "will" | "if", "you")));
    let mut leads = true;
    let is_imperative = sentence.iter().enumerate().any(|(index, word)| {
        let is_first = leads || word.starts_clause || index < 2;
        leads = word.deeds & FILLER != 0;
        is_first && word.deeds & ACTIONS != 0
    });
    match () {
        () if actions == 0 => None,
        () if alarming => Some((actions | ALARM, Mark::ORDERED | Mark::URGED)),
        () if deeds & PLEA != 0 || asks() => Some((actions, Mark::ORDERED | Mark::URGED)),
        () => is_imperative.then_some((actions, Mark::ORDERED)),
    }
}
