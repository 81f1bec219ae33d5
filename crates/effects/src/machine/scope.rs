//! The state of one shell process. Copies share their maps until one of them writes.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Machine;
use super::redirect::Channel;
use crate::path::{REMOTE_HOME, Remote};
use crate::shell::syntax::Command;
use crate::value::{SecretKind, Value};

/// Possible values kept for one variable. Past it, the variable may be anything.
const CHOICE_LIMIT: usize = 64;

/// Variables whose value some program runs as a command.
const COMMAND_VARIABLES: [&str; 13] = [
    "EDITOR",
    "VISUAL",
    "PAGER",
    "MANPAGER",
    "GIT_EDITOR",
    "GIT_PAGER",
    "GIT_SEQUENCE_EDITOR",
    "GIT_SSH_COMMAND",
    "GIT_EXTERNAL_DIFF",
    "GIT_PROXY_COMMAND",
    "RSYNC_RSH",
    "PROMPT_COMMAND",
    "BROWSER",
];

/// What a variable that names a folder means when it is not set; `~` is the home.
const DEFAULTS: [(&str, &str); 9] = [
    ("HOME", "~"),
    ("TMPDIR", "/tmp"),
    ("RUNNER_TEMP", "/tmp"),
    ("XDG_CONFIG_HOME", "~/.config"),
    ("XDG_STATE_HOME", "~/.local/state"),
    ("XDG_DATA_HOME", "~/.local/share"),
    ("XDG_CACHE_HOME", "~/.cache"),
    ("SHELL", "/bin/bash"),
    ("BASH", "/bin/bash"),
];

#[derive(Clone)]
pub struct Scope {
    pub variables: Rc<BTreeMap<String, Variable>>,
    pub functions: Rc<BTreeMap<String, Function>>,
    pub aliases: Rc<BTreeMap<String, Value>>,
    pub descriptors: Rc<BTreeMap<u32, Channel>>,
    /// `$0`, `$1` and so on.
    pub arguments: Rc<[Value]>,
    pub folder: Rc<str>,
    /// Where the shell may be instead: a `cd` may have failed, or sat in a branch.
    pub other_folder: Option<Rc<str>>,
    pub exits_on_error: bool,
    /// Some variable has more than one possible value.
    pub ambiguous: bool,
    pub site: Site,
}

#[derive(Clone, Default, PartialEq)]
pub struct Variable {
    /// An array's items, or a scalar's possible values. None at all means unset.
    pub values: Rc<[Value]>,
    pub array: bool,
    pub exported: bool,
    /// The variable that this one is another name for.
    pub reference: Option<String>,
}

#[derive(Clone)]
pub struct Function {
    pub body: Rc<Command>,
    /// False if the definition may not have happened, so that a program of that name may run instead.
    pub certain: bool,
}

/// The machine that commands run on.
#[derive(Clone)]
pub enum Site {
    Local,
    Remote(Remote),
    /// A new container. Only what is mounted into it outlives it.
    Throwaway(Rc<[Mount]>),
}

pub struct Mount {
    pub inside: String,
    /// A path on this machine, or the name of a volume.
    pub source: String,
}

pub struct Pick {
    name: String,
    index: usize,
    count: usize,
}

impl Scope {
    pub fn new(folder: &str) -> Self {
        Self {
            variables: Rc::default(),
            functions: Rc::default(),
            aliases: Rc::default(),
            descriptors: Rc::default(),
            arguments: Rc::new(["bash".into()]),
            folder: folder.into(),
            other_folder: None,
            exits_on_error: false,
            ambiguous: false,
            site: Site::Local,
        }
    }
}

