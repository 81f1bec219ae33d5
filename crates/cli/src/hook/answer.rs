//! A decision in a host's own format.

use callgate::{Action, Decision, Outcome, Payload};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::request::Request;
use crate::host::Host;

#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    pub stdout: String,
    pub stderr: String,
    /// Exit with status 2. With a reason on standard error, that blocks in every host even if the JSON is misread.
    pub blocks: bool,
}

impl Answer {
    pub fn to(request: &Request, decision: &Decision) -> Self {
        let (host, verdict) = (request.host, &decision.verdict);
        match (request.event.as_ref().map(|event| &event.payload), decision.outcome) {
            (Some(Payload::Result { tool, .. }), _) => Self::after_tool(request, tool, decision),
            (Some(Payload::Prompt { .. }), _) if verdict.action > Action::Allow => {
                let message = decision.message();
                let cursor = json!({ "continue": false, "user_message": message });
                Self::blocking(
                    if host == Host::Cursor { cursor } else { json!({ "decision": "block", "reason": message }) },
                    &message,
                )
            }
            (Some(Payload::Prompt { .. }), _) if host == Host::Cursor => Self::printing(json!({ "continue": true })),
            (_, Outcome::Asked) => Self::printing(permission("ask", &decision.message())),
            _ if verdict.action > Action::Allow => Self::refusal(host, &decision.message()),
            _ => match (&verdict.warning, host) {
                (Some(warning), Host::Claude | Host::Codex | Host::Gemini) => {
                    Self::printing(json!({ "systemMessage": warning }))
                }
                _ => Self::no_objection(host),
            },
        }
    }

    /// Nothing at all: an explicit allow would skip the host's own permission prompt. Only Cursor, which never skips
    /// its prompt, needs one, as it takes silence from a fail-closed hook for a failure.
    pub fn no_objection(host: Host) -> Self {
        if host == Host::Cursor { Self::printing(json!({ "permission": "allow" })) } else { Self::default() }
    }

    pub fn refusal(host: Host, message: &str) -> Self {
        let answer = match host {
            Host::Claude | Host::Codex => permission("deny", message),
            Host::Gemini => json!({ "decision": "deny", "reason": message }),
            Host::Cursor => json!({ "permission": "deny", "user_message": message, "agent_message": message }),
            Host::Copilot => json!({ "permissionDecision": "deny", "permissionDecisionReason": message }),
            Host::Goose => json!({ "decision": "block", "reason": message }),
        };
        Self::blocking(answer, message)
    }

    fn after_tool(request: &Request, tool: &str, decision: &Decision) -> Self {
        let verdict = &decision.verdict;
        let content = verdict.content.as_ref().filter(|_| request.door.rewrites);
        // Where the text itself could not be changed, the model is at least told what is wrong with it.
        let exposed = (decision.outcome == Outcome::Exposed).then(|| exposure_notice(decision)).flatten();
        let notice = exposed.or_else(|| verdict.notice.clone());
        let mut answer = json!({});
        let mut set = |path: &[&str], value: Option<Value>| {
            if let Some(value) = value {
                *path.iter().fold(&mut answer, |object, key| &mut object[key]) = value;
            }
        };
        match request.host {
            Host::Claude | Host::Codex | Host::Gemini => {
                let is_claude = request.host == Host::Claude;
                let key = if tool.starts_with("mcp__") { "updatedMCPToolOutput" } else { "updatedToolOutput" };
                set(&["hookSpecificOutput", key], content.filter(|_| is_claude).cloned());
                // Codex and Gemini CLI cannot rewrite an output, but give the model the reason for a block in its place.
                let replacement = content.filter(|_| !is_claude).map(|content| as_text(content, notice.as_deref()));
                let context = notice.filter(|_| replacement.is_none());
                let is_specific = context.is_some() || (is_claude && content.is_some());
                set(&["decision"], replacement.as_ref().map(|_| "block".into()));
                set(&["reason"], replacement.map(Value::from));
                set(&["hookSpecificOutput", "hookEventName"], is_specific.then(|| request.name.as_str().into()));
                set(&["hookSpecificOutput", "additionalContext"], context.map(Value::from));
                set(&["systemMessage"], verdict.warning.clone().map(Value::from));
            }
            Host::Cursor => {
                set(&["updated_mcp_tool_output"], content.cloned());
                set(&["additional_context"], notice.map(Value::from));
            }
            Host::Copilot => {
                set(
                    &["modifiedResult"],
                    content
                        .map(|content| json!({ "resultType": "success", "textResultForLlm": as_text(content, None) })),
                );
                set(&["additionalContext"], notice.map(Value::from));
            }
            Host::Goose => {}
        }
        if answer == json!({}) && request.host != Host::Cursor { Self::default() } else { Self::printing(answer) }
    }

    fn printing(answer: Value) -> Self {
        Self { stdout: format!("{answer}\n"), ..Self::default() }
    }

    fn blocking(answer: Value, message: &str) -> Self {
        Self { stderr: format!("{message}\n"), blocks: true, ..Self::printing(answer) }
    }
}

fn permission(decision: &str, reason: &str) -> Value {
    json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason } })
}

fn exposure_notice(decision: &Decision) -> Option<String> {
    let finding =
        decision.verdict.findings.iter().max_by_key(|finding| (finding.action, !finding.remedy.is_empty()))?;
    Some(
        format!("callgate could not change this output: {} ({}). {}", finding.rule, finding.target, finding.remedy)
            .trim_end()
            .to_owned(),
    )
}

/// Changed output as plain text: MCP's text blocks as they read, anything else as JSON.
fn as_text(content: &Value, notice: Option<&str>) -> String {
    let blocks = content
        .get("content")
        .filter(|_| content.get("structuredContent").is_none_or(Value::is_null))
        .unwrap_or(content)
        .as_array();
    let texts: Option<Vec<&str>> =
        blocks.and_then(|blocks| blocks.iter().map(|block| block["text"].as_str()).collect());
    let text = content
        .as_str()
        .map(str::to_owned)
        .or_else(|| texts.map(|texts| texts.join("\n")))
        .unwrap_or_else(|| content.to_string());
    format!(
        "callgate: the tool ran, and this is its output with some text replaced.\n{text}\n{}",
        notice.unwrap_or_default()
    )
    .trim_end()
    .to_owned()
}
