//! What a session has written, as the analysis asks about it.

use std::collections::HashMap;
use std::sync::Mutex;

use callgate_core::Hasher;
use callgate_core::marks::{Marks, path_key};
use callgate_effects::{History, Origin, Written};
use callgate_store::locked;

/// Bytes of file content that a dry run holds. Past it, it starts afresh.
const SIZE_LIMIT: usize = 64 << 20;

/// The files of a dry run, by the keys of their paths: nothing reaches the disk, yet a script that one call writes
/// must be there when the next one runs it.
#[derive(Default)]
pub struct Drafts(Mutex<(HashMap<u64, String>, usize)>);

pub struct SessionHistory<'h> {
    pub hasher: Hasher,
    pub marks: &'h dyn Marks,
    pub drafts: Option<&'h Drafts>,
}

impl Drafts {
    pub fn keep(&self, hasher: &Hasher, written: Vec<Written>) {
        let (files, size) = &mut *locked(&self.0);
        for (path, content) in written.into_iter().filter_map(|file| Some((file.path, file.content?))) {
            *size += content.len();
            if *size > SIZE_LIMIT {
                (*files, *size) = (HashMap::new(), content.len());
            }
            files.insert(path_key(hasher, &path), content);
        }
    }
}

impl History for SessionHistory<'_> {
    fn origin(&self, path: &str) -> Option<Origin> {
        self.marks.get(path_key(&self.hasher, path)).origin()
    }

    fn draft(&self, path: &str) -> Option<String> {
        locked(&self.drafts?.0).0.get(&path_key(&self.hasher, path)).cloned()
    }
}
