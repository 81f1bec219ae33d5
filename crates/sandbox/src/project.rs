//! The project: writable, but for the files that would run or loosen something outside.
//!
//! One that exists is mounted read-only. One that does not cannot be, short of leaving a placeholder in its place, so
//! it is watched, and taken away if it appears.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::layout::{Layout, Mount};
use crate::tables::{GUARDED, GUARDED_IN_GIT, each};

/// Submodules within submodules.
const DEPTH_LIMIT: usize = 4;

/// A path that must stay missing, or stay the link that it is.
pub struct Watched {
    pub path: PathBuf,
    /// The first of its folders, or itself, that is missing or a link.
    from: PathBuf,
    link: Option<PathBuf>,
}

pub fn add(layout: &mut Layout, project: &Path) -> Vec<Watched> {
    layout.put(project, Mount::Write);
    let git = project.join(".git");
    let mut guarded = Vec::from_iter(each(GUARDED).map(|name| project.join(name)));
    match git.symlink_metadata() {
        Ok(entry) if entry.is_dir() => in_repository(&git, 0, &mut guarded),
        Ok(_) => {
            // A commit in a worktree goes to the main repository.
            if let Some(main) = main_repository(&git) {
                layout.put(&main, Mount::Write);
                in_repository(&main, 0, &mut guarded);
            }
            guarded.push(git);
        }
        Err(_) => {}
    }
    guarded.iter().filter_map(|path| guard(layout, path)).collect()
}

fn in_repository(git: &Path, depth: usize, guarded: &mut Vec<PathBuf>) {
    guarded.extend(each(GUARDED_IN_GIT).map(|name| git.join(name)));
    let folders = |name: &str| {
        let entries = fs::read_dir(git.join(name)).into_iter().flatten().flatten();
        entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
    };
    for worktree in folders("worktrees") {
        guarded.extend(["commondir", "gitdir", "config.worktree"].map(|name| worktree.join(name)));
    }
    let mut modules = Vec::from_iter(folders("modules").filter(|_| depth < DEPTH_LIMIT));
    while let Some(module) = modules.pop() {
        match module.join("HEAD").exists() {
            true => in_repository(&module, depth + 1, guarded),
            // A submodule's name may have slashes in it.
            false => modules.extend(folders(&module.to_string_lossy())),
        }
    }
}

/// The repository that a `.git` file points to, if that points back: the file alone could name any.
fn main_repository(file: &Path) -> Option<PathBuf> {
    let named = |file: &Path| {
        let text = fs::read_to_string(file).ok()?;
        file.parent()?.join(text.trim().trim_start_matches("gitdir: ")).canonicalize().ok()
    };
    let own = named(file).filter(|own| named(&own.join("gitdir")).as_deref() == Some(file))?;
    let main = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    (!main.starts_with(file.parent()?)).then(|| main.to_owned())
}

fn guard(layout: &mut Layout, path: &Path) -> Option<Watched> {
    let mut steps = Vec::from_iter(path.ancestors().take_while(|folder| layout.is_writable(folder)));
    steps.reverse();
    let Some(from) = steps.into_iter().find(|step| !step.symlink_metadata().is_ok_and(|entry| !entry.is_symlink()))
    else {
        layout.is_writable(path).then(|| layout.protect(path, Mount::Read));
        return None;
    };
    let link = fs::read_link(from).ok();
    if let Some(real) = link.as_ref().and_then(|_| path.canonicalize().ok()).filter(|real| layout.is_writable(real)) {
        layout.protect(&real, Mount::Read);
    }
    let path = if link.is_some() && path.exists() { from } else { path };
    Some(Watched { path: path.to_owned(), from: from.to_owned(), link })
}

impl Watched {
    /// Puts things back as they were. What had appeared is kept in `keep`, since the user may have made it from outside.
    /// Returns what that was.
    pub fn restore(&self, keep: &Path) -> io::Result<Option<&Path>> {
        let is_link_changed = self.link.is_some() && fs::read_link(&self.from).ok() != self.link;
        let has_appeared = || match self.path.symlink_metadata() {
            Ok(_) => self.link.is_none() || self.path != self.from,
            // Taking a folder's permissions away must not hide what is in it.
            Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
        };
        if !is_link_changed && !has_appeared() {
            return Ok(None);
        }
        // A new link on the way may lead anywhere on the machine, so it goes, and what it leads to stays.
        let steps = self.path.ancestors().take_while(|step| step.starts_with(&self.from));
        let new_link = steps.filter(|step| step.is_symlink() && (*step != self.from || self.link.is_none())).last();
        let found = match (is_link_changed, new_link) {
            (false, Some(link)) => link,
            (false, None) if self.path.symlink_metadata().is_ok() => &self.path,
            _ => &self.from,
        };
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
