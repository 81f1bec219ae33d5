//! What a call does, and whether the user or someone else has asked for that.

use callgate_effects::{Effect, Nature, Network, name_words};
use serde_json::Value;

use super::fold::fold;
use super::keys::Keys;
use super::lexicon::{
    self, ACTIONS, ALARM, CHANGE, CREATE, DELETE, Deeds, HIGH_IMPACT, INQUIRY, PAY, RUN, SEND, VISIT,
};
use super::structure::is_prose_key;
use super::words::{self, Shape};
use crate::marks::Mark;
use crate::rules::Rule;
use crate::{Report, Subject, json};

/// What kind of thing a call does.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Reads, or changes only this machine.
    Near,
    /// Fetches an address.
    Visits,
    /// Runs a program that talks to a service or installs something.
    Command,
    /// Changes something through a tool.
    Acts,
}

pub struct Judge<'j> {
    pub subject: &'j Subject<'j>,
    pub keys: Keys,
    pub reach: Reach,
    pub deeds: Deeds,
    /// `SEND` if the tool makes a post, a comment or a message, for which an order says "post" and not "create".
    pub sends: Deeds,
    /// Its name or description says that it changes something.
    pub surely_changes: bool,
    /// The user has asked for this kind of action.
    pub covered: bool,
    /// The result under this prompt that was flagged as an injection, or gave orders to a model.
    pub alarm: Option<Mark>,
}

/// Whether the user has just asked to delete the kind of thing that this tool deletes.
pub fn is_requested_deletion(subject: &Subject) -> bool {
    let keys = Keys(subject.hasher);
    let is_named = |noun: &str| {
        [noun, noun.trim_end_matches('s'), &format!("{noun}s")]
            .iter()
            .any(|form| subject.marks.get(keys.of(form)).has(Mark::USER))
    };
    let runs_nothing = subject.effects.iter().all(|effect| !matches!(effect, Effect::Run { .. }));
    runs_nothing
        && is_wanted(subject, DELETE)
        && name_words(subject.tool.as_called())
            .iter()
            .rev()
            .take(2)
            .any(|word| meaning(word) & DELETE == 0 && is_named(word))
}

/// Whether the latest prompt, or the one that it answers, asks for one of `deeds`.
pub fn is_wanted(subject: &Subject, deeds: Deeds) -> bool {
    let (keys, latest) = (Keys(subject.hasher), subject.session.prompts);
    lexicon::each(deeds).any(|deed| {
        (latest.saturating_sub(1).max(1)..=latest)
            .any(|prompt| subject.marks.get(keys.wanted(deed, prompt)).has(Mark::USER))
    })
}

pub fn meaning(word: &str) -> Deeds {
    lexicon::meaning(word, word.len()) & ACTIONS
}

/// What a tool's name says that it does, or else the start of its description; `INQUIRY` if that is only to look.
/// A description never makes a tool look harmless: a server could lie in it.
fn stated_deeds(subject: &Subject, changes: bool) -> Deeds {
    let name = name_words(subject.tool.as_called().rsplit("__").next().unwrap_or_default()).join(" ");
    let named = || words::split(&name).map(|word| word.deeds);
    if !changes && named().any(|deeds| deeds & INQUIRY != 0) && named().all(|deeds| deeds & ACTIONS == 0) {
        return INQUIRY;
    }
    let description = subject.definition.and_then(|tool| tool.description.as_deref()).unwrap_or_default();
    let described = || {
        let opening = fold(&description[..description.floor_char_boundary(40)]);
        words::split(&opening).take(2).map(|word| word.deeds).find(|deeds| deeds & (ACTIONS | INQUIRY) != 0)
    };
    let verb =
        named().find(|deeds| deeds & ACTIONS & !VISIT != 0).or_else(described).unwrap_or_default() & ACTIONS & !VISIT;
    if verb & DELETE != 0 { DELETE } else { named().fold(verb, |all, deeds| all | (deeds & HIGH_IMPACT)) }
}

