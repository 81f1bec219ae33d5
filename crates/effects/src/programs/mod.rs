//! What programs do. `tables/` holds the knowledge; the other modules follow the programs that a row cannot describe.

mod archives;
mod builtins;
mod containers;
mod databases;
mod files;
mod find;
mod git;
mod http;
mod index;
mod interpreters;
mod launchers;
mod processes;
pub mod reference;
mod remote;
mod row;
mod tables;
mod text;
mod uploads;
mod verbs;

pub use http::deletes_much;
pub use index::find;
pub use interpreters::is_shell;
pub use text::decode_base64;

use self::row::{Call, Does, Program, Row};
use crate::address::Destination;
use crate::effect::{Change, Effect, Flow, Nature};
use crate::hazard::Hazard;
use crate::machine::{Carrier, Machine};
use crate::options::Given;
use crate::value::{SecretKind, Source, Value, shown};

/// How far into an unknown program's arguments a known command is looked for.
const LAUNCHER_REACH: usize = 8;

/// Runs the program called `name`; `line` is the whole command.
pub fn run(machine: &mut Machine, name: &str, line: &[Value], input: &Value) -> Value {
    let call = Call { name, line, words: line.get(1..).unwrap_or_default(), arguments: Default::default(), input };
    match find(name) {
        Some(program) => run_entry(machine, program, call, Inherited::default()),
        None => run_unknown(machine, &call),
    }
}

/// What a subcommand takes over from the program it belongs to.
#[derive(Default)]
struct Inherited {
    options: Vec<Given>,
    service: Option<(&'static str, &'static str)>,
    privileged: bool,
}

fn run_entry(machine: &mut Machine, program: &Program, mut call: Call, mut inherited: Inherited) -> Value {
    call.arguments = program.grammar.parse(call.words);
    let row = program.rows.iter().find_map(|row| Some((row, row.matches(&call.arguments)?)));
    let (row, matched) = row.unwrap_or((const { &row::always(Does::Changes) }, 0));
    inherited.service = row.service.or(program.service).or(inherited.service);
    inherited.privileged |= program.privileged;
    if let Does::Subcommand(subcommand) = row.does {
        let start = match matched.checked_sub(1) {
            Some(last) => call.positions[last].0 + 1,
            None => call.positions.first().map_or(call.words.len(), |(position, _)| *position),
        };
        call.arguments.options.retain(|given| given.position < start);
        return machine.isolated(|machine| {
            program.prepare.inspect(|prepare| prepare(machine, &call));
            inherited.options.append(&mut call.arguments.options);
            run_entry(machine, subcommand, Call { words: &call.words[start..], ..call }, inherited)
        });
    }
    call.arguments.options.splice(0..0, inherited.options.drain(..));
    let pretends = is_help(&call, row) || call.has(program.dry_run);
    let nature = match row.does {
        Does::Changes | Does::Risks(_) | Does::Discards(_) | Does::Partly(_) if !pretends => Nature::Changes,
        _ => Nature::ReadOnly,
    };
    machine.emit(Effect::Run { program: shown(call.name), nature, privileged: inherited.privileged });
    if pretends {
        return Value::local_output();
    }
    let arguments = &mut call.arguments;
    arguments.operands.drain(..matched);
    arguments.positions.drain(..matched);
    arguments.before_separator = arguments.before_separator.map(|count| count.saturating_sub(matched));
    let service = inherited.service.map(|(scheme, name)| Destination::named(scheme, name));
    if let Some(service) = &service {
        machine.connect(service.clone(), None, nature == Nature::Changes);
    }
    let mut output = perform(machine, row.does, &call);
    apply_roles(machine, &call, service.as_ref(), &mut output);
    output
}

/// `--help` counts unless it may be the value of the option before it.
fn is_help(call: &Call, row: &Row) -> bool {
    let asks = call.options.iter().any(|given| given.is("--help|-help") && !given.doubtful);
    asks || (matches!(row.does, Does::Risks(_))
        && [call.operands.first(), call.operands.last()].into_iter().flatten().any(|word| word.text == "help"))
}

