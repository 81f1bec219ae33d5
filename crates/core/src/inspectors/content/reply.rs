//! Masks a reply that arrives in pieces.

use std::sync::Arc;

use callgate_scan::leaking_links;

use super::labels::{LINK_REMOVED, Labels};
use crate::{Hasher, Policy};

/// Bytes that have been shown and are scanned again, for a secret's name or a link's markup.
const CONTEXT: usize = 200;

/// Holds back the end of a text for as long as it may be the start of a secret. It records nothing: the whole reply
/// should still be put before the gate.
#[derive(Clone)]
pub struct ReplyFilter {
    policy: Arc<Policy>,
    labels: Labels,
    original: String,
    shown: String,
    /// How much of the original has been dealt with.
    done: usize,
}

impl ReplyFilter {
    /// A filter for the session that `hasher` belongs to.
    pub fn new(policy: Arc<Policy>, hasher: Hasher) -> Self {
        Self { policy, labels: Labels::new(hasher), original: String::new(), shown: String::new(), done: 0 }
    }

    /// Takes the next piece, and returns what can be shown now.
    pub fn push(&mut self, piece: &str) -> String {
        self.original += piece;
        let from = self.context();
        self.release(from + self.policy.scanner().settled(&self.original[from..]))
    }

    /// Returns the rest, once no more will come.
    pub fn finish(&mut self) -> String {
        self.release(self.original.len())
    }

    /// All that it was given.
    pub fn original(&self) -> &str {
        &self.original
    }

    /// All that it has returned.
    pub fn shown(&self) -> &str {
        &self.shown
    }

    fn context(&self) -> usize {
        self.original.floor_char_boundary(self.done.saturating_sub(CONTEXT))
    }

    fn release(&mut self, end: usize) -> String {
        if end <= self.done {
            return String::new();
        }
        let (from, start) = (self.context(), self.shown.len());
        let (text, is_on) = (&self.original[from..], self.policy.inspector_enabled("content", || true));
        let mut spans =
            if is_on { [leaking_links(text), self.policy.scanner().sensitive(text)].concat() } else { Vec::new() };
        spans.sort_by_key(|span| span.range.start);
        for span in spans.iter().filter(|span| from + span.range.start < end) {
            if from + span.range.end > self.done {
                self.shown += &self.original[self.done..self.done.max(from + span.range.start)];
                match span.rule.starts_with("injection.") {
                    true => self.shown += LINK_REMOVED,
                    false => self.shown += &self.labels.mask(span, &text[span.range.clone()]),
                }
                self.done = from + span.range.end;
            }
        }
        self.shown += &self.original[self.done..end.max(self.done)];
        self.done = end.max(self.done);
        self.shown[start..].to_owned()
    }
}
