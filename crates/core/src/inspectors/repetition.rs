//! Notices an agent that is stuck in a loop. The session decides what counts as progress.

use crate::{Failure, InspectError, Inspector, Report, Stage, Subject, rules};

pub struct Repetition;

impl Inspector for Repetition {
    fn name(&self) -> &'static str {
        "repetition"
    }

    fn stage(&self) -> Stage {
        Stage::Ledger
    }

    fn on_failure(&self) -> Failure {
        Failure::Advisory
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        let mut repeats = subject.session.repeats.iter().filter(|_| subject.event.arguments().is_some());
        if let Some(repeat) = repeats.find(|repeat| repeat.call == subject.fingerprint) {
            let (most, window) = subject.policy.repetition();
            if repeat.times.iter().filter(|time| time.abs_diff(subject.now) < window.unsigned_abs()).count()
                >= most as usize
            {
                report.add(subject.finding(rules::REPETITION, format_args!("{} …", subject.tool.as_called())));
            }
        }
        Ok(())
    }
}
