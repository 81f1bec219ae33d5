//! Appends to the log, after putting right what a killed writer left.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use super::{CURRENT, Checkpoint, Head, Record, line};
use crate::error::At;
use crate::files::{self, Lock};
use crate::{StoreError, snapshot};

/// The size from which the current file is closed and a new one begun.
const SEGMENT_SIZE: u64 = if cfg!(test) { 4 << 10 } else { 64 << 20 };

/// Records between signed checkpoints. Signing costs more than all the rest of an append.
const CHECKPOINT_EVERY: u64 = 256;

struct Writer<'w> {
    lock: &'w Lock<'w>,
    path: PathBuf,
    file: File,
    head: Head,
}

pub fn append(lock: &Lock, record: &Record) -> Result<(), StoreError> {
    let path = lock.0.folder.join("audit").join(CURRENT);
    let sealed = Head::read(lock)?;
    let mut head = sealed.unwrap_or_default();
    let written = files::create(&path, OpenOptions::new().read(true).append(true)).and_then(|file| {
        let mut writer = Writer { lock, path, file, head };
        let written = writer.prepare(sealed.is_some()).and_then(|()| writer.write(record));
        head = writer.head;
        written
    });
    // Sealing a head that was found broken would hide that it was, unless the record that says so has been written.
    if written.is_err() && (sealed.is_some() || head.seq > 0) {
        Head { lost: head.lost + 1, ..head }.write(lock)?;
    }
    written
}

impl Writer<'_> {
    fn prepare(&mut self, sealed: bool) -> Result<(), StoreError> {
        if !sealed || self.file.metadata().at(&self.path)?.len() != self.head.size {
            self.recover(sealed)?;
        }
        if self.head.lost > 0 {
            self.write(&Record::note("gap", format!("events that could not be recorded: {}", self.head.lost)))?;
        }
        if self.head.size >= SEGMENT_SIZE {
            fs::rename(&self.path, self.path.with_file_name(format!("{:012}.jsonl", self.head.seq))).at(&self.path)?;
            self.file = files::create(&self.path, OpenOptions::new().append(true))?;
            self.head.size = 0;
        }
        Ok(())
    }

    /// The file does not end where the head says. Only what was never acknowledged is dropped; anything else stays
    /// as it is, and the chain goes on from the head, so that `verify` still finds it.
    fn recover(&mut self, sealed: bool) -> Result<(), StoreError> {
        let tail = snapshot::tail(&self.file).at(&self.path)?;
        let whole = line::decode(&tail.fragment);
        let last = whole.or_else(|| line::decode(&tail.line));
        if let Some(last) = last.filter(|last| !sealed || (last.intact && last.prev == self.head.hash)) {
            (self.head.seq, self.head.hash) = (last.seq, last.hash);
        }
        self.head.size = tail.size;
        let is_complete = last.map_or(tail.line.is_empty(), |last| last.hash == self.head.hash);
        let is_torn = whole.is_none() && !tail.fragment.is_empty() && is_complete;
        if is_torn {
            self.head.size -= tail.fragment.len() as u64;
            self.file.set_len(self.head.size).at(&self.path)?;
        } else if !tail.fragment.is_empty() {
            self.file.write_all(b"\n").at(&self.path)?;
            self.head.size += 1;
        }
        // If this writer is killed in its turn, the head must again be at most one record behind.
        if sealed {
            self.head.write(self.lock)?;
        }
        if is_torn {
            self.write(&Record::note(
                "recovery",
                format!("dropped {} bytes of an unfinished record", tail.fragment.len()),
            ))?;
        }
        match sealed {
            true => Ok(()),
            false => self.write(&Record::note(
                "damage",
                "the log's sealed head was missing or changed, so records before this one may be gone".to_owned(),
            )),
        }
    }

    fn write(&mut self, record: &Record) -> Result<(), StoreError> {
        let (line, hash) = line::encode(record, self.head.seq + 1, &self.head.hash)?;
        if let Err(error) = self.file.write_all(&line) {
            // If this fails too, the next writer drops the fragment.
            let _ = self.file.set_len(self.head.size);
            return Err(error).at(&self.path);
        }
        let lost = if record.r#type == "gap" { 0 } else { self.head.lost };
        self.head = Head { seq: self.head.seq + 1, hash, size: self.head.size + line.len() as u64, lost };
        self.head.write(self.lock)?;
        if self.head.seq % CHECKPOINT_EVERY == 1 {
            Checkpoint::sign(self.lock.0, &self.head).store(self.lock.0)?;
        }
        Ok(())
    }
}
