//! Card numbers, US social security numbers and Chinese resident ids.

use std::ops::{Range, RangeInclusive};

use crate::Span;
use crate::bytes::{before, byte, escape_around, forward, has_at, mentions, starts_word};
use crate::mask::context;
use crate::secret::randomness::oddness;
use crate::sieve::{self, within};

/// The first four digits and the lengths that card networks issue.
const NETWORKS: [(RangeInclusive<u32>, RangeInclusive<usize>); 12] = [
    (4000..=4999, 16..=16), // Visa
    (5100..=5599, 16..=16), // Mastercard
    (2221..=2720, 16..=16),
    (3400..=3499, 15..=15), // American Express
    (3700..=3799, 15..=15),
    (3000..=3059, 14..=14), // Diners Club
    (3600..=3699, 14..=14),
    (3800..=3899, 14..=14),
    (3528..=3589, 16..=16), // JCB
    (6011..=6011, 16..=16), // Discover
    (6440..=6599, 16..=16),
    (6200..=6299, 16..=19), // UnionPay
];

const CARD_WORDS: &str = "card visa amex credit debit payment pan= pan: pan\" cc_ cc= cc: 卡";
const SSN_WORDS: &str = "ssn social ss# taxpayer tax_id 社会安全 社保";
/// Endings of names that explain a long number some other way.
const COUNTER_WORDS: &str =
    "id time ts _ns _us stamp seed size bytes hash nonce offset count order seq inode addr serial track 单号";
const PROVINCES: [RangeInclusive<u32>; 8] = [11..=15, 21..=23, 31..=37, 41..=46, 50..=54, 61..=65, 71..=71, 81..=83];

/// Adds the numbers in `text`, which is stored under `key` (empty if none).
pub(crate) fn find(key: &[u8], text: &[u8], spans: &mut Vec<Span>) {
    let in_number = |[a, b, _]: [u8; 3]| within(a, b'0', b'9') | (((a == b' ') | (a == b'-')) & within(b, b'0', b'9'));
    let mut numbers = Numbers { key, text, has_ssn_column: None };
    sieve::runs::<9>(text, in_number, |run| {
        let mut at = escape_around(text, run.start).map_or(run.start, |escape| escape.end);
        while at + 9 <= run.end {
            let group = forward(text, at, usize::MAX, |byte| byte.is_ascii_digit());
            let span = numbers.starting(at..group);
            at = span.as_ref().map_or(group, |span| span.range.end) + 1;
            spans.extend(span);
        }
    });
}

struct Numbers<'a> {
    key: &'a [u8],
    text: &'a [u8],
    has_ssn_column: Option<bool>,
}

