//! Finds a program by name in a hash table that the compiler builds, so a hook pays nothing for the tables' size.

use super::row::Program;
use super::tables::TABLES;
use crate::wildcard::among;

const SLOTS: usize = 4096;

/// Table and position of a program, counted from one so that zero is an empty slot.
static INDEX: [(u8, u8); SLOTS] = build();

/// The entry for a command name as typed: `Git.exe`, `python3.12` and `mkfs.ext4` find `git`, `python` and `mkfs`.
pub fn find(name: &str) -> Option<&'static Program> {
    exactly(name).or_else(|| {
        let name = name.to_ascii_lowercase();
        let name = name.strip_suffix(".exe").unwrap_or(&name);
        let name = name.split_once('@').map_or(name, |(package, _version)| package);
        let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-');
        exactly(name)
            .or_else(|| exactly(unversioned))
            .or_else(|| exactly(name.strip_prefix("mkfs.").and(Some("mkfs"))?))
    })
}

fn exactly(name: &str) -> Option<&'static Program> {
    let slots = (hash(name.as_bytes(), 0, name.len())..).map(|slot| INDEX[slot % SLOTS]);
    let mut candidates = slots
        .map_while(|(table, position)| TABLES.get(usize::from(table.checked_sub(1)?))?.1.get(usize::from(position)));
    candidates.find(|program| among(program.names, name))
}

const fn build() -> [(u8, u8); SLOTS] {
    let mut index = [(0, 0); SLOTS];
    let mut table = 0;
    while table < TABLES.len() {
        let programs = TABLES[table].1;
        assert!(programs.len() <= u8::MAX as usize, "split this table");
        let mut position = 0;
        while position < programs.len() {
            let names = programs[position].names.as_bytes();
            let (mut start, mut end) = (0, 0);
            while end <= names.len() {
                if end == names.len() || names[end] == b' ' {
                    let mut slot = hash(names, start, end);
                    while index[slot].0 != 0 {
                        slot = (slot + 1) % SLOTS;
                    }
                    index[slot] = (table as u8 + 1, position as u8);
                    start = end + 1;
                }
                end += 1;
            }
            position += 1;
        }
        table += 1;
    }
    index
}

/// FNV-1a.
const fn hash(bytes: &[u8], mut start: usize, end: usize) -> usize {
    let mut hash: u32 = 0x811c_9dc5;
    while start < end {
        hash = (hash ^ bytes[start] as u32).wrapping_mul(0x0100_0193);
        start += 1;
    }
    hash as usize % SLOTS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_finds_its_own_entry() {
        for program in TABLES.iter().flat_map(|(_, programs)| programs.iter()) {
            for name in program.names.split(' ') {
                assert!(find(name).is_some_and(|found| found.names == program.names), "{name} is listed twice");
            }
        }
    }
}
