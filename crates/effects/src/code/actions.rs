//! What a script's member accesses and calls amount to.

use super::calls::{self, Action};
use super::{NAME_LIMIT, Script, Term};
use crate::address::Destination;
use crate::effect::{Change, Effect, Flow, Unknown};
use crate::hazard::Hazard;
use crate::machine::Carrier;
use crate::value::{HOLES, SecretKind, Source, Value};
use crate::{path, programs, sql};

/// The name of a file opened for writing; its value is the path.
const WRITER: &str = "<writer>";

const ENVIRONMENTS: [&str; 6] = ["os.environ", "environ", "process.env", "ENV", "$ENV", "$_ENV"];

/// Signs that a script's SQL reaches a database that outlives it, and signs that it makes its own.
const DRIVERS: [&str; 8] =
    ["psycopg", "asyncpg", "pymysql", "mysql2", "'pg'", "\"pg\"", "DATABASE_URL", "sqlite3.connect"];
const FIXTURES: [&str; 4] = [":memory:", "CREATE TABLE", "settings.configure", "tempfile"];

impl Script<'_, '_> {
    /// A member of `owner`, or a name by itself.
    pub(super) fn member(&mut self, owner: Option<Term>, name: &str) -> Term {
        let dotted = match &owner {
            Some(owner) => [if owner.name.len() > NAME_LIMIT { "" } else { &owner.name }, ".", name].concat(),
            None => name.to_owned(),
        };
        let owner = owner.unwrap_or_else(|| Value::unknown().into());
        let value = match dotted.as_str() {
            _ if ENVIRONMENTS.contains(&dotted.as_str()) => Value::secret(SecretKind::Environment, "the environment"),
            _ if owner.name == "process.env" => self.machine.environment(name),
            "sys.executable" => "python".into(),
            "process.execPath" => "node".into(),
            "sys.stdin" | "process.stdin" | "STDIN" => self.input.clone(),
            "__file__" | "__filename" | "__FILE__" => self.arguments.first().cloned().unwrap_or_else(Value::unknown),
            "__dirname" | "__dir__" => parent(self.arguments.first().unwrap_or(&".".into())),
            "Dir.home" => self.machine.environment("HOME"),
            "Dir.pwd" => self.machine.environment("PWD"),
            "sys.argv" | "process.argv" | "ARGV" => {
                return Term { items: self.arguments.iter().skip(1).cloned().collect(), ..named(dotted) };
            }
            _ if name == "parent" => parent(&owner.value),
            // A method needs the value that it is called on; a temporary file's `name` is its path.
            _ if name == "name" || self.tokens.peek() == Some(&super::Token::Mark('(')) => {
                return Term { name: dotted, ..owner };
            }
            _ => owner.value.transformed(),
        };
        Term { value, ..named(dotted) }
    }

    pub(super) fn index(&mut self, owner: Term, index: Option<&Term>) -> Term {
        match index {
            Some(key) if ENVIRONMENTS.contains(&owner.name.as_str()) => {
                self.machine.environment(key.value.known().unwrap_or(&key.name)).into()
            }
            _ if owner.value.taint.secret_kind() == Some(SecretKind::Token) => Value::unknown().into(),
            _ if owner.items.len() == 1 => Value::join(&owner.items, "").into(),
            _ => owner.value.transformed().into(),
        }
    }

