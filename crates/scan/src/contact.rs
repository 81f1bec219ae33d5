//! Personal data that is found on request: e-mail addresses, phone numbers, IBANs and internal URLs.

use std::net::Ipv4Addr;
use std::ops::Range;

use crate::bytes::{backward, before, byte, escape_around, forward, listed, starts_word};
use crate::sieve::{self, within};
use crate::{Personal, Span};

/// `#` is a digit and `-` a space, dot or dash; `N` is 2 to 9 and `M` is 3 to 9.
const NATIONAL_PHONES: [&str; 5] = ["(N##) N##-####", "(N##)N##-####", "N##-N##-####", "1M#########", "1M#-####-####"];
const INTERNAL_SUFFIXES: &str = "internal local localdomain lan corp intranet intra private home svc";
const FILE_SUFFIXES: &str = "png jpg jpeg gif svg webp js ts css json service socket";

pub(crate) fn find(kind: Personal, text: &[u8], spans: &mut Vec<Span>) {
    let mut add = |rule, at: usize, range: Option<Range<usize>>| {
        let resume = range.as_ref().map_or(at, |range| range.end);
        spans.extend(range.map(|range| Span::new(range, rule, 0.85)));
        resume
    };
    let digit = |byte| within(byte, b'0', b'9');
    let capital = |byte| within(byte, b'A', b'Z');
    match kind {
        Personal::Email => sieve::positions(text, |[a, ..]| a == b'@', |at| add("personal.email", at, email(text, at))),
        Personal::Phone => {
            let starts = |[a, b, _]: [u8; 3]| (digit(a) | (a == b'+') | (a == b'(')) & (digit(b));
            sieve::positions(text, starts, |at| add("personal.phone", at, phone(text, at)));
        }
        Personal::Iban => {
            let starts = |[a, b, c]: [u8; 3]| capital(a) & capital(b) & digit(c);
            sieve::positions(text, starts, |at| add("personal.iban", at, iban(text, at)));
        }
        Personal::InternalUrl => {
            let starts = |[a, b, c]: [u8; 3]| (a == b':') & (b == b'/') & (c == b'/');
            sieve::positions(text, starts, |at| add("personal.internal-url", at, internal_url(text, at)));
        }
    }
}

fn in_host(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'-'
}

fn host(text: &[u8], start: usize) -> &[u8] {
    let end = forward(text, start, 253, in_host);
    &text[start..backward(text, end, end - start, |byte| byte == b'.')]
}

/// Moves the start of a word past an escape whose last letters were taken for its first.
fn after_escape(text: &[u8], at: usize) -> usize {
    escape_around(text, at).map_or(at, |escape| escape.end)
}

fn email(text: &[u8], at: usize) -> Option<Range<usize>> {
    let start = after_escape(text, backward(text, at, 64, |byte| in_host(byte) || b"_%+".contains(&byte)));
    let domain = host(text, at + 1);
    let suffix = &domain[domain.iter().rposition(|&byte| byte == b'.')? + 1..];
    let login = text.get(start..at)? == b"git" || text[..start].ends_with(b"//");
    let plausible = suffix.len() >= 2 && suffix.iter().all(u8::is_ascii_alphabetic) && !listed(suffix, FILE_SUFFIXES);
    (start < at && plausible && !login).then_some(start..at + 1 + domain.len())
}

fn phone(text: &[u8], at: usize) -> Option<Range<usize>> {
    if !starts_word(text, at) || matches!(before(text, at), b'.' | b'-' | b'_' | b'/') {
        return None;
    }
    let end = if text[at] == b'+' {
        let end = forward(text, at + 1, 22, |byte| byte.is_ascii_digit() || b" -()".contains(&byte));
        let end = backward(text, end, 22, |byte| !byte.is_ascii_digit());
        let digits = text[at..end].iter().filter(|byte| byte.is_ascii_digit()).count();
        Some(end).filter(|_| (9..=15).contains(&digits) && text[at + 1] != b'0')?
    } else {
        let fits = |layout: &&&str| {
            layout.bytes().zip(at..).all(|(wanted, at)| match (wanted, byte(text, at)) {
                (b'#', b'0'..=b'9') | (b'N', b'2'..=b'9') | (b'M', b'3'..=b'9') | (b'-', b' ' | b'.' | b'-') => true,
                (wanted, found) => wanted == found && !matches!(wanted, b'#' | b'N' | b'M'),
            })
        };
        at + NATIONAL_PHONES.iter().find(fits)?.len()
    };
    let continues = matches!(byte(text, end), b'.' | b'-') && byte(text, end + 1).is_ascii_digit();
    (!byte(text, end).is_ascii_alphanumeric() && !continues).then_some(at..end)
}

/// The longest stretch from `at` that passes the MOD 97-10 check of ISO 13616.
fn iban(text: &[u8], at: usize) -> Option<Range<usize>> {
    let push = |rest: u32, byte: u8| {
        char::from(byte).to_digit(36).map_or(rest, |n| (rest * if n < 10 { 10 } else { 100 } + n) % 97)
    };
    let head = text.get(at..at + 4).filter(|head| head[3].is_ascii_digit() && starts_word(text, at))?;
    let (mut rest, mut length, mut found) = (0, 4, None);
    for end in
        at + 4..forward(text, at + 4, 38, |byte| byte.is_ascii_digit() || byte.is_ascii_uppercase() || byte == b' ')
    {
        if text[end] == b' ' {
            if length % 4 != 0 {
                break;
            }
            continue;
        }
        (rest, length) = (push(rest, text[end]), length + 1);
        let whole = (15..=34).contains(&length) && !byte(text, end + 1).is_ascii_alphanumeric();
        if whole && head.iter().fold(rest, |rest, &byte| push(rest, byte)) == 1 {
            found = Some(at..end + 1);
        }
    }
    found
}

/// Loopback addresses are left alone: they say nothing about the network.
fn internal_url(text: &[u8], at: usize) -> Option<Range<usize>> {
    let in_url = |byte: u8| byte.is_ascii_graphic() && !b"\"'`\\<>()[]{},".contains(&byte);
    let authority = &text[at + 3..forward(text, at + 3, 256, |byte| in_url(byte) && byte != b'/')];
    let host = host(text, at + 3 + memchr::memrchr(b'@', authority).map_or(0, |sign| sign + 1));
    let internal = match str::from_utf8(host).ok()?.parse::<Ipv4Addr>() {
        Ok(address) => address.is_private() || address.is_link_local(),
        Err(_) => host.rsplit(|&byte| byte == b'.').zip(0..).any(|(label, from_end)| {
            host.contains(&b'.')
                && listed(label, if from_end == 0 { INTERNAL_SUFFIXES } else { "internal corp intranet" })
        }),
    };
    let start = after_escape(text, backward(text, at, 16, |byte| byte.is_ascii_alphanumeric() || byte == b'+'));
    internal.then(|| start.min(at)..backward(text, forward(text, at, usize::MAX, in_url), 1, |byte| byte == b'.'))
}
