//! Secrets, found in two passes: long runs are tried as tokens, and telling words as the names of what follows.

mod assignment;
mod name;
mod private_key;
pub(crate) mod randomness;
mod shape;
mod token;
mod url;
mod value;
mod vendors;

pub use name::is_secret_name;
pub(crate) use value::{Eagerness, is_reference};

use crate::Span;
use crate::sieve::{self, alphanumeric, within};

/// Adds the secrets in `text`, which is stored under `key` (empty if none), in no particular order.
pub(crate) fn find(key: &[u8], text: &[u8], eagerness: Eagerness, spans: &mut Vec<Span>) {
    let in_token = |[b, ..]: [u8; 3]| alphanumeric(b) | within(b, b'-', b'/') | (b == b'_') | (b == b'+') | (b == b'~');
    let mut covered = 0;
    sieve::runs::<{ token::SHORTEST }>(text, in_token, |run| covered = token::find(text, run, covered, spans));

    sieve::positions(text, announces, |at| match text[at] {
        b':' => url::find(text, at, eagerness, spans),
        _ => private_key::find(text, at, spans).unwrap_or_else(|| assignment::find(text, at, eagerness, spans)),
    });

    if !key.is_empty() {
        spans.extend(assignment::under_key(key, text, eagerness));
    }
}

/// Whether these bytes are `://`, or from pass, pwd, secret, token, key, auth, credential, bearer or cookie.
#[inline(always)]
fn announces([a, b, c]: [u8; 3]) -> bool {
    let is = |word: &[u8; 3]| (a | 0x20 == word[0]) & (b | 0x20 == word[1]) & (c | 0x20 == word[2]);
    let url = (a == b':') & (b == b'/') & (c == b'/');
    url | is(b"pas")
        | is(b"pwd")
        | is(b"ecr")
        | is(b"tok")
        | is(b"key")
        | is(b"uth")
        | is(b"ede")
        | is(b"rer")
        | is(b"oki")
}
