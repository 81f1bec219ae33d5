//! Simple commands: assignments, then the alias, function, script or program that the first word names.

use std::rc::Rc;

use super::Machine;
use crate::effect::Unknown;
use crate::shell::syntax::{Part, Word, bare, name_length};
use crate::value::{HOLES, Value};
use crate::{path, programs, wildcard};

/// Builtins whose arguments are assignments, and so are not split.
const DECLARATIONS: [&str; 5] = ["export", "declare", "typeset", "local", "readonly"];

/// A wrapper copies each of its arguments several times.
const ARGUMENT_COST: usize = 320;

/// `name=value`, `name+=value` or `name[index]=value`.
struct Assignment<'w> {
    name: &'w str,
    appends: bool,
    index: Option<Word>,
    value: Word,
}

impl<'w> Assignment<'w> {
    fn parse(word: &'w Word) -> Option<Self> {
        let Some(Part::Bare(first)) = word.first() else { return None };
        let (name, rest) = first.split_at(Some(name_length(first)).filter(|length| *length > 0)?);
        let indexed = rest.starts_with('[');
        if !(indexed || rest.starts_with('=') || rest.starts_with("+=")) {
            return None;
        }
        let (at, before, after) = word.iter().enumerate().find_map(|(at, part)| match part {
            Part::Bare(text) => text.split_once('=').map(|(before, after)| (at, before, after)),
            _ => None,
        })?;
        if indexed && !before.trim_end_matches('+').ends_with(']') {
            return None;
        }
        let start = (!after.is_empty()).then(|| Part::Bare(after.to_owned()));
        let value = start.into_iter().chain(word[at + 1..].iter().cloned()).collect();
        let index = indexed.then(|| word[..at].iter().cloned().chain([Part::Bare(before.to_owned())]).collect());
        Some(Self { name, appends: before.ends_with('+'), index, value })
    }
}

impl Machine<'_> {
    pub(super) fn simple(&mut self, words: &[Word], input: &Value) -> Value {
        let assignments: Vec<Assignment> = words.iter().map_while(Assignment::parse).collect();
        let words = &words[assignments.len()..];
        let declares = words.first().and_then(bare).is_some_and(|name| DECLARATIONS.contains(&name));
        let arguments = if declares { self.declaration(words) } else { self.fields(words) };
        let outer = (!arguments.is_empty() && !assignments.is_empty()).then(|| Rc::clone(&self.scope.variables));
        assignments.iter().for_each(|assignment| self.perform(assignment));
        if outer.is_some() {
            assignments.iter().for_each(|assignment| self.variable_mut(assignment.name).exported = true);
        }
        let standing = if input.text.is_empty() { self.standing_input() } else { None };
        let output = self.invoke(&arguments, standing.as_ref().unwrap_or(input));
        for name in assignments.iter().map(|assignment| assignment.name) {
            let variables = Rc::make_mut(&mut self.scope.variables);
            match outer.as_ref().map(|outer| outer.get(name)) {
                Some(Some(variable)) => drop(variables.insert(name.to_owned(), variable.clone())),
                Some(None) => drop(variables.remove(name)),
                None => {}
            }
        }
        output
    }

    /// Expands the arguments of `export` and its kind. Arrays are assigned here, as no argument can hold one.
    fn declaration(&mut self, words: &[Word]) -> Vec<Value> {
        let mut arguments = Vec::new();
        for word in words {
            match Assignment::parse(word) {
                Some(array) if matches!(array.value.as_slice(), [Part::Array(_)]) => self.perform(&array),
                Some(_) if !crate::shell::braces::has_braces(word) => arguments.push(self.text(word)),
                _ => arguments.extend(self.fields(std::slice::from_ref(word))),
            }
        }
        arguments
    }

    fn perform(&mut self, assignment: &Assignment) {
        let Assignment { name, appends, index, value } = assignment;
        if let Some(index) = index {
            let index = self.text(index);
            self.compute(&index);
        }
        let mut items = if *appends || index.is_some() { self.lookup(name).unwrap_or_default() } else { Vec::new() };
        self.spend(items.iter().map(|item| item.text.len() + 32).sum());
        match value.as_slice() {
            [Part::Array(words)] => items.extend(self.fields(words)),
            // The position is not followed, so a later `${name[0]}` is as unknown as any other item.
            _ if index.is_some() && !items.is_empty() => {
                items.insert(0, Value::unknown());
                items.push(self.text(value));
            }
            _ => {
                items.push(self.text(value));
                let value = if items.len() == 1 { items.pop().unwrap_or_default() } else { Value::join(&items, "") };
                return self.assign(name, value);
            }
        }
        self.assign_all(name, items, true);
    }

    fn invoke(&mut self, arguments: &[Value], input: &Value) -> Value {
        let Some(name) = arguments.first() else { return Value::default() };
        let mut output = Value::default();
        if let Some(mut text) = self.scope.aliases.get(&name.text).cloned() {
            text.text.push_str(" \"$@\"");
            output = self.isolated(|machine| {
                Rc::make_mut(&mut machine.scope.aliases).remove(&name.text);
                machine.scope.arguments = arguments.into();
                machine.evaluate(&text, input)
            });
        }
        if let Some(function) = self.scope.functions.get(&name.text).cloned() {
            output.push(&self.call(&name.text, &function.body, arguments, input));
            if function.certain || programs::find(&name.text).is_none() {
                return output;
            }
        }
        output.push(&self.run(arguments, input));
        output
    }

    /// Runs a program with its arguments and returns what it prints.
    pub fn run(&mut self, arguments: &[Value], input: &Value) -> Value {
        let Some(name) = arguments.first() else { return Value::default() };
        self.descend(|machine| {
            machine.spend(arguments.iter().map(|argument| argument.text.len() + ARGUMENT_COST).sum());
            let base = name.text.rsplit(['/', '\\']).next().unwrap_or_default();
            if machine.runs_foreign_code(name) {
                machine.show(input);
            } else if base.contains(HOLES)
                || (name.pattern && base.contains(wildcard::WILDCARDS) && !name.text.contains('/'))
            {
                machine.unknown(Unknown::Command, &Value::join(arguments, " ").text);
            }
            match name.text.contains('/') {
                true => machine.run_path(arguments, base, input),
                false => programs::run(machine, base, arguments, input),
            }
        })
    }

    fn run_path(&mut self, arguments: &[Value], base: &str, input: &Value) -> Value {
        let Some(place) = arguments.first().and_then(|name| self.locate(name, true)) else {
            return programs::run(self, base, arguments, input);
        };
        let content = self.content(&place);
        if let Some(output) = self.run_executable(&content, arguments, input) {
            return output;
        }
        // A link, a copy or a pattern runs the program behind it, whatever it is called.
        let behind = match content.taint.file.as_deref() {
            Some(file) => Some(file.to_owned()),
            None => place.on_disk(self.context.disk).into_iter().flatten().next(),
        };
        let real = behind.as_deref().map(path::file_name).filter(|_| programs::find(base).is_none());
        programs::run(
            self,
            real.filter(|real| programs::find(real).is_some() || base.contains(wildcard::WILDCARDS)).unwrap_or(base),
            arguments,
            input,
        )
    }
}
