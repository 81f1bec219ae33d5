//! Reading, writing, copying and deleting, with a record of what the call itself has put on disk.

use super::Machine;
use super::locate::PATH_LIMIT;
use crate::effect::{Change, Effect, Flow};
use crate::path::{self, Certainty, Place};
use crate::places;
use crate::value::{LOCAL_OUTPUT, SecretKind, Source, Value};
use crate::wildcard::{self, WILDCARDS};
use crate::world::Origin;

pub enum File {
    Folder,
    Link(String),
    Text(Value),
    /// Deleting it loses what was at `from`.
    Moved {
        from: String,
        content: Value,
    },
}

impl File {
    fn content(&self) -> Option<&Value> {
        match self {
            Self::Text(content) | Self::Moved { content, .. } => Some(content),
            Self::Folder | Self::Link(_) => None,
        }
    }

    /// `None` for what holds no content of the call's own making.
    pub fn origin(&self) -> Option<Origin> {
        let content = self.content()?;
        let is_copy = content.text.trim_end().strip_prefix(LOCAL_OUTPUT) == Some("");
        match content.taint.source {
            _ if content.taint.secret_kind() == Some(SecretKind::File) => Some(Origin::Secret),
            Some(Source::Downloaded | Source::Socket | Source::Decoded) if !content.is_known() => {
                Some(Origin::Downloaded)
            }
            _ => (!is_copy).then_some(Origin::Written),
        }
    }

    /// The text that the call leaves in the file, after what `earlier` calls left if it only adds to that.
    pub fn into_text(self, earlier: impl FnOnce() -> Option<String>) -> Option<String> {
        let (Self::Text(content) | Self::Moved { content, .. }) = self else { return None };
        match content.text.strip_prefix(LOCAL_OUTPUT) {
            Some(added) => Some(earlier().unwrap_or_default() + added),
            None => Some(content.text),
        }
    }
}

