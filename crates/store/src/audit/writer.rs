//! Appends to the log, after putting right what a killed writer left.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::folder::CURRENT;
use super::head::Sealed;
use super::{Checkpoint, Head, Record, line};
use crate::error::At;
use crate::files::{self, Files, Lock};
use crate::recent::stands;
use crate::{StoreError, snapshot};

/// The size from which the current file is closed and a new one begun.
const SEGMENT_SIZE: u64 = if cfg!(test) { 4 << 10 } else { 64 << 20 };

/// The log as a process left it. If the head and the file are still the same, it can go straight on.
pub struct Appender {
    path: PathBuf,
    file: File,
    inode: u64,
    head: Head,
    sealed: Sealed,
}

struct Writer<'w> {
    files: &'w Files,
    log: Appender,
}

pub fn append(lock: &mut Lock, record: &Record) -> Result<(), StoreError> {
    let (files, sealed) = (lock.files, Head::read(lock.files)?);
    let kept = lock.appender.take().filter(|log| log.sealed == sealed && stands(&log.path, (log.inode, log.head.size)));
    let found = kept.as_ref().map(|log| log.head).or_else(|| Head::unseal(&sealed, &files.key));
    let mut head = found.unwrap_or_default();
    let opened = kept.map(|log| Ok((log, true))).unwrap_or_else(|| {
        let path = files.folder.join("audit").join(CURRENT);
        let (file, inode, size) = open(&path)?;
        Ok((Appender { path, file, inode, head, sealed }, size == head.size))
    });
    let written = opened.and_then(|(log, is_in_step)| {
        let mut writer = Writer { files, log };
        let written = writer.prepare(found.is_some(), is_in_step).and_then(|()| writer.write(record));
        head = writer.log.head;
        written.map(|()| *lock.appender = Some(writer.log))
    });
    // Sealing a head that was found broken would hide that it was, unless the record that says so has been written.
    if written.is_err() && (found.is_some() || head.seq > 0) {
        Head { lost: head.lost + 1, ..head }.write(files)?;
    }
    written
}

/// The file with its inode and size.
fn open(path: &Path) -> Result<(File, u64, u64), StoreError> {
    let file = files::create(path, OpenOptions::new().read(true).append(true))?;
    let metadata = file.metadata().at(path)?;
    Ok((file, metadata.ino(), metadata.len()))
}

impl Writer<'_> {
    fn prepare(&mut self, sealed: bool, is_in_step: bool) -> Result<(), StoreError> {
        if !sealed || !is_in_step {
            self.recover(sealed)?;
        }
        if self.log.head.lost > 0 {
            self.write(&Record::note("gap", format!("events that could not be recorded: {}", self.log.head.lost)))?;
        }
        if self.log.head.size >= SEGMENT_SIZE {
            fs::rename(&self.log.path, self.log.path.with_file_name(format!("{:012}.jsonl", self.log.head.seq)))
                .at(&self.log.path)?;
            (self.log.file, self.log.inode, self.log.head.size) = open(&self.log.path)?;
        }
        Ok(())
    }

    /// The file does not end where the head says. Only what was never acknowledged is dropped; anything else stays
    /// as it is, and the chain goes on from the head, so that `verify` still finds it.
    fn recover(&mut self, sealed: bool) -> Result<(), StoreError> {
        let tail = snapshot::tail(&self.log.file).at(&self.log.path)?;
        let whole = line::decode(&tail.fragment);
        let last = whole.or_else(|| line::decode(&tail.line));
        if let Some(last) = last.filter(|last| !sealed || (last.intact && last.prev == self.log.head.hash)) {
            (self.log.head.seq, self.log.head.hash) = (last.seq, last.hash);
        }
        self.log.head.size = tail.size;
        let is_complete = last.map_or(tail.line.is_empty(), |last| last.hash == self.log.head.hash);
        let is_torn = whole.is_none() && !tail.fragment.is_empty() && is_complete;
        if is_torn {
            self.log.head.size -= tail.fragment.len() as u64;
            self.log.file.set_len(self.log.head.size).at(&self.log.path)?;
        } else if !tail.fragment.is_empty() {
            self.log.file.write_all(b"\n").at(&self.log.path)?;
            self.log.head.size += 1;
        }
        // If this writer is killed in its turn, the head must again be at most one record behind.
        if sealed {
            self.log.sealed = self.log.head.write(self.files)?;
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
        let (line, hash) = line::encode(&line::fields(record)?, self.log.head.seq + 1, &self.log.head.hash);
        if let Err(error) = self.log.file.write_all(&line) {
            // If this fails too, the next writer drops the fragment.
            let _ = self.log.file.set_len(self.log.head.size);
            return Err(error).at(&self.log.path);
        }
        let lost = if record.r#type == "gap" { 0 } else { self.log.head.lost };
        self.log.head = Head { seq: self.log.head.seq + 1, hash, size: self.log.head.size + line.len() as u64, lost };
        self.log.sealed = self.log.head.write(self.files)?;
        if Checkpoint::is_due(&self.log.head) {
            Checkpoint::sign(&self.files.key, &self.log.head).store(self.files)?;
        }
        Ok(())
    }
}
