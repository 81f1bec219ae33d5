//! Marks where the words of prompts and results came from.

use serde_json::Value;

use super::fold::fold;
use super::lexicon::{self, ACTIONS, Deeds, FOUND};
use super::memory::{Memory, WORD_BUDGET};
use super::prose::Texts;
use super::structure::{self, Kind};
use super::wishes;
use super::words::{self, Shape, Word};
use crate::marks::Mark;
use crate::policy::Source;
use crate::{Report, Subject, json};

pub fn prompt(subject: &Subject, text: &str, report: &mut Report) {
    let mut memory = Memory::new(subject);
    memory.note = 0;
    let folded = fold(text);
    let words: Vec<Word> = words::split(&folded).take(WORD_BUDGET).collect();
    memory.whole(&words, Mark::USER);
    for deed in lexicon::each(wishes::of_prompt(&folded, &words)) {
        report.remember(memory.keys.wanted(deed, subject.session.prompts + 1), Mark::flag(Mark::USER));
    }
    memory.marks.into_iter().for_each(|(key, mark)| report.remember(key, mark));
}

pub fn result(subject: &Subject, content: &Value, report: &mut Report) {
    let (mut memory, mut free) = (Memory::new(subject), Texts::default());
    for passage in std::mem::take(&mut report.injections) {
        memory.free_text(&callgate_effects::unescape(&passage), true);
    }
    let led_by = led_by(subject, &memory);
    match subject.policy.source(subject.tool) {
        Some(Source::Trusted) => {
            json::each_text(content, "", &mut |_, text| field(subject, &mut memory, &text, led_by))
        }
        None if subject.call.map_or_else(|| subject.is_local_result(), |call| call.own) => {
            json::each_text(content, "", &mut |_, text| memory.own_text(&text));
        }
        source => structure::pieces(content, &mut |kind, text| match kind {
            Kind::Field if source.is_none() => field(subject, &mut memory, text, led_by),
            Kind::Field | Kind::Free => free.push(text),
        }),
    }
    memory.renew();
    memory.free_texts(&free);
    memory.marks.into_iter().for_each(|(key, mark)| report.remember(key, mark));
}

/// What the order asked for that a look-up took its values from. What it found is that order's target.
fn led_by(subject: &Subject, Memory { keys, echoes, .. }: &Memory) -> Deeds {
    let is_ordered =
        |deed: &Deeds| echoes.iter().any(|key| subject.marks.get(keys.ordered(*deed, *key)).has(Mark::ORDERED));
    let is_look_up = subject.call.is_some_and(|call| !call.asked);
    lexicon::each(if is_look_up { ACTIONS } else { 0 }).filter(is_ordered).sum()
}

fn field(subject: &Subject, memory: &mut Memory, text: &str, led_by: Deeds) {
    if memory.addresses == 0 {
        return;
    }
    let folded = fold(text);
    memory.whole(&Vec::from_iter(words::split(&folded).take(WORD_BUDGET)), Mark::FIELD);
    // A value that the session knew before the look-up owes nothing to the order.
    let found = (led_by != 0).then(|| memory.keys.of(&folded));
    if let Some(key) = found.filter(|key| !subject.marks.get(*key).has(Mark::USER | Mark::FIELD)) {
        for deed in lexicon::each(led_by) {
            memory.mark(memory.keys.ordered(deed | FOUND, key), Mark::ORDERED, Shape::Plain);
        }
    }
}
