//! Scores events against the baseline that `callgate learn` stored for their agent.

use std::path::PathBuf;
use std::sync::OnceLock;

use callgate_core::baseline::{self, Baselines, UNNAMED};
use callgate_store::Store;

use crate::{Action, Effect, Failure, Finding, Hasher, InspectError, Inspector, Report, Subject, rules};

pub const BASELINES: &str = "baselines";

pub struct Anomaly {
    state: PathBuf,
    hasher: Hasher,
    baselines: OnceLock<Result<Baselines, String>>,
}

/// Tells whether sketches were made under this key. A dry run has a key of its own.
pub fn key_mark(hasher: Hasher) -> u64 {
    hasher.of(&["baselines"])
}

impl Anomaly {
    pub fn new(state: PathBuf, hasher: Hasher) -> Self {
        Self { state, hasher, baselines: OnceLock::new() }
    }
}

impl Inspector for Anomaly {
    fn name(&self) -> &'static str {
        "anomaly"
    }

    fn on_failure(&self) -> Failure {
        Failure::Advisory
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        let event = subject.event;
        if event.tool().is_some() && event.arguments().is_none() {
            return Ok(());
        }
        let baselines = self
            .baselines
            .get_or_init(|| Store::peek(&self.state, BASELINES).map_err(|error| error.to_string()))
            .as_ref()
            .map_err(String::as_str)?;
        let Some(baseline) = baselines.agents.get(event.agent.as_deref().unwrap_or(UNNAMED)) else { return Ok(()) };
        let hosts = subject.effects.iter().filter_map(|effect| match effect {
            Effect::Connect { destination, .. } => Some(destination.host.as_str()),
            _ => None,
        });
        let oddities = match event.arguments() {
            Some(arguments) => baseline.judge_call(
                subject.tool.as_called(),
                arguments,
                hosts,
                subject.session.calls_in_minute(subject.now) + 1,
            ),
            None if baselines.key != key_mark(self.hasher) => Vec::new(),
            None => Vec::from_iter(
                baseline
                    .judge_prompt(&baseline::sketch(event, self.hasher))
                    .map(|score| ("a prompt unlike the usual ones …".to_owned(), score)),
            ),
        };
        for (target, confidence) in oddities {
            // People change the subject, so an unusual prompt is only ever recorded.
            let action = if event.arguments().is_some() {
                subject.policy.action(rules::UNUSUAL, &target)
            } else {
                Action::Allow
            };
            let finding = Finding::new(rules::UNUSUAL.id, action, target)
                .because(rules::UNUSUAL.reason)
                .instead(rules::UNUSUAL.remedy);
            report.add(Finding { confidence, ..finding });
        }
        Ok(())
    }
}
