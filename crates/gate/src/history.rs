//! For a door that is sent the whole conversation at every turn. Each part is judged once, and rewritten in the same
//! way ever after, so that a provider's prompt cache holds. No text is stored for that, only how it was treated.

use std::collections::{BTreeMap, HashMap};

use callgate_core::inspectors::{ReplyFilter, filter_again, over_budget};
use callgate_core::marks::{Mark, Marks};
use callgate_core::session::{OpenCall, Session, Toolbox};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::case::{Case, Holder};
use crate::controls;
use crate::{Action, Controls, Decision, Door, Error, Event, Gate, Payload, Subject, Verdict};

const WITHHELD_TEXT: &str = "callgate withheld this text.";

// The notes of a part's mark. Those from `REWRITTEN` on also say whether it counted as local, and as flagged by another.
const UNCHANGED: u16 = 1;
const WITHHELD: u16 = 2;
const REWRITTEN: u16 = 4;
const LOCAL: u16 = 1;
const FLAGGED: u16 = 2;

/// What the model is to get in the place of one part.
#[derive(Debug)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Filtered {
    /// The part itself.
    Unchanged,
    /// This content, and a warning to read beside it.
    Changed { content: Value, notice: Option<String> },
    /// The tools without those of these names.
    Hidden(Vec<String>),
    /// Nothing at all: the request must not be sent.
    Refused(Box<Decision>),
}

/// Ties something that will come back with the next request to its session.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Link {
    /// The session.
    pub session: String,
    /// The tools of the last turn's calls, by the calls' ids.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub called: BTreeMap<String, String>,
    /// What the provider must be sent for the calls that were refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owed: Vec<Value>,
    /// A hash of the prompt that the session went on with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequel: Option<u64>,
}

impl Gate {
    /// Filters the tools, prompts and results of one session, in order. Unless `is_turn`, nothing is judged or recorded.
    pub fn filter_history(&self, door: &Door, events: &[Event], is_turn: bool) -> Result<Vec<Filtered>, Error> {
        let Some(first) = events.first() else { return Ok(Vec::new()) };
        let (holder, session) = Holder::of(&self.store, first)?;
        if controls::halts(&self.store)?.covers(&holder.id) || over_budget(self.policy(), &session).is_some() {
            let decision = self.decide(door, &Event { payload: Payload::Prompt { text: "".into() }, ..first.clone() });
            if decision.verdict.action > Action::Allow {
                return Ok(vec![Filtered::Refused(decision.into())]);
            }
        }
        let (hasher, marks) =
            (self.store.hasher().scoped(&first.qualified(&holder.id)), self.store.marks(holder.document.clone()));
        let (mut filtered, mut new, mut repeats) = (Vec::new(), Vec::new(), HashMap::<u64, u64>::new());
        for (index, event) in events.iter().enumerate() {
            let content = event.content().map_or_else(
                || hasher.of(&[self.policy().hash(), event.role.as_deref().unwrap_or_default()]),
                |content| {
                    // A client moves the cache's breakpoint from turn to turn.
                    let parts = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
                    parts.iter().fold(0, |hash, part| hasher.of_number(hash ^ hasher.of_json(part, &["cache_control"])))
                },
            );
            let part = content ^ hasher.of(&["history", event.kind(), event.id.as_deref().unwrap_or_default()]);
            // A second "go on" is a prompt of its own.
            let key = hasher.of_number(part ^ *repeats.entry(part).and_modify(|count| *count += 1).or_default());
            let known = match (&event.payload, marks.get(key).note) {
                (Payload::Tools { tools }, _) if tools.is_empty() => Some(Filtered::Unchanged),
                (_, 0) if is_turn => None,
                (Payload::Tools { .. }, _) => {
                    self.hidden(&holder, event)?.or((!is_turn).then_some(Filtered::Unchanged))
                }
                (_, note) => Some(self.rewritten(door, event, if note == 0 { REWRITTEN } else { note })?),
            };
            filtered.push(match known {
                Some(known) => known,
                None => {
                    let (outcome, note) = self.first_sight(door, event, index + 1 == events.len())?;
                    new.extend(note.map(|note| (key, Mark { flags: Mark::VISITED, note })));
                    outcome
                }
            });
            if matches!(filtered.last(), Some(Filtered::Refused(_))) {
                break;
            }
        }
        marks.check()?;
        if !new.is_empty() {
            let mut transaction = self.store.begin()?;
            let session = transaction.load::<Session>(&holder.document)?;
            transaction.save_with_marks(&holder.document, Session::clone(&session), new)?;
            transaction.commit_unrecorded()?;
        }
        Ok(filtered)
    }

    /// A filter for a reply in this event's session.
    pub fn reply_filter(&self, event: &Event) -> Result<ReplyFilter, Error> {
        Ok(ReplyFilter::new(
            self.policies.for_project(None)?,
            self.store.hasher().scoped(&event.qualified(&event.session)),
        ))
    }

