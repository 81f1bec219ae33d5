//! Settings that turn a host's hooks off without a word.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Settings, Wiring};
use crate::host::Host;

/// A host, the files to look in, the key, and the value that turns hooks off. A file that starts with `~` is in the
/// host's own folder, and a relative one in the project.
const SWITCHES: &[(Host, &[&str], &str, bool)] = &[
    (
        Host::Claude,
        &["~/settings.json", ".claude/settings.json", ".claude/settings.local.json"],
        "/disableAllHooks",
        true,
    ),
    (Host::Claude, CLAUDE_MANAGED, "/disableAllHooks", true),
    (Host::Claude, CLAUDE_MANAGED, "/allowManagedHooksOnly", true),
    (Host::Codex, &["~/config.toml", ".codex/config.toml"], "/features/hooks", false),
    (Host::Codex, &["~/config.toml", ".codex/config.toml"], "/features/codex_hooks", false),
    (Host::Codex, &["/etc/codex/requirements.toml"], "/allow_managed_hooks_only", true),
    (Host::Gemini, GEMINI, "/hooksConfig/enabled", false),
    (
        Host::Copilot,
        &["~/settings.json", ".github/copilot/settings.json", ".github/copilot/settings.local.json"],
        "/disableAllHooks",
        true,
    ),
    (Host::Copilot, &[".claude/settings.json", ".claude/settings.local.json"], "/disableAllHooks", true),
];

/// The same for lists of what is turned off.
const LISTS: &[(Host, &[&str], &str)] = &[
    (Host::Gemini, GEMINI, "/hooksConfig/disabled"),
    (
        Host::Goose,
        &["~/settings.json", ".config/goose/settings.json", ".config/goose/settings.local.json"],
        "/disabledPlugins",
    ),
];

const CLAUDE_MANAGED: &[&str] =
    &["/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json"];
const GEMINI: &[&str] = &["~/settings.json", ".gemini/settings.json", "/etc/gemini-cli/settings.json"];

/// What turns this host's hooks off for sessions in `project`, in words.
pub fn find(wiring: &Wiring, home: &Path, project: &Path) -> Vec<String> {
    let locate =
        |file: &str| file.strip_prefix("~/").map_or_else(|| project.join(file), |own| wiring.folder(home).join(own));
    let mut found = Vec::new();
    for (_, files, key, off) in SWITCHES.iter().filter(|(host, ..)| *host == wiring.host) {
        let turned_off =
            files.iter().map(|file| locate(file)).filter(|path| read(path).pointer(key) == Some(&Value::Bool(*off)));
        found.extend(turned_off.map(|path| {
            format!("{} sets {} to {off}, which turns hooks off", path.display(), key[1..].replace('/', "."))
        }));
    }
    for (_, files, key) in LISTS.iter().filter(|(host, ..)| *host == wiring.host) {
        let lists_us =
            |path: &PathBuf| read(path).pointer(key).is_some_and(|list| list.to_string().contains("callgate"));
        let disabling = files.iter().map(|file| locate(file)).filter(lists_us);
        found.extend(
            disabling.map(|path| format!("{} lists callgate under {}", path.display(), key[1..].replace('/', "."))),
        );
    }
    let shadow = wiring.plugin(project).filter(|own| own.exists() && project != home);
    found.extend(shadow.map(|own| format!("{} takes the place of callgate's plugin", own.display())));
    found.dedup();
    found
}

/// A JSON or TOML file; one that is missing or broken sets nothing.
pub fn read(path: &Path) -> Value {
    match path.extension().is_some_and(|extension| extension == "toml") {
        true => std::fs::read_to_string(path).ok().and_then(|text| toml::from_str(&text).ok()).unwrap_or_default(),
        false => Settings::read(path).map(|settings| settings.value()).unwrap_or_default(),
    }
}
