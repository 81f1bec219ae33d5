//! Judges a name by its last words: `NPM_TOKEN` holds a secret, `TOKEN_URL` and `max_tokens` do not.

use crate::bytes::listed;

/// What a name says about its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// Chosen by a person, so it may be short and wordy.
    Password,
    /// Issued by a machine.
    Token,
    /// Some key, which is a secret only if it looks very much like one.
    Key,
    /// An HTTP header whose value may start with a scheme.
    Authorization,
    /// An HTTP header with a list of cookies.
    Cookie,
}

/// Endings of the last word, which also match run-together names such as `PGPASSWORD`.
const ENDINGS: [(&str, Kind); 2] = [
    ("password passwd passphrase passcode passwort requirepass masterauth storepass keypass sshpass", Kind::Password),
    ("secret token apikey accesskey secretkey privatekey authkey credential credentials", Kind::Token),
];

/// Last words that say which copy or form of a value is meant.
const SUFFIXES: &str = "value base b64 base64 hex data raw string str prod production dev staging test live old new";

/// Words before `key` that make it a secret.
const SECRET_KEYS: &str = "api access secret private account shared signing encryption master license licence app \
    application client auth subscription service admin role session hmac jwt ssh deploy consumer functions webhook aes";

/// Words before `key` or `token` that make it something public, or a part of a program.
const HARMLESS: &str = "public pub publishable primary foreign partition sort cache idempotency row object s3 host site \
    next page pagination continuation cursor sync cancel cancellation eos bos pad unk sep design socket cls mask special start end stop \
    max min num resume change lock gpg routing dedup hash project issue has is use no";

/// Whether a variable or key of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    match kind(name.as_bytes()) {
        // In the environment an otherwise unknown `VENDOR_KEY` is nearly always a credential.
        Some(Kind::Key) => name.ends_with("_KEY"),
        Some(_) => name != "PWD",
        None => name.ends_with("_PAT"),
    }
}

pub(super) fn kind(name: &[u8]) -> Option<Kind> {
    let (mut rest, mut last) = split_last(name);
    for _ in 0..2 {
        if !rest.is_empty() && listed(last, SUFFIXES) {
            (rest, last) = split_last(rest);
        }
    }
    let qualifier = split_last(rest).1;
    let is = |word: &str| last.eq_ignore_ascii_case(word.as_bytes());
    let ends_with =
        |ending: &[u8]| last.len() >= ending.len() && last[last.len() - ending.len()..].eq_ignore_ascii_case(ending);
    let kind = if is("key") {
        if listed(qualifier, SECRET_KEYS) { Kind::Token } else { Kind::Key }
    } else if is("pass") || is("pwd") {
        return (!listed(qualifier, "first second last single one two multi render compiler proxy by must should"))
            .then_some(Kind::Password);
    } else if is("authorization") || is("auth") {
        Kind::Authorization
    } else if is("cookie") {
        Kind::Cookie
    } else {
        ENDINGS.iter().find(|(endings, _)| endings.as_bytes().split(|&byte| byte == b' ').any(ends_with))?.1
    };
    (kind == Kind::Password || qualifier.is_empty() || !listed(qualifier, HARMLESS)).then_some(kind)
}

/// Splits off the last word of a name in snake, kebab or camel case. Trailing digits are dropped.
fn split_last(name: &[u8]) -> (&[u8], &[u8]) {
    let numbered = !name.ends_with(b"64") && !name.ends_with(b"s3");
    let end =
        name.iter().rposition(|b| b.is_ascii_alphabetic() || !numbered && b.is_ascii_digit()).map_or(0, |at| at + 1);
    let starts_word = |&at: &usize| {
        !name[at - 1].is_ascii_alphanumeric()
            || name[at].is_ascii_uppercase()
                && (!name[at - 1].is_ascii_uppercase() || name[..end].get(at + 1).is_some_and(u8::is_ascii_lowercase))
    };
    name[..end].split_at((1..end).rev().find(starts_word).unwrap_or(0))
}
