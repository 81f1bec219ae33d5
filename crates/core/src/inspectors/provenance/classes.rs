//! Finds the next byte of a class. The classes of 64 bytes are worked out at once, and serve several words.

use callgate_scan::lanes::{Lanes, Mask, WIDTH};

const SPAN: usize = 2 * WIDTH;

#[derive(Clone, Copy)]
pub enum Class {
    /// What starts a word or a quotation.
    Opener,
    NotSpace,
    NotSmallLetter,
    BreakOrWide,
    /// These two are also whatever ends a word, so that no search goes past it.
    Dot,
    Digit,
}

pub struct Classes<'t> {
    text: &'t [u8],
    from: usize,
    /// For each class, a bit for each byte `from` there.
    bits: [u64; 6],
}

/// What stands between words.
#[inline(always)]
pub fn breaks(lanes: Lanes) -> Mask {
    let brackets = lanes.within(b'[', b']') | lanes.within(b'{', b'}') | lanes.within(b';', b'>');
    lanes.within(0, b' ') | lanes.within(b'\'', b'*') | lanes.is(b'"') | lanes.is(b'`') | lanes.is(b',') | brackets
}

pub fn is_break(byte: u8) -> bool {
    breaks(Lanes::all(byte)).any()
}

#[inline(always)]
pub fn capitals_and_digits(lanes: Lanes) -> Mask {
    lanes.within(b'A', b'Z') | lanes.within(b'0', b'9')
}

impl<'t> Classes<'t> {
    pub fn of(text: &'t str) -> Self {
        Self { text: text.as_bytes(), from: 0, bits: [0; _] }
    }

    /// The first offset of `class` from `at`, or else the text's length.
    #[inline(always)]
    pub fn next(&mut self, class: Class, at: usize) -> usize {
        let offset = at.wrapping_sub(self.from);
        match if offset < SPAN { self.bits[class as usize] >> offset } else { 0 } {
            0 => self.move_on(class, at),
            ahead => at + ahead.trailing_zeros() as usize,
        }
    }

    #[inline(never)]
    fn move_on(&mut self, class: Class, mut at: usize) -> usize {
        while at < self.text.len() {
            let low = self.classify(at);
            let high = if at + WIDTH < self.text.len() { self.classify(at + WIDTH) } else { [0; _] };
            (self.from, self.bits) = (at, std::array::from_fn(|class| low[class] | high[class] << WIDTH));
            match self.bits[class as usize] {
                0 => at += SPAN,
                ahead => return at + ahead.trailing_zeros() as usize,
            }
        }
        self.text.len()
    }

    #[inline(always)]
    fn classify(&self, at: usize) -> [u64; 6] {
        let (lanes, bits) = (Lanes::at(self.text, at), |mask: Mask| u64::from(mask.to_bitmask()));
        let (small, digits) = (bits(lanes.within(b'a', b'z')), bits(lanes.within(b'0', b'9')));
        let (breaks, wide) = (bits(breaks(lanes)), u64::from(lanes.outside_ascii()));
        let others = lanes.within(b'A', b'Z') | lanes.is(b'#') | lanes.is(b'"') | lanes.is(b'\'') | lanes.is(b'`');
        [
            small | digits | wide | bits(others),
            bits(!lanes.is(b' ')),
            small ^ u64::from(u32::MAX),
            breaks | wide,
            breaks | wide | bits(lanes.is(b'.')),
            breaks | wide | digits,
        ]
    }
}
