//! Database clients: where their statements come from.

use super::row::Call;
use crate::address::Destination;
use crate::code::{self, Language};
use crate::effect::Unknown;
use crate::hazard::Hazard;
use crate::machine::Machine;
use crate::value::{UNKNOWN, Value};
use crate::wildcard::among;
use crate::{places, sql};

const REDIS_WIPES: [&str; 3] = ["flushall", "flushdb", "swapdb"];
const REDIS_READS: &str =
    "get mget keys scan info ping ttl type exists hget hgetall lrange smembers zrange dbsize llen monitor";

/// `psql`, `mysql` and their kind. Each one's spec gives its option for inline SQL the alias `--command`.
pub fn client(machine: &mut Machine, call: &Call) -> Value {
    connect(machine, call);
    statements(machine, call, call.values("--command"))
}

/// `sqlite3` and `duckdb`: a file, then statements.
pub fn embedded(machine: &mut Machine, call: &Call) -> Value {
    let Some(database) = call.operands.first().filter(|file| !file.text.is_empty() && file.text != ":memory:") else {
        return Value::local_output();
    };
    machine.inspect(database);
    let place = machine.locate(database, true);
    let in_project = |path: &str| machine.context.project.is_some_and(|project| crate::path::is_within(path, project));
    if call.has("-readonly|-safe")
        || place.is_some_and(|place| places::temp_folder(&place.path).is_some() && !in_project(&place.path))
    {
        machine.changes_state(call.name);
        return Value::local_output();
    }
    statements(machine, call, call.after(1).iter().chain(call.values("-c")))
}

/// `bq query SQL`, `turso db shell NAME SQL` and the like.
pub fn last_operand(machine: &mut Machine, call: &Call) -> Value {
    statements(
        machine,
        call,
        call.operands.last().filter(|text| sql::resembles_sql(&text.text)).into_iter().chain(call.values("--command")),
    )
}

fn statements<'v>(machine: &mut Machine, call: &Call, inline: impl Iterator<Item = &'v Value>) -> Value {
    let mut texts = Vec::new();
    for text in inline {
        if text.text.trim_start().starts_with(UNKNOWN) {
            machine.unknown(Unknown::Command, "SQL that is only known once the call runs");
        }
        texts.push(text.clone());
    }
    texts.extend(call.values("--file").map(|file| call.read(machine, file)));
    texts.extend(Some(call.input.clone()).filter(|input| !input.text.is_empty()));
    for text in &texts {
        let text = machine.recall(text);
        if text.trim_start().starts_with(crate::value::HOLES) {
            machine.changes_state(call.name);
            continue;
        }
        let (own, sql): (Vec<&str>, Vec<&str>) =
            text.lines().partition(|line| line.trim_start().starts_with(['\\', '.']));
        for command in own.iter().filter_map(|line| {
            ["\\!", ".shell ", ".system "].iter().find_map(|escape| line.trim_start().strip_prefix(escape))
        }) {
            machine.run_shell(&command.into(), &[], &Value::default());
        }
        sql::run(machine, &sql.join("\n").replace("\\G", ";"));
    }
    Value::local_output()
}

pub fn redis(machine: &mut Machine, call: &Call) -> Value {
    connect(machine, call);
    let given = Value::join(&call.operands, " ");
    for command in given.text.lines().chain(call.input.text.lines()).map(str::to_ascii_lowercase) {
        let verb = command.split_whitespace().next().unwrap_or_default();
        let scripted =
            verb == "eval" && (command.contains("flush") || (command.contains("'keys'") && command.contains("del")));
        let every_key =
            matches!(verb, "del" | "unlink") && call.operands.iter().any(|key| key.pattern && key.text == "*");
        if REDIS_WIPES.contains(&verb) || scripted || every_key {
            machine.hazard(Hazard::DropData, &call.text());
        } else if verb == "shutdown" {
            machine.hazard(Hazard::StopService, &call.text());
        } else if !among(REDIS_READS, verb) {
            machine.changes_state(call.name);
        }
    }
    // A listing of keys stands for the keys, so that `… | xargs redis-cli del` is seen for what it is.
    let listed = call
        .operands
        .get(1)
        .filter(|_| given.text.to_ascii_lowercase().starts_with("keys"))
        .or(call.value("--pattern"));
    match listed.map_or(call.has("--scan"), |pattern| pattern.text == "*") {
        true => Value::pattern("*\n".to_owned()),
        false => Value::local_output(),
    }
}

/// `mongosh --eval`, `rails runner`, `manage.py shell -c`: code that runs against the live store.
pub fn console(machine: &mut Machine, call: &Call) -> Value {
    let language = match call.name {
        "mongo" | "mongosh" => Language::JavaScript,
        "rails" => Language::Ruby,
        "artisan" => Language::Php,
        _ => Language::Python,
    };
    if language == Language::JavaScript {
        connect(machine, call);
    }
    let files: Vec<Value> =
        call.operands.iter().filter(|file| file.text.ends_with(".js")).map(|file| machine.read(file)).collect();
    let operands = call.operands.iter().filter(|_| language == Language::Ruby);
    for source in call.values("--eval").chain(operands).chain(&files).chain([call.input]) {
        let text = machine.recall(source);
        if machine.spend(text.len() * 16) && code::wipes_data(language, &text) {
            machine.hazard(Hazard::DropData, &text);
        }
    }
    Value::local_output()
}

fn connect(machine: &mut Machine, call: &Call) {
    let url = call.words.iter().find(|word| word.text.contains("://") && !word.text.contains(' '));
    if let Some(address) = call.value("--host").or(url) {
        machine.connect(Destination::parse(&address.text, call.name), None, false);
    }
}
