//! The documents that this process has last read or written, so that one `stat` can show that they still stand.
//!
//! A document's file only grows or is replaced, so the same file at the same size has the same content. An inode's
//! number may be used again, which its time of birth shows, or which holding it open prevents.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use crate::error::At;
use crate::snapshot::{self, COMPACT_FROM};
use crate::{Document, Shared, StoreError, locked};

/// Documents that are kept with their files open, and bytes of JSON for all.
const OPEN_LIMIT: usize = 128;
const SIZE_LIMIT: usize = 20 << 20;

/// What a document costs however short it is.
const OVERHEAD: usize = 512;

#[derive(Default)]
pub struct Recent(Mutex<Documents>);

#[derive(Default)]
struct Documents {
    known: HashMap<String, Known>,
    size: usize,
}

struct Known {
    file: Option<Arc<File>>,
    state: FileState,
    value: Shared,
    cost: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct FileState {
    inode: u64,
    born: Option<SystemTime>,
    pub size: u64,
}

impl FileState {
    pub fn of(file: &Metadata) -> Self {
        Self { inode: file.ino(), born: file.created().ok(), size: file.len() }
    }

    pub fn with_size(self, size: u64) -> Self {
        Self { size, ..self }
    }

    pub fn stands_at(self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|file| Self::of(&file) == self)
    }
}

impl Recent {
    pub fn load<T: Document>(&self, name: &str, folder: &Path) -> Result<Arc<T>, StoreError> {
        let path = &folder.join(name);
        let known = locked(&self.0).known.get(name).map(|known| (known.state, Arc::clone(&known.value)));
        if let Some(value) =
            known.filter(|(state, _)| state.stands_at(path)).and_then(|(_, value)| value.downcast().ok())
        {
            return Ok(value);
        }
        let opened = File::options().read(true).append(true).open(path).if_present(path);
        // A state folder that cannot be written can still be read.
        let Ok(opened) = opened else { return snapshot::read(path).map(Arc::new) };
        let Some(file) = opened else { return Ok(Arc::default()) };
        let tail = snapshot::tail(&file).at(path)?;
        let value = Arc::new(snapshot::parse::<T>(&tail, path)?);
        if tail.fragment.is_empty() && tail.state.size > 0 {
            let (file, cost) = (Some(Arc::new(file)), tail.line.len() + OVERHEAD);
            locked(&self.0).keep(name, Known { file, state: tail.state, value: Arc::clone(&value) as Shared, cost });
        }
        Ok(value)
    }

    /// Adds a version to a document that is known and short, and returns whether it was. The caller holds the lock, and
    /// `latest` is the version that it has read under it.
    pub fn append(&self, name: &str, folder: &Path, latest: &Shared, line: &[u8], value: Shared) -> io::Result<bool> {
        let is_usable = |known: &&Known| known.state.size <= COMPACT_FROM && Arc::ptr_eq(latest, &known.value);
        let known = locked(&self.0).known.get(name).filter(is_usable).map(|known| (known.file.clone(), known.state));
        let Some((file, state)) = known else { return Ok(false) };
        match &file {
            Some(file) => (&**file).write_all(line)?,
            None => File::options().append(true).open(folder.join(name))?.write_all(line)?,
        }
        let state = state.with_size(state.size + line.len() as u64);
        locked(&self.0).keep(name, Known { file, state, value, cost: line.len() + OVERHEAD });
        Ok(true)
    }
}

impl Documents {
    fn keep(&mut self, name: &str, mut new: Known) {
        if self.size > SIZE_LIMIT {
            *self = Self::default();
        }
        let has_room = self.known.len() < OPEN_LIMIT;
        let old = self.known.get_mut(name);
        new.file = new.file.filter(|_| old.as_ref().map_or(has_room, |old| old.file.is_some()));
        if new.file.is_some() || new.state.born.is_some() {
            self.size += new.cost;
            match old {
                Some(old) => self.size -= std::mem::replace(old, new).cost,
                None => drop(self.known.insert(name.to_owned(), new)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::Store;

    #[test]
    fn each_store_sees_what_another_saved_also_across_a_compaction() {
        let folder = tempfile::tempdir().unwrap();
        let stores = [Store::open(folder.path()).unwrap(), Store::open(folder.path()).unwrap()];
        for round in 0..400_usize {
            let mut transaction = stores[round / 3 % 2].begin().unwrap();
            transaction.load::<(String, String)>("document").unwrap();
            transaction.save("document", (format!("{round:03}"), "x".repeat(2000))).unwrap();
            transaction.commit_unrecorded().unwrap();
            for store in &stores {
                assert_eq!(store.load::<(String, String)>("document").unwrap().0, format!("{round:03}"));
            }
        }
    }
}