impl Numbers<'_> {
    /// The number whose first group of digits is `group`.
    fn starting(&mut self, group: Range<usize>) -> Option<Span> {
        let at = group.start;
        match group.len() {
            3 => self.ssn(at, self.groups(at, &[3, 2, 4])?),
            4 => {
                let layouts: [&[usize]; 4] = [&[4, 4, 4, 4, 3], &[4, 4, 4, 4], &[4, 6, 5], &[4, 6, 4]];
                layouts.iter().find_map(|layout| self.card(at..self.groups(at, layout)?, true))
            }
            9 => self.ssn(at, group.end),
            13..=19 => self.resident_id(at).or_else(|| self.card(group, false)),
            _ => None,
        }
    }

    /// Where groups of these lengths end, if they follow one another with the same separator.
    fn groups(&self, at: usize, lengths: &[usize]) -> Option<usize> {
        let separator = Some(byte(self.text, at + lengths[0])).filter(|byte| matches!(byte, b' ' | b'-'))?;
        lengths[1..].iter().try_fold(at + lengths[0], |end, length| {
            let next = forward(self.text, end + 1, length + 1, |byte| byte.is_ascii_digit());
            (byte(self.text, end) == separator && next == end + 1 + length).then_some(next)
        })
    }

    /// Whether `range` is not a part of a word, a decimal, a path or a longer code.
    fn stands_alone(&self, range: &Range<usize>) -> bool {
        let (next, second) = (byte(self.text, range.end), byte(self.text, range.end + 1));
        let joined = matches!(before(self.text, range.start), b'.' | b'-' | b'_' | b'/' | b'+');
        let continues =
            next.is_ascii_alphanumeric() || matches!(next, b'.' | b'-' | b'_') && second.is_ascii_alphanumeric();
        starts_word(self.text, range.start) && !joined && !continues
    }

    fn is_called(&self, at: usize, reach: usize, words: &str) -> bool {
        mentions(context(self.text, at, reach), words) || at < reach && mentions(self.key, words)
    }

    fn card(&self, range: Range<usize>, grouped: bool) -> Option<Span> {
        let digits =
            || self.text[range.clone()].iter().filter(|byte| byte.is_ascii_digit()).map(|byte| u32::from(byte - b'0'));
        let (issuer, length) = (digits().take(4).fold(0, |value, digit| value * 10 + digit), digits().count());
        let luhn: u32 =
            digits().rev().zip([1, 2].iter().cycle()).map(|(digit, by)| digit * by / 10 + digit * by % 10).sum();
        if !(2200..7000).contains(&issuer) || !luhn.is_multiple_of(10) || !self.stands_alone(&range) {
            return None;
        }
        let issued = NETWORKS.iter().any(|(issuers, lengths)| issuers.contains(&issuer) && lengths.contains(&length));
        // One number in ten passes the check, so a row in a table of numbers proves nothing.
        let lead = context(self.text, range.start, 16);
        let is_cell = |cell: &[u8]| cell.iter().filter(|byte| byte.is_ascii_hexdigit()).count() == 4;
        let in_table = lead.last_chunk::<5>().is_some_and(|cell| cell[4].is_ascii_whitespace() && is_cell(cell))
            || self.text[range.end..].first_chunk::<5>().is_some_and(|cell| cell[0] == b' ' && is_cell(cell));
        let name = &lead[..lead.iter().rposition(|byte| !b" =:\"\\".contains(byte)).map_or(0, |last| last + 1)];
        let assigned = lead[name.len()..].iter().any(|byte| b"=:".contains(byte)) || !name.is_ascii();
        let name = if range.start == 0 {
            self.key
        } else if assigned && (name.len() < 10 || oddness(name) < 0.35) {
            name
        } else {
            &[]
        };
        let counts = COUNTER_WORDS.split(' ').any(|word| has_at(name, name.len().wrapping_sub(word.len()), word));
        let confidence = if self.is_called(range.start, 40, CARD_WORDS) {
            0.95
        } else if issued && if grouped { !in_table } else { length > 14 && !counts } {
            0.7
        } else {
            return None;
        };
        Some(Span::new(range, "personal.card", confidence))
    }

    /// The number has no check digit and part numbers share its shape, so it must be called by its name.
    fn ssn(&mut self, at: usize, end: usize) -> Option<Span> {
        let text = self.text;
        let grouped = end - at > 9;
        let (area, group, serial) =
            (value(&text[at..at + 3]), value(&text[at + 3 + usize::from(grouped)..][..2]), value(&text[end - 4..end]));
        if matches!(area, 0 | 666 | 900..) || group == 0 || serial == 0 || !self.stands_alone(&(at..end)) {
            return None;
        }
        let in_column = grouped
            && *self.has_ssn_column.get_or_insert_with(|| {
                let header = &text[..forward(text, 0, 512, |byte| byte != b'\n' && byte != b'[')];
                header.iter().any(|byte| b",\t|".contains(byte)) && mentions(header, "ssn")
            });
        (in_column || self.is_called(at, if grouped { 48 } else { 20 }, SSN_WORDS))
            .then(|| Span::new(at..end, "personal.us-ssn", 0.9))
    }

    /// GB 11643: region, date of birth, sequence and an ISO 7064 MOD 11-2 check character.
    fn resident_id(&self, at: usize) -> Option<Span> {
        let (check, body) = self.text.get(at..at + 18)?.split_last()?;
        if !body.iter().all(u8::is_ascii_digit) {
            return None;
        }
        let sum = body.iter().fold(0, |sum, digit| (sum + usize::from(digit - b'0')) * 2 % 11);
        let valid = b"10X98765432"[sum] == check.to_ascii_uppercase()
            && PROVINCES.iter().any(|provinces| provinces.contains(&value(&body[..2])))
            && (1900..2100).contains(&value(&body[6..10]))
            && (1..=12).contains(&value(&body[10..12]))
            && (1..=31).contains(&value(&body[12..14]));
        (valid && self.stands_alone(&(at..at + 18))).then(|| Span::new(at..at + 18, "personal.cn-resident-id", 0.95))
    }
}

fn value(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}
