//! The interface between the gate and whatever judges events.

use callgate_effects::{Disk, Effect, ToolDefinition};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::ledger::Ledger;
use crate::marks::{Mark, Marks};
use crate::rules::Rule;
use crate::session::{OpenCall, Session};
use crate::{Action, Event, Finding, Hasher, Millis, Policy, Surroundings, ToolName, Verdict, Zone};

/// Why an inspector could not do its job.
pub type InspectError = Box<dyn std::error::Error + Send + Sync>;

/// Judges events. It can add findings, and can neither remove nor lower anyone else's.
pub trait Inspector: Send + Sync {
    /// Its name in findings and in the policy's `inspectors`.
    fn name(&self) -> &'static str;

    /// When it runs.
    fn stage(&self) -> Stage {
        Stage::Pure
    }

    /// Whether it runs where the policy does not switch it on or off.
    fn enabled(&self, _policy: &Policy) -> bool {
        true
    }

    /// What follows from an error or a panic in it, where the policy does not say.
    fn on_failure(&self) -> Failure {
        Failure::Ask
    }

    /// Looks at one event.
    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError>;

    /// A long part of its work that needs nothing from the other inspectors, and is done while they run.
    #[doc(hidden)]
    fn study<'s>(&self, _subject: &Subject<'s>) -> Option<Study<'s>> {
        None
    }
}

/// Work for another thread.
pub type Study<'s> = Box<dyn FnOnce() -> Studied + Send + 's>;

/// What the reading of a result gives.
#[derive(Debug, Default, Clone)]
pub struct Studied {
    pub(crate) marks: Vec<(u64, Mark)>,
    /// The keys of its fields' whole values, where they are wanted.
    pub(crate) values: Vec<u64>,
}

/// The steps of a decision, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Works from the event and the session alone.
    Pure,
    /// May use the network. It holds no lock, and is skipped for an event that is already denied.
    Slow,
    /// Runs inside the store's transaction, so that what it counts is exact.
    Ledger,
}

/// What follows when an inspector fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Failure {
    /// It drops out, and that is recorded.
    Advisory,
    /// A person is asked.
    Ask,
    /// The event is denied.
    Deny,
}

/// An event with everything that is known about it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The event.
    pub event: &'a Event,
    /// The door that it came through.
    pub door: &'a str,
    /// The names of its tool.
    pub tool: &'a ToolName,
    /// The tool's definition, if the session was told one.
    pub definition: Option<&'a ToolDefinition>,
    /// The tool was taken out of the list that the agent was offered.
    pub hidden: bool,
    /// What a call does.
    pub effects: &'a [Effect],
    /// For a call, a hash of its tool, arguments and folder.
    pub fingerprint: u64,
    /// For a result, the call that it answers.
    pub call: Option<&'a OpenCall>,
    /// The policy in force.
    pub policy: &'a Policy,
    /// The session before this event.
    pub session: &'a Session,
    /// That session's id: the event's own, or for a subagent its oldest ancestor's.
    pub session_id: &'a str,
    /// The event comes from a subagent, whose prompt is not the user's word.
    pub from_subagent: bool,
    /// The project's root.
    pub project: Option<&'a str>,
    /// What the session remembers of paths and values.
    pub marks: &'a dyn Marks,
    /// Hashes under the session's key.
    pub hasher: Hasher,
    /// The kill switch and the counters. Only [`Stage::Ledger`] sees them filled in.
    pub ledger: &'a Ledger,
    /// The machine.
    pub surroundings: &'a Surroundings,
    /// Its file system.
    pub disk: &'a dyn Disk,
    /// The time of the event.
    pub now: Millis,
}

/// What the inspectors have found so far.
#[derive(Debug, Default, Clone)]
pub struct Report {
    pub(crate) verdict: Verdict,
    marks: Vec<(u64, Mark)>,
    vouched: Vec<u64>,
    /// The passages of a result that were flagged, for provenance to take as orders.
    pub(crate) injections: Vec<String>,
    /// What came of the study of the inspector that is running.
    pub(crate) studied: Option<Studied>,
}

