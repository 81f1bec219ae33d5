//! Passwords given to programs as options, which no shape or randomness gives away.

use std::ops::Range;

use crate::Span;
use crate::bytes::{byte, listed};
use crate::secret::{is_reference, is_secret_name};

/// Where an option's secret is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Only joined to the option: `mysql -p name` prompts, and `name` is a database.
    Joined,
    /// Joined, or the next word.
    Next,
    /// As `Next`, after this separator: `user:password`.
    After(u8),
}

/// A word that must come earlier in the command (any, if empty), the options, and the place of their secret.
const OPTIONS: [(&str, &str, Place); 13] = [
    ("mysql mysqldump mysqladmin mysqlimport mariadb mariadb-dump 7z 7za rar unrar", "-p", Place::Joined),
    ("sshpass login mongo mongosh mongodump mongorestore twine", "-p", Place::Next),
    ("redis-cli valkey-cli", "-a", Place::Next),
    ("sqlcmd bcp zip unzip mosquitto_pub mosquitto_sub ipmitool", "-P", Place::Next),
    ("ldapsearch ldapadd ldapmodify ldapdelete security", "-w", Place::Next),
    ("ssh-keygen", "-N -P", Place::Next),
    ("openssl", "-k -K -pass -passin -passout", Place::Next),
    ("secret", "--body -b", Place::Next),
    ("curl", "-b --oauth2-bearer", Place::Next),
    ("curl", "-u -U", Place::After(b':')),
    ("http https xh", "-a", Place::After(b':')),
    ("smbclient rpcclient", "-U", Place::After(b'%')),
    ("", "-u --user --proxy-user", Place::After(b':')),
];

/// Adds the secret values of options in what may be a shell command.
pub(crate) fn options(text: &[u8], spans: &mut Vec<Span>) {
    // One bit for each row whose program was seen in this command, as far as its words have been looked up.
    let mut programs = 0u32;
    let mut names: Vec<&[u8]> = Vec::new();
    let mut pending = None;
    let mut after_set = false;
    let mut at = 0;
    while at < text.len() {
        let range = word(text, at);
        if range.is_empty() {
            if matches!(text[at], b'\n' | b';' | b'|' | b'&') {
                (programs, pending) = (0, None);
                names.clear();
            }
            at += if text[at] == b'\\' { 2 } else { 1 };
            continue;
        }
        at = range.end;
        let word = &text[range.clone()];
        if let Some(place) = pending.take().filter(|_| word[0] != b'-') {
            spans.extend(secret(text, range, place));
        } else if word[0] == b'-' {
            programs = names.drain(..).fold(programs, |programs, name| programs | rows_of(name));
            match option(word, programs) {
                Some((length, place)) if length < word.len() => {
                    spans.extend(secret(text, range.start + length..at, place))
                }
                Some((_, place)) if place != Place::Joined => pending = Some(place),
                _ => {}
            }
        } else if matches!(word[0], b'"' | b'\'') && word.len() > 2 {
            // `sh -c '…'` and `ssh host "…"` hold a command of their own. There are two kinds of quote, so this ends.
            let inner = &word[1..];
            let inner = &inner[..inner.iter().position(|byte| *byte == word[0]).unwrap_or(inner.len())];
            let first = spans.len();
            options(inner, spans);
            for Span { range: found, .. } in &mut spans[first..] {
                *found = found.start + range.start + 1..found.end + range.start + 1;
            }
        } else {
            // `npm config set _authToken x`
            pending = (after_set && str::from_utf8(word).is_ok_and(is_secret_name)).then_some(Place::Next);
            after_set = word == b"set";
            names.push(word.rsplit(|&byte| byte == b'/').next().unwrap_or(word));
        }
    }
}

fn rows_of(name: &[u8]) -> u32 {
    let rows = OPTIONS.iter().map(|(names, ..)| *names).chain(["docker podman chown"]);
    rows.enumerate().map(|(row, names)| u32::from(listed(name, names)) << row).sum()
}

/// The length of the option that `word` starts with, if it takes a secret, and where that is.
fn option(word: &[u8], programs: u32) -> Option<(usize, Place)> {
    // For these programs `-u a:b` is a user and a group.
    let anywhere = programs >> OPTIONS.len() == 0;
    let rows =
        (0..).zip(&OPTIONS).filter(|(row, (names, ..))| programs >> row & 1 == 1 || names.is_empty() && anywhere);
    let mut listed = rows.flat_map(|(_, (_, options, place))| options.split(' ').map(move |option| (option, *place)));
    let by_row = listed.find_map(|(option, place)| match word.strip_prefix(option.as_bytes())? {
        [b'=', ..] => Some((option.len() + 1, place)),
        rest => (rest.is_empty() || option.len() == 2).then_some((option.len(), place)),
    });
    let named =
        || !word.contains(&b'=') && !word.starts_with(b"--no-") && str::from_utf8(word).is_ok_and(is_secret_name);
    by_row.or_else(|| named().then_some((word.len(), Place::Next)))
}

/// The shell word at `start`, with its quotes. It is empty at a blank or an operator.
fn word(text: &[u8], start: usize) -> Range<usize> {
    let (mut at, mut quote) = (start, None);
    while at < text.len() {
        match (text[at], quote) {
            (b'\\', None) if byte(text, at + 1) == b'\n' => break,
            (b'\\', None | Some(b'"')) => at += 1,
            (byte, Some(open)) if byte == open => quote = None,
            (b'\n', Some(_)) => break,
            (byte @ (b'"' | b'\''), None) => quote = Some(byte),
            (b' ' | b'\t' | b'\r' | b'\n' | b';' | b'|' | b'&' | b'<' | b'>' | b'(' | b')', None) => break,
            _ => {}
        }
        at += 1;
    }
    start..at.min(text.len())
}

fn secret(text: &[u8], mut range: Range<usize>, place: Place) -> Option<Span> {
    if let [open @ (b'"' | b'\''), .., close] = text[range.clone()]
        && open == close
    {
        range = range.start + 1..range.end - 1;
    }
    if let Place::After(separator) = place {
        range.start += memchr::memchr(separator, &text[range.clone()])? + 1;
    }
    let value = &text[range.clone()];
    (!is_reference(value) && value != b"$" && !value.starts_with(b"//"))
        .then(|| Span::new(range, "secret.password", 0.5))
}