impl Machine<'_> {
    /// Runs `work` on another machine or in a container.
    pub fn at_site(&mut self, site: Site, work: impl FnOnce(&mut Self) -> Value) -> Value {
        self.isolated(|machine| {
            machine.scope = Scope { site, ..Scope::new(REMOTE_HOME) };
            work(machine)
        })
    }

    pub fn home(&self) -> &str {
        if matches!(self.scope.site, Site::Local) { self.context.home } else { REMOTE_HOME }
    }

    /// The items of a variable that the call has set or that every shell has. `None` leaves it to the environment.
    pub fn lookup(&mut self, name: &str) -> Option<Vec<Value>> {
        let name = self.scope.variables.get(name).and_then(|variable| variable.reference.as_deref()).unwrap_or(name);
        let Some(variable) = self.scope.variables.get(name) else {
            return self.inherited(name).map(|value| vec![value]);
        };
        if variable.array || variable.values.len() < 2 {
            return Some(variable.values.to_vec());
        }
        let index = self.picks.iter().find(|pick| pick.name == name).map(|pick| pick.index).unwrap_or_else(|| {
            self.picks.push(Pick { name: name.to_owned(), index: 0, count: variable.values.len() });
            0
        });
        Some(variable.values.get(index).cloned().into_iter().collect())
    }

    /// A variable's value, as a program or script that reads its environment finds it.
    pub fn environment(&mut self, name: &str) -> Value {
        match self.lookup(name) {
            Some(values) => values.into_iter().next().unwrap_or_default(),
            None if callgate_scan::is_secret_name(name) => Value::secret(SecretKind::Token, &format!("${name}")),
            None => Value::unknown(),
        }
    }

    fn inherited(&self, name: &str) -> Option<Value> {
        let given = self.context.variables.iter().filter(|_| matches!(self.scope.site, Site::Local));
        let text = match name {
            "PWD" => self.scope.folder.to_string(),
            "IFS" => " \t\n".to_owned(),
            "USER" | "LOGNAME" => crate::path::file_name(self.context.home).to_owned(),
            "RANDOM" | "BASHPID" => "1".to_owned(),
            "BASH_SOURCE" => return self.scope.arguments.first().cloned(),
            "CLAUDE_PROJECT_DIR" | "GEMINI_PROJECT_DIR" => self.context.project?.to_owned(),
            _ => match given.into_iter().find(|(variable, _)| *variable == name) {
                Some((_, value)) => value.clone(),
                None => DEFAULTS.iter().find(|(variable, _)| *variable == name)?.1.replace('~', self.home()),
            },
        };
        Some(text.into())
    }

    pub fn assign(&mut self, name: &str, value: Value) {
        if value.is_known() && COMMAND_VARIABLES.contains(&name) {
            self.isolated(|machine| machine.evaluate(&value, &Value::default()));
        }
        match name {
            "PS4" | "PS1" => drop(self.expand_again(&value)),
            "BASH_ENV" => {
                let script = self.read(&value);
                self.isolated(|machine| machine.evaluate(&script, &Value::default()));
            }
            _ => {}
        }
        self.assign_all(name, vec![value], false);
    }

    /// Sets an array's items, or the values that a scalar may have.
    pub fn assign_all(&mut self, name: &str, mut values: Vec<Value>, array: bool) {
        if !array && values.len() > CHOICE_LIMIT {
            values = vec![Value::join(&values, "").transformed()];
        }
        self.scope.ambiguous |= !array && values.len() > 1;
        let variable = self.variable_mut(name);
        (variable.values, variable.array) = (values.into(), array);
    }

    pub fn export(&mut self, name: &str, value: Value) {
        self.assign(name, value);
        self.variable_mut(name).exported = true;
    }

    pub fn variable_mut(&mut self, name: &str) -> &mut Variable {
        let reference = self.scope.variables.get(name).and_then(|variable| variable.reference.clone());
        let name = reference.unwrap_or_else(|| name.to_owned());
        if Rc::strong_count(&self.scope.variables) > 1 {
            self.spend(self.scope.variables.len() * 128);
        }
        let exported = DEFAULTS.iter().any(|(inherited, _)| *inherited == name);
        Rc::make_mut(&mut self.scope.variables)
            .entry(name)
            .or_insert_with(|| Variable { exported, ..Variable::default() })
    }

    /// Widens the scope to cover `other` as well, where either may be the real one. A variable that only one of them
    /// sets is taken as set: a script that goes on to use it has taken that branch.
    pub(super) fn merge(&mut self, other: &Scope) {
        if !Rc::ptr_eq(&self.scope.variables, &other.variables) {
            self.spend(other.variables.len() * 32);
            for (name, theirs) in other.variables.iter() {
                let ours = self.scope.variables.get(name).cloned().unwrap_or_else(|| theirs.clone());
                if Rc::ptr_eq(&ours.values, &theirs.values) && self.scope.variables.contains_key(name) {
                    continue;
                }
                let mut values = ours.values.to_vec();
                values.extend(theirs.values.iter().filter(|value| !ours.values.contains(value)).cloned());
                self.spend(values.iter().map(|value| value.text.len() + 64 * values.len()).sum());
                self.assign_all(name, values, ours.array || theirs.array);
                self.variable_mut(name).exported |= theirs.exported;
            }
        }
        for (name, function) in other.functions.iter().filter(|_| self.fuel > 0) {
            if !self.scope.functions.contains_key(name) {
                Rc::make_mut(&mut self.scope.functions).insert(name.clone(), function.clone());
            }
        }
        self.spend(other.functions.len() * 32);
    }

    /// Moves on to the next combination of possible values, if there is one.
    pub(super) fn next_picks(&mut self) -> bool {
        self.picks.iter_mut().any(|pick| {
            pick.index = (pick.index + 1) % pick.count;
            pick.index > 0
        })
    }
}
