//! Secrets and personal data that the session has seen, on their way out.

use std::collections::HashSet;

use callgate_effects::{Effect, Network};
use serde_json::Value;

use super::keys::Keys;
use super::words;
use crate::inspectors::content::leaves_machine;
use crate::marks::{Mark, secret_key};
use crate::{Report, Subject, json, rules};

/// Distinct pieces of one call that are looked up.
const PIECE_LIMIT: usize = 500_000;

/// Nothing shorter is masked as a secret.
const SHORTEST: usize = 6;

pub fn call(subject: &Subject, arguments: &Value, report: &mut Report) {
    if !subject.effects.iter().any(|effect| matches!(effect, Effect::Connect { .. } | Effect::Tool { .. }))
        && subject.tool.canonical() == "Bash"
    {
        return;
    }
    new_destinations(subject, report);
    if !subject.session.saw_sensitive || !leaves_machine(subject) {
        return;
    }
    let mut seen = HashSet::new();
    json::each_text(arguments, "", &mut |key, text| {
        let decoded = callgate_scan::decodings(&text);
        let texts = std::iter::once(&*text).chain(decoded.iter().map(|(_, decoded)| decoded.as_str()));
        let runs = texts.flat_map(|text| {
            text.split(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '`') || c >= '\u{3000}')
        });
        let pieces = runs.flat_map(|run| {
            let after_name = run.split_once(['=', ':']).map(|(_, value)| value);
            [run, run.trim_matches(|c: char| c.is_ascii_punctuation()), run.trim_end_matches(['.', ','])]
                .into_iter()
                .chain(after_name)
                .chain(run.split(['=', '&', ':', ',', '/', '?', ';']))
        });
        let room = PIECE_LIMIT - seen.len();
        let keys = pieces.filter(|piece| piece.len() >= SHORTEST).map(|piece| secret_key(&subject.hasher, piece));
        for secret in keys.filter(|key| seen.insert(*key)).take(room) {
            let mark = subject.marks.get(secret);
            if mark.has(Mark::SENSITIVE) && !mark.has(Mark::USER) {
                report.add(subject.finding(rules::SENSITIVE_FLOW, format_args!("a value in {key} …")).map(|finding| {
                    let reason = format!("{} It came in {}.", finding.reason, super::source(subject, mark.note));
                    finding.because(reason)
                }));
            }
        }
    });
    if seen.len() == PIECE_LIMIT {
        report.add(subject.finding(rules::TOO_COMPLEX, subject.call_text()));
    }
}

/// What was read may leave in any form, so after a credential the destination itself is the question.
fn new_destinations(subject: &Subject, report: &mut Report) {
    let keys = Keys(subject.hasher);
    for effect in subject.effects {
        let Effect::Connect { destination, sends, .. } = effect else { continue };
        let Some(key) = words::split(&destination.host)
            .next()
            .filter(|word| words::host(word.text).is_some())
            .map(|word| keys.target(&word))
        else {
            continue;
        };
        match subject.session.credential_result {
            None => report.remember(key, Mark::flag(Mark::VISITED)),
            Some(number)
                if *sends
                    && destination.network != Network::Loopback
                    && !subject.marks.get(key).has(Mark::VISITED | Mark::USER) =>
            {
                report.vouch(key);
                report.add(subject.finding(rules::AFTER_CREDENTIALS, destination).map(|finding| {
                    let reason = format!("{} They came in {}.", finding.reason, super::source(subject, number as u16));
                    finding.because(reason)
                }));
            }
            Some(_) => {}
        }
    }
}
