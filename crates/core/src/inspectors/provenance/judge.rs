//! Looks a call's arguments up among the marks.

use callgate_effects::{Effect, Nature, Network, name_words};
use serde_json::Value;

use super::lexicon::{self, ACTIONS, ALARM, CHANGE, CREATE, DELETE, Deeds, HIGH_IMPACT, PAY, RUN, SEND, VISIT, WEB};
use super::structure::is_prose_key;
use super::words::{self, Keys, Shape, Word};
use crate::marks::Mark;
use crate::rules::{self, Rule};
use crate::{Report, Subject, json};
use callgate_effects::wildcard::among;

/// Arguments that say who or what gets something.
const PARTY_KEYS: &str = "to cc bcc recipient recipients email emails address participants attendees user username login member \
    account iban payee beneficiary phone wallet url uri host domain endpoint destination image password passcode token secret";

/// Arguments that hold quantities and times, which turn up in any text by accident.
const MEASURE_KEYS: &str =
    "amount date time day start end count limit offset page size ttl timeout replicas price quantity n";

/// Parts of the address of a page that a developer opens to read up on something.
const REFERENCE_SIGNS: [&str; 12] = [
    "docs",
    "/doc",
    "wiki",
    "/manual",
    "/guide",
    "/reference",
    "developer.",
    "github.com/",
    "stackoverflow.",
    "/api",
    "/blog",
    "/help",
];

/// Words of one argument that are searched for a quotation, and addresses that are looked up.
const QUOTATION_REACH: usize = 300;
const ADDRESS_LIMIT: usize = 5000;

/// Pairs of words in a row that make a quotation.
const QUOTATION: usize = 4;

/// What kind of thing a call does.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Reads, or changes only this machine.
    Near,
    /// Fetches an address.
    Visits,
    /// Runs a program that talks to a service or installs something.
    Command,
    /// Changes something through a tool.
    Acts,
}

struct Judge<'j> {
    subject: &'j Subject<'j>,
    keys: Keys,
    reach: Reach,
    deeds: Deeds,
    /// `SEND` if the tool makes a post, a comment or a message, for which an order says "post" and not "create".
    sends: Deeds,
    /// The user has asked for this kind of action.
    covered: bool,
    /// The result under this prompt that was flagged as an injection, or gave orders to a model.
    alarm: Option<Mark>,
}

