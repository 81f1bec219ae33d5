//! Where callgate keeps its audit log, sessions, counters and approvals.
//!
//! Any number of processes share one folder, or with the feature `postgres` one database. They read without a lock,
//! and write in a [`Transaction`]. Files are not synced to disk: a record there survives the death of any process, but
//! not always a power cut.

#![forbid(unsafe_code)]

pub mod audit;
mod error;
mod files;
mod key;
mod marks;
mod memory;
#[cfg(feature = "postgres")]
mod postgres;
mod private;
mod recent;
mod snapshot;
mod stat;
mod table;
mod transaction;

use std::any::Any;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use callgate_core::Hasher;
use callgate_core::marks::{Mark, Marks};
pub use error::StoreError;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use transaction::Transaction;

use self::error::At;
use self::files::Files;
use self::key::Key;
use self::marks::FileMarks;
use self::memory::Memory;

/// A value that is stored under a name. One that was never saved is its default.
pub trait Document: Serialize + DeserializeOwned + Default + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Default + Send + Sync + 'static> Document for T {}

/// A document of any type.
type Shared = Arc<dyn Any + Send + Sync>;

/// How long a session's state outlives its last event.
const SESSION_LIFE: std::time::Duration = std::time::Duration::from_secs(30 * 24 * 3600);

/// A state folder, a database, or memory for a dry run.
pub struct Store {
    backend: Backend,
    hasher: Hasher,
}

enum Backend {
    Files(Box<Files>),
    Memory(Box<Memory>),
    #[cfg(feature = "postgres")]
    Postgres(Box<postgres::Database>),
}

/// One session's marks.
pub struct SessionMarks<'s>(MarksIn<'s>);

enum MarksIn<'s> {
    Files(FileMarks<'s>),
    Memory(&'s Memory, String),
    #[cfg(feature = "postgres")]
    Postgres(postgres::StoredMarks<'s>),
}

impl Store {
    /// Opens a state folder, and makes it if it is missing.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let files = Files::open(folder)?;
        Ok(Self { hasher: files.key.hasher(), backend: Backend::Files(files.into()) })
    }

    /// Connects to a database, and makes or migrates its tables. The store's key derives from `secret`; without one
    /// it is kept in the database. This and every later use block, so none may be made from an async task.
    #[cfg(feature = "postgres")]
    pub fn connect(url: &str, secret: Option<&str>) -> Result<Self, StoreError> {
        let database = postgres::Database::connect(url, secret)?;
        Ok(Self { hasher: database.key.hasher(), backend: Backend::Postgres(database.into()) })
    }

    /// A store that writes nothing and keeps no log.
    pub fn in_memory() -> Result<Self, StoreError> {
        Ok(Self { hasher: Key::random()?.hasher(), backend: Backend::Memory(Box::default()) })
    }

    /// Reads one document from a state folder without opening or making it.
    pub fn peek<T: Document>(folder: &Path, name: &str) -> Result<T, StoreError> {
        snapshot::read(&folder.join(name))
    }

    /// Hashes under the store's secret key.
    pub fn hasher(&self) -> Hasher {
        self.hasher
    }

    /// Whether each use waits for the network.
    pub fn is_remote(&self) -> bool {
        !matches!(self.backend, Backend::Files(_) | Backend::Memory(_))
    }

    /// The latest version of a document. To change it, load it through a [`Transaction`].
    pub fn load<T: Document>(&self, name: &str) -> Result<Arc<T>, StoreError> {
        match &self.backend {
            Backend::Files(files) => files.load(name),
            Backend::Memory(memory) => Ok(memory.load(name)),
            #[cfg(feature = "postgres")]
            Backend::Postgres(database) => database.load(name),
        }
    }

    /// Keeps a new session and its marks in this process, where the store is a state folder, until [`Self::end_private`].
    pub fn keep_private(&self, name: &str) {
        if let Backend::Files(files) = &self.backend {
            files.private.begin(name, &files.folder);
        }
    }

    /// Forgets a private session.
    pub fn end_private(&self, name: &str) {
        if let Backend::Files(files) = &self.backend {
            files.private.end(name);
        }
    }

    /// Makes a document in a state folder read as damaged, which takes neither the lock nor any room on the disk.
    pub fn spoil(&self, name: &str) -> Result<(), StoreError> {
        let Backend::Files(files) = &self.backend else { return Ok(()) };
        let path = files.folder.join(name);
        // The file that others have cached must go, and never be missing meanwhile.
        let draft = path.with_extension("spoiled");
        files::create(&draft, std::fs::File::options().write(true))?.set_len(1).at(&draft)?;
        std::fs::rename(&draft, &path).at(&path)
    }

    /// The marks of a session whose document has just been loaded.
    pub fn marks(&self, name: String) -> SessionMarks<'_> {
        SessionMarks(match &self.backend {
            Backend::Files(files) => MarksIn::Files(FileMarks::new(files, name)),
            Backend::Memory(memory) => MarksIn::Memory(memory, name),
            #[cfg(feature = "postgres")]
            Backend::Postgres(database) => MarksIn::Postgres(postgres::StoredMarks::new(database, name)),
        })
    }

    /// The audit log, unless this is a dry run.
    pub fn log(&self) -> Option<&dyn audit::Log> {
        match &self.backend {
            Backend::Files(files) => Some(&**files),
            Backend::Memory(_) => None,
            #[cfg(feature = "postgres")]
            Backend::Postgres(database) => Some(&**database),
        }
    }
}

impl SessionMarks<'_> {
    /// The error that a look-up met, in which case it answered that nothing is remembered.
    pub fn check(&self) -> Result<(), StoreError> {
        match &self.0 {
            MarksIn::Files(marks) => marks.check(),
            MarksIn::Memory(..) => Ok(()),
            #[cfg(feature = "postgres")]
            MarksIn::Postgres(marks) => marks.check(),
        }
    }
}

impl Marks for SessionMarks<'_> {
    fn get(&self, key: u64) -> Mark {
        match &self.0 {
            MarksIn::Files(marks) => marks.get(key),
            MarksIn::Memory(memory, name) => memory.mark(name, key),
            #[cfg(feature = "postgres")]
            MarksIn::Postgres(marks) => marks.get(key),
        }
    }
}

/// Locks a mutex. An inspector that panics poisons the lock around it, but leaves the data whole.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