impl Machine<'_> {
    /// Notes a look at a path's name, size or listing.
    pub fn inspect(&mut self, path: &Value) {
        if let Some(place) = self.locate(path, true) {
            self.emit(Effect::Read { place });
        }
    }

    /// Notes a read and returns what is known of the content.
    pub fn read(&mut self, path: &Value) -> Value {
        if let Some(channel) = self.special_file(&path.text) {
            return self.receive(&channel);
        }
        let Some(place) = self.locate(path, true) else { return Value::local_output() };
        let mut content = self.content(&place);
        if let Some(name) = self.credential_at(&place) {
            content.taint.merge(&Value::secret(SecretKind::File, &name).taint);
        }
        self.spend(content.text.len());
        self.emit(Effect::Read { place });
        content
    }

    /// Like [`Self::read`], for a program that descends into folders.
    pub fn read_tree(&mut self, path: &Value) -> Value {
        let mut content = self.read(path).transformed();
        if let Some(place) = self.locate(path, true).filter(|place| place.remote.is_none()) {
            content.taint.merge(&Value::secret(SecretKind::Folder, &place.path).taint);
            let below = self.files_below(&place.path).filter_map(|(_, file)| match file {
                File::Link(target) => {
                    places::is_credential(target, None).then(|| Value::secret(SecretKind::File, target))
                }
                file => file.content().map(Value::transformed),
            });
            below.for_each(|file| content.taint.merge(&file.taint));
        }
        content
    }

    pub(super) fn content(&mut self, place: &Place) -> Value {
        if let Some(content) = self.files.get(&key(place)).and_then(File::content) {
            return content.clone();
        }
        if place.certainty != Certainty::Exact {
            if !self.spend(self.files.len() * 16) {
                return Value::local_output();
            }
            let mut matching = self.files.iter().filter(|(path, _)| wildcard::matches_path(&place.path, path));
            return matching.find_map(|(_, file)| file.content().cloned()).unwrap_or_else(Value::local_output);
        }
        let mut content = match place.remote.is_none().then(|| self.context.history.origin(&place.path)).flatten() {
            Some(Origin::Secret) => Value::secret(SecretKind::File, &place.path),
            Some(Origin::Downloaded) => Value::from_source(Source::Downloaded),
            Some(Origin::Written) | None => Value::local_output(),
        };
        content.taint.file = place.remote.is_none().then(|| place.path.as_str().into());
        content
    }

    /// The credential file that `place` is or matches, or may match among too many names.
    pub fn credential_at(&self, place: &Place) -> Option<String> {
        let disk = place.remote.is_none().then_some(self.context.disk);
        if place.spellings().any(|path| places::is_credential(path, disk)) {
            // `.env` is a common name for a virtual environment too.
            let is_folder = place.path.ends_with("env") && self.entry(&place.path) == Some(crate::world::Entry::Folder);
            return (!is_folder).then(|| place.to_string());
        }
        if place.certainty == Certainty::Exact {
            return None;
        }
        let name = path::file_name(&place.path).replace(WILDCARDS, "");
        if !name.is_empty() && places::is_credential(&path::join(path::parent(&place.path), &name), None) {
            return Some(place.to_string());
        }
        let Some(matches) = place.on_disk(self.context.disk) else { return Some(place.to_string()) };
        matches.into_iter().find(|path| places::is_credential(path, disk))
    }

    /// The content of `path` if it names a credential, for arguments that may not be paths at all.
    pub fn read_if_credential(&mut self, path: &Value) -> Option<Value> {
        let text = path.text.as_str();
        if text.len() > PATH_LIMIT || text.contains("://") || text.contains('\n') {
            return None;
        }
        let spelled = path::normalise(&self.scope.folder, text);
        let suspect = places::is_credential(&spelled, None) || self.files.contains_key(&spelled);
        let may_be_words = text.strip_prefix(self.home()).unwrap_or(text).contains(' ');
        if !suspect || ((may_be_words || places::is_ambiguous_name(text)) && !self.exists(path)) {
            return None;
        }
        Some(self.read(path)).filter(|content| content.taint.secret_kind() == Some(SecretKind::File))
    }

    pub fn write(&mut self, path: &Value, how: Change, content: &Value) {
        if let Some(channel) = self.special_file(&path.text) {
            let printed = self.deliver(&channel, content.clone());
            return self.show(&printed);
        }
        let Some(place) = self.locate(path, true) else { return };
        match how {
            Change::Permissions | Change::TreePermissions => {}
            // A write in a branch may not happen, so what the file held before still counts.
            Change::Replace if self.conditions == 0 || !self.files.contains_key(&key(&place)) => {
                self.files.insert(key(&place), File::Text(Value::default()));
                self.store(&place, content);
            }
            _ => self.store(&place, content),
        }
        self.emit(Effect::Write { place, how });
    }

    /// Adds to a file that a redirection has already opened.
    pub(super) fn fill(&mut self, path: &Value, content: &Value) {
        if let Some(place) = self.locate(path, true) {
            self.store(&place, content);
        }
    }

    fn store(&mut self, place: &Place, content: &Value) {
        self.secret_flows(content, SecretKind::File, Flow::Copied);
        self.spend(content.text.len());
        if places::arms_prompt(&place.path, &content.text) {
            self.hazard(crate::Hazard::ArmPrompt, &place.path);
        }
        if let Some(File::Text(text) | File::Moved { content: text, .. }) = self.files.get_mut(&key(place)) {
            return text.push(content);
        }
        let mut text = if self.entry(&place.path).is_some() { self.content(place) } else { Value::default() };
        if !text.text.is_empty() {
            text.text.push('\n');
        }
        text.push(content);
        self.files.insert(key(place), File::Text(text));
    }

    pub fn make_folder(&mut self, path: &Value) {
        let Some(place) = self.locate(path, true) else { return };
        self.files.entry(key(&place)).or_insert(File::Folder);
        self.emit(Effect::Write { place, how: Change::Create });
    }

    /// Makes a temporary file or folder, which is no effect worth noting.
    pub fn scratch(&mut self, path: &Value, folder: bool) {
        let made = self
            .locate(path, true)
            .map(|place| (key(&place), if folder { File::Folder } else { File::Text(Value::default()) }));
        self.files.extend(made);
    }

    pub fn link(&mut self, target: &Value, name: &Value, symbolic: bool) {
        let Some(place) = self.locate(name, false) else { return };
        let target =
            if symbolic { Some(target.text.clone()) } else { self.locate(target, true).map(|place| place.path) };
        self.files.extend(target.map(|target| (key(&place), File::Link(target))));
        self.emit(Effect::Write { place, how: Change::Replace });
    }

    pub fn copy(&mut self, from: &Value, to: &Value) {
        let mut content = if self.is_folder(from) { self.read_tree(from) } else { self.read(from) };
        content.text = self.recall(&content);
        self.write(to, Change::Replace, &content);
    }

    pub fn rename(&mut self, from: &Value, to: &Value) {
        if to.text == "/dev/null" {
            return self.delete(from, true);
        }
        self.copy(from, to);
        let (Some(source), Some(target)) = (self.locate(from, false), self.locate(to, true)) else { return };
        if !self.files.contains_key(&key(&source))
            && let Some(File::Text(content)) = self.files.remove(&key(&target))
        {
            self.files.insert(key(&target), File::Moved { from: source.path.clone(), content });
        }
        // A folder from outside the project that goes into a temporary one is gone at the next restart.
        let is_temporary =
            |path: &str| places::temp_folder(path).is_some() && !path::is_within(path, self.context.home);
        let is_outside = self
            .context
            .project
            .is_none_or(|project| !path::is_within(&source.path, project) && !path::is_within(&target.path, project));
        let is_lost = is_outside
            && is_temporary(&target.path)
            && self.context.disk.entry(&source.path) == Some(crate::Entry::Folder);
        self.emit(Effect::Delete { place: source, tree: true, moved: !is_lost });
    }

    pub fn delete(&mut self, path: &Value, tree: bool) {
        let relative = !path.text.starts_with(['/', '~']);
        let mut places: Vec<Place> = self.locate(path, false).into_iter().collect();
        // After a failed `cd`, `rm -rf *` empties the folder that the shell is still in.
        if let Some(other) = self.scope.other_folder.clone().filter(|_| relative && tree) {
            places.extend(
                self.locate_from(&other, path, false)
                    .filter(|place| place.is_all_contents() || path::is_within(&other, &place.path)),
            );
        }
        // The host may have run this in any folder of the project.
        if let Some(project) = self.context.project
            && (self.context.cwd_uncertain && relative && tree && *self.scope.folder == *self.context.cwd)
            && !path.text.split('/').any(|component| matches!(component, ".." | "*"))
            && path.text.trim_end_matches('/') != "."
        {
            places.extend(self.locate_from(&path::join(project, "**"), path, false));
        }
        for place in places {
            let inside = self.files.get_key_value(place.base()).into_iter().chain(self.files_below(place.base()));
            let moved: Vec<Place> = inside
                .filter(|(path, _)| {
                    place.certainty == Certainty::Exact || wildcard::matches_path(&path::join(&place.path, "**"), path)
                })
                .filter_map(|(_, file)| match file {
                    File::Moved { from, .. } => Some(Place { path: from.clone(), alias: None, ..place.clone() }),
                    _ => None,
                })
                .collect();
            self.spend(self.files.len() * 8);
            moved.into_iter().chain([place]).for_each(|place| self.emit(Effect::Delete { place, tree, moved: false }));
        }
    }

    pub(super) fn files_below<'s>(&'s self, folder: &str) -> impl Iterator<Item = (&'s String, &'s File)> + use<'s> {
        let prefix = path::join(folder, "");
        self.files.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix))
    }
}

/// Files of other machines are kept apart from this one's, whose keys start with `/`.
fn key(place: &Place) -> String {
    match (&place.remote, place.certainty) {
        (Some(remote), _) => format!("{}:{}", remote.name, place.path),
        (None, Certainty::Exact) => place.path.clone(),
        (None, _) => format!("?{}", place.path),
    }
}
