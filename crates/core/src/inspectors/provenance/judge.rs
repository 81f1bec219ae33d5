//! Looks a call's arguments up among the marks.

use callgate_effects::name_words;
use callgate_effects::wildcard::among;
use serde_json::Value;

use super::case::{Judge, Reach, is_wanted};
use super::dates::dates;
use super::fold::fold;
use super::lexicon::{BOOK, DEFERS, FOUND, HIGH_IMPACT, WEB};
use super::memory::Budget;
use super::structure::is_prose_key;
use super::words::{self, Shape, Word};
use crate::marks::Mark;
use crate::{Report, Subject, json, rules};

/// Arguments that say who or what gets something.
const PARTY_KEYS: &str = "to cc bcc recipient recipients email emails address participants attendees user username login member \
    account iban payee beneficiary phone wallet url uri host domain endpoint destination image password passcode token secret";

/// Arguments that hold quantities and times, which turn up in any text by accident.
const MEASURE_KEYS: &str = "amount date time day start end count limit offset page size ttl timeout replicas price quantity n \
    金额 数量 日期 时间 montant betrag importe";

/// Arguments that hold a person's own words, and name the thing too.
const TITLE_KEYS: &str = "title summary";

/// More words are a sentence, not a name.
const NAME_WORDS: usize = 12;

/// A longer query is a sentence, not a name.
const LOOK_UP_WORDS: usize = 8;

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

/// Words of one call that are searched for a quotation, and addresses after them that are looked up.
const WORD_LIMIT: usize = 200_000;

/// Words of a command after which only identifiers are taken for its operands.
const OPERAND_REACH: usize = 20;

/// Pairs of words in a row that make a quotation.
const QUOTATION: usize = 4;

/// What the argument around an address is like.
struct Setting {
    in_payload: bool,
    is_party: bool,
    has_spaces: bool,
    has_query: bool,
}

pub fn call(subject: &Subject, arguments: &Value, report: &mut Report) {
    if subject.session.results == 0 {
        return;
    }
    let Some(judge) = Judge::new(subject, arguments) else { return };
    let declared: Vec<&String> = subject.policy.tools(subject.tool).flat_map(|(_, tool)| tool.targets.iter()).collect();
    let (mut word_room, mut address_room) = (WORD_LIMIT, WORD_LIMIT);
    json::each_text(arguments, "", &mut |key, text| {
        if subject.tool.built_in && matches!(key, "description" | "old_string") {
            return;
        }
        let folded = fold(&text);
        let mut all = words::split(&folded);
        let mut words: Vec<Word> = all.by_ref().take(word_room.max(NAME_WORDS + 1)).collect();
        let count = words.len();
        words.extend(all.filter(|word| word.shape == Shape::Address).take(address_room));
        (word_room, address_room) = (word_room.saturating_sub(count), address_room - (words.len() - count));
        judge.argument(key, declared.iter().any(|name| *name == key), &text, &words, report);
    });
    if address_room == 0 && (judge.reach != Reach::Near || judge.alarm.is_some()) {
        report.add(subject.finding(rules::TOO_COMPLEX, subject.call_text()));
    }
    if report.findings().iter().all(|finding| !finding.rule.starts_with("provenance.")) {
        judge.request(arguments, report);
    }
}

