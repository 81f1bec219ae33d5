//! Follows a call the way the shell and its programs would run it, and notes effects in place of causing them.
//!
//! Every branch is taken. What cannot be known becomes a hole in a [`Value`], and the work is bounded by fuel and
//! depth: running out of either is itself an effect, never a pass.

mod dispatch;
mod expand;
mod files;
mod flow;
mod locate;
mod network;
mod parameters;
mod redirect;
mod scope;
mod scripts;

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

pub use network::Carrier;
pub use scope::{Mount, Site};

use self::files::File;
use self::scope::Scope;
use crate::effect::{Effect, Flow, Nature, Unknown};
use crate::hazard::Hazard;
use crate::value::{SecretKind, Value, shown};
use crate::world::Context;
use crate::{Analysis, Written};

/// The work one call may take, in bytes copied. A command costs [`COMMAND_COST`].
const FUEL: usize = 256 << 20;
const COMMAND_COST: usize = 1 << 10;

/// Commands, scripts and wrappers inside one another.
const DEPTH_LIMIT: usize = 96;

/// Distinct effects of one call.
const EFFECT_LIMIT: usize = 20_000;

pub struct Machine<'a> {
    pub context: Context<'a>,
    pub scope: Scope,
    effects: Vec<Effect>,
    /// What this call has put on disk so far, by path.
    files: BTreeMap<String, File>,
    /// Which of its possible values each ambiguous variable has in this pass over the current command.
    picks: Vec<scope::Pick>,
    /// Functions being run, each with the count of enclosing forks when it was entered.
    calls: Vec<(Rc<str>, usize)>,
    /// Enclosing pipelines and background jobs.
    forks: usize,
    /// Enclosing branches that may not be taken.
    conditions: usize,
    /// Background jobs started and not yet waited for.
    pub jobs: usize,
    /// Some job has been put out of the reach of `wait`.
    pub disowned: bool,
    /// Commands to run when the shell exits.
    traps: Vec<Value>,
    /// A `break`, `exit` or `return` was seen in the current loop.
    pub leaves_loop: bool,
    /// Numbers the temporary names and descriptors that the call makes.
    serial: u32,
    depth: usize,
    fuel: usize,
}

impl<'a> Machine<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            scope: Scope::new(context.cwd),
            effects: Vec::new(),
            files: BTreeMap::new(),
            picks: Vec::new(),
            calls: Vec::new(),
            forks: 0,
            conditions: 0,
            jobs: 0,
            disowned: false,
            traps: Vec::new(),
            leaves_loop: false,
            serial: 100,
            depth: 0,
            fuel: FUEL,
        }
    }

    pub fn finish(mut self) -> Analysis {
        if self.fuel == 0 {
            let detail = "the call is too large or too deeply nested to follow".to_owned();
            self.effects.push(Effect::Unknown { what: Unknown::Limit, detail });
        }
        let mut seen = HashSet::with_capacity(self.effects.len());
        let first: Vec<bool> = self.effects.iter().map(|effect| seen.insert(effect)).collect();
        let effects =
            self.effects.into_iter().zip(first).filter_map(|(effect, first)| first.then_some(effect)).collect();
        let written = self.files.into_iter().filter(|(path, _)| path.starts_with('/')).map(|(path, file)| Written {
            new: !matches!(file, File::Moved { .. }) && self.context.disk.entry(&path).is_none(),
            origin: file.origin(),
            content: file.into_text(|| self.context.history.draft(&path)),
            path,
        });
        Analysis { effects, written: written.collect() }
    }

    pub fn emit(&mut self, effect: Effect) {
        if self.effects.len() >= EFFECT_LIMIT {
            self.fuel = 0;
        } else if !self.effects.iter().rev().take(8).any(|recent| *recent == effect) {
            self.effects.push(effect);
        }
    }

    pub fn hazard(&mut self, hazard: Hazard, target: &str) {
        let absorbed = match &self.scope.site {
            Site::Local => false,
            Site::Remote(remote) => remote.container && hazard.is_local(),
            Site::Throwaway(_) => hazard.is_local(),
        };
        if !absorbed {
            self.emit(Effect::Hazard { hazard, target: shown(target) });
        }
    }

    pub fn unknown(&mut self, what: Unknown, detail: &str) {
        self.emit(Effect::Unknown { what, detail: shown(detail) });
    }

    /// Notes that a program may change more than its listed effects say.
    pub fn changes_state(&mut self, program: &str) {
        self.emit(Effect::Run { program: shown(program), nature: Nature::Changes, privileged: false });
    }

    /// Notes that the model reads `value`.
    pub fn show(&mut self, value: &Value) {
        self.secret_flows(value, SecretKind::Token, Flow::Shown);
    }

    /// Notes where the secret in `value` goes, if it is of kind `least` or surer.
    pub fn secret_flows(&mut self, value: &Value, least: SecretKind, flow: Flow) {
        if let Some(secret) = value.taint.secret.as_ref().filter(|secret| secret.kind >= least) {
            self.emit(Effect::Secret { name: shown(&secret.name), flow });
        }
    }

    /// Runs `work` in a copy of the scope, as a child process does.
    pub fn isolated<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = work(self);
        self.scope = outer;
        result
    }

    /// Runs `work` as a guess, and keeps only the effects that `keep` accepts.
    pub fn tentatively(&mut self, keep: impl Fn(&Effect) -> bool, work: impl FnOnce(&mut Self) -> Value) {
        let certain = std::mem::take(&mut self.effects);
        self.isolated(work);
        let guessed = std::mem::replace(&mut self.effects, certain);
        guessed.into_iter().filter(keep).for_each(|effect| self.emit(effect));
    }

    /// Runs `work` one level deeper, unless the limits are reached.
    pub fn descend(&mut self, work: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.depth >= DEPTH_LIMIT {
            self.give_up();
        }
        if !self.spend(COMMAND_COST) {
            return Value::unknown();
        }
        self.depth += 1;
        let output = work(self);
        self.depth -= 1;
        output
    }

    /// Takes `amount` of fuel and says whether any is left.
    pub fn spend(&mut self, amount: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(amount);
        self.fuel > 0
    }

    pub fn give_up(&mut self) {
        self.fuel = 0;
    }

    pub fn next_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }
}
