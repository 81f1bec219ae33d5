//! The documents that this process has last read or written, so that one `stat` can show that they still stand.
//!
//! A document's file only grows or is replaced, and holding it open keeps its inode from being used again. So the
//! same inode and size mean the same content.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::error::At;
use crate::snapshot::{self, COMPACT_FROM};
use crate::{Document, Shared, StoreError, locked};

/// Each holds a file open.
const LIMIT: usize = 32;

#[derive(Default)]
pub struct Recent(Mutex<HashMap<String, Known>>);

struct Known {
    file: File,
    /// Inode and size.
    state: (u64, u64),
    value: Shared,
}

impl Recent {
    pub fn load<T: Document>(&self, name: &str, folder: &Path) -> Result<Arc<T>, StoreError> {
        let path = &folder.join(name);
        let known = locked(&self.0).get(name).map(|known| (known.state, Arc::clone(&known.value)));
        if let Some((state, value)) = known {
            match (stands(path, state), value.downcast()) {
                (true, Ok(value)) => return Ok(value),
                _ => drop(locked(&self.0).remove(name)),
            }
        }
        let opened = File::options().read(true).append(true).open(path).if_present(path);
        // A state folder that cannot be written can still be read.
        let Ok(opened) = opened else { return snapshot::read(path).map(Arc::new) };
        let Some(file) = opened else { return Ok(Arc::default()) };
        let tail = snapshot::tail(&file).at(path)?;
        let value = Arc::new(snapshot::parse::<T>(&tail, path)?);
        if tail.fragment.is_empty() && tail.size > 0 {
            let mut all = locked(&self.0);
            if all.len() >= LIMIT {
                all.retain(|name, _| !name.contains('/'));
            }
            all.insert(
                name.to_owned(),
                Known { file, state: (tail.inode, tail.size), value: Arc::clone(&value) as Shared },
            );
        }
        Ok(value)
    }

    /// Adds a version to a document that is known and short, and returns whether it was. The caller holds the lock, and
    /// `latest` are the versions that it has read under it.
    pub fn append(&self, name: &str, latest: &[Shared], line: &[u8], value: Shared) -> io::Result<bool> {
        let is_latest = |known: &Known| latest.iter().any(|value| Arc::ptr_eq(value, &known.value));
        let known =
            locked(&self.0).remove_entry(name).filter(|(_, known)| known.state.1 <= COMPACT_FROM && is_latest(known));
        let Some((name, Known { mut file, state: (inode, size), .. })) = known else { return Ok(false) };
        file.write_all(line)?;
        locked(&self.0).insert(name, Known { file, state: (inode, size + line.len() as u64), value });
        Ok(true)
    }
}

/// Whether the file at `path` has this inode and size.
pub fn stands(path: &Path, state: (u64, u64)) -> bool {
    fs::metadata(path).is_ok_and(|file| (file.ino(), file.len()) == state)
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
