//! Recomputes the chain, entry by entry.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use super::line::{self, Hash, Link};
use super::{Checkpoint, Head, Log, Record};
use crate::StoreError;
use crate::error::At;

/// Faults that are listed. Past them, the log is plainly not to be trusted.
const DAMAGE_LIMIT: usize = 100;

/// No record is this long; reading on would only use up memory.
const LINE_LIMIT: u64 = 16 << 20;

/// What `verify` found.
#[derive(Debug, Default)]
pub struct Verification {
    /// The records that were read.
    pub records: u64,
    /// Empty if the log is whole.
    pub damage: Vec<Damage>,
    /// The log ends in part of a record that was never acknowledged, which the next writer drops.
    pub unfinished: bool,
}

/// One fault.
#[derive(Debug)]
pub struct Damage {
    /// The file and line where it shows, unless it is about the log as a whole.
    pub place: Option<(PathBuf, u64)>,
    /// What is wrong, and with which record.
    pub what: String,
}

struct Walk {
    found: Verification,
    /// The number and hash of the latest record.
    last: Option<(u64, Hash)>,
    first: u64,
    pruned_through: u64,
    /// The hashes that the head and the checkpoints vouch for.
    vouched: BTreeMap<u64, Vec<Hash>>,
}

impl Log<'_> {
    /// Checks the whole log, also against checkpoints that were kept elsewhere. `progress` gets the bytes read so far
    /// and the total.
    pub fn verify(&self, kept: &[Checkpoint], mut progress: impl FnMut(u64, u64)) -> Result<Verification, StoreError> {
        // Under the lock, the head and the sizes belong together; later records are left for the next time.
        let transaction = self.store.begin()?;
        let head = transaction.lock.as_ref().map(Head::read).transpose()?.flatten();
        let stored = Checkpoint::stored(self.files)?;
        let mut segments = Vec::new();
        for path in self.segments()? {
            let file = File::open(&path).at(&path)?;
            segments.push((file.metadata().at(&path)?.len(), file, path));
        }
        drop(transaction);

        let mut walk =
            Walk { found: Verification::default(), last: None, first: 1, pruned_through: 0, vouched: BTreeMap::new() };
        let key = self.files.key.signing_key().verifying_key();
        for checkpoint in stored.iter().chain(kept) {
            match Hash::try_from(checkpoint.hash.as_bytes()).ok().filter(|_| checkpoint.is_signed_by(&key)) {
                Some(hash) => walk.vouched.entry(checkpoint.seq).or_default().push(hash),
                None => walk.fault(
                    None,
                    format!("the checkpoint at record {} is not signed by this log's key", checkpoint.seq),
                ),
            }
        }
        match head {
            Some(head) => walk.vouched.entry(head.seq).or_default().push(head.hash),
            None => walk.fault(
                None,
                "the sealed head is missing or changed, so the end of the log cannot be trusted".to_owned(),
            ),
        }
        let (total, mut done, count) = (segments.iter().map(|(size, ..)| size).sum(), 0, segments.len());
        for (index, (size, file, path)) in segments.into_iter().enumerate() {
            let mut reader = BufReader::with_capacity(1 << 20, file.take(size));
            let mut bytes = Vec::new();
            for number in 1.. {
                bytes.clear();
                done += reader.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut bytes).at(&path)? as u64;
                let text = bytes.strip_suffix(b"\n").unwrap_or(&bytes);
                match line::decode(text) {
                    _ if bytes.is_empty() => break,
                    Some(link) => walk.step(link, text, &path, number),
                    None if text.len() == bytes.len() && index + 1 == count && done == total => {
                        walk.found.unfinished = true
                    }
                    None => walk.fault(
                        Some((&path, number)),
                        format!("the line after record {} is not a record", walk.last.map_or(0, |(seq, _)| seq)),
                    ),
                }
                if number % 4096 == 0 {
                    progress(done, total);
                }
            }
        }
        Ok(walk.finish())
    }
}

