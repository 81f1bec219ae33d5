//! The command's output, where it has to be counted or read. A terminal is handed over as it is unless it must be.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, JoinHandle};

/// Bytes at the end of standard error that refusals are looked for in.
const KEPT: usize = 64 << 10;

pub struct Output {
    /// Each returns the end of what it passed on. That of standard error comes first.
    copiers: Vec<JoinHandle<Vec<u8>>>,
    written: Arc<AtomicU64>,
    limit: u64,
}

impl Output {
    pub fn attach(command: &mut Command, limit: Option<u64>, explains: bool) -> io::Result<Self> {
        let mut output = Self { copiers: Vec::new(), written: Arc::default(), limit: limit.unwrap_or(u64::MAX) };
        if limit.is_none() && !explains && io::stderr().is_terminal() {
            return Ok(output);
        }
        let identity = |stream: BorrowedFd| rustix::fs::fstat(stream).map(|file| (file.st_dev, file.st_ino)).ok();
        let (errors, writer) = io::pipe()?;
        output.copy(errors, io::stderr().as_fd())?;
        // Two pipes to one place would lose the order of the lines.
        if identity(io::stdout().as_fd()) == identity(io::stderr().as_fd()) {
            command.stdout(writer.try_clone()?);
        } else if limit.is_some() {
            let (reader, writer) = io::pipe()?;
            output.copy(reader, io::stdout().as_fd())?;
            command.stdout(writer);
        }
        command.stderr(writer);
        Ok(output)
    }

    pub fn is_past_limit(&self) -> bool {
        self.written.load(Ordering::Relaxed) > self.limit
    }

    /// Waits for the rest, and returns the end of standard error if that was seen.
    pub fn finish(&mut self) -> Option<String> {
        let ends = Vec::from_iter(self.copiers.drain(..).map(JoinHandle::join));
        Some(String::from_utf8_lossy(ends.first()?.as_ref().ok()?).into_owned())
    }

    fn copy(&mut self, mut from: PipeReader, to: BorrowedFd) -> io::Result<()> {
        let (mut to, written, limit) = (File::from(to.try_clone_to_owned()?), Arc::clone(&self.written), self.limit);
        self.copiers.push(thread::spawn(move || {
            let (mut buffer, mut end) = (vec![0; KEPT], Vec::new());
            // Once nobody reads, the pipe closes, and the command learns of that as it would outside.
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                let room = limit.saturating_sub(written.fetch_add(length as u64, Ordering::Relaxed));
                if to.write_all(&buffer[..room.min(length as u64) as usize]).is_err() || room < length as u64 {
                    break;
                }
                end.drain(..end.len().saturating_sub(KEPT) / KEPT * KEPT);
                end.extend_from_slice(&buffer[..length]);
            }
            end
        }));
        Ok(())
    }
}
