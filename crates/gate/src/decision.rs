//! The one sequence that every door runs: lower the event and inspect it, make the slow checks, and then count,
//! settle and record it in one transaction.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use callgate_core::ledger::{Counter, Halts, Ledger};
use callgate_core::marks::Mark;
use callgate_core::session::{Session, Toolbox};
use callgate_core::{ToolName, Zone, baseline};
use callgate_effects::{Analysis, Context, Disk, ToolCall, path};
use callgate_store::{Store, StoreError};
use jiff::Timestamp;

use crate::audit::Record;
use crate::controls::HALTS;
use crate::disk::{RealDisk, UnseenDisk};
use crate::drafts::SessionHistory;
use crate::{
    Action, Decision, Door, Effect, Error, Event, Finding, Gate, Payload, Relay, Report, Stage, Subject, Verdict,
    questions, record, relay,
};

/// Arguments of the hosts' tools that a model rewords from one try to the next, and that change nothing.
const INCIDENTAL_ARGUMENTS: [&str; 5] = ["description", "timeout", "justification", "instruction", "yield_time_ms"];

/// Slow checks that take longer than this are followed by another look at the kill switch.
const HALT_RECHECK: Duration = Duration::from_millis(1);

/// The session that holds an event's state: its own, or for a subagent its oldest ancestor's.
struct Holder {
    id: String,
    document: String,
    /// The event's own session is not yet known to be a subagent's.
    is_new_child: bool,
}

/// When an event is judged, and whether the kill switch covers it then.
struct Moment {
    time: Timestamp,
    halted: bool,
}

impl Gate {
    /// Judges an event. An error or a panic on the way is a denial.
    pub fn decide(&self, door: &Door, event: &Event) -> Decision {
        let cause = match catch_unwind(AssertUnwindSafe(|| self.judge(door, event))) {
            Ok(Ok(decision)) => return decision,
            // Trying to record this would only wait for the same lock or database again.
            Ok(Err(error @ Error::Store(StoreError::Locked(_) | StoreError::Database(_)))) => {
                return Decision::failure(door, Some(event), &error.to_string());
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it met an internal error".to_owned(),
        };
        self.refuse(door, Some(event), &cause)
    }

    /// Refuses what could not be judged, and records that if the store still works.
    pub fn refuse(&self, door: &Door, event: Option<&Event>, cause: &str) -> Decision {
        let policy = self.policies.without_project();
        let decision = Decision::failure(door, event, &self.masked(cause));
        // The refusal stands whether or not it can be recorded.
        let _ = self.store.begin().and_then(|transaction| {
            transaction
                .commit(|| record::of(door, event, policy, &decision.verdict, decision.outcome, Timestamp::now()))
        });
        decision
    }

    fn judge(&self, door: &Door, event: &Event) -> Result<Decision, Error> {
        let time = event.time.filter(|_| self.drafts.is_some()).unwrap_or_else(Timestamp::now);
        let (holder, session) = self.holder(event)?;
        let disk: &dyn Disk = if event.elsewhere { &UnseenDisk } else { &RealDisk };
        let cwd = event.cwd.as_deref().map_or_else(|| self.surroundings.cwd.clone(), |cwd| self.locate(disk, cwd));
        let project = session
            .project
            .clone()
            .or_else(|| self.find_project(disk, event, &cwd))
            .filter(|project| !project.is_empty());
        let policy = self.policies.for_project(project.as_deref().filter(|_| !event.elsewhere))?;
        let (hasher, marks) =
            (self.store.hasher().scoped(&event.qualified(&holder.id)), self.store.marks(&holder.document));
        let tool = event.tool().map(|tool| ToolName::new(tool, event.server.as_deref())).unwrap_or_default();
        let toolbox = (session.has_tools && event.tool().is_some() && event.origin.is_none())
            .then(|| self.store.load::<Toolbox>(&tools_document(&holder)))
            .transpose()?;
        let stored = toolbox.as_ref().and_then(|toolbox| toolbox.find(event.server.as_deref(), tool.as_called()));
        let definition = stored.or(event.offered.as_ref().map(|(tool, hidden)| (&**tool, *hidden)));

        let analysis = event.arguments().map_or_else(Analysis::default, |arguments| {
            let declared = policy.declared_effects(&tool);
            let call = ToolCall {
                tool: tool.as_called(),
                arguments,
                definition: definition.map(|(tool, _)| tool),
                declared: &declared,
            };
            let context = Context {
                cwd: &cwd,
                cwd_uncertain: event.cwd_uncertain,
                project: project.as_deref(),
                home: &self.surroundings.home,
                variables: &self.surroundings.variables,
                disk,
                history: &SessionHistory { hasher, marks: &marks, drafts: self.drafts.as_ref() },
            };
            callgate_effects::analyse(&call, context)
        });
        let ignored: &[&str] = if tool.built_in { &INCIDENTAL_ARGUMENTS } else { &[] };
        let body = event
            .arguments()
            .or(event.content().filter(|_| event.tool().is_none()))
            .map_or(0, |body| hasher.of_json(body, ignored));
        let mut subject = Subject {
            event,
            door: door.name,
            tool: &tool,
            definition: definition.map(|(tool, _)| tool),
            hidden: definition.is_some_and(|(_, hidden)| hidden),
            effects: &analysis.effects,
            fingerprint: body ^ hasher.of(&[&event.session, tool.canonical(), &cwd]),
            call: None,
            policy: &policy,
            session: &session,
            session_id: &holder.id,
            from_subagent: holder.id != event.session,
            project: project.as_deref(),
            marks: &marks,
            hasher,
            ledger: &Ledger::default(),
            surroundings: &self.surroundings,
            disk,
            now: time.as_millisecond(),
        };
        let id = matches!(event.payload, Payload::Result { .. }).then(|| Session::call_id(&subject));
        subject.call = session.open.iter().find(|open| Some(open.id) == id);

        let mut report = Report::default();
        self.chain.run(Stage::Pure, &subject, &mut report);
        let (mut halted, checked) = (self.is_halted(event, &holder)?, Instant::now());
        if report.action() < Action::Deny && !halted {
            self.chain.run(Stage::Slow, &subject, &mut report);
            halted = checked.elapsed() > HALT_RECHECK && self.is_halted(event, &holder)?;
        }
        marks.check()?;
        if report.action() < Action::Deny {
            analysis
                .written
                .iter()
                .map(|file| Mark::for_file(&hasher, file))
                .for_each(|(key, mark)| report.remember(key, mark));
        }
        let (verdict, outcome) = self.conclude(door, subject, &holder, report, Moment { time, halted })?;
        marks.check()?;
        if let Some(drafts) = self.drafts.as_ref().filter(|_| verdict.action < Action::Deny) {
            drafts.keep(&hasher, analysis.written);
        }
        Ok(Decision { verdict, outcome, effects: analysis.effects })
    }

    fn conclude(
        &self,
        door: &Door,
        subject: Subject,
        holder: &Holder,
        mut report: Report,
        Moment { time, halted }: Moment,
    ) -> Result<(Verdict, crate::Outcome), Error> {
        let Subject { event, policy, .. } = subject;
        let mut transaction = self.store.begin()?;
        let mut session = Arc::unwrap_or_clone(transaction.load::<Session>(&holder.document)?);
        let is_twin = event.relay.is_none() && session.twin(&subject).map(|twin| twin.door.clear()).is_some();
        let is_known = is_twin || event.relay.is_some();
        let mut ledger = Ledger { halted, limits: Vec::new() };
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
            questions::settle(&mut transaction, &subject, self.store.hasher(), &mut verdict)?;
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
            let mut toolbox = Arc::unwrap_or_clone(transaction.load::<Toolbox>(&tools_document(holder))?);
            toolbox.offer(event.server.as_deref(), tools, verdict.tools.as_deref());
            transaction.save(&tools_document(holder), toolbox)?;
        }
        if holder.is_new_child {
            transaction.save(
                &session_document(&self.store, event, &event.session),
                Session { root: Some(holder.id.clone()), ..untouched },
            )?;
        }
        transaction.remember(&holder.document, marks);
        transaction.save(&holder.document, session)?;

        let mut outcome = door.adapt(event, &mut verdict);
        self.hand_on(&mut transaction, &subject, &verdict, outcome, counters)?;
        match transaction.commit(|| Record {
            sketch: baseline::sketch(event, self.store.hasher()),
            ..record::of(door, Some(event), policy, &verdict, outcome, time)
        }) {
            Err(error) if !error.is_disk_full() => return Err(error.into()),
            Ok(()) if !self.disk_full => {}
            _ => {
                unrecorded(&subject, &mut verdict);
                outcome = door.adapt(event, &mut verdict);
            }
        }
        Ok((verdict, outcome))
    }

