//! Recomputes the chain, entry by entry.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use super::line::{self, Hash};
use super::{Checkpoint, Head, Record};
use crate::key::Key;

/// Faults that are listed. Past them, the log is plainly not to be trusted.
const DAMAGE_LIMIT: usize = 100;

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

pub struct Walk {
    pub found: Verification,
    /// The number and hash of the latest record.
    last: Option<(u64, Hash)>,
    first: u64,
    pruned_through: u64,
    /// The hashes that the head and the checkpoints vouch for.
    vouched: BTreeMap<u64, Vec<Hash>>,
}

impl Walk {
    /// `head` is `None` if its seal is broken.
    pub fn new<'c>(key: &Key, head: Option<Head>, checkpoints: impl Iterator<Item = &'c Checkpoint>) -> Self {
        let mut walk =
            Self { found: Verification::default(), last: None, first: 1, pruned_through: 0, vouched: BTreeMap::new() };
        let key = key.signing_key().verifying_key();
        for checkpoint in checkpoints {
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
        walk
    }

    /// Takes the next line, with its file and number if it has those.
    pub fn step(&mut self, text: &[u8], place: Option<(&Path, u64)>) {
        let Some(link) = line::decode(text) else {
            let before = self.last.map_or(0, |(seq, _)| seq);
            return self.fault(place, format!("the line after record {before} is not a record"));
        };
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
        fault.into_iter().for_each(|what| self.fault(place, what));
        self.last = Some((seq, link.hash));
    }

    pub fn finish(mut self) -> Verification {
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
