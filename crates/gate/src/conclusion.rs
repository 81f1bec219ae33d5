//! The part of a decision that is made under the store's lock: kill switch, counters, grants and the session's update.

use std::sync::Arc;

use callgate_core::ledger::{Counter, Halts, Ledger};
use callgate_core::marks::Mark;
use callgate_core::session::{Session, Toolbox};
use callgate_store::Transaction;

use crate::case::{Case, session_document};
use crate::{Action, Error, Gate, Outcome, Payload, Relay, Report, Stage, Subject, Verdict, questions, relay};

impl Gate {
    pub(crate) fn conclude(
        &self,
        transaction: &mut Transaction,
        case: &Case,
        mut report: Report,
        halts: &Halts,
    ) -> Result<(Verdict, Outcome), Error> {
        let (subject @ Subject { event, policy, .. }, Case { door, holder, .. }) = (case.subject(), case);
        let mut session = Arc::unwrap_or_clone(transaction.load::<Session>(&holder.document)?);
        let is_twin = event.relay.is_none() && session.twin(&subject).map(|twin| twin.door.clear()).is_some();
        let is_known = is_twin || event.relay.is_some();
        let mut ledger = Ledger { halted: case.is_halted(halts), limits: Vec::new() };
        if event.tool().is_some() && !is_twin {
            let mut limits = policy.limits(event, subject.tool, &event.qualified(&holder.id));
            limits.sort_by(|one, other| one.key.cmp(&other.key));
            for limit in limits {
                let document = self.counter_document(&limit.key);
                let is_counted =
                    |relay: &Relay| relay.counted.as_ref().is_none_or(|counted| counted.contains(&document));
                if !event.relay.as_ref().is_some_and(is_counted) {
                    ledger.limits.push((limit, transaction.load(&document)?));
                }
            }
        }
        let untouched = Session::default();
        self.chain.run(
            Stage::Ledger,
            &Subject { session: if is_known { &untouched } else { &session }, ledger: &ledger, ..subject },
            &mut report,
        );
        let (mut verdict, mut marks, vouched) = report.finish();
        let was_asked = subject.call.filter(|call| call.asked);
        if is_known && event.arguments().is_some() {
            relay::waive(&mut verdict, event.relay.as_ref());
        }
        if self.drafts.is_none() && (verdict.action == Action::Ask || was_asked.is_some()) {
            questions::settle(transaction, &subject, case.lasting_fingerprint(), self.store.hasher(), &mut verdict)?;
        }

        if session.project.is_none() && (event.cwd.is_some() || event.project.is_some() || event.arguments().is_some())
        {
            session.project = Some(subject.project.unwrap_or_default().to_owned());
        }
        let ran = (!is_known).then(|| session.advance(&subject, &verdict, vouched)).flatten();
        if let Some(call) = &ran {
            let is_agreed = call.asked || verdict.findings.iter().any(|finding| finding.grant.is_some());
            marks.extend(call.vouched.iter().filter(|_| is_agreed).map(|key| (*key, Mark::flag(Mark::USER))));
        }
        let counters: Vec<String> = ledger.limits.iter().map(|(limit, _)| self.counter_document(&limit.key)).collect();
        if ran.is_some() || (is_known && event.arguments().is_some() && verdict.action == Action::Allow) {
            for ((limit, counter), document) in ledger.limits.into_iter().zip(&counters) {
                let mut counter: Counter = Arc::unwrap_or_clone(counter);
                counter.count(limit.rate.map(|rate| rate.window.0), subject.now);
                transaction.save(document, counter)?;
            }
        }
        if let (Payload::Tools { tools }, None) = (&event.payload, &event.origin) {
            let mut toolbox = Arc::unwrap_or_clone(transaction.load::<Toolbox>(&holder.tools_document())?);
            toolbox.offer(event.server.as_deref(), tools, verdict.tools.as_deref());
            transaction.save(&holder.tools_document(), toolbox)?;
        }
        if holder.is_new_child {
            transaction.save(
                &session_document(&self.store, &event.qualified(&event.session)),
                Session { root: Some(holder.id.clone()), ..untouched },
            )?;
        }
        transaction.save_with_marks(&holder.document, session, marks)?;

        let outcome = door.adapt(event, &mut verdict);
        self.hand_on(transaction, &subject, &verdict, outcome, counters)?;
        case.marks.check()?;
        Ok((verdict, outcome))
    }

    fn counter_document(&self, key: &str) -> String {
        format!("counters/{:016x}", self.store.hasher().of(&["counter", key]))
    }
}
