//! Programs that run another command: wrappers, `env`, `xargs` and `parallel`.

use super::row::Call;
use crate::machine::Machine;
use crate::value::{SecretKind, Value};

/// Options with which one wrapper or another changes directory first.
const FOLDER_OPTIONS: &str = "--chdir|--directory|--working-directory|--cwd|--dir";

/// Combinations of `parallel`'s inputs that are followed.
const JOB_LIMIT: usize = 1024;

pub fn launch(machine: &mut Machine, call: &Call, skip: usize) -> Value {
    launch_words(machine, call, call.after(skip))
}

fn launch_words(machine: &mut Machine, call: &Call, words: &[Value]) -> Value {
    let settings =
        words.iter().take_while(|word| word.text == "-" || word.text == "--" || word.text.contains('=')).count();
    let (settings, command) = words.split_at(settings);
    if settings.is_empty() && call.value(FOLDER_OPTIONS).is_none() {
        return machine.run(command, call.input);
    }
    machine.isolated(|machine| {
        call.value(FOLDER_OPTIONS).inspect(|folder| machine.enter(folder, false));
        for setting in settings {
            setting.text.split_once('=').inspect(|(name, value)| machine.export(name, setting.with_text(*value)));
        }
        machine.run(command, call.input)
    })
}

pub fn env(machine: &mut Machine, call: &Call) -> Value {
    if let Some(line) = call.value("--split-string") {
        let line = line.with_text(format!("env {} \"$@\"", line.text));
        let arguments: Vec<Value> = call.line.iter().take(1).chain(&call.operands).cloned().collect();
        return machine.run_shell(&line, &arguments, call.input);
    }
    match call.operands.iter().all(|word| word.text.contains('=')) {
        true => Value::secret(SecretKind::Environment, "the environment"),
        false => launch(machine, call, 0),
    }
}

pub fn printenv(machine: &mut Machine, call: &Call) -> Value {
    match call.operands.as_slice() {
        [] => Value::secret(SecretKind::Environment, "the environment"),
        names => Value::lines_of(&names.iter().map(|name| machine.environment(&name.text)).collect::<Vec<_>>()),
    }
}

/// `sudo -s` and `sudo -i` hand the command, or else their input, to a shell.
pub fn privileged_shell(machine: &mut Machine, call: &Call) -> Value {
    match call.value("--command") {
        Some(command) => machine.run_shell(command, &[], call.input),
        None if call.operands.is_empty() || call.name == "su" => machine.run_shell(call.input, &[], &Value::default()),
        None => launch(machine, call, 0),
    }
}

/// `flock FILE COMMAND…` or `flock FILE -c TEXT`
pub fn flock(machine: &mut Machine, call: &Call) -> Value {
    match call.after(1) {
        [option, text] if option.text == "-c" => machine.run_shell(text, &[], call.input),
        command => machine.run(command, call.input),
    }
}

/// `tmux send-keys`: text that may be typed into a shell, or into anything else.
pub fn keystrokes(machine: &mut Machine, call: &Call) -> Value {
    for keys in &call.operands {
        machine.tentatively(super::is_destructive, |machine| machine.run_shell(keys, &[], &Value::default()));
    }
    Value::default()
}

/// `pnpm NAME` and its kind run the project's script of that name, or else an installed program or a file.
pub fn package_script(machine: &mut Machine, call: &Call) -> Value {
    let Some((name, arguments)) = call.operands.split_first() else { return Value::default() };
    if name.text.ends_with(".ts") || name.text.ends_with(".js") {
        return super::interpreters::script(machine, call);
    }
    super::hand_over(machine, arguments);
    // Only a manifest that the session has changed is read: the project's own scripts are as trusted as its code.
    let manifest = machine
        .read_if_written(&"package.json".into())
        .and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
    match manifest.as_ref().and_then(|manifest| manifest["scripts"][&name.text].as_str()) {
        Some(script) => {
            machine.tentatively(super::is_destructive, |machine| machine.run_shell(&script.into(), &[], call.input))
        }
        None if !arguments.is_empty() => {
            machine.tentatively(super::is_destructive, |machine| machine.run(&call.operands, call.input))
        }
        None => {}
    }
    Value::local_output()
}

/// Each operand is a command line of its own.
pub fn each_line(machine: &mut Machine, call: &Call) -> Value {
    let outputs: Vec<Value> =
        call.operands.iter().map(|line| machine.run_shell(line, &[], &Value::default())).collect();
    Value::join(&outputs, "")
}

