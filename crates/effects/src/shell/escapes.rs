//! Backslash escapes as C-like languages, `$'…'`, `echo -e` and `printf` read them.

use std::iter::Peekable;
use std::str::Chars;

/// Decodes the escapes in `text`. An escape that means nothing keeps its backslash.
pub fn unescape(text: &str) -> String {
    let mut decoded = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        if character != '\\' {
            decoded.push(character);
            continue;
        }
        // An octal escape wraps at one byte, so `\562` is `r`.
        let code = number(&mut characters, 8, 3).map(|code| code & 0xff).or_else(|| match characters.next()? {
            'x' => number(&mut characters, 16, 2),
            'u' => number(&mut characters, 16, 4),
            'U' => number(&mut characters, 16, 8),
            'c' => characters.next().map(|letter| u32::from(letter) & 0x1f),
            'n' => Some(0x0a),
            't' => Some(0x09),
            'r' => Some(0x0d),
            'e' | 'E' => Some(0x1b),
            literal @ ('\\' | '\'' | '"' | '`') => Some(literal.into()),
            other => {
                decoded.push('\\');
                Some(other.into())
            }
        });
        // NUL separates items in the streams we follow, just as a newline does.
        decoded.extend(code.and_then(char::from_u32).map(|code| if code == '\0' { '\n' } else { code }));
    }
    decoded
}

fn number(characters: &mut Peekable<Chars>, radix: u32, most: usize) -> Option<u32> {
    let digits = std::iter::from_fn(|| characters.next_if(|digit| digit.is_digit(radix))?.to_digit(radix));
    digits.take(most).reduce(|total, digit| total.wrapping_mul(radix).wrapping_add(digit))
}
