//! Finds text under base64, hex and percent-encoding.

use std::borrow::Cow;
use std::ops::Range;

use crate::bytes::{backward, byte, forward, hex_value};
use crate::secret::randomness::oddness;
use crate::sieve::{self, alphanumeric, within};

/// All the layers under a run may come to this many times its length. Base64 and hex shrink too fast to get there.
const YIELD_LIMIT: usize = 10;
const SHORTEST_RUN: usize = 16;
const SHORTEST_TEXT: usize = 10;
/// Readable text this long is no accident, even in the middle of binary data.
const SURE_TEXT: usize = 20;

/// What lies under a text's encodings.
#[derive(Default)]
pub(crate) struct Peeled {
    pub layers: Vec<(Range<usize>, String)>,
    /// Runs with more layers than were followed, which could hide anything.
    pub bottomless: Vec<Range<usize>>,
}

/// The encoded runs of `text` that hold readable text, each with that text, in order.
///
/// A run that is encoded several times over appears once for each layer.
pub fn decodings(text: &str) -> Vec<(Range<usize>, String)> {
    peel(text).layers
}

pub(crate) fn peel(text: &str) -> Peeled {
    let mut peeled = Peeled::default();
    if text.len() < SHORTEST_TEXT {
        return peeled;
    }
    for (range, mut decoded) in layer(text.as_bytes()) {
        let mut room = range.len() * YIELD_LIMIT;
        while !decoded.is_empty() {
            let Some(left) = room.checked_sub(decoded.len()) else {
                peeled.bottomless.push(range);
                break;
            };
            let inner = Vec::from_iter(layer(decoded.as_bytes()).into_iter().map(|(_, inner)| inner)).join("\n");
            peeled.layers.push((range.clone(), std::mem::replace(&mut decoded, inner)));
            room = left;
        }
    }
    peeled.layers.sort_by_key(|(range, _)| range.start);
    peeled
}

fn layer(text: &[u8]) -> Vec<(Range<usize>, String)> {
    let mut found = Vec::new();
    let mut covered = 0;
    let in_run = |[byte, ..]: [u8; 3]| is_base64(byte);
    sieve::runs::<SHORTEST_RUN>(text, in_run, |run| {
        if run.start < covered || !looks_encoded(&text[run.clone()]) {
            return;
        }
        covered = wrapped_end(text, &run);
        let lines = &text[run.start..covered];
        let data = if covered == run.end { Cow::Borrowed(lines) } else { unwrapped(lines).collect() };
        let decoded = from_hex(&data).or_else(|| from_base64(&data));
        found.extend(decoded.map(|decoded| (run.start..forward(text, covered, 2, |byte| byte == b'='), decoded)));
    });

    let starts_escape =
        |[a, b, c]: [u8; 3]| ((a == b'%') | ((a == b'\\') & (b == b'x'))) & alphanumeric(b) & alphanumeric(c);
    let mut covered = 0;
    sieve::positions(text, starts_escape, |at| {
        if escaped_byte(text, at).is_some() {
            let in_word = |byte: u8| byte.is_ascii_graphic() && !b"\"'<>".contains(&byte);
            let run = backward(text, at, at - covered, in_word)..forward(text, at, usize::MAX, in_word);
            covered = run.end;
            found.extend(unescape(&text[run.clone()]).map(|decoded| (run, decoded)));
        }
        covered
    });

    let digit = |byte: u8| within(byte, b'0', b'9') | within(byte | 0x20, b'a', b'f');
    sieve::runs::<{ 3 * SHORTEST_TEXT }>(
        text,
        |[a, b, _]| digit(a) | ((a == b' ') & digit(b)),
        |run| {
            found.extend(from_spaced(&text[run.clone()]).map(|decoded| (run, decoded)));
        },
    );
    found
}

/// Bytes written one by one, in hex or binary, with spaces between them.
fn from_spaced(run: &[u8]) -> Option<String> {
    let groups = run.split(|&byte| byte == b' ').filter_map(|group| {
        let radix = [(2, 16), (8, 2)].into_iter().find(|(length, _)| *length == group.len())?.1;
        u8::from_str_radix(str::from_utf8(group).ok()?, radix).ok()
    });
    readable(&groups.collect::<Vec<_>>())
}

#[inline(always)]
fn is_base64(byte: u8) -> bool {
    alphanumeric(byte) | (byte == b'+') | (byte == b'/') | (byte == b'-') | (byte == b'_')
}

/// Rules out identifiers and paths before any decoding. The end is sampled too, because data may follow a path.
fn looks_encoded(run: &[u8]) -> bool {
    let telling = run.iter().filter(|byte| byte.is_ascii_digit() | byte.is_ascii_uppercase()).count();
    let samples = || run.rchunks(32).filter(|sample| sample.len() >= SHORTEST_RUN).take(8);
    telling >= 5 && samples().any(|sample| oddness(sample) > 0.33)
}

