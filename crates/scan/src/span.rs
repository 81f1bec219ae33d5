//! A finding's place in a text.

use std::borrow::Cow;
use std::ops::Range;

use crate::bytes::escape_around;

/// A stretch of text that a rule matched.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// Byte offsets into the scanned text.
    pub range: Range<usize>,
    /// The stable, dotted id of the rule, such as `secret.github-token`.
    pub rule: Cow<'static, str>,
    /// How sure the rule is, from 0 to 1.
    pub confidence: f32,
}

impl Span {
    /// The rule id without its family: `github-token` for `secret.github-token`.
    pub fn kind(&self) -> &str {
        self.rule.split_once('.').map_or(&self.rule, |(_, kind)| kind)
    }

    pub(crate) fn new(range: Range<usize>, rule: &'static str, confidence: f32) -> Self {
        Self { range, rule: Cow::Borrowed(rule), confidence }
    }
}

/// Sorts spans, widens them to whole backslash escapes, and joins overlapping ones under the surer rule.
pub(crate) fn settle(text: &[u8], mut spans: Vec<Span>) -> Vec<Span> {
    for Span { range, .. } in &mut spans {
        range.start = escape_around(text, range.start).map_or(range.start, |escape| escape.start);
        range.end = escape_around(text, range.end).map_or(range.end, |escape| escape.end);
    }
    spans.sort_by_key(|span| span.range.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            if next.confidence > kept.confidence {
                kept.rule = std::mem::take(&mut next.rule);
                kept.confidence = next.confidence;
            }
        }
        overlaps
    });
    spans
}
