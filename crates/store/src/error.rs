use std::io;
use std::path::{Path, PathBuf};

/// Why the store cannot be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message covers its fields")]
pub enum StoreError {
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("{} is damaged ({cause}); move it away to start afresh", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{} is in format {version}, which needs a newer callgate", path.display())]
    Newer { path: PathBuf, version: u32 },
    #[error("another process has held the lock on {} for too long", .0.display())]
    Locked(PathBuf),
    #[error("cannot use the database: {0}")]
    Database(String),
    #[error("cannot encode a record: {0}")]
    Encode(#[from] serde_json::Error),
    #[error("the system gives no random bytes: {0}")]
    Random(getrandom::Error),
}

impl StoreError {
    /// Whether the disk or the user's quota is full.
    pub fn is_disk_full(&self) -> bool {
        matches!(self, Self::Io { source, .. } if matches!(source.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded))
    }
}

/// Says which path an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, StoreError>;

    /// The same, with a missing file as `None`.
    fn if_present(self, path: &Path) -> Result<Option<T>, StoreError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|source| StoreError::Io { path: path.to_owned(), source })
    }

    fn if_present(self, path: &Path) -> Result<Option<T>, StoreError> {
        match self {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.at(path).map(Some),
        }
    }
}
