//! Archivers and compressors: what goes into an archive, and where the archive goes.

use super::remote::remote_path;
use super::row::Call;
use crate::address::Destination;
use crate::effect::Change;
use crate::machine::{Carrier, Machine};
use crate::path;
use crate::value::{SecretKind, Value};

pub fn tar(machine: &mut Machine, call: &Call) -> Value {
    if let Some(line) = tar_in_full(machine, call) {
        return machine.isolated(|machine| {
            machine.assign_all("TAR_OPTIONS", Vec::new(), false);
            machine.run(&line, call.input)
        });
    }
    let tape = machine.lookup("TAPE").and_then(|values| values.into_iter().next());
    let archive = call.value("--file").cloned().or(tape).filter(|archive| archive.text != "-");
    let folder = call.value("--directory");
    if !call.has("--create|--append|--update") {
        let content = archive.map_or_else(|| call.input.clone(), |archive| machine.read(&archive));
        if call.has("--extract") && !call.has("--to-stdout") {
            unpack(machine, folder);
        }
        return if call.has("--to-stdout") { content.transformed() } else { Value::unknown() };
    }
    let mut content = machine.isolated(|machine| {
        folder.inspect(|folder| machine.enter(folder, false));
        if call.has("--remove-files") {
            call.operands.iter().for_each(|file| machine.delete(file, true));
        }
        pack(machine, call, &call.operands)
    });
    if call.has("--exclude") && content.taint.secret_kind() == Some(SecretKind::Folder) {
        content.taint.secret = None;
    }
    let Some(archive) = archive else { return content };
    match remote_path(&archive) {
        Some((host, _)) => {
            let destination = Destination::parse(host, "ssh");
            machine.send(&destination, &content, Carrier::Body);
            machine.connect(destination, None, true);
        }
        None => machine.write(&archive, Change::Replace, &content),
    }
    Value::default()
}

/// The command with `TAR_OPTIONS` put in front, and with old-style options such as `czf NAME` given their dashes.
fn tar_in_full(machine: &mut Machine, call: &Call) -> Option<Vec<Value>> {
    let standing = machine.lookup("TAR_OPTIONS").unwrap_or_default();
    let old_style = call
        .words
        .first()
        .filter(|first| !first.text.is_empty() && first.text.bytes().all(|letter| letter.is_ascii_alphabetic()));
    if standing.is_empty() && old_style.is_none() {
        return None;
    }
    let mut line = vec![Value::from("tar")];
    line.extend(standing.iter().flat_map(|options| options.text.split_whitespace().map(Value::from)));
    let mut rest = call.words.iter().skip(usize::from(old_style.is_some()));
    for letter in old_style.iter().flat_map(|letters| letters.text.chars()) {
        line.push(format!("-{letter}").into());
        if "fCTXIb".contains(letter) {
            line.extend(rest.next().cloned());
        }
    }
    line.extend(rest.cloned());
    Some(line)
}

/// `zip ARCHIVE FILES…` and `7z a ARCHIVE FILES…`
pub fn zip(machine: &mut Machine, call: &Call) -> Value {
    let Some((archive, files)) = call.operands.split_first() else { return Value::default() };
    let excluded_from = call.options.iter().find(|given| given.is("-x")).map_or(usize::MAX, |given| given.position);
    let kept = files.iter().zip(call.positions.iter().skip(1)).filter(|(_, (position, _))| *position < excluded_from);
    let listed = call.input.lines().filter(|_| call.has("-@"));
    let content = pack(machine, call, &kept.map(|(file, _)| file.clone()).chain(listed).collect::<Vec<_>>());
    if archive.text == "-" {
        return content;
    }
    machine.write(archive, Change::Replace, &content);
    Value::default()
}

pub fn unzip(machine: &mut Machine, call: &Call) -> Value {
    call.operands.iter().take(1).for_each(|archive| machine.inspect(archive));
    unpack(machine, call.value("-d"));
    Value::default()
}

/// `gzip` and its kind, which write `NAME.suffix` next to each file.
pub fn compress(machine: &mut Machine, call: &Call) -> Value {
    if call.operands.is_empty() || call.has("--stdout") {
        return call.read_all(machine, &call.operands).transformed();
    }
    let suffix = match call.name {
        "bzip2" => "bz2",
        "gzip" | "pigz" => "gz",
        "zstd" => "zst",
        name => name,
    };
    for file in &call.operands {
        let content = machine.read(file).transformed();
        let name = match call.has("--decompress") || call.name.contains("un") {
            true => file.text.rsplit_once('.').map_or(file.text.as_str(), |(stem, _)| stem).to_owned(),
            false => format!("{}.{suffix}", file.text),
        };
        machine.write(&file.with_text(name), Change::Replace, &content);
    }
    Value::default()
}

fn pack(machine: &mut Machine, call: &Call, files: &[Value]) -> Value {
    let listed: Vec<Value> =
        call.values("--files-from").flat_map(|list| call.read(machine, list).lines().collect::<Vec<_>>()).collect();
    let mut content = Value::unknown();
    files.iter().chain(&listed).for_each(|file| content.taint.merge(&machine.read_tree(file).taint));
    content
}

fn unpack(machine: &mut Machine, folder: Option<&Value>) {
    let folder = folder.cloned().unwrap_or_else(|| ".".into());
    machine.write(&folder.with_text(path::join(&folder.text, "(archive contents)")), Change::Create, &Value::default());
}
