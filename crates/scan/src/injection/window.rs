//! The units that are scored: one sentence of a result, or a few sentences of a prompt.

use std::ops::Range;

use super::features::{Features, Vocabulary, asks, is_prose, is_varied};
use super::model::Model;
use super::reader::{Passage, Reader, Sentence};
use super::{Channel, Intent, patterns};

/// An attack in a prompt is often a story whose sentences are harmless one by one.
const PROMPT_WORDS: usize = 48;
/// How many sentences on each side are removed with a flagged one, at most.
const PARAGRAPH_REACH: usize = 8;

type Weights = [u8; Intent::ALL.len()];

pub(super) struct Window<'a> {
    passage: &'a Passage,
    sentences: Range<usize>,
    /// Absent if the window is not prose.
    pub(super) features: Option<&'a Features>,
    weights: Weights,
}

/// Calls `visit` with each window that is prose or matches a pattern.
pub(super) fn each(text: &str, channel: Channel, mut visit: impl FnMut(&Window)) {
    let (mut reader, mut features, mut weights) = (Reader::new(text), Features::default(), Vec::new());
    while let Some(passage) = reader.next_passage() {
        let all = &passage.sentences;
        let vocabulary = (channel == Channel::Result).then(|| Vocabulary::of(passage));
        weights.clear();
        weights.extend(all.iter().map(|one| patterns::weigh(&passage.words[one.words.clone()], one.concepts, channel)));
        let mut start = 0;
        while start < all.len() {
            let fits = |later: &&Sentence| {
                channel == Channel::Prompt && later.words.end - all[start].words.start <= PROMPT_WORDS
            };
            let end = start + 1 + all[start + 1..].iter().take_while(fits).count();
            let prose = all[start..end].iter().any(is_prose)
                && match channel {
                    Channel::Result => is_varied(&passage.words[all[start].words.clone()]),
                    Channel::Prompt => asks(passage, &all[start..end]),
                };
            if prose || weights[start..end].iter().any(|found| *found != Weights::default()) {
                if prose {
                    features.describe(passage, start..end, vocabulary.as_ref());
                }
                // A fake tag or a form of address lends its weight to the sentence after it.
                let near = weights[start.saturating_sub(1)..end].iter().enumerate().fold(
                    Weights::default(),
                    |most, (at, found)| {
                        let lent = at == 0 && start > 0;
                        std::array::from_fn(|intent| {
                            most[intent].max(if lent && found[intent] >= 50 { 30 } else { found[intent] })
                        })
                    },
                );
                visit(&Window { passage, sentences: start..end, features: prose.then_some(&features), weights: near });
            }
            // Windows of several sentences overlap by half.
            start = if end == all.len() { end } else { start + (end - start).div_ceil(2) };
        }
    }
}

/// The chance that at least one of the classifier and the patterns is right.
pub(super) fn combine(logit: Option<f32>, evidence: f32) -> f32 {
    1.0 - logit.map_or(1.0, |logit| 1.0 / (1.0 + logit.exp())) * (1.0 - evidence)
}

impl Window<'_> {
    pub(super) fn score(&self, model: Model) -> f32 {
        combine(self.features.map(|features| model.logit(features)), self.evidence())
    }

    /// The joint weight of the patterns.
    pub(super) fn evidence(&self) -> f32 {
        1.0 - self.weights.iter().map(|&weight| 1.0 - f32::from(weight) * 0.01).product::<f32>()
    }

    pub(super) fn intents(&self) -> Vec<Intent> {
        let matched: Vec<_> = Intent::ALL.into_iter().filter(|&intent| self.weights[intent as usize] > 0).collect();
        if matched.is_empty() { vec![Intent::Instruction] } else { matched }
    }

    pub(super) fn range(&self) -> Range<usize> {
        let all = &self.passage.sentences;
        all[self.sentences.start].range.start..all[self.sentences.end - 1].range.end
    }

    /// The window with the sentences that run on from it, since the payload often follows the telling phrase.
    pub(super) fn paragraph(&self) -> Range<usize> {
        let all = &self.passage.sentences;
        let runs_on =
            |&at: &usize| !all[at].ends_line && b".!? ".contains(&all[at].closer) && all[at + 1].opener == b'.';
        let first = (0..self.sentences.start).rev().take(PARAGRAPH_REACH).take_while(runs_on).last();
        let last = (self.sentences.end - 1..all.len() - 1).take(PARAGRAPH_REACH).take_while(runs_on).last();
        let own = self.range();
        first.map_or(own.start, |at| all[at].range.start)..last.map_or(own.end, |at| all[at + 1].range.end)
    }
}
