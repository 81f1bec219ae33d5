//! A call of an MCP tool passes the host's hook and then the proxy. The first leaves a note for the second, so that
//! both speak of one session, and the call is asked about and counted once.

use std::sync::Arc;

use callgate_core::Millis;
use callgate_store::Transaction;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Action, Error, Event, Gate, Outcome, Payload, Relay, Subject, Verdict};

const NOTES: &str = "relays";
const NOTE_LIMIT: usize = 16;

/// How long a note waits where only the arguments tie it to its call. With the call's id it waits for the user too.
const BRIEF_LIFE: Millis = 60_000;

#[derive(Clone, Serialize, Deserialize)]
struct Note {
    arguments: u64,
    tool: String,
    server: Option<String>,
    id: Option<String>,
    session: String,
    cwd: Option<String>,
    /// The host puts the question, and may get a no.
    asked: bool,
    time: Millis,
    relay: Relay,
}

impl Gate {
    /// If a hook has just let this call through, makes `call` the event that the hook saw. `host_id` is the host's own
    /// id for the call, where it sends one.
    pub fn join(&self, call: &mut Event, host_id: Option<&str>) -> Result<(), Error> {
        let Payload::Call { tool, arguments } = &mut call.payload else { return Ok(()) };
        // Hosts put the server's name in front, and replace the characters that they dislike.
        let letters = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let (arguments, now) = (self.store.hasher().of_json(arguments, &[]), Timestamp::now().as_millisecond());
        let fits = |note: &Note| {
            let is_timely = match host_id {
                Some(id) => note.id.as_deref() == Some(id),
                None => !note.asked && now - note.time < BRIEF_LIFE,
            };
            note.arguments == arguments && is_timely && letters(&note.tool).ends_with(&letters(tool))
        };
        if !self.store.load::<Vec<Note>>(NOTES)?.iter().any(fits) {
            return Ok(());
        }
        let mut transaction = self.store.begin()?;
        let mut notes = Arc::unwrap_or_clone(transaction.load::<Vec<Note>>(NOTES)?);
        let Some(note) = notes.iter().rposition(fits).map(|index| notes.remove(index)) else { return Ok(()) };
        transaction.save(NOTES, notes)?;
        transaction.commit_unrecorded()?;
        (*tool, call.server, call.id) = (note.tool, note.server, note.id);
        (call.session, call.cwd, call.relay) = (note.session, note.cwd, Some(note.relay));
        Ok(())
    }

    pub(crate) fn hand_on(
        &self,
        transaction: &mut Transaction,
        subject: &Subject,
        verdict: &Verdict,
        outcome: Outcome,
        counters: Vec<String>,
    ) -> Result<(), Error> {
        let event = subject.event;
        let may_meet_proxy = self.drafts.is_none()
            && event.origin.is_none()
            && event.owner.is_none()
            && subject.tool.canonical().contains("__");
        let Some(arguments) =
            event.arguments().filter(|_| may_meet_proxy && matches!(outcome, Outcome::Passed | Outcome::Asked))
        else {
            return Ok(());
        };
        let mut notes = Arc::unwrap_or_clone(transaction.load::<Vec<Note>>(NOTES)?);
        notes.drain(..(notes.len() + 1).saturating_sub(NOTE_LIMIT));
        notes.push(Note {
            arguments: self.store.hasher().of_json(arguments, &[]),
            tool: subject.tool.as_called().to_owned(),
            server: event.server.clone(),
            id: event.id.clone(),
            session: event.session.clone(),
            cwd: event.cwd.clone(),
            asked: outcome == Outcome::Asked,
            time: subject.now,
            relay: Relay { counted: Some(counters), ..verdict.relay() },
        });
        Ok(transaction.save(NOTES, notes)?)
    }
}

/// Answers the asks that were answered when the call first passed: those that `relay` names, or else all.
pub fn waive(verdict: &mut Verdict, relay: Option<&Relay>) {
    for finding in verdict.findings.iter_mut().filter(|finding| finding.action == Action::Ask) {
        if relay.is_none_or(|relay| relay.answered.contains(&finding.id)) {
            finding.grant = Some("same call".to_owned());
        }
    }
    verdict.action = verdict.findings.iter().map(crate::Finding::standing_action).max().unwrap_or_default();
}
