//! A session's marks, at a cost that does not grow with the session.
//!
//! New marks go to the end of a short journal. When that is full it is folded into a hash table of bounded size, in
//! which a look-up reads one bucket. Both files start with a version, and then hold entries of eight bytes: 40 bits of
//! the key, the flags, the note.

use std::cell::{OnceCell, RefCell};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use callgate_core::marks::Mark;

use crate::error::At;
use crate::files::{self, Files};
use crate::private::Private;
use crate::stat::FileState;
use crate::{StoreError, locked};

const HEADER: &[u8; 8] = b"marks v1";
const JOURNAL_LIMIT: usize = 2048;
const BUCKET: usize = 8;

/// 8 MiB.
const TABLE_LIMIT: usize = 1 << 20;

/// Marks that are the first to make way in a full bucket: anyone can cause any number of them.
const PLENTIFUL: u8 = Mark::FIELD | Mark::STRANGER | Mark::ORDERED | Mark::URGED;

pub type Entry = u64;

#[derive(Clone, Default)]
pub struct Table(Vec<Entry>);

#[derive(Clone, Default)]
pub struct Journal {
    pub entries: Vec<Entry>,
    has_table: bool,
}

/// With the table's file and its size.
type Opened = (Arc<Journal>, Option<(File, usize)>);

/// Opened at the first look-up, which most events never make.
pub struct FileMarks<'f> {
    files: &'f Files,
    name: String,
    private: Option<Arc<Mutex<Private>>>,
    opened: OnceCell<Opened>,
    error: RefCell<Option<StoreError>>,
}

impl Table {
    /// From a file that has its header and `size` slots.
    pub fn read(file: &File, size: usize) -> io::Result<Self> {
        let mut bytes = vec![0; size * 8];
        file.read_exact_at(&mut bytes, HEADER.len() as u64).map(|()| Self(entries(&bytes)))
    }

    /// The key's mark, on top of an `earlier` one.
    pub fn get(&self, key: u64, earlier: Mark) -> Mark {
        let start = bucket(key, self.0.len());
        find(self.0.get(start..start + BUCKET).unwrap_or_default(), key, earlier)
    }

    pub fn extend(&mut self, entries: impl IntoIterator<Item = Entry>) {
        for entry in entries {
            if !self.insert_within(entry, TABLE_LIMIT) {
                self.make_way(entry);
            }
        }
    }

    /// Fails if the table would need more than `limit` slots for it.
    pub fn insert_within(&mut self, entry: Entry, limit: usize) -> bool {
        loop {
            if let Some(slot) = self.bucket(entry).iter_mut().find(|slot| **slot == 0 || tag(**slot) == tag(entry)) {
                *slot = pack(entry, unpack(*slot).then(unpack(entry)));
                return true;
            }
            if self.0.len() >= limit {
                return false;
            }
            let larger = Self(vec![0; (self.0.len() * 4).max(2 * BUCKET)]);
            let old = std::mem::replace(self, larger);
            self.extend(old.entries());
        }
    }

    pub fn clear(&mut self) {
        self.0.fill(0);
    }

    pub fn slots(&self) -> &[Entry] {
        &self.0
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.0.iter().copied().filter(|entry| *entry != 0)
    }

    /// As a file holds it.
    pub fn bytes(&self) -> Vec<u8> {
        encode(true, self.0.iter().copied())
    }

    fn make_way(&mut self, entry: Entry) {
        let slots = self.bucket(entry);
        let oldest =
            slots.iter().position(|slot| matches!(unpack(*slot).flags, flags if flags != 0 && flags & !PLENTIFUL == 0));
        slots[oldest.unwrap_or(0)..].rotate_left(1);
        slots[BUCKET - 1] = entry;
    }

    fn bucket(&mut self, key: u64) -> &mut [Entry] {
        let start = bucket(key, self.0.len());
        self.0.get_mut(start..start + BUCKET).unwrap_or_default()
    }
}

impl<'f> FileMarks<'f> {
    pub fn new(files: &'f Files, name: String) -> Self {
        Self { files, private: files.private.get(&name), name, opened: OnceCell::new(), error: RefCell::default() }
    }

    pub fn get(&self, key: u64) -> Mark {
        if let Some(private) = &self.private {
            return self.noting(locked(private).mark(key));
        }
        let (journal, table) = self.opened.get_or_init(|| self.noting(self.open()));
        let older = table.as_ref().map(|(file, size)| self.noting(look_up(file, *size, key).at(&self.files.folder)));
        find(&journal.entries, key, older.unwrap_or_default())
    }

    pub fn check(&self) -> Result<(), StoreError> {
        self.error.take().map_or(Ok(()), Err)
    }

    /// The journal comes first: a writer empties it only after the table has its entries.
    fn open(&self) -> Result<Opened, StoreError> {
        let path = |extension| self.files.folder.join(&self.name).with_extension(extension);
        let journal = self.files.recent.journal(&self.name, || {
            Ok(Journal { entries: read(&path("marks"))?, has_table: path("table").exists() })
        })?;
        if !journal.has_table {
            return Ok((journal, None));
        }
        let path = path("table");
        let Some(table) = File::open(&path).if_present(&path)? else { return Ok((journal, None)) };
        let mut header = [0; HEADER.len()];
        table.read_at(&mut header, 0).at(&path)?;
        let size = table_size(&header, FileState::of(&table).at(&path)?.size as usize, &path)?;
        Ok((journal, (size > 0).then_some((table, size))))
    }

    fn noting<T: Default>(&self, result: Result<T, StoreError>) -> T {
        result.map_err(|error| self.error.replace(Some(error))).unwrap_or_default()
    }
}

