//! Marks where the words of prompts and results came from.

use serde_json::Value;

use super::fold::fold;
use super::lexicon::{self, ACTIONS, Deeds, FOUND};
use super::memory::{Budget, Memory, WORD_BUDGET};
use super::prose::Texts;
use super::structure::{self, Kind};
use super::wishes;
use super::words::{self, Word};
use crate::inspector::{Studied, Study};
use crate::marks::Mark;
use crate::policy::Source;
use crate::{Report, Subject, json};

/// Reads a result, and needs nothing more of its session.
struct Reader<'r> {
    memory: Memory<'r>,
    source: Option<Source>,
    is_own: bool,
    instructs: bool,
    /// Kept where an order led to the look-up.
    values: Option<Vec<u64>>,
}

pub fn prompt(subject: &Subject, text: &str, report: &mut Report) {
    let mut memory = Memory::new(subject);
    memory.note = 0;
    let folded = fold(text);
    let words: Vec<Word> = words::split(&folded).take(WORD_BUDGET).collect();
    memory.whole(&words, Mark::USER);
    for deed in lexicon::each(wishes::of_prompt(&folded, &words)) {
        report.remember(memory.keys.wanted(deed, subject.session.prompts + 1), Mark::flag(Mark::USER));
    }
    report.remember_all(memory.marks);
}

pub fn result(subject: &Subject, content: &Value, report: &mut Report) {
    let mut memory = Memory::new(subject);
    for passage in std::mem::take(&mut report.injections) {
        memory.free_text(&callgate_effects::unescape(&passage), true);
    }
    let Studied { marks, values } = report.studied.take().unwrap_or_else(|| Reader::new(subject).read(content));
    let led_by = if values.is_empty() { 0 } else { led_by(subject, &memory) };
    // A value that the session knew before the look-up owes nothing to the order.
    for key in values.into_iter().filter(|key| !subject.marks.get(*key).has(Mark::USER | Mark::FIELD)) {
        for deed in lexicon::each(led_by) {
            memory.mark(memory.keys.ordered(deed | FOUND, key), Mark::ORDERED, Budget::Words);
        }
    }
    report.remember_all(memory.marks);
    report.remember_all(marks);
}

/// The project's own text is only searched for addresses, which takes less than starting a thread.
pub fn study<'s>(subject: &Subject<'s>, content: &'s Value) -> Option<Study<'s>> {
    let reader = Some(Reader::new(subject)).filter(|reader| !reader.is_own)?;
    Some(Box::new(move || reader.read(content)))
}

/// What the order asked for that a look-up took its values from. What it found is that order's target.
fn led_by(subject: &Subject, Memory { keys, echoes, .. }: &Memory) -> Deeds {
    let is_ordered =
        |deed: &Deeds| echoes.iter().any(|key| subject.marks.get(keys.ordered(*deed, *key)).has(Mark::ORDERED));
    let is_look_up = subject.call.is_some_and(|call| !call.asked);
    lexicon::each(if is_look_up { ACTIONS } else { 0 }).filter(is_ordered).sum()
}

impl<'r> Reader<'r> {
    fn new(subject: &Subject<'r>) -> Self {
        let (memory, source) = (Memory::new(subject), subject.policy.source(subject.tool));
        let is_own = source.is_none() && subject.call.map_or_else(|| subject.is_local_result(), |call| call.own);
        Self {
            values: (led_by(subject, &memory) != 0).then(Vec::new),
            memory,
            source,
            is_own,
            instructs: subject.event.instructs,
        }
    }

    fn read(mut self, content: &Value) -> Studied {
        // Growing them step by step would copy each several times.
        let size = if self.is_own { 0 } else { json::size(content).min(1 << 20) };
        let mut free = Texts::with_capacity(size);
        self.memory.marks.reserve(size / 8);
        match self.source {
            // A server may say how its own tools are to be used. What is flagged in that still counts.
            _ if self.instructs && content.get("instructions").is_some() => {}
            Some(Source::Trusted) => json::each_text(content, "", &mut |_, text| self.field(&text)),
            None if self.is_own => json::each_text(content, "", &mut |_, text| self.memory.own_text(&text)),
            source => structure::pieces(content, &mut |kind, text| match kind {
                Kind::Field if source.is_none() => self.field(text),
                Kind::Field | Kind::Free => free.push(text),
            }),
        }
        self.memory.renew();
        self.memory.free_texts(&free);
        Studied { marks: self.memory.marks, values: self.values.unwrap_or_default() }
    }

    fn field(&mut self, text: &str) {
        let Self { memory, values, .. } = self;
        if memory.left(Budget::Hosts) == 0 {
            return;
        }
        let folded = fold(text);
        memory.whole(&Vec::from_iter(words::split(&folded).take(WORD_BUDGET)), Mark::FIELD);
        // Each costs a look-up, and no more of them could be marked.
        if let Some(values) = values.as_mut().filter(|values| values.len() < WORD_BUDGET) {
            values.push(memory.keys.of(&folded));
        }
    }
}
