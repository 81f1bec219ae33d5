//! Where each host keeps its hooks, and what callgate's entries there look like.

pub mod codex;
pub mod servers;
mod settings;
pub mod switches;

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
pub use settings::Settings;

use crate::hook::DEADLINE_SECONDS;
use crate::host::Host;

const TIMEOUT_SECONDS: u32 = 2 * DEADLINE_SECONDS;

pub struct Wiring {
    pub host: Host,
    pub title: &'static str,
    /// Its program's name, and the folder in the home whose presence shows that it is in use.
    program: &'static str,
    folder: &'static str,
    /// The variable that moves that folder, and what lies between the two.
    moved_by: Option<(&'static str, &'static str)>,
    /// The file with the hooks, from that folder.
    file: &'static str,
    /// The event before a tool runs comes first.
    pub events: &'static [&'static str],
    /// It has been run against the real client.
    pub tried: bool,
}

#[rustfmt::skip]
pub const WIRINGS: [Wiring; 6] = [
    Wiring { host: Host::Claude, title: "Claude Code", program: "claude", folder: ".claude", moved_by: Some(("CLAUDE_CONFIG_DIR", "")),
        file: "settings.json", events: &["PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit"], tried: true },
    Wiring { host: Host::Codex, title: "Codex", program: "codex", folder: ".codex", moved_by: Some(("CODEX_HOME", "")),
        file: "hooks.json", events: &["PreToolUse", "PostToolUse", "UserPromptSubmit"], tried: true },
    Wiring { host: Host::Gemini, title: "Gemini CLI", program: "gemini", folder: ".gemini", moved_by: Some(("GEMINI_CLI_HOME", ".gemini")),
        file: "settings.json", events: &["BeforeTool", "AfterTool", "BeforeAgent"], tried: true },
    Wiring { host: Host::Cursor, title: "Cursor", program: "cursor-agent", folder: ".cursor", moved_by: None,
        file: "hooks.json", events: &["preToolUse", "postToolUse", "postToolUseFailure", "beforeSubmitPrompt"], tried: false },
    Wiring { host: Host::Copilot, title: "Copilot CLI", program: "copilot", folder: ".copilot", moved_by: Some(("COPILOT_HOME", "")),
        file: "hooks/callgate.json", events: &["preToolUse", "postToolUse", "postToolUseFailure", "userPromptSubmitted"], tried: false },
    Wiring { host: Host::Goose, title: "goose", program: "goose", folder: ".config/goose", moved_by: None,
        file: "hooks/hooks.json", events: &["PreToolUse", "PostToolUse", "UserPromptSubmit"], tried: false },
];

impl Wiring {
    /// One host's wiring, or everyone's.
    pub fn of(host: Option<Host>) -> impl Iterator<Item = &'static Self> {
        WIRINGS.iter().filter(move |wiring| host.is_none_or(|host| host == wiring.host))
    }

    pub fn folder(&self, home: &Path) -> PathBuf {
        let moved = self.moved_by.and_then(|(variable, between)| {
            Some(Path::new(&env::var_os(variable).filter(|value| !value.is_empty())?).join(between))
        });
        moved.unwrap_or_else(|| home.join(self.folder))
    }

    pub fn file(&self, home: &Path) -> PathBuf {
        self.plugin(home).unwrap_or_else(|| self.folder(home)).join(self.file)
    }

    /// goose takes hooks only from a plugin, which is a folder of its own.
    pub fn plugin(&self, home: &Path) -> Option<PathBuf> {
        (self.host == Host::Goose).then(|| home.join(".agents/plugins/callgate"))
    }

    /// The words of the installed hook's command, without what follows if it fails.
    pub fn installed_words(&self, settings: &Settings) -> Vec<String> {
        let handler = self.events.first().and_then(|event| settings.handlers(event).pop());
        let words = handler.as_ref().and_then(|(handler, _)| our_command(handler)).and_then(shlex::split);
        words.into_iter().flatten().take_while(|word| word != "||").collect()
    }

    pub fn is_in_use(&self, home: &Path) -> bool {
        self.folder(home).is_dir() || self.program().is_some()
    }

    pub fn program(&self) -> Option<PathBuf> {
        env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(self.program)).find(|path| path.is_file())
    }

    /// The shell command that the host is to run.
    pub fn command(&self, options: &[String]) -> Result<String> {
        let program = &*own_program()?;
        let command =
            shlex::try_join([program, "hook", self.host.id()].into_iter().chain(options.iter().map(String::as_str)))?;
        // Gemini CLI has no fail-closed option, and lets a call through if its hook is killed.
        Ok(if self.host == Host::Gemini {
            format!("{command} || {{ echo 'callgate stopped this.' >&2; exit 2; }}")
        } else {
            command
        })
    }

    /// The entry for one event. A prompt is not blocked by a failure, so that the user can still talk to the agent.
    pub fn entry(&self, event: &str, command: &str) -> Value {
        let guards = !event.contains("Prompt") && event != "BeforeAgent";
        let (mut handler, fail_closed) = match self.host {
            Host::Claude | Host::Codex => (
                json!({ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS }),
                Some(("onFailure", json!("block"))),
            ),
            Host::Gemini => (
                json!({ "name": "callgate", "type": "command", "command": command, "timeout": TIMEOUT_SECONDS * 1000 }),
                None,
            ),
            Host::Cursor => (json!({ "command": command }), Some(("failClosed", json!(true)))),
            Host::Copilot => (json!({ "type": "command", "bash": command, "timeoutSec": TIMEOUT_SECONDS }), None),
            Host::Goose => (
                json!({ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS }),
                Some(("on_failure", json!("block"))),
            ),
        };
        if let Some((key, value)) = fail_closed.filter(|_| guards) {
            handler[key] = value;
        }
        if self.is_flat() { handler } else { json!({ "hooks": [handler] }) }
    }

    /// Handlers stand directly under their event, in a file with a `version`.
    pub fn is_flat(&self) -> bool {
        matches!(self.host, Host::Cursor | Host::Copilot)
    }
}

pub fn own_program() -> Result<String> {
    let program = env::current_exe().context("cannot tell where callgate is installed")?;
    program.to_str().map(str::to_owned).context("the path of callgate is not UTF-8")
}

fn is_our_program(program: &str) -> bool {
    Path::new(program).ends_with("callgate") || own_program().is_ok_and(|own| own == program)
}

/// The command of a handler that runs callgate.
pub fn our_command(handler: &Value) -> Option<&str> {
    let command = handler["command"].as_str().or(handler["bash"].as_str())?;
    let words = shlex::split(command)?;

    matches!(&words[..], [program, subcommand, ..] if subcommand == "hook" && is_our_program(program))
        .then_some(command)
}