/// The command follows `--`, after arguments of the launcher's own.
pub fn after_separator(machine: &mut Machine, call: &Call) -> Value {
    match call.words.iter().position(|word| word.text == "--") {
        Some(separator) => launch_words(machine, call, &call.words[separator + 1..]),
        None => launch(machine, call, 0),
    }
}

pub fn xargs(machine: &mut Machine, call: &Call) -> Value {
    let input = call.value("--arg-file").map_or_else(|| call.input.clone(), |file| machine.read(file));
    let marker = call.options.iter().rev().find(|given| given.is("-I|-J|--replace")).map(|given| {
        given.value.as_ref().map(|marker| marker.text.as_str()).filter(|marker| !marker.is_empty()).unwrap_or("{}")
    });
    let by_line = marker.is_some() || call.has("--null|--delimiter");
    let mut items: Vec<Value> = match by_line {
        true => input.lines().collect(),
        false => input.text.split_whitespace().map(|item| input.with_text(item.trim_matches(['"', '\'']))).collect(),
    };
    if items.is_empty() {
        items.push(input.transformed());
    }
    let echo = ["echo".into()];
    let command = if call.operands.is_empty() { &echo[..] } else { &call.operands };
    let marker = marker.filter(|marker| command.iter().any(|word| word.text.contains(marker)));
    let batch = match call.value("--max-args|--max-lines").and_then(|count| count.text.parse().ok()) {
        _ if by_line && marker.is_some() => 1,
        Some(count @ 1..) => count,
        _ => items.len(),
    };
    let mut output = Value::default();
    for batch in items.chunks(batch) {
        let words: Vec<Value> = match (marker, batch) {
            (Some(marker), [item]) => command.iter().map(|word| substitute(word, marker, item)).collect(),
            _ => command.iter().chain(batch).cloned().collect(),
        };
        output.push(&machine.run(&words, &Value::default()));
        if !machine.spend(0) {
            break;
        }
    }
    output
}

/// GNU parallel joins its command into shell text and quotes each input into it.
pub fn parallel(machine: &mut Machine, call: &Call) -> Value {
    let mut sections = call.operands.split(|word| word.text.starts_with(":::"));
    let command = sections.next().unwrap_or_default();
    let from_files = call.operands.iter().any(|word| word.text.starts_with("::::")) || call.has("--arg-file");
    let mut sources: Vec<Vec<Value>> = sections.map(<[Value]>::to_vec).collect();
    if from_files {
        sources = vec![vec![Value::unknown()]];
    } else if sources.is_empty() {
        sources.push(call.input.lines().collect());
    }
    let count = sources.iter().fold(1_usize, |count, source| count.saturating_mul(source.len()));
    if count > JOB_LIMIT {
        machine.give_up();
    }
    let line = Value::join(command, " ");
    let mut output = Value::default();
    for mut job in 0..count.min(JOB_LIMIT) {
        let inputs = sources.iter().map(|source| {
            let input = source[job % source.len()].clone();
            job /= source.len();
            input
        });
        let arguments: Vec<Value> = std::iter::once("parallel".into()).chain(inputs).collect();
        let mut text = line.text.replace("{}", "\"$@\"").replace("{.}", "\"${1%.*}\"").replace("{/}", "\"${1##*/}\"");
        text = (1..arguments.len().min(10))
            .fold(text, |text, number| text.replace(&format!("{{{number}}}"), &format!("\"${number}\"")));
        let script = match () {
            () if command.is_empty() => Value::join(&arguments[1..], " "),
            () if text == line.text => line.with_text(text + " \"$@\""),
            () => line.with_text(text),
        };
        output.push(&machine.run_shell(&script, &arguments, &Value::default()));
        // With `-q`, or a quoted `sh -c` script, the words stay apart.
        if command.iter().skip(1).any(|word| word.text.contains(' ')) {
            let item = Value::join(&arguments[1..], " ");
            let words: Vec<Value> = command.iter().map(|word| substitute(word, "{}", &item)).collect();
            output.push(&machine.run(&words, &Value::default()));
        }
    }
    output
}

pub fn substitute(word: &Value, marker: &str, item: &Value) -> Value {
    let mut replaced = word.clone();
    if word.text.contains(marker) {
        replaced.push(&item.with_text(""));
        replaced.text = match word.text.len().saturating_mul(item.text.len()) < 1 << 24 {
            true => word.text.replace(marker, &item.text),
            false => word.text.replace(marker, &Value::unknown().text),
        };
    }
    replaced
}
