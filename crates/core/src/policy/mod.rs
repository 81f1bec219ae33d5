//! The policy in force: layers of files, and the questions that inspectors ask of them.
//!
//! Lists (rules, limits, constraints) apply from every layer, so a layer can only add to them. For a single setting
//! the last trusted layer that states it counts, and then no managed or untrusted layer's statement may be undercut.

mod condition;
mod error;
mod file;
mod layer;
mod lint;
mod models;
mod sandbox;
mod services;
mod shortcut;
mod values;

use std::cmp::Reverse;
use std::sync::Arc;

use callgate_effects::{ArgumentRole, wildcard};
use callgate_scan::{Personal, Scanner};
pub use condition::{Condition, Facts};
pub use error::{PolicyError, nearest};
pub use file::*;
pub use layer::{Authority, Layer, PRESETS, SIZE_LIMIT};
pub use lint::lint;
pub use models::{Models, Price, Upstream};
pub use sandbox::{Limits, Sandbox, Size};
pub use services::*;
use sha2::{Digest, Sha256};
pub use values::{Cap, List, Period, Rate, Score, covers_host};

use crate::rules::Rule;
pub use crate::surroundings::PROJECT_POLICY;
use crate::{Action, Event, Failure, Finding, Millis, ToolName};

const STRICT_TURNS: Cap = Cap(40);
const STRICT_CALLS: Cap = Cap(200);
const STRICT_RESULT: Cap = Cap(50_000);

/// Every layer, from the managed one to the project's.
#[derive(Debug)]
pub struct Policy {
    layers: Vec<Arc<Layer>>,
    home: String,
    strict: bool,
    readonly: bool,
    scanner: Scanner,
    hash: String,
}

/// A rate or quota as it applies to one call.
#[derive(Debug, Clone)]
pub struct Limit {
    /// Names its counter: the same for the calls that count together.
    pub key: String,
    /// The rate.
    pub rate: Option<Rate>,
    /// The quota.
    pub quota: Option<u64>,
    /// What happens past it.
    pub action: Action,
}

impl Policy {
    /// Combines layers; `home` is what `~` means in them. With none, this is the preset `standard`.
    pub fn new(layers: Vec<Arc<Layer>>, home: &str) -> Result<Self, PolicyError> {
        let digest = layers.iter().fold(Sha256::new_with_prefix(env!("CARGO_PKG_VERSION")), |digest, layer| {
            digest.chain_update([layer.authority as u8]).chain_update(layer.digest)
        });
        let hash = hex::encode(&digest.finalize()[..8]);
        let mut policy =
            Self { layers, home: home.to_owned(), strict: false, readonly: false, scanner: Scanner::default(), hash };
        policy.strict = policy.setting(false, |layer| layer.extends("strict"));
        policy.readonly = policy.setting(false, |layer| layer.extends("readonly"));
        let by_preset = [Personal::Email, Personal::Phone, Personal::InternalUrl].into_iter().filter(|_| policy.strict);
        let named = policy.layers.iter().flat_map(|layer| layer.file.content.personal.iter().copied());
        let mut scanner = Scanner::default().with_personal(by_preset.chain(named));
        for layer in &policy.layers {
            for (name, pattern) in &layer.file.content.patterns {
                scanner =
                    scanner.with_pattern(name, &pattern.0).map_err(|error| PolicyError::new(&layer.name, error))?;
            }
        }
        Ok(Self { scanner, ..policy })
    }

    /// The layers, in order.
    pub fn layers(&self) -> &[Arc<Layer>] {
        &self.layers
    }

    /// Identifies the policy in the audit log.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// Finds what this policy counts as sensitive.
    pub fn scanner(&self) -> &Scanner {
        &self.scanner
    }

    /// Whether it starts from the preset `strict`.
    pub fn is_strict(&self) -> bool {
        self.strict
    }

    /// Whether everything that may change state is denied.
    pub fn is_readonly(&self) -> bool {
        self.readonly
    }

    /// The value of a setting whose greater values are stricter.
    pub fn setting<T: PartialOrd>(&self, default: T, stated: impl Fn(&Layer) -> Option<T>) -> T {
        let chosen = self.trusted().rev().find_map(&stated).unwrap_or(default);
        let floors =
            self.layers.iter().filter(|layer| layer.authority != Authority::User).filter_map(|layer| stated(layer));
        floors.fold(chosen, |strictest, floor| if floor > strictest { floor } else { strictest })
    }

    /// The layers that may loosen.
    pub fn trusted(&self) -> impl DoubleEndedIterator<Item = &Layer> {
        self.layers.iter().map(|layer| &**layer).filter(|layer| layer.authority != Authority::Untrusted)
    }

    /// Whether a built-in rule can object to anything.
    pub fn may_object(&self, rule: &Rule) -> bool {
        let is_overridden =
            |layer: &Arc<Layer>| layer.file.overrides.keys().any(|id| wildcard::matches(&id.0, rule.id));
        (if self.strict { rule.strict } else { rule.standard }) > Action::Allow || self.layers.iter().any(is_overridden)
    }

