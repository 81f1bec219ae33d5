//! The one sequence that every door runs: lower the event and inspect it, make the slow checks, and then count,
//! settle and record it in one transaction. Events of different sessions can share that transaction.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use callgate_core::{Zone, baseline};
use callgate_effects::Disk;
use callgate_store::StoreError;
use jiff::Timestamp;

use crate::audit::Record;
use crate::case::{Case, Holder};
use crate::controls;
use crate::disk::Remembering;
use crate::{Action, Decision, Door, Effect, Error, Event, Finding, Gate, Subject, Verdict, record};

/// Events in one transaction, whose lock others wait for.
const ROUND_LIMIT: usize = 64;

/// Checks that take longer than this are followed by another look at the kill switch.
const HALT_RECHECK: Duration = Duration::from_millis(5);

impl Gate {
    /// Judges an event. An error or a panic on the way is a denial.
    pub fn decide(&self, door: &Door, event: &Event) -> Decision {
        match self.attempt(door, &[event], &*self.disk).map(|mut decisions| decisions.pop()) {
            Ok(Some(decision)) => decision,
            // Trying to record this would only wait for the same lock or database again.
            Err(Some(error)) if is_unreachable(&error) => Decision::failure(door, Some(event), &error.to_string()),
            Err(Some(error)) => self.refuse(door, Some(event), &error.to_string()),
            Ok(None) | Err(None) => self.refuse(door, Some(event), "it met an internal error"),
        }
    }

    /// Judges events in order, as [`Self::decide`] would, but with fewer writes.
    pub fn decide_all(&self, door: &Door, events: &[&Event]) -> Vec<Decision> {
        let (mut decisions, disk) = (Vec::with_capacity(events.len()), Remembering::new(&*self.disk));
        // A database locks sessions one by one, and two rounds could each wait for the other's.
        let most = if self.store.is_remote() { 1 } else { ROUND_LIMIT };
        while let Some(rest @ [first, ..]) = events.get(decisions.len()..) {
            match (rest.len().min(most) > 1).then(|| self.attempt(door, &rest[..rest.len().min(most)], &disk)) {
                Some(Ok(round)) => decisions.extend(round),
                Some(Err(Some(error))) if is_unreachable(&error) => {
                    decisions.extend(rest.iter().map(|event| Decision::failure(door, Some(event), &error.to_string())));
                }
                Some(Err(_)) => decisions.extend(rest.iter().take(most).map(|event| self.decide(door, event))),
                None => decisions.push(self.decide(door, first)),
            }
        }
        decisions
    }

    /// Refuses what could not be judged, and records that if the store still works.
    pub fn refuse(&self, door: &Door, event: Option<&Event>, cause: &str) -> Decision {
        let decision = Decision::failure(door, event, &self.masked(cause));
        let record = record::of(self, door, event, self.policy(), Timestamp::now());
        // The refusal stands whether or not it can be recorded.
        let _ = self.controls().record(record::judged(record, &decision.verdict, decision.outcome));
        decision
    }

    /// The error is `None` for a panic.
    fn attempt(&self, door: &Door, events: &[&Event], disk: &dyn Disk) -> Result<Vec<Decision>, Option<Error>> {
        catch_unwind(AssertUnwindSafe(|| self.round(door, events, disk))).map_err(|_| None)?.map_err(Some)
    }

    /// Judges the first events, up to one whose session has had its turn: that must see what the earlier one left.
    fn round(&self, door: &Door, events: &[&Event], disk: &dyn Disk) -> Result<Vec<Decision>, Error> {
        let (mut halts, checked) = (controls::halts(&self.store)?, Instant::now());
        let mut cases: Vec<Case> = Vec::with_capacity(events.len());
        for event in events {
            let holder = Holder::of(&self.store, event)?;
            let is_child = |case: &Case| {
                case.holder.is_new_child && (case.event.session == event.session || event.parent.is_some())
            };
            if cases.iter().any(|case| case.holder.document == holder.0.document || is_child(case)) {
                break;
            }
            cases.push(Case::open(self, door, event, holder, disk)?);
        }
        let reports = cases.iter().map(|case| case.inspect(&halts)).collect::<Result<Vec<_>, _>>()?;
        let records = Vec::from_iter(cases.iter().map(|case| Record {
            sketch: baseline::sketch(case.event, self.store.hasher()),
            ..record::of(self, door, Some(case.event), &case.policy, case.time)
        }));
        let mut transaction = self.store.begin()?;
        if checked.elapsed() > HALT_RECHECK {
            halts = controls::halts(&self.store)?;
        }
        let concluded =
            cases.iter().zip(reports).map(|(case, report)| self.conclude(&mut transaction, case, report, &halts));
        let concluded = concluded.collect::<Result<Vec<_>, _>>()?;
        let records = records.into_iter().zip(&concluded);
        let records = records.map(|(record, (verdict, outcome))| record::judged(record, verdict, *outcome));
        let is_recorded = match transaction.commit(records) {
            Err(error) if !error.is_disk_full() => return Err(error.into()),
            committed => committed.is_ok() && !self.disk_full,
        };
        let decisions = cases.into_iter().zip(concluded).map(|(case, (mut verdict, mut outcome))| {
            if !is_recorded {
                unrecorded(&case.subject(), &mut verdict);
                outcome = door.adapt(case.event, &mut verdict);
            }
            if let Some(drafts) = self.drafts.as_ref().filter(|_| verdict.action < Action::Deny) {
                drafts.keep(&case.hasher, case.analysis.written);
            }
            Decision { verdict, outcome, effects: case.analysis.effects }
        });
        Ok(decisions.collect())
    }
}

fn is_unreachable(error: &Error) -> bool {
    matches!(error, Error::Store(StoreError::Locked(_) | StoreError::Database(_)))
}

/// A full disk must not lock the user out: looking around and clearing temporary files go on, unrecorded.
fn unrecorded(subject: &Subject, verdict: &mut Verdict) {
    let is_needed = |effect: &Effect| match effect {
        Effect::Delete { place, .. } => place.remote.is_none() && subject.zone(&place.path) == Zone::Temporary,
        effect => !effect.may_change_state(),
    };
    verdict.approval = None;
    verdict.warning = Some("callgate cannot write its audit log: the disk is full.".to_owned());
    if !subject.effects.iter().all(is_needed) {
        let finding = Finding::new("gate.disk-full", Action::Ask, subject.call_text())
            .because("The disk is full, so this cannot be recorded.");
        verdict.findings.push(Finding {
            inspector: "gate".into(),
            ..finding.instead("Free some space first; reading and deleting temporary files still work.")
        });
        verdict.action = verdict.action.max(Action::Ask);
    }
}
