//! The state folder: its layout, its lock and its housekeeping.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::audit::{Appender, Head};
use crate::error::At;
use crate::key::Key;
use crate::private::PrivateSessions;
use crate::recent::Recent;
use crate::transaction::{Changes, Saved};
use crate::{Document, SESSION_LIFE, StoreError, locked, marks, snapshot};

/// How long a process waits for the lock before it takes the holder to be stuck.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

const SWEEP_EVERY: Duration = Duration::from_secs(24 * 3600);

pub struct Files {
    pub folder: PathBuf,
    pub key: Key,
    /// Holds the end of the audit chain, and is the file that writers lock.
    pub head: File,
    pub recent: Recent,
    pub private: PrivateSessions,
    /// Keeps this process's threads apart; they would share one file lock.
    writer: Mutex<Option<Appender>>,
}

pub struct Lock<'f> {
    pub files: &'f Files,
    /// The log as this process last left it.
    pub appender: MutexGuard<'f, Option<Appender>>,
}

impl Files {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let (key_path, head_path) = (folder.join("key"), folder.join("head"));
        // The log in a read-only folder can still be read.
        let head = create(&head_path, OpenOptions::new().read(true).write(true))
            .or_else(|error| File::open(&head_path).map_err(|_| error))?;
        // It is read after every write, so its time of access would be stored each time. Only its owner may ask this.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fcntl_setfl(&head, rustix::fs::OFlags::NOATIME);
        let read_key = || match fs::read(&key_path).if_present(&key_path)? {
            None => Ok(None),
            Some(bytes) => bytes.try_into().map(|bytes| Some(Key(bytes))).map_err(|_| StoreError::Damaged {
                path: key_path.clone(),
                cause: "it is not 32 bytes long".to_owned(),
            }),
        };
        let with = |key| Self {
            folder: folder.to_owned(),
            key,
            head,
            recent: Recent::default(),
            private: PrivateSessions::default(),
            writer: Mutex::default(),
        };
        if let Some(key) = read_key()? {
            return Ok(with(key));
        }
        let fresh = with(Key::random()?);
        let lock = fresh.lock()?;
        let theirs = read_key()?;
        if theirs.is_none() {
            fs::set_permissions(folder, fs::Permissions::from_mode(0o700)).at(folder)?;
            if !folder.join("audit").exists() {
                Head::default().write(&fresh)?;
            }
            replace(&key_path, &fresh.key.0)?;
        }
        drop(lock);
        Ok(Self { key: theirs.unwrap_or(fresh.key), ..fresh })
    }

    pub fn lock(&self) -> Result<Lock<'_>, StoreError> {
        let (started, mut pause) = (Instant::now(), Duration::from_micros(20));
        let appender = locked(&self.writer);
        loop {
            match self.head.try_lock() {
                Ok(()) => return Ok(Lock { files: self, appender }),
                Err(TryLockError::Error(error)) => return Err(error).at(&self.folder.join("head")),
                Err(TryLockError::WouldBlock) if started.elapsed() > LOCK_PATIENCE => {
                    return Err(StoreError::Locked(self.folder.join("head")));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
            }
            pause = (pause * 2).min(Duration::from_millis(2));
        }
    }

    pub fn load<T: Document>(&self, name: &str) -> Result<Arc<T>, StoreError> {
        match self.private.get(name) {
            Some(private) => {
                Ok(locked(&private).document.clone().and_then(|value| value.downcast().ok()).unwrap_or_default())
            }
            None => self.recent.load(name, &self.folder),
        }
    }

    fn save(&self, name: &str, line: &[u8]) -> Result<(), StoreError> {
        let is_new = snapshot::append(&self.folder.join(name), line)?;
        if is_new && name.starts_with("sessions/") {
            self.forget_old_sessions();
        }
        Ok(())
    }

    /// Failing to tidy up is no reason to refuse a call, so errors are passed over.
    fn forget_old_sessions(&self) {
        let (folder, stamp) = (self.folder.join("sessions"), self.folder.join("swept"));
        let age = |path: &Path| fs::metadata(path).ok()?.modified().ok()?.elapsed().ok();
        if age(&stamp).is_some_and(|age| age < SWEEP_EVERY) || fs::write(&stamp, "\n").is_err() {
            return;
        }
        let is_old = |path: &Path| age(path).is_some_and(|age| age > SESSION_LIFE);
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let session = path.with_extension("");
            if is_old(&session) || (!session.exists() && is_old(&path)) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

impl Lock<'_> {
    pub fn apply(self, changes: Changes) -> Result<(), StoreError> {
        let Files { folder, recent, private, .. } = self.files;
        for (name, entries) in &changes.marks {
            if let Some(private) = private.get(name) {
                locked(&private).extend(entries)?;
                continue;
            }
            let is_appended = marks::append(&folder.join(name), entries);
            recent.extend_journal(name, matches!(is_appended, Ok(true)).then_some(entries));
            is_appended?;
        }
        for Saved { name, line, value } in changes.documents {
            let Some(line) = line else {
                private.get(&name).into_iter().for_each(|private| locked(&private).document = Some(Arc::clone(&value)));
                continue;
            };
            let latest = changes.loaded.iter().find(|(loaded, _)| *loaded == name);
            let appended = latest.map(|(_, latest)| recent.append(&name, folder, latest, &line, value));
            if appended.transpose().at(folder)? != Some(true) {
                self.files.save(&name, &line)?;
            }
        }
        Ok(())
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        // Closing the file, at the latest when the process ends, releases the lock too.
        let _ = self.files.head.unlock();
    }
}

/// Opens a file that only its owner can read, making it and its folders if they are missing.
pub fn create(path: &Path, options: &mut OpenOptions) -> Result<File, StoreError> {
    match (options.create(true).mode(0o600).open(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            DirBuilder::new().recursive(true).mode(0o700).create(folder).at(folder)?;
            options.open(path).at(path)
        }
        (opened, _) => opened.at(path),
    }
}

/// Swaps in new content, so that a reader sees all of it or none. The caller holds the lock.
pub fn replace(path: &Path, content: &[u8]) -> Result<(), StoreError> {
    let draft = path.with_extension("new");
    create(&draft, OpenOptions::new().write(true).truncate(true))?.write_all(content).at(&draft)?;
    fs::rename(&draft, path).at(path)
}
