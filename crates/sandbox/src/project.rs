//! Writable trees, but for the files in them that would run or loosen something outside.
//!
//! One that exists is mounted read-only. One that does not cannot be, short of leaving a placeholder in its place, so
//! it is watched, and taken away if it appears.

use std::fs;
use std::path::{Path, PathBuf};

use crate::layout::{Layout, Mount};
use crate::tables::{GUARDED, GUARDED_IN_GIT, each};

/// Submodules within submodules. Deeper ones are read-only.
const DEPTH_LIMIT: usize = 4;

/// Repositories that can be committed to in a folder that holds several. Each costs some mounts, a read-only one only one.
const REPOSITORY_LIMIT: usize = 64;

/// The paths to guard in a tree that is writable. A worktree's main repository becomes writable too.
pub fn guarded(layout: &mut Layout, tree: &Path) -> Vec<PathBuf> {
    let mut guarded = Vec::from_iter(each(GUARDED).map(|name| tree.join(name)));
    let git = tree.join(".git");
    match git.symlink_metadata() {
        Ok(entry) if entry.is_dir() => in_repository(&git, Some(tree), 0, &mut guarded),
        Ok(_) => {
            if let Some(main) = main_repository(&git) {
                layout.put(&main, Mount::Write);
                in_repository(&main, Some(tree), 0, &mut guarded);
            }
            guarded.push(git);
        }
        Err(_) => {
            let is_repository = |folder: &PathBuf| folder.join(".git").symlink_metadata().is_ok_and(|git| git.is_dir());
            let mut inner = Vec::from_iter(folders(tree).filter(is_repository));
            inner.sort();
            for (number, folder) in inner.iter().enumerate() {
                let (git, mut own) = (folder.join(".git"), Vec::new());
                in_repository(&git, Some(folder), 0, &mut own);
                if number >= REPOSITORY_LIMIT {
                    own.retain(|path| !path.starts_with(&git));
                    own.push(git);
                }
                guarded.append(&mut own);
            }
        }
    }
    guarded
}

/// The values of one key in a git configuration, whatever its section.
pub fn settings<'t>(text: &'t str, key: &'t str) -> impl Iterator<Item = &'t str> {
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    pairs
        .filter(move |(name, _)| name.trim().eq_ignore_ascii_case(key))
        .map(|(_, value)| value.trim().trim_matches('"'))
}

/// `tree` is its files, unless it is a submodule's, which names them itself.
fn in_repository(git: &Path, tree: Option<&Path>, depth: usize, guarded: &mut Vec<PathBuf>) {
    guarded.extend(each(GUARDED_IN_GIT).map(|name| git.join(name)));
    let file = git.join("config");
    let config = file.is_file().then(|| fs::read_to_string(file).ok()).flatten().unwrap_or_default();
    let from =
        |folder: &Path, path: &str| PathBuf::from(callgate_effects::path::normalise(&folder.to_string_lossy(), path));
    let named = settings(&config, "worktree").next().map(|path| from(git, path)).filter(|_| tree.is_none());
    guarded.extend(named.iter().map(|tree| tree.join(".git")));
    guarded.extend(settings(&config, "path").map(|included| from(git, included)));
    // A whole tree of hooks would leave nothing to work on.
    let hooks = tree
        .or(named.as_deref())
        .into_iter()
        .flat_map(|tree| settings(&config, "hooksPath").map(move |hooks| (tree, from(tree, hooks))));
    guarded.extend(hooks.filter(|(tree, hooks)| !tree.starts_with(hooks)).map(|(_, hooks)| match hooks.parent() {
        // husky's stubs run the scripts beside their folder.
        Some(scripts) if hooks.ends_with("_") => scripts.to_owned(),
        _ => hooks,
    }));
    for worktree in folders(&git.join("worktrees")) {
        guarded.extend(["commondir", "gitdir", "config.worktree"].map(|name| worktree.join(name)));
    }
    let mut modules = Vec::from_iter(folders(&git.join("modules")));
    if depth >= DEPTH_LIMIT {
        return guarded.append(&mut modules);
    }
    while let Some(module) = modules.pop() {
        match module.join("HEAD").exists() {
            true => in_repository(&module, None, depth + 1, guarded),
            // A submodule's name may have slashes in it.
            false => modules.extend(folders(&module)),
        }
    }
}

/// The repository that a `.git` file points to, if that lies outside and points back: the file alone could name any.
fn main_repository(file: &Path) -> Option<PathBuf> {
    let named = |file: &Path| {
        let text = file.is_file().then(|| fs::read_to_string(file).ok())??;
        file.parent()?.join(text.trim().trim_start_matches("gitdir: ")).canonicalize().ok()
    };
    let tree = file.parent()?;
    let own =
        named(file).filter(|own| !own.starts_with(tree) && named(&own.join("gitdir")).as_deref() == Some(file))?;
    let main = own.parent().filter(|folder| folder.ends_with("worktrees"))?.parent()?;
    (main.join("HEAD").is_file() && main.join("objects").is_dir()).then(|| main.to_owned())
}

fn folders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}
