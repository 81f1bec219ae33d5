//! The copies of the user's settings that the sandbox gets, without their secrets.

use std::fs;
use std::path::{Path, PathBuf};

use callgate_scan::Scanner;
use serde_json::Value;

use crate::project::settings;
use crate::tables::{SETTINGS, each};

/// Parts of a key's name that show that its value is a secret.
const SECRET_SIGNS: [&str; 7] = ["_auth", "authident", "pass", "token", "secret", "extraheader", "apikey"];

/// Those that tools read, and the files in the home that git's include.
pub fn of_tools(home: &Path, scanner: &Scanner) -> Vec<(PathBuf, String)> {
    let read = |file: PathBuf| Some((file.clone(), fs::read_to_string(file).ok()?));
    let mut files = Vec::from_iter(each(SETTINGS).filter_map(|name| read(home.join(name))));
    let of_git = files.iter().filter(|(file, _)| file.ends_with(".gitconfig") || file.ends_with("git/config"));
    let included = of_git.flat_map(|(file, text)| {
        settings(text, "path")
            .map(|path| path.strip_prefix("~/").map_or_else(|| file.with_file_name(path), |rest| home.join(rest)))
    });
    files.extend(Vec::from_iter(included.filter(|file| file.starts_with(home)).filter_map(read)));
    let clean = |text: &str| text.split_inclusive('\n').filter_map(|line| without_secret(line, scanner)).collect();
    files.into_iter().map(|(file, text)| (file, clean(&text))).collect()
}

/// An agent's own state, without other projects and without what its MCP servers are given.
pub fn of_agent(file: &Path, project: Option<&Path>) -> Option<String> {
    fn strip(value: &mut Value) {
        if let Value::Object(members) = value {
            members.retain(|key, _| !matches!(key.as_str(), "env" | "headers"));
            members.values_mut().for_each(strip);
        }
    }
    let mut state: Value = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    if let Some(Value::Object(projects)) = state.get_mut("projects") {
        projects.retain(|folder, _| {
            project.is_some_and(|project| Path::new(folder).starts_with(project) || project.starts_with(folder))
        });
    }
    strip(&mut state);
    Some(state.to_string())
}

/// An address loses only its login: without the line, a tool would fall back on a public registry.
fn without_secret(line: &str, scanner: &Scanner) -> Option<String> {
    let login =
        line.split_once("://").and_then(|(before, rest)| Some((before, rest.split('/').next()?.rfind('@')?, rest)));
    let is_ssh = |before: &str| before.ends_with("ssh");
    let line = login
        .filter(|(before, ..)| !is_ssh(before))
        .map_or_else(|| line.to_owned(), |(before, at, rest)| format!("{before}://{}", &rest[at + 1..]));
    let key = line
        .split_once('=')
        .or_else(|| line.split_once(": "))
        .map_or("", |(key, _)| key)
        .rsplit(':')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let has_secret = || scanner.sensitive(&line).iter().any(|span| span.rule.starts_with("secret."));
    (!SECRET_SIGNS.iter().any(|sign| key.contains(sign)) && !has_secret()).then_some(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_addresses_stay() {
        let clean = |line| without_secret(line, &Scanner::default());
        for line in ["  smtpPass = tulip", "npmAuthIdent: \"ann:tulip\"", "//pkg.example/:_auth=YW5u", "token = abc"] {
            assert_eq!(clean(line), None, "{line}");
        }
        assert_eq!(
            clean("index-url = https://ann:tulip@pkg.example/a@b").unwrap(),
            "index-url = https://pkg.example/a@b"
        );
        for line in ["[url \"ssh://git@a.example/\"]", "email = ann@a.example", "init-author-name=Ann"] {
            assert_eq!(clean(line).unwrap(), line);
        }
    }
}
