//! Sessions that end with their process and that no other can name. Nobody would read their files, so they stay in
//! memory, but for marks that have outgrown it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use callgate_core::marks::Mark;

use crate::error::At;
use crate::table::{self, Entry, Table, TableFile};
use crate::{Shared, StoreError, files, locked};

/// The table in memory has 512 KiB at most. Once this many marks have found their buckets full, all move to the file.
const SLOT_LIMIT: usize = 1 << 16;
const OVERFLOW_LIMIT: usize = 2048;

/// By the names of their documents.
#[derive(Default)]
pub struct PrivateSessions(Mutex<BTreeMap<String, Arc<Mutex<Private>>>>);

pub struct Private {
    pub document: Option<Shared>,
    latest: Table,
    overflow: Vec<Entry>,
    /// It has no name, so that it goes however the process ends.
    older: Option<TableFile>,
    /// The name that it has while it is made.
    path: PathBuf,
}

impl PrivateSessions {
    pub fn begin(&self, name: &str, folder: &Path) {
        let path = folder.join(name).with_extension("table");
        let session = Private { document: None, latest: Table::default(), overflow: Vec::new(), older: None, path };
        locked(&self.0).insert(name.to_owned(), Arc::new(Mutex::new(session)));
    }

    pub fn end(&self, name: &str) {
        locked(&self.0).remove(name);
    }

    pub fn get(&self, name: &str) -> Option<Arc<Mutex<Private>>> {
        locked(&self.0).get(name).cloned()
    }
}

impl Private {
    pub fn mark(&self, key: u64) -> Result<Mark, StoreError> {
        let older = self.older.as_ref().map(|older| older.get(key)).transpose().at(&self.path)?;
        Ok(table::find(&self.overflow, key, self.latest.get(key, older.unwrap_or_default())))
    }

    pub fn extend(&mut self, entries: &[Entry]) -> Result<(), StoreError> {
        self.latest.fetch(entries);
        self.overflow.extend(entries.iter().filter(|entry| !self.latest.insert_within(**entry, SLOT_LIMIT)));
        if self.overflow.len() <= OVERFLOW_LIMIT {
            return Ok(());
        }
        let moved = self.latest.entries().chain(self.overflow.iter().copied());
        if let Some(larger) = TableFile::merge(self.older.as_ref(), moved).at(&self.path)? {
            let file = files::create(&self.path, File::options().read(true).write(true).truncate(true))?;
            self.older =
                Some(fs::remove_file(&self.path).and_then(|()| TableFile::create(file, &larger)).at(&self.path)?);
        }
        self.latest.clear();
        self.overflow = Vec::new();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use callgate_core::marks::{Mark, Marks};

    use crate::Store;

    #[test]
    fn a_private_session_remembers_all_that_a_stored_one_does_and_leaves_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        let key = |number| store.hasher().of_number(number);
        store.keep_private("private/session");
        for (round, name) in (0..30).flat_map(|round| [(round, "private/session"), (round, "stored")]) {
            let mut transaction = store.begin().unwrap();
            assert_eq!(*transaction.load::<u64>(name).unwrap(), round);
            let mark = Mark { flags: 1 << (round % 3), note: round as u16 };
            let marks = (round * 3000..round * 3000 + 8000).chain(0..10).map(|number| (key(number), mark));
            transaction.save_with_marks(name, round + 1, marks.collect()).unwrap();
            transaction.commit_unrecorded().unwrap();
        }
        let [private, stored] = ["private/session", "stored"].map(|name| store.marks(name.to_owned()));
        assert!((0..100_000).all(|number| private.get(key(number)) == stored.get(key(number))));
        assert_ne!(private.get(key(20)), Mark::default());
        assert_eq!(std::fs::read_dir(folder.path().join("private")).unwrap().count(), 0);
        store.end_private("private/session");
        assert_eq!(*store.load::<u64>("private/session").unwrap(), 0);
    }
}