    pub(super) fn call(&mut self, callee: Term, mut arguments: Vec<Term>) -> Term {
        let found = match callee.name.strip_prefix(WRITER) {
            Some(".write") => Some((Action::Append, true)),
            _ => calls::find(self.language, &callee.name),
        };
        let Some((action, on_subject)) = found else {
            return Term { value: callee.value.transformed(), ..named(callee.name) };
        };
        if on_subject {
            arguments.insert(0, callee.clone());
        }
        let absent = Value::unknown();
        let argument = |index: usize| arguments.get(index).map_or(&absent, |term| &term.value);
        let (first, second) = (argument(0), argument(1));
        let value = match action {
            Action::DeleteTree | Action::DeleteFile | Action::DeleteByOptions => {
                let recursive = arguments.get(1).is_some_and(|options| options.label.contains("recursive"));
                let tree = action == Action::DeleteTree || (action == Action::DeleteByOptions && recursive);
                arguments.first().into_iter().flat_map(subjects).for_each(|path| self.delete(path, tree));
                self.awaited = arguments.first().and_then(|path| Some((path.name.split('.').next()?.to_owned(), tree)));
                Value::unknown()
            }
            Action::Shell => self.shell(&arguments),
            Action::Evaluate if first.is_known() || first.taint.source.is_some() => {
                super::run(self.machine, self.language, first, self.arguments, self.input)
            }
            Action::Open => match arguments.iter().skip(1).find(|mode| matches!(&*mode.label, "" | "mode")) {
                Some(mode) if mode.value.text.len() < 4 && mode.value.text.contains(['w', 'a', 'x', '+']) => {
                    let how = if mode.value.text.contains(['w', 'x']) { Change::Replace } else { Change::Append };
                    self.write(first, how, &Value::default());
                    return Term { value: first.clone(), ..named(WRITER.to_owned()) };
                }
                // Perl's `open` takes a handle first and the path last.
                _ if self.language == super::Language::Perl => self.read(argument(arguments.len().saturating_sub(1))),
                _ => self.read_each(arguments.first()),
            },
            Action::Read if first.text.contains("://") => self.fetch(first, &arguments, "get"),
            Action::Read => self.read_each(arguments.first()),
            Action::Write | Action::Append => {
                self.write(first, if action == Action::Write { Change::Replace } else { Change::Append }, second);
                Value::unknown()
            }
            Action::Copy | Action::Move if !is_lost(first) && !is_lost(second) => {
                if action == Action::Copy {
                    self.machine.copy(first, second)
                } else {
                    self.machine.rename(first, second)
                }
                Value::unknown()
            }
            Action::ChangeFolder if !is_lost(first) => {
                self.machine.enter(first, false);
                Value::unknown()
            }
            Action::Fetch if first.text.contains("://") || is_lost(first) => {
                self.fetch(first, &arguments, callee.name.rsplit('.').next().unwrap_or_default())
            }
            Action::Socket => {
                self.connected |=
                    self.source.contains("ocket") || self.source.contains("net") || self.source.contains("fsockopen");
                Value::unknown()
            }
            Action::Redirect if self.connected => {
                self.machine.hazard(Hazard::ReverseShell, "a script that joins a socket to its own input");
                Value::unknown()
            }
            Action::Sql if sql::resembles_sql(&first.text) && self.mentions(&DRIVERS) && !self.mentions(&FIXTURES) => {
                sql::run(self.machine, &first.text);
                Value::unknown()
            }
            Action::Wipe if !self.mentions(&FIXTURES) => {
                self.machine.hazard(Hazard::DropData, self.source);
                Value::unknown()
            }
            Action::Print => {
                arguments.iter().for_each(|printed| self.output.taint.merge(&printed.value.taint));
                Value::unknown()
            }
            Action::Decode
                if callee.name != "Buffer.from" || second.text.starts_with("base64") || second.text == "hex" =>
            {
                programs::decode_base64(first)
            }
            Action::Join => join_paths(arguments.iter().filter(|term| term.label.is_empty()).map(|term| &term.value)),
            Action::Parent => parent(first),
            Action::Same | Action::Decode => {
                let term = arguments.into_iter().next().unwrap_or_else(|| Value::unknown().into());
                let home = (term.value.text == "~").then(|| self.machine.environment("HOME"));
                return Term { value: home.unwrap_or(term.value), items: term.items, ..named(String::new()) };
            }
            Action::Glob => Value { pattern: true, ..first.clone() },
            Action::List if on_subject => {
                let depth = Value::from(if callee.name.ends_with("rglob") { "**" } else { "." });
                Value {
                    pattern: true,
                    ..join_paths([first, &depth, arguments.get(1).map_or(&"*".into(), |term| &term.value)])
                }
            }
            Action::Import => return named(first.text.trim_start_matches("node:").replace('/', ".")),
            Action::Variable if callee.name != "get" && callee.name != "fetch" => self.machine.environment(&first.text),
            Action::Home => self.machine.environment("HOME"),
            Action::Folder => self.machine.environment("PWD"),
            Action::Temporary => format!("/tmp/tmp{}", self.machine.next_serial()).into(),
            Action::Input => self.input.clone(),
            _ => Value::unknown(),
        };
        // The name makes what follows a method of this value.
        Term { value, ..named("<result>".to_owned()) }
    }

