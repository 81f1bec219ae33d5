//! How much of a text that is still arriving can be shown.

use crate::bytes::listed;
use crate::is_secret_name;

/// More than this is never held back: no secret is longer.
const HOLD_LIMIT: usize = 16 << 10;

/// The letters of a word that are shown before it is whole. No token gives anything away in so few.
const SHORT_WORD: usize = 12;

/// Room for the rest of a pattern of the user's own, which may have spaces in it.
const PATTERN_REACH: usize = 64;

/// Words after which any word may be a secret.
const INTRODUCTIONS: &str = "is was bearer basic digest key ist es est";

/// The length of the start of `text` in which nothing can turn out to be part of a secret, whatever follows.
pub(crate) fn settled(text: &str, has_patterns: bool) -> usize {
    let start = text.trim_end_matches(|c: char| c.is_ascii_graphic()).len();
    let (before, word) = text.split_at(start);
    let previous = before.trim_end_matches(' ').rsplit([' ', '\n']).next().unwrap_or_default();
    let is_introduced = previous.ends_with([':', '=', '：'])
        || previous.starts_with('-') && previous.len() > 1
        || listed(previous.as_bytes(), INTRODUCTIONS)
        || is_secret_name(previous);
    let letters = word.trim_end_matches(['.', ',', '!', '?']);
    let is_plain = letters.len() <= SHORT_WORD
        && letters
            .bytes()
            .enumerate()
            .all(|(at, byte)| byte.is_ascii_lowercase() || (at == 0 && byte.is_ascii_uppercase()));
    let mut end = if is_plain && !is_introduced { text.len() } else { start };
    // Numbers are written in groups.
    let without_number =
        text[..end].trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, ' ' | '-' | '(' | ')' | '+'));
    if text[without_number.len()..end].contains(|c: char| c.is_ascii_digit()) {
        end = without_number.trim_end_matches(|c: char| c.is_ascii_graphic()).len();
    }
    let key = memchr::memmem::rfind(text.as_bytes(), b"-----BEGIN");
    let is_open =
        |key: &usize| !text[*key..end.max(*key)].split_once("-----END").is_some_and(|(_, rest)| rest.contains("-----"));
    end = end.min(key.filter(is_open).unwrap_or(end)).min(text.len().saturating_sub(if has_patterns {
        PATTERN_REACH
    } else {
        0
    }));
    text.floor_char_boundary(end.max(text.len().saturating_sub(HOLD_LIMIT)))
}
