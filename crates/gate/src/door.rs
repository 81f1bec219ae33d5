//! What a door can do, and what becomes of a verdict there.

use callgate_core::json;

use crate::{Action, Effect, Event, Finding, Outcome, Payload, Verdict};

const ERROR: &str = "gate.error";

/// A way into the gate.
#[derive(Debug, Clone, Copy)]
pub struct Door {
    /// Its name in the audit log.
    pub name: &'static str,
    /// It can put a question to the user itself.
    pub asks: bool,
    /// It can change or withhold this event's text.
    pub rewrites: bool,
}

/// A verdict, and what it comes to at one door.
#[must_use]
#[derive(Debug)]
pub struct Decision {
    /// The verdict.
    pub verdict: Verdict,
    /// What the door is to do.
    pub outcome: Outcome,
    /// What a call does.
    pub effects: Vec<Effect>,
}

impl Door {
    /// A program that links the gate in.
    pub const LIBRARY: Self = Self { name: "library", asks: false, rewrites: true };

    /// Fits a verdict to what this door can do.
    pub(crate) fn adapt(&self, event: &Event, verdict: &mut Verdict) -> Outcome {
        let is_result = matches!(event.payload, Payload::Result { .. });
        let objects = verdict.action > Action::Allow;
        if objects && let Some(content) = event.content().filter(|_| !matches!(event.payload, Payload::Prompt { .. })) {
            verdict.content =
                Some(withheld(content, &format!("callgate withheld this text.\n{}", verdict.explanation())));
        }
        if verdict.content.is_some() && !self.rewrites && (is_result || !objects) {
            let kinds: Vec<&str> = verdict.findings.iter().map(|finding| &*finding.rule).take(3).collect();
            verdict.warning = is_result.then(|| {
                format!(
                    "callgate could not change this output of {}, so the model saw it as it is: {}.",
                    event.tool().unwrap_or_default(),
                    kinds.join(", ")
                )
            });
            return Outcome::Exposed;
        }
        match verdict.action {
            Action::Allow if verdict.content.is_some() || verdict.tools.is_some() => Outcome::Sanitised,
            Action::Allow => Outcome::Passed,
            Action::Ask if self.asks => Outcome::Asked,
            Action::Ask if verdict.approval.is_some() => Outcome::Held,
            Action::Ask | Action::Deny => Outcome::Refused,
        }
    }
}

impl Decision {
    /// The decision when the gate itself cannot work: a refusal that says why.
    pub fn failure(door: &Door, event: Option<&Event>, cause: &str) -> Self {
        let finding = Finding::new(ERROR, Action::Deny, "callgate could not check this")
            .because(format!("{}.", json::shortened(cause.trim_end_matches('.'), 600)))
            .instead("Nothing runs unchecked. Tell the user; `callgate doctor` checks the set-up.");
        let finding = Finding { id: "00000000".to_owned(), inspector: "gate".into(), ..finding };
        let mut verdict = Verdict { action: Action::Deny, findings: vec![finding], ..Verdict::default() };
        let outcome = event.map_or(Outcome::Refused, |event| door.adapt(event, &mut verdict));
        Self { verdict, outcome, effects: Vec::new() }
    }

    /// Why the gate could not work, if that is what this is.
    pub fn error(&self) -> Option<&str> {
        self.verdict.findings.iter().find(|finding| finding.rule == ERROR).map(|finding| &*finding.reason)
    }

    /// What to tell the agent, or the user who is asked, about an objection.
    pub fn message(&self) -> String {
        let explanation = self.verdict.explanation();
        match (self.outcome, &self.verdict.approval) {
            (Outcome::Asked, _) => format!("callgate: {explanation}"),
            (_, Some(approval)) => format!(
                "callgate stopped this until a person approves it.\n{explanation}\nIf it is needed, ask the user to run \
                 `callgate approve {}` in their own terminal, then repeat exactly the same call.",
                approval.id
            ),
            (_, None) => format!("callgate refused this.\n{explanation}"),
        }
    }
}

/// The same shape with the text taken out, as hosts accept no other.
fn withheld(content: &serde_json::Value, message: &str) -> serde_json::Value {
    let is_structure = |key: &str, text: &str| matches!(key, "type" | "mimeType" | "filePath") && text.len() < 256;
    let mut longest = 0;
    json::each_text(content, "", &mut |key, text| {
        longest = longest.max(if is_structure(key, &text) { 0 } else { text.len() })
    });
    let mut message = Some(message.to_owned());
    let blanked = json::rewrite_strings(content, &mut |key, text| {
        (!is_structure(key, text)).then(|| message.take_if(|_| text.len() >= longest).unwrap_or_default())
    });
    message.map_or(blanked, Into::into)
}
