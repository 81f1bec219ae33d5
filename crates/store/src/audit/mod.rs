//! The audit log: JSON lines, each of which holds the hash of the one before.
//!
//! The chain shows an edit, a removal or a swap. Its head, sealed at every append, shows a cut tail. Signed
//! checkpoints let a copy that is kept elsewhere show what someone who holds the key could otherwise redo.

mod checkpoint;
mod folder;
mod head;
pub(crate) mod line;
mod reader;
mod record;
mod verify;
mod writer;

use std::time::SystemTime;

pub use checkpoint::Checkpoint;
pub(crate) use head::Head;
pub use record::{Outcome, Record};
#[cfg(feature = "postgres")]
pub(crate) use verify::Walk;
pub use verify::{Damage, Verification};
pub(crate) use writer::{Appender, append};

use crate::StoreError;

pub(crate) const HEAD_BROKEN: &str =
    "the log's sealed head was missing or changed, so records before this one may be gone";

/// Lines of the log, without their newlines.
pub type Lines<'l> = Box<dyn Iterator<Item = Result<Vec<u8>, StoreError>> + 'l>;

/// Each call returns the lines that have been added since the one before.
pub type Follower<'l> = Box<dyn FnMut() -> Result<Vec<Vec<u8>>, StoreError> + 'l>;

/// A store's audit log.
pub trait Log {
    /// Reads from the newest line to the oldest, starting below the record with the number `before`.
    fn backwards(&self, before: Option<u64>) -> Result<Lines<'_>, StoreError>;

    /// Reads from the oldest line to the newest.
    fn forwards(&self) -> Result<Lines<'_>, StoreError>;

    /// Starts to follow the log at its present end.
    fn follow(&self) -> Result<Follower<'_>, StoreError>;

    /// Signs the present end of the chain, for keeping somewhere else.
    fn checkpoint(&self) -> Result<Checkpoint, StoreError>;

    /// Checks the whole log, also against checkpoints that were kept elsewhere. `progress` gets how much is done, and
    /// the total.
    fn verify(&self, kept: &[Checkpoint], progress: &mut dyn FnMut(u64, u64)) -> Result<Verification, StoreError>;

    /// Deletes records from before `time`, and records that. Returns the number of the last one deleted, if any was.
    fn prune(&self, time: SystemTime) -> Result<Option<u64>, StoreError>;
}
