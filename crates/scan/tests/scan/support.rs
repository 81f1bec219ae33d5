//! Makes credentials at run time, so that no token-shaped literal is committed.

use callgate_scan::{Scanner, Span, mask};

pub const ALNUM: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
pub const HEX: &str = "0123456789abcdef";

/// `length` characters of `alphabet`, the same for the same seed.
pub fn random(seed: u64, alphabet: &str, length: usize) -> String {
    let step =
        |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
    let states = std::iter::successors(Some(seed), step).skip(2).take(length);
    states.map(|state| char::from(alphabet.as_bytes()[(state >> 33) as usize % alphabet.len()])).collect()
}

pub fn github_token(seed: u64) -> String {
    format!("ghp_{}", random(seed, ALNUM, 36))
}

pub fn key_lines(seed: u64) -> Vec<String> {
    [64, 64, 64, 10].iter().zip(seed..).map(|(&length, seed)| random(seed, ALNUM, length)).collect()
}

pub fn pem(label: &str, lines: &[String]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}

/// `body` with its Luhn check digit.
pub fn card(body: &str) -> String {
    let digits = body.bytes().rev().map(|digit| u32::from(digit - b'0'));
    let sum: u32 = digits.zip([2, 1].iter().cycle()).map(|(digit, by)| digit * by / 10 + digit * by % 10).sum();
    format!("{body}{}", (10 - sum % 10) % 10)
}

pub fn label(span: &Span, _: &str) -> String {
    format!("[masked:{}:3fa9c2d1]", span.kind())
}

pub fn masked(text: &str) -> String {
    mask(text, &Scanner::default().sensitive(text), label)
}

/// The rule and the text of each span.
pub fn found<'a>(text: &'a str, spans: &'a [Span]) -> Vec<(&'a str, &'a str)> {
    spans.iter().map(|span| (&*span.rule, &text[span.range.clone()])).collect()
}
