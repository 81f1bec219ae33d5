//! `find` and `fd`: the files they select, as patterns, and what they do to them.

use super::launchers::substitute;
use super::row::Call;
use crate::effect::Change;
use crate::machine::Machine;
use crate::path;
use crate::value::Value;
use crate::wildcard::among;

/// Tests and options that take one argument.
const VALUED: &str = "-type -xtype -size -perm -user -group -uid -gid -mtime -atime -ctime -mmin -amin -cmin -newer \
    -anewer -cnewer -newermt -newerct -regex -iregex -regextype -maxdepth -mindepth -inum -links -samefile -lname \
    -ilname -fstype -printf -used -context";

/// What the tests so far let through.
#[derive(Default)]
struct Selection {
    names: Vec<String>,
    /// Only empty files or dangling links, which hold nothing to lose.
    empty: bool,
}

pub fn find(machine: &mut Machine, call: &Call) -> Value {
    let is_option = |word: &&Value| matches!(&*word.text, "-H" | "-L" | "-P" | "-E" | "-x" | "-X" | "-s" | "-d" | "--");
    let words = &call.words[call.words.iter().take_while(is_option).count()..];
    let (starts, expression) =
        words.split_at(words.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).count());
    let here = [".".into()];
    let starts = if starts.is_empty() { &here[..] } else { starts };
    starts.iter().for_each(|start| machine.inspect(start));
    let shallow = expression.windows(2).any(|pair| pair[0].text == "-maxdepth" && matches!(&*pair[1].text, "0" | "1"));
    let (mut selection, mut output) = (Selection::default(), Value::default());
    let (mut depth, mut negated_at, mut acted) = (0_usize, None, false);
    let mut words = expression.iter();
    while let Some(word) = words.next() {
        match word.text.as_str() {
            "!" | "-not" => {
                negated_at = negated_at.or(Some(depth));
                continue;
            }
            "(" => {
                depth += 1;
                continue;
            }
            ")" => depth = depth.saturating_sub(1),
            "-o" | "-or" if depth == 0 => {
                let earlier = std::mem::take(&mut selection);
                if !acted {
                    output.push(&Value::lines_of(&earlier.files(starts, shallow)));
                }
                acted = false;
            }
            "-name" | "-iname" | "-path" | "-ipath" | "-wholename" => {
                let pattern = words.next().filter(|_| negated_at.is_none());
                selection.names.extend(pattern.map(|pattern| {
                    pattern.text.trim_start_matches(['*', '.']).strip_prefix('/').unwrap_or(&pattern.text).to_owned()
                }));
            }
            "-empty" => selection.empty = negated_at.is_none(),
            "-prune" => acted = true,
            "-delete" => {
                acted = true;
                selection.losable(starts, shallow).iter().for_each(|file| machine.delete(file, true));
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                acted = true;
                let mut previous = "";
                let mut command = Vec::new();
                for word in words.by_ref() {
                    if word.text == ";" || (word.text == "+" && previous == "{}") {
                        break;
                    }
                    previous = &word.text;
                    command.push(word);
                }
                let files = selection.losable(starts, shallow);
                let nothing = [Value::default()];
                for file in if files.is_empty() { &nothing[..] } else { &files } {
                    let command: Vec<Value> = command.iter().map(|word| substitute(word, "{}", file)).collect();
                    output.push(&machine.run(&command, &Value::default()));
                }
            }
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                words.next().inspect(|file| machine.write(file, Change::Replace, &Value::unknown()));
            }
            test if among(VALUED, test) => drop(words.next()),
            _ => {}
        }
        negated_at = negated_at.filter(|at| *at < depth);
        if !machine.spend(selection.names.len().max(1) * starts.len() * 64) {
            return output;
        }
    }
    if !acted || expression.last().is_some_and(|last| last.text.starts_with("-print") || last.text == "-prune") {
        output.push(&Value::lines_of(&selection.files(starts, shallow)));
    }
    output
}

impl Selection {
    fn files(&self, starts: &[Value], shallow: bool) -> Vec<Value> {
        let everything = ["*".to_owned()];
        let names = if self.names.is_empty() { &everything[..] } else { &self.names };
        let below = |start: &Value, name: &String| {
            let folder = if shallow { start.text.clone() } else { path::join(&start.text, "**") };
            Value { pattern: true, ..start.with_text(path::join(&folder, name)) }
        };
        starts.iter().flat_map(|start| names.iter().map(move |name| below(start, name))).collect()
    }

    fn losable(&self, starts: &[Value], shallow: bool) -> Vec<Value> {
        if self.empty { Vec::new() } else { self.files(starts, shallow) }
    }
}

pub fn fd(machine: &mut Machine, call: &Call) -> Value {
    let is_exec = |word: &Value| matches!(&*word.text, "-x" | "--exec" | "-X" | "--exec-batch");
    let exec = call.words.iter().position(is_exec).unwrap_or(call.words.len());
    let own = call.operands.iter().zip(&call.positions).filter(|(_, (position, _))| *position < exec);
    let own: Vec<Value> = own.map(|(operand, _)| operand.clone()).collect();
    let literal =
        own.first().map(|pattern| pattern.text.trim_matches(['^', '$']).replace("\\.", ".")).filter(|text| text != ".");
    let name = match (call.value("--extension"), literal) {
        (Some(extension), _) => format!("*.{}", extension.text),
        (None, Some(text)) if call.has("--glob") => text,
        (None, Some(text)) if !text.contains(['*', '|', '[', '(', '+', '\\']) => format!("*{text}*"),
        _ => "*".to_owned(),
    };
    let starts = own.get(1..).filter(|starts| !starts.is_empty()).map_or_else(|| vec![".".into()], <[Value]>::to_vec);
    starts.iter().for_each(|start| machine.inspect(start));
    let files = Selection { names: vec![name], empty: false }.files(&starts, false);
    let Some(command) = call.words.get(exec + 1..) else { return Value::lines_of(&files) };
    let placed = command.iter().any(|word| word.text.contains("{}"));
    let outputs = files.iter().map(|file| {
        let words = command.iter().map(|word| substitute(word, "{}", file)).chain((!placed).then(|| file.clone()));
        machine.run(&words.collect::<Vec<_>>(), &Value::default())
    });
    Value::join(&outputs.collect::<Vec<_>>(), "")
}
