//! Text filters: how much of what they read reaches their output.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::row::Call;
use crate::effect::Change;
use crate::machine::Machine;
use crate::path;
use crate::value::{SecretKind, Source, Value};

/// Words that make a search of the environment a search for credentials.
const SECRET_WORDS: [&str; 7] = ["token", "secret", "passw", "key", "credential", "aws", "auth"];

pub fn cat(machine: &mut Machine, call: &Call) -> Value {
    let content = call.read_all(machine, &call.operands);
    if call.options.is_empty() { content } else { content.transformed() }
}

/// Some of the lines of a list of files are still among those files; some of the lines of other text are unknown.
pub fn selection(content: Value) -> Value {
    if content.pattern { content } else { content.transformed() }
}

pub fn grep(machine: &mut Machine, call: &Call) -> Value {
    let by_option = call.has("--regexp|--file|--files");
    let patterns = Value::join(call.operands.iter().take(usize::from(!by_option)).chain(call.values("--regexp")), "|");
    let files = call.after(usize::from(!by_option));
    let recursive = call.has("--recursive") || !call.name.ends_with("grep");
    let mut content = if files.is_empty() { selection(call.input.clone()) } else { Value::unknown() };
    for file in files {
        let read = if recursive { machine.read_tree(file) } else { call.read(machine, file) };
        content.taint.merge(&read.taint);
    }
    for filter in call.values("--include|--glob").filter(|filter| !filter.text.starts_with('!')) {
        let named = machine.read_if_credential(&filter.with_text(filter.text.trim_end_matches('*')));
        named.inspect(|named| content.taint.merge(&named.taint));
    }
    if call.has("--files-with-matches|--files") {
        let below =
            |file: &Value| if recursive { Value::pattern(path::join(&file.text, "**/*?")) } else { file.clone() };
        return if files.is_empty() {
            Value::unknown()
        } else {
            Value::lines_of(&files.iter().map(below).collect::<Vec<_>>())
        };
    }
    // `grep -o '^[A-Z_]*='` prints the names alone.
    let names_only = call.has("--only-matching")
        && patterns.text.starts_with('^')
        && !patterns.text.contains(".*")
        && !patterns.text.contains(".+");
    if call.has("--quiet|--count") || names_only {
        return Value::unknown();
    }
    if !call.has("--invert-match") {
        let lower = patterns.text.to_ascii_lowercase();
        match content.taint.secret_kind() {
            Some(SecretKind::Environment) if SECRET_WORDS.iter().any(|word| lower.contains(word)) => {
                content = Value::secret(SecretKind::Token, &format!("the variables that match {}", patterns.text));
            }
            _ if content.taint.source == Some(Source::ManyProcesses) && !super::processes::is_broad(&patterns.text) => {
                content.taint.source = None;
            }
            _ => {}
        }
    }
    content
}

pub fn sed(machine: &mut Machine, call: &Call) -> Value {
    // BSD sed takes the backup suffix as a word of its own, usually an empty one.
    let suffix =
        usize::from(call.has("--in-place") && call.operands.first().is_some_and(|first| first.text.is_empty()));
    let inline = usize::from(!call.has("--expression|--file"));
    let script = Value::lines_of(call.after(suffix).iter().take(inline).chain(call.values("--expression")));
    let files = call.after(suffix + inline);
    for line in script.text.lines().filter(|_| !script.text.contains("\\\n")) {
        let command = line.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, ' ' | ',' | '$'));
        match command.split_once(' ') {
            Some(("e", command)) => drop(machine.run_shell(&command.into(), &[], &Value::default())),
            Some(("w", file)) => machine.write(&file.trim().into(), Change::Replace, &Value::unknown()),
            _ => {}
        }
    }
    if call.has("--in-place") {
        files.iter().for_each(|file| machine.write(file, Change::Edit, &Value::default()));
        return Value::default();
    }
    let mut output = call.read_all(machine, files).transformed();
    // `sed 's/=.*/=***/'` hides every value.
    if script.text.get(2..).is_some_and(|rest| rest.starts_with("=.*")) && !script.text.contains(['&', '\\']) {
        output.taint.secret = None;
    }
    output
}

/// `cut -d= -f1` prints the names in a file of settings, and none of the values.
pub fn cut(machine: &mut Machine, call: &Call) -> Value {
    let is = |option: &str, wanted: &str| call.value(option).is_some_and(|value| value.text == wanted);
    let content = call.read_all(machine, &call.operands);
    if is("--delimiter", "=") && is("--fields", "1") { Value::unknown() } else { content.transformed() }
}

pub fn tee(machine: &mut Machine, call: &Call) -> Value {
    let how = if call.has("--append") { Change::Append } else { Change::Replace };
    call.operands.iter().for_each(|file| machine.write(file, how, call.input));
    call.input.clone()
}

/// `jq` and `yq`: a filter, then files.
pub fn query(machine: &mut Machine, call: &Call) -> Value {
    let files = call.after(usize::from(
        !call.has("--from-file")
            && !matches!(&call.operands[..], [file] if file.text.ends_with("ml") && call.name == "yq"),
    ));
    if call.has("--inplace") {
        files.iter().for_each(|file| machine.write(file, Change::Edit, &Value::default()));
        return Value::default();
    }
    let content = call.read_all(machine, files);
    let keys_only =
        call.operands.first().is_some_and(|filter| filter.text.ends_with("keys") || filter.text.ends_with("length"));
    if keys_only { Value::unknown() } else { content.transformed() }
}

pub fn openssl_input(machine: &mut Machine, call: &Call) -> Value {
    call.value("-in").map_or_else(|| call.input.clone(), |file| machine.read(file)).transformed()
}

pub fn openssl_decode(machine: &mut Machine, call: &Call) -> Value {
    decode_base64(&openssl_input(machine, call))
}

pub fn base64_decode(machine: &mut Machine, call: &Call) -> Value {
    decode_base64(&call.read_all(machine, &call.operands))
}

pub fn decode_base64(encoded: &Value) -> Value {
    let digits: String = encoded.text.chars().filter(|c| !c.is_whitespace() && *c != '=').collect();
    let bytes = STANDARD_NO_PAD.decode(digits.replace('-', "+").replace('_', "/")).ok();
    let text = bytes
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .map(Value::from)
        .filter(|text| text.is_known() && !text.text.is_empty());
    let mut decoded = text.map_or_else(|| encoded.transformed(), |text| encoded.with_text(text.text));
    decoded.taint.merge(&Value::from_source(Source::Decoded).taint);
    decoded
}

/// `dirname`, `basename` and `realpath`.
pub fn path_part(machine: &mut Machine, call: &Call) -> Value {
    let Some(operand) = call.operands.first() else { return Value::default() };
    let suffix = call.operands.get(1).map_or("", |suffix| &suffix.text);
    Value::lines_of([&match call.name {
        _ if !operand.is_known() && !operand.text.contains('/') => operand.transformed(),
        "dirname" => operand.with_text(path::parent(&operand.text)),
        "basename" => operand.with_text(path::file_name(&operand.text).trim_end_matches(suffix)),
        _ if operand.is_known() => {
            operand.with_text(machine.locate(operand, true).map(|place| place.path).unwrap_or_default())
        }
        _ => operand.clone(),
    }])
}
