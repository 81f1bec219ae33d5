//! An agent's usual behaviour, and how far an event is from it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Event, Hasher, Payload, json};

/// The name under which events that name no agent are learned.
pub const UNNAMED: &str = "default";

/// Words of a prompt that stand for it.
const SKETCH_SIZE: usize = 24;

/// Fewer observations than this say nothing about what is usual.
const ENOUGH: u64 = 10;

/// How many times the largest size or pace so far is still usual.
const MARGIN: u64 = 3;

/// Each agent's baseline, by its name.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Baselines {
    /// Shows which key the sketches were hashed under.
    pub key: u64,
    /// The baselines.
    pub agents: BTreeMap<String, Baseline>,
}

/// What one agent has been seen to do.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Baseline {
    /// Its calls that were let through.
    pub calls: u64,
    /// By the names that they were called by.
    pub tools: BTreeMap<String, ToolUse>,
    /// The hosts and services that it reached.
    pub destinations: BTreeSet<String>,
    /// The most calls that one of its sessions made in a minute.
    pub pace: u32,
    /// The most calls that one of its sessions made.
    pub longest_session: u32,
    /// Its prompts.
    pub prompts: u64,
    /// In how many prompts each hashed word was.
    vocabulary: BTreeMap<u16, u32>,
    /// The share of new words, in percent, that its own prompts stay within.
    novelty: usize,
}

/// How one tool has been called.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ToolUse {
    /// How often.
    pub calls: u64,
    /// Each argument's name with the type of its value, such as `path:string`.
    pub arguments: BTreeSet<String>,
    /// The largest arguments, in bytes.
    pub largest: usize,
}

/// A sample of a prompt's words as keyed hashes. Taking the lowest makes like prompts yield like samples.
pub fn sketch(event: &Event, hasher: Hasher) -> Vec<u16> {
    let Payload::Prompt { text: Value::String(text) } = &event.payload else { return Vec::new() };
    let text = text[..text.floor_char_boundary(8 << 10)].to_lowercase();
    let words = text
        .split_inclusive(|c: char| !c.is_alphabetic() || c >= '\u{3040}')
        .map(|word| word.trim_end_matches(|c: char| !c.is_alphabetic()));
    let hashes: BTreeSet<u16> =
        words.filter(|word| word.len() > 2).map(|word| hasher.of(&["word", word]) as u16).collect();
    hashes.into_iter().take(SKETCH_SIZE).collect()
}

impl Baseline {
    /// Takes in one call.
    pub fn observe(&mut self, tool: &str, arguments: &Value) {
        self.calls += 1;
        let usage = self.tools.entry(tool.to_owned()).or_default();
        usage.calls += 1;
        usage.arguments.extend(shape(arguments).take(64_usize.saturating_sub(usage.arguments.len())));
        usage.largest = usage.largest.max(json::size(arguments));
    }

    /// Takes in all of its prompts. Each is scored against the others, which shows how new a usual one can be.
    pub fn observe_prompts(&mut self, sketches: &[Vec<u16>]) {
        self.prompts = sketches.len() as u64;
        sketches.iter().flatten().for_each(|word| *self.vocabulary.entry(*word).or_default() += 1);
        let mut shares: Vec<usize> = sketches.iter().map(|sketch| self.new_words(sketch, 1)).collect();
        shares.sort_unstable();
        self.novelty = shares.get(shares.len() * 95 / 100).copied().unwrap_or(100);
    }

    /// What is unusual about a call, each with how sure that is.
    pub fn judge_call<'d>(
        &self,
        tool: &str,
        arguments: &Value,
        hosts: impl Iterator<Item = &'d str>,
        pace: u32,
    ) -> Vec<(String, f32)> {
        let mut oddities = Vec::new();
        match self.tools.get(tool) {
            None => oddities.push((format!("the new tool {tool}"), 0.8)),
            Some(usage) if usage.calls >= ENOUGH => {
                let new = shape(arguments).filter(|argument| !usage.arguments.contains(argument)).take(3);
                oddities.extend(new.map(|argument| (format!("the new argument {argument} of {tool}"), 0.5)));
                if json::size(arguments) as u64 > MARGIN * usage.largest.max(256) as u64 {
                    oddities
                        .push((format!("arguments of {tool} far larger than the {} bytes so far", usage.largest), 0.6));
                }
            }
            Some(_) => {}
        }
        oddities.extend(
            hosts
                .filter(|host| !self.destinations.contains(*host))
                .map(|host| (format!("the new destination {host}"), 0.7)),
        );
        if u64::from(pace) > MARGIN * u64::from(self.pace.max(10)) {
            oddities.push((format!("a pace far above the {} calls a minute so far", self.pace), 0.6));
        }
        if self.calls >= ENOUGH { oddities } else { Vec::new() }
    }

    /// How unlike the usual ones a prompt is, if it is.
    pub fn judge_prompt(&self, sketch: &[u16]) -> Option<f32> {
        let share = self.new_words(sketch, 0);
        (self.prompts >= ENOUGH && sketch.len() >= 5 && share > (self.novelty + 10).max(50))
            .then_some(share as f32 / 100.0)
    }

    /// The share of words that were in no more than `own` prompts, in percent.
    fn new_words(&self, sketch: &[u16], own: u32) -> usize {
        100 * sketch.iter().filter(|word| self.vocabulary.get(word).is_none_or(|count| *count <= own)).count()
            / sketch.len().max(1)
    }
}

fn shape(arguments: &Value) -> impl Iterator<Item = String> {
    arguments.as_object().into_iter().flatten().filter_map(|(name, value)| {
        let kind = match value {
            Value::Null => return None,
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        Some(format!("{}:{kind}", json::shortened(name, 64)))
    })
}
