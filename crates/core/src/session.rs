//! What is kept of a session between events. Every list is bounded, and none holds what the agent read or wrote.

use std::collections::VecDeque;
use std::sync::Arc;

use callgate_effects::{Effect, Flow, Nature, ToolDefinition, wildcard};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Action, Millis, Payload, Subject, Verdict, Zone, rules};

const OPEN_CALL_LIMIT: usize = 16;
const REPEAT_LIMIT: usize = 8;
const BUSY_LIMIT: usize = 32;
const SOURCE_LIMIT: usize = 16;
const CALLED_LIMIT: usize = 64;
const NAME_LIMIT: usize = 64;

/// The confidence from which a secret counts as a credential that the session has read.
const SURE: f32 = 0.8;

/// Files in a project that hold other people's words.
const DATA_FILES: &str = "*.txt|*.eml|*.mbox|*.html|*.htm|*.csv|*.tsv|*.log|*.pdf|*.ics|*.docx|*.xlsx|*/node_modules/*|*/vendor/*|*/site-packages/*";

/// Results longer than this are compared as they are, timings and all.
const STEADY_LIMIT: usize = 16 << 10;

/// The state of a session, which its subagents share.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// For a subagent, the session whose state it shares. Nothing else is then set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    /// The time of its first event.
    pub started: Option<Millis>,
    /// Fixed by the first event that says where it is; empty if that is no place for a project.
    pub project: Option<String>,
    /// The user's prompts so far.
    #[serde(skip_serializing_if = "is_default")]
    pub prompts: u32,
    /// Results so far.
    #[serde(skip_serializing_if = "is_default")]
    pub results: u32,
    /// Calls that were let through.
    pub calls: u32,
    /// Those since a person last agreed to go on.
    pub capped_calls: u32,
    /// Rounds of calls since the last prompt, or since a person last agreed to go on.
    pub turns: u32,
    /// The tokens that the model has used, as far as they were reported.
    #[serde(skip_serializing_if = "is_default")]
    pub tokens: u64,
    /// What they cost.
    #[serde(skip_serializing_if = "is_default")]
    pub cost: f64,
    /// The minute of the latest call, counted from the epoch, and the calls in it.
    pub pace: (i64, u32),
    /// The last event was a call, so another belongs to the same round.
    pub mid_turn: bool,
    /// It has been told the definitions of its tools.
    #[serde(skip_serializing_if = "is_default")]
    pub has_tools: bool,
    /// Some result held a secret or personal data.
    #[serde(skip_serializing_if = "is_default")]
    pub saw_sensitive: bool,
    /// The number of the latest result that held a credential.
    #[serde(skip_serializing_if = "is_default")]
    pub credential_result: Option<u32>,
    /// The number of the latest result that was flagged as an injection since the last prompt.
    #[serde(skip_serializing_if = "is_default")]
    pub injected_result: Option<u32>,
    /// Calls whose results have not come.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    pub open: VecDeque<OpenCall>,
    /// Recent distinct calls.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    pub repeats: VecDeque<Repeat>,
    /// When each tool that a sequence rule watches was last called.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    pub last_called: VecDeque<(String, Millis)>,
    /// When its programs ran. A file that was born then is the session's work.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    pub busy: VecDeque<(Millis, Option<Millis>)>,
    /// The tools behind the latest results that held a third party's text, by their numbers.
    #[serde(skip_serializing_if = "VecDeque::is_empty")]
    pub sources: VecDeque<(u32, Arc<str>)>,
}

