//! CEL conditions.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::parser::{Expression, PrattParser};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::nearest;
use super::shortcut;
use crate::Subject;

const VARIABLES: [&str; 5] = ["args", "tool", "effects", "identity", "session"];

/// Nesting in one condition.
const DEPTH_LIMIT: u16 = 32;

/// A chain of operators nests too, which the parser does not count, and a long one would overflow the stack.
const OPERATOR_LIMIT: usize = 500;

/// Building the standard library costs as much as a whole decision, so it waits for a condition that needs it.
static LIBRARY: LazyLock<Arc<cel::Env>> = LazyLock::new(|| Arc::new(cel::Env::stdlib()));

/// A condition in the Common Expression Language.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Condition {
    /// As it was written.
    pub source: String,
    expression: Expression,
}

/// The variables of one call, converted only if a condition needs the full interpreter.
pub struct Facts<'a> {
    subject: &'a Subject<'a>,
    context: OnceCell<cel::Context<'static, 'static>>,
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        if operators(&source) > OPERATOR_LIMIT {
            return Err(format!("the condition has more than {OPERATOR_LIMIT} operators; use `in [...]` for a list"));
        }
        let parser = PrattParser::new().max_recursion_depth(DEPTH_LIMIT).max_expression_node_count(2000);
        let expression = parser.parse(&source).map_err(|errors| match errors.errors.first() {
            Some(error) => format!("the condition does not parse at character {}: {}", error.pos.1, error.msg),
            None => "the condition does not parse".to_owned(),
        })?;
        Ok(Self { source, expression })
    }
}

/// Never fewer than there are: from the first escape, comment or triple quote on, those in strings count too.
fn operators(mut source: &str) -> usize {
    let count = |code: &str| {
        code.matches(['+', '-', '*', '/', '%', '?', '.', '[', '<', '>', '=']).count() + code.matches("in").count()
    };
    let mut total = 0;
    while let Some((code, rest)) = source.find(['"', '\'']).map(|quote| source.split_at(quote))
        && let Some((text, after)) = rest[1..].split_once(&rest[..1])
        && !(code.contains("//") || text.contains(['\\', '\n']) || after.starts_with(&rest[..1]))
    {
        (total, source) = (total + count(code), after);
    }
    total + count(source)
}

impl Condition {
    /// Whether it holds, or why that cannot be said.
    pub fn holds(&self, facts: &Facts) -> Result<bool, String> {
        let arguments = facts.subject.event.arguments().unwrap_or(&Value::Null);
        shortcut::holds(&self.expression, arguments).map_or_else(|| self.interpret(facts.context()), Ok)
    }

    fn interpret(&self, context: &cel::Context) -> Result<bool, String> {
        match context.resolve(&self.expression) {
            Ok(cel::Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("it gives neither true nor false".to_owned()),
            Err(error) => Err(error.to_string().chars().take(200).collect()),
        }
    }

    /// Its value, if that depends on no call.
    pub(super) fn constant(&self) -> Option<bool> {
        self.interpret(&cel::Context::with_env(Arc::clone(&LIBRARY))).ok()
    }

    /// A complaint about a variable that does not exist.
    pub(super) fn unknown_variable(&self) -> Option<String> {
        let references = self.expression.references();
        // The variable of a macro such as `exists(x, …)` is listed like any other.
        let is_bound =
            |name: &str| name.starts_with(['@', '_']) || self.source.replace(' ', "").contains(&format!("({name},"));
        let is_type = |name: &str| {
            ["int", "uint", "double", "bool", "string", "bytes", "list", "map", "type", "null_type"].contains(&name)
        };
        let name = references
            .variables()
            .into_iter()
            .find(|name| !VARIABLES.contains(name) && !is_bound(name) && !is_type(name))?;
        Some(format!("the condition uses `{name}`, which does not exist{}", nearest(name, VARIABLES.into_iter())))
    }
}

impl<'a> Facts<'a> {
    /// The facts about a call.
    pub fn new(subject: &'a Subject<'a>) -> Self {
        Self { subject, context: OnceCell::new() }
    }

    fn context(&self) -> &cel::Context<'static, 'static> {
        self.context.get_or_init(|| {
            let Subject { event, session, policy, .. } = self.subject;
            let [agent, user, role] =
                [event.agent.as_deref(), event.user.as_deref(), policy.role_name(event)].map(Option::unwrap_or_default);
            let state = json!({
                "id": event.session,
                "project": self.subject.project.unwrap_or_default(),
                "calls": session.calls,
                "turns": session.turns,
                "prompts": session.prompts,
                "subagent": self.subject.from_subagent,
                "saw_injection": session.injected_result.is_some(),
                "saw_credential": session.credential_result.is_some(),
            });
            let values = [
                event.arguments().unwrap_or(&Value::Null),
                &self.subject.tool.as_called().into(),
                &serde_json::to_value(self.subject.effects).unwrap_or_default(),
                &json!({ "agent": agent, "user": user, "role": role }),
                &state,
            ];
            let mut context = cel::Context::with_env(Arc::clone(&LIBRARY));
            VARIABLES
                .into_iter()
                .zip(values)
                .for_each(|(name, value)| context.add_variable_from_value(name, convert(value)));
            context
        })
    }
}

/// The crate's own conversion makes positive integers unsigned, on which `n + 1` fails.
fn convert(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(truth) => cel::Value::Bool(*truth),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)), cel::Value::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(convert).collect::<Vec<_>>().into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), convert(field))).collect::<HashMap<_, _>>().into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_agrees_with_the_interpreter_wherever_it_answers() {
        let fields = ["args.a", "args.b.c", "args.missing"];
        let literals = ["5", "-1", "5.0", "2.5", "'ab'", "''", "true"];
        let operators = ["==", "!=", "<", "<=", ">", ">="];
        let mut sources: Vec<String> = Vec::new();
        for (field, literal) in fields.iter().flat_map(|field| literals.map(|literal| (field, literal))) {
            sources.extend(operators.map(|operator| format!("{field} {operator} {literal}")));
            sources.extend(["startsWith", "endsWith", "contains"].map(|method| format!("{field}.{method}({literal})")));
            sources.push(format!("{field} in [{literal}, 'x']"));
            sources.push(format!("has({field}) && !({field} == {literal}) || args.a == 5"));
        }
        let mut answered = 0;
        for value in
            [json!(5), json!(2.5), json!(u64::MAX), json!("ab"), json!("5"), json!(true), json!(null), json!([5])]
        {
            let arguments = json!({ "a": value, "b": { "c": value } });
            let mut context = cel::Context::with_env(Arc::clone(&LIBRARY));
            context.add_variable_from_value("args", convert(&arguments));
            for condition in sources.iter().map(|source| Condition::try_from(source.clone()).unwrap()) {
                if let Some(quick) = shortcut::holds(&condition.expression, &arguments) {
                    assert_eq!(condition.interpret(&context), Ok(quick), "{} on {arguments}", condition.source);
                    answered += 1;
                }
            }
        }
        assert!(answered > 200, "{answered}");
    }
}
