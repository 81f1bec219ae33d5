//! Runs inspectors in a row. Whatever they do, the verdict can only get stricter.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Action, Failure, Finding, Inspector, Report, Stage, Subject, inspectors};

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
        for inspector in self.inspectors.iter().filter(|inspector| inspector.stage() == stage) {
            let name = inspector.name();
            if !subject.policy.inspector_enabled(name, || inspector.enabled(subject.policy)) {
                continue;
            }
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
                .add(cause.map(|cause| {
                    failure(name, subject.policy.inspector_failure(name, inspector.on_failure()), &cause)
                }));
            for finding in &mut report.verdict.findings[earlier.len()..] {
                finding.inspector = name.into();
                subject.policy.label(finding);
            }
        }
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
