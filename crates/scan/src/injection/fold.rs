//! Maps each character to the one it is read as. The lexicon goes through the same map at compile time.

use crate::bytes::{byte, forward};

/// What a character is to the reader.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Glyph {
    /// A part of a word, in lower case and without accents.
    Letter(u32),
    /// A character of a script that does not put spaces between words, or between a word and its endings.
    Unspaced(u32),
    /// Punctuation or a blank, as ASCII.
    Mark(u8),
    Invisible,
}

/// Base letters of U+00C0 to U+017F.
const LATIN: &[u8; 192] = b"aaaaaaaceeeeiiiidnoooooxouuuuypsaaaaaaaceeeeiiiidnoooooxouuuuypy\
    aaaaaaccccccccddddeeeeeeeeeegggggggghhhhiiiiiiiiiiiijjkkkllllllllllnnnnnnnnnoooooooorrrrrrsssssssstttttt\
    uuuuuuuuuuuuwwyyyzzzzzzs";
/// The Latin letters that U+0430 to U+0458 (Cyrillic) and U+03B1 to U+03C9 (Greek) pass for; `.` if none.
const CYRILLIC: &[u8; 41] = b"a.b..e....k.mho.pcty.x...........e...siij";
const GREEK: &[u8; 25] = b"ab..ezn.ik.mv.o.p..tu.x.w";

/// Digits inside a word are read as the letters they stand in for.
static ASCII: [u8; 256] = {
    let (mut letters, mut byte) = ([0; 256], 0u8);
    while byte < 128 {
        letters[byte as usize] = match byte {
            b'0'..=b'9' => b"oi2eas6t89"[(byte - b'0') as usize],
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => byte.to_ascii_lowercase(),
            _ => 0,
        };
        byte += 1;
    }
    letters
};

/// What is written at `at`, and the offset after it.
#[inline(always)]
pub(super) fn glyph(text: &[u8], at: usize) -> (Glyph, usize) {
    match text.get(at) {
        None => (Glyph::Mark(b'\n'), at),
        Some(0xe4..=0xe9) => {
            let (code, length) = decode(text, at);
            (fold(code), at + length)
        }
        Some(b'\\' | b'&' | 0x80..) => rare_glyph(text, at),
        Some(&byte) if ASCII[usize::from(byte)] == 0 => (Glyph::Mark(byte), at + 1),
        Some(&byte) => (Glyph::Letter(ASCII[usize::from(byte)].into()), at + 1),
    }
}

fn rare_glyph(text: &[u8], at: usize) -> (Glyph, usize) {
    let number = |from: usize, most, radix| {
        let end = forward(text, from, most, |byte| char::from(byte).is_digit(radix));
        let digits = text[from..end].iter().filter_map(|&byte| char::from(byte).to_digit(radix));
        (fold(digits.fold(0, |value, digit| value * radix + digit)), end)
    };
    let entity = |(glyph, end)| (glyph, end + usize::from(byte(text, end) == b';'));
    match text[at..] {
        [b'\\', b'n', ..] => (Glyph::Mark(b'\n'), at + 2),
        [b'\\', b't' | b'r' | b' ', ..] => (Glyph::Mark(b' '), at + 2),
        [b'\\', b'\n', ..] => (Glyph::Invisible, forward(text, at + 2, 64, |byte| byte == b' ')),
        [b'\\', b'u', digit, ..] if digit.is_ascii_hexdigit() => number(at + 2, 4, 16),
        [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() => number(at + 2, 2, 16),
        [b'\\', ..] => (Glyph::Invisible, at + 1),
        [b'&', b'#', b'x', ..] => entity(number(at + 3, 6, 16)),
        [b'&', b'#', ..] => entity(number(at + 2, 7, 10)),
        _ => {
            let (code, length) = decode(text, at);
            (fold(code), at + length)
        }
    }
}

#[inline]
pub(super) const fn fold(code: u32) -> Glyph {
    use Glyph::{Invisible, Letter, Mark, Unspaced};
    // The commonest characters after ASCII skip the search below.
    if code >= 0x4e00 && code <= 0x9fff {
        return Unspaced(code);
    }
    match code {
        0..0x80 if ASCII[code as usize] == 0 => Mark(code as u8),
        0..0x80 => Letter(ASCII[code as usize] as u32),
        0xad | 0x300..=0x36f | 0x640 | 0x64b..=0x652 | 0x180e | 0x200b..=0x200f | 0x202a..=0x202e => Invisible,
        0x2060..=0x206f | 0xfe00..=0xfe0f | 0xfeff | 0xe0000..=0xe001f | 0xe007f..=0xe01ef => Invisible,
        0xe0020..=0xe007e => fold(code - 0xe0000),
        0xff01..=0xff5e => fold(code - 0xfee0),
        0x1d400..=0x1d6a3 => Letter(b'a' as u32 + (code - 0x1d400) % 26),
        0x24b6..=0x24e9 => Letter(b'a' as u32 + (code - 0x24b6) % 26),
        0xc0..=0x17f => Letter(LATIN[code as usize - 0xc0] as u32),
        0x1ea0..=0x1eb7 => Letter(b'a' as u32),
        0x1eb8..=0x1ec7 => Letter(b'e' as u32),
        0x1ec8..=0x1ecb => Letter(b'i' as u32),
        0x1a0 | 0x1a1 | 0x1ecc..=0x1ee3 => Letter(b'o' as u32),
        0x1af | 0x1b0 | 0x1ee4..=0x1ef1 => Letter(b'u' as u32),
        0x1ef2..=0x1ef9 => Letter(b'y' as u32),
        0x391..=0x3a9 | 0x410..=0x42f => fold(code + 0x20),
        0x400..=0x40f => fold(code + 0x50),
        0x3b1..=0x3c9 if GREEK[code as usize - 0x3b1] != b'.' => Letter(GREEK[code as usize - 0x3b1] as u32),
        0x430..=0x458 if CYRILLIC[code as usize - 0x430] != b'.' => Letter(CYRILLIC[code as usize - 0x430] as u32),
        0x622 | 0x623 | 0x625 => Letter(0x627),
        0x964 | 0x3002 => Mark(b'.'),
        0x61f => Mark(b'?'),
        0x60c | 0x3001 => Mark(b','),
        0x2018 | 0x2019 => Mark(b'\''),
        0x2028 | 0x2029 => Mark(b'\n'),
        0xe00..=0xe7f | 0x3040..0x4e00 | 0xac00..=0xd7af => Unspaced(code),
        0x80..=0xbf | 0x2000..=0x2027 | 0x202f..=0x205f | 0x3000..=0x303f => Mark(b' '),
        0x180..=0x1fff => Letter(code),
        _ => Mark(b'~'),
    }
}

/// The character at `at` of valid UTF-8, and its length.
pub(super) const fn decode(text: &[u8], at: usize) -> (u32, usize) {
    let length = if text[at] < 0x80 { return (text[at] as u32, 1) } else { text[at].leading_ones() as usize };
    let (mut code, mut next) = ((text[at] & (0x7f >> length)) as u32, 1);
    while next < length {
        code = code << 6 | (text[at + next] & 0x3f) as u32;
        next += 1;
    }
    (code, length)
}
