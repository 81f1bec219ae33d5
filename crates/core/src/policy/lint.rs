//! Mistakes that leave a policy valid and useless.

use super::error::{PolicyError, nearest};
use super::layer::Layer;
use crate::{Action, ToolName};

/// What is suspect in a layer whose source is `text`. `inspectors` are the names that its switches may use.
pub fn lint(layer: &Layer, text: &str, inspectors: &[&str]) -> Vec<PolicyError> {
    let file = &layer.file;
    let mut problems = Vec::new();
    let mut note = |needle: &str, message: String| problems.push(PolicyError::at(&layer.name, text, needle, message));
    for (index, rule) in file.rules.iter().enumerate() {
        let is_shut_out = |tool: &String| {
            let tool = ToolName::new(tool, None);
            layer.tool_action(&tool) == Some(Action::Deny)
                || file
                    .permissions
                    .only
                    .as_ref()
                    .is_some_and(|only| !tool.matches_any(only) && !tool.as_called().contains('*'))
        };
        let never = match () {
            () if rule.when.as_ref().is_some_and(|when| when.constant() == Some(false)) => {
                Some("its condition is always false")
            }
            () if rule.after.as_ref().is_some_and(|after| after.tool.iter().all(is_shut_out)) => {
                Some("the tool that it waits for is denied")
            }
            () if !rule.tool.is_empty() && rule.tool.iter().all(is_shut_out) => Some("its tool is denied anyway"),
            () if rule.action == Action::Allow => {
                Some("`allow` lowers no other finding; use `overrides` or `permissions.allow`")
            }
            () => None,
        };
        if let Some(why) = never {
            note(&rule.id, format!("rule `{}` can never take effect: {why}", rule.id));
        }
        if let Some((when, complaint)) = rule.when.as_ref().and_then(|when| Some((when, when.unknown_variable()?))) {
            note(when.source.lines().next().unwrap_or_default(), complaint);
        }
        if file.rules[..index].iter().any(|earlier| earlier.id == rule.id) {
            note(&rule.id, format!("two rules are called `{}`", rule.id));
        }
    }
    for (name, tool) in &file.tools {
        for error in [&tool.schema, &tool.output_schema]
            .into_iter()
            .flatten()
            .filter_map(|schema| jsonschema::validator_for(schema).err())
        {
            note(name, format!("a schema of `{name}` is not valid: {error}"));
        }
    }
    let domains = file.tools.values().map(|tool| &tool.domains).chain(file.roles.values().map(|role| &role.domains));
    for domain in domains
        .chain([&file.domains])
        .flatten()
        .flat_map(|domains| domains.iter())
        .filter(|domain| domain.contains('/'))
    {
        note(domain, format!("`{domain}` can never match: write the host alone, such as `api.example.com`"));
    }
    if file.limits.iter().any(|limit| limit.rate.is_none() && limit.quota.is_none()) {
        note("limits", "a limit needs a `rate` or a `quota`".to_owned());
    }
    for name in file.inspectors.keys().filter(|name| !inspectors.contains(&name.as_str())) {
        note(name, format!("no built-in inspector is called `{name}`{}", nearest(name, inspectors.iter().copied())));
    }
    problems
}
