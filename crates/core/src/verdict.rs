//! What the gate answers.

use std::borrow::Cow;
use std::fmt;

use callgate_effects::ToolDefinition;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Ordered by strictness, so that combining actions is taking the greatest.
#[must_use]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// No objection.
    #[default]
    Allow,
    /// A person must agree first.
    Ask,
    /// It must not happen.
    Deny,
}

/// One thing that an inspector noticed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The same for the same rule and target.
    pub id: String,
    /// The inspector that made it.
    pub inspector: Cow<'static, str>,
    /// A dotted, stable id such as `git.force-push`.
    pub rule: Cow<'static, str>,
    /// What the rule applies to, with secrets masked.
    pub target: String,
    /// What should happen.
    pub action: Action,
    /// Why.
    pub reason: Cow<'static, str>,
    /// A safe way forward.
    pub remedy: Cow<'static, str>,
    /// From 0 to 1.
    pub confidence: f32,
    /// The grant that answered this ask.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
}

/// The answer to one event.
#[must_use]
#[derive(Debug, Clone, Default, Serialize)]
pub struct Verdict {
    /// The strictest action of any finding that no grant has answered.
    pub action: Action,
    /// Every inspector's findings.
    pub findings: Vec<Finding>,
    /// The text to use in place of the event's, in the shape that it came in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Value>,
    /// The tools that may be offered, if some are hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<ToolDefinition>>,
    /// A warning for the model to read beside the content.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    /// A warning for the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The approval that a person can answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Pending>,
}

/// An approval that waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pending {
    /// What `callgate approve` takes.
    pub id: String,
    /// When no answer becomes a denial.
    pub expires: Timestamp,
}

impl Action {
    /// As JSON has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

impl Finding {
    /// A finding with full confidence. The chain fills in its id and inspector.
    pub fn new(rule: impl Into<Cow<'static, str>>, action: Action, target: impl Into<String>) -> Self {
        let (id, inspector, reason, remedy) = Default::default();
        Self {
            id,
            inspector,
            rule: rule.into(),
            target: target.into(),
            action,
            reason,
            remedy,
            confidence: 1.0,
            grant: None,
        }
    }

    /// Sets the reason.
    #[must_use]
    pub fn because(self, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { reason: reason.into(), ..self }
    }

    /// Sets the way forward.
    #[must_use]
    pub fn instead(self, remedy: impl Into<Cow<'static, str>>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }

    /// Its action, once grants are counted.
    pub fn standing_action(&self) -> Action {
        if self.grant.is_some() { Action::Allow } else { self.action }
    }
}

impl Verdict {
    /// The findings that decide the action, unless it is to allow.
    pub fn objections(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| self.action > Action::Allow && finding.standing_action() == self.action)
    }

    /// What a later check of the same call need not repeat, once this one has let it through.
    pub fn relay(&self) -> crate::Relay {
        let asks = self.findings.iter().filter(|finding| finding.action == Action::Ask);
        crate::Relay { answered: asks.map(|finding| finding.id.clone()).collect(), counted: None }
    }

    /// The objections in words that an agent can act on.
    pub fn explanation(&self) -> String {
        const LISTED: usize = 4;
        let mut text = String::new();
        let mut previous = "";
        for finding in self.objections().take(LISTED) {
            text += &format!("[{}] {}", finding.rule, finding.target);
            if std::mem::replace(&mut previous, &finding.rule) != finding.rule {
                text += format!(": {} {}", finding.reason, finding.remedy).trim_end();
            }
            text.push('\n');
        }
        match self.objections().count().saturating_sub(LISTED) {
            0 => text.trim_end().to_owned(),
            more => format!("{text}…and {more} more."),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
