//! Codex skips a hook, without a warning, until the user has trusted it as it is now.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Wiring, our_command, switches};

pub const HOW_TO_TRUST: &str =
    "start Codex, enter /hooks, and trust callgate's hooks; until then Codex skips them silently";

const PATIENCE: Duration = Duration::from_secs(10);

/// Whether callgate's hooks are trusted. Codex itself is asked if it is there; its settings show only that some
/// version of the hook once was.
pub fn is_trusted(wiring: &Wiring, home: &Path, project: &Path) -> bool {
    let listed = wiring.program().and_then(|codex| list_hooks(&codex, project));
    let hooks = listed.as_ref().and_then(|listed| listed["data"][0]["hooks"].as_array());
    let is_live =
        |hook: &Value| matches!(hook["trustStatus"].as_str(), Some("trusted" | "managed")) && hook["enabled"] != false;
    hooks.map_or_else(
        || {
            let prefix = format!("{}:pre_tool_use:", wiring.file(home).display());
            let config = switches::read(&wiring.folder(home).join("config.toml"));
            config["hooks"]["state"]
                .as_object()
                .into_iter()
                .flatten()
                .any(|(key, state)| key.starts_with(&prefix) && state["trusted_hash"].is_string())
        },
        |hooks| {
            hooks.iter().filter(|hook| our_command(hook).is_some()).filter(|hook| is_live(hook)).count()
                >= wiring.events.len()
        },
    )
}

fn list_hooks(codex: &Path, project: &Path) -> Option<Value> {
    let mut server = Command::new(codex)
        .arg("app-server")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take())?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut messages = BufReader::new(output)
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        messages.find(|message| message["id"] == 2).map(|mut answer| sender.send(answer["result"].take()))
    });
    let requests = [
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": { "name": "callgate", "version": env!("CARGO_PKG_VERSION") } } }),
        json!({ "method": "initialized" }),
        json!({ "id": 2, "method": "hooks/list", "params": { "cwds": [project] } }),
    ];
    let answer = requests
        .iter()
        .try_for_each(|request| writeln!(input, "{request}"))
        .ok()
        .and_then(|()| receiver.recv_timeout(PATIENCE).ok());
    drop(input);
    // It may have ended by itself already.
    let _ = server.kill().and_then(|()| server.wait());
    answer
}
