//! The real file system, and git.

use std::fs::{self, File};
use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use callgate_effects::{Disk, Entry, path};

/// How long git may take. A slower answer counts as none, which never lets anything through.
const GIT_PATIENCE: Duration = Duration::from_secs(3);

/// Names that are read from one folder.
const LIST_LIMIT: usize = 20_000;

pub struct RealDisk;

/// The disk of another machine.
pub struct UnseenDisk;

/// `path` from `folder`, with links resolved.
pub fn resolve(folder: &str, path: &str) -> String {
    path::resolve(|path| RealDisk.entry(path), folder, path, true)
}

impl Disk for RealDisk {
    fn entry(&self, path: &str) -> Option<Entry> {
        Some(match fs::symlink_metadata(path).ok()?.file_type() {
            kind if kind.is_symlink() => Entry::Link(fs::read_link(path).ok()?.to_string_lossy().into_owned()),
            kind if kind.is_dir() => Entry::Folder,
            _ => Entry::File,
        })
    }

    fn created(&self, path: &str) -> Option<SystemTime> {
        fs::symlink_metadata(path).ok()?.created().ok()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(LIST_LIMIT);
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }

    fn read(&self, path: &str, limit: usize) -> Option<String> {
        // Opening a named pipe would wait for a writer.
        fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(limit as u64).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn git(&self, folder: &str, arguments: &[&str]) -> Option<String> {
        let mut command = Command::new("git");
        // The repository's own settings could name a program for git to start.
        command.args(["--no-optional-locks", "-c", "core.fsmonitor=false", "-C", folder]).args(arguments);
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        let mut git = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        let (mut stdout, (sender, receiver)) = (git.stdout.take()?, mpsc::channel());
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            sender.send(stdout.read_to_end(&mut bytes).map(|_| bytes))
        });
        let output = receiver.recv_timeout(GIT_PATIENCE).map_err(|_| git.kill());
        let succeeded = git.wait().ok()?.success();
        Some(String::from_utf8_lossy(&output.ok()?.ok().filter(|_| succeeded)?).into_owned())
    }
}

impl Disk for UnseenDisk {
    fn entry(&self, _: &str) -> Option<Entry> {
        None
    }

    fn created(&self, _: &str) -> Option<SystemTime> {
        None
    }

    fn list(&self, _: &str) -> Vec<String> {
        Vec::new()
    }

    fn read(&self, _: &str, _: usize) -> Option<String> {
        None
    }

    fn git(&self, _: &str, _: &[&str]) -> Option<String> {
        None
    }

    fn is_unseen(&self) -> bool {
        true
    }
}
