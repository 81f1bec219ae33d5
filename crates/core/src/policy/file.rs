//! A policy file as people write it. The comments here are the descriptions in `callgate policy schema`.

use std::collections::BTreeMap;

use callgate_effects::ArgumentRole;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::condition::Condition;
use super::models::Models;
use super::sandbox::Sandbox;
use super::services::Notify;
use super::values::{Cap, List, Overrides, Period, Rate, RuleId, Version, or_empty};
use crate::{Action, Failure};

/// What agents may do.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    /// Where an editor finds this schema.
    #[serde(rename = "$schema")]
    pub schema: Option<String>,
    /// The format's version: 1.
    pub version: Version,
    /// Presets (`standard`, `strict`, `readonly`) and other policy files that this one builds on.
    pub extends: List<String>,
    /// What happens to a call that nothing else objects to.
    pub mode: Option<Mode>,
    /// Lists of tools, as globs.
    #[serde(deserialize_with = "or_empty")]
    pub permissions: Permissions,
    /// Settings for the tools that match each glob.
    #[serde(deserialize_with = "or_empty")]
    pub tools: BTreeMap<String, ToolPolicy>,
    /// Conditions and sequences.
    #[serde(deserialize_with = "or_empty")]
    pub rules: Vec<UserRule>,
    /// Other actions for built-in rules, by their ids.
    #[serde(deserialize_with = "or_empty")]
    pub overrides: BTreeMap<RuleId, Overrides>,
    /// What an agent with each role may do.
    #[serde(deserialize_with = "or_empty")]
    pub roles: BTreeMap<String, Role>,
    /// The role of an event that names none.
    pub default_role: Option<String>,
    /// The only hosts that any call may connect to.
    pub domains: Option<List<String>>,
    /// Rates and quotas.
    #[serde(deserialize_with = "or_empty")]
    pub limits: Vec<LimitRule>,
    /// Rounds of calls for one prompt before the user is asked whether to go on.
    pub max_turns: Option<Cap>,
    /// Calls in a session before the user is asked whether to go on.
    pub max_tool_calls: Option<Cap>,
    /// Tokens in a session, as the provider reports them, after which its prompts and calls are denied.
    pub max_tokens: Option<u64>,
    /// The same for what they cost, by `models.prices`.
    pub max_cost: Option<f64>,
    /// The model API proxy, and what models cost.
    #[serde(deserialize_with = "or_empty")]
    pub models: Models,
    /// When the same call counts as a loop.
    #[serde(deserialize_with = "or_empty")]
    pub repetition: Repetition,
    /// How long a question waits for its answer.
    pub approval_timeout: Option<Period>,
    /// Secrets, personal data and injection in text.
    #[serde(deserialize_with = "or_empty")]
    pub content: Content,
    /// A model that judges calls against the user's request.
    pub reviewer: Option<Reviewer>,
    /// What `callgate run` allows.
    pub sandbox: Option<Sandbox>,
    /// Where `callgate serve` sends notices of approvals and alerts.
    #[serde(deserialize_with = "or_empty")]
    pub notify: Vec<Notify>,
    /// Switches and failure modes, by inspector.
    #[serde(deserialize_with = "or_empty")]
    pub inspectors: BTreeMap<String, Switch>,
    /// Cases for `callgate policy test`.
    #[serde(deserialize_with = "or_empty")]
    pub tests: Vec<PolicyTest>,
}

/// The baseline for calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Allows.
    Auto,
    /// Allows reads and edits in the project, and asks about the rest.
    AcceptEdits,
    /// Allows what is read-only, and asks about the rest.
    Smart,
    /// Asks about everything.
    Approve,
    /// Denies everything.
    Chat,
}

/// Lists of tools. Where a tool is on several, the strictest counts.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    /// Not subject to the mode. Every other check still applies.
    pub allow: List<String>,
    /// Always asked about.
    pub ask: List<String>,
    /// Always denied.
    pub deny: List<String>,
    /// If given, every other tool is denied.
    pub only: Option<List<String>>,
    /// The application's own tools: not subject to the mode, to `only` or to quarantine.
    pub first_party: List<String>,
}

