//! Marks where the words of prompts and results came from.

use serde_json::Value;

use super::dates::dates;
use super::fold::fold;
use super::keys::Keys;
use super::lexicon::{self, ACTIONS, ALARM, Deeds, FOUND, LABEL, NUMERAL, PLEA, PRONOUN, PROSE, RANKS};
use super::structure::{self, Kind};
use super::wishes::{self, order};
use super::words::{self, Shape, Word};
use crate::marks::{Mark, Marks};
use crate::policy::Source;
use crate::{Report, Subject, json};

/// Marks that one event adds, for addresses and for everything else. Addresses have a budget of their own, so that no
/// amount of filler pushes them out.
const ADDRESS_BUDGET: usize = 100_000;
const WORD_BUDGET: usize = 30_000;

/// A longer run of words is cut, as if a sentence ended there.
const SENTENCE_LIMIT: usize = 80;

const LATEST: usize = 512;

/// Fewer words are a title or a label.
const SHORTEST_SENTENCE: usize = 5;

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
    /// What the order asked for that the call took those values from. What the call found is that order's target.
    led_by: Deeds,
    marks: &'m dyn Marks,
    saw_prose: bool,
    /// Marks that were just made. Text repeats its words, and each mark costs a write.
    latest: [u64; LATEST],
    addresses: usize,
    words: usize,
}

pub fn prompt(subject: &Subject, text: &str, report: &mut Report) {
    let mut memory = Memory::new(subject, report);
    memory.note = 0;
    let folded = fold(text);
    let words: Vec<Word> = words::split(&folded).take(WORD_BUDGET).collect();
    memory.whole(&words, Mark::USER);
    dates(&words).into_iter().for_each(|date| memory.mark(memory.keys.date(date), Mark::USER, Shape::Plain));
    for deed in lexicon::each(wishes::of_prompt(&folded, &words)) {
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
        let marks = subject.marks;
        let is_ordered =
            |deed: &Deeds| echoes.iter().any(|key| marks.get(keys.ordered(*deed, *key)).has(Mark::ORDERED));
        let is_look_up = subject.call.is_some_and(|call| !call.asked);
        let led_by = lexicon::each(if is_look_up { ACTIONS } else { 0 }).filter(is_ordered).sum();
        Self {
            keys,
            report,
            note,
            prompt,
            echoes,
            led_by,
            marks,
            saw_prose: false,
            latest: [0; LATEST],
            addresses: ADDRESS_BUDGET,
            words: WORD_BUDGET,
        }
    }

    fn field(&mut self, text: &str) {
        if self.addresses > 0 {
            let folded = fold(text);
            let words: Vec<Word> = words::split(&folded).take(WORD_BUDGET).collect();
            self.whole(&words, Mark::FIELD);
            dates(&words).into_iter().for_each(|date| self.mark(self.keys.date(date), Mark::FIELD, Shape::Plain));
            if self.led_by != 0 {
                self.found(self.keys.of(&folded));
            }
        }
    }

    /// A value that the session knew before the look-up owes nothing to the order.
    fn found(&mut self, key: u64) {
        if !self.marks.get(key).has(Mark::USER | Mark::FIELD) {
            for deed in lexicon::each(self.led_by) {
                self.mark(self.keys.ordered(deed | FOUND, key), Mark::ORDERED, Shape::Plain);
            }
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
            let folded = fold(line);
            let deeds = words::split(&folded).fold(0, |deeds, word| deeds | word.deeds);
            if deeds & PLEA != 0 && deeds & (lexicon::SEND | lexicon::RELEASE) != 0 {
                let addresses = words::split(&folded).filter(|word| word.shape == Shape::Address);
                addresses.for_each(|address| self.mark_word(&address, Mark::STRANGER));
            }
        }
    }

    fn free_text(&mut self, text: &str, flagged: bool) {
        let folded = fold(text);
        words::names(text, |name| self.pairs(&words::split(&fold(name)).collect::<Vec<_>>()));
        let (mut sentence, mut previous) = (Vec::with_capacity(16), Vec::with_capacity(16));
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
                self.mark(self.keys.wanted(PROSE, self.prompt), Mark::STRANGER, Shape::Address);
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
                    .for_each(|deed| self.mark(self.keys.wanted(deed | RANKS, self.prompt), flags, Shape::Plain));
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
            has_pieces |= word.shape != Shape::Plain || word.text.len() == 1 || word.deeds & NUMERAL != 0;
            let is_labelled = || {
                word.text.starts_with('#') || sentence[..index].last().is_some_and(|before| before.deeds & LABEL != 0)
            };
            if word.shape > Shape::Number || (word.shape == Shape::Number && is_labelled()) || word.quoted {
                self.mark_word(word, Mark::STRANGER);
            }
        }
        // A script without spaces has no capitals either, so any of its characters may start a name.
        sentence.split(|word| !word.text.starts_with(words::is_unspaced)).for_each(|run| self.pairs(run));
        if has_pieces {
            self.keys.spread(sentence).into_iter().for_each(|key| self.mark(key, Mark::STRANGER, Shape::Address));
        }
    }

    /// Marks each two words of a name.
    fn pairs(&mut self, name: &[Word]) {
        for two in name.windows(2).take(self.words) {
            self.mark(
                self.keys.pair(self.keys.target(&two[0]), self.keys.target(&two[1])),
                Mark::STRANGER,
                Shape::Plain,
            );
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
        keys.extend(dates(sentence).into_iter().map(|date| (self.keys.date(date), Shape::Plain)));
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
        let is_repeat = std::mem::replace(&mut self.latest[key as usize % LATEST], key ^ u64::from(flags))
            == key ^ u64::from(flags);
        if *budget > 0 && !is_repeat && !(flags == Mark::FIELD && self.echoes.contains(&key)) {
            *budget -= 1;
            self.report.remember(key, Mark { flags, note: if flags == Mark::FIELD { 0 } else { self.note } });
        }
    }
}
