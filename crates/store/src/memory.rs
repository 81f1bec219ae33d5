//! The store of a dry run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use callgate_core::marks::Mark;

use crate::table::Table;
use crate::transaction::Changes;
use crate::{Document, Shared, locked};

#[derive(Default)]
pub struct Memory {
    /// Held for the length of a transaction.
    pub writer: Mutex<()>,
    documents: Mutex<HashMap<String, Shared>>,
    marks: Mutex<HashMap<String, Table>>,
}

impl Memory {
    pub fn load<T: Document>(&self, name: &str) -> Arc<T> {
        locked(&self.documents).get(name).and_then(|value| Arc::clone(value).downcast().ok()).unwrap_or_default()
    }

    pub fn mark(&self, name: &str, key: u64) -> Mark {
        locked(&self.marks).get(name).map(|table| table.get(key, Mark::default())).unwrap_or_default()
    }

    pub fn apply(&self, changes: Changes) {
        locked(&self.documents).extend(changes.documents.into_iter().map(|saved| (saved.name, saved.value)));
        for (name, entries) in changes.marks {
            locked(&self.marks).entry(name).or_default().extend(entries);
        }
    }
}