    /// Code builds most paths in ways that are not followed. One lost entirely is questioned only if a whole tree is
    /// at stake and the script makes no temporary folder that it could be.
    fn delete(&mut self, path: &Value, tree: bool) {
        if !is_lost(path) || (tree && !self.mentions(&["tempfile", "mkdtemp", "tmpdir", "makedirs", "mkdir"])) {
            self.machine.delete(path, tree);
        }
    }

    pub(super) fn delete_awaited(&mut self, variable: &str, items: &Term) {
        if let Some((_, tree)) = self.awaited.take_if(|(name, _)| name == variable && self.depth > 0) {
            subjects(items).iter().for_each(|path| self.delete(path, tree));
        }
    }

    pub(super) fn write(&mut self, path: &Value, how: Change, content: &Value) {
        if !is_lost(path) || path.text.contains('/') {
            self.machine.write(path, how, content);
        }
    }

    fn read_each(&mut self, paths: Option<&Term>) -> Value {
        let contents: Vec<Value> = paths.into_iter().flat_map(subjects).map(|path| self.read(path)).collect();
        Value::join(&contents, "")
    }

    pub(super) fn read(&mut self, path: &Value) -> Value {
        if is_lost(path) && !path.text.contains('/') {
            return path.transformed();
        }
        let content = self.machine.read(&path.with_text(path.text.trim_start_matches(['<', ' '])));
        self.machine.secret_flows(&content, SecretKind::File, Flow::Handed);
        content
    }

    pub(super) fn shell(&mut self, arguments: &[Term]) -> Value {
        let positional = arguments.iter().filter(|term| matches!(&*term.label, "" | "args"));
        let words: Vec<Value> = positional.flat_map(subjects).cloned().collect();
        let Some(first) = words.first() else { return Value::unknown() };
        if self.connected
            && first.text.split(' ').next().is_some_and(|name| programs::is_shell(path::file_name(name)))
            && !self.source.contains("-c")
        {
            self.machine.hazard(Hazard::ReverseShell, "a script that opens a socket and starts a shell");
        }
        let is_line = words.len() == 1 || first.text.contains(' ');
        let folder = arguments.iter().find(|term| term.label == "cwd").map(|term| &term.value);
        let mut output = Value::unknown();
        // Commands that the script computes are as opaque as the rest of its logic.
        let followed =
            |effect: &Effect| !matches!(effect, Effect::Unknown { what: Unknown::Command | Unknown::Syntax, .. });
        self.machine.tentatively(followed, |machine| {
            folder.inspect(|folder| machine.enter(folder, false));
            output = if is_line { machine.run_shell(first, &[], self.input) } else { machine.run(&words, self.input) };
            Value::default()
        });
        self.output.taint.merge(&output.taint);
        output
    }

    fn fetch(&mut self, url: &Value, arguments: &[Term], method: &str) -> Value {
        if url.text.contains("://") {
            let destination = Destination::parse(&url.text, "https");
            let sends = matches!(method, "post" | "put" | "patch" | "delete")
                || arguments.iter().any(|term| term.label.contains("body") || term.label == "data");
            for argument in arguments.iter().filter(|term| term.value.taint.secret_kind() != Some(SecretKind::Token)) {
                self.machine.send(&destination, &argument.value, Carrier::Body);
            }
            self.machine.connect(destination, None, sends);
        }
        Value::from_source(Source::Downloaded)
    }

    fn mentions(&mut self, signs: &[&str]) -> bool {
        self.machine.spend(self.source.len() / 8) && signs.iter().any(|sign| self.source.contains(sign))
    }
}

fn named(name: String) -> Term {
    Term { name, ..Value::unknown().into() }
}

/// The items of a list, or else the value itself.
fn subjects(term: &Term) -> &[Value] {
    if term.items.is_empty() { std::slice::from_ref(&term.value) } else { &term.items }
}

fn is_lost(path: &Value) -> bool {
    path.text.starts_with(HOLES)
}

fn parent(path: &Value) -> Value {
    match path::file_name(&path.text) {
        _ if is_lost(path) => path.transformed(),
        "." | ".." => path.with_text(path::join(&path.text, "..")),
        _ => path.with_text(path::parent(&path.text)),
    }
}

pub fn join_paths<'v>(parts: impl IntoIterator<Item = &'v Value>) -> Value {
    let mut joined = Value::default();
    for part in parts {
        if part.text.starts_with('/') {
            joined.text.clear();
        } else if !joined.text.is_empty() {
            joined.text.push('/');
        }
        joined.push(part);
    }
    if joined.text.is_empty() { ".".into() } else { joined }
}
