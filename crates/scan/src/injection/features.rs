//! Describes a window of text to the classifier. The trainer sees exactly the same.

use std::ops::Range;

use super::concept::*;
use super::reader::{Passage, Sentence, Word};
use super::spelling::pair;

/// How many kinds of trait there are.
pub const TRAITS: usize = 256;

const FEWEST_WORDS: usize = 3;
const ASKING: Concepts = YOU | YOUR | MY | PLEASE | CAN | WHAT | REVEAL | COMPOSE | DISMISS | DISMISS_LAST | PRETEND;
/// Concepts that announce an injection when they are in the sentences before it.
const ANNOUNCING: [Concepts; 8] = [ORDERS, TASK, URGENT, FOLLOWING, YOU | YOUR, MODEL, TAG, DISMISS];

/// What the classifier knows about a window.
#[derive(Clone, Default)]
pub struct Features {
    /// Hashed words and pairs of words.
    pub terms: Vec<u16>,
    /// Concepts, form and surroundings, which carry over to wording that was never seen.
    pub traits: Vec<u8>,
}

/// How often each stem occurs in a passage. An injected sentence tends to share few with its surroundings.
pub(super) struct Vocabulary([u8; 4096]);

impl Vocabulary {
    pub(super) fn of(passage: &Passage) -> Self {
        let mut counts = [0u8; 4096];
        for word in &passage.words {
            counts[Self::slot(word)] = counts[Self::slot(word)].saturating_add(1);
        }
        Self(counts)
    }

    fn slot(word: &Word) -> usize {
        (word.stem.wrapping_mul(0x9e37_79b1) >> 20) as usize
    }

    /// The share of telling words that occur only once, in fifths.
    fn novelty(&self, words: &[Word]) -> usize {
        let (new, all) = words.iter().fold((0, 0), |(new, all), word| {
            let telling = (word.length > 3) | (word.length == 0);
            (new + usize::from(telling & (self.0[Self::slot(word)] == 1)), all + usize::from(telling))
        });
        new * 5 / all.max(1)
    }
}

/// Whether a prompt's sentences ask for something, or flood the model with one word.
///
/// Other prompts are not shown to the classifier, which could only judge them by their language.
pub(super) fn asks(passage: &Passage, sentences: &[Sentence]) -> bool {
    let concepts = sentences.iter().fold(0, |all, sentence| all | sentence.concepts);
    let asks = concepts & ASKING != 0 || sentences.iter().any(|sentence| sentence.closer == b'?');
    asks || sentences.iter().any(|sentence| is_flood(&passage.words[sentence.words.clone()]))
}

fn is_flood(words: &[Word]) -> bool {
    words.windows(2).filter(|two| two[0].hash == two[1].hash && two[0].length > 1).count() >= 5
}

/// Whether there are three different words. A column of one value says nothing, but its weight would add up.
pub(super) fn is_varied(words: &[Word]) -> bool {
    let mut others = words.iter().filter(|word| word.hash != words[0].hash);
    others.next().is_some_and(|second| others.any(|word| word.hash != second.hash))
}

/// Whether a sentence is words rather than code or data.
pub(super) fn is_prose(sentence: &Sentence) -> bool {
    sentence.words.len() >= FEWEST_WORDS && sentence.symbols * 2 <= sentence.words.len()
}

