//! The audit log: JSON lines in `audit/`, each of which holds the hash of the one before.
//!
//! The chain shows an edit, a removal or a swap. The `head` file, sealed at every append, shows a cut tail. Signed
//! checkpoints let a copy that is kept elsewhere show what someone who holds the key could otherwise redo.

mod checkpoint;
mod head;
mod line;
mod reader;
mod record;
mod verify;
mod writer;

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

pub use checkpoint::Checkpoint;
pub(crate) use head::Head;
pub use reader::{Backwards, Follower};
pub use record::{Outcome, Record};
pub use verify::{Damage, Verification};
pub(crate) use writer::append;

use crate::error::At;
use crate::files::Files;
use crate::{Store, StoreError};

/// The file that is being appended to. Older ones are named for their last record, and so sort before it.
const CURRENT: &str = "current.jsonl";

/// A store's audit log.
pub struct Log<'s> {
    store: &'s Store,
    files: &'s Files,
}

impl<'s> Log<'s> {
    pub(crate) fn new(store: &'s Store, files: &'s Files) -> Self {
        Self { store, files }
    }

    /// Its files, oldest first.
    pub fn segments(&self) -> Result<Vec<PathBuf>, StoreError> {
        let folder = self.files.folder.join("audit");
        let entries = fs::read_dir(&folder).if_present(&folder)?.into_iter().flatten();
        let mut paths =
            entries.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>().at(&folder)?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        paths.sort();
        Ok(paths)
    }

    /// Deletes the full files that were last written before `time`, and records that. Returns how many there were.
    pub fn prune(&self, time: SystemTime) -> Result<usize, StoreError> {
        let transaction = self.store.begin()?;
        let mut old = Vec::new();
        for path in self.segments()? {
            let last = path.file_stem().and_then(|stem| stem.to_str()?.parse::<u64>().ok());
            let modified = fs::metadata(&path).and_then(|file| file.modified()).at(&path)?;
            let Some(last) = last.filter(|_| modified < time) else { break };
            old.push((last, path));
        }
        let Some((through, _)) = old.last() else { return Ok(0) };
        transaction.commit(|| Record {
            through: Some(*through),
            ..Record::note("prune", format!("records up to {through} were deleted"))
        })?;
        old.iter().try_for_each(|(_, path)| fs::remove_file(path).at(path))?;
        Ok(old.len())
    }
}