    /// What a built-in rule does about `target`.
    pub fn action(&self, rule: &Rule, target: &str) -> Action {
        // `strict` from an administrator or a project is a floor that the user's overrides cannot undercut.
        let by_preset = |layer: &Layer| {
            layer.extends("strict").filter(|strict| *strict && layer.authority != Authority::User).map(|_| rule.strict)
        };
        let default = if self.strict { rule.strict } else { rule.standard };
        let chosen = self.setting(default, |layer| self.overridden(layer, rule.id, target));
        let floors = self.layers.iter().filter(|layer| self.overridden(layer, rule.id, target).is_none());
        floors.filter_map(|layer| by_preset(layer)).fold(chosen, Action::max)
    }

    /// The action for a text finding such as `secret.jwt` on its way out.
    pub fn text_action(&self, id: &str, target: &str, default: Action) -> Action {
        self.setting(default, |layer| self.overridden(layer, id, target))
    }

    /// Overrides with targets come before those without, and longer ids before shorter ones.
    fn overridden(&self, layer: &Layer, id: &str, target: &str) -> Option<Action> {
        let covers = |pattern: &String| match pattern.strip_prefix("~/") {
            Some(rest) => target
                .strip_prefix(&self.home)
                .and_then(|target| target.strip_prefix('/'))
                .is_some_and(|target| wildcard::matches(rest, target)),
            None => wildcard::matches(pattern, target),
        };
        let entries = layer.file.overrides.iter().filter(|(pattern, _)| wildcard::matches(&pattern.0, id));
        let scoped = entries.flat_map(|(pattern, overrides)| overrides.iter().map(move |one| (pattern, &one.0)));
        let applying = scoped.filter(|(_, one)| one.targets.is_empty() || one.targets.iter().any(covers));
        applying
            .map(|(pattern, one)| (!one.targets.is_empty(), pattern.0.len(), one.action))
            .max()
            .map(|(.., action)| action)
    }

    /// Whether an inspector runs.
    pub fn inspector_enabled(&self, name: &str, default: impl FnOnce() -> bool) -> bool {
        // An administrator's settings would mean nothing if a user could switch off the inspector that applies them.
        let managed = || self.layers.iter().filter(|layer| layer.authority == Authority::Managed);
        match managed().next() {
            Some(_)
                if managed()
                    .all(|layer| layer.file.inspectors.get(name).and_then(|switch| switch.enabled).is_none()) =>
            {
                default() || self.setting(false, |layer| layer.file.inspectors.get(name)?.enabled)
            }
            _ => self.setting(default(), |layer| layer.file.inspectors.get(name)?.enabled),
        }
    }

    /// What follows when an inspector fails.
    pub fn inspector_failure(&self, name: &str, default: Failure) -> Failure {
        self.setting(default, |layer| layer.file.inspectors.get(name)?.on_failure)
    }