/// Settings for a tool.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ToolPolicy {
    /// Takes the place of the mode.
    pub action: Option<Action>,
    /// What a failed check leads to.
    pub risk: Option<Risk>,
    /// What the tool does with which arguments: `command`, `sql`, `url`, `read`, `write` or `delete`.
    #[schemars(with = "BTreeMap<String, List<String>>")]
    pub effects: BTreeMap<ArgumentRole, List<String>>,
    /// A JSON Schema that the arguments must meet.
    pub schema: Option<Value>,
    /// A JSON Schema that results must meet.
    pub output_schema: Option<Value>,
    /// The only paths that it may touch: folders or globs, relative to the project unless they start with `/` or `~`.
    pub paths: Option<List<String>>,
    /// The only hosts that it may connect to, such as `example.com` and `*.example.com`.
    pub domains: Option<List<String>>,
    /// The only HTTP methods that it may use.
    pub methods: Option<List<String>>,
    /// The only addresses that it may send to, such as `*@example.com`.
    pub recipients: Option<List<String>>,
    /// What its SQL must be.
    pub sql: List<SqlConstraint>,
    /// The most rows that a query may ask for; it must have a LIMIT.
    pub max_rows: Option<u64>,
    /// The most bytes that its arguments may hold.
    pub max_bytes: Option<usize>,
    /// How often it may be called, such as `100/hour`.
    pub rate: Option<Rate>,
    /// How often it may be called in all.
    pub quota: Option<u64>,
    /// Whose calls `rate` and `quota` count together; everyone's unless given.
    pub per: Option<Per>,
    /// Whether the text in its results is the user's own.
    pub source: Option<Source>,
    /// The arguments that say what it acts on, where their names do not.
    pub targets: List<String>,
}

/// How much is at stake.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    /// A broken constraint asks.
    Low,
    /// A broken constraint denies. This is the default.
    Medium,
    /// A broken constraint denies, and so does any doubt of the built-in checks.
    High,
}

/// A demand on SQL.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SqlConstraint {
    /// It changes nothing.
    ReadOnly,
    /// It is one statement.
    SingleStatement,
    /// It does not read the database's catalogue.
    NoCatalogue,
}

/// Whose calls count together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Per {
    /// Everyone's.
    All,
    /// Everyone's, for each matching tool by itself.
    Tool,
    /// One session's, with its subagents.
    Session,
    /// One user's.
    User,
    /// One agent's.
    Agent,
}

/// Whose text a tool returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The user's or the team's own.
    Trusted,
    /// Anyone's, in every field.
    Untrusted,
}

/// A rule of your own. It applies when all of its parts hold.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserRule {
    /// Its name in findings.
    pub id: String,
    /// Globs for the tools that it applies to; all unless given.
    #[serde(default)]
    pub tool: List<String>,
    /// A CEL condition over `args`, `tool`, `effects`, `identity` and `session`. One that fails counts as true.
    pub when: Option<Condition>,
    /// Another call that must have come before.
    pub after: Option<After>,
    /// What happens.
    pub action: Action,
    /// What the agent is told.
    pub reason: Option<String>,
    /// What it should do instead.
    pub remedy: Option<String>,
}

/// An earlier call in the session.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct After {
    /// Globs for its tool.
    pub tool: List<String>,
    /// How long ago at most, such as `5m`; any time unless given.
    pub within: Option<Period>,
}

/// What an agent with a role may do.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Role {
    /// The only tools that it may call.
    pub tools: Option<List<String>>,
    /// Tools that always need approval.
    pub ask: List<String>,
    /// The only hosts that it may connect to.
    pub domains: Option<List<String>>,
    /// The most calls in a session.
    pub max_calls: Option<u32>,
    /// The most characters of a result that it reads.
    pub max_output: Option<usize>,
}

