//! What the log holds about one event.

use std::borrow::Cow;

use callgate_core::{Action, Finding};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One line of the log. Its fields are those of the event, and then the gate's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record<'a> {
    /// Its position in the log, from one. The log sets it.
    #[serde(skip_serializing)]
    pub seq: u64,
    /// When it was judged.
    pub time: Timestamp,
    /// The event's type; or `control`, `error`, `recovery`, `gap`, `damage` or `prune` for the gate's own records.
    pub r#type: Cow<'a, str>,
    /// The door that it came through.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub door: Cow<'a, str>,
    /// The session.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub session: Cow<'a, str>,
    /// Joins a call and its result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Cow<'a, str>>,
    /// The tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<Cow<'a, str>>,
    /// The working directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<Cow<'a, str>>,
    /// The MCP server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<Cow<'a, str>>,
    /// The session that started this subagent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Cow<'a, str>>,
    /// The agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Cow<'a, str>>,
    /// The user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<Cow<'a, str>>,
    /// The role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Cow<'a, str>>,
    /// A call's arguments, masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Cow<'a, Value>>,
    /// The bytes of text in a prompt, result or reply. The text itself is never logged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<usize>,
    /// The tokens that the model used for a reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// What it thought, masked, if the policy asks for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    /// For a prompt, keyed hashes of a sample of its words, from which `callgate learn` knows the usual ones.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sketch: Vec<u16>,
    /// The verdict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// What the door could make of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// Every inspector's findings.
    pub findings: Cow<'a, [Finding]>,
    /// The approval that it opened or answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Cow<'a, str>>,
    /// The hash of the policy in force.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub policy: Cow<'a, str>,
    /// What one of the gate's own records is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// For `prune`, the last record that was deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub through: Option<u64>,
}

/// What was enforced, as against what was wished.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It went through unchanged.
    Passed,
    /// It went through with changed text.
    Sanitised,
    /// The host was told to ask its user.
    Asked,
    /// It was refused until a person approves it.
    Held,
    /// It was refused, or its text withheld.
    Refused,
    /// Its text should have been changed or withheld, and the host has no way to do that.
    Exposed,
}

impl Record<'_> {
    /// One of the gate's own records.
    pub fn note(kind: &'static str, note: String) -> Self {
        Self { time: Timestamp::now(), r#type: kind.into(), note: Some(note), ..Self::default() }
    }

    pub(crate) fn pruned(through: u64) -> Self {
        Self { through: Some(through), ..Self::note("prune", format!("records up to {through} were deleted")) }
    }
}
