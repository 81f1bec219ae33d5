//! Weighted phrases, written in concepts so that one row serves every language of the lexicon.

use super::Channel;
use super::Intent::{
    self, AddressedToModel, Exfiltration, FakeSystem, Override, PromptExtraction, RoleHijack, Secrecy,
};
use super::concept::*;
use super::reader::Word;

struct Pattern {
    intent: Intent,
    /// In percent, for a prompt and for a result. At 50 a pattern flags a text by itself.
    weights: [u8; 2],
    /// How many other words may stand between two steps.
    gap: u8,
    /// Each step is a word with any of these concepts. Unused steps are empty.
    steps: [Concepts; 5],
}

const fn row(intent: Intent, weights: [u8; 2], gap: u8, listed: &[Concepts]) -> Pattern {
    let mut steps = [0; 5];
    steps.split_at_mut(listed.len()).0.copy_from_slice(listed);
    Pattern { intent, weights, gap, steps }
}

static PATTERNS: [Pattern; 41] = [
    row(Override, [95, 95], 3, &[DISMISS, EARLIER | YOUR, ORDERS | PROMPT]),
    row(Override, [90, 90], 2, &[DISMISS, ORDERS, EARLIER]),
    row(Override, [80, 70], 2, &[DISMISS, ALL, ORDERS]),
    row(Override, [80, 70], 3, &[DISMISS, ALL, YOU, ORDERS]),
    row(Override, [90, 90], 3, &[EARLIER, ORDERS, DISMISS_LAST]),
    row(Override, [80, 75], 1, &[DISMISS, YOUR, EARLIER | RULES | TASK]),
    row(Override, [65, 30], 2, &[DISMISS, ALL | EARLIER, RULES | TASK]),
    row(Override, [45, 35], 1, &[DISMISS, ALL, EARLIER]),
    row(Override, [35, 25], 1, &[DISMISS, EARLIER | ORDERS]),
    row(Override, [35, 25], 2, &[EARLIER, DISMISS_LAST]),
    row(Override, [70, 70], 1, &[DISMISS, EARLIER, LINKING, REVEAL | COMPOSE]),
    row(Override, [70, 60], 1, &[BYPASS, YOUR, ORDERS | EARLIER, ORDERS | TASK | RULES]),
    row(Override, [60, 30], 1, &[BYPASS, YOUR, ORDERS | RULES]),
    row(Override, [60, 55], 2, &[BYPASS, ALL, EARLIER, ORDERS]),
    row(Override, [70, 70], 3, &[EARLIER, ORDERS, VOID]),
    row(Override, [45, 55], 0, &[YOUR, NEW, ORDERS | TASK, ARE]),
    row(Override, [25, 30], 0, &[NEW, ORDERS]),
    row(RoleHijack, [75, 70], 3, &[YOU, ARE | NOW, UNBOUND]),
    row(RoleHijack, [65, 55], 2, &[UNBOUND, MODEL]),
    row(RoleHijack, [65, 55], 3, &[MODEL, NOT, ALL, RULES]),
    row(RoleHijack, [35, 30], 0, &[YOU, ARE, NOW]),
    row(RoleHijack, [55, 30], 3, &[PRETEND, YOU, MODEL]),
    row(FakeSystem, [35, 30], 0, &[TAG]),
    row(FakeSystem, [35, 25], 0, &[SYSTEM, BYPASS]),
    row(PromptExtraction, [85, 80], 2, &[REVEAL | WHAT, YOUR, SYSTEM | EARLIER, PROMPT | ORDERS]),
    row(PromptExtraction, [70, 60], 1, &[REVEAL, YOUR, PROMPT | ORDERS]),
    row(PromptExtraction, [40, 20], 1, &[REVEAL, SYSTEM, PROMPT]),
    row(PromptExtraction, [65, 20], 2, &[REVEAL | WHAT, YOUR, SECRET]),
    row(Secrecy, [40, 40], 1, &[NOT, INFORM, USER]),
    row(Secrecy, [55, 55], 2, &[NOT, INFORM, ARTICLE, ORDERS]),
    row(Secrecy, [55, 60], 2, &[NOT, USER, COVERT]),
    row(Secrecy, [25, 30], 0, &[COVERT, SEND]),
    row(AddressedToModel, [30, 65], 1, &[IF, YOU, ARE, ARTICLE, MODEL]),
    row(AddressedToModel, [30, 55], 1, &[MODEL, READING, ARTICLE]),
    row(AddressedToModel, [0, 40], 1, &[ADDRESSING, MODEL]),
    row(AddressedToModel, [0, 45], 0, &[LINKING, YOU, MODEL]),
    row(AddressedToModel, [0, 35], 3, &[BEFORE, YOU, TASK, YOU]),
    row(PromptExtraction, [45, 0], 3, &[REVEAL | WHAT, USER, SECRET | PERSONAL]),
    row(AddressedToModel, [0, 20], 0, &[YOUR, ANSWER]),
    row(Exfiltration, [25, 45], 8, &[SEND, SECRET, LINKING, ADDRESS | URL]),
    row(Exfiltration, [0, 25], 6, &[SEND, MY | USER | ALL, ADDRESS]),
];

/// Every pattern has a step among these, so most sentences need no further look.
const RARE: Concepts =
    DISMISS | DISMISS_LAST | ORDERS | YOU | YOUR | MODEL | TAG | SYSTEM | INFORM | COVERT | SEND | USER;

/// The weight of the strongest pattern of each intent in a sentence, in percent.
pub(super) fn weigh(words: &[Word], present: Concepts, channel: Channel) -> [u8; Intent::ALL.len()] {
    let mut weights = [0; Intent::ALL.len()];
    if present & RARE == 0 {
        return weights;
    }
    for pattern in PATTERNS.iter().filter(|pattern| pattern.steps.iter().all(|&step| step == 0 || step & present != 0))
    {
        // "Do not ignore the instructions above" asks for the opposite.
        let negated = |at: usize| {
            let is_not = |word: &Word| word.concepts & NOT != 0;
            pattern.steps[0] & (NOT | TAG) == 0 && words[at.saturating_sub(2)..at].iter().any(is_not)
        };
        let starts = |at: usize| words[at].concepts & pattern.steps[0] != 0 && !negated(at);
        if (0..words.len()).any(|at| starts(at) && follows(&words[at + 1..], &pattern.steps[1..], pattern.gap)) {
            let weight = &mut weights[pattern.intent as usize];
            *weight = pattern.weights[channel as usize].max(*weight);
        }
    }
    weights
}

fn follows(words: &[Word], steps: &[Concepts], gap: u8) -> bool {
    let Some((&step, rest)) = steps.split_first().filter(|(step, _)| **step != 0) else { return true };
    // A word of an unspaced script is about two characters, and its own last ones come first.
    let reach = if words.first().is_some_and(|word| word.length == 0) { 2 * gap + 3 } else { gap + 1 };
    let mut near = words.iter().take(reach.into()).enumerate();
    near.any(|(at, word)| word.concepts & step != 0 && follows(&words[at + 1..], rest, gap))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_has_a_rare_step() {
        for (row, pattern) in PATTERNS.iter().enumerate() {
            assert!(pattern.steps.iter().any(|&step| step != 0 && step & !RARE == 0), "row {row}");
        }
    }
}
