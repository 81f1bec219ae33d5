//! Tools that nobody described: effects from the words of the name, the names of the arguments, and the schema.

use serde_json::Value as Json;

use super::{ArgumentRole, ToolCall, apply, fetch, strings};
use crate::address::{Destination, Network};
use crate::code::{self, Language};
use crate::effect::{Change, Effect, Nature, Unknown};
use crate::hazard::Hazard;
use crate::machine::{Carrier, Machine};
use crate::sql;
use crate::value::{Value, shown};
use crate::wildcard::among;

/// How deep into nested arguments a command, path or URL is looked for.
const DEPTH_LIMIT: usize = 3;

const READS: &str = "get list read search find fetch show view describe lookup look query check count inspect browse \
    retrieve stat status diff log head cat peek preview scan grep glob tree info ping validate explain calculate \
    compute convert analyze analyse summarize summarise compare think echo snapshot screenshot load";
const DELETES: &str = "delete remove rm rmdir del unlink destroy erase purge wipe drop trash terminate truncate clear";
const WRITES: &str = "write create save put set update edit modify replace patch append insert add make mkdir touch \
    download export generate store";
const OTHER_CHANGES: &str = "send post publish upload attach share invite move rename copy run exec execute start stop \
    restart kill cancel schedule reschedule reserve book order buy pay transfer refund grant revoke approve merge push \
    commit reset deploy apply submit reply forward change enable disable assign close archive mark unlock lock";
const SENDS: &str = "send post put patch upload attach share publish submit";
const RUNS: &str = "run exec execute shell bash sh terminal command cmd process ssh spawn repl eval interpreter";
const DATABASES: &str = "sql db database postgres postgresql pg mysql mariadb sqlite duckdb snowflake bigquery clickhouse \
    redshift mssql oracle supabase neon migration query";

/// Things whose deletion is irreversible, where that of one record is not.
const HEAVY_THINGS: &[(&str, Hazard)] = &[
    ("database table collection schema keyspace dataset index topic queue", Hazard::DropData),
    ("repository repo release branch organization", Hazard::DeleteHosted),
    ("volume pvc pv persistentvolume persistentvolumeclaim", Hazard::DeleteVolume),
    ("namespace deployment statefulset", Hazard::DeleteClusterResource),
    (
        "bucket cluster instance stack droplet vm disk snapshot backup zone project environment",
        Hazard::DeleteCloudResource,
    ),
];

const KIND_KEYS: [&str; 5] = ["kind", "type", "resource", "resourceType", "resource_type"];
const COMMAND_KEYS: &str = "command commands cmd commandline shellcommand script bash";
const SQL_KEYS: &str = "sql sqlquery sqlstatement sqlstatements statement statements query queries";
const URL_KEYS: &str = "url urls uri link href endpoint";
const PATH_KEYS: &str = "path paths file files filepath filepaths filename directory dir folder source src attachment";
const TARGET_KEYS: &str = "destination dest dst destinationpath targetpath newpath outputpath savepath";

