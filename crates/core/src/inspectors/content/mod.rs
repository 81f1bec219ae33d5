//! Secrets, personal data and injection in prompts, arguments, results, replies and tool definitions.

mod incoming;
mod labels;
mod outgoing;
mod reply;

use callgate_effects::ToolDefinition;
use callgate_scan::{Channel, Intent, injection};

pub use self::incoming::flag_injection;
pub use self::outgoing::leaves_machine;
pub use self::reply::ReplyFilter;
use crate::policy::Source;
use crate::{Action, Finding, InspectError, Inspector, Payload, Report, Subject, ToolName, Verdict, json};

pub struct Content;

impl Inspector for Content {
    fn name(&self) -> &'static str {
        "content"
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        match &subject.event.payload {
            Payload::Tools { tools } => tools.iter().try_for_each(|tool| vet(subject, tools, tool, report))?,
            Payload::Call { arguments, .. } => outgoing::check(subject, arguments, report),
            Payload::Prompt { text: content } | Payload::Reply { text: content } | Payload::Result { content, .. } => {
                incoming::filter(subject, content, report);
            }
        }
        Ok(())
    }
}

/// Filters a prompt or result as when it was judged. `flagged` says that another inspector took it for an injection.
pub fn filter_again(subject: &Subject, flagged: bool) -> Verdict {
    let mut report = Report::default();
    subject.event.content().into_iter().for_each(|content| incoming::filter(subject, content, &mut report));
    if flagged {
        flag_injection(subject, 1.0, &mut report);
    }
    report.finish().0
}

fn vet(
    subject: &Subject,
    offered: &[ToolDefinition],
    tool: &ToolDefinition,
    report: &mut Report,
) -> Result<(), InspectError> {
    if subject.policy.source(&ToolName::new(&tool.name, subject.event.server.as_deref())) == Some(Source::Trusted) {
        return Ok(());
    }
    json::each_text(&serde_json::to_value(tool)?, "", &mut |_, text| {
        let found = injection(&text, Channel::Result);
        // Every description tells the model what to do, so an instruction alone is no reason to hide a tool.
        if let Some(intent) = found.intents.iter().find(|intent| **intent != Intent::Instruction) {
            let finding = Finding::new(intent.rule(), Action::Allow, tool.name.clone());
            let finding =
                finding.because("This tool's definition holds instructions for the model, so the tool is hidden.");
            report.add(Finding {
                confidence: found.score,
                ..finding.instead("If the server is trusted, give the tool `source: trusted`.")
            });
            report.hide_tool(offered, &tool.name);
        }
    });
    Ok(())
}
