//! Appends to the log, after putting right what a killed writer left.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::folder::CURRENT;
use super::head::Sealed;
use super::{HEAD_BROKEN, Head, Record, line};
use crate::error::At;
use crate::files::{self, Files, Lock};
use crate::stat::FileState;
use crate::{StoreError, snapshot};

/// The size from which the current file is closed and a new one begun.
const SEGMENT_SIZE: u64 = if cfg!(test) { 4 << 10 } else { 64 << 20 };

/// The most that a killed writer can have added.
const UNSEALED_LIMIT: u64 = 64 << 20;

/// The log as a process left it. If the head and the file are still the same, it can go straight on.
pub struct Appender {
    path: PathBuf,
    file: File,
    /// Its size is the head's to know.
    state: FileState,
    head: Head,
    sealed: Sealed,
}

struct Writer<'w> {
    files: &'w Files,
    log: Appender,
}

/// `records` are the fields of each.
pub fn append(lock: &mut Lock, records: &[Vec<u8>]) -> Result<(), StoreError> {
    let (files, sealed) = (lock.files, Head::read(lock.files)?);
    let kept = lock
        .appender
        .take()
        .filter(|log| log.sealed == sealed && log.state.with_size(log.head.size).stands_at(&log.path));
    let found = kept.as_ref().map(|log| log.head).or_else(|| Head::unseal(&sealed, &files.key));
    let mut head = found.unwrap_or_default();
    let opened = kept.map(|log| Ok((log, true))).unwrap_or_else(|| {
        let path = files.folder.join("audit").join(CURRENT);
        let (file, state) = open(&path)?;
        Ok((Appender { path, file, state, head, sealed }, state.size == head.size))
    });
    let written = opened.and_then(|(log, is_in_step)| {
        let mut writer = Writer { files, log };
        let written = writer.prepare(found.is_some(), is_in_step).and_then(|()| writer.write(records, 0));
        head = writer.log.head;
        written.map(|()| *lock.appender = Some(writer.log))
    });
    // Sealing a head that was found broken would hide that it was, unless the record that says so has been written.
    if written.is_err() && (found.is_some() || head.seq > 0) {
        let _ = Head { lost: head.lost + records.len() as u64, ..head }.write(files);
    }
    written
}

fn open(path: &Path) -> Result<(File, FileState), StoreError> {
    let file = files::create(path, OpenOptions::new().read(true).append(true))?;
    let state = FileState::of(&file).at(path)?;
    Ok((file, state))
}

impl Writer<'_> {
    fn prepare(&mut self, sealed: bool, is_in_step: bool) -> Result<(), StoreError> {
        if !sealed || !is_in_step {
            self.recover(sealed)?;
        }
        if self.log.head.lost > 0 {
            self.note("gap", format!("events that could not be recorded: {}", self.log.head.lost))?;
        }
        let Appender { path, file, state, head, sealed } = &mut self.log;
        if head.size >= SEGMENT_SIZE {
            fs::rename(&path, path.with_file_name(format!("{:012}.jsonl", head.seq))).at(path)?;
            head.size = 0;
            *sealed = head.write(self.files)?;
            (*file, *state) = open(path)?;
        }
        Ok(())
    }

    /// The file does not end where the head says. Only what was never acknowledged is dropped; anything else stays
    /// as it is, and the chain goes on from the head, so that `verify` still finds it.
    fn recover(&mut self, sealed: bool) -> Result<(), StoreError> {
        let Appender { path, file, head, sealed: written, .. } = &mut self.log;
        let tail = snapshot::tail(file).at(path)?;
        let mut unsealed = vec![0; tail.state.size.saturating_sub(head.size).min(UNSEALED_LIMIT) as usize];
        file.read_exact_at(&mut unsealed, head.size).at(path)?;
        let whole = line::decode(&tail.fragment);
        let last = whole.or_else(|| line::decode(&tail.line));
        for link in unsealed.split(|byte| *byte == b'\n').filter_map(line::decode).chain(last) {
            if !sealed || (link.intact && link.prev == head.hash) {
                (head.seq, head.hash) = (link.seq, link.hash);
            }
        }
        head.size = tail.state.size;
        let is_complete = last.map_or(tail.line.is_empty(), |last| last.hash == head.hash);
        let is_torn = whole.is_none() && !tail.fragment.is_empty() && is_complete;
        if is_torn {
            head.size -= tail.fragment.len() as u64;
            file.set_len(head.size).at(path)?;
        } else if !tail.fragment.is_empty() {
            file.write_all(b"\n").at(path)?;
            head.size += 1;
        }
        // This writer may be killed in its turn.
        if sealed {
            *written = head.write(self.files)?;
        }
        if is_torn {
            self.note("recovery", format!("dropped {} bytes of an unfinished record", tail.fragment.len()))?;
        }
        match sealed {
            true => Ok(()),
            false => self.note("damage", HEAD_BROKEN.to_owned()),
        }
    }

    fn note(&mut self, kind: &'static str, note: String) -> Result<(), StoreError> {
        let lost = if kind == "gap" { 0 } else { self.log.head.lost };
        self.write(&[line::fields(&Record::note(kind, note))?], lost)
    }

    /// `lost` is the count of unrecorded events that is still to be reported.
    fn write(&mut self, records: &[Vec<u8>], lost: u64) -> Result<(), StoreError> {
        let Appender { path, file, head, sealed, .. } = &mut self.log;
        let (mut lines, mut end, mut checkpoints) = (Vec::new(), Head { lost, ..*head }, Vec::new());
        for fields in records {
            checkpoints.extend(end.extend(fields, &mut lines, &self.files.key));
        }
        if let Err(error) = file.write_all(&lines) {
            // If this fails too, the next writer drops the fragment.
            let _ = file.set_len(head.size);
            return Err(error).at(path);
        }
        *head = Head { size: head.size + lines.len() as u64, ..end };
        *sealed = head.write(self.files)?;
        checkpoints.iter().try_for_each(|checkpoint| checkpoint.store(self.files))
    }
}
