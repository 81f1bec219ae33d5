//! Turns a decision into its audit record, with everything that came from outside masked and bounded.

use std::borrow::Cow;

use callgate_core::json;
use callgate_scan::Scanner;
use jiff::Timestamp;
use serde_json::Value;

use crate::audit::Record;
use crate::{Door, Event, Outcome, Policy, Verdict};

/// Bytes of one argument, and of one label such as a tool's name.
const ARGUMENT_LIMIT: usize = 8 << 10;
const LABEL_LIMIT: usize = 1 << 10;

/// Arguments of this many times the limit for one are not logged piece by piece.
const PIECES: usize = 16;

/// All but the verdict, so that the masking can be done before the store is locked.
pub fn of<'r>(door: &Door, event: Option<&'r Event>, policy: &'r Policy, time: Timestamp) -> Record<'r> {
    let label = |text: &'r str| match policy.scanner().for_log("", text) {
        Cow::Borrowed(text) => json::shortened(text, LABEL_LIMIT),
        Cow::Owned(masked) => json::shortened(&masked, LABEL_LIMIT).into_owned().into(),
    };
    let field = |pick: fn(&'r Event) -> Option<&'r str>| event.and_then(pick).map(label);
    Record {
        time,
        r#type: event.map_or("error", Event::kind).into(),
        door: door.name.into(),
        session: field(|event| Some(&event.session)).unwrap_or_default(),
        id: field(|event| event.id.as_deref()),
        tool: field(Event::tool),
        cwd: field(|event| event.cwd.as_deref().filter(|_| event.arguments().is_some())),
        server: field(|event| event.server.as_deref()),
        parent: field(|event| event.parent.as_deref()),
        agent: field(|event| event.agent.as_deref()),
        user: field(|event| event.user.as_deref()),
        role: field(|event| event.role.as_deref()),
        arguments: event.and_then(Event::arguments).map(|value| arguments(value, policy.scanner(), ARGUMENT_LIMIT)),
        size: event.and_then(Event::content).map(json::size),
        tokens: event.and_then(|event| event.usage.as_ref()).map(|usage| policy.spent(usage).0),
        reasoning: event
            .and_then(|event| event.reasoning.as_deref())
            .filter(|_| policy.logs_reasoning())
            .map(|text| json::shortened(&policy.scanner().for_log("", text), ARGUMENT_LIMIT).into_owned()),
        policy: policy.hash().into(),
        ..Record::default()
    }
}

pub fn judged<'r>(record: Record<'r>, verdict: &'r Verdict, outcome: Outcome) -> Record<'r> {
    Record {
        action: Some(verdict.action),
        outcome: Some(outcome),
        findings: verdict.findings.as_slice().into(),
        approval: verdict.approval.as_ref().map(|approval| approval.id.as_str().into()),
        ..record
    }
}

/// Arguments as a person may see them: masked, and with each string cut to `limit` bytes.
pub fn arguments<'v>(arguments: &'v Value, scanner: &Scanner, limit: usize) -> Cow<'v, Value> {
    let masked = json::for_log(arguments, scanner, limit);
    match json::size(&masked) > limit * PIECES {
        true => Cow::Owned(json::shortened(&masked.to_string(), limit).into_owned().into()),
        false => masked,
    }
}
