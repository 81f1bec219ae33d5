//! What a session remembers about paths and values, as keyed hashes.

use callgate_effects::{Origin, Written};

use crate::Hasher;

/// A session's memory. It is bounded, so what is old may be gone.
pub trait Marks {
    /// Every flag that `key` was given, and its latest note.
    fn get(&self, key: u64) -> Mark;
}

/// What is remembered of one hashed value.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Mark {
    /// A union of the constants below.
    pub flags: u8,
    /// For a path, the origin of its content; for a value, the number of the result that it came in. Zero says nothing.
    pub note: u16,
}

impl Mark {
    /// The session created this path.
    pub const MADE: u8 = 1;
    /// The user said this value, or agreed to it.
    pub const USER: u8 = 1 << 1;
    /// It came in a structured field of a result, or from a trusted source.
    pub const FIELD: u8 = 1 << 2;
    /// It came in a third party's free text.
    pub const STRANGER: u8 = 1 << 3;
    /// It came in free text that gives orders.
    pub const ORDERED: u8 = 1 << 4;
    /// It is a secret or personal data that the session has seen.
    pub const SENSITIVE: u8 = 1 << 5;
    /// The session has connected to it.
    pub const VISITED: u8 = 1 << 6;

    /// It came in text that asks in so many words, or that was flagged as an injection.
    pub const URGED: u8 = 1 << 7;

    const ORIGINS: [Origin; 3] = [Origin::Written, Origin::Downloaded, Origin::Secret];

    /// A mark with no note.
    pub fn flag(flags: u8) -> Self {
        Self { flags, note: 0 }
    }

    /// The key and mark for a file that a call writes.
    pub fn for_file(hasher: &Hasher, file: &Written) -> (u64, Self) {
        let note =
            (1..).zip(Self::ORIGINS).find(|(_, origin)| Some(*origin) == file.origin).map_or(0, |(note, _)| note);
        (path_key(hasher, &file.path), Self { flags: if file.new { Self::MADE } else { 0 }, note })
    }

    /// Whether it has one of `flags`.
    pub fn has(self, flags: u8) -> bool {
        self.flags & flags != 0
    }

    /// Where the content of a marked path came from.
    pub fn origin(self) -> Option<Origin> {
        Self::ORIGINS.get(usize::from(self.note).checked_sub(1)?).copied()
    }

    /// This mark with a later one on top.
    pub fn then(self, later: Self) -> Self {
        Self { flags: self.flags | later.flags, note: if later.note == 0 { self.note } else { later.note } }
    }
}

/// The key under which a path is remembered.
pub fn path_key(hasher: &Hasher, path: &str) -> u64 {
    hasher.of(&["path", path])
}

/// The key under which a secret is remembered.
pub fn secret_key(hasher: &Hasher, secret: &str) -> u64 {
    hasher.of(&["secret", secret])
}
