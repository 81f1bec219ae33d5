//! Finds the few places worth a closer look, 64 bytes at a time.
//!
//! A test sees a byte and the two after it. Tests use `&` and `|` rather than `&&` and `||`, so that they have no
//! branches and the compiler turns them into vector instructions.

use std::ops::Range;

const BLOCK: usize = 64;

/// Passed by value, because a call through a reference is not always inlined.
pub(crate) trait Test: Fn([u8; 3]) -> bool + Copy {}
impl<T: Fn([u8; 3]) -> bool + Copy> Test for T {}

/// Calls `visit` with each offset where `test` holds. `visit` returns the offset at which to go on.
#[inline(always)]
pub(crate) fn positions(text: &[u8], test: impl Test, mut visit: impl FnMut(usize) -> usize) {
    let mut resume = 0;
    for base in (0..text.len()).step_by(BLOCK) {
        let mut hits = block(text, base, test);
        while hits != 0 {
            let at = base + hits.trailing_zeros() as usize;
            hits &= hits - 1;
            if at >= resume && at < text.len() {
                resume = visit(at);
            }
        }
    }
}

/// Calls `visit` with each maximal run of at least `MIN` (at most 64) offsets where `test` holds.
#[inline(always)]
pub(crate) fn runs<const MIN: usize>(text: &[u8], test: impl Test, mut visit: impl FnMut(Range<usize>)) {
    if text.len() < MIN {
        return;
    }
    let (mut previous, mut open) = (0, None);
    // One block past the end, all padding, closes a run that reaches the end.
    for base in (0..=text.len()).step_by(BLOCK) {
        let current = block(text, base, test);
        // After this loop a bit is set where it and the MIN - 1 before it were.
        let (mut long, mut width) = (u128::from(current) << BLOCK | u128::from(previous), 1);
        while width < MIN {
            let step = width.min(MIN - width);
            long &= long << step;
            width += step;
        }
        let long = (long >> BLOCK) as u64;
        let mut edges = long ^ (long << 1 | u64::from(open.is_some()));
        while edges != 0 {
            let at = base + edges.trailing_zeros() as usize;
            edges &= edges - 1;
            match open.take() {
                Some(start) => visit(start..at),
                None => open = Some(at + 1 - MIN),
            }
        }
        previous = current;
    }
}

/// Whether `byte` is in `low..=high`.
#[inline(always)]
pub(crate) fn within(byte: u8, low: u8, high: u8) -> bool {
    byte.wrapping_sub(low) <= high - low
}

/// Whether `byte` is an ASCII letter or digit.
#[inline(always)]
pub(crate) fn alphanumeric(byte: u8) -> bool {
    within(byte | 0x20, b'a', b'z') | within(byte, b'0', b'9')
}

/// One bit for each of the 64 offsets from `base`. Bytes past the end read as zero.
#[inline(always)]
fn block(text: &[u8], base: usize, test: impl Test) -> u64 {
    let rest = &text[base..];
    let mut padded;
    let bytes = match rest.first_chunk::<{ BLOCK + 2 }>() {
        Some(bytes) => bytes,
        None => {
            padded = [0; BLOCK + 2];
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        }
    };
    let mut flags = [0; BLOCK];
    flag(bytes, &mut flags, test);
    flags
        .as_chunks()
        .0
        .iter()
        .rev()
        .fold(0, |bits, half| bits << 32 | u64::from(wide::u8x32::from_array(*half).to_bitmask()))
}

// Inlined, this loop is merged with the gathering and no longer vectorised.
#[inline(never)]
fn flag(bytes: &[u8; BLOCK + 2], flags: &mut [u8; BLOCK], test: impl Test) {
    for at in 0..BLOCK {
        flags[at] = u8::from(test([bytes[at], bytes[at + 1], bytes[at + 2]])).wrapping_neg();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_whole_wherever_they_lie() {
        for (before, length, after) in (0..140).flat_map(|n| [(n, 4, 1), (n, 5, 0), (n, 70, 3), (3, n + 5, 0)]) {
            let text = " ".repeat(before) + &"x".repeat(length) + &" ".repeat(after);
            let mut found = Vec::new();
            runs::<5>(text.as_bytes(), |[byte, ..]| byte == b'x', |run| found.push(run));
            assert_eq!(found, Vec::from_iter((length >= 5).then_some(before..before + length)));
        }
    }
}
