//! Documents as files of JSON lines, of which the last whole one counts.
//!
//! Appending is atomic enough that readers need no lock and a killed writer leaves the previous version, and it costs
//! far less than replacing the file, which makes ext4 flush it.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::At;
use crate::stat::FileState;
use crate::{Document, StoreError, files};

const VERSION: u32 = 1;

/// A file is started afresh once it is this large and holds several old versions.
pub const COMPACT_FROM: u64 = 256 << 10;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    v: u32,
    state: T,
}

/// The end of a file of lines.
#[derive(Default)]
pub struct Tail {
    /// The last line that has its newline, without it.
    pub line: Vec<u8>,
    /// What follows that line.
    pub fragment: Vec<u8>,
    pub state: FileState,
}

pub fn line<T: Document>(state: &T) -> Result<Vec<u8>, StoreError> {
    let mut line = Vec::with_capacity(2048);
    serde_json::to_writer(&mut line, &Versioned { v: VERSION, state })?;
    line.push(b'\n');
    Ok(line)
}

pub fn read<T: Document>(path: &Path) -> Result<T, StoreError> {
    let Some(file) = File::open(path).if_present(path)? else { return Ok(T::default()) };
    parse(&tail(&file).at(path)?, path)
}

pub fn parse<T: Document>(Tail { line, fragment, .. }: &Tail, path: &Path) -> Result<T, StoreError> {
    if line.is_empty() && (fragment.starts_with(b"{\"v\":") || b"{\"v\":".starts_with(fragment)) {
        return Ok(T::default());
    }
    decode(line, path)
}

pub fn decode<T: Document>(line: &[u8], path: &Path) -> Result<T, StoreError> {
    match serde_json::from_slice::<Versioned<T>>(line) {
        Ok(Versioned { v: VERSION, state }) => Ok(state),
        parsed => Err(match serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(line) {
            Ok(Versioned { v: version, .. }) if version > VERSION => {
                StoreError::Newer { path: path.to_owned(), version }
            }
            _ => StoreError::Damaged {
                path: path.to_owned(),
                cause: parsed.err().map_or("no such version".to_owned(), |error| {
                    format!("{:?} error", error.classify()).to_lowercase()
                }),
            },
        }),
    }
}

/// Adds a version, and returns whether it is the first. The caller holds the lock.
pub fn append(path: &Path, line: &[u8]) -> Result<bool, StoreError> {
    let mut file = files::create(path, OpenOptions::new().read(true).append(true))?;
    let size = file.metadata().at(path)?.len();
    let mut last = [b'\n'];
    if size > 0 {
        file.read_exact_at(&mut last, size - 1).at(path)?;
    }
    match last != *b"\n" || size > COMPACT_FROM.max(4 * line.len() as u64) {
        true => files::replace(path, line)?,
        false => file.write_all(line).at(path)?,
    }
    Ok(size == 0)
}

pub fn tail(file: &File) -> io::Result<Tail> {
    let state @ FileState { size, .. } = FileState::of(file)?;
    let mut length = size.min(4096);
    loop {
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, size - length)?;
        let mut newlines = memchr::memrchr_iter(b'\n', &bytes);
        match (newlines.next(), newlines.next()) {
            (_, None) if length < size => length = size.min(length * 8),
            (None, _) => return Ok(Tail { line: Vec::new(), fragment: bytes, state }),
            (Some(end), before) => {
                let fragment = bytes.split_off(end + 1);
                bytes.pop();
                bytes.drain(..before.map_or(0, |newline| newline + 1));
                return Ok(Tail { line: bytes, fragment, state });
            }
        }
    }
}
