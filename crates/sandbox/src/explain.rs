//! Says what the sandbox refused. The kernel does not tell an unprivileged process, so this goes by the paths and the
//! variables in the errors that the command printed, and in its arguments.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use callgate_effects::{path, places};

use crate::Plan;
use crate::layout::Mount;

const WRITE_SIGNS: [&str; 7] =
    ["read-only file system", "erofs", "permission denied", "eacces", "resource busy", "ebusy", "not permitted"];
const READ_SIGNS: [&str; 6] = ["no such file", "enoent", "not found", "cannot find", "can't open", "nonexistent"];
const CREATE_SIGNS: [&str; 4] = ["create", "touch", "write", "mkdir"];
const NETWORK_SIGNS: [&str; 5] =
    ["network is unreachable", "enetunreach", "could not resolve", "failure in name resolution", "eai_again"];

const QUOTES: &str = "'\"`‘’";

const HINT_LIMIT: usize = 5;

/// `errors` is the end of what the command printed. Of one that has not failed, only refused writes are news.
pub fn refusals(plan: &Plan, errors: &str, has_failed: bool) -> Vec<String> {
    let (mut hints, mut seen) = (Vec::new(), BTreeSet::new());
    let command = Vec::from_iter(plan.command.iter().map(|word| word.to_string_lossy())).join(" ");
    let says = |line: &str, signs: &[&str]| signs.iter().any(|sign| line.to_ascii_lowercase().contains(sign));
    let lines = errors.lines().filter(|line| says(line, &WRITE_SIGNS) || (has_failed && says(line, &READ_SIGNS)));
    for line in lines.chain(has_failed.then_some(command.as_str())) {
        // A path may have spaces in it, so a whole argument and all that stands between quotes are tried too.
        let arguments =
            Vec::from_iter(plan.command.iter().filter_map(|word| word.to_str()).filter(|word| line.contains(word)));
        let spaced = line
            .split(|c| QUOTES.contains(c))
            .chain(arguments)
            .filter(|word| word.starts_with('/') && Path::new(word).exists());
        let in_home = line.replace(&format!("{}/", plan.places.home.display()), "~/");
        let words = in_home.split(|c: char| c.is_whitespace() || QUOTES.contains(c) || ":,()<>=;".contains(c));
        let paths = spaced
            .chain(words)
            .filter(|word| word.contains('/') || (word.starts_with('.') && word.len() > 2))
            .map(|word| locate(plan, word));
        for path in paths.filter(|path| seen.insert(path.clone())) {
            hints.extend(about(plan, &path, says(line, &WRITE_SIGNS), says(line, &CREATE_SIGNS) && line != command));
        }
    }
    if has_failed && says(errors, &NETWORK_SIGNS) {
        hints.push("Something tried the network directly. The only way out is the proxy in $HTTPS_PROXY.".to_owned());
    }
    let withheld = plan
        .environment
        .withheld
        .iter()
        .filter(|name| has_failed && (errors.contains(*name) || command.contains(*name)));
    hints.extend(withheld.map(|name| {
        format!("The sandbox withheld ${name}. To allow it, add `sandbox: {{ env: [{name}] }}` to the policy.")
    }));
    hints.truncate(HINT_LIMIT);
    hints
}

fn locate(plan: &Plan, word: &str) -> PathBuf {
    let in_home = ["~/", "$HOME/"].iter().find_map(|start| word.strip_prefix(start));
    let (folder, word) = in_home.map_or((&plan.places.cwd, word), |rest| (&plan.places.home, rest));
    let path = PathBuf::from(path::normalise(&folder.to_string_lossy(), word.trim_end_matches('.')));
    path.canonicalize().unwrap_or(path)
}

fn about(plan: &Plan, path: &Path, is_write: bool, is_creation: bool) -> Option<String> {
    let shown = |path: &Path| {
        path.strip_prefix(&plan.places.home)
            .map_or_else(|_| path.display().to_string(), |rest| format!("~/{}", rest.display()))
    };
    let mount = plan.layout.covering(path).map(|(_, mount)| mount);
    let allow = |what: &str, key: &str| {
        let warning = if places::is_credential(&path.to_string_lossy(), None) { " It holds a credential." } else { "" };
        // Only what exists can be mounted.
        let there = path.ancestors().find(|path| path.exists()).filter(|there| !plan.places.home.starts_with(there));
        let (how, entry) = there.map_or(("create it outside and add", shown(path)), |there| ("add", shown(there)));
        Some(format!(
            "The sandbox {what} {}.{warning} To allow it, {how} `sandbox: {{ {key}: [\"{entry}\"] }}` to the policy.",
            shown(path)
        ))
    };
    let is_guarded = plan.places.project.as_ref().is_some_and(|project| path.starts_with(project)) && !plan.is_readonly;
    match mount {
        _ if path.starts_with("/dev") || path.starts_with("/proc") || path == Path::new("/") => None,
        _ if path.starts_with(&plan.places.state) => {
            Some("The sandbox hides callgate's own state, whatever the policy says.".to_owned())
        }
        Some(Mount::Write | Mount::From(_) | Mount::Overlay | Mount::Link(_)) => None,
        Some(Mount::Read) if is_write && is_guarded => Some(format!(
            "The sandbox keeps {} read-only, as it takes effect outside. Change it from there.",
            shown(path)
        )),
        Some(Mount::Read) => is_write.then(|| allow("refused a write to", "write"))?,
        Some(Mount::Hidden { .. }) if plan.hidden.iter().any(|hidden| path.starts_with(hidden)) => {
            Some(format!("The sandbox hides {}, as `sandbox.hide` in the policy says.", shown(path)))
        }
        Some(Mount::Home) | None if is_write => allow("refused a write to", "write"),
        _ if path.exists() && plan.layout.is_bare(path) || matches!(mount, Some(Mount::Hidden { .. })) => {
            allow("hides", "read")
        }
        _ => (is_creation && path.parent().is_some_and(|folder| folder.exists() && plan.layout.is_bare(folder)))
            .then(|| allow("hides the folder of", "write"))?,
    }
}
