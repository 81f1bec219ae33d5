//! Rates, quotas, and the caps that ask whether to go on.

use crate::policy::Period;
use crate::session::Session;
use crate::{Action, Finding, InspectError, Inspector, Payload, Policy, Report, Stage, Subject};

pub struct Limits;

impl Inspector for Limits {
    fn name(&self) -> &'static str {
        "limits"
    }

    fn stage(&self) -> Stage {
        Stage::Ledger
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        if matches!(subject.event.payload, Payload::Prompt { .. } | Payload::Call { .. }) {
            report.add(over_budget(subject.policy, subject.session));
        }
        if subject.event.arguments().is_none() {
            return Ok(());
        }
        let (session, tool) = (subject.session, subject.tool.as_called());
        for (limit, counter) in &subject.ledger.limits {
            if let Some(quota) = limit.quota.filter(|quota| counter.total >= *quota) {
                let finding = Finding::new("limits.quota", limit.action, tool)
                    .because(format!("The quota of {quota} calls is used up."));
                report.add(finding.instead("Finish without this tool, and tell the user."));
            }
            let Some(rate) = limit.rate else { continue };
            let (used, frees) = counter.within(rate.window.0, subject.now);
            if used >= rate.calls {
                let wait = Period(((frees - subject.now) / 1000 + 1) * 1000);
                let finding = Finding::new("limits.rate", limit.action, tool)
                    .because(format!("The limit of {} calls in {} is reached.", rate.calls, rate.window));
                report.add(finding.instead(format!("Wait {wait}, then try again.")));
            }
        }
        for most in subject
            .policy
            .roles(subject.event)
            .filter_map(|(_, role)| role.max_calls)
            .filter(|most| session.calls >= *most)
        {
            let finding = Finding::new("limits.role-calls", Action::Deny, tool)
                .because(format!("This role may make {most} calls in a session."));
            report.add(finding.instead("Finish with what you have."));
        }
        let (turns, calls) = subject.policy.caps();
        let caps = [
            ("limits.max-turns", session.next_turn() > turns.0, turns.0, "turns for one prompt"),
            ("limits.max-tool-calls", session.capped_calls >= calls.0, calls.0, "tool calls"),
        ];
        for (rule, _, cap, what) in caps.into_iter().filter(|(_, reached, ..)| *reached) {
            let finding = Finding::new(rule, Action::Ask, format!("{cap} {what}"))
                .because(format!("The agent has used its {cap} {what}."));
            report.add(finding.instead("Sum up what is done, and ask the user whether to go on."));
        }
        Ok(())
    }
}

/// The finding about a session that has used up its tokens or its money.
pub fn over_budget(policy: &Policy, session: &Session) -> Option<Finding> {
    let tokens = policy
        .max_tokens()
        .filter(|most| session.tokens >= *most)
        .map(|most| ("limits.max-tokens", format!("{most} tokens")));
    let cost = || {
        policy
            .max_cost()
            .filter(|most| session.cost >= *most)
            .map(|most| ("limits.max-cost", format!("a cost of {most}")))
    };
    let (rule, cap) = tokens.or_else(cost)?;
    Some(
        Finding::new(rule, Action::Deny, cap)
            .because("This session has used that up.")
            .instead("Stop, and tell the user."),
    )
}