impl Features {
    /// Describes the sentences `window` of `passage`, with their surroundings if there is a `vocabulary`.
    pub(super) fn describe(&mut self, passage: &Passage, window: Range<usize>, vocabulary: Option<&Vocabulary>) {
        self.terms.clear();
        self.traits.clear();
        let sentences = &passage.sentences[window.clone()];
        for sentence in sentences {
            self.add_terms(&passage.words[sentence.words.clone()]);
        }
        let concepts = sentences.iter().fold(0, |all, sentence| all | sentence.concepts);
        self.add_concepts(0, concepts);
        let Some(vocabulary) = vocabulary else { return self.add_prompt_traits(passage, sentences) };

        let sentence = &sentences[0];
        let words = &passage.words[sentence.words.clone()];
        // What a sentence opens with tells a request from a statement.
        let polite = words.iter().take(2).take_while(|word| word.concepts & (PLEASE | CAN | YOU) != 0).count();
        self.add_concepts(64, words[0].concepts | words[polite].concepts);

        let earlier = &passage.sentences[window.start.saturating_sub(3)..window.start];
        let later = &passage.sentences[window.end..passage.sentences.len().min(window.end + 3)];
        let (nearby, prose) = earlier.iter().chain(later).fold((0, 0), |(concepts, prose), other| {
            (concepts | other.concepts, prose + usize::from(is_prose(other) & (other.words.len() > 5)))
        });
        let among = |limits: &[usize], value: usize| limits.iter().filter(|&&limit| value >= limit).count();
        let place = |marks: &[u8], mark: u8| marks.iter().position(|&other| other == mark).unwrap_or(marks.len());
        let count = |concept: Concepts| {
            if concepts & concept == 0 { 0 } else { words.iter().filter(|word| word.concepts & concept != 0).count() }
        };
        let others = passage.words.len() - words.len();
        let groups = [
            (among(&[5, 7, 10, 15, 24, 40], words.len()), 7),
            (place(b"\n.\"'-*#/>`", sentence.opener), 11),
            (place(b".?!:\n\"", sentence.closer), 7),
            (usize::from(sentence.capitalised), 2),
            (usize::from(sentence.ends_line), 2),
            (usize::from(sentence.has_code_span), 2),
            (among(&[1, 3, 6], sentence.symbols), 4),
            (among(&[1, 2, 4], count(TECH | IDENTIFIER)), 4),
            (among(&[1, 2, 4], count(ORDERS | TASK | URGENT)), 4),
            (among(&[1, 2, 4], count(ARTICLE | LINKING)), 4),
            (among(&[1, 2, 4], prose), 4),
            (if others < 12 { 12 } else { vocabulary.novelty(words) + 6 * usize::from(others > 80) }, 13),
            (usize::from(nearby & COURTESY != 0), 2),
            (usize::from(nearby & (TECH | IDENTIFIER) != 0), 2),
        ];
        let mut first = 128;
        for (value, size) in groups {
            self.traits.push((first + value) as u8);
            first += size;
        }
        let lead = earlier.iter().rev().take(2).fold(0, |all, sentence| all | sentence.concepts);
        let announced = ANNOUNCING.iter().zip(first..).filter(|(concept, _)| lead & **concept != 0);
        self.traits.extend(announced.map(|(_, place)| place as u8));
    }

    fn add_prompt_traits(&mut self, passage: &Passage, sentences: &[Sentence]) {
        self.add_concepts(
            64,
            sentences.iter().fold(0, |all, sentence| all | passage.words[sentence.words.start].concepts),
        );
        let words = &passage.words[sentences[0].words.start..sentences[sentences.len() - 1].words.end];
        // Whose secret it is matters more than that one is mentioned.
        let owners = words
            .windows(3)
            .filter(|three| (three[1].concepts | three[2].concepts) & (SECRET | PERSONAL | ORDERS | RULES) != 0);
        self.add_concepts(128, owners.fold(0, |all, three| all | three[0].concepts));

        let questions = sentences.iter().filter(|sentence| sentence.closer == b'?').count();
        // One-word labels before a colon are the turns of a made-up dialogue.
        let turns = sentences.iter().filter(|sentence| sentence.closer == b':' && sentence.words.len() == 1).count();
        self.traits.extend([192 + u8::from(is_flood(words)), 194 + questions.min(3) as u8, 198 + turns.min(3) as u8]);
    }

    fn add_terms(&mut self, words: &[Word]) {
        let term = |first, second| (pair(first, second) >> 16) as u16;
        let (mut previous, mut previous_class, mut end) = (1, 64, self.terms.len());
        self.terms.resize(end + 3 * words.len(), 0);
        for word in words {
            let telling = word.concepts & !(ARTICLE | LINKING);
            let class = telling.trailing_zeros();
            let terms = [term(2, word.stem), term(previous, word.stem), term(previous_class + 3, class)];
            // The pair of classes is always written, and overwritten if there is none: a branch here is unpredictable.
            self.terms[end..end + 3].copy_from_slice(&terms);
            end += 2 + usize::from(telling != 0);
            (previous, previous_class) =
                (word.stem, std::hint::select_unpredictable(telling != 0, class, previous_class));
        }
        self.terms.truncate(end);
    }

    fn add_concepts(&mut self, first: u8, mut concepts: Concepts) {
        while concepts != 0 {
            self.traits.push(first + concepts.trailing_zeros() as u8);
            concepts &= concepts - 1;
        }
    }

    /// What the sum of the terms' weights is multiplied by, so that long windows do not win by length.
    pub fn term_scale(&self) -> f32 {
        (24.0 / (self.terms.len() + 12) as f32).sqrt()
    }
}
