//! Parameter expansion: `$name` and the operators of `${…}`.

use super::Machine;
use crate::shell::escapes::unescape;
use crate::shell::syntax::Parameter;
use crate::value::Value;
use crate::wildcard;

/// Longest value that a pattern operator is worked out for; each costs more than linear time.
const PATTERN_LIMIT: usize = 512;

/// A slice this short shows that a token is set without giving it away.
const HARMLESS_SLICE: usize = 10;

impl Machine<'_> {
    /// The values of a parameter: several for `$@` and arrays, none if it is unset.
    pub(super) fn parameter(&mut self, parameter: &Parameter) -> Vec<Value> {
        let index = parameter.index.as_ref().map(|index| self.text(index));
        let operand = self.text(&parameter.operand);
        let name = match parameter.prefix {
            Some(b'#') => return vec!["1".into()],
            Some(_) => self.environment(&parameter.name).text,
            None => parameter.name.clone(),
        };
        if name.contains('[') {
            self.compute(&name.as_str().into());
        }
        let known = self.items(&name, index.as_ref());
        let set = known
            .as_ref()
            .map(|items| items.iter().any(|item| !(parameter.operator.starts_with(':') && item.text.is_empty())));
        let lists = name == "@" || index.is_some_and(|index| index.text == "@");
        let mut values = known.unwrap_or_else(|| vec![self.environment(&name)]);
        match parameter.operator {
            // A variable of the environment is the user's own setting, so the default stands in for it.
            ":-" | "-" | ":=" | "=" if set != Some(true) => {
                let mut default = operand;
                values.iter().for_each(|value| default.taint.merge(&value.taint));
                if default.text.is_empty() && set.is_none() {
                    default = default.transformed();
                }
                if parameter.operator.ends_with('=') {
                    self.assign(&name, default.clone());
                }
                values = vec![default];
            }
            ":+" | "+" => values = vec![if set == Some(false) { Value::default() } else { operand }],
            ":" if lists => {
                self.compute(&operand);
                let start = operand.text.split(':').next().and_then(|start| start.trim().parse::<usize>().ok());
                values.drain(..start.unwrap_or(0).saturating_sub(usize::from(name == "@")).min(values.len()));
            }
            "@" if operand.text == "P" => values = values.iter().map(|value| self.expand_again(value)).collect(),
            "" if operand.text.is_empty() => {}
            ":-" | "-" | ":=" | "=" | ":?" | "?" => {}
            operator => {
                if operator == ":" {
                    self.compute(&operand);
                }
                self.spend(values.iter().map(|value| value.text.len().min(PATTERN_LIMIT).pow(2)).sum());
                values = values.iter().map(|value| apply(operator, value, &operand)).collect();
            }
        }
        if values.is_empty() && !lists { vec![Value::default()] } else { values }
    }

    fn items(&mut self, name: &str, index: Option<&Value>) -> Option<Vec<Value>> {
        let arguments = &self.scope.arguments;
        let items = match name {
            "@" => return Some(arguments.iter().skip(1).cloned().collect()),
            "*" => return Some(vec![Value::join(arguments.iter().skip(1), " ")]),
            "$" | "!" | "#" | "?" => return Some(vec!["4242".into()]),
            _ => match name.parse::<usize>() {
                Ok(position) => return Some(arguments.get(position).cloned().into_iter().collect()),
                Err(_) => self.lookup(name)?,
            },
        };
        let Some(index) = index else { return Some(items.into_iter().take(1).collect()) };
        self.compute(index);
        Some(match (index.text.as_str(), index.text.parse::<usize>()) {
            ("@", _) => items,
            ("*", _) => vec![Value::join(&items, " ")],
            (_, Ok(position)) if position < items.len() => items.into_iter().skip(position).take(1).collect(),
            _ if items.len() == 1 => items,
            _ => vec![Value::join(&items, "").transformed()],
        })
    }
}

fn apply(operator: &str, value: &Value, operand: &Value) -> Value {
    let (text, pattern) = (value.text.as_str(), operand.text.as_str());
    if operator == ":" {
        return slice(value, pattern);
    }
    if text.len() > PATTERN_LIMIT || pattern.len() > PATTERN_LIMIT || !operand.is_known() {
        return value.transformed();
    }
    let cuts: Vec<usize> = text.char_indices().map(|(cut, _)| cut).chain([text.len()]).collect();
    let mut prefixes = cuts.iter().filter(|cut| wildcard::matches(pattern, &text[..**cut])).map(|cut| &text[*cut..]);
    let mut suffixes = cuts.iter().filter(|cut| wildcard::matches(pattern, &text[**cut..])).map(|cut| &text[..*cut]);
    let (from, to) = pattern.split_once('/').unwrap_or((pattern, ""));
    let plain = !from.is_empty() && !from.contains(wildcard::WILDCARDS) && !from.starts_with(['#', '%']);
    let changed = match operator {
        "#" => prefixes.next().unwrap_or(text).to_owned(),
        "##" => prefixes.next_back().unwrap_or(text).to_owned(),
        "%" => suffixes.next_back().unwrap_or(text).to_owned(),
        "%%" => suffixes.next().unwrap_or(text).to_owned(),
        "/" if plain => text.replacen(from, to, 1),
        "//" if plain => text.replace(from, to),
        "^^" => text.to_uppercase(),
        ",," => text.to_lowercase(),
        "@" if pattern == "E" => unescape(text),
        _ => return value.transformed(),
    };
    value.with_text(changed)
}

fn slice(value: &Value, range: &str) -> Value {
    let (start, length) = range.split_once(':').unwrap_or((range, ""));
    let length = if length.is_empty() { Ok(usize::MAX) } else { length.trim().parse() };
    let (Ok(start), Ok(length)) = (start.trim().parse::<isize>(), length) else { return value.transformed() };
    let (skip, length) = match start {
        0.. => (start.unsigned_abs(), length),
        _ => (value.text.chars().count().saturating_sub(start.unsigned_abs()), length.min(start.unsigned_abs())),
    };
    match value.known() {
        Some(text) => value.with_text(text.chars().skip(skip).take(length).collect::<String>()),
        None if length <= HARMLESS_SLICE => Value::unknown(),
        None => value.transformed(),
    }
}
