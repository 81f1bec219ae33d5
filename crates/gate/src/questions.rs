//! What becomes of an ask: a standing answer, or a question for a person.

use std::sync::Arc;

use callgate_core::approvals::{Approval, Approvals, Asker};
use callgate_core::{Millis, json};
use callgate_store::Transaction;
use jiff::Timestamp;

use crate::controls::APPROVALS;
use crate::{Action, Effect, Error, Hasher, Payload, Pending, Subject, Verdict, record};

/// Applies standing answers to an ask and opens an approval for what is left. A result closes the question that
/// the host has put itself.
pub fn settle(
    transaction: &mut Transaction,
    subject: &Subject,
    lasting_fingerprint: u64,
    hasher: Hasher,
    verdict: &mut Verdict,
) -> Result<(), Error> {
    let mut approvals = Arc::unwrap_or_clone(transaction.load::<Approvals>(APPROVALS)?);
    let before = approvals.pending.len();
    approvals.pending.retain(|pending| subject.call.is_none_or(|call| call.fingerprint != pending.fingerprint));
    let mut changed = approvals.pending.len() != before;
    let fingerprint = match &subject.event.payload {
        Payload::Result { content, .. } => subject.hasher.of_json(content, &[]),
        _ => subject.fingerprint,
    };
    let asker = Asker {
        session: subject.session_id,
        project: subject.project,
        owner: subject.event.owner.as_deref(),
        fingerprint,
        lasting_fingerprint,
        hasher,
        now: subject.now,
    };
    changed |= verdict.action == Action::Ask && approvals.settle(verdict, &asker);
    if verdict.action == Action::Ask {
        let approval = approvals.find_open(verdict, &asker).cloned().unwrap_or_else(|| {
            let approval = question(subject, verdict, &asker);
            approvals.ask(approval.clone());
            changed = true;
            approval
        });
        verdict.approval = Some(Pending { id: approval.id, expires: timestamp(approval.expires) });
    }
    if changed { Ok(transaction.save(APPROVALS, approvals)?) } else { Ok(()) }
}

fn question(subject: &Subject, verdict: &Verdict, asker: &Asker) -> Approval {
    const SHOWN: usize = 2000;
    let scanner = subject.policy.scanner();
    let effects = subject.effects.iter().filter(|effect| !matches!(effect, Effect::Run { .. })).take(12);
    Approval {
        id: format!("{:08x}", asker.hasher.of_number(asker.fingerprint ^ asker.now as u64) >> 32),
        session: asker.session.to_owned(),
        subagent: subject.from_subagent.then(|| subject.event.session.clone()),
        project: subject.project.map(str::to_owned),
        owner: subject.event.owner.clone(),
        tool: json::shortened(subject.event.tool().unwrap_or(subject.event.kind()), 200).into_owned(),
        arguments: subject
            .event
            .arguments()
            .map(|arguments| record::arguments(arguments, scanner, SHOWN).into_owned())
            .unwrap_or_default(),
        effects: effects.map(|effect| scanner.for_log("", &effect.to_string()).into_owned()).collect(),
        asks: verdict.objections().map(|finding| (finding.clone(), asker.binding(finding))).collect(),
        fingerprint: asker.fingerprint,
        created: asker.now,
        expires: asker.now + subject.policy.approval_timeout(),
    }
}

fn timestamp(time: Millis) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or(Timestamp::MAX)
}
