//! From a value that names a file to the place it stands for.

use super::files::File;
use super::{Machine, Site};
use crate::path::{self, Certainty, Place, Remote};
use crate::value::{HOLES, UNKNOWN, Value};
use crate::wildcard::WILDCARDS;
use crate::world::Entry;

/// Longest path that is looked up on disk, as in Linux. A longer one is text that some program was given.
pub(super) const PATH_LIMIT: usize = 4096;

impl Machine<'_> {
    /// Where `value` points from the working directory. `None` means nowhere that outlives the call.
    pub fn locate(&mut self, value: &Value, follow_last: bool) -> Option<Place> {
        let folder = self.scope.folder.clone();
        self.locate_from(&folder, value, follow_last)
    }

    pub(super) fn locate_from(&mut self, folder: &str, value: &Value, follow_last: bool) -> Option<Place> {
        // Tools and many programs expand `~/` themselves.
        let expanded = value.text.strip_prefix("~/").map(|rest| path::join(self.home(), rest));
        let text = expanded.as_deref().unwrap_or(&value.text);
        if text.is_empty() || !self.spend(text.len() * 64 + folder.len() * 16) {
            return None;
        }
        let folder = if text.starts_with(['/', UNKNOWN, crate::value::LOCAL_OUTPUT]) { "/" } else { folder };
        let certainty = match () {
            () if text.starts_with(HOLES) || folder.trim_start_matches('/').starts_with(HOLES) => Certainty::Unknown,
            () if text.contains(HOLES) || folder.contains(HOLES) => Certainty::Partial,
            () if (value.pattern && text.contains(WILDCARDS)) || folder.contains('*') => Certainty::Pattern,
            () => Certainty::Exact,
        };
        let mut place = Place { path: path::normalise(folder, text), alias: None, certainty, remote: None };
        match &self.scope.site {
            _ if certainty == Certainty::Unknown => {
                place.path = path::join("/*", place.path.trim_start_matches('/').trim_start_matches(HOLES));
                place.path = path::normalise("/", &place.path);
            }
            Site::Local if text.len() <= PATH_LIMIT => {
                let resolved = path::resolve(|path| self.entry(path), folder, text, follow_last);
                place.alias = (resolved != place.path).then(|| std::mem::replace(&mut place.path, resolved));
            }
            Site::Local | Site::Remote(_) => {}
            Site::Throwaway(mounts) => {
                let holding = mounts.iter().filter(|mount| path::is_within(&place.path, &mount.inside));
                let below = || mounts.iter().find(|mount| path::is_within(&mount.inside, place.base()));
                let mount = holding.max_by_key(|mount| mount.inside.len()).or_else(below)?;
                if mount.source.starts_with('/') {
                    let inside = place.path.strip_prefix(mount.inside.as_str()).unwrap_or_default();
                    place.path = path::normalise(&mount.source, inside.trim_start_matches('/'));
                } else {
                    place.remote = Some(Remote { name: format!("volume {}", mount.source), container: true });
                }
            }
        }
        if let Site::Remote(remote) = &self.scope.site {
            place.remote = Some(remote.clone());
        }
        if certainty != Certainty::Exact {
            place.path = place.path.replace(HOLES, "*");
        }
        Some(place)
    }

    /// What is at an absolute path, counting what this call has made.
    pub fn entry(&self, path: &str) -> Option<Entry> {
        match self.files.get(path) {
            Some(File::Link(target)) => Some(Entry::Link(target.clone())),
            Some(File::Folder) => Some(Entry::Folder),
            Some(File::Text(_)) => Some(Entry::File),
            Some(File::Moved { from, .. }) => self.context.disk.entry(from).or(Some(Entry::File)),
            None => self.context.disk.entry(path).or_else(|| self.files_below(path).next().map(|_| Entry::Folder)),
        }
    }

    pub fn is_folder(&mut self, value: &Value) -> bool {
        value.text.ends_with('/')
            || self.locate(value, true).is_some_and(|place| self.entry(&place.path) == Some(Entry::Folder))
    }

    pub fn exists(&mut self, value: &Value) -> bool {
        self.locate(value, false).is_some_and(|place| place.remote.is_none() && self.entry(&place.path).is_some())
    }

    /// Changes the working directory. With `may_fail`, the shell carries on where it was if the folder is missing.
    pub fn enter(&mut self, folder: &Value, may_fail: bool) {
        let previous = self.scope.folder.clone();
        let local = matches!(self.scope.site, Site::Local);
        let target = match self.locate(folder, true) {
            Some(place) if local && place.certainty != Certainty::Unknown && folder.is_known() => place.path,
            _ if folder.text.starts_with(HOLES) => folder.text.clone(),
            _ => path::normalise(&previous, &folder.text),
        };
        let missing = local && !target.contains(HOLES) && !target.contains('*') && self.entry(&target).is_none();
        let other = self.scope.other_folder.take().filter(|_| missing || !folder.text.starts_with('/'));
        self.scope.other_folder = match missing && may_fail && !self.scope.exits_on_error {
            true => other.or_else(|| Some(previous.clone())),
            false => other.map(|other| path::normalise(&other, &folder.text).into()),
        };
        self.assign("OLDPWD", previous.as_ref().into());
        if self.scope.variables.contains_key("PWD") {
            self.assign("PWD", if missing { Value::unknown() } else { target.as_str().into() });
        }
        self.scope.folder = target.into();
    }
}
