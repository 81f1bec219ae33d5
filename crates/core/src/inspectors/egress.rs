//! Records every outbound destination, and never objects.

use callgate_effects::Effect;

use crate::{Action, Failure, Finding, InspectError, Inspector, Report, Subject};

pub struct Egress;

impl Inspector for Egress {
    fn name(&self) -> &'static str {
        "egress"
    }

    fn on_failure(&self) -> Failure {
        Failure::Advisory
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        for effect in subject.effects {
            if let Effect::Connect { destination, sends, .. } = effect {
                let (rule, reason) =
                    if *sends { ("egress.send", "Data goes here.") } else { ("egress.connect", "This is contacted.") };
                report.add(Finding::new(rule, Action::Allow, destination.to_string()).because(reason));
            }
        }
        Ok(())
    }
}