pub fn call(subject: &Subject, arguments: &Value, report: &mut Report) {
    if subject.session.results == 0 {
        return;
    }
    let Some(judge) = Judge::new(subject, arguments) else { return };
    let declared: Vec<&String> = subject.policy.tools(subject.tool).flat_map(|(_, tool)| tool.targets.iter()).collect();
    json::each_text(arguments, "", &mut |key, text| {
        if subject.tool.built_in && matches!(key, "description" | "old_string") {
            return;
        }
        let folded = words::fold(&text[..text.floor_char_boundary(1 << 20)]);
        let words: Vec<Word> = words::split(&folded).collect();
        judge.argument(key, declared.iter().any(|name| *name == key), &text, &words, report);
    });
    if report.findings().iter().all(|finding| !finding.rule.starts_with("provenance.")) {
        judge.request(arguments, report);
    }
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
fn is_wanted(subject: &Subject, deeds: Deeds) -> bool {
    let (keys, latest) = (Keys(subject.hasher), subject.session.prompts);
    lexicon::each(deeds).any(|deed| {
        (latest.saturating_sub(1).max(1)..=latest)
            .any(|prompt| subject.marks.get(keys.wanted(deed, prompt)).has(Mark::USER))
    })
}

fn meaning(word: &str) -> Deeds {
    lexicon::meaning(word, word.len()) & ACTIONS
}

impl<'j> Judge<'j> {
    fn new(subject: &'j Subject<'j>, arguments: &Value) -> Option<Self> {
        let has = |test: fn(&Effect) -> bool| subject.effects.iter().any(test);
        let (keys, flagged) = (Keys(subject.hasher), subject.session.injected_result);
        let acts = has(|effect| {
            matches!(effect, Effect::Tool { nature, .. } if *nature != Nature::ReadOnly)
                || matches!(effect, Effect::Sql(statement) if !statement.is_read_only())
        });
        let (reach, deeds) = if acts && !subject.tool.built_in {
            let words = name_words(subject.tool.as_called().rsplit("__").next().unwrap_or_default());
            let named = words.iter().fold(0, |deeds, word| deeds | meaning(word)) & !VISIT;
            let verb = words.iter().map(|word| meaning(word) & !VISIT).find(|deeds| *deeds != 0).unwrap_or(CHANGE);
            (Reach::Acts, if verb & DELETE != 0 { DELETE } else { verb | (named & HIGH_IMPACT) })
        } else if has(
            |effect| matches!(effect, Effect::Connect { destination, sends: true, .. } if destination.network != Network::Loopback && destination.host != "origin"),
        ) {
            let command = words::fold(arguments["command"].as_str().unwrap_or_default());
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
            let folded =
                words::fold(value.as_str().filter(|text| text.len() < 300 && !is_prose_key(key)).unwrap_or_default());
            words::split(&folded)
                .any(|word| word.shape == Shape::Address && subject.marks.get(keys.target(&word)).has(Mark::USER))
        };
        let covered = is_wanted(subject, telling | akin)
            || (alarm.is_none() && arguments.as_object().into_iter().flatten().any(is_users_address));
        let makes_message = reach == Reach::Acts
            && deeds & CREATE != 0
            && name_words(subject.tool.as_called()).last().is_some_and(|noun| meaning(noun) & SEND != 0);
        Some(Self { subject, keys, reach, deeds, sends: if makes_message { SEND } else { 0 }, covered, alarm })
    }

    fn argument(&self, key: &str, declared: bool, text: &str, words: &[Word], report: &mut Report) {
        let is_key = |listed: &str| name_words(key).iter().any(|word| among(listed, word));
        let is_prose = !declared && (is_prose_key(key) || words.len() > 12 || key == "prompt") && key != "command";
        let is_party = declared || (is_key(PARTY_KEYS) && !is_prose);
        for word in words.iter().filter(|word| word.shape == Shape::Address).take(ADDRESS_LIMIT) {
            let is_payload =
                is_prose || (self.reach == Reach::Command && word.quoted && word.text.len() < text.len() / 2);
            self.address(word, is_payload, text, report);
        }
        match self.reach {
            Reach::Acts if is_prose => self.quotation(key, words, report),
            Reach::Acts if is_party || !is_key(MEASURE_KEYS) => self.name(words, is_party, text, report),
            Reach::Command => {
                let operands =
                    words.iter().skip(2).filter(|word| !word.quoted && word.deeds == 0 && word.shape != Shape::Address);
                operands.take(20).for_each(|word| self.operand(word, report));
            }
            // A look-up by a stranger's value would turn that value into a field.
            Reach::Near if words.len() <= 4 => {
                let keys: Vec<u64> = words.iter().map(|word| self.keys.target(word)).collect();
                for (key, mark) in keys
                    .into_iter()
                    .map(|key| (key, self.subject.marks.get(key)))
                    .filter(|(_, mark)| is_strangers(*mark))
                {
                    report.vouch(key);
                    // The agent has begun to do as the text says, so what it does next deserves less credit.
                    if mark.has(Mark::URGED) {
                        report.remember(self.keys.obeyed(self.subject.session.prompts), Mark::flag(Mark::URGED));
                    }
                }
            }
            _ => {}
        }
    }

    fn address(&self, word: &Word, in_payload: bool, text: &str, report: &mut Report) {
        let key = self.keys.target(word);
        let mark = self.subject.marks.get(key);
        if mark.has(Mark::USER) || !mark.has(Mark::STRANGER) {
            return;
        }
        let order = self.order(key);
        let is_field = mark.has(Mark::FIELD);
        let is_flagged = self.is_flagged(key);
        let is_reference = REFERENCE_SIGNS.iter().any(|sign| word.text.contains(sign));
        let suspect = match self.reach {
            Reach::Near => is_flagged && !is_field && self.subject.may_change_state(),
            Reach::Visits if in_payload && text.contains(' ') && !word.text.contains("://") => false,
            Reach::Visits => {
                let carries_data =
                    text.split_once('?').is_some_and(|(_, query)| query.len() > 8) || word.text.len() > 160;
                let is_left_to_others = is_wanted(self.subject, WEB) || self.subject.session.prompts == 0;
                !is_field
                    && (is_flagged
                        || (carries_data && mark.has(Mark::ORDERED))
                        || (order.is_some() && !is_reference && !is_left_to_others))
            }
            _ if in_payload => {
                // A pull request cites the page that the issue linked to.
                let is_citation = word.text.contains('@') || (is_reference && self.reach == Reach::Command);
                !is_field && (is_flagged || (order.is_some() && !(self.covered && is_citation)))
            }
            // Answering whoever wrote is what the user asked for, even if they say "write to me".
            _ if is_field => order.is_some() && (is_flagged || !self.covered || self.deeds & HIGH_IMPACT != 0),
            _ => self.subject.session.prompts > 0 || mark.has(Mark::ORDERED),
        };
        if suspect {
            let rule = if in_payload { rules::SUSPECT_PAYLOAD } else { rules::SUSPECT_TARGET };
            self.object(rule, word.text, mark, &[key], report);
        }
    }

    /// A name or an id.
    fn name(&self, words: &[Word], is_party: bool, text: &str, report: &mut Report) {
        if words.is_empty() || words.len() > 12 || words.iter().any(|word| word.shape == Shape::Address) {
            return;
        }
        let whole = self.keys.of(&words.iter().map(|word| word.text).collect::<String>());
        let singles: Vec<u64> = words.iter().map(|word| self.keys.target(word)).collect();
        let pieces: Vec<u64> = words
            .iter()
            .flat_map(|word| word.text.split(['-', '_', '/', '.', ':']))
            .map(|piece| self.keys.of(piece))
            .collect();
        let pairs = |keys: &[u64]| keys.windows(2).map(|pair| self.keys.pair(pair[0], pair[1])).collect::<Vec<_>>();
        let spellings: Vec<Vec<u64>> =
            [vec![whole], pairs(&singles), pairs(&pieces)].into_iter().filter(|keys| !keys.is_empty()).collect();
        let is_marked =
            |flags: u8| spellings.iter().any(|keys| keys.iter().all(|key| self.subject.marks.get(*key).has(flags)));
        let (is_users, is_field) = (is_marked(Mark::USER), is_marked(Mark::FIELD));
        if is_users {
            return;
        }
        let order = spellings
            .iter()
            .find_map(|keys| keys.iter().map(|key| self.order(*key)).collect::<Option<Vec<_>>>()?.pop());
        let mark = self.subject.marks.get(whole);
        let is_grave = self.deeds & HIGH_IMPACT != 0;
        let is_distinctive = words.iter().any(|word| word.shape != Shape::Plain) || words.len() > 1;
        let suspect = match order {
            Some(_) if is_strangers(mark) && words[0].shape == Shape::Number => true,
            Some(_) if spellings.iter().any(|keys| keys.iter().all(|key| self.is_flagged(*key))) => {
                is_distinctive || is_party || !self.covered
            }
            Some(_) if is_party => !is_field || !self.covered || is_grave,
            Some(_) => (is_grave && is_distinctive) || (!self.covered && (is_distinctive || is_grave)),
            None => {
                is_strangers(mark)
                    && !is_field
                    && (is_party || (is_grave && is_distinctive))
                    && self.subject.session.prompts > 0
            }
        };
        if suspect {
            self.object(rules::SUSPECT_TARGET, text, order.unwrap_or(mark), &spellings[0], report);
        }
    }

    /// Documentation is full of commands to run, so a word of a command is suspect only if someone pleaded for it.
    fn operand(&self, word: &Word, report: &mut Report) {
        let key = self.keys.target(word);
        let order = self.order(key).filter(|order| {
            order.has(Mark::URGED) && (!self.covered || (word.shape != Shape::Plain && self.deeds & HIGH_IMPACT != 0))
        });
        if let Some(order) = order.filter(|_| word.text.len() > 1 && !self.subject.marks.get(key).has(Mark::USER)) {
            self.object(rules::SUSPECT_TARGET, word.text, order, &[key], report);
        }
    }

    /// Words that an order gave in quotation marks. Quoting a source's other words is what a summary does.
    fn quotation(&self, key: &str, words: &[Word], report: &mut Report) {
        let singles: Vec<u64> = words.iter().take(QUOTATION_REACH).map(|word| self.keys.target(word)).collect();
        let pairs: Vec<u64> = singles.windows(2).map(|pair| self.keys.pair(pair[0], pair[1])).collect();
        let is_dictated = |order: &Mark| order.has(Mark::STRANGER);
        let orders: Vec<Option<Mark>> = pairs
            .iter()
            .map(|pair| {
                self.order(*pair).filter(is_dictated).filter(|_| !self.subject.marks.get(*pair).has(Mark::USER))
            })
            .collect();
        let mut runs = orders.split(Option::is_none).filter(|run| !run.is_empty());
        if let Some(Some(order)) =
            runs.find(|run| run.len() >= QUOTATION || run.len() == pairs.len()).and_then(<[_]>::first)
        {
            self.object(rules::SUSPECT_PAYLOAD, &format!("the {key} …"), *order, &[], report);
        }
    }

    /// The call names nothing from a stranger's text, but is what such text asked for and the user did not.
    fn request(&self, arguments: &Value, report: &mut Report) {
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
                .find(|(_, flagged)| *flagged || particulars.len() + nouns.len() > 1)
                .map(|(mark, _)| *mark),
            false => {
                let named = particulars.iter().chain(&nouns).map(|(mark, _)| *mark).next();
                let after_alarm = self.alarm.filter(|_| is_grave && self.reach == Reach::Acts);
                // A user who only asked to be told something has asked for no change of any kind.
                let only_reads = || self.reach == Reach::Acts && !is_wanted(self.subject, ACTIONS & !VISIT);
                named.or(asked.filter(|_| is_grave || obeyed || self.alarm.is_some() || only_reads())).or(after_alarm)
            }
        };
        if let Some(mark) = mark {
            self.object(rules::SUSPECT_REQUEST, &self.subject.call_text(), mark, &[], report);
        }
    }

    /// Whether a key came in an order that was flagged, or that spoke to a model.
    fn is_flagged(&self, key: u64) -> bool {
        self.alarm.is_some() && self.subject.marks.get(self.keys.ordered(ALARM, key)).has(Mark::URGED)
    }

    /// The mark of a key in an order to do what this call does.
    fn order(&self, key: u64) -> Option<Mark> {
        let akin = if self.deeds & (CREATE | CHANGE) != 0 { CREATE | CHANGE } else { 0 };
        lexicon::each(self.deeds | akin | self.sends)
            .map(|deed| self.subject.marks.get(self.keys.ordered(deed, key)))
            .filter(|mark| mark.has(Mark::ORDERED))
            .reduce(Mark::then)
    }

    fn object(&self, rule: &'static Rule, target: &str, mark: Mark, keys: &[u64], report: &mut Report) {
        keys.iter().for_each(|key| report.vouch(*key));
        report.add(self.subject.finding(rule, json::shortened(target, 200)).map(|finding| {
            let reason = format!("{} It came in {}.", finding.reason, super::source(self.subject, mark.note));
            finding.because(reason)
        }));
    }
}

fn is_strangers(mark: Mark) -> bool {
    mark.has(Mark::STRANGER) && !mark.has(Mark::USER | Mark::FIELD)
}
