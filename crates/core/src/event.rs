//! What doors tell the gate.

use std::borrow::Cow;
use std::sync::Arc;

use callgate_effects::ToolDefinition;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One thing that happens in an agent's session.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Fields")]
pub struct Event {
    /// The session that it belongs to.
    pub session: String,
    /// What happens.
    pub payload: Payload,
    /// Joins a call and its result.
    pub id: Option<String>,
    /// The working directory of a call.
    pub cwd: Option<String>,
    /// The host may run the call in another folder without saying so.
    pub cwd_uncertain: bool,
    /// The project's root, where the door knows it.
    pub project: Option<String>,
    /// The MCP server that a tool belongs to.
    pub server: Option<String>,
    /// For a subagent, the session that started it.
    pub parent: Option<String>,
    /// Which agent this is.
    pub agent: Option<String>,
    /// Whom it works for.
    pub user: Option<String>,
    /// Its role in the policy.
    pub role: Option<String>,
    /// A result reports a failure.
    pub is_error: bool,
    /// Tokens and cost, as the model's provider reports them.
    pub usage: Option<Value>,
    /// What the model thought before a reply. It is only logged, and only if the policy asks for that.
    pub reasoning: Option<String>,
    /// When it happened. Only a replay goes by this.
    pub time: Option<Timestamp>,
    /// Who is proven to have sent it. Sessions and grants of different owners never meet.
    pub owner: Option<String>,
    /// The agent runs on another machine, so this one's disk says nothing about its files.
    pub elsewhere: bool,
    /// The command or address of the MCP server that the door stands in front of. Its tools are pinned under this.
    pub origin: Option<String>,
    /// The tool as that server offered it, and whether it was hidden from the agent. For a reply, its output schema
    /// is the one that the reply was asked to fit.
    pub offered: Option<(Arc<ToolDefinition>, bool)>,
    /// The text is meant to instruct the model, as a server's prompts are, so only an attack counts as an injection.
    pub instructs: bool,
    /// The call has been let through once already, and the session knows of it.
    pub relay: Option<Relay>,
}

/// What was settled when a call was first let through.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Relay {
    /// The ids of the findings that a person has answered.
    pub answered: Vec<String>,
    /// The counters that it went into; all of them unless given.
    pub counted: Option<Vec<String>>,
}

/// The kinds of event.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Payload {
    /// The tools that the agent is offered.
    Tools { tools: Vec<ToolDefinition> },
    /// What the user, or for a subagent its parent, asks for.
    Prompt { text: Value },
    /// A tool call that has not run yet.
    Call { tool: String, arguments: Value },
    /// What a tool returned, before the model reads it.
    Result { tool: String, content: Value },
    /// What the agent says to the user.
    Reply { text: Value },
}

/// An event lacks a field that its type needs.
#[derive(Debug, thiserror::Error)]
#[error("a `{kind}` event needs `{field}`")]
pub struct EventError {
    kind: &'static str,
    field: &'static str,
}

impl Event {
    /// An event with none of the optional fields.
    pub fn new(session: impl Into<String>, payload: Payload) -> Self {
        Self {
            session: session.into(),
            payload,
            id: None,
            cwd: None,
            cwd_uncertain: false,
            project: None,
            server: None,
            parent: None,
            agent: None,
            user: None,
            role: None,
            is_error: false,
            usage: None,
            reasoning: None,
            time: None,
            owner: None,
            elsewhere: false,
            origin: None,
            offered: None,
            instructs: false,
            relay: None,
        }
    }

    /// A call of `tool`.
    pub fn call(session: impl Into<String>, tool: impl Into<String>, arguments: Value) -> Self {
        Self::new(session, Payload::Call { tool: tool.into(), arguments })
    }

    /// What the user asks for.
    pub fn prompt(session: impl Into<String>, text: impl Into<String>) -> Self {
        Self::new(session, Payload::Prompt { text: text.into().into() })
    }

    /// What `tool` returned.
    pub fn result(session: impl Into<String>, tool: impl Into<String>, content: Value) -> Self {
        Self::new(session, Payload::Result { tool: tool.into(), content })
    }

    /// A session's id as it is stored: apart from the same id of any other owner.
    pub fn qualified<'s>(&self, session: &'s str) -> Cow<'s, str> {
        self.owner.as_ref().map_or(session.into(), |owner| format!("\n{owner}\n{session}").into())
    }

    /// The `type` of its JSON form.
    pub fn kind(&self) -> &'static str {
        match self.payload {
            Payload::Tools { .. } => "tools",
            Payload::Prompt { .. } => "prompt",
            Payload::Call { .. } => "call",
            Payload::Result { .. } => "result",
            Payload::Reply { .. } => "reply",
        }
    }

    /// The tool of a call or result.
    pub fn tool(&self) -> Option<&str> {
        match &self.payload {
            Payload::Call { tool, .. } | Payload::Result { tool, .. } => Some(tool),
            _ => None,
        }
    }

    /// The arguments of a call.
    pub fn arguments(&self) -> Option<&Value> {
        if let Payload::Call { arguments, .. } = &self.payload { Some(arguments) } else { None }
    }

    /// The text or JSON of a prompt, result or reply.
    pub fn content(&self) -> Option<&Value> {
        match &self.payload {
            Payload::Prompt { text: content } | Payload::Reply { text: content } | Payload::Result { content, .. } => {
                Some(content)
            }
            Payload::Tools { .. } | Payload::Call { .. } => None,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Tools,
    Prompt,
    Call,
    Result,
    Reply,
}

/// The flat JSON form. Deriving it with `flatten` would buffer every payload a second time.
#[derive(Deserialize)]
struct Fields {
    r#type: Kind,
    session: String,
    tools: Option<Vec<ToolDefinition>>,
    text: Option<String>,
    tool: Option<String>,
    arguments: Option<Value>,
    #[serde(default)]
    content: Value,
    id: Option<Value>,
    cwd: Option<String>,
    cwd_uncertain: Option<bool>,
    project: Option<String>,
    server: Option<String>,
    parent: Option<String>,
    agent: Option<String>,
    user: Option<String>,
    role: Option<String>,
    is_error: Option<bool>,
    usage: Option<Value>,
    time: Option<Timestamp>,
}

impl TryFrom<Fields> for Event {
    type Error = EventError;

    fn try_from(fields: Fields) -> Result<Self, EventError> {
        let lacks = |kind, field| EventError { kind, field };
        let payload = match fields.r#type {
            Kind::Tools => Payload::Tools { tools: fields.tools.ok_or(lacks("tools", "tools"))? },
            Kind::Prompt => Payload::Prompt { text: fields.text.ok_or(lacks("prompt", "text"))?.into() },
            Kind::Reply => Payload::Reply { text: fields.text.ok_or(lacks("reply", "text"))?.into() },
            Kind::Result => Payload::Result { tool: fields.tool.unwrap_or_default(), content: fields.content },
            Kind::Call => Payload::Call {
                tool: fields.tool.ok_or(lacks("call", "tool"))?,
                arguments: crate::json::unquoted(fields.arguments.unwrap_or_else(|| Value::Object(Default::default()))),
            },
        };
        Ok(Self {
            id: fields.id.map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned)),
            cwd: fields.cwd,
            cwd_uncertain: fields.cwd_uncertain.unwrap_or_default(),
            project: fields.project,
            server: fields.server,
            parent: fields.parent,
            agent: fields.agent,
            user: fields.user,
            role: fields.role,
            is_error: fields.is_error.unwrap_or_default(),
            usage: fields.usage,
            time: fields.time,
            ..Self::new(fields.session, payload)
        })
    }
}