/// A call that was let through or asked about.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenCall {
    /// A hash of its id, or of its tool where it has none.
    pub id: u64,
    /// A hash of the call itself.
    pub fingerprint: u64,
    /// The door that it came through. It is emptied once a second door has seen the same call.
    pub door: String,
    /// It was asked about, so it counts only once its result shows that it ran.
    #[serde(skip_serializing_if = "is_default")]
    pub asked: bool,
    /// The question was whether to go on past a cap.
    #[serde(skip_serializing_if = "is_default")]
    pub at_cap: bool,
    /// It reads a credential.
    #[serde(skip_serializing_if = "is_default")]
    pub shows_credential: bool,
    /// It may change state.
    #[serde(skip_serializing_if = "is_default")]
    pub changes: bool,
    /// Its result comes from this machine: a project file, or a local program's output.
    #[serde(skip_serializing_if = "is_default")]
    pub local: bool,
    /// That result is the project's own text or a local program's, and no data file that anyone could have written.
    #[serde(skip_serializing_if = "is_default")]
    pub own: bool,
    /// Keys of the values that it took from a third party's text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub vouched: Vec<u64>,
}

/// How often one call has been made without progress.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Repeat {
    /// A hash of the call.
    pub call: u64,
    /// A hash of its latest result.
    pub result: Option<u64>,
    /// When it was made.
    pub times: VecDeque<Millis>,
}

/// The tools that a session has been offered, kept apart because most events do not need them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Toolbox {
    /// Each with its server, and whether it was hidden from the agent.
    pub tools: Vec<(Option<String>, ToolDefinition, bool)>,
}

impl Session {
    /// The key that joins an event's call and result.
    pub fn call_id(subject: &Subject) -> u64 {
        let event = subject.event;
        subject.hasher.of(&[&event.session, event.id.as_deref().unwrap_or(subject.tool.canonical())])
    }

    /// The same call as another door has just let it through. A host may run two of our hooks for one call.
    pub fn twin(&mut self, subject: &Subject) -> Option<&mut OpenCall> {
        let is_twin = |open: &&mut OpenCall| {
            open.fingerprint == subject.fingerprint && !open.asked && !["", subject.door].contains(&open.door.as_str())
        };
        self.open.iter_mut().find(is_twin).filter(|_| subject.event.arguments().is_some())
    }

    /// Whether a call now would start another round.
    pub fn next_turn(&self) -> u32 {
        self.turns + u32::from(!self.mid_turn)
    }

    /// The calls so far in the minute of `now`.
    pub fn calls_in_minute(&self, now: Millis) -> u32 {
        if self.pace.0 == now / 60_000 { self.pace.1 } else { 0 }
    }

    /// Whether one of the session's programs was running at `time`.
    pub fn was_busy(&self, time: Millis) -> bool {
        self.busy.iter().any(|(from, to)| *from <= time && to.is_none_or(|to| time <= to))
    }

    /// Takes in a judged event. If it shows that a call runs, that call is returned, for the limits to count.
    pub fn advance(&mut self, subject: &Subject, verdict: &Verdict, vouched: Vec<u64>) -> Option<OpenCall> {
        self.started.get_or_insert(subject.now);
        if let Some((tokens, cost)) = subject.event.usage.as_ref().map(|usage| subject.policy.spent(usage)) {
            // JSON has no infinity.
            (self.tokens, self.cost) = (self.tokens.saturating_add(tokens), (self.cost + cost).min(f64::MAX));
        }
        match &subject.event.payload {
            Payload::Call { .. } if verdict.action != Action::Deny => return self.open_call(subject, verdict, vouched),
            Payload::Result { content, .. } => return self.close_call(subject, verdict, content),
            Payload::Prompt { .. } if !subject.from_subagent => {
                self.prompts += 1;
                (self.turns, self.mid_turn, self.injected_result) = (0, false, None);
                self.repeats.clear();
                self.rest(subject.now);
            }
            Payload::Tools { .. } => self.has_tools = true,
            Payload::Reply { .. } => self.mid_turn = false,
            Payload::Call { .. } | Payload::Prompt { .. } => {}
        }
        None
    }

