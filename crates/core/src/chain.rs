//! Runs inspectors in a row. Whatever they do, the verdict can only get stricter.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use crate::{Action, Failure, Finding, Inspector, Report, Stage, Subject, inspectors, json};

/// Bytes of text from which a second thread pays.
pub(crate) const LONG: usize = 24 << 10;

/// The inspectors of a gate.
pub struct Chain {
    inspectors: Vec<Box<dyn Inspector>>,
}

impl Default for Chain {
    /// The built-in inspectors that need no I/O.
    fn default() -> Self {
        Self { inspectors: inspectors::built_in() }
    }
}

impl Chain {
    /// A chain of these inspectors alone.
    pub fn of(inspectors: Vec<Box<dyn Inspector>>) -> Self {
        Self { inspectors }
    }

    /// Adds an inspector after the others of its stage.
    pub fn push(&mut self, inspector: Box<dyn Inspector>) {
        self.inspectors.push(inspector);
    }

    /// The names of the inspectors.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.inspectors.iter().map(|inspector| inspector.name())
    }

    /// Runs the inspectors of one stage.
    pub fn run(&self, stage: Stage, subject: &Subject, report: &mut Report) {
        let inspectors = self.inspectors.iter().map(Box::as_ref).filter(|inspector| {
            inspector.stage() == stage
                && subject.policy.inspector_enabled(inspector.name(), || inspector.enabled(subject.policy))
        });
        let is_long =
            stage == Stage::Pure && subject.event.content().is_some_and(|content| json::size(content) >= LONG);
        let study = |(at, inspector): (usize, &dyn Inspector)| Some((at, inspector.study(subject)?));
        let Some((studious, study)) = inspectors.clone().take_while(|_| is_long).enumerate().find_map(study) else {
            return inspectors.for_each(|inspector| run_one(inspector, subject, report));
        };
        thread::scope(|scope| {
            let mut study = thread::Builder::new().spawn_scoped(scope, study).ok();
            for (at, inspector) in inspectors.enumerate() {
                // If it failed, the inspector does the work itself, and fails in its own name.
                report.studied = study.take_if(|_| at == studious).and_then(|study| study.join().ok());
                run_one(inspector, subject, report);
            }
        });
    }
}

fn run_one(inspector: &dyn Inspector, subject: &Subject, report: &mut Report) {
    let name = inspector.name();
    // `&mut Report` would let an inspector swap in an empty one, so what came before is put back regardless.
    let (action, earlier) = (report.verdict.action, report.verdict.findings.clone());
    let outcome = catch_unwind(AssertUnwindSafe(|| inspector.inspect(subject, report)));
    if !report.verdict.findings.starts_with(&earlier) {
        report.verdict.findings.splice(0..0, earlier.iter().cloned());
    }
    report.verdict.action = report.verdict.action.max(action);
    let cause = match outcome {
        Ok(Ok(())) => None,
        Ok(Err(error)) => Some(error.to_string()),
        Err(_) => Some("it panicked".to_owned()),
    };
    report
        .add(cause.map(|cause| failure(name, subject.policy.inspector_failure(name, inspector.on_failure()), &cause)));
    for finding in &mut report.verdict.findings[earlier.len()..] {
        finding.inspector = name.into();
        subject.policy.label(finding);
    }
}

fn failure(inspector: &str, failure: Failure, cause: &str) -> Finding {
    let action = match failure {
        Failure::Advisory => Action::Allow,
        Failure::Ask => Action::Ask,
        Failure::Deny => Action::Deny,
    };
    Finding::new("inspector.failed", action, format!("{inspector} …"))
        .because(format!("The {inspector} inspector could not judge this: {cause}."))
        .instead("Tell the user; `callgate doctor` checks the set-up.")
}
