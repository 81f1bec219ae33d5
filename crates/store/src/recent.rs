//! The documents that this process has last read or written, so that one `stat` can show that they still stand.
//!
//! Marks are only written together with a new version of their session, so its journal stands as long as that does.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::error::At;
use crate::marks::Journal;
use crate::snapshot::{self, COMPACT_FROM};
use crate::stat::FileState;
use crate::table::Entry;
use crate::{Document, Shared, StoreError, locked};

/// Documents that are kept with their files open, and bytes of JSON for all.
const OPEN_LIMIT: usize = 128;
const SIZE_LIMIT: usize = 20 << 20;

/// What a document costs however short it is.
const OVERHEAD: usize = 512;

#[derive(Default)]
pub struct Recent(Mutex<Documents>);

#[derive(Default)]
struct Documents {
    known: HashMap<String, Known>,
    size: usize,
}

struct Known {
    file: Option<Arc<File>>,
    state: FileState,
    value: Shared,
    cost: usize,
    journal: Option<Arc<Journal>>,
    /// Counts this process's writes to the journal, so that one that was read before them is not kept.
    marked: u64,
}

impl Recent {
    pub fn load<T: Document>(&self, name: &str, folder: &Path) -> Result<Arc<T>, StoreError> {
        let path = &folder.join(name);
        let state = FileState::at(path);
        // Most documents are missing most of the time, and this finds that out faster than opening them.
        if state.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            return Ok(Arc::default());
        }
        let stands = |known: &&Known| state.as_ref().is_ok_and(|now| *now == known.state);
        let known = locked(&self.0).known.get(name).filter(stands).map(|known| Arc::clone(&known.value));
        if let Some(value) = known.and_then(|value| value.downcast().ok()) {
            return Ok(value);
        }
        let opened = File::options().read(true).append(true).open(path).if_present(path);
        // A state folder that cannot be written can still be read.
        let Ok(opened) = opened else { return snapshot::read(path).map(Arc::new) };
        let Some(file) = opened else { return Ok(Arc::default()) };
        let tail = snapshot::tail(&file).at(path)?;
        let value = Arc::new(snapshot::parse::<T>(&tail, path)?);
        if tail.fragment.is_empty() && tail.state.size > 0 {
            let (file, cost) = (Some(Arc::new(file)), tail.line.len() + OVERHEAD);
            let value = Arc::clone(&value) as Shared;
            locked(&self.0).keep(name, Known { file, state: tail.state, value, cost, journal: None, marked: 0 });
        }
        Ok(value)
    }

    /// Adds a version to a document that is known and short, and returns whether it was. The caller holds the lock, and
    /// `latest` is the version that it has read under it.
    pub fn append(&self, name: &str, folder: &Path, latest: &Shared, line: &[u8], value: Shared) -> io::Result<bool> {
        let is_usable = |known: &&Known| known.state.size <= COMPACT_FROM && Arc::ptr_eq(latest, &known.value);
        let known = locked(&self.0).known.get(name).filter(is_usable).map(|known| (known.file.clone(), known.state));
        let Some((file, state)) = known else { return Ok(false) };
        match &file {
            Some(file) => (&**file).write_all(line)?,
            None => File::options().append(true).open(folder.join(name))?.write_all(line)?,
        }
        let state = state.with_size(state.size + line.len() as u64);
        let mut documents = locked(&self.0);
        let old = documents.known.get_mut(name).filter(|known| Arc::ptr_eq(latest, &known.value));
        let journal = old.and_then(|known| known.journal.take());
        let cost = line.len() + OVERHEAD + journal.as_ref().map_or(0, |journal| size_of_val(&journal.entries[..]));
        documents.keep(name, Known { file, state, value, cost, journal, marked: 0 });
        Ok(true)
    }

    /// The journal of a session's marks.
    pub fn journal(
        &self,
        name: &str,
        read: impl FnOnce() -> Result<Journal, StoreError>,
    ) -> Result<Arc<Journal>, StoreError> {
        let version = match locked(&self.0).known.get(name) {
            Some(Known { journal: Some(journal), .. }) => return Ok(Arc::clone(journal)),
            known => known.map(|known| (Arc::clone(&known.value), known.marked)),
        };
        let (journal, Documents { known, size }) = (Arc::new(read()?), &mut *locked(&self.0));
        if let Some((known, (value, marked))) = known.get_mut(name).zip(version)
            && Arc::ptr_eq(&value, &known.value)
            && marked == known.marked
        {
            known.journal = Some(Arc::clone(&journal));
            known.cost += size_of_val(&journal.entries[..]);
            *size += size_of_val(&journal.entries[..]);
        }
        Ok(journal)
    }

    /// Notes what has been added to a journal, or with `None` that it must be read again.
    pub fn extend_journal(&self, name: &str, entries: Option<&[Entry]>) {
        if let Some(known) = locked(&self.0).known.get_mut(name) {
            known.marked += 1;
            known.journal = known.journal.take().zip(entries).map(|(mut journal, entries)| {
                Arc::make_mut(&mut journal).entries.extend(entries);
                journal
            });
        }
    }
}

