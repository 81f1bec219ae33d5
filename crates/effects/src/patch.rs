//! Patches: the `*** Begin Patch` format of coding agents, and unified diffs.

use crate::effect::Change;
use crate::machine::Machine;
use crate::value::Value;

/// Notes the files that a patch adds, changes, moves and deletes, and the lines that it puts into them.
pub fn apply(machine: &mut Machine, patch: &Value) {
    let mut current: Option<(&str, Change)> = None;
    let mut added = String::new();
    let mut removed_side = "";
    let unified = !patch.text.contains("*** Begin Patch");
    for line in patch.text.lines().chain(["*** End Patch"]) {
        let header = line.trim().strip_prefix("*** ").map(|header| header.split_once(": ").unwrap_or((header, "")));
        let next = match (header, line.strip_prefix("+++ ").filter(|_| unified)) {
            (Some(("Add File", path)), _) => Some((path.trim(), Change::Replace)),
            (Some(("Update File", path)), _) => Some((path.trim(), Change::Edit)),
            (Some(("Delete File", path)), _) => {
                machine.delete(&path.trim().into(), false);
                None
            }
            (Some(("Move to", path)), _) => {
                current.inspect(|(from, _)| machine.rename(&(*from).into(), &path.trim().into()));
                Some((path.trim(), Change::Edit))
            }
            (Some(("End Patch", _)), _) => None,
            (_, Some(path)) if diff_path(path) == "/dev/null" => {
                machine.delete(&removed_side.into(), false);
                None
            }
            (_, Some(path)) => Some((diff_path(path), Change::Edit)),
            _ => {
                if let Some(path) = line.strip_prefix("--- ") {
                    removed_side = diff_path(path);
                } else if let Some(text) = line.strip_prefix('+') {
                    added.extend([text, "\n"]);
                }
                continue;
            }
        };
        if let Some((path, how)) = std::mem::replace(&mut current, next) {
            machine.write(&path.into(), how, &std::mem::take(&mut added).into());
        }
    }
}

/// The path in a `---` or `+++` line, without its time stamp and git's `a/` or `b/`.
fn diff_path(line: &str) -> &str {
    let path = line.split('\t').next().unwrap_or_default().trim().trim_matches('"');
    path.strip_prefix("a/").or_else(|| path.strip_prefix("b/")).unwrap_or(path)
}
