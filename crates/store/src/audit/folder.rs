//! The log as files in `audit/`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::reader::{Backwards, Tail};
use super::verify::Walk;
use super::{Checkpoint, Follower, Head, Lines, Log, Record, Verification, append, line};
use crate::StoreError;
use crate::error::At;
use crate::files::Files;

/// The file that is being appended to. Older ones are named for their last record, and so sort before it.
pub const CURRENT: &str = "current.jsonl";

/// No record is this long; reading on would only use up memory.
const LINE_LIMIT: u64 = 16 << 20;

impl Log for Files {
    fn backwards(&self, before: Option<u64>) -> Result<Lines<'_>, StoreError> {
        let (mut segments, before) = (segments(&self.folder)?, before.unwrap_or(u64::MAX));
        let older = segments.iter().take_while(|path| last_record(path).is_some_and(|last| last < before)).count();
        segments.truncate(older + 1);
        let is_newer = move |line: &Result<Vec<u8>, _>| line.as_ref().is_ok_and(|line| line::seq(line) >= Some(before));
        Ok(Box::new(Backwards::new(segments).skip_while(is_newer)))
    }

    fn forwards(&self) -> Result<Lines<'_>, StoreError> {
        let open = |path: PathBuf| File::open(&path).at(&path).map(|file| (BufReader::new(file), path));
        let files = segments(&self.folder)?.into_iter().map(open).collect::<Result<Vec<_>, _>>()?;
        Ok(Box::new(files.into_iter().flat_map(|(file, path)| file.split(b'\n').map(move |line| line.at(&path)))))
    }

    fn follow(&self) -> Result<Follower<'_>, StoreError> {
        let _quiet = self.lock()?;
        let mut tail = Tail::new(self.folder.join("audit").join(CURRENT))?;
        Ok(Box::new(move || tail.poll()))
    }

    fn checkpoint(&self) -> Result<Checkpoint, StoreError> {
        let sealed = self.lock().and_then(|_held| Head::read(self))?;
        let broken = || StoreError::Damaged { path: self.folder.join("head"), cause: "its seal is broken".to_owned() };
        Ok(Checkpoint::sign(&self.key, &Head::unseal(&sealed, &self.key).ok_or_else(broken)?))
    }

    fn verify(&self, kept: &[Checkpoint], progress: &mut dyn FnMut(u64, u64)) -> Result<Verification, StoreError> {
        // Under the lock, the head and the sizes belong together; later records are left for the next time.
        let lock = self.lock()?;
        let (head, stored) = (Head::unseal(&Head::read(self)?, &self.key), Checkpoint::stored(self)?);
        let mut files = Vec::new();
        for path in segments(&self.folder)? {
            let file = File::open(&path).at(&path)?;
            files.push((file.metadata().at(&path)?.len(), file, path));
        }
        drop(lock);

        let mut walk = Walk::new(&self.key, head, stored.iter().chain(kept));
        let (total, mut done, mut bytes) = (files.iter().map(|(size, ..)| size).sum(), 0, Vec::new());
        for (size, file, path) in files {
            let mut reader = BufReader::with_capacity(1 << 20, file.take(size));
            for number in 1.. {
                bytes.clear();
                done += reader.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut bytes).at(&path)? as u64;
                match bytes.strip_suffix(b"\n") {
                    None if bytes.is_empty() => break,
                    None if done == total && line::decode(&bytes).is_none() => walk.found.unfinished = true,
                    text => walk.step(text.unwrap_or(&bytes), Some((&path, number))),
                }
                if number % 4096 == 0 {
                    progress(done, total);
                }
            }
        }
        Ok(walk.finish())
    }

    /// Only whole files go, and never the current one.
    fn prune(&self, time: SystemTime) -> Result<Option<u64>, StoreError> {
        let mut lock = self.lock()?;
        let mut old = Vec::new();
        for path in segments(&self.folder)? {
            let modified = fs::metadata(&path).and_then(|file| file.modified()).at(&path)?;
            let Some(last) = last_record(&path).filter(|_| modified < time) else { break };
            old.push((last, path));
        }
        let Some((through, _)) = old.last() else { return Ok(None) };
        append(&mut lock, &[line::fields(&Record::pruned(*through))?])?;
        old.iter().try_for_each(|(_, path)| fs::remove_file(path).at(path))?;
        Ok(Some(*through))
    }
}

/// The log's files, oldest first.
fn segments(state: &Path) -> Result<Vec<PathBuf>, StoreError> {
    let folder = state.join("audit");
    let entries = fs::read_dir(&folder).if_present(&folder)?.into_iter().flatten();
    let mut paths = entries.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>().at(&folder)?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    paths.sort();
    Ok(paths)
}

fn last_record(segment: &Path) -> Option<u64> {
    segment.file_stem()?.to_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Store;

    fn filled(records: usize) -> (tempfile::TempDir, Store) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path()).unwrap();
        (0..records).for_each(|_| add(&store));
        (folder, store)
    }

    fn add(store: &Store) {
        store.begin().unwrap().commit([Record::note("control", "a note".to_owned())]).unwrap();
    }

    fn faults(store: &Store) -> Vec<String> {
        store.log().unwrap().verify(&[], &mut |_, _| ()).unwrap().damage.into_iter().map(|damage| damage.what).collect()
    }

    #[test]
    fn the_chain_runs_on_through_rotation_and_pruning() {
        let (folder, store) = filled(60);
        let log = store.log().unwrap();
        assert!(segments(folder.path()).unwrap().len() > 2);
        assert_eq!(faults(&store), [""; 0]);
        assert!(log.prune(std::time::SystemTime::now()).unwrap() > Some(1));
        assert_eq!(faults(&store), [""; 0]);
    }

    #[test]
    fn a_deleted_old_file_is_named() {
        let (folder, store) = filled(60);
        fs::remove_file(&segments(folder.path()).unwrap()[0]).unwrap();
        assert!(faults(&store)[0].starts_with("records 1 to "), "{:?}", faults(&store));
    }

    #[test]
    fn records_written_just_before_a_kill_are_adopted() {
        let (folder, store) = filled(2);
        let head = fs::read(folder.path().join("head")).unwrap();
        store
            .begin()
            .unwrap()
            .commit(["one", "two", "three"].map(|note| Record::note("control", note.to_owned())))
            .unwrap();
        fs::write(folder.path().join("head"), head).unwrap();
        add(&store);
        assert_eq!(store.log().unwrap().verify(&[], &mut |_, _| ()).unwrap().records, 6);
        assert_eq!(faults(&store), [""; 0]);
    }

    #[test]
    fn a_kept_checkpoint_shows_a_rollback_of_the_whole_folder() {
        let (folder, store) = filled(2);
        let saved = ["head", "audit/current.jsonl"]
            .map(|name| (folder.path().join(name), fs::read(folder.path().join(name)).unwrap()));
        add(&store);
        let kept = store.log().unwrap().checkpoint().unwrap();
        saved.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        assert_eq!(faults(&store), [""; 0]);
        let found = store.log().unwrap().verify(&[kept], &mut |_, _| ()).unwrap();
        assert_eq!(found.damage[0].what, "record 3 is missing at the end of the log: its tail was cut");
    }

    #[test]
    fn emptying_the_head_does_not_hide_a_cut() {
        let (folder, store) = filled(3);
        fs::write(folder.path().join("head"), "").unwrap();
        add(&store);
        assert!(faults(&store)[0].starts_with("record 4 reports"), "{:?}", faults(&store));
    }
}
