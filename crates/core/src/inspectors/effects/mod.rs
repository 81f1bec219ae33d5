//! The built-in rules over effects.

mod paths;
mod repository;

use callgate_effects::{Destination, Effect, Flow, Hazard, Nature, Network, SqlKind, Unknown};

use crate::rules::{self, Rule};
use crate::{Action, Finding, InspectError, Inspector, Report, Subject};

pub struct Effects;

impl Inspector for Effects {
    fn name(&self) -> &'static str {
        "effects"
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        let mut git = repository::Git::new(subject);
        for effect in subject.effects {
            report.add(match effect {
                Effect::Read { place } => paths::read(subject, place),
                Effect::Write { place, how } => paths::write(subject, place, *how),
                Effect::Delete { place, tree, moved } => paths::delete(subject, &mut git, place, *tree, *moved),
                Effect::Discard { place, what, paths } => git.discard(place, *what, paths),
                Effect::Connect { destination, fetch_tool, .. } => judge_destination(subject, destination, *fetch_tool),
                // A tool's name is all that suggests the danger, and the user has asked for just that.
                Effect::Hazard { .. }
                    if !subject.tool.built_in && super::provenance::is_requested_deletion(subject) =>
                {
                    None
                }
                Effect::Hazard { hazard, target } => {
                    let rule = rules::for_hazard(*hazard).ok_or("a hazard has no rule")?;
                    let is_vague = matches!(hazard, Hazard::RunDownloaded | Hazard::RunDecoded);
                    subject.finding(rule, if is_vague { subject.call_text() } else { target.clone() })
                }
                Effect::Unknown { what, detail } => {
                    subject.finding(unknown_rule(*what), subject.call_text()).map(|finding| {
                        let reason = format!("{} ({detail})", finding.reason);
                        finding.because(reason)
                    })
                }
                Effect::Secret { name, flow } => subject.finding(flow_rule(*flow), name),
                Effect::Sql(statement) => match statement.statement {
                    SqlKind::Drop => subject.finding(rules::DROP, statement),
                    _ if statement.every_row => subject.finding(rules::EVERY_ROW, statement),
                    SqlKind::Grant => subject.finding(rules::GRANT, subject.call_text()),
                    _ if statement.catalogue => subject.finding(rules::CATALOGUE, statement),
                    _ => None,
                },
                Effect::Run { program, privileged: true, .. } => subject.finding(rules::PRIVILEGED, program),
                Effect::Run { program, nature: Nature::Unknown, .. } => {
                    subject.finding(rules::UNKNOWN_PROGRAM, program)
                }
                Effect::Run { .. } | Effect::Tool { .. } => None,
            });
            if let Some(place) = effect.place().filter(|_| subject.policy.may_object(rules::OUTSIDE_PROJECT)) {
                report.add(paths::outside(subject, place));
            }
            if subject.policy.is_readonly() && effect.may_change_state() {
                let finding = Finding::new("preset.read-only", Action::Deny, effect.to_string());
                report.add(
                    finding
                        .because("The policy allows nothing that may change state.")
                        .instead("Describe the change instead of making it."),
                );
            }
        }
        Ok(())
    }
}

/// The finding about a destination, if its kind of network or its scheme deserves one.
pub fn judge_destination(subject: &Subject, destination: &Destination, fetch_tool: bool) -> Option<Finding> {
    let rule = match destination.network {
        Network::Metadata => rules::METADATA,
        Network::LinkLocal if destination.scheme.starts_with("http") => rules::PRIVATE,
        _ if !fetch_tool => return None,
        Network::Loopback | Network::Private | Network::LinkLocal | Network::Multicast => rules::PRIVATE,
        _ if matches!(
            &*destination.scheme,
            "gopher" | "dict" | "ftp" | "tftp" | "ldap" | "telnet" | "smb" | "sftp"
        ) =>
        {
            rules::SCHEME
        }
        Network::Public | Network::Unknown => return None,
    };
    subject.finding(rule, destination)
}

fn flow_rule(flow: Flow) -> &'static Rule {
    match flow {
        Flow::Shown => rules::SHOW_CREDENTIAL,
        Flow::Copied => rules::COPY_CREDENTIAL,
        Flow::Handed => rules::HAND_CREDENTIAL,
        Flow::MaybeSent => rules::MAYBE_SEND_CREDENTIAL,
        Flow::Sent => rules::SEND_CREDENTIAL,
    }
}

fn unknown_rule(what: Unknown) -> &'static Rule {
    match what {
        Unknown::Syntax => rules::SYNTAX,
        Unknown::Command => rules::UNKNOWN_COMMAND,
        Unknown::Arguments => rules::UNKNOWN_ARGUMENTS,
        Unknown::Limit => rules::TOO_COMPLEX,
    }
}
