//! Control flow: lists, pipelines, branches, loops and functions. Each returns what it prints.

use std::rc::Rc;

use super::Machine;
use super::scope::Function;
use crate::hazard::Hazard;
use crate::shell::syntax::{Chain, Command, Connector, Kind, List, Part, Pipeline, Word, bare};
use crate::value::Value;

/// Passes over a loop, so that what one pass assigns is seen by the next.
const LOOP_PASSES: usize = 3;

impl Machine<'_> {
    pub(super) fn list(&mut self, list: &List, input: &Value) -> Value {
        let mut output = Value::default();
        for chain in list {
            let printed = match chain.background {
                true => self.forked(|machine| machine.chain(chain, input)),
                false => self.chain(chain, input),
            };
            self.jobs += usize::from(chain.background);
            output.push(&printed);
        }
        output
    }

    fn chain(&mut self, chain: &Chain, input: &Value) -> Value {
        let mut settled = self.scope.other_folder.clone();
        let mut output = self.pipeline(&chain.first, input);
        let (mut skipped, mut failed_cd) = (Vec::new(), None);
        self.conditions += 1;
        for (connector, pipeline) in &chain.rest {
            // After `cd x &&` the shell is in x for the rest of the chain; `cd x ||` deals with the failure.
            if self.scope.other_folder != settled && self.scope.other_folder.is_some() {
                let other = self.scope.other_folder.take();
                failed_cd = other.filter(|_| *connector == Connector::And);
            }
            settled.clone_from(&self.scope.other_folder);
            if *connector == Connector::Or {
                failed_cd = None;
                skipped.drain(..).for_each(|scope| self.merge(&scope));
            }
            skipped.push(self.scope.clone());
            output.push(&self.pipeline(pipeline, input));
        }
        self.conditions -= 1;
        skipped.iter().for_each(|scope| self.merge(scope));
        self.scope.other_folder = self.scope.other_folder.take().or(failed_cd);
        output
    }

    fn pipeline(&mut self, pipeline: &Pipeline, input: &Value) -> Value {
        let Some((last, earlier)) = pipeline.split_last() else { return Value::default() };
        let mut stream: Option<Value> = None;
        for command in earlier {
            stream = Some(self.forked(|machine| machine.command(command, stream.as_ref().unwrap_or(input))));
        }
        let Some(stream) = stream else { return self.command(last, input) };
        // zsh, and bash with `lastpipe`, keep what the last stage assigns.
        let (output, assigned) = self.forked(|machine| (machine.command(last, &stream), machine.scope.clone()));
        self.merge(&assigned);
        output
    }

    fn forked<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.forks += 1;
        let result = self.isolated(work);
        self.forks -= 1;
        result
    }

    /// Runs a command once for each combination of the possible values of the variables it reads.
    fn command(&mut self, command: &Command, input: &Value) -> Value {
        self.descend(|machine| {
            let outer_picks = std::mem::take(&mut machine.picks);
            let before = machine.scope.ambiguous.then(|| machine.scope.clone());
            let mut output = machine.redirected(command, input);
            while let Some(before) = before.as_ref().filter(|_| machine.next_picks()) {
                let earlier = std::mem::replace(&mut machine.scope, before.clone());
                let printed = machine.descend(|machine| machine.redirected(command, input));
                machine.merge(&earlier);
                output.push(&printed);
                if machine.fuel == 0 {
                    break;
                }
            }
            machine.picks = outer_picks;
            machine.spend(output.text.len());
            output
        })
    }

    pub(super) fn unredirected(&mut self, kind: &Kind, input: &Value) -> Value {
        match kind {
            Kind::Simple(words) => self.simple(words, input),
            Kind::Group(list) => self.list(list, input),
            Kind::Subshell(list) => self.isolated(|machine| machine.list(list, input)),
            Kind::If(branches) => self.branches(branches.iter().map(|(test, body)| (Some(test), body)), input),
            Kind::Case { words, arms } => {
                words.iter().for_each(|word| drop(self.text(word)));
                self.branches(arms.iter().map(|body| (None, body)), input)
            }
            Kind::While { until, condition, body } => self.repeat(*until, condition, body, input),
            Kind::For { name, words, body } => self.iterate(name, words.as_deref(), body, input),
            Kind::Function { name, body } => {
                let function = Function { body: Rc::clone(body), certain: self.conditions == 0 };
                self.spend(self.scope.functions.len() * 64);
                Rc::make_mut(&mut self.scope.functions).insert(name.clone(), function);
                // The shell calls this one by itself.
                match name.starts_with("command_not_found_handle") {
                    true => self.call(name, body, &[name.into(), Value::unknown()], input),
                    false => Value::default(),
                }
            }
            Kind::Test(words) => {
                for word in words {
                    let value = self.text(word);
                    self.compute(&value);
                }
                Value::default()
            }
            Kind::Coprocess(command) => self.forked(|machine| machine.command(command, &Value::unknown())),
        }
    }

    fn branches<'l>(&mut self, branches: impl Iterator<Item = (Option<&'l List>, &'l List)>, input: &Value) -> Value {
        let (mut output, mut outcomes, mut exhaustive) = (Value::default(), Vec::new(), false);
        self.conditions += 1;
        for (condition, body) in branches {
            if let Some(condition) = condition {
                exhaustive = condition.is_empty();
                let settled = self.scope.other_folder.clone();
                output.push(&self.list(condition, input));
                self.scope.other_folder = settled;
            }
            let (printed, outcome) = self.isolated(|machine| (machine.list(body, input), machine.scope.clone()));
            output.push(&printed);
            outcomes.push(outcome);
        }
        self.conditions -= 1;
        if let Some(last) = outcomes.pop_if(|_| exhaustive) {
            self.scope = last;
        }
        for outcome in &outcomes {
            self.merge(outcome);
            if outcome.folder != self.scope.folder {
                self.scope.other_folder = Some(Rc::clone(&outcome.folder));
            }
        }
        output
    }

    fn repeat(&mut self, until: bool, condition: &List, body: &List, input: &Value) -> Value {
        let outer_leaves = std::mem::take(&mut self.leaves_loop);
        let mut output = Value::default();
        let mut piles_up = false;
        self.conditions += 1;
        for _ in 0..LOOP_PASSES {
            let before = self.scope.clone();
            output.push(&self.list(condition, input));
            let jobs = self.jobs;
            output.push(&self.list(body, input));
            piles_up = self.jobs > jobs || self.disowned;
            self.merge(&before);
            if self.scope.variables == before.variables && self.jobs == jobs {
                break;
            }
        }
        self.conditions -= 1;
        if piles_up && !self.leaves_loop && constant(condition) == Some(!until) {
            self.hazard(Hazard::UnboundedSpawn, "an endless loop that starts background jobs");
        }
        self.leaves_loop = outer_leaves;
        output
    }

    fn iterate(&mut self, name: &str, words: Option<&[Word]>, body: &List, input: &Value) -> Value {
        let items = match words {
            Some(words) => self.fields(words),
            None => self.scope.arguments.iter().skip(1).cloned().collect(),
        };
        let outer_leaves = std::mem::take(&mut self.leaves_loop);
        let mut output = Value::default();
        self.conditions += 1;
        for item in items {
            self.assign(name, item);
            let before = self.scope.clone();
            output.push(&self.list(body, input));
            self.merge(&before);
        }
        self.conditions -= 1;
        self.leaves_loop = outer_leaves;
        output
    }

    pub(super) fn call(&mut self, name: &str, body: &Command, arguments: &[Value], input: &Value) -> Value {
        let mut active = self.calls.iter().filter(|(called, _)| **called == *name);
        if active.next().is_some_and(|(_, forks)| self.forks > *forks) {
            self.hazard(Hazard::ForkBomb, name);
            return Value::default();
        }
        // A second entry shows what the function does with the arguments that it passes to itself.
        if active.next().is_some() {
            return Value::unknown();
        }
        let script = self.scope.arguments.first().cloned();
        let arguments = script.into_iter().chain(arguments.iter().skip(1).cloned()).collect();
        let outer_arguments = std::mem::replace(&mut self.scope.arguments, arguments);
        let outer = Rc::clone(&self.scope.variables);
        self.calls.push((name.into(), self.forks));
        self.assign_all(LOCALS, Vec::new(), true);
        let output = self.command(body, input);
        self.calls.pop();
        self.scope.arguments = outer_arguments;
        let locals = self.lookup(LOCALS).unwrap_or_default();
        let variables = Rc::make_mut(&mut self.scope.variables);
        for name in locals.iter().map(|local| local.text.as_str()).chain([LOCALS]) {
            match outer.get(name) {
                Some(variable) => variables.insert(name.to_owned(), variable.clone()),
                None => variables.remove(name),
            };
        }
        output
    }

    /// Makes a variable end with the running function.
    pub fn declare_local(&mut self, name: &str) {
        if let Some(mut locals) = self.lookup(LOCALS) {
            locals.push(name.into());
            self.spend(locals.len() * 64);
            self.assign_all(LOCALS, locals, true);
        }
    }
}

/// Holds the names of the running function's local variables; no script can spell this name.
const LOCALS: &str = " locals";

/// The outcome of a loop condition that never changes.
fn constant(condition: &List) -> Option<bool> {
    let Some(chain) = condition.last() else { return Some(true) };
    match &chain.first.last().filter(|_| chain.rest.is_empty())?.kind {
        Kind::Simple(words) => match crate::path::file_name(bare(words.first()?)?) {
            "true" | ":" | "sleep" => Some(true),
            "false" => Some(false),
            "[" | "test" if words.iter().all(|word| bare(word).is_some()) && words.len() <= 3 => Some(true),
            _ => None,
        },
        Kind::Test(words) => match words.as_slice() {
            [word] => match word.as_slice() {
                [Part::Bare(_)] => Some(true),
                [Part::Arithmetic(expression)] => match expression.as_slice() {
                    [Part::Quoted(number)] => number.trim().parse::<i64>().ok().map(|number| number != 0),
                    _ => None,
                },
                _ => None,
            },
            _ => None,
        },
        _ => None,
    }
}
