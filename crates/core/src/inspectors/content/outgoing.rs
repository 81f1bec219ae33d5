//! Checks a call's arguments: no mask may be written back, and no secret may leave.

use callgate_effects::wildcard::among;
use callgate_effects::{Effect, Network};
use callgate_scan::{Span, is_secret_name};
use serde_json::Value;

use super::labels::Labels;
use crate::marks::{Mark, secret_key};
use crate::{Action, Finding, Report, Subject, json, rules};

/// Schemes whose clients send what is written on their command line.
const CARRYING_SCHEMES: &str = "http https ws wss ftp tcp udp forge transfer dig nslookup host ping";

/// Kinds of secret that are recognised as part of a login, which is where they belong.
const LOGIN_KINDS: [&str; 5] = ["authorization", "bearer-token", "cookie", "url-password", "url-signature"];

/// Kinds that are recognised by the name they are given, and so may be test data.
const GUESSED_KINDS: [&str; 3] = ["generic", "password", "prefixed-token"];

pub fn check(subject: &Subject, arguments: &Value, report: &mut Report) {
    let (changes, leaves) = (subject.may_change_state(), leaves_machine(subject));
    if !changes && !leaves {
        return;
    }
    let (labels, scanner) = (Labels::new(subject.hasher), subject.policy.scanner());
    json::each_text(arguments, "", &mut |key, text| {
        if let Some(label) = labels.find(&text).filter(|_| changes && key != "description") {
            report.add(subject.finding(rules::MASK_WRITTEN, label));
        }
        if leaves {
            let plain = scanner.sensitive(&text).into_iter().map(|span| (span, false));
            for (span, encoded) in plain.chain(scanner.encoded(&text).into_iter().map(|span| (span, true))) {
                let Some(action) = judge(subject, key, &text, &span, encoded) else { continue };
                let target = format!("{} in {key} …", labels.mask(&span, &text[span.range.clone()]));
                let finding =
                    Finding::new(span.rule.clone(), subject.policy.text_action(&span.rule, &target, action), target);
                let finding = finding.because("This would send a secret or personal data to someone else.");
                report.add(Finding {
                    confidence: span.confidence,
                    ..finding.instead("Leave the value out, or refer to it by a variable's name.")
                });
            }
        }
    });
}

/// Whether what is in the call's arguments reaches another machine.
pub fn leaves_machine(subject: &Subject) -> bool {
    let is_local = subject
        .effects
        .iter()
        .any(|effect| effect.place().is_some() || matches!(effect, Effect::Run { .. } | Effect::Sql(_)));
    subject.tool.as_called().to_ascii_lowercase().replace('_', "").ends_with("websearch")
        || subject.effects.iter().any(|effect| match effect {
            Effect::Connect { destination, .. } => {
                destination.network != Network::Loopback && among(CARRYING_SCHEMES, &destination.scheme)
            }
            Effect::Tool { .. } => !is_local,
            _ => false,
        })
}

fn judge(subject: &Subject, key: &str, text: &str, span: &Span, encoded: bool) -> Option<Action> {
    let before = text[..span.range.start].trim_end_matches(['"', '\'']);
    let lead = before[before.floor_char_boundary(before.len().saturating_sub(40))..].to_ascii_lowercase();
    let mark = subject.marks.get(secret_key(&subject.hasher, &text[span.range.clone()]));
    let is_shell = subject.tool.canonical() == "Bash";
    let vendor = span.kind().split('-').next().unwrap_or_default();
    let to_its_vendor = subject.effects.iter().any(|effect| {
        matches!(effect, Effect::Connect { destination, .. } if destination.host.rsplit('.').nth(1).is_some_and(|owner| owner.starts_with(vendor)))
    });
    let in_header = is_secret_name(key)
        || key.eq_ignore_ascii_case("authorization")
        || ["bearer ", "token ", "basic ", "key: ", "token: "].iter().any(|sign| lead.ends_with(sign))
            && is_shell
            && lead.contains("-h");
    let sets_variable = is_shell
        && before
            .strip_suffix('=')
            .and_then(|name| name.rsplit([' ', '\n', ';']).next())
            .is_some_and(|name| name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_'));
    match () {
        () if span.rule.starts_with("personal.") => {
            (!mark.has(Mark::USER) && !is_optional(span)).then_some(Action::Ask)
        }
        () if to_its_vendor || sets_variable => None,
        () if in_header || (LOGIN_KINDS.contains(&span.kind()) && !is_prose(key)) => None,
        () if GUESSED_KINDS.contains(&span.kind()) && !encoded => {
            (!is_shell && !mark.has(Mark::USER)).then_some(Action::Ask)
        }
        // A command that also writes a file may be putting the secret there.
        () if subject.effects.iter().any(|effect| matches!(effect, Effect::Write { .. })) => Some(Action::Ask),
        () => Some(Action::Deny),
    }
}

/// Addresses and phone numbers are masked only on request, and calls are full of them by nature.
fn is_optional(span: &Span) -> bool {
    matches!(span.kind(), "email" | "phone" | "iban" | "internal-url")
}

fn is_prose(key: &str) -> bool {
    matches!(key, "body" | "text" | "content" | "message" | "comment" | "description" | "html" | "subject")
}
