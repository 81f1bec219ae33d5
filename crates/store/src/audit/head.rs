//! The end of the chain, kept outside the log and sealed with the store's key.

use std::os::unix::fs::FileExt;

use super::line::{Hash, ORIGIN};
use crate::StoreError;
use crate::error::At;
use crate::files::Lock;

/// The file is always this long and is rewritten in place, which works on a full disk too.
const SIZE: usize = 256;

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
    /// `None` if the file is empty or its seal is broken.
    pub fn read(Lock(files): &Lock) -> Result<Option<Self>, StoreError> {
        let mut bytes = [0; SIZE];
        let length = files.head.read_at(&mut bytes, 0).at(&files.folder)?;
        let parse = || {
            let (text, seal) = str::from_utf8(&bytes[..length]).ok()?.trim_end().rsplit_once(' ')?;
            let mut fields =
                text.strip_prefix("v1 ").filter(|_| seal == hex::encode(files.key.seal(text.as_bytes())))?.split(' ');
            let hash = fields.next()?.as_bytes().try_into().ok()?;
            let mut number = || fields.next()?.parse().ok();
            Some(Self { hash, seq: number()?, size: number()?, lost: number()? })
        };
        Ok(parse())
    }

    pub fn write(&self, Lock(files): &Lock) -> Result<(), StoreError> {
        let text = format!("v1 {} {} {} {}", String::from_utf8_lossy(&self.hash), self.seq, self.size, self.lost);
        let mut sealed = format!("{text} {}", hex::encode(files.key.seal(text.as_bytes()))).into_bytes();
        sealed.resize(SIZE - 1, b' ');
        sealed.push(b'\n');
        files.head.write_all_at(&sealed, 0).at(&files.folder)
    }
}
