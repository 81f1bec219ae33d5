//! Reads the log from its end, so that the latest records come at once however long it is.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use crate::StoreError;
use crate::error::At;

const BLOCK: u64 = 256 << 10;

/// The log's lines, newest first.
pub struct Backwards {
    segments: Vec<PathBuf>,
    /// The file being read, and how much of it is still to come.
    file: Option<(File, PathBuf, u64)>,
    buffer: Vec<u8>,
}

/// The lines that are added to the log from now on.
pub struct Tail {
    path: PathBuf,
    reader: Option<BufReader<File>>,
    partial: Vec<u8>,
}

impl Backwards {
    pub fn new(segments: Vec<PathBuf>) -> Self {
        Self { segments, file: None, buffer: Vec::new() }
    }

    fn previous(&mut self) -> Result<Option<Vec<u8>>, StoreError> {
        loop {
            if let Some(newline) = memchr::memrchr(b'\n', &self.buffer) {
                let line = self.buffer.split_off(newline + 1);
                self.buffer.pop();
                return Ok(Some(line));
            }
            match &mut self.file {
                Some((_, _, 0)) => {
                    self.file = None;
                    return Ok(Some(std::mem::take(&mut self.buffer)));
                }
                Some((file, path, left)) => {
                    let mut block = vec![0; BLOCK.max(self.buffer.len() as u64).min(*left) as usize];
                    *left -= block.len() as u64;
                    file.read_exact_at(&mut block, *left).at(path)?;
                    block.append(&mut self.buffer);
                    self.buffer = block;
                }
                None => {
                    let Some(path) = self.segments.pop() else { return Ok(None) };
                    let file = File::open(&path).at(&path)?;
                    let size = file.metadata().at(&path)?.len();
                    self.file = Some((file, path, size));
                }
            }
        }
    }
}

impl Iterator for Backwards {
    type Item = Result<Vec<u8>, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        std::iter::from_fn(|| self.previous().transpose()).find(|line| !line.as_ref().is_ok_and(Vec::is_empty))
    }
}

impl Tail {
    /// The caller holds the lock, so that the file ends with a whole line.
    pub fn new(path: PathBuf) -> Result<Self, StoreError> {
        let mut reader = File::open(&path).if_present(&path)?.map(BufReader::new);
        reader.as_mut().map(|reader| reader.seek(SeekFrom::End(0))).transpose().at(&path)?;
        Ok(Self { path, reader, partial: Vec::new() })
    }

    /// The whole lines that have been added since the last call.
    pub fn poll(&mut self) -> Result<Vec<Vec<u8>>, StoreError> {
        // Opened before the old file is drained, so that nothing written just before a rotation is missed.
        let latest = File::open(&self.path).if_present(&self.path)?;
        let mut lines = Vec::new();
        while let Some(reader) = &mut self.reader
            && reader.read_until(b'\n', &mut self.partial).at(&self.path)? > 0
        {
            if self.partial.pop_if(|byte| *byte == b'\n').is_some() {
                lines.push(std::mem::take(&mut self.partial));
            }
        }
        let inode = |file: &File| file.metadata().map(|file| file.ino()).ok();
        if let Some(latest) =
            latest.filter(|latest| inode(latest) != self.reader.as_ref().and_then(|reader| inode(reader.get_ref())))
        {
            self.reader = Some(BufReader::new(latest));
            lines.extend(self.poll()?);
        }
        Ok(lines)
    }
}
