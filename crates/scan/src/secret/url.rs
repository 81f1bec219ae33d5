//! Credentials in URLs: the password before the host, and the signature of a pre-signed link.

use super::name::Kind;
use super::value::{Eagerness, Form, judge};
use crate::Span;
use crate::bytes::{byte, forward, has_at};

const AUTHORITY_LIMIT: usize = 512;
const QUERY_LIMIT: usize = 2048;

/// Adds the credentials of the URL whose `://` is at `at`, and returns where to go on.
pub(super) fn find(text: &[u8], at: usize, eagerness: Eagerness, spans: &mut Vec<Span>) -> usize {
    let start = at + 3;
    let in_url = |byte: u8| byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\'' | b'`' | b'\\' | b'[');
    let end = forward(text, start, AUTHORITY_LIMIT, |byte| in_url(byte) && byte != b'/');
    if let Some(user_end) = memchr::memrchr(b'@', &text[start..end]).map(|offset| start + offset) {
        // Without a colon the user's name may itself be a token.
        let (from, kind, eagerness) = match memchr::memchr(b':', &text[start..user_end]) {
            Some(colon) => (start + colon + 1, Kind::Password, eagerness),
            None => (start, Kind::Key, Eagerness::Judged),
        };
        let value = &text[from..user_end];
        let confidence = judge(kind, Form::Slot, value, eagerness).filter(|_| !value.contains(&b','));
        spans.extend(confidence.map(|_| Span::new(from..user_end, "secret.url-password", 0.9)));
    }
    // Stopping at the next `//` keeps a row of URLs linear.
    let mut next = end;
    while next < end + QUERY_LIMIT && in_url(byte(text, next)) && !text[next..].starts_with(b"//") {
        next += 1;
        if text[next - 1] == b'='
            && ["?sig=", "&sig=", "-signature="].iter().any(|name| has_at(text, next.wrapping_sub(name.len()), name))
        {
            let value =
                next..forward(text, next, 1024, |byte| byte.is_ascii_alphanumeric() || b"%+/=-_".contains(&byte));
            let confidence = judge(Kind::Token, Form::Bare, &text[value.clone()], eagerness);
            next = value.end;
            spans.extend(confidence.map(|confidence| Span::new(value, "secret.url-signature", confidence)));
        }
    }
    start
}
