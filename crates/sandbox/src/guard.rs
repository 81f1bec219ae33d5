//! Keeps one path as it is.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::layout::{Layout, Mount};

/// A path that must stay missing, or stay the link that it is.
pub struct Watched {
    pub path: PathBuf,
    /// The first of its folders, or itself, that is missing or a link.
    from: PathBuf,
    link: Option<PathBuf>,
    /// The outermost folder that is writable.
    top: PathBuf,
}

/// Makes it read-only, or else returns what must be watched.
pub fn guard(layout: &mut Layout, path: &Path) -> Option<Watched> {
    let mut steps = Vec::from_iter(path.ancestors().take_while(|folder| layout.is_writable(folder)));
    let top = steps.last()?.to_path_buf();
    steps.reverse();
    let is_link = |step: &&Path| step.symlink_metadata().map(|entry| entry.is_symlink()).ok();
    let Some((from, is_link)) =
        steps.into_iter().map(|step| (step, is_link(&step))).find(|(_, is_link)| *is_link != Some(false))
    else {
        layout.protect(path, Mount::Read);
        return None;
    };
    let link = is_link.and_then(|_| fs::read_link(from).ok());
    if let Some(real) = link.as_ref().and_then(|_| path.canonicalize().ok()).filter(|real| layout.is_writable(real)) {
        layout.protect(&real, Mount::Read);
    }
    let path = if link.is_some() && path.exists() { from } else { path };
    Some(Watched { path: path.to_owned(), from: from.to_owned(), link, top })
}

impl Watched {
    /// Puts things back as they were. What had appeared is kept in `keep`, since the user may have made it from outside.
    /// Returns what that was.
    pub fn restore(&self, keep: &Path) -> io::Result<Option<&Path>> {
        self.take_away(keep).or_else(|_| {
            // The command may have taken permissions away to keep it there.
            let folders = Vec::from_iter(self.path.ancestors().take_while(|folder| folder.starts_with(&self.top)));
            for folder in folders.into_iter().rev() {
                let Some(entry) = folder.symlink_metadata().ok().filter(fs::Metadata::is_dir) else { break };
                fs::set_permissions(folder, Permissions::from_mode(entry.permissions().mode() | 0o700))?;
            }
            self.take_away(keep)
        })
    }

    fn take_away(&self, keep: &Path) -> io::Result<Option<&Path>> {
        let is_link_changed = self.link.is_some() && fs::read_link(&self.from).ok() != self.link;
        let has_appeared = match self.path.symlink_metadata() {
            Ok(_) => self.link.is_none() || self.path != self.from,
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
            Err(_) => false,
        };
        if !is_link_changed && !has_appeared {
            return Ok(None);
        }
        // A new link on the way may lead anywhere on the machine, so it goes, and what it leads to stays.
        let steps = self.path.ancestors().take_while(|step| step.starts_with(&self.from));
        let new_link = steps.filter(|step| step.is_symlink() && (*step != self.from || self.link.is_none())).last();
        let found = if is_link_changed { &self.from } else { new_link.unwrap_or(&self.path) };
        if found.symlink_metadata().is_ok() {
            let unique = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
            let name = format!("{}.refused-{unique}", found.file_name().unwrap_or_default().display());
            fs::create_dir_all(keep)?;
            // On another file system it is only renamed.
            fs::rename(found, keep.join(&name)).or_else(|_| fs::rename(found, found.with_file_name(name)))?;
        }
        self.link
            .iter()
            .filter(|_| found == self.from)
            .try_for_each(|link| std::os::unix::fs::symlink(link, &self.from))?;
        Ok(Some(found))
    }
}
