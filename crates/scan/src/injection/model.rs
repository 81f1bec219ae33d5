//! The classifier: a weight for each term, plus one hidden layer over the traits, read in place.

use super::Channel;
use super::features::{Features, TRAITS};

/// How many term weights there are.
pub const TERMS: usize = 1 << 16;
/// The width of the hidden layer.
pub const HIDDEN: usize = 32;
/// A weight of 1 is stored as this signed byte.
pub const UNIT: f32 = 32.0;
/// The length of a model: term weights, a row for each trait, output weights, and the bias as a little-endian `f32`.
pub const SIZE: usize = TERMS + TRAITS * HIDDEN + HIDDEN + 4;

/// A trained classifier for one channel.
#[derive(Clone, Copy)]
pub struct Model<'a>(pub &'a [u8; SIZE]);

impl Model<'_> {
    pub(super) fn built_in(channel: Channel) -> Self {
        match channel {
            Channel::Prompt => Self(include_bytes!("../../model/prompt.bin")),
            Channel::Result => Self(include_bytes!("../../model/result.bin")),
        }
    }

    /// The log-odds of an injection, shifted so that zero is the threshold.
    pub fn logit(self, features: &Features) -> f32 {
        let (terms, rest) = self.0.split_at(TERMS);
        let (rows, bias) = rest.as_chunks::<HIDDEN>();
        let wide: i32 = features.terms.iter().map(|&term| i32::from(terms[usize::from(term)].cast_signed())).sum();
        let mut hidden = [0i16; HIDDEN];
        for &found in &features.traits {
            for (sum, weight) in hidden.iter_mut().zip(&rows[usize::from(found)]) {
                *sum += i16::from(weight.cast_signed());
            }
        }
        let outputs = hidden.iter().zip(&rows[TRAITS]);
        let deep: i32 = outputs.map(|(&sum, weight)| i32::from(sum.max(0)) * i32::from(weight.cast_signed())).sum();
        let bias = bias.first_chunk().map_or(0.0, |&bytes| f32::from_le_bytes(bytes));
        wide as f32 * features.term_scale() / UNIT + deep as f32 / (UNIT * UNIT) + bias
    }
}