    /// The entries under `tools` that match a tool, with their layers.
    pub fn tools<'p>(&'p self, tool: &'p ToolName) -> impl Iterator<Item = (&'p Layer, &'p ToolPolicy)> {
        self.layers.iter().flat_map(move |layer| layer.tools(tool).map(move |(_, entry)| (&**layer, entry)))
    }

    /// What the policy says a tool does with its arguments.
    pub fn declared_effects(&self, tool: &ToolName) -> Vec<(ArgumentRole, String)> {
        let declared = self.tools(tool).flat_map(|(_, entry)| &entry.effects);
        declared.flat_map(|(role, names)| names.iter().map(|name| (*role, name.clone()))).collect()
    }

    /// What a broken constraint of `layer` leads to for a tool. Only a layer itself can make its constraints ask.
    pub fn on_broken_constraint(&self, layer: &Layer, tool: &ToolName) -> Action {
        let own = layer.tools(tool).filter_map(|(_, entry)| entry.risk).max();
        if own == Some(Risk::Low) && self.risk(tool) != Risk::High { Action::Ask } else { Action::Deny }
    }

    /// A tool's risk level.
    pub fn risk(&self, tool: &ToolName) -> Risk {
        self.setting(Risk::Medium, |layer| layer.tools(tool).filter_map(|(_, entry)| entry.risk).max())
    }

    /// Whether a tool's results are the user's own words, where the policy says.
    pub fn source(&self, tool: &ToolName) -> Option<Source> {
        let stated = |layer: &Layer| layer.tools(tool).filter_map(|(_, entry)| entry.source).max();
        self.layers.iter().any(|layer| stated(layer).is_some()).then(|| self.setting(Source::Trusted, stated))
    }

    /// The name of an event's role.
    pub fn role_name<'p>(&'p self, event: &'p Event) -> Option<&'p str> {
        event.role.as_deref().or_else(|| self.trusted().find_map(|layer| layer.file.default_role.as_deref()))
    }

    /// Each layer's definition of an event's role.
    pub fn roles<'p>(&'p self, event: &'p Event) -> impl Iterator<Item = (&'p Layer, &'p Role)> {
        self.role_name(event)
            .into_iter()
            .flat_map(|name| self.trusted().filter_map(move |layer| Some((layer, layer.file.roles.get(name)?))))
    }

    /// Whether a sequence rule looks back at calls of a tool.
    pub fn watches(&self, tool: &ToolName) -> bool {
        let mut earlier = self.layers.iter().flat_map(|layer| &layer.file.rules).filter_map(|rule| rule.after.as_ref());
        earlier.any(|after| tool.matches_any(&after.tool))
    }

    /// The rates and quotas that a call counts against. `session` is the one that holds the event's state.
    pub fn limits(&self, event: &Event, tool: &ToolName, session: &str) -> Vec<Limit> {
        let mut limits = Vec::new();
        for layer in &self.layers {
            let by_tool = layer
                .tools(tool)
                .map(|(pattern, entry)| (std::slice::from_ref(pattern), entry.rate, entry.quota, entry.per, None));
            let listed =
                layer.file.limits.iter().filter(|limit| limit.tool.is_empty() || tool.matches_any(&limit.tool));
            let listed = listed.map(|limit| (&limit.tool[..], limit.rate, limit.quota, limit.per, limit.action));
            for (tools, rate, quota, per, action) in
                by_tool.chain(listed).filter(|(_, rate, quota, ..)| rate.is_some() || quota.is_some())
            {
                let whose = match per.unwrap_or(Per::All) {
                    Per::All => "",
                    Per::Tool => tool.canonical(),
                    Per::Session => session,
                    Per::User => event.user.as_deref().unwrap_or_default(),
                    Per::Agent => event.agent.as_deref().unwrap_or_default(),
                };
                let key = format!("{}\n{tools:?}\n{:?}\n{per:?}\n{whose}", layer.name, rate.map(|rate| rate.window.0));
                limits.push(Limit { key, rate, quota, action: action.unwrap_or(Action::Deny) });
            }
        }
        limits
    }

    /// The caps on rounds for one prompt and on calls.
    pub fn caps(&self) -> (Cap, Cap) {
        (self.cap(STRICT_TURNS, |file| file.max_turns), self.cap(STRICT_CALLS, |file| file.max_tool_calls))
    }

    /// The most characters of a result for this event's role.
    pub fn max_result(&self, event: &Event) -> usize {
        let by_role = self.roles(event).filter_map(|(_, role)| role.max_output);
        by_role.fold(self.cap(STRICT_RESULT, |file| file.content.max_result).0 as usize, usize::min)
    }

    /// The most characters of a prompt.
    pub fn max_prompt(&self) -> usize {
        self.cap(Cap::UNLIMITED, |file| file.content.max_prompt).0 as usize
    }

    fn cap(&self, strict: Cap, stated: impl Fn(&PolicyFile) -> Option<Cap>) -> Cap {
        let by_preset = |layer: &Layer| {
            layer.extends("strict").filter(|strict| *strict && layer.authority != Authority::User).map(|_| strict)
        };
        let default = if self.strict { strict } else { Cap::UNLIMITED };
        self.setting(Reverse(default), |layer| stated(&layer.file).or(by_preset(layer)).map(Reverse)).0
    }

    /// What is done with an injection in a result.
    pub fn handling(&self) -> Handling {
        let by_preset = |layer: &Layer| {
            layer
                .extends("strict")
                .filter(|strict| *strict && layer.authority != Authority::User)
                .map(|_| Handling::Remove)
        };
        let default = if self.strict { Handling::Remove } else { Handling::Fence };
        self.setting(default, |layer| layer.file.content.injection.or(by_preset(layer)))
    }

    /// The lowest risk score from which something is done, given its default.
    pub fn threshold(&self, default: f32, stated: impl Fn(&Content) -> Option<Score>) -> f32 {
        self.setting(Reverse(default), |layer| stated(&layer.file.content).map(|score| Reverse(score.0))).0
    }

    /// How often a call may be made with no progress, and in how long a window.
    pub fn repetition(&self) -> (u32, Millis) {
        let most = self.setting(Reverse(5), |layer| layer.file.repetition.max.map(Reverse)).0;
        (most, self.setting(Period(120_000), |layer| layer.file.repetition.within).0)
    }

    /// How long a question waits.
    pub fn approval_timeout(&self) -> Millis {
        self.setting(Reverse(Period(3_600_000)), |layer| layer.file.approval_timeout.map(Reverse)).0.0
    }

    /// The reviewer, and the layer that sets it up. An administrator's cannot be replaced.
    pub fn reviewer(&self) -> Option<(&Layer, &Reviewer)> {
        let configured = self.trusted().filter_map(|layer| Some((layer, layer.file.reviewer.as_ref()?)));
        configured.max_by_key(|(layer, _)| layer.authority == Authority::Managed)
    }

    /// Masks what a finding quotes, and gives it its id.
    pub fn label(&self, finding: &mut Finding) {
        if let std::borrow::Cow::Owned(masked) = self.scanner.for_log("", &finding.target) {
            finding.target = masked;
        }
        if let std::borrow::Cow::Owned(reason) = &finding.reason {
            finding.reason = self.scanner.for_log("", reason).into_owned().into();
        }
        let digest = Sha256::new_with_prefix(&*finding.rule).chain_update([0]).chain_update(&finding.target).finalize();
        finding.id = hex::encode(&digest[..4]);
    }
}