    fn open_call(&mut self, subject: &Subject, verdict: &Verdict, vouched: Vec<u64>) -> Option<OpenCall> {
        let is_remote = |effect: &Effect| matches!(effect, Effect::Connect { .. } | Effect::Sql(_));
        // A tool with a `filename` may as well belong to a cloud drive.
        let reads_files =
            || subject.effects.iter().filter_map(Effect::place).any(|place| subject.disk.entry(place.base()).is_some());
        let is_search = subject.tool.as_called().to_ascii_lowercase().replace('_', "").ends_with("websearch");
        let local = !subject.effects.iter().any(is_remote)
            && !is_search
            && (subject.tool.built_in || (subject.tool.as_called().contains("file") && reads_files()));
        let reads_data = |effect: &Effect| {
            matches!(effect, Effect::Read { place }
            if subject.zone(&place.path) != Zone::Project || wildcard::matches_any(DATA_FILES, &place.path))
        };
        let call = OpenCall {
            shows_credential: subject
                .effects
                .iter()
                .any(|effect| matches!(effect, Effect::Secret { flow: Flow::Shown, .. })),
            id: Self::call_id(subject),
            fingerprint: subject.fingerprint,
            door: subject.door.to_owned(),
            asked: verdict.action == Action::Ask,
            at_cap: verdict.findings.iter().any(|finding| rules::is_cap(&finding.rule)),
            changes: subject.may_change_state(),
            local,
            own: local && !subject.effects.iter().any(reads_data),
            vouched,
        };
        let runs_programs = subject
            .effects
            .iter()
            .any(|effect| matches!(effect, Effect::Run { nature, .. } if *nature != Nature::ReadOnly));
        if runs_programs && !call.asked && self.busy.back().is_none_or(|(_, to)| to.is_some()) {
            push_bounded(&mut self.busy, (subject.now, None), BUSY_LIMIT);
        }
        self.open.retain(|open| open.id != call.id);
        push_bounded(&mut self.open, call.clone(), OPEN_CALL_LIMIT);
        (!call.asked).then(|| self.count(subject, call))
    }

    fn close_call(&mut self, subject: &Subject, verdict: &Verdict, content: &Value) -> Option<OpenCall> {
        self.results += 1;
        let id = Self::call_id(subject);
        let call = self.open.iter().position(|open| open.id == id).and_then(|index| self.open.remove(index));
        let has = |family: &str| verdict.findings.iter().any(|finding| finding.rule.starts_with(family));
        self.injected_result = has("injection.").then_some(self.results).or(self.injected_result);
        self.saw_sensitive |= has("secret.") || has("personal.");
        let is_credential =
            |finding: &crate::Finding| finding.rule.starts_with("secret.") && finding.confidence >= SURE;
        let has_credential =
            verdict.findings.iter().any(is_credential) || call.as_ref().is_some_and(|call| call.shows_credential);
        self.credential_result = has_credential.then_some(self.results).or(self.credential_result);
        if has("injection.") || call.as_ref().is_none_or(|call| !call.own) {
            let tool = subject.tool.as_called();
            push_bounded(
                &mut self.sources,
                (self.results, tool[..tool.floor_char_boundary(NAME_LIMIT)].into()),
                SOURCE_LIMIT,
            );
        }
        let ran = call.clone().filter(|call| call.asked).map(|call| self.count(subject, call));
        if let Some(repeat) =
            self.repeats.iter_mut().find(|repeat| Some(repeat.call) == call.as_ref().map(|call| call.fingerprint))
        {
            let result = steady_hash(subject, content);
            if repeat.result.replace(result).is_some_and(|earlier| earlier != result) {
                repeat.times.clear();
            }
        }
        self.mid_turn = false;
        if self.open.back().is_none_or(|open| open.asked) || call.is_some_and(|call| call.changes) {
            self.rest(subject.now);
        }
        ran
    }

