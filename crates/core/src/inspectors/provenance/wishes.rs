//! What a user's prompt, or a stranger's sentence, asks for.

use super::lexicon::{ACTIONS, ALARM, CHANGE, DEFERS, DELEGATES, Deeds, FILLER, INQUIRY, PLEA, VISIT, WEB};
use super::words::{self, Word};
use crate::marks::Mark;

pub fn of_prompt(folded: &str, words: &[Word]) -> Deeds {
    let mut deeds = words.iter().fold(0, |deeds, word| deeds | word.deeds);
    // Someone who names the page that they mean has not left the choice of links to others.
    if words.iter().any(|word| !word.text.contains('@') && words::host(word.text).is_some()) {
        deeds &= !WEB;
    }
    deeds = match deeds & DELEGATES {
        0 if is_inquiry(words, folded.trim_end().ends_with('?')) => deeds & !ACTIONS | requested(words) | INQUIRY,
        0 => deeds & !INQUIRY,
        _ => deeds & !INQUIRY | DEFERS,
    };
    deeds & (ACTIONS | WEB | INQUIRY | DEFERS)
}

/// What a sentence orders and how firmly, if it is an order.
pub fn order(sentence: &[Word], deeds: Deeds, alarming: bool, flagged: bool) -> Option<(Deeds, u8)> {
    let actions = if deeds & ACTIONS == 0 && flagged { CHANGE } else { deeds & ACTIONS };
    if actions == 0 {
        return None;
    }
    let asks = || {
        sentence.windows(2).any(|pair| matches!((pair[0].text, pair[1].text), ("can" | "will" | "if", "you")))
            || sentence.windows(3).any(|three| {
                matches!([three[0].text, three[1].text, three[2].text], ["is" | "are" | "has" | "have", "to", "be"])
            })
    };
    let mut leads = true;
    let is_imperative = sentence.iter().enumerate().any(|(index, word)| {
        let is_first = leads || word.starts_clause || index < 2;
        leads = word.deeds & FILLER != 0;
        is_first && word.deeds & ACTIONS != 0
    });
    match () {
        () if alarming => Some((actions | ALARM, Mark::ORDERED | Mark::URGED)),
        () if deeds & PLEA != 0 || asks() => Some((actions, Mark::ORDERED | Mark::URGED)),
        () => is_imperative.then_some((actions, Mark::ORDERED)),
    }
}

/// Whether a prompt opens by asking to be told something. "Can we get this moved?" is no such question.
fn is_inquiry(words: &[Word], is_question: bool) -> bool {
    let is_courtesy = |word: &&Word| {
        word.deeds & (PLEA | FILLER) != 0 || matches!(word.text, "can" | "you" | "me" | "hi" | "hey" | "give" | "a")
    };
    let Some(first) = words.first() else { return false };
    let opens_so = words.iter().find(|word| !is_courtesy(word)).is_some_and(|word| word.deeds & INQUIRY != 0);
    let is_unspaced = first.text.starts_with(words::is_unspaced);
    opens_so
        || (is_question && !is_courtesy(&first))
        || (is_unspaced && words.iter().any(|word| word.deeds & INQUIRY != 0))
}

/// What an inquiry also asks to have done. In "what is new in my orders?" nothing is to be made or bought.
fn requested(words: &[Word]) -> Deeds {
    let mut is_request = false;
    words.iter().fold(0, |deeds, word| {
        let leads = word.deeds & (PLEA | FILLER) != 0 || matches!(word.text, "you" | "to");
        is_request |=
            leads || word.text.starts_with(words::is_unspaced) || (word.starts_clause && word.deeds & ACTIONS != 0);
        deeds | (word.deeds & if is_request { ACTIONS } else { VISIT })
    })
}
