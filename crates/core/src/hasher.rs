//! Keyed hashes: how state remembers a value without holding it.

use std::hash::Hasher as _;

use serde_json::Value;
use siphasher::sip::SipHasher13;

/// SipHash under a secret key. Its output is stable across releases and platforms.
#[derive(Clone, Copy)]
pub struct Hasher(SipHasher13);

impl Hasher {
    /// A hasher under `key`.
    pub fn new(key: &[u8; 16]) -> Self {
        Self(SipHasher13::new_with_key(key))
    }

    /// A hasher whose output is unrelated to this one's and to that of any other `scope`.
    pub fn scoped(&self, scope: &str) -> Self {
        Self(SipHasher13::new_with_keys(self.of(&["scope 0", scope]), self.of(&["scope 1", scope])))
    }

    /// The hash of a list of strings.
    pub fn of(&self, parts: &[&str]) -> u64 {
        self.of_bytes(parts.iter().map(|part| part.as_bytes()))
    }

    /// The same for strings that are given as their bytes.
    pub(crate) fn of_bytes<'p>(&self, parts: impl IntoIterator<Item = &'p [u8]>) -> u64 {
        let mut hasher = self.0;
        for part in parts {
            hasher.write(part);
            // No UTF-8 holds this byte, so the parts cannot run into one another.
            hasher.write_u8(0xff);
        }
        hasher.finish()
    }

    /// The hash of a number.
    pub fn of_number(&self, number: u64) -> u64 {
        self.0.hash(&number.to_le_bytes())
    }

    /// The hash of a JSON value, whatever the order of its keys. Top-level keys in `ignored` do not count.
    pub fn of_json(&self, value: &Value, ignored: &[&str]) -> u64 {
        match value {
            Value::String(text) => self.of(&["string", text]),
            Value::Array(items) => items.iter().fold(1, |hash, item| self.of_number(hash ^ self.of_json(item, &[]))),
            Value::Object(fields) => fields
                .iter()
                .filter(|(key, _)| !ignored.contains(&key.as_str()))
                .map(|(key, field)| self.of_number(self.of(&[key]) ^ self.of_json(field, &[]).rotate_left(1)))
                .fold(2, u64::wrapping_add),
            other => self.of(&[&other.to_string()]),
        }
    }
}