impl Documents {
    fn keep(&mut self, name: &str, mut new: Known) {
        if self.size > SIZE_LIMIT {
            *self = Self::default();
        }
        let has_room = self.known.len() < OPEN_LIMIT;
        let old = self.known.get_mut(name);
        new.file = new.file.filter(|_| old.as_ref().map_or(has_room, |old| old.file.is_some()));
        if new.file.is_some() || new.state.born.is_some() {
            self.size += new.cost;
            match old {
                Some(old) => self.size -= std::mem::replace(old, new).cost,
                None => drop(self.known.insert(name.to_owned(), new)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use callgate_core::marks::{Mark, Marks};

    use crate::Store;

    #[test]
    fn each_store_sees_the_marks_of_another_also_once_they_are_in_the_table() {
        let folder = tempfile::tempdir().unwrap();
        let stores = [Store::open(folder.path()).unwrap(), Store::open(folder.path()).unwrap()];
        let key = |number| stores[0].hasher().of_number(number);
        for round in 0..60 {
            let mut transaction = stores[round as usize / 7 % 2].begin().unwrap();
            transaction.load::<u64>("session").unwrap();
            let marks = (round * 100..round * 100 + 100).map(|number| (key(number), Mark::flag(Mark::USER)));
            transaction.save_with_marks("session", round, marks.collect()).unwrap();
            transaction.commit_unrecorded().unwrap();
            for store in &stores {
                store.load::<u64>("session").unwrap();
                let marks = store.marks("session".to_owned());
                assert!((0..=round + 1).all(|at| marks.get(key(at * 100)).has(Mark::USER) == (at <= round)));
            }
        }
    }

    #[test]
    fn a_replaced_document_is_noticed_though_a_backup_links_to_the_old_one() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        let mut transaction = store.begin().unwrap();
        transaction.save("document", 1_u64).unwrap();
        transaction.commit_unrecorded().unwrap();
        assert_eq!(*store.load::<u64>("document").unwrap(), 1);
        std::fs::hard_link(folder.path().join("document"), folder.path().join("backup")).unwrap();
        store.spoil("document").unwrap();
        assert!(store.load::<u64>("document").is_err());
    }

    #[test]
    fn each_store_sees_what_another_saved_also_across_a_compaction() {
        let folder = tempfile::tempdir().unwrap();
        let stores = [Store::open(folder.path()).unwrap(), Store::open(folder.path()).unwrap()];
        for round in 0..400_usize {
            let mut transaction = stores[round / 3 % 2].begin().unwrap();
            transaction.load::<(String, String)>("document").unwrap();
            transaction.save("document", (format!("{round:03}"), "x".repeat(2000))).unwrap();
            transaction.commit_unrecorded().unwrap();
            for store in &stores {
                assert_eq!(store.load::<(String, String)>("document").unwrap().0, format!("{round:03}"));
            }
        }
    }
}
