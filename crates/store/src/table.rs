//! A hash table of marks, in memory or in a file.
//!
//! A file of marks starts with a version, and then holds entries of eight bytes: 40 bits of the key, the flags, the
//! note.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use callgate_core::marks::Mark;

use crate::StoreError;
use crate::error::At;
use crate::stat::FileState;

pub const HEADER: &[u8; 8] = b"marks v1";
const BUCKET: usize = 8;

/// 8 MiB.
const TABLE_LIMIT: usize = 1 << 20;

/// Slots of a file that are changed at a time. They stay in the processor's cache, and need no fresh memory.
const PORTION: usize = 1 << 14;

/// Buckets that are fetched at a time.
const FETCHED: usize = 128;

/// Marks that are the first to make way in a full bucket: anyone can cause any number of them.
const PLENTIFUL: u8 = Mark::FIELD | Mark::STRANGER | Mark::ORDERED | Mark::URGED;

pub type Entry = u64;

#[derive(Clone, Default)]
pub struct Table(Vec<Bucket>);

/// On one line of the processor's cache.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Bucket([Entry; BUCKET]);

pub struct TableFile {
    file: File,
    /// In slots.
    size: usize,
}

impl Table {
    /// The key's mark, on top of an `earlier` one.
    pub fn get(&self, key: u64, earlier: Mark) -> Mark {
        self.0.get(self.place(key)).map_or(earlier, |bucket| find(&bucket.0, key, earlier))
    }

    pub fn extend(&mut self, entries: impl IntoIterator<Item = Entry>) {
        let (mut entries, mut batch) = (entries.into_iter().peekable(), Vec::new());
        while entries.peek().is_some() {
            batch.extend(entries.by_ref().take(FETCHED));
            self.fetch(&batch);
            for entry in batch.drain(..) {
                if !self.insert_within(entry, TABLE_LIMIT) {
                    make_way(self.bucket(entry), entry);
                }
            }
        }
    }

    /// Fails if the table would need more than `limit` slots for it.
    pub fn insert_within(&mut self, entry: Entry, limit: usize) -> bool {
        while !insert(self.bucket(entry), entry) {
            if self.size() >= limit {
                return false;
            }
            let larger = Self(vec![Bucket::default(); (self.0.len() * 4).max(2)]);
            let old = std::mem::replace(self, larger);
            self.extend(old.entries());
        }
        true
    }

    /// Has the processor fetch these entries' buckets side by side. Inserting would wait for each in turn.
    pub fn fetch(&self, entries: &[Entry]) {
        let buckets = entries.iter().filter_map(|entry| self.0.get(self.place(*entry)));
        std::hint::black_box(buckets.fold(0, |all, bucket| all ^ bucket.0[0]));
    }

    pub fn clear(&mut self) {
        self.0.fill(Bucket::default());
    }

    /// In slots.
    pub fn size(&self) -> usize {
        self.0.len() * BUCKET
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.0.iter().flat_map(|bucket| bucket.0).filter(|entry| *entry != 0)
    }

    /// As a file holds it.
    pub fn bytes(&self) -> Vec<u8> {
        encode(true, self.0.iter().flat_map(|bucket| bucket.0))
    }

    fn place(&self, key: u64) -> usize {
        bucket(key, self.size()) / BUCKET
    }

    fn bucket(&mut self, key: u64) -> &mut [Entry] {
        let place = self.place(key);
        self.0.get_mut(place).map_or(&mut [], |bucket| &mut bucket.0)
    }
}

impl TableFile {
    /// `None` if it is missing or has no slots.
    pub fn open(path: &Path, options: &OpenOptions) -> Result<Option<Self>, StoreError> {
        let Some(file) = options.open(path).if_present(path)? else { return Ok(None) };
        let mut header = [0; HEADER.len()];
        file.read_at(&mut header, 0).at(path)?;
        match (FileState::of(&file).at(path)?.size as usize / 8).saturating_sub(1) {
            size if header == *HEADER && (size == 0 || size.is_power_of_two() && size >= BUCKET) => {
                Ok((size > 0).then_some(Self { file, size }))
            }
            _ => Err(StoreError::Damaged { path: path.to_owned(), cause: "it is not a whole table".to_owned() }),
        }
    }

    pub fn create(file: File, table: &Table) -> io::Result<Self> {
        file.write_all_at(&table.bytes(), 0).map(|()| Self { file, size: table.size() })
    }

    /// Reads one bucket.
    pub fn get(&self, key: u64) -> io::Result<Mark> {
        let mut slots = [[0; 8]; BUCKET];
        self.file.read_exact_at(slots.as_flattened_mut(), offset(bucket(key, self.size)))?;
        Ok(find(&slots.map(Entry::from_le_bytes), key, Mark::default()))
    }

