//! Judges whether the value under a secret's name is a real one.

use super::name::Kind;
use super::randomness::{is_filler, is_mixed, oddness};
use crate::bytes::{listed, mentions};
use crate::mask::starts_label;

/// A value is judged by this many bytes, so that work is bounded and nothing appended can excuse it.
pub(super) const JUDGED: usize = 64;

/// Parts of values that stand in for a secret.
const PLACEHOLDERS: &str = "your example changeme change-me change_me changeit placeholder dummy sample redacted replace \
    insert todo fake mock xxxx password passwd passw0rd p@ssw0rd secret token test invalid foobar here";

/// Whole values that are defaults or stand-ins.
const STAND_INS: &str = "pass pwd pw user admin root guest postgres mysql redis rabbitmq default none null nil true false \
    undefined string foo bar baz key value abc123 123456 12345678 1234 \
    x-oauth-basic enabled disabled required optional";

/// How readily a named value is taken for a secret.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Eagerness {
    /// Only if it looks like one: a false alarm would take text away from the model.
    Judged,
    /// Whatever it looks like: a log loses little by a mask too many.
    Any,
}

/// How a value was written, which tells whether it could be code.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// In quotes, or a whole JSON string.
    Quoted,
    /// Unquoted, where it may be an expression or the next word of a sentence.
    Bare,
    /// In a place where nothing but the secret can stand: a URL, a header, an environment file.
    Slot,
}

/// Whether `value` only points to a secret, or hides one already.
pub(crate) fn is_reference(value: &[u8]) -> bool {
    let variable = |name: &[u8]| {
        let name = &name[..name.iter().take_while(|b| b.is_ascii_alphanumeric() || **b == b'_').count()];
        !name.is_empty() && (!is_mixed(name) || oddness(name) <= 0.3)
    };
    match value {
        [] | [b'$' | b'#' | b'%', b'{' | b'(', ..] | [b'{', b'{' | b'%', ..] | [b'{', .., b'}'] | [b'<', .., b'>'] => {
            true
        }
        [b'%', b's'] | [b'<', b'%', ..] => true,
        [b'$', name @ ..] | [b'%', name @ .., b'%'] | [b'<' | b'{', name @ ..] => variable(name),
        _ => starts_label(value, 0) || value.iter().all(|byte| b"*.#-_xX".contains(byte)),
    }
}

/// How sure it is that `value` is a secret, if it is taken for one.
pub(super) fn judge(kind: Kind, form: Form, value: &[u8], eagerness: Eagerness) -> Option<f32> {
    let value = &value[..value.len().min(JUDGED)];
    if is_reference(value) {
        return None;
    }
    if eagerness == Eagerness::Any && kind != Kind::Key {
        return Some(0.5);
    }
    // Once a value has started like this, nothing further on can excuse it.
    let is_random = |head: &[u8; 20]| is_encoded(head) && is_mixed(head) && oddness(head) >= 0.5 && !is_filler(head);
    if kind != Kind::Key && value.first_chunk().is_some_and(is_random) {
        return Some(0.8);
    }
    let least = match kind {
        Kind::Password if form == Form::Slot => 4,
        Kind::Password => 6,
        Kind::Key => 24,
        _ if form == Form::Slot => 10,
        _ => 12,
    };
    if value.len() < least || !value.iter().all(u8::is_ascii_graphic) {
        return None;
    }
    let odd = oddness(value);
    let (digits, letters) = (value.iter().any(u8::is_ascii_digit), value.iter().any(u8::is_ascii_alphabetic));
    let hex = value.len() >= 16 && digits && letters && value.iter().all(|b| b.is_ascii_hexdigit() || *b == b'-');
    let generated = hex || letters && value.len() >= 16 && odd >= if digits { 0.38 } else { 0.48 };
    let taken = match kind {
        Kind::Key => form == Form::Slot && generated || is_mixed(value) && odd >= 0.5 && is_encoded(value),
        _ if generated => true,
        Kind::Password if form == Form::Slot => true,
        Kind::Password => {
            digits
                && letters
                && (form == Form::Quoted || odd >= if value.len() < 12 { 0.5 } else { 0.3 } || !is_identifier(value))
        }
        _ => digits && letters && odd >= if form == Form::Slot { 0.25 } else { 0.45 },
    };

    let stands_in = || odd < 0.5 && !hex && mentions(value, PLACEHOLDERS) || listed(value, STAND_INS);
    let harmless =
        || is_filler(value) || is_location(value, odd) || is_template(value) || is_other_data(value) || stands_in();
    (taken && !harmless()).then_some(if generated { 0.8 } else { 0.65 })
}

fn is_identifier(value: &[u8]) -> bool {
    value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.:&*->".contains(byte))
}

fn is_encoded(value: &[u8]) -> bool {
    value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_".contains(byte))
}

/// Whether `value` says where a secret is kept.
fn is_location(value: &[u8], odd: f32) -> bool {
    let path = matches!(value, [b'/', ..] | [b'.' | b'~', b'/', ..] | [b'.', b'.', b'/', ..]) && odd < 0.45;
    path || value.windows(3).any(|three| three == b"://")
}

/// Whether `value` is a date, a digest or a list of validation rules.
fn is_other_data(value: &[u8]) -> bool {
    matches!(value, [b'1' | b'2', b'0' | b'9', _, _, b'-', b'0' | b'1', _, b'-', b'0'..=b'3', ..])
        || ["arn:", "sha256:", "sha512:", "required|"].iter().any(|start| value.starts_with(start.as_bytes()))
}

/// Whether `value` is abbreviated, starred out or filled in later.
fn is_template(value: &[u8]) -> bool {
    value.windows(3).any(|three| matches!(three, b"..." | b"***" | [b'$', b'{', b'A'..=b'Z']))
}