    fn holder(&self, event: &Event) -> Result<(Holder, Arc<Session>), Error> {
        let mut holder = Holder {
            id: event.session.clone(),
            document: session_document(&self.store, event, &event.session),
            is_new_child: false,
        };
        let own = self.store.load::<Session>(&holder.document)?;
        holder.id = match (&own.root, event.parent.as_ref().filter(|parent| **parent != event.session)) {
            (None, None) => return Ok((holder, own)),
            (Some(root), _) => root.clone(),
            (None, Some(parent)) => self
                .store
                .load::<Session>(&session_document(&self.store, event, parent))?
                .root
                .clone()
                .unwrap_or_else(|| parent.clone()),
        };
        holder.is_new_child = own.root.is_none() && holder.id != event.session;
        holder.document = session_document(&self.store, event, &holder.id);
        let session = self.store.load(&holder.document)?;
        Ok((holder, session))
    }

    fn find_project(&self, disk: &dyn Disk, event: &Event, cwd: &str) -> Option<String> {
        let named = event
            .project
            .as_deref()
            .map(|project| self.locate(disk, project))
            .filter(|project| self.surroundings.can_be_project(project));
        named.or_else(|| self.surroundings.project_at(cwd, disk))
    }

    fn locate(&self, disk: &dyn Disk, folder: &str) -> String {
        path::resolve(|path| disk.entry(path), &self.surroundings.cwd, folder, true)
    }

    fn is_halted(&self, event: &Event, holder: &Holder) -> Result<bool, Error> {
        let halts = self.store.load::<Halts>(HALTS)?;
        Ok([&event.session, &holder.id].into_iter().chain(&event.parent).any(|session| halts.covers(session)))
    }

    fn counter_document(&self, key: &str) -> String {
        format!("counters/{:016x}", self.store.hasher().of(&["counter", key]))
    }
}

pub(crate) fn session_document(store: &Store, event: &Event, session: &str) -> String {
    format!("sessions/{:016x}", store.hasher().of(&["session", &event.qualified(session)]))
}

fn tools_document(holder: &Holder) -> String {
    format!("{}.tools", holder.document)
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
