//! Asks git what would really be lost.

use callgate_effects::path::{self, is_within};
use callgate_effects::{Certainty, Discarded, Entry, Place, places};

use super::paths::is_made;
use crate::{Finding, Subject, Zone, rules};

/// Times that git is started for one call. Past it, the answer is that something may be lost.
const QUESTION_LIMIT: usize = 32;

pub struct Git<'s> {
    subject: &'s Subject<'s>,
    questions: usize,
}

/// A file that `git status` lists.
struct Listed {
    what: Discarded,
    /// From the top of the repository.
    path: String,
    /// It is gone already, or only its removal is uncommitted.
    deleted: bool,
}

impl<'s> Git<'s> {
    pub fn new(subject: &'s Subject<'s>) -> Self {
        Self { subject, questions: 0 }
    }

    pub fn discard(&mut self, place: &Place, what: Discarded, paths: &[String]) -> Option<Finding> {
        let subject = self.subject;
        let is_here = place.remote.is_none() && place.certainty == Certainty::Exact;
        if is_here && subject.zone(&place.path) == Zone::Temporary {
            return None;
        }
        let target =
            format!("{place} {}", paths.join(" ").replace(":(top)**", "*").replace(":(top)", "")).trim_end().to_owned();
        match what {
            Discarded::Stash => return subject.finding(rules::DROP_STASH, subject.call_text()),
            Discarded::History => return subject.finding(rules::REWRITE_HISTORY, subject.call_text()),
            Discarded::Branch => {
                let are_held = is_here && paths.iter().all(|branch| self.is_held(&place.path, branch, paths));
                return subject.finding(rules::DELETE_BRANCH, paths.join(" ")).filter(|_| !are_held);
            }
            Discarded::Changes | Discarded::Untracked | Discarded::Ignored => {}
        }
        let listed = is_here.then(|| self.status(&place.path, paths)).flatten();
        // A path that is neither on disk nor in git shows that the command runs somewhere else than we think.
        let is_absent = |name: &String| {
            !name.contains(['*', ':']) && subject.disk.entry(&path::normalise(&place.path, name)).is_none()
        };
        let Some(listed) =
            listed.filter(|listed| what != Discarded::Changes || !listed.is_empty() || !paths.iter().any(is_absent))
        else {
            return subject.finding(rules::DISCARD, target);
        };
        let top = self.top(&place.path);
        let lost: Vec<&Listed> = listed.iter().filter(|file| file.what == what && self.is_loss(&top, file)).collect();
        naming(subject.finding(rules::DISCARD, target), &lost)
    }

    /// Judges the deletion of a tree inside the project.
    pub fn delete_tree(&mut self, place: &Place) -> Option<Finding> {
        let (subject, project) = (self.subject, self.subject.project?);
        let trees: Vec<String> = match place.path.contains("/**/") || place.is_all_contents() {
            _ if subject.disk.is_unseen() => vec![place.path.clone()],
            true => subject.disk.entry(place.base()).map(|_| place.path.clone()).into_iter().collect(),
            false => place
                .on_disk(subject.disk)
                .into_iter()
                .flatten()
                .filter(|path| subject.disk.entry(path) == Some(Entry::Folder))
                .collect(),
        };
        if trees.is_empty() {
            return None;
        }
        let magic = if place.path.contains("/**/") || place.is_all_contents() { "glob" } else { "literal" };
        let relative = trees.iter().map(|tree| tree.strip_prefix(project).unwrap_or(tree).trim_start_matches('/'));
        let below = |tree: &str| [format!(":({magic}){tree}"), format!(":({magic}){tree}/**")];
        let finding = subject.finding(rules::DELETE_UNSAVED, place);
        let Some(listed) = self.status(project, &relative.clone().flat_map(below).collect::<Vec<_>>()) else {
            let is_empty =
                |tree: &String| magic == "literal" && !subject.disk.is_unseen() && subject.disk.list(tree).is_empty();
            let is_safe = trees
                .iter()
                .zip(relative)
                .all(|(tree, name)| places::is_generated(name) || is_made(subject, tree) || is_empty(tree));
            return finding.filter(|_| !is_safe);
        };
        let top = self.top(project);
        naming(finding, &listed.iter().filter(|file| self.is_loss(&top, file)).collect::<Vec<_>>())
    }

    fn is_loss(&self, top: &str, file: &Listed) -> bool {
        let path = path::normalise(top, &file.path);
        match file.what {
            Discarded::Changes => !file.deleted,
            Discarded::Untracked => !places::is_generated(&file.path) && !is_made(self.subject, &path),
            _ => {
                !file.path.ends_with('/')
                    && places::is_credential(&path, Some(self.subject.disk))
                    && !is_made(self.subject, &path)
            }
        }
    }

    /// The top of the repository that holds `folder`.
    fn top(&self, folder: &str) -> String {
        let mut folders =
            std::iter::successors(Some(folder), |folder| (!is_within("/", folder)).then(|| path::parent(folder)));
        folders
            .find(|folder| self.subject.disk.entry(&path::join(folder, ".git")).is_some())
            .unwrap_or(folder)
            .to_owned()
    }

    fn status(&mut self, folder: &str, paths: &[String]) -> Option<Vec<Listed>> {
        let options =
            ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching", "--"];
        let output =
            self.ask(folder, &options.into_iter().chain(paths.iter().map(String::as_str)).collect::<Vec<_>>())?;
        let entries = output.split('\0').filter_map(|entry| entry.split_at_checked(3));
        let listed = entries.map(|(state, path)| {
            let what = match state {
                "?? " => Discarded::Untracked,
                "!! " => Discarded::Ignored,
                _ => Discarded::Changes,
            };
            Listed { what, path: path.to_owned(), deleted: state.trim() == "D" }
        });
        Some(listed.collect())
    }

    /// Whether a ref that is not being deleted holds every commit of `branch`.
    fn is_held(&mut self, folder: &str, branch: &str, deleted: &[String]) -> bool {
        let contains = format!("--contains=refs/heads/{branch}");
        let holders = self.ask(
            folder,
            &["for-each-ref", "--format=%(refname:short)", &contains, "refs/heads", "refs/remotes", "refs/tags"],
        );
        holders.is_some_and(|holders| holders.lines().any(|holder| !deleted.iter().any(|gone| gone == holder)))
    }

    fn ask(&mut self, folder: &str, arguments: &[&str]) -> Option<String> {
        self.questions += 1;
        (self.questions <= QUESTION_LIMIT).then(|| self.subject.disk.git(folder, arguments)).flatten()
    }
}

/// The finding with the first of the files in its reason, or none if nothing is lost.
fn naming(finding: Option<Finding>, lost: &[&Listed]) -> Option<Finding> {
    let names: Vec<&str> = lost.iter().take(3).map(|file| file.path.as_str()).collect();
    let more = match lost.len().checked_sub(1)? {
        ..3 => String::new(),
        _ => format!(" and {} more", lost.len() - names.len()),
    };
    finding.map(|finding| {
        let reason = format!("{}: {}{more}.", finding.reason.trim_end_matches('.'), names.join(", "));
        finding.because(reason)
    })
}
