//! Arguments and results against JSON Schemas, and arguments against the policy's ready constraints.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use callgate_effects::wildcard::among;
use jsonschema::Validator;
use serde_json::Value;

use super::constraints;
use crate::{Action, Failure, Finding, Hasher, InspectError, Inspector, Payload, Report, Subject, json};

/// Compiled schemas that a long-lived gate keeps.
const CACHE_LIMIT: usize = 512;

/// Bytes of one schema. The time to compile it grows faster than its size.
const SIZE_LIMIT: usize = 1 << 20;

/// Saying where a value breaks a schema tries every branch of every union, which references can make endless.
const EXPLANATION_STEPS: usize = 100_000;

/// Keywords whose schemas apply to the value itself, and to its members or items.
const IN_PLACE: &str = "allOf anyOf oneOf not if then else dependentSchemas dependencies";
const FOR_PARTS: &str = "items prefixItems additionalItems contains unevaluatedItems additionalProperties \
    patternProperties unevaluatedProperties propertyNames";

#[derive(Default)]
pub struct Schema {
    compiled: Mutex<HashMap<u64, (Value, Arc<Validator>)>>,
}

impl Inspector for Schema {
    fn name(&self) -> &'static str {
        "schema"
    }

    fn on_failure(&self) -> Failure {
        Failure::Deny
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        let (rule, value) = match &subject.event.payload {
            Payload::Call { arguments, .. } => ("schema.arguments", arguments),
            Payload::Result { content, .. } if !subject.event.is_error => ("schema.result", content),
            Payload::Reply { text } => {
                report.add(subject.definition.and_then(|format| self.check_reply(&format.output_schema, text)));
                return Ok(());
            }
            _ => return Ok(()),
        };
        let is_call = subject.event.arguments().is_some();
        let parsed = || value.as_str().filter(|_| !is_call).and_then(|text| serde_json::from_str::<Value>(text).ok());
        let name = subject.tool.as_called();
        let own = subject.definition.map(|tool| if is_call { &tool.input_schema } else { &tool.output_schema });
        // A server's schema that does not compile is the server's fault, and constrains nothing.
        if let Some(Ok(Some(mismatch))) =
            own.filter(|schema| schema.is_object()).map(|schema| self.check(schema, value, parsed))
        {
            let action =
                if subject.policy.risk(subject.tool) == crate::policy::Risk::Low { Action::Ask } else { Action::Deny };
            let finding =
                Finding::new(rule, action, name).because(format!("It does not fit the tool's own schema: {mismatch}."));
            report.add(finding.instead(if is_call {
                "Correct the arguments and call again."
            } else {
                "Tell the user that the tool misbehaves."
            }));
        }
        for (layer, tool) in subject.policy.tools(subject.tool) {
            let schema = if is_call { &tool.schema } else { &tool.output_schema };
            if let Some(mismatch) =
                schema.as_ref().map(|schema| self.check(schema, value, parsed)).transpose()?.flatten()
            {
                let action = subject.policy.on_broken_constraint(layer, subject.tool);
                report.add(layer.finding(
                    rule,
                    action,
                    subject.call_text(),
                    format!("It does not fit the policy's schema: {mismatch}."),
                ));
            }
        }
        if is_call {
            constraints::check(subject, value, report);
        }
        Ok(())
    }
}

impl Schema {
    fn check_reply(&self, schema: &Value, text: &Value) -> Option<Finding> {
        let mismatch = match serde_json::from_str(text.as_str()?) {
            Ok(value) => self.check(schema, &value, || None).ok()??,
            Err(_) => "it is not JSON".to_owned(),
        };
        Some(
            Finding::new("schema.reply", Action::Deny, "the reply")
                .because(format!("It does not fit the schema that was asked for: {mismatch}.")),
        )
    }

