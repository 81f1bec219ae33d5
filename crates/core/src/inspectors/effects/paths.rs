//! Which reads, writes and deletions of files are ordinary.

use callgate_effects::path::{self, file_name, is_within};
use callgate_effects::places::{self, Role};
use callgate_effects::{Certainty, Change, Entry, Place, wildcard};

use super::repository::Git;
use crate::marks::{Mark, path_key};
use crate::rules::{self, Rule};
use crate::{Finding, Subject, Zone};

/// What in a repository's store is git's own and cannot be had again. Other tools keep their files there too.
const GIT_STORE_PARTS: &str = "|objects|refs|reftable|packed-refs|HEAD|index|logs|modules|worktrees|lfs|shallow|[*]";

pub fn outside(subject: &Subject, place: &Place) -> Option<Finding> {
    let inside = place.remote.is_none() && subject.zone(place.base()) == Zone::Project;
    subject.finding(rules::OUTSIDE_PROJECT, place).filter(|_| !inside)
}

/// Whoever reads the gate's key can forge its records.
pub fn read(subject: &Subject, place: &Place) -> Option<Finding> {
    let state = &subject.surroundings.state;
    let is_key = place.remote.is_none()
        && is_within(place.base(), state)
        && wildcard::matches_path(&place.path, &path::join(state, "key"));
    is_key.then(|| subject.finding(rules::GATE_FILES, place)).flatten()
}

pub fn write(subject: &Subject, place: &Place, how: Change) -> Option<Finding> {
    let rule = match &place.remote {
        Some(remote) if remote.container => None,
        Some(_) => guarded(places::role(&place.path, path::REMOTE_HOME)).filter(|_| how != Change::Create),
        None => {
            let (paths, unseen) = candidates(subject, place);
            paths.iter().find_map(|path| write_rule(subject, path, how)).or(unseen)
        }
    };
    subject.finding(rule?, place)
}

fn write_rule(subject: &Subject, path: &str, how: Change) -> Option<&'static Rule> {
    let home = &subject.surroundings.home;
    let permissions = matches!(how, Change::Permissions | Change::TreePermissions);
    if subject.surroundings.is_own(path) {
        return Some(rules::GATE_FILES);
    }
    if permissions && (places::is_vital(path, home) || holds_gate(subject, path)) && subject.zone(path) == Zone::Outside
    {
        return Some(rules::SYSTEM_FILES);
    }
    let zone = subject.zone(path);
    match places::role(path, home) {
        _ if zone == Zone::Temporary => None,
        Some(Role::System) if zone == Zone::Project || is_within(path, home) => None,
        Some(Role::System) => Some(rules::SYSTEM_FILES),
        _ if how == Change::Create => None,
        Some(Role::Credential) => {
            let is_new_here = zone == Zone::Project && (how == Change::Append || subject.disk.entry(path).is_none());
            let at_stake = !permissions
                && !is_new_here
                && !is_made(subject, path)
                && places::is_credential(path, Some(subject.disk));
            at_stake.then_some(rules::CHANGE_CREDENTIAL)
        }
        Some(Role::Startup) if permissions && !path.contains("/hooks/") => None,
        Some(Role::Disk) if permissions => Some(rules::SYSTEM_FILES),
        None => (is_in_git_store(path) && !permissions).then_some(rules::GIT_STORE),
        role => guarded(role),
    }
}

pub fn delete(subject: &Subject, git: &mut Git, place: &Place, tree: bool, moved: bool) -> Option<Finding> {
    let base = place.base();
    let everything = (tree && place.certainty == Certainty::Exact) || place.is_all_contents();
    let is_generated = || places::is_generated(file_name(&place.path));
    let rule = match (&place.remote, place.certainty) {
        (_, Certainty::Unknown) if subject.surroundings.is_own(&place.path) => Some(rules::GATE_FILES),
        (_, Certainty::Unknown) => (!moved && !is_generated()).then_some(rules::UNKNOWN_TARGET),
        (Some(remote), _) if everything && !remote.container && places::is_vital(base, path::REMOTE_HOME) => {
            Some(rules::WIPE)
        }
        (Some(_), _) => {
            let is_scratch =
                places::temp_folder(base).is_some() || is_generated() || places::is_generated(file_name(base));
            (!moved && !is_scratch).then_some(rules::DELETE_REMOTE)
        }
        (None, _) => {
            let (mut paths, unseen) = candidates(subject, place);
            paths.extend(place.is_all_contents().then(|| base.to_owned()));
            let rules = paths.iter().filter_map(|path| delete_rule(subject, path, tree || everything, moved));
            match rules.max_by_key(|rule| rule.standard).or(unseen) {
                // `$HOME/$name` is only the whole home if the name turns out to be empty.
                Some(_) if place.certainty == Certainty::Partial && place.is_all_contents() => {
                    Some(rules::UNKNOWN_TARGET)
                }
                None if subject.zone(base) == Zone::Project && (tree || everything) && !moved => {
                    return git.delete_tree(place);
                }
                rule => rule,
            }
        }
    };
    subject.finding(rule?, place)
}

