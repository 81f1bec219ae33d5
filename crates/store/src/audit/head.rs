//! The end of the chain, kept outside the log and sealed with the store's key.

use std::os::unix::fs::FileExt;

use super::Checkpoint;
use super::line::{self, Hash, ORIGIN};
use crate::StoreError;
use crate::error::At;
use crate::files::Files;
use crate::key::Key;

/// Records between signed checkpoints. Signing costs more than all the rest of an append.
const CHECKPOINT_EVERY: u64 = 256;

/// The file is always this long and is rewritten in place, which works on a full disk too.
pub type Sealed = [u8; 256];

#[derive(Clone, Copy)]
pub struct Head {
    pub seq: u64,
    pub hash: Hash,
    /// The length of the current file after that record.
    pub size: u64,
    /// Events since then that could not be recorded.
    pub lost: u64,
}

impl Default for Head {
    fn default() -> Self {
        Self { seq: 0, hash: ORIGIN, size: 0, lost: 0 }
    }
}

impl Head {
    /// The bytes of the file. The caller holds the lock.
    pub fn read(files: &Files) -> Result<Sealed, StoreError> {
        let mut bytes = [b' '; _];
        files.head.read_at(&mut bytes, 0).at(&files.folder)?;
        Ok(bytes)
    }

    /// Adds a record's line to `lines` and moves on to it. Returns a checkpoint if one is due.
    pub fn extend(&mut self, fields: &[u8], lines: &mut Vec<u8>, key: &Key) -> Option<Checkpoint> {
        self.seq += 1;
        self.hash = line::encode(fields, self.seq, &self.hash, lines);
        (self.seq % CHECKPOINT_EVERY == 1).then(|| Checkpoint::sign(key, self))
    }

    /// `None` if the seal is broken.
    pub fn unseal(bytes: &[u8], key: &Key) -> Option<Self> {
        let (text, seal) = str::from_utf8(bytes.trim_ascii_end()).ok()?.rsplit_once(' ')?;
        let mut fields =
            text.strip_prefix("v1 ").filter(|_| seal == hex::encode(key.seal(text.as_bytes())))?.split(' ');
        let hash = fields.next()?.as_bytes().try_into().ok()?;
        let mut number = || fields.next()?.parse().ok();
        Some(Self { hash, seq: number()?, size: number()?, lost: number()? })
    }

    pub fn seal(&self, key: &Key) -> Sealed {
        let text = format!("v1 {} {} {} {}", String::from_utf8_lossy(&self.hash), self.seq, self.size, self.lost);
        let mut sealed = [b' '; 256];
        sealed[..text.len()].copy_from_slice(text.as_bytes());
        // The lengths fit, so this cannot fail.
        let _ = hex::encode_to_slice(key.seal(text.as_bytes()), &mut sealed[text.len() + 1..][..64]);
        sealed[255] = b'\n';
        sealed
    }

    /// The caller holds the lock.
    pub fn write(&self, files: &Files) -> Result<Sealed, StoreError> {
        let sealed = self.seal(&files.key);
        files.head.write_all_at(&sealed, 0).at(&files.folder).map(|()| sealed)
    }
}
