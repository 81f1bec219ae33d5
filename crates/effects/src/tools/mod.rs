//! Tool calls to effects: the hosts' own tools by name, and any other by what its name and arguments suggest.

mod hosts;
mod inferred;

pub use hosts::host_tool;
pub(crate) use hosts::lower_scripted;
pub use inferred::{name_words, names_a_change};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::address::Destination;
use crate::effect::{Change, Effect};
use crate::machine::Machine;
use crate::sql;
use crate::value::{HOLES, Value};

/// A call to analyse.
pub struct ToolCall<'a> {
    /// The tool's name, with any prefix that the host gives it.
    pub tool: &'a str,
    /// The arguments, usually an object.
    pub arguments: &'a Json,
    /// What its server says about the tool.
    pub definition: Option<&'a ToolDefinition>,
    /// What the policy says its arguments are, by their names.
    pub declared: &'a [(ArgumentRole, String)],
}

/// A tool as its server describes it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolDefinition {
    /// The name that calls use.
    pub name: String,
    /// Text for the model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The JSON Schema of its arguments.
    #[serde(default, alias = "input_schema", alias = "parameters", skip_serializing_if = "Json::is_null")]
    pub input_schema: Json,
    /// The JSON Schema of its structured results.
    #[serde(default, alias = "output_schema", skip_serializing_if = "Json::is_null")]
    pub output_schema: Json,
    /// Hints such as `readOnlyHint`, which the server may have made up.
    #[serde(default, skip_serializing_if = "Json::is_null")]
    pub annotations: Json,
    /// Every other field.
    #[serde(flatten)]
    pub other: serde_json::Map<String, Json>,
}

/// What a tool does with one of its arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ArgumentRole {
    /// Runs it in a shell.
    Command,
    /// Runs it as SQL.
    Sql,
    /// Fetches it.
    Url,
    /// Reads the file of that name.
    Read,
    /// Writes the file of that name.
    Write,
    /// Deletes the file or tree of that name.
    Delete,
}

pub(crate) fn lower(machine: &mut Machine, call: &ToolCall) {
    if !hosts::lower(machine, call) {
        inferred::lower(machine, call);
    }
    for (role, name) in call.declared {
        let argument = name.split('.').fold(call.arguments, |value, key| &value[key]);
        apply(machine, *role, argument);
    }
}

fn apply(machine: &mut Machine, role: ArgumentRole, argument: &Json) {
    let values = strings(argument);
    if role == ArgumentRole::Command
        && argument.is_array()
        && values.first().is_some_and(|first| !first.text.contains(' '))
    {
        let output = match values.iter().any(|word| needs_shell(&word.text)) {
            true => machine.evaluate(&as_line(&values), &Value::default()),
            false => machine.run(&values, &Value::default()),
        };
        return machine.show(&output);
    }
    for value in values {
        match role {
            ArgumentRole::Command => {
                let output = machine.evaluate(&value, &Value::default());
                machine.show(&output);
            }
            ArgumentRole::Sql => sql::run(machine, &value.text),
            ArgumentRole::Url => fetch(machine, &value.text, None, false),
            ArgumentRole::Read => {
                let content = machine.read(&value);
                machine.show(&content);
            }
            ArgumentRole::Write => machine.write(&value, Change::Replace, &Value::unknown()),
            ArgumentRole::Delete => machine.delete(&Value { pattern: true, ..value }, true),
        }
    }
}

/// Such a word in a list shows that the tool joins the list and hands it to a shell.
fn needs_shell(word: &str) -> bool {
    let is_in_home = ["~", "$HOME"].iter().filter_map(|home| word.strip_prefix(home)).any(|rest| {
        rest.is_empty() || (rest.starts_with('/') && rest.chars().all(|c| c.is_alphanumeric() || "/._-*".contains(c)))
    });
    is_in_home || matches!(word, "&&" | "||" | "|")
}

fn as_line(words: &[Value]) -> Value {
    let quoted = |word: &Value| match needs_shell(&word.text) {
        true => word.text.to_string(),
        false => format!("'{}'", word.text.replace('\'', r"'\''")),
    };
    Vec::from_iter(words.iter().map(quoted)).join(" ").into()
}

fn fetch(machine: &mut Machine, url: &str, method: Option<&str>, sends: bool) {
    let url = url.trim().trim_start_matches("view-source:");
    match url::Url::parse(url) {
        Ok(file) if file.scheme() == "file" => {
            let path = file
                .to_file_path()
                .map_or_else(|()| file.path().to_owned(), |path| path.to_string_lossy().into_owned());
            apply(machine, ArgumentRole::Read, &path.into());
        }
        Ok(inline) if matches!(inline.scheme(), "data" | "about" | "blob" | "mailto" | "urn") => {}
        parsed => {
            // The URL standard reads `http:/host` and `http:\\host` as `http://host`.
            let standard = parsed.ok().filter(|parsed| parsed.has_host() && !url.contains("://"));
            let destination = Destination::parse(standard.as_ref().map_or(url, url::Url::as_str), "https");
            let method = method.map(str::to_ascii_uppercase);
            if method.as_deref() == Some("DELETE") && crate::programs::deletes_much(url, &destination) {
                machine.hazard(crate::Hazard::HttpDelete, url);
            }
            machine.emit(Effect::Connect { destination, method, sends, fetch_tool: true });
        }
    }
}

/// A string, or the strings in a list. The characters that stand for holes cannot be smuggled in.
fn strings(argument: &Json) -> Vec<Value> {
    let items = argument.as_array().map_or(std::slice::from_ref(argument), Vec::as_slice);
    let clean = |text: &str| match Value::from(text) {
        value if value.is_known() => value,
        _ => text.replace('\0', "").replace(HOLES, "\u{fffd}").into(),
    };
    items.iter().filter_map(Json::as_str).map(clean).collect()
}
