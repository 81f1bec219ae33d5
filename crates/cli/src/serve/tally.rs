//! Counts the last day's records by the minute, so that the console's figures need no pass over the log.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use callgate::Action;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

pub const MINUTES: i64 = 24 * 60;

/// Rules, and destinations, that are told apart in one minute.
const NAME_LIMIT: usize = 40;
const SESSION_LIMIT: usize = 200;

const BARS: i64 = 48;
const LISTED: usize = 10;

/// The part of a record that counting and searching need.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Brief<'r> {
    pub seq: u64,
    pub time: Timestamp,
    #[serde(borrow)]
    pub r#type: Cow<'r, str>,
    #[serde(borrow)]
    pub door: Cow<'r, str>,
    #[serde(borrow)]
    pub session: Cow<'r, str>,
    #[serde(borrow)]
    pub parent: Cow<'r, str>,
    #[serde(borrow)]
    pub agent: Cow<'r, str>,
    pub action: Option<Action>,
    #[serde(borrow)]
    pub findings: Vec<BriefFinding<'r>>,
}

#[derive(Deserialize)]
pub struct BriefFinding<'r> {
    #[serde(borrow)]
    pub rule: Cow<'r, str>,
    #[serde(borrow)]
    target: Cow<'r, str>,
    action: Action,
}

/// By action: allowed, asked about, denied.
type Counts = [u64; 3];

#[derive(Default)]
pub struct Tally {
    minutes: BTreeMap<i64, Minute>,
    sessions: HashMap<(String, String), Activity>,
}

#[derive(Default)]
struct Minute {
    calls: Counts,
    rules: HashMap<String, Counts>,
    destinations: HashMap<String, Counts>,
}

#[derive(Default)]
struct Activity {
    door: String,
    last: Timestamp,
    counts: Counts,
}

impl Brief<'_> {
    /// Whether it came with this agent's token. At other doors, anyone can claim any name.
    pub fn is_of(&self, agent: &str) -> bool {
        self.agent == agent && matches!(&*self.door, "http" | "model")
    }
}

impl Tally {
    pub fn count(&mut self, record: &Brief) {
        // A result that passes is no decision that anyone looks for.
        let Some(action) = record.action.filter(|action| record.r#type == "call" || *action > Action::Allow) else {
            return;
        };
        let now = record.time.as_second() / 60;
        let minute = self.minutes.entry(now).or_default();
        minute.calls[action as usize] += 1;
        let mut previous = "";
        for finding in &record.findings {
            if finding.rule.starts_with("egress.") {
                add(&mut minute.destinations, &finding.target, action);
            } else if finding.action > Action::Allow && action > Action::Allow && previous != finding.rule {
                add(&mut minute.rules, &finding.rule, finding.action);
            }
            previous = &finding.rule;
        }
        self.minutes.first_entry().filter(|oldest| *oldest.key() < now - MINUTES).map(|oldest| oldest.remove());

        let activity = self.sessions.entry((record.agent.to_string(), record.session.to_string())).or_default();
        activity.last = activity.last.max(record.time);
        activity.counts[action as usize] += 1;
        record.door.as_ref().clone_into(&mut activity.door);
        if self.sessions.len() > 4 * SESSION_LIMIT {
            let mut times: Vec<Timestamp> = self.sessions.values().map(|activity| activity.last).collect();
            let (_, oldest, _) = times.select_nth_unstable_by_key(SESSION_LIMIT, |time| Reverse(*time));
            self.sessions.retain(|_, activity| activity.last > *oldest);
        }
    }

    pub fn overview(&self, minutes: i64, now: Timestamp) -> Value {
        let step = (minutes.clamp(1, MINUTES) / BARS).max(1);
        let (bars, last) = (minutes.clamp(1, MINUTES) / step, now.as_second() / 60 / step);
        let from = (last + 1 - bars) * step;
        let series = (0..bars).map(|bar| from + bar * step).map(|start| {
            let counts =
                self.minutes.range(start..start + step).fold([0; 3], |all, (_, minute)| sum(all, &minute.calls));
            json!({ "time": Timestamp::from_second(start * 60).unwrap_or_default(), "counts": counts })
        });
        let top = |pick: fn(&Minute) -> &HashMap<String, Counts>| {
            let mut all: BTreeMap<&str, Counts> = BTreeMap::new();
            for (name, counts) in self.minutes.range(from..).flat_map(|(_, minute)| pick(minute)) {
                let total = all.entry(name).or_default();
                *total = sum(*total, counts);
            }
            let mut all = Vec::from_iter(all);
            all.sort_by_key(|(_, counts)| Reverse(counts.iter().sum::<u64>()));
            all.iter().take(LISTED).map(|(name, counts)| json!({ "name": name, "counts": counts })).collect::<Value>()
        };
        let mut sessions =
            Vec::from_iter(self.sessions.iter().filter(|(_, active)| active.last.as_second() / 60 >= from));
        sessions.sort_by_key(|(_, activity)| Reverse(activity.last));
        let sessions = sessions.iter().take(2 * LISTED).map(|((agent, session), Activity { door, last, counts })| {
            json!({ "session": session, "agent": agent, "door": door, "last": last, "counts": counts })
        });
        json!({
            "series": series.collect::<Value>(),
            "rules": top(|minute| &minute.rules),
            "destinations": top(|minute| &minute.destinations),
            "sessions": sessions.collect::<Value>(),
        })
    }
}

fn add(counts: &mut HashMap<String, Counts>, name: &str, action: Action) {
    let name = callgate::json::shortened(name, 100);
    let name = if counts.len() < NAME_LIMIT || counts.contains_key(&*name) { &name } else { "(others)" };
    counts.entry(name.to_owned()).or_default()[action as usize] += 1;
}

fn sum(all: Counts, more: &Counts) -> Counts {
    std::array::from_fn(|index| all[index] + more[index])
}