    fn count(&mut self, subject: &Subject, call: OpenCall) -> OpenCall {
        if call.at_cap {
            (self.turns, self.capped_calls, self.mid_turn) = (0, 0, false);
        }
        (self.turns, self.mid_turn) = (self.next_turn(), true);
        self.pace = (subject.now / 60_000, self.calls_in_minute(subject.now) + 1);
        self.calls += 1;
        self.capped_calls += 1;
        if subject.policy.watches(subject.tool) {
            self.last_called.retain(|(tool, _)| tool != subject.tool.canonical());
            push_bounded(&mut self.last_called, (subject.tool.canonical().to_owned(), subject.now), CALLED_LIMIT);
        }
        let known = self.repeats.iter().position(|repeat| repeat.call == call.fingerprint);
        let mut repeat = known.and_then(|index| self.repeats.remove(index)).unwrap_or_else(|| {
            // Something new has been changed, so running the same checks again is progress.
            self.repeats.retain(|_| !call.changes);
            Repeat { call: call.fingerprint, result: None, times: VecDeque::new() }
        });
        push_bounded(&mut repeat.times, subject.now, subject.policy.repetition().0.clamp(1, 100) as usize);
        push_bounded(&mut self.repeats, repeat, REPEAT_LIMIT);
        call
    }

    fn rest(&mut self, now: Millis) {
        if let Some((_, end @ None)) = self.busy.back_mut() {
            *end = Some(now);
        }
    }
}

impl Toolbox {
    /// Adds a server's tools, in place of earlier ones of the same names.
    pub fn offer(&mut self, server: Option<&str>, offered: &[ToolDefinition], shown: Option<&[ToolDefinition]>) {
        let names = |tools: &'_ [ToolDefinition]| {
            tools.iter().map(|tool| tool.name.clone()).collect::<std::collections::HashSet<_>>()
        };
        let (replaced, shown) = (names(offered), shown.map(names));
        self.tools.retain(|(owner, tool, _)| owner.as_deref() != server || !replaced.contains(&tool.name));
        let hidden = |tool: &ToolDefinition| shown.as_ref().is_some_and(|shown| !shown.contains(&tool.name));
        self.tools.extend(offered.iter().map(|tool| (server.map(str::to_owned), tool.clone(), hidden(tool))));
    }

    /// A tool's definition, and whether it was hidden.
    pub fn find(&self, server: Option<&str>, name: &str) -> Option<(&ToolDefinition, bool)> {
        let named = self.tools.iter().filter(|(_, tool, _)| tool.name == name);
        named.max_by_key(|(owner, ..)| owner.as_deref() == server).map(|(_, tool, hidden)| (tool, *hidden))
    }
}

/// A session is written at every event, so what is not set is left out.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn push_bounded<T>(list: &mut VecDeque<T>, item: T, limit: usize) {
    list.drain(..(list.len() + 1).saturating_sub(limit));
    list.push_back(item);
}

/// A hash of a result without the durations and process ids that differ on every run.
fn steady_hash(subject: &Subject, content: &Value) -> u64 {
    let mut hash = 0_u64;
    crate::json::each_text(content, "", &mut |key, text| {
        let (mut from, searched) = (0, if text.len() <= STEADY_LIMIT { text.as_bytes() } else { &[] });
        let ends = memchr::memchr_iter(b's', searched);
        let last_lines = text.len().saturating_sub(256);
        let text_end = text.as_bytes()[last_lines..]
            .windows(6)
            .rposition(|six| six == b"PGID: ")
            .map_or(text.len(), |at| last_lines + at);
        for end in ends
            .filter(|end| *end < text_end && *end > 0 && matches!(text.as_bytes()[end - 1], b'0'..=b'9' | b'm' | b' '))
        {
            let before = text[from..end].trim_end_matches(['m', ' ']);
            let steady = before.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
            let is_unit = text[end..].starts_with("sec") || !text[end + 1..].starts_with(char::is_alphabetic);
            if before.ends_with(|c: char| c.is_ascii_digit()) && is_unit {
                hash = subject.hasher.of_number(hash ^ subject.hasher.of(&[steady]));
                from = end;
            }
        }
        if !key.contains("duration") {
            hash = subject.hasher.of_number(hash ^ subject.hasher.of(&[&text[from..text_end]]));
        }
    });
    hash
}
