//! Edits a host's settings file, and leaves its comments, layout and other settings as they are.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use super::{Wiring, our_command};

pub const BOM: &str = "\u{feff}";

pub struct Settings {
    path: PathBuf,
    /// What is on disk.
    original: String,
    tree: CstRootNode,
}

impl Settings {
    /// A missing file reads as an empty one.
    pub fn read(path: &Path) -> Result<Self> {
        let original = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.map_err(|error| anyhow!("cannot read {}: {error}", path.display()))?,
        };
        let tree = CstRootNode::parse(original.trim_start_matches(BOM), &ParseOptions::default());
        let tree =
            tree.map_err(|error| anyhow!("{} is not valid JSON, so it was left as it is: {error}", path.display()))?;
        Ok(Self { path: path.to_owned(), original, tree })
    }

    pub fn root(&self) -> Option<CstObject> {
        self.tree.object_value()
    }

    pub fn value(&self) -> Value {
        self.tree.to_serde_value().unwrap_or_default()
    }

    /// Each of callgate's handlers for an event, with the matcher of its group.
    pub fn handlers(&self, event: &str) -> Vec<(Value, Option<String>)> {
        let entries = self.value()["hooks"][event].as_array().cloned().unwrap_or_default();
        let in_entry = |entry: Value| {
            let matcher = entry["matcher"].as_str().map(str::to_owned);
            entry["hooks"]
                .as_array()
                .cloned()
                .unwrap_or_else(|| vec![entry])
                .into_iter()
                .map(move |handler| (handler, matcher.clone()))
        };
        entries.into_iter().flat_map(in_entry).filter(|(handler, _)| our_command(handler).is_some()).collect()
    }

    /// Leaves exactly one entry of callgate's under each of the host's events. One that is right already is not
    /// touched, as Codex ties its trust to an entry's position.
    pub fn add(&self, wiring: &Wiring, command: &str) -> Result<()> {
        let misshapen = |what: &str| {
            anyhow!(
                "{} has {what} in a form that {} does not read, so it was left as it is",
                self.path.display(),
                wiring.title
            )
        };
        let root = self.tree.object_value_or_create().ok_or_else(|| misshapen("its settings"))?;
        if wiring.is_flat() && root.get("version").is_none() {
            root.insert(0, "version", input(&1.into()));
        }
        let hooks = root.object_value_or_create("hooks").ok_or_else(|| misshapen("`hooks`"))?;
        for event in wiring.events {
            let wanted = wiring.entry(event, command);
            let entries = hooks.array_value_or_create(event).ok_or_else(|| misshapen(&format!("`{event}`")))?;
            let is_there = entries.elements().iter().any(|entry| entry.to_serde_value().as_ref() == Some(&wanted));
            if !is_there || self.handlers(event).len() > 1 {
                remove_ours(&entries);
                entries.append(input(&wanted));
            }
        }
        Ok(())
    }

    /// Takes callgate's handlers out, with whatever held nothing else.
    pub fn remove(&self) {
        let Some(property) = self.tree.object_value().and_then(|root| root.get("hooks")) else { return };
        let mut removed = false;
        for event in property.object_value().iter().flat_map(CstObject::properties) {
            if let Some(entries) = event.array_value().filter(remove_ours) {
                removed = true;
                if entries.elements().is_empty() {
                    event.remove();
                }
            }
        }
        if removed && property.object_value().is_some_and(|hooks| hooks.properties().is_empty()) {
            property.remove();
        }
    }

    pub fn is_changed(&self) -> bool {
        self.tree.to_string() != self.original.trim_start_matches(BOM)
    }

    pub fn save(&self) -> Result<()> {
        replace(&self.path, &format!("{}{}", if self.original.starts_with(BOM) { BOM } else { "" }, self.tree))
    }
}

/// Replaces a file in one step. A link, as to a folder of dotfiles, stays a link.
pub fn replace(file: &Path, text: &str) -> Result<()> {
    let write = || {
        let path = fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
        let folder = path.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(&path) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        anyhow::Ok(())
    };
    write().map_err(|error| anyhow!("cannot write {}: {error}", file.display()))
}

/// Returns whether there were any.
fn remove_ours(entries: &CstArray) -> bool {
    let is_ours = |node: &CstNode| node.to_serde_value().is_some_and(|handler| our_command(&handler).is_some());
    let mut removed = false;
    for entry in entries.elements() {
        let group = entry.as_object().and_then(|entry| entry.array_value("hooks"));
        let emptied =
            group.filter(remove_ours).inspect(|_| removed = true).is_some_and(|group| group.elements().is_empty());
        if emptied || is_ours(&entry) {
            removed = true;
            entry.remove();
        }
    }
    removed
}

pub fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, field)| (key.clone(), input(field))).collect())
        }
    }
}
