//! The parts of a policy file that only `callgate serve` reads. The comments here are descriptions in the schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::List;

/// Where to send notices. Give one of `webhook`, `slack_env` and `smtp`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Notify {
    /// An address to post signed JSON to.
    pub webhook: Option<String>,
    /// The environment variable that holds the address of a Slack webhook.
    pub slack_env: Option<String>,
    /// A mail server, such as `smtp://mail.example.com:587` or `smtps://mail.example.com`.
    pub smtp: Option<String>,
    /// The environment variable that holds the webhook's signing secret, or the mail server's password.
    pub secret_env: Option<String>,
    /// The name to sign in to the mail server with.
    pub user: Option<String>,
    /// The sender of mail.
    pub from: Option<String>,
    /// Its recipients.
    pub to: List<String>,
    /// What to send; everything unless given.
    pub events: List<Occasion>,
}

/// What a notice is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Occasion {
    /// A call waits for a person.
    Approval,
    /// Something was denied.
    Denial,
    /// An agent strayed from its baseline.
    Anomaly,
    /// An inspector, the policy or the log has failed.
    Failure,
}

impl Notify {
    /// What is missing, if anything.
    pub(super) fn fault(&self) -> Option<&'static str> {
        match (&self.webhook, &self.slack_env, &self.smtp) {
            (Some(url), None, None) if !url.starts_with("http://") && !url.starts_with("https://") => {
                Some("a `webhook` starts with https:// or http://")
            }
            (Some(_), None, None) => {
                self.secret_env.is_none().then_some("a `webhook` needs `secret_env`, to sign with")
            }
            (None, Some(_), None) => None,
            (None, None, Some(_)) if self.from.is_none() || self.to.is_empty() => Some("`smtp` needs `from` and `to`"),
            (None, None, Some(url)) if url.contains('@') => {
                Some("give the mail server's login as `user` and `secret_env`")
            }
            (None, None, Some(_)) => {
                (self.user.is_some() != self.secret_env.is_some()).then_some("`user` and `secret_env` go together")
            }
            _ => Some("each entry of `notify` needs one of `webhook`, `slack_env` and `smtp`"),
        }
    }
}
