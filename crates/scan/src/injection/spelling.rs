//! Hashes a word and its stems, a letter at a time or, for plain ASCII, all at once.

const SHORT_STEM: u32 = 5;
const LONG_STEM: u32 = 7;
const ONES: u128 = u128::MAX / 255;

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

    /// The ASCII letters that `bytes` starts with, and whether a capital follows a small letter among them.
    ///
    /// Finding the end of a word by arithmetic saves the mispredicted branch that a loop costs on every word.
    #[inline(always)]
    pub(super) fn of_ascii(bytes: [u8; 16]) -> (Self, bool) {
        let raw = u128::from_le_bytes(bytes);
        let small = raw & (0x7f * ONES) | (0x20 * ONES);
        // Adding these sets a byte's top bit from `a` and from past `z`.
        let letters = (small + 0x1f * ONES) & !(small + 0x05 * ONES) & !raw;
        let length = (!letters & (0x80 * ONES)).trailing_zeros().min(127) / 8;
        let inside = (1 << (8 * length)) - 1;
        let (low, high) = ((small & inside) as u64, ((small & inside) >> 64) as u64);
        let first = |count: u32| low & ((1 << (8 * count)) - 1);
        let humped = (raw << 8) & !raw & (0x20 * ONES) & inside != 0;
        (Self { whole: low ^ high.rotate_left(3), short: first(SHORT_STEM), long: first(LONG_STEM), length }, humped)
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
        for word in ["a", "Ignore", "PREVIOUS", "Instructions", "characteristics"] {
            let (fast, _) = Spelling::of_ascii(*format!("{word:<16}").as_bytes().first_chunk().unwrap());
            let mut slow = Spelling::EMPTY;
            word.bytes().for_each(|letter| slow.push(letter.to_ascii_lowercase().into()));
            assert_eq!((fast.hash(), fast.stems(), fast.length), (slow.hash(), slow.stems(), slow.length));
        }
    }
}
