//! One policy file in its place among the others.

use std::borrow::Cow;

use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions};
use sha2::{Digest, Sha256};

use super::error::PolicyError;
use super::file::{Content, Permissions, PolicyFile, ToolPolicy};
use super::sandbox::Sandbox;
use super::values::List;
use crate::{Action, Finding, ToolName};

/// Largest policy file.
pub const SIZE_LIMIT: usize = 1 << 20;

/// The names of the presets.
pub const PRESETS: [&str; 3] = ["standard", "strict", "readonly"];

/// Who wrote a layer, which decides what it may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Authority {
    /// An administrator. Later layers can only tighten what it says.
    Managed,
    /// The user, or a project whose file the user has trusted. A later one takes the place of an earlier one.
    User,
    /// A project. It can only tighten, and none of its words reach the model.
    Untrusted,
}

/// A parsed policy file.
#[derive(Debug)]
pub struct Layer {
    /// Where it came from.
    pub name: String,
    /// Who wrote it.
    pub authority: Authority,
    /// What it says, less what its authority does not allow.
    pub file: PolicyFile,
    /// The SHA-256 of its bytes.
    pub digest: [u8; 32],
}

/// YAML would take such a comment for a part of the next item in a list. Blanks keep every position as it is.
fn without_json_comments(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    let options = CollectOptions { comments: CommentCollectionStrategy::AsTokens, tokens: true };
    // Every hook reads the policy, and most have no comment to parse it twice for.
    let may_have_comments = text.trim_start().starts_with(['{', '/']) && (text.contains("//") || text.contains("/*"));
    let parsed = may_have_comments.then(|| jsonc_parser::parse_to_ast(text, &options, &ParseOptions::default()));
    let tokens = parsed.and_then(|parsed| parsed.ok()?.tokens).into_iter().flatten();
    let (mut blanked, mut end) = (String::new(), 0);
    for comment in tokens.filter(|one| matches!(one.token, Token::CommentLine(_) | Token::CommentBlock(_))) {
        blanked += &text[end..comment.range.start];
        end = comment.range.end;
        blanked += &text[comment.range.start..end].replace(|c| c != '\n', " ");
    }
    if end == 0 { text.into() } else { (blanked + &text[end..]).into() }
}

impl Layer {
    /// Parses YAML or JSON.
    pub fn parse(name: &str, text: &str, authority: Authority) -> Result<Self, PolicyError> {
        let checked = match text.len() {
            ..=SIZE_LIMIT => serde_saphyr::from_str::<Option<PolicyFile>>(&without_json_comments(text))
                .map_err(|error| PolicyError::from_yaml(name, text, &error)),
            _ => Err(PolicyError::new(name, "a policy file may hold 1 MiB at most")),
        };
        match (checked, authority) {
            (Ok(file), Authority::Untrusted) => {
                Ok(Self::new(name, tightening(file.unwrap_or_default()), authority, text))
            }
            (Ok(file), _) => match file.iter().flat_map(|file| &file.notify).find_map(super::Notify::fault) {
                Some(fault) => Err(PolicyError::at(name, text, "notify", fault.to_owned())),
                None => Ok(Self::new(name, file.unwrap_or_default(), authority, text)),
            },
            // The message would quote the file.
            (Err(error), Authority::Untrusted) => Err(PolicyError {
                message: "this project's policy is not valid; `callgate policy check` says why".to_owned(),
                ..error
            }),
            (Err(error), _) => Err(error),
        }
    }

    /// A layer that says `file`, and is identified by the text that this came from.
    pub fn new(name: &str, file: PolicyFile, authority: Authority, source: &str) -> Self {
        Self { name: name.to_owned(), authority, file, digest: Sha256::digest(source).into() }
    }

    /// The other files that it builds on.
    pub fn bases(&self) -> impl Iterator<Item = &str> {
        self.file.extends.iter().map(String::as_str).filter(|base| !PRESETS.contains(base))
    }

    /// Whether it names `preset`, if it names any.
    pub(super) fn extends(&self, preset: &str) -> Option<bool> {
        let mut presets = self.file.extends.iter().filter(|base| PRESETS.contains(&base.as_str())).peekable();
        presets.peek().is_some().then(|| presets.any(|named| named == preset))
    }

    /// The entries under `tools` that match a tool.
    pub fn tools<'l>(&'l self, tool: &'l ToolName) -> impl Iterator<Item = (&'l String, &'l ToolPolicy)> {
        self.file.tools.iter().filter(|(pattern, _)| tool.matches(pattern))
    }

    /// The action that it gives a tool by name. Among entries under `tools`, the most specific glob counts.
    pub fn tool_action(&self, tool: &ToolName) -> Option<Action> {
        let Permissions { allow, ask, deny, .. } = &self.file.permissions;
        let lists = [(deny, Action::Deny), (ask, Action::Ask), (allow, Action::Allow)];
        let listed = lists.into_iter().find(|(list, _)| tool.matches_any(list)).map(|(_, action)| action);
        let entries = self
            .tools(tool)
            .filter_map(|(pattern, entry)| Some(((!pattern.contains('*'), pattern.len()), entry.action?)));
        listed.max(entries.max().map(|(_, action)| action))
    }

    /// A finding that this layer's settings cause. An untrusted layer's reasons could quote its own text.
    pub fn finding(
        &self,
        rule: impl Into<Cow<'static, str>>,
        action: Action,
        target: impl Into<String>,
        reason: impl Into<Cow<'static, str>>,
    ) -> Finding {
        let finding =
            Finding::new(rule, action, target).instead("Stay within the policy, or ask the user to change it.");
        match self.authority {
            Authority::Untrusted => finding.because("The project's .callgate.yaml does not allow this."),
            Authority::Managed | Authority::User => finding.because(reason),
        }
    }
}

/// Keeps the keys that can only tighten. A key that is added to the format stays out until it is listed here.
fn tightening(file: PolicyFile) -> PolicyFile {
    let tools = file.tools.into_iter().map(|(pattern, tool)| {
        let source = tool.source.filter(|source| *source == super::Source::Untrusted);
        (pattern, ToolPolicy { effects: Default::default(), targets: List::default(), source, ..tool })
    });
    let rules = file.rules.into_iter().enumerate().map(|(index, rule)| super::UserRule {
        id: format!("project.rule-{}", index + 1),
        reason: None,
        remedy: None,
        ..rule
    });
    let Content { personal, max_prompt, max_result, injection, results, prompts, .. } = file.content;
    PolicyFile {
        extends: List(file.extends.0.into_iter().filter(|base| PRESETS.contains(&base.as_str())).collect()),
        mode: file.mode,
        permissions: Permissions { first_party: List::default(), ..file.permissions },
        tools: tools.collect(),
        rules: rules.collect(),
        domains: file.domains,
        limits: file.limits,
        max_tokens: file.max_tokens,
        max_cost: file.max_cost,
        max_turns: file.max_turns,
        max_tool_calls: file.max_tool_calls,
        content: Content { personal, max_prompt, max_result, injection, results, prompts, ..Content::default() },
        sandbox: file.sandbox.map(|Sandbox { hide, limits, .. }| Sandbox { hide, limits, ..Sandbox::default() }),
        tests: file.tests,
        ..PolicyFile::default()
    }
}
