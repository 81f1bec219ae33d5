//! Sessions that a door makes up for itself, and that end with it.

use std::sync::Arc;

use callgate_store::Store;

use crate::Gate;
use crate::case::session_document;

/// Keeps a session's state in this process until it is dropped. Its events are recorded, counted and stopped as any.
pub struct PrivateSession {
    store: Arc<Store>,
    document: String,
}

impl Gate {
    /// For a new session whose id no other process will send. It saves writing the session at each event.
    pub fn private_session(&self, id: &str) -> PrivateSession {
        let document = session_document(&self.store, id);
        self.store.keep_private(&document);
        PrivateSession { store: Arc::clone(&self.store), document }
    }
}

impl Drop for PrivateSession {
    fn drop(&mut self) {
        self.store.end_private(&self.document);
    }
}