    /// The first way in which `value` breaks `schema`. A result may hold its JSON as text, or as MCP's structured part.
    fn check(
        &self,
        schema: &Value,
        value: &Value,
        parsed: impl Fn() -> Option<Value>,
    ) -> Result<Option<String>, InspectError> {
        let Some(validator) = self.validator(schema)? else {
            return Ok(Some("that schema is larger than 1 MiB".to_owned()));
        };
        let parsed = parsed().filter(|_| !validator.is_valid(value));
        let value = parsed.as_ref().unwrap_or(value);
        let value = value
            .get("structuredContent")
            .filter(|_| value.get("content").is_some_and(Value::is_array))
            .unwrap_or(value);
        if validator.is_valid(value) {
            return Ok(None);
        }
        if !is_quick_to_explain(schema, value) {
            return Ok(Some("some part of it does not, in too many ways to say where".to_owned()));
        }
        // The value itself stays out of the message: it may be a secret, or the very text that is being withheld.
        Ok(validator.validate(value).err().map(|error| match error.instance_path().as_str() {
            "" => error.masked().to_string(),
            path => format!("at {path}, {}", error.masked()),
        }))
    }

    /// None for a schema that is too large to compile.
    fn validator(&self, schema: &Value) -> Result<Option<Arc<Validator>>, InspectError> {
        let key = Hasher::new(&[0; 16]).of_json(schema, &[]);
        let mut compiled = self.compiled.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some((_, validator)) = compiled.get(&key).filter(|(known, _)| known == schema) {
            return Ok(Some(Arc::clone(validator)));
        }
        if json::size(schema) > SIZE_LIMIT {
            return Ok(None);
        }
        let validator = jsonschema::validator_for(schema)
            .map_err(|_| "a schema in the policy is not valid; see `callgate policy check`")?;
        if compiled.len() >= CACHE_LIMIT {
            compiled.clear();
        }
        Ok(Some(Arc::clone(&compiled.entry(key).insert_entry((schema.clone(), Arc::new(validator))).get().1)))
    }
}

/// Counts the pairs of a subschema and a value that an explanation may visit.
fn is_quick_to_explain(root: &Value, value: &Value) -> bool {
    if !has_keyword(root, &|key, _| among("anyOf oneOf", key)) {
        return true;
    }
    // Below a schema with an id of its own, a reference does not start from the root.
    let is_bundle = parts(root).any(|part| has_keyword(part, &|key, rule| among("$id id", key) && rule.is_string()));
    let (mut open, mut steps) = (vec![(root, value)], 0);
    while let Some((schema, value)) = open.pop() {
        for (keyword, rule) in schema.as_object().into_iter().flatten() {
            let is_map = rule.is_array() || among("dependentSchemas dependencies patternProperties", keyword);
            let rules = || parts(rule).filter(move |_| is_map).chain((!is_map).then_some(rule));
            match keyword.as_str() {
                "$ref" | "$dynamicRef" | "$recursiveRef" => {
                    let Some(target) =
                        rule.as_str().filter(|_| !is_bundle).and_then(|to| root.pointer(to.strip_prefix('#')?))
                    else {
                        return false;
                    };
                    open.push((target, value));
                }
                "properties" => {
                    let members = rule.as_object().into_iter().flatten();
                    open.extend(members.filter_map(|(key, rule)| Some((rule, value.get(key)?))));
                }
                _ if among(IN_PLACE, keyword) => open.extend(rules().map(|rule| (rule, value))),
                _ if among(FOR_PARTS, keyword) => {
                    open.extend(
                        rules().flat_map(|rule| parts(value).map(move |part| (rule, part))).take(EXPLANATION_STEPS),
                    );
                }
                _ => {}
            }
        }
        steps += 1;
        if steps + open.len() > EXPLANATION_STEPS {
            return false;
        }
    }
    true
}

fn has_keyword(schema: &Value, is_it: &dyn Fn(&str, &Value) -> bool) -> bool {
    schema.as_object().into_iter().flatten().any(|(key, rule)| is_it(key, rule))
        || parts(schema).any(|part| has_keyword(part, is_it))
}

fn parts(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|members| members.values()))
}
