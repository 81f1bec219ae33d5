//! Programs that make, copy, move and remove files.

use super::row::Call;
use crate::effect::Change;
use crate::machine::Machine;
use crate::path;
use crate::value::Value;

pub fn rm(machine: &mut Machine, call: &Call) -> Value {
    let tree = call.has("--recursive") || !matches!(&*call.name.to_ascii_lowercase(), "rm" | "unlink" | "srm");
    for operand in &call.operands {
        // The programs from npm expand patterns themselves.
        machine.delete(&Value { pattern: operand.pattern || call.name.len() > 3, ..operand.clone() }, tree);
    }
    Value::default()
}

pub fn shred(machine: &mut Machine, call: &Call) -> Value {
    call.operands.iter().for_each(|file| machine.delete(file, false));
    Value::default()
}

pub fn mkdir(machine: &mut Machine, call: &Call) -> Value {
    call.operands.iter().for_each(|folder| machine.make_folder(folder));
    Value::default()
}

pub fn mktemp(machine: &mut Machine, call: &Call) -> Value {
    let serial = format!("{:010}", machine.next_serial());
    let name = call
        .operands
        .first()
        .map_or_else(|| format!("tmp.{serial}"), |template| template.text.replacen("XXX", &serial, 1));
    let folder = match call.value("-p|--tmpdir") {
        Some(folder) => folder.clone(),
        None if call.operands.is_empty() || call.has("-t|--tmpdir") => machine.environment("TMPDIR"),
        None => machine.environment("PWD"),
    };
    let made = folder.with_text(if name.starts_with('/') { name } else { path::join(&folder.text, &name) });
    machine.scratch(&made, call.has("--directory"));
    Value::lines_of([&made])
}

/// `cp`, `mv`, `ln` and `install`.
pub fn transfer(machine: &mut Machine, call: &Call) -> Value {
    let here = ["./".into()];
    let (target, sources) = match (call.value("--target-directory"), call.operands.split_last()) {
        (Some(folder), _) => (folder, call.operands.as_slice()),
        (None, Some((_, []))) if call.name == "ln" => (&here[0], call.operands.as_slice()),
        (None, Some(split)) => split,
        (None, None) => return Value::default(),
    };
    for (source, target) in destinations(machine, sources, target, call.has("--target-directory"), call.has("-T")) {
        match &*call.name.to_ascii_lowercase() {
            _ if call.has("--no-clobber") && machine.exists(&target) => {}
            "mv" => machine.rename(source, &target),
            "ln" => machine.link(source, &target, call.has("--symbolic")),
            _ => machine.copy(source, &target),
        }
    }
    Value::default()
}

/// Pairs each source with the path that it ends up at.
pub fn destinations<'v>(
    machine: &mut Machine,
    sources: &'v [Value],
    target: &Value,
    is_folder: bool,
    is_name: bool,
) -> Vec<(&'v Value, Value)> {
    let into = !is_name && (is_folder || sources.len() > 1 || machine.is_folder(target));
    let inside = |source: &Value| Value {
        pattern: source.pattern,
        ..target.with_text(path::join(&target.text, path::file_name(&source.text)))
    };
    sources.iter().map(|source| (source, if into { inside(source) } else { target.clone() })).collect()
}

/// `chmod`, `chown` and their kind: a mode or an owner, then files.
pub fn permissions(machine: &mut Machine, call: &Call) -> Value {
    let how = if call.has("--recursive") { Change::TreePermissions } else { Change::Permissions };
    let has_mode = call.operands.len() > 1 && !call.has("--reference");
    call.after(usize::from(has_mode)).iter().for_each(|file| machine.write(file, how, &Value::default()));
    Value::default()
}

/// Emptying a file loses as much as deleting it.
pub fn truncate(machine: &mut Machine, call: &Call) -> Value {
    for file in &call.operands {
        machine.write(file, Change::Replace, &Value::default());
        if call.value("--size").is_some_and(|size| size.text == "0") {
            machine.delete(file, false);
        }
    }
    Value::default()
}

/// A new key is harmless; one in the place of an old key is not.
pub fn generate_key(machine: &mut Machine, call: &Call) -> Value {
    if let Some(file) = call.value("-f").filter(|file| machine.exists(file)) {
        machine.write(file, Change::Replace, &Value::unknown());
    }
    Value::default()
}

pub fn dd(machine: &mut Machine, call: &Call) -> Value {
    let setting =
        |name: &str| call.operands.iter().rev().find_map(|word| Some(word.with_text(word.text.strip_prefix(name)?)));
    let content = setting("if=").map_or_else(|| call.input.clone(), |file| machine.read(&file));
    let Some(file) = setting("of=") else { return content };
    machine.write(&file, Change::Replace, &content);
    Value::default()
}

/// Programs that format or partition: any device among the arguments is overwritten, and so is an image file.
pub fn format(machine: &mut Machine, call: &Call) -> Value {
    let devices: Vec<&Value> =
        call.words.iter().filter(|word| word.text.starts_with("/dev/") || !word.is_known()).collect();
    for device in if devices.is_empty() { call.operands.iter().take(1).collect() } else { devices } {
        match device.is_known() {
            true => machine.write(device, Change::Replace, &Value::unknown()),
            false => machine.delete(device, true),
        }
    }
    Value::default()
}

/// What `ls` prints stands for the files themselves, as far as a later command is concerned.
pub fn ls(machine: &mut Machine, call: &Call) -> Value {
    call.operands.iter().for_each(|path| machine.inspect(path));
    match call.operands.iter().any(|path| path.pattern) {
        true => Value::lines_of(&call.operands),
        false if call.operands.is_empty() => Value::pattern("*\n".to_owned()),
        false => Value::unknown(),
    }
}

pub fn patch(machine: &mut Machine, call: &Call) -> Value {
    let (edited, patches) = call.operands.split_at(usize::from(call.name == "patch").min(call.operands.len()));
    let text = match call.value("--input") {
        Some(file) => machine.read(file),
        None if call.name == "apply_patch" => Value::lines_of(patches.iter().chain([call.input])),
        None => call.read_all(machine, patches),
    };
    edited.iter().for_each(|file| machine.write(file, Change::Edit, &Value::default()));
    let text = machine.recall(&text);
    crate::patch::apply(machine, &text.into());
    Value::default()
}
