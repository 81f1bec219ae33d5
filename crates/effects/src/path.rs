//! Absolute paths: resolving `..` and links, and expanding patterns.

use std::fmt;

use serde::Serialize;

use crate::wildcard::{self, WILDCARDS};
use crate::world::{Disk, Entry};

/// Links followed in one path, as in Linux.
const LINK_LIMIT: usize = 40;

/// Names that one pattern is compared with.
pub const MATCH_LIMIT: usize = 200_000;

/// Stands for the home of a remote account, which cannot be looked up.
pub const REMOTE_HOME: &str = "/~";

/// A path that a call touches.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Place {
    /// Absolute, with `..` and links resolved. A part that is not known is `*`.
    pub path: String,
    /// The path before links were followed, where that differs.
    #[serde(skip)]
    pub alias: Option<String>,
    /// How much of it is known.
    pub certainty: Certainty,
    /// The machine or container, unless it is this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<Remote>,
}

/// How much is known of a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Certainty {
    /// All of it.
    Exact,
    /// It stands for whatever matches it.
    Pattern,
    /// Its start is known, and some later part is not.
    Partial,
    /// It could be anywhere.
    Unknown,
}

/// Another machine, or a container.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Remote {
    /// The host or container.
    pub name: String,
    /// A container's system files come from its image and can be had again.
    pub container: bool,
}

impl Place {
    /// The deepest folder or file of the path that holds no wildcard.
    pub fn base(&self) -> &str {
        match self.path.find(WILDCARDS).filter(|_| self.certainty != Certainty::Exact) {
            Some(wildcard) => parent(&self.path[..=wildcard]),
            None => &self.path,
        }
    }

    /// Whether the path stands for everything in [`Self::base`], as `folder/*` does.
    pub fn is_all_contents(&self) -> bool {
        let below = &self.path[self.base().len()..];
        below.contains('*') && below.replace("[!.]", "").chars().all(|c| matches!(c, '/' | '*' | '?' | '.'))
    }

    /// The paths that this stands for on this machine: itself, or what its pattern matches. `None` if there are too
    /// many names to compare that with.
    pub fn on_disk(&self, disk: &dyn Disk) -> Option<Vec<String>> {
        match self.certainty {
            _ if self.remote.is_some() => Some(Vec::new()),
            Certainty::Exact => Some(vec![self.path.clone()]),
            Certainty::Pattern | Certainty::Partial => expand(disk, &self.path),
            Certainty::Unknown => Some(Vec::new()),
        }
    }

    /// The path, and the name it was reached by.
    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.path.as_str()).chain(self.alias.as_deref())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = crate::value::shown(&self.path);
        match &self.remote {
            Some(remote) if path.starts_with(REMOTE_HOME) => write!(f, "{}:{}", remote.name, &path[1..]),
            Some(remote) => write!(f, "{}:{path}", remote.name),
            None if self.certainty == Certainty::Unknown => f.write_str(&path.replacen("/*", "…", 1)),
            None => f.write_str(&path),
        }
    }
}

/// Whether `path` is `folder` or lies below it.
pub fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || folder == "/")
}

/// The folder that holds `path`.
pub fn parent(path: &str) -> &str {
    match path.trim_end_matches('/').rfind('/') {
        Some(0) => "/",
        Some(slash) => &path[..slash],
        None if path.starts_with('/') => "/",
        None => ".",
    }
}

/// The last component of `path`.
pub fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// `name` inside `folder`.
pub fn join(folder: &str, name: &str) -> String {
    [folder.trim_end_matches('/'), "/", name].concat()
}

/// Makes `path` absolute from `folder` by its text alone.
pub fn normalise(folder: &str, path: &str) -> String {
    walk(folder, path, |_, _| None)
}

/// Makes `path` absolute from `folder`, which holds no links, as the kernel would. A link at the very end is
/// followed only if `follow_last` is set.
pub fn resolve(entry: impl Fn(&str) -> Option<Entry>, folder: &str, path: &str, follow_last: bool) -> String {
    let mut missing: Option<usize> = None;
    walk(folder, path, |so_far, last| {
        // Nothing below a missing folder exists, so the disk need not be asked until `..` leaves it.
        missing = missing.filter(|length| so_far.len() > *length);
        let virtual_file =
            so_far.starts_with("/proc/self") || so_far.starts_with("/dev/fd") || so_far.starts_with("/dev/std");
        if missing.is_some() || virtual_file || (last && !follow_last) || is_within(folder, so_far) {
            return None;
        }
        match entry(so_far) {
            Some(Entry::Link(target)) => return Some(target),
            None => missing = Some(so_far.len()),
            Some(_) => {}
        }
        None
    })
}

/// Walks `path` from `folder`; `link` is told each path reached, and whether it is the last, and may redirect it.
fn walk(folder: &str, path: &str, mut link: impl FnMut(&str, bool) -> Option<String>) -> String {
    let mut resolved = String::with_capacity(folder.len() + path.len() + 1);
    let mut redirected;
    let mut rest = path;
    if !path.starts_with('/') {
        resolved.push_str(folder.trim_end_matches('/'));
    }
    let mut links = 0;
    while !rest.is_empty() {
        let last = !rest.contains('/');
        let (component, after) = rest.split_once('/').unwrap_or((rest, ""));
        rest = after;
        let length = resolved.len();
        match component {
            "" | "." => {}
            ".." => resolved.truncate(resolved.rfind('/').unwrap_or(0)),
            _ => {
                resolved.push('/');
                resolved.push_str(component);
                if let Some(target) = link(&resolved, last).filter(|_| links < LINK_LIMIT) {
                    links += 1;
                    resolved.truncate(if target.starts_with('/') { 0 } else { length });
                    redirected = if last { target } else { [&target, "/", rest].concat() };
                    rest = &redirected;
                }
            }
        }
    }
    if resolved.is_empty() { "/".to_owned() } else { resolved }
}

/// The existing paths that match an absolute pattern. `**` is tried as no folder at all: a search of a whole tree
/// would cost more than a hook may.
fn expand(disk: &dyn Disk, pattern: &str) -> Option<Vec<String>> {
    let mut paths = vec!["/".to_owned()];
    let mut budget = MATCH_LIMIT;
    for component in pattern.split('/').filter(|component| !matches!(*component, "" | "**")) {
        if !component.contains(WILDCARDS) {
            paths.iter_mut().for_each(|path| *path = join(path, component));
            continue;
        }
        let mut matched = Vec::new();
        for folder in &paths {
            let names = disk.list(folder);
            budget = budget.checked_sub(names.len() + 1)?;
            let visible = names.iter().filter(|name| !name.starts_with('.') || component.starts_with('.'));
            matched.extend(visible.filter(|name| wildcard::matches(component, name)).map(|name| join(folder, name)));
        }
        paths = matched;
    }
    if !file_name(pattern).contains(WILDCARDS) {
        paths.retain(|path| disk.entry(path).is_some());
    }
    Some(paths)
}
