//! Whether a file is still the one that was read.
//!
//! A file here only grows or is replaced, so the same file at the same size has the same content. An inode's number may
//! be used again, which its time of birth shows, or which holding it open prevents.

use std::fs::File;
use std::io;
use std::path::Path;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct FileState {
    inode: u64,
    pub born: Option<(i64, u32)>,
    pub size: u64,
}

impl FileState {
    pub fn with_size(self, size: u64) -> Self {
        Self { size, ..self }
    }

    pub fn stands_at(self, path: &Path) -> bool {
        Self::at(path).is_ok_and(|now| now == self)
    }
}

#[cfg(target_os = "linux")]
impl FileState {
    pub fn of(file: &File) -> io::Result<Self> {
        Self::stat(file, Path::new(""))
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        Self::stat(rustix::fs::CWD, path)
    }

    /// Once someone has asked when a file was changed, Linux stamps its next write exactly, which goes to the journal.
    fn stat(from: impl std::os::fd::AsFd, path: &Path) -> io::Result<Self> {
        use rustix::fs::{AtFlags, StatxFlags as Field, statx};
        let file = statx(from, path, AtFlags::EMPTY_PATH, Field::INO | Field::SIZE | Field::BTIME)?;
        let born =
            (file.stx_mask & Field::BTIME.bits() != 0).then_some((file.stx_btime.tv_sec, file.stx_btime.tv_nsec));
        Ok(Self { inode: file.stx_ino, born, size: file.stx_size })
    }
}

#[cfg(not(target_os = "linux"))]
impl FileState {
    pub fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(Self::new)
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        path.metadata().map(Self::new)
    }

    fn new(file: std::fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let born = file.created().ok().and_then(|born| born.duration_since(std::time::UNIX_EPOCH).ok());
        let born = born.map(|born| (born.as_secs().cast_signed(), born.subsec_nanos()));
        Self { inode: file.ino(), born, size: file.len() }
    }
}
