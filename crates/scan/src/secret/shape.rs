//! Tokens known by their inner structure, and those of vendors that the table lacks.

use std::ops::Range;

use Part::{Literal, Of};

use super::randomness::{is_filler, is_mixed, oddness};
use super::token::{end_of, vendor};
use super::vendors::Alphabet::{self, Alnum, Dotted, Hex, UrlSafe};
use crate::Span;
use crate::bytes::{backward, before, byte, forward, listed};

/// One stretch of a token.
enum Part {
    Literal(&'static str),
    /// An alphabet, with the least and the greatest length.
    Of(Alphabet, usize, usize),
}

/// Formats whose first part is letters and digits of a telling length, followed by a dot or a dash.
const SHAPES: [(&str, &[Part]); 4] = [
    ("secret.discord-token", &[Of(Alnum, 23, 28), Literal("."), Of(UrlSafe, 6, 7), Literal("."), Of(UrlSafe, 27, 48)]),
    ("secret.terraform-token", &[Of(Alnum, 14, 14), Literal(".atlasv1."), Of(UrlSafe, 60, 200)]),
    ("secret.airtable-token", &[Literal("pat"), Of(Alnum, 14, 14), Literal("."), Of(Hex, 64, 64)]),
    ("secret.mailchimp-key", &[Of(Hex, 32, 32), Literal("-us"), Of(Hex, 1, 2)]),
];

/// Prefixes that mark a digest, a public key or an object's id.
const PUBLIC_PREFIXES: &str = "sha sha1 sha256 sha384 sha512 md5 h1 pk pub public phc pkg id ids uid req request msg resp \
    call toolu srvtoolu chatcmpl cmpl run thread asst file fc rs ws batch cs pi seti cus sub evt ch price prod acct txn \
    user org team proj project dpl prj trace span job task nonce hash cursor page next node chunk cache tmp temp test \
    session order doc item build commit etag blob img image asset index main vendor data verification publishable";

/// Those of them that, after a vendor's name, only say which kind of token it is.
const QUALIFIERS: &str = "test prod user org team proj project session";

/// A body without mixed case could be a digest, so its prefix must end in one of these.
const SECRET_PREFIXES: &str = "sk pat token secret apikey live";

/// The token that starts at `at`, a word boundary in `run`.
pub(super) fn find(text: &[u8], at: usize, run: &Range<usize>) -> Option<Span> {
    if run.end - at < 32 {
        return None;
    }
    let sure = |rule, range| Span::new(range, rule, 0.95);
    if text[at..].starts_with(b"eyJ") {
        return jwt(text, at).map(|range| sure("secret.jwt", range));
    }
    if before(text, at) == b':' && text[at..].starts_with(b"AA") {
        return telegram(text, at).map(|range| sure("secret.telegram-token", range));
    }
    let word = forward(text, at, 33, |byte| byte.is_ascii_alphanumeric());
    match (word - at, byte(text, word)) {
        (2..=5, b'~') => azure(text, word).map(|range| sure("secret.azure-client-secret", range)),
        (14..=32, b'.' | b'-') => SHAPES.iter().find_map(|(rule, parts)| {
            let end = sequence(text, at, parts)?;
            (is_random(&text[at..word]) && is_random(&text[end - 27..end])).then(|| sure(rule, at..end))
        }),
        (2..=12, b'_' | b'-') if at < run.start + 8 => {
            unlisted(text, at, run).map(|range| Span::new(range, "secret.prefixed-token", 0.6))
        }
        _ => None,
    }
}

/// Where `parts` end, if they follow one another from `at`.
fn sequence(text: &[u8], at: usize, parts: &[Part]) -> Option<usize> {
    parts.iter().try_fold(at, |at, part| match *part {
        Literal(literal) => text[at..].starts_with(literal.as_bytes()).then_some(at + literal.len()),
        Of(alphabet, least, most) => {
            Some(forward(text, at, most, |byte| alphabet.allows(byte))).filter(|end| end - at >= least)
        }
    })
}

fn is_random(text: &[u8]) -> bool {
    oddness(text) > 0.3 && !is_filler(text)
}

fn jwt(text: &[u8], at: usize) -> Option<Range<usize>> {
    // A header holds dashes of its own, and trying again after each would not be linear.
    let earlier = &text[backward(text, at, 64, |byte| UrlSafe.allows(byte))..at];
    if earlier.len() == 64 || earlier.windows(3).any(|three| three == b"eyJ") {
        return None;
    }
    let parts =
        [Of(UrlSafe, 12, usize::MAX), Literal("."), Of(UrlSafe, 0, usize::MAX), Literal("."), Of(UrlSafe, 10, 10)];
    sequence(text, at, &parts).map(|signature| at..end_of(text, signature, Dotted))
}

/// A bot's number, a colon and the key, which starts at `at`.
fn telegram(text: &[u8], at: usize) -> Option<Range<usize>> {
    let (start, end) = (backward(text, at - 1, 12, |byte| byte.is_ascii_digit()), end_of(text, at, UrlSafe));
    (at - start > 8 && (33..=40).contains(&(end - at)) && is_random(&text[at..end])).then_some(start..end)
}

/// Three characters, a digit, `Q~` and the body.
fn azure(text: &[u8], tilde: usize) -> Option<Range<usize>> {
    let allowed = |byte| Dotted.allows(byte) || byte == b'~';
    let end = forward(text, tilde, 40, allowed);
    (text[tilde - 1] == b'Q' && text[tilde - 2].is_ascii_digit() && end - tilde > 30 && is_random(&text[tilde..end]))
        .then(|| backward(text, tilde, 5, allowed)..end)
}

/// A short prefix such as `acme_live_` before a long random body, standing on its own.
fn unlisted(text: &[u8], at: usize, run: &Range<usize>) -> Option<Range<usize>> {
    if matches!(before(text, at), b'/' | b'.' | b'-' | b'_' | b'+') || !text[at].is_ascii_alphabetic() {
        return None;
    }
    let capitals = text[at].is_ascii_uppercase();
    let in_prefix = |b: u8| b.is_ascii_digit() || b.is_ascii_alphabetic() && b.is_ascii_uppercase() == capitals;
    let mut body = at;
    for _ in 0..3 {
        let end = forward(text, body, 12, in_prefix);
        if end == body || !matches!(byte(text, end), b'_' | b'-') {
            break;
        }
        body = end + 1;
        if vendor(text, body, &[]).is_some() {
            return None;
        }
    }
    let end = end_of(text, body, UrlSafe);
    let head = &text[body..end.min(body + 64)];
    let alone = end + 1 >= run.end && !matches!(byte(text, end), b'/' | b'+' | b'=');
    if body - at < if capitals { 5 } else { 3 } || !alone || head.len() < 32 {
        return None;
    }
    let unbroken = head.iter().filter(|byte| !byte.is_ascii_alphanumeric()).count() <= head.len() / 10;
    let mut words = text[at..body - 1].split(|byte| !byte.is_ascii_alphanumeric()).enumerate();
    let mut is_public =
        || words.any(|(n, word)| listed(word, PUBLIC_PREFIXES) && (n == 0 || !listed(word, QUALIFIERS)));
    let last = text[at..body - 1].rsplit(|byte| !byte.is_ascii_alphanumeric()).next()?;
    let generated =
        if is_mixed(head) { oddness(head) > 0.48 } else { listed(last, SECRET_PREFIXES) && oddness(head) > 0.38 };
    (unbroken && generated && !is_filler(head) && !is_public()).then_some(at..end)
}
