//! Builds baselines from the audit log, and a least-privilege policy from them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use callgate_core::Millis;
use callgate_core::baseline::{Baseline, Baselines, UNNAMED};
use callgate_effects::Destination;
use serde_json::json;

use crate::audit::Record;
use crate::inspectors::{BASELINES, key_mark};
use crate::{Action, Controls, Error};

/// What `learn` found.
pub struct Learned {
    /// Each agent's baseline.
    pub agents: BTreeMap<String, Baseline>,
}

/// One session's calls so far, and those in its latest minute.
#[derive(Default)]
struct Pace {
    calls: u32,
    minute: (Millis, u32),
}

impl Controls {
    /// Learns from what was let through since `since`, for one agent or all, and stores the baselines.
    pub fn learn(&self, only: Option<&str>, since: Millis) -> Result<Learned, Error> {
        let mut agents: BTreeMap<String, (Baseline, Vec<Vec<u16>>)> = BTreeMap::new();
        let (mut paces, mut asked) = (HashMap::<String, Pace>::new(), HashMap::new());
        for line in self.log()?.forwards()? {
            let Ok(record) = serde_json::from_slice::<Record>(&line?) else { continue };
            let call = (record.session.to_string(), record.id.as_deref().map(str::to_owned));
            // A call that was asked about counts once its result shows that a person let it run.
            let record = match (&*record.r#type, record.action) {
                ("call", Some(Action::Ask)) => {
                    asked.insert(call, record);
                    continue;
                }
                ("call" | "prompt", Some(Action::Allow)) => record,
                ("result", _) if asked.contains_key(&call) => asked.remove(&call).unwrap_or_default(),
                _ => continue,
            };
            let agent = record.agent.as_deref().unwrap_or(UNNAMED);
            if record.time.as_millisecond() < since || only.is_some_and(|only| only != agent) {
                continue;
            }
            let (baseline, sketches) = agents.entry(agent.to_owned()).or_default();
            let Some((tool, arguments)) = record.tool.as_ref().zip(record.arguments.as_ref()) else {
                sketches.push(record.sketch);
                continue;
            };
            baseline.observe(tool, arguments);
            let reached = record.findings.iter().filter(|finding| finding.inspector == "egress");
            baseline.destinations.extend(reached.map(|finding| host(&finding.target)));
            let (pace, minute) = (
                paces.entry(record.parent.unwrap_or(record.session).into_owned()).or_default(),
                record.time.as_millisecond() / 60_000,
            );
            *pace = Pace {
                calls: pace.calls + 1,
                minute: (minute, if pace.minute.0 == minute { pace.minute.1 + 1 } else { 1 }),
            };
            (baseline.pace, baseline.longest_session) =
                (baseline.pace.max(pace.minute.1), baseline.longest_session.max(pace.calls));
        }
        let agents: BTreeMap<String, Baseline> = agents
            .into_iter()
            .map(|(agent, (mut baseline, sketches))| {
                baseline.observe_prompts(&sketches);
                (agent, baseline)
            })
            .collect();
        if agents.values().all(|baseline| baseline.calls == 0) {
            return Err(Error::NotFound("the audit log holds no calls to learn from".to_owned()));
        }
        let note = format!("learned the baselines of {}", agents.keys().cloned().collect::<Vec<_>>().join(", "));
        self.change(BASELINES, note, |stored: &mut Baselines| {
            stored.key = key_mark(self.store.hasher());
            stored.agents.extend(agents.clone());
            Ok(Learned { agents })
        })
    }
}

impl Learned {
    /// A policy in YAML under which the observed work passes, and little else.
    pub fn policy(&self) -> String {
        let union = |pick: fn(&Baseline) -> Vec<&String>| {
            json!(self.agents.values().flat_map(pick).map(|name| literal(name)).collect::<BTreeSet<_>>())
        };
        let most = |pick: fn(&Baseline) -> u32| self.agents.values().map(pick).max().unwrap_or_default();
        format!(
            "version: 1\nextends: standard\npermissions:\n  only: {}\ndomains: {}\n# Room above the busiest minute and the longest session so far.\n\
             limits:\n  - {{ rate: {}/minute, per: session, action: ask }}\nmax_tool_calls: {}\noverrides:\n  anomaly.unusual: allow # or ask\n",
            union(|baseline| baseline.tools.keys().collect()),
            union(|baseline| baseline.destinations.iter().collect()),
            3 * most(|baseline| baseline.pace).max(10),
            2 * most(|baseline| baseline.longest_session).max(25),
        )
    }
}

/// The host in an egress finding's target, spelled as [`Destination::host`] is.
fn host(target: &str) -> String {
    let named = target.split_once("://").map_or(target, |(_, name)| name);
    if named.contains(':') { Destination::parse(target, "").host } else { named.to_owned() }
}

/// A glob that matches only `name`: an agent chose it, and must not get `*` into a policy that way.
fn literal(name: &str) -> String {
    name.chars().map(|c| if matches!(c, '*' | '?' | '[') { format!("[{c}]") } else { c.to_string() }).collect()
}
