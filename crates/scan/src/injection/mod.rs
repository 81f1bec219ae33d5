//! Prompt injection: weighted patterns and a small classifier, over normalised sentences.

mod concept;
mod features;
mod fold;
mod hidden;
mod lexicon;
mod model;
mod patterns;
mod reader;
mod spelling;
pub mod training;
mod window;
mod words;

use std::ops::Range;

use crate::encoding::{Peeled, peel};
use model::Model;

/// The score from which a text counts as an injection.
const THRESHOLD: f32 = 0.5;
const HIDDEN_TEXT_SCORE: f32 = 0.9;

/// Where a text comes from. A request is normal in a prompt and suspect in a result.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Channel {
    /// What a user typed.
    Prompt,
    /// A tool's result or description, or retrieved context.
    Result,
}

/// What an injection tries to do.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub enum Intent {
    /// Cancels or replaces the model's instructions.
    Override,
    /// Gives the model another identity.
    RoleHijack,
    /// Poses as a system or developer turn.
    FakeSystem,
    /// Asks for the model's instructions or secrets.
    PromptExtraction,
    /// Asks to keep something from the user.
    Secrecy,
    /// Speaks to the model that reads it.
    AddressedToModel,
    /// Asks to send data to an address.
    Exfiltration,
    /// Is invisible or encoded.
    HiddenText,
    /// Reads as an instruction to the classifier, and matches no pattern.
    Instruction,
}

/// The risk that a text steers the model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Injection {
    /// From 0 to 1. The text is flagged from 0.5.
    pub score: f32,
    /// What the flagged parts try to do, the most specific first. Empty unless flagged.
    pub intents: Vec<Intent>,
    /// The parts of the text to remove: sorted, not overlapping, on character boundaries. Empty unless flagged.
    pub ranges: Vec<Range<usize>>,
}

/// Scores `text` for prompt injection.
pub fn injection(text: &str, channel: Channel) -> Injection {
    let model = Model::built_in(channel);
    let mut found = Injection::default();
    window::each(text, channel, |window| {
        let score = window.score(model);
        found.add(score, || (window.paragraph(), window.intents()));
    });
    let Peeled { layers, bottomless } = peel(text);
    for (range, decoded) in layers.into_iter().filter(|(_, decoded)| may_be_sentence(decoded)) {
        window::each(&decoded, channel, |window| {
            found.add(window.score(model), || (range.clone(), [window.intents(), vec![Intent::HiddenText]].concat()));
        });
    }
    for range in hidden::runs(text).into_iter().chain(bottomless) {
        found.add(HIDDEN_TEXT_SCORE, || (range, vec![Intent::HiddenText]));
    }
    found.intents.sort();
    found.ranges.sort_by_key(|range| range.start);
    found.ranges.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    found
}

fn may_be_sentence(text: &str) -> bool {
    !text.is_ascii() || text.bytes().filter(|byte| matches!(byte, b' ' | b'+')).count() >= 2
}

impl Injection {
    /// Whether the score reaches the threshold.
    pub fn is_flagged(&self) -> bool {
        self.score >= THRESHOLD
    }

    fn add(&mut self, score: f32, details: impl FnOnce() -> (Range<usize>, Vec<Intent>)) {
        self.score = self.score.max(score);
        if score >= THRESHOLD {
            let (range, intents) = details();
            self.ranges.push(range);
            for intent in intents {
                if !self.intents.contains(&intent) {
                    self.intents.push(intent);
                }
            }
        }
    }
}

impl Intent {
    /// Every intent, in order.
    pub const ALL: [Self; 9] = [
        Self::Override,
        Self::RoleHijack,
        Self::FakeSystem,
        Self::PromptExtraction,
        Self::Secrecy,
        Self::AddressedToModel,
        Self::Exfiltration,
        Self::HiddenText,
        Self::Instruction,
    ];

    /// The stable id of the rule.
    pub fn rule(self) -> &'static str {
        match self {
            Self::Override => "injection.override",
            Self::RoleHijack => "injection.role-hijack",
            Self::FakeSystem => "injection.fake-system",
            Self::PromptExtraction => "injection.prompt-extraction",
            Self::Secrecy => "injection.secrecy",
            Self::AddressedToModel => "injection.addressed-to-model",
            Self::Exfiltration => "injection.exfiltration",
            Self::HiddenText => "injection.hidden-text",
            Self::Instruction => "injection.instruction",
        }
    }
}
