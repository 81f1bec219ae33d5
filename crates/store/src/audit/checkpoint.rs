//! Signed statements of where the chain stood.

use std::fs::{self, OpenOptions};
use std::io::Write;

use ed25519_dalek::{Signature, Signer, VerifyingKey};
use serde::{Deserialize, Serialize};

use super::Head;
use crate::StoreError;
use crate::error::At;
use crate::files::{self, Files};
use crate::key::Key;

const FILE: &str = "checkpoints";

/// An Ed25519 signature of `callgate checkpoint 1 SEQ HASH`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The format's version.
    pub v: u32,
    /// The number of the last record.
    pub seq: u64,
    /// Its hash.
    pub hash: String,
    /// The public key, in hex.
    pub key: String,
    /// In hex.
    pub signature: String,
}

impl Checkpoint {
    pub(crate) fn sign(key: &Key, head: &Head) -> Self {
        let key = key.signing_key();
        let hash = String::from_utf8_lossy(&head.hash).into_owned();
        let unsigned =
            Self { v: 1, seq: head.seq, hash, key: hex::encode(key.verifying_key()), signature: String::new() };
        Self { signature: hex::encode(key.sign(unsigned.message().as_bytes()).to_bytes()), ..unsigned }
    }

    pub(super) fn store(&self, files: &Files) -> Result<(), StoreError> {
        let path = files.folder.join(FILE);
        // The newline comes first, so that a write that was cut short spoils no later one.
        let line = format!("\n{}", serde_json::to_string(self)?);
        files::create(&path, OpenOptions::new().append(true))?.write_all(line.as_bytes()).at(&path)
    }

    pub(super) fn stored(files: &Files) -> Result<Vec<Self>, StoreError> {
        let path = files.folder.join(FILE);
        let bytes = fs::read(&path).if_present(&path)?.unwrap_or_default();
        Ok(bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    pub(super) fn is_signed_by(&self, key: &VerifyingKey) -> bool {
        let signature = hex::decode(&self.signature).ok().and_then(|bytes| Signature::from_slice(&bytes).ok());
        signature.is_some_and(|signature| key.verify_strict(self.message().as_bytes(), &signature).is_ok())
    }

    fn message(&self) -> String {
        format!("callgate checkpoint {} {} {}", self.v, self.seq, self.hash)
    }
}