/// The end of `run` and of the lines that continue it, as `base64` and `xxd -p` wrap them.
fn wrapped_end(text: &[u8], run: &Range<usize>) -> usize {
    let mut line = run.clone();
    while matches!(line.len(), 60 | 64 | 76) || line == *run && run.len() > 76 {
        let next = forward(text, line.end, 2, |byte| byte == b'\r' || byte == b'\n');
        let next = if text[line.end..].starts_with(b"\\n") { line.end + 2 } else { next };
        let end = forward(text, next, usize::MAX, is_base64);
        if next == line.end || end == next {
            break;
        }
        line = next..end;
    }
    line.end
}

/// The characters of a run without its line ends.
fn unwrapped(run: &[u8]) -> impl Iterator<Item = u8> {
    let escaped = |at: usize| at > 0 && run[at - 1] == b'\\';
    run.iter().enumerate().filter(move |&(at, &byte)| is_base64(byte) && !escaped(at)).map(|(_, &byte)| byte)
}

fn from_hex(run: &[u8]) -> Option<String> {
    let digits = run.split(|byte| !byte.is_ascii_hexdigit()).max_by_key(|digits| digits.len())?;
    (0..2).filter(|_| digits.len() >= 2 * SHORTEST_TEXT).find_map(|skip| {
        let pairs = digits[skip..].as_chunks::<2>().0.iter();
        readable(&pairs.filter_map(|&[high, low]| Some(hex_value(high)? << 4 | hex_value(low)?)).collect::<Vec<_>>())
    })
}

/// Tries all four alignments, because a run may start with other characters of the same alphabet.
fn from_base64(run: &[u8]) -> Option<String> {
    if run.iter().all(u8::is_ascii_hexdigit) {
        return None;
    }
    let sextets = run.iter().map(|&byte| match byte {
        b'A'..=b'Z' => byte - b'A',
        b'a'..=b'z' => byte - b'a' + 26,
        b'0'..=b'9' => byte - b'0' + 52,
        b'+' | b'-' => 62,
        _ => 63,
    });
    let sextets: Vec<u8> = sextets.collect();
    let mut bytes = Vec::with_capacity(sextets.len());
    let aligned = (0..4).filter_map(|skip| {
        bytes.clear();
        let pack = |&[a, b, c, d]: &[u8; 4]| [a << 2 | b >> 4, b << 4 | c >> 2, c << 6 | d];
        let (fours, rest) = sextets[skip..].as_chunks();
        bytes.extend(fours.iter().flat_map(pack));
        bytes.extend(&pack(&[0, 1, 2, 3].map(|at| byte(rest, at)))[..rest.len().saturating_sub(1)]);
        readable(&bytes)
    });
    Some(aligned.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
}

/// The stretches of `bytes` that are text, one on each line.
fn readable(bytes: &[u8]) -> Option<String> {
    let least = SURE_TEXT.min(bytes.len()).max(SHORTEST_TEXT);
    let mut text = String::new();
    let mut add = |run: Range<usize>| {
        for chunk in bytes[run].utf8_chunks().filter(|chunk| chunk.valid().len() >= least) {
            text.extend([if text.is_empty() { "" } else { "\n" }, chunk.valid()]);
        }
    };
    let printable =
        |[byte, ..]: [u8; 3]| within(byte, b' ', 0xf4) | (byte == b'\n') | (byte == b'\r') | (byte == b'\t');
    sieve::runs::<SHORTEST_TEXT>(bytes, printable, |run| {
        if run.len() >= least {
            add(run);
        }
    });
    (!text.is_empty()).then_some(text)
}

/// The byte written as `%41` or `\x41` at `at`, and the length of that escape.
fn escaped_byte(text: &[u8], at: usize) -> Option<(u8, usize)> {
    match text[at..] {
        [b'%', high, low, ..] => Some((hex_value(high)? << 4 | hex_value(low)?, 3)),
        [b'\\', b'x', high, low, ..] => Some((hex_value(high)? << 4 | hex_value(low)?, 4)),
        _ => None,
    }
}

fn unescape(run: &[u8]) -> Option<String> {
    let (mut bytes, mut at) = (Vec::with_capacity(run.len()), 0);
    while at < run.len() {
        let (byte, length) = escaped_byte(run, at).unwrap_or((run[at], 1));
        bytes.push(byte);
        at += length;
    }
    (bytes.len() >= SHORTEST_TEXT).then(|| String::from_utf8_lossy(&bytes).into_owned())
}