    /// With the note to remember it by, unless it is to be judged again.
    fn first_sight(&self, door: &Door, event: &Event, is_last: bool) -> Result<(Filtered, Option<u16>), Error> {
        let decision = self.decide(door, event);
        let Verdict { action, content, notice, tools: shown, .. } = &decision.verdict;
        let is_about_session =
            decision.verdict.objections().any(|finding| matches!(&*finding.inspector, "gate" | "halt" | "limits"));
        Ok(match (&event.payload, action) {
            (Payload::Tools { tools }, Action::Allow) => {
                let hidden = tools
                    .iter()
                    .filter(|tool| shown.as_ref().is_some_and(|shown| shown.iter().all(|kept| kept.name != tool.name)));
                (hiding(hidden.map(|tool| tool.name.clone()).collect()), Some(UNCHANGED))
            }
            (_, Action::Allow) if content.is_none() && notice.is_none() => (Filtered::Unchanged, Some(UNCHANGED)),
            (_, Action::Allow) => {
                let content = content.as_ref().or(event.content()).cloned().unwrap_or_default();
                let gives_the_same = |note: &u16| matches!(self.rewritten(door, event, *note), Ok(Filtered::Changed { content: again, notice: told }) if again == content && told == *notice);
                let note = (REWRITTEN..2 * REWRITTEN).find(gives_the_same).unwrap_or(REWRITTEN | FLAGGED);
                (Filtered::Changed { content, notice: notice.clone() }, Some(note))
            }
            (payload, _)
                if is_about_session
                    || event.content().is_none()
                    || (is_last && matches!(payload, Payload::Prompt { .. })) =>
            {
                (Filtered::Refused(decision.into()), None)
            }
            _ => (self.rewritten(door, event, WITHHELD)?, (*action == Action::Deny).then_some(WITHHELD)),
        })
    }

    fn rewritten(&self, door: &Door, event: &Event, note: u16) -> Result<Filtered, Error> {
        match note {
            UNCHANGED => return Ok(Filtered::Unchanged),
            WITHHELD => return Ok(Filtered::Changed { content: WITHHELD_TEXT.into(), notice: None }),
            _ => {}
        }
        let case = Case::open(self, door, event, Holder::of(&self.store, event)?, &*self.disk)?;
        let call = OpenCall { local: note & LOCAL != 0, ..OpenCall::default() };
        Ok(match filter_again(&Subject { call: Some(&call), ..case.subject() }, note & FLAGGED != 0) {
            Verdict { content: None, notice: None, .. } => Filtered::Unchanged,
            Verdict { content, notice, .. } => {
                Filtered::Changed { content: content.or_else(|| event.content().cloned()).unwrap_or_default(), notice }
            }
        })
    }

    /// Which of an event's tools are hidden, if the session knows each of them as it is now.
    fn hidden(&self, holder: &Holder, event: &Event) -> Result<Option<Filtered>, Error> {
        let (Payload::Tools { tools }, toolbox) =
            (&event.payload, self.store.load::<Toolbox>(&holder.tools_document())?)
        else {
            return Ok(None);
        };
        let known = tools.iter().map(|tool| toolbox.find(None, &tool.name).filter(|(known, _)| *known == tool));
        let hidden = known.collect::<Option<Vec<_>>>().map(|known| known.into_iter().filter(|(_, hidden)| *hidden));
        Ok(hidden.map(|hidden| hiding(hidden.map(|(tool, _)| tool.name.clone()).collect())))
    }
}

impl Controls {
    /// What an owner's `clue` was tied to. Two conversations can be alike up to there, so it holds only for the first
    /// prompt that follows it; with another `sequel`, the link has no session.
    pub fn follow_link(&self, owner: &str, clue: &str, sequel: Option<&str>) -> Result<Option<Link>, Error> {
        let (document, sequel) = (self.link_document(owner, clue), sequel.map(|text| self.store.hasher().of(&[text])));
        let mut link = Link::clone(&*self.store.load(&document)?);
        if link.session.is_empty() {
            return Ok(None);
        }
        if sequel.is_some() && link.sequel.is_none() {
            let mut transaction = self.store.begin()?;
            link = Link::clone(&*transaction.load(&document)?);
            link.sequel = link.sequel.or(sequel);
            transaction.save(&document, link.clone())?;
            transaction.commit_unrecorded()?;
        }
        Ok(Some(if sequel.is_none() || link.sequel == sequel { link } else { Link::default() }))
    }

    /// Ties each clue to a session, for as long as a session is kept.
    pub fn add_links(&self, owner: &str, links: Vec<(String, Link)>) -> Result<(), Error> {
        let mut transaction = self.store.begin()?;
        links.into_iter().try_for_each(|(clue, link)| transaction.save(&self.link_document(owner, &clue), link))?;
        Ok(transaction.commit_unrecorded()?)
    }

    fn link_document(&self, owner: &str, clue: &str) -> String {
        format!("sessions/{:016x}", self.store.hasher().of(&["link", owner, clue]))
    }
}

fn hiding(names: Vec<String>) -> Filtered {
    if names.is_empty() { Filtered::Unchanged } else { Filtered::Hidden(names) }
}
