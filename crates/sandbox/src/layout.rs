//! The file system as the sandbox sees it: nothing but what is listed here.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq)]
pub enum Mount {
    Read,
    Write,
    /// Another folder of the machine, writable.
    From(PathBuf),
    /// The machine's folder, with changes kept in memory.
    Overlay,
    /// Empty, in memory and writable.
    Scratch,
    /// Empty and in memory. Landlock keeps files from being made directly in it, where they would be lost unnoticed.
    Home,
    Hidden {
        is_folder: bool,
    },
    Link(PathBuf),
}

/// By path, so that a folder comes before what is in it. Paths have no links in them.
#[derive(Default)]
pub struct Layout(pub BTreeMap<PathBuf, Mount>);

impl Layout {
    pub fn put(&mut self, path: impl Into<PathBuf>, mount: Mount) {
        self.0.insert(path.into(), mount);
    }

    /// The innermost mount at or above `path`.
    pub fn covering(&self, path: &Path) -> Option<(&PathBuf, &Mount)> {
        path.ancestors().find_map(|folder| self.0.get_key_value(folder))
    }

    /// Whether the machine's own file shows at `path`.
    pub fn shows(&self, path: &Path) -> bool {
        matches!(self.covering(path), Some((_, Mount::Read | Mount::Write | Mount::Overlay)))
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        matches!(self.covering(path), Some((_, Mount::Write)))
    }

    /// Makes what `path` leads to readable or writable, also under that name, and returns it if that took a mount.
    ///
    /// A link that the sandbox could have made in an earlier run is not followed.
    pub fn share(&mut self, path: &Path, mount: Mount) -> Option<PathBuf> {
        path.symlink_metadata().ok().filter(|_| path.is_absolute())?;
        let is_planted = |folder: &Path| {
            folder.parent().and_then(|above| above.canonicalize().ok()).is_some_and(|above| self.is_writable(&above))
        };
        let real = path.canonicalize().ok()?;
        if real != path && path.ancestors().any(|folder| folder.is_symlink() && is_planted(folder)) {
            return None;
        }
        if real != path
            && matches!(self.covering(path), None | Some((_, Mount::Scratch | Mount::Home)))
            && self.is_bare(path)
        {
            self.put(path, Mount::Link(real.clone()));
        }
        let is_there = if mount == Mount::Write { self.is_writable(&real) } else { self.shows(&real) };
        (!is_there).then(|| self.put(&real, mount)).map(|()| real)
    }

    /// Covers `path` up, if it shows.
    pub fn hide(&mut self, path: &Path) {
        if let Some(real) = path.canonicalize().ok().filter(|real| self.shows(real)) {
            self.protect(&real, Mount::Hidden { is_folder: real.is_dir() });
        }
    }

    /// Adds a mount inside a writable one. The folders between become mounts too, so that none can be renamed away.
    pub fn protect(&mut self, path: &Path, mount: Mount) {
        for folder in Vec::from_iter(path.ancestors().skip(1).take_while(|folder| self.is_writable(folder))) {
            self.put(folder, Mount::Write);
        }
        self.put(path, mount);
    }

    /// Whether nothing is mounted at or below `path`.
    pub fn is_bare(&self, path: &Path) -> bool {
        self.0.range(path.to_owned()..).next().is_none_or(|(next, _)| !next.starts_with(path))
    }
}
