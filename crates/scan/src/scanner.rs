//! The scanner for secrets and personal data, and its options.

use std::borrow::Cow;
use std::ops::Range;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::bytes::forward;
use crate::mask::{in_label, starts_label};
use crate::secret::{self, Eagerness};
use crate::span::settle;
use crate::{Span, contact, encoding, log, mask, number};

/// Finds secrets, card numbers and national ids, and on request other personal data and a user's own patterns.
#[derive(Clone, Debug, Default)]
pub struct Scanner {
    personal: Vec<Personal>,
    patterns: Vec<(String, Regex)>,
}

/// Personal data that is found only on request, because ordinary work is full of it.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Personal {
    /// E-mail addresses: `personal.email`.
    Email,
    /// International, North American and Chinese mobile numbers: `personal.phone`.
    Phone,
    /// Bank account numbers with a valid check: `personal.iban`.
    Iban,
    /// URLs of private addresses and internal host names: `personal.internal-url`.
    InternalUrl,
}

/// A user's pattern is not a valid regular expression.
#[derive(Debug, thiserror::Error)]
#[error("pattern `{name}` is invalid: {cause}")]
pub struct PatternError {
    name: String,
    cause: regex::Error,
}

impl Scanner {
    /// Also finds these kinds of personal data.
    #[must_use]
    pub fn with_personal(mut self, kinds: impl IntoIterator<Item = Personal>) -> Self {
        self.personal.extend(kinds);
        self
    }

    /// Also finds `regex`, as rule `secret.NAME`. If it has a group named `secret`, only that group is covered.
    pub fn with_pattern(mut self, name: &str, regex: &str) -> Result<Self, PatternError> {
        let regex = Regex::new(regex).map_err(|cause| PatternError { name: name.to_owned(), cause })?;
        self.patterns.push((format!("secret.{name}"), regex));
        Ok(self)
    }

    /// The sensitive values in `text`: sorted, not overlapping, and on character boundaries.
    pub fn sensitive(&self, text: &str) -> Vec<Span> {
        self.sensitive_value("", text)
    }

    /// [`Self::sensitive`] for a value that is stored under `key`, such as a string in a JSON object.
    pub fn sensitive_value(&self, key: &str, text: &str) -> Vec<Span> {
        on_characters(text, self.find(key, text.as_bytes(), Eagerness::Judged))
    }

    /// [`Self::sensitive`] for data that need not be UTF-8.
    pub fn sensitive_bytes(&self, data: &[u8]) -> Vec<Span> {
        settle(data, self.find("", data, Eagerness::Judged))
    }

    /// Runs of base64, hex or percent-encoding that hide a sensitive value, or have too many layers to tell. Each
    /// span covers the encoded run.
    pub fn encoded(&self, text: &str) -> Vec<Span> {
        let encoding::Peeled { layers, bottomless } = encoding::peel(text);
        let unread = bottomless.into_iter().map(|range| Span::new(range, "secret.over-encoded", 0.5));
        let hidden = layers.into_iter().filter_map(|(range, decoded)| {
            // A value that can be read as it stands is not hidden by an escape beside it.
            let run = &text[range.clone()];
            let mut spans = self.sensitive(&decoded);
            spans.retain(|span| span.range.len() > run.len() || !run.contains(&decoded[span.range.clone()]));
            let surest = spans.into_iter().max_by(|a, b| a.confidence.total_cmp(&b.confidence))?;
            Some(Span { range, ..surest })
        });
        on_characters(text, hidden.chain(unread).collect())
    }

    /// `text`, the value of argument `key`, made fit for a log.
    ///
    /// Besides what [`Self::sensitive`] and [`Self::encoded`] find, any value under a secret's name and the password
    /// options of shell commands become `[masked]`, however weak they are.
    pub fn for_log<'a>(&self, key: &str, text: &'a str) -> Cow<'a, str> {
        let mut spans = self.find(key, text.as_bytes(), Eagerness::Any);
        log::options(text.as_bytes(), &mut spans);
        spans.extend(self.encoded(text));
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        Cow::Owned(mask(text, &on_characters(text, spans), |_, _| "[masked]".to_owned()))
    }

    /// For text that is still arriving: the length of its start that no more text can make part of a secret.
    pub fn settled(&self, text: &str) -> usize {
        crate::stream::settled(text, !self.patterns.is_empty())
    }

    fn find(&self, key: &str, text: &[u8], eagerness: Eagerness) -> Vec<Span> {
        let mut spans = Vec::new();
        secret::find(key.as_bytes(), text, eagerness, &mut spans);
        number::find(key.as_bytes(), text, &mut spans);
        for kind in &self.personal {
            contact::find(*kind, text, &mut spans);
        }
        for (rule, regex) in &self.patterns {
            let matches = regex.captures_iter(text).filter_map(|groups| groups.name("secret").or(groups.get(0)));
            let ranges =
                matches.map(|found| found.range()).filter(|range| !range.is_empty() && !is_label_part(text, range));
            spans.extend(ranges.map(|range| Span { range, rule: Cow::Owned(rule.clone()), confidence: 1.0 }));
        }
        let mut spans = settle(text, spans);
        spans.extend(uncovered(text, &spans, eagerness));
        spans
    }
}

/// Values that run into a span and look like secrets once they end there, as they will after masking.
fn uncovered(text: &[u8], spans: &[Span], eagerness: Eagerness) -> Vec<Span> {
    const REACH: usize = 192;
    let (mut found, mut covered) = (Vec::new(), 0);
    for Span { range, .. } in spans {
        let start = range.start.saturating_sub(REACH).max(covered);
        let lead = &text[start..range.start];
        if lead.last().is_some_and(u8::is_ascii_graphic) {
            let mut inside = Vec::new();
            secret::find(&[], lead, eagerness, &mut inside);
            inside.retain(|span| span.range.end == lead.len());
            found.extend(inside.into_iter().map(|span| Span { range: start + span.range.start..range.start, ..span }));
        }
        covered = range.end;
    }
    found
}

/// Whether `range` lies wholly inside a label.
fn is_label_part(text: &[u8], range: &Range<usize>) -> bool {
    let open = (range.start.saturating_sub(80)..=range.start).rev().find(|&at| starts_label(text, at));
    open.is_some_and(|open| {
        let close = forward(text, open, 96, |byte| byte != b']');
        range.end <= close + 1 && (close <= open + "[redacted".len() || in_label(text, open + "[masked:".len()))
    })
}

fn on_characters(text: &str, mut spans: Vec<Span>) -> Vec<Span> {
    for Span { range, .. } in &mut spans {
        *range = text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
    }
    settle(text.as_bytes(), spans)
}
