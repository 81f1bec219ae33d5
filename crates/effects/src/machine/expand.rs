//! Word expansion: braces, tildes, substitutions and field splitting. File name patterns stay patterns.

use super::Machine;
use super::redirect::Channel;
use crate::shell::braces;
use crate::shell::parser::Parser;
use crate::shell::syntax::{Part, Word, name_length};
use crate::value::Value;
use crate::wildcard::WILDCARDS;

/// The arguments that words turn into.
#[derive(Default)]
struct Fields {
    done: Vec<Value>,
    current: Option<Value>,
    /// The characters that separate fields; `None` where the shell does not split.
    separators: Option<String>,
}

impl Fields {
    fn push(&mut self, value: Value) {
        match &mut self.current {
            Some(current) => current.push(&value),
            None => self.current = Some(value),
        }
    }

    fn push_unquoted(&mut self, mut value: Value) {
        let Some(separators) = self.separators.take() else { return self.push(value) };
        let text = std::mem::take(&mut value.text);
        value.pattern |= is_pattern(&text);
        for (index, piece) in text.split(|character| separators.contains(character)).enumerate() {
            if index > 0 {
                self.end();
            }
            if !piece.is_empty() {
                self.push(value.with_text(piece));
            }
        }
        self.separators = Some(separators);
    }

    fn end(&mut self) {
        self.done.extend(self.current.take());
    }
}

impl Machine<'_> {
    /// Expands the words of a command.
    pub(super) fn fields(&mut self, words: &[Word]) -> Vec<Value> {
        let splits = words
            .iter()
            .flatten()
            .any(|part| matches!(part, Part::Parameter { quoted: false, .. } | Part::Command { quoted: false, .. }));
        let separators = match splits {
            true => self.lookup("IFS").and_then(|values| values.into_iter().next()).map(|value| value.text),
            false => Some(String::new()),
        };
        let separators = Some(separators.unwrap_or_else(|| " \t\n".to_owned()));
        let mut fields = Fields { done: Vec::with_capacity(words.len()), current: None, separators };
        for word in words {
            let variants = braces::has_braces(word).then(|| {
                braces::expand(word).unwrap_or_else(|| {
                    self.give_up();
                    Vec::new()
                })
            });
            for word in variants.as_deref().unwrap_or(std::slice::from_ref(word)) {
                self.spend(64);
                self.expand(word, &mut fields);
                fields.end();
            }
        }
        fields.done
    }

    /// Expands a word into one value, as in an assignment.
    pub(super) fn text(&mut self, word: &[Part]) -> Value {
        let mut fields = Fields::default();
        self.expand(word, &mut fields);
        fields.end();
        match fields.done.len() {
            1 => fields.done.pop().unwrap_or_default(),
            _ => Value::join(&fields.done, " "),
        }
    }

    fn expand(&mut self, word: &[Part], fields: &mut Fields) {
        for (index, part) in word.iter().enumerate() {
            let (values, quoted) = match part {
                Part::Bare(text) => {
                    let mut value = if index == 0 { self.tilde(text) } else { text.into() };
                    value.pattern |= fields.separators.is_some() && is_pattern(text);
                    self.spend(text.len());
                    fields.push(value);
                    continue;
                }
                Part::Quoted(text) => {
                    self.spend(text.len());
                    fields.push(text.into());
                    continue;
                }
                Part::Parameter { parameter, quoted } => (self.parameter(parameter), *quoted),
                Part::Command { list, quoted } => {
                    let mut output = self.isolated(|machine| machine.list(list, &Value::default()));
                    output.text.truncate(output.text.trim_end_matches('\n').len());
                    (vec![output], *quoted)
                }
                Part::Arithmetic(expression) => {
                    let expression = self.text(expression);
                    self.compute(&expression);
                    // Whatever the number is, it names no other path and no other command.
                    (vec!["1".into()], true)
                }
                Part::Process { list, writes } => {
                    let input = if *writes { Value::local_output() } else { Value::default() };
                    let output = self.isolated(|machine| machine.list(list, &input));
                    let channel = if *writes { Channel::Process(list.clone()) } else { Channel::Text(output) };
                    (vec![format!("/dev/fd/{}", self.open(channel)).into()], true)
                }
                Part::Array(words) => (vec![Value::join(&self.fields(words), " ")], true),
            };
            for (index, value) in values.into_iter().enumerate() {
                if !self.spend(value.text.len() * if quoted { 1 } else { 16 } + 32) {
                    return;
                }
                if index > 0 {
                    fields.end();
                }
                if quoted { fields.push(value) } else { fields.push_unquoted(value) }
            }
        }
    }

    /// Expands `~` at the start of a word, or after the `=` of one that looks like an assignment.
    fn tilde(&mut self, text: &str) -> Value {
        let name = name_length(text);
        let start = if name > 0 && text[name..].starts_with("=~") { name + 1 } else { 0 };
        let Some(rest) = text[start..].strip_prefix('~') else { return text.into() };
        let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let home = match user {
            "" => self.environment("HOME"),
            "+" => self.environment("PWD"),
            "-" => self.environment("OLDPWD"),
            "root" => "/root".into(),
            _ if user == crate::path::file_name(self.home()) => self.home().into(),
            _ => format!("/home/{user}").into(),
        };
        home.with_text([&text[..start], &home.text, rest].concat())
    }

    /// Follows arithmetic. The shell expands an array index in it once more, also one that a variable holds.
    pub fn compute(&mut self, expression: &Value) {
        if let Some((_, index)) = expression.text.split_once('[').filter(|(_, index)| index.contains(['$', '`'])) {
            self.expand_again(&index.into());
        }
        let names = expression.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for name in names.filter(|name| name_length(name) > 0) {
            let Some(variable) = self.scope.variables.get(name).cloned() else { continue };
            // Hiding the variable ends a cycle such as `x=x`.
            self.isolated(|machine| {
                machine.assign_all(name, Vec::new(), false);
                for value in variable.values.iter() {
                    machine.descend(|machine| {
                        if machine.spend(value.text.len()) {
                            machine.compute(value);
                        }
                        Value::default()
                    });
                }
            });
        }
    }

    /// Expands text that has already been expanded once.
    pub(super) fn expand_again(&mut self, value: &Value) -> Value {
        match Parser::new(&value.text).expanding_text() {
            Ok(word) => self.descend(|machine| machine.text(&word)),
            Err(_) => value.transformed(),
        }
    }
}

fn is_pattern(text: &str) -> bool {
    text.contains(WILDCARDS) && text != "["
}
