//! Signals, and whether the name that picks their processes is broad enough to hit other people's work.

use super::row::Call;
use crate::hazard::Hazard;
use crate::machine::Machine;
use crate::value::{Source, Value};
use crate::wildcard;

/// Runtimes, shells, editors, browsers and services: names that many unrelated processes share.
const SHARED_NAMES: &str = "node|nodejs|npm|npx|pnpm|yarn|bun|deno|python|python?|python?.*|java|ruby|perl|php|php-fpm|go|\
    cargo|dotnet|bash|sh|zsh|fish|ssh|sshd|ssh-agent|tmux|screen|vim|nvim|emacs|code|cursor|electron|chrome|chromium|\
    google chrome|firefox|safari|docker|dockerd|containerd|postgres|mysql|mysqld|mongod|redis|redis-server|nginx|apache2|\
    httpd|systemd|init|xorg|gnome-shell|finder|windowserver|terminal|claude|codex|gemini|callgate|server|dev|test|app";

pub fn is_broad(pattern: &str) -> bool {
    pattern.split('|').any(|name| {
        let name = name.trim_matches(['^', '$', '.', '*', '(', ')', ' ']).replace(['[', ']'], "").to_ascii_lowercase();
        name.len() < 3 || wildcard::matches_any(SHARED_NAMES, &name)
    })
}

pub fn kill(machine: &mut Machine, call: &Call) -> Value {
    // The first word that starts with a dash is the signal; `-1` after it means every process.
    let targets =
        call.words.iter().skip(usize::from(call.words.first().is_some_and(|first| first.text.starts_with('-'))));
    let everything =
        |target: &Value| matches!(&*target.text, "-1" | "1") || target.taint.source == Some(Source::ManyProcesses);
    if !call.words.first().is_some_and(|first| matches!(&*first.text, "-0" | "-l"))
        && targets.into_iter().any(everything)
    {
        machine.hazard(Hazard::BroadKill, &call.text());
    }
    Value::default()
}

/// `pkill` and `killall`
pub fn kill_by_name(machine: &mut Machine, call: &Call) -> Value {
    if picks_many(call) && !call.has("-0") {
        machine.hazard(Hazard::BroadKill, &call.text());
    }
    Value::default()
}

/// `pgrep` and `pidof`
pub fn find_by_name(_: &mut Machine, call: &Call) -> Value {
    if picks_many(call) { Value::from_source(Source::ManyProcesses) } else { Value::unknown() }
}

pub fn list(_: &mut Machine, call: &Call) -> Value {
    if call.has("-p|--pid|--ppid") { Value::unknown() } else { Value::from_source(Source::ManyProcesses) }
}

fn picks_many(call: &Call) -> bool {
    // A signal name such as `-TERM` reads as a cluster of options, so the names come from the words themselves.
    let is_value = |at: usize| {
        at > 0 && matches!(&*call.words[at - 1].text, "-u" | "-U" | "-s" | "--signal" | "--user" | "-t" | "-g")
    };
    let names: Vec<&Value> = call
        .words
        .iter()
        .enumerate()
        .filter(|(at, word)| !word.text.starts_with('-') && !is_value(*at))
        .map(|(_, name)| name)
        .collect();
    let narrowed =
        call.words.iter().any(|word| matches!(&*word.text, "-P" | "--parent" | "-F" | "--pidfile" | "-n" | "--newest"));
    let by_user = names.is_empty() && call.has("-u|-U|--user");
    !narrowed && (by_user || names.iter().any(|name| name.is_known() && is_broad(&name.text)))
}
