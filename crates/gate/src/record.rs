//! Turns a decision into its audit record, with everything that came from outside masked and bounded.

use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering};

use callgate_core::json;
use callgate_scan::Scanner;
use jiff::Timestamp;
use serde_json::Value;

use crate::audit::Record;
use crate::{Door, Event, Gate, Hasher, Outcome, Policy, Verdict};

/// Bytes of one argument, and of one label such as a tool's name.
const ARGUMENT_LIMIT: usize = 8 << 10;
const LABEL_LIMIT: usize = 1 << 10;

/// Arguments of this many times the limit for one are not logged piece by piece.
const PIECES: usize = 16;

/// Keyed hashes of labels that were found to hold no secret. Most come again with each event of their session.
pub struct CleanLabels {
    hasher: Hasher,
    known: [AtomicU64; 256],
}

impl CleanLabels {
    pub fn new(hasher: Hasher) -> Self {
        Self { hasher, known: [const { AtomicU64::new(0) }; _] }
    }

    fn masked<'t>(&self, text: &'t str, policy: &Policy) -> Cow<'t, str> {
        let hash = self.hasher.of(&[policy.hash(), text]);
        let slot = &self.known[hash as usize % self.known.len()];
        match (slot.load(Ordering::Relaxed) != hash).then(|| policy.scanner().for_log("", text)) {
            Some(Cow::Owned(masked)) => json::shortened(&masked, LABEL_LIMIT).into_owned().into(),
            _ => {
                slot.store(hash, Ordering::Relaxed);
                json::shortened(text, LABEL_LIMIT)
            }
        }
    }
}

/// All but the verdict, so that the masking can be done before the store is locked.
pub fn of<'r>(gate: &Gate, door: &Door, event: Option<&'r Event>, policy: &'r Policy, time: Timestamp) -> Record<'r> {
    let label = |text: &'r str| gate.labels.masked(text, policy);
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
