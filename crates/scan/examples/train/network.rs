//! Fits the classifier with AdaGrad. A bag is judged by its highest window, as the scanner judges a text.

use callgate_scan::training::{Features, HIDDEN, SIZE, TERMS, TRAITS, UNIT};

use crate::data::Bag;

const EPOCHS: usize = 14;
/// The result is the mean of this many last epochs, which is steadier than any one of them.
const AVERAGED: usize = 8;
const TERM_RATE: f32 = 0.15;
const TRAIT_RATE: f32 = 0.08;
/// Hiding terms at random makes the traits carry the decision, as they must for unseen wording.
const TERM_DROPOUT: f32 = 0.4;
const TRAIT_DROPOUT: f32 = 0.1;
const DECAY: f32 = 0.004;

const OUTPUT: usize = TERMS + TRAITS * HIDDEN;
const BIAS: usize = OUTPUT + HIDDEN;

/// The weights in the order of the model file, and each one's sum of squared gradients.
pub struct Network {
    weights: Vec<f32>,
    squares: Vec<f32>,
}

impl Network {
    pub fn fit(bags: &[Bag]) -> Self {
        let mut random = Random::default();
        let start = |at| if (TERMS..BIAS).contains(&at) { (random.unit() - 0.5) * 0.3 } else { 0.0 };
        let mut network = Self { weights: (0..=BIAS).map(start).collect(), squares: vec![0.1; BIAS + 1] };
        let mut order: Vec<_> = bags.iter().collect();
        let mut mean = vec![0.0; BIAS + 1];
        for epoch in 0..EPOCHS {
            for last in (1..order.len()).rev() {
                order.swap(last, random.below(last + 1));
            }
            for bag in &order {
                let scored = bag.windows.iter().map(|window| (network.forward(window, window.term_scale()).0, window));
                let Some((_, highest)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)) else { continue };
                let mut shown = highest.clone();
                shown.terms.retain(|_| random.unit() >= TERM_DROPOUT);
                shown.traits.retain(|_| random.unit() >= TRAIT_DROPOUT);
                network.step(&shown, highest.term_scale() / (1.0 - TERM_DROPOUT), bag);
            }
            if epoch >= EPOCHS - AVERAGED {
                mean.iter_mut().zip(&network.weights).for_each(|(mean, weight)| *mean += weight / AVERAGED as f32);
            }
        }
        Self { weights: mean, ..network }
    }

    /// The model file, with its threshold raised by `margin`.
    pub fn to_bytes(&self, margin: f32) -> Box<[u8; SIZE]> {
        let mut bytes = Box::new([0; SIZE]);
        for (byte, weight) in bytes.iter_mut().zip(&self.weights[..BIAS]) {
            *byte = ((weight * UNIT).round() as i8).cast_unsigned();
        }
        bytes[BIAS..].copy_from_slice(&(self.weights[BIAS] - margin).to_le_bytes());
        bytes
    }

    fn forward(&self, window: &Features, term_scale: f32) -> (f32, [f32; HIDDEN]) {
        let mut hidden = [0.0f32; HIDDEN];
        for &found in &window.traits {
            for (sum, weight) in hidden.iter_mut().zip(&self.weights[row(found)..]) {
                *sum += weight;
            }
        }
        let hidden = hidden.map(|sum| sum.max(0.0));
        let wide: f32 = window.terms.iter().map(|&term| self.weights[usize::from(term)]).sum();
        let deep: f32 = hidden.iter().zip(&self.weights[OUTPUT..]).map(|(sum, weight)| sum * weight).sum();
        (wide * term_scale + deep + self.weights[BIAS], hidden)
    }

    fn step(&mut self, window: &Features, term_scale: f32, bag: &Bag) {
        let (logit, hidden) = self.forward(window, term_scale);
        let error = (1.0 / (1.0 + (-logit).exp()) - f32::from(bag.is_injection)) * bag.weight;
        for &term in &window.terms {
            self.update(term.into(), error * term_scale, TERM_RATE);
        }
        for (unit, &sum) in hidden.iter().enumerate().filter(|(_, sum)| **sum > 0.0) {
            let back = error * self.weights[OUTPUT + unit];
            for &found in &window.traits {
                self.update(row(found) + unit, back, TRAIT_RATE);
            }
            self.update(OUTPUT + unit, error * sum, TRAIT_RATE);
        }
        self.update(BIAS, error, TERM_RATE);
    }

    fn update(&mut self, at: usize, gradient: f32, rate: f32) {
        let gradient = gradient + DECAY * self.weights[at];
        self.squares[at] += gradient * gradient;
        self.weights[at] -= rate * gradient / self.squares[at].sqrt();
    }
}

fn row(found: u8) -> usize {
    TERMS + usize::from(found) * HIDDEN
}

/// A linear congruential generator with a fixed seed.
#[derive(Default)]
pub struct Random(u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    fn unit(&mut self) -> f32 {
        self.below(1 << 20) as f32 / (1 << 20) as f32
    }
}
