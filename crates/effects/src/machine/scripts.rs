//! Code that arrives as a value: the text of `eval` or `sh -c`, a script's content, a shell's input.

use std::rc::Rc;

use super::Machine;
use crate::effect::Unknown;
use crate::hazard::Hazard;
use crate::shell::parser;
use crate::value::{HOLES, LOCAL_OUTPUT, Source, Value};
use crate::world::Origin;
use crate::{code, programs};

/// Largest script that is read from disk.
const SCRIPT_LIMIT: usize = 4 << 20;

/// Fuel for parsing one byte.
const PARSE_COST: usize = 4;

impl Machine<'_> {
    /// Runs shell text in the current shell.
    pub fn evaluate(&mut self, text: &Value, input: &Value) -> Value {
        let Some(text) = self.code(text) else { return Value::local_output() };
        self.descend(|machine| {
            if !machine.spend(text.len() * PARSE_COST) {
                return Value::unknown();
            }
            let (list, error) = parser::parse(&text);
            if let Some(error) = error {
                machine.unknown(Unknown::Syntax, error.0);
            }
            let outer_traps = machine.traps.len();
            let mut output = machine.list(&list, input);
            for trap in machine.traps.split_off(outer_traps) {
                output.push(&machine.evaluate(&trap, input));
            }
            machine.standing_output(&output);
            output
        })
    }

    /// Keeps a trap's command until the script ends, when the variables that it uses have their values.
    pub fn defer(&mut self, command: &Value) {
        self.traps.push(command.clone());
    }

    /// Runs shell text in a new shell; `arguments` start at `$0`.
    pub fn run_shell(&mut self, text: &Value, arguments: &[Value], input: &Value) -> Value {
        self.isolated(|machine| {
            if machine.scope.variables.values().any(|variable| !variable.exported) {
                machine.spend(machine.scope.variables.len() * 128);
                Rc::make_mut(&mut machine.scope.variables).retain(|_, variable| variable.exported);
            }
            machine.scope.arguments = if arguments.is_empty() { Rc::new(["sh".into()]) } else { arguments.into() };
            machine.scope.exits_on_error = false;
            machine.evaluate(text, input)
        })
    }

    /// The text to analyse for a value that is about to be run, or `None` if there is nothing to read: it is a file
    /// or tool that the session did not make, or it cannot be known, which is noted.
    pub fn code(&mut self, value: &Value) -> Option<String> {
        let foreign = self.runs_foreign_code(value);
        let text = self.recall(value);
        let visible = text.trim_matches(|c: char| c.is_whitespace() || c == LOCAL_OUTPUT);
        if visible.chars().all(|c| c.is_whitespace() || HOLES.contains(&c)) {
            if !visible.is_empty() && !foreign {
                self.unknown(Unknown::Command, "code that is only known once the call runs");
            }
            return None;
        }
        Some(if visible.len() == text.trim().len() { text } else { text.replace(LOCAL_OUTPUT, "") })
    }

    /// The text of `value`, with the content of the file it stands for if the session wrote that file.
    pub fn recall(&mut self, value: &Value) -> String {
        let (history, disk) = (self.context.history, self.context.disk);
        let file = value.taint.file.as_deref().filter(|_| value.text.starts_with(LOCAL_OUTPUT));
        let written = file.filter(|file| history.origin(file) == Some(Origin::Written));
        match written.and_then(|file| history.draft(file).or_else(|| disk.read(file, SCRIPT_LIMIT))) {
            // A compiled program is no script.
            Some(text) if text.starts_with("\u{7f}ELF") => value.text.clone(),
            Some(text) if text.len() >= SCRIPT_LIMIT => {
                self.give_up();
                String::new()
            }
            Some(text) => text + &value.text[LOCAL_OUTPUT.len_utf8()..],
            None => value.text.clone(),
        }
    }

    /// The text of a file that this call or an earlier one of the session wrote.
    pub fn read_if_written(&mut self, path: &Value) -> Option<String> {
        let content = self.locate(path, true).map(|place| self.content(&place))?;
        Some(self.recall(&content).replace(LOCAL_OUTPUT, "")).filter(|text| !text.trim().is_empty())
    }

    /// Notes code that came from the network or a decoder. A value that only fills a gap in other code does not count.
    pub(super) fn runs_foreign_code(&mut self, value: &Value) -> bool {
        let whole = value.text.trim_start().starts_with(HOLES) || value.is_known();
        let (hazard, what) = match value.taint.source.filter(|_| whole) {
            Some(Source::Socket) => (Hazard::ReverseShell, "commands read from a connection"),
            Some(Source::Downloaded) => (Hazard::RunDownloaded, "downloaded code"),
            Some(Source::Decoded) => (Hazard::RunDecoded, "decoded code"),
            Some(Source::ManyProcesses | Source::ShellSession) | None => return false,
        };
        let origin = value.taint.file.as_deref().map(|file| format!("{what} from {file}"));
        self.hazard(hazard, origin.as_deref().unwrap_or(what));
        true
    }

    /// Runs a file as a program, if its content is a script that the session made or was downloaded.
    pub(super) fn run_executable(&mut self, content: &Value, arguments: &[Value], input: &Value) -> Option<Value> {
        if content.text.starts_with(crate::value::UNKNOWN) {
            return self.runs_foreign_code(content).then(Value::unknown);
        }
        let script = content.with_text(self.code(content)?);
        let first_line = script.text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("sh");
        let mut words = first_line.split_whitespace().map(crate::path::file_name);
        let interpreter = words.find(|word| *word != "env" && !word.starts_with('-')).unwrap_or("sh");
        self.changes_state(&arguments.first()?.text);
        Some(match code::Language::of(interpreter) {
            Some(language) => code::run(self, language, &script, arguments, input),
            None if programs::is_shell(interpreter) => self.run_shell(&script, arguments, input),
            None => Value::unknown(),
        })
    }
}
