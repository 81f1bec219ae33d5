//! The policy's own rules: conditions and sequences.

use crate::policy::{After, Facts};
use crate::{InspectError, Inspector, Report, Subject, ToolName};

pub struct UserRules;

impl Inspector for UserRules {
    fn name(&self) -> &'static str {
        "rules"
    }

    fn on_failure(&self) -> crate::Failure {
        crate::Failure::Deny
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        if subject.event.arguments().is_none() {
            return Ok(());
        }
        let facts = Facts::new(subject);
        for layer in subject.policy.layers() {
            for rule in
                layer.file.rules.iter().filter(|rule| rule.tool.is_empty() || subject.tool.matches_any(&rule.tool))
            {
                if rule.after.as_ref().is_some_and(|after| !has_happened(subject, after)) {
                    continue;
                }
                let failure = match rule.when.as_ref().map(|condition| condition.holds(&facts)) {
                    Some(Ok(false)) => continue,
                    Some(Err(cause)) => format!(" (Its condition could not be worked out: {cause}.)"),
                    Some(Ok(true)) | None => String::new(),
                };
                let reason = rule.reason.as_deref().unwrap_or("A rule of the policy applies.").to_owned() + &failure;
                let finding = layer.finding(rule.id.clone(), rule.action, subject.call_text(), reason);
                report.add(match &rule.remedy {
                    Some(remedy) => finding.instead(remedy.clone()),
                    None => finding,
                });
            }
        }
        Ok(())
    }
}

fn has_happened(subject: &Subject, after: &After) -> bool {
    subject.session.last_called.iter().any(|(tool, time)| {
        after.within.is_none_or(|within| subject.now - time <= within.0)
            && ToolName::new(tool, None).matches_any(&after.tool)
    })
}
