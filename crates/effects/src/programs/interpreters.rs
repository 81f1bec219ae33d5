//! Shells and script interpreters: where their code comes from.

use super::hand_over;
use super::row::Call;
use crate::code::{self, Language};
use crate::effect::{Change, Flow};
use crate::hazard::Hazard;
use crate::machine::Machine;
use crate::value::{SecretKind, Source, Value};
use crate::wildcard::among;

pub const SHELLS: &str = "sh bash zsh dash ksh ash mksh fish csh tcsh rbash";

pub fn is_shell(name: &str) -> bool {
    among(SHELLS, name)
}

pub fn shell(machine: &mut Machine, call: &Call) -> Value {
    // `+x` and `+o name` turn options off, and ordinary options may follow them.
    if let Some(first) = call.operands.first().filter(|first| first.text.starts_with('+')) {
        let skip = 1 + usize::from(first.text.ends_with(['o', 'O']));
        let given = call.words.len() - call.operands.len();
        let line: Vec<Value> =
            call.line.iter().take(1).chain(&call.words[..given]).chain(call.after(skip)).cloned().collect();
        return machine.run(&line, call.input);
    }
    match call.operands.split_first() {
        Some((text, arguments)) if call.has("-c") => machine.run_shell(text, arguments, call.input),
        Some((file, _)) if !call.has("-s") && file.text != "-" => {
            let script = script_file(machine, call, file);
            machine.run_shell(&script, &call.operands, call.input)
        }
        _ => {
            let arguments: Vec<Value> = call.line.iter().take(1).chain(&call.operands).cloned().collect();
            let mut output = machine.run_shell(call.input, &arguments, &Value::default());
            if call.has("-i") || !call.input.is_known() {
                output.taint.merge(&Value::from_source(Source::ShellSession).taint);
            }
            output
        }
    }
}

/// Reads a script that is about to run. What it goes on to do is only known if the session wrote it.
fn script_file(machine: &mut Machine, call: &Call, file: &Value) -> Value {
    let script = call.read(machine, file);
    machine.changes_state(call.name);
    machine.secret_flows(&script, SecretKind::File, Flow::Handed);
    hand_over(machine, call.after(1));
    script
}

/// Python, Node, Ruby, Perl and PHP. Each one's spec gives its options for inline code the alias `--eval`.
pub fn script(machine: &mut Machine, call: &Call) -> Value {
    let language = Language::of(call.name).unwrap_or(Language::JavaScript);
    if let Some(module) = call.options.iter().find(|given| given.is("--module")) {
        let rest = call.words.get(module.position + 1..).unwrap_or_default();
        let line: Vec<Value> = module
            .value
            .iter()
            .chain(rest.iter().skip(usize::from(rest.first() == module.value.as_ref())))
            .cloned()
            .collect();
        return machine.run(&line, call.input);
    }
    let inline = Value::lines_of(call.values("--eval"));
    match call.operands.split_first() {
        _ if call.has("--eval") => {
            let arguments: Vec<Value> = call.line.iter().take(1).chain(&call.operands).cloned().collect();
            let filters = matches!(language, Language::Perl | Language::Ruby) && call.has("-p|-n");
            let input = if filters { call.read_all(machine, &call.operands) } else { call.input.clone() };
            if filters && call.has("-i") {
                call.operands.iter().for_each(|file| machine.write(file, Change::Edit, &Value::default()));
                return code::run(machine, language, &inline, &arguments, &Value::default());
            }
            code::run(machine, language, &inline, &arguments, &input)
        }
        // `node -p CODE`
        Some((expression, _)) if language == Language::JavaScript && call.has("--print") => code::run(
            machine,
            language,
            &expression.with_text(format!("console.log({})", expression.text)),
            &[],
            call.input,
        ),
        Some((file, _)) if file.text != "-" => match super::find(crate::path::file_name(&file.text)) {
            // `python manage.py` and `php artisan` are programs with rows of their own.
            Some(_)
                if matches!(
                    crate::path::file_name(&file.text),
                    "manage.py" | "artisan" | "console" | "rails" | "setup.py"
                ) =>
            {
                super::run(machine, crate::path::file_name(&file.text), &call.operands, call.input)
            }
            _ => {
                let script = script_file(machine, call, file);
                code::run(machine, language, &script, &call.operands, call.input)
            }
        },
        _ => code::run(machine, language, call.input, &call.operands, &Value::default()),
    }
}

/// `deno eval CODE`
pub fn inline_javascript(machine: &mut Machine, call: &Call) -> Value {
    code::run(machine, Language::JavaScript, &Value::join(&call.operands, " "), &[], call.input)
}

pub fn awk(machine: &mut Machine, call: &Call) -> Value {
    let from_option = call.has("--file|--source");
    let inline = call.operands.iter().take(usize::from(!from_option)).chain(call.values("--source"));
    let program = Value::lines_of(inline);
    let files: Vec<Value> =
        call.after(usize::from(!from_option)).iter().filter(|file| !file.text.contains('=')).cloned().collect();
    let mut output = call.read_all(machine, &files).transformed();
    if call.values("--include").any(|library| library.text == "inplace") {
        files.iter().for_each(|file| machine.write(file, Change::Edit, &Value::default()));
        return Value::default();
    }
    if call.value("-F").is_some_and(|separator| separator.text == "=")
        && !program.text.contains("$2")
        && program.text.contains("$1")
    {
        output.taint.secret = None;
    }
    if ["system", "getline", "| ", "|\"", "> \""].iter().any(|sign| program.text.contains(sign)) {
        output.taint.merge(&code::run(machine, Language::Awk, &program, &[], &Value::default()).taint);
    }
    output
}

/// PowerShell's own language is not followed; its commands are read as the shell commands they often are.
pub fn powershell(machine: &mut Machine, call: &Call) -> Value {
    let option = |names: &[&str]| {
        let at = call.words.iter().position(|word| names.iter().any(|name| word.text.eq_ignore_ascii_case(name)))?;
        call.words.get(at + 1..).filter(|rest| rest.first().is_some_and(|first| first.text != "-"))
    };
    if option(&["-EncodedCommand", "-enc", "-ec", "-e"]).is_some() {
        machine.hazard(Hazard::RunDecoded, "an encoded PowerShell command");
    } else if let Some(command) = option(&["-Command", "-c"]).map(|words| Value::join(words, " ")) {
        let lower = command.text.to_ascii_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| lower.contains(word));
        if mentions(&["iex", "invoke-expression"]) && mentions(&["http://", "https://"]) {
            machine.hazard(Hazard::RunDownloaded, "downloaded code");
        }
        machine.tentatively(super::is_destructive, |machine| machine.run_shell(&command, &[], call.input));
    } else {
        let file = call.words.iter().find(|word| word.text.ends_with(".ps1"));
        let script = file.map_or_else(|| call.input.clone(), |file| machine.read(file));
        machine.code(&script);
    }
    Value::unknown()
}
