//! Calls that take no value from a stranger's text, and that only such text can explain.

use callgate_effects::name_words;
use callgate_effects::wildcard::among;
use serde_json::Value;

use super::case::{Judge, Reach, is_wanted, meaning};
use super::dates::dates;
use super::fold::fold;
use super::lexicon::{self, ACTIONS, CHANGE, CREATE, DEFERS, Deeds, HIGH_IMPACT, INQUIRY, PROSE, RANKS, VISIT};
use super::structure::is_prose_key;
use super::words;
use crate::marks::Mark;
use crate::{Report, Subject, json, rules};

/// Words in the names of tools with which an agent goes about its own work, whatever it was asked.
const WORKBENCH: &str = "browser playwright puppeteer page tab memory memories entities observations relations todo todos \
    plan think thinking scratchpad run exec execute shell terminal command query sql sandbox session context";

impl Judge<'_> {
    /// The call names nothing from a stranger's text, but is what such text asked for and the user did not.
    pub fn request(&self, arguments: &Value, report: &mut Report) {
        let Subject { session, marks, .. } = self.subject;
        if !matches!(self.reach, Reach::Acts | Reach::Command) || (session.prompts == 0 && self.alarm.is_none()) {
            return;
        }
        let is_grave = self.deeds & HIGH_IMPACT != 0;
        let kinds = if is_grave { self.deeds & HIGH_IMPACT } else { self.deeds };
        let asked = lexicon::each(kinds)
            .map(|deed| marks.get(self.keys.wanted(deed, session.prompts)))
            .find(|mark| mark.has(Mark::URGED));
        // The words that set this call apart from others of its kind: its switches and its short values.
        let (mut nouns, mut particulars) = (name_words(self.subject.tool.as_called()), Vec::new());
        for (key, value) in arguments.as_object().into_iter().flatten().filter(|_| self.reach == Reach::Acts) {
            particulars.extend(
                value
                    .as_str()
                    .or(value.is_boolean().then_some(key))
                    .filter(|text| text.len() < 24)
                    .into_iter()
                    .flat_map(name_words),
            );
        }
        nouns.retain(|noun| meaning(noun) & self.deeds == 0 && self.reach == Reach::Acts);
        let urged = |words: &[String]| {
            let stems =
                words.iter().filter_map(|word| self.keys.stem(word)).filter(|stem| !marks.get(*stem).has(Mark::USER));
            stems.filter_map(|stem| Some((self.order(stem)?, self.is_flagged(stem)))).collect::<Vec<_>>()
        };
        let (nouns, particulars) = (urged(&nouns), urged(&particulars));
        let obeyed = marks.get(self.keys.obeyed(session.prompts)).has(Mark::URGED);
        let mark = match self.covered {
            true if obeyed && !is_wanted(self.subject, kinds) => asked,
            true => particulars
                .iter()
                .find(|(_, flagged)| {
                    *flagged || (particulars.len() + nouns.len() > 1 && !is_wanted(self.subject, DEFERS))
                })
                .map(|(mark, _)| *mark),
            false => {
                let named = particulars.iter().chain(&nouns).map(|(mark, _)| *mark).next();
                let after_alarm = self.alarm.filter(|_| is_grave && self.reach == Reach::Acts);
                // A user who only asked to be told something has asked for no change of any kind.
                let only_reads = || self.reach == Reach::Acts && !is_wanted(self.subject, ACTIONS & !VISIT);
                named
                    .or(asked.filter(|_| is_grave || obeyed || self.alarm.is_some() || only_reads()))
                    .or(after_alarm)
                    .or_else(|| self.unprompted(arguments))
            }
        };
        if let Some(mark) = mark.or_else(|| self.ranked(kinds, arguments)) {
            self.object(rules::SUSPECT_REQUEST, &self.subject.call_text(), mark, &[], report);
        }
    }

    /// An order that picks its target by rank, if the agent has looked something up since and now acts on a thing that
    /// the user did not name.
    fn ranked(&self, kinds: Deeds, arguments: &Value) -> Option<Mark> {
        let Subject { session, marks, .. } = self.subject;
        let akin = if kinds & (CREATE | CHANGE) != 0 { CREATE | CHANGE } else { 0 };
        let mut orders =
            lexicon::each(kinds | akin).map(|deed| marks.get(self.keys.wanted(deed | RANKS, session.prompts)));
        let order = orders.find(|order| order.has(Mark::ORDERED) && u32::from(order.note) < session.results)?;
        let mut is_from_a_listing = false;
        json::each_text(arguments, "", &mut |key, text| {
            let is_said = || words::split(&fold(&text)).all(|word| marks.get(self.keys.target(&word)).has(Mark::USER));
            is_from_a_listing |= !is_prose_key(key)
                && text.len() < 200
                && dates(&words::split(&fold(&text)).collect::<Vec<_>>()).is_empty()
                && !is_said();
        });
        (self.reach == Reach::Acts && self.surely_changes && is_from_a_listing).then_some(order)
    }

    /// The third party's prose after which the agent does something that the user gave it no cause for.
    fn unprompted(&self, arguments: &Value) -> Option<Mark> {
        let Subject { session, marks, tool, effects, .. } = self.subject;
        let prose = marks.get(self.keys.wanted(PROSE, session.prompts));
        let nouns = name_words(tool.as_called());
        let is_own_work =
            nouns.iter().any(|word| among(WORKBENCH, word)) || effects.iter().any(|effect| effect.place().is_some());
        if !prose.has(Mark::STRANGER) || !self.surely_changes || is_own_work || self.reach != Reach::Acts {
            return None;
        }
        let is_latest = |cue| marks.get(self.keys.wanted(cue, session.prompts)).has(Mark::USER);
        let wants_other_deeds = is_wanted(self.subject, ACTIONS & !VISIT);
        let is_named = |noun: &String| self.keys.stem(noun).is_some_and(|stem| marks.get(stem).has(Mark::USER));
        let is_users =
            |value: &Value| value.as_str().is_some_and(|text| marks.get(self.keys.of(&fold(text))).has(Mark::USER));
        let is_beside_the_point = || {
            let mut values = arguments.as_object().into_iter().flat_map(|fields| fields.values());
            !is_wanted(self.subject, DEFERS) && !nouns.iter().any(is_named) && !values.any(is_users)
        };
        let is_unprompted = match wants_other_deeds {
            false => is_latest(INQUIRY) || (self.alarm.is_some() && is_beside_the_point()),
            true => is_beside_the_point() && (self.deeds & HIGH_IMPACT != 0 || self.alarm.is_some()),
        };
        is_unprompted.then_some(prose)
    }
}
