//! The language of the program tables: a program is its option grammar and its rows, and the first row that matches
//! says what a command does.
//!
//! A row's pattern is a list of terms, all of which must hold:
//!
//! | Term | Holds when |
//! |---|---|
//! | `delete\|rm-*` | the next operand matches one of these patterns, in any case |
//! | `..` | always; it skips operands until the next term matches |
//! | `$` | no operand is left |
//! | `-f\|--force`, `!--cached` | the option is given, or is not |
//! | `--method=delete\|purge` | the option's value matches |

use crate::effect::{Change, Discarded};
use crate::hazard::Hazard;
use crate::machine::Machine;
use crate::options::{Arguments, Grammar};
use crate::value::Value;
use crate::wildcard;

pub struct Program {
    /// Separated by spaces.
    pub names: &'static str,
    pub grammar: Grammar,
    pub rows: &'static [Row],
    /// The options with which it only says what it would do.
    pub dry_run: &'static str,
    /// The scheme and name of the service that it talks to.
    pub service: Option<(&'static str, &'static str)>,
    pub privileged: bool,
    /// Applies options that hold for every row, such as `git -C`.
    pub prepare: Option<fn(&mut Machine, &Call)>,
}

pub struct Row {
    pub pattern: &'static str,
    pub does: Does,
    pub service: Option<(&'static str, &'static str)>,
    /// Commands that this row stops under the standard preset, and near misses that pass; one on each line.
    pub stops: &'static str,
    pub passes: &'static str,
}

#[derive(Clone, Copy)]
pub enum Does {
    /// Only prints something of its own.
    Reports,
    /// Changes state in an ordinary way.
    Changes,
    /// Looks at the names, sizes or digests of its operands.
    Lists,
    /// Prints something made from its input or from the files after this many operands.
    Prints(usize),
    /// Prints some of the lines of its input or files, unchanged.
    Selects,
    /// Decodes its input or files.
    Decodes,
    Writes(Change),
    /// Runs the command that follows this many operands.
    Launches(usize),
    /// Joins its operands and hands them to a shell.
    LaunchesShell,
    PrintsSecret,
    Risks(Hazard),
    Discards(Discarded),
    /// The rest of the line belongs to a subcommand with a grammar of its own.
    Subcommand(&'static Program),
    /// Code works out all of its effects.
    Follows(fn(&mut Machine, &Call) -> Value),
    /// Code works out some of its effects; it may have others.
    Partly(fn(&mut Machine, &Call) -> Value),
}

/// One run of a program, as a row's code sees it. The operands that the pattern matched are gone.
pub struct Call<'a> {
    pub name: &'a str,
    /// The whole command, from the program's name on.
    pub line: &'a [Value],
    /// The words that [`Self::arguments`] was parsed from.
    pub words: &'a [Value],
    pub arguments: Arguments,
    pub input: &'a Value,
}

pub const fn program(names: &'static str, spec: &'static str, rows: &'static [Row]) -> Program {
    let grammar = Grammar { spec, in_order: false, abbreviates: false, single_dash: false };
    Program { names, grammar, rows, dry_run: "--dry-run|--dryrun", service: None, privileged: false, prepare: None }
}

/// A program whose options end at its first operand.
pub const fn wrapper(names: &'static str, spec: &'static str, rows: &'static [Row]) -> Program {
    let mut program = program(names, spec, rows);
    program.grammar.in_order = true;
    program
}

pub const fn on(pattern: &'static str, does: Does) -> Row {
    Row { pattern, does, service: None, stops: "", passes: "" }
}

pub const fn always(does: Does) -> Row {
    on("", does)
}

/// A row that names a hazard, with a command that it stops and a near miss that passes.
pub const fn risk(pattern: &'static str, hazard: Hazard, stops: &'static str, passes: &'static str) -> Row {
    on(pattern, Does::Risks(hazard)).examples(stops, passes)
}

/// A row for a command that prints a credential, with examples as for [`risk`].
pub const fn secret(pattern: &'static str, stops: &'static str, passes: &'static str) -> Row {
    on(pattern, Does::PrintsSecret).examples(stops, passes)
}

impl Program {
    pub const fn abbreviating(mut self) -> Self {
        self.grammar.abbreviates = true;
        self
    }

    pub const fn single_dash(mut self) -> Self {
        self.grammar.single_dash = true;
        self.dry_run = "-dry-run";
        self
    }

    pub const fn dry_run(mut self, options: &'static str) -> Self {
        self.dry_run = options;
        self
    }

    pub const fn talks_to(mut self, scheme: &'static str, name: &'static str) -> Self {
        self.service = Some((scheme, name));
        self
    }

    pub const fn privileged(mut self) -> Self {
        self.privileged = true;
        self
    }

    pub const fn prepared_by(mut self, prepare: fn(&mut Machine, &Call)) -> Self {
        self.prepare = Some(prepare);
        self
    }
}

impl Row {
    pub const fn examples(mut self, stops: &'static str, passes: &'static str) -> Self {
        (self.stops, self.passes) = (stops, passes);
        self
    }

    pub const fn talks_to(mut self, scheme: &'static str, name: &'static str) -> Self {
        self.service = Some((scheme, name));
        self
    }

    /// How many operands the pattern takes up, if it matches.
    pub fn matches(&self, arguments: &Arguments) -> Option<usize> {
        let (mut next, mut skipping) = (0, false);
        for term in self.pattern.split_ascii_whitespace() {
            match term.as_bytes() {
                b".." => skipping = true,
                b"$" => arguments.positions[next..].iter().all(|(_, doubtful)| *doubtful).then_some(())?,
                [b'!', ..] => (!has(arguments, &term[1..])).then_some(())?,
                [b'-', ..] => has(arguments, term).then_some(())?,
                _ => loop {
                    let operand = arguments.operands.get(next)?;
                    next += 1;
                    if is_word(term, operand) {
                        skipping = false;
                        break;
                    }
                    (skipping || arguments.positions[next - 1].1).then_some(())?;
                },
            }
        }
        Some(next)
    }
}

fn has(arguments: &Arguments, term: &str) -> bool {
    match term.split_once('=') {
        Some((aliases, patterns)) => arguments.values(aliases).any(|value| is_word(patterns, value)),
        None => arguments.has(term),
    }
}

fn is_word(patterns: &str, word: &Value) -> bool {
    let text = word.text.as_str();
    patterns.split('|').any(|pattern| match pattern.contains('*') {
        true => wildcard::matches(pattern, &text.to_ascii_lowercase()),
        false => pattern.eq_ignore_ascii_case(text),
    })
}

impl std::ops::Deref for Call<'_> {
    type Target = Arguments;

    fn deref(&self) -> &Arguments {
        &self.arguments
    }
}

impl Call<'_> {
    /// The command as a person reads it.
    pub fn text(&self) -> String {
        Value::join(self.line, " ").text
    }

    /// The operands after the first `count`.
    pub fn after(&self, count: usize) -> &[Value] {
        self.operands.get(count..).unwrap_or_default()
    }

    /// The content of one file, where `-` is the input.
    pub fn read(&self, machine: &mut Machine, file: &Value) -> Value {
        match file.text.as_str() {
            "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0" => self.input.clone(),
            _ => machine.read(file),
        }
    }

    /// The content of `files`, or the input if there are none.
    pub fn read_all(&self, machine: &mut Machine, files: &[Value]) -> Value {
        match files {
            [] => self.input.clone(),
            files => Value::join(&files.iter().map(|file| self.read(machine, file)).collect::<Vec<_>>(), ""),
        }
    }
}
