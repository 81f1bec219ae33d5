//! The store's secret, and the keys that derive from it.

use callgate_core::Hasher;
use ed25519_dalek::SigningKey;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::StoreError;

pub struct Key(pub [u8; 32]);

impl Key {
    pub fn random() -> Result<Self, StoreError> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(StoreError::Random)?;
        Ok(Self(bytes))
    }

    pub fn hasher(&self) -> Hasher {
        Hasher::new(self.seal(b"hashes").first_chunk().unwrap_or(&[0; 16]))
    }

    pub fn signing_key(&self) -> SigningKey {
        SigningKey::from_bytes(&self.seal(b"checkpoints"))
    }

    /// HMAC-SHA-256.
    pub fn seal(&self, message: &[u8]) -> [u8; 32] {
        // HMAC pads a key with zeros to the hash's block.
        let mut block = [0; 64];
        block[..32].copy_from_slice(&self.0);
        Hmac::<Sha256>::new(&block.into()).chain_update(message).finalize().into_bytes().into()
    }
}
