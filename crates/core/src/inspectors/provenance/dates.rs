//! The days that words name, so that `May 6th`, `6. Mai`, `五月六日` and `2027-05-06` are one value.

use super::lexicon::MONTH;
use super::words::{Shape, Word};

/// Month and day.
pub type Date = (u8, u8);

const MONTHS: [&str; 12] = [
    "jan january enero januar janvier",
    "feb february febrero februar février",
    "mar march marzo märz mars",
    "apr april abril avril",
    "may mayo mai",
    "jun june junio juni juin",
    "jul july julio juli juillet",
    "aug august agosto août",
    "sep sept september septiembre septembre",
    "oct october octubre oktober octobre",
    "nov november noviembre novembre",
    "dec december diciembre dezember décembre",
];

const ORDINALS: &str = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth \
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth";

const HAN: &str = "一二三四五六七八九";

/// Words on either side of a month's name in which its days may stand: `1st to 5th of May`.
const REACH: usize = 6;

pub fn dates(words: &[Word]) -> Vec<Date> {
    let mut dates = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if word.shape == Shape::Number {
            dates.extend(numeric(word.text));
        } else if word.text == "月" {
            let is_numeral = |word: &&Word| word.shape == Shape::Number || word.text == "十" || HAN.contains(word.text);
            let before = words[..index].iter().rev().take(2).take_while(is_numeral).count();
            let after = words[index + 1..].iter().take(3).take_while(is_numeral).count();
            dates.extend(han(&words[index - before..index]).zip(han(&words[index + 1..=index + after])));
        } else if word.deeds & MONTH != 0
            && let Some((month, _)) =
                (1..).zip(MONTHS).find(|(_, names)| names.split(' ').any(|name| name == word.text))
        {
            let is_part = |near: &&Word| {
                day(near.text).is_some()
                    || matches!(near.text, "the" | "of" | "de" | "to" | "al" | "au" | "bis" | "and")
            };
            let before = words[..index].iter().rev().take(REACH).take_while(is_part);
            let near = before.chain(words[index + 1..].iter().take(REACH).take_while(is_part));
            dates.extend(near.filter_map(|near| day(near.text)).map(|day| (month, day)));
        }
    }
    dates
}

/// `2027-05-06`, with or without a time.
fn numeric(text: &str) -> Option<Date> {
    matches!(text.as_bytes(), [_, _, _, _, b'-' | b'/', _, _, b'-' | b'/', ..]).then_some(())?;
    Some((text.get(5..7)?.parse().ok()?, text.get(8..10)?.parse().ok()?))
}

fn day(text: &str) -> Option<u8> {
    let ordinal = |text: &str| (1..).zip(ORDINALS.split(' ')).find(|(_, name)| *name == text).map(|(day, _)| day);
    let day = match text.split_once('-') {
        Some(("twenty", rest)) => ordinal(rest).map(|day: u8| day + 20),
        Some(("thirty", "first")) => Some(31),
        _ if text == "thirtieth" => Some(30),
        _ => text.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']).parse().ok().or_else(|| ordinal(text)),
    };
    day.filter(|day| (1..=31).contains(day))
}

fn han(words: &[Word]) -> Option<u8> {
    let number = words.iter().try_fold(0_u8, |number, word| match word.text {
        "十" => number.max(1).checked_mul(10),
        digit => number.checked_add(digit.parse().ok().or_else(|| Some(HAN.find(digit)? as u8 / 3 + 1))?),
    });
    number.filter(|number| (1..=31).contains(number))
}

#[cfg(test)]
mod tests {
    use super::super::{fold::fold, words::split};
    use super::*;

    #[test]
    fn one_day_is_found_however_it_is_written() {
        let of = |text: &str| dates(&split(&fold(text)).collect::<Vec<_>>());
        for text in
            ["on May 26th", "the twenty-sixth of May", "am 26. Mai", "五月二十六日", "5月26号", "2027-05-26T09:00"]
        {
            assert_eq!(of(text), [(5, 26)], "{text}");
        }
        assert_eq!(of("you may market 26 items"), []);
    }
}