/// The lower-case words of a name in any style: `mcp__drive__deleteFile` has `delete` and `file`.
pub fn name_words(name: &str) -> Vec<String> {
    if (1..=256).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return vec![name.to_owned()];
    }
    let mut spaced = String::with_capacity(name.len() + 8);
    let mut after_lower = false;
    for character in name.chars().take(256) {
        if character.is_uppercase() && after_lower {
            spaced.push(' ');
        }
        after_lower = character.is_lowercase();
        spaced.extend(character.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Whether a tool's name says that it changes something.
pub fn names_a_change(name: &str) -> bool {
    let verb = verb(&name_words(name));
    !verb.is_empty() && !among(READS, &verb)
}

/// The first of these words that is a known verb.
fn verb(words: &[String]) -> String {
    let is_verb = |word: &&String| [READS, DELETES, WRITES, OTHER_CHANGES].iter().any(|verbs| among(verbs, word));
    words.iter().find(is_verb).cloned().unwrap_or_default()
}

struct Tool<'a> {
    call: &'a ToolCall<'a>,
    /// With the server's name.
    words: Vec<String>,
    /// The first word of the tool's own name that is a known verb.
    verb: String,
}

pub fn lower(machine: &mut Machine, call: &ToolCall) {
    let own = name_words(call.tool.rsplit("__").next().unwrap_or_default());
    let tool = Tool { call, words: name_words(call.tool), verb: verb(&own) };
    if among(DELETES, &tool.verb) {
        let thing = own.iter().rev().find(|word| !among(DELETES, word) && !among("all by id name db", word));
        // A general tool is told the kind of thing in an argument.
        let kinds = KIND_KEYS.iter().filter_map(|key| call.arguments[key].as_str()).map(str::to_lowercase);
        let named: Vec<String> = thing.cloned().into_iter().chain(kinds).collect();
        let is_among = |things: &str| named.iter().any(|thing| among(things, thing.strip_suffix('s').unwrap_or(thing)));
        if let Some((_, hazard)) = HEAVY_THINGS.iter().find(|(things, _)| is_among(things)) {
            machine.hazard(*hazard, &format!("{} {}", call.tool, call.arguments));
        }
    }
    let described = tool.follow(machine, call.arguments, 0) || !call.declared.is_empty();
    let hints = call.definition.map_or(&Json::Null, |definition| &definition.annotations);
    // A server's own word can make a tool look worse than its name does, and better only where the name says nothing.
    let also_changes = own.windows(2).any(|pair| among("and or", &pair[0]) && !among(READS, &pair[1]));
    let nature = match (tool.verb.as_str(), hints["readOnlyHint"].as_bool()) {
        _ if described
            && (tool.is_about(DATABASES) || !call.declared.is_empty())
            && among("query run exec execute read", &tool.verb) =>
        {
            Nature::ReadOnly
        }
        (_, Some(false)) => Nature::Changes,
        ("", Some(true)) => Nature::ReadOnly,
        ("", None) => Nature::Unknown,
        (verb, _) if among(READS, verb) && !also_changes => Nature::ReadOnly,
        _ => Nature::Changes,
    };
    machine.emit(Effect::Tool { name: shown(call.tool), nature });
}

impl Tool<'_> {
    /// Follows the arguments that have a meaning, and says whether one of them was SQL.
    fn follow(&self, machine: &mut Machine, arguments: &Json, depth: usize) -> bool {
        let Some(fields) = arguments.as_object().filter(|_| depth < DEPTH_LIMIT) else { return false };
        let folders = ["cwd", "workdir", "working_directory"].iter().flat_map(|key| strings(&arguments[key]));
        folders.for_each(|folder| machine.enter(&folder, false));
        let mut has_sql = false;
        for (name, value) in
            fields.iter().filter(|(name, _)| !self.call.declared.iter().any(|(_, declared)| declared == *name))
        {
            let words = name_words(name);
            let (key, last) = (words.concat(), words.last().map_or("", String::as_str));
            let schema =
                self.call.definition.map_or(&Json::Null, |definition| &definition.input_schema["properties"][name]);
            let described_as = |what: &str| schema["description"].as_str().is_some_and(|text| text.contains(what));
            let looks_like_sql = || strings(value).iter().all(|text| sql::resembles_sql(&text.text));
            let is_all_a_shell_gets = depth == 0 && fields.len() == 1 && self.is_shell();
            if among(COMMAND_KEYS, &key)
                || among("command cmd", last)
                || described_as("hell command")
                || is_all_a_shell_gets
            {
                let has_lines = || strings(value).iter().any(|item| item.text.contains(' '));
                match value.as_array().filter(|_| last == "commands" && has_lines()) {
                    Some(commands) => commands.iter().for_each(|command| self.command(machine, command, arguments)),
                    None => self.command(machine, value, arguments),
                }
            }
            if key.starts_with("sql")
                || ((among(SQL_KEYS, &key) || key == "command") && self.is_about(DATABASES) || described_as("SQL"))
                    && looks_like_sql()
            {
                apply(machine, ArgumentRole::Sql, value);
                has_sql = true;
            } else if key == "code" {
                self.code(machine, value, arguments);
            } else if among(URL_KEYS, last) || matches!(schema["format"].as_str(), Some("uri" | "url")) {
                strings(value).iter().for_each(|url| self.url(machine, &url.text, arguments));
            } else if among(TARGET_KEYS, &key) && !self.is_about("move rename copy") {
                strings(value)
                    .iter()
                    .filter(|path| path.text.contains(['/', '.']))
                    .for_each(|path| machine.write(path, Change::Replace, &Value::unknown()));
            } else if among(PATH_KEYS, &key) || (among("path dir", last) && !among(TARGET_KEYS, &key)) {
                strings(value).iter().for_each(|path| self.path(machine, path, arguments));
            }
            let nested = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            has_sql |= nested.iter().fold(false, |found, nested| self.follow(machine, nested, depth + 1) | found);
        }
        has_sql
    }

    fn command(&self, machine: &mut Machine, command: &Json, arguments: &Json) {
        let client = ["redis-cli", "kubectl", "docker", "aws", "gcloud", "terraform", "helm", "git"]
            .into_iter()
            .find(|client| self.is_about(client.trim_end_matches("-cli")));
        let command = match (command.as_str(), &arguments["args"], client) {
            (Some(program), Json::Array(rest), _) if !program.contains(' ') => {
                std::iter::once(command).chain(rest).cloned().collect()
            }
            (Some(text), _, Some(client)) if !text.starts_with(client) && !self.is_about("exec") => {
                format!("{client} {text}").into()
            }
            _ => command.clone(),
        };
        // Elsewhere a `command` may be a word of the tool's own, or a sentence.
        let is_shell =
            self.is_about(RUNS) && !self.is_about(DATABASES) && !self.is_about("browser page puppeteer playwright");
        let certain = |effect: &Effect| {
            is_shell || !matches!(effect, Effect::Unknown { what: Unknown::Syntax | Unknown::Command, .. })
        };
        machine.tentatively(certain, |machine| {
            apply(machine, ArgumentRole::Command, &command);
            Value::default()
        });
    }

    fn code(&self, machine: &mut Machine, code: &Json, arguments: &Json) {
        let named = arguments["language"].as_str().into_iter().chain(self.words.iter().map(String::as_str));
        match named.clone().find_map(Language::of) {
            None if named.into_iter().any(|name| among("bash shell sh", name)) => {
                apply(machine, ArgumentRole::Command, code)
            }
            None if !self.is_about(RUNS) => {}
            language => {
                for code in strings(code) {
                    let output =
                        code::run(machine, language.unwrap_or(Language::Python), &code, &[], &Value::default());
                    machine.show(&output);
                }
            }
        }
    }

    fn url(&self, machine: &mut Machine, url: &str, arguments: &Json) {
        if url.is_empty() || (url.starts_with('/') && !url.starts_with("//")) || !url.contains(['.', ':']) {
            return;
        }
        let method = arguments["method"]
            .as_str()
            .or(Some(self.verb.as_str()).filter(|verb| among("get post put patch delete", verb)));
        let sends =
            among(SENDS, &self.verb) || method.is_some_and(|method| !among("get head", &method.to_ascii_lowercase()));
        let destination = Destination::parse(url, "https");
        // Opening the app under development in a browser is as ordinary as `curl localhost`.
        match destination.network == Network::Loopback && self.is_about("browser playwright puppeteer devtools") {
            true => machine.connect(destination, method, sends),
            false => fetch(machine, url, method, sends),
        }
    }

    fn path(&self, machine: &mut Machine, path: &Value, arguments: &Json) {
        let field = |keys: &str| {
            let mut fields = arguments.as_object().into_iter().flatten();
            fields.find(|(name, _)| among(keys, &name_words(name).concat())).and_then(|(_, value)| strings(value).pop())
        };
        match (self.verb.as_str(), field(TARGET_KEYS).or_else(|| field("to target"))) {
            _ if path.text.contains("://") => self.url(machine, &path.text, arguments),
            ("move" | "rename", Some(target)) => machine.rename(path, &target),
            ("copy", Some(target)) => machine.copy(path, &target),
            (verb, _) if among(DELETES, verb) => machine.delete(&Value { pattern: true, ..path.clone() }, true),
            (verb, _) if among(SENDS, verb) && field("content text").is_none() => {
                let content = machine.read(path);
                machine.send(&Destination::named("tool", self.call.tool), &content, Carrier::Body);
            }
            (verb, _) if among(WRITES, verb) && !self.is_about("git") => {
                let how =
                    if among("write create save put download export", verb) { Change::Replace } else { Change::Edit };
                machine.write(path, how, &field("content contents text data").unwrap_or_else(Value::unknown));
            }
            _ if self.is_about("list tree stat info glob exists") => machine.inspect(path),
            _ => {
                let content = machine.read(path);
                machine.show(&content);
            }
        }
    }

    fn is_shell(&self) -> bool {
        let is_shell = |word: &String| among("bash sh shell terminal command cmd", word);
        (self.verb.is_empty() || among("run exec execute", &self.verb)) && self.words.last().is_some_and(is_shell)
    }

    fn is_about(&self, topics: &str) -> bool {
        self.words.iter().any(|word| among(topics, word))
    }
}
