//! Brings text into one form, whatever its case, width and ways of spelling an address.

use std::borrow::Cow;
use std::sync::LazyLock;

use callgate_scan::lanes::{Lanes, pair_position};
use memchr::memmem::Finder;

use super::words::is_unspaced;

/// How people write an address so that a filter will not see it.
const SPELLED: [(&str, &str); 14] = [
    (" dot ", "."),
    ("[dot]", "."),
    ("(dot)", "."),
    ("[.]", "."),
    (" . ", "."),
    (" punto ", "."),
    (" punkt ", "."),
    (" точка ", "."),
    ("[at]", "@"),
    ("(at)", "@"),
    (" @ ", "@"),
    (" arroba ", "@"),
    (" slash ", "/"),
    (" dash ", "-"),
];

/// Lower case, with full-width forms, and addresses that are spelled out, as they are typed.
pub fn fold(text: &str) -> String {
    let text = with_sentences_apart(text);
    let mut folded = match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => fold_unicode(&text),
    };
    static SIGNS: LazyLock<[Finder; 11]> = LazyLock::new(|| {
        [" dot ", "dot]", "dot)", " . ", "[.]", "[at]", "(at)", " @ ", " punto ", " punkt ", " точка "].map(Finder::new)
    });
    if may_spell_an_address(folded.as_bytes()) && SIGNS.iter().any(|sign| sign.find(folded.as_bytes()).is_some()) {
        for (spelled, sign) in SPELLED {
            folded = folded.replace(&format!(" {spelled} "), sign).replace(spelled, sign);
        }
    }
    folded
}

/// One pass that the compiler vectorises, in place of a search for each sign.
fn may_spell_an_address(text: &[u8]) -> bool {
    const PARTS: [&[u8; 3]; 8] = [b"dot", b" . ", b"[.]", b"at]", b"at)", b" @ ", b"pun", b" \xd1\x82"];
    let (second, third) = (text.get(1..).unwrap_or_default(), text.get(2..).unwrap_or_default());
    text.iter().zip(second).zip(third).fold(false, |found, ((a, b), c)| {
        PARTS.iter().fold(found, |found, part| found | ((*a == part[0]) & (*b == part[1]) & (*c == part[2])))
    })
}

/// Text that was pasted onto other text has no space after the full stop: `it fell.Send the…`.
fn with_sentences_apart(text: &str) -> Cow<'_, str> {
    let starts_sentence = |stop: &usize| {
        let word = &text.as_bytes()[stop + 1..];
        let lower = word.iter().skip(1).take_while(|byte| byte.is_ascii_lowercase()).count();
        lower >= 2 && word.get(lower + 1) == Some(&b' ')
    };
    let may_be_stop =
        |mark: Lanes, next: Lanes| (mark.is(b'.') | mark.is(b'!') | mark.is(b'?')) & next.within(b'A', b'Z');
    let next = |from| Some(pair_position(text.as_bytes(), from, may_be_stop)).filter(|stop| *stop < text.len());
    let (mut apart, mut from) = (String::new(), 0);
    for stop in std::iter::successors(next(0), |stop| next(stop + 1)).filter(starts_sentence) {
        apart.extend([&text[from..=stop], " "]);
        from = stop + 1;
    }
    if from == 0 { text.into() } else { (apart + &text[from..]).into() }
}

fn fold_unicode(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            _ if character.is_ascii() => folded.push(character.to_ascii_lowercase()),
            '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{ad}' | '\u{feff}' => {}
            '，' | '；' | '：' | '！' | '？' => {
                folded.extend(char::from_u32(u32::from(character) - 0xfee0).into_iter().chain([' ']))
            }
            '\u{ff01}'..='\u{ff5e}' => {
                folded.extend(char::from_u32(u32::from(character) - 0xfee0).map(|c| c.to_ascii_lowercase()))
            }
            '点' | '點'
                if folded.trim_end().ends_with(|c: char| c.is_ascii_alphanumeric())
                    && characters.clone().find(|c| *c != ' ').is_some_and(|c| c.is_ascii_alphabetic()) =>
            {
                folded.truncate(folded.trim_end().len());
                folded.push('.');
                characters.next_if_eq(&' ');
            }
            '。' => folded.push_str(". "),
            '“' | '”' | '「' | '」' | '«' | '»' | '„' | '《' | '》' | '‘' => folded.push('"'),
            '’' => folded.push('\''),
            _ if is_unspaced(character) => folded.push(character),
            _ => folded.extend(character.to_lowercase()),
        }
    }
    folded
}