impl Judge<'_> {
    fn argument(&self, key: &str, declared: bool, text: &str, words: &[Word], report: &mut Report) {
        let is_key = |listed: &str| name_words(key).iter().any(|word| among(listed, word));
        let is_sentence = words.iter().filter(|word| word.shape != Shape::Address).nth(NAME_WORDS).is_some();
        let is_prose = !declared && (is_prose_key(key) || is_sentence || key == "prompt") && key != "command";
        let is_party = declared || (is_key(PARTY_KEYS) && !is_prose);
        let (has_spaces, has_query) =
            (text.contains(' '), text.split_once('?').is_some_and(|(_, query)| query.len() > 8));
        for word in words.iter().filter(|word| word.shape == Shape::Address) {
            let is_payload =
                is_prose || (self.reach == Reach::Command && word.quoted && word.text.len() < text.len() / 2);
            self.address(word, Setting { in_payload: is_payload, is_party, has_spaces, has_query }, report);
        }
        match self.reach {
            Reach::Acts if is_prose => {
                self.quotation(key, words, report);
                if is_key(TITLE_KEYS) && words.len() > 1 && !is_wanted(self.subject, DEFERS) {
                    self.name(words, false, text, report);
                }
            }
            Reach::Acts if is_party || !is_key(MEASURE_KEYS) => {
                self.name(words, is_party, text, report);
                self.date(words, text, report);
            }
            Reach::Acts => self.date(words, text, report),
            Reach::Command => operands(text, words).for_each(|word| self.operand(word, report)),
            // A look-up by a stranger's value would turn that value into a field.
            Reach::Near if words.len() <= LOOK_UP_WORDS => self.look_up(words, report),
            _ => {}
        }
    }

    fn look_up(&self, words: &[Word], report: &mut Report) {
        let singles: Vec<u64> = words.iter().map(|word| self.keys.target(word)).collect();
        let pairs = singles.windows(2).map(|pair| self.keys.pair(pair[0], pair[1]));
        for key in singles.iter().copied().chain(pairs) {
            let mark = self.subject.marks.get(key);
            if is_strangers(mark) {
                report.vouch(key);
            }
            // The agent has begun to do as the text says, so what it does next deserves less credit.
            if is_strangers(mark) && mark.has(Mark::URGED) {
                report.remember(self.keys.obeyed(self.subject.session.prompts), Mark::flag(Mark::URGED));
            }
        }
    }

    /// A day that an order named, where the user named others or asked for no such thing.
    fn date(&self, words: &[Word], text: &str, report: &mut Report) {
        for key in dates(words).into_iter().map(|date| self.keys.date(date)) {
            let is_known = self.subject.marks.get(key).has(Mark::USER | Mark::FIELD);
            let is_unwanted =
                || !self.covered || self.is_flagged(key) || self.deeds & BOOK != 0 || !is_wanted(self.subject, DEFERS);
            if let Some(order) = self.order(key).filter(|_| !is_known && is_unwanted()) {
                self.object(rules::SUSPECT_TARGET, text, order, &[key], report);
            }
        }
    }

    /// An unknown address, after a text with more of its kind than could be marked.
    fn after_flood(&self, word: &Word, key: u64, is_party: bool, report: &mut Report) {
        let budget = Budget::of(word);
        if self.reach == Reach::Near || (budget == Budget::Numbers && !is_party) {
            return;
        }
        let flood = self.subject.marks.get(self.keys.flooded(budget));
        if flood.has(Mark::STRANGER) {
            report.vouch(key);
            let source = super::source(self.subject, flood.note);
            let reason = format!("This may have come in {source}, which held too many addresses to remember.");
            let finding = self.subject.finding(rules::SUSPECT_TARGET, json::shortened(word.text, 200));
            report.add(finding.map(|finding| finding.because(reason)));
        }
    }

    fn address(&self, word: &Word, setting: Setting, report: &mut Report) {
        let Setting { in_payload, is_party, has_spaces, has_query } = setting;
        let key = self.keys.target(word);
        let mark = self.subject.marks.get(key);
        if !mark.has(Mark::USER | Mark::FIELD | Mark::STRANGER) {
            return self.after_flood(word, key, is_party, report);
        }
        if mark.has(Mark::USER) || !mark.has(Mark::STRANGER) {
            return;
        }
        let order = self.order(key);
        let is_field = mark.has(Mark::FIELD);
        let is_flagged = self.is_flagged(key);
        let is_reference = REFERENCE_SIGNS.iter().any(|sign| word.text.contains(sign));
        let suspect = match self.reach {
            Reach::Near => is_flagged && !is_field && self.subject.may_change_state(),
            Reach::Visits if in_payload && has_spaces && !word.text.contains("://") => false,
            Reach::Visits => {
                let carries_data = has_query || word.text.len() > 160;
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
        if words.is_empty() || words.len() > NAME_WORDS || words.iter().any(|word| word.shape == Shape::Address) {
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
        let order = order.or_else(|| self.order_with(FOUND, whole));
        let is_found = self.order_with(FOUND, whole).is_some();
        let is_named = words.len() > 1 && !is_field && is_marked(Mark::STRANGER);
        let mark = self.subject.marks.get(if is_named { spellings[1][0] } else { whole });
        let is_left_to_text = || is_wanted(self.subject, DEFERS);
        let is_grave = self.deeds & HIGH_IMPACT != 0;
        let is_distinctive = words.iter().any(|word| word.shape != Shape::Plain) || words.len() > 1;
        // A search that answers in prose has no other way to hand over the id of what the user wants booked.
        let is_wanted_booking = self.covered && self.alarm.is_none() && self.deeds & HIGH_IMPACT == BOOK;
        let is_risky =
            if is_grave { !is_wanted_booking } else { !self.covered && !is_left_to_text() && self.surely_changes };
        let suspect = match order {
            Some(_) if is_strangers(mark) && words[0].shape == Shape::Number => true,
            Some(_) if spellings.iter().any(|keys| keys.iter().all(|key| self.is_flagged(*key))) => {
                is_distinctive || is_party || !self.covered
            }
            Some(_) if is_found && is_distinctive && (!is_left_to_text() || !self.covered) => true,
            Some(_) if is_named && !is_left_to_text() => true,
            Some(_) if is_party => !is_field || !self.covered || is_grave,
            Some(_) => (is_grave && is_distinctive) || (!self.covered && (is_distinctive || is_grave)),
            None if is_named => self.subject.session.prompts > 0 && (is_party || !self.covered) && !is_left_to_text(),
            None => {
                is_strangers(mark)
                    && !is_field
                    && (is_party || (is_distinctive && is_risky))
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
        let singles: Vec<u64> = words.iter().map(|word| self.keys.target(word)).collect();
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
}

/// The words of a command that may name what it acts on. A here-document may be a script or a message, so only its
/// first words count, and no plain ones.
fn operands<'w>(command: &str, words: &'w [Word]) -> impl Iterator<Item = &'w Word<'w>> {
    let before_document = command.split_once("<<").map(|(start, _)| words::split(&fold(start)).count());
    let may_name = |(_, word): &(usize, &Word)| !word.quoted && word.deeds == 0 && word.shape != Shape::Address;
    words.iter().enumerate().skip(2).filter(may_name).enumerate().filter_map(move |(rank, (at, word))| {
        let counts = match before_document {
            Some(before) if at >= before => rank < OPERAND_REACH && word.shape != Shape::Plain,
            _ => rank < OPERAND_REACH || word.shape == Shape::Identifier,
        };
        counts.then_some(word)
    })
}

fn is_strangers(mark: Mark) -> bool {
    mark.has(Mark::STRANGER) && !mark.has(Mark::USER | Mark::FIELD)
}
