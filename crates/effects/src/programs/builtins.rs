//! Shell builtins: the commands that change the shell's own state.

use std::rc::Rc;

use super::row::Call;
use crate::machine::Machine;
use crate::shell::escapes::unescape;
use crate::shell::syntax::name_length;
use crate::value::Value;

pub fn cd(machine: &mut Machine, call: &Call) -> Value {
    let folder = match call.operands.first() {
        None if call.name == "cd" => machine.environment("HOME"),
        Some(folder) if folder.text != "-" => folder.clone(),
        _ => machine.environment("OLDPWD"),
    };
    machine.enter(&folder, true);
    Value::default()
}

pub fn pwd(machine: &mut Machine, _: &Call) -> Value {
    Value::lines_of([&machine.scope.folder.as_ref().into()])
}

pub fn echo(_: &mut Machine, call: &Call) -> Value {
    let is_flags = |word: &&Value| {
        word.text
            .strip_prefix('-')
            .is_some_and(|flags| !flags.is_empty() && flags.bytes().all(|flag| b"neE".contains(&flag)))
    };
    let (flags, words) = call.words.split_at(call.words.iter().take_while(is_flags).count());
    let has = |flag: char| flags.iter().any(|flags| flags.text.contains(flag));
    let mut output = Value::join(words, " ");
    if has('e') {
        output.text = unescape(&output.text);
    }
    output.text.push_str(if has('n') { "" } else { "\n" });
    output
}

pub fn printf(machine: &mut Machine, call: &Call) -> Value {
    let Some((format, mut arguments)) = call.operands.split_first() else { return Value::default() };
    let mut output = format.with_text("");
    let format = unescape(&format.text);
    loop {
        let before = arguments.len();
        let mut pieces = format.split('%');
        output.text.push_str(pieces.next().unwrap_or_default());
        while let Some(piece) = pieces.next() {
            let Some((conversion, after)) = piece
                .find(char::is_alphabetic)
                .filter(|at| *at < 8)
                .map(|at| piece.split_at(at + piece[at..].chars().next().map_or(0, char::len_utf8)))
            else {
                output.text.extend(["%", piece, if piece.is_empty() { pieces.next().unwrap_or_default() } else { "" }]);
                continue;
            };
            match arguments.split_off_first() {
                Some(argument) if conversion.ends_with('b') => {
                    output.push(&argument.with_text(unescape(&argument.text)))
                }
                Some(argument) if conversion.contains('.') || conversion.ends_with('c') => {
                    output.push(&argument.transformed())
                }
                Some(argument) => output.push(argument),
                None => {}
            }
            output.text.push_str(after);
        }
        if arguments.is_empty() || arguments.len() == before || !machine.spend(format.len() * 8) {
            break;
        }
    }
    let Some(name) = call.value("-v") else { return output };
    machine.compute(name);
    machine.assign(&name.text, output);
    Value::default()
}

/// Lines that `read` tells apart. Of more, each may be anything.
const LINE_LIMIT: usize = 1000;

pub fn read(machine: &mut Machine, call: &Call) -> Value {
    let input = match call.value("-u") {
        Some(number) => machine.read(&format!("/dev/fd/{}", number.text).into()),
        None => call.input.clone(),
    };
    let mut lines: Vec<Value> = input.lines().take(LINE_LIMIT + 1).collect();
    if let Some(delimiter) = call.value("-d").filter(|_| !lines.is_empty()) {
        // The lines stay, since what `find -print0` prints is held as lines too.
        let pieces = input.text.split(delimiter.text.chars().next().unwrap_or('\0')).map(str::trim);
        let whole = pieces.filter(|piece| !piece.is_empty() && !lines.iter().any(|line| line.text == *piece));
        lines.extend(Vec::from_iter(whole.take(LINE_LIMIT).map(|piece| input.with_text(piece))));
    }
    if lines.is_empty() || lines.len() > LINE_LIMIT {
        lines = vec![input.transformed()];
    }
    call.operands.iter().for_each(|name| machine.compute(name));
    if call.name != "read" {
        machine.assign_all(call.operands.first().map_or("MAPFILE", |name| &name.text), lines, true);
    } else if let Some(name) = call.value("-a") {
        let words = lines.iter().flat_map(|line| line.text.split_whitespace().map(|word| line.with_text(word)));
        machine.assign_all(&name.text, words.collect(), true);
    } else if call.operands.len() < 2 {
        machine.assign_all(call.operands.first().map_or("REPLY", |name| &name.text), lines, false);
    } else {
        let separators = machine.environment("IFS").text;
        for (index, name) in call.operands.iter().enumerate() {
            let field = |line: &Value| {
                let field = line.text.trim().splitn(call.operands.len(), |c| separators.contains(c)).nth(index);
                field.filter(|_| line.is_known()).map_or_else(|| line.transformed(), |field| line.with_text(field))
            };
            machine.assign_all(&name.text, lines.iter().map(field).collect(), false);
        }
    }
    Value::default()
}

