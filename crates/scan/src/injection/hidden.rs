//! Text that a person cannot see but a model can read.

use std::ops::Range;

use crate::sieve;

/// The flag of a region is spelt with up to seven tag characters, and an emoji may join a few others.
const FEWEST_TAGS: usize = 8;
const FEWEST_ZERO_WIDTH: usize = 24;

/// Runs of Unicode tag characters, variation selectors or zero-width characters that are long enough to hold a message.
pub(super) fn runs(text: &str) -> Vec<Range<usize>> {
    let is_tag = |c: char| matches!(c, '\u{e0000}'..='\u{e01ef}' | '\u{fe00}'..='\u{fe0f}');
    let is_zero_width = |c: char| matches!(c, '\u{200b}'..='\u{200d}' | '\u{2060}'..='\u{2064}' | '\u{feff}');
    let starts = |[a, b, _]: [u8; 3]| (a == 0xf3) | ((a == 0xe2) & (b | 1 == 0x81)) | ((a == 0xef) & (b == 0xb8));
    let mut found = Vec::new();
    sieve::positions(text.as_bytes(), starts, |start| {
        let length = text[start..].find(|c| !is_tag(c) && !is_zero_width(c)).unwrap_or(text.len() - start);
        let run = &text[start..start + length];
        // One character repeated is padding, as in the preview line of a newsletter.
        let varied = run.chars().any(|c| !run.starts_with(c));
        if varied
            && (run.chars().filter(|&c| is_tag(c)).count() >= FEWEST_TAGS || run.chars().count() >= FEWEST_ZERO_WIDTH)
        {
            found.push(start..start + length);
        }
        start + length
    });
    found
}
