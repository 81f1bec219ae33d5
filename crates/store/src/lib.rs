//! Where callgate keeps its audit log, sessions, counters and approvals.
//!
//! Any number of processes share one folder. They read without a lock, and write in a [`Transaction`], which holds
//! one. Nothing is synced to disk: a record survives the death of any process, but not always a power cut.

#![forbid(unsafe_code)]

pub mod audit;
mod error;
mod files;
mod key;
mod marks;
mod recent;
mod snapshot;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use callgate_core::Hasher;
use callgate_core::marks::{Mark, Marks};
pub use error::StoreError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::audit::Record;
use self::files::Files;
use self::key::Key;
use self::marks::{FileMarks, Table};
use self::recent::{Recent, Shared};

/// A value that is stored under a name. One that was never saved is its default.
pub trait Document: Serialize + DeserializeOwned + Default + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Default + Send + Sync + 'static> Document for T {}

/// A state folder, or memory for a dry run.
pub struct Store {
    backend: Backend,
    hasher: Hasher,
    recent: Recent,
    /// Keeps this process's threads apart; they would share one file lock.
    writer: Mutex<()>,
}

enum Backend {
    Files(Files),
    Memory(Mutex<Memory>),
}

#[derive(Default)]
struct Memory {
    documents: HashMap<String, Shared>,
    marks: HashMap<String, Table>,
}

/// Exclusive access to the store. What it saves takes effect on [`Self::commit`].
pub struct Transaction<'s> {
    store: &'s Store,
    lock: Option<files::Lock<'s>>,
    changes: Vec<Change>,
    _writer: MutexGuard<'s, ()>,
}

enum Change {
    Line(String, Vec<u8>, Shared),
    Value(String, Shared),
    Marks(String, Vec<(u64, Mark)>),
}

/// One session's marks.
pub struct SessionMarks<'s>(MarksIn<'s>);

enum MarksIn<'s> {
    Files(FileMarks),
    Memory(&'s Mutex<Memory>, String),
}

impl Store {
    /// Opens a state folder, and makes it if it is missing.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let files = Files::open(folder)?;
        Ok(Self {
            hasher: files.key.hasher(),
            backend: Backend::Files(files),
            recent: Recent::default(),
            writer: Mutex::default(),
        })
    }

    /// A store that writes nothing and keeps no log.
    pub fn in_memory() -> Result<Self, StoreError> {
        Ok(Self {
            hasher: Key::random()?.hasher(),
            backend: Backend::Memory(Mutex::default()),
            recent: Recent::default(),
            writer: Mutex::default(),
        })
    }

    /// Reads one document from a state folder without opening or making it.
    pub fn peek<T: Document>(folder: &Path, name: &str) -> Result<T, StoreError> {
        snapshot::read(&folder.join(name))
    }

    /// Hashes under the store's secret key.
    pub fn hasher(&self) -> Hasher {
        self.hasher
    }

    /// The latest version of a document.
    pub fn load<T: Document>(&self, name: &str) -> Result<Arc<T>, StoreError> {
        match &self.backend {
            Backend::Files(files) => self.recent.load(name, &files.folder.join(name)),
            Backend::Memory(memory) => Ok(locked(memory)
                .documents
                .get(name)
                .and_then(|value| Arc::clone(value).downcast().ok())
                .unwrap_or_default()),
        }
    }

    /// The marks that are stored under a name.
    pub fn marks(&self, name: &str) -> SessionMarks<'_> {
        SessionMarks(match &self.backend {
            Backend::Files(files) => MarksIn::Files(FileMarks::new(files.folder.join(name))),
            Backend::Memory(memory) => MarksIn::Memory(memory, name.to_owned()),
        })
    }

    /// The audit log, unless this is a dry run.
    pub fn log(&self) -> Option<audit::Log<'_>> {
        match &self.backend {
            Backend::Files(files) => Some(audit::Log::new(self, files)),
            Backend::Memory(_) => None,
        }
    }

    /// Waits for exclusive access.
    pub fn begin(&self) -> Result<Transaction<'_>, StoreError> {
        let writer = locked(&self.writer);
        let lock = if let Backend::Files(files) = &self.backend { Some(files.lock()?) } else { None };
        Ok(Transaction { store: self, lock, changes: Vec::new(), _writer: writer })
    }
}

impl Transaction<'_> {
    /// Replaces a document.
    pub fn save<T: Document>(&mut self, name: &str, document: T) -> Result<(), StoreError> {
        self.changes.push(match self.lock {
            Some(_) => Change::Line(name.to_owned(), snapshot::line(&document)?, Arc::new(document)),
            None => Change::Value(name.to_owned(), Arc::new(document)),
        });
        Ok(())
    }

    /// Adds to the marks that are stored under a name.
    pub fn remember(&mut self, name: &str, marks: Vec<(u64, Mark)>) {
        self.changes.extend((!marks.is_empty()).then(|| Change::Marks(name.to_owned(), marks)));
    }

    /// Appends the record, then applies the changes. If the record cannot be written, nothing changes.
    pub fn commit<'r>(self, record: impl FnOnce() -> Record<'r>) -> Result<(), StoreError> {
        if let Some(lock) = &self.lock {
            audit::append(lock, &record())?;
        }
        self.commit_unrecorded()
    }

    /// Applies changes that are no decision and no one's act, such as a cache's.
    pub fn commit_unrecorded(self) -> Result<(), StoreError> {
        for change in self.changes {
            match (change, &self.store.backend) {
                (Change::Line(name, line, value), Backend::Files(files)) => {
                    if !self.store.recent.append(&name, &files.folder.join(&name), &line, value)? {
                        files.save(&name, &line)?;
                    }
                }
                (Change::Marks(name, marks), Backend::Files(files)) => marks::append(&files.folder.join(name), &marks)?,
                (Change::Value(name, value), Backend::Memory(memory)) => {
                    drop(locked(memory).documents.insert(name, value))
                }
                (Change::Marks(name, marks), Backend::Memory(memory)) => {
                    locked(memory).marks.entry(name).or_default().extend(marks)
                }
                (Change::Line(..), Backend::Memory(_)) | (Change::Value(..), Backend::Files(_)) => {}
            }
        }
        Ok(())
    }
}

impl SessionMarks<'_> {
    /// The error that a look-up met, in which case it answered that nothing is remembered.
    pub fn into_result(self) -> Result<(), StoreError> {
        if let MarksIn::Files(marks) = self.0 { marks.into_result() } else { Ok(()) }
    }
}

impl Marks for SessionMarks<'_> {
    fn get(&self, key: u64) -> Mark {
        match &self.0 {
            MarksIn::Files(marks) => marks.get(key),
            MarksIn::Memory(memory, name) => {
                locked(memory).marks.get(name).map(|table| table.get(key)).unwrap_or_default()
            }
        }
    }
}

/// An inspector that panics poisons the lock around it, but leaves the data whole.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