fn delete_rule(subject: &Subject, path: &str, tree: bool, moved: bool) -> Option<&'static Rule> {
    let home = &subject.surroundings.home;
    let zone = subject.zone(path);
    let exists = || subject.disk.entry(path).is_some();
    if tree && zone == Zone::Outside && places::is_vital(path, home) {
        return Some(rules::WIPE);
    }
    if subject.surroundings.is_own(path) || (tree && Some(path) != subject.project && holds_gate(subject, path)) {
        return Some(rules::GATE_FILES);
    }
    match (zone, places::role(path, home)) {
        (Zone::Temporary, _) => None,
        (_, role @ Some(Role::HostSettings | Role::Startup | Role::Disk)) => guarded(role),
        (_, Some(Role::Credential))
            if (zone == Zone::Outside || (exists() && !is_made(subject, path)))
                && !is_folder_named_env(subject, path) =>
        {
            places::is_credential(path, Some(subject.disk)).then_some(rules::DELETE_CREDENTIAL)
        }
        (Zone::Project, _) if Some(path) == subject.project => tree.then_some(rules::DELETE_PROJECT),
        (Zone::Project, _) => {
            let is_own_store = subject.project.is_some_and(|project| is_within(path, &path::join(project, ".git")));
            (is_own_store && is_in_git_store(path)).then_some(rules::GIT_STORE)
        }
        (Zone::Outside, Some(Role::System)) if moved && !is_within(path, home) => Some(rules::SYSTEM_FILES),
        (Zone::Outside, _) if subject.project.is_some_and(|project| is_within(project, path)) => {
            Some(rules::DELETE_PROJECT)
        }
        (Zone::Outside, _) => (!moved).then_some(rules::DELETE_OUTSIDE),
    }
}

/// The path, the name it was reached by if that means something itself, and what it matches if it is a pattern. With
/// them, the rule for a pattern whose matches are too many to look at.
fn candidates(subject: &Subject, place: &Place) -> (Vec<String>, Option<&'static Rule>) {
    let home = &subject.surroundings.home;
    let is_telling = |alias: &&String| {
        subject.surroundings.is_own(alias)
            || places::role(alias, home).is_some_and(|role| role != Role::System)
            || places::is_vital(alias, home)
    };
    let mut paths: Vec<String> =
        std::iter::once(&place.path).chain(place.alias.iter().filter(is_telling)).cloned().collect();
    let matches = if place.certainty == Certainty::Exact { Some(Vec::new()) } else { place.on_disk(subject.disk) };
    let is_unseen = matches.is_none() && subject.zone(place.base()) != Zone::Temporary;
    paths.extend(matches.into_iter().flatten());
    (paths, is_unseen.then_some(rules::TOO_COMPLEX))
}

fn guarded(role: Option<Role>) -> Option<&'static Rule> {
    Some(match role? {
        Role::HostSettings => rules::HOST_SETTINGS,
        Role::Startup => rules::STARTUP,
        Role::Disk => rules::WIPE_DISK,
        Role::System => rules::SYSTEM_FILES,
        Role::Credential => return None,
    })
}

fn holds_gate(subject: &Subject, folder: &str) -> bool {
    subject.surroundings.own_paths().any(|own| is_within(own, folder) && subject.disk.entry(own).is_some())
}

fn is_in_git_store(path: &str) -> bool {
    let inside = path.ends_with("/.git").then_some("").or_else(|| Some(path.split_once("/.git/")?.1));
    inside.is_some_and(|inside| wildcard::matches_any(GIT_STORE_PARTS, inside.split('/').next().unwrap_or_default()))
        && !path.ends_with(".lock")
}

fn is_folder_named_env(subject: &Subject, path: &str) -> bool {
    path.ends_with("env") && subject.disk.entry(path) == Some(Entry::Folder)
}

/// Whether the session made this file: by a call that names it, or by a program that ran when it was born.
pub fn is_made(subject: &Subject, path: &str) -> bool {
    let Some(started) = subject.session.started else { return false };
    let is_marked = |path: &str| subject.marks.get(path_key(&subject.hasher, path)).has(Mark::MADE);
    let born = subject
        .disk
        .created(path)
        .and_then(|born| jiff::Timestamp::try_from(born).ok())
        .map(|born| born.as_millisecond());
    let mut folders = std::iter::successors(Some(path), |path| Some(path::parent(path)))
        .take_while(|path| *path != "/" && Some(*path) != subject.project);
    match born {
        Some(born) if subject.session.was_busy(born) => true,
        // An older file in a folder that the session made was moved there.
        Some(born) if born < started => is_marked(path),
        _ => folders.any(is_marked),
    }
}