/// `export`, `declare`, `local` and `readonly`.
pub fn declare(machine: &mut Machine, call: &Call) -> Value {
    if call.operands.is_empty() || call.has("-p") {
        return super::launchers::printenv(machine, call);
    }
    for operand in &call.operands {
        let (name, rest) = operand.text.split_at(name_length(&operand.text));
        if call.name != "export" && call.name != "readonly" && !call.has("-g") {
            machine.declare_local(name);
        }
        match rest.strip_prefix('=') {
            Some(target) if call.has("-n") && call.name != "export" => {
                machine.variable_mut(name).reference = Some(target.to_owned())
            }
            Some(value) => machine.assign(name, operand.with_text(value)),
            None if rest.is_empty() => {}
            None => {
                machine.compute(operand);
                machine.assign(name, operand.transformed());
            }
        }
        if call.has("-i") {
            machine.compute(&operand.with_text(rest));
        }
        if call.name == "export" || call.has("-x") {
            let value = machine.environment(name);
            machine.export(name, value);
        }
    }
    Value::default()
}

pub fn unset(machine: &mut Machine, call: &Call) -> Value {
    for name in &call.operands {
        machine.compute(name);
        if machine.scope.functions.contains_key(&name.text) {
            Rc::make_mut(&mut machine.scope.functions)
                .entry(name.text.clone())
                .and_modify(|function| function.certain = false);
        }
        if !call.has("-f") {
            machine.assign_all(&name.text, Vec::new(), false);
        }
    }
    Value::default()
}

pub fn set(machine: &mut Machine, call: &Call) -> Value {
    if call.words.is_empty() {
        return super::launchers::printenv(machine, call);
    }
    machine.scope.exits_on_error |= call.has("-e") || call.values("-o").any(|option| option.text == "errexit");
    match call.operands.first() {
        Some(first) if first.text.starts_with('+') => machine.scope.exits_on_error &= !first.text.contains('e'),
        None if call.before_separator.is_none() => {}
        _ => machine.scope.arguments = machine.scope.arguments.iter().take(1).chain(&call.operands).cloned().collect(),
    }
    Value::default()
}

pub fn shift(machine: &mut Machine, call: &Call) -> Value {
    let count = call.operands.first().and_then(|count| count.text.parse().ok()).unwrap_or(1_usize);
    let arguments = &machine.scope.arguments;
    machine.scope.arguments =
        arguments.iter().take(1).chain(arguments.iter().skip(count.saturating_add(1))).cloned().collect();
    Value::default()
}

pub fn eval(machine: &mut Machine, call: &Call) -> Value {
    let words = call.words.strip_prefix(&["--".into()]).unwrap_or(call.words);
    machine.evaluate(&Value::join(words, " "), call.input)
}

/// Sourcing a credential file uses it, and shows nothing.
pub fn source(machine: &mut Machine, call: &Call) -> Value {
    let Some(file) = call.operands.first() else { return Value::default() };
    let script = call.read(machine, file);
    let outer = Rc::clone(&machine.scope.arguments);
    if call.operands.len() > 1 {
        machine.scope.arguments = call.operands.as_slice().into();
    }
    let output = machine.evaluate(&script, &Value::default());
    machine.scope.arguments = outer;
    output
}

pub fn trap(machine: &mut Machine, call: &Call) -> Value {
    match call.operands.as_slice() {
        [action, _, ..] if action.text != "-" => machine.defer(action),
        _ => {}
    }
    Value::default()
}

/// `alias name=text`, and `hash -p program name`, which amounts to the same.
pub fn alias(machine: &mut Machine, call: &Call) -> Value {
    for operand in &call.operands {
        let hashed = call.value("-p").map(|program| (operand.text.as_str(), program.text.as_str()));
        if let Some((name, text)) = hashed.or_else(|| operand.text.split_once('=')) {
            machine.spend(machine.scope.aliases.len() * 64);
            Rc::make_mut(&mut machine.scope.aliases).insert(name.to_owned(), operand.with_text(text));
        }
    }
    Value::default()
}

/// Builtins that do arithmetic on their arguments, or may.
pub fn arithmetic(machine: &mut Machine, call: &Call) -> Value {
    if call.name == "let" || call.words.iter().any(|word| word.text == "-v") {
        call.words.iter().for_each(|word| machine.compute(word));
    }
    Value::default()
}

pub fn wait(machine: &mut Machine, _: &Call) -> Value {
    machine.jobs = 0;
    Value::default()
}

/// A job that is disowned is one that `wait` no longer holds back.
pub fn disown(machine: &mut Machine, _: &Call) -> Value {
    machine.disowned = true;
    Value::default()
}

pub fn leave(machine: &mut Machine, _: &Call) -> Value {
    machine.leaves_loop = true;
    Value::default()
}

/// `which` and `command -v`: some path that ends in the name.
pub fn which(_: &mut Machine, call: &Call) -> Value {
    let paths: Vec<Value> =
        call.operands.iter().map(|name| name.with_text(crate::path::normalise("/usr/bin", &name.text))).collect();
    Value::lines_of(&paths)
}