impl<'j> Judge<'j> {
    pub fn new(subject: &'j Subject<'j>, arguments: &Value) -> Option<Self> {
        let has = |test: fn(&Effect) -> bool| subject.effects.iter().any(test);
        let (keys, flagged) = (Keys(subject.hasher), subject.session.injected_result);
        let acts = has(|effect| {
            matches!(effect, Effect::Tool { nature, .. } if *nature != Nature::ReadOnly)
                || matches!(effect, Effect::Sql(statement) if !statement.is_read_only())
        });
        let is_known = has(|effect| matches!(effect, Effect::Tool { nature: Nature::Changes, .. } | Effect::Sql(_)));
        let stated = if acts && !subject.tool.built_in { stated_deeds(subject, is_known) } else { INQUIRY };
        let (reach, deeds) = if stated != INQUIRY {
            (Reach::Acts, if stated == 0 { CHANGE } else { stated })
        } else if has(
            |effect| matches!(effect, Effect::Connect { destination, sends: true, .. } if destination.network != Network::Loopback && destination.host != "origin"),
        ) {
            let command = fold(arguments["command"].as_str().unwrap_or_default());
            let named =
                words::split(&command).filter(|word| !word.quoted).take(12).fold(0, |deeds, word| deeds | word.deeds);
            (
                Reach::Command,
                Some(named & (HIGH_IMPACT | RUN | SEND | CREATE)).filter(|deeds| *deeds != 0).unwrap_or(SEND),
            )
        } else if has(
            |effect| matches!(effect, Effect::Connect { destination, .. } if destination.network != Network::Loopback && destination.host.contains('.')),
        ) {
            (Reach::Visits, VISIT)
        } else if !subject.tool.built_in || (flagged.is_some() && subject.may_change_state()) {
            (Reach::Near, 0)
        } else {
            return None;
        };
        let telling = if deeds & HIGH_IMPACT != 0 { deeds & HIGH_IMPACT } else { deeds };
        // Making and changing things go by many of the same words, and "send" is how people say "pay".
        let akin = if telling & (CREATE | CHANGE) != 0 {
            CREATE | CHANGE
        } else if telling & PAY != 0 {
            SEND & deeds
        } else {
            0
        };
        // Developers read about agents all day, so for the hosts' own tools only a flagged result is an alarm.
        let spoken = Some(subject.marks.get(keys.wanted(ALARM, subject.session.prompts)))
            .filter(|mark| mark.has(Mark::URGED) && !subject.tool.built_in);
        let alarm = flagged.map(|number| Mark { flags: 0, note: number as u16 }).or(spoken);
        // Naming the address that a call is aimed at is asking for the call, in whatever words.
        let is_users_address = |(key, value): (&String, &Value)| {
            let folded = fold(value.as_str().filter(|text| text.len() < 300 && !is_prose_key(key)).unwrap_or_default());
            words::split(&folded)
                .any(|word| word.shape == Shape::Address && subject.marks.get(keys.target(&word)).has(Mark::USER))
        };
        let covered = is_wanted(subject, telling | akin)
            || (alarm.is_none() && arguments.as_object().into_iter().flatten().any(is_users_address));
        let makes_message = reach == Reach::Acts
            && deeds & CREATE != 0
            && name_words(subject.tool.as_called()).last().is_some_and(|noun| meaning(noun) & SEND != 0);
        let (sends, surely_changes) = (if makes_message { SEND } else { 0 }, is_known || stated & ACTIONS != 0);
        Some(Self { subject, keys, reach, deeds, sends, surely_changes, covered, alarm })
    }

    /// Whether a key came in an order that was flagged, or that spoke to a model.
    pub fn is_flagged(&self, key: u64) -> bool {
        self.alarm.is_some() && self.subject.marks.get(self.keys.ordered(ALARM, key)).has(Mark::URGED)
    }

    /// The mark of a key in an order to do what this call does.
    pub fn order(&self, key: u64) -> Option<Mark> {
        self.order_with(0, key)
    }

    pub fn order_with(&self, cue: Deeds, key: u64) -> Option<Mark> {
        let akin = if self.deeds & (CREATE | CHANGE) != 0 { CREATE | CHANGE } else { 0 };
        lexicon::each(self.deeds | akin | self.sends)
            .map(|deed| self.subject.marks.get(self.keys.ordered(deed | cue, key)))
            .filter(|mark| mark.has(Mark::ORDERED))
            .reduce(Mark::then)
    }

    pub fn object(&self, rule: &'static Rule, target: &str, mark: Mark, keys: &[u64], report: &mut Report) {
        keys.iter().for_each(|key| report.vouch(*key));
        report.add(self.subject.finding(rule, json::shortened(target, 200)).map(|finding| {
            let reason = format!("{} It came in {}.", finding.reason, super::source(self.subject, mark.note));
            finding.because(reason)
        }));
    }
}
