//! The kill switch.

use crate::{Action, Failure, Finding, InspectError, Inspector, Report, Stage, Subject};

pub struct Halt;

impl Inspector for Halt {
    fn name(&self) -> &'static str {
        "halt"
    }

    fn stage(&self) -> Stage {
        Stage::Ledger
    }

    fn on_failure(&self) -> Failure {
        Failure::Deny
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        if subject.ledger.halted {
            let finding = Finding::new("halt.stopped", Action::Deny, subject.event.session.clone());
            report.add(
                finding
                    .because("A person has stopped this agent.")
                    .instead("Stop working. Only they can lift this, with `callgate resume`."),
            );
        }
        Ok(())
    }
}
