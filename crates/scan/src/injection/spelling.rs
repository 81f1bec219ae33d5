//! Hashes a word and its stems, a letter at a time or, for plain ASCII, all at once.

use wide::u8x16;

const SHORT_STEM: u32 = 5;
const LONG_STEM: u32 = 7;
const PLACES: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// The folded letters of a word, packed so that ASCII letters lie as they do in memory.
#[derive(Clone, Copy)]
pub(super) struct Spelling {
    whole: u64,
    short: u64,
    long: u64,
    pub(super) length: u32,
}

impl Spelling {
    pub(super) const EMPTY: Self = Self { whole: 0, short: 0, long: 0, length: 0 };

    /// The ASCII letters and underscores that `bytes` starts with, and whether they join words, as a capital after a
    /// small letter does too.
    ///
    /// Finding the end of a word by arithmetic saves the mispredicted branch that a loop costs on every word.
    #[inline(always)]
    pub(super) fn of_ascii(bytes: [u8; 16]) -> (Self, bool) {
        let raw = u8x16::from_array(bytes);
        let letters = |first: u8| (raw - u8x16::splat(first)).simd_le(u8x16::splat(25));
        let (capitals, small) = (letters(b'A'), letters(b'a').to_bitmask());
        let underscores = raw.simd_eq(u8x16::splat(b'_')).to_bitmask();
        let length = (capitals.to_bitmask() | small | underscores).trailing_ones().min(15);
        let inside = u8x16::from_array(PLACES).cast_signed().simd_lt(u8x16::splat(length as u8).cast_signed());
        let folded = u128::from_le_bytes(((raw | capitals & u8x16::splat(0x20)) & inside.cast_unsigned()).to_array());
        let (low, high) = (folded as u64, (folded >> 64) as u64);
        let first = |count: u32| low & ((1 << (8 * count)) - 1);
        let joined = (underscores | small << 1 & capitals.to_bitmask()).trailing_zeros() < length;
        (Self { whole: low ^ high.rotate_left(3), short: first(SHORT_STEM), long: first(LONG_STEM), length }, joined)
    }

    #[inline(always)]
    pub(super) const fn push(&mut self, letter: u32) {
        let bits = if letter < 0x80 { letter as u64 } else { (letter as u64).wrapping_mul(0xd6e8_feb8_6659_fd93) };
        self.whole ^= bits.rotate_left(self.length % 8 * 8 + self.length / 8 * 3);
        self.length = self.length.saturating_add(1);
        if self.length <= SHORT_STEM {
            self.short = self.whole;
        }
        if self.length <= LONG_STEM {
            self.long = self.whole;
        }
    }

    pub(super) const fn hash(self) -> u32 {
        mix(self.whole)
    }

    /// The hashes of the first five and the first seven letters. They differ from those of whole words.
    pub(super) const fn stems(self) -> [u32; 2] {
        [!mix(self.short), !mix(self.long)]
    }

    /// The longest stem that the word fills.
    pub(super) const fn longest_stem(self) -> u32 {
        self.stems()[(self.length >= LONG_STEM) as usize]
    }
}

/// The hash of two hashes, in order.
pub(super) const fn pair(first: u32, second: u32) -> u32 {
    mix((first as u64) << 32 | second as u64)
}

const fn mix(bits: u64) -> u32 {
    ((bits ^ bits >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_give_the_same_hashes() {
        for word in ["a", "Ignore", "PREVIOUS", "Instructions", "_max_Size", "characteristics"] {
            let (fast, _) = Spelling::of_ascii(*format!("{word:<16}").as_bytes().first_chunk().unwrap());
            let mut slow = Spelling::EMPTY;
            word.bytes().for_each(|letter| slow.push(letter.to_ascii_lowercase().into()));
            assert_eq!((fast.hash(), fast.stems(), fast.length), (slow.hash(), slow.stems(), slow.length));
        }
    }
}