impl Subject<'_> {
    /// The zone of a path in this session.
    pub fn zone(&self, path: &str) -> Zone {
        self.surroundings.zone(path, self.project)
    }

    /// Whether the call may change state.
    pub fn may_change_state(&self) -> bool {
        self.effects.iter().any(Effect::may_change_state)
    }

    /// The number that this result will have in its session, as a mark's note holds it.
    pub fn result_number(&self) -> u16 {
        (self.session.results % u32::from(u16::MAX) + 1) as u16
    }

    /// Whether a result comes from this machine: a project file, or a local program's output.
    pub fn is_local_result(&self) -> bool {
        self.call.map_or_else(
            || matches!(self.tool.canonical(), "Read" | "Grep" | "Glob" | "Edit" | "Write" | "Bash"),
            |call| call.local,
        )
    }

    /// The call in short, as the target of a finding that is about all of it. A `…` shows where it was cut.
    pub fn call_text(&self) -> String {
        const LIMIT: usize = 200;
        let arguments = self.event.arguments().unwrap_or(&Value::Null);
        let masked = crate::json::for_log(arguments, self.policy.scanner(), LIMIT);
        let text = match masked["command"].as_str().filter(|_| self.tool.canonical() == "Bash") {
            Some(command) => command.to_owned(),
            None => format!("{} {masked}", self.tool.as_called()),
        };
        crate::json::shortened(&text, LIMIT).into_owned()
    }

    /// The finding that a built-in rule makes of `target` under the policy. A rule that the preset leaves off and no
    /// override mentions makes none.
    pub fn finding(&self, rule: &'static Rule, target: impl ToString) -> Option<Finding> {
        if !self.policy.may_object(rule) {
            return None;
        }
        let target = target.to_string();
        let action = self.policy.action(rule, &target);
        Some(Finding::new(rule.id, action, target).because(rule.reason).instead(rule.remedy))
    }
}

impl Report {
    /// Findings of one rule that are kept when more would not change the action.
    const FINDINGS_PER_RULE: usize = 50;

    /// The findings so far.
    pub fn findings(&self) -> &[Finding] {
        &self.verdict.findings
    }

    /// The strictest action so far.
    pub fn action(&self) -> Action {
        self.verdict.action
    }

    /// Adds a finding, if there is one.
    pub fn add(&mut self, finding: impl Into<Option<Finding>>) {
        let Some(mut finding) = finding.into() else { return };
        let mut alike =
            self.verdict.findings.iter().filter(|known| known.rule == finding.rule && known.action >= finding.action);
        // A grant for the targets shown must not cover those left out, so one more finding stands for them all.
        if alike.clone().count() >= Self::FINDINGS_PER_RULE {
            finding.target = "…".to_owned();
        }
        if !alike.any(|known| known.target == finding.target) {
            self.verdict.action = self.verdict.action.max(finding.action);
            self.verdict.findings.push(Finding { grant: None, ..finding });
        }
    }

    /// The content as earlier inspectors have changed it, if they have.
    pub fn content(&self) -> Option<&Value> {
        self.verdict.content.as_ref()
    }

    /// Changes the content of a prompt, result or reply.
    pub fn replace_content(&mut self, content: Value) {
        self.verdict.content = Some(content);
    }

    /// Adds a warning for the model to read beside the content.
    pub fn notify(&mut self, notice: &str) {
        let text = self.verdict.notice.get_or_insert_default();
        if !text.contains(notice) {
            text.extend([if text.is_empty() { "" } else { "\n" }, notice]);
        }
    }

    /// Takes a tool out of the list that the agent is offered.
    pub fn hide_tool(&mut self, offered: &[ToolDefinition], name: &str) {
        self.verdict.tools.get_or_insert_with(|| offered.to_vec()).retain(|tool| tool.name != name);
    }

    /// Has the session remember something about a hashed value.
    pub fn remember(&mut self, key: u64, mark: Mark) {
        self.marks.push((key, mark));
    }

    pub(crate) fn remember_all(&mut self, mut marks: Vec<(u64, Mark)>) {
        if self.marks.is_empty() { self.marks = marks } else { self.marks.append(&mut marks) }
    }

    /// Ties a hashed value to this call. If a person is asked and lets the call run, the value counts as theirs; and
    /// the call's result cannot lend it trust by echoing it.
    pub fn vouch(&mut self, key: u64) {
        self.vouched.push(key);
    }

    /// The verdict, what the session is to remember, and what letting the call run vouches for.
    pub fn finish(self) -> (Verdict, Vec<(u64, Mark)>, Vec<u64>) {
        (self.verdict, self.marks, self.vouched)
    }
}
