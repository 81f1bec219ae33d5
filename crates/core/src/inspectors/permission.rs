//! The baseline: tool lists, roles, the mode, quarantine, and what a risk level makes of other findings.

use callgate_effects::{Effect, Nature};

use crate::policy::{Authority, Layer, Mode, Risk};
use crate::{Action, Finding, InspectError, Inspector, Payload, Report, Subject, ToolName, Zone, rules};

/// Inspectors whose asks are doubts, which a high-risk tool is not given the benefit of.
const DOUBTERS: [&str; 4] = ["schema", "effects", "content", "provenance"];

pub struct Permission;

impl Inspector for Permission {
    fn name(&self) -> &'static str {
        "permission"
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        match &subject.event.payload {
            Payload::Tools { tools } => {
                for tool in tools {
                    let name = ToolName::new(&tool.name, subject.event.server.as_deref());
                    let denial = by_name(subject, &name).into_iter().find(|finding| finding.action == Action::Deny);
                    if let Some(denial) = denial {
                        report.hide_tool(tools, &tool.name);
                        report.add(Finding { action: Action::Allow, ..denial });
                    }
                }
            }
            Payload::Call { .. } => {
                let doubt = report
                    .findings()
                    .iter()
                    .find(|finding| finding.action == Action::Ask && DOUBTERS.contains(&&*finding.inspector));
                if let Some(doubt) = doubt.filter(|_| subject.policy.risk(subject.tool) == Risk::High).cloned() {
                    let reason = format!(
                        "This tool is marked as high risk, and {} doubts the call. {}",
                        doubt.rule, doubt.reason
                    );
                    report.add(Finding {
                        rule: "permission.high-risk".into(),
                        action: Action::Deny,
                        ..doubt.because(reason)
                    });
                }
                by_name(subject, subject.tool).into_iter().for_each(|finding| report.add(finding));
                report.add(baseline(subject));
                if subject.hidden {
                    let finding = Finding::new("permission.hidden-tool", Action::Deny, subject.tool.as_called());
                    report.add(
                        finding
                            .because("This tool was taken out of the list of tools.")
                            .instead("Use the tools that you were offered."),
                    );
                }
                if subject.policy.may_object(rules::QUARANTINE) && is_unknown(subject) {
                    report.add(subject.finding(rules::QUARANTINE, subject.tool.as_called()));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// What the policy says about a tool whatever its arguments.
fn by_name(subject: &Subject, tool: &ToolName) -> Vec<Finding> {
    let (policy, name) = (subject.policy, tool.as_called());
    let mut findings = Vec::new();
    for layer in policy.layers() {
        match layer.tool_action(tool) {
            Some(Action::Deny) => {
                findings.push(layer.finding("permission.tool", Action::Deny, name, "The policy denies this tool."))
            }
            Some(Action::Ask) => findings.push(layer.finding(
                "permission.tool",
                Action::Ask,
                name,
                "The policy asks before this tool is used.",
            )),
            Some(Action::Allow) | None => {}
        }
        let is_exempt =
            || speaks_for(subject, layer).any(|other| tool.matches_any(&other.file.permissions.first_party));
        if layer.file.permissions.only.as_ref().is_some_and(|only| !tool.matches_any(only) && !is_exempt()) {
            findings.push(layer.finding(
                "permission.not-listed",
                Action::Deny,
                name,
                "This tool is not among those that the policy allows.",
            ));
        }
    }
    for (layer, role) in policy.roles(subject.event) {
        if role.tools.as_ref().is_some_and(|tools| !tool.matches_any(tools) && !tool.matches_any(&role.ask)) {
            findings.push(layer.finding(
                "permission.role",
                Action::Deny,
                name,
                "The agent's role does not include this tool.",
            ));
        } else if tool.matches_any(&role.ask) {
            findings.push(layer.finding(
                "permission.role",
                Action::Ask,
                name,
                "The agent's role needs approval for this tool.",
            ));
        }
    }
    // A misspelt role must not mean no restrictions at all.
    let undefined = policy.role_name(subject.event).filter(|_| policy.roles(subject.event).next().is_none());
    if let Some((role, layer)) = undefined.zip(policy.trusted().find(|layer| !layer.file.roles.is_empty())) {
        findings.push(layer.finding("permission.unknown-role", Action::Deny, role, "The policy defines no such role."));
    }
    findings
}

/// The layers whose exemptions lift what `layer` says: the user's own layers speak for one another.
fn speaks_for<'s>(subject: &'s Subject, layer: &'s Layer) -> impl Iterator<Item = &'s Layer> {
    subject.policy.layers().iter().map(|other| &**other).filter(move |other| match layer.authority {
        Authority::User => other.authority != Authority::Untrusted,
        authority => other.authority == authority,
    })
}

fn baseline(subject: &Subject) -> Option<Finding> {
    let by_mode = |layer: &Layer| {
        let mode = layer.file.mode?;

        let is_project_edit = |effect: &Effect| match effect {
            Effect::Read { place } | Effect::Write { place, .. } => {
                place.remote.is_none() && subject.zone(&place.path) == Zone::Project
            }
            Effect::Run { nature, .. } | Effect::Tool { nature, .. } => *nature == Nature::ReadOnly,
            _ => false,
        };
        Some(match mode {
            Mode::Chat => (Action::Deny, "In chat mode the agent uses no tools."),
            _ if is_exempt(subject, layer) => (Action::Allow, ""),
            Mode::Approve => (Action::Ask, "In approve mode every call needs a person."),
            Mode::Smart if subject.may_change_state() && !leaves_to_reviewer(subject, layer) => {
                (Action::Ask, "In smart mode a call that may change something needs a person.")
            }
            Mode::AcceptEdits if !subject.effects.iter().all(is_project_edit) => {
                (Action::Ask, "In accept-edits mode only reads and edits in the project run unasked.")
            }
            Mode::Auto | Mode::Smart | Mode::AcceptEdits => (Action::Allow, ""),
        })
    };
    let (action, reason) = subject.policy.setting((Action::Allow, ""), by_mode);
    (action > Action::Allow).then(|| Finding::new("permission.mode", action, subject.call_text()).because(reason))
}

/// Whether smart mode has left it to the reviewer to say if this call is read-only.
pub fn awaits_read_only_judgement(subject: &Subject) -> bool {
    let is_smart = |layer: &Layer| layer.file.mode == Some(Mode::Smart) && !is_exempt(subject, layer);
    subject.may_change_state()
        && subject
            .policy
            .setting(false, |layer| layer.file.mode.map(|_| is_smart(layer) && leaves_to_reviewer(subject, layer)))
}

/// Only where the tables do not know, and never where a user's reviewer would loosen someone else's layer.
fn leaves_to_reviewer(subject: &Subject, layer: &Layer) -> bool {
    let is_open = |effect: &Effect| {
        matches!(effect, Effect::Run { nature: Nature::Unknown, .. } | Effect::Tool { nature: Nature::Unknown, .. })
    };
    subject.policy.reviewer().is_some_and(|(owner, _)| [Authority::Managed, layer.authority].contains(&owner.authority))
        && subject.policy.inspector_enabled("reviewer", || true)
        && subject.effects.iter().all(|effect| is_open(effect) || !effect.may_change_state())
}

fn is_exempt(subject: &Subject, layer: &Layer) -> bool {
    speaks_for(subject, layer).any(|other| {
        other.tool_action(subject.tool).is_some() || subject.tool.matches_any(&other.file.permissions.first_party)
    })
}

fn is_unknown(subject: &Subject) -> bool {
    let tool = subject.tool;
    let names = |layer: &Layer| {
        let permissions = &layer.file.permissions;
        layer.tools(tool).next().is_some()
            || layer.tool_action(tool).is_some()
            || tool.matches_any(&permissions.first_party)
            || permissions.only.as_ref().is_some_and(|only| tool.matches_any(only))
    };
    let by_role = subject
        .policy
        .roles(subject.event)
        .any(|(_, role)| role.tools.as_ref().is_some_and(|tools| tool.matches_any(tools)));
    !tool.built_in && !by_role && !subject.policy.trusted().any(names)
}