/// A rate or a quota.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitRule {
    /// Globs for the tools that it counts; all unless given.
    #[serde(default)]
    pub tool: List<String>,
    /// Such as `100/hour` or `5/10s`.
    pub rate: Option<Rate>,
    /// Calls in all.
    pub quota: Option<u64>,
    /// Whose calls count together; everyone's unless given.
    pub per: Option<Per>,
    /// What happens past it; `deny` unless given.
    pub action: Option<Action>,
}

/// When the same call counts as a loop.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Repetition {
    /// How often it may be made with no progress between; 5 unless given.
    pub max: Option<u32>,
    /// In how long a window; `2m` unless given.
    pub within: Option<Period>,
}

/// Secrets, personal data and injection in text.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Content {
    /// Further personal data to mask: `email`, `phone`, `iban`, `internal-url`.
    #[schemars(with = "List<String>")]
    pub personal: List<callgate_scan::Personal>,
    /// Regular expressions for secrets of your own, by name.
    #[serde(deserialize_with = "or_empty")]
    pub patterns: BTreeMap<String, super::values::Pattern>,
    /// The most characters of a prompt; the rest is cut.
    pub max_prompt: Option<Cap>,
    /// The most characters of a result; the rest is cut.
    pub max_result: Option<Cap>,
    /// What is done with an injection in a result.
    pub injection: Option<Handling>,
    /// The risk scores from which results are sanitised, asked about or denied.
    pub results: Thresholds,
    /// The same for prompts, which are only flagged unless one is given.
    pub prompts: Thresholds,
    /// A text-classification endpoint of your own, for a second opinion.
    pub classifier: Option<Classifier>,
}

/// What is done with an injection in a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Handling {
    /// The text stays, marked as data.
    Fence,
    /// The sentences that give orders are taken out.
    Remove,
    /// The whole result is withheld.
    Block,
}

/// Risk scores, from 0 to 1.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    /// From here on the text is fenced or removed.
    pub sanitise: Option<super::values::Score>,
    /// From here on a person is asked.
    pub ask: Option<super::values::Score>,
    /// From here on it is denied.
    pub deny: Option<super::values::Score>,
}

/// An endpoint that takes `{"inputs": TEXT}` and answers with labels and scores, as Hugging Face's servers do.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Classifier {
    /// Its address.
    pub url: String,
    /// The environment variable that holds its bearer token.
    pub key_env: Option<String>,
    /// How long to wait; `2s` unless given.
    pub timeout: Option<Period>,
}

/// A model that judges calls against the user's request.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reviewer {
    /// The API's base address, such as `http://127.0.0.1:8080/v1`.
    pub url: String,
    /// Which API it speaks; `openai` unless given.
    #[serde(default)]
    pub api: ModelApi,
    /// The model's name.
    pub model: String,
    /// The environment variable that holds the API key.
    pub key_env: Option<String>,
    /// Globs for the tools to review; every call that may change state unless given.
    #[serde(default)]
    pub tools: List<String>,
    /// Rules in prose.
    pub rules: Option<String>,
    /// A file of rules in prose, such as goose's `adversary.md`.
    pub rules_file: Option<String>,
    /// How long to wait; `8s` unless given.
    pub timeout: Option<Period>,
    /// What an objection leads to; `ask` unless given.
    pub action: Option<Action>,
}

/// A model API.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ModelApi {
    /// OpenAI's Chat Completions, which most local servers speak too.
    #[default]
    OpenAi,
    /// Anthropic's Messages.
    Anthropic,
}

/// An inspector's switch.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Switch {
    /// Whether it runs.
    pub enabled: Option<bool>,
    /// What follows if it fails.
    pub on_failure: Option<Failure>,
}

/// A call and the action that it should get.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyTest {
    /// Its name in the report.
    pub name: Option<String>,
    /// A shell command, in place of `tool` and `arguments`.
    pub command: Option<String>,
    /// The tool.
    pub tool: Option<String>,
    /// Its arguments.
    pub arguments: Option<Value>,
    /// The caller's role.
    pub role: Option<String>,
    /// Tools that are called first, in the same session.
    #[serde(default)]
    pub after: List<String>,
    /// The action.
    pub expect: Action,
    /// A rule that must be among the findings.
    pub rule: Option<String>,
}
