//! Tells generated strings from words, names and fillers.

/// For each letter, those that commonly follow it in English words and identifiers.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy",
    "aeijloruy",
    "acehiklortuy",
    "abdeilorsuy",
    "abcdefgilmnpqrstvwxy",
    "aefilortuy",
    "aeghilnorsu",
    "aeiortu",
    "abcdefglmnoprstvxz",
    "aeosu",
    "aeis",
    "adeilostuy",
    "abeilmopsu",
    "acdefgiklnopstuvy",
    "abcdfgiklmnoprstuvw",
    "aehiloprstuy",
    "u",
    "acdegiklmnorstuvy",
    "acehiklopstuwy",
    "acehiloprstuy",
    "abcdegilmnprst",
    "aeio",
    "aehinors",
    "aceipt",
    "eimnops",
    "aeo",
];

const COMMON_PAIRS: [u32; 26] = {
    let (mut pairs, mut first) = ([0; 26], 0);
    while first < 26 {
        let mut rest = FOLLOWERS[first].as_bytes();
        while let [second, tail @ ..] = rest {
            pairs[first] |= 1 << (*second - b'a');
            rest = tail;
        }
        first += 1;
    }
    pairs
};

/// The share of neighbouring characters that would be odd in a word: about 0.7 for random letters and digits, and
/// under 0.3 for prose and identifiers.
pub(crate) fn oddness(text: &[u8]) -> f32 {
    let (mut odd, mut pairs) = (0u32, 0u32);
    for (&a, &b) in text.iter().zip(text.iter().skip(1)) {
        if !a.is_ascii_alphanumeric() || !b.is_ascii_alphanumeric() {
            continue;
        }
        pairs += 2;
        odd += match (a.is_ascii_digit(), b.is_ascii_digit()) {
            _ if a == b => 0,
            (true, true) => 1,
            (false, false) if a.is_ascii_uppercase() || b.is_ascii_lowercase() => {
                2 * (!COMMON_PAIRS[usize::from((a | 0x20) - b'a')] >> ((b | 0x20) - b'a') & 1)
            }
            _ => 2,
        };
    }
    odd as f32 / pairs.max(1) as f32
}

/// Whether `text` is typed filler: mostly one character, a short repeated pattern, or a walk along the alphabet.
pub(crate) fn is_filler(text: &[u8]) -> bool {
    let steps = text.windows(2).filter(|pair| pair[1].wrapping_sub(pair[0]) <= 1).count();
    let distinct = text.iter().fold(0u128, |seen, byte| seen | 1 << (byte & 0x7f)).count_ones() as usize;
    steps * 10 >= text.len() * 7 || distinct < (text.len() / 3).min(6)
}

/// Whether `text` has upper-case letters, lower-case letters and digits.
pub(crate) fn is_mixed(text: &[u8]) -> bool {
    [u8::is_ascii_digit, u8::is_ascii_uppercase, u8::is_ascii_lowercase].iter().all(|class| text.iter().any(class))
}