impl Walk {
    fn step(&mut self, link: Link, text: &[u8], path: &Path, number: u64) {
        self.found.records += 1;
        let seq = link.seq;
        let (before, prev) = self.last.unwrap_or_else(|| {
            self.first = seq;
            (seq.saturating_sub(1), if seq == 1 { line::ORIGIN } else { link.prev })
        });
        let own = matches!(line::kind(text), b"damage" | b"prune")
            .then(|| serde_json::from_slice::<Record>(text).ok())
            .flatten();
        let fault = match own {
            _ if !link.intact => Some(format!("record {seq} was edited: its hash does not match")),
            _ if seq <= before => Some(format!("record {seq} is out of order: it follows record {before}")),
            _ if seq > before + 1 => {
                Some(format!("{} before record {seq}: removed or moved", missing(before + 1, seq - 1)))
            }
            _ if link.prev != prev => {
                Some(format!("record {before} was replaced: record {seq} does not follow from it"))
            }
            _ if self.vouched.get(&seq).is_some_and(|hashes| hashes.iter().any(|hash| *hash != link.hash)) => {
                Some(format!("record {seq} is not the one that was signed: it or an earlier one was rewritten"))
            }
            Some(Record { through: Some(through), .. }) => {
                self.pruned_through = through;
                None
            }
            Some(Record { note, .. }) => Some(format!("record {seq} reports: {}", note.unwrap_or_default())),
            None => None,
        };
        fault.into_iter().for_each(|what| self.fault(Some((path, number)), what));
        self.last = Some((seq, link.hash));
    }

    fn finish(mut self) -> Verification {
        if self.first > self.pruned_through + 1 {
            self.fault(None, format!("{} at the start of the log", missing(self.pruned_through + 1, self.first - 1)));
        }
        let last = self.last.map_or(0, |(seq, _)| seq);
        if let Some(end) = self.vouched.keys().next_back().copied().filter(|end| *end > last) {
            self.fault(None, format!("{} at the end of the log: its tail was cut", missing(last + 1, end)));
        }
        self.found
    }

    fn fault(&mut self, place: Option<(&Path, u64)>, what: String) {
        if self.found.damage.len() < DAMAGE_LIMIT {
            self.found.damage.push(Damage { place: place.map(|(path, line)| (path.to_owned(), line)), what });
        }
    }
}

fn missing(from: u64, to: u64) -> String {
    if from == to { format!("record {from} is missing") } else { format!("records {from} to {to} are missing") }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some((path, line)) => write!(f, "{}:{line}: {}", path.display(), self.what),
            None => f.write_str(&self.what),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::Store;

    fn filled(records: usize) -> (tempfile::TempDir, Store) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        (0..records).for_each(|_| add(&store));
        (folder, store)
    }

    fn add(store: &Store) {
        store.begin().unwrap().commit(|| Record::note("control", "a note".to_owned())).unwrap();
    }

    fn faults(store: &Store) -> Vec<String> {
        store.log().unwrap().verify(&[], |_, _| ()).unwrap().damage.into_iter().map(|damage| damage.what).collect()
    }

    #[test]
    fn the_chain_runs_on_through_rotation_and_pruning() {
        let (_folder, store) = filled(60);
        let log = store.log().unwrap();
        assert!(log.segments().unwrap().len() > 2);
        assert_eq!(faults(&store), [""; 0]);
        assert!(log.prune(std::time::SystemTime::now()).unwrap() > 1);
        assert_eq!(faults(&store), [""; 0]);
    }

    #[test]
    fn a_deleted_old_file_is_named() {
        let (_folder, store) = filled(60);
        fs::remove_file(&store.log().unwrap().segments().unwrap()[0]).unwrap();
        assert!(faults(&store)[0].starts_with("records 1 to "), "{:?}", faults(&store));
    }

    #[test]
    fn a_record_written_just_before_a_kill_is_adopted() {
        let (folder, store) = filled(2);
        let head = fs::read(folder.path().join("head")).unwrap();
        add(&store);
        fs::write(folder.path().join("head"), head).unwrap();
        add(&store);
        assert_eq!(store.log().unwrap().verify(&[], |_, _| ()).unwrap().records, 4);
        assert_eq!(faults(&store), [""; 0]);
    }

    #[test]
    fn a_kept_checkpoint_shows_a_rollback_of_the_whole_folder() {
        let (folder, store) = filled(2);
        let saved = ["head", "audit/current.jsonl"]
            .map(|name| (folder.path().join(name), fs::read(folder.path().join(name)).unwrap()));
        add(&store);
        let kept = store.log().unwrap().checkpoint().unwrap();
        saved.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        assert_eq!(faults(&store), [""; 0]);
        let found = store.log().unwrap().verify(&[kept], |_, _| ()).unwrap();
        assert_eq!(found.damage[0].what, "record 3 is missing at the end of the log: its tail was cut");
    }

    #[test]
    fn emptying_the_head_does_not_hide_a_cut() {
        let (folder, store) = filled(3);
        fs::write(folder.path().join("head"), "").unwrap();
        add(&store);
        assert!(faults(&store)[0].starts_with("record 4 reports"), "{:?}", faults(&store));
    }
}