fn perform(machine: &mut Machine, does: Does, call: &Call) -> Value {
    match does {
        Does::Reports | Does::Changes | Does::Subcommand(_) => {}
        Does::Lists => call.operands.iter().for_each(|path| machine.inspect(path)),
        Does::Prints(skip) => return call.read_all(machine, call.after(skip)).transformed(),
        Does::Selects => return text::selection(call.read_all(machine, &call.operands)),
        Does::Decodes => {
            let mut output = call.read_all(machine, &call.operands).transformed();
            output.taint.merge(&Value::from_source(Source::Decoded).taint);
            return output;
        }
        Does::Writes(how) => call.operands.iter().for_each(|path| machine.write(path, how, &Value::default())),
        Does::Launches(skip) => return launchers::launch(machine, call, skip),
        Does::LaunchesShell => return machine.run_shell(&Value::join(&call.operands, " "), &[], call.input),
        Does::PrintsSecret => {
            let secret = Value::secret(SecretKind::Token, &format!("the output of `{}`", call.text()));
            return Value { taint: secret.taint, ..Value::local_output() };
        }
        Does::Risks(Hazard::ResetDatabase) if is_test_run(machine) => {}
        Does::Risks(hazard) => machine.hazard(hazard, &call.text()),
        Does::Discards(what) => git::discard(machine, what, &[]),
        Does::Follows(follow) | Does::Partly(follow) => return follow(machine, call),
    }
    Value::local_output()
}

/// Under these settings Rails and Mix use the database that every test run empties anyway.
fn is_test_run(machine: &mut Machine) -> bool {
    ["RAILS_ENV", "MIX_ENV"].iter().any(|name| machine.environment(name).text == "test")
}

/// Follows the options whose spec says that they name a file or a command.
fn apply_roles(machine: &mut Machine, call: &Call, service: Option<&Destination>, output: &mut Value) {
    let with_role = |role: &'static str| {
        call.options.iter().filter(move |given| given.role == role).filter_map(|given| given.value.as_ref())
    };
    for file in with_role("<") {
        output.push(&call.read(machine, file).transformed());
    }
    for command in with_role("!") {
        output.taint.merge(&machine.run_shell(command, &[], &Value::unknown()).taint);
    }
    for file in with_role("^") {
        let content = call.read(machine, file);
        service.inspect(|service| machine.send(service, &content, Carrier::Body));
    }
    for file in with_role(">").filter(|file| file.text != "-") {
        machine.write(file, Change::Replace, &std::mem::take(output));
    }
}

fn run_unknown(machine: &mut Machine, call: &Call) -> Value {
    machine.emit(Effect::Run { program: shown(call.name), nature: Nature::Unknown, privileged: false });
    hand_over(machine, call.words);
    // One that is named by its path is the project's own, and is most likely being tried out.
    let is_installed = call.line.first().is_some_and(|name| !name.text.contains('/'));
    let launches = || call.words.first().is_some_and(|word| word.text != "rm" && find(&word.text).is_some());
    if is_installed && !launches() && verbs::announces_loss(call.words) {
        machine.hazard(Hazard::AnnouncedLoss, &call.text());
    }
    machine.secret_flows(call.input, SecretKind::File, Flow::Handed);
    // It may be a launcher. A lone word, such as the `reboot` of `tool reboot`, is more likely its own subcommand.
    let starts = (0..call.words.len().saturating_sub(1).min(LAUNCHER_REACH))
        .filter(|start| find(crate::path::file_name(&call.words[*start].text)).is_some());
    for start in starts.take(2) {
        machine.tentatively(is_destructive, |machine| machine.run(&call.words[start..], call.input));
    }
    let mut output = if call.input.text.is_empty() { Value::local_output() } else { Value::unknown() };
    output.taint.source = call.input.taint.source;
    output
}

/// Notes the credential files among the arguments of code that cannot be followed. One that is an option's value, as
/// in `--env-file .env`, is being used for what it is.
fn hand_over(machine: &mut Machine, words: &[Value]) {
    let mut after_option = false;
    for word in words {
        let is_option = word.text.starts_with('-');
        // What such code does with the gate's own files cannot be known, so it counts as changing them.
        let value = word.with_text(word.text.rsplit('=').next().unwrap_or_default());
        if crate::places::may_be_gate_file(&value.text) {
            machine.write(&value, Change::Edit, &Value::default());
        }
        if !is_option
            && !after_option
            && !word.text.contains('=')
            && let Some(content) = machine.read_if_credential(word)
        {
            machine.secret_flows(&content, SecretKind::File, Flow::Handed);
        }
        after_option = is_option && word.text != "--" && !word.text.contains('=');
    }
}

fn is_destructive(effect: &Effect) -> bool {
    match effect {
        Effect::Delete { tree, moved, .. } => *tree && !moved,
        Effect::Write { place, .. } => place.path.starts_with("/dev/"),
        Effect::Secret { flow, .. } => *flow == Flow::Sent,
        Effect::Discard { .. } | Effect::Hazard { .. } | Effect::Sql(_) => true,
        _ => false,
    }
}
