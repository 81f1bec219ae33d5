//! Scores events against the baseline that `callgate learn` stored for their agent.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use callgate_core::baseline::{self, Baselines, UNNAMED};
use callgate_store::{Store, StoreError, locked};

use crate::{Action, Effect, Failure, Finding, Hasher, InspectError, Inspector, Report, Subject, rules};

pub const BASELINES: &str = "baselines";

/// How soon a gate that keeps running notices what has been learned since.
const REFRESH: Duration = Duration::from_secs(10);

pub struct Anomaly {
    state: PathBuf,
    store: Arc<Store>,
    read: Mutex<Option<(Instant, Arc<Baselines>)>>,
}

/// Tells whether sketches were made under this key. A dry run has a key of its own.
pub fn key_mark(hasher: Hasher) -> u64 {
    hasher.of(&["baselines"])
}

impl Anomaly {
    pub fn new(state: PathBuf, store: Arc<Store>) -> Self {
        Self { state, store, read: Mutex::default() }
    }

    fn baselines(&self) -> Result<Arc<Baselines>, StoreError> {
        if let Some((_, known)) = locked(&self.read).as_ref().filter(|(when, _)| when.elapsed() < REFRESH) {
            return Ok(Arc::clone(known));
        }
        // A dry run's own store is empty, and it goes by the folder's.
        let latest = if self.store.is_remote() {
            self.store.load(BASELINES)?
        } else {
            Arc::new(Store::peek(&self.state, BASELINES)?)
        };
        *locked(&self.read) = Some((Instant::now(), Arc::clone(&latest)));
        Ok(latest)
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
        let baselines = self.baselines()?;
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
            None if baselines.key != key_mark(self.store.hasher()) => Vec::new(),
            None => Vec::from_iter(
                baseline
                    .judge_prompt(&baseline::sketch(event, self.store.hasher()))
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
