//! The agent hosts.

use clap::ValueEnum;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Host {
    /// Claude Code
    Claude,
    /// Codex CLI
    Codex,
    /// Gemini CLI
    Gemini,
    /// Cursor (from its documentation; not tried against the real client)
    Cursor,
    /// GitHub Copilot CLI (from its documentation; not tried against the real client)
    Copilot,
    /// goose (from its documentation; not tried against the real client)
    Goose,
}

impl Host {
    /// Its name on the command line and in the audit log.
    pub fn id(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
            Self::Copilot => "copilot",
            Self::Goose => "goose",
        }
    }
}
