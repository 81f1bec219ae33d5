//! A session's marks, at a cost that does not grow with the session.
//!
//! New marks go to the end of a short journal. When that is full it is folded into a hash table of bounded size, in
//! which a look-up reads one bucket.

use std::cell::{OnceCell, RefCell};
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};

use callgate_core::marks::Mark;

use crate::error::At;
use crate::files::{self, Files};
use crate::private::Private;
use crate::stat::FileState;
use crate::table::{Entry, HEADER, TableFile, encode, entries, find};
use crate::{StoreError, locked};

/// Entries in the journal. Beside a large table, which takes longer to go through, it holds more.
const JOURNAL_LIMIT: usize = 2048;
const LONG_JOURNAL_LIMIT: usize = 8192;
const LARGE_TABLE: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct Journal {
    pub entries: Vec<Entry>,
    has_table: bool,
}

type Opened = (Arc<Journal>, Option<TableFile>);

/// Opened at the first look-up, which most events never make.
pub struct FileMarks<'f> {
    files: &'f Files,
    name: String,
    private: Option<Arc<Mutex<Private>>>,
    opened: OnceCell<Opened>,
    error: RefCell<Option<StoreError>>,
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
        let older = table.as_ref().map(|table| self.noting(table.get(key).at(&self.files.folder)));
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
        let table = journal.has_table.then(|| TableFile::open(&path("table"), File::options().read(true)));
        Ok((journal, table.transpose()?.flatten()))
    }

    fn noting<T: Default>(&self, result: Result<T, StoreError>) -> T {
        result.map_err(|error| self.error.replace(Some(error))).unwrap_or_default()
    }
}

/// Adds marks, and returns whether they only went to the end of the journal. The caller holds the lock.
pub fn append(session: &Path, marks: &[Entry]) -> Result<bool, StoreError> {
    let path = session.with_extension("marks");
    let mut journal = files::create(&path, OpenOptions::new().append(true))?;
    let size = FileState::of(&journal).at(&path)?.size as usize;
    let (new, count, table_path) = (marks.iter().copied(), size / 8 + marks.len(), session.with_extension("table"));
    let has_large_table = || FileState::at(&table_path).is_ok_and(|table| table.size > LARGE_TABLE);
    if size.is_multiple_of(8) && (count <= JOURNAL_LIMIT || (count <= LONG_JOURNAL_LIMIT && has_large_table())) {
        return journal.write_all(&encode(size == 0, new)).at(&path).map(|()| true);
    }
    let table = TableFile::open(&table_path, File::options().read(true).write(true))?;
    if let Some(larger) = TableFile::merge(table.as_ref(), read(&path)?.into_iter().chain(new)).at(&table_path)? {
        files::replace(&table_path, &larger.bytes())?;
    }
    journal.set_len(HEADER.len().min(size / 8 * 8) as u64).at(&path).map(|()| false)
}

fn read(path: &Path) -> Result<Vec<Entry>, StoreError> {
    let bytes = fs::read(path).if_present(path)?.unwrap_or_default();
    match bytes.split_first_chunk() {
        Some((header, rest)) if header == HEADER => Ok(entries(rest)),
        Some(_) => Err(StoreError::Damaged { path: path.to_owned(), cause: "its header is unknown".to_owned() }),
        None => Ok(Vec::new()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::pack;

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
}