    /// Adds entries in place. Where there is no file yet, or they outgrow it, returns the table to take its place.
    pub fn merge(own: Option<&Self>, new: impl Iterator<Item = Entry>) -> io::Result<Option<Table>> {
        let Some(Self { file, size }) = own else {
            let mut table = Table::default();
            table.extend(new);
            return Ok(Some(table));
        };
        let (mut slots, mut left_over) = (vec![[0; 8]; PORTION.min(*size)], Vec::new());
        let mut portions = vec![Vec::new(); size / slots.len()];
        new.for_each(|entry| portions[bucket(entry, *size) / PORTION].push(entry));
        for (start, new) in (0..).step_by(PORTION).zip(portions).filter(|(_, new)| !new.is_empty()) {
            file.read_exact_at(slots.as_flattened_mut(), offset(start))?;
            for entry in new {
                let stored = &mut slots.as_chunks_mut::<BUCKET>().0[(bucket(entry, *size) - start) / BUCKET];
                let mut bucket = stored.map(Entry::from_le_bytes);
                match insert(&mut bucket, entry) {
                    true => {}
                    false if *size < TABLE_LIMIT => left_over.push(entry),
                    false => make_way(&mut bucket, entry),
                }
                *stored = bucket.map(Entry::to_le_bytes);
            }
            file.write_all_at(slots.as_flattened(), offset(start))?;
        }
        if left_over.is_empty() {
            return Ok(None);
        }
        let mut bytes = vec![0; size * 8];
        file.read_exact_at(&mut bytes, offset(0))?;
        let buckets = bytes.as_chunks::<8>().0.as_chunks().0.iter();
        let mut table = Table(buckets.map(|slots| Bucket(slots.map(Entry::from_le_bytes))).collect());
        table.extend(left_over);
        Ok(Some(table))
    }
}

/// Fails if the bucket is full of other keys.
fn insert(bucket: &mut [Entry], entry: Entry) -> bool {
    let Some(slots) = bucket.first_chunk_mut::<BUCKET>() else { return false };
    // Stopping at the first slot that fits would be a mispredicted branch.
    let fits = |at: &usize| (slots[*at] == 0) | (tag(slots[*at]) == tag(entry));
    let first = (0..BUCKET).rev().fold(BUCKET, |later, at| std::hint::select_unpredictable(fits(&at), at, later));
    let slot = slots.get_mut(first);
    slot.map(|slot| *slot = pack(entry, unpack(*slot).then(unpack(entry)))).is_some()
}

fn make_way(bucket: &mut [Entry], entry: Entry) {
    let oldest =
        bucket.iter().position(|slot| matches!(unpack(*slot).flags, flags if flags != 0 && flags & !PLENTIFUL == 0));
    bucket[oldest.unwrap_or(0)..].rotate_left(1);
    bucket[BUCKET - 1] = entry;
}

fn offset(slot: usize) -> u64 {
    (HEADER.len() + slot * 8) as u64
}

pub fn encode(with_header: bool, entries: impl Iterator<Item = Entry>) -> Vec<u8> {
    let words: Vec<[u8; 8]> =
        with_header.then_some(*HEADER).into_iter().chain(entries.map(Entry::to_le_bytes)).collect();
    words.into_flattened()
}

pub fn entries(bytes: &[u8]) -> Vec<Entry> {
    bytes.as_chunks().0.iter().copied().map(Entry::from_le_bytes).collect()
}

pub fn find(entries: &[Entry], key: u64, earlier: Mark) -> Mark {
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
    fn a_file_holds_what_memory_does_as_it_grows_and_once_it_is_full() {
        let (mut memory, mut file) = (Table::default(), None);
        for round in 0..12_u64 {
            let numbers = round.pow(3) * 500..(round + 1).pow(3) * 600;
            let mark = Mark { flags: 1 << (round % 5), note: round as u16 };
            let new = Vec::from_iter(numbers.map(|n| pack(n.wrapping_mul(0x9e37_79b9_7f4a_7c15).swap_bytes(), mark)));
            memory.extend(new.iter().copied());
            if let Some(larger) = TableFile::merge(file.as_ref(), new.into_iter()).unwrap() {
                file = Some(TableFile::create(tempfile::tempfile().unwrap(), &larger).unwrap());
            }
        }
        let file = file.unwrap();
        assert_eq!(file.size, TABLE_LIMIT);
        assert!(memory.entries().step_by(7).all(|entry| file.get(entry).unwrap() == unpack(entry)));
    }

    #[test]
    fn a_flood_neither_grows_the_table_nor_pushes_out_what_the_user_said() {
        let mut table = Table::default();
        table.extend((0..100).map(|n| pack(key(n), Mark::flag(Mark::USER))));
        table.extend(
            (100..3_000_000_u64).map(|n| pack(n.wrapping_mul(0x9e37_79b9_7f4a_7c15), Mark::flag(Mark::STRANGER))),
        );
        assert_eq!(table.size(), TABLE_LIMIT);
        assert!((0..100).all(|n| table.get(key(n), Mark::default()).has(Mark::USER)));
    }
}
