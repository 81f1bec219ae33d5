//! The file system and git, as the analysis sees them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, SystemTime};

use callgate_effects::{Disk, Entry, path};
use callgate_store::locked;

/// How long git may take. A slower answer counts as none, which never lets anything through.
const GIT_PATIENCE: Duration = Duration::from_secs(3);

pub struct RealDisk;

/// The disk of another machine.
pub struct UnseenDisk;

/// The disk as far as a sandboxed agent may have the gate look at it.
#[derive(Clone)]
pub struct ConfinedDisk {
    /// Nothing outside this folder is read.
    pub project: String,
    /// The words that git is started behind, since a repository that the agent made can have it run anything.
    pub wrapper: Vec<OsString>,
}

/// Looks at each path once, for events that are judged together.
pub struct Remembering<'d> {
    disk: &'d dyn Disk,
    entries: Mutex<HashMap<String, Option<Entry>>>,
}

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
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(path::MATCH_LIMIT);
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
        run_git(&mut Command::new("git"), folder, arguments)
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

impl Disk for ConfinedDisk {
    fn entry(&self, path: &str) -> Option<Entry> {
        self.holds(path::parent(path))
            .then(|| RealDisk.entry(path))
            .flatten()
            .or_else(|| path::is_within(&self.project, path).then_some(Entry::Folder))
    }

    fn created(&self, path: &str) -> Option<SystemTime> {
        self.holds(path).then(|| RealDisk.created(path)).flatten()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        if self.holds(folder) { RealDisk.list(folder) } else { Vec::new() }
    }

    fn read(&self, path: &str, limit: usize) -> Option<String> {
        self.holds(path).then(|| RealDisk.read(path, limit)).flatten()
    }

    fn git(&self, folder: &str, arguments: &[&str]) -> Option<String> {
        let (program, words) = self.wrapper.split_first()?;
        let kept = ["PATH", "HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        run_git(Command::new(program).args(words).arg("git").env_clear().envs(kept), folder, arguments)
    }
}

impl ConfinedDisk {
    fn holds(&self, path: &str) -> bool {
        fs::canonicalize(path).is_ok_and(|real| real.starts_with(&self.project))
    }
}

impl<'d> Remembering<'d> {
    pub fn new(disk: &'d dyn Disk) -> Self {
        Self { disk, entries: Mutex::default() }
    }
}

impl Disk for Remembering<'_> {
    fn entry(&self, path: &str) -> Option<Entry> {
        let mut entries = locked(&self.entries);
        entries
            .get(path)
            .cloned()
            .unwrap_or_else(|| entries.entry(path.to_owned()).or_insert(self.disk.entry(path)).clone())
    }

    fn created(&self, path: &str) -> Option<SystemTime> {
        self.disk.created(path)
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.disk.list(folder)
    }

    fn read(&self, path: &str, limit: usize) -> Option<String> {
        self.disk.read(path, limit)
    }

    fn git(&self, folder: &str, arguments: &[&str]) -> Option<String> {
        self.disk.git(folder, arguments)
    }
}

fn run_git(command: &mut Command, folder: &str, arguments: &[&str]) -> Option<String> {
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
