//! Changes that take effect together.

use std::sync::{Arc, MutexGuard};

use callgate_core::marks::Mark;

use crate::audit::{self, Record};
use crate::memory::Memory;
use crate::table::{self, Entry};
use crate::{Backend, Document, Shared, Store, StoreError, files, locked, snapshot};

/// Exclusive access to the documents that it loads. What it saves takes effect on [`Self::commit`].
///
/// Files have one lock for everything. A database locks each document as it is loaded, so every transaction loads in
/// the same order: a session, its counters by name, the approvals.
pub struct Transaction<'s> {
    access: Access<'s>,
    changes: Changes,
}

enum Access<'s> {
    Files(files::Lock<'s>),
    Memory(&'s Memory, MutexGuard<'s, ()>),
    #[cfg(feature = "postgres")]
    Postgres(Box<crate::postgres::Transaction<'s>>),
}

#[derive(Default)]
pub struct Changes {
    /// The versions that were the latest when they were loaded.
    pub loaded: Vec<(String, Shared)>,
    pub documents: Vec<Saved>,
    pub marks: Vec<(String, Vec<Entry>)>,
}

pub struct Saved {
    pub name: String,
    /// `None` for a document that stays in memory.
    pub line: Option<Vec<u8>>,
    pub value: Shared,
}

impl Store {
    /// Starts a transaction.
    pub fn begin(&self) -> Result<Transaction<'_>, StoreError> {
        let access = match &self.backend {
            Backend::Files(files) => Access::Files(files.lock()?),
            Backend::Memory(memory) => Access::Memory(memory, locked(&memory.writer)),
            #[cfg(feature = "postgres")]
            Backend::Postgres(database) => Access::Postgres(database.begin().into()),
        };
        Ok(Transaction { access, changes: Changes::default() })
    }
}

impl Transaction<'_> {
    /// The latest version of a document, which nobody else changes until this transaction ends.
    pub fn load<T: Document>(&mut self, name: &str) -> Result<Arc<T>, StoreError> {
        let Changes { documents, loaded, .. } = &mut self.changes;
        let mut own = documents
            .iter()
            .map(|saved| (&saved.name, &saved.value))
            .chain(loaded.iter().map(|(name, value)| (name, value)));
        if let Some(value) = own.find(|(own, _)| *own == name).and_then(|(_, value)| Arc::clone(value).downcast().ok())
        {
            return Ok(value);
        }
        let value: Arc<T> = match &mut self.access {
            Access::Files(lock) => lock.files.load(name)?,
            Access::Memory(memory, _) => return Ok(memory.load(name)),
            #[cfg(feature = "postgres")]
            Access::Postgres(transaction) => transaction.load(name)?,
        };
        loaded.push((name.to_owned(), Arc::clone(&value) as Shared));
        Ok(value)
    }

    /// Replaces a document.
    pub fn save<T: Document>(&mut self, name: &str, document: T) -> Result<(), StoreError> {
        let line = match &self.access {
            Access::Memory(..) => None,
            Access::Files(lock) if lock.files.private.get(name).is_some() => None,
            _ => Some(snapshot::line(&document)?),
        };
        self.changes.documents.retain(|saved| saved.name != name);
        self.changes.documents.push(Saved { name: name.to_owned(), line, value: Arc::new(document) });
        Ok(())
    }

    /// Replaces a session that this transaction has loaded, and adds to its marks.
    pub fn save_with_marks<T: Document>(
        &mut self,
        name: &str,
        session: T,
        marks: Vec<(u64, Mark)>,
    ) -> Result<(), StoreError> {
        if !marks.is_empty() {
            let entries = marks.into_iter().map(|(key, mark)| table::pack(key, mark));
            self.changes.marks.push((name.to_owned(), entries.collect()));
        }
        self.save(name, session)
    }

    /// Appends the records, then applies the changes. If the records cannot be written, nothing changes.
    pub fn commit<'r>(mut self, records: impl IntoIterator<Item = Record<'r>>) -> Result<(), StoreError> {
        let fields = || records.into_iter().map(|record| audit::line::fields(&record)).collect::<Result<Vec<_>, _>>();
        match &mut self.access {
            Access::Files(lock) => audit::append(lock, &fields()?)?,
            Access::Memory(..) => {}
            #[cfg(feature = "postgres")]
            Access::Postgres(transaction) => transaction.records = fields()?,
        }
        self.commit_unrecorded()
    }

    /// Applies changes that are no decision and no one's act, such as a cache's.
    pub fn commit_unrecorded(self) -> Result<(), StoreError> {
        match self.access {
            Access::Files(lock) => lock.apply(self.changes)?,
            Access::Memory(memory, _held) => memory.apply(self.changes),
            #[cfg(feature = "postgres")]
            Access::Postgres(transaction) => transaction.commit(&self.changes)?,
        }
        Ok(())
    }
}
