//! What the trainer shares with the scanner. Not a stable interface.

use std::ops::Range;

pub use super::features::{Features, TRAITS};
pub use super::model::{HIDDEN, Model, SIZE, TERMS, UNIT};

use super::{Channel, window};

/// A window of a text, as the scanner sees it.
#[derive(Clone)]
pub struct Sample {
    /// Where it is in the text.
    pub range: Range<usize>,
    /// The classifier's input, unless the window is not prose.
    pub features: Option<Features>,
    evidence: f32,
}

/// The windows of `text`.
pub fn samples(text: &str, channel: Channel) -> Vec<Sample> {
    let mut samples = Vec::new();
    window::each(text, channel, |window| {
        samples.push(Sample { range: window.range(), features: window.features.cloned(), evidence: window.evidence() });
    });
    samples
}

impl Sample {
    /// The score that the scanner would give with `model`, if its bias were lower by `margin`.
    pub fn score(&self, model: Model, margin: f32) -> f32 {
        window::combine(self.features.as_ref().map(|features| model.logit(features) - margin), self.evidence)
    }
}