/// Reads one bucket of a table's file.
pub fn look_up(table: &File, size: usize, key: u64) -> io::Result<Mark> {
    let mut bytes = [[0; 8]; BUCKET];
    table.read_exact_at(bytes.as_flattened_mut(), (HEADER.len() + bucket(key, size) * 8) as u64)?;
    Ok(find(&bytes.map(Entry::from_le_bytes), key, Mark::default()))
}

/// Adds marks, and returns whether they only went to the end of the journal. The caller holds the lock.
pub fn append(session: &Path, marks: &[Entry]) -> Result<bool, StoreError> {
    let path = session.with_extension("marks");
    let mut journal = files::create(&path, OpenOptions::new().append(true))?;
    let size = FileState::of(&journal).at(&path)?.size as usize;
    let new = marks.iter().copied();
    if size / 8 + marks.len() <= JOURNAL_LIMIT && size.is_multiple_of(8) {
        return journal.write_all(&encode(size == 0, new)).at(&path).map(|()| true);
    }
    let table_path = session.with_extension("table");
    let mut table = Table(read(&table_path)?);
    let old_size = table_size(HEADER, HEADER.len() + table.0.len() * 8, &table_path)?;
    table.extend(read(&path)?.into_iter().chain(new));
    let bytes = table.bytes();
    match table.0.len() == old_size {
        true => files::create(&table_path, OpenOptions::new().write(true))?.write_all(&bytes).at(&table_path)?,
        false => files::replace(&table_path, &bytes)?,
    }
    journal.set_len(HEADER.len().min(size / 8 * 8) as u64).at(&path).map(|()| false)
}

/// The number of slots in a table's file of this length.
fn table_size(header: &[u8; 8], length: usize, path: &Path) -> Result<usize, StoreError> {
    match (length / 8).saturating_sub(1) {
        size if header == HEADER && (size == 0 || size.is_power_of_two() && size >= BUCKET) => Ok(size),
        _ => Err(StoreError::Damaged { path: path.to_owned(), cause: "it is not a whole table".to_owned() }),
    }
}

fn read(path: &Path) -> Result<Vec<Entry>, StoreError> {
    let bytes = fs::read(path).if_present(path)?.unwrap_or_default();
    match bytes.split_first_chunk() {
        Some((header, rest)) if header == HEADER => Ok(entries(rest)),
        Some(_) => Err(StoreError::Damaged { path: path.to_owned(), cause: "its header is unknown".to_owned() }),
        None => Ok(Vec::new()),
    }
}

pub fn encode(with_header: bool, entries: impl Iterator<Item = Entry>) -> Vec<u8> {
    let words: Vec<[u8; 8]> =
        with_header.then_some(*HEADER).into_iter().chain(entries.map(Entry::to_le_bytes)).collect();
    words.into_flattened()
}

pub fn entries(bytes: &[u8]) -> Vec<Entry> {
    bytes.as_chunks().0.iter().copied().map(Entry::from_le_bytes).collect()
}

fn find(entries: &[Entry], key: u64, earlier: Mark) -> Mark {
    // Comparing a block at a time, with no early way out, is what the compiler vectorises.
    let may_hold = |block: &&[Entry]| block.iter().fold(false, |holds, entry| holds | ((entry ^ key) >> 32 == 0));
    entries
        .chunks(64)
        .filter(may_hold)
        .flatten()
        .filter(|entry| tag(**entry) == tag(key))
        .fold(earlier, |mark, entry| mark.then(unpack(*entry)))
}

fn bucket(key: u64, table_size: usize) -> usize {
    // The number of buckets is a power of two.
    (tag(key) as usize & (table_size / BUCKET).saturating_sub(1)) * BUCKET
}

fn tag(key: u64) -> u64 {
    key >> 24
}

pub fn pack(key: u64, mark: Mark) -> Entry {
    tag(key) << 24 | u64::from(mark.flags) << 16 | u64::from(mark.note)
}

fn unpack(entry: Entry) -> Mark {
    Mark { flags: (entry >> 16) as u8, note: entry as u16 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: u64) -> u64 {
        callgate_core::Hasher::new(&[7; 16]).of_number(number)
    }

    #[test]
    fn marks_merge_across_the_journal_and_the_table() {
        let folder = tempfile::tempdir().unwrap();
        let session = folder.path().join("session");
        append(&session, &[pack(key(0), Mark { flags: Mark::USER, note: 3 })]).unwrap();
        for batch in 1..6 {
            let marks: Vec<_> =
                (batch * 1000..(batch + 1) * 1000).map(|n| pack(key(n), Mark::flag(Mark::FIELD))).collect();
            append(&session, &marks).unwrap();
        }
        append(&session, &[pack(key(0), Mark::flag(Mark::STRANGER))]).unwrap();
        let files = Files::open(folder.path()).unwrap();
        let marks = FileMarks::new(&files, "session".to_owned());
        assert_eq!(marks.get(key(0)), Mark { flags: Mark::USER | Mark::STRANGER, note: 3 });
        assert!((1000..6000).all(|n| marks.get(key(n)).has(Mark::FIELD)));
        assert_eq!(marks.get(key(7000)), Mark::default());
    }

    #[test]
    fn a_flood_neither_grows_the_table_nor_pushes_out_what_the_user_said() {
        let mut table = Table::default();
        table.extend((0..100).map(|n| pack(key(n), Mark::flag(Mark::USER))));
        table.extend(
            (100..3_000_000_u64).map(|n| pack(n.wrapping_mul(0x9e37_79b9_7f4a_7c15), Mark::flag(Mark::STRANGER))),
        );
        assert_eq!(table.0.len(), TABLE_LIMIT);
        assert!((0..100).all(|n| table.get(key(n), Mark::default()).has(Mark::USER)));
    }
}
