//! Sessions that end with their process and that no other can name. Nobody would read their files, so they stay in
//! memory, but for marks that have outgrown it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use callgate_core::marks::Mark;

use crate::error::At;
use crate::marks::{self, Entry, Table};
use crate::{Shared, StoreError, files, locked};

/// The size of the table in memory, 512 KiB, from which its marks move to the file.
const SLOT_LIMIT: usize = 1 << 16;

/// By the names of their documents.
#[derive(Default)]
pub struct PrivateSessions(Mutex<HashMap<String, Arc<Mutex<Private>>>>);

pub struct Private {
    pub document: Option<Shared>,
    latest: Table,
    /// A table without a name, so that it goes however the process ends, and its size.
    older: Option<(File, usize)>,
    /// The name that it has while it is made.
    path: PathBuf,
}

impl PrivateSessions {
    pub fn begin(&self, name: &str, folder: &Path) {
        let path = folder.join(name).with_extension("table");
        let session = Private { document: None, latest: Table::default(), older: None, path };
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
        let older = self.older.as_ref().map(|(file, size)| marks::look_up(file, *size, key));
        Ok(self.latest.get(key, older.transpose().at(&self.path)?.unwrap_or_default()))
    }

    pub fn extend(&mut self, entries: &[Entry]) -> Result<(), StoreError> {
        let mut entries = entries.iter().copied();
        let Some(left_over) = entries.find(|entry| !self.latest.insert_within(*entry, SLOT_LIMIT)) else {
            return Ok(());
        };
        let mut table = match &self.older {
            Some((file, size)) => Table::read(file, *size).at(&self.path)?,
            None => Table::default(),
        };
        table.extend(self.latest.entries().chain([left_over]).chain(entries));
        // A new file, so that a full disk leaves the old one whole.
        let mut file = files::create(&self.path, File::options().read(true).write(true).truncate(true))?;
        fs::remove_file(&self.path).and_then(|()| file.write_all(&table.bytes())).at(&self.path)?;
        self.older = Some((file, table.slots().len()));
        self.latest.clear();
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
