//! Looks at 32 bytes at once. Over a word or a line, a loop would spend most of its time on one mispredicted branch.

use wide::u8x32;

/// How many bytes are looked at.
pub const WIDTH: usize = 32;

/// Bytes side by side. A test gives a mask of them, and masks combine with `|`, `&` and `!`.
#[derive(Clone, Copy)]
pub struct Lanes(u8x32);

/// The lanes in which a test holds.
pub type Mask = u8x32;

impl Lanes {
    /// The bytes from `at`. Those past the end read as zero.
    #[inline(always)]
    pub fn at(text: &[u8], at: usize) -> Self {
        let rest = text.get(at..).unwrap_or_default();
        Self(u8x32::from_array(rest.first_chunk().copied().unwrap_or_else(|| padded(text, rest.len()))))
    }

    /// One byte in every lane.
    #[inline(always)]
    pub fn all(byte: u8) -> Self {
        Self(u8x32::splat(byte))
    }

    /// Which are `byte`.
    #[inline(always)]
    pub fn is(self, byte: u8) -> Mask {
        self.0.simd_eq(u8x32::splat(byte))
    }

    /// A bit for each byte that is not ASCII.
    #[inline(always)]
    pub fn outside_ascii(self) -> u32 {
        self.0.to_bitmask()
    }

    /// Which are in `low..=high`.
    #[inline(always)]
    pub fn within(self, low: u8, high: u8) -> Mask {
        // Moved to the bottom of the signed bytes, the range takes one comparison.
        let moved = (self.0 + u8x32::splat(0x80_u8.wrapping_sub(low))).cast_signed();
        moved.simd_lt(u8x32::splat((high - low).wrapping_add(0x81)).cast_signed()).cast_unsigned()
    }
}

/// The first offset from `from` at which `test` holds for a byte and the next, or else the text's length.
#[inline(always)]
pub fn pair_position(text: &[u8], from: usize, test: impl Fn(Lanes, Lanes) -> Mask) -> usize {
    search(text, from, |at| test(Lanes::at(text, at), Lanes::at(text, at + 1)))
}

/// The first offset from `from` at which `test` holds, or else the text's length.
#[inline(always)]
pub fn position(text: &[u8], from: usize, test: impl Fn(Lanes) -> Mask) -> usize {
    search(text, from, |at| test(Lanes::at(text, at)))
}

#[inline(always)]
fn search(text: &[u8], mut from: usize, test: impl Fn(usize) -> Mask) -> usize {
    while from < text.len() {
        match test(from).to_bitmask() {
            0 => from += WIDTH,
            hits => return text.len().min(from + hits.trailing_zeros() as usize),
        }
    }
    text.len()
}

/// The last `count` bytes, and zeros. A copy of a fixed size needs no call.
#[inline(never)]
fn padded(text: &[u8], count: usize) -> [u8; WIDTH] {
    let mut bytes = [0; 2 * WIDTH];
    match text.last_chunk::<WIDTH>() {
        Some(last) => bytes[..WIDTH].copy_from_slice(last),
        None => bytes[WIDTH - text.len()..WIDTH].copy_from_slice(text),
    }
    bytes[WIDTH - count..].first_chunk().copied().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_is_that_of_a_plain_search() {
        for (length, from, low) in (0..=151).flat_map(|from| [(150, from, 0), (150, from, 250), (20, from, 70)]) {
            let text = Vec::from_iter((0..length).map(|number: u8| number.wrapping_mul(37)));
            let plain = (from..text.len()).find(|at| (low..=low + 5).contains(&text[*at]));
            assert_eq!(position(&text, from, |lanes| lanes.within(low, low + 5)), plain.unwrap_or(text.len()));
        }
    }
}
